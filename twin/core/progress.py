"""Telling a caller what share of a long piece of work is done."""

from collections.abc import Callable

Progress = Callable[[float], None]


def quiet(share: float) -> None:
    """The progress callback that shows nothing."""


def within(progress: Progress, start: float, end: float) -> Progress:
    """Return the callback of a step that takes the whole work from `start` to `end`."""
    return lambda share: progress(start + share * (end - start))
