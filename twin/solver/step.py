"""The time loop of one block of lanes, built from the components' kernels."""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any

import numpy as np

from ..core.arrays import Floats, Integers
from ..core.signals import Tape
from ..simd.compiling import Kernel, in_turn
from ..simd.rows import lane, lane_count
from ..simd.values import any_lane, kernel, larger, rare_kernel, total, where, zero_like
from .contacts import operate_contacts
from .factor import adopt_conductances, factorise
from .state import NONE, SolverState
from .sweep import inject_tails, look_for_zero_mode, solve

FINISHED, DIVERGED = -2, -1
DIVERGED_PU = 50.0
_STEPS_BETWEEN_CHECKS = 64
# Each compiled copy of `advance` has its own of these.
_root: Any = None
_start: Any = None
_factorised: Any = None
_run: Any = None
_sample: Any = None
_attend: Any = None
_publish: Any = None


class Stage(Enum):
    """When a component's kernel is called.

    Those up to MEASURE take `(state)` and work on all lanes at once. Those after SAMPLE take
    `(lane, tape, w)` and work on one, whose samples are `tape[w]`. A kernel that sets
    `is_alarmed` ends the call.
    """

    START = "once, before the first sample"
    FACTORISED = "after each change of the matrix"
    SUPPLY = "at each step, for what the next stage needs"
    DRIVE = "at each step, to set voltage sources for the end of the step"
    PROTECT = "at each step, after the sources are set"
    CORRECT = "after each solution; it also takes the share of a step that each lane has made"
    MEASURE = "at each step, after the circuit is solved"
    SAMPLE = "to record samples; it takes `(state, tape, first_lane)`, and a bit for each due lane"
    FORGE = "then, in each lane that is due, to change whole samples"
    TAMPER = "then, to change single channels"
    DECIDE = "then, to act on what was received"
    PUBLISH = "before the kernel returns"


Stages = Mapping[Stage, Sequence[Kernel]]


@rare_kernel
def _is_sound(state: SolverState) -> bool:
    """Check every voltage. On failure, note each lane's worst node."""
    worst, worst_node = zero_like(state.step) + DIVERGED_PU**2, zero_like(state.step) + NONE
    for k in range(state.unknowns):
        node = state.nodes[k]
        size = total(node.v * node.v) * (1.0 / (node.nominal_v * node.nominal_v))
        size = where(size < np.inf, size, np.inf)
        worst_node = where(size > worst, float(k), worst_node)
        worst = where(size > worst, size, worst)
    state.failed_node = worst_node
    state.sound_step = where(worst_node < 0.0, state.step, state.sound_step)
    return not any_lane(worst_node > NONE)


def _joined(stages: Stages, parameters: str, *names: Stage) -> Kernel:
    return in_turn([step for name in names for step in stages.get(name, ())], parameters)


def _stepper(stages: Stages) -> Kernel:
    drive = _joined(stages, "state", Stage.SUPPLY, Stage.DRIVE, Stage.PROTECT)
    correct = _joined(stages, "state, share", Stage.CORRECT)
    measure = _joined(stages, "state", Stage.MEASURE)

    def run(state: SolverState, steps: int) -> int:
        """Take `steps` steps, or stop at an alarm or a change of the matrix. Return how many."""
        taken = 0
        while taken < steps and not any_lane(state.is_alarmed + state.is_stale > 0.0):
            taken += 1
            drive(state)
            # After a discontinuity the trapezoid would ring. A damped lane takes two
            # backward-Euler half steps instead, and the others wait for the second.
            is_damped = any_lane(state.damped_steps > 0.0)
            half = where(state.damped_steps > 0.0, 0.5, 0.0)
            for is_last in range(0 if is_damped else 1, 2):
                history_share = where(is_last > 0, 1.0 - half, half)
                if any_lane(state.fading_steps > 0.0):
                    inject_tails(state, history_share)
                solve(state, is_damped, history_share, where(is_last > 0, 1.0, half))
                correct(state, history_share)
            measure(state)
            if is_damped:
                state.damped_steps = larger(state.damped_steps - 1.0, 0.0)
        state.step += taken
        return taken

    return kernel(run)


def parts_of_loop(stages: Stages) -> dict[str, Kernel]:
    """Return what `advance` calls for these components, under the names that it calls them by."""
    attending = Stage.FORGE, Stage.TAMPER, Stage.DECIDE
    return {
        "_start": _joined(stages, "state", Stage.START),
        "_factorised": _joined(stages, "state", Stage.FACTORISED),
        "_run": _stepper(stages),
        "_sample": _joined(stages, "state, tape, first_lane, due", Stage.SAMPLE),
        "_attend": _joined(stages, "lane, tape, w", *attending),
        "_publish": _joined(stages, "lane, tape, w", Stage.PUBLISH),
    }


@kernel
def _due_lanes(state: SolverState) -> int:
    due = 0
    for w in range(lane_count(state)):
        due |= int(lane(state, w).due <= lane(state, w).step) << w
    return due


@kernel
def _switch(state: SolverState, steps: int) -> int:
    """Move contacts, and return how many of these steps can be taken before anything is due."""
    for w in range(lane_count(state)):
        one = lane(state, w)
        if one.is_switching > 0:
            one.is_switching = 0.0
            operate_contacts(one, one.breakers)
            operate_contacts(one, one.faults)
        steps = min(steps, 1 if one.is_switching > 0 else int(one.due - one.step))
    return steps


def advance(data: Floats, tape: Tape, steps: Integers, first: int, end: int) -> bool:
    """Let each block from `first` to `end` take its `steps`, unless they are negative.

    A block stops at an alarm. Its entry in `steps` becomes FINISHED, DIVERGED, or how many steps
    were left at the alarm. Return whether any block stopped early.

    It is one function, because every level of calls has all below it optimised once more.
    """
    is_cut_short = False
    for block in range(first, end):
        state, left, unchecked, is_sound = _root(data[block]), steps[block], 0, True
        if left < 0:
            continue
        first_lane = block * lane_count(state)
        if any_lane(state.is_fresh > 0.0):
            adopt_conductances(state)
            _start(state)
            state.is_fresh = zero_like(state.is_fresh)
        look_for_zero_mode(state)
        while is_sound:
            if any_lane(state.is_stale > 0.0):
                adopt_conductances(state)
            due = _due_lanes(state)
            if due:
                _sample(state, tape, first_lane, due)
                for w in range(lane_count(state)):
                    if due >> w & 1:
                        _attend(lane(state, w), tape, first_lane + w)
            if left == 0 or any_lane(state.is_alarmed > 0.0):
                break
            # Contacts move only when a step follows, so that slicing a run cannot change it.
            quiet = _switch(state, min(left, _STEPS_BETWEEN_CHECKS))
            if any_lane(state.is_stale > 0.0):
                factorise(state)
                _factorised(state)
                look_for_zero_mode(state)
                state.is_stale = zero_like(state.is_stale)
            taken = _run(state, quiet)
            left, unchecked = left - taken, unchecked + taken
            if unchecked >= _STEPS_BETWEEN_CHECKS or left == 0:
                unchecked, is_sound = 0, _is_sound(state)
        for w in range(lane_count(state) if is_sound else 0):
            _publish(lane(state, w), tape, first_lane + w)
        is_alarmed = any_lane(state.is_alarmed > 0.0)
        steps[block] = (left if is_alarmed else FINISHED) if is_sound else DIVERGED
        is_cut_short |= steps[block] != FINISHED
    return is_cut_short
