"""The page and its websocket, served on loopback from a thread beside the run.

A page asks for each frame when it has drawn the one before, so a slow one only gets fewer.
"""

import asyncio
import json
import math
import os
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import Any

import uvicorn
import websockets  # noqa: F401  # uvicorn would miss it only at the first connection
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from ..twin.errors import InputError
from ..twin.hil.run import Run, TwinRun
from ..twin.recording.recording import Recording
from .tap import EVERY_S
from .view import View

_FRAME_S = 0.05
_MOST_PAGES = 8
_LARGEST_MESSAGE_BYTES = 16_384
_POLICY_VIOLATION = 1008
_FILES = {
    "dashboard.css": "text/css",
    "dashboard.js": "text/javascript",
    "plots.js": "text/javascript",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src data:; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@contextmanager
def serving(run: Run, start: Recording | None = None, port: int = 0) -> Iterator[str]:
    """Show a run, and yield the page's address. Call `run.run()` inside the block.

    `start` is any recording of its scenario, and is needed if the plant is outside.
    """
    if start is None:
        if not isinstance(run, TwinRun):
            raise InputError("this run has no twin, so serving needs a recording of its scenario")
        start = run.twin.recording()
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise InputError(f"cannot serve on port {port}: {cause}; choose another --port") from None
    with listener:
        view = View(run, start)
        config = uvicorn.Config(
            _Site(run, view).app,
            log_config=None,
            log_level="error",
            loop="asyncio",
            ws_max_size=_LARGEST_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=1,
        )
        config.load()  # now, since importing would hold up the run
        server = uvicorn.Server(config)
        thread = Thread(target=server.run, args=([listener],), name="dashboard", daemon=True)
        thread.start()
        run.watch(view.tap, EVERY_S)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            if run.failure:  # let the page hear why
                view.tap(run)
                thread.join(4 * _FRAME_S)
            server.should_exit = True
            thread.join()


class _Site:
    def __init__(self, run: Run, view: View) -> None:
        self._run, self._view, self._pages = run, view, 0
        self._digested = asyncio.Event()
        texts = {name: Path(__file__).with_name(name).read_text("utf-8") for name in _FILES}
        routes = [_fixed(name, texts[name], kind) for name, kind in _FILES.items()]
        self.app = Starlette(
            routes=[
                _fixed("", view.page(), "text/html"),
                *routes,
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
                self._view.digest()
                self._digested.set()
                self._digested.clear()

        task = asyncio.create_task(digest())
        yield
        task.cancel()

    async def _live(self, page: WebSocket) -> None:
        """Any web page may open a websocket to loopback, but its browser says which page it is."""
        own = f"http://{page.headers['host']}"
        if page.headers.get("origin", own) != own or self._pages >= _MOST_PAGES:
            await page.close(_POLICY_VIOLATION)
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
                case {"order": str(kind), "value": value}:
                    await asyncio.wrap_future(self._run.order(kind, value))
                    return {"refusal": None}
                case {"sensor": str(sensor)} if sensor in self._view.histories:
                    after_s = asked.get("after_s")
                    after_s = after_s if isinstance(after_s, int | float) else -math.inf
                    return self._view.frame(sensor, after_s, asked.get("number"))
        except InputError as error:
            return {"refusal": str(error)}
        except (ValueError, RecursionError, OverflowError):
            pass
        return {"refusal": "a message is JSON, with a known sensor, or an order and its value"}


def _fixed(name: str, text: str, kind: str) -> Route:
    return Route(f"/{name}", Response(text, headers=_HEADERS, media_type=kind), methods=["GET"])
