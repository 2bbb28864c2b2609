"""Whether a window is unlike all that a model was trained on for the class that it names.

A network is as sure of a short circuit it never saw as of a fault it knows, so this does not ask
it. Each class has a range for a few plain figures of the newest cycle: one for honest data, and a
wider one that takes in the attacked copies.
"""

import math
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...twin.simd.jit import compiled
from ..data.classes import HEALTHY
from ..data.spec import Floats32, Spec

if TYPE_CHECKING:
    from ..data.dataset import Dataset

_HARMONICS = 3
_LEAST_OF_SPREAD, _LEAST_OF_SCALE = 0.1, 1e-3  # of all classes, and of the channel
_KEPT, _LEAST_WIDENING = 0.997, 1.5
_HEALTHY_MARGIN = 1.5  # since an hour holds far more healthy windows than validation does


@cache
def _fourier(samples: int, cycle: float) -> NDArray[np.float32]:
    """Return the least-squares fit of a mean, then each harmonic's cosine and sine."""
    angles = np.outer(np.arange(samples) * math.tau / cycle, np.arange(1, _HARMONICS + 1))
    waves = np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(samples, -1)
    fit = np.linalg.pinv(np.column_stack([np.ones(samples), waves]), rcond=0.1)
    return fit.T.astype(np.float32, order="C")


def figures(spec: Spec, x: Floats32) -> Floats32:
    """Return a table's own rows, or the channels' means and harmonics, and last their spreads."""
    if x.ndim == 2:
        return x
    samples = min(max(round(spec.samples_per_cycle), 2), x.shape[2])
    fit, kept = _fourier(samples, spec.samples_per_cycle), 1 + 2 * _HARMONICS * bool(spec.align)
    found = np.empty((len(x), kept + _HARMONICS + 1, x.shape[1]), np.float32)
    _describe(np.ascontiguousarray(x[:, :, -samples:], np.float32), fit, found)
    return found.reshape(len(x), math.prod(found.shape[1:]))


def harmonic_sizes(spec: Spec, x: Floats32) -> Floats32:
    """Return the newest cycle's amplitudes over (row, harmonic from the first, channel)."""
    return figures(spec, x).reshape(len(x), -1, x.shape[1])[:, -1 - _HARMONICS : -1]


@compiled
def _describe(cycles: Floats32, fit: Floats32, found: Floats32) -> None:
    """Fill (row, figure, channel) with the fit's first terms, its sizes, and the spread."""
    terms, samples, kept = np.empty(fit.shape[1]), len(fit), found.shape[1] - _HARMONICS - 1
    for row in range(len(cycles)):
        for channel in range(cycles.shape[1]):
            wave, own, total, squares = cycles[row, channel], found[row, :, channel], 0.0, 0.0
            terms[:] = 0
            for k in range(samples):
                change = np.float64(wave[k]) - wave[0]
                total, squares = total + change, squares + change * change
                for term in range(len(terms)):
                    terms[term] += np.float64(wave[k]) * fit[k, term]
            for term in range(kept):
                own[term] = terms[term]
            for order in range(_HARMONICS):
                own[kept + order] = math.hypot(terms[1 + 2 * order], terms[2 + 2 * order])
            own[-1] = math.sqrt(max(squares / samples - (total / samples) ** 2, 0.0))


def fit_novelty(train: "Dataset", validation: "Dataset") -> dict[str, Floats32]:
    """Return each figure's centre and reach, over (honest or attacked, class, figure).

    The ranges are the training rows', widened until validation rows fit. There are none for a
    model that cannot observe signals, or that has a class for what it does not know.
    """
    spec = train.spec
    if not spec.channels or "unknown" in spec.classes:
        return {}
    known, checks = figures(spec, train.x), figures(spec, validation.x)
    is_healthy = np.array(spec.classes) == HEALTHY
    centres, reaches = [], []
    for rows, trial in ((_honest(train), _honest(validation)), (slice(None), slice(None))):
        centre, reach = _ranges(spec, known[rows], train.y[rows])
        y = validation.y[trial]
        excess = (np.abs(checks[trial] - centre[y]) / reach[y]).max(axis=1)
        fault = np.quantile(np.append(excess[~is_healthy[y]], 1), _KEPT)
        healthy = np.quantile(np.append(excess[is_healthy[y]], 1), _KEPT) * _HEALTHY_MARGIN
        widening = np.where(is_healthy, healthy, fault).clip(min=_LEAST_WIDENING)
        centres.append(centre)
        reaches.append(reach * widening[:, None])
    return {"centre": np.array(centres, np.float32), "reach": np.array(reaches, np.float32)}


def are_unfamiliar(
    novelty: Mapping[str, Floats32], spec: Spec, x: Floats32, labels: Any, is_attacked: Any
) -> NDArray[np.bool_]:
    which = is_attacked.astype(np.intp), labels
    inside = np.abs(figures(spec, x) - novelty["centre"][which]) <= novelty["reach"][which]
    unfamiliar: NDArray[np.bool_] = ~inside.all(axis=1)
    return unfamiliar


def _honest(data: "Dataset") -> Any:
    return slice(None) if data.is_attacked.all() else ~data.is_attacked


def _ranges(spec: Spec, known: Floats32, y: Any) -> tuple[Any, Any]:
    classes = [known[y == k] if (y == k).any() else known for k in range(len(spec.classes))]
    low, high = (np.array([end(rows, axis=0) for rows in classes]) for end in (np.min, np.max))
    least = _LEAST_OF_SPREAD * known.std(axis=0) + 1e-6 * np.abs(known).max(axis=0) + 1e-12
    if not spec.features:
        low[:, -len(spec.channels) :] = 0  # less noise than in training is not strange
        scales = [spec.full_scale.get(channel, 0) for channel in spec.channels]
        least += _LEAST_OF_SCALE * np.resize(scales, len(least))
    return (low + high) / 2, (high - low) / 2 + least
