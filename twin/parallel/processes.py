"""Workers in other processes that see this one's files."""

from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from ..core.errors import InputError
from . import remote
from .payload import opened_reply, pack
from .pool import Submit, Workers


class Processes(Workers):
    """An executor cannot address a worker, so the task goes with each item, and is opened once."""

    @contextmanager
    def _offering(self, executor: Executor, task: Callable[[Any], Any]) -> Iterator[Submit]:
        key, payload = uuid4().hex, pack(task, with_files=False)
        try:
            yield lambda item: executor.submit(remote.perform, key, item, payload)
        except BrokenExecutor:
            raise InputError("a worker process died; it may have run out of memory") from None

    def _outcome(self, future: Future[Any]) -> Any:
        if isinstance(error := future.exception(), BrokenExecutor):
            raise error
        return error or opened_reply(future.result())
