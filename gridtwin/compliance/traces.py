"""What the bench's meter saw in one case, in pu of the rating, with the disturbance at 0 s."""

import math
from dataclasses import dataclass

import numpy as np

from ..twin.core.arrays import Array, Floats
from ..twin.core.signals import COLUMNS
from .tested_unit import TestedUnit

SAMPLES_A_CYCLE = 40


@dataclass(frozen=True)
class Traces:
    """Means over the last cycle, but for `p_now`, `q_now` and `i_now`. Currents are RMS values."""

    t_s: Floats
    v: Floats
    i: Floats
    p: Floats
    q: Floats
    df_hz: Floats
    p_now: Floats
    q_now: Floats
    i_now: Floats
    trip: str | None  # when and why its own protection acted
    failure: str | None  # why the run ended early

    def span(self, from_s: float, until_s: float = math.inf) -> Array:
        return (self.t_s >= from_s) & (self.t_s <= until_s)

    def before(self, values: Floats) -> float:
        """Return a trace's value just before the disturbance."""
        return float(values[self.t_s < 0][-1])

    def lasts_s(self, holds: Array, from_s: float = 0.0) -> float:
        """Return how long after a time something last holds, or infinity if it holds to the end."""
        if holds[-1]:
            return math.inf
        return max(float(self.t_s[holds].max(initial=from_s)) - from_s, 0.0)


def traces_of(
    samples: Floats, device: TestedUnit, before_s: float, trip: str | None, failure: str | None
) -> Traces:
    rating_va = device.unit.rating_va
    v, p, q, f_hz = (samples[:, COLUMNS[name]] for name in ("v_v", "p_w", "q_var", "f_hz"))
    phases = samples[:, COLUMNS["ia_a"] : COLUMNS["ic_a"] + 1] * (device.bus_v / rating_va)
    # An earthed transformer's zero sequence does not pass through the bridge.
    squares = (phases**2).sum(axis=1) - phases.sum(axis=1) ** 2 / 3
    v_pu = _cycle_means(v) / device.bus_v
    return Traces(
        np.arange(len(samples)) / (SAMPLES_A_CYCLE * device.f_hz) - before_s,
        v_pu,
        np.sqrt(_cycle_means(squares).clip(0)),
        _cycle_means(p) / rating_va,
        _cycle_means(q) / rating_va,
        np.where(v_pu > 0.3, f_hz - device.f_hz, np.nan),
        p / rating_va,
        q / rating_va,
        np.sqrt(squares.clip(0)),
        trip,
        failure,
    )


def _cycle_means(values: Floats) -> Floats:
    sums = np.cumsum(np.concatenate([values[:1].repeat(SAMPLES_A_CYCLE), values]))
    return np.asarray((sums[SAMPLES_A_CYCLE:] - sums[:-SAMPLES_A_CYCLE]) / SAMPLES_A_CYCLE)
