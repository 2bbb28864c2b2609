"""What Python keeps of one run, beside its lane of the solver's memory."""

import copy
import math
from dataclasses import dataclass, field
from typing import Any

from .core.errors import Place, ScenarioError
from .cyber.rows import Tampering
from .effects import Effects
from .estimation.operator import Operator, Topology, next_change_s
from .estimation.stealth import Stealth
from .intrusion import Forgery, forge, honest_state, work_out
from .scenario.attacks import AnyAttack, StealthyInjection
from .scenario.events import AnyEvent
from .setup.rig import CompiledModel
from .simulation.binding import ScenarioInstance

_TIMING = {"at_s", "until_s", "for_s", "after"}


@dataclass
class RunState:
    draw: ScenarioInstance
    effects: Effects
    origin: int = 0  # the batch's step at which this run began
    events: list[AnyEvent] = field(default_factory=list)
    attacks: list[AnyAttack] = field(default_factory=list)
    applied: list[AnyEvent | AnyAttack] = field(default_factory=list)  # from code, in mid-run
    tamperings: list[Tampering] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    outside: Any = None  # the pandapower network beyond a boundary
    waiting: list[tuple[int, AnyAttack]] = field(default_factory=list)  # for an event, by number
    newest_commands: dict[Any, int] = field(default_factory=dict)
    stealths: dict[Any, Stealth] = field(default_factory=dict)
    forgeries: dict[int, Forgery] = field(default_factory=dict)
    known_operator: Operator | None = None
    known_topology: tuple[int, float, float, Topology] = (-1, 0.0, 0.0, frozenset())
    looks: int = 0  # that the operator has taken
    issued: int = 0  # tokens, which tell apart whatever is on the agenda
    attack_count: int = 0
    wave_count: int = 0

    def copied(self) -> "RunState":
        lane = RunState(
            **{
                name: copy.copy(x) if type(x) in (list, dict) else x
                for name, x in vars(self).items()
            }
        )
        stacks = {key: dict(stack) for key, stack in self.effects.stacks.items()}
        lane.effects = Effects(self.effects.lane, stacks, dict(self.effects.faults))
        lane.outside = copy.deepcopy(self.outside)
        return lane

    def attacks_after(self, event: AnyEvent | AnyAttack) -> list[tuple[int, AnyAttack]]:
        """Take out the attacks that waited for an event like this, with their times from now."""
        due = [item for item in self.waiting if item[1].after == event.type]
        self.waiting = [item for item in self.waiting if item not in due]
        for row, (number, attack) in enumerate(due):
            end_s = attack.end_s and attack.end_s + event.at_s
            times = {
                "at_s": attack.at_s + event.at_s,
                "until_s": end_s,
                "for_s": None,
                "after": None,
            }
            due[row] = number, attack.model_copy(update=times)
        return due

    def operator(self, rig: CompiledModel) -> Operator:
        """Lanes share one, with its estimators, while their sensors and settings are equal."""
        if self.known_operator is None:
            scenario, full_scale = self.draw.scenario, rig.full_scale[self.effects.lane]
            key = scenario.monitor, [s.noise_pu for s in scenario.sensors], full_scale.tobytes()
            if rig.memo.get("operator", [None])[0] != key:
                rig.memo["operator"] = key, Operator(scenario, self.draw.network, full_scale.copy())
            self.known_operator = rig.memo["operator"][1]
        return self.known_operator

    def topology(self, rig: CompiledModel, time_s: float) -> Topology:
        """Return how the operator knows the breakers to stand."""
        events, from_s, until_s, topology = self.known_topology
        if events != len(self.events) or not from_s <= time_s <= until_s:
            topology = self.operator(rig).topology(self.events, time_s)
            until_s = next_change_s(self.events, time_s)
            self.known_topology = len(self.events), time_s, until_s, topology
        return topology

    def stealth(
        self, rig: CompiledModel, attack: StealthyInjection, time_s: float, place: Place = ()
    ) -> Stealth:
        """Return the attacker's solver for the breakers as they stand at a time."""
        operator, draw = self.operator(rig), self.draw
        topology = self.topology(rig, time_s)
        if (key := (attack.model_dump_json(exclude=_TIMING), topology)) not in self.stealths:
            estimator = operator.estimator(topology)
            self.stealths[key] = Stealth(
                estimator, draw.network, draw.scenario, attack, draw.seed, place
            )
        return self.stealths[key]

    def forge(self, rig: CompiledModel, now_s: float) -> None:
        """Bring the stealthy attacks that are in force up to date with the plant."""
        k, acting = self.effects.lane, []
        honest = honest_state(rig, k)
        for number, attack in enumerate(self.attacks):
            if not (
                isinstance(attack, StealthyInjection)
                and attack.at_s <= now_s < (attack.end_s or math.inf)
            ):
                continue
            try:
                forgery = self.forgeries.get(number)
                if forgery is None or not forgery.fits(honest, rig.full_scale[k]):
                    forgery = work_out(self.stealth(rig, attack, now_s), self.draw.scenario, honest)
                self.forgeries[number] = forgery
                acting.append(
                    (forgery, min((now_s - attack.at_s) / attack.ramp_s, 1) if attack.ramp_s else 1)
                )
            except ScenarioError as error:  # a breaker has changed what it would take
                note = f"A stealthy attack paused: {error.cause}."
                self.notes += [note] * (note not in self.notes)
        forge(rig, k, acting)
