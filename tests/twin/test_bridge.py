"""The bridge: averaged, switching, blocked and with open switches."""

import numpy as np
import pandapower as pp
import pytest
from helpers import PEAK_A, phases, phasors, two_buses, with_inverter
from numpy.testing import assert_allclose
from reference_solver import bridge_scenario

import gridtwin

CASE = {
    "f_hz": 50, "vdc_v": 600, "carrier_hz": 5000, "m_pu": 0.7, "m_angle_rad": 0.4, "r_ohm": 3,
    "l_h": 0.02, "duration_s": 0.1, "open_switches": [],
}  # fmt: skip


def into_r_l(bridge, step_s, **changes):
    return gridtwin.simulate(bridge_scenario(CASE | changes, bridge, step_s, lead_s=0))


@pytest.mark.parametrize(
    ("bridge", "step_s"), [("averaged", 5e-6), ("switching", 5e-6), ("switching", 7e-6)]
)
def test_the_fundamental_is_m_times_half_the_dc_voltage(bridge, step_s):
    expected = 0.7 * 300 * np.exp(0.4j) / (3 + 100j * np.pi * 0.02)
    assert phasors(into_r_l(bridge, step_s), "s", "i", 0.08)[0] == pytest.approx(expected, rel=2e-3)


def test_switching_ripple_matches_a_finely_sampled_modulator():
    recording = into_r_l("switching", 2e-6, r_ohm=1e-6)
    t = np.arange(0, 0.004, 2e-8) + 1e-8
    carrier = 1 - 4 * np.abs(t * 5000 % 1 - 0.5)
    waves = 0.7 * np.cos(100 * np.pi * t + 0.4 - 2 * np.pi / 3 * np.arange(3)[:, None])
    legs = 300 * np.sign(waves - carrier)
    change = np.cumsum(legs - legs.mean(axis=0), axis=1)[:, 99::100] * 2e-8 / 0.02
    current = phases(recording, "s", "i")
    assert_allclose(current[:, 1:2001] - current[:, :1], change, atol=0.02)


@pytest.mark.parametrize(("switch", "leg", "sign"), [("a+", 0, 1), ("S6", 1, -1), ("C+", 2, 1)])
def test_an_open_switch_removes_its_half_wave(switch, leg, sign):
    recording = into_r_l("switching", 5e-6, open_switches=[{"switch": switch, "time_s": 0.02}])
    current = sign * phases(recording, "s", "i")[leg]
    assert current[:4000].max() > 25
    assert current[-8000:].max() < 0.5
    assert current[-8000:].min() < -25


@pytest.mark.parametrize("kind", ["l", "lc"])
@pytest.mark.parametrize("scr", [2, 50])
def test_a_blocked_bridge_does_not_leak(kind, scr):
    recording = gridtwin.simulate(
        with_inverter(two_buses(scr), bridge="blocked", filter=kind, p_w=5e4)
    )
    assert np.abs(phases(recording, "bridge", "i")).max() < 1e-6
    assert recording.read("out.q_var")[-1] == pytest.approx(
        5e3 * (kind == "lc"), rel=0.01, abs=1e-3
    )


def test_a_blocked_bridge_rectifies_above_its_dc_voltage():
    swell = {"type": "grid_sag", "at_s": 0.05, "v_pu": 1.3}
    recording = gridtwin.simulate(
        with_inverter(two_buses(), [swell], 0.2, bridge="blocked", dc_v=680)
    )
    assert np.abs(recording.read("bridge.p_w")[:500]).max() < 1e-3
    assert recording.read("bridge.p_w")[-200:].mean() < -10e3


@pytest.mark.parametrize("control", ["vsg", "grid_following"])
def test_a_bridge_blocked_for_a_while_resumes(control):
    block = {
        "type": "open_switch",
        "at_s": 0.1,
        "for_s": 0.5,
        "inverter": "inv",
        "switches": "a+ a- b+ b- c+ c-",
    }
    recording = gridtwin.simulate(
        with_inverter(two_buses(10), [block], 2.5, control=control, p_w=60e3)
    )
    current = np.abs(phases(recording, "bridge", "i"))
    assert current[:, 1500:6000].max() < 1e-3
    assert current.max() < 1.2 * PEAK_A
    assert recording.read("out.p_w")[-1] == pytest.approx(60e3, rel=1e-3)


@pytest.mark.parametrize("control", ["vsg", "droop", "grid_following"])
@pytest.mark.parametrize("kind", ["lc", "l"])
@pytest.mark.parametrize("scr", [2, 50])
def test_closed_loops_hold_their_power_on_a_switching_bridge(control, kind, scr):
    scenario = with_inverter(
        two_buses(scr), control=control, bridge="switching", filter=kind, p_w=60e3
    )
    scenario["sensors"][0]["rate_hz"] = 200e3
    recording = gridtwin.simulate(scenario)
    power = recording.read("out.p_w")[-20000:]
    assert recording.scenario.solver_step_s == pytest.approx(5e-6)
    assert_allclose(power.reshape(-1, 1000).mean(axis=1), 60e3, rtol=0.01)
    assert abs(recording.read("out.q_var")[-20000:].mean()) < 2e3
    assert power.std() > 100


def test_legs_can_be_driven_from_outside():
    net = two_buses(has_grid=False)
    pp.create_shunt(net, 1, p_mw=0.04, q_mvar=0)
    twin = gridtwin.Twin(with_inverter(net, control="modulation", modulation_pu=0, filter="l"))
    assert twin.read("out.v_v") == pytest.approx(0)
    twin.command({"inv.ma_pu": 0.5, "inv.mb_pu": -0.5, "inv.mc_pu": 0})
    twin.advance(0.02)
    assert_allclose(twin.read(["out.ia_a", "out.ib_a"]), np.array([200, -200]) / 4.008, rtol=1e-4)
    twin.command({"inv.modulation_pu": 0.8, "inv.angle_deg": 30})
    twin.advance(0.06)
    expected = 320 * np.exp(1j * np.radians(30)) / (4.008 + 0.16j)
    assert phasors(twin.recording(), "out", "i", 0.06)[0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("bridge", "step_s", "f_hz"),
    [("averaged", 1e-4, 50), ("averaged", 5e-5, 60), ("switching", 12.5e-6, 50)],
)
def test_open_loop_current_is_in_phase_with_the_phasor_solution(bridge, step_s, f_hz):
    unit = {"control": "modulation", "bridge": bridge, "modulation_pu": 0.94, "angle_deg": 5}
    unit |= {"dc_v": 700, "carrier_hz": 4000, "filter": {"type": "l", "l_h": 3e-3, "r_ohm": 0.2}}
    turn = {"type": "setpoint", "at_s": 0.1, "inverter": "inv", "angle_deg": -12}
    scenario = with_inverter(two_buses(f_hz=f_hz), [turn], 0.4, **unit) | {"step_s": step_s}
    scenario["sensors"] = [{"name": "out", "inverter": "inv", "rate_hz": 1 / step_s}]
    recording = gridtwin.simulate(scenario)
    for from_s, angle_deg in [(0, 5), (0.35, -12)][bridge == "switching" :]:
        v, i = (phasors(recording, "out", quantity, from_s)[0] for quantity in "vi")
        emf = 0.94 * 350 * np.exp(1j * np.radians(angle_deg))
        expected = (emf - v) / (0.2 + 2j * np.pi * f_hz * 3e-3)
        assert abs(i / expected - 1) < 2e-4  # half a step would be ten times that, or more
