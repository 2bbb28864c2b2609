"""Workers in other processes that see this one's files."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from threading import Thread
from typing import Any
from uuid import uuid4

from ..core.errors import InputError
from . import remote
from .payload import opened_reply, pack
from .pool import Cluster, Submit, Workers, workers_for


class Processes(Workers):
    """An executor cannot address a worker, so the task goes with each item, and is opened once."""

    @contextmanager
    def _offering(self, executor: Executor, task: Callable[[Any], Any]) -> Iterator[Submit]:
        key, parcel = uuid4().hex, pack(task, with_files=False)
        try:
            yield lambda item: executor.submit(remote.perform, key, item, parcel)
        except BrokenExecutor:
            raise InputError("a worker process died; it may have run out of memory") from None

    def _outcome(self, future: Future[Any]) -> Any:
        if isinstance(error := future.exception(), BrokenExecutor):
            raise error
        return error or opened_reply(future.result())


@contextmanager
def processes_for(cluster: Cluster, count: int) -> Iterator[Workers]:
    """Yield a cluster's workers, or without one that many processes; for one, this one."""
    if cluster is not None or count <= 1:
        with workers_for(cluster) as workers:
            yield workers
        return
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _follow_parent) as pool:
        yield Processes(pool, count)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=wait, daemon=True).start()
