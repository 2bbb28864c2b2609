"""What the diagnosis benchmarks share: several seeds of each method, and their table."""

import argparse
import sys
import time

import numpy as np

from gridtwin.datasets.evaluation import measure
from gridtwin.diagnosis import train
from gridtwin.diagnosis.core.metrics import wilson_interval

SEEDS = (0, 1, 2)


def run_parts(*parts):
    """Run the functions that the command line names, or else all of them."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(by_name))
    names = parser.parse_args().parts or list(by_name)
    if strange := set(names) - set(by_name):
        parser.error(f"no part is named {min(strange)}; choose from {', '.join(by_name)}")
    for name in names:
        by_name[name]()
        print(f"{name} is done, after {time.process_time():.0f} s of CPU", file=sys.stderr)


def compare(entries, data, tests, seeds=SEEDS):
    """Train each entry, {title: (method, settings)}, once for each seed, and test it.

    `tests` maps conditions to datasets; or it is a function of the model that returns them, for
    attacks that need the model. Return {title: [each seed's scores by condition]}.
    """
    found = {}
    for title, (method, settings) in entries.items():
        for seed in seeds:
            start = time.process_time()
            model = train(data, method, seed, settings=settings)
            took_s = time.process_time() - start
            sets = tests(model) if callable(tests) else tests
            scores = {name: measure(model, test) for name, test in sets.items()}
            found.setdefault(title, []).append(scores)
            shown = ", ".join(f"{name} {s['accuracy']:.2%}" for name, s in scores.items())
            print(f"{title}, seed {seed}, {took_s:.0f} s of CPU: {shown}", file=sys.stderr)
    return found


def share(hits):
    """Return the share of independent trials that are hits, in percent, with its 95% interval."""
    low, high = wilson_interval(np.mean(hits), len(hits))
    return f"{100 * np.mean(hits):.1f}% ({100 * low:.1f} to {100 * high:.1f})"


def cell(runs, metric="accuracy"):
    """Return the seeds' mean and standard deviation in percent, and the mean's 95% interval.

    The interval is for the choice of test scenarios, which all seeds share.
    """
    values = np.array([run[metric] for run in runs])
    low, high = (
        wilson_interval(values.mean(), runs[0]["scenarios"])
        if metric == "accuracy"
        else np.mean([run["interval"][metric] for run in runs], axis=0)
    )
    return f"{over_seeds(100 * values)} ({100 * low:.1f} to {100 * high:.1f})"


def over_seeds(values, form=".1f"):
    """Return the mean of one value for each seed, and the standard deviation of several."""
    spread = f" ± {np.std(values, ddof=1):{form.strip('+')}}" if len(values) > 1 else ""
    return f"{np.mean(values):{form}}{spread}"


def table(found, metric="accuracy"):
    """Return what `compare` found as a Markdown table, with a column for each condition."""
    conditions = list(next(iter(found.values()))[0])
    lines = [[f"{metric.replace('_', ' ')}, %", *conditions], ["---"] * (len(conditions) + 1)]
    for title, runs in found.items():
        lines.append([title, *(cell([run[name] for run in runs], metric) for name in conditions)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
