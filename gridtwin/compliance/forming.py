"""The usual tests of grid-forming control.

Their kinds follow AEMO's Core Requirements Test Framework for grid-forming inverters, of January
2024. The bench, the sizes and the limits are ours.
"""

import numpy as np

from .bench import BEFORE_S, Bench, BenchCase
from .criteria import OWN, Criterion, limits_current, settles, stays_connected, within
from .ieee1547 import POWER_PU, ramp
from .procedures import Procedure
from .tested_unit import TestedUnit
from .traces import Traces

_SCR = 10.0
_MACHINE_SCR = 5.0  # a machine of the inverter's rating, behind 0.2 pu
_REACTIVE_SHARE = 0.33  # a power factor of 0.95
_WATCHED_S = 6.0


def _after(number: str) -> str:
    return f"{OWN}, after AEMO's grid-forming test {number}"


def _survives(device: TestedUnit, source: str) -> list[Criterion]:
    return [stays_connected(source), limits_current(device), *settles(source)]


def _opposes(sign: float, until_s: float, least: float, source: str) -> Criterion:
    def change(x: Traces) -> float:
        return float((-sign * (x.p[x.span(0, until_s)] - x.before(x.p))).max())

    text = f"{'Fall' if sign > 0 else 'Rise'} of power within {until_s:g} s"
    return within(text, source, change, "pu", least=least)


def _returns(source: str) -> Criterion:
    def error(x: Traces) -> float:
        return abs(float(x.p[-1]) - x.before(x.p))

    return within("Final power's distance from that before", source, error, "pu", most=0.05)


def _holds_island(from_s: float, source: str) -> list[Criterion]:
    def voltage(x: Traces) -> float:
        return float(np.abs(x.v[x.span(from_s)] - 1).max())

    def frequency(x: Traces) -> float:
        return float(np.abs(x.df_hz[x.span(from_s)]).max())

    return [
        within(f"Voltage's deviation from {from_s:g} s on", source, voltage, "pu", most=0.1),
        within(f"Frequency's deviation from {from_s:g} s on", source, frequency, "Hz", most=3),
    ]


def _phase_jumps(bench: Bench) -> list[BenchCase]:
    device, source, cases = bench.device, _after("7"), []
    for angle in (10, -10, 30, -30):
        answer = _opposes(np.sign(angle), 0.04, 0.2 * device.share, source)
        criteria = [answer, _returns(source), *_survives(device, source)]
        jump = {"type": "phase_jump", "angle_deg": angle}
        cases.append(
            BenchCase(f"{angle:+}°", [jump], _WATCHED_S, criteria, 0.5 * device.share, _SCR)
        )
    return cases


def _ramps(bench: Bench) -> list[BenchCase]:
    device, source, cases = bench.device, _after("5"), []
    for df_hz in (-1.0, 1.0):
        answer = _opposes(df_hz, 0.25, 0.1 * device.share, source)
        criteria = [answer, _returns(source), *_survives(device, source)]
        events, name = [ramp(df_hz, 4), ramp(-df_hz, 4, 1.25)], f"{df_hz:+g} Hz at 4 Hz/s, and back"
        cases.append(BenchCase(name, events, 1.5 + _WATCHED_S, criteria, 0.5 * device.share, _SCR))
    return cases


def _machine_losses(bench: Bench) -> list[BenchCase]:
    device, source, cases = bench.device, _after("1 to 4"), []
    criteria = [*_holds_island(0.2, source), *_survives(device, source)]
    opening = {"type": "breaker", "ext_grid": 0}
    for p, load in [(0.2, 0.7), (0.5, 0.5), *[(-0.3, 0.4)] * device.can_absorb]:
        p_pu, load_pu = p * device.share, load * device.share * complex(1, _REACTIVE_SHARE)
        name = f"from {p_pu:.2g} to {load_pu.real:.2g} pu"
        cases.append(BenchCase(name, [opening], 4.0, criteria, p_pu, _MACHINE_SCR, load_pu))
    return cases


def _weakenings(bench: Bench) -> list[BenchCase]:
    device, source = bench.device, _after("6")
    criteria, p_pu = [_returns(source), *_survives(device, source)], POWER_PU * device.share
    return [
        BenchCase(
            f"SCR from 20 to {scr:g}",
            [{"type": "grid_strength", "impedance_scale": 20 / scr}],
            _WATCHED_S,
            criteria,
            p_pu,
            20.0,
        )
        for scr in ((3, 2, 1.25) if device.is_forming else (3, 2))
    ]


def _black_starts(bench: Bench) -> list[BenchCase]:
    """A built-in law is released after a trip. An FMU cannot see that, so it begins at zero."""
    device, cases = bench.device, []
    criteria = [
        within("Time to reach 0.9 pu", OWN, lambda x: x.lasts_s(x.v < 0.9), "s", most=1),
        within("Highest voltage", OWN, lambda x: x.v[x.span(0)].max(), "pu", most=1.1),
        *_holds_island(2.0, OWN),
        *_survives(device, OWN),
    ]
    trip = {"type": "trip", "inverter": device.unit.name, "at_s": -BEFORE_S, "for_s": BEFORE_S}
    for load in (0.05, 0.7):
        load_pu = load * device.share * complex(1, _REACTIVE_SHARE)
        name, p_pu = f"a load of {load_pu.real:.2g} pu", load_pu.real
        if device.unit.law.is_open_loop:
            cases.append(
                BenchCase(name, [], 4.0, criteria, 0, None, load_pu, (), {"modulation_pu": 0}, 0.0)
            )
        else:
            cases.append(BenchCase(name, [trip], 4.0, criteria, p_pu, None, load_pu))
    return cases


def _unless_forming(device: TestedUnit) -> str:
    return "" if device.is_forming else "It is not grid-forming."


PROCEDURES = (
    Procedure(
        "grid_strength",
        "The grid's short-circuit ratio (SCR) steps down while the inverter delivers power.",
        _weakenings,
    ),
    Procedure(
        "phase_jump",
        f"Its power must oppose a jump of the grid's angle, at a short-circuit ratio of {_SCR:g}.",
        _phase_jumps,
        _unless_forming,
    ),
    Procedure(
        "rocof",
        "Its power must oppose a fast ramp of frequency, on that grid.",
        _ramps,
        _unless_forming,
    ),
    Procedure(
        "loss_of_last_machine",
        "The only other source, an EMF behind 0.2 pu, opens and leaves it a load.",
        _machine_losses,
        _unless_forming,
    ),
    Procedure(
        "black_start", "It energises a dead bus with a load.", _black_starts, _unless_forming
    ),
)
