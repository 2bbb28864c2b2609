"""What defines a task, once for every interface and any number of lanes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from ...twin.core.arrays import Floats, Integers
from ...twin.core.errors import InputError
from ...twin.scenario.equipment import Sensor
from ...twin.scenario.tasks import TaskSettings
from ...twin.simulation.binding import ScenarioInstance
from ...twin.simulation.template import ScenarioTemplate
from ...twin.simulation.vector_plant import Described, VectorPlant
from .signal_table import SignalTable
from .verdicts import Verdicts

LEVELS = ("v_v", "p_w", "q_var", "f_hz")
BLACKOUT_WEIGHT = 5.0  # for each step that is lost: more than a step costs short of a blackout


class Entry(NamedTuple):
    """One number of an observation."""

    label: str
    source: str  # its name on the board
    is_power: bool = False  # for what is not a signal: whether to divide it by the total rating


class RewardTerm(NamedTuple):
    name: str
    column: int
    weight: float  # its sign is the task's, and its size the default


@dataclass
class AgentSpec:
    """What one agent does, sees and earns."""

    name: str
    actions: dict[str, str]  # each label's name on the board
    sensors: Sequence[str]  # that it may observe
    channels: Sequence[str]  # that it observes by default
    terms: Sequence[RewardTerm]
    extras: Sequence[Entry] = field(default_factory=list)  # what it knows beside signals
    choices: Sequence[str] = ()  # with these, its one action is the number of a choice


class Task(ABC):
    """A task lays out the board's columns and its seats, and works on whole columns."""

    name: ClassVar[str]
    default_scenario: ClassVar[str]
    default_interval_s: ClassVar[float]
    keys: ClassVar[tuple[str, ...]] = ()  # the settings that are its alone
    scripts: ClassVar[tuple[str, ...]] = ("rule", "idle")
    roles: ClassVar[tuple[str, ...]] = ()  # the seats that a scenario's `agents` can take
    plants: VectorPlant  # the arena's
    pictured: ClassVar[tuple[str, ...]] = ("f_hz", "v_v", "p_w")

    def __init__(
        self, template: ScenarioTemplate, settings: TaskSettings, interval_s: float
    ) -> None:
        self.template, self.settings, self.interval_s = template, settings, interval_s
        self.draw, self.board = template.draw(0), SignalTable()
        self.scenario = scenario = self.draw.scenario
        beyond = scenario.controller and scenario.controller.grid_sensor
        self.ac_sensors: list[Sensor] = [
            s for s in scenario.sensors if not s.device and s.side != "dc" and s.name != beyond
        ]
        # The sensors that stand for the plant's health.
        self.vital = [s for s in self.ac_sensors if s.inverter] or self.ac_sensors
        self._equipment = _equipment(self.draw)
        self.history_s = settings.history_s or 0.0
        self.hidden: list[Entry] = []  # for `state`, beside the true signals
        self.verdicts: Verdicts | None = None  # the arena's, if any observer watches
        self.seats = self.lay_out()

    @abstractmethod
    def lay_out(self) -> list[AgentSpec]: ...

    @abstractmethod
    def begin(self, row: Floats, plant: Described) -> Floats:
        """Fill in a new episode's row of the board, and return what an action of 1 means."""

    def check_alike(self, draw: ScenarioInstance) -> None:
        """Refuse a seed whose equipment would need other spaces."""
        if _equipment(draw) != self._equipment:
            cause = f"seed {draw.seed} has other inverters, devices or sensors than seed 0"
            raise InputError(f"{self.name} needs the same equipment in every episode, but {cause}")

    def total_va(self, plant: Described) -> float:
        """Return the unit of observed powers, or zero for each sensor's full scale."""
        return sum(unit.rating_va for unit in plant.draw.scenario.inverters)

    def act(self) -> None:  # noqa: B027
        """Turn the actions on the board into the plants' inputs, if they are not these already."""

    @abstractmethod
    def judge(self) -> None:
        """After a step, fill in the terms' columns and any ending of the task's own."""

    @abstractmethod
    def script(self, name: str, units: Floats) -> Floats:
        """Return every seat's actions, over (lane, action), by one of `scripts`.

        A script reads nothing true.
        """

    def nominal_columns(self, sensors: Sequence[Sensor]) -> Integers:
        return self.board.columns(f"nominal:{sensor.name}" for sensor in sensors)

    def signal_columns(self, kind: str, sensors: Sequence[Sensor], channel: str) -> Integers:
        return self.board.columns(f"{kind}:{sensor.name}.{channel}" for sensor in sensors)


def _equipment(draw: ScenarioInstance) -> list[str]:
    scenario = draw.scenario
    return [x.name for x in (*scenario.inverters, *scenario.dc_devices, *scenario.sensors)]
