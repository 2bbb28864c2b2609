"""Forging whole samples: the waves are changed, and V, P, Q and f follow as a sensor gives them.

A forger is one array of numbers: its moves, what it knows of the sensor, and its memory. The same
kernels run it in the solver, on a link to hardware and on stored streams.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from ...components.sensor.measuring import levels
from ...core.arrays import Floats
from ...core.errors import InputError
from ...core.signals import CHANNEL_COUNT, COLUMNS
from ...network.modes import PEAK_PER_RMS, space_vector, three_wire, to_modes, to_phases
from ...simd.noise import gaussian
from ...simd.values import Triple, kernel, parts, phasor, rare_kernel, triple

HIGHEST_ORDER = 4
_ORDERS = range(-HIGHEST_ORDER, HIGHEST_ORDER + 1)
MOVES = (
    *("v_gain_pu", "i_gain_pu", "replay_s", "noise_pu"),
    *("v_turn_deg", "i_turn_deg", "shift_hz", "p_pu", "q_pu"),
    *(f"{wave}_h{n}_{part}_pu" for wave in "vi" for n in _ORDERS for part in ("re", "im")),
)
_V_GAIN, _I_GAIN, _REPLAY, _NOISE, _V_TURN, _I_TURN, _SHIFT, _P, _Q, _V_RIPPLE = range(10)
_I_RIPPLE = _V_RIPPLE + 2 * len(_ORDERS)
KNOWN = len(MOVES)  # where `known_numbers` begin
_RATE, _CYCLE, _STEP_ANGLE, _HAS_THREE_PHASES, _SCALES = range(KNOWN, KNOWN + 5)
# The next sample, the replay's age, length and lag, the angle that `shift_hz` has added, and the
# voltage that the last sample was forged from. Then comes a ring: the last cycle's changes of the
# voltage, over that voltage. Last, if there is room, comes the stretch that is replayed.
MEMORY = _SCALES + CHANNEL_COUNT
_NEXT, _AGE, _LENGTH, _LAG, _ANGLE, _LAST_V, _, _RING_SUM, _, _RING = range(MEMORY, MEMORY + 10)
_VA, _IA, _V_RMS, _POWER, _REACTIVE, _FREQUENCY = (
    COLUMNS[name] for name in ("va_v", "ia_a", "v_v", "p_w", "q_var", "f_hz")
)
_DEAD_PU = 0.05


def move_number(name: str, has_three_phases: bool = True) -> int:
    """Return a move's place among a forger's numbers."""
    if MOVES.index(name) >= _V_TURN and not has_three_phases:
        raise InputError(f"{name} needs a sensor on three phases")
    return MOVES.index(name)


def _cycle(rate_hz: float, f_hz: float) -> int:
    return max(round(rate_hz / f_hz), 1)


def forger_size(rate_hz: float, f_hz: float) -> int:
    """Return how many numbers a forger needs, if it keeps no copy of what it replays."""
    return _RING + 2 * _cycle(rate_hz, f_hz)


def known_numbers(
    rate_hz: float, f_hz: float, full_scale: ArrayLike, has_three_phases: bool
) -> Floats:
    """Return what a forger knows of its sensor, given the full scales over (..., column)."""
    known = np.empty((*np.shape(full_scale)[:-1], MEMORY - KNOWN))
    known[..., :4] = rate_hz, _cycle(rate_hz, f_hz), math.tau * f_hz / rate_hz, has_three_phases
    known[..., 4:] = full_scale
    return known


@kernel
def _complex_at(own: Floats, at: int) -> complex:
    return complex(own[at], own[at + 1])


@kernel
def _put(own: Floats, at: int, value: complex) -> None:
    own[at], own[at + 1] = value.real, value.imag


@kernel
def _turn(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))


@kernel
def _modes(row: Floats, first: int) -> Triple:
    return to_modes(triple(float(row[first]), float(row[first + 1]), float(row[first + 2])))


@kernel
def _vector(row: Floats, first: int) -> complex:
    alpha, beta = parts(space_vector(_modes(row, first)))
    return complex(alpha, beta)


@rare_kernel
def wanted_lag(own: Floats, received: Floats, at: int, k: int) -> int:
    """Begin sample k, which is row `at`, and return how old a sent sample `forge` needs there.

    With zero, the row is to stay as it is.
    """
    if own[_NEXT] != k:  # it was left out in between, so its memory is of no use
        for n in range(MEMORY, _RING + 2 * int(own[_CYCLE])):
            own[n] = 0.0
        _put(own, _LAST_V, _vector(received[max(at - 1, 0)], _VA))
    age = int(own[_AGE])
    length = int(max(min(np.rint(own[_REPLAY] * own[_RATE]), k - age), 0))
    own[_NEXT], own[_LENGTH], own[_AGE] = k + 1, length, age + 1 if length else 0
    has_copy = age >= length and len(own) > _RING + 2 * int(own[_CYCLE])
    return length * (1 + age // length) if length and not has_copy else 0


@kernel
def _replay(own: Floats, row: Floats) -> None:
    """Keep or play the replayed stretch, and let the frequency meter feel a splice."""
    age, length, cycle = int(own[_AGE]) - 1, int(own[_LENGTH]), int(own[_CYCLE])
    if length and len(own) > _RING + 2 * cycle:
        kept = _RING + 2 * cycle + age % length * CHANNEL_COUNT
        for c in range(CHANNEL_COUNT):
            own[kept + c] = row[c] = row[c] if age < length else own[kept + c]
    lag, v = length * (1 + age // length) if length else 0, _vector(row, _VA)
    unbroken = _complex_at(own, _LAST_V) * _turn(own[_STEP_ANGLE])
    if lag != own[_LAG] and abs(v) > _DEAD_PU * own[_SCALES + _VA] and math.isfinite(unbroken.real):
        for at in range(_RING, _RING + 2 * cycle, 2):
            _put(own, at, (1 + _complex_at(own, at)) * unbroken / v - 1)
        _put(own, _RING_SUM, (cycle + _complex_at(own, _RING_SUM)) * unbroken / v - cycle)
    own[_LAG] = lag
    _put(own, _LAST_V, v)


@rare_kernel
def _ripple(own: Floats, first: int, unit: complex) -> complex:
    """Return the sum of each order's amplitude times that power of the unit vector."""
    total, power = _complex_at(own, first + 2 * HIGHEST_ORDER), 1 + 0j
    for n in range(1, HIGHEST_ORDER + 1):
        power *= unit
        total += _complex_at(own, first + 2 * (HIGHEST_ORDER + n)) * power
        total += _complex_at(own, first + 2 * (HIGHEST_ORDER - n)) * power.conjugate()
    return total / PEAK_PER_RMS


@rare_kernel
def _change_waves(row: Floats, first: int, gain: float, added: complex) -> None:
    more = parts(to_phases(three_wire(phasor(added.real, added.imag))))
    for phase in range(3):
        row[first + phase] += gain * row[first + phase] + more[phase]


@rare_kernel
def _add_noise(own: Floats, row: Floats, k: int, key: int, columns: int) -> None:
    for c in range(columns if own[_NOISE] else 0):
        row[c] += own[_NOISE] * own[_SCALES + c] * gaussian(key, k * CHANNEL_COUNT + c)


@kernel
def _meter_change(own: Floats, k: int, change: complex) -> float:
    """Return what a meter that sums the last cycle's phasors reads more, in Hz."""
    cycle = int(own[_CYCLE])
    at, before = _RING + 2 * (k % cycle), _complex_at(own, _RING_SUM)
    after = before + (change - _complex_at(own, at))
    _put(own, at, change)
    _put(own, _RING_SUM, after)
    turn = (cycle + after) * (cycle + before).conjugate()
    angle: float = math.atan2(turn.imag, turn.real) if after != before else 0.0
    return angle * float(own[_RATE]) / math.tau


@kernel
def _forge_three_phases(own: Floats, row: Floats, k: int, key: int) -> None:
    v, i = _vector(row, _VA), _vector(row, _IA)
    has_currents = math.isfinite(i.real)  # a link from outside may carry none
    old = levels(_modes(row, _VA), _modes(row, _IA))
    own[_ANGLE] += math.tau * own[_SHIFT] / own[_RATE]
    v_turn = _turn(own[_ANGLE] + math.radians(own[_V_TURN]))
    i_turn = _turn(own[_ANGLE] + math.radians(own[_I_TURN]))
    dv, di = v * (v_turn - 1) * (1 + own[_V_GAIN]), i * (i_turn - 1) * (1 + own[_I_GAIN])
    dead_v, shown = _DEAD_PU * own[_SCALES + _VA], v * v_turn * (1 + own[_V_GAIN])
    if abs(shown) > dead_v:
        power = complex(own[_P] * own[_SCALES + _POWER], own[_Q] * own[_SCALES + _REACTIVE])
        dv += _ripple(own, _V_RIPPLE, shown / abs(shown)) * own[_SCALES + _VA]
        di += _ripple(own, _I_RIPPLE, shown / abs(shown)) * own[_SCALES + _IA]
        di += (power / shown).conjugate()
    _change_waves(row, _VA, own[_V_GAIN], dv)
    _change_waves(row, _IA, own[_I_GAIN], di)
    _add_noise(own, row, k, key, _V_RMS)
    change = parts(levels(_modes(row, _VA), _modes(row, _IA)) - old)
    for level in range(3 if has_currents else 1):
        row[_V_RMS + level] += change[level]
    row[_FREQUENCY] += _meter_change(own, k, (_vector(row, _VA) - v) / v if abs(v) > dead_v else 0j)


@rare_kernel
def forge(own: Floats, row: Floats, k: int, key: int) -> None:
    """Make a forger's moves on sample k, after `wanted_lag`. With none, it stays as it is."""
    _replay(own, row)
    if own[_HAS_THREE_PHASES] and math.isfinite(_vector(row, _VA).real):
        _forge_three_phases(own, row, k, key)
        return
    for c in (_VA, _VA + 1, _VA + 2, _V_RMS, _POWER, _REACTIVE):
        row[c] *= 1 + own[_V_GAIN]
    for c in (_IA, _IA + 1, _IA + 2, _POWER, _REACTIVE):
        row[c] *= 1 + own[_I_GAIN]
    _add_noise(own, row, k, key, CHANNEL_COUNT)
