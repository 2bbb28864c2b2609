"""What a dataset holds and a diagnoser takes, and where that data came from."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from pydantic import Field, model_validator

from ...twin.core.errors import InputError, suggest
from ...twin.scenario.fields import Positive, Section
from ..methods import find
from .classes import OTHER_FAULTS
from .tracking import aligned_windows

Floats32 = NDArray[np.float32]

_UNITS = {"v": "V", "a": "A", "w": "W", "var": "var", "hz": "Hz", "pu": "pu", "s": "s"}
_LONGEST_WINDOW = 1_000_000


def as_numbers(x: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    try:
        return np.ascontiguousarray(x, dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"the data should be an array of numbers: {error!s:.100}") from None


class Spec(Section):
    """Windows of `channels`; rows of `features`; or, with `table`, rows computed from windows."""

    classes: tuple[str, ...] = Field(min_length=1)  # `healthy` is first, where there is one
    channels: tuple[str, ...] = ()  # `v_v`, or `pcc.v_v` where several sensors are read
    sensor: str | None = None  # the one that was read in training, if channels name none
    rate_hz: Positive | None = None
    window: int = Field(0, ge=0, le=_LONGEST_WINDOW)  # samples
    full_scale: dict[str, float] = Field(default_factory=dict)  # by channel
    f_hz: Positive = 50.0
    align: str | None = None  # windows start at a rising zero crossing of this channel
    features: tuple[str, ...] = ()
    table: str | None = None  # the entry of a package's TABLES that turns windows into features
    ratings_va: dict[str, float] = Field(default_factory=dict)  # of the plant's inverters

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if not self.features and not self.channels:
            raise ValueError("needs channels or features")
        if self.channels and not (self.window and self.rate_hz):
            raise ValueError("channels need a window and a rate_hz")
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("names a class twice")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        """The names along the second axis of `x`."""
        return self.features or self.channels

    @property
    def units(self) -> dict[str, str]:
        """Each column's unit, from the end of its name."""
        return {name: _UNITS.get(name.rpartition("_")[2], "") for name in self.columns}

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row of `x`."""
        return (len(self.features),) if self.features else (len(self.channels), self.window)

    @property
    def samples_per_cycle(self) -> float:
        """At the nominal frequency; zero for a plain table."""
        return (self.rate_hz or 0.0) / self.f_hz

    @property
    def history(self) -> int:
        """How many samples `newest_windows` needs: a window, and a cycle more to align it."""
        return self.window + (math.ceil(self.samples_per_cycle) if self.align else 0)

    def newest_windows(
        self,
        signals: NDArray[Any],
        reference: NDArray[Any] | None = None,
        trusted: NDArray[Any] | None = None,
    ) -> tuple[Floats32, NDArray[np.intp]]:
        """Cut the newest window from each of (n, channels, `history` samples), and give its start.

        `reference` is the `align` channel over (n, the same samples). A window starts at the
        sample nearest to a rising zero crossing of that channel's fundamental, whose phase is
        taken over the first cycle of these samples, or of `trusted` if that is given. Off the
        nominal frequency, a long window follows the cycles as they are.
        """
        if not self.align:
            return signals.astype(np.float32), np.zeros(len(signals), np.intp)
        assert reference is not None
        first = reference if trusted is None else trusted
        return aligned_windows(signals, reference, first, self.window, self.samples_per_cycle)

    def tabulated(self, windows: NDArray[Any]) -> Floats32:
        """Return the rows of `features` that `table` computes from windows."""
        assert self.table is not None
        return np.asarray(find("TABLES", self.table)(windows, self), np.float32)

    def class_numbers(self, labels: ArrayLike) -> NDArray[np.int64]:
        """Return each label's place in `classes`."""
        names, rows = np.unique(np.asarray(labels, str), return_inverse=True)
        for name in set(names.tolist()) - set(self.classes):
            raise InputError(f"the class {name!r} is unknown{suggest(name, self.classes)}")
        return np.array([self.classes.index(name) for name in names], np.int64)[rows]

    @property
    def placed_classes(self) -> tuple[str, ...]:
        """The classes, less the OTHER_FAULTS at their end. Data of these alone fits a model too."""
        count = len(self.classes)
        while count > 2 and self.classes[count - 1] in OTHER_FAULTS:
            count -= 1
        return self.classes[:count]

    def check_fit(self, other: "Spec") -> None:
        """Refuse data that a model of this spec would misread."""
        for key in ("columns", "shape", "rate_hz", "f_hz", "align", "classes"):
            if key == "classes" and other.classes == self.placed_classes:
                continue
            if key in ("rate_hz", "f_hz", "align") and not (self.channels and other.channels):
                continue
            if (ours := getattr(self, key)) != (theirs := getattr(other, key)):
                cause = f"the data has {key} {theirs!s:.200}, but the model takes {ours!s:.200}"
                raise InputError(cause)


class Source(Section):
    """What it takes to simulate a dataset again, or fresh data of its kind."""

    scenario: str | dict[str, Any]  # a built-in name, a path, or the scenario itself
    recipe: str = "general"
    settings: dict[str, Any] = Field(default_factory=dict)  # the recipe's
    overrides: dict[str, Any] = Field(default_factory=dict)  # the scenario's
    world: dict[str, Any] | None = None  # how far cases stray from the scenario; None is not at all
    seed: int = 0
    cases: int = 0
    method: str | None = None  # what `train` uses unless told otherwise

    def with_path(self, change: Callable[[str], str]) -> Self:
        """Return this with its scenario's name or path changed."""
        where = self.scenario
        return (
            self.model_copy(update={"scenario": change(where)}) if isinstance(where, str) else self
        )
