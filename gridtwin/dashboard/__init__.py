"""A local web page for a live run."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

from ..twin.core.extras import require_extra
from ..twin.hil.run import LiveRun, TwinRun
from ..twin.hil.worker_process import Worker, WorkerProcess
from ..twin.simulation.recording.recording import Recording
from .tap import Tap

__all__ = ["serving"]


@contextmanager
def serving(run: LiveRun, *, port: int = 0) -> Iterator[str]:
    """Show a run, and yield the page's address. Call `run.run()` inside the block."""
    require_extra("watch", "the dashboard")
    make = partial(_server, run.start, run.ORDERS, isinstance(run, TwinRun), port)
    with closing(Tap(run, WorkerProcess("the dashboard's process", make))) as tap:
        run.watch(tap, every_s=0)
        yield tap.url


def _server(start: Recording, orders: tuple[str, ...], has_plant: bool, port: int) -> Worker:
    from .server import Server
    from .view import View

    return Server(View(start, orders, has_plant), port)
