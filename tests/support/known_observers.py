"""Models simple enough that their right answers are known, and runs for them to watch."""

import numpy as np

import gridtwin

CURRENTS = ["ia_a", "ib_a", "ic_a"]
TAKES = {"classes": ["healthy", "inv2 a+"], "channels": CURRENTS, "window": 40}
FAULT = {"type": "open_switch", "at_s": 0.2, "inverter": "inv2", "switches": ["a+"]}


def offset(x):
    """An open switch leaves a mean in the currents."""
    has_mean = np.abs(x.mean(axis=2)).max(axis=1) > 15
    return np.stack([~has_mean, has_mean], axis=1).astype(float)


def run(events=(FAULT,), attacks=(), seed=1, **sensor):
    overrides = {"duration_s": 0.6, "events": list(events)}
    overrides["attacks"] = [{"sensor": "pcc", **attack} for attack in attacks]
    overrides |= {f"sensors.pcc.{key}": value for key, value in sensor.items()}
    return gridtwin.simulate("four_inverters", seed, overrides)


def story(verdicts):
    return [(verdict.t_s, verdict.name, verdict.under_attack) for verdict in verdicts]


class Spy:
    classes = ("healthy",)

    def __init__(self):
        self.windows = []

    def predict_proba(self, x):
        self.windows += list(x.copy())
        return np.ones((len(x), 1))
