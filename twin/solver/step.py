"""The time loop of one block of lanes."""

import numpy as np
from numpy.typing import NDArray

from ..cyber.measuring import integrate_sensors
from ..cyber.sampling import publish, sample
from ..devices.central import supervise
from ..devices.dc_side import drive_dc_bus, settle_dc_buses
from ..devices.inverter import drive_inverters
from ..devices.protection import watch_relays
from ..devices.ride_through import watch_inverters
from ..devices.sources import drive_follower, drive_source
from ..simd.rows import lane, lane_count
from ..simd.values import any_lane, kernel, larger, rare_kernel, total, where, zero_like
from .contacts import operate_contacts
from .factor import adopt_conductances, factorise
from .network import inject_tails, solve
from .state import NONE, State

FINISHED, DIVERGED = -2, -1
DIVERGED_PU = 50.0
_STEPS_BETWEEN_CHECKS = 64


@rare_kernel
def _run(state: State, steps: int) -> int:
    """Take `steps` steps, or stop after one in which an inverter trips. Return how many."""
    is_damped = any_lane(state.damped_steps > 0.0)
    taken, has_tripped = 0, False
    while taken < steps and not has_tripped:
        taken += 1
        for bus in state.dc_buses:
            drive_dc_bus(state, bus, False)
        for source in state.sources:
            drive_source(state, source)
        for follower in state.followers:
            drive_follower(state, follower)
        drive_inverters(state)
        has_tripped = len(state.guards) > 0 and watch_inverters(state)
        # After a discontinuity the trapezoid would ring. A damped lane takes two backward-Euler
        # half steps instead, and the others wait for the second.
        half = where(state.damped_steps > 0.0, 0.5, 0.0)
        for is_last in range(0 if is_damped else 1, 2):
            history_share = where(is_last > 0, 1.0 - half, half)
            if any_lane(state.fading_steps > 0.0):
                inject_tails(state, history_share)
            solve(state, is_damped, history_share, where(is_last > 0, 1.0, half))
        integrate_sensors(state)
        if is_damped:
            state.damped_steps = larger(state.damped_steps - 1.0, 0.0)
            is_damped = any_lane(state.damped_steps > 0.0)
    state.step += taken
    if has_tripped:
        state.is_alarmed = zero_like(state.is_alarmed) + 1.0
    return taken


@rare_kernel
def _is_sound(state: State) -> bool:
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


@kernel
def advance(state: State, tape: NDArray[np.float64], first_lane: int, steps: int) -> int:
    """Take `steps` steps, recording into tape[lane], but stop at an alarm.

    Return FINISHED, DIVERGED, or how many steps were left at the alarm.
    """
    unchecked = 0
    if any_lane(state.is_fresh > 0.0):
        adopt_conductances(state)
        settle_dc_buses(state)
        state.is_fresh = zero_like(state.is_fresh)
    while True:
        quiet = min(steps, _STEPS_BETWEEN_CHECKS)
        if any_lane(state.is_stale > 0.0):
            adopt_conductances(state)
        for w in range(lane_count(state)):
            one = lane(state, w)
            if one.due <= one.step:
                sample(one, tape, first_lane + w)
                if len(one.relays):
                    watch_relays(one, tape, first_lane + w)
                for central in one.centrals:
                    supervise(one, central, tape, first_lane + w)
        if steps == 0 or any_lane(state.is_alarmed > 0.0):
            break
        for w in range(lane_count(state)):
            one = lane(state, w)
            # Contacts move only when a step follows, so that slicing a run cannot change it.
            if one.is_switching > 0:
                one.is_switching = 0.0
                operate_contacts(one, one.breakers)
                operate_contacts(one, one.faults)
            quiet = min(quiet, 1 if one.is_switching > 0 else int(one.due - one.step))
        if any_lane(state.is_stale > 0.0):
            factorise(state)
            state.is_stale = zero_like(state.is_stale)
        taken = _run(state, quiet)
        steps -= taken
        unchecked += taken
        if unchecked >= _STEPS_BETWEEN_CHECKS or steps == 0:
            unchecked = 0
            if not _is_sound(state):
                return DIVERGED
    for w in range(lane_count(state)):
        publish(lane(state, w), tape, first_lane + w)
    return steps if any_lane(state.is_alarmed > 0.0) else FINISHED
