"""Lanes of one rig running through their events."""

import copy
import heapq
import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..alarms import take_alarms
from ..core.errors import DivergenceError, Place, ScenarioError
from ..core.signals import ON_STEP
from ..cues import Corner, Recurring, repeat
from ..earthing import note_lost_earth
from ..effects import Effects
from ..intrusion import Command, arrival_step, deliver
from ..islanding import note_islands
from ..lane import RunState
from ..scenario.attacks import AnyAttack, ChannelAttack, StealthyInjection
from ..scenario.events import AnyEvent, Breaker, LoadStep, OpenSwitch, Trip
from ..setup.attacks import load_tamperings, load_wave, rows_of
from ..setup.rig import CompiledModel
from ..setup.settling import settled_rig
from ..simd.memory import ROOT
from ..solver.compiled import kernel_for
from ..solver.step import DIVERGED, FINISHED
from .binding import ScenarioInstance
from .inputs import Inputs, split_tap
from .recording.recording import Recording
from .taps import channel_row
from .template import ScenarioTemplate
from .threads import run_blocks

# About a second of work, after which Python can notice Ctrl-C.
_NODE_STEPS_PER_CALL = 50_000_000


class Moment(NamedTuple):
    """When a cue starts or ends, on the batch's clock. At one step, ends are first."""

    step: int
    starts: bool
    lane: int
    token: int
    cue: AnyEvent | AnyAttack | Recurring | Inputs | Command


class Batch:
    """Python is entered once for each advance, and once more at each event.

    Lanes step together, but each can start a new run, and so has a clock of its own.
    """

    def __init__(self, name: str, draws: Sequence[ScenarioInstance], width: int) -> None:
        self.name, self.step, self.from_step = name, 0, 0
        self._tape_origin = 0  # no lane's run began before this
        self.rig = settled_rig(draws := padded(draws, width), width)
        self.final_step = math.floor(draws[0].scenario.duration_s / self.rig.step_s + ON_STEP)
        self.lanes = [RunState(draw, Effects(k)) for k, draw in enumerate(draws)]
        self.agendas: list[list[Moment]] = [[] for _ in range(self.rig.memory.blocks)]
        self.switched: set[int] = set()  # lanes in which a breaker may have moved
        self.has_command_link = False  # whether any command may be delayed or lost
        self._steps = np.zeros(len(self.agendas), int)
        self._longest_call = max(
            _NODE_STEPS_PER_CALL // len(draws) // len(self.rig.circuit.nodes), 1
        )
        for k in range(len(draws)):
            self._begin(k)

    def _begin(self, k: int) -> None:
        draw = self.lanes[k].draw
        self.switched.add(k)
        note_lost_earth(self.rig, self.lanes[k], 0)
        self.has_command_link |= draw.scenario.commands is not None
        for key in ("events", "attacks"):
            for row, action in enumerate(getattr(draw.scenario, key)):
                self.schedule(k, action, (key, row))
        cues: list[Recurring] = [Corner(n, 0) for n in range(len(draw.curves))]
        if draw.outside and draw.scenario.boundary:
            self.lanes[k].outside = draw.outside.new_net()
            cues.append(draw.scenario.boundary)
        for cue in cues:
            self._enter(k, 0, cue)
        if draw.inputs:  # an agent acts after all else, and its commands keep their tokens
            moment = Moment(self.lanes[k].origin, True, k, sys.maxsize, draw.inputs)
            heapq.heappush(self._agenda(k), moment)

    def restart(self, k: int, draw: ScenarioInstance, ready: CompiledModel, source: int) -> None:
        """Begin a new run in one lane. Its first samples are taken by the next advance."""
        self.rig.adopt(k, ready, source)
        agenda = self._agenda(k)
        agenda[:] = sorted(moment for moment in agenda if moment.lane != k)
        self.lanes[k] = RunState(draw, Effects(k), self.step)
        self._begin(k)

    def clock(self, k: int) -> int:
        """Return how many steps a lane's run has taken."""
        return self.step - self.lanes[k].origin

    def copied(self) -> "Batch":
        batch = copy.copy(self)
        batch.rig = self.rig.copied(max(map(self.clock, range(len(self.lanes)))))
        batch.agendas, batch.lanes = (
            [list(a) for a in self.agendas],
            [x.copied() for x in self.lanes],
        )
        batch.switched, batch._steps = set(self.switched), self._steps.copy()
        return batch

    def __deepcopy__(self, memo: Any) -> "Batch":
        return self.copied()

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

    def send(self, k: int, owner: str, changes: dict[str, float], step: int | None = None) -> None:
        """Put set-points on the command link."""
        lane, step = self.lanes[k], self.clock(k) if step is None else step
        lane.issued += 1
        command = Command(lane.issued, owner, changes)
        if (arrival := arrival_step(self.rig, lane.draw, command, step)) is not None:
            self._enter(k, arrival, command)

    def feed(self, k: int, names: Sequence[str], values: Sequence[float], step: int) -> None:
        """Do what agents do at one of their steps: set offsets and substitutes, and command."""
        commands: dict[str, dict[str, float]] = {}
        for name, value in zip(names, values, strict=True):
            kind, owner, key = split_tap(name)
            if kind == "command":
                commands.setdefault(owner, {})[key] = value
            else:
                row = channel_row(self.lanes[k].draw.scenario, f"{owner}.{key}")
                self.rig.memory.put(k, "channels", row, **{kind: value})
        for owner, changes in commands.items():
            self.send(k, owner, changes, step)

    def _agenda(self, k: int) -> list[Moment]:
        return self.agendas[k // self.rig.memory.width]

    def _enter(self, k: int, step: int, cue: Any, end_step: int | None = None) -> None:
        lane, agenda = self.lanes[k], self._agenda(k)
        lane.issued += 1
        heapq.heappush(agenda, Moment(lane.origin + step, True, k, lane.issued, cue))
        if end_step is not None:
            end_step = lane.origin + max(end_step, step + 1)
            heapq.heappush(agenda, Moment(end_step, False, k, lane.issued, cue))

    def _enter_timed(self, k: int, action: AnyEvent | AnyAttack) -> None:
        end_step = None if action.end_s is None else self.rig.step_at(action.end_s)
        self._enter(k, self.rig.step_at(action.at_s), action, end_step)

    def _start_attack(self, k: int, attack: AnyAttack, number: int) -> None:
        lane, rig = self.lanes[k], self.rig
        lane.attacks.append(attack)
        if isinstance(attack, StealthyInjection):
            self._enter(k, self.rig.step_at(attack.at_s), attack)
        elif isinstance(attack, ChannelAttack) and attack.sensor:
            taken = rig.tapes.counts(self.clock(k) - 1)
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
            self.has_command_link = True
            self._enter_timed(k, attack)

    def advance(self, steps: int, workers: int = 1) -> None:
        rig, goal, left = self.rig, self.step + steps, self._steps
        if goal - self._tape_origin > rig.tapes.last_step:
            self._tape_origin = min(lane.origin for lane in self.lanes)
            if goal - self._tape_origin > rig.tapes.last_step:
                rig.reserve(max(goal - self._tape_origin, int(1.5 * rig.tapes.last_step)))
        # Blocks with nothing on their agenda go in one call, which threads can share.
        left.fill(steps)
        is_long, busy = steps > self._longest_call, {}
        for block, agenda in enumerate(self.agendas):
            if is_long or (agenda and agenda[0].step <= goal):
                left[block], busy[block] = FINISHED, self.step
        if run_blocks(rig.memory, rig.tapes.array, left, workers):
            for block in np.flatnonzero(left != FINISHED).tolist():
                busy[block] = self._stopped(block, goal)
        for block, now in busy.items():
            self._walk(block, now, goal)
        self.step = goal

    def _walk(self, block: int, now: int, goal: int) -> None:
        """Take one block to the goal, from cue to cue."""
        rig, agenda, run = self.rig, self.agendas[block], kernel_for(self.rig.memory.width)
        while True:
            stop = min(goal, agenda[0].step if agenda else goal, now + self._longest_call)
            self._steps[block] = max(stop - now, 0)
            is_cut_short = run(rig.memory.data, rig.tapes.array, self._steps, block, block + 1)
            now = self._stopped(block, stop) if is_cut_short else max(stop, now)
            while agenda and agenda[0].step <= now:
                self._act(heapq.heappop(agenda))
            if now == goal:
                return

    def _stopped(self, block: int, goal: int) -> int:
        """Answer what stopped a block short of its goal, and return the step that it is at."""
        rig, width, left = self.rig, self.rig.memory.width, int(self._steps[block])
        if left == DIVERGED:
            raise self._divergence(block)
        for k in range(block * width, (block + 1) * width):
            now_s = (goal - left - self.lanes[k].origin) * rig.step_s
            for event in take_alarms(rig, k, self.lanes[k].draw, now_s):
                self.schedule(k, event)
        return goal - left

    def _act(self, moment: Moment) -> None:
        _, starts, k, token, cue = moment
        rig, lane = self.rig, self.lanes[k]
        if isinstance(cue, Command):
            deliver(rig, k, lane.draw, cue, lane.newest_commands)
        elif isinstance(cue, Inputs | Recurring):
            now = moment.step - lane.origin
            if isinstance(cue, Inputs):
                step = self._play(k, cue, now)
            else:
                step, cue = repeat(rig, lane, cue, now)
            if step is not None:
                heapq.heappush(self._agenda(k), moment._replace(step=lane.origin + step, cue=cue))
        else:
            lane.effects.change(rig, lane.draw, cue, token, starts)
            if isinstance(cue, Breaker):
                self.switched.add(k)
            if isinstance(cue, Breaker | Trip | LoadStep):
                note_lost_earth(rig, lane, moment.step - lane.origin)
            if isinstance(cue, Breaker | Trip | OpenSwitch):
                lane.notes += note_islands(rig, k, (moment.step - lane.origin) * rig.step_s)
            for number, attack in lane.attacks_after(cue) if starts else ():
                self._start_attack(k, attack, number)

    def _play(self, k: int, inputs: Inputs, step: int) -> int | None:
        """Do what agents once did at this step, and return the next one's if there is one."""
        steps = self.rig.steps_in(inputs.interval_s)
        self.feed(k, inputs.names, inputs.values[step // steps].tolist(), step)
        return step + steps if step // steps + 1 < len(inputs.values) else None

    def recording(self, k: int, step: int | None = None) -> Recording:
        lane, step = self.lanes[k], self.clock(k) if step is None else step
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

    @property
    def look_back_steps(self) -> int:
        """How far back replays, links and relays read the tape."""
        scenario = self.lanes[0].draw.scenario
        lags_s = [
            getattr(attack, "delay_s", 0) + max(s.jitter_s for s in scenario.sensors)
            for attack in (*scenario.attacks, None)
        ]
        look_back_s = (
            max(lags_s, default=0) + 2 * max(self.rig.tapes.steps_per_sample) * self.rig.step_s
        )
        return math.ceil((look_back_s + 2 / self.rig.circuit.f_hz) / self.rig.step_s)

    def start_part(self, steps: int) -> None:
        """Forget what is recorded, but for what is looked back on, and make room."""
        self.from_step = self.step
        self.rig.reserve(self.step + steps, max(self.step - self.look_back_steps, 0))

    def _divergence(self, block: int) -> DivergenceError:
        rig, memory = self.rig, self.rig.memory
        lanes = range(block * memory.width, (block + 1) * memory.width)
        k = next(k for k in lanes if memory.get(k, ROOT, 0, "failed_node") >= 0)
        row, step, sound = (
            int(memory.get(k, ROOT, 0, f)) for f in ("failed_node", "step", "sound_step")
        )
        where = rig.circuit.nodes[rig.node_order[row]].label
        return DivergenceError(
            step * rig.step_s,
            where,
            self.lanes[k].draw.seed,
            self.recording(k, sound),
            rig.circuit.instability(),
        )


def padded(draws: Sequence[ScenarioInstance], width: int) -> list[ScenarioInstance]:
    """Fill the last block of lanes with copies."""
    return [*draws, *[draws[-1]] * (-len(draws) % width)]


def start_batch(
    template: ScenarioTemplate,
    draws: Sequence[ScenarioInstance],
    width: int,
    is_bounded: bool = True,
) -> Batch:
    """Build draws of one structure and take their first samples.

    If the run `is_bounded` by the scenario's duration, all of its tape is reserved now.
    """
    with template.document.locating(f" (seed {draws[0].seed})" if template.is_random else ""):
        if template.has_agents:
            cause = "play only in whole runs, tests and environments; here, set agents=null"
            raise ScenarioError(("agents",), cause)
        try:
            batch = Batch(template.document.name, draws, width)
        except ScenarioError:
            for draw in draws if len(draws) > 1 else ():
                start_batch(template, [draw], 1, is_bounded=False)  # to name the seed at fault
            raise
        batch.rig.reserve(batch.final_step if is_bounded else 0)
    batch.advance(0)
    return batch
