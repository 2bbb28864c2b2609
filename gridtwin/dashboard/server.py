"""The page and its websocket, served on loopback from a process beside the run.

A page asks for each frame when it has drawn the one before, so a slow one only gets fewer.
"""

import asyncio
import json
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, closing, suppress
from itertools import count
from pathlib import Path
from threading import Thread
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from ..report.page import widgets_css, widgets_js
from ..twin.core.errors import InputError
from ..twin.hil.worker_process import Worker, WorkerProcess
from ..twin.scenario.document import Document
from .actions import WatchedRun
from .menu import in_own_words
from .port import listen_on
from .publisher import Order, Update
from .view import View

_FRAME_S = 0.05
_MOST_PAGES = 8
_LARGEST_MESSAGE_BYTES = 16_384
_LAST_FRAMES_S = 0.3
_POLICY_VIOLATION, _TRY_LATER = 1008, 1013
_TOO_MANY = f"{_MOST_PAGES} pages are open, which is the limit. This one starts when one is closed."
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src data:; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Server:
    """The run's updates come in through calls. Pages are answered in a thread of their own."""

    def __init__(self, view: View, document: Document | None, port: int) -> None:
        self._document, self._saver = document, Thread()
        self._listener = listen_on(port)
        self._view, self._pages, self._digested = view, 0, asyncio.Event()
        self._updates, self._orders, self._numbers = deque[Update](), deque[Order](), count()
        self._refusals: dict[int, Future[str | None]] = {}
        config = uvicorn.Config(
            self._app(),
            log_config=None,
            log_level="error",
            loop="asyncio",
            ws_max_size=_LARGEST_MESSAGE_BYTES,
            ws_per_message_deflate=False,
        )
        config.load()
        self._thread = Thread(
            target=uvicorn.Server(config).run, args=([self._listener],), daemon=True
        )

    def __call__(self, update: Update | None) -> Iterator[str | Order]:
        """The run sends None when it has ended."""
        if update is None:
            if self._saver.is_alive():
                self._saver.join()
            time.sleep(_LAST_FRAMES_S * bool(self._pages))
            return
        if not self._thread.ident:
            self._view.digest([update])
            self._thread.start()
            yield f"http://127.0.0.1:{self._listener.getsockname()[1]}/"
            return
        self._updates.append(update)
        for number, refusal in update.refusals.items():
            self._refusals.pop(number).set_result(refusal)
        yield from _emptying(self._orders)

    def _app(self) -> Starlette:
        script = widgets_js() + _own("log.js") + _own("form.js") + _own("dashboard.js")
        return Starlette(
            routes=[
                _fixed("", self._view.page(), "text/html"),
                _fixed("dashboard.css", widgets_css() + _own("dashboard.css"), "text/css"),
                _fixed("dashboard.js", script, "text/javascript"),
                WebSocketRoute("/live", self._live),
            ],
            # A site whose name has been pointed at loopback still sends that name.
            middleware=[
                Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
            ],
            lifespan=self._digesting,
        )

    @asynccontextmanager
    async def _digesting(self, _: Starlette) -> AsyncIterator[None]:
        async def digest() -> None:
            while True:
                await asyncio.sleep(_FRAME_S)
                self._view.digest(list(_emptying(self._updates)))
                self._digested.set()
                self._digested.clear()

        task = asyncio.create_task(digest())
        yield
        task.cancel()

    async def _live(self, page: WebSocket) -> None:
        """Any web page may open a websocket to loopback, but its browser says which page it is."""
        own = f"http://{page.headers['host']}"
        if page.headers.get("origin", own) != own:
            await page.close(_POLICY_VIOLATION)
            return
        if self._pages >= _MOST_PAGES:
            await page.accept()  # or the page could not be told why
            await page.close(_TRY_LATER, _TOO_MANY)
            return
        self._pages += 1
        try:
            await page.accept()
            with suppress(WebSocketDisconnect):
                while (message := await page.receive())["type"] == "websocket.receive":
                    await page.send_text(json.dumps(await self._answer(message.get("text"))))
        finally:
            self._pages -= 1

    async def _answer(self, text: str | None) -> dict[str, Any]:
        await self._digested.wait()  # which also limits the rate of orders
        try:
            match asked := json.loads(text or ""):
                case {"order": "save"} if self._document:
                    return {"refusal": self._begin_saving(self._document)}
                case {"order": str(kind), "value": value}:
                    refusal = await self._order(kind, value)
                    return {"refusal": refusal and in_own_words(refusal, value, self._view.menu)}
                case {"sensor": str(sensor)} if sensor in self._view.histories:
                    return self._view.frame(sensor, asked)
        except (ValueError, RecursionError, OverflowError):
            pass
        return {"refusal": "a message is JSON, with a known sensor, or an order and its value"}

    async def _order(self, kind: str, value: Any) -> str | None:
        order = Order(next(self._numbers), kind, value)
        self._refusals[order.number] = refusal = Future[str | None]()
        self._orders.append(order)
        return await asyncio.wrap_future(refusal)

    def _begin_saving(self, document: Document) -> str | None:
        """Save the run so far in the current folder. No page can choose a path."""
        if self._saver.is_alive():
            return "the run is being saved already"
        status = self._view.status
        run = WatchedRun(document, self._view.actions, status["time_s"], bool(status["failure"]))

        def save() -> None:
            try:  # in a process of its own, or the pages would stand still meanwhile
                with closing(WorkerProcess("the saving process", _saver)) as process:
                    process.post(run)
                    told = f"Saved in {Path.cwd()}: {', '.join(process.finish())}"
            except (InputError, RuntimeError) as error:
                told = f"The run was not saved: {error}"
            status.update(is_saving=False, saved=told)

        status.update(is_saving=True, saved=f"Saving the run up to {status['time_s']:.2f} s.")
        self._saver = Thread(target=save)
        self._saver.start()
        return None


def _saver() -> Worker:
    from .saving import Files, save_run

    return lambda run: map(str, save_run(run, Files.new(run.document.name)))


def _own(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _emptying(queue: deque[Any]) -> Iterator[Any]:
    while queue:
        yield queue.popleft()


def _fixed(name: str, text: str, kind: str) -> Route:
    return Route(f"/{name}", Response(text, headers=_HEADERS, media_type=kind), methods=["GET"])
