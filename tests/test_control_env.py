"""gridtwin/Control-v0."""

import copy
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import two_buses, with_inverter

import gridtwin


def make(**options):
    return gymnasium.make("gridtwin.envs:gridtwin/Control-v0", **options)


def episode(env, policy, seed):
    observations, total, is_over = [env.reset(seed=seed)[0]], 0.0, False
    while not is_over:
        observation, reward, terminated, truncated, info = env.step(policy(observations[-1]))
        assert reward == sum(info.values())
        observations.append(observation)
        total, is_over = total + reward, terminated or truncated
    return np.array(observations), total


def test_both_checkers_pass_without_warnings():
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    with warnings.catch_warnings(action="error"):
        check_env(make().unwrapped)
        check_for_sb3(make().unwrapped)


def test_an_episode_is_fixed_by_its_seed_and_lasts_the_scenario():
    env = make(interval_s=0.01)
    first, second, other = (episode(env, lambda _: np.full(8, 0.3), seed)[0] for seed in (1, 1, 2))
    assert len(first) == 101
    assert np.array_equal(first, second)
    assert not np.allclose(first, other)


def test_an_integral_controller_tracks_the_target_and_beats_a_constant():
    env, share = make(interval_s=5e-3, overrides={"duration_s": 2}), [0.5]
    p, target = (env.unwrapped.observation_names.index(name) for name in ("pcc.p_w", "target.p_w"))

    def integrate(observation):
        share[0] += 0.03 * (observation[p] - observation[target])
        return np.array([share[0], 0] * 4, np.float32)

    observations, tracking = episode(env, integrate, seed=0)
    assert np.abs(observations[-50:, p] - observations[-1, target]).mean() < 0.005
    assert tracking > 0.5 * episode(env, lambda _: np.array([0.5, 0] * 4), seed=0)[1]


def test_observations_are_what_was_received_and_rewards_are_true():
    frozen = {"attacks": [{"type": "replacement", "sensor": "pcc"}], "duration_s": 0.2}
    env = make(overrides=frozen)
    (low, low_total), (high, high_total) = (
        episode(env, lambda _, a=a: np.full(8, a), 0) for a in (0, 0.6)
    )
    assert np.array_equal(low, high)
    assert low_total != pytest.approx(high_total, rel=0.05)


def test_observations_stay_in_their_space_through_a_fault_on_a_users_network():
    fault = {"type": "short_circuit", "at_s": 0.02, "bus": 1, "r_ohm": 0}
    scenario = with_inverter(two_buses(km=0.1), [fault], 0.1) | {"sensors": []}
    env = make(scenario=scenario)
    observations, _ = episode(env, lambda _: np.array([5.0, -5.0]), 0)
    assert np.abs(observations).max() == 10
    assert all(observation in env.observation_space for observation in observations)


def test_a_copy_continues_like_the_original():
    env = make().unwrapped
    env.reset(seed=0)
    env.step(np.ones(8))
    twin = copy.deepcopy(env)
    assert np.array_equal(twin.step(np.zeros(8))[0], env.step(np.zeros(8))[0])


@pytest.mark.parametrize("action", [np.zeros(3), np.full(8, np.nan), np.zeros((1, 8))])
def test_a_bad_action_is_refused(action):
    env = make().unwrapped
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(action)
    env.reset()
    with pytest.raises(gridtwin.InputError, match="8 finite numbers"):
        env.step(action)
