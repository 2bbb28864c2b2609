"""The masking attacker's streams: a recipe's own cases, with the onset moved to a random time."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from ..datasets.generation import recipe_for, shard_count, simulate_shard
from ..datasets.recipe import DatasetRow, Recipe, Rng, Tree
from ..diagnosis.data.classes import HEALTHY, parse_class
from ..diagnosis.data.dataset import concatenate, refuse_past_memory
from ..diagnosis.data.spec import Source, Spec
from ..diagnosis.online.idling import idle_at
from ..diagnosis.online.sample_buffer import meters_of
from ..envs.tasks.masking.signatures import Ripples, signatures_of
from ..envs.tasks.masking.streams import DURATION_S, LEAD_S, ONSETS_S, Streams
from ..twin.attacks.base.sample import has_three_phases
from ..twin.core.errors import InputError
from ..twin.core.progress import Progress, quiet
from ..twin.core.signals import CHANNEL_COUNT, RECEIVED
from ..twin.parallel.pool import Workers
from ..twin.scenario.distributions import stream_key
from ..twin.simulation.binding import ScenarioInstance
from ..twin.simulation.recording.recording import Recording
from ..twin.simulation.template import whole_number

_SIGNATURE_ROUNDS = 3  # of the classes


class StreamRecipe(Recipe):
    """Its rows are whole runs of some sensors, in the cases that another recipe draws."""

    def __init__(self, cases: Recipe, sensors: Sequence[str], sensor: str | None = None) -> None:
        """`sensor` is the one that an observer has to be told to read, if any."""
        self._cases, self._in_world, self.sensor = cases, False, sensor
        self.source, self.template = cases.source, cases.template
        scenario, network = cases.plant.scenario, cases.plant.network
        meters = meters_of(scenario, network, cases.plant.full_scale)
        rows = [row for row, meter in enumerate(meters) if meter.name in sensors]
        self.meters = [meters[row] for row in rows]
        if not self.meters or HEALTHY not in cases.spec.classes:
            raise InputError(f"the {self.source.recipe} recipe has no healthy signals to attack")
        if len({meter.rate_hz for meter in self.meters}) > 1:
            raise InputError(f"sensors {', '.join(sensors)} differ in rate_hz; the game has one")
        self._has_three_phases = {
            k: has_three_phases(scenario, network, row)
            for k, row in enumerate(rows)
            if not scenario.is_inside(scenario.sensors[row])
        }

    @classmethod
    def of(cls, source: Source) -> Self:
        """Return the recipe for the sensors that a dataset's windows come from."""
        spec = (cases := recipe_for(source)).spec
        sensors = [spec.sensor or name.partition(".")[0] for name in spec.channels]
        return cls(cases, list(dict.fromkeys(sensors)), spec.sensor)

    def streams(
        self,
        count: int,
        seed: int = 0,
        is_test: bool = False,
        progress: Progress = quiet,
        workers: Workers | None = None,
        in_world: bool = False,
    ) -> Streams:
        """Return that many streams, less any whose fault lies in an idle inverter.

        They are of the scenario as it stands, or with `in_world` of the world of its dataset.
        """
        found = self._simulated(count, seed, is_test, progress, workers, in_world)
        return replace(found, signatures=self._signatures)

    def describe(self) -> Spec:
        rate_hz, columns = self.meters[0].rate_hz, range(CHANNEL_COUNT * len(self.meters))
        return Spec(
            classes=tuple(name for name in self._cases.spec.classes if name != "unknown"),
            channels=tuple(map(str, columns)),
            rate_hz=rate_hz,
            window=int(DURATION_S * rate_hz),
        )

    def shares(self) -> Mapping[str, int]:
        return self._cases.shares()

    def drawn_world(self) -> Mapping[str, Any] | None:
        return self._cases.drawn_world() if self._in_world else None

    def draw_case(self, label: str, tree: Tree, rng: Rng) -> DatasetRow:
        case, onset_s = self._cases.draw_case(label, tree, rng), rng.uniform(*ONSETS_S)
        if "onset_s" not in case:
            raise InputError(f"the {self.source.recipe} recipe's faults have no onset to mask")
        events = [_later(event, onset_s - case["onset_s"]) for event in tree.get("events") or []]
        events = [x for x in events if not x.get("at_s") or LEAD_S < x["at_s"] < DURATION_S]
        tree |= {"events": events, "attacks": [], "duration_s": DURATION_S}
        return case | {"onset_s": onset_s}

    def run(
        self, draws: Sequence[ScenarioInstance], cases: Sequence[DatasetRow]
    ) -> list[Recording]:
        return self._cases.run(draws, cases)

    def cut(self, recording: Recording, case: DatasetRow, rng: Rng) -> Iterator[DatasetRow]:
        scenario = recording.scenario
        rows = [scenario.sensor_row(meter.name) for meter in self.meters]
        opened: list[Any] = [x for x in recording.events if x.type == "open_switch"]
        bridges = {x.inverter for x in opened} & set(parse_class(case["label"]).places)
        yield {
            "x": np.hstack([recording.samples[k][RECEIVED, : self.spec.window] for k in rows]),
            "noise_pu": [scenario.sensors[k].noise_pu for k in rows],
            "can_show": not idle_at(recording, bridges, case["onset_s"]),
        }

    @cached_property
    def _signatures(self) -> dict[str, Ripples]:
        """They have seeds of their own, so that an action means the same on any streams."""
        count = _SIGNATURE_ROUNDS * sum(self.shares().get(x, 1) for x in self.spec.classes)
        return signatures_of(self._simulated(count, stream_key(0, "signatures")))

    def _simulated(
        self,
        count: int,
        seed: int,
        is_test: bool = False,
        progress: Progress = quiet,
        workers: Workers | None = None,
        in_world: bool = False,
    ) -> Streams:
        """Training streams, test streams and every dataset all have seeds of their own."""
        recipe, count = copy.copy(self.prepared()), whole_number("streams", count, least=1)
        own = {"seed": stream_key(seed, "masking"), "cases": count}
        recipe.source, recipe._in_world = self.source.model_copy(update=own), in_world
        refuse_past_memory(4 * count * np.prod(self.spec.shape, dtype=float), "use fewer streams")
        task, shards = partial(simulate_shard, recipe, is_test=is_test), shard_count(recipe.source)
        data = concatenate((workers or Workers()).map(task, range(shards), progress))
        data = data[data.rows["can_show"].to_numpy()]
        columns = (np.array(data.rows[name].tolist()) for name in ("onset_s", "seed", "noise_pu"))
        onset_s, seeds, noise_pu = columns
        sensors = self.meters, self._has_three_phases
        return Streams(data.x, data.labels, onset_s, seeds, noise_pu, *sensors)


def _later(event: Tree, by_s: float) -> Tree:
    """An event at zero is part of how the plant starts, and stays."""
    times = [key for key in ("at_s", "until_s") if event.get("at_s") and event.get(key)]
    return event | {key: event[key] + by_s for key in times}
