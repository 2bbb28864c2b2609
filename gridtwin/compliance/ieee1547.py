"""Ride-through, trips and anti-islanding after IEEE 1547-2018, at its default trip settings.

The tables are kept apart from the grid code's own, which they test.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .bench import Bench, BenchCase
from .criteria import (
    OWN,
    Criterion,
    limits_current,
    restores_power,
    settles,
    stays_connected,
    within,
)
from .procedures import Procedure
from .tested_unit import TestedUnit
from .traces import Traces

MANDATORY, PERMISSIVE, CESSATION = "mandatory", "permissive", "cessation"
# By category: a voltage just inside each region, its least ride-through time, and its mode.
_SAGS = {
    1: [(0.86, 1.34, MANDATORY), (0.72, 0.78, MANDATORY), (0.52, 0.16, PERMISSIVE)],
    2: [(0.86, 4.82, MANDATORY), (0.67, 3.17, MANDATORY), (0.47, 0.32, PERMISSIVE)],
    3: [(0.72, 20.0, MANDATORY), (0.52, 10.0, MANDATORY), (0.05, 1.0, CESSATION)],
}
_BRIEF_SWELLS = [(1.14, 1.0, PERMISSIVE), (1.165, 0.5, PERMISSIVE), (1.185, 0.2, PERMISSIVE)]
_SWELLS = {1: _BRIEF_SWELLS, 2: _BRIEF_SWELLS, 3: [(1.18, 12.0, CESSATION)]}
# A voltage just beyond each default trip setting, and its clearing time.
_VOLTAGE_TRIPS = {
    1: [(0.67, 2.0), (0.42, 0.16), (1.13, 2.0), (1.23, 0.16)],
    2: [(0.67, 10.0), (0.42, 0.16), (1.13, 2.0), (1.23, 0.16)],
    3: [(0.85, 21.0), (0.47, 2.0), (1.13, 13.0), (1.23, 0.16)],
}
_ROCOF_HZ_PER_S = {1: 0.5, 2: 2.0, 3: 3.0}
_HELD_S = 10.0  # of the 299 s for which a frequency must be ridden through
POWER_PU = 0.8
_CEASED_PU = 0.1  # of current, which leaves room for a filter
_STEP_HZ_PER_S = 1000.0


def _clause(number: str) -> str:
    return f"IEEE 1547-2018, {number}"


def _recovery(
    device: TestedUnit, from_s: float, usual_s: float, clause: str
) -> tuple[Criterion, float]:
    """Return the criterion on restoring power, and how long to watch for it."""
    if device.is_forming:
        source = f"{_clause('6.4.2.7.2')}, which gives a unit that supports the voltage 5 s"
        return restores_power(from_s, 5.0, source), from_s + 6.0
    return restores_power(from_s, usual_s, _clause(clause)), from_s + usual_s + 1.0


def _keeps_current(for_s: float, source: str) -> Criterion:
    def share(x: Traces) -> float:
        return 100 * float(x.i[x.span(0.1, for_s)].min()) / max(x.before(x.i), 1e-9)

    return within("Least current from 0.1 s on, over that before", source, share, "%", least=80)


def _ceases(text: str, source: str, most_s: float, until_s: float = np.inf) -> Criterion:
    def time_s(x: Traces) -> float:
        flows = x.i_now > _CEASED_PU
        if flows[watched := x.span(0, until_s)][-1]:
            return np.inf
        return float(x.t_s[flows & watched].max(initial=0))

    return within(f"{text} (under {_CEASED_PU:g} pu of current)", source, time_s, "s", most=most_s)


def _ride_through(
    device: TestedUnit, v_pu: float, for_s: float, mode: str, phases: str
) -> BenchCase:
    source = _clause("6.4.2.3" if v_pu < 1 else "6.4.2.4") + f", category {device.category}"
    restoring, seconds = _recovery(device, for_s, 0.4, "6.4.2.7.1")
    criteria = [stays_connected(source), restoring, limits_current(device)]
    if mode == MANDATORY:
        criteria.append(_keeps_current(for_s, source))
    if mode == CESSATION:
        criteria.append(_ceases("Time to momentary cessation", source, 0.083, for_s))
    sag = {"type": "grid_sag", "v_pu": v_pu, "for_s": for_s, "phases": phases}
    name = f"{v_pu:g} pu for {for_s:g} s" + " in phase a" * (phases == "a")
    code = device.settings.get("grid_code")  # IEEE 1547.1 turns volt-watt off for these tests
    settings = {"grid_code": code | {"volt_watt": False}} if code else {}
    return BenchCase(name, [sag], seconds, criteria, POWER_PU * device.share, settings=settings)


def _sags(bench: Bench) -> list[BenchCase]:
    device, rows = bench.device, _SAGS[bench.device.category]
    return [*(_ride_through(device, *x, "abc") for x in rows), _ride_through(device, *rows[1], "a")]


def _swells(bench: Bench) -> list[BenchCase]:
    return [_ride_through(bench.device, *x, "abc") for x in _SWELLS[bench.device.category]]


def ramp(df_hz: float, rate_hz_per_s: float, at_s: float = 0.0) -> dict[str, Any]:
    times = {"at_s": at_s, "for_s": abs(df_hz) / rate_hz_per_s}
    return times | {"type": "frequency_ramp", "rate_hz_per_s": np.sign(df_hz) * rate_hz_per_s}


def _frequency_excursions(bench: Bench) -> list[BenchCase]:
    def share(x: Traces) -> float:
        return 100 * float(x.p[x.span(0)].min()) / max(x.before(x.p), 1e-9)

    device, source = bench.device, _clause("6.5.2")
    rate, cases = _ROCOF_HZ_PER_S[device.category], []
    for df_hz in (-2.9, 1.7):
        criteria = [stays_connected(source), limits_current(device), *settles()]
        if df_hz < 0:  # the standard's 100% is given a margin for measuring
            least = 80 if device.category == 1 else 95
            criteria.append(within("Least power, over that before", source, share, "%", least))
        name, seconds = f"{df_hz:+g} Hz at {rate:g} Hz/s", abs(df_hz) / rate + _HELD_S
        cases.append(
            BenchCase(name, [ramp(df_hz, rate)], seconds, criteria, POWER_PU * device.share)
        )
    return cases


def _phase_jumps(bench: Bench) -> list[BenchCase]:
    device = bench.device
    restoring, seconds = _recovery(device, 0.0, 0.5, "6.5.2.6")
    criteria = [stays_connected(_clause("6.5.2.6")), restoring, limits_current(device), *settles()]
    jumps = ({"type": "phase_jump", "angle_deg": angle} for angle in (20, -20))
    p_pu = POWER_PU * device.share
    return [BenchCase(f"{x['angle_deg']:+}°", [x], seconds, criteria, p_pu) for x in jumps]


def _is_running() -> Criterion:
    """Or else an inverter that never starts would pass."""
    return within("Current before", OWN, lambda x: x.before(x.i), "pu", least=1.5 * _CEASED_PU)


def _clears(device: TestedUnit, clearing_s: float, clause: str) -> tuple[list[Criterion], float]:
    """Return the criterion, and the clearing time with the accuracy that the standard asks for."""
    most_s = clearing_s + (2 / device.f_hz if clearing_s < 5 else 0.01 * clearing_s)
    source = f"{_clause(clause)}: {clearing_s:g} s by default, within the accuracy of 4.4"
    return [_is_running(), _ceases("Clearing time", source, most_s)], most_s


def _voltage_trips(bench: Bench) -> list[BenchCase]:
    """The voltage returns in time to tell a trip from a momentary cessation."""
    device, cases = bench.device, []
    for v_pu, clearing_s in _VOLTAGE_TRIPS[device.category]:
        criteria, most_s = _clears(device, clearing_s, "6.4.1")
        sag = {"type": "grid_sag", "v_pu": v_pu, "for_s": most_s + 0.1}
        cases.append(
            BenchCase(f"{v_pu:g} pu", [sag], most_s + 0.25, criteria, POWER_PU * device.share)
        )
    return cases


def _frequency_trips(bench: Bench) -> list[BenchCase]:
    criteria, most_s = _clears(bench.device, 0.16, "6.5.1")
    p_pu = POWER_PU * bench.device.share
    return [
        BenchCase(
            f"a step of {df_hz:+g} Hz", [ramp(df_hz, _STEP_HZ_PER_S)], most_s + 0.5, criteria, p_pu
        )
        for df_hz in (-3.9, 2.4)
    ]


def _delivered(bench: Bench) -> Iterator[complex]:
    """Yield what it gives at three set-points. An FMU or the DC side may not follow them."""
    levels = [share * bench.device.share for share in (1.0, 0.66, 0.33)]
    for traces in bench.run([BenchCase("tuning the load", [], 0.0, [], p_pu) for p_pu in levels]):
        yield complex(traces.p[-1], traces.q[-1])


def _islands(bench: Bench) -> list[BenchCase]:
    def time_s(x: Traces) -> float:
        return x.lasts_s(x.v > 0.1)

    criteria = [
        within("Power before", OWN, lambda x: x.before(x.p), "pu", least=0.02),
        within("Time until the island is dead", _clause("8.1.1"), time_s, "s", most=2),
    ]
    opening, cases = {"type": "breaker", "ext_grid": 0}, []
    for share, power in zip((1.0, 0.66, 0.33), _delivered(bench), strict=True):
        p = max(power.real, 0.01)
        middle = np.hypot(p, 0.5 * power.imag)  # L and C then have a quality factor of 1
        shunts = 0.5 * power.imag + middle, 0.5 * power.imag - middle
        p_pu, name = share * bench.device.share, f"a matched RLC load of {p:.2f} pu"
        cases.append(BenchCase(name, [opening], 3.0, criteria, p_pu, 20.0, p, shunts))
    return cases


def _unless_claimed(device: TestedUnit) -> str:
    return "" if device.claims_category else "It has no grid_code, and no category was given."


def _unless_it_must_leave(device: TestedUnit) -> str:
    if device.is_forming:
        return "A grid-forming inverter is meant to hold an island."
    return _unless_claimed(device)


PROCEDURES = (
    Procedure(
        "low_voltage_ride_through",
        "Sags of a stiff grid, for the least time of each region.",
        _sags,
    ),
    Procedure("high_voltage_ride_through", "Swells of a stiff grid, likewise.", _swells),
    Procedure(
        "frequency_ride_through",
        f"Ramps at the category's RoCoF, then held for {_HELD_S:g} s of the standard's 299 s.",
        _frequency_excursions,
    ),
    Procedure("phase_jump_ride_through", "Jumps of a stiff grid's angle.", _phase_jumps),
    Procedure(
        "voltage_trip",
        "Voltages just beyond the default settings.",
        _voltage_trips,
        _unless_claimed,
    ),
    Procedure(
        "frequency_trip",
        "Frequencies beyond the fast default settings; those of 300 s are not tested.",
        _frequency_trips,
        _unless_claimed,
    ),
    Procedure(
        "anti_islanding",
        "The grid opens beside a resonant load that takes just what the inverter gives.",
        _islands,
        _unless_it_must_leave,
    ),
)
