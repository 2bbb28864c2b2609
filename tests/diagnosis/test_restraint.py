"""Second-harmonic restraint, behind a model that takes any large current for a short circuit."""

import numpy as np
import pandapower as pp
import pytest

import gridtwin
from gridtwin.diagnosis import Diagnoser, Spec
from gridtwin.diagnosis.online.restraint import Restraint
from gridtwin.twin.core.signals import PHASE_WAVES

PEAK_V, PEAK_A = 20e3 * (2 / 3) ** 0.5, 16.3  # the transformer's rated values
SCALES = dict(zip(PHASE_WAVES, [PEAK_V] * 3 + [PEAK_A] * 3, strict=True))


class Overcurrent(Diagnoser):
    name = "overcurrent_for_restraint"
    learn = state = restore = None

    def logits(self, x):
        excess = np.abs(x[:, 3:]).max(axis=(1, 2)) - PEAK_A
        return 1e2 * np.stack([-excess, excess], axis=1)


def spec_of(**changes):
    usual = {"classes": ("healthy", "short_circuit"), "channels": PHASE_WAVES, "full_scale": SCALES}
    return Spec(rate_hz=2000, window=40, **usual | changes)


def verdicts_after(*events, **changes):
    net = pp.create_empty_network()
    grid, high, low = pp.create_buses(net, 3, [20, 20, 0.4])
    pp.create_ext_grid(net, grid, s_sc_max_mva=100, rx_max=0.1)
    pp.create_line(net, grid, high, 1, "NA2XS2Y 1x185 RM/25 12/20 kV")
    pp.create_transformer(net, high, low, "0.4 MVA 20/0.4 kV", in_service=False)
    sensors = [{"name": "feeder", "line": 0, "rate_hz": 2000}]
    scenario = {"network": net, "duration_s": 0.3, "sensors": sensors, "events": list(events)}
    return gridtwin.observe(gridtwin.simulate(scenario), Overcurrent(spec_of(**changes)))


def short_circuit(at_s, r_ohm):
    return {"type": "short_circuit", "at_s": at_s, "bus": 1, "phases": "ab", "r_ohm": r_ohm}


@pytest.mark.parametrize("at_s", [0.1, 0.103, 0.106])
def test_an_inrush_is_not_named_a_short_circuit(at_s):
    closing = {"type": "breaker", "at_s": at_s, "trafo": 0, "state": "closed"}
    unrestrained = verdicts_after(closing, full_scale={})
    assert [x.state for x in unrestrained][:2] == ["healthy", "fault"]
    verdicts = verdicts_after(closing)
    assert not any(x.fault for x in verdicts)
    assert "inrush" in verdicts[1].reason


def test_a_short_circuit_that_leaves_the_voltage_up_is_named_within_two_cycles():
    _, verdict = verdicts_after(short_circuit(0.1, 200))
    assert verdict.state == "fault" and verdict.t_s <= 0.14


def test_a_short_circuit_that_sags_the_voltage_is_named_during_an_inrush():
    closing = {"type": "breaker", "at_s": 0.1, "trafo": 0, "state": "closed"}
    *_, verdict = verdicts_after(closing, short_circuit(0.2, 1))
    assert verdict.state == "fault" and 0.2 < verdict.t_s <= 0.23


def test_only_the_sensor_that_carries_most_power_is_judged():
    channels = [f"{sensor}.{wave}" for sensor in ("unit", "feeder") for wave in PHASE_WAVES]
    scales = dict(zip(channels, [*SCALES.values()] * 2, strict=True))
    restraint = Restraint.of(spec_of(channels=channels, full_scale=scales))
    angles = 2 * np.pi * (np.arange(40) / 40 - np.arange(3)[:, None] / 3)
    volts, pure = PEAK_V * np.cos(angles), PEAK_A * np.cos(angles)
    even = pure + 0.2 * PEAK_A * np.cos(2 * angles)
    x = [np.vstack([volts, even, volts, size * pure]) for size in (2, 0.5)]
    assert restraint.holds(np.float32(x), np.ones(2, int)).tolist() == [False, True]
