"""A start for PPO from a teacher's answers, where its own random actions would teach it little."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO

from .focus import Focused

_EPOCHS, _BATCH, _RATE, _DECAY = 8, 256, 2e-3, 0.1
_ROUNDS = 3
_WARY_S = 0.4  # for which a liar stays distrusted, or it would gain by pausing
_CAUTION = 4.0  # a false signal that is trusted counts as this many honest ones that are not

Loss = Callable[[Any, torch.Tensor], torch.Tensor]


def imitate(model: PPO, env: Any, steps: int, progress: Callable[[int], None]) -> None:
    """Learn from this many steps: of the task's rule, or of its focus's hindsight."""
    normaliser: Any = model.get_vec_normalize_env()
    normaliser.reset()
    learn = _from_hindsight if isinstance(env, Focused) and env.focus.hindsight else _from_the_rule
    # Each item that a lesson yields is one step of every lane.
    for done, _ in enumerate(learn(model, env, normaliser, -(-steps // env.num_envs))):
        progress(min(done * env.num_envs, steps))


def _from_the_rule(model: PPO, env: Any, normaliser: Any, steps: int) -> Iterator[None]:
    """Watch idle episodes, and learn to do what the rule would have done at each step."""
    seen, answers = [], []
    for _ in range(steps):
        seen.append(normaliser.get_original_obs())
        answers.append(env.scripted_action("rule"))
        normaliser.step(env.scripted_action("idle"))
        yield
    _fit(model, seen, answers, _unlikely)


def _from_hindsight(model: PPO, env: Any, normaliser: Any, steps: int) -> Iterator[None]:
    """Learn to distrust the signals that turn out to be false in the step, or were just before.

    From the second round on it plays its own lessons, and so meets what its choices bring about
    (DAgger: Ross, Gordon and Bagnell, 2011).
    """
    seen, answers = [], []
    wary_s = np.zeros((env.num_envs, len(env.basis)))
    for _ in range(_ROUNDS):
        for _ in range(-(-steps // _ROUNDS)):
            seen.append(normaliser.get_original_obs())
            action = model.predict(normaliser.normalize_obs(seen[-1]), deterministic=True)[0]
            is_over = normaliser.step(action)[2]
            is_false = env.focus.hindsight() @ env.basis.T
            wary_s = np.where(is_false, _WARY_S, wary_s - env.interval_s)
            answers.append((wary_s > 0).astype(np.float32))
            wary_s[is_over] = 0
            yield
        _fit(model, seen, answers, partial(_misjudged, env.focus.threshold))


def _fit(model: PPO, seen: list[Any], answers: list[Any], loss: Loss) -> None:
    normaliser: Any = model.get_vec_normalize_env()
    x = torch.as_tensor(normaliser.normalize_obs(np.concatenate(seen)))
    y = torch.as_tensor(np.concatenate(answers))
    optimiser = torch.optim.AdamW(model.policy.parameters(), _RATE, weight_decay=_DECAY)
    for _ in range(_EPOCHS):
        for rows in torch.split(torch.randperm(len(x)), _BATCH):
            optimiser.zero_grad()
            torch.autograd.backward(loss(model.policy.get_distribution(x[rows]), y[rows]))
            optimiser.step()


def _unlikely(actions: Any, answers: torch.Tensor) -> torch.Tensor:
    return -torch.as_tensor(actions.log_prob(answers)).mean()


def _misjudged(threshold: float, actions: Any, is_false: torch.Tensor) -> torch.Tensor:
    """Read each action's distance from the edge of trust, over its noise, as log odds.

    PPO's noise then changes a choice only where the defender is unsure of it.
    """
    normal = actions.distribution
    odds = (normal.mean - threshold) / normal.stddev.detach()
    return torch.nn.functional.binary_cross_entropy_with_logits(
        odds, is_false, pos_weight=torch.tensor(_CAUTION)
    )
