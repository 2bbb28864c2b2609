"""What defines a task, once for every interface and any number of lanes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...twin.components.sensor.settings import Sensor
from ...twin.core.arrays import Floats, Integers
from ...twin.core.errors import InputError
from ...twin.scenario.tasks import TaskSettings
from ...twin.simulation.binding import ScenarioInstance
from ...twin.simulation.template import ScenarioTemplate
from ...twin.simulation.vector_plant import Described, VectorPlant
from .signal_table import ENDING, LOST_STEPS, STEPS_LEFT, TASK_ENDED, SignalTable
from .verdicts import Verdicts

LEVELS = ("v_v", "p_w", "q_var", "f_hz")
BLACKOUT_WEIGHT = 5.0  # for each step that is lost: more than a step costs short of a blackout


class Entry(NamedTuple):
    """One number of an observation, which is read from the signal table's column `source`."""

    label: str
    source: str
    is_power: bool = False  # for what is not a signal: whether to divide it by the total rating


class RewardTerm(NamedTuple):
    """One term of a reward: a column of the signal table, times a weight."""

    name: str  # which starts with `reward_`
    column: int
    weight: float  # its sign is the task's, and its size the default


@dataclass
class AgentSpec:
    """What one agent does, observes and earns."""

    name: str
    actions: dict[str, str]  # for each label, the column of the signal table that it writes
    sensors: Sequence[str]  # that it may observe
    channels: Sequence[str]  # that it observes by default
    terms: Sequence[RewardTerm]
    extras: Sequence[Entry] = field(default_factory=list)  # what it knows beside signals
    choices: Sequence[str] = ()  # with these, its one action is the number of a choice
    offered: Sequence[Entry] = ()  # further extras, which it observes only on request


class Focus(NamedTuple):
    """The few directions along which a learner acts, and the entries that it observes."""

    directions: Iterable[Floats]  # each is a whole action
    observed: list[str]  # patterns of labels
    low: float  # the least weight of a direction; the greatest is 1
    # If given, this returns which actions should have exceeded `threshold` in the last step.
    hindsight: Callable[[], Floats] | None = None
    threshold: float = 0.0


class Task(ABC):
    """A reinforcement learning task: its agents' actions, observations, rewards and scripts.

    A task works on `table`, which has a row for each lane and a named column for each value.
    docs/studies/environments.md explains how to write one, and what each class attribute means.
    """

    name: ClassVar[str]
    default_scenario: ClassVar[str]
    default_interval_s: ClassVar[float]
    scripts: ClassVar[tuple[str, ...]] = ("rule", "idle")
    training: ClassVar[Mapping[str, Any]] = {}  # its defaults for the fields of `Training`
    agent_name: ClassVar[str] = "agent"  # the one that learns, unless it is a game
    opponents: ClassVar[Mapping[str, str]] = {}  # the other agents, and the script of each
    is_game: ClassVar[bool] = False  # whether several agents learn, through PettingZoo only
    roles: ClassVar[tuple[str, ...]] = ()  # the keys of a scenario's `agents` that can play it
    is_default: ClassVar[bool] = False  # whether scripts in those roles play this task
    keys: ClassVar[tuple[str, ...]] = ()  # the fields of `TaskSettings` that are its alone
    policy_keys: ClassVar[tuple[str, ...]] = ()  # those of them that its policies depend on
    pictured: ClassVar[tuple[str, ...]] = ("f_hz", "v_v", "p_w")  # the channels of `render`
    blackout_term: ClassVar = RewardTerm("reward_blackout", LOST_STEPS, -BLACKOUT_WEIGHT)
    plants: VectorPlant  # set by the core, after `lay_out`

    def __init__(
        self, template: ScenarioTemplate, settings: TaskSettings, interval_s: float
    ) -> None:
        self.template, self.settings, self.interval_s = template, settings, interval_s
        self.instance, self.table = template.draw(0), SignalTable()
        self.scenario = scenario = self.instance.scenario
        beyond = scenario.controller and scenario.controller.grid_sensor
        self.ac_sensors: list[Sensor] = [
            s for s in scenario.sensors if not scenario.is_inside(s) and s.name != beyond
        ]
        # The sensors that stand for the plant's health.
        self.vital = [s for s in self.ac_sensors if s.inverter] or self.ac_sensors
        self._equipment = _equipment(self.instance)
        self.history_s = settings.history_s or 0.0
        self.hidden: list[Entry] = []  # for `state`, beside the true signals
        self.notes: list[str] = []  # what a user should know about this task on this plant
        self.withheld: set[str] = set()  # signals that no agent may observe
        self.verdicts: Verdicts | None = None  # set by the core, if any observer watches
        self.specs = self.lay_out()

    @classmethod
    def agent_in(cls, role: str) -> str:
        """Return the name of the agent that a key of a scenario's `agents` plays."""
        return role if cls.is_game or cls.opponents else cls.agent_name

    @classmethod
    def training_options(cls, template: ScenarioTemplate) -> dict[str, Any]:
        """Return the environment's arguments with which `train` starts on this scenario."""
        return {}

    @abstractmethod
    def lay_out(self) -> list[AgentSpec]:
        """Name every column of `table` that the task uses, and return its agents."""

    def watched(self, sources: set[str]) -> None:  # noqa: B027
        """After `lay_out`, learn which columns the agents observe. It may name further ones."""

    @abstractmethod
    def begin(self, row: Floats, plant: Described) -> Floats:
        """Fill in a new episode's row of `table`, and return what each action of 1 means."""

    def check_alike(self, instance: ScenarioInstance) -> None:
        """Refuse a seed whose equipment would need other spaces."""
        if _equipment(instance) != self._equipment:
            cause = f"seed {instance.seed} has other inverters, devices or sensors than seed 0"
            raise InputError(f"{self.name} needs the same equipment in every episode, but {cause}")

    def total_va(self, plant: Described) -> float:
        """Return the unit of observed powers, or zero for each sensor's full scale."""
        return sum(unit.rating_va for unit in plant.instance.scenario.inverters)

    def act(self) -> None:  # noqa: B027
        """Turn the actions in `table` into the plants' inputs, if they are not these already."""

    @abstractmethod
    def judge(self) -> None:
        """After a step, fill in the terms' columns and any ending of the task's own."""

    @abstractmethod
    def script(self, name: str, units: Floats) -> Floats:
        """Return every agent's actions, over (lane, action), by one of `scripts`.

        A script reads nothing true.
        """

    def focus(self) -> Focus | None:
        """Return how a learner's actions and observations can be narrowed, if they should be."""
        return None

    def terminate(self, is_over: NDArray[np.bool_], code: int = TASK_ENDED) -> None:
        """From `judge`, end the episodes of these lanes, and count their steps left as lost."""
        values = self.table.values
        values[is_over, ENDING] = code
        values[is_over, LOST_STEPS] = values[is_over, STEPS_LEFT] + 1

    def nominal_columns(self, sensors: Sequence[Sensor]) -> Integers:
        """Return the columns that hold these sensors' nominal voltages."""
        return self.table.columns(f"nominal:{sensor.name}" for sensor in sensors)

    def signal_columns(self, kind: str, sensors: Sequence[Sensor], channel: str) -> Integers:
        """Return the columns of one channel of these sensors, of a kind such as `received`."""
        return self.table.columns(f"{kind}:{sensor.name}.{channel}" for sensor in sensors)


def _equipment(instance: ScenarioInstance) -> list[str]:
    scenario = instance.scenario
    units = (*scenario.inverters, *scenario.devices)
    return [unit.name for unit in units] + [sensor.name for sensor in scenario.sensors]
