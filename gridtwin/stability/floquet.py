"""An island's periodic steady state, stable or not, and its Floquet multipliers."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import qr

from ..twin.core.arrays import Array, Floats
from ..twin.core.progress import Progress
from .cycle_map import CycleMap, cycle_map
from .growth import Runaway, runaway_of
from .point import Island, Point, UnsettledError
from .slots import Role, sampling_period
from .states import NUDGE, States, states_of

_LEAST_MULTIPLIER = 2e-5  # below it, the differences' rounding would show
_SLOW_PER_S = 0.5  # slower modes, such as a store's charge, are left where they are
_RANK_TOLERANCE = 1e-7
# Distances from the steady state, in shares of each state's scale.
_EXACT, _SETTLED, _LINEAR, _NEAR, _LONGEST_STEP = 1e-8, 1e-4, 1e-3, 0.03, 0.3
_WAITS_S = 0.1, 0.2, 0.4, 0.8, 1.6, 3.2
_WORTH_WAITING = 0.7  # of the distance before
_MOST_JACOBIANS, _MOST_CORRECTIONS, _CYCLE_CORRECTIONS = 8, 12, 4


@dataclass(frozen=True)
class Linearised:
    """A cycle map's Jacobian as `basis @ weights`, and its modes that outlast a period."""

    cycle_map: CycleMap
    nudge: float
    basis: Floats
    weights: Floats
    multipliers: Array
    right: Array  # over (state, mode)
    left: Array  # over (mode, state)
    runaway: Runaway | None  # the mode that grows fastest, if it grows fast
    reference: int | None = None  # the mode that only turns the whole island

    @property
    def fastest_per_s(self) -> float:
        """The fastest decay that can be told from rounding."""
        return -math.log(_LEAST_MULTIPLIER * NUDGE / self.nudge) / self.cycle_map.period_s

    @property
    def is_slow(self) -> Array:
        return np.asarray(np.abs(1 - self.multipliers) < _SLOW_PER_S * self.cycle_map.period_s)


def linearised(point: Point, island: Island, progress: Progress | None = None) -> Linearised:
    """Find the steady state near a point by shooting, and linearise the kernel about it."""
    states = states_of(point, island)
    runaway, start = runaway_of(point, states), _map_at(point, states, island)
    if not runaway:
        start = _near_steady(start, island)
    for _ in range(_MOST_JACOBIANS):
        linear = _with_reference(_linearise(start, runaway, progress), island)
        settled, distance = _shoot(linear, island)
        moved = (settled.states.start - start.states.start) / start.states.scale
        if max(np.abs(moved).max(), abs(settled.cycle / start.cycle - 1)) < _LINEAR:
            if distance > _NEAR:
                break
            return replace(linear, cycle_map=settled)
        start = settled
    raise _unsettled(point, start.point.notes[len(point.notes) :])


def _unsettled(point: Point, notes: tuple[str, ...] = ()) -> UnsettledError:
    at_s = point.step * point.model.step_s
    return UnsettledError(
        f"the plant finds no steady state from {at_s:.3g} s on, so it cannot be linearised. "
        + (" ".join(notes) or "A unit may have lost synchronism, or be cycling against a limit.")
    )


def _near_steady(first: CycleMap, island: Island) -> CycleMap:
    """Run on for as long as that helps, since it costs far less than a Jacobian."""
    point, best, notes = first.point, first, first.point.notes
    distance, period = np.abs(best.residual()).max(), sampling_period(point.model.memory)
    for wait_s in _WAITS_S:
        if distance < _SETTLED:
            break
        point = point.later(period * (point.model.step_at(wait_s) // period))
        if point.is_overdue:
            by_s = point.step * point.model.step_s
            notes += (
                f"Left to run, the plant would trip or switch by {by_s:.3g} s; see a later at_s.",
            )
            break
        later = _map_at(point, states_of(point, island), island)
        after = np.abs(later.residual()).max()
        if after < _WORTH_WAITING * distance:
            best, distance = later, after
        elif distance < _NEAR:
            break
    best = best if distance < _NEAR else first
    return replace(best, point=replace(best.point, notes=notes))


def _map_at(point: Point, states: States, island: Island) -> CycleMap:
    found = cycle_map(point, states, point.nominal_cycle / (1 + (island.grid_speed or 0.0)))
    is_circuit = states.roles == Role.CIRCUIT
    for _ in range(_CYCLE_CORRECTIONS if island.grid_speed is None else 0):
        slope = found.slope() * is_circuit
        late = found.residual() @ slope / (slope @ slope) / found.cycles
        found = replace(found, cycle=found.cycle - float(late))
        if not 0.5 < found.cycle / point.nominal_cycle < 2:
            raise _unsettled(point)
        if abs(late) < _EXACT * found.cycle:
            break
    return found


def _linearise(start: CycleMap, runaway: Runaway | None, progress: Progress | None) -> Linearised:
    nudge = NUDGE * np.exp(-0.5 * runaway.s.real * start.period_s if runaway else 0)
    tolerance = _RANK_TOLERANCE * NUDGE / nudge
    basis, weights = _compressed(start.jacobian(nudge, progress), tolerance)
    # A delay line that leads nowhere empties period by period. Rounding would give it modes.
    small, right, left, depth = weights @ basis, basis, weights, 1
    while (factors := _compressed(small, tolerance))[0].shape[1] < len(small):
        small, right, left = factors[1] @ factors[0], right @ factors[0], factors[1] @ left
        depth += 1
    multipliers, vectors = np.linalg.eig(small)
    kept = np.abs(multipliers) > _LEAST_MULTIPLIER * NUDGE / nudge
    left = np.linalg.inv(vectors)[kept] @ left / multipliers[kept, None] ** depth
    modes = multipliers[kept].astype(complex), right @ vectors[:, kept], left
    return Linearised(start, nudge, basis, weights, *modes, runaway)


def _compressed(matrix: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """Factorise into a tall and a wide matrix. Most of a network's modes die within a period."""
    acting = np.flatnonzero(matrix.any(axis=0))
    q, r, order = qr(matrix[:, acting], mode="economic", pivoting=True)
    rank = np.count_nonzero(np.abs(r.diagonal()) > tolerance)
    wide = np.zeros((rank, matrix.shape[1]))
    wide[:, acting[order]] = r[:rank]
    return q[:, :rank], wide


def _with_reference(linear: Linearised, island: Island) -> Linearised:
    """An island that no clock drives can be shifted in time, and then stays shifted."""
    if island.grid_speed is not None:
        return linear
    slope = linear.cycle_map.slope()
    shares = linear.left @ slope * linear.is_slow
    if np.linalg.norm(linear.right @ shares) < 0.5 * np.linalg.norm(slope):
        return linear
    return replace(linear, reference=int(np.abs(shares).argmax()))


def _shoot(linear: Linearised, island: Island) -> tuple[CycleMap, float]:
    """Correct the start and an island's period with one Jacobian, and say how far off they are."""
    found = linear.cycle_map
    right = linear.right[:, linear.is_slow]
    left = linear.left[linear.is_slow]
    if linear.reference is None and island.grid_speed is None:
        found = replace(found, cycle=found.point.nominal_cycle)
    # Woodbury's identity inverts 1 - J, from which the slow modes are taken out.
    tall, wide = np.hstack([linear.basis, right]), np.vstack([linear.weights, -left])
    inner = np.linalg.inv(np.eye(len(wide)) - wide @ tall)
    slope = None if linear.reference is None else found.slope()
    best, least = found, np.inf
    for done in range(_MOST_CORRECTIONS):
        residual, late = found.residual(), 0.0
        if slope is not None:
            shift, drift = ((right @ (left @ x)).real for x in (slope, residual))
            late = float(shift @ drift / (shift @ shift))
            residual = residual - late * slope
        residual = residual - (right @ (left @ residual)).real
        change = residual + (tall @ (inner @ (wide @ residual))).real
        size = max(np.abs(change).max(), abs(late) / found.steps)
        if not size < least:
            # Far from the steady state, the first step is of use even if this Jacobian is not.
            return (found, size) if done == 1 and least > _NEAR else (best, least)
        best, least = found, size
        if size < _EXACT:
            break
        share = min(_LONGEST_STEP / size, 1.0)
        start = found.states.start + share * change * found.states.scale
        cycle = found.cycle - share * late / found.cycles
        found = replace(found, states=found.states._replace(start=start), cycle=cycle)
    return best, least
