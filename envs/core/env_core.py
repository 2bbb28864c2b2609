"""A task played on lanes of plants. Every interface is an adapter of this."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...twin.core.arrays import Floats
from ...twin.core.errors import InputError, ScenarioError, suggest
from ...twin.scenario.document import ScenarioSource
from ...twin.simulation.template import ScenarioTemplate, template_of, whole_number
from ...twin.simulation.vector import VectorSimulator, next_seed
from ...twin.simulation.vector_plant import VectorPlant
from .agent_slices import AgentSlice, slices_for
from .observations import ObservationScaler, observed_by_agent
from .players import players_for
from .rewards import Reward, RewardContext, weights_of
from .settings import task_with
from .signal_table import (
    ENDING,
    NOMINAL_HZ,
    STEPS,
    STEPS_LEFT,
    Vector,
    accept,
    measure,
    normalise,
    score,
)
from .task import Entry, Task
from .verdicts import Verdicts

PlantMaker = Callable[[ScenarioTemplate, int, Sequence[str], float, int], VectorPlant]


class EnvCore:
    """Steps a task and its plants. docs/studies/environments.md describes the arguments.

    An adapter calls `put` with each agent's action, and then `step`. After that, `observations`
    and `scores` are new arrays with a row for each lane. An `AgentSlice` names an agent's columns.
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
        given = players_for(kind, template, players or {})
        needs = {key: x for player in given.values() for key, x in player.needs(kind).items()}
        template, their_observers = template.without_agents(), needs.pop("observers", None)
        self.task = task = task_with(kind, template, settings, needs)
        for note in task.notes:
            warnings.warn(f"{task.name}: {note}", stacklevel=2)
        self.table, self._reward = task.table, reward
        if observers is None and not task.scenario.observers:
            observers = their_observers
        if observers is not None or task.scenario.observers:
            task.verdicts = Verdicts(template, lanes, observers)
        if task.settings.verdicts and not task.verdicts:
            raise InputError("verdicts needs an observer, in the scenario or in `observers`")
        labels = task.verdicts.labels if task.verdicts and task.settings.verdicts else []
        shared = [Entry(label, f"verdict:{k}") for k, label in enumerate(labels)]
        wanted = {name.removesuffix("_0"): x.observation_names for name, x in given.items()}
        try:
            observed, self._weights = observed_by_agent(task, shared, wanted), weights_of(task)
        except ScenarioError as error:
            raise InputError(f"{task.name}: {error}") from None
        self.agents = slices_for(task.specs, observed)
        self._players = {self.agent(name).name: player for name, player in given.items()}
        for name, player in self._players.items():
            player.bind(self.agents[name])

        entries = [entry for own in observed for entry in own]
        task.watched({entry.source for entry in entries})
        self._scaler = ObservationScaler(entries, task.scenario)
        self._observed = self.table.columns(entry.source for entry in entries)
        self._verdicts = self.table.columns(entry.source for entry in shared)
        self._acted = self.table.columns(x for spec in task.specs for x in spec.actions.values())
        specs = zip(task.specs, self.agents.values(), strict=True)
        self._terms = np.array([(x.column, c.reward) for spec, c in specs for x in spec.terms])
        volts, hertz = (task.signal_columns("truth_cycle", task.vital, x) for x in ("v_v", "f_hz"))
        self._vital = np.column_stack([volts, task.nominal_columns(task.vital), hertz])
        self._nominal = task.nominal_columns(task.scenario.sensors)
        self.table.allocate(lanes)
        workers = whole_number("workers", workers, least=1)
        self.plants = plants(template, lanes, self.table.names, task.interval_s, workers)
        task.plants = self.plants

        self.actions, self._units = np.zeros((2, lanes, len(self._acted)))
        self._most = float(max(1, *(agent.choices for agent in self.agents.values())))
        self._scales = np.zeros((lanes, 2, len(entries)))
        self._score_shape = lanes, len(self._terms) + len(self.agents)
        self.observations: Vector = np.zeros((lanes, len(entries)), np.float32)
        self.scores: Floats = np.zeros(self._score_shape)
        self.seeds: list[int | None] = [None] * lanes
        self.is_ready = False

    @property
    def free_agents(self) -> list[AgentSlice]:
        """The agents that no script or frozen policy plays."""
        return [agent for name, agent in self.agents.items() if name not in self._players]

    @property
    def endings(self) -> Floats:
        return self.table.values[:, ENDING]

    @property
    def times_s(self) -> Floats:
        return self.table.values[:, STEPS] * self.task.interval_s

    def agent(self, name: str) -> AgentSlice:
        if name == self.task.agent_name and len(self.agents) == 1:
            return next(iter(self.agents.values()))
        if (agent := self.agents.get(name) or self.agents.get(f"{name}_0")) is None:
            raise InputError(f"no agent is named {name!r}{suggest(name, self.agents)}")
        return agent

    def _script(self, name: str) -> str:
        if name not in self.task.scripts:
            raise InputError(f"no script is named {name!r}{suggest(name, self.task.scripts)}")
        return name

    def scripted(self, agent: AgentSlice, name: str) -> Any:
        """Return what a script would do now as that agent, in each lane."""
        return agent.as_action(self.task.script(self._script(name), self._units))

    def reset(self, lanes: Sequence[int], seeds: Sequence[int | None], rng: Any) -> None:
        """Start new episodes. Without a seed, each follows from its lane's last one."""
        chosen = []
        for lane, seed in zip(lanes, seeds, strict=True):
            if seed is None:
                last = self.seeds[lane]
                seed = int(rng.integers(2**52)) if last is None else next_seed(last)
            chosen.append(whole_number("seed", seed, least=0))
        values, task, self.is_ready = self.table.values, self.task, False
        for lane, seed in zip(lanes, chosen, strict=True):
            values[lane], self.seeds[lane] = 0, seed
        self.plants.restart(lanes, chosen, values)
        for lane in lanes:
            row, plant = values[lane], self.plants.describe(lane)
            task.check_alike(plant.instance)
            steps = math.ceil(plant.instance.scenario.duration_s / task.interval_s - 1e-6)
            row[STEPS_LEFT], row[NOMINAL_HZ] = steps, plant.instance.network.f_hz
            row[self._nominal] = plant.nominal_v
            self._units[lane] = task.begin(row, plant)
            self._scales[lane] = self._scaler.scales(plant, task.total_va(plant))
        if task.verdicts:
            task.verdicts.restart(self.plants, lanes)
        self._observe()
        self.is_ready = None not in self.seeds

    def put(self, agent: AgentSlice, action: Any, lanes: tuple[int, ...] = ()) -> None:
        """Take an agent's action. An adapter with a row for each lane gives their count."""
        try:
            array = np.asarray(action)
            if choices := range(agent.choices):
                is_valid = array.shape == lanes and all(
                    x in choices for x in array.ravel().tolist()
                )
                array = array[..., None]
            else:
                is_valid = array.shape == (*lanes, len(agent.action_names))
            if is_valid:
                self.actions[:, agent.actions] = array
                return
        except (TypeError, ValueError):
            pass
        raise agent.refusal(action, lanes)

    def step(self) -> int:
        """Play one interval, and return in how many lanes the episode has ended."""
        values, task = self.table.values, self.task
        if self._players:
            self._play()
        if not accept(self.actions, self._acted, self._most, self._units, values):
            agent = next(
                x for x in self.agents.values() if not np.isfinite(self.actions[:, x.actions]).all()
            )
            raise agent.refusal(self.actions[:, agent.actions].squeeze())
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
            for agent in self.free_agents:
                arrays = self.times_s, self.actions, self.observations, self.scores
                context = RewardContext(self.plants, agent, *arrays)
                self.scores[:, agent.reward] = context.judged_by(self._reward)
        self.is_ready = True
        return ended

    def _play(self) -> None:
        for name, player in self._players.items():
            agent = self.agents[name]
            action = player.act(agent, self.observations, self.seeds, self.scripted)
            self.put(agent, action, (self.lanes,))

    def _observe(self) -> None:
        if len(self._verdicts) and self.task.verdicts:
            self.table.values[:, self._verdicts] = self.task.verdicts.numbers()
        self.observations = np.empty_like(self.observations)
        normalise(self.table.values, self._observed, self._scales, self.observations)
