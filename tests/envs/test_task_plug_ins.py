"""A user's own task works wherever a built-in one does."""

import json
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose

import gridtwin
from gridtwin import envs
from gridtwin.agents import evaluate
from gridtwin.twin.core import code, registry

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugins" / "voltage_restoration.py"
NAME = "VoltageRestoration-v0"
SHORT = {"duration_s": 0.1, "events": []}


@pytest.fixture(autouse=True)
def _forgetting_plug_ins(monkeypatch):
    monkeypatch.setattr(envs.TASKS, "_kinds", dict(envs.TASKS._kinds))
    monkeypatch.setattr(registry, "_registrations", dict(registry._registrations))
    monkeypatch.setattr(code, "_sources", {})
    known = set(gymnasium.registry)
    yield
    for name in set(gymnasium.registry) - known:
        if gymnasium.registry[name].kwargs.get("task"):
            del gymnasium.registry[name]


@pytest.fixture
def kind():
    gridtwin.load_code(EXAMPLE)
    return envs.TASKS.find(NAME)


def test_the_example_is_short_and_its_rule_restores_the_voltage():
    assert len(EXAMPLE.read_text().splitlines()) < 100
    idle, rule = (evaluate(x, "voltagerestoration", 8, code=EXAMPLE) for x in ("idle", "rule"))
    assert rule["mean_error_pu"]["mean"] < 0.5 * idle["mean_error_pu"]["mean"]
    # The task's own term agrees with the error that the core measures, over 100 steps.
    assert rule["reward_voltage"]["mean"] == pytest.approx(-1000 * rule["mean_error_pu"]["mean"])


def test_every_interface_plays_the_same_episode(kind):
    single = gymnasium.make(f"gridtwin/{NAME}", overrides=SHORT).unwrapped
    check_env(single)
    vector = gymnasium.make_vec(f"gridtwin/{NAME}", 2, overrides=SHORT)
    sb3, game = envs.sb3_env(kind, 2, overrides=SHORT), envs.parallel_env(kind, overrides=SHORT)
    for env in (single, vector, game):
        env.reset(seed=4)
    sb3.seed(4)
    sb3.reset()
    fork, action = single.fork(), np.full(4, 0.2, np.float32)
    expected, both = single.step(action)[0], np.stack([action, action])
    assert np.array_equal(fork.step(action)[0], expected)
    assert np.array_equal(game.step({"regulator": action})[0]["regulator"], expected)
    assert_allclose(vector.step(both)[0][0], expected, atol=1e-6)
    assert_allclose(sb3.step(both)[0][0], expected, atol=1e-6)


def test_a_class_needs_no_registration_and_can_end_its_episodes(kind):
    class Brief(kind):
        name, agent_name, pictured = "Brief-v0", "other", ("q_var",)

        def judge(self):
            super().judge()
            self.terminate(self.table.values[:, self.effort] > 0.01)

    env = envs.TaskEnv(Brief, overrides=SHORT, render_mode="rgb_array")
    env.reset(seed=0)
    assert not env.step(np.zeros(4))[2]
    _, _, terminated, _, info = env.step(np.full(4, 0.2))
    assert (terminated, info["reason"], info["reward_blackout"]) == (True, "ended by the task", -45)
    assert env.render().shape == (480, 800, 3)
    assert envs.TASKS.get("Brief-v0") is None


def test_a_spawned_subprocess_plays_a_task_from_a_file(kind):
    options = {"vectorization_mode": "async", "vector_kwargs": {"context": "spawn"}}
    lanes = gymnasium.make_vec(f"gridtwin/{NAME}", 1, overrides=SHORT, **options)
    try:
        seen = lanes.reset(seed=2)[0][0]
    finally:
        lanes.close()
    assert np.array_equal(seen, envs.TaskEnv(kind, overrides=SHORT).reset(seed=2)[0])


def test_the_commands_train_and_evaluate_it_and_a_scenario_plays_the_policy(cli):
    short = ["--set", "duration_s=0.1", "--set", "events=[]", "--code", EXAMPLE, "--json"]
    status, out, _ = cli("agent", "train", NAME, "--steps", 32, "--set", "rollout=2", *short)
    assert (status, json.loads(out)["training"]["lanes"]) == (0, 16)
    judging = ["agent", "evaluate", policy := "voltagerestoration.policy", "-n", 2, *short]
    here, there = (json.loads(cli(*judging, "--workers", n)[1])["scores"] for n in (1, 2))
    assert here == there

    run = gridtwin.simulate({"extends": "island_control", "agents": {"controller": policy}} | SHORT)
    env, trained = envs.TaskEnv(NAME, overrides=SHORT), gridtwin.agents.load_policy(policy)
    seen, is_over = env.reset(seed=0)[0], False
    while not is_over:
        seen, _, _, is_over, _ = env.step(trained.predict(seen)[0])
    assert_allclose(run.read("inv1.q_var"), env.recording().read("inv1.q_var"))


def test_a_script_of_its_own_chooses_the_task_and_a_shared_one_does_not(kind):
    scenario = {"extends": "island_control"} | SHORT

    def q_var(script):
        return gridtwin.simulate(scenario | {"agents": {"controller": script}}).read("inv1.q_var")

    @gridtwin.register_task
    class Absorbing(kind):
        name, scripts = "Absorbing-v0", ("rule", "absorb")

        def script(self, name, units):
            return np.tile([-0.5, 0, 0, 0], (len(units), 1))

    assert q_var("absorb")[-1] < q_var("rule")[-1] - 10e3


def test_an_installed_plug_in_has_its_gymnasium_id(tmp_path):
    (tmp_path / "mine.py").write_text(EXAMPLE.read_text())
    (about := tmp_path / "mine-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[gridtwin.plugins]\nmine = mine\n")
    program = f"import gymnasium, gridtwin.envs; gymnasium.spec('gridtwin/{NAME}')"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "Control-v0"}, "a built-in task is named 'control'"),
        ({"name": "Storage-v1"}, "a built-in task is named 'storage'"),
        ({"name": "Mask-v0"}, "a built-in task is named 'mask'"),
        ({"name": "my task"}, "a word such as"),
        ({"roles": ("controler",)}, "no role 'controler'.* mean 'controller'"),
    ],
)
def test_a_task_that_cannot_be_registered_is_refused(kind, changes, message):
    with pytest.raises(gridtwin.InputError, match=message):
        gridtwin.register_task(type("Mine", (kind,), changes | {"__module__": __name__}))


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (NAME, "no task is named .*--code"),
        ("duel", "make it with parallel_env"),
        (dict, "a subclass of Task"),
        (envs.Task, "needs name, default_scenario, default_interval_s, begin"),
    ],
)
def test_what_is_no_single_agent_task_is_refused(task, message):
    with pytest.raises(gridtwin.InputError, match=message):
        envs.TaskEnv(task)
