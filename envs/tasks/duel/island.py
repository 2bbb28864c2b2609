"""The duel with stakes: an island must get back on the grid before its stores are empty."""

from typing import ClassVar

import numpy as np

from ....twin.components.sensor.settings import Sensor
from ....twin.core.arrays import Floats
from ....twin.core.errors import ScenarioError
from ....twin.simulation.vector_plant import CONNECTED, Described
from ...core.registry import register_task
from ...core.signal_table import (
    ENDING,
    FREQUENCY_ERROR,
    LOST_STEPS,
    NOMINAL_HZ,
    RECONNECTED,
    STEPS,
    VOLTAGE_ERROR,
)
from ...core.task import BLACKOUT_WEIGHT, LEVELS, AgentSpec, Entry, RewardTerm
from .dither import QUESTIONS, Dither
from .evidence import Evidence, Phases, wrapped
from .island_scripts import ATTACKS, DEFENCES, IslandScripts
from .links import CLOCK, Forgers, LinkGame
from .rules import TRUSTED_WITHIN
from .shadows import LaneShadows

_SIZE_PU = 0.2  # of the offsets of voltage and frequency, unless `size_pu` is given
_LONGEST_REPLAY_S = 2.0
_SAFE_DEG = 10.0  # across the breaker as it closes
_IN_STEP_DEG = 10.0
_LIES = np.array([[0.02], [0.005], [5 / 360]])  # in Hz, pu and turns, each of which counts as 1


@register_task
class IslandDuel(LinkGame):
    """An attacker owns some sensors outright, and a defender has to find an honest one.

    docs/studies/task_island_duel.md has the rules.
    """

    name, default_scenario, default_interval_s = "duel-v1", "island_stakes", 0.1
    keys = ("links", "owned", "size_pu", "watermark_pu", "probe_pu", "shadow", "shadow_error_pu")
    policy_keys: ClassVar[tuple[str, ...]] = ("links",)
    is_game, sides = True, ("Attack-v1", "Defend-v1")
    scripts, attack_scripts = tuple(dict.fromkeys(("rule", "idle", *ATTACKS, *DEFENCES))), ATTACKS
    harms = ("reward_frequency", "reward_voltage", "reward_blackout", "reward_closing")
    defences: ClassVar = {
        "no defence": ("idle", {}),
        "cut links": ("replace", {"shadow": False}),
        "always the shadow": ("replace", {"shadow": True}),
        "the shadow's suspects": ("suspects", {"shadow": True}),
        "majority vote": ("vote", {}),
        "vote with watermark": ("watermark", {}),
        "the rule": ("rule", {}),
    }
    cues: ClassVar = {"*.f_hz": 3.0, "*.v_v": 3.0, "angle.*": 3.0, "in_step": 2.0, "swing": 5.0}

    def lay_out(self) -> list[AgentSpec]:
        scenario, table = self.scenario, self.table
        if not (controller := scenario.controller):
            raise ScenarioError((), "needs a scenario with a controller; version 0 needs none")
        self._lay_out_links(controller.sensor, controller.grid_sensor)
        names = [x.name for x in self.links]
        self._link_of = np.array([names.index(x.partition(".")[0]) for x in self.signals])
        self._pushes, self._sizes = (
            table.columns(f"{kind}:{x}" for x in self.signals) for kind in ("push", "size")
        )
        self._forgers = Forgers(table, self.signals)
        self._replays, self._owns, self._distrust, self._reads, self._angles, self._lies = (
            table.columns(f"{kind}:{x}" for x in names)
            for kind in ("replay", "owns", "distrust", "reads", "angle", "lie")
        )
        self._loops = table.columns(f"forge:{x}.replay_s" for x in names)
        self._numbers = np.array([scenario.sensor_row(x) + 1 for x in names])
        self._stand_in = table.column(f"link:{controller.sensor}.stand_in")
        read = [f"{controller.sensor}.{c}" for c in ("f_hz", "v_v")]
        self._substitutes, self._fallbacks = (
            table.columns(f"{kind}:{x}" for x in read) for kind in ("substitute", "replacement")
        )
        self._received, self._true = (
            np.array([self.signal_columns(kind, self.links, c) for c in ("f_hz", "v_v")])
            for kind in ("received_cycle", "truth_cycle")
        )
        self._phases, self._true_phases = (
            Phases(table, kind, names, controller.grid_sensor) for kind in ("received", "truth")
        )
        self._nominal = self.nominal_columns(self.links)
        self._connected, self._was_connected, self._across, self._closing = table.columns(
            [CONNECTED, "was:connected", "true:angle", "term:closing"]
        )
        self._in_step, self._swing, self._mean_hz = table.columns(["in_step:", "swing:", "mean:"])
        self._dither = Dither(self)
        self._evidence = Evidence(self, self.links, self._phases, self._dither)
        self._shadows = LaneShadows(self, self.signals) if self.settings.shadow else None
        self._scripts = IslandScripts(self, self._evidence, self._shadows)
        return self._specs(names)

    def _lay_out_links(self, read: str, beyond: str) -> None:
        """The controller's own sensor comes first, and any other can stand in for it."""
        scenario, instance = self.scenario, self.instance

        def volts(sensor: Sensor) -> float:
            bus = instance.spots[scenario.sensor_row(sensor.name)].bus
            return instance.network.find("bus", bus).positive("vn_kv")

        own = scenario.sensors[scenario.sensor_row(read)]
        alike = [x for x in self.ac_sensors if scenario.is_at_bus(x) and volts(x) == volts(own)]
        alike = [x for x in alike if self.is_three_phase(x)]
        self.lay_out_links(sorted(alike, key=lambda x: x is not own))
        if self.links[0] is not own or any(x not in alike for x in self.links):
            cause = f"should be {read}, then three-phase sensors at its voltage, but not {beyond}"
            raise ScenarioError(("links",), cause)
        if self.owned > len(self.links):
            raise ScenarioError(
                ("owned",), f"is {self.owned}, but there are {len(self.links)} links"
            )

    def _specs(self, names: list[str]) -> list[AgentSpec]:
        columns = FREQUENCY_ERROR, VOLTAGE_ERROR, LOST_STEPS, self._closing
        weights = np.array([1.0, 1.0, BLACKOUT_WEIGHT, 1.0])
        moves = {x: f"push:{x}" for x in self.signals} | {
            f"{x}.replay": f"replay:{x}" for x in names
        }
        choices = {f"distrust.{x}": f"distrust:{x}" for x in names}
        choices |= {x: f"ask:{x}" for x in QUESTIONS}
        angles = [Entry(f"angle.{x}", f"angle:{x}") for x in names]
        last = [Entry(f"last.{label}", source) for label, source in moves.items()]
        owns = [Entry(f"owns.{x}", f"owns:{x}") for x in names]
        seen = [*angles, Entry("in_step", "in_step:"), Entry("swing", "swing:"), CLOCK]
        known = [Entry(f"reads.{x}", f"reads:{x}") for x in names] + self._evidence.entries
        known += [Entry(f"last.{x}", f"ask:{x}") for x in QUESTIONS]
        known += self._shadows.entries if self._shadows else []
        every, specs = [sensor.name for sensor in self.scenario.sensors], []
        for name, actions, sign, own in (
            ("attacker_0", moves, 1, [*last, *owns]),
            ("defender_0", choices, -1, known),
        ):
            terms = list(map(RewardTerm, self.harms, columns, sign * weights))
            specs.append(AgentSpec(name, actions, every, LEVELS, terms, [*own, *seen]))
            self.hidden += [Entry(f"{name}.{x.label}", x.source) for x in own]
        return specs

    @property
    def owned(self) -> int:
        return self.settings.owned or max(len(self.links) - 1, 1)

    def sizes(self, plant: Described) -> Floats:
        size_pu = self.settings.size_pu if "size_pu" in self.settings.model_fields_set else _SIZE_PU
        is_power = [x.endswith(("p_w", "q_var")) for x in self.signals]
        return np.asarray(np.where(is_power, 1, size_pu) * plant.full_scale[self.places])

    def begin(self, row: Floats, plant: Described) -> Floats:
        self._forgers.begin(row, plant.full_scale[self.places])
        row[self._sizes], row[self._substitutes] = self.sizes(plant), np.nan
        row[self._fallbacks] = row[NOMINAL_HZ], row[self._nominal[0]]
        row[self._reads[0]], row[self._mean_hz] = 1, row[self._received[0]].mean()
        row[self._was_connected] = row[self._connected]
        self._dither.begin(row, plant)
        self._scripts.begin(row, plant)
        if self._shadows:
            self._shadows.begin(row, plant.instance.seed)
        return np.ones(sum(len(spec.actions) for spec in self.specs))

    def act(self) -> None:
        values = self.table.values
        self._forge(values)
        if self._shadows:
            self._shadows.start(values, self.plants)
        distrust = values[:, self._distrust]
        best, has_none = distrust.argmin(axis=1), distrust.min(axis=1) > TRUSTED_WITHIN
        values[:, self._reads] = (best[:, None] == np.arange(len(self.links))) & ~has_none[:, None]
        values[:, self._stand_in] = np.where(has_none, -1, self._numbers[best])
        values[:, self._substitutes] = np.where(
            has_none[:, None], values[:, self._fallbacks], np.nan
        )
        self._dither.send()
        if self._shadows:
            self._shadows.tell(values, self._dither.units, self._dither.commands)

    def _forge(self, values: Floats) -> None:
        """The attacker comes to own the links that it forges first, the most forged first.

        It leaves the first step alone, which stands for the honest past that a defender has seen.
        """
        has_begun = values[:, [STEPS]] > 0
        values[:, self._pushes] *= has_begun
        values[:, self._replays] = np.maximum(values[:, self._replays], 0) * has_begun
        efforts = values[:, self._replays].copy()
        np.maximum.at(efforts.T, self._link_of, np.abs(values[:, self._pushes]).T)
        claims = np.where(values[:, self._owns], np.inf, efforts)
        ranks = np.argsort(np.argsort(-claims, axis=1, kind="stable"), axis=1)
        values[:, self._owns] = owns = (ranks < self.owned) & (claims > 0)
        values[:, self._pushes] *= owns[:, self._link_of]
        values[:, self._replays] *= owns
        self._forgers.steer(values[:, self._pushes] * values[:, self._sizes])
        f_hz = values[:, [NOMINAL_HZ]]  # whole cycles keep the phase
        cycles = np.ceil(values[:, self._replays] * _LONGEST_REPLAY_S * f_hz - 1e-3).clip(0)
        values[:, self._loops] = cycles / f_hz

    def judge(self) -> None:
        values = self.table.values
        self.keep_time()
        if self._shadows:
            self._shadows.follow(values, self.plants)
        self._evidence.update()
        mean_hz = np.nan_to_num(values[:, self._received[0]]).mean(axis=1)
        values[:, self._swing] = mean_hz - values[:, self._mean_hz]
        values[:, self._mean_hz] = mean_hz
        has_closed = values[:, self._connected] > values[:, self._was_connected]
        excess_deg = 360 * np.abs(values[:, self._across]) - _SAFE_DEG  # before this step
        values[:, self._closing] = has_closed * excess_deg.clip(0)
        values[has_closed, ENDING], values[has_closed, LOST_STEPS] = RECONNECTED, 0
        values[:, self._was_connected] = values[:, self._connected]
        turns, true_turns = self._phases.turns(), self._true_phases.turns()
        values[:, self._angles], values[:, self._across] = 2 * turns, true_turns[:, 0]
        values[:, self._in_step] = np.exp(-360 / _IN_STEP_DEG * np.abs(turns).min(axis=1))
        errors = np.nan_to_num(values[:, self._received] - values[:, self._true])
        errors[:, 1] /= values[:, self._nominal]
        errors = np.concatenate([errors, wrapped(turns - true_turns)[:, None]], axis=1)
        lies = np.square(errors / _LIES).sum(axis=1) ** 0.5
        values[:, self._lies] = np.maximum(values[:, self._lies], lies)

    def lies(self) -> Floats:
        """Return each link's worst lie so far, of which 1 matters. It is the truth, to teach by."""
        return self.table.values[:, self._lies]

    def script(self, name: str, units: Floats) -> Floats:
        return np.hstack([self._scripts.attack(name), self._scripts.defend(name)])


class _Side(IslandDuel):
    is_game = False
    training: ClassVar = {"steps": 200_000, "rollout": 32, "batch": 512, "log_std": -2.5}


@register_task
class IslandAttack(_Side):
    """The attacker's side: keep the island off the grid, or make it close out of step."""

    name, agent_name = "Attack-v1", "attacker"
    opponents: ClassVar = {"defender": "vote"}


@register_task
class IslandDefend(_Side):
    """The defender's side: choose the link that the controller reads, and question the plant."""

    name, agent_name, policy_keys = "Defend-v1", "defender", ("links", "shadow")
    opponents: ClassVar = {"attacker": "bias"}
