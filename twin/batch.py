"""Lanes of one rig running through their events."""

import copy
import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .cyber.sampling import ON_STEP
from .effects import Effects
from .errors import DivergenceError, ScenarioError
from .lanes.memory import ROOT
from .recording.recording import Recording
from .scenario.attacks import AnyAttack
from .scenario.events import AnyEvent
from .setup.attacks import Tampering, load_tamperings, tamperings_of
from .setup.rig import Rig
from .solver.compiled import kernel_for
from .study import Draw, Study

# About a second of work, after which Python can notice Ctrl-C.
_NODE_STEPS_PER_CALL = 50_000_000


class Moment(NamedTuple):
    """The start or end of an event. At one step, ends come first."""

    step: int
    starts: bool
    lane: int
    token: int
    event: AnyEvent


@dataclass
class Lane:
    draw: Draw
    effects: Effects
    events: list[AnyEvent] = field(default_factory=list)
    attacks: list[AnyAttack] = field(default_factory=list)
    tamperings: list[Tampering] = field(default_factory=list)

    def copied(self) -> "Lane":
        stacks = {key: dict(stack) for key, stack in self.effects.stacks.items()}
        effects = Effects(self.effects.lane, stacks, dict(self.effects.faults))
        return Lane(self.draw, effects, [*self.events], [*self.attacks], [*self.tamperings])


class Batch:
    """Python is entered once for each advance, and once more at each event."""

    def __init__(self, name: str, draws: Sequence[Draw], width: int) -> None:
        self.name, self.step = name, 0
        padded = [*draws, *[draws[-1]] * (-len(draws) % width)]
        self.rig = Rig(padded, width)
        self.final_step = math.floor(draws[0].scenario.duration_s / self.rig.step_s + ON_STEP)
        self.lanes = [Lane(draw, Effects(k)) for k, draw in enumerate(draws)]
        self.agendas: list[list[Moment]] = [[] for _ in range(self.rig.memory.blocks)]
        self._longest_call = max(_NODE_STEPS_PER_CALL // (width * len(self.rig.circuit.nodes)), 1)
        for k, draw in enumerate(draws):
            for action in (*draw.scenario.events, *draw.scenario.attacks):
                self.schedule(k, action)

    def copied(self) -> "Batch":
        batch = copy.copy(self)
        batch.rig, batch.agendas = self.rig.copied(self.step), [list(a) for a in self.agendas]
        batch.lanes = [lane.copied() for lane in self.lanes]
        return batch

    def schedule(self, k: int, action: AnyEvent | AnyAttack) -> None:
        lane, rig = self.lanes[k], self.rig
        if isinstance(action, AnyAttack):
            taken = rig.tapes.counts(self.step - 1)
            lane.tamperings = [row for row in lane.tamperings if row.end > taken[row.sensor]]
            lane.tamperings += tamperings_of(rig, k, lane.draw, action, len(lane.attacks))
            lane.attacks.append(action)
            load_tamperings(rig, k, lane.tamperings)
            return
        agenda, step = self.agendas[k // rig.memory.width], -1
        for time_s, starts in ((action.at_s, True), (action.end_s, False)):
            if time_s is not None:
                step = max(math.ceil(time_s / rig.step_s - ON_STEP), step + 1)
                heapq.heappush(agenda, Moment(step, starts, k, len(lane.events), action))
        lane.events.append(action)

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
                if not run(rig.memory.data[block], rig.tapes.array, block * width, stop - now):
                    raise self._divergence(block)
                now = stop
                while agenda and agenda[0].step <= now:
                    _, starts, k, token, event = heapq.heappop(agenda)
                    self.lanes[k].effects.change(rig, self.lanes[k].draw, event, token, starts)
                if now == goal:
                    break
        self.step = goal

    def recording(self, k: int, step: int | None = None) -> Recording:
        lane, step = self.lanes[k], self.step if step is None else step
        rig, draw = self.rig, lane.draw
        return Recording(
            name=self.name,
            seed=draw.seed,
            scenario=draw.scenario,
            network=draw.network,
            duration_s=step * rig.step_s,
            events=tuple(lane.events),
            attacks=tuple(lane.attacks),
            notes=tuple(rig.notes),
            samples=rig.tapes.recorded(k, step),
        )

    def _divergence(self, block: int) -> DivergenceError:
        rig, memory = self.rig, self.rig.memory
        lanes = range(block * memory.width, (block + 1) * memory.width)
        k = next(k for k in lanes if memory.get(k, ROOT, 0, "failed_node") >= 0)
        row, step, sound = (
            int(memory.get(k, ROOT, 0, f)) for f in ("failed_node", "step", "sound_step")
        )
        k = min(k, len(self.lanes) - 1)  # padding repeats the last draw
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
