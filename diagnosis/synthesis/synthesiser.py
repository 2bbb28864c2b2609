"""One interface to every generator: fit labelled rows, then draw more of any class."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from ...twin.core.arrays import Floats
from ...twin.core.errors import InputError, suggest
from ...twin.core.progress import Progress, quiet
from ...twin.scenario.settings import checked_settings
from ...twin.simulation.template import whole_number
from ..data.spec import as_numbers
from ..f2gan.settings import GanSettings
from ..training.loop import seeded
from .generators import learn_autoencoder, learn_gan, learn_mixtures
from .modes import find_modes
from .spaces import Classes, ClassSpace, Draw, RangeSpace, Space

GENERATORS: dict[str, dict[str, Any]] = {
    "f2gan": {"mean": 20, "variance": 20, "correlation": 20},
    "cgan": {},
    "wgan_gp": {"loss": "wasserstein", "critic_steps": 2, "steps": 750},
    "tvae": {},
    "mixture": {},
}
MOST_CLASSES, MOST_COLUMNS, MOST_VALUES = 500, 300, 250_000_000
_LARGEST_VALUE = 1e30  # so that classifiers can work in single precision
_ROWS_AT_ONCE = 4096


class SynthesisSettings(GanSettings):
    """A generator's settings, and the coordinates that it learns in."""

    space: Literal["class", "range"] = "class"  # `range` is the paper's
    rows_a_mode: int = Field(30, ge=10)  # a class has one mode for so many rows
    components: int = Field(3, ge=1, le=100)  # the mixture's Gaussians for a mode


class Synthesiser:
    """A generator of new rows for each class of a labelled numeric table.

    Rows stay within each column's range. Whole numbers stay whole, and constants constant.
    """

    def __init__(self, /, method: str = "f2gan", **settings: Any) -> None:
        self.method = str(method).casefold().replace("-", "_")
        if self.method not in GENERATORS:
            raise InputError(f"no generator is named {method!r}{suggest(method, GENERATORS)}")
        self.settings = checked_settings(
            SynthesisSettings, GENERATORS[self.method] | settings, self.method
        )
        self.classes: NDArray[Any] = np.array([])

    def fit(
        self, x: ArrayLike, labels: ArrayLike, seed: int = 0, progress: Progress = quiet
    ) -> Self:
        """Learn rows over (row, column), whose labels are text or numbers."""
        rows, (classes, y) = as_numbers(x, float), _numbered(labels)
        _check_table(rows, y)
        self._low, self._high = rows.min(0), rows.max(0)
        self._varies, self._is_whole = self._high > self._low, (rows == rows.round()).all(0)
        rows, settings = rows[:, self._varies], self.settings
        self._space: Space
        if settings.space == "class":
            modes = find_modes(rows, y, settings.rows_a_mode, seed)
            self._space = ClassSpace(rows, modes, np.random.default_rng(seed))
        else:
            modes, self._space = y, RangeSpace(rows, y)
        self._mode_rows = [
            np.unique(modes[y == k], return_counts=True) for k in range(len(classes))
        ]
        with seeded(seed):
            self._draw = self._learnt(seed, progress)
            self._space.align(self._draw)
        self.classes = classes
        return self

    def sample(
        self, per_class: int | Mapping[Any, int], seed: int = 0
    ) -> tuple[Floats, NDArray[Any]]:
        """Return rows and their labels: so many of every class, or of those that are named."""
        if not (known := self.classes.tolist()):
            raise InputError("fit the synthesiser before drawing from it")
        wanted = per_class if isinstance(per_class, Mapping) else dict.fromkeys(known, per_class)
        if strange := [name for name in wanted if name not in known]:
            raise InputError(f"no class is named {strange[0]!r}{suggest(strange[0], known)}")
        counts = [whole_number("per_class", wanted.get(name, 0), least=0) for name in known]
        check_size(sum(counts), len(self._low))
        rows = np.tile(self._low, (sum(counts), 1))
        with seeded(seed):
            for mode, places in self._places(counts, np.random.default_rng(seed)):
                drawn = self._space.decode(self._draw(mode, len(places)), mode)
                rows[np.ix_(places, self._varies)] = drawn
        rows[:, self._is_whole] = rows[:, self._is_whole].round()
        return rows.clip(self._low, self._high, out=rows), self.classes.repeat(counts)

    def _places(self, counts: list[int], rng: np.random.Generator) -> Iterator[tuple[int, Classes]]:
        """Yield a mode and rows for it to fill, a few at a time so that they stay in the cache."""
        starts = np.cumsum(counts) - counts
        for (modes, sizes), start, count in zip(self._mode_rows, starts, counts, strict=True):
            # Each mode gets its exact share of a class's rows, in a random order.
            turns = (rng.permutation(count) + rng.random()) * sizes.sum() / max(count, 1)
            chosen = np.searchsorted(sizes.cumsum(), turns)
            for k, mode in enumerate(modes.tolist()):
                places = start + np.flatnonzero(chosen == k)
                for first in range(0, len(places), _ROWS_AT_ONCE):
                    yield mode, places[first : first + _ROWS_AT_ONCE]

    def _learnt(self, seed: int, progress: Progress) -> Draw:
        if self.method == "mixture":
            return learn_mixtures(self._space, self.settings.components, seed, progress)
        learn = learn_autoencoder if self.method == "tvae" else learn_gan
        return learn(self._space, self.settings, progress)


def _numbered(labels: ArrayLike) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the classes in order, and each label's place among them."""
    for row in np.flatnonzero(pd.isna(np.asarray(labels)))[:1]:
        raise InputError(f"row {row + 1} has no label")
    try:
        return np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError("the labels should be all text or all numbers") from None


def _check_table(x: Floats, y: NDArray[np.intp]) -> None:
    if x.ndim != 2 or y.shape != x.shape[:1] or not x.size:
        raise InputError(f"rows of shape {x.shape} and labels of shape {y.shape} are not a table")
    if not (is_usable := np.abs(x) < _LARGEST_VALUE).all():
        row, column = np.argwhere(~is_usable)[0]
        raise InputError(f"row {row + 1}, column {column + 1} is {x[row, column]}")
    if x.shape[1] > MOST_COLUMNS:
        raise InputError(f"there are {x.shape[1]:,} columns; the limit is {MOST_COLUMNS}")
    if (classes := y.max() + 1) == len(y):
        raise InputError("every class has one row, which shows nothing of how its rows vary")
    if classes > MOST_CLASSES:
        raise InputError(f"there are {classes:,} classes; the limit is {MOST_CLASSES}")
    if not np.ptp(x, axis=0).any():
        raise InputError("every column is constant, so new rows could only be copies")


def check_size(rows: int, columns: int) -> None:
    if rows * columns > MOST_VALUES:
        raise InputError(f"{rows:,} rows of {columns} columns exceed {MOST_VALUES:,} values")
