"""Load steps and grid disturbances."""

import numpy as np
import pandapower as pp
import pytest
from helpers import phases, phasors, two_buses
from numpy.testing import assert_allclose

import gridtwin


def run(net, *events, duration_s=0.5, **more):
    sensors = [{"name": "s", "line": 0, "bus": 0}]
    scenario = {
        "network": net,
        "duration_s": duration_s,
        "sensors": sensors,
        "events": list(events),
    }
    return gridtwin.simulate(scenario | more)


def stiff(load_va=40e3 + 10e3j):
    return two_buses(scr=1e6, km=1e-4, load_va=load_va)


def at(recording, signal, *times):
    return np.interp(times, recording.times(signal), recording.read(signal))


def test_overlapping_load_steps_end_in_any_order():
    first = {"type": "load_step", "at_s": 0.1, "until_s": 0.3, "load": 0, "scale": 2}
    second = {"type": "load_step", "at_s": 0.2, "until_s": 0.4, "load": 0, "p_w": 10e3}
    recording = run(stiff(), first, second)
    times = 0.05, 0.15, 0.29, 0.35, 0.45
    assert_allclose(at(recording, "s.p_w", *times), [40e3, 80e3, 10e3, 10e3, 40e3], rtol=1e-3)
    assert at(recording, "s.q_var", 0.45) == pytest.approx(10e3, rel=1e-3)


@pytest.mark.parametrize("wanted", [0j, 20e3 + 0j, 20e3 - 15e3j])
def test_a_load_can_step_to_nothing_or_to_another_kind(wanted):
    step = {"type": "load_step", "at_s": 0.1, "load": 0, "p_w": wanted.real, "q_var": wanted.imag}
    recording = run(stiff(), step)
    power = recording.read("s.p_w") + 1j * recording.read("s.q_var")
    assert_allclose(power[-100:], wanted, atol=5)


@pytest.mark.parametrize(
    "step", [{"scale": 0}, {"scale": 0.5}, {"sgen": 0, "scale": 0}, {"sgen": 0, "p_w": 60e3}]
)
@pytest.mark.parametrize("is_balanced", [True, False])
def test_a_step_makes_no_surge(step, is_balanced):
    net = two_buses(scr=20, load_va=60e3 + 0j)
    pp.create_sgen(net, 1, 0.01)
    pp.create_asymmetric_load(net, 1, 0.01, in_service=not is_balanced)
    sensors = [{"name": name, name: 0, "rate_hz": 20e3} for name in ("line", "load", "sgen")]
    recording = run(net, {"type": "load_step", "at_s": 0.103} | step, sensors=sensors)
    assert recording.read("load.v_v").max() < 1.1 * 400
    surplus = (
        phases(recording, "line", "i")
        + phases(recording, "sgen", "i")
        - phases(recording, "load", "i")
    )
    assert np.abs(surplus[1:]).max() < 1e-3


def test_sgens_and_storage_keep_pandapowers_signs():
    net = stiff(0j)
    pp.create_sgen(net, 1, 0.03, scaling=0)
    pp.create_storage(net, 1, 0.01, 1)
    steps = [
        {"type": "load_step", "at_s": 0.1, "sgen": 0, "p_w": 25e3},
        {"type": "load_step", "at_s": 0.3, "storage": 0, "p_w": -5e3},
    ]
    assert_allclose(at(run(net, *steps), "s.p_w", 0.05, 0.25, 0.5), [10e3, -15e3, -30e3], rtol=1e-3)


def test_an_sgen_holds_its_power_through_a_sag_and_a_ramp():
    net = stiff(0j)
    pp.create_sgen(net, 1, 0.03, 0.01)
    sag = {"type": "grid_sag", "at_s": 0.05, "v_pu": 0.9}
    recording = run(
        net, sag, {"type": "frequency_ramp", "at_s": 0.05, "for_s": 0.1, "rate_hz_per_s": 10}
    )
    assert at(recording, "s.p_w", 0.5) == pytest.approx(-30e3, rel=1e-3)
    assert at(recording, "s.q_var", 0.5) == pytest.approx(-10e3, rel=1e-3)


def test_an_sgen_cut_off_alone_stays_bounded():
    net = two_buses()
    pp.create_sgen(net, 1, 0.03)
    opening = {"type": "breaker", "at_s": 0.05, "line": 0}
    recording = run(net, opening, duration_s=3, sensors=[{"name": "s", "bus": 1}])
    assert recording.read("s.v_v")[-1] < 1.3 * 400


def test_loads_can_be_changed_before_the_run():
    net = stiff()
    pp.create_sgen(net, 1, 0.01)
    changes = [{"load": 0, "p_w": 30e3}, {"scale": 0.5}, {"sgen": 0, "scale": 2}]
    recording = run(net, loads=changes)
    assert_allclose(recording.read("s.p_w"), 15e3 - 20e3, rtol=1e-4)
    assert_allclose(recording.read("s.q_var"), 5e3, rtol=1e-4)


def test_a_sag_scales_only_its_phases():
    recording = run(
        stiff(), {"type": "grid_sag", "at_s": 0.1, "until_s": 0.3, "v_pu": 0.4, "phases": "ac"}
    )
    before, during, after = (phasors(recording, "s", "v", t) for t in (0.05, 0.2, 0.4))
    assert_allclose(during / before, [0.4, 1, 0.4], atol=1e-4)
    assert_allclose(after, before, rtol=1e-6)


def test_a_phase_jump_turns_all_phases():
    recording = run(stiff(), {"type": "phase_jump", "at_s": 0.1, "angle_deg": -25})
    turn = phasors(recording, "s", "v", 0.2) / phasors(recording, "s", "v", 0)
    assert_allclose(turn, np.exp(-1j * np.radians(25)), atol=1e-5)


@pytest.mark.parametrize("f_hz", [50, 60])
def test_a_ramp_integrates_to_the_right_angle(f_hz):
    ramp = {"type": "frequency_ramp", "at_s": 0.1, "until_s": 0.3, "rate_hz_per_s": -4}
    recording = run(two_buses(f_hz=f_hz), ramp)
    t = recording.times("s") - recording.delay_of("s.va_v")
    cycles = f_hz * t - 2 * (t - 0.1).clip(0, 0.2) ** 2 - 0.8 * (t - 0.3).clip(0)
    assert_allclose(
        phases(recording, "s")[0], 400 * np.sqrt(2 / 3) * np.cos(2 * np.pi * cycles), atol=0.02
    )
    assert recording.read("s.f_hz")[-1] == pytest.approx(f_hz - 0.8, abs=1e-3)
