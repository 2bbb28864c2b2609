"""All that a learner knows, as plain arrays: networks, optimisers, normalisation and memory."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO, SAC

from ...envs.policies.array_file import Arrays

_MEMORY = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")


def state_of(model: PPO | SAC) -> Arrays:
    state = {name: x.detach().cpu().numpy() for name, x in _tensors(model).items()}
    for k, optimiser in enumerate(_optimisers(model)):
        for index, moments in optimiser.state_dict()["state"].items():
            state |= {f"optimiser{k}/{index}/{key}": x.cpu().numpy() for key, x in moments.items()}
    for name, running in _statistics(model).items():
        state |= {f"{name}/{key}": np.asarray(x) for key, x in vars(running).items()}
    if memory := getattr(model, "replay_buffer", None):
        oldest_first = np.arange(memory.pos - memory.size(), memory.pos)
        state |= {f"memory/{key}": getattr(memory, key)[oldest_first] for key in _MEMORY}
    return state


def restore(model: PPO | SAC, state: Arrays) -> None:
    for name, tensor in _tensors(model).items():
        tensor.detach().copy_(torch.tensor(state[name]))
    for k, optimiser in enumerate(_optimisers(model)):
        moments: dict[int, dict[str, Any]] = defaultdict(dict)
        for name in (name for name in state if name.startswith(f"optimiser{k}/")):
            _, index, key = name.split("/")
            moments[int(index)][key] = torch.tensor(state[name])
        optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    for name, running in _statistics(model).items():
        vars(running).update({key: state[f"{name}/{key}"][()] for key in vars(running)})
    if memory := getattr(model, "replay_buffer", None):
        rows = len(state["memory/dones"])
        for key in _MEMORY:
            getattr(memory, key)[:rows] = state[f"memory/{key}"]
        memory.pos, memory.full = rows % memory.buffer_size, rows == memory.buffer_size


def _tensors(model: PPO | SAC) -> dict[str, Any]:
    own = {"log_ent_coef": model.log_ent_coef} if isinstance(model, SAC) else {}
    return {f"network/{name}": x for name, x in (model.policy.state_dict() | own).items()}


def _optimisers(model: PPO | SAC) -> list[Any]:
    if isinstance(model, SAC):
        return [model.actor.optimizer, model.critic.optimizer, model.ent_coef_optimizer]
    return [model.policy.optimizer]


def _statistics(model: Any) -> dict[str, Any]:
    normaliser = model.get_vec_normalize_env()
    return {"observations": normaliser.obs_rms, "returns": normaliser.ret_rms}
