"""A criterion, its verdict on one case, and the criteria that several tests share."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ..twin.core.arrays import Array
from .tested_unit import TestedUnit
from .traces import Traces

OWN = "gridtwin's own limit"
_LAST_S = 0.5


class Check(NamedTuple):
    """One criterion's verdict on one case."""

    criterion: str
    limit: str
    measured: str
    passed: bool
    source: str


Criterion = Callable[[Traces], Check]


def within(
    text: str,
    source: str,
    measure: Callable[[Traces], float],
    unit: str,
    least: float = -math.inf,
    most: float = math.inf,
) -> Criterion:
    """Return the criterion that a measure keeps to one bound."""
    limit = f"at least {least:.3g} {unit}" if most == math.inf else f"at most {most:.3g} {unit}"

    def judge(traces: Traces) -> Check:
        value = float(measure(traces))
        shown = f"{round(value, 3) + 0.0:.3g} {unit}" if math.isfinite(value) else "never"
        shown = "none" if math.isnan(value) else shown
        return Check(text, limit, shown, least <= value <= most, source)

    return judge


def stays_connected(source: str) -> Criterion:
    return lambda x: Check("Its protection", "no trip", x.trip or "no trip", not x.trip, source)


def limits_current(device: TestedUnit) -> Criterion:
    """The margin is for the filter capacitor's current, which the meter at the bus sees too."""
    source, most = f"{OWN}: 1.1 times current_limit_pu", 1.1 * device.unit.current_limit_pu
    return within("Highest current", source, lambda x: x.i[x.span(0)].max(), "pu", most=most)


def settles(source: str = OWN) -> list[Criterion]:
    """A mean over a cycle would hide a fast oscillation, which shows as ripple instead."""

    def spread(x: Traces, power: Array) -> float:
        return float(power[x.span(x.t_s[-1] - _LAST_S)].std())

    def swing(x: Traces) -> float:
        return spread(x, x.p + 1j * x.q)

    def ripple(x: Traces) -> float:
        return spread(x, x.p_now - x.p + 1j * (x.q_now - x.q))

    distortion = f"{OWN}, after the 5% of distortion in IEEE 1547-2018, 7.3"
    return [
        within("Final RMS swing of P and Q", source, swing, "pu", most=0.02),
        within("Final RMS ripple of P and Q", distortion, ripple, "pu", most=0.05),
    ]


def restores_power(from_s: float, most_s: float, source: str) -> Criterion:
    def time_s(x: Traces) -> float:
        return x.lasts_s(x.p < 0.8 * x.before(x.p), from_s)

    return within("Time to restore 80% of its power", source, time_s, "s", most=most_s)
