"""Whatever decides does so on whole cycles and sequences, so that unbalance does not mislead it."""

import gymnasium
import numpy as np
import pandapower as pp
import pytest
from helpers import TURN, empty_network, phasors

import gridtwin


def microgrid(f_hz=50, loads_mw=(0.035, 0.012, 0.008), near=None, far=None, **more):
    net = empty_network(f_hz)
    pp.create_buses(net, 2, 0.4, name=["grid", "site"])
    pp.create_ext_grid(net, 0, s_sc_max_mva=5, rx_max=0.3)
    pp.create_switch(net, 0, 1, "b", name="cb")
    pp.create_asymmetric_load(net, 1, *loads_mw)
    return {
        "network": net,
        "inverters": [{"name": "inv", "bus": 1, "rating_va": 100e3, "transformer": True}],
        "sensors": [
            {"name": "pcc", "switch": "cb", "bus": 1} | (near or {}),
            {"name": "grid", "bus": 0} | (far or {}),
            {"name": "true_site", "bus": 1, "switch": "cb", "sampling": "instant"},
            {"name": "true_grid", "bus": 0, "sampling": "instant"},
        ],
        "controller": {"sensor": "pcc", "grid_sensor": "grid", "p_w": -10e3, "q_var": 0},
    } | more


def positive_sequence(recording, sensor, from_s):
    return phasors(recording, sensor, "v", from_s) @ TURN ** np.arange(3) / np.sqrt(6)


@pytest.mark.parametrize(
    "f_hz, near, far",
    [
        (50, {}, {}),
        (60, {}, {}),
        (60, {"rate_hz": 700, "delay_s": 0.013}, {"rate_hz": 4000}),
        (50, {"rate_hz": 100}, {"rate_hz": 100}),
        (60, {"rate_hz": 40}, {"rate_hz": 1000, "sampling": "instant", "delay_s": 0.004}),
    ],
)
def test_the_controller_holds_restores_and_recloses_in_step(f_hz, near, far):
    island = {"type": "island", "at_s": 1.5, "until_s": 6}
    run = gridtwin.simulate(microgrid(f_hz, near=near, far=far, events=[island], duration_s=11))
    power = run.read("true_site.p_w")
    assert power[:1000].mean() == pytest.approx(-10e3, abs=1e3)
    assert power[2000:3000].mean() == pytest.approx(-10e3, abs=200)
    assert abs(positive_sequence(run, "true_site", 5.9)) == pytest.approx(400, abs=1.5)
    (closing,) = (x.at_s for x in run.events if getattr(x, "state", "") == "closed")
    site, grid = (positive_sequence(run, x, closing - 0.025) for x in ("true_site", "true_grid"))
    assert abs(np.angle(site / grid, deg=True)) < 2.2
    assert abs(site) == pytest.approx(abs(grid), rel=0.012)


@pytest.mark.parametrize("f_hz", [50, 60])
def test_unbalance_raises_no_range_or_rate_alarm(f_hz):
    scenario = microgrid(f_hz, (0.045, 0, 0), start_open=[{"switch": "cb"}], duration_s=1)
    scenario |= {"sensors": scenario["sensors"][:2], "monitor": {"rate_hz": 70}}
    run = gridtwin.simulate(scenario)
    assert np.ptp(run.read("pcc.v_v")[-100:]) > 80
    assert not [alarm for alarm in run.alarms() if alarm.kind in ("range", "rate")]


def test_rewards_do_not_ripple_with_unbalance():
    scenario = microgrid(60, controller=None, start_open=[{"switch": "cb"}])
    scenario["sensors"] = [{"name": "inv", "inverter": "inv"}]
    env = gymnasium.make("gridtwin.envs:gridtwin/Control-v0", scenario=scenario)
    env.reset(seed=0)
    terms = [env.step(np.zeros(2, np.float32))[4]["reward_voltage"] for _ in range(600)]
    assert np.ptp(env.unwrapped.recording().read("inv.v_v")[-100:]) / 40 > 1  # in the same unit
    assert np.ptp(terms[-50:]) < 0.02
    assert abs(terms[-1]) < 0.05
