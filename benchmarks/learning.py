"""Whether the tasks are worth learning: python benchmarks/learning.py [TASK ...]

Plays every script and random actions on each task. On Control-v0 and Storage-v0 it also trains
Stable-Baselines3's PPO, on one thread. Returns are means over seeds that training never saw, with
their standard errors.
"""

import sys
import time

import gridtwin.envs
import gymnasium
import numpy as np
import torch
from gridtwin.envs.catalogue import TASKS
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

EPISODES, FIRST_SEED = 256, 1_000_000
STEPS = {"Control-v0": 1_500_000, "Storage-v0": 500_000}


def returns(env, policy):
    observations, _ = env.reset(seed=FIRST_SEED)
    totals, is_running = np.zeros(env.num_envs), np.ones(env.num_envs, bool)
    while is_running.any():
        observations, rewards, terminated, truncated, _ = env.step(policy(observations))
        totals += rewards * is_running
        is_running &= ~(terminated | truncated)
    return f"{totals.mean():.4g} ± {totals.std() / np.sqrt(len(totals)):.2g}"


def trained(task):
    env = VecNormalize(gridtwin.envs.sb3_env(task, 64), gamma=0.98)
    settings = {"n_steps": 128, "batch_size": 1024, "n_epochs": 4, "gamma": 0.98}
    model = PPO(
        "MlpPolicy",
        env,
        learning_rate=lambda left: 2e-3 * left,
        policy_kwargs={"log_std_init": -1.5},
        seed=0,
        **settings,
    ).learn(STEPS[task])
    return lambda observations: model.predict(env.normalize_obs(observations), deterministic=True)[
        0
    ]


def row(task):
    env = gymnasium.make_vec(f"gridtwin/{task}", EPISODES)
    env.action_space.seed(0)
    cells = [returns(env, lambda _: env.action_space.sample())]
    cells += [returns(env, lambda _, x=x: env.scripted_action(x)) for x in ("idle", "rule")]
    if task in STEPS:
        start = time.process_time()
        policy = trained(task)
        seconds = time.process_time() - start
        cells += [returns(env, policy), f"{STEPS[task]:,} steps in {seconds:.0f} s"]
    return f"| {task} | {' | '.join(cells)} |"


if __name__ == "__main__":
    torch.set_num_threads(1)
    print("| task | random | idle | rule | PPO | its training |\n|---|---|---|---|---|---|")
    for name in sys.argv[1:] or TASKS:
        print(row(name), flush=True)
