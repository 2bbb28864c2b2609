"""Resampling by means, so that any rate gives the same points."""

import numpy as np

from ...twin.core.arrays import Array


class Integral:
    """Gives a signal's means between any instants, at a cost that does not grow with their span."""

    def __init__(self, x: Array) -> None:
        self._x, self._length = x.ravel(), x.shape[1]
        self._sums = (np.cumsum(x, axis=1) - x / 2).ravel()

    def means(self, ends: Array, known: Array, spans: Array, points: int) -> Array:
        """Divide each span before its end into equal parts, with zeros before what is `known`."""
        ages = np.minimum(spans[..., None] * np.linspace(1, 0, points + 1), known[..., None])
        edges = ends[..., None] - ages
        before = edges.astype(np.intp).clip(max=self._length - 2)
        share = edges - before
        before += self._length * np.arange(len(edges)).reshape(-1, *[1] * (edges.ndim - 1))
        x = self._x[before]
        areas = self._sums[before] + share * (x + 0.5 * share * (self._x[before + 1] - x))
        return np.asarray(np.diff(areas) * (points / spans[..., None]))
