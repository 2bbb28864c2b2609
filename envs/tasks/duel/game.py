"""The duel: an attacker adds offsets on the links, and a defender decides what to trust."""

from typing import ClassVar

import numpy as np

from ....twin.core.arrays import Floats
from ....twin.core.signals import CHANNELS
from ....twin.estimation.operator import ALARM_KINDS
from ....twin.simulation.vector_plant import Described
from ...core.registry import register_task
from ...core.signal_table import FREQUENCY_ERROR, LOST_STEPS, VOLTAGE_ERROR
from ...core.task import BLACKOUT_WEIGHT, LEVELS, AgentSpec, Entry, RewardTerm
from . import rules
from .links import CLOCK, Forgers, LinkGame
from .scripts import NAMES, DuelScripts
from .shadows import LaneShadows

# An attack cannot make a bus unobservable, and few sensors always do.
_ALARMS = [kind for kind in ALARM_KINDS if kind != "unobservable"]
_WAVES = [channel for channel in CHANNELS if channel not in LEVELS]
_HARMS = {"frequency": 1.0, "voltage": 1.0, "deception": 0.2, "blackout": BLACKOUT_WEIGHT}
_DETECTION_WEIGHT, _FALSE_ALARM_WEIGHT = 1.0, 0.2
_HARMLESS_PU = 5e-4  # of full scale


@register_task
class DuelGame(LinkGame):
    """False data injection (FDI) against a defender. docs/studies/task_duel.md has the rules."""

    name, default_scenario, default_interval_s = "duel", "island_links", 0.02
    keys = ("links", "size_pu", "budget_pu", "shadow", "shadow_error_pu")
    policy_keys: ClassVar[tuple[str, ...]] = ("links",)
    scripts, attack_scripts = NAMES, ("rule", "bias", "stealthy", "erratic")
    is_game = is_default = True
    sides = ("Attack-v0", "Defend-v0")
    harms = ("reward_frequency", "reward_voltage", "reward_blackout")
    defences: ClassVar = {
        "no defence": ("idle", {}),
        "cut links": ("idle", {"overrides": {"controller.loss_pu": 1}}),
        "always the shadow": ("replace", {"shadow": True}),
        "the rule": ("rule", {"shadow": True}),
    }
    cues: ClassVar = {"*.f_hz": 5.0, "*.v_v": 3.0, "alarm.*": 5.0, "detected": 1.0}

    def lay_out(self) -> list[AgentSpec]:
        scenario, table = self.scenario, self.table
        self.lay_out_links(self.ac_sensors)
        sensors, signals, links = self.links, self.signals, [x.name for x in self.links]
        # Waves on one or two phases cannot be made to agree with the offsets, so none sees them.
        self._whole = [x.name for x in sensors if self.is_three_phase(x)]
        self.withheld = {f"{x}.{c}" for x in links if x not in self._whole for c in _WAVES}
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
            specs.append(AgentSpec(name, actions, every, LEVELS, terms, extras, offered=[CLOCK]))
            self.hidden += [Entry(f"{name}.{x.label}", x.source) for x in extras if x not in alarms]
        return specs

    def watched(self, sources: set[str]) -> None:
        """Forge the waves too wherever they are seen. Elsewhere that would only take time."""
        links = [
            x
            for x in self._whole
            if self.verdicts or any(f"received:{x}.{c}" in sources for c in _WAVES)
        ]
        self._watched = np.flatnonzero([x.partition(".")[0] in links for x in self.signals])
        signals = [self.signals[k] for k in self._watched]
        self._forgers = Forgers(self.table, signals) if links else None
        self._keeping = self.table.columns(f"link:{x}.keeps_levels" for x in links)

    def begin(self, row: Floats, plant: Described) -> Floats:
        of = self._signals.T
        row[of[[rules.FIRST, rules.HELD, rules.REPLACEMENT]]] = row[of[rules.RECEIVED]]
        row[of[rules.SUBSTITUTE]] = np.nan
        row[of[rules.SIZE]] = self.sizes(plant)
        if self._forgers:
            self._forgers.begin(row, plant.full_scale[self.places][self._watched])
            row[self._keeping] = 1
        self._scripts.begin(row, plant.instance.seed)
        if self._shadows:
            self._shadows.begin(row, plant.instance.seed)
        return np.ones(2 * len(self._signals))

    def act(self) -> None:
        values = self.table.values
        rules.push(values, self._signals, len(self._links), self.settings.budget_pu)
        if self._forgers:
            self._forgers.steer(values[:, self._signals[self._watched, rules.OFFSET]])
        if self._shadows:
            self._shadows.start(values, self.plants)
        else:
            rules.follow_trusted(values, self._signals, self._links)
        rules.choose(values, self._signals)

    def judge(self) -> None:
        values = self.table.values
        self.keep_time()
        if self._shadows:
            self._shadows.follow(values, self.plants)
        if self.verdicts:
            values[:, self._alarms[-1]] = self.verdicts.see_attack()
        rules.judge(values, self._signals, self._links, self._alarms, self._own[0])

    def false_signals(self) -> Floats:
        """Return which signals were false in the last step. It is the truth, for teaching only."""
        values = self.table.values
        attacked = self._links[self._signals[:, rules.LINK], rules.ATTACKED]
        sizes_pu = np.abs(values[:, self._signals[:, rules.PUSH]]) * self.settings.size_pu
        return np.maximum(sizes_pu > _HARMLESS_PU, values[:, attacked])

    def script(self, name: str, units: Floats) -> Floats:
        return self._scripts.actions(name)
