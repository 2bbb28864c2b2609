"""A start for PPO from the task's rule, where random actions would end every episode at once."""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO

_EPOCHS, _BATCH, _RATE, _DECAY = 8, 256, 2e-3, 0.1


def imitate(model: PPO, env: Any, steps: int) -> None:
    """Watch idle episodes, and learn to do what the rule would have done at each step."""
    normaliser: Any = model.get_vec_normalize_env()
    normaliser.reset()
    seen, answers = [], []
    for _ in range(-(-steps // env.num_envs)):
        seen.append(normaliser.get_original_obs())
        answers.append(env.scripted_action("rule"))
        normaliser.step(env.scripted_action("idle"))
    x = torch.as_tensor(np.concatenate([normaliser.normalize_obs(rows) for rows in seen]))
    y = torch.as_tensor(np.concatenate(answers))
    optimiser = torch.optim.AdamW(model.policy.parameters(), _RATE, weight_decay=_DECAY)
    for _ in range(_EPOCHS):
        for rows in torch.split(torch.randperm(len(x)), _BATCH):
            optimiser.zero_grad()
            torch.autograd.backward(
                -model.policy.get_distribution(x[rows]).log_prob(y[rows]).mean()
            )
            optimiser.step()
