"""Doing one task for many items, with a bounded number in flight, on any executor."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from itertools import islice, takewhile
from typing import Any, TypeVar

from ..core.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")
Submit = Callable[[Any], Future[Any]]
Cluster = Any  # a Dask scheduler's address or file, a Client, a cluster, an Executor, or Workers

AGAIN = object()  # the outcome of an item that has to be submitted once more
_IN_FLIGHT_A_WORKER = 2  # so that the next item is there before the last result is home
_PATIENCE_S = 1.0


class Workers:
    """Threads, or without an executor the calling one. Subclasses reach other processes.

    A task is a function of one item, usually a `partial`. What it holds reaches each worker once.
    """

    def __init__(self, executor: Executor | None = None, width: int = 1) -> None:
        self._executor, self.width = executor, width  # how many items can be worked on at once

    def map(
        self,
        task: Callable[[Item], Result],
        items: Sequence[Item],
        progress: Progress | None = None,
    ) -> list[Result]:
        """Return the results in order."""
        found = {}
        for k, result in self.results(task, items):
            found[k] = result
            if progress:
                progress(len(found) / len(items))
        return [found[k] for k in range(len(items))]

    def results(
        self, task: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[tuple[int, Result]]:
        """Yield each item's position and result, as they come.

        After an error no more is begun. What is under way is yielded, and then the error raised.
        """
        errors: dict[int, Exception] = {}
        for k, outcome in self.outcomes(task, takewhile(lambda _: not errors, items)):
            if isinstance(outcome, Exception):
                errors[k] = outcome
            else:
                yield k, outcome
        if errors:
            raise errors[min(errors)]

    def outcomes(
        self, task: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[tuple[int, Result | Exception]]:
        """Yield each item's position with its result or its error, as they come."""
        left, flying = enumerate(items), dict[Future[Any], tuple[int, Item]]()
        if self._executor is None:
            yield from ((k, _attempt(task, item)) for k, item in left)
            return
        with self._offering(self._executor, task) as submit:
            try:
                while True:
                    room = max(_IN_FLIGHT_A_WORKER * self.width - len(flying), 0)
                    flying |= {submit(item): (k, item) for k, item in islice(left, room)}
                    if not flying:
                        return
                    for future in wait(flying, _PATIENCE_S, FIRST_COMPLETED).done:
                        k, item = flying.pop(future)
                        if (outcome := self._outcome(future)) is AGAIN:
                            flying[submit(item)] = k, item
                        else:
                            yield k, outcome
                    self._look_after()
            finally:
                for future in flying:
                    future.cancel()

    @contextmanager
    def _offering(self, executor: Executor, task: Callable[[Any], Any]) -> Iterator[Submit]:
        """Make a task known to the workers, and yield the way to submit an item of it."""
        yield lambda item: executor.submit(task, item)

    def _outcome(self, future: Future[Any]) -> Any:
        return future.exception() or future.result()

    def _look_after(self) -> None:
        """Raise if the work cannot go on. It is called at least once a second."""


def _attempt(task: Callable[[Item], Result], item: Item) -> Result | Exception:
    try:
        return task(item)
    except Exception as error:
        return error
