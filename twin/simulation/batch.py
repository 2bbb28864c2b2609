"""Lanes of one model running through their events."""

import heapq
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..components.base.actions import Action
from ..components.base.run import Moment
from ..core.errors import ComponentFailure, ControllerError, DivergenceError, ScenarioError
from ..core.signals import ON_STEP
from ..solver.state import SolverState
from ..solver.step import DIVERGED, FINISHED
from .binding import ScenarioInstance
from .model import CompiledModel, settled_model
from .recording.recording import Recording
from .rewiring import rewired
from .run_state import RunState
from .template import ScenarioTemplate
from .threads import run_blocks

# About a second of work, after which Python can notice Ctrl-C.
_NODE_STEPS_PER_CALL = 50_000_000


class Batch:
    """Python is entered once for each advance, and once more at each event.

    Lanes step together, but each can start a new run, and so has a clock of its own.
    """

    def __init__(self, name: str, instances: Sequence[ScenarioInstance], width: int) -> None:
        self.name, self.step, self.from_step = name, 0, 0
        self._tape_origin = 0  # no lane's run began before this
        self.model = model = settled_model(instances := padded(instances, width), width)
        self.final_step = math.floor(instances[0].scenario.duration_s / model.step_s + ON_STEP)
        self.agendas: list[list[Moment]] = [[] for _ in range(model.memory.blocks)]
        self.lanes = [
            RunState(model, k, x, self.agendas[k // width]) for k, x in enumerate(instances)
        ]
        self.switched: set[int] = set()  # lanes in which a breaker may have moved
        self.idle: Sequence[int] = ()  # lanes that only fill a block, and that nobody reads
        self.has_command_link = False  # whether any lane's commands may be delayed or lost
        self._steps = np.zeros(len(self.agendas), int)
        self._longest_call = max(
            _NODE_STEPS_PER_CALL // len(instances) // len(model.circuit.nodes), 1
        )
        for run in self.lanes:
            self._begin(run)

    def _begin(self, run: RunState) -> None:
        run.begin()
        self.switched.add(run.lane)
        self.has_command_link |= run.has_command_link

    def restart(
        self, k: int, instance: ScenarioInstance, ready: CompiledModel, source: int
    ) -> None:
        """Begin a new run in one lane. Its first samples are taken by the next advance."""
        self.model.adopt(k, ready, source)
        agenda = self.lanes[k].agenda
        agenda[:] = sorted(moment for moment in agenda if moment.lane != k)
        self.lanes[k] = RunState(self.model, k, instance, agenda, self.step)
        self._begin(self.lanes[k])

    def clock(self, k: int) -> int:
        """Return how many steps a lane's run has taken."""
        return self.step - self.lanes[k].origin

    def now(self, k: int) -> RunState:
        """Return a lane's run, to act on it at the present step."""
        self.lanes[k].step = self.clock(k)
        return self.lanes[k]

    def schedule(self, k: int, action: Action) -> None:
        self.now(k).schedule(action)
        self.has_command_link |= self.lanes[k].has_command_link

    def rewire(self, instance: ScenarioInstance) -> None:
        """Carry the only run over to the finer circuit of another instance."""
        (run,), self.model = self.lanes, rewired(self.model, instance)
        run.model, run.instance = self.model, instance
        for part in self.model.parts.values():
            part.rewired(run)

    def copied(self) -> "Batch":
        batch, width = object.__new__(Batch), self.model.memory.width
        vars(batch).update(vars(self))
        batch.model = model = self.model.copied(max(map(self.clock, range(len(self.lanes)))))
        batch.agendas = [list(agenda) for agenda in self.agendas]
        batch.lanes = [run.copied(model, batch.agendas[run.lane // width]) for run in self.lanes]
        batch.switched, batch._steps = set(self.switched), self._steps.copy()
        return batch

    def __deepcopy__(self, memo: Any) -> "Batch":
        return self.copied()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for run in self.lanes:
            run.attach()

    def advance(self, steps: int, workers: int = 1) -> None:
        model, goal, left = self.model, self.step + steps, self._steps
        if goal - self._tape_origin > model.tapes.last_step:
            self._tape_origin = min(run.origin for run in self.lanes)
            if goal - self._tape_origin > model.tapes.last_step:
                model.reserve(max(goal - self._tape_origin, int(1.5 * model.tapes.last_step)))
        # Blocks with nothing on their agenda go in one call, which threads can share.
        left.fill(steps)
        is_long, busy = steps > self._longest_call, {}
        for block, agenda in enumerate(self.agendas):
            if is_long or (agenda and agenda[0].step <= goal):
                left[block], busy[block] = FINISHED, self.step
        if run_blocks(model.program, model.memory, model.tapes.array, left, workers):
            for block in np.flatnonzero(left != FINISHED).tolist():
                busy[block] = self._stopped(block, goal)
        for block, now in busy.items():
            self._walk(block, now, goal)
        self.step = goal

    def _walk(self, block: int, now: int, goal: int) -> None:
        """Take one block to the goal, from cue to cue."""
        model, agenda = self.model, self.agendas[block]
        while True:
            stop = min(goal, agenda[0].step if agenda else goal, now + self._longest_call)
            self._steps[block] = max(stop - now, 0)
            is_cut_short = model.time_loop(
                model.memory.data, model.tapes.array, self._steps, block, block + 1
            )
            now = self._stopped(block, stop) if is_cut_short else max(stop, now)
            while agenda and agenda[0].step <= now:
                moment = heapq.heappop(agenda)
                (run := self.lanes[moment.lane]).act(moment)
                self.has_command_link |= run.has_command_link
                if getattr(moment.cue, "can_switch", False):
                    self.switched.add(run.lane)
            if now == goal:
                return

    def _stopped(self, block: int, goal: int) -> int:
        """Answer what stopped a block short of its goal, and return the step that it is at."""
        width, left = self.model.memory.width, int(self._steps[block])
        runs = self.lanes[block * width : (block + 1) * width]
        if left == DIVERGED:
            raise self._divergence(
                next(run for run in runs if run.get(SolverState.failed_node) >= 0)
            )
        for run in runs:
            if run.get(SolverState.is_alarmed):
                try:
                    run.answer_alarms(goal - left - run.origin)
                except ComponentFailure as failure:
                    if run.lane in self.idle:
                        run.put({SolverState.is_alarmed: 0})
                        continue
                    kept = run.instance.seed, self.recording(run.lane, run.step)
                    raise ControllerError(run.time_s, failure.who, *kept, failure.cause) from None
        return goal - left

    def _divergence(self, run: RunState) -> DivergenceError:
        model = self.model
        fields = (SolverState.failed_node, SolverState.step, SolverState.sound_step)
        row, step, sound = (int(run.get(field)) for field in fields)
        where = model.circuit.label(model.node_order[row])
        recording = self.recording(run.lane, sound)
        return DivergenceError(
            step * model.step_s, where, run.instance.seed, recording, model.circuit.instability()
        )

    def recording(self, k: int, step: int | None = None) -> Recording:
        step = self.clock(k) if step is None else step
        return self.lanes[k].recording(self.name, min(self.from_step, step), step)

    @property
    def look_back_steps(self) -> int:
        """How far back replays, links and relays read the tape."""
        model, scenario = self.model, self.lanes[0].instance.scenario
        lag_s = max((attack.look_back_s for attack in scenario.attacks), default=0.0)
        lag_s += max(sensor.jitter_s for sensor in scenario.sensors)
        lag_s += 2 * max(model.tapes.steps_per_sample) * model.step_s + 2 / model.circuit.f_hz
        return math.ceil(lag_s / model.step_s)

    def start_part(self, steps: int) -> None:
        """Forget what is recorded, but for what is looked back on, and make room."""
        self.from_step = self.step
        self.model.reserve(self.step + steps, max(self.step - self.look_back_steps, 0))


def padded(instances: Sequence[ScenarioInstance], width: int) -> list[ScenarioInstance]:
    """Fill the last block of lanes with copies."""
    return [*instances, *[instances[-1]] * (-len(instances) % width)]


def start_batch(
    template: ScenarioTemplate,
    instances: Sequence[ScenarioInstance],
    width: int,
    is_bounded: bool = True,
) -> Batch:
    """Build draws of one structure and take their first samples.

    If the run `is_bounded` by the scenario's duration, all of its tape is reserved now.
    """
    with template.document.locating(f" (seed {instances[0].seed})" if template.is_random else ""):
        if template.has_agents:
            cause = "play only in whole runs, tests and environments; here, set agents=null"
            raise ScenarioError(("agents",), cause)
        try:
            batch = Batch(template.document.name, instances, width)
        except ScenarioError:
            for instance in instances if len(instances) > 1 else ():
                start_batch(template, [instance], 1, is_bounded=False)  # to name the seed at fault
            raise
        batch.model.reserve(batch.final_step if is_bounded else 0)
    batch.advance(0)
    return batch
