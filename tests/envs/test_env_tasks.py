"""What each task observes, rewards and ends on, and the episodes that it exports."""

import gymnasium
import numpy as np
import pytest
from helpers import mismatch, two_buses, with_inverter
from numpy.testing import assert_allclose

import gridtwin
from gridtwin import envs


def make(task, **options):
    return gymnasium.make(f"gridtwin.envs:gridtwin/{task}", **options).unwrapped


def episode(env, policy="rule", seed=0):
    """Play a script or a constant. Return the observations, each term's values, and the ending."""
    observations, infos, is_over = [env.reset(seed=seed)[0]], [], False
    while not is_over:
        action = env.scripted_action(policy) if isinstance(policy, str) else policy
        observation, reward, terminated, truncated, info = env.step(action)
        assert reward == sum(x for name, x in info.items() if name.startswith("reward_"))
        observations.append(observation), infos.append(info)
        is_over = terminated or truncated
    terms = {name: np.array([info[name] for info in infos]) for name in infos[0]}
    return np.array(observations), terms, (terminated, info["reason"])


def last_true(env, signals):
    return np.array([env.recording().read(signal, truth=True)[-1] for signal in signals])


@pytest.mark.parametrize("task", [x.name for x in envs.TASKS.built_in() if not x.is_game])
def test_the_rule_beats_doing_nothing(task):
    env, totals = gymnasium.make_vec(f"gridtwin/{task}", 8), {}
    for script in ("idle", "rule"):
        env.reset(seed=0)
        totals[script], is_running = 0.0, np.ones(8, bool)
        while is_running.any():
            _, rewards, terminated, truncated, _ = env.step(env.scripted_action(script))
            totals[script] += rewards @ is_running
            is_running &= ~(terminated | truncated)
    assert totals["rule"] > totals["idle"] + 0.3 * abs(totals["idle"])


def test_an_island_is_judged_by_its_true_frequency_voltage_and_sharing():
    env, units = make("Control-v0", overrides={"events": []}), [f"inv{k}" for k in range(1, 5)]
    observations, terms, ending = episode(env, np.array([0.8, 0, 0.2, 0, 0.2, 0, 0.2, 0]))
    f_hz, v_v, p_w = (last_true(env, [f"{x}.{c}" for x in units]) for c in ("f_hz", "v_v", "p_w"))
    ratings = np.array([120e3, 100e3, 80e3, 60e3])
    assert terms["reward_frequency"][-1] == pytest.approx(-np.abs(f_hz - 50).mean())
    assert terms["reward_voltage"][-1] == pytest.approx(
        -np.abs(v_v / 400 - 1).mean() / 0.1, rel=1e-4
    )
    # Equal droops keep the set-points' differences: 0.4 above the mean, and three times 0.2 below.
    assert terms["reward_sharing"][-1] == pytest.approx(-0.25, abs=0.002)
    assert observations[-1, env.observation_names.index("inv1.p_w")] == pytest.approx(
        p_w[0] / ratings.sum(), abs=0.003
    )
    assert not terms["reward_p"].any()
    assert (len(observations), ending) == (1001, (False, "time is up"))


@pytest.mark.parametrize("scenario", ["four_inverters", "three_ders", "hess_station", "pv_battery"])
def test_the_rule_tracks_a_target_whichever_way_the_sensor_counts(scenario):
    env = make("Control-v0", scenario=scenario, interval_s=0.01, overrides={"duration_s": 2})
    tracked, held = (episode(env, script, seed=1)[1] for script in ("rule", "idle"))
    assert tracked["reward_p"][-20:].mean() > 0.2 * held["reward_p"][-20:].mean()
    assert env.observation_names[-2:] == ["target.p_w", "target.q_var"]


def test_the_goal_changes_when_the_breaker_opens():
    terms = episode(make("Control-v0", scenario="islanding", interval_s=0.01), "idle")[1]
    assert np.array_equal(np.flatnonzero(terms["reward_p"]), np.arange(19))
    assert np.array_equal(np.flatnonzero(terms["reward_frequency"]), np.arange(19, 100))


def test_actions_on_inertia_and_damping_scale_the_scenarios_values():
    short = {"duration_s": 0.1, "events": []}
    env = make("Control-v0", inertia=True, overrides=short)
    assert env.action_names[:4] == ["inv1.p_w", "inv1.q_var", "inv1.inertia", "inv1.damping"]
    episode(env, np.tile([0.5, 0, 1, 1], 4))
    twin = gridtwin.Twin("island_control", overrides=short)
    for unit in twin.scenario.inverters:
        wanted = {"p_w": unit.rating_va / 2, "inertia_s": 4.0, "droop_pu": 0.005}
        twin.command({f"{unit.name}.{key}": value for key, value in wanted.items()})
    twin.advance(0.1)
    assert mismatch(env.recording(), twin.recording()) == 0


def test_settings_come_from_the_scenario_and_arguments_win():
    task = {"interval_s": 0.01, "observations": ["inv*.f_hz"], "weights": {"sharing": 0}}
    env = make("Control-v0", overrides={"task": task}, interval_s=0.02, history_s=0.002)
    observations, terms, _ = episode(env, "idle")
    assert env.observation_names[:3] == ["inv1.f_hz[-1]", "inv1.f_hz", "inv2.f_hz[-1]"]
    assert_allclose(observations[-1, :2], env.recording().read("inv1.f_hz")[-2:] - 50, rtol=1e-6)
    assert len(observations) == 51
    assert not terms["reward_sharing"].any()


def test_a_reward_function_replaces_the_sum_in_single_and_vector_forms():
    def reward(step):
        return step.terms["reward_voltage"] - step.read("inv1.f_hz", truth=True) * step.action[:, 0]

    single = make("Control-v0", reward=reward)
    vector = gymnasium.make_vec("gridtwin/Control-v0", 3, reward=reward)
    single.reset(seed=2), vector.reset(seed=0)
    _, earned, _, _, info = single.step(np.full(8, 0.5))
    assert earned == pytest.approx(info["reward_voltage"] - last_true(single, ["inv1.f_hz"])[0] / 2)
    assert vector.step(np.full((3, 8), 0.5))[1][2] == pytest.approx(earned)


@pytest.mark.parametrize("task", ["Control-v0", "Diagnose-v0", "Attack-v0", "Defend-v0"])
def test_a_users_network_stays_in_bounds_through_a_bolted_fault_and_attacks(task):
    fault = {"type": "short_circuit", "at_s": 0.02, "bus": 1, "r_ohm": 0}
    attack = {"type": "scaling", "sensor": "inv", "at_s": 0.01, "factor": 1e14}
    scenario = with_inverter(two_buses(km=0.1), [fault], 0.1) | {"sensors": [], "attacks": [attack]}
    env = make(task, scenario=scenario)
    observations, terms, _ = episode(env, "rule")
    assert np.abs(observations).max() == 10
    assert all(observation in env.observation_space for observation in observations)
    assert np.isfinite(list(terms.values())).all()


def test_a_blackout_ends_the_episode_and_costs_more_than_any_play():
    fault = {"type": "short_circuit", "at_s": 0.1, "bus": "pcc", "r_ohm": 0}
    env = make("Control-v0", interval_s=0.01, overrides={"events": [fault]})
    observations, terms, ending = episode(env, "idle")
    assert ending == (True, "voltage collapse")
    assert len(observations) - 1 == pytest.approx(36, abs=1)
    assert terms["reward_blackout"].sum() == -5 * (102 - len(observations))
    cleared = make("Control-v0", interval_s=0.01, overrides={"events": [fault | {"for_s": 0.1}]})
    assert episode(cleared, "idle")[2] == (False, "time is up")


def test_storage_commands_its_stores_and_is_judged_by_the_truth():
    env = make("Storage-v0", overrides={"duration_s": 1, "events": []})
    assert env.action_names == [
        f"{x}.p_w" for x in ("fuel_cell", "electrolyser", "battery", "flywheel")
    ]
    _, terms, _ = episode(env, np.array([0, 0, 0.5, -0.2]))
    battery_w, flywheel_w, dc_v, ac_w = last_true(
        env, ["battery.p_w", "flywheel.p_w", "dc.vdc_v", "ac.p_w"]
    )
    assert (battery_w, flywheel_w) == pytest.approx((150e3, -50e3))
    assert terms["reward_wear"][-1] == pytest.approx(-0.1 * 0.5**2)
    assert terms["reward_bus"][-1] == pytest.approx(-abs(dc_v - 1500) / 150)
    missed_w = abs(ac_w - env.twin.scenario.inverters[0].p_w)
    assert terms["reward_tracking"][-1] == pytest.approx(-2 * missed_w / 500e3, abs=1e-3)
    short = {"type": "dc_short", "at_s": 0.2, "inverter": "converter"}
    assert episode(make("Storage-v0", overrides={"events": [short]}))[2] == (True, "DC collapse")


def test_naming_a_fault_early_and_right_scores_best():
    fault = {
        "type": "open_switch",
        "at_s": 0.1,
        "inverter": "inv2",
        "switches": {"choice": ["b-", "a+"]},
    }
    env = make("Diagnose-v0", overrides={"events": [fault]})
    env.reset(seed=0)
    right = env.action_names.index(f"inv2 {env.twin.scenario.events[0].switches[0]}")

    def earned(action, at_s):
        fork = env.fork()
        for _ in range(round(at_s / 0.01)):
            fork.step(0)
        return fork.step(action)[1:3]

    assert env.action_names == ["wait", "inv2 b-", "inv2 a+"]
    assert earned(right, 0.15) == (pytest.approx(0.2 + 0.8 / np.e), True)
    assert earned(right, 0.11) > earned(right, 0.15) > earned(right, 0.35) > (0, True)
    assert earned(right, 0.1) == earned(3 - right, 0.15) == (-1, True)
    assert earned(0, 0.39) == (-1, False)


def test_the_attacker_is_held_to_its_budget():
    env = make("Attack-v0", overrides={"duration_s": 0.04, "events": [], "sensors.pcc.noise_pu": 0})
    for links, offset_v in ((1, 20), (3, 20), (5, 14), (7, 10)):
        episode(env, np.repeat([9.0] * links + [0] * (7 - links), 4))
        recording = env.recording()
        assert (recording.read("pcc.v_v") - recording.read("pcc.v_v", True))[-1] == pytest.approx(
            offset_v
        )


@pytest.mark.parametrize("interval_s", [0.007, 0.02, 0.05])
def test_the_attacker_earns_until_the_operators_first_alarm(interval_s):
    env = make("Attack-v0", overrides={"duration_s": 0.35, "events": []}, interval_s=interval_s)
    _, terms, _ = episode(env, 0.45 * np.eye(28)[env.action_names.index("pcc.v_v")])
    step = int(np.ceil(env.recording().alarms()[0].at_s / interval_s - 1e-6)) - 1
    assert np.flatnonzero(terms["reward_detected"]).tolist() == [step]
    assert terms["reward_voltage"][:step].all()
    assert not terms["reward_voltage"][step:].any()


def test_the_rule_attacker_moves_the_true_island_with_no_alarm():
    env = make("Attack-v0")
    assert not episode(env)[1]["reward_detected"].any()
    assert last_true(env, ["pcc.v_v", "pcc.f_hz"]) == pytest.approx([390, 49.875], rel=0.002)
    assert env.recording().alarms() == []


def test_holding_or_replacing_a_link_shields_the_controller_and_honest_links_cost():
    bias = {"type": "bias", "sensor": "pcc", "channels": "f_hz", "at_s": 0.1, "value": 0.2}
    changes = {"attacks": [bias], "events": [], "duration_s": 1.5, "sensors.pcc.noise_pu": 0}
    env = make("Defend-v0", opponent="idle", overrides=changes)
    for choice, f_hz in ((0, 49.8), (-1, 50), (1, 50)):
        observations, terms, _ = episode(
            env, choice * np.eye(28)[env.action_names.index("pcc.f_hz")]
        )
        assert last_true(env, ["pcc.f_hz"]) == pytest.approx(f_hz, abs=0.02)
        assert observations[-1, env.observation_names.index("pcc.f_hz")] == pytest.approx(
            f_hz - 49.8, abs=0.02
        )
        assert np.count_nonzero(terms["reward_false_alarm"]) == 4 * abs(choice)


def test_a_lie_between_the_shadows_looks_is_seen():
    game = envs.parallel_env("duel", shadow=True)
    game.reset(seed=0)
    lie = np.eye(28)[game.action_names["attacker_0"].index("pcc.v_v")]
    for step in range(10):
        seen = game.step({"attacker_0": lie * (step % 2 == 0), "defender_0": 0 * lie})[0]
    assert seen["defender_0"][game.observation_names["defender_0"].index("suspect.pcc.v_v")] == 1


def test_the_erratic_attacker_varies_its_lies_and_the_teacher_knows_them():
    env = gymnasium.make_vec("gridtwin/Defend-v0", 16, opponent="erratic")
    env.reset(seed=0)
    for _ in range(100):
        env.step(env.scripted_action("idle"))
    is_false, names = env.core.task.false_signals() > 0, env.action_names
    assert is_false.any(axis=0).mean() > 0.8 and len(np.unique(is_false, axis=0)) > 8
    lane, twin = is_false.sum(axis=1).argmax(), gridtwin.Twin("island_links")
    run, places = env.recording(lane), np.transpose(list(map(twin.scenario.signal_position, names)))
    lies = [(run.read(x) - run.read(x, truth=True))[-20:].mean() for x in names]
    lies_pu = np.abs(lies) / run.full_scale[*places]
    assert is_false[lane, lies_pu > 0.003].all() and (lies_pu > 0.003).any()


def test_the_truth_behind_frozen_links_is_not_observed():
    sensors = gridtwin.Twin("island_links").recording().sensors
    frozen = [{"type": "replacement", "sensor": name, "at_s": 0.05} for name in sensors]
    hidden = {"type": "load_step", "at_s": 0.1, "load": "critical", "scale": 1.8}
    results = []
    for events in ([], [hidden]):
        game = envs.parallel_env(
            "duel",
            overrides={"attacks": frozen, "events": events, "duration_s": 0.5},
            observations=["*"],
            history_s=0.004,
        )
        seen, rewards = [game.reset(seed=0)[0]["defender_0"]], []
        while game.agents:
            observations, reward, *_ = game.step(game.scripted_actions("rule"))
            seen.append(observations["defender_0"]), rewards.append(reward["defender_0"])
        results.append((seen, sum(rewards), game.state()[game.state_names.index("bess1.p_w")]))
    (seen, earned, true_p), (seen_too, earned_too, true_p_too) = results
    assert np.array_equal(seen, seen_too)
    assert earned_too < earned - 1
    assert true_p_too > true_p + 0.05


def watcher():
    def lopsided(windows):
        is_open = windows[:, 0].mean(axis=1) < -10
        return np.column_stack([~is_open, is_open])

    return gridtwin.Observer(
        lopsided, sensor="inv2", classes=["healthy", "inv2 a+"], channels=["ia_a"], window=20
    )


def test_verdicts_reach_info_and_observations_in_every_form():
    fault = {"type": "open_switch", "at_s": 0.05, "inverter": "inv2", "switches": "a+"}
    options = {"overrides": {"events": [fault], "duration_s": 0.12}}
    watched = options | {"observers": [watcher()], "verdicts": True}
    env = make("Diagnose-v0", **watched)
    wrapped = envs.Observed(make("Diagnose-v0", **options), watcher(), True)
    vector = gymnasium.make_vec("gridtwin/Diagnose-v0", 3, **watched)
    for seed in (4, 0):
        env.reset(seed=seed), wrapped.reset(seed=seed), vector.reset(seed=seed)
        names = []
        for _ in range(12):
            observation, *_, info = env.step(0)
            other, *_, other_info = wrapped.step(0)
            assert np.array_equal(other, observation) and other_info == info
            names.append(vector.step(np.zeros(3))[4]["verdicts"]["lopsided"]["name"][0])
            assert names[-1] == info["verdicts"]["lopsided"]["name"]
        assert (names[0], names[4], names[-1]) == ("unknown", "healthy", "inv2 a+")
    assert observation[env.observation_names.index("lopsided.inv2 a+")] == 1
    assert (
        info["verdicts"]["lopsided"]["since_s"]
        == gridtwin.observe(env.recording(), watcher())[-1].t_s
    )
    assert env.scripted_action() == 1


def test_an_observer_detects_a_lie_that_its_waves_contradict_but_not_the_attackers():
    healthy = gridtwin.Observer(
        lambda x: np.tile([1.0, 0], (len(x), 1)),
        sensor="pcc",
        classes=["healthy", "x"],
        channels=["v_v"],
        window=20,
    )
    lie = {"type": "ramp", "sensor": "pcc", "channels": "f_hz", "at_s": 0.05, "per_s": 0.25}
    for observers, attacks, detections in (
        ([healthy], [], 0),
        (None, [lie], 0),
        ([healthy], [lie], 1),
    ):
        short = {"duration_s": 0.6, "events": [], "attacks": attacks, "sensors.pcc.rate_hz": 2000}
        terms = episode(make("Attack-v0", overrides=short, observers=observers))[1]
        assert np.count_nonzero(terms["reward_detected"]) == detections


LOSSY = {"commands": {"delay_s": 0.003, "jitter_s": 0.004, "loss_pu": 0.3}}
CUT = {"attacks": [{"type": "denial", "inverter": "inv1", "at_s": 0.02, "for_s": 0.02}]}
FROZEN = {"attacks": [{"type": "replacement", "sensor": "bess1", "at_s": 0.1}]}


@pytest.mark.parametrize(
    ("task", "overrides"),
    [
        ("Control-v0", {"duration_s": 0.06}),
        ("Control-v0", {"duration_s": 0.06} | LOSSY),
        ("Control-v0", {"duration_s": 0.06} | CUT),
        ("Storage-v0", {"duration_s": 0.5}),
        ("Defend-v0", {"duration_s": 0.3} | FROZEN),
    ],
)
def test_an_exported_episode_replays_exactly(task, overrides, tmp_path):
    env = gymnasium.make_vec(f"gridtwin/{task}", 3, overrides=overrides | {"events": []})
    env.reset(seed=0), env.action_space.seed(0)
    while "seed" not in (info := env.step(env.action_space.sample())[4]):
        pass
    while not env.step(0.5 * env.action_space.sample())[3][1]:
        pass
    env.export(tmp_path / "episode.yaml", lane=1)
    replayed = gridtwin.simulate(tmp_path / "episode.yaml", seed=info["seed"][1])
    assert mismatch(env.recording(1), replayed) < 1e-8
    unplayed = gridtwin.simulate(tmp_path / "episode.yaml", info["seed"][1], {"episode": None})
    assert mismatch(replayed, unplayed) > 1e-3


def test_an_episode_on_a_live_network_exports_with_what_was_applied(tmp_path, cli):
    env = make("Control-v0", scenario=with_inverter(two_buses(load_va=40e3), duration_s=0.05))
    env.reset(seed=0)
    for k in range(50):
        if k == 20:
            env.twin.apply({"type": "short_circuit", "line": 0, "r_ohm": 0.5})
        env.step([k / 100, 0])
    twin, recording = env.twin, env.recording()
    for name in ("e.yaml", "e.csv"):
        env.export(tmp_path / name)
    episode(env, seed=1)
    assert mismatch(recording, twin.recording()) == 0
    assert mismatch(recording, gridtwin.simulate(tmp_path / "e.yaml")) < 0.01
    assert len(gridtwin.read_recording(tmp_path / "e.csv").to_pandas()) == 501
    (tmp_path / "e.actions.parquet").write_text("text")
    code, _, errors = cli("run", "e.yaml")
    assert code == 2
    assert "e.actions.parquet is not a Parquet table" in errors


def test_frames_show_the_episode_growing():
    env = make("Control-v0", render_mode="rgb_array", interval_s=0.1)
    env.reset(seed=0)
    first, _, second = env.render(), env.step(np.zeros(8)), env.render()
    assert (second.shape, second.dtype) == ((480, 800, 3), np.uint8)
    assert np.ptp(second, axis=2).sum() > 1.5 * np.ptp(first, axis=2).sum()


def test_a_network_can_start_as_a_settled_island():
    recording = gridtwin.simulate("island_control", overrides={"events": [], "duration_s": 0.1})
    f_hz = recording.read("inv1.f_hz", truth=True)
    assert np.ptp(f_hz) < 1e-4 < abs(f_hz[0] - 50)
