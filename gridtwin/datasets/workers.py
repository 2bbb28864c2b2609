"""The processes that simulate shards on this machine."""

import multiprocessing
import os
import signal
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from threading import Thread

_SHARDS_WORTH_A_PROCESS = 8  # starting one takes about as long as a few shards


def local_workers(shards: int, workers: int | None) -> AbstractContextManager[Executor | None]:
    """Return a pool, by default of as many processes as pay off, or None to work in this one."""
    workers = workers or min(os.cpu_count() or 1, shards // _SHARDS_WORTH_A_PROCESS)
    if workers <= 1:
        return nullcontext()
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=wait, daemon=True).start()
