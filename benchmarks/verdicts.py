"""Tables of how observers name faults as they happen, and of their alarms on a healthy plant."""

from collections import Counter, defaultdict

import numpy as np
from comparison import share
from timing.tables import table

import gridtwin
from gridtwin.diagnosis.data.classes import parse_class
from gridtwin.diagnosis.data.faults import class_name
from gridtwin.diagnosis.online.observing import observe

IN_TIME_S = 0.06


def many_runs(scenario, count, at_once, first_seed=0, overrides=None):
    for seed in range(first_seed, first_seed + count, at_once):
        yield from gridtwin.simulate_many(scenario, at_once, seed, overrides=overrides)


def with_last_event(runs):
    """Yield the cases of `print_naming` for runs whose fault is their last scheduled event."""
    for run in runs:
        event = run.scenario.events[-1]
        yield "all", run, class_name(event, run.network), event.at_s


def print_naming(models, cases):
    """Print a row for each model and group. A case is (group, run, its fault, that one's onset)."""
    found = defaultdict(list)
    for group, run, fault, onset_s in cases:
        for model in models:
            found[model, group].append(_judged(observe(run, model), fault, onset_s))
    counts = ("ever misnamed", "last verdict right", "ever flagged as an attack")
    row = table("model", "faults", "runs", "named within 60 ms", "median delay", *counts)
    for (model, group), runs in sorted(found.items()):
        delays_s, *hits = np.array(runs).T
        in_time, median = share(delays_s <= IN_TIME_S), f"{1e3 * np.median(delays_s):.0f} ms"
        row(model, group, len(runs), in_time, median, *map(np.count_nonzero, hits))


def _judged(verdicts, fault, onset_s):
    named = [verdict for verdict in verdicts if verdict.fault]
    right = [v for v in named if _holds(v.fault, fault) and v.t_s > onset_s]
    delay_s = right[0].t_s - onset_s if right else np.inf
    is_flagged = any(verdict.under_attack for verdict in verdicts)
    return delay_s, len(right) < len(named), verdicts[-1] in right, is_flagged


def _holds(named, truth):
    """A name may be of a set of places, and list the same switches or phases in another order."""
    said, real = parse_class(named), parse_class(truth)
    kinds = [(x.kind, set(x.switches), set(x.phases)) for x in (said, real)]
    return kinds[0] == kinds[1] and set(real.places) <= set(said.places)


def print_alarms(models, healthy_runs):
    """Print how often each model leaves `healthy`, or raises the attack flag."""
    counts, seconds = Counter(), 0
    for run in healthy_runs:
        seconds += run.duration_s
        for model in models:
            for verdict in observe(run, model):
                counts[model, verdict.state] += 1
                counts[model, "attack"] += verdict.under_attack
    row = table("model", "healthy seconds", "faults named", "unknown", "flagged as an attack")
    for model in models:
        row(model, f"{seconds:,.0f}", *(counts[model, x] for x in ("fault", "unknown", "attack")))
