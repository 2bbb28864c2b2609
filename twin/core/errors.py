"""The two ways a run fails: its input is wrong, or its solution diverges."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

Place = tuple[str | int, ...]

_LISTED = 60  # more than any section has keys


class InputError(ValueError):
    """A scenario, network or argument is wrong. The message names the place and the cause."""


class ScenarioError(InputError):
    """A fault at `place`, a path of keys in a scenario, still without its file and line."""

    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(place, cause)
        self.place, self.cause = place, cause

    def __str__(self) -> str:
        return f"{spell(self.place)}: {self.cause}" if self.place else self.cause


class DivergenceError(RuntimeError):
    """The solution left all physical bounds. `recording` holds what was recorded until then."""

    def __init__(
        self, time_s: float, where: str, seed: int, recording: Any, cause: str = ""
    ) -> None:
        super().__init__(time_s, where, seed, recording, cause)
        self.cause = cause
        self.time_s, self.where, self.seed, self.recording = time_s, where, seed, recording

    def __str__(self) -> str:
        text = f"the run diverged at {self.time_s:.6g} s, at {self.where} (seed {self.seed})"
        return f"{text}; {self.cause}" if self.cause else text


class ControllerError(DivergenceError):
    """A controller from outside, such as an FMU, failed. `where` names it."""

    def __str__(self) -> str:
        return f"{self.where} failed at {self.time_s:.6g} s (seed {self.seed}): {self.cause}"


class ComponentFailure(InputError):
    """What a component raises to end its run. The batch adds the time and the recording."""

    def __init__(self, who: str, cause: str) -> None:
        super().__init__(who, cause)
        self.who, self.cause = who, cause

    def __str__(self) -> str:
        return f"{self.who} failed: {self.cause}"


@contextmanager
def at_place(*keys: str | int) -> Iterator[None]:
    """Put these keys before the place of any `ScenarioError` raised inside."""
    try:
        yield
    except ScenarioError as error:
        raise ScenarioError((*keys, *error.place), error.cause) from None


def spell(place: Place) -> str:
    """Write a path of keys as `events[2].at_s`."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in place).lstrip(".")


def listed(names: Sequence[str], most: int = 3) -> str:
    """Join the first few names, and count the rest."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def suggest(word: object, known: Iterable[object]) -> str:
    """Return the end of an error message: the nearest known word, or the choices."""
    words = [str(item) for item in known]
    by_folded = {item.casefold(): item for item in words}
    if isinstance(word, str) and (near := get_close_matches(word.casefold(), by_folded, 1, 0.7)):
        return f"; did you mean {by_folded[near[0]]!r}?"
    if not words:
        return "; there are none"
    more = f", and {len(words) - _LISTED:,} more" * (len(words) > _LISTED)
    return f"; choose from {', '.join(words[:_LISTED])}{more}"
