"""A task played on lanes of plants. Every interface is a face of this."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...twin.core.arrays import Floats
from ...twin.core.errors import InputError, ScenarioError, suggest
from ...twin.scenario.document import ScenarioSource
from ...twin.simulation.template import ScenarioTemplate, template_of, whole_number
from ...twin.simulation.vector import VectorSimulator, next_seed
from ...twin.simulation.vector_plant import VectorPlant
from . import signal_table as board
from .agent_slices import AgentSlice, chairs_for
from .observations import Scaler, observed_by_seat
from .opponents import seated_players
from .rewards import Reward, Step, weights_of
from .settings import task_with
from .signal_table import ENDING, STEPS, Vector, accept, measure, normalise, score
from .task import Entry, Task
from .verdicts import Verdicts

PlantMaker = Callable[[ScenarioTemplate, int, Sequence[str], float, int], VectorPlant]


class EnvCore:
    """docs/environments.md describes the arguments.

    Faces `put` each agent's action, and `step`. Then `observations` and `scores` are new arrays,
    with a row for each lane, in which each seat has its `AgentSlice`'s columns.
    """

    def __init__(
        self,
        kind: type[Task],
        lanes: int = 1,
        scenario: ScenarioSource | ScenarioTemplate | None = None,
        overrides: Mapping[str, Any] | None = None,
        players: Mapping[str, Any] | None = None,
        observers: Any = None,
        reward: Reward | None = None,
        workers: int = 1,
        plants: PlantMaker = VectorSimulator,
        **settings: Any,
    ) -> None:
        self.lanes = whole_number("num_envs", lanes, least=1)
        template = template_of(kind.default_scenario if scenario is None else scenario, overrides)
        seated = seated_players(kind, template, players or {})
        needs = {key: x for player in seated.values() for key, x in player.needs.items()}
        template, their_observers = template.without_agents(), needs.pop("observers", None)
        self.task = task = task_with(kind, template, settings, needs)
        self.board, self._reward = task.board, reward
        if observers is None and not task.scenario.observers:
            observers = their_observers
        if observers is not None or task.scenario.observers:
            task.verdicts = Verdicts(template, lanes, observers)
        if task.settings.verdicts and not task.verdicts:
            raise InputError("verdicts needs an observer, in the scenario or in `observers`")
        labels = task.verdicts.labels if task.verdicts and task.settings.verdicts else []
        shared = [Entry(label, f"verdict:{k}") for k, label in enumerate(labels)]
        try:
            observed, self._weights = observed_by_seat(task, shared), weights_of(task)
        except ScenarioError as error:
            raise InputError(f"{task.name}: {error}") from None
        self.chairs = chairs_for(task.seats, observed)
        self._players = {self.chair(name).name: player for name, player in seated.items()}
        for name, player in self._players.items():
            player.sit(self.chairs[name])

        entries = [entry for own in observed for entry in own]
        self._scaler = Scaler(entries, task.scenario)
        self._observed = self.board.columns(entry.source for entry in entries)
        self._verdicts = self.board.columns(entry.source for entry in shared)
        self._acted = self.board.columns(x for seat in task.seats for x in seat.actions.values())
        seats = zip(task.seats, self.chairs.values(), strict=True)
        self._terms = np.array([(x.column, c.reward) for seat, c in seats for x in seat.terms])
        volts, hertz = (task.signal_columns("truth_cycle", task.vital, x) for x in ("v_v", "f_hz"))
        self._vital = np.column_stack([volts, task.nominal_columns(task.vital), hertz])
        self._nominal = task.nominal_columns(task.scenario.sensors)
        self.board.allocate(lanes)
        workers = whole_number("workers", workers, least=1)
        self.plants = plants(template, lanes, self.board.names, task.interval_s, workers)
        task.plants = self.plants

        self.actions, self._units = np.zeros((2, lanes, len(self._acted)))
        self._most = float(max(1, *(chair.choices for chair in self.chairs.values())))
        self._scales = np.zeros((lanes, 2, len(entries)))
        self._score_shape = lanes, len(self._terms) + len(self.chairs)
        self.observations: Vector = np.zeros((lanes, len(entries)), np.float32)
        self.scores: Floats = np.zeros(self._score_shape)
        self.seeds: list[int | None] = [None] * lanes
        self.is_ready = False

    @property
    def agents(self) -> list[AgentSlice]:
        """The seats that no script or frozen policy has taken."""
        return [chair for name, chair in self.chairs.items() if name not in self._players]

    @property
    def endings(self) -> Floats:
        return self.board.values[:, ENDING]

    @property
    def times_s(self) -> Floats:
        return self.board.values[:, STEPS] * self.task.interval_s

    def chair(self, name: str) -> AgentSlice:
        if (chair := self.chairs.get(name) or self.chairs.get(f"{name}_0")) is None:
            raise InputError(f"no agent is named {name!r}{suggest(name, self.chairs)}")
        return chair

    def _script(self, name: str) -> str:
        if name not in self.task.scripts:
            raise InputError(f"no script is named {name!r}{suggest(name, self.task.scripts)}")
        return name

    def scripted(self, chair: AgentSlice, name: str) -> Any:
        """Return what a script would do now in that seat, in each lane."""
        return chair.as_action(self.task.script(self._script(name), self._units))

    def reset(self, lanes: Sequence[int], seeds: Sequence[int | None], rng: Any) -> None:
        """Start new episodes. Without a seed, each follows from its lane's last one."""
        chosen = []
        for lane, seed in zip(lanes, seeds, strict=True):
            if seed is None:
                last = self.seeds[lane]
                seed = int(rng.integers(2**52)) if last is None else next_seed(last)
            chosen.append(whole_number("seed", seed, least=0))
        values, task, self.is_ready = self.board.values, self.task, False
        for lane, seed in zip(lanes, chosen, strict=True):
            values[lane], self.seeds[lane] = 0, seed
        self.plants.restart(lanes, chosen, values)
        for lane in lanes:
            row, plant = values[lane], self.plants.describe(lane)
            task.check_alike(plant.draw)
            steps = math.ceil(plant.draw.scenario.duration_s / task.interval_s - 1e-6)
            row[board.STEPS_LEFT], row[board.NOMINAL_HZ] = steps, plant.draw.network.f_hz
            row[self._nominal] = plant.nominal_v
            self._units[lane] = task.begin(row, plant)
            self._scales[lane] = self._scaler.scales(plant, task.total_va(plant))
        if task.verdicts:
            task.verdicts.restart(self.plants, lanes)
        self._observe()
        self.is_ready = None not in self.seeds

    def put(self, chair: AgentSlice, action: Any, lanes: tuple[int, ...] = ()) -> None:
        """Take an agent's action. A face with a row for each lane gives their count."""
        try:
            array = np.asarray(action)
            if choices := range(chair.choices):
                is_valid = array.shape == lanes and all(
                    x in choices for x in array.ravel().tolist()
                )
                array = array[..., None]
            else:
                is_valid = array.shape == (*lanes, len(chair.action_names))
            if is_valid:
                self.actions[:, chair.actions] = array
                return
        except (TypeError, ValueError):
            pass
        raise chair.refusal(action, lanes)

    def step(self) -> int:
        """Play one interval, and return in how many lanes the episode has ended."""
        values, task = self.board.values, self.task
        if self._players:
            self._play()
        if not accept(self.actions, self._acted, self._most, self._units, values):
            chair = next(
                x for x in self.chairs.values() if not np.isfinite(self.actions[:, x.actions]).all()
            )
            raise chair.refusal(self.actions[:, chair.actions].squeeze())
        self.is_ready = False
        task.act()
        self.plants.step(values)
        measure(values, self._vital, task.interval_s)
        if task.verdicts:
            task.verdicts.update(self.plants, self.times_s)
        task.judge()
        self._observe()
        self.scores = np.empty(self._score_shape)
        ended = score(values, self._terms, self._weights, self.scores)
        if self._reward:
            for chair in self.agents:
                self.scores[:, chair.reward] = Step(self, chair).judged_by(self._reward)
        self.is_ready = True
        return ended

    def _play(self) -> None:
        for name, player in self._players.items():
            chair = self.chairs[name]
            self.put(chair, player.act(self, chair), (self.lanes,))

    def _observe(self) -> None:
        if len(self._verdicts) and self.task.verdicts:
            self.board.values[:, self._verdicts] = self.task.verdicts.numbers()
        self.observations = np.empty_like(self.observations)
        normalise(self.board.values, self._observed, self._scales, self.observations)
