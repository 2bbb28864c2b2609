"""Labelled windows or feature rows, in memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import psutil
from numpy.typing import ArrayLike, NDArray

from ...twin.core.errors import InputError, suggest
from ...twin.scenario.validation import validate
from .classes import HEALTHY
from .spec import Floats32, Source, Spec, as_numbers

if TYPE_CHECKING:
    from torch.utils.data import TensorDataset

SPLITS = ("train", "validation", "test")
# A class's scenarios are dealt in this order: 70, 10 and 20%, with some of each from the third on.
DEAL = ("train", "validation", "test", "train", "train", "train", "train", "test", "train", "train")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labelled windows or feature rows, dealt into training, validation and test splits.

    `x` is in SI units, over (row, channel, sample) or (row, feature); `y` indexes the classes.
    `rows` has each row's `seed` (its scenario) and `split`. Simulated rows also have `onset` (the
    sample at which the fault starts, negative if before the window), `attack` ("" for none), and
    any further targets.
    """

    x: Floats32
    y: NDArray[np.int64]
    rows: pd.DataFrame
    spec: Spec
    source: Source | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        return f"Dataset(x of shape {self.x.shape}, {len(self.spec.classes)} classes)"

    def __getitem__(self, which: Any) -> "Dataset":
        """Select rows by a mask, a slice or their numbers."""
        which = which if isinstance(which, slice) else np.atleast_1d(which)
        rows = self.rows.iloc[which].reset_index(drop=True)
        return replace(self, x=self.x[which], y=self.y[which], rows=rows)

    @property
    def labels(self) -> NDArray[np.str_]:
        """Each row's class, by name."""
        return np.array(self.spec.classes)[self.y]

    @property
    def is_attacked(self) -> NDArray[np.bool_]:
        """Whether each row's signals were tampered with."""
        if "attack" not in self.rows:
            return np.zeros(len(self), bool)
        return (self.rows["attack"] != "").to_numpy()

    def split(self, name: str) -> "Dataset":
        """Return the rows of `train`, `validation` or `test`."""
        if name not in SPLITS:
            raise InputError(f"no split is named {name!r}{suggest(name, SPLITS)}")
        return self[self.rows["split"] == name]

    def changed(self, x: ArrayLike | None = None, **columns: Any) -> "Dataset":
        """Return a copy with other signals or columns. It stays in its scenarios' splits."""
        x = self.x if x is None else np.asarray(x, np.float32)
        return replace(self, x=x, rows=self.rows.assign(**columns))

    def share(self, share: float, seed: int = 0) -> "Dataset":
        """Return a share of each class's scenarios, at least one, with all their copies."""
        rng, seeds = np.random.default_rng(seed), self.rows["seed"].to_numpy()
        kept = [seeds[:0]]
        firsts = np.unique(seeds, return_index=True)[1]
        for label in np.unique(self.y[firsts]):
            own = rng.permutation(seeds[firsts[self.y[firsts] == label]])
            kept.append(own[: max(round(share * len(own)), 1)])
        return self[np.isin(seeds, np.concatenate(kept))]

    def to_pandas(self) -> pd.DataFrame:
        """Return one line for each row; a window's samples are columns such as `v_v[17]`."""
        spec = self.spec
        names = spec.features or [f"{c}[{k}]" for c in spec.channels for k in range(spec.window)]
        values = pd.DataFrame(self.x.reshape(len(self), len(names)), columns=list(names))
        return pd.concat([self.rows.assign(label=self.labels), values], axis=1)

    def to_torch(self) -> "TensorDataset":
        """Return (x, y) pairs for a DataLoader, without copying them."""
        import torch

        return torch.utils.data.TensorDataset(torch.from_numpy(self.x), torch.from_numpy(self.y))

    @classmethod
    def from_arrays(cls, x: ArrayLike, labels: ArrayLike, seed: int = 0, **spec: Any) -> "Dataset":
        """Deal rows into splits, equal rows into the same. Keywords are Spec's, like `features`."""
        x, labels = as_numbers(x, np.float32), np.asarray(labels, str)
        found = sorted(np.unique(labels).tolist(), key=lambda name: (name != HEALTHY, name))
        described = validate(Spec, {"classes": found} | spec)
        if x.shape != (shape := (len(labels), *described.shape)):
            raise InputError(f"x has shape {x.shape}, but its labels and names need {shape}")
        y = described.class_numbers(labels)
        _, firsts, seeds = np.unique(row_keys(x), return_index=True, return_inverse=True)
        shuffled = pd.Series(y[firsts]).sample(frac=1, random_state=np.random.default_rng(seed))
        turns = shuffled.groupby(shuffled).cumcount().sort_index().to_numpy()
        splits = np.array(DEAL, object)[turns[seeds] % len(DEAL)]
        return cls(x, y, pd.DataFrame({"seed": seeds, "split": splits}), described)


def row_keys(x: Floats32) -> NDArray[np.void]:
    """Return one comparable value for each row."""
    size = math.prod(x.shape[1:])
    return np.ascontiguousarray(x).reshape(len(x), size).view(f"V{x.itemsize * size}")[:, 0]


def refuse_past_memory(size_bytes: float, remedy: str) -> None:
    """Joining and splitting a dataset holds it twice."""
    if 2 * size_bytes > (free := psutil.virtual_memory().available):
        needs = f"needs {2 * size_bytes / 1e9:.3g} GB of memory, and {free / 1e9:.3g} GB is free"
        raise InputError(f"this dataset {needs}; {remedy}")


def concatenate(parts: Sequence[Dataset]) -> Dataset:
    return replace(
        parts[0],
        x=np.concatenate([part.x for part in parts]),
        y=np.concatenate([part.y for part in parts]),
        rows=pd.concat([part.rows for part in parts], ignore_index=True),
    )
