import json
import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import safetensors.numpy
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from stable_baselines3.common.vec_env import DummyVecEnv
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gridtwin.agents import Training, learn, load_policy
from gridtwin.agents.training import learning
from gridtwin.agents.training.checkpoints import state_of
from gridtwin.envs.policies.array_file import read_arrays
from gridtwin.envs.policies.policy import PolicyHeader
from gridtwin.twin.core.errors import InputError

WIDE = Box(-2.0, 3.0, (2,), np.float32)
SMALL = {"steps": 128, "rollout": 8, "batch": 16, "epochs": 1, "layers": [8], "memory": 1000}


class Echo(gymnasium.Env):
    """Pays for repeating what it shows, which is far from normalised."""

    observation_space = Box(0.0, 200.0, (2,), np.float32)

    def __init__(self, action_space):
        self.action_space = action_space

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.wanted = self.np_random.uniform(-1, 1, 2)
        return np.float32(100 + 30 * self.wanted), {}

    def step(self, action):
        return np.float32([100, 100]), -np.abs(action - self.wanted).sum(), True, False, {}


def echoes(space=WIDE):
    return DummyVecEnv([lambda: Echo(space)] * 4)


@pytest.fixture
def learners(monkeypatch):
    made, make = [], learning._learner
    monkeypatch.setattr(learning, "_learner", lambda *x: made.append(make(*x)) or made[-1])
    return made


@pytest.mark.parametrize(
    ("algorithm", "space"),
    [("ppo", WIDE), ("sac", WIDE), ("ppo", Discrete(3)), ("ppo", MultiDiscrete([2, 3]))],
)
def test_a_saved_policy_acts_as_the_learner_did(algorithm, space, learners, tmp_path):
    learn(echoes(space), Training(algorithm=algorithm, **SMALL)).save(tmp_path / "a.policy")
    policy, (model,) = load_policy(tmp_path / "a.policy"), learners
    seen = np.random.default_rng(0).uniform(0, 200, (50, 2)).astype(np.float32)
    expected, _ = model.predict(model.env.normalize_obs(seen), deterministic=True)
    np.testing.assert_allclose(policy.predict(seen)[0], expected, atol=1e-5, strict=True)
    assert policy.predict(seen[0])[0].shape == space.shape


def test_ppo_learns_and_logs(tmp_path):
    training = Training(steps=3000, rollout=32, batch=64, layers=[], learning_rate=0.03)
    policy = learn(echoes(), training, folder=tmp_path)
    np.testing.assert_allclose(policy.predict([115, 85])[0], [0.5, -0.5], atol=0.1)
    returns = EventAccumulator(str(tmp_path)).Reload().Scalars("rollout/ep_rew_mean")
    assert returns[-1].value > returns[0].value + 0.4


@pytest.mark.parametrize("algorithm", ["ppo", "sac"])
def test_an_interrupted_run_goes_on_from_its_checkpoint(algorithm, learners, tmp_path):
    training = Training(algorithm=algorithm, **SMALL, checkpoint_s=0)

    def stop(share):
        if share >= 0.75:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learn(echoes(), training, folder=tmp_path, progress=stop)
    header, saved = read_arrays(tmp_path / learning.CHECKPOINT, "checkpoint", PolicyHeader)
    assert header.steps == 96
    with pytest.raises(KeyboardInterrupt):
        learn(echoes(), training, folder=tmp_path, progress=stop)
    resumed = state_of(learners[-1])
    assert resumed.keys() == saved.keys()
    for name in (x for x in saved if not x.startswith("observations/")):
        np.testing.assert_array_equal(resumed[name], saved[name], name)
    assert resumed["observations/count"] == pytest.approx(saved["observations/count"] + 4)
    shares = []
    assert learn(echoes(), training, folder=tmp_path, progress=shares.append).header.steps == 128
    assert shares[0] == 0.75
    with pytest.raises(InputError, match="another run, whose seed was 0, not 1"):
        learn(echoes(), training, seed=1, folder=tmp_path)


def test_files_that_are_no_policy_are_refused(tmp_path):
    path = tmp_path / "a.policy"
    learn(echoes(), Training(**SMALL)).save(path)
    whole, arrays = path.read_bytes(), safetensors.numpy.load_file(path)
    newer = json.dumps(json.loads(arrays["header"].tobytes()) | {"version": 2}).encode()
    for content, cause in [
        (pickle.dumps(arrays), "pickles"),
        (b"", "not a gridtwin policy"),
        (whole[:-9], "damaged"),
        (safetensors.numpy.save(arrays | {"header": np.frombuffer(newer, np.uint8)}), "upgrade"),
        (safetensors.numpy.save(arrays | {"bias0": np.zeros(3)}), "arrays are damaged"),
        (safetensors.numpy.save(arrays | {"bias0": np.full(8, np.nan)}), "arrays are damaged"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            load_policy(path)


def test_a_policy_of_the_first_version_still_plays():
    policy = load_policy(Path(__file__).parents[1] / "fixtures" / "version1.policy")
    weight = 2 * np.tanh((2 - 1) / 2 + (3 - 2) / 4) - 1
    assert policy.predict([2, 3])[0] == pytest.approx([weight, -weight / 2], abs=1e-6)


def test_learning_takes_one_thread_and_gives_the_callers_back():
    seen, before = set(), torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        learn(echoes(), Training(**SMALL), progress=lambda _: seen.add(torch.get_num_threads()))
        assert (seen, torch.get_num_threads()) == ({1}, 2)
    finally:
        torch.set_num_threads(before)
