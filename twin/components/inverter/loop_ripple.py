"""The ripple that repeats in a law and its current loop, under an unbalanced voltage."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array
from ...network.phasors import detuned
from .controls.current_loop import DIRECT_FEED_FORWARD, CurrentLoopState
from .controls.law import VOLTAGE_FILTER_S, ControlLaw, OperatingPoint
from .controls.ripple import Ripples, conjugated, lagged, pair, summed
from .sizing import Sizes
from .state import InverterState

# Three unknowns come first: the current's two parts, and the rotor's swing. Then the two causes.
_CURRENT, _SWING, _VOLTAGE = (np.eye(5)[rows, :, None, None] for rows in ([0, 1], [2, 2], [3, 4]))


class Response(NamedTuple):
    """Ripples in pu, for each pu of the two parts of the ripple in the filter's voltage.

    In the stationary frame, those parts are the negative sequence and a third harmonic.
    """

    rotor: Array
    current: Array  # of the bridge
    fields: dict[Any, Array]  # as a step finds them


def response_of(
    law: type[ControlLaw], point: OperatingPoint, sizes: Sizes, rows: list[int]
) -> Response:
    """Follow `driving` and `track_current` for one step, and solve for what then repeats."""
    step_s, base_ohm = point.step_s, sizes.base_ohm[:, rows]
    angle, rotor = math.tau * point.f_hz * step_s, law.start(point)[InverterState.rotor]
    turn = np.exp(1j * angle * (1 + point.speed))
    x_step, z = sizes.l_per_step[:, rows] / base_ohm, turn**-2
    r_step = sizes.r_ohm[:, rows] / base_ohm + x_step
    z_filter, y_capacitor = r_step - x_step / turn, sizes.y_capacitor[:, rows] * base_ohm
    mean_v, mean_i = point.v / rotor, point.i / rotor
    mean_out = mean_i - y_capacitor * mean_v
    mean_bus = mean_v - point.z_transformer * mean_out

    def as_seen(ripple: Array, mean: Array) -> Array:
        return np.asarray(ripple - pair(1j * mean) * _SWING)

    i_out = _CURRENT - detuned(y_capacitor, np.reshape([1, 3], (2, 1, 1, 1))).conj() * _VOLTAGE
    v_bus = _VOLTAGE - pair(point.z_transformer) * i_out
    power = pair(mean_out.conj()) * v_bus + pair(mean_bus) * conjugated(i_out)
    v, i = as_seen(_VOLTAGE, mean_v), as_seen(_CURRENT, mean_i)
    v_slow = lagged(v, step_s / VOLTAGE_FILTER_S, z)
    fed = Ripples(v, v_slow, as_seen(v_bus, mean_bus), power, np.sign(mean_bus), z)
    wanted, speed, fields = law.react(point, fed)

    push = step_s * point.setting("current_bandwidth_per_s") * x_step * (wanted - i)
    integral = summed(step_s * point.setting("current_corner_per_s") * push, z)
    push = push + integral + (1 - DIRECT_FEED_FORWARD) * (v_slow - v)
    given = v + pair(z_filter) * i + push + pair(1j * (mean_v + z_filter * mean_i)) * z * _SWING
    needed = z * _VOLTAGE + (r_step * z - pair(x_step / turn)) * _CURRENT
    misses = np.concatenate([given - needed, (angle * speed - (z - 1) * _SWING)[:1]])
    matrix = np.moveaxis(misses, (0, 1), (-2, -1))
    unknowns = np.moveaxis(np.linalg.solve(matrix[..., :3], -matrix[..., 3:]), (-2, -1), (0, 1))
    ripples = {
        **fields,
        InverterState.rotor: pair(1j * rotor) * _SWING,
        InverterState.v_slow: v_slow / z,
        InverterState.power_pu: power,
        CurrentLoopState.i_wanted: wanted / z,
        CurrentLoopState.integral: integral / z,
    }
    solved = {key: (x[:, :3, None] * unknowns).sum(axis=1) + x[:, 3:] for key, x in ripples.items()}
    return Response(rotor, unknowns[:2], solved)
