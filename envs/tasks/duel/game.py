"""The duel: an attacker adds offsets on the links, and a defender decides what to trust."""

from typing import ClassVar

import numpy as np

from ....twin.core.arrays import Floats
from ....twin.core.errors import ScenarioError
from ....twin.estimation.operator import ALARM_KINDS
from ....twin.simulation.vector_plant import Described
from ...core.registry import register_task
from ...core.signal_table import FREQUENCY_ERROR, LOST_STEPS, VOLTAGE_ERROR
from ...core.task import BLACKOUT_WEIGHT, LEVELS, AgentSpec, Entry, RewardTerm, Task
from . import rules
from .scripts import NAMES, DuelScripts
from .shadows import LaneShadows

# An attack cannot make a bus unobservable, and few sensors always do.
_ALARMS = [kind for kind in ALARM_KINDS if kind != "unobservable"]
_HARMS = {"frequency": 1.0, "voltage": 1.0, "deception": 0.2, "blackout": BLACKOUT_WEIGHT}
_DETECTION_WEIGHT, _FALSE_ALARM_WEIGHT = 1.0, 0.2
_HARMLESS_PU = 5e-4  # of full scale


@register_task
class DuelGame(Task):
    """False data injection (FDI) against a defender. docs/studies/task_duel.md has the rules."""

    name, default_scenario, default_interval_s = "duel", "island_links", 0.02
    keys = ("links", "size_pu", "budget_pu", "shadow", "shadow_error_pu")
    policy_keys: ClassVar[tuple[str, ...]] = ("links",)
    scripts, roles = NAMES, ("attacker", "defender")
    is_game = is_default = True

    def lay_out(self) -> list[AgentSpec]:
        scenario, table = self.scenario, self.table
        links = list(dict.fromkeys(self.settings.links or [x.name for x in self.ac_sensors]))
        sensors = [scenario.sensors[scenario.sensor_row(name, ("links",))] for name in links]
        if not links or any("v_v" not in scenario.channels_of(sensor) for sensor in sensors):
            raise ScenarioError(("links",), "should be one or more sensors on the AC side")
        signals = [f"{x.name}.{c}" for x in sensors for c in scenario.channels_of(x) if c in LEVELS]
        self._places = tuple(np.transpose([scenario.signal_position(x) for x in signals]))
        columns = [table.columns(f"{kind}:{x}" for x in signals) for kind in rules.KINDS]
        link_of = [links.index(x.partition(".")[0]) for x in signals]
        self._signals = np.column_stack([*columns, link_of])
        levels = [[signals.index(f"{x}.{c}") for x in links] for c in ("v_v", "f_hz")]
        attacked = table.columns(f"attacked:{name}" for name in links)
        self._links = np.column_stack([*levels, self.nominal_columns(sensors), attacked])
        self._alarms = table.columns([*(f"alarm:{kind}" for kind in _ALARMS), "flag:verdict"])
        gains = (f"gain:{name}" for name in (*_HARMS, "detected"))
        self._own = table.columns([*rules.OWN, *gains])
        self._shadows = LaneShadows(self, signals) if self.settings.shadow else None
        victim = scenario.controller and scenario.controller.sensor
        victims = [links.index(victim)] if victim in links else range(len(links))
        suspects = self._shadows.suspects if self._shadows else None
        channels = np.array([LEVELS.index(x.partition(".")[2]) for x in signals])
        self._scripts = DuelScripts(
            self, channels, self._signals, self._links, victims, self._alarms[:-1], suspects
        )
        return self._specs(signals)

    def _specs(self, signals: list[str]) -> list[AgentSpec]:
        names, weights = [f"reward_{name}" for name in _HARMS], list(_HARMS.values())
        earned = self._own[rules.GAINS :]
        gains = list(
            map(RewardTerm, [*names, "reward_detected"], earned, [*weights, -_DETECTION_WEIGHT])
        )
        harms = [FREQUENCY_ERROR, VOLTAGE_ERROR, self._own[rules.DECEPTION], LOST_STEPS]
        losses = list(map(RewardTerm, names, harms, np.negative(weights)))
        losses += [
            RewardTerm("reward_false_alarm", self._own[rules.FALSE_ALARM], -_FALSE_ALARM_WEIGHT)
        ]
        alarms = [Entry(f"alarm.{kind}", f"alarm:{kind}") for kind in _ALARMS]
        every, specs = [sensor.name for sensor in self.scenario.sensors], []
        for name, kind, flag, terms, more in (
            ("attacker_0", "push", "detected", gains, []),
            ("defender_0", "choice", "alarmed", losses, self._shadows and self._shadows.entries),
        ):
            last = [Entry(f"last.{x}", f"{kind}:{x}") for x in signals]
            extras = [*last, *alarms, Entry(flag, f"flag:{flag}"), *(more or [])]
            actions = {x: f"{kind}:{x}" for x in signals}
            specs.append(AgentSpec(name, actions, every, LEVELS, terms, extras))
            self.hidden += [Entry(f"{name}.{x.label}", x.source) for x in extras if x not in alarms]
        return specs

    def begin(self, row: Floats, plant: Described) -> Floats:
        of = self._signals.T
        row[of[[rules.FIRST, rules.HELD, rules.REPLACEMENT]]] = row[of[rules.RECEIVED]]
        row[of[rules.SUBSTITUTE]] = np.nan
        row[of[rules.SIZE]] = self.settings.size_pu * plant.full_scale[self._places]
        self._scripts.begin(row, plant.instance.seed)
        if self._shadows:
            self._shadows.begin(row, plant.instance.seed)
        return np.ones(2 * len(self._signals))

    def act(self) -> None:
        values = self.table.values
        rules.push(values, self._signals, len(self._links), self.settings.budget_pu)
        if self._shadows:
            self._shadows.start(values, self.plants)
        else:
            rules.follow_trusted(values, self._signals, self._links)
        rules.choose(values, self._signals)

    def judge(self) -> None:
        values = self.table.values
        if self._shadows:
            self._shadows.follow(values, self.plants)
        if self.verdicts:
            values[:, self._alarms[-1]] = self.verdicts.see_attack()
        rules.judge(values, self._signals, self._links, self._alarms, self._own[0])

    def false_signals(self) -> Floats:
        """Return which signals were false in the last step. It is the truth, for teaching only."""
        values, attacked = (
            self.table.values,
            self._links[self._signals[:, rules.LINK], rules.ATTACKED],
        )
        sizes_pu = np.abs(values[:, self._signals[:, rules.PUSH]]) * self.settings.size_pu
        return np.maximum(sizes_pu > _HARMLESS_PU, values[:, attacked])

    def script(self, name: str, units: Floats) -> Floats:
        return self._scripts.actions(name)
