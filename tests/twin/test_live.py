"""Stepping a twin from code."""

import math

import numpy as np
import pandapower as pp
import pandapower.networks as pn
import pytest
from diverging import unstable
from helpers import mismatch, two_buses

import gridtwin


def scenario():
    net = pn.create_cigre_network_mv(with_der="pv_wind")
    pp.create_load(net, 5, 0.3, 0.1, name="spare", in_service=False)
    pp.create_switch(net, 8, pp.create_bus(net, 20), "b", name="coupler")
    pp.create_sgen(net, 4, 0.5, name="idle", scaling=0)
    pp.create_ext_grid(net, 11, 0.95, -36, name="reserve", s_sc_max_mva=20, in_service=False)
    pp.create_load(net, 15, 0.2, 0.05)
    return {
        "network": net,
        "duration_s": 0.3,
        "inverters": [{"name": "inv", "bus": 9, "rating_va": 1e6, "p_w": 4e5, "transformer": True}],
        "sensors": [{"name": "s", "line": 1, "noise_pu": 0.01}, {"name": "inv", "inverter": "inv"}],
        "events": [
            {"type": "load_step", "at_s": 0.02, "until_s": 0.25, "load": 3, "scale": 2},
            {
                "type": "short_circuit",
                "at_s": 0.05,
                "until_s": 0.2,
                "line": 4,
                "phases": "ag",
                "r_ohm": 200,
            },
        ],
    }


SCENARIO = scenario()


@pytest.mark.parametrize(
    ("action", "tolerance"),
    [
        ({"type": "short_circuit", "bus": 6, "phases": "bc", "r_ohm": 5, "for_s": 0.05}, 0),
        ({"type": "open_switch", "inverter": "inv", "switches": ["b-"]}, 0),
        ({"type": "setpoint", "inverter": "inv", "p_w": 0}, 0),
        ({"type": "phase_jump", "angle_deg": 8}, 0),
        ({"type": "replay", "sensor": "s", "delay_s": 0.04, "at_s": 0.15}, 0),
        ({"type": "noise", "sensor": "s", "std_pu": 0.1, "at_s": 0.15}, 0),
        # These rebuild the circuit in mid-run.
        ({"type": "short_circuit", "line": 2, "position_pu": 0.3, "r_ohm": 20}, 0.01),
        ({"type": "short_circuit", "line": 4, "position_pu": 0.2, "r_ohm": 20}, 0.01),
        ({"type": "breaker", "line": 9}, 0.01),
        ({"type": "breaker", "switch": "coupler"}, 0.01),
        ({"type": "breaker", "switch": "S1", "state": "closed"}, 0.01),
        ({"type": "breaker", "inverter": "inv"}, 0.01),
        ({"type": "breaker", "sgen": 8}, 0.01),
        ({"type": "breaker", "ext_grid": "reserve", "state": "closed"}, 0.01),
        ({"type": "load_step", "sgen": "idle", "p_w": 5e5}, 0.03),
        ({"type": "load_step", "load": "spare"}, 0.01),
        ({"type": "load_step", "sgen": 8, "scale": 0.2}, 0.01),
    ],
    ids=lambda value: "-".join(map(str, value.values())) if isinstance(value, dict) else "",
)
def test_applying_now_equals_scheduling(action, tolerance):
    twin = gridtwin.Twin(SCENARIO)
    twin.advance(0.107)
    twin.apply(action)
    twin.advance(0.193)
    key = "attacks" if "sensor" in action else "events"
    scheduled = SCENARIO | {key: [*SCENARIO.get(key, []), {"at_s": 0.107} | action]}
    assert mismatch(twin.recording(), gridtwin.simulate(scheduled)) <= tolerance
    assert mismatch(twin.recording(), gridtwin.simulate(SCENARIO)) > 0.02


def test_read_gives_the_newest_sample_received_or_true():
    twin = gridtwin.Twin("four_inverters", seed=4)
    twin.apply({"type": "bias", "sensor": "pcc", "channels": "p_w", "value": 1e6})
    twin.advance(0.0207)
    frame = twin.recording().to_pandas()
    assert twin.time_s == pytest.approx(0.0207)
    assert frame["t_s"].iloc[-1] == pytest.approx(0.0205)
    assert twin.read("pcc.p_w") == frame["pcc.p_w"].iloc[-1]
    assert twin.read("pcc.p_w") - twin.read("pcc.p_w", truth=True) == pytest.approx(1e6, rel=0.01)
    assert (
        twin.read(["pcc.v_v", "pcc.f_hz"]).tolist()
        == frame[["pcc.v_v", "pcc.f_hz"]].iloc[-1].tolist()
    )


def test_a_twin_runs_on_past_its_duration_and_reuses_cleared_faults():
    twin = gridtwin.Twin({"network": two_buses(km=0.2), "duration_s": 0.1})
    for _ in range(30):
        twin.apply({"type": "short_circuit", "bus": 1, "for_s": 0.02})
        twin.advance(0.015)
        assert twin.read("pcc.p_w") > 1e5
        twin.advance(0.035)
        assert abs(twin.read("pcc.p_w")) < 1
    assert len(twin.recording().times("pcc")) == 3001


def test_changing_a_live_network_later_does_not_reach_the_twin():
    net = two_buses(load_va=30e3 + 0j)
    twin = gridtwin.Twin({"network": net})
    net.load["p_mw"] = 0.06
    twin.apply({"type": "breaker", "line": 0, "at_s": 0.5})
    twin.advance(0.1)
    assert twin.read("pcc.p_w") == pytest.approx(30e3, rel=0.01)
    assert gridtwin.Twin({"network": net}).read("pcc.p_w") == pytest.approx(60e3, rel=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda twin: twin.advance(-1), "zero or more"),
        (lambda twin: twin.advance(math.nan), "zero or more"),
        (lambda twin: twin.advance(1e9), "memory"),
        (lambda twin: twin.read("pc.p_w"), "did you mean 'pcc'"),
        (lambda twin: twin.read("pcc.p"), "no channel 'p'"),
        (lambda twin: twin.command({"inv1.p_w": math.nan}), "finite"),
        (lambda twin: twin.command({"inv1.p_w": 0, "inv1.inertia_s": -1}), "inertia_s"),
        (lambda twin: twin.command({"inv1.ma_pu": 0}), "takes no ma_pu"),
        (lambda twin: twin.apply({"type": "short_circuit", "bus": 99}), "unknown bus 99"),
        (lambda twin: twin.apply({"type": "grid_sag", "v_pu": 0.5, "at_s": 0}), "in the past"),
        (
            lambda twin: twin.apply({"type": "bias", "sensor": "pcc", "valeu": 1}),
            "did you mean 'value'",
        ),
        (lambda twin: twin.apply({"type": "replay", "sensor": "pcc", "delay_s": 1}), "only 0.1 s"),
    ],
)
def test_a_bad_call_is_refused_and_changes_nothing(call, message):
    twin = gridtwin.Twin("open_switch")
    twin.advance(0.1)
    with pytest.raises(gridtwin.InputError, match=message):
        call(twin)
    twin.advance(0.1)
    assert mismatch(twin.recording(), gridtwin.simulate("open_switch")) == 0


def test_divergence_names_time_and_place_and_keeps_the_recording():
    twin = gridtwin.Twin(unstable())
    with pytest.raises(
        gridtwin.DivergenceError, match=r"diverged at 0\.\d+ s, at bus 0 \(near\)"
    ) as caught:
        twin.advance(1)
    frame = caught.value.recording.to_pandas()
    assert 0.05 < frame["t_s"].iloc[-1] < caught.value.time_s
    assert np.isfinite(frame.drop(columns="pcc.f_hz").to_numpy()).all()
    with pytest.raises(gridtwin.DivergenceError):
        twin.read("pcc.v_v")
    with pytest.raises(gridtwin.DivergenceError, match="seed 7"):
        gridtwin.simulate_many(unstable(), n=4, seed=7)
