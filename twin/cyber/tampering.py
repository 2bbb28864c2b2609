"""What each attack does to one sample, live or in a stored window. It sees only the past."""

import math

import numpy as np
from numpy.typing import NDArray

from ..simd.noise import gaussian, uniform
from ..simd.values import conjugate, kernel, norm_squared, parts, triple
from ..solver.modes import space_vector, three_wire, to_modes, to_phases
from ..solver.state import Sensor

ADD, ADD_NOISE, WRITE, REPEAT, SCALE, RAMP, CLIP, DROP, DELAY, PLAY = range(10)
Samples = NDArray[np.float64]


@kernel
def source_of(k: int, first: int, kind: int, size: float) -> int:
    """Return what DELAY and PLAY deliver at sample k: a sample as sent, or a place in a wave.

    A delayed stream first stalls, as a real one does.
    """
    return max(k - int(size), first - 1, 0) if kind == DELAY else (k - first) % int(size)


@kernel
def tamper(
    signal: Samples, at: int, k: int, first: int, kind: int, size: float, key: int, source: float
) -> None:
    """Change signal[at], which is the run's kth sample, under an attack that began at `first`."""
    if kind == ADD:
        signal[at] += size
    elif kind == ADD_NOISE:
        signal[at] += size * gaussian(key, k)
    elif kind == WRITE:
        signal[at] = size
    elif kind == REPEAT:
        signal[at] = signal[at - min(int(size), k)]
    elif kind == SCALE:
        signal[at] *= size
    elif kind == RAMP:
        signal[at] += size * (k - first)
    elif kind == CLIP:  # the sign of `size` picks the half-wave
        signal[at] *= 1 - abs(size) if signal[at] * size > 0 else 1.0
    elif kind == DROP:
        signal[at] = signal[at - min(1, k)] if uniform(key, k) < size else signal[at]
    else:
        signal[at] = source


@kernel
def forge_state(sensor: Sensor, row: Samples) -> None:
    """Make a row of samples show another voltage and current, in waves and derived values."""
    v = space_vector(to_modes(triple(row[0], row[1], row[2])))
    i = space_vector(to_modes(triple(row[3], row[4], row[5])))
    dv, di = v * sensor.forged_gain, v * sensor.forged_admittance
    dp, dq = parts((v + dv) * conjugate(i + di) - v * conjugate(i))
    (va, vb, vc), (ia, ib, ic) = parts(to_phases(three_wire(dv))), parts(to_phases(three_wire(di)))
    size = math.sqrt(norm_squared(v + dv)) - math.sqrt(norm_squared(v))
    for column, change in enumerate((va, vb, vc, ia, ib, ic, size, dp, dq)):
        row[column] += change
