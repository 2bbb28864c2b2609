"""Whether the tasks are worth learning: python benchmarks/learning.py [TASK ...] [--sac]

Plays random actions, two scripts and a policy trained with the defaults, on one thread. Returns are
means over seeds that training never saw, with their standard errors.
"""

import argparse

from timing.tables import table

from gridtwin.agents import evaluate, train
from gridtwin.agents.evaluation.judging import as_trained
from gridtwin.envs import TaskEnv

EPISODES, FIRST_SEED = 256, 1_000_000


def cells(task, algorithm):
    policy = train(task, algorithm=algorithm)
    options, space = as_trained(policy, {}), TaskEnv(task).action_space
    space.seed(0)
    players = (lambda _: space.sample()), "idle", "rule", policy
    returns = [evaluate(x, task, EPISODES, FIRST_SEED, **options)["return"] for x in players]
    return *(f"{x['mean']:.3g} ± {x['error']:.2g}" for x in returns), f"{policy.header.steps:,}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=["Control-v0", "Storage-v0", "Diagnose-v0"])
    parser.add_argument("--sac", action="store_const", const="sac", default="ppo")
    arguments = parser.parse_args()
    row = table("task", "random", "idle", "rule", arguments.sac.upper(), "its steps")
    for name in arguments.tasks:
        row(name, *cells(name, arguments.sac))
