"""The coordinates that a generator learns in, and the way back to a table's own units."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ...twin.core.arrays import Floats

Classes = NDArray[np.int64]
Draw = Callable[[int, int], Floats]  # so many rows of a class, in a space's coordinates

_ROWS_A_KNOT = 6
_FAR = 6.0  # standard deviations, beyond which nothing is drawn
_LEAST_SPREAD = 1e-3  # of a direction's variance, so that whitening does not magnify rounding
_BLUR = 2.5  # over the root of a class's rows: the share of noise that hides each of them
_BLURRED_ROWS = 400
_PROBED_ROWS = 4000


class RangeSpace:
    """The paper's: each column's range becomes -1 to 1."""

    is_bounded = True

    def __init__(self, x: Floats, y: Classes) -> None:
        self._middle, self._half = (x.max(0) + x.min(0)) / 2, np.ptp(x, axis=0) / 2
        self.rows, self.classes = (x - self._middle) / np.where(self._half, self._half, 1), y

    def align(self, draw: Draw) -> None:
        """Rows stay as the generator gives them."""

    def decode(self, rows: Floats, label: int) -> Floats:
        return np.asarray(rows * self._half + self._middle)


class ClassSpace:
    """Each class, or mode of one, as a unit Gaussian: normal scores of its columns, then whitened.

    A generator then has only the shape left to learn, and its rows start out in the right place.
    """

    is_bounded = False

    def __init__(self, x: Floats, y: Classes, rng: np.random.Generator) -> None:
        groups = [x[y == label] for label in range(y.max() + 1)]
        # A class of one row has no spread of its own, and borrows that of the tightest class.
        borrowed = np.min([group.std(0) for group in groups if len(group) > 1], axis=0)
        self._classes = [_OneClass(group, borrowed, rng) for group in groups]
        self.rows = np.concatenate([one.rows for one in self._classes])
        self.classes = np.repeat(np.arange(len(groups)), [len(one.rows) for one in self._classes])

    def align(self, draw: Draw) -> None:
        """Cancel what error the trained generator has left in each class's mean and covariance."""
        for label, one in enumerate(self._classes):
            probe = draw(label, _PROBED_ROWS)
            one.centre = probe.mean(0)
            one.colour = _power(_covariance(probe), -0.5, 1e-9) @ one.colour

    def decode(self, rows: Floats, label: int) -> Floats:
        one = self._classes[label]
        scores = one.colour.T @ (rows - one.centre).T
        return np.stack([np.interp(z, *x) for z, x in zip(scores, one.curves, strict=True)], 1)


Space = RangeSpace | ClassSpace


class _OneClass:
    def __init__(self, x: Floats, borrowed: Floats, rng: np.random.Generator) -> None:
        n, columns = x.shape
        levels = ndtri((np.arange(n) + 0.5) / n)
        order = np.lexsort((rng.random((columns, n)), x.T))  # ties fall in a random order
        scores = levels[order.argsort()].T
        ends = np.concatenate([[-_FAR], levels, [_FAR]])
        self.curves = [_knots(ends, x) for x in _with_tails(np.sort(x, axis=0), levels, borrowed)]

        blur = min(1.0, _BLUR / np.sqrt(n))
        doubt = 1 / n**2  # few rows show correlations that are not there
        correlation = _covariance(scores) / max(levels.var(), 1e-9)
        correlation = (1 - doubt) * correlation + doubt * np.eye(columns)
        white = scores @ _power(correlation, -0.5, _LEAST_SPREAD)
        white = white[np.arange(max(n, _BLURRED_ROWS)) % n]
        self.rows = np.sqrt(1 - blur**2) * white + blur * rng.standard_normal(white.shape)
        self.centre, self.colour = np.zeros(columns), _power(correlation, 0.5, 0)


def _knots(scores: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Thin a column's quantiles, or new rows would gather where the real ones happen to.

    Both ends of each run of equal values stay, so that a column of a few levels keeps to them.
    """
    is_kept = np.zeros(len(values), bool)
    inner = np.linspace(1, len(values) - 2, len(values) // _ROWS_A_KNOT + 2).round().astype(int)
    is_kept[[0, *inner, -1]] = True
    is_kept[1:-1] |= np.diff(np.diff(values) == 0)
    return scores[is_kept], values[is_kept]


def _with_tails(ordered: Floats, levels: Floats, borrowed: Floats) -> Floats:
    """Continue each column's quantiles outwards, at the slope of its outer quarter."""
    inner = max(1, len(levels) // 4)
    low = high = borrowed
    if len(levels) > 1:
        run = levels[inner] - levels[0]
        low, high = (ordered[inner] - ordered[0]) / run, (ordered[-1] - ordered[-1 - inner]) / run
    reach = _FAR - levels[-1]
    return np.vstack([ordered[0] - reach * low, ordered, ordered[-1] + reach * high]).T


def _covariance(rows: Floats) -> Floats:
    return np.atleast_2d(np.cov(rows, rowvar=False, bias=True))


def _power(matrix: Floats, exponent: float, floor: float) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * (values.clip(0) + floor) ** exponent) @ vectors.T)
