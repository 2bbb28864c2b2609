"""Open switches in any of the inverters, seen in one sensor's V, P and Q."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from ...diagnosis.data.classes import HEALTHY, parse_class
from ...diagnosis.data.dataset import Dataset
from ...diagnosis.data.spec import Spec
from ...diagnosis.fomads.attacks import ATTACKS, attacked, with_copies
from ...twin.components.inverter.events import SWITCHES
from ...twin.core.errors import InputError
from ...twin.scenario.fields import Section
from ...twin.simulation.recording.recording import Recording
from ..recipe import DatasetRow, Fresh, Recipe, Rng, Tree
from ..registry import register_recipe
from .groups import inverter_groups
from .other_faults import drawn_from, other_faults

if TYPE_CHECKING:
    from ...diagnosis.core.diagnoser import Diagnoser

_CYCLES = 10  # in a window
_FIELD_ONSET = (0.3, 0.7)  # of a window
_PAPER_BIAS = (0.1, 50.0, 30.0)  # V, W and var
_EPSILON, _PGD_STEPS = 0.1, 7
_LIVE_DURATION_S, _LIVE_ONSET = 1.0, (2.0, 25.0)  # the onset is in cycles
# How many cycles old a live window's fault or step is. An open switch is silent for half of one.
_FAULT_AGES = ((0.6, 1.9), (2.5, 4.5), (3.0, 7.0), (7.0, 35.0))
_STEP_AGES = ((0.0, 1.0), (1.0, 3.0), (3.0, 10.0), (10.0, 30.0))


@register_recipe
class FourInverters(Recipe):
    """Windows of one sensor's V, P and Q, with one open switch in any inverter or none."""

    name = "four_inverters"
    method = "fomads"
    world: ClassVar[Tree] = {}
    planned: ClassVar[Tree] = {"other_faults": True}
    cases = 5600

    class Settings(Section):
        """What `--set` can change in this recipe."""

        protocol: Literal["field", "paper", "live"] = "field"
        sensor: str | None = None  # by default the first
        copies: int = Field(0, ge=0, le=100)  # of each window, under the four attacks in turn
        other_faults: bool = False  # whether `live` has short circuits and sags as classes too

    def describe(self) -> Spec:
        if not self.plant.scenario.inverters:
            raise InputError("the scenario has no inverter")
        sensor = self.settings.sensor or self.plant.sensors[0]
        signals = [f"{sensor}.{channel}" for channel in ("v_v", "p_w", "q_var")]
        places = dict.fromkeys(inverter_groups(self, signals).values())
        classes = [f"{place} {switch}" for place in places for switch in SWITCHES]
        window = round(_CYCLES * self.rate_of(sensor) * self._cycle_s)
        classes = [HEALTHY, *classes, *self._other_faults]
        return self.window_spec(classes, signals, window, align=f"{sensor}.va_v")

    @cached_property
    def _other_faults(self) -> dict[str, list[Tree]]:
        return other_faults(self.plant) if self.settings.other_faults and self._is_live else {}

    def shares(self) -> Mapping[str, int]:
        return {HEALTHY: (2 if self._is_live else 1) * (len(self.spec.classes) // len(SWITCHES))}

    def drawn_world(self) -> Mapping[str, Any] | None:
        return None if self.settings.protocol == "paper" else super().drawn_world()

    def draw_case(self, label: str, tree: Tree, rng: Rng) -> DatasetRow:
        protocol, window_s = self.settings.protocol, _CYCLES * self._cycle_s
        duration_s = self._start_s + window_s + self._cycle_s / 2
        if protocol == "paper":
            _narrow(tree, rng)
            onset_s, events = self._start_s + window_s / 2, []
        elif protocol == "field":
            onset_s = self._start_s + window_s * rng.uniform(*_FIELD_ONSET)
            has_step = label == HEALTHY and rng.random() < 0.5
            events = [_field_step(tree, onset_s, rng)] if has_step else []
        else:
            onset_s = self._cycle_s * rng.uniform(*_LIVE_ONSET)
            events = self._live_events(tree, onset_s, label == HEALTHY, rng)
            duration_s = _LIVE_DURATION_S
        if label in self._other_faults:
            events.append(drawn_from(self._other_faults[label], rng) | {"at_s": onset_s})
        elif label != HEALTHY:
            fault = parse_class(label)
            where = {"inverter": str(rng.choice(fault.places)), "switches": list(fault.switches)}
            events.append({"type": "open_switch", "at_s": onset_s, **where})
        tree |= {"events": events, "attacks": [], "duration_s": duration_s}
        return {"onset_s": onset_s}

    def cut(self, recording: Recording, case: DatasetRow, rng: Rng) -> Iterator[DatasetRow]:
        onset_s, cycle_s = case["onset_s"], self._cycle_s
        if not self._is_live:
            yield self.window(recording, recording.duration_s, onset_s)
            return
        for youngest, oldest in _STEP_AGES if case["label"] == HEALTHY else _FAULT_AGES:
            # The newest aligned window ends up to a cycle before the look.
            age = rng.uniform(youngest + 1, oldest)
            yield self.window(recording, min(onset_s + age * cycle_s, _LIVE_DURATION_S), onset_s)
        if case["label"] == HEALTHY:  # a run's first looks, at its first cycle over and over
            end_s = cycle_s * (1.1 + _CYCLES * rng.random() ** 2)
            yield self.window(recording, end_s, onset_s)

    def copies(self, data: Dataset, rng: Rng) -> Dataset:
        roaming = 0.5 if self._is_live else 0.0
        return with_copies(data, self.settings.copies, rng, roaming=roaming, bias=self._bias)

    def conditions(self, fresh: Fresh, model: "Diagnoser") -> Iterator[tuple[str, Dataset]]:
        """The tests are on the paper's balanced plant, and for live windows the field protocol."""
        protocol = "field" if self._is_live else self.settings.protocol
        clean = fresh(protocol=protocol, copies=0, world=False)
        rng = np.random.default_rng(clean.rows["seed"].iloc[0])
        yield "clean", clean
        for kind in ATTACKS:
            yield kind, attacked(clean, kind, rng, bias=self._bias)
        if module := getattr(model, "module", None):
            import torch

            from ...diagnosis.fomads.pgd import is_differentiable, under_pgd

            if is_differentiable(module, torch.tensor(clean.x[:2])):
                seed = int(rng.integers(2**32))
                yield "pgd", under_pgd(module, clean, _EPSILON, _PGD_STEPS, seed=seed)

    def figures(self, model: "Diagnoser", tests: Mapping[str, Dataset]) -> dict[str, Any]:
        if "pgd" not in tests:
            return {}
        radius = np.abs(tests["pgd"].x - tests["clean"].x).max(axis=(0, 2))
        return {
            "pgd_epsilon": {
                c: float(f"{r:.3g}") for c, r in zip(self.spec.channels, radius, strict=True)
            }
        }

    @property
    def _is_live(self) -> bool:
        return bool(self.settings.protocol == "live")

    @property
    def _cycle_s(self) -> float:
        return 1 / self.plant.network.f_hz

    @cached_property
    def _start_s(self) -> float:
        """When the window starts: phase a's first rising zero crossing after half a cycle."""
        va, vb, vc = (self.plant.read(f"{self.spec.sensor}.v{k}_v", True)[0] for k in "abc")
        angle = math.atan2((vb - vc) / math.sqrt(3), va)
        angle += math.tau * self.plant.delay_of(f"{self.spec.sensor}.va_v") / self._cycle_s
        rate_hz = self.spec.rate_hz or 1.0
        return round(((0.25 - angle / math.tau) % 1 + 0.5) * self._cycle_s * rate_hz) / rate_hz

    @property
    def _bias(self) -> tuple[float, ...] | None:
        return _PAPER_BIAS if self.settings.protocol == "paper" else None

    def _live_events(self, tree: Tree, onset_s: float, is_healthy: bool, rng: Rng) -> list[Tree]:
        """Steps larger than the field protocol's, at any time, on a grid that may have drifted."""
        times = list(rng.uniform(0, _LIVE_DURATION_S, rng.integers(4 if is_healthy else 3)))
        times += [onset_s] if is_healthy else []
        events = [self._live_step(tree, at_s, rng) for at_s in times]
        if rng.random() < 0.3 and any(self.plant.network.rows("ext_grid")):
            slope = rng.uniform(-1, 1)
            events.append(
                {"type": "frequency_ramp", "at_s": 0, "for_s": 0.2, "rate_hz_per_s": slope}
            )
        return events

    def _live_step(self, tree: Tree, at_s: float, rng: Rng) -> Tree:
        if rng.random() < 0.6:
            return {"type": "load_step", "at_s": at_s, "scale": math.exp(rng.normal(0, 0.4))}
        unit = tree["inverters"][rng.integers(len(tree["inverters"]))]
        key, low, high = ("p_w", 0.1, 0.9) if rng.random() < 0.7 else ("q_var", -0.3, 0.3)
        change = {"inverter": unit["name"], key: unit["rating_va"] * rng.uniform(low, high)}
        return {"type": "setpoint", "at_s": at_s, **change}


def _narrow(tree: Tree, rng: Rng) -> None:
    """Make the paper's easier case: one dispatch for all, within 30% of half load, a fixed grid."""
    dispatch = rng.uniform(0.7, 1.3) / 2
    tree["inverters"] = [x | {"p_w": dispatch * x["rating_va"]} for x in tree["inverters"]]
    tree["loads"] = [
        x | {"scale": rng.uniform(0.7, 1.3)} if "scale" in x else x for x in tree.get("loads", [])
    ]
    tree["sensors"] = [x | {"sampling": "instant"} for x in tree["sensors"]]  # as the paper's are
    tree["grids"] = [x | {"impedance_scale": 1.0} for x in tree.get("grids", [])]


def _field_step(tree: Tree, at_s: float, rng: Rng) -> Tree:
    """Change every load, or one inverter's set-point, by up to 30%."""
    scale = rng.uniform(0.7, 1.3)
    if rng.random() < 0.5:
        return {"type": "load_step", "at_s": at_s, "scale": scale}
    unit = tree["inverters"][rng.integers(len(tree["inverters"]))]
    p_w = scale * unit.get("p_w", 0.0)
    return {"type": "setpoint", "at_s": at_s, "inverter": unit["name"], "p_w": p_w}
