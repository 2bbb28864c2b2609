"""Active anti-islanding: positive feedback from changes of frequency to reactive power.

A grid holds the frequency, so the loop is quiet. In an island it oscillates at a few hertz. The
reactive power is held to a small limit, which doubles only while the frequency keeps swinging
with it, so that a disturbance of the grid draws almost none.
"""

from ....simd.values import Real, clip, kernel, larger, where
from ....solver.state import SolverState
from ..ride_through_meter import TripMeter
from .state import GridCodeState

PROBE_GAIN = 20.0  # pu of reactive power for each pu of frequency
_QUIET_PU = 0.005
RESTING_LEVEL = _QUIET_PU / 8  # a fault and its clearing give a few swings too
ISLAND_LEVEL = 0.2
_JOLT_PU = 0.1
_SMOOTHING_S = 0.01
_WASHOUT_S = 0.06
_SHORTEST_SWING_S, _LONGEST_SWING_S = 0.04, 0.35


@kernel
def probe(state: SolverState, code: GridCodeState, meter: TripMeter, v: Real, is_on: Real) -> Real:
    """Return the reactive power to add, and count the swings in `level`."""
    dt = state.step_s
    code.speed += dt * (1 / _SMOOTHING_S) * (meter.speed - code.speed)
    # Washed out twice, so that a steady ramp of frequency leaves nothing either.
    code.trend += dt * (1 / _WASHOUT_S) * (code.speed - code.trend)
    code.drift += dt * (1 / _WASHOUT_S) * (code.speed - code.trend - code.drift)
    push = code.probe_gain * is_on * (code.trend + code.drift - code.speed)

    limit = larger(code.level, _QUIET_PU)
    side = where(push > 0.5 * limit, 1.0, where(push < -0.5 * limit, -1.0, code.side))
    side = where(code.since_swing_s > _SHORTEST_SWING_S, side, code.side)
    has_swung = (side - code.side) * (side - code.side) > 0.0
    code.since_swing_s = where(has_swung, 0.0, code.since_swing_s + dt)
    # Faults and reclosures in a row swing the frequency too, but each also drops the voltage.
    jolt = v - code.recent_v
    code.recent_v += dt * (1 / _WASHOUT_S) * jolt
    is_resting = larger(code.since_swing_s - _LONGEST_SWING_S, -jolt - _JOLT_PU) > 0.0
    code.level = where(is_resting, RESTING_LEVEL, where(has_swung, 2.0 * code.level, code.level))
    code.side = where(is_resting, 0.0, side)
    return clip(push, -limit, limit)
