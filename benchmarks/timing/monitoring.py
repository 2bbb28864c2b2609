"""The state estimator and the shadow twin."""

import warnings
from functools import partial

import numpy as np
import support_path  # noqa: F401

import gridtwin

from .tables import duration, table

NETWORKS = ("case14", "create_cigre_network_mv", "case33bw", "case118")
LOOK_S = 0.01


def estimator(trial):
    from estimation_bench import Bench
    from pandapower.estimation import estimate

    row = table("network", "signals", "pandapower's `estimate`", "ours", "ratio")
    for name in trial.sizes(*NETWORKS):
        with warnings.catch_warnings(action="ignore"):
            bench = Bench(name)
            bench.load(values := bench.draw(np.random.default_rng(0)))
            theirs = trial.best_s(partial(estimate, bench.net))
        ours = trial.best_s(partial(bench.estimator.estimate, values))
        ratio = trial.lead(f"The estimator on `{name}`", ours, "pandapower", theirs)
        row(f"`{name}`", len(values), duration(theirs), duration(ours), ratio)


def shadow(trial):
    row = table("scenario", "`Shadow`", "a look", "`alarms` of a simulated second")
    scenarios = {"`island_links`": {"extends": "island_links", "events": []}}
    scenarios |= {x.name: x.scenario() | {"events": [], "monitor": {}} for x in trial.plants}
    looks = []
    for name, scenario in scenarios.items():
        scenario = scenario | {"duration_s": 1.0}
        twin, follower = gridtwin.Twin(scenario), gridtwin.Shadow(scenario)

        def look(twin=twin, follower=follower):
            twin.advance(LOOK_S)
            follower.follow(twin)

        looks.append(trial.each_s(look, 5) - trial.each_s(partial(twin.advance, LOOK_S), 5))
        (twin := gridtwin.Twin(scenario)).advance(1.0)
        row(
            name,
            duration(trial.best_s(partial(gridtwin.Shadow, scenario))),
            duration(looks[-1]),
            duration(trial.best_s(lambda twin=twin: twin.recording().alarms())),
        )
    trial.growth("A look of the shadow", looks[1:], [plant.buses for plant in trial.plants])
