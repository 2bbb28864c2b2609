"""Diagnose: watch the sensors, and wait or name the fault."""

import math
from typing import ClassVar

import numpy as np

from ...diagnosis.data.faults import FAULT_TYPES, catalogue, class_name
from ...twin.core.arrays import Floats, Integers
from ...twin.core.errors import ScenarioError
from ...twin.core.signals import CHANNELS, COLUMNS, DC_CHANNELS
from ...twin.simd.jit import compiled
from ...twin.simulation.vector_plant import Described
from ..core.registry import register_task
from ..core.signal_table import ENDING, NAMED, RUNNING, STEPS
from ..core.task import AgentSpec, RewardTerm, Task

_PATIENCE_S = 0.05  # over which the bonus for speed falls to 1/e
_LATE_SHARE = 0.2  # of the reward, which a right answer keeps however late
_CURRENTS = slice(COLUMNS["ia_a"], COLUMNS["ic_a"] + 1)
# The rule's sign of an open switch: a phase's mean over its mean size, and over full scale.
_LOPSIDED, _LEAST_MEAN_PU = 0.6, 0.02


@compiled
def _judge(
    table: Floats, answer: int, onsets: Integers, terms: Integers, interval_s: float
) -> None:
    right, wrong, missed = terms
    for row in table:
        # The answer was given at the start of the step, from what was known then.
        named, answered_s = int(row[answer]), row[STEPS] * interval_s - interval_s
        delay_s = answered_s - row[onsets[named]]
        row[right] = row[wrong] = row[missed] = 0.0
        if delay_s > 0:
            row[right] = _LATE_SHARE + (1 - _LATE_SHARE) * math.exp(-delay_s / _PATIENCE_S)
        if named:
            row[wrong], row[ENDING] = delay_s <= 0, NAMED
        elif row[ENDING] != RUNNING:
            row[missed] = row[onsets].min() < answered_s


@register_task
class DiagnoseTask(Task):
    """Fault diagnosis: an early right answer earns most. See docs/studies/task_diagnose.md."""

    name, default_scenario, default_interval_s = "Diagnose-v0", "switch_watch", 0.01
    agent_name = "diagnoser"
    training: ClassVar = {
        "steps": 40_000,
        "imitation": 40_000,
        "rollout": 32,
        "learning_rate": 2e-4,
    }
    pictured = ("v_v", "ia_a", "p_w")

    def lay_out(self) -> list[AgentSpec]:
        scenario, network, table = self.scenario, self.instance.network, self.table
        events = self.template.random_events
        faults = catalogue(events, scenario, network, False) or catalogue([], scenario, network)
        if not faults:
            raise ScenarioError(
                (), "needs a scenario with a fault among its events, or an inverter"
            )
        self._numbers = {name: k for k, name in enumerate(["wait", *faults])}
        self._onsets = table.columns(f"onset:{k}" for k in self._numbers.values())
        self._answer = table.column("action:answer")
        self._terms = table.columns(f"term:{name}" for name in ("right", "wrong", "missed"))
        names, weights = ("reward_right", "reward_wrong", "reward_missed"), (1.0, -1.0, -1.0)
        terms = list(map(RewardTerm, names, self._terms, weights))
        if self.settings.history_s is None:
            self.history_s = 1 / network.f_hz
        sensors = [sensor.name for sensor in scenario.sensors]
        actions, channels = {"answer": "action:answer"}, (*CHANNELS, *DC_CHANNELS)
        return [
            AgentSpec(
                self.agent_name, actions, sensors, channels, terms, choices=list(self._numbers)
            )
        ]

    def begin(self, row: Floats, plant: Described) -> Floats:
        row[self._onsets] = np.inf
        for event in (x for x in plant.instance.scenario.events if x.type in FAULT_TYPES):
            column = self._onsets[self._numbers[class_name(event, plant.instance.network)]]
            row[column] = min(row[column], event.at_s)
        return np.ones(1)

    def judge(self) -> None:
        _judge(self.table.values, self._answer, self._onsets, self._terms, self.interval_s)

    def script(self, name: str, units: Floats) -> Floats:
        """The rule repeats an observer's fault, or else looks for a missing half-wave."""
        answers = np.zeros(len(units))
        if name == "rule" and self.verdicts:
            for names in self.verdicts.named_faults():
                answers = np.where(answers, answers, [self._numbers.get(x, 0) for x in names])
        elif name == "rule":
            answers = self._missing_half_waves()
        return answers[:, None]

    def _missing_half_waves(self) -> Floats:
        scenario, plants, lanes = self.scenario, self.plants, len(self.table.values)
        signs, numbers = [np.full((lanes, 1), _LEAST_MEAN_PU)], [0]
        for sensor in (x for x in self.ac_sensors if x.inverter):
            row = scenario.sensor_row(sensor.name)
            cycle = scenario.rate_of(sensor) / self.instance.network.f_hz
            currents = plants.newest(row, max(round(cycle), 1))[..., _CURRENTS]
            mean, size = currents.mean(axis=1), np.abs(currents).mean(axis=1)
            full_scale = np.array(
                [plants.describe(k).full_scale[row, _CURRENTS] for k in range(lanes)]
            )
            mean_pu = mean / full_scale * (np.abs(mean) > _LOPSIDED * size)
            signs += [-mean_pu, mean_pu]
            names = (f"{sensor.inverter} {leg}{side}" for side in "+-" for leg in "abc")
            numbers += [self._numbers.get(name, 0) for name in names]
        is_settled = self.table.values[:, STEPS] * self.interval_s * self.instance.network.f_hz >= 1
        return np.where(is_settled, np.take(numbers, np.hstack(signs).argmax(axis=1)), 0.0)
