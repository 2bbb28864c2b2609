"""The masking attacker's streams: a recipe's own cases, with the onset moved to a random time."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from ..datasets.generation import recipe_for, shard_count, simulate_shard
from ..datasets.recipe import DatasetRow, Recipe, Rng, Tree
from ..diagnosis.core.diagnoser import Progress, quiet
from ..diagnosis.data.classes import HEALTHY
from ..diagnosis.data.dataset import Dataset, concatenate, refuse_past_memory
from ..diagnosis.data.spec import Source, Spec
from ..diagnosis.online.sample_buffer import SensorSpec, meters_of
from ..envs.tasks.masking.streams import DURATION_S, LEAD_S, ONSETS_S, Streams
from ..twin.core.errors import InputError
from ..twin.core.signals import CHANNEL_COUNT, RECEIVED
from ..twin.parallel.pool import Workers
from ..twin.scenario.distributions import stream_key
from ..twin.simulation.binding import ScenarioInstance
from ..twin.simulation.recording.recording import Recording
from ..twin.simulation.template import whole_number


class StreamRecipe(Recipe):
    """Its rows are whole runs of the sensors that another recipe's windows come from."""

    def __init__(self, source: Source) -> None:
        self._cases = recipe_for(source)
        self.source, self.template, self.sensor = (
            source.model_copy(update={"world": None}),  # the sensors must be as `meters` says
            self._cases.template,
            self._cases.spec.sensor,
        )
        if not self.meters or HEALTHY not in self._cases.spec.classes:
            raise InputError(f"the {source.recipe} recipe has no healthy signals to attack")

    @cached_property
    def meters(self) -> list[SensorSpec]:
        spec, plant = self._cases.spec, self._cases.plant
        read = {spec.sensor or name.partition(".")[0] for name in spec.channels}
        meters = meters_of(plant.scenario, plant.network, plant.full_scale)
        return [meter for meter in meters if meter.name in read]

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
        tapes = (recording.samples[recording.scenario.sensor_row(x.name)] for x in self.meters)
        yield {"x": np.hstack([tape[RECEIVED, : self.spec.window] for tape in tapes])}


def _later(event: Tree, by_s: float) -> Tree:
    """An event at zero is part of how the plant starts, and stays."""
    times = [key for key in ("at_s", "until_s") if event.get("at_s") and event.get(key)]
    return event | {key: event[key] + by_s for key in times}


def stream_recipe(source: Source, count: int, seed: int) -> StreamRecipe:
    """Training streams, test streams and every dataset all have seeds of their own."""
    own = {"seed": stream_key(seed, "masking"), "cases": whole_number("streams", count, least=1)}
    return StreamRecipe(source.model_copy(update=own)).prepared()


def streams_of(recipe: StreamRecipe, data: Dataset) -> Streams:
    onset_s, seeds = (data.rows[name].to_numpy() for name in ("onset_s", "seed"))
    return Streams(data.x, data.labels, onset_s, seeds, recipe.meters)


def simulate_streams(
    source: Source, count: int, seed: int = 0, is_test: bool = False, progress: Progress = quiet
) -> Streams:
    recipe = stream_recipe(source, count, seed)
    refuse_past_memory(4 * count * np.prod(recipe.spec.shape, dtype=float), "use fewer streams")
    task, numbers = (
        partial(simulate_shard, recipe, is_test=is_test),
        range(shard_count(recipe.source)),
    )
    return streams_of(recipe, concatenate(Workers().map(task, numbers, progress)))
