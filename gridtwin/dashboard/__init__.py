"""A local web page for a live run."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

from ..twin.core.extras import require_extra
from ..twin.hil.run import LiveRun, TwinRun
from ..twin.hil.worker_process import Worker, WorkerProcess
from ..twin.scenario.document import Document, ScenarioSource, load_document
from ..twin.simulation.recording.recording import Recording
from .publisher import Publisher

__all__ = ["serving"]


@contextmanager
def serving(
    run: LiveRun, *, port: int = 0, scenario: ScenarioSource | Document | None = None
) -> Iterator[str]:
    """Show a run, and yield the page's address. Call `run.run()` inside the block.

    Given the `scenario` that the run was made from, the page can also save the run.
    """
    require_extra("watch", "the dashboard")
    document = None if scenario is None else load_document(scenario)
    make = partial(_server, run.start, run.ORDERS, isinstance(run, TwinRun), document, port)
    with closing(Publisher(run, WorkerProcess("the dashboard's process", make))) as publisher:
        run.watch(publisher, every_s=0)
        yield publisher.url


def _server(
    start: Recording, orders: tuple[str, ...], has_plant: bool, document: Document | None, port: int
) -> Worker:
    from .server import Server
    from .view import View

    return Server(View(start, orders, has_plant, can_save=bool(document)), document, port)
