"""Workers on a Dask cluster, which share no disk with this process."""

import asyncio
import json
import logging
import math
import os
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any
from uuid import uuid4

from distributed import Client, KilledWorker
from distributed.utils import silence_logging_cmgr

from ..core.errors import InputError
from . import remote
from .payload import opened_reply, pack
from .pool import AGAIN, Cluster, Submit, Workers

WAIT_VARIABLE = "GRIDTWIN_CLUSTER_WAIT_S"
_USUAL_WAIT_S = 20.0
_LONGEST_CONNECT_S = 10.0
_COUNT_EVERY_S = 1.0

_log = logging.getLogger(__name__)


class _DaskExecutor(Executor):
    """`Client.get_executor` leaves a future pending for ever if fetching its result fails."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        sent = self._client.submit(function, *arguments, pure=False)

        async def fetched() -> Any:
            return await sent

        return asyncio.run_coroutine_threadsafe(fetched(), self._client.loop.asyncio_loop)


class DaskWorkers(Workers):
    """Each worker is handed a task once, outside Dask's graph, at the start or when it joins.

    As a dependency in the graph, the task would draw all items to the worker that holds it, and
    Dask's memory manager would drop the other copies.
    """

    def __init__(self, client: Client, name: str) -> None:
        super().__init__(_DaskExecutor(client))
        self._client, self._name, self._wait_s = client, name, _wait_s()
        self._key, self._payload = "", b""
        self._counted_at, self._known = -math.inf, set[str]()
        self._empty_since: float | None = None
        self._look_after()

    @contextmanager
    def _offering(self, executor: Executor, task: Callable[[Any], Any]) -> Iterator[Submit]:
        key = self._key = uuid4().hex
        self._payload = pack(task, with_files=True)

        def submit(item: Any) -> Future[Any]:
            # The scheduler unpickles what it is sent. As bytes, the call needs no gridtwin there.
            call = pickle.dumps(_Call(key, item))
            with self._reaching():
                return executor.submit(pickle.loads, call)

        try:
            self._deliver()
            yield submit
        finally:
            self._payload = b""
            with suppress(InputError), self._reaching():
                self._client.run(remote.forget, key, on_error="ignore")

    def _deliver(self) -> None:
        """Check each worker's gridtwin, and hand the task to those that lack it."""
        with self._reaching():
            answers = self._client.run(remote.status, self._key, on_error="return")
            # One that does not answer is dying, and Dask moves its items to the others.
            answers = {k: x for k, x in answers.items() if not isinstance(x, OSError)}
            for worker, answer in answers.items():
                _check_release(worker, answer)
            if lacking := [worker for worker, (_, has) in answers.items() if not has]:
                payload = self._key, self._payload
                self._client.run(remote.receive, *payload, workers=lacking, on_error="ignore")

    def _outcome(self, future: Future[Any]) -> Any:
        if future.cancelled() or isinstance(future.exception(), CancelledError):
            raise self._lost()
        if isinstance(error := future.exception(), KilledWorker):
            return InputError(
                f"{error.allowed_failures + 1} workers died at the same piece of work, the last "
                f"being {error.last_worker.address}; they may have run out of memory"
            )
        if error or future.result() is None:
            self._deliver()  # the worker may have just joined, perhaps with the wrong gridtwin
            return error or AGAIN
        return opened_reply(future.result())

    def _look_after(self) -> None:
        if (now := time.monotonic()) < self._counted_at + _COUNT_EVERY_S:
            return
        with self._reaching():
            threads = self._client.nthreads()
        if self._payload and threads.keys() - self._known:
            self._deliver()
        self._counted_at, self._known = now, set(threads)
        self.width = max(sum(threads.values()), 1)
        if threads:
            self._empty_since = None
        elif self._empty_since is None:
            self._empty_since = now
            _log.warning("Waiting up to %g s for a worker to join %s.", self._wait_s, self._name)
        elif now > self._empty_since + self._wait_s:
            raise InputError(
                f"the cluster at {self._name} has had no workers for {self._wait_s:g} s; start "
                f"some with `dask worker {self._name}`, or wait longer with {WAIT_VARIABLE}"
            )

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        if self._client.status != "running":
            raise self._lost()
        try:
            yield
        except OSError:
            raise self._lost() from None

    def _lost(self) -> InputError:
        return InputError(f"the connection to the cluster at {self._name} was lost")


class _Call:
    """Unpickling this makes the call."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return remote.perform, self._arguments


def _check_release(worker: str, answer: tuple[str, bool] | Exception) -> None:
    if "No module named 'gridtwin'" in str(answer):  # Dask wraps the error in a plain one
        found = "has no gridtwin"
    elif isinstance(answer, Exception):
        found = f"has an older or a broken gridtwin ({answer})"
    elif answer[0] != remote.release():
        found = f"has gridtwin {answer[0]}"
    else:
        return
    raise InputError(
        f"the worker at {worker} {found}; install this one, {remote.release()}, on every worker, "
        "and restart them"
    )


def _wait_s() -> float:
    text = os.environ.get(WAIT_VARIABLE, str(_USUAL_WAIT_S))
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise InputError(f"{WAIT_VARIABLE} is {text!r}, but should be a number of seconds, or inf")


@contextmanager
def connected(cluster: Cluster) -> Iterator[DaskWorkers]:
    """Yield the workers of a client, a cluster, or a scheduler's address or file."""
    if isinstance(cluster, Client):
        if cluster.status != "running" or cluster.asynchronous:
            raise InputError("the Dask client is closed or asynchronous; give a running, plain one")
        yield DaskWorkers(cluster, cluster.scheduler.address)
        return
    if isinstance(cluster, str | PathLike):
        name = cluster = _address(os.fspath(cluster))
    elif (name := getattr(cluster, "scheduler_address", "")) == "":
        kind = type(cluster).__name__
        raise InputError(f"a cluster is an address, a Dask client or a Dask cluster, not a {kind}")
    try:
        client = Client(cluster, timeout=min(_wait_s(), _LONGEST_CONNECT_S), set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = error.__cause__ or error
        raise InputError(
            f"no Dask scheduler answers at {name} ({cause!s:.200}); "
            "`dask scheduler` prints its address, such as tcp://127.0.0.1:8786"
        ) from None
    try:
        yield DaskWorkers(client, name)
    finally:
        with silence_logging_cmgr(logging.CRITICAL):  # it logs a traceback if the scheduler is gone
            client.close()


def _address(given: str) -> str:
    if not given.lower().endswith(".json"):
        return given.strip()
    try:
        return str(json.loads(Path(given).read_bytes())["address"])
    except OSError as error:
        raise InputError(f"{given}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{given}: is not what `dask scheduler --scheduler-file` writes") from None
