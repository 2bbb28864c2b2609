"""Runs of a plant in each of the benchmark's shifts, for the scripts on active defence."""

import numpy as np

from gridtwin.benchmark.cases import Cases
from gridtwin.benchmark.shifts import SHIFTS
from gridtwin.datasets.generation import drawn_cases
from gridtwin.diagnosis.data.spec import Source
from gridtwin.twin.scenario.distributions import stream_key
from gridtwin.twin.simulation.batch import start_batch
from gridtwin.twin.simulation.twin import Twin

USUAL = (
    "none", "single_phase_load", "unbalance", "harmonics", "frequency", "gain", "noise", "charging",
)  # fmt: skip


class _Edited(Cases):
    faults = {}  # noqa: RUF012

    def shares(self):
        return {"healthy": 1}

    def describe(self):
        return super().describe().model_copy(update={"classes": ("healthy",)})

    def draw_case(self, label, tree, rng):
        sensors = len(self.plant.sensors)
        case = super().draw_case(label, tree, rng)
        tree["sensors"] = tree["sensors"][:sensors]
        self.edit(tree, rng)
        return case


def drawn(plant, shift, seed, count, edit, overrides=None):
    """Return a template and its draws. `edit(tree, rng)` gives each its events and its length."""
    cases = _Edited(Source(scenario=plant, overrides=overrides or {}), SHIFTS[shift], (), ())
    cases.edit = edit
    first = stream_key(seed, f"active/{shift}")
    return cases.template, [x for x, _, _ in drawn_cases(cases, first, range(count), True)]


def twin_of(template, draw):
    return Twin.of_batch(start_batch(template, [draw], width=1, is_bounded=False))


def ten_percent_off(draw, number):
    """Return the plant as a twin has it that errs by 10% in each setting, and knows no shift."""
    rng, scenario = np.random.default_rng(number), draw.scenario

    def off(part, keys, **more):
        wrong = {x: getattr(part, x) * rng.choice([0.9, 1.1]) for x in keys if getattr(part, x)}
        return part.model_copy(update=wrong | more)

    tuning = "inertia_s", "droop_pu", "q_droop_pu", "virtual_r_pu", "virtual_x_pu"
    clean = {"unbalance_pu": None, "harmonics": ()}
    changes = {
        "inverters": [off(x, tuning) for x in scenario.inverters],
        "grids": [off(x, ["impedance_scale", "s_sc_va"], **clean) for x in scenario.grids],
        "loads": [off(x, ["scale"]) for x in scenario.loads],
    }
    return draw._replace(scenario=scenario.model_copy(update=changes))
