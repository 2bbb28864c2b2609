"""The recipe for any scenario: its faults among normal changes, as a live observer meets them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from ...diagnosis.baselines.summaries import summary_names
from ...diagnosis.data.classes import HEALTHY, parse_class
from ...diagnosis.data.dataset import Dataset
from ...diagnosis.data.faults import FAULT_TYPES, catalogue
from ...diagnosis.data.spec import Spec
from ...twin.core.errors import InputError
from ...twin.core.signals import PHASE_WAVES
from ...twin.scenario.fields import ChannelName, OneOrMore, Positive, Section, Share
from ...twin.simulation.binding import ScenarioInstance
from ...twin.simulation.recording.recording import Recording
from ..recipe import DatasetRow, Fresh, Recipe, Rng, Tree
from ..registry import register_recipe
from .groups import inverter_groups
from .other_faults import drawn_from, other_faults

if TYPE_CHECKING:
    from ...diagnosis.core.diagnoser import Diagnoser

_WAVES = (*PHASE_WAVES, "vdc_v", "idc_a")
_LEVELS = ("v_v", "p_w", "q_var", "f_hz", "vdc_v", "idc_a")
_LEAST_SAMPLES = 8  # in a window, and in a cycle for its waves to be of use
_CASES_A_FAULT = 200
_SILENT_CYCLES = 0.65  # an open switch shows nothing while the other half-wave flows
_SHORTEST_CYCLES = 0.15
_ONSETS_S = 0.01, 0.07
_LONG_PRESENT_S = 0.3
_MOST_DISPATCH_PU = 0.95


@register_recipe
class General(Recipe):
    """The recipe for any scenario: each inverter's open switches, and the events' faults."""

    name = "general"
    world: ClassVar[Tree] = {}
    planned: ClassVar[Tree] = {"other_faults": True, "cycles": 5}

    class Settings(Section):
        """What `--set` can change in this recipe."""

        sensors: Annotated[list[str], OneOrMore] | None = None  # by default the fastest ones
        channels: Annotated[list[ChannelName], OneOrMore] | None = None
        window_s: Positive | None = Field(None, le=10)  # by default `cycles`
        cycles: float = Field(2, gt=0, le=500)
        table: bool = False  # statistics of each window, in place of its samples
        switches: bool = True  # whether each inverter's six open switches are classes
        other_faults: bool = False  # whether short circuits and sags are, if no event lists any
        vary_pu: Share = 0.5  # how far loads and dispatch stray from the scenario's, and step
        noise_pu: Share = 0.003  # the most that is added, of full scale, to half of the windows
        attacked_pu: Share = 0.0  # the share of cases that suffer the scenario's attacks

    @cached_property
    def _signals(self) -> list[str]:
        settings, rates = self.settings, {x: self.rate_of(x) for x in self.plant.sensors}
        sensors = settings.sensors or [x for x in rates if rates[x] == max(rates.values())]
        rate_hz = min(map(self.rate_of, sensors))
        has_waves = rate_hz >= _LEAST_SAMPLES * self.plant.network.f_hz
        channels = settings.channels or (_WAVES if has_waves else _LEVELS)
        wanted = dict.fromkeys(f"{sensor}.{channel}" for sensor in sensors for channel in channels)
        if not (signals := [name for name in wanted if name in self.plant.signals]):
            raise InputError(f"sensors {', '.join(sensors)} measure none of {', '.join(channels)}")
        return signals

    @cached_property
    def _faults(self) -> dict[str, list[Tree]]:
        places, found = inverter_groups(self, self._signals), defaultdict[str, list[Tree]](list)
        plant, with_switches = self.plant, self.settings.switches
        listed = catalogue(
            self.template.random_events, plant.scenario, plant.network, with_switches
        )
        for name, events in listed.items():
            place = parse_class(name).place
            found[places.get(place, place) + name.removeprefix(place)] += events
        if not found:
            raise InputError(
                f"{self.plant.name} has no fault to learn: add an inverter, or an event such as "
                "{type: short_circuit, line: {choice: [0, 1]}, phases: {choice: [ag, bc]}}"
            )
        if self.settings.other_faults and with_switches and plant.scenario.inverters:
            kinds = {parse_class(name).kind for name in found}
            found |= {kind: x for kind, x in other_faults(plant).items() if kind not in kinds}
        return found

    @property
    def cases(self) -> int:  # type: ignore[override]
        return _CASES_A_FAULT * sum(self.shares().get(name, 1) for name in self.spec.classes)

    def shares(self) -> Mapping[str, int]:
        """A quarter is healthy: it is the most varied class, and false alarms must be rare."""
        return {HEALTHY: math.ceil(len(self._faults) / 3), "short_circuit": 2}

    @property
    def method(self) -> str | None:  # type: ignore[override]
        has_waves = any(name.endswith(PHASE_WAVES) for name in self.spec.channels)
        return "harmonic_network" if has_waves and not self.spec.features else None

    def describe(self) -> Spec:
        signals, f_hz = self._signals, self.plant.network.f_hz
        rate_hz = self.rate_of(signals[0])
        window_s = self.settings.window_s or self.settings.cycles / f_hz
        window = max(round(window_s * rate_hz), _LEAST_SAMPLES)
        # V, P and Q are the same whichever phase is faulted, unless the window's phase is known.
        references = (f"{x.partition('.')[0]}.va_v" for x in signals)
        reference = next((x for x in references if x in self.plant.signals), None)
        is_aligned = reference not in signals and rate_hz >= _LEAST_SAMPLES * f_hz
        if reference in signals:  # the summaries count phases from the first channel
            signals = sorted(signals, key=lambda name: name != reference)
        classes = [HEALTHY, *self._faults]
        spec = self.window_spec(classes, signals, window, align=reference if is_aligned else None)
        table = {"features": summary_names(spec), "table": "summary"}
        return spec.model_copy(update=table if self.settings.table else {})

    def draw_case(self, label: str, tree: Tree, rng: Rng) -> DatasetRow:
        spec = self.spec
        assert spec.rate_hz is not None
        attacks = tree.get("attacks") or []
        attacks = attacks if rng.random() < self.settings.attacked_pu else []
        replayed_s = max((float(attack.get("delay_s", 0)) for attack in attacks), default=0)
        start_s = max(spec.history / spec.rate_hz, replayed_s)
        onset_s = start_s + rng.uniform(*_ONSETS_S)
        # One length for all cases lets them run side by side.
        end_s = start_s + _ONSETS_S[1] + self._ages_s(_SILENT_CYCLES)[-1] + 1 / spec.rate_hz
        self._vary(tree, rng)
        events = [x for x in tree.get("events") or [] if x["type"] not in FAULT_TYPES]
        is_eventful = label == HEALTHY and rng.random() < 0.3
        events = _moved(events, onset_s if is_eventful else rng.uniform(0, 4 * end_s), end_s, rng)
        if label == HEALTHY and rng.random() < 0.85:
            events += self._step(tree, onset_s, rng)
        if rng.random() < 0.4:
            events += self._step(tree, rng.uniform(0, onset_s + 0.1), rng)
        if label != HEALTHY:
            events.append(drawn_from(self._faults[label], rng) | {"at_s": onset_s})
        attack_s = rng.uniform(start_s, onset_s + 0.01)
        attacks = [x if x.get("after") else _lasting(x, attack_s) for x in attacks]
        tree |= {"events": events, "attacks": attacks, "duration_s": end_s}
        return {"onset_s": onset_s}

    def run(
        self, draws: Sequence[ScenarioInstance], cases: Sequence[DatasetRow]
    ) -> list[Recording]:
        try:
            return super().run(draws, cases)
        except InputError as error:  # the scenario itself started, or there would be no spec
            hint = "a smaller --set vary_pu keeps loads and dispatch nearer the scenario's"
            if self.drawn_world() is not None:
                hint += ", and --set world=false adds no shifts"
            raise InputError(f"{error}; {hint}") from None

    def cut(self, recording: Recording, case: DatasetRow, rng: Rng) -> Iterator[DatasetRow]:
        label, onset_s = case["label"], case["onset_s"]
        ages_s = self._ages_s(_SILENT_CYCLES if parse_class(label).switches else _SHORTEST_CYCLES)
        if label == HEALTHY:
            ages_s[0] = 0.0
        # Once protection has acted, later windows no longer show the fault.
        trips_s = [x.at_s for x in recording.events if getattr(x, "cause", None)]
        cleared_s = min((t for t in trips_s if t >= onset_s and label != HEALTHY), default=math.inf)
        for ages in pairwise(ages_s):
            end_s = min(onset_s + rng.uniform(*ages), cleared_s + rng.uniform(ages_s[0], ages_s[1]))
            attack = " ".join(sorted({x.type for x in recording.attacks if x.at_s <= end_s}))
            row = self.window(recording, end_s, np.nan if label == HEALTHY else onset_s)
            yield row | {"attack": attack}
        if label == HEALTHY and self.drawn_world() is not None and not recording.attacks:
            # A run's first looks, while its distortion rises.
            end_s = min(rng.uniform(1.1, 4) / self.spec.f_hz, onset_s)
            if end_s * (self.spec.rate_hz or 0) > self.spec.samples_per_cycle >= 1:
                yield self.window(recording, end_s)

    def copies(self, data: Dataset, rng: Rng) -> Dataset:
        """Add noise, or a model of ideal sensors would lean on what no real one resolves."""
        full_scale = np.array([data.spec.full_scale[name] for name in data.spec.channels])
        level = self.settings.noise_pu * 10 ** rng.uniform(-2, 0, len(data))
        std = np.outer(level * (rng.random(len(data)) < 0.5), full_scale).astype(np.float32)
        return data.changed(data.x + std[..., None] * rng.standard_normal(data.x.shape, np.float32))

    def conditions(self, fresh: Fresh, model: "Diagnoser") -> Iterator[tuple[str, Dataset]]:
        yield "clean", fresh(attacked_pu=0, noise_pu=0, world=False)
        if self.drawn_world() is not None:
            yield "shifted", fresh(attacked_pu=0, noise_pu=0)
        if self.template.document.tree.get("attacks"):
            yield "attacked", fresh(attacked_pu=1, noise_pu=0, world=False)

    def _ages_s(self, soonest_cycles: float) -> list[float]:
        """Return the bounds of the fault's age in each of a case's windows."""
        spec = self.spec
        assert spec.rate_hz is not None
        # An aligned window may end up to a cycle before the time that it is asked for.
        soonest_s = soonest_cycles / spec.f_hz + (1 + spec.history - spec.window) / spec.rate_hz
        window_s = spec.window / spec.rate_hz
        spans_s = [soonest_s, window_s / 3, 2 * window_s / 3, 2 * window_s, _LONG_PRESENT_S]
        return list(accumulate(spans_s))

    def _vary(self, tree: Tree, rng: Rng) -> None:
        """Move the operating point, since an observed plant does not stay at its first one."""
        vary_pu = self.settings.vary_pu
        if self._loads:
            scale = rng.uniform(1 - vary_pu, 1 + vary_pu / 2)
            tree["loads"] = [*(tree.get("loads") or []), {"scale": scale}]
        for unit in tree.get("inverters") or []:
            unit |= self._dispatch(unit, vary_pu / 2, rng)

    def _step(self, tree: Tree, at_s: float, rng: Rng) -> list[Tree]:
        """Return a step of all loads, of one load, or of one inverter's set-points."""
        vary_pu, kind = self.settings.vary_pu, rng.integers(3)
        if tree.get("inverters") and (kind == 0 or not self._loads):
            unit = _one_of(tree["inverters"], rng)
            dispatch = self._dispatch(unit, vary_pu, rng)
            step = {"type": "setpoint", "at_s": at_s, "inverter": unit["name"]}
            return [step | dispatch] if dispatch else []
        if not self._loads:
            return []
        one = {"load": _one_of(self._loads, rng)} if kind == 1 else {}
        scale = max(1 + vary_pu * (2 if one else 1) * rng.uniform(-1, 1), 0)
        return [{"type": "load_step", "at_s": at_s, "scale": scale, **one}]

    def _dispatch(self, unit: Tree, spread_pu: float, rng: Rng) -> dict[str, float]:
        if str(unit.get("control")).lower() == "modulation":
            return {}
        rating_va, found = float(unit["rating_va"]), {}
        for key, spread in (("p_w", spread_pu), ("q_var", spread_pu / 2)):
            now = float(unit.get(key, 0))
            most = max(_MOST_DISPATCH_PU * rating_va, abs(now))
            found[key] = min(max(now + rating_va * rng.uniform(-spread, spread), -most), most)
        return found

    @cached_property
    def _loads(self) -> list[int | str]:
        return [row.element.key for row in self.plant.network.rows("load") if row.in_service]


def _one_of(items: list[Any], rng: Rng) -> Any:
    return items[rng.integers(len(items))]


def _lasting(action: Tree, at_s: float) -> Tree:
    return action | {"at_s": at_s, "until_s": None, "for_s": None}


def _moved(events: list[Tree], time_s: float, end_s: float, rng: Rng) -> list[Tree]:
    """Shift the scenario's normal events in time, so that one of them falls at `time_s`."""
    moments = []
    for event in events:
        at_s = float(event.get("at_s", 0))
        until_s = at_s + float(event["for_s"]) if event.get("for_s") else event.get("until_s")
        moments.append((at_s, float(until_s or math.inf)))
    changes_s = [t for pair in moments for t in pair if 0 < t < math.inf]
    shift_s, moved = time_s - _one_of(changes_s or [0], rng), []
    for event, (at_s, until_s) in zip(events, moments, strict=True):
        at_s, until_s = at_s and max(at_s + shift_s, 0), until_s + shift_s
        if at_s < end_s and until_s > at_s + 1e-3:
            moved.append(_lasting(event, at_s) | ({"until_s": until_s} if until_s < end_s else {}))
    return moved
