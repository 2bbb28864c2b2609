"""The estimator, stealthy attacks and the shadow on unbalanced networks."""

import feeder_checks as dss
import ieee13
import numpy as np
import pandapower as pp
import pytest
from feeder_estimation import (
    NAIVE,
    alarm_rates,
    estimates,
    metered,
    row_of,
    under_naive_attack,
)
from helpers import phases, two_buses
from numpy.testing import assert_allclose
from scipy.stats import kstest

import gridtwin
from gridtwin.envs import TaskEnv

MIXED = str(ieee13.STORED / "mixed.dss")
AIM = {"type": "stealthy", "errors": [{"bus": 675, "v_pu": 0.02}]}
MICROGRID = {"extends": "ieee13_microgrid", "monitor": {}}


@pytest.fixture(scope="module")
def feeder():
    return metered(ieee13.network()) | {"loads": [{"scale": 0.7}]}


def with_links(scenario, **keys):
    return scenario | {"sensors": [x | keys for x in scenario["sensors"]], "monitor": {}}


def statistical(recording):
    return [alarm for alarm in recording.alarms() if alarm.kind in ("chi_squared", "residual")]


def test_every_phase_is_estimated_as_opendss_solves_it():
    scenario = metered(MIXED, noise_pu=0) | {"monitor": {"least_noise_pu": 1e-4}}
    scenario["sensors"] += [{"name": x, "bus": x} for x in ("source", "tertiary", "house", "shop")]
    scenario["sensors"] += [{"name": "mill", "trafo": "mill", "bus": "mill"}]
    twin = gridtwin.Twin(scenario)
    twin.advance(0.05)
    estimate, network = twin.estimate(), twin.recording().network
    assert not estimate.alarms
    expected = dss.bus_voltages(dss.solved(MIXED))
    positive = expected["source"] @ np.exp(2j * np.pi / 3 * np.arange(3))
    turn = np.exp(1j * (np.angle(positive) - np.radians(15)))  # the reference is held at 15°
    for bus, v in expected.items():
        row = row_of(twin, bus)
        found = estimate.phase_vm_pu[row] * np.exp(1j * np.radians(estimate.phase_va_degree[row]))
        v = np.where(v == 0, np.nan, v) / (
            1e3 * np.sqrt(2 / 3) * network.find("bus", bus).number("vn_kv")
        )
        assert_allclose(found * turn, v, atol=3e-4)


def test_an_asymmetric_load_raises_no_alarm_and_each_phase_is_estimated():
    net = two_buses(load_va=10e3, km=0.3)
    pp.create_asymmetric_load(net, 1, 0.03, 0.002, 0, 0.01)
    sensors = [{"name": f"end{bus}", "line": 0, "bus": bus} for bus in (0, 1)]
    twin = gridtwin.Twin({"network": net, "sensors": sensors, "monitor": {"least_noise_pu": 1e-4}})
    twin.advance(0.2)
    recording = twin.recording()
    assert not recording.alarms()
    rms = [recording.read(f"end1.v{phase}_h1_v")[-1] for phase in "abc"]
    assert np.ptp(rms) > 5
    assert_allclose(twin.estimate().phase_vm_pu[1] * 400 / np.sqrt(3), rms, rtol=1e-5)


def test_noise_gives_the_chi_squared_law_with_and_without_a_stealthy_attack(feeder):
    twin = gridtwin.Twin(feeder)
    clean, row = estimates(twin, 200), row_of(twin, 675)
    twin.apply(AIM)
    attacked = estimates(twin, 200)
    for found in (clean, attacked):
        law = ("chi2", (found[0].degrees_of_freedom,))
        assert kstest([x.chi_squared for x in found], *law).pvalue > 0.01
        assert max(alarm_rates(found)[:2]) < 0.035
    before, during = (np.mean([x.vm_pu[row] for x in found]) for found in (clean, attacked))
    assert during - before == pytest.approx(0.02, rel=0.01)
    assert not statistical(twin.recording())


@pytest.mark.parametrize("name", NAIVE)
def test_a_naive_attack_on_a_wave_or_a_level_is_caught_and_its_sensor_named(feeder, name):
    twin = gridtwin.Twin(feeder)
    twin.advance(0.02)
    estimate = under_naive_attack(twin, "m1", *NAIVE[name])
    assert "residual" in estimate.alarms and estimate.suspect.startswith("m1.")


def test_forged_waves_and_levels_agree_on_three_phases_and_on_one(feeder):
    aims = [{"bus": 611, "v_pu": 0.01}, {"bus": 675, "phases": "b", "v_pu": -0.02}]
    scenario = with_links(feeder, noise_pu=0, delay_s=0.004)
    scenario["sensors"][0] |= {"line": "684-611"}
    scenario["sensors"][1] |= {"line": "692-675"}
    scenario["sensors"] += [
        x | {"name": x["name"] + "b"} for x in with_links(feeder)["sensors"][:2]
    ]
    twin = gridtwin.Twin(scenario)
    before = twin.estimate()
    twin.apply(AIM | {"errors": aims})
    twin.advance(0.1)
    moved = twin.estimate().phase_vm_pu - before.phase_vm_pu
    assert_allclose([moved[row_of(twin, 611), 2], moved[row_of(twin, 675), 1]], [0.01, -0.02], 0.03)
    run = twin.recording()
    for sensor in ("m0", "m1"):
        v, i = (
            [run.read(f"{sensor}.{x}{p}_{unit}")[-100:] for p in "abc"] for x, unit in ("vv", "ia")
        )
        assert np.abs(i - phases(run, sensor, "i")[:, -100:]).max() > 10
        p_w = np.sum(np.multiply(v, i), axis=0)
        expected = p_w.mean() if sensor == "m0" else p_w
        assert_allclose(run.read(f"{sensor}.p_w")[-100:], expected, atol=20)


def test_offsets_for_values_of_ones_own_need_the_sensors_that_they_name(feeder):
    twin = gridtwin.Twin(feeder)
    estimator = twin.estimator
    honest = dict(zip(estimator.signals, twin.read(estimator.signals, truth=True), strict=True))

    def chi_squared(**keys):
        offsets = twin.stealthy_offsets(AIM | keys, honest)
        return estimator.estimate({k: x + offsets.get(k, 0) for k, x in honest.items()}).chi_squared

    with pytest.raises(gridtwin.InputError, match="these would do") as caught:
        chi_squared(sensors=["m1"])
    enough = str(caught.value).split("would do: ")[1].split(", ")
    assert len(enough) < 5
    assert chi_squared(sensors=enough) < 0.01 < 1 < chi_squared(form="linear")
    assert chi_squared(model_error_pu=0.2) > 1
    assert len(estimator.estimate({}).unobservable) == len(estimator.buses)
    assert "chi_squared" in estimator.estimate(dict.fromkeys(honest, 1e12)).alarms


@pytest.mark.parametrize("link", [{"rate_hz": 60}, {"jitter_s": 0.005}, {"loss_pu": 0.02}])
def test_links_that_spoil_phasors_still_tell_a_bias_from_unbalance_and_stealth(feeder, link):
    bias = {"type": "bias", "sensor": "m1", "channels": ["v_v"], "value_pu": 0.05, "at_s": 0.4}
    attacks = [AIM | {"at_s": 0.2}, bias]
    run = gridtwin.simulate(with_links(feeder, **link) | {"duration_s": 0.5, "attacks": attacks})
    assert statistical(run)[0].at_s > 0.4


def test_the_operator_follows_taps_breakers_and_the_frequency():
    events = [
        {"type": "tap_change", "trafo3w": "sub", "position": 8, "at_s": 0.1},
        {"type": "breaker", "line": "lateral", "at_s": 0.2},
        {"type": "frequency_ramp", "at_s": 0.2, "for_s": 0.2, "rate_hz_per_s": -2},
    ]
    scenario = with_links(metered(MIXED)) | {"events": events, "duration_s": 0.5}
    scenario["sensors"] += [{"name": "source", "trafo3w": "sub", "delay_s": 0.005}]
    assert not statistical(gridtwin.simulate(scenario))


def test_the_shadow_repairs_a_false_voltage_and_accepts_a_load_step():
    scenario = MICROGRID | {"events": [{"type": "load_step", "scale": 0.6, "at_s": 0.3}]}
    twin, shadow = gridtwin.Twin(scenario, seed=2), gridtwin.Shadow(scenario)
    twin.apply(
        {"type": "bias", "sensor": "pcc", "channels": ["v_v"], "value_pu": 0.03, "at_s": 0.8}
    )
    for _ in range(60):
        assert twin.time_s > 0.8 or not shadow.flagged
        twin.advance(0.02)
        shadow.follow(twin)
    assert shadow.flagged == ["pcc"]
    assert shadow.read("pcc.v_v") == pytest.approx(twin.read_cycle(["pcc.v_v"], True)[0], rel=2e-3)


def test_the_duel_sounds_its_alarm_on_a_feeder_only_when_attacked():
    env = TaskEnv("Attack-v0", scenario=MICROGRID, opponent="idle")
    alarm = env.observation_names.index("alarm.chi_squared")
    env.reset(seed=0)
    push = np.array([name == "pcc.v_v" for name in env.action_names], np.float32)
    assert not any(env.step(0 * push)[0][alarm] for _ in range(8))
    assert any(env.step(push)[0][alarm] for _ in range(8))
