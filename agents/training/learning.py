"""Training by Stable-Baselines3's PPO or SAC, with logs, checkpoints and resuming."""

import json
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from stable_baselines3.common.vec_env import VecEnv, VecMonitor, VecNormalize

from ...diagnosis.training.loop import on_one_thread
from ...envs.policies.array_file import read_arrays, write_arrays
from ...envs.policies.policy import MOST_DEVIATIONS, Policy, PolicyHeader
from ...twin.core.errors import InputError
from ...twin.core.progress import Progress
from ...twin.scenario.distributions import stream_key
from .checkpoints import restore, state_of
from .imitation import imitate
from .settings import Training

CHECKPOINT = "checkpoint.safetensors"
_MAY_CHANGE = ("steps", "checkpoint_s")  # on resuming


@on_one_thread()
def learn(
    env: VecEnv,
    training: Training | None = None,
    seed: int = 0,
    folder: Path | None = None,
    progress: Progress | None = None,
    about: Mapping[str, Any] | None = None,
) -> Policy:
    """Train a policy on any `VecEnv` whose observations are flat.

    Parameters
    ----------
    seed
        The environment gets a seed that follows from it, far from the small ones that tests use.
    folder
        For TensorBoard's logs and a checkpoint. A checkpoint that is there is resumed.
    progress
        Is told the share that is done.
    about
        Plain data on what is learnt. The policy keeps it, and a checkpoint must match it.
    """
    training = training or Training()
    header = _header(env, training, seed, about or {})
    model = _learner(env, training, stream_key(seed, "network") % 2**32)
    if folder and (folder / CHECKPOINT).exists():
        _resume(model, header, folder / CHECKPOINT)
    model.set_random_seed(stream_key(seed, f"noise from {model.num_timesteps}") % 2**32)
    env.seed(stream_key(seed, f"episodes from {model.num_timesteps}"))
    taught = min(training.imitation, 3 * training.steps) if isinstance(model, PPO) else 0

    def report(steps: int) -> None:
        if progress:
            progress(steps / (taught + training.steps))

    if isinstance(model, PPO) and taught and not model.num_timesteps:
        imitate(model, env, taught, report)
    model.set_logger(Logger(None, [_log_in(folder)] if folder else []))
    keeper = _Keeper(training, header, folder, lambda steps: report(taught + steps))
    try:
        model.learn(training.steps - model.num_timesteps, keeper, reset_num_timesteps=False)
    finally:
        model.logger.close()
    return _policy_of(model, header)


def _header(env: VecEnv, training: Training, seed: int, about: Mapping[str, Any]) -> PolicyHeader:
    space: Any = env.action_space
    if training.algorithm == "sac" and not isinstance(space, Box):
        raise InputError("SAC needs continuous actions, but these are discrete; use PPO")
    if training.imitation and not hasattr(env, "scripted_action"):
        raise InputError("imitation needs an environment with a scripted_action to copy")
    return PolicyHeader(
        algorithm=training.algorithm,
        training=training.model_dump(mode="json"),
        seed=seed,
        steps=0,
        observation_names=getattr(env, "observation_names", []),
        action_names=getattr(env, "action_names", []),
        choices=[space.n] if isinstance(space, Discrete) else list(getattr(space, "nvec", [])),
        action_shape=list(space.shape),
        about=json.loads(json.dumps(dict(about), default=str)),  # as a file gives it back
    )


def _learner(env: VecEnv, training: Training, seed: int) -> PPO | SAC:
    shared: dict[str, Any] = {
        "env": VecNormalize(VecMonitor(env), clip_obs=MOST_DEVIATIONS, gamma=training.gamma),
        "learning_rate": lambda left: training.learning_rate * max(left, 0),
        "gamma": training.gamma,
        "seed": seed,
        "device": "cpu",  # networks this small are slower on a GPU
    }
    if training.algorithm == "sac":
        return SAC(
            "MlpPolicy",
            batch_size=training.batch,
            buffer_size=training.memory,
            learning_starts=min(4 * training.batch, training.steps // 2),
            gradient_steps=training.updates,
            ent_coef="auto_0.02",
            policy_kwargs={"net_arch": training.layers},
            **shared,
        )
    return PPO(
        "MlpPolicy",
        batch_size=min(training.batch, training.rollout * env.num_envs),
        n_steps=training.rollout,
        n_epochs=training.epochs,
        gae_lambda=training.gae_lambda,
        ent_coef=training.entropy,
        policy_kwargs={"net_arch": training.layers, "log_std_init": training.log_std},
        **shared,
    )


def _log_in(folder: Path) -> TensorBoardOutputFormat:
    try:
        return TensorBoardOutputFormat(str(folder))
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from None


def _resume(model: PPO | SAC, header: PolicyHeader, path: Path) -> None:
    saved, state = read_arrays(path, "checkpoint", PolicyHeader)
    old, new = (
        x.training | x.about | x.model_dump(exclude={"training", "about"}) for x in (saved, header)
    )
    advice = "to start anew, delete its folder or choose another"
    for key in (key for key in old if key not in _MAY_CHANGE and old[key] != new.get(key)):
        change = f"{key} was {old[key]!r:.80}, not {new.get(key)!r:.80}"
        raise InputError(f"{path} is of another run, whose {change}; {advice}")
    try:
        restore(model, state)
    except (KeyError, ValueError, RuntimeError):
        raise InputError(f"{path} does not fit this run's lanes or spaces; {advice}") from None
    model.num_timesteps = saved.steps


class _Keeper(BaseCallback):
    """Reports progress and saves checkpoints, between updates."""

    def __init__(
        self,
        training: Training,
        header: PolicyHeader,
        folder: Path | None,
        progress: Callable[[int], None],
    ) -> None:
        super().__init__()
        self._header, self._folder, self._progress = header, folder, progress
        self._training, self._saved_s = training, time.monotonic()

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        if time.monotonic() - self._saved_s >= self._training.checkpoint_s:
            self._save()
        self._progress(self.model.num_timesteps)

    def _on_training_end(self) -> None:
        self._save()

    def _save(self) -> None:
        if self._folder:
            assert isinstance(self.model, PPO | SAC)
            header = self._header.model_copy(update={"steps": self.model.num_timesteps})
            write_arrays(self._folder / CHECKPOINT, "checkpoint", header, state_of(self.model))
        self._saved_s = time.monotonic()


def _policy_of(model: Any, header: PolicyHeader) -> Policy:
    if isinstance(model, SAC):
        modules = [*model.actor.latent_pi, model.actor.mu]
    else:
        modules = [*model.policy.mlp_extractor.policy_net, model.policy.action_net]
    normaliser = model.get_vec_normalize_env()
    seen = normaliser.obs_rms
    arrays = {"mean": seen.mean, "deviation": np.sqrt(seen.var + normaliser.epsilon)}
    for k, layer in enumerate(x for x in modules if isinstance(x, torch.nn.Linear)):
        arrays |= {f"{name}{k}": x.detach().numpy() for name, x in layer.named_parameters()}
    if not header.choices:
        arrays |= {"low": model.action_space.low, "high": model.action_space.high}
    header = header.model_copy(update={"steps": model.num_timesteps})
    return Policy(header, {name: x.astype(np.float32) for name, x in arrays.items()})
