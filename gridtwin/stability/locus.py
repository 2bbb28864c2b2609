"""The modes as one setting is swept, and the values at which stability is lost."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from ..twin.core.errors import InputError
from ..twin.core.progress import Progress
from .modal import Spectrum

_TOLERANCE = 1e-3  # of a limit's value
_MOST_HALVINGS = 20


class Limit(NamedTuple):
    """A value between a stable side and one that is not."""

    value: float
    is_stable_below: bool
    f_hz: float | None  # of the mode that begins to grow, or None if the steady state ends there
    cause: str  # that mode's leading state, or why there is no steady state


class Traced(NamedTuple):
    """Each value's modes, or the reason why it has none."""

    spectra: dict[float, Spectrum | InputError]
    limits: list[Limit]


def traced(
    spectrum_at: Callable[[float], Spectrum | InputError],
    values: Sequence[float],
    progress: Progress | None = None,
) -> Traced:
    spectra: dict[float, Spectrum | InputError] = {}
    for value in sorted(set(values)):
        spectra[value] = spectrum_at(value)
        if progress:
            progress(len(spectra) / (len(values) + 1))
    limits = [
        _limit(spectrum_at, *((low, high) if _is_stable(low[1]) else (high, low)))
        for low, high in pairwise(spectra.items())
        if _is_stable(low[1]) != _is_stable(high[1])
    ]
    return Traced(spectra, limits)


def _is_stable(spectrum: Spectrum | InputError) -> bool:
    return isinstance(spectrum, Spectrum) and spectrum.is_stable


def _limit(
    spectrum_at: Callable[[float], Spectrum | InputError],
    stable: tuple[float, Spectrum | InputError],
    lost: tuple[float, Spectrum | InputError],
) -> Limit:
    (good, _), (bad, beyond) = stable, lost
    for _halving in range(_MOST_HALVINGS):
        if math.isclose(good, bad, rel_tol=_TOLERANCE):
            break
        if _is_stable(spectrum := spectrum_at(middle := (good + bad) / 2)):
            good = middle
        else:
            bad, beyond = middle, spectrum
    if isinstance(beyond, InputError):
        return Limit((good + bad) / 2, good < bad, None, str(beyond))
    mode = beyond.modes[0]
    return Limit((good + bad) / 2, good < bad, mode.f_hz, mode.leader)
