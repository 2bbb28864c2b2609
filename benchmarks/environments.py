"""Every task through every face, beside gym-electric-motor: python benchmarks/environments.py

Times are CPU time on one thread, resets included, and the best of three rounds in which all take
turns. Only the row for two workers is wall time. `--memory` plays 100,000 episodes instead.
"""

import sys
import time
from functools import partial

import gymnasium
import numpy as np
import psutil

import gridtwin.envs
from gridtwin.envs.catalogue import GAMES, TASKS

LANES, ROUNDS = 256, 3


def single(env, action, steps):
    def play():
        for _ in range(steps):
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps

    env.reset(seed=0)
    return play


def vector(env, steps):
    def play():
        for _ in range(steps):
            env.step(actions)
        return steps * env.num_envs

    env.reset()
    actions = env.scripted_action("idle")
    return play


def game(env, steps):
    def play():
        for _ in range(steps):
            env.step(actions)
            if not env.agents:
                env.reset()
        return steps

    env.reset(seed=0)
    actions = env.scripted_actions("idle")
    return play


def peer():
    import gym_electric_motor
    from gym_electric_motor.physical_systems.solvers import EulerSolver

    env = gym_electric_motor.make("Cont-CC-PMSM-v0", ode_solver=EulerSolver(), visualization=())
    return single(env, np.zeros(3), 5000)


def faces(task, episodes=1, **options):
    """Each round is a whole number of episodes, so that it holds its share of resets."""
    name = f"gridtwin/{task}"
    env = gymnasium.make(name, **options)
    env.reset(seed=0)
    steps = round(env.unwrapped.recording().scenario.duration_s / env.unwrapped.interval_s)
    return {
        "single": single(env, env.unwrapped.scripted_action("idle"), steps * 64 * episodes),
        "vector": vector(gymnasium.make_vec(name, LANES, **options), steps + 1),
        "SB3": vector(gridtwin.envs.sb3_env(name, LANES, **options), steps),
    }


def best_us(plays, clock=time.process_time):
    best = dict.fromkeys(plays, np.inf)
    for _ in range(ROUNDS):
        for name, play in plays.items():
            start = clock()
            count = play()
            best[name] = min(best[name], 1e6 * (clock() - start) / count)
    return best


def resets(task, seeds):
    env, seeds = gymnasium.make(f"gridtwin/{task}"), iter(seeds)
    return lambda: len([env.reset(seed=next(seeds)) for _ in range(128)])


def control():
    print("| Control-v0 at 1 ms | face | µs a step | times gym-electric-motor |\n|---|---|---|---|")
    for scenario in ("four_inverters", "island_control"):
        plays = faces("Control-v0", scenario=scenario) | {"peer": peer()}
        team = gridtwin.envs.parallel_env("cooperative", scenario=scenario)
        best = best_us(plays | {"PettingZoo": game(team, 64_000)})
        peer_us = best.pop("peer")
        for face, us in best.items():
            print(f"| `{scenario}` | {face} | {us:.2f} | {peer_us / us:.1f} |")
        print(f"| gym-electric-motor | single | {peer_us:.1f} | 1 |")
    make = partial(gymnasium.make_vec, "gridtwin/Control-v0", LANES, interval_s=0.01)
    best = best_us({n: vector(make(workers=n), 101) for n in (1, 2)}, time.perf_counter)
    print(f"\nTwo workers at 10 ms: {best[1] / best[2]:.2f} times one\n")


def others():
    print("| µs a step | single | vector | SB3 | PettingZoo | reset |\n|---|---|---|---|---|---|")
    for task, (kind, _) in TASKS.items():
        plays = faces(task) | {"reset": resets(task, [None] * 10_000)}
        for name in (name for name, x in GAMES.items() if issubclass(x, kind)):
            plays["PettingZoo"] = game(gridtwin.envs.parallel_env(name), 12_800)
        best = best_us(plays)
        cells = (best.get(face) for face in ("single", "vector", "SB3", "PettingZoo", "reset"))
        print(f"| {task} | " + " | ".join(f"{us:,.1f}" if us else "" for us in cells) + " |")
    scattered = np.random.default_rng(0).integers(2**31, size=10_000).tolist()
    best = best_us(
        {"0, 1, 2": resets("Control-v0", range(10_000)), "any": resets("Control-v0", scattered)}
    )
    print(
        "\nControl-v0's reset with given seeds: "
        + ", ".join(f"{k} {x:,.0f} µs" for k, x in best.items())
    )


def memory():
    overrides = {"duration_s": 0.002, "events": []}
    env, process = gymnasium.make("gridtwin/Control-v0", overrides=overrides), psutil.Process()
    play = single(env, np.zeros(8, np.float32), 20_000)
    for tens in range(1, 11):
        play()
        print(f"{tens}0,000 episodes: {process.memory_info().rss / 1e6:.1f} MB")


if __name__ == "__main__":
    for part in (memory,) if "--memory" in sys.argv else (control, others):
        part()
