"""The even times behind stamps that were rounded when they were saved."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.float64]

_JUDGED_STAMPS = 2000
_LEAST_SLIPS = 3  # fewer steps of another length may as well be lost or repeated rows
_LEAST_STAMPS = 5
_SLACK, _FITTED_SLACK = 1.001, 1.5


def unrounded(stamps: Times) -> Times:
    """Return times on an even grid, if its rounding explains the stamps, and else the stamps.

    Lost samples stay lost. Of the rates that fit, the one with the fewest digits is taken.
    """
    steps = np.diff(stamps)
    if len(stamps) < _LEAST_STAMPS or not (least := steps.min()) >= 0:
        return stamps
    if steps.max() - least <= 1e-9 * least or stamps[-1] == stamps[0]:
        return stamps
    errors, elapsed = _resolution(stamps) / 2, stamps - stamps[0]
    for counts in _numberings(steps, 2 * errors.max()):
        if step := _step(elapsed, counts, errors):
            return counts * step
    return stamps


def _numberings(steps: Times, resolution: float) -> Iterator[Times]:
    """Yield each sample's number if none was lost, and then if some were."""
    usual = np.median(steps)
    slips = np.count_nonzero(np.abs(steps - usual) > resolution / 2)
    if usual > 1.5 * resolution or slips >= _LEAST_SLIPS or not slips:
        yield np.arange(len(steps) + 1.0)
    if usual > 2.5 * resolution:
        spans = np.rint(steps / steps[np.abs(steps - usual) < 1.5 * resolution + usual / 4].mean())
        if spans.min() == 1 < spans.max():
            yield np.append(0.0, spans.cumsum())


def _resolution(stamps: Times) -> Times:
    """Return the unit of each stamp's last digit, for fixed decimals or significant digits."""
    sizes = np.abs(stamps)
    judged = np.append(sizes[: _JUDGED_STAMPS // 2], sizes[:: len(sizes) * 2 // _JUDGED_STAMPS + 1])
    judged = judged[judged > 0]
    decade = 10.0 ** np.floor(np.log10(judged.max()))
    fixed = decade * _last_digit(judged / decade)
    relative = _last_digit(judged / _decades(judged))
    with np.errstate(over="ignore"):
        is_single = np.array_equal(judged.astype(np.float32), judged)
    binary = np.spacing(sizes.astype(np.float32)) if is_single else 4 * np.spacing(sizes.max())
    return np.asarray(np.maximum(np.maximum(fixed, relative * _decades(sizes)), binary))


def _decades(sizes: Times) -> Times:
    return np.asarray(10.0 ** np.floor(np.log10(np.maximum(sizes, 1e-300)) + 1e-12))


def _last_digit(values: Times) -> float:
    """Return the largest power of ten that divides these numbers below ten, or zero."""
    for decimals in range(14):
        scaled = values * 10.0**decimals
        if np.abs(scaled - np.rint(scaled)).max() <= 5e-15 * 10.0**decimals:
            return 10.0**-decimals
    return 0.0


def _step(elapsed: Times, counts: Times, errors: Times) -> float | None:
    def fits(step: float, slack: float) -> bool:
        misses = elapsed - step * counts
        return bool((misses - slack * errors).max() <= (misses + slack * errors).min())

    weights = np.maximum(errors / errors.max(), 0.01) ** -2
    centred = counts - np.average(counts, weights=weights)
    fitted = float((weights * centred) @ elapsed / ((weights * centred) @ centred))
    if not fits(fitted, 2 * _FITTED_SLACK):
        return None
    for digits in range(9):
        simple = float(f"{fitted:.{digits}e}"), 1 / float(f"{1 / fitted:.{digits}e}")
        for step in sorted(simple, key=lambda step: abs(step - fitted)):
            is_near = abs(step * counts[-1] - elapsed[-1]) <= _SLACK * (errors[0] + errors[-1])
            if is_near and fits(step, _SLACK):
                return step
    return fitted if fits(fitted, _FITTED_SLACK) else None
