"""The search against the duel's defenders, their training against it, rankings and exports."""

import json
import subprocess
import sys
from pathlib import Path

import minari
import numpy as np
import pytest

import gridtwin
from gridtwin.agents import Policy, attack, evaluate, load_policy, rank, to_minari, to_onnx
from gridtwin.agents.evaluation.duel import Defence
from gridtwin.diagnosis.core.graph import session_of
from gridtwin.envs.policies.policy import PolicyHeader

SHORT = {"duration_s": 0.6, "events": []}
SETTINGS = "--set", "duration_s=0.6", "--set", "events=[]"
UNTRAINED = {"training": {}, "seed": 0, "steps": 0}


def as_json(cli, *words):
    code, printed, errors = cli(*words, "--json")
    assert code == 0, errors
    return json.loads(printed)


@pytest.mark.parametrize("task", ["Defend-v0", "Defend-v1"])
def test_a_program_does_the_same_harm_in_a_population_and_as_a_policy(task):
    rng, defence = np.random.default_rng(1), Defence(task, "idle", lanes=8, overrides=SHORT)
    attacks = [
        x._replace(reaction=rng.uniform(-0.3, 0.3, defence.reaction_size))
        for x in defence.programs.varied(rng, 5)
    ]
    harms = defence.harm(attacks, np.array([3, 4]))
    policy = defence.programs.policy(attacks[worst := harms.sum(axis=1).argmax()], UNTRAINED)
    scores = evaluate("idle", task, 2, 3, opponent=policy, overrides=SHORT)
    error = -scores["reward_frequency"]["mean"] - scores["reward_voltage"]["mean"]
    assert error == pytest.approx(harms[worst].mean(), rel=1e-4)
    assert error > 2 * defence.unattacked(np.array([3, 4])).mean()


def test_a_short_search_breaks_a_majority_vote_and_not_the_shipped_defender():
    vote, shipped = (attack(x, "Defend-v1", 16, search=96) for x in ("vote", "defender_v1"))
    assert vote["attacked"]["mean"] > 20 * vote["unattacked"]["mean"]
    assert shipped["attacked"]["mean"] < 0.1 * vote["attacked"]["mean"]
    assert shipped["unattacked"]["mean"] < 1.05 * vote["unattacked"]["mean"]


def test_both_sides_train_from_the_command_line_and_move_with_their_folder(cli):
    Path("old").mkdir()
    tiny = [
        x for key in ("rounds=1", "search=24", "batches=150", "episodes=4") for x in ("--set", key)
    ]
    result = as_json(cli, "agent", "train", "duel", "-o", "old/my.policy", *tiny, *SETTINGS)
    assert set(result["exploitability"]) == {"attacker", "defender"}
    Path("old").rename("new")
    found = as_json(cli, "agent", "evaluate", "new/my.attacker.policy", "-n", 4, "--search", 8)
    played = found["scores"]["new/my.attacker.policy"]["return"]["mean"]
    assert played == pytest.approx(result["attacks"]["policy"]["mean"], rel=1e-3)
    assert found["strongest_attack"]["rivals"]["new/my.attacker.policy"]["mean"] == pytest.approx(
        played
    )
    defended, bare = (
        evaluate(x, "Defend-v1", 8, opponent="bias", overrides=SHORT)["mean_error_hz"]["mean"]
        for x in ("new/my.defender.policy", "idle")
    )
    assert defended < 0.5 * bare


def linear(seed, bias, task="Control-v0", **about):
    env = gridtwin.envs.TaskEnv(task, **about)
    seen, acts = len(env.observation_names), len(env.action_names)
    header = PolicyHeader(
        algorithm="ppo",
        action_shape=[acts],
        about={"task": task, **about},
        **UNTRAINED | {"seed": seed},
    )
    arrays = {"mean": np.zeros(seen), "deviation": np.ones(seen), "weight0": np.zeros((acts, seen))}
    return Policy(
        header,
        arrays
        | {"bias0": np.tile([bias, 0], acts // 2), "low": -np.ones(acts), "high": np.ones(acts)},
    )


def test_training_seeds_share_a_row_with_students_interval():
    short = {"overrides": {"duration_s": 0.02, "events": []}}
    policies = {f"p{k}": linear(k, bias, **short) for k, bias in enumerate((-0.9, -0.8, -0.6))}
    rows = rank(policies, episodes=2, search=200)["ranking"]
    assert [x["return"]["mean"] for x in rows] == sorted(
        (x["return"]["mean"] for x in rows), reverse=True
    )
    (row,) = (x for x in rows if x["name"] not in ("rule", "idle", "the best constant"))
    each = [
        evaluate(x, None, 2, 1_000_000 + 2 * k)["return"]["mean"]
        for k, x in enumerate(policies.values())
    ]
    reach = 4.303 * np.std(each, ddof=1) / 3**0.5  # Student's t for two degrees of freedom
    assert (len(rows), row["name"], row["seeds"]) == (4, "p0, p1, p2", 3)
    assert row["return"]["interval"] == pytest.approx(
        np.mean(each) + np.array([-reach, reach]), rel=1e-3
    )
    with pytest.raises(gridtwin.InputError, match="one task can be ranked"):
        rank(policies | {"other": load_policy("attacker")})


def test_the_benchmark_ranks_a_defender_beside_cut_links_and_the_shadow(cli):
    words = "benchmark", "defender_v1", "--episodes", 2, "--search", 4, "-o", "ranking.html"
    rows = {
        x["name"]: x
        for x in as_json(cli, *words, "--set", "duration_s=0.4", "--set", "events=[]")["ranking"]
    }
    assert {"defender_v1", "cut links", "always the shadow", "no defence"} < set(rows)
    assert rows["cut links"]["error"]["mean"] == pytest.approx(
        rows["cut links"]["unattacked"]["mean"]
    )
    assert rows["no defence"]["error"]["mean"] > rows["cut links"]["error"]["mean"]
    assert "always the shadow" in Path("ranking.html").read_text()


def random_policy(algorithm, choices=(), **more):
    rng, width = np.random.default_rng(0), sum(choices) or 2
    header = PolicyHeader(
        algorithm=algorithm, choices=choices, action_shape=[len(choices) or 2], **UNTRAINED
    )
    shapes = {"mean": 3, "weight0": (5, 3), "bias0": 5, "weight1": (width, 5), "bias1": width}
    arrays = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    return Policy(header, arrays | {"deviation": np.full(3, 0.3)} | more)


BOUNDS = {"low": np.array([-2.0, 0]), "high": np.array([3.0, 1])}


@pytest.mark.parametrize(
    "policy",
    [
        *("attacker", "attacker_v1", "defender_v1"),
        random_policy("sac", **BOUNDS),
        random_policy("ppo", **BOUNDS),
        random_policy("ppo", [2, 4, 3]),
    ],
)
def test_onnx_runtime_acts_as_the_policy_does(policy):
    policy = load_policy(policy) if isinstance(policy, str) else policy
    seen = np.random.default_rng(1).normal(size=(40, len(policy.arrays["mean"]))).astype(np.float32)
    (actions,) = session_of(to_onnx(policy)).run(["action"], {"observation": seen})
    np.testing.assert_allclose(actions, policy.predict(seen)[0], atol=1e-4)


def test_the_command_writes_onnx_that_names_its_entries(cli):
    assert cli("export", "defender_v1")[0] == 0
    about = session_of(Path("defender_v1.onnx").read_bytes()).get_modelmeta().custom_metadata_map
    assert json.loads(about["action_names"])[-2:] == ["watermark", "probe"]


def test_minari_reads_the_episodes_and_makes_an_environment_that_repeats_them(cli, monkeypatch):
    words = "export", "defender_v1", "--minari", "defence-v0", "-n", 3, "--seed", 5
    assert as_json(cli, *words, "--opponent", "replay")["episodes"] == 3
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path.cwd()))
    dataset = minari.load_dataset("defence-v0")
    env, episode = dataset.recover_environment(), dataset[2]
    assert len({len(x) for x in dataset}) > 1 and dataset.total_steps == sum(map(len, dataset))
    seen = [env.reset(seed=next(iter(dataset.storage.get_episode_metadata([2])))["seed"])[0]]
    observations, rewards, terminations, *_ = zip(*map(env.step, episode.actions), strict=True)
    np.testing.assert_allclose([*seen, *observations], episode.observations, atol=1e-3)
    np.testing.assert_allclose(rewards, episode.rewards, atol=1e-6)
    assert list(terminations) == episode.terminations.tolist() and terminations[-1]
    for folder, cause in (("defence-v0", "needs a new name"), ("plain", "with a version")):
        with pytest.raises(gridtwin.InputError, match=cause):
            to_minari("idle", Path(folder), "control")


def test_shipped_policies_play_without_torch():
    scenario = {"extends": "island_stakes", "expect": [], **SHORT}
    scenario["agents"] = {"attacker": "attacker_v1", "defender": "defender_v1"}
    program = (
        "import sys, gridtwin, gridtwin.cli.handlers.agent\n"
        f"gridtwin.simulate({scenario})\n"
        f"gridtwin.agents.evaluate('defender', episodes=1, overrides={SHORT})\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
