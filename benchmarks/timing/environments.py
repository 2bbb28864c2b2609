"""Every task through every adapter. A step's time holds its share of the resets."""

from functools import partial

import gymnasium
import numpy as np
import psutil

import gridtwin.envs
from gridtwin.envs import TASKS
from gridtwin.envs.tasks.duel.island import IslandDuel

from .clocks import repeated
from .tables import duration, table, times

ADAPTERS = ("single", "vector", "SB3", "PettingZoo")
STARTS = 64  # are set up together, so a mean over that many resets is fair
WATCHERS = (None, ["fomads"])
STORES = [
    {"type": "battery", "rating_w": 30e3, "capacity_wh": 60e3},
    {"type": "supercapacitor", "rating_w": 30e3, "capacity_wh": 100},
]


def gym_electric_motor(trial):
    peer = trial.peer_s("gym_electric_motor")
    row = table("Control-v0 at 1 ms", *ADAPTERS)
    for name in trial.sizes("four_inverters", "island_control"):
        found = _adapters_s(trial, "Control-v0", 256, scenario=name)
        leads = (
            trial.lead(
                f"Control-v0 on `{name}`, {adapter}", found[adapter], "gym-electric-motor", peer
            )
            for adapter in ADAPTERS
        )
        cells = (
            f"{duration(found[x])} ({y} as fast)" for x, y in zip(ADAPTERS, leads, strict=True)
        )
        row(f"on `{name}`", *cells)
    print(f"\nA step of gym-electric-motor takes {duration(peer)}.")


def grid2op(trial):
    row = table("network", "Grid2Op", "single", "ratio", "vector", "ratio")
    cases = ("case14", "l2rpn_case14_sandbox"), ("case118", "l2rpn_wcci_2022")
    for network, theirs in trial.sizes(*cases):
        peer = trial.peer_s("lightsim2grid", theirs)
        unit = {"rating_va": 10e6, "p_w": {"uniform": [2e6, 8e6]}, "transformer": True}
        scenario = {
            "network": network,
            "duration_s": 0.5,
            "inverters": [{"name": f"inv{bus}", "bus": bus} | unit for bus in (3, 8, 12)],
            "sensors": [{"name": f"line{k}", "line": k, "rate_hz": 1000} for k in range(8)],
        }
        found, cells = _adapters_s(trial, "Control-v0", 16, scenario=scenario), []
        for adapter in ("single", "vector"):
            subject = f"Control-v0 on `{network}`, {adapter}"
            cells += duration(found[adapter]), trial.lead(subject, found[adapter], "Grid2Op", peer)
        row(f"`{network}`", duration(peer), *cells)


def tasks(trial):
    row = table("task", "scenario", "interval", *ADAPTERS, "a reset")
    kinds = sorted((x for x in TASKS.built_in() if not x.is_game), key=lambda x: not x.is_default)
    for task, kind in trial.sizes(*((x.name, x) for x in kinds)):
        scenarios = {f"`{kind.default_scenario}`": kind.default_scenario}
        plants = [] if issubclass(kind, IslandDuel) else trial.plants  # which have no controller
        scenarios |= {plant.name: _scenario_for(task, plant) for plant in plants}
        singles = []
        for name, scenario in scenarios.items():
            found = _adapters_s(trial, task, 16, scenario=scenario)
            cells = (duration(found[x]) if x in found else "" for x in (*ADAPTERS, "reset"))
            row(task, name, f"{1e3 * found['interval']:g} ms", *cells)
            singles.append(found["single"])
        if plants:
            trial.growth(f"A step of {task}", singles[1:], [plant.buses for plant in plants])


def _scenario_for(task, plant):
    scenario = plant.scenario(0.4)
    if task == "Storage-v0":
        for unit in scenario["inverters"]:
            devices = [{"name": f"{unit['name']}_{x['type']}"} | x for x in STORES]
            unit["dc"] = {"devices": devices}
    if task != "Diagnose-v0":
        del scenario["events"][1:]
    return scenario


def observed(trial):
    row = table("Control-v0 at 10 ms", "alone", "with `fomads`", "times as long")
    options = {"scenario": "four_inverters", "interval_s": 0.01, "overrides": {"duration_s": 1}}
    alone, watched = (
        _adapters_s(trial, "Control-v0", 64, observers=x, **options) for x in WATCHERS
    )
    for name, adapter in (("single", "single"), ("64 lanes", "vector")):
        own, both = alone[adapter], watched[adapter]
        row(name, duration(own), duration(both), times(both / own))


def lanes(trial):
    row = table("Control-v0", "measured")
    env = gymnasium.make("gridtwin/Control-v0")
    scattered = np.random.default_rng(0).integers(2**31, size=10_000).tolist()
    for name, seeds in (("that count up", iter(range(10**6))), ("in no order", iter(scattered))):
        reset_s = trial.each_s(lambda seeds=seeds: env.reset(seed=next(seeds)), STARTS)
        row(f"a reset with seeds {name}", duration(reset_s))
    make = partial(gymnasium.make_vec, "gridtwin/Control-v0", 256, interval_s=0.01)
    one, two = (_lanes_s(trial, make(workers=n), 101) for n in (1, 2))
    row("two workers against one, in 256 lanes at 10 ms", times(one / two))
    env = gymnasium.make("gridtwin/Control-v0", overrides={"duration_s": 0.002, "events": []})
    episode, played = _episode_of(env), 0
    for count in trial.sizes(2000, 20_000):
        repeated(episode, count - played)()
        played, held_mb = count, psutil.Process().memory_info().rss / 1e6
        row(f"this process's memory after {count:,} short episodes", f"{held_mb:.0f} MB")


def _adapters_s(trial, task, lanes, **options):
    """Return the time of a step in each adapter, of a reset, and the interval."""
    name = f"gridtwin/{task}"
    env = gymnasium.make(name, **options)
    episode = _episode_of(env)
    steps, reset_s = episode(), trial.each_s(env.reset, STARTS, 1)
    found = {
        "single": (trial.best_s(episode) + reset_s) / steps,
        "vector": _lanes_s(trial, gymnasium.make_vec(name, lanes, **options), steps + 1),
        "SB3": _lanes_s(trial, gridtwin.envs.sb3_env(name, lanes, **options), steps),
        "reset": reset_s,
        "interval": env.unwrapped.interval_s,
    }
    own, games = TASKS.find(task), [kind for kind in TASKS.built_in() if kind.is_game]
    for game in (x for x in games if issubclass(x, own) or issubclass(own, x)):
        episode = _round_of(gridtwin.envs.parallel_env(game, **options))
        steps = episode()
        found["PettingZoo"] = (trial.best_s(episode) + reset_s) / steps
    return found


def _episode_of(env):
    """Return a function that plays an idle episode, and gives its number of steps."""

    def play():
        env.reset()
        steps, is_over = 0, False
        while not is_over:
            _, _, terminated, truncated, _ = env.step(action)
            steps, is_over = steps + 1, terminated or truncated
        return steps

    env.reset(seed=0)
    action = env.unwrapped.scripted_action("idle")
    return play


def _round_of(game):
    def play():
        game.reset()
        steps = 0
        while game.agents:
            game.step(actions)
            steps += 1
        return steps

    game.reset(seed=0)
    actions = game.scripted_actions("idle")
    return play


def _lanes_s(trial, env, steps):
    """Return one lane's time for a step, as a mean over enough episodes to use up the starts."""
    env.reset()
    count = steps * max(STARTS // env.num_envs, 1)
    step = partial(env.step, env.scripted_action("idle"))
    return trial.each_s(step, count, 1 if env.num_envs < STARTS else 3) / env.num_envs
