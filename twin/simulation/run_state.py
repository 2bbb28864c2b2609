"""One run's events and attacks: scheduling them, and acting on them when they are due."""

import heapq
import sys
from dataclasses import dataclass, field

from ..components.base.actions import Action, Attack, Event
from ..components.base.run import Change, Moment, Run
from ..core.errors import InputError, Place
from ..estimation.control_room import ControlRoom
from ..solver.state import SolverState
from .binding import ScenarioInstance
from .commands import Replaying
from .model import CompiledModel
from .recording.recording import Recording


@dataclass
class RunState(Run):
    """A run in a batch."""

    model: CompiledModel
    instance: ScenarioInstance
    applied: list[Event | Attack] = field(default_factory=list)  # from code, in mid-run
    waiting: list[tuple[int, Attack]] = field(default_factory=list)  # for an event, by number
    attack_numbers: list[int] = field(default_factory=list)  # of `attacks`
    attack_count: int = 0
    is_live: bool = False  # whether what lasts is begun in such a way that `end` can undo it
    unended: list[Moment] = field(default_factory=list)  # the starts of those
    has_command_link: bool = False  # whether any command may be delayed or lost

    def begin(self) -> None:
        scenario = self.instance.scenario
        self.has_command_link = scenario.commands is not None
        for key, actions in (("events", scenario.events), ("attacks", scenario.attacks)):
            for row, action in enumerate(actions):
                self.schedule(action, (key, row))
        for part in self.model.parts.values():
            part.begin(self)
        if inputs := self.instance.inputs:  # an agent acts after all else, and takes no token
            moment = Moment(self.origin, True, self.lane, sys.maxsize, Replaying(inputs))
            heapq.heappush(self.agenda, moment)

    def schedule(self, action: Action, place: Place = ()) -> None:
        if not isinstance(action, Attack):
            self.enter_timed(action)
            self.events.append(action)
            return
        action.prepare(self, place)
        if action.after:
            self.waiting.append((self.attack_count, action))
        else:
            self._start_attack(action, self.attack_count)
        self.attack_count += 1

    def _start_attack(self, attack: Attack, number: int) -> None:
        self.attacks.append(attack)
        self.attack_numbers.append(number)
        self.has_command_link |= attack.blocks_commands
        attack.begin(self, number)

    def act(self, moment: Moment) -> None:
        """Do what is due."""
        self.step, cue = moment.step - self.origin, moment.cue
        if not isinstance(cue, Action):
            if following := cue.recur(self):
                step, cue = following
                heapq.heappush(self.agenda, moment._replace(step=self.origin + step, cue=cue))
            return
        is_lasting = cue.end_s is None
        # What begins at the first step does so before the run can be made live.
        if is_lasting and cue.can_be_ended and (self.is_live or not self.step):
            is_lasting = False
            if moment.starts:
                self.unended.append(moment)
        cue.apply(Change(self, moment.token, moment.starts, is_lasting))
        if isinstance(cue, Event):
            for part in self.model.parts.values():
                part.notice(self, cue)
        if moment.starts and self.waiting:
            self._release_attacks(cue)

    def end(self, action: Event | Attack, until_s: float) -> None:
        """End one of its events or attacks early, as if it had been given this end."""
        ended = action.model_copy(update={"until_s": until_s, "for_s": None})
        for start in (x for x in self.unended if x.cue is action):
            self.agenda.append(start._replace(starts=False, lane=self.lane))
        self.unended = [x for x in self.unended if x.cue is not action]
        own = (k for k, x in enumerate(self.agenda) if x.cue is action and not x.starts)
        if (k := next(own, None)) is not None:
            self.agenda[k] = self.agenda[k]._replace(step=self.origin + self.model.step_at(until_s))
            heapq.heapify(self.agenda)
        elif not (isinstance(ended, Attack) and ended.cut_short(self, self._number_of(action))):
            raise InputError(f"this {action.type.replace('_', ' ')} cannot be ended")
        for listed in (self.events, self.attacks, self.applied):
            listed[:] = [ended if x is action else x for x in listed]
        self.kept(ControlRoom).topology = ControlRoom.topology

    def _number_of(self, attack: Action) -> int:
        return next(
            n for x, n in zip(self.attacks, self.attack_numbers, strict=True) if x is attack
        )

    def _release_attacks(self, event: Action) -> None:
        """Start the attacks that waited for an event like this, with their times from now."""
        due = [item for item in self.waiting if item[1].after == event.type]
        self.waiting = [item for item in self.waiting if item not in due]
        for number, attack in due:
            end_s = attack.end_s and attack.end_s + event.at_s
            times = {
                "at_s": attack.at_s + event.at_s,
                "until_s": end_s,
                "for_s": None,
                "after": None,
            }
            self._start_attack(attack.model_copy(update=times), number)

    def answer_alarms(self, step: int) -> None:
        """Turn what components decided in the kernel into events."""
        self.step = step
        for event in [x for part in self.model.parts.values() for x in part.alarms(self)]:
            self.schedule(event)
        self.put({SolverState.is_alarmed: 0})

    def recording(self, name: str, from_step: int, step: int) -> Recording:
        model, instance = self.model, self.instance
        needs_modes = any(x.least_damping_pu is not None for x in instance.scenario.expect)
        return Recording(
            name=name,
            seed=instance.seed,
            scenario=instance.scenario,
            network=instance.network,
            start_s=from_step * model.step_s,
            duration_s=step * model.step_s,
            events=tuple(self.events),
            attacks=tuple(self.attacks),
            notes=(*model.notes, *self.notes),
            samples=model.tapes.recorded(self.lane, from_step, step),
            full_scale=model.full_scale[self.lane],
            first_samples=[count - 1 for count in model.tapes.counts(from_step)],
            instance=instance if needs_modes or instance.scenario.watermark else None,
        )
