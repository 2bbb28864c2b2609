"""The result of judging one expectation."""

from typing import NamedTuple


class Outcome(NamedTuple):
    """Whether one expectation held, with what was expected, what came and when."""

    passed: bool
    expected: str
    got: str
    at_s: float | None = None

    def __str__(self) -> str:
        when = "" if self.at_s is None else f" at {self.at_s:.6g} s"
        return self.expected if self.passed else f"{self.expected}: got {self.got}{when}"


def told_apart(*values: float) -> list[str]:
    """Write numbers with six digits, or with as many more as it takes to tell them apart."""
    different = len({value.hex() for value in map(float, values)})
    written = ([f"{value:.{digits}g}" for value in values] for digits in range(6, 18))
    return next(texts for texts in written if len(set(texts)) == different)


def window_text(from_s: float, until_s: float | None) -> str:
    return f"{from_s:.6g} s" if until_s is None else f"{from_s:.6g} to {until_s:.6g} s"
