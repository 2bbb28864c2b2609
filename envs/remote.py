"""Control-v0 on a plant outside, through the scenario's `hil` section."""

import weakref
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from os import PathLike
from typing import Any

import numpy as np

from ..twin.core.arrays import Array
from ..twin.core.errors import InputError
from ..twin.core.signals import CHANNEL_COUNT
from ..twin.hil.roles.building import build_run, connected
from ..twin.hil.roles.remote import PeerLost, RemoteRun
from ..twin.hil.signals import IS_CONNECTED
from ..twin.scenario.document import ScenarioSource
from ..twin.simulation.inputs import split_tap
from ..twin.simulation.taps import CYCLE_KINDS
from ..twin.simulation.template import ScenarioTemplate
from ..twin.simulation.vector import VectorSimulator
from ..twin.simulation.vector_plant import CONNECTED, Described
from ..twin.solver.cycles import newest_cycle, samples_in_cycle
from .adapters.single import TaskEnv
from .core.signal_table import Vector


class RemotePlant:
    """An outside plant as a `VectorPlant`. A simulated one, which never steps, describes it."""

    def __init__(
        self,
        template: ScenarioTemplate,
        lanes: int,
        names: Sequence[str],
        interval_s: float,
        workers: int,
    ) -> None:
        run = build_run(template, probes=False)
        if not isinstance(run, RemoteRun):
            raise InputError(
                f"{template.document.name}: a remote environment needs hil.role: remote"
            )
        self.run, self.template, self._interval_s = run, template, interval_s
        self._model = VectorSimulator(template, 1, [CONNECTED], interval_s)
        self._f_hz = template.draw(0).network.f_hz
        self._connected = [k for k, name in enumerate(names) if name == CONNECTED]
        self._commands = {
            name.partition(":")[2]: k for k, name in enumerate(names) if name.startswith("command:")
        }
        self._check("send", self._commands)
        self._taps = self._find(names)
        self._slips: dict[int, int] = defaultdict(int)

    def _check(self, key: str, needed: Any) -> None:
        if lacking := [name for name in needed if name not in self.run.about()[key]]:
            raise InputError(f"the environment needs {', '.join(lacking)} in hil.{key}")

    def _find(self, names: Sequence[str]) -> list[tuple[str, str, Any]]:
        """Return, by sensor and kind, the samples' ages and their columns here and there."""
        scenario, taps = self.run.feed.scenario, defaultdict(list)
        for k, (kind, sensor, key) in enumerate(map(split_tap, names)):
            if kind in ("received", "truth", *CYCLE_KINDS):
                channel, _, age = key.partition("[-")
                self._check("receive", [signal := f"{sensor}.{channel}"])
                column = scenario.signal_position(signal)[1]
                taps[sensor, kind].append((int(age[:-1] or 0), column, k))
        return [(*key, np.array(rows).T) for key, rows in taps.items()]

    def _fill(self, row: Array, taps: list[tuple[str, str, Any]]) -> None:
        stream = self.run.stream
        for sensor, kind, (ages, columns, places) in taps:
            is_truth, rate_hz = kind.startswith("truth"), stream.tracks[sensor].rate_hz
            if kind in CYCLE_KINDS:
                samples = stream.newest(sensor, samples_in_cycle(rate_hz, self._f_hz), is_truth)
                row[places] = newest_cycle(samples, rate_hz / self._f_hz)[columns]
            else:
                samples = stream.newest(sensor, ages.max() + 1, is_truth)
                row[places] = samples[np.maximum(len(samples) - 1 - ages, 0), columns]
        if (is_connected := self.run.flag(IS_CONNECTED)) is not None and taps is self._taps:
            row[self._connected] = is_connected

    def restart(self, runs: Sequence[int], seeds: Sequence[int], table: Array) -> None:
        self._model.restart(runs, seeds, is_connected := np.zeros((1, 1)))
        table[:, self._connected] = is_connected
        self.run.reset()
        self._fill(table[0], self._taps)

    def step(self, table: Array) -> None:
        row = table[0].tolist()
        self.run.command({name: row[k] for name, k in self._commands.items()})
        self.run.advance(self._interval_s)
        self._fill(table[0], self._taps)

    def describe(self, run: int) -> Described:
        described, episode = self._model.describe(run), self.run.audience.episode
        if not (watermark := self.run.feed.scenario.watermark):
            return described
        own = {"watermark": watermark.of_episode(self.run.start.seed, episode)}
        scenario = described.instance.scenario.model_copy(update=own)
        return described._replace(instance=described.instance._replace(scenario=scenario))

    def read(self, names: tuple[str, ...]) -> Array:
        self._fill(values := np.zeros(len(names)), self._find(names))
        return values[None]

    def newest(self, sensor: int, count: int) -> Array:
        """Up to the episode's own time. What was skipped or lost is NaN."""
        run, samples = self.run, np.full((count, CHANNEL_COUNT), np.nan)
        rows = run.stream.newest(run.feed.scenario.sensors[sensor].name, count + run.lead)
        rows = rows[: max(len(rows) - run.lead, 0)]
        samples[count - len(rows) :] = rows
        if self._slips[sensor] != run.slips:
            self._slips[sensor], samples[0] = run.slips, np.nan
        return samples[None]


class RemoteEnv(TaskEnv):
    """The same spaces as Control-v0, so its policies run unchanged. See docs/studies/hil.md.

    It needs `arm=True`. Whenever an episode is not running, the plant is sent the safe state.
    """

    def __init__(
        self,
        scenario: ScenarioSource,
        arm: bool = False,
        record: str | PathLike[str] | None = None,
        **options: Any,
    ) -> None:
        super().__init__("Control-v0", scenario=scenario, plants=RemotePlant, **options)
        plants, stack = self.core.plants, ExitStack()
        assert isinstance(plants, RemotePlant)
        self.run = plants.run
        stack.enter_context(connected(self.run, plants.template, 0, arm, record))
        self._close = weakref.finalize(self, stack.close)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        if not self._close.alive:
            raise InputError("this environment is closed")
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        self._check_ready()
        has_ended = True
        try:
            outcome = super().step(action)
            has_ended = outcome[2] or outcome[3]
        except PeerLost as error:
            observation = self.core.observations[0, self.agent.observations].copy()
            return observation, 0.0, False, True, {"reason": str(error)}
        finally:
            if has_ended:
                self.core.is_ready = False
                self.run.end_episode()
        return outcome

    def close(self) -> None:
        self.core.is_ready = False
        self._close()

    def __deepcopy__(self, memo: Any) -> "RemoteEnv":
        raise InputError("an outside plant cannot be copied")
