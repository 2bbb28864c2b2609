"""Inverter controls, against their closed forms and across grid strengths."""

import itertools

import numpy as np
import pandapower as pp
import pytest
from control_checks import CLOSED_LOOP, FORMING, GRIDS, droop_errors, ride_through, rocof_error
from helpers import PEAK_A, RATING_VA, phases, two_buses, with_inverter
from numpy.testing import assert_allclose

import gridtwin


@pytest.mark.parametrize("inertia_s", [3, 8])
def test_initial_rate_of_change_of_frequency(inertia_s):
    assert rocof_error(inertia_s) < 0.02


@pytest.mark.parametrize("control", FORMING)
def test_droops(control):
    assert max(droop_errors(control)) < 1e-3


def test_a_vsg_answers_a_grid_ramp_with_inertia_and_droop():
    ramp = {"type": "frequency_ramp", "rate_hz_per_s": -0.2}
    recording = gridtwin.simulate(with_inverter(two_buses(), [ramp], 3, inertia_s=5, droop_pu=0.02))
    f_hz = recording.read("out.f_hz")[-1]
    expected = RATING_VA * (2 * 5 * 0.2 / 50 + (50 - f_hz) / 50 / 0.02)
    assert recording.read("out.p_w")[-1] == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize("control", CLOSED_LOOP)
@pytest.mark.parametrize("extras", [{}, {"filter": "l"}, {"transformer": True}])
def test_defaults_are_stable_on_weak_and_strong_grids(control, extras):
    events = [
        {"type": "phase_jump", "at_s": 0.05, "angle_deg": 10},
        {"type": "setpoint", "at_s": 0.3, "inverter": "inv", "p_w": 70e3},
    ]
    for scr, rx in GRIDS:
        scenario = with_inverter(two_buses(scr, rx), events, 3, control=control, p_w=50e3, **extras)
        power = gridtwin.simulate(scenario).read("out.p_w")
        assert_allclose(power[:500], 50e3, rtol=1e-6)
        assert_allclose(power[-1000:], 70e3, rtol=1e-3)


@pytest.mark.parametrize("control", FORMING)
@pytest.mark.parametrize("load_va", [0j, 2e3 + 0j, 80e3 + 30e3j, 50e3 - 20e3j])
@pytest.mark.parametrize("extras", [{}, {"filter": "l"}, {"transformer": True}])
def test_an_island_starts_settled_and_stays_stable(control, load_va, extras):
    step = {"type": "setpoint", "at_s": 0.1, "inverter": "inv", "v_pu": 1.03}
    scenario = with_inverter(
        two_buses(load_va=load_va, has_grid=False), [step], control=control, **extras
    )
    v = gridtwin.simulate(scenario).read("out.v_v")
    assert np.ptp(v[:1000]) < 1e-4
    assert np.ptp(v[-1000:]) < 1e-2
    assert v[-1] - v[0] == pytest.approx(12, abs=1)


def test_islanded_inverters_share_by_rating():
    units = [{"name": f"inv{k}", "p_w": 0} for k in range(1, 5)]
    sensors = [{"name": unit["name"], "inverter": unit["name"]} for unit in units]
    scenario = {"extends": "islanding", "duration_s": 2, "inverters": units, "sensors": sensors}
    end = gridtwin.simulate(scenario).to_pandas().iloc[-1]
    shares = end[[f"inv{k}.p_w" for k in range(1, 5)]].to_numpy() / [120e3, 100e3, 80e3, 60e3]
    assert_allclose(shares, (50 - end["inv1.f_hz"]) / 50 / 0.01, rtol=1e-3)


@pytest.mark.parametrize("control", CLOSED_LOOP)
@pytest.mark.parametrize("kind", ["abcg", "bc", "ag"])
def test_bolted_faults_are_limited_and_ridden_through(control, kind):
    for (scr, rx), p_w in itertools.product(GRIDS, [-50e3, 90e3]):
        peak, turns, error = ride_through(control, scr, rx, p_w, kind)
        assert peak < 1.1
        assert turns < 0.25
        assert error < 0.01


def test_grid_following_tracks_reactive_power():
    step = {"type": "setpoint", "at_s": 0.1, "for_s": 0.5, "inverter": "inv", "q_var": 30e3}
    scenario = with_inverter(two_buses(10), [step], 1.2, control="grid_following", p_w=40e3)
    assert_allclose(gridtwin.simulate(scenario).read("out.q_var")[[5900, -1]], [30e3, 0], atol=10)


def test_an_earthed_transformer_feeds_an_earth_fault():
    fault = {"type": "short_circuit", "at_s": 0.05, "bus": 0, "phases": "ag", "r_ohm": 0.01}
    earth_a = {}
    for transformer in (False, True):
        scenario = with_inverter(two_buses(has_grid=False), [fault], 0.3, transformer=transformer)
        earth_a[transformer] = np.abs(
            phases(gridtwin.simulate(scenario), "out", "i").sum(axis=0)[-400:]
        ).max()
    assert earth_a[False] < 0.01
    assert earth_a[True] > PEAK_A


def test_an_unbalanced_island_starts_near_its_steady_state():
    net = two_buses(has_grid=False)
    pp.create_asymmetric_load(net, 0, 0.02, 0.015, 0.012)
    recording = gridtwin.simulate(with_inverter(net, transformer=True, p_w=47e3))
    v = np.abs(phases(recording, "out"))
    assert_allclose(v[:, :200].max(axis=1), v[:, -200:].max(axis=1), rtol=0.01)
    assert np.ptp(v[:, -200:].max(axis=1)) > 3
