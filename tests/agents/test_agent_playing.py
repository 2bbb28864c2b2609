import json

import gymnasium
import numpy as np
import pytest
from typer.testing import CliRunner

import gridtwin
from gridtwin import envs
from gridtwin.agents import evaluate, load_policy, train
from gridtwin.cli import app
from gridtwin.envs.tasks.duel.sides import unseen_offsets

SHORT = {"duration_s": 0.2, "events": []}
TINY = {"steps": 64, "lanes": 4, "rollout": 16, "batch": 32, "epochs": 1}


def island(duration_s, **agents):
    return {"extends": "island_links", "duration_s": duration_s, "events": [], "agents": agents}


def settled(recording):
    return [recording.read(x, truth=True)[-100:].mean() for x in ("bess1.f_hz", "bess1.v_v")]


def cli(*words):
    result = CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in words else result.stdout


def test_the_shipped_attacker_moves_the_island_unseen_and_the_defender_stops_it():
    scenario = island(2, attacker="attacker") | {"task": {"budget_pu": 1}}
    attacked = gridtwin.simulate(scenario, seed=3)
    f_hz, v_v = settled(attacked)
    assert abs(f_hz - 50) > 0.2
    assert abs(v_v - 400) > 20
    assert attacked.alarms() == []
    f_hz, v_v = settled(gridtwin.simulate(scenario, 3, {"agents.defender": "defender"}))
    assert abs(f_hz - 50) < 0.02
    assert abs(v_v - 400) < 4


def test_the_shipped_defender_trusts_honest_links():
    scores = evaluate("defender", "defend", 8, opponent="idle", weights={"false_alarm": 1 / 200})
    assert scores["reward_false_alarm"]["mean"] > -0.1


def test_a_policys_name_is_enough_to_evaluate_it():
    named, loaded = (
        evaluate(x, episodes=1, overrides=SHORT) for x in ("attacker", load_policy("attacker"))
    )
    assert named == loaded
    with pytest.raises(gridtwin.InputError, match="say which task"):
        evaluate("rule")


def test_a_defender_learns_to_act_on_verdicts_and_brings_its_observer(tmp_path):
    # The grid's frequency tells nothing, so only the verdicts can.
    blind = {"observations": "grid.f_hz", "shadow": False, "verdicts": True}
    lie = {"type": "bias", "sensor": "pcc", "channels": "f_hz", "at_s": 0.1, "value": 0.3}
    attacks = [lie | {"at_s": {"choice": [0.1, 0.599]}}]
    fast = {"sensors.pcc.rate_hz": 2000}  # so that its waves give the frequency too
    observers = [{"model": "short_circuits", "sensor": "pcc"}]
    short = {"duration_s": 0.6, "events": [], "observers": observers, "attacks": attacks} | fast
    settings = TINY | {"lanes": 8, "steps": 640}
    policy = train("defend", opponent="idle", overrides=short, **blind, **settings)
    policy.save(path := tmp_path / "told.policy")
    honest = evaluate(
        policy, episodes=4, overrides={"attacks": []}, weights={"false_alarm": 1 / 30}
    )
    assert honest["reward_false_alarm"]["mean"] > -0.05
    defended, bare = (
        gridtwin.simulate(island(0.6, defender=x) | {"attacks": [lie]}, overrides=fast)
        for x in (str(path), "idle")
    )
    assert abs(settled(defended)[0] - 50) < 0.3 * abs(settled(bare)[0] - 50)


def test_an_attacker_can_start_from_the_rule_and_progress_counts_that_too():
    shares = []
    settings = TINY | {"steps": 256, "imitation": 768, "learning_rate": 1e-6}
    policy = train("attack", progress=shares.append, **settings)
    assert shares == sorted(shares) and 0 < shares[1] < 0.1 and shares[-1] > 0.9
    assert evaluate(policy, episodes=1)["mean_error_hz"]["mean"] > 0.01  # idle: 0.002


def test_a_run_is_the_environments_episode_and_its_export_replays_it(tmp_path):
    scenario = island(0.3, attacker="attacker", defender="defender")
    env = gymnasium.make("gridtwin/Defend-v0", scenario=scenario, shadow=True).unwrapped
    policy, (seen, _), is_over = load_policy("defender"), env.reset(seed=5), False
    while not is_over:
        fork, action = env.fork(), policy.predict(seen)[0]
        seen, _, _, is_over, _ = env.step(action)
    np.testing.assert_array_equal(fork.step(action)[0], seen)
    env.export(tmp_path / "episode.yaml")
    for run in (
        gridtwin.simulate(scenario, seed=5),
        gridtwin.simulate_many(scenario, 3, seed=4)[1],
        gridtwin.simulate(tmp_path / "episode.yaml", seed=5),
    ):
        for truth in (False, True):
            expected = env.recording().read("pcc.v_v", truth)
            np.testing.assert_allclose(run.read("pcc.v_v", truth), expected, atol=1e-3)


def test_each_episode_meets_the_member_of_a_pool_that_its_seed_draws():
    scenario = island(0.1, attacker={"choice": ["idle", "rule"]})
    runs = gridtwin.simulate_many(scenario, 8, overrides={"sensors.pcc.noise_pu": 0})
    is_rule = ["The attacker was rule." in run.notes for run in runs]
    assert 0 < sum(is_rule) < 8
    offsets = [(run.read("pcc.v_v") - run.read("pcc.v_v", True))[-1] for run in runs]
    assert offsets == pytest.approx(np.array(is_rule) * 10 * 0.08 / 0.5, abs=1e-3)
    lanes = gymnasium.make_vec(
        "gridtwin/Attack-v0", 8, opponent=["idle", "replace"], overrides=SHORT
    )
    lanes.reset(seed=0)
    lanes.step(np.zeros((8, 28)))
    assert set(lanes.core.actions[:, 28]) == {0, 1}


def test_stealthy_false_data_lies_among_the_offsets_that_the_attacker_learns_with():
    twin = gridtwin.Twin("island_links", overrides={"events": []})
    signals = envs.TaskEnv("Attack-v0").action_names
    places = np.transpose([twin.scenario.signal_position(x) for x in signals])
    sizes = 0.05 * twin.recording().full_scale[*places]
    unseen = unseen_offsets(twin, signals, sizes)
    honest = {x: twin.read(x, truth=True) for x in twin.estimator.signals}
    added = twin.stealthy_offsets({"errors": [{"bus": "site2", "angle_deg": 0.02}]}, honest)
    offsets = np.array([added.get(x, 0) for x in signals]) / sizes
    assert np.abs(unseen @ offsets - offsets).max() < 0.05 * np.abs(offsets).max()
    lone = np.eye(28)[signals.index("pcc.v_v")]
    assert np.linalg.norm(unseen @ lone) < 0.5


def test_scores_are_the_sums_of_an_episodes_rewards():
    options, totals = {"overrides": {"duration_s": 0.3, "events": []}, "opponent": "rule"}, []
    env = gymnasium.make("gridtwin/Defend-v0", **options).unwrapped
    for seed in (7, 8, 9):
        env.reset(seed=seed)
        totals.append(sum(env.step(env.scripted_action("rule"))[1] for _ in range(15)))
    scores = evaluate("rule", "defend", 3, 7, **options)
    expected = {"mean": np.mean(totals), "error": np.std(totals, ddof=1) / 3**0.5}
    assert scores["return"] == pytest.approx(expected)
    assert scores["endings"] == {"time is up": 3}


def test_every_seed_is_played_once_where_episodes_outnumber_lanes(monkeypatch):
    whole = evaluate("rule", "diagnose", 9)
    monkeypatch.setattr("gridtwin.agents.evaluation.episodes._MOST_LANES", 4)
    assert evaluate("rule", "diagnose", 9)["return"] == pytest.approx(whole["return"])
    assert len(whole["endings"]) == 2


@pytest.mark.parametrize("task", ["storage", "diagnose", "attack", "defend"])
def test_every_task_trains_and_its_policy_plays_as_trained(task):
    policy = train(task, overrides=None if task == "diagnose" else SHORT, **TINY)
    assert sum(evaluate(policy, episodes=3)["endings"].values()) == 3


def test_a_diagnoser_starts_from_the_rule_and_not_from_wild_guesses():
    seen = gymnasium.make_vec("gridtwin/Diagnose-v0", 8).reset(seed=0)[0]
    for steps, waits in ((0, False), (640, True)):
        policy = train("diagnose", **TINY | {"steps": 640, "imitation": steps})
        assert (np.mean(policy.predict(seen)[0] == 0) > 0.5) == waits


def test_a_controller_is_trained_evaluated_run_and_tested_from_the_command_line(tmp_path):
    policy, scenario = tmp_path / "mine.policy", tmp_path / "mine.yaml"
    settings = {"lanes": 4, "batch": 16, "interval_s": 0.01, "duration_s": 0.1, "events": "[]"}
    words = [x for key, value in settings.items() for x in ("--set", f"{key}={value}")]
    result = cli(
        "agent", "train", "control", "-a", "SAC", "--steps", 64, "-o", policy, *words, "--json"
    )
    assert result["steps"] == 64
    assert list((tmp_path / "mine.training").glob("events.out.tfevents*"))
    scores = cli("agent", "evaluate", policy, "-n", 3, "--json")["scores"]
    assert list(scores) == [str(policy), "rule", "idle"]
    scenario.write_text(
        "extends: island_control\nduration_s: 0.1\nevents: []\nagents: {controller: mine.policy}\n"
        "expect: [{signal: pcc.f_hz, near: 50, within: 2}]"
    )
    assert "The controller was mine.policy." in cli("run", scenario)
    alone = gridtwin.simulate(scenario, overrides={"agents": None})
    assert abs(gridtwin.simulate(scenario).read("inv1.p_w") - alone.read("inv1.p_w")).max() > 100


def test_a_suite_plays_the_scenarios_agents(tmp_path):
    sunk = {"signal": "pcc.v_v", "truth": True, "from_s": 0.9, "max": 395}
    for name, expected in (("rule", 0), ("idle", 1)):
        scenario = island(1, attacker=name) | {"expect": [sunk], "seeds": 2}
        (path := tmp_path / f"{name}.yaml").write_text(json.dumps(scenario))
        assert CliRunner().invoke(app, ["test", str(path)]).exit_code == expected


@pytest.mark.parametrize(
    ("start", "agents", "message"),
    [
        (gridtwin.Twin, {"attacker": "rule"}, "agents: play only in"),
        (gridtwin.simulate, {"attacker": "atacker"}, "agents.attacker: .* mean 'attacker'"),
        (gridtwin.simulate, {"attacker": "gone.policy"}, "neither a file"),
        (gridtwin.simulate, {"attacker": "defender"}, "cannot play attacker_0"),
        (gridtwin.simulate, {"controller": "attacker"}, "not of Attack-v0"),
        (gridtwin.simulate, {"controller": "rule", "defender": "rule"}, "beside the defender"),
        (envs.ControlEnv, {"attacker": "rule"}, "has no role in Control-v0"),
    ],
)
def test_agents_that_cannot_play_are_refused(start, agents, message):
    with pytest.raises(gridtwin.InputError, match=message):
        start(island(0.1, **agents))
