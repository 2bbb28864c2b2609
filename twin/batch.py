"""Lanes of one rig running through their events."""

import copy
import heapq
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from .alarms import take_alarms
from .cues import Corner, exchange, turn_corner
from .cyber.sampling import ON_STEP
from .effects import Effects
from .errors import DivergenceError, Place, ScenarioError
from .intrusion import Command, arrival_step, deliver
from .lane import Lane
from .lanes.memory import ROOT
from .recording.recording import Recording
from .scenario.attacks import AnyAttack, ChannelAttack, StealthyInjection
from .scenario.events import AnyEvent
from .scenario.supervision import Boundary
from .setup.attacks import load_tamperings, load_wave, rows_of
from .setup.settling import settled_rig
from .solver.compiled import kernel_for
from .solver.step import DIVERGED, FINISHED
from .study import Draw, Study

# About a second of work, after which Python can notice Ctrl-C.
_NODE_STEPS_PER_CALL = 50_000_000
_NEVER_S = 1e9


class Moment(NamedTuple):
    """An event's start or end, a profile's corner or an exchange. At one step, ends are first."""

    step: int
    starts: bool
    lane: int
    token: int
    cue: AnyEvent | AnyAttack | Corner | Boundary | Command


class Batch:
    """Python is entered once for each advance, and once more at each event."""

    def __init__(self, name: str, draws: Sequence[Draw], width: int) -> None:
        self.name, self.step, self.from_step = name, 0, 0
        padded = [*draws, *[draws[-1]] * (-len(draws) % width)]
        self.rig = settled_rig(padded, width)
        self.final_step = math.floor(draws[0].scenario.duration_s / self.rig.step_s + ON_STEP)
        self.lanes = [Lane(draw, Effects(k)) for k, draw in enumerate(padded)]
        self.agendas: list[list[Moment]] = [[] for _ in range(self.rig.memory.blocks)]
        self._longest_call = max(_NODE_STEPS_PER_CALL // (width * len(self.rig.circuit.nodes)), 1)
        for k, draw in enumerate(padded):
            for key in ("events", "attacks"):
                for row, action in enumerate(getattr(draw.scenario, key)):
                    self.schedule(k, action, (key, row))
            cues: list[Corner | Boundary] = [Corner(n, 0) for n in range(len(draw.curves))]
            if draw.outside and draw.scenario.boundary:
                self.lanes[k].outside = draw.outside.new_net()
                cues.append(draw.scenario.boundary)
            for cue in cues:
                self._enter(k, 0, cue)

    def copied(self) -> "Batch":
        batch = copy.copy(self)
        batch.rig, batch.agendas = self.rig.copied(self.step), [list(a) for a in self.agendas]
        batch.lanes = [lane.copied() for lane in self.lanes]
        return batch

    def schedule(self, k: int, action: AnyEvent | AnyAttack, place: Place = ()) -> None:
        lane = self.lanes[k]
        if not isinstance(action, AnyAttack):
            self._enter_timed(k, action)
            lane.events.append(action)
            return
        if isinstance(action, StealthyInjection):  # refuse an impossible one before it is due
            lane.stealth(self.rig, action, action.at_s + self.rig.step_s, place)
        if action.after:
            lane.waiting.append((lane.attack_count, action))
        else:
            self._start_attack(k, action, lane.attack_count)
        lane.attack_count += 1

    def send(self, k: int, owner: str, changes: dict[str, float]) -> None:
        """Put set-points on the command link."""
        lane = self.lanes[k]
        lane.issued += 1
        command = Command(lane.issued, owner, changes)
        if (step := arrival_step(self.rig, lane.draw, command, self.step)) is not None:
            self._enter(k, step, command)

    def _step_of(self, time_s: float) -> int:
        return math.ceil(time_s / self.rig.step_s - ON_STEP)

    def _enter(self, k: int, step: int, cue: Any, end_step: int | None = None) -> None:
        lane, agenda = self.lanes[k], self.agendas[k // self.rig.memory.width]
        lane.issued += 1
        heapq.heappush(agenda, Moment(step, True, k, lane.issued, cue))
        if end_step is not None:
            heapq.heappush(agenda, Moment(max(end_step, step + 1), False, k, lane.issued, cue))

    def _enter_timed(self, k: int, action: AnyEvent | AnyAttack) -> None:
        end_step = None if action.end_s is None else self._step_of(action.end_s)
        self._enter(k, self._step_of(action.at_s), action, end_step)

    def _start_attack(self, k: int, attack: AnyAttack, number: int) -> None:
        lane, rig = self.lanes[k], self.rig
        lane.attacks.append(attack)
        if isinstance(attack, StealthyInjection):
            self._enter(k, self._step_of(attack.at_s), attack)
        elif isinstance(attack, ChannelAttack) and attack.sensor:
            taken = rig.tapes.counts(self.step - 1)
            lane.tamperings = [row for row in lane.tamperings if row.end > taken[row.sensor]]
            lane.tamperings += [
                row._replace(wave=lane.wave_count)
                for row in rows_of(rig, k, lane.draw, attack, number)
            ]
            load_tamperings(rig, k, lane.tamperings)
            if values := getattr(attack, "values", None):
                load_wave(rig, k, lane.wave_count, values)
                lane.wave_count += len(values)
        else:
            self._enter_timed(k, attack)

    def advance(self, steps: int) -> None:
        rig, goal = self.rig, self.step + steps
        if goal > rig.tapes.last_step:
            rig.reserve(max(goal, int(1.5 * rig.tapes.last_step)))
        width = rig.memory.width
        run = kernel_for(width)
        for block, agenda in enumerate(self.agendas):
            now = self.step
            while True:
                stop = min(goal, agenda[0].step if agenda else goal, now + self._longest_call)
                left = run(rig.memory.data[block], rig.tapes.array, block * width, stop - now)
                if left == DIVERGED:
                    raise self._divergence(block)
                now = stop if left == FINISHED else stop - left
                if left != FINISHED:
                    self._answer_alarms(block, now)
                while agenda and agenda[0].step <= now:
                    if again := self._act(heapq.heappop(agenda)):
                        heapq.heappush(agenda, again)
                if now == goal:
                    break
        self.step = goal

    def _answer_alarms(self, block: int, step: int) -> None:
        rig, width = self.rig, self.rig.memory.width
        for k in range(block * width, (block + 1) * width):
            for event in take_alarms(rig, k, self.lanes[k].draw, step * rig.step_s):
                self.schedule(k, event)

    def _act(self, moment: Moment) -> Moment | None:
        """Do what is due, and return when it is next due if it recurs."""
        step, starts, k, token, cue = moment
        rig, lane = self.rig, self.lanes[k]
        if isinstance(cue, Corner):
            following = turn_corner(rig, k, lane.draw, cue, step)
            return (
                Moment(following, True, k, token, cue._replace(point=cue.point + 1))
                if following
                else None
            )
        if isinstance(cue, Boundary):
            steps = round(cue.interval_s / rig.step_s)
            if not exchange(rig, k, lane.draw, lane.outside, steps * rig.step_s) and not lane.notes:
                lane.notes.append(
                    f"The flow outside the boundary first failed at {step * rig.step_s:g} s."
                )
            return moment._replace(step=step + steps)
        if isinstance(cue, Command):
            deliver(rig, k, lane.draw, cue, lane.newest_commands)
            return None
        if isinstance(cue, StealthyInjection):
            now_s = (step + ON_STEP) * rig.step_s
            lane.forge(rig, now_s)
            following = min(
                step + max(round(1 / (cue.rate_hz * rig.step_s)), 1),
                self._step_of(cue.end_s or _NEVER_S),
            )
            return moment._replace(step=following) if following > step else None
        lane.effects.change(rig, lane.draw, cue, token, starts)
        for item in [item for item in lane.waiting if starts and item[1].after == cue.type]:
            lane.waiting.remove(item)
            number, attack = item
            end_s = attack.end_s and attack.end_s + cue.at_s
            times = {"at_s": attack.at_s + cue.at_s, "until_s": end_s, "for_s": None, "after": None}
            self._start_attack(k, attack.model_copy(update=times), number)
        return None

    def recording(self, k: int, step: int | None = None) -> Recording:
        lane, step = self.lanes[k], self.step if step is None else step
        rig, draw, from_step = self.rig, lane.draw, min(self.from_step, step)
        return Recording(
            name=self.name,
            seed=draw.seed,
            scenario=draw.scenario,
            network=draw.network,
            start_s=from_step * rig.step_s,
            duration_s=step * rig.step_s,
            events=tuple(lane.events),
            attacks=tuple(lane.attacks),
            notes=(*rig.notes, *lane.notes),
            samples=rig.tapes.recorded(k, from_step, step),
            full_scale=rig.full_scale[k],
            first_samples=[count - 1 for count in rig.tapes.counts(from_step)],
        )

    def start_part(self, steps: int) -> None:
        """Forget what is recorded, but for what replays and relays look back on, and make room."""
        scenario = self.lanes[0].draw.scenario
        lags_s = [
            getattr(attack, "delay_s", 0) + max(s.jitter_s for s in scenario.sensors)
            for attack in (*scenario.attacks, None)
        ]
        look_back_s = (
            max(lags_s, default=0) + 2 * max(self.rig.tapes.steps_per_sample) * self.rig.step_s
        )
        look_back = math.ceil((look_back_s + 2 / self.rig.circuit.f_hz) / self.rig.step_s)
        self.from_step = self.step
        self.rig.reserve(self.step + steps, max(self.step - look_back, 0))

    def _divergence(self, block: int) -> DivergenceError:
        rig, memory = self.rig, self.rig.memory
        lanes = range(block * memory.width, (block + 1) * memory.width)
        k = next(k for k in lanes if memory.get(k, ROOT, 0, "failed_node") >= 0)
        row, step, sound = (
            int(memory.get(k, ROOT, 0, f)) for f in ("failed_node", "step", "sound_step")
        )
        where = rig.circuit.nodes[rig.node_order[row]].label
        return DivergenceError(
            step * rig.step_s, where, self.lanes[k].draw.seed, self.recording(k, sound)
        )


def start_batch(study: Study, draws: Sequence[Draw], width: int, is_bounded: bool = True) -> Batch:
    """Build draws of one structure and take their first samples.

    If the run `is_bounded` by the scenario's duration, all of its tape is reserved now.
    """
    with study.document.locating(f" (seed {draws[0].seed})" if study.is_random else ""):
        try:
            batch = Batch(study.document.name, draws, width)
        except ScenarioError:
            for draw in draws if len(draws) > 1 else ():
                start_batch(study, [draw], 1, is_bounded=False)  # to name the seed at fault
            raise
        batch.rig.reserve(batch.final_step if is_bounded else 0)
    batch.advance(0)
    return batch
