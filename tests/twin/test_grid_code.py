"""The functions of IEEE 1547-2018, against the standard's curves in closed form."""

import numpy as np
import pandapower as pp
import pyarrow.parquet as pq
import pytest
from helpers import RATING_VA, two_buses, with_inverter
from lane_checks import lane_mismatch

import gridtwin

CYCLE_S, RATE_HZ, AT_S = 1 / 60, 1200, 0.1
VOLT_VAR = {1: ([0.9, 1, 1, 1.1], [0.25, 0, 0, -0.25], 10)}
VOLT_VAR[2] = VOLT_VAR[3] = [0.92, 0.98, 1.02, 1.08], [0.44, 0, 0, -0.44], 5


def plant(code, events=(), duration_s=1.0, net=None, **unit):
    net = two_buses(scr=1e4, km=1e-4, f_hz=60) if net is None else net
    unit = {"control": "grid_following", "p_w": RATING_VA, "grid_code": code} | unit
    sensors = [{"name": "out", "inverter": "inv", "rate_hz": RATE_HZ}]
    return with_inverter(net, events, duration_s, **unit) | {"sensors": sensors}


def simulate(*args, **keys):
    return gridtwin.simulate(plant(*args, **keys))


def power(run, at_s):
    """Return P + jQ in pu, over the cycle around a time."""
    k = round(at_s * RATE_HZ)
    return (run.read("out.p_w") + 1j * run.read("out.q_var"))[k - 10 : k + 10].mean() / RATING_VA


def sag(v_pu, phases="abc", **keys):
    return {"type": "grid_sag", "at_s": AT_S, "v_pu": v_pu, "phases": phases} | keys


def frequency_step(df_hz):
    return {"type": "frequency_ramp", "at_s": AT_S, "for_s": 0.005, "rate_hz_per_s": df_hz / 0.005}


def times(run, kind):
    return [event.at_s for event in run.events if event.type == kind]


def share(after_s, response_s):
    return 1 - 0.1 ** (after_s / response_s)


@pytest.mark.parametrize("category", [1, 2, 3])
@pytest.mark.parametrize("v_pu, phases", [(0.95, "abc"), (1.09, "abc"), (0.9, "a")])
def test_volt_var_follows_its_curve_and_comes_before_active_power(category, v_pu, phases):
    run = simulate({"category": category, "volt_var": True}, [sag(v_pu, phases)], 4.2)
    corners, powers, response_s = VOLT_VAR[category]
    final = np.interp(1 + (v_pu - 1) * len(phases) / 3, corners, powers)
    for after_s in (1, 4):
        q = final * share(after_s, response_s)
        assert power(run, AT_S + after_s) == pytest.approx((1 - q * q) ** 0.5 + 1j * q, abs=0.003)


def test_volt_watt_limits_the_power():
    run = simulate({"category": 2, "volt_watt": True}, [sag(1.09)], 5.2, transformer=True)
    assert power(run, AT_S + 5) == pytest.approx(1 - 0.75 * share(5, 10), abs=0.003)


@pytest.mark.parametrize("df_hz, p_pu", [(0.7, 1), (-0.6, 0.5), (0.03, 0.5), (-0.6, 1)])
def test_frequency_droop_acts_beyond_its_deadband(df_hz, p_pu):
    run = simulate({"category": 3}, [frequency_step(df_hz)], 3.2, p_w=p_pu * RATING_VA)
    change = min(-np.sign(df_hz) * max(abs(df_hz) - 0.036, 0) / (0.05 * 60), 1 - p_pu)
    assert power(run, AT_S + 3) == pytest.approx(p_pu + change * share(3, 5), abs=0.003)


@pytest.mark.parametrize(
    "category, event, clearing_s",
    [
        (1, sag(0.6, "b"), 2),
        (2, sag(0.6, "b"), 10),
        (2, sag(0.35), 0.16),
        (3, sag(0.35), 2),
        (1, sag(1.15, "c"), 2),
        (3, sag(1.25, "a"), 0.16),
        (2, frequency_step(2.5), 0.16),
        (3, frequency_step(-4.5), 0.16),
    ],
)
def test_it_trips_within_a_cycle_of_the_clearing_time(category, event, clearing_s):
    run = simulate({"category": category}, [event], clearing_s + 0.3)
    assert times(run, "trip") == pytest.approx([AT_S + clearing_s], abs=CYCLE_S)
    assert power(run, clearing_s + 0.25) == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    "category, v_pu, p_pu",
    [(3, 0.45, 0), (3, 1.15, 0), (3, 0.6, 0.72), (2, 0.47, 0.564), (1, 0.47, 0)],
)
def test_it_ceases_or_holds_its_current_limit_and_then_recovers(category, v_pu, p_pu):
    run = simulate({"category": category}, [sag(v_pu, for_s=0.5)])
    assert power(run, 0.5) == pytest.approx(p_pu, abs=0.01)
    assert power(run, 0.8) == pytest.approx(1, abs=0.01)
    assert not times(run, "trip")


@pytest.mark.parametrize("v_pu", [0.8, 0.55, 1.15])
def test_reactive_fault_current_comes_first(v_pu):
    run = simulate({"category": 2, "reactive_current_gain": 2}, [sag(v_pu)])
    current = power(run, 0.9) / v_pu
    assert current.imag == pytest.approx(2 * (1 - v_pu), abs=0.02)
    bridge = current - 0.05j * v_pu  # the filter's capacitor gives the rest
    assert current.real == pytest.approx(1 / v_pu, abs=0.01) or 1.14 < abs(bridge) < 1.21


RETURNS = {"category": 2, "return_to_service": {"delay_s": 0.5, "ramp_s": 2}}


@pytest.mark.parametrize("transformer", [False, True])
def test_it_returns_after_its_delay_and_ramps_up(transformer):
    jump = {"type": "phase_jump", "at_s": 0.35, "angle_deg": 170}
    run = simulate(RETURNS, [sag(0.2, until_s=0.6), jump], 3.5, transformer=transformer)
    (at_s,) = times(run, "return_to_service")
    assert 1.1 < at_s < 1.25  # the frequency must settle too
    assert power(run, 1.0) == pytest.approx(0, abs=1e-3)
    for after_s in (0.1, 1, 2.2):
        assert power(run, at_s + after_s) == pytest.approx(min(after_s / 2, 1), abs=0.01)


@pytest.mark.parametrize(
    "event", [{"type": "trip", "inverter": "inv", "at_s": 0.5}, sag(0.9, at_s=0.45)]
)
def test_it_stays_out_after_another_trip_or_on_a_low_voltage(event):
    run = simulate(RETURNS, [sag(0.2, until_s=0.4), event], 1.5)
    assert not times(run, "return_to_service")
    assert power(run, 1.4) == pytest.approx(0, abs=1e-3)


def island(code, p_pu=1.0, f_hz=60):
    """A parallel RLC load with a quality factor of 1 takes just what the inverter gives."""
    net = two_buses(scr=20, km=1e-3, load_va=p_pu * RATING_VA + 0j, f_hz=f_hz)
    for sign in (1, -1):
        pp.create_shunt(net, 1, q_mvar=sign * p_pu * RATING_VA / 1e6)
    opening = {"type": "breaker", "ext_grid": 0, "at_s": AT_S}
    return plant(code, [opening], AT_S + 2, net, p_w=p_pu * RATING_VA)


@pytest.mark.parametrize("category, p_pu, f_hz", [(1, 1, 60), (2, 0.33, 60), (3, 1, 50)])
def test_a_matched_island_is_found_within_two_seconds(category, p_pu, f_hz):
    run = gridtwin.simulate(island({"category": category, "volt_var": True}, p_pu, f_hz))
    assert [event.cause for event in run.events if event.type == "trip"] == ["island"]
    assert run.read("out.v_v")[-1] < 4


def test_the_trip_stages_alone_miss_that_island():
    run = gridtwin.simulate(island({"category": 3, "anti_islanding": False}))
    assert run.read("out.v_v")[-1] == pytest.approx(400, rel=0.01)


@pytest.mark.parametrize("scr", [2.5, 20])
def test_a_disturbed_grid_is_not_taken_for_an_island(scr):
    events = [
        sag(0.6, "a", for_s=0.15),
        {"type": "phase_jump", "at_s": 0.5, "angle_deg": 20},
        {"type": "frequency_ramp", "at_s": 0.8, "for_s": 0.4, "rate_hz_per_s": -3},
    ]
    run = simulate({"category": 2}, events, 3, two_buses(scr, load_va=50e3 + 0j, f_hz=60))
    assert not times(run, "trip")
    assert power(run, 2.9) == pytest.approx(1, abs=0.01)


def test_faults_in_a_row_are_not_taken_for_an_island():
    fault = {"type": "short_circuit", "bus": 1, "for_s": 0.12, "r_ohm": 0.3}
    events = [fault | {"at_s": 0.1 + 0.3 * k} for k in range(6)]
    run = simulate({"category": 3}, events, 2.2, two_buses(5, load_va=50e3 + 0j, f_hz=60))
    assert not times(run, "trip")


BATTERY = {"devices": [{"type": "battery", "name": "cells", "rating_w": 30e3, "capacity_wh": 5e4}]}


@pytest.mark.parametrize(
    "scr, rx, vm_pu, unit",
    [
        (50, 0.1, 0.95, {}),
        (3, 0.3, 1.05, {"transformer": True}),
        (3, 2, 1.07, {}),
        (5, 0.3, 1.04, {"dc": BATTERY}),
    ],
)
def test_it_starts_settled_on_its_curves(scr, rx, vm_pu, unit):
    net = two_buses(scr, rx, km=1.5 / scr)
    net.ext_grid.vm_pu = vm_pu
    run = simulate({"category": 2, "volt_var": True, "volt_watt": True}, net=net, **unit)
    p, q = run.read("out.p_w") / RATING_VA, run.read("out.q_var") / RATING_VA
    v_pu = run.read("out.v_v")[0] / 400
    assert max(np.ptp(p), np.ptp(q)) < 1e-4
    assert q[0] == pytest.approx(np.interp(v_pu, *VOLT_VAR[2][:2]), abs=1e-4)
    limit = min(np.interp(v_pu, [1.06, 1.1], [1, 0]), (1 - q[0] ** 2) ** 0.5)
    assert p[0] == (
        pytest.approx(0.3, abs=0.01) if "dc" in unit else pytest.approx(limit, abs=1e-4)
    )


def test_lanes_and_forks_match_a_run_alone():
    code = RETURNS | {"category": {"choice": [1, 2, 3]}, "volt_var": True}
    net = two_buses(10, km=0.2, f_hz=60)
    events = [sag({"uniform": [0.1, 0.8]}, for_s=0.25)]
    scenario = plant(code, events, 1.2, net, p_w={"uniform": [40e3, 100e3]})
    assert lane_mismatch(scenario, n=9) < 1e-6
    twin = gridtwin.Twin(plant(RETURNS, [sag(0.2, for_s=0.25)], 1.5))
    twin.advance(0.5)
    fork = twin.fork()
    for each in (twin, fork):
        each.advance(1)
    assert times(fork.recording(), "return_to_service")
    assert np.array_equal(fork.recording().read("out.p_w"), twin.recording().read("out.p_w"))


def test_its_events_are_stored(tmp_path):
    run = simulate(RETURNS, [sag(0.2, for_s=0.25)], 1.2)
    run.save(tmp_path / "run.parquet")
    stored = b"".join(pq.read_schema(tmp_path / "run.parquet").metadata.values())
    assert b"v_pu below 0.45 for 0.16 s" in stored
    assert [event.type for event in run.events] == ["grid_sag", "trip", "return_to_service"]


@pytest.mark.parametrize(
    "code, unit, words",
    [
        ({"category": 4}, {}, "category"),
        ({"category": 1}, {"control": "vsg"}, "needs control: grid_following"),
        ({"category": 1, "volt_var": {"v_pu": [1, 0.9, 1.1, 1.2]}}, {}, "rising order"),
        ({"category": 1, "volt_watt": {"to_v_pu": 1.05}}, {}, "not above from_v_pu"),
    ],
)
def test_bad_settings_are_refused(code, unit, words):
    with pytest.raises(gridtwin.InputError, match=words):
        simulate(code, **unit)


def test_it_starts_on_its_droop_in_an_island_that_another_inverter_forms():
    net = two_buses(has_grid=False, load_va=90e3 + 20e3j)
    scenario = plant({"category": 2, "volt_var": True}, net=net, p_w=30e3)
    scenario["inverters"].append({"name": "former", "bus": 0, "rating_va": RATING_VA})
    run = gridtwin.simulate(scenario)
    p, df_hz = run.read("out.p_w") / RATING_VA, run.read("out.f_hz")[-1] - 50
    assert np.ptp(p) < 1e-3
    assert p[0] == pytest.approx(0.3 - (df_hz + 0.036) / (0.05 * 50), abs=1e-3)
