"""The central controller and protection."""

import numpy as np
import pandapower as pp
import pytest
from helpers import phasors, two_buses, with_inverter
from numpy.testing import assert_allclose
from supervision_checks import (
    CURVES,
    FAULTS,
    TRANSITIONS,
    fault_current_error,
    relay_time_error,
    relay_trip,
    transition,
)

import gridtwin


def causes(recording):
    return [event.cause for event in recording.events if getattr(event, "cause", None)]


@pytest.mark.parametrize("kind", TRANSITIONS)
@pytest.mark.parametrize("seed", range(3))
def test_three_ders_islands_restores_shares_and_recloses(kind, seed):
    assert np.less(transition(kind, seed), [0.02, 0.01, 0.02, 1.2]).all()


def test_the_loss_of_the_grid_is_seen_even_if_no_active_power_flowed():
    overrides = {"controller.p_w": 0, "events": TRANSITIONS["unplanned"]}
    assert causes(gridtwin.simulate("three_ders", overrides=overrides)) == [
        "controller, loss of the grid"
    ]


def test_dispatching_the_exchange_to_zero_is_not_taken_for_that():
    step = {"type": "load_step", "at_s": 0.1, "load": "critical", "scale": 1.5}
    overrides = {"controller.p_w": 0, "controller.q_var": 0, "events": [step], "duration_s": 5}
    assert causes(gridtwin.simulate("three_ders", overrides=overrides)) == []


def islanded(**changes):
    net = gridtwin.Twin("three_ders").to_pandapower()
    net.sgen["in_service"] = net.switch["closed"] = False
    return {"extends": "three_ders", "network": net, "loads": []} | changes


def test_an_island_starts_restored_and_shared():
    frame = gridtwin.simulate(islanded()).to_pandas()
    assert_allclose(frame["pcc.f_hz"], 50, atol=1e-4)
    assert_allclose(frame["pcc.v_v"], 400, atol=0.01)
    assert_allclose(frame["bess1.p_w"], 2 * frame["bess2.p_w"], rtol=1e-4)


def test_dispatch_starts_on_target_and_returns_to_it():
    step = {"type": "load_step", "at_s": 0.5, "load": "critical", "scale": 1.3}
    overrides = {
        "controller.p_w": -20e3,
        "controller.q_var": 5e3,
        "duration_s": 6,
        "events": [step],
    }
    frame = gridtwin.simulate("three_ders", overrides=overrides).to_pandas()[
        ["pcc.p_w", "pcc.q_var"]
    ]
    assert_allclose(frame.iloc[[0, 900, -1]], [[-20e3, 5e3]] * 3, atol=50)
    assert frame["pcc.p_w"].min() < -40e3


def test_the_controller_believes_its_sensor():
    bias = {"type": "bias", "sensor": "pcc", "at_s": 0.1, "channels": ["v_v"], "value": 20}
    recording = gridtwin.simulate(islanded(attacks=[bias], duration_s=4))
    assert recording.read("pcc.v_v")[-1] == pytest.approx(400, abs=0.2)
    assert recording.read("pcc.v_v", truth=True)[-1] == pytest.approx(380, abs=0.2)


@pytest.mark.parametrize("delay_s", [0, 0.05])
def test_commands_arrive_after_the_links_delay(delay_s):
    bias = {"type": "bias", "sensor": "pcc", "at_s": 0.1, "channels": ["f_hz"], "value": 0.4}
    scenario = islanded(attacks=[bias], controller={"delay_s": delay_s}, duration_s=0.3)
    recording = gridtwin.simulate(scenario)
    moved = np.abs(recording.read("bess1.f_hz") - 50) > 1e-4
    assert recording.times("bess1")[moved][0] - 0.1 == pytest.approx(delay_s + 0.003, abs=0.003)


def test_a_sync_check_holds_the_breaker_open_on_a_dead_grid():
    events = [{"type": "breaker", "at_s": 0.1, "ext_grid": 0}, {"type": "reconnect", "at_s": 1}]
    recording = gridtwin.simulate("three_ders", overrides={"events": events, "duration_s": 5})
    assert causes(recording) == ["controller, loss of the grid"]


def test_an_overloaded_island_sheds_load_and_gets_it_back():
    events = [
        {"type": "island", "at_s": 0.1},
        {"type": "trip", "at_s": 3, "inverter": "bess2"},
        {"type": "trip", "at_s": 3, "inverter": "solar"},
        {"type": "reconnect", "at_s": 8},
    ]
    recording = gridtwin.simulate(
        "three_ders", overrides={"events": events, "loads": [], "duration_s": 14}
    )
    expected = ["planned islanding", "load shedding", "in step with the grid", "load restored"]
    assert list(dict.fromkeys(cause.split(", ")[1] for cause in causes(recording))) == expected
    assert recording.read("pcc.f_hz")[15900] == pytest.approx(50, abs=0.02)
    assert recording.read("bess1.p_w")[15900] < 200e3


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("pickup_a", [300, 700])
def test_relay_times_follow_the_iec_curves(curve, pickup_a):
    assert relay_time_error(curve, pickup_a) < 0.02


def test_instantaneous_and_earth_elements():
    recording, time_s = relay_trip(instantaneous_a=1500, pickup_a=300, breaker_s=0.04)
    assert 0.04 < time_s < 0.06
    assert causes(recording) == ["relay r, instantaneous"]
    assert relay_trip({"phases": "bc"}, earth_pickup_a=50)[1] is None
    recording, time_s = relay_trip(
        {"phases": "ag", "r_ohm": 1}, earth_pickup_a=50, earth_tms=0.3, pickup_a=400
    )
    multiple = abs(phasors(recording, "s", "i", 0.3).sum()) / np.sqrt(2) / 50
    assert time_s == pytest.approx(0.3 * 0.14 / (multiple**0.02 - 1), rel=0.02)


@pytest.mark.parametrize("kind", ["abcg", "bc", "ag"])
@pytest.mark.parametrize("setting", ["pickup_a", "instantaneous_a", "earth_pickup_a"])
def test_a_directional_relay_trips_only_for_its_side(kind, setting):
    net = two_buses(km=0.3, rx=0.5)
    pp.create_ext_grid(net, 1, s_sc_max_mva=5, rx_max=0.5)
    for bus, direction in [(0, "forward"), (0, "reverse"), (1, "forward"), (1, "reverse")]:
        fault = {"bus": bus, "phases": kind, "r_ohm": 0}
        time_s = relay_trip(fault, net, direction=direction, **{setting: 200})[1]
        can_see = kind == "ag" or setting != "earth_pickup_a"
        assert (time_s is not None) == (can_see and (bus == 1) == (direction == "forward"))


def test_a_replay_blinds_a_relay():
    replay = {"type": "replay", "sensor": "s", "at_s": 0.08, "until_s": 2, "delay_s": 0.04}
    assert relay_trip(attacks=[replay], instantaneous_a=1000)[1] == pytest.approx(1.91, abs=0.01)


@pytest.mark.parametrize(("fault", "kind"), FAULTS)
def test_fault_currents_match_calc_sc(fault, kind):
    assert fault_current_error(fault, kind) < 0.02


@pytest.mark.parametrize(
    ("event", "cause", "trip_s"),
    [
        ({"type": "grid_sag", "v_pu": 0.3, "for_s": 0.14}, None, None),
        ({"type": "grid_sag", "v_pu": 0.3}, "v_pu below 0.45 for 0.16 s", 0.165),
        ({"type": "grid_sag", "v_pu": 1.15}, "v_pu above 1.1 for 2 s", 2.012),
        ({"type": "frequency_ramp", "rate_hz_per_s": 2}, "df_hz above 2 for 0.16 s", 1.18),
    ],
)
def test_an_inverter_rides_through_or_trips(event, cause, trip_s):
    scenario = with_inverter(
        two_buses(), [event | {"at_s": 0.1}], 3, control="grid_following", p_w=5e4, protection=True
    )
    recording = gridtwin.simulate(scenario)
    assert causes(recording) == [cause] * bool(cause)
    assert recording.read("out.p_w")[-1] == pytest.approx(0 if cause else 5e4, abs=1)
    if cause:
        assert recording.events[-1].at_s - 0.1 == pytest.approx(trip_s, abs=0.01)


def test_an_open_loop_inverter_trips_on_voltage_only_when_it_sags():
    sag = {"type": "grid_sag", "at_s": 0.5, "v_pu": 0.1}
    recording = gridtwin.simulate(
        with_inverter(two_buses(), [sag], control="modulation", protection=True)
    )
    assert recording.events[-1].at_s == pytest.approx(0.665, abs=0.01)
