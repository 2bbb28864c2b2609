"""False alarms in an hour of healthy `campus`: python benchmarks/healthy_campus.py MODEL [SEED]"""

import sys
from collections import Counter

import numpy as np

from gridtwin import observe, simulate_many

RUNS, AT_ONCE, DURATION_S, EVERY_S = 128, 16, 30, 2


def switching():
    """Return an event every two seconds or so, each at its own phase of the wave in each run."""

    def breaker(state, **element):
        return {"type": "breaker", "state": state, **element}

    def step(most, **element):
        return {"type": "load_step", "scale": {"uniform": [2 - most, most]}, **element}

    dispatch = {"p_w": {"uniform": [-600e3, 600e3]}, "q_var": {"uniform": [-200e3, 200e3]}}
    events = [
        breaker("closed", motor="pump"),
        step(2, load="comfort"),
        breaker("open", motor="chiller"),
        {"type": "setpoint", "inverter": "bess", **dispatch},
        breaker("closed", motor="chiller"),
        breaker("open", motor="pump"),
        breaker("open", trafo="wells"),
        step(2, load="workshop"),
        breaker("closed", trafo="wells"),
        breaker("open", trafo="works"),
        breaker("closed", motor="pump"),
        breaker("closed", trafo="works"),
        step(1.3),
        step(2, load="critical"),
    ]
    return [
        event | {"at_s": {"uniform": [EVERY_S * k - 1, EVERY_S * k]}}
        for k, event in enumerate(events, 1)
    ]


def main(model, seed=0):
    overrides, states_s, alarms = {"duration_s": DURATION_S, "events": switching()}, Counter(), 0
    for first in range(int(seed), int(seed) + RUNS, AT_ONCE):
        for run in simulate_many("campus", AT_ONCE, seed=first, overrides=overrides):
            verdicts = observe(run, model)
            lasted_s = np.diff([x.t_s for x in verdicts], append=DURATION_S)
            for verdict, span_s in zip(verdicts, lasted_s, strict=True):
                states_s[verdict.state] += span_s
                if verdict.fault:
                    alarms += 1
                    print(f"seed {run.seed}: {verdict} at {verdict.t_s} s, for {span_s:.2f} s")
    print(f"{alarms} false alarms in {RUNS * len(switching()):,} events")
    print(", ".join(f"{state} for {span_s:.0f} s" for state, span_s in states_s.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
