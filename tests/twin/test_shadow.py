"""The shadow twin, judged against the truth that it never sees."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shadow_trials import ISLAND, SPARSE, attacked, chi_squared_alarms, load_steps, on, watched

import gridtwin
from gridtwin.twin.hil.stream import Stream
from gridtwin.twin.shadow import Shadow, ShadowListener


def follow(twin, shadow, seconds):
    for _ in range(round(seconds / 0.01)):
        twin.advance(0.01)
        shadow.follow(twin)


@pytest.fixture(scope="module")
def island():
    twin, shadow = gridtwin.Twin(ISLAND, 7), Shadow(ISLAND, error_pu=0.05, seed=7)
    follow(twin, shadow, 2.5)
    return twin, shadow


def test_it_exposes_a_stealthy_attack_that_chi_squared_misses():
    (from_onset, _, _), delay_s, run = attacked("stealthy, 5% on every voltage", 11)
    assert from_onset < 0.2 and delay_s < 0.6
    assert not chi_squared_alarms(run)


@pytest.mark.parametrize(
    "name",
    [
        "ramp of 0.1 Hz/s on every f_hz",
        "bias of 20% on bess1.q_var",
        "replay of bess1 over a load step",
    ],
)
def test_its_values_have_under_a_fifth_of_the_attacked_error(name):
    (from_onset, _, _), delay_s, _ = attacked(name, 12)
    assert from_onset < 0.2 and delay_s < 1.3


def test_trusting_no_voltage_it_follows_a_load_steps_swing_from_the_powers(island):
    twin, shadow = (x.fork() for x in island)
    twin.apply({"type": "load_step", "load": "critical", "scale": 0.6})
    volts = []
    for _ in range(20):
        twin.advance(0.01)
        shadow.follow(twin, distrusted=[x.endswith("v_v") for x in shadow.signals])
        volts.append([*twin.read_cycle(["pcc.v_v"], truth=True), shadow.read("pcc.v_v")])
    true, own = np.transpose(volts) - 400
    assert true.max() > 9
    assert np.linalg.norm(own - true) < 0.4 * np.linalg.norm(true)


def test_trusting_nothing_it_keeps_the_loads_that_it_last_saw(island):
    twin, shadow = (x.fork() for x in island)
    for _ in range(100):
        twin.advance(0.01)
        shadow.follow(twin, distrusted=np.ones(30))
    assert shadow.read("pcc.f_hz") == pytest.approx(twin.read("pcc.f_hz", truth=True), abs=0.02)


def test_a_slow_ramp_is_not_explained_away_by_unmetered_loads():
    (from_onset, _, _), _, run = attacked("ramp of 2%/s on pcc.v_v", 13, SPARSE)
    assert from_onset < 0.2
    assert np.array(run.signals)[run.is_flagged.any(axis=0)].tolist() == ["pcc.v_v"]


def test_islanding_load_steps_and_rejoining_raise_no_flag():
    run = watched([*load_steps(3, 2, 5, 1), {"type": "reconnect", "at_s": 5}], 3, end_s=8)
    assert run.twin.recording().events[-1].state == "closed"
    assert not run.is_flagged.any()


def test_a_controller_fed_with_its_values_holds_the_true_voltage(island):
    def voltage(is_defended):
        twin, shadow = (x.fork() for x in island)
        twin.apply(on("pcc", "v_v", value_pu=0.04))
        k, offset = shadow.signals.index("pcc.v_v"), 0.0
        for _ in range(200):
            twin.advance(0.01)
            received = twin.read(shadow.signals)
            received[k] -= offset
            shadow.follow(twin, received)
            offset = (shadow.repaired[k] - received[k]) * is_defended
            twin.tamper({"pcc.v_v": offset})
        return twin.read("pcc.v_v", truth=True)

    assert abs(voltage(True) - 400) < 1 < 15 < abs(voltage(False) - 400)


def test_only_the_attacked_link_is_flagged_and_only_while_it_lies(island):
    twin, shadow = (x.fork() for x in island)
    twin.apply(on("solar", "v_v", value_pu=0.05, for_s=0.5))
    follow(twin, shadow, 0.4)
    assert shadow.flagged == ["solar"]
    assert shadow.read("solar.v_v") == pytest.approx(twin.read("solar.v_v", truth=True), abs=1)
    follow(twin, shadow, 0.5)
    assert shadow.flagged == [] and island[1].time_s == pytest.approx(2.5)


def test_a_fork_has_the_same_future(island):
    twin, first = (x.fork() for x in island)
    second = first.fork()
    twin.apply(on("pcc", "f_hz", value=0.2))
    follow(twin.fork(), first, 0.3)
    follow(twin, second, 0.3)
    assert np.array_equal(first.values, second.values) and first.flagged == ["pcc"]


def test_it_knows_neither_the_script_nor_the_draw():
    scenario = Shadow(ISLAND | {"attacks": [on("pcc", "v_v", value=1)]}).plans.scenario
    assert not scenario.events and not scenario.attacks
    assert scenario.inverters[0].p_w == 50e3  # the middle of 20e3 to 80e3


@pytest.mark.parametrize("is_told", [True, False])
def test_a_set_point_is_no_surprise_if_it_was_told(is_told):
    scenario = {"extends": "four_inverters", "sensors": [{"name": "inv1", "inverter": "inv1"}]}
    twin, shadow = gridtwin.Twin(scenario, 2), Shadow(scenario, error_pu=0.05)
    follow(twin, shadow, 0.3)
    for hearer in (twin, shadow)[: 1 + is_told]:
        hearer.command({"inv1.p_w": 5e3})
    follow(twin, shadow, 1)
    assert bool(shadow.flagged) != is_told


def test_a_blackout_leaves_nothing_to_judge_until_the_supply_returns():
    scenario = {"network": "four_loads_with_branches_out", "sensors": [{"name": "a", "line": 0}]}
    twin, shadow = gridtwin.Twin(scenario), Shadow(scenario)
    twin.apply({"type": "breaker", "ext_grid": 0, "at_s": 0.1, "for_s": 0.3})
    follow(twin, shadow, 0.35)
    assert shadow.read("a.v_v") < 1 and not shadow.flagged
    follow(twin, shadow, 0.5)
    assert shadow.read("a.p_w") == pytest.approx(twin.read_cycle(["a.p_w"])[0], rel=0.01)


def test_in_a_town_it_finds_the_one_false_voltage():
    units = [{"name": f"u{k}", "bus": k, "rating_va": 30e3, "p_w": 9e3} for k in range(20, 120, 20)]
    sensors = [{"name": unit["name"], "inverter": unit["name"]} for unit in units]
    scenario = {"network": "create_kerber_dorfnetz", "inverters": units, "sensors": sensors}
    twin, shadow = gridtwin.Twin(scenario), Shadow(scenario, error_pu=0.05)
    twin.apply(on("u60", "v_v", at_s=0.3, value_pu=0.05))
    follow(twin, shadow, 0.7)
    assert shadow.flagged == ["u60"]
    assert shadow.read("u60.v_v") == pytest.approx(twin.read("u60.v_v", truth=True), abs=2)


@given(st.lists(st.tuples(st.integers(0, 29), st.floats()), min_size=1, max_size=4))
def test_any_garbage_leaves_finite_values_and_passes(island, garbage):
    twin, shadow = (x.fork() for x in island)
    for _ in range(3):
        twin.advance(0.01)
        received = twin.read(shadow.signals)
        for k, value in garbage:
            received[k] = value
        shadow.follow(twin, received)
        assert np.isfinite(shadow.values).all() and np.isfinite(shadow.repaired).all()
    follow(twin, shadow, 0.8)
    assert shadow.flagged == [] and abs(shadow.read("pcc.v_v") - 400) < 2


def test_as_a_listener_it_needs_only_the_received_samples():
    attack = on("pcc", "v_v", at_s=4.5, value_pu=0.03)
    scenario = ISLAND | {"duration_s": 5, "attacks": [attack]}
    scenario["events"] = [{"type": "breaker", "at_s": 0.5, "ext_grid": "grid"}]
    recording, listener = gridtwin.simulate(scenario, 1), ShadowListener(Shadow(scenario, 0.05))
    stream, findings = Stream(recording.scenario), []
    for name, (_, received) in zip(recording.sensors, recording.samples, strict=True):
        stream.tracks[name].append(0, received)
    while (due_s := listener.due_s) <= 5:
        stream.time_s = due_s
        findings += listener.look(stream)
    (finding,) = findings
    assert 4.5 < finding["t_s"] < 4.8 and finding["sensors"] == ["pcc"]


def test_bad_input_names_its_cause(island):
    shadow = island[1].fork()
    for call, cause in (
        (lambda: shadow.look(3, [1.0]), "takes 30 values"),
        (lambda: shadow.look(3, shadow.values, distrusted=[True]), "takes 30 values"),
        (lambda: shadow.look(1, shadow.values), "cannot follow"),
        (lambda: shadow.read("pcc.va_v"), "did you mean"),
        (lambda: shadow.command({"bess9.p_w": 1}), "no inverter"),
        (lambda: shadow.command({"bess1.droop_pu": 0}), "droop_pu"),
        (lambda: shadow.switch(line="cable9"), "unknown line"),
        (lambda: Shadow(ISLAND, error_pu=2), "error_pu"),
    ):
        with pytest.raises(gridtwin.InputError, match=cause):
            call()
