"""From what a caller gives as a cluster or a count, to workers."""

import multiprocessing
import os
import signal
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Thread

from ..core.extras import require_extra
from .pool import Cluster, Workers
from .processes import Processes

_USUAL_WIDTH = 32  # of a caller's executor, which does not tell


@contextmanager
def workers_for(cluster: Cluster = None, threads: int = 1) -> Iterator[Workers]:
    """Yield a cluster's workers, or without one that many threads. What is given stays open."""
    if isinstance(cluster, Workers):
        yield cluster
    elif isinstance(cluster, ThreadPoolExecutor):
        yield Workers(cluster, _USUAL_WIDTH)
    elif isinstance(cluster, Executor) or _only_submits(cluster):
        yield Processes(cluster, _USUAL_WIDTH)
    elif cluster is not None:
        require_extra("cluster", "a Dask cluster")
        from .cluster import connected

        with connected(cluster) as workers:
            yield workers
    elif threads == 1:
        yield Workers()
    else:
        with ThreadPoolExecutor(threads) as executor:
            yield Workers(executor, threads)


def _only_submits(cluster: Cluster) -> bool:
    """Tell an executor that is not derived from `Executor` from a Dask client."""
    return hasattr(cluster, "submit") and not hasattr(cluster, "get_executor")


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
