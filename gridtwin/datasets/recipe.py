"""A recipe says how to draw a labelled case of a scenario, and how to cut rows from its run."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from ..diagnosis.data.dataset import Dataset
from ..diagnosis.data.spec import Floats32, Source, Spec
from ..twin.core.errors import InputError
from ..twin.core.signals import ON_STEP, RECEIVED, TRUTH
from ..twin.network.network import Network
from ..twin.scenario.distributions import draw
from ..twin.scenario.fields import Section
from ..twin.scenario.settings import checked_settings
from ..twin.simulation.batch import start_batch
from ..twin.simulation.binding import ScenarioInstance
from ..twin.simulation.recording.recording import Recording
from ..twin.simulation.runs import run_alike
from ..twin.simulation.template import ScenarioTemplate

if TYPE_CHECKING:
    from ..diagnosis.core.diagnoser import Diagnoser

Tree = dict[str, Any]  # a scenario with its random values drawn
DatasetRow = dict[
    str, Any
]  # `x`, and columns for `Dataset.rows`; `label` overrides the case's class
Rng = np.random.Generator
Fresh = Callable[..., Dataset]  # simulates test data; keywords change the recipe's settings


class CaseTemplate(ScenarioTemplate):
    """A template whose draws can be edited before they are checked."""

    def drawn_tree(self, seed: int) -> Tree:
        tree: Tree = draw(self._tree, seed)
        return tree | {"expect": [], "observers": [], "hil": None, "episode": None}

    def for_one_shard(self) -> Self:
        """Return a copy that may keep networks of its own, and lets them go with it."""
        template = copy.copy(self)
        template._networks, template._outsides = dict(self._networks), dict(self._outsides)
        return template

    def network_of(self, tree: Tree) -> Network:
        spec = tree["network"]
        return spec if isinstance(spec, Network) else self._network(spec)

    def bound(self, tree: Tree, seed: int) -> ScenarioInstance:
        """Check a case, whose `network` may be a `Network` that was edited."""
        if isinstance(network := tree["network"], Network):
            name = f"{network.label}, as edited"
            self._networks[repr(name)], tree = network, tree | {"network": name}
        with self.document.locating(f" (seed {seed})"):
            return self._bind(tree, seed)


class Recipe(ABC):
    """A way to simulate labelled data from a scenario.

    A subclass sets `name`, writes `describe`, `draw_case` and `cut`, and is passed to
    `register_recipe`. Balancing the classes, dealing the splits and writing shards are done for it.
    """

    name: ClassVar[str]  # as in `gridtwin dataset --recipe NAME`
    Settings: ClassVar[type[Section]] = Section
    method: ClassVar[str | None] = None  # what `gridtwin train` uses by default
    world: ClassVar[Mapping[str, Any] | None] = None  # its changes to `World`; None is no world
    planned: ClassVar[Mapping[str, Any]] = {}  # settings that new datasets get, and old ones lacked
    cases: int = 2000  # how many scenarios a dataset holds by default

    def __init__(self, source: Source) -> None:
        self.source = source
        owner = f"the {source.recipe} recipe"
        self.settings: Any = checked_settings(self.Settings, source.settings, owner)
        self.template = CaseTemplate(source.scenario, source.overrides)

    @abstractmethod
    def describe(self) -> Spec:
        """Return the spec; `window_spec` fills in what the scenario knows."""

    @abstractmethod
    def draw_case(self, label: str, tree: Tree, rng: Rng) -> DatasetRow:
        """Edit a drawn scenario (events, attacks, duration_s, ...) into a case of one class.

        Return the columns that all its rows share, such as `onset_s` or a fault's position.
        """

    @abstractmethod
    def cut(self, recording: Recording, case: DatasetRow, rng: Rng) -> Iterator[DatasetRow]:
        """Yield a run's rows, usually `self.window(...)`. `case` also holds its `label`."""

    def shares(self) -> Mapping[str, int]:
        """Return how many cases of a class each round holds; one, where it is not named."""
        return {}

    def drawn_world(self) -> Mapping[str, Any] | None:
        """Return the settings of the world that cases are drawn in, or None for the scenario's."""
        return self.source.world

    def varied(self, tree: Tree, rng: Rng) -> Network | None:
        """Return an edited network for a group of cases, which find it as `tree["network"]`."""
        return None

    def run(
        self, draws: Sequence[ScenarioInstance], cases: Sequence[DatasetRow]
    ) -> list[Recording]:
        """Run cases of one structure side by side."""
        return run_alike(self.template, draws)

    def copies(self, data: Dataset, rng: Rng) -> Dataset:
        """Return a shard's windows with any noisy or attacked copies. Tables are made after."""
        return data

    def conditions(self, fresh: Fresh, model: "Diagnoser") -> Iterator[tuple[str, Dataset]]:
        """Yield the named test sets of `gridtwin evaluate`. The report draws the first."""
        yield "clean", fresh()

    def figures(self, model: "Diagnoser", tests: Mapping[str, Dataset]) -> dict[str, Any]:
        """Return further results as JSON values; [value, low, high] has a 95% interval."""
        return {}

    def prepared(self) -> Self:
        """Return this with its spec worked out, so that no worker has to do that again."""
        _ = self.spec
        return self

    @cached_property
    def spec(self) -> Spec:
        return self.describe()

    @cached_property
    def plant(self) -> Recording:
        """The first instant of seed 0, for its scenario, network and full scales."""
        return start_batch(self.template, [self.template.draw(0)], 1, is_bounded=False).recording(0)

    def rate_of(self, sensor: str) -> float:
        """Return a sensor's rate; a signal's name will do."""
        scenario = self.plant.scenario
        return scenario.rate_of(scenario.sensors[scenario.sensor_row(sensor.partition(".")[0])])

    def window_spec(
        self, classes: Sequence[str], signals: Sequence[str], window: int, **more: Any
    ) -> Spec:
        """Describe windows of signals such as `pcc.v_v`. Keywords are Spec's; `align` a signal."""
        scenario, align = self.plant.scenario, more.pop("align", None)
        read = [*signals, *([align] if align else [])]
        sensors = {scenario.sensors[scenario.signal_position(x)[0]].name: x for x in read}
        rates = set(map(self.rate_of, sensors))
        if len(rates) > 1:
            raise InputError(f"sensors {', '.join(sensors)} differ in rate_hz; a window has one")
        sensor = next(iter(sensors)) if len(sensors) == 1 else None
        names = {x: x.partition(".")[2] if sensor else x for x in read}
        return Spec(
            classes=tuple(classes),
            channels=tuple(names[x] for x in signals),
            sensor=sensor,
            rate_hz=rates.pop(),
            window=window,
            full_scale={names[x]: self.plant.full_scale_of(x) for x in read},
            f_hz=self.plant.network.f_hz,
            align=align and names[align],
            ratings_va={unit.name: unit.rating_va for unit in scenario.inverters},
            **more,
        )

    @cached_property
    def _positions(self) -> list[tuple[int, int]]:
        """Where the channels, and then `align`, lie in a recording."""
        spec = self.spec
        prefix, read = f"{spec.sensor}." if spec.sensor else "", (*spec.channels, spec.align)
        return [self.plant.scenario.signal_position(prefix + name) for name in read if name]

    def window(
        self, recording: Recording, end_s: float, onset_s: float = np.nan, truth: bool = False
    ) -> DatasetRow:
        """Return the newest window that an observer has at `end_s`, with `onset` in its samples."""
        spec = self.spec
        assert spec.rate_hz is not None
        end = int(end_s * spec.rate_hz + ON_STEP) + 1
        first, layer = end - spec.history, TRUTH if truth else RECEIVED
        tapes, cycle = recording.samples, spec.samples_per_cycle
        has_past = first >= 0 or end > cycle >= 1
        if not has_past or end > tapes[self._positions[0][0]].shape[1]:
            raise InputError(f"the run holds no {spec.history} samples that end at {end_s:g} s")
        span: Any = slice(first, end)
        if first < 0:  # an observer takes the first cycle for what came before
            span = np.arange(first, end)
            span = np.where(span < 0, np.rint(span % cycle), span).astype(int)
        stretch = np.array([[tapes[row][layer, span, column] for row, column in self._positions]])
        np.nan_to_num(stretch, copy=False, nan=spec.f_hz)  # a dead bus, as an observer shows it
        x, starts = spec.newest_windows(stretch[:, : len(spec.channels)], stretch[:, -1])
        return {"x": x[0], "onset": onset_s * spec.rate_hz - first - starts[0]}


def with_noise(x: Floats32, snr_db: float, rng: Rng, axis: int = -1) -> Floats32:
    """Add white noise to each channel of each window, against its own mean square."""
    std = np.sqrt(np.square(x).mean(axis=axis, keepdims=True) * np.float32(10 ** (-snr_db / 10)))
    noisy: Floats32 = x + std * rng.standard_normal(x.shape, np.float32)
    return noisy
