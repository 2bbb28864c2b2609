"""LCL filters and dead time against closed forms. test_reference.py has their ngspice cases."""

import numpy as np
import pytest
from helpers import PEAK_A, RATING_VA, mismatch, phases, phasors, two_buses, with_inverter
from lane_checks import lane_mismatch

import gridtwin

LAWS = ["vsg", "droop", "grid_following", "modulation"]
OMEGA = 100 * np.pi
LCL = {"type": "lcl", "l_h": 6e-4, "c_f": 8e-5, "damping_ohm": 0.6, "grid_l_h": 3e-4}


def run(scr=20, duration_s=0.3, events=(), **inverter):
    return gridtwin.simulate(with_inverter(two_buses(scr), events, duration_s, **inverter))


def power_pu(recording, from_s):
    v, i = (phasors(recording, "out", quantity, from_s) for quantity in "vi")
    return 0.5 * v @ i.conj() / RATING_VA


def harmonic(recording, order):
    """Return the peak of phase a's current at this order, over the last cycle."""
    t, i = recording.times("out"), phases(recording, "out", "i")[0]
    last = slice(-round(0.02 / (t[1] - t[0])), None)
    return 2 * abs(np.mean(i[last] * np.exp(-1j * order * OMEGA * t[last])))


@pytest.mark.parametrize("transformer", [False, True])
@pytest.mark.parametrize("control", LAWS)
def test_an_lcl_filter_starts_settled_with_its_set_points_at_the_bus(control, transformer):
    recording = run(control=control, filter="lcl", transformer=transformer, p_w=70e3, q_var=-20e3)
    assert recording.read("out.p_w") == pytest.approx(70e3, rel=2e-4)
    assert recording.read("out.q_var") == pytest.approx(-20e3, rel=1e-3)


def test_the_voltages_and_currents_of_an_lcl_filter_obey_its_parts():
    recording = run(filter=LCL | {"grid_r_ohm": 0.02}, p_w=70e3, q_var=30e3)
    v_bus, i_bus, v, i = (phasors(recording, s, x, 0.2) for s in ("out", "bridge") for x in "vi")
    assert (v - v_bus) / i_bus == pytest.approx(0.02 + 1j * OMEGA * 3e-4, rel=1e-3)
    assert v / (i - i_bus) == pytest.approx(0.6 + 1 / (1j * OMEGA * 8e-5), rel=1e-3)


@pytest.mark.parametrize("scr", [2, 1000])
@pytest.mark.parametrize("control", LAWS[:3])
def test_a_default_lcl_filter_is_stable_on_weak_and_stiff_grids(control, scr):
    jump = {"type": "phase_jump", "at_s": 0.02, "angle_deg": 3}
    recording = run(scr, 2, [jump], control=control, filter="lcl", p_w=70e3)
    assert recording.read("out.p_w")[-1000:] == pytest.approx(70e3, rel=1e-3)


@pytest.mark.parametrize("bridge, step_s", [("averaged", 50e-6), ("switching", 5e-6)])
@pytest.mark.parametrize("wires", [3, 4])
def test_dead_time_adds_the_harmonics_of_a_square_wave(bridge, step_s, wires):
    inverter = {"control": "modulation", "bridge": bridge, "wires": wires, "p_w": 100e3}
    inverter |= {"dead_time_s": 1.5e-6, "dc_v": 900, "filter": {"type": "l", "l_h": 2e-3}}
    scenario = with_inverter(two_buses(1e5, km=1e-4), duration_s=0.1, **inverter)
    scenario["sensors"][0]["rate_hz"] = 1 / step_s
    recording = gridtwin.simulate(scenario)
    for order in (3, 5, 7):
        expected = 4 / np.pi * 1.5e-6 * 10e3 * 900 / order / (order * OMEGA * 2e-3)
        share = 0 if (order, wires) == (3, 3) else 1
        assert harmonic(recording, order) / expected == pytest.approx(share, abs=0.03)


def test_a_current_within_its_ripple_loses_nothing_to_dead_time():
    light = {"control": "modulation", "filter": "l", "wires": 4, "p_w": 5e3, "carrier_hz": 5e3}
    assert mismatch(run(dead_time_s=2e-6, **light), run(**light)) < 1e-9


@pytest.mark.parametrize("bridge", ["averaged", "switching"])
@pytest.mark.parametrize("control", LAWS)
def test_a_bridge_with_dead_time_starts_at_its_set_points(control, bridge):
    own = {"filter": "lcl", "dead_time_s": 3e-6, "p_w": 60e3, "q_var": 25e3}
    recording = run(duration_s=0.1, control=control, bridge=bridge, **own)
    for from_s in (0, 0.02, 0.08):
        assert abs(power_pu(recording, from_s) - (0.6 + 0.25j)) < 0.008


@pytest.mark.parametrize("modulation_pu, angle_deg", [(0.88, 6), (0.83, 1), (0.78, -5)])
def test_a_fixed_modulation_starts_where_its_dead_time_leaves_it(modulation_pu, angle_deg):
    fixed = {"control": "modulation", "modulation_pu": modulation_pu, "angle_deg": angle_deg}
    recording, ideal = run(dead_time_s=True, **fixed), run(**fixed)
    first, last = (phasors(recording, "out", "i", from_s) for from_s in (0, 0.28))
    assert np.abs(first - last).max() < 0.015 * PEAK_A
    assert abs(power_pu(recording, 0.28) - power_pu(ideal, 0.28)) > 0.1


@pytest.mark.parametrize("own, dead_time_s", [({"dc_v": 760}, 1.9e-6), ({"carrier_hz": 2e4}, 1e-6)])
def test_the_default_dead_time_follows_the_dc_voltage_and_the_carrier(own, dead_time_s):
    own = own | {"duration_s": 0.05, "p_w": 50e3}
    assert mismatch(run(dead_time_s=True, **own), run(dead_time_s=dead_time_s, **own)) < 1e-9


def test_only_the_defaults_that_were_used_are_listed_as_assumptions():
    notes = " ".join(run(duration_s=0.01, filter=LCL, dead_time_s=True, wires=4).notes)
    assert "LCL filter with r_ohm of 0.005 pu, grid_r_ohm of 0.0025 pu for inverter inv" in notes
    assert all(words in notes for words in ("dead time of", "carrier of 10000 Hz", "split DC"))
    notes = " ".join(run(duration_s=0.01, dead_time_s=1e-6, carrier_hz=8e3).notes)
    assert "inverter" not in notes


def test_lanes_may_differ_in_filter_and_dead_time():
    inverter = {"control": "modulation", "modulation_pu": {"uniform": [0.8, 0.9]}, "angle_deg": 4}
    inverter |= {"dead_time_s": {"uniform": [1e-6, 4e-6]}}
    inverter |= {"filter": {"type": "lcl", "grid_l_h": {"uniform": [1e-4, 4e-4]}}}
    scenario = with_inverter(two_buses(), duration_s=0.04, **inverter)
    other = {"name": "pwm", "bus": 0, "rating_va": 50e3, "p_w": 30e3, "bridge": "switching"}
    scenario["inverters"].append(other | {"dead_time_s": {"uniform": [1e-6, 4e-6]}})
    assert lane_mismatch(scenario, n=8) < 1e-6


@pytest.mark.parametrize(
    "inverter, words",
    [
        ({"filter": {"grid_l_h": 1e-4}}, r"grid_l_h.*needs a filter of type lcl"),
        ({"dead_time_s": 2}, r"dead_time_s.*use 1e-05 or less"),
        ({"dead_time_s": -1e-6}, r"dead_time_s.*greater than or equal to 0"),
        ({"dead_time_s": "2 us"}, r"dead_time_s.*plain number"),
    ],
)
def test_impossible_values_are_refused(inverter, words):
    with pytest.raises(gridtwin.InputError, match=words):
        run(**inverter)
