"""The benchmark's runs: half with one fault that the model has a name for, and half healthy."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from ..datasets.recipe import DatasetRow, Recipe, Rng, Tree
from ..datasets.recipes.other_faults import PHASES, drawn_from, short_circuits
from ..diagnosis.data.classes import HEALTHY, holds, parse_class
from ..diagnosis.data.faults import catalogue
from ..diagnosis.data.spec import Source, Spec
from ..diagnosis.online.idling import CAN_SHOW_PU
from ..diagnosis.online.observer import Observer
from ..diagnosis.online.observing import bank_for
from ..twin.core.errors import InputError
from ..twin.simulation.recording.recording import Recording
from .shifts import SHIFTS, Shift

DURATION_S, ONSETS_S = 0.8, (0.3, 0.4)
_TRUTH = "benchmark_"  # the sensors that judge whether a fault can show; no observer gets them
_BEFORE_S = 0.05


class Cases(Recipe):
    """It has no rows: its runs go to observers whole."""

    def __init__(
        self, source: Source, shift: Shift, classes: Sequence[str], sensors: Sequence[str]
    ) -> None:
        super().__init__(source)
        self.shift, self._classes, self.sensors = shift, classes, sensors

    @cached_property
    def faults(self) -> dict[str, list[Tree]]:
        """A model that names no place is asked only about the inverters that it meters."""
        plant, known = self.plant, list(map(parse_class, self._classes))
        found = catalogue(self.template.random_events, plant.scenario, plant.network)
        if any(x.phases and not x.place for x in known):
            found = {name: x for name, x in found.items() if not parse_class(name).phases}
            found |= {x: short_circuits(plant, [x]) for x in PHASES}
        metered = {x.inverter for x in plant.scenario.sensors if x.name in self.sensors}

        def is_asked(truth: str) -> bool:
            fault, names = parse_class(truth), [x for x in self._classes if holds(x, truth)]
            is_placed = not fault.switches or fault.place in metered
            return any(is_placed or parse_class(name).place for name in names)

        if not (asked := {name: x for name, x in found.items() if x and is_asked(name)}):
            raise InputError(f"{plant.name} can have none of the faults that the model names")
        return asked

    def describe(self) -> Spec:
        return Spec(classes=(HEALTHY, *self.faults), features=("run",), window=0)

    def shares(self) -> Mapping[str, int]:
        return {HEALTHY: len(self.faults)}

    def drawn_world(self) -> Tree | None:
        return self.shift.world.model_dump() if self.shift.world else None

    def draw_case(self, label: str, tree: Tree, rng: Rng) -> DatasetRow:
        onset_s, scenario = rng.uniform(*ONSETS_S), self.plant.scenario
        if label != HEALTHY:
            event = drawn_from(self.faults[label], rng)
        elif scenario.inverters and rng.random() < 0.4:
            unit = tree["inverters"][rng.integers(len(scenario.inverters))]
            p_w = float(unit.get("p_w", 0)) * rng.uniform(0.7, 1.2)
            event = {"type": "setpoint", "inverter": unit["name"], "p_w": p_w}
        else:
            event = {"type": "load_step", "scale": rng.uniform(0.7, 1.3)}
        tree["sensors"] = tree.get("sensors") or [
            sensor.model_dump(exclude_unset=True) for sensor in scenario.sensors
        ]
        if self.shift.edit:
            self.shift.edit(tree)
        tree["sensors"] = tree["sensors"] + [
            {"name": _TRUTH + unit.name, "inverter": unit.name, "rate_hz": 50}
            for unit in scenario.inverters
        ]
        tree |= {"events": [event | {"at_s": onset_s}], "attacks": [], "duration_s": DURATION_S}
        return {"onset_s": onset_s}

    def cut(self, recording: Recording, case: DatasetRow, rng: Rng) -> Iterator[DatasetRow]:
        return iter(())


def cases_for(source: Source, observer: Observer, shift: str) -> Cases:
    plant = Cases(source, SHIFTS[shift], (), ()).plant
    (window,) = bank_for(plant, observer).windows
    return Cases(source, SHIFTS[shift], window.classes, window.sensors)


def can_show(run: Recording, case: DatasetRow) -> bool:
    """An open switch shows only if its bridge was carrying a tenth of its rating, either way."""
    if not (fault := parse_class(case["label"])).switches:
        return True
    sensor, unit = _TRUTH + fault.place, run.scenario.inverter_row(fault.place)
    ages_s = case["onset_s"] - run.times(sensor)
    before = (ages_s >= 0) & (ages_s <= _BEFORE_S)
    p_w, q_var = (run.read(f"{sensor}.{x}", truth=True)[before].mean() for x in ("p_w", "q_var"))
    return bool(np.hypot(p_w, q_var) >= CAN_SHOW_PU * run.scenario.inverters[unit].rating_va)
