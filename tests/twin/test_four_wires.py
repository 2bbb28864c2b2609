"""Four-wire bridges: single-phase loads, earth faults, and the limit on each phase."""

import numpy as np
import pandapower as pp
import pytest
from helpers import PEAK_A, TURN, mismatch, phases, phasors, two_buses, with_inverter
from lane_checks import lane_mismatch

import gridtwin

PEAK_V = 400 * np.sqrt(2 / 3)
SEQUENCES = TURN ** np.outer(range(3), range(3)) / 3  # zero, positive, negative


def one_phase_load(has_grid=False):
    net = two_buses(5, has_grid=has_grid)
    pp.create_asymmetric_load(net, 1, p_b_mw=0.03, q_b_mvar=0.005)
    return net


def run(net, events=(), duration_s=0.4, **inverter):
    return gridtwin.simulate(with_inverter(net, events, duration_s, wires=4, **inverter))


def sizes_pu(recording, sensor, quantity, from_s):
    return (
        np.abs(phasors(recording, sensor, quantity, from_s)) / {"v": PEAK_V, "i": PEAK_A}[quantity]
    )


def fault(phases="ag", r_ohm=0.005):
    when = {"at_s": 0.023, "for_s": 0.2}
    return {"type": "short_circuit", "bus": 0, "phases": phases, "r_ohm": r_ohm} | when


@pytest.mark.parametrize("kind", ["l", "lc", "lcl"])
@pytest.mark.parametrize("control", ["vsg", "droop"])
def test_it_holds_an_islands_phase_voltages_under_a_single_phase_load(control, kind):
    recording = run(one_phase_load(), control=control, filter=kind, p_w=30e3)
    first, last = (sizes_pu(recording, "out", "v", from_s) for from_s in (0, 0.38))
    assert last == pytest.approx(1, abs=0.05)
    assert first == pytest.approx(last, abs=0.004)
    assert sizes_pu(recording, "out", "i", 0.38) == pytest.approx([0, 0.94, 0], abs=0.03)
    assert not any("lost its earth" in note for note in recording.notes)


def test_it_shows_unbalance_about_a_quarter_of_its_virtual_impedance():
    recording = run(one_phase_load(), virtual_r_pu=0.2, virtual_x_pu=0.4, p_w=30e3)
    v, i = (SEQUENCES @ phasors(recording, "bridge", quantity, 0.38) for quantity in "vi")
    assert np.abs(v / i)[[0, 2]] / 1.6 == pytest.approx(abs(0.2 + 0.4j) / 4, rel=0.1)


def test_an_open_loop_bridge_is_three_sources_behind_its_inductors():
    inductor = {"type": "l", "l_h": 1e-3, "r_ohm": 0.05}
    recording = run(one_phase_load(), control="modulation", modulation_pu=0.85, filter=inductor)
    for from_s in (0, 0.38):
        v, i = (phasors(recording, "out", quantity, from_s) for quantity in "vi")
        emf = v + (0.05 + 0.1j * np.pi) * i
        assert emf == pytest.approx(0.85 * 400 / TURN ** np.arange(3), rel=5e-3)


@pytest.mark.parametrize("wires, neutral_a", [(3, 0), (4, 3 * 0.01 * 400 / (1 + 0.008))])
def test_the_common_part_of_commanded_legs_drives_the_neutral(wires, neutral_a):
    net = two_buses(has_grid=False)
    pp.create_shunt(net, 1, q_mvar=0, p_mw=0.16)
    inverter = {"control": "modulation", "modulation_pu": 0.8, "wires": wires}
    twin = gridtwin.Twin(with_inverter(net, **inverter))
    twin.command({f"inv.m{leg}_pu": 0.01 for leg in "abc"})
    twin.advance(0.05)
    assert sum(twin.read(f"out.i{p}_a") for p in "abc") == pytest.approx(neutral_a, abs=0.01)


def test_a_grid_following_unit_leaves_the_neutral_current_to_the_grid():
    recording = run(one_phase_load(has_grid=True), control="grid_following", p_w=50e3)
    for from_s in (0, 0.38):
        assert sizes_pu(recording, "out", "i", from_s) == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize(
    "faulted, has_grid, own",
    [
        ("ag", False, {}),
        ("bcg", False, {"control": "droop", "filter": "lcl", "current_limit_pu": 2}),
        ("cg", True, {"filter": "lcl", "dead_time_s": True}),
        ("bg", False, {"bridge": "switching"}),
    ],
)
def test_it_feeds_an_earth_fault_at_its_limit_and_keeps_the_healthy_phases(faulted, has_grid, own):
    net = two_buses(5, load_va=40e3 + 0j, has_grid=has_grid)
    limit = own.get("current_limit_pu", 1.2)
    recording = run(net, [fault(faulted)], 0.6, p_w=40e3, **own)
    is_faulted = np.array([p in faulted for p in "abc"])
    assert np.abs(phases(recording, "bridge", "i")[:, 300:]).max() < 1.02 * limit * PEAK_A
    assert sizes_pu(recording, "out", "i", 0.2)[is_faulted] == pytest.approx(limit, rel=0.15)
    assert sizes_pu(recording, "out", "v", 0.2)[~is_faulted] == pytest.approx(1, abs=0.06)
    assert np.abs(phases(recording, "out")[:, 2500:]).max() < 1.08 * PEAK_V
    assert sizes_pu(recording, "out", "v", 0.58) == pytest.approx(1, abs=0.01)


def test_a_grid_following_unit_stays_within_its_limit_in_an_earth_fault():
    recording = run(two_buses(10), [fault()], 0.6, control="grid_following", p_w=100e3)
    assert np.abs(phases(recording, "bridge", "i")[:, 300:]).max() < 1.02 * 1.2 * PEAK_A
    assert recording.read("out.p_w")[-100:] == pytest.approx(100e3, rel=0.01)


def test_two_units_share_a_single_phase_load_by_their_ratings():
    scenario = with_inverter(one_phase_load(), duration_s=0.5, wires=4)
    scenario["inverters"].append({"name": "small", "bus": 1, "rating_va": 50e3, "wires": 4})
    scenario["sensors"].append({"name": "small", "inverter": "small", "rate_hz": 10e3})
    recording = gridtwin.simulate(scenario)
    large, small = (phases(recording, name, "i") for name in ("out", "small"))
    assert np.abs(large - 2 * small).max() < 1e-3 * PEAK_A


def test_a_blocked_bridge_carries_nothing_in_an_earth_fault():
    recording = run(two_buses(), [fault()], 0.1, bridge="blocked")
    assert np.abs(phases(recording, "bridge", "i")[:, 300:]).max() < 0.005 * PEAK_A


def test_a_fault_that_nobody_foresaw_gives_the_same_run():
    own = {"wires": 4, "filter": "lcl", "dead_time_s": True, "p_w": 30e3}
    on_line = {"type": "short_circuit", "line": 0, "position_pu": 0.5, "phases": "ag", "r_ohm": 0.1}
    planned = with_inverter(one_phase_load(), [on_line | {"at_s": 0.05}], 0.1, **own)
    twin = gridtwin.Twin(planned | {"events": []})
    twin.advance(0.05)
    twin.apply(on_line)
    twin.advance(0.05)
    assert mismatch(twin.recording(), gridtwin.simulate(planned)) < 0.01


def test_lanes_may_differ_in_their_limits_and_faults():
    event = fault({"choice": ["ag", "bg", "bcg"]}, {"log_uniform": [0.01, 3]})
    own = {"current_limit_pu": {"uniform": [1.1, 2]}, "dead_time_s": True, "filter": "lcl"}
    scenario = with_inverter(one_phase_load(), [event], 0.1, wires=4, **own)
    assert lane_mismatch(scenario, n=8) < 1e-6


@pytest.mark.parametrize(
    "inverter, words",
    [({"wires": 4, "transformer": True}, "delta has no neutral"), ({"wires": 5}, "3 or 4")],
)
def test_impossible_wiring_is_refused(inverter, words):
    with pytest.raises(gridtwin.InputError, match=words):
        gridtwin.simulate(with_inverter(two_buses(), **inverter))
