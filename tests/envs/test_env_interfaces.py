"""The four adapters: their libraries' own checks, and that they are one environment."""

import copy
import gc
import pickle
import tracemalloc
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gridtwin
from gridtwin import envs

TASKS = [kind.name for kind in envs.TASKS.built_in() if not kind.is_game]
GAMES = [kind.name for kind in envs.TASKS.built_in() if kind.is_game]

# Short episodes in which something still happens.
STEP = {"type": "load_step", "at_s": {"uniform": [0.005, 0.03]}, "scale": 0.8}
NEW_POWER = {"type": "setpoint", "at_s": 0.1, "inverter": "converter", "p_w": 300e3}
SHORT = {
    "Control-v0": {"duration_s": 0.04, "events": [STEP]},
    "Storage-v0": {"duration_s": 0.6, "events": [NEW_POWER]},
    "Diagnose-v0": {},
    "Attack-v0": {"duration_s": 0.2, "events": [STEP]},
    "Defend-v0": {"duration_s": 0.2, "events": [STEP]},
}
SHORT |= {"cooperative": SHORT["Control-v0"], "duel": SHORT["Attack-v0"]}
SHORT |= {x: {"duration_s": 0.6, "events": [STEP]} for x in ("Attack-v1", "Defend-v1", "duel-v1")}


def make(task, **options):
    return gymnasium.make(f"gridtwin.envs:gridtwin/{task}", overrides=SHORT[task], **options)


def make_vec(task, lanes, **options):
    return gymnasium.make_vec(f"gridtwin/{task}", lanes, overrides=SHORT[task], **options)


def make_game(name, **options):
    return envs.parallel_env(name, overrides=SHORT[name], **options)


def some_actions(space, rng):
    """Mostly `wait` where that is an action, so that episodes differ in length."""
    if isinstance(space, gymnasium.spaces.Box):
        return rng.uniform(-0.6, 0.6, space.shape).astype(np.float32)
    return rng.integers(25, size=space.shape) * (rng.random(space.shape) < 0.1)


def held_keys(info):
    return {key for key in info if np.any(info.get(f"_{key.removeprefix('_')}", True))}


def assert_same(first, second, mask=None):
    """Lanes and single runs round differently, by far less than any sensor's noise."""
    if isinstance(first, dict):
        assert held_keys(first) == held_keys(second)
        for key in held_keys(first):
            assert_same(first[key], second[key], first.get(f"_{key}"))
    elif isinstance(first, tuple | list):
        for a, b in zip(first, second, strict=True):
            assert_same(a, b)
    elif mask is not None:
        assert_same(list(first[mask]), list(second[mask]))
    elif isinstance(first, str):
        assert first == second
    else:
        assert_allclose(first, second, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("task", TASKS)
def test_gymnasium_and_sb3_checkers_pass_without_warnings(task):
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", ".*is out of date")  # which it says of any older version
        check_env(make(task).unwrapped)
        check_for_sb3(make(task).unwrapped)


@pytest.mark.parametrize("name", GAMES)
def test_pettingzoo_checks_pass_without_warnings(name):
    from pettingzoo import test

    def aec():
        return envs.aec_env(name, overrides=SHORT[name])

    with warnings.catch_warnings(action="error"):
        if name == "duel-v1":  # whose two sides observe and do different things
            warnings.filterwarnings("ignore", "Agents have different|Observations? .*different")
        test.parallel_api_test(make_game(name), 100)
        test.parallel_seed_test(lambda: make_game(name), 100)
        test.api_test(aec(), 100)
        test.seed_test(aec, 100)
        test.state_test(aec(), make_game(name), 100)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("task", TASKS)
def test_lanes_equal_gymnasiums_own_vector_of_single_environments(task, mode):
    native = make_vec(task, 3, autoreset_mode=mode, workers=2)
    plain = make_vec(task, 3, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode})
    assert isinstance(native, envs.TaskVectorEnv)
    assert_same(plain.reset(seed=7), native.reset(seed=7))
    rng, episodes = np.random.default_rng(0), 0
    while episodes < 7:
        actions = some_actions(native.action_space, rng)
        assert_same(expected := plain.step(actions), native.step(actions))
        episodes += (ended := expected[2] | expected[3]).sum()
        if mode is AutoresetMode.DISABLED and ended.any():
            with pytest.raises(ResetNeeded, match="reset_mask"):
                native.step(actions)
            assert_same(*(env.reset(options={"reset_mask": ended}) for env in (plain, native)))


@pytest.mark.parametrize("task", TASKS)
def test_sb3_lanes_equal_its_own_vector_of_single_environments(task):
    from stable_baselines3.common.vec_env import DummyVecEnv

    native = envs.sb3_env(f"gridtwin/{task}", 3, overrides=SHORT[task])
    plain, rng, episodes = DummyVecEnv([lambda: make(task)] * 3), np.random.default_rng(0), 0
    for env in (native, plain):
        env.seed(7)
    assert_same(plain.reset(), native.reset())
    while episodes < 7:
        actions = np.array([some_actions(native.action_space, rng) for _ in range(3)])
        assert_same(expected := plain.step(actions), native.step(actions))
        assert plain.reset_infos == native.reset_infos
        episodes += expected[2].sum()


def test_threads_change_nothing():
    results = []
    for workers in (1, 3):
        env = make_vec("Control-v0", 40, workers=workers)
        env.reset(seed=0)
        results.append([env.step(env.scripted_action())[:4] for _ in range(90)])
    assert data_equivalence(*results, exact=True)


def test_lanes_may_differ_in_circuit_length_and_sensor_delay():
    fault = {"type": "short_circuit", "at_s": 0.01, "line": {"choice": [0, 1, 2]}, "r_ohm": 1}
    overrides = {
        "duration_s": {"choice": [0.02, 0.05]},
        "events": {"choice": [[], [fault]]},
        "sensors.pcc.delay_s": {"uniform": [0, 0.01]},
    }
    options = {"scenario": "four_inverters", "overrides": overrides, "interval_s": 0.005}
    native, plain = (
        gymnasium.make_vec("gridtwin/Control-v0", 5, mode, **options) for mode in (None, "sync")
    )
    assert_same(plain.reset(seed=0), native.reset(seed=0))
    for _ in range(80):
        actions = native.scripted_action()
        assert_same(plain.step(actions), native.step(actions))


@pytest.mark.parametrize(
    ("task", "agent"), [("Attack-v0", "attacker_0"), ("Defend-v0", "defender_0")]
)
def test_one_side_of_the_duel_is_the_single_environment(task, agent):
    game, single, rng = make_game("duel"), make(task, opponent="rule"), np.random.default_rng(0)
    for seed in (3, None):
        assert np.array_equal(game.reset(seed=seed)[0][agent], single.reset(seed=seed)[0])
        while game.agents:
            action = some_actions(single.action_space, rng)
            result = game.step(game.scripted_actions("rule") | {agent: action})
            assert data_equivalence(tuple(x[agent] for x in result), single.step(action), True)


def test_the_cooperative_game_is_control_cut_up_by_inverter():
    game, single, rng = make_game("cooperative"), make("Control-v0"), np.random.default_rng(0)
    game.reset(seed=3), single.reset(seed=3)
    assert game.observation_names["inverter_1"] == [
        f"inv2.{x}" for x in ("v_v", "p_w", "q_var", "f_hz")
    ]
    while game.agents:
        action = some_actions(single.action_space, rng)
        observations, rewards, *_ = game.step(
            dict(zip(game.agents, action.reshape(4, 2), strict=True))
        )
        observation, reward, *_ = single.step(action)
        whole = dict(zip(single.unwrapped.observation_names, observation, strict=True))
        for agent, names in game.observation_names.items():
            assert observations[agent].tolist() == [whole[name] for name in names]
            assert rewards[agent] == reward


def test_a_frozen_policy_can_play_an_agent():
    from stable_baselines3 import PPO

    model = PPO("MlpPolicy", envs.sb3_env("Attack-v0", overrides=SHORT["duel"]), seed=0)
    game, frozen = make_game("duel"), make_game("duel", players={"attacker": model})
    function = make("Defend-v0", opponent=lambda x: model.predict(x, deterministic=True)[0])
    observations = game.reset(seed=0)[0]
    frozen.reset(seed=0), function.reset(seed=0)
    assert frozen.agents == ["defender_0"]
    while game.agents:
        actions = {"defender_0": np.zeros(28)}
        push = model.predict(observations["attacker_0"], deterministic=True)[0]
        observations = game.step(actions | {"attacker_0": push})[0]
        assert_same(observations["defender_0"], frozen.step(actions)[0]["defender_0"])
        assert_same(observations["defender_0"], function.step(np.zeros(28))[0])
    assert push.any()


@settings(max_examples=8)
@given(st.sampled_from(list(TASKS)), st.integers(0, 2**40), st.integers(0, 4))
def test_a_fork_has_the_real_future_and_leaves_no_trace(task, seed, forked_at):
    def play(env, steps, salt):
        rng, results = np.random.default_rng(salt), []
        for _ in range(steps):
            results.append(env.step(some_actions(env.action_space, rng)))
            if results[-1][2] or results[-1][3]:
                results.append(env.reset())
        return results

    env, untouched = make(task).unwrapped, make(task).unwrapped
    for one in (env, untouched):
        one.reset(seed=seed), play(one, forked_at, 0)
    play(env.fork(), 45, salt=1)
    copies = env.fork(), copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    future = play(untouched, 45, salt=2)
    for one in (*copies, env):
        assert data_equivalence(play(one, 45, salt=2), future, exact=True)


def test_vector_and_game_forks_have_the_real_future():
    vector, game = make_vec("Defend-v0", 9), make_game("duel")
    for env, act in ((vector, "scripted_action"), (game, "scripted_actions")):
        env.reset(seed=0)
        env.step(getattr(env, act)())
        futures = [[x.step(getattr(x, act)()) for _ in range(9)] for x in (env.fork(), env)]
        assert data_equivalence(*futures, exact=True)


def test_an_episode_depends_on_its_seed_alone():
    def episode(env, seed):
        first, info = env.reset(seed=seed)
        return info["seed"], first, [env.step(np.full(8, 0.3)) for _ in range(40)]

    env = make("Control-v0")
    for played in [episode(env, seed) for seed in (1, 2, 3, None, None)]:
        assert data_equivalence(played, episode(make("Control-v0"), played[0]), exact=True)
    assert not np.allclose(episode(env, 1)[1], episode(env, 2)[1])


def test_environments_work_in_spawned_processes():
    options = {"vectorization_mode": "async", "vector_kwargs": {"context": "spawn"}}
    spawned, native = make_vec("Control-v0", 1, **options), make_vec("Control-v0", 1)
    assert_same(spawned.reset(seed=0), native.reset(seed=0))
    assert_same(*(env.step(np.zeros((1, 8))) for env in (spawned, native)))
    spawned.close()


@pytest.mark.parametrize("name", GAMES)
def test_games_work_under_supersuit(name):
    import supersuit

    padded = supersuit.pad_observations_v0(supersuit.pad_action_space_v0(make_game(name)))
    stacked = supersuit.frame_stack_v1(padded, 2)
    env = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(stacked), 2)
    env.reset(seed=0)
    endings = [env.step(np.zeros((env.num_envs, *env.action_space.shape)))[3] for _ in range(45)]
    assert np.any(endings, axis=0).all()


def test_memory_stays_flat_over_episodes():
    env = gymnasium.make("gridtwin/Control-v0", overrides={"duration_s": 0.002, "events": []})

    def held_after(episodes):
        for _ in range(episodes):
            env.reset()
            env.step(np.zeros(8))
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    env.reset(seed=0)
    tracemalloc.start()
    before, after = held_after(192), held_after(384)
    tracemalloc.stop()
    assert after - before < 20 * 384  # bytes


BAD = [
    np.zeros(3),
    np.full(8, np.nan),
    [np.inf] * 8,
    np.zeros((1, 8)),
    0.5,
    None,
    ["a"] * 8,
    [[1], 2],
]


@pytest.mark.parametrize("action", BAD)
def test_a_bad_action_is_refused_and_changes_nothing(action):
    env = make("Control-v0").unwrapped
    with pytest.raises(ResetNeeded):
        env.step(action)
    env.reset()
    fork = env.fork()
    with pytest.raises(gridtwin.InputError, match="8 finite numbers"):
        env.step(action)
    assert np.array_equal(env.step(np.ones(8))[0], fork.step(np.ones(8))[0])


def test_every_face_refuses_bad_actions_and_steps_out_of_turn():
    nan = np.full(28, np.nan)
    adapters = [
        (make("Diagnose-v0").unwrapped, [25, -1, 1.5, np.nan, [1]], "from 0 to 24"),
        (make_vec("Attack-v0", 3), [nan, np.zeros((2, 28)), [nan] * 3], "28 finite numbers"),
        (envs.sb3_env("Attack-v0", 3), [np.zeros(28), np.array([nan] * 3)], "28 finite numbers"),
        (
            make_game("duel"),
            [{}, nan, {"attacker_0": np.zeros(28), "defender_0": nan}],
            "defender_0",
        ),
    ]
    for env, actions, message in adapters:
        with pytest.raises(ResetNeeded):
            env.step(actions[0])
        env.reset()
        for action in actions:
            with pytest.raises(gridtwin.InputError, match=message):
                env.step(action)
    env = adapters[0][0]
    assert env.step(1)[2]
    with pytest.raises(ResetNeeded, match="ended"):
        env.step(0)


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("Control-v0", {"intervals_s": 1}, "did you mean 'interval_s'"),
        ("Control-v0", {"interval_s": 1e-6}, "must lie between"),
        ("Control-v0", {"budget_pu": 0.1}, "belongs to another task"),
        ("Control-v0", {"weights": {"frequncy": 1}}, "did you mean 'reward_frequency'"),
        ("Control-v0", {"observations": ["truth*"]}, "nothing is 'truth"),
        ("Control-v0", {"opponent": "rule"}, "has no opponent"),
        ("Control-v0", {"verdicts": True}, "needs an observer"),
        ("Control-v0", {"sensor": "nowhere"}, "no sensor is named"),
        ("Attack-v0", {"links": ["pc"]}, "did you mean 'pcc'"),
        ("Attack-v0", {"opponent": "rules"}, "did you mean 'rule'"),
        ("Storage-v0", {"scenario": "four_inverters"}, "with a store"),
    ],
)
def test_bad_options_are_named(task, options, message):
    with pytest.raises(gridtwin.InputError, match=message):
        gymnasium.make(f"gridtwin/{task}", **options)
