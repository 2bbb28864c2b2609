"""Whether a sensor's stream has been tampered with, judged sample by sample without a model.

A sensor's RMS voltage, powers and frequency follow from its waves, so each is worked out again and
the difference is tested against the noise. Noise never stands still or repeats, so a stream that
does is frozen or replayed. Those differences are nothing but noise, so they also give away a replay
that fresh noise covers: they correlate with their own past, in an echo.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...twin.core.signals import CHANNEL_COUNT, COLUMNS
from ...twin.simd.jit import inlined, lean

VA, VB, VC, IA, IB, IC = (COLUMNS[x] for x in ("va_v", "vb_v", "vc_v", "ia_a", "ib_a", "ic_a"))
V, P, Q, F = (COLUMNS[x] for x in ("v_v", "p_w", "q_var", "f_hz"))
# A further row of the ring holds the sum of a sample's squared residuals, in deviations.
MISFIT = CHANNEL_COUNT
# A sample's marks have bit c set if column c is stale, and bit MISSING + c if it is no number.
MISSING = CHANNEL_COUNT
ECHOED = 1 << (MISSING + CHANNEL_COUNT)  # it is part of a long echo

# Each residual is a CUSUM test of unit variance against _WIDER times that deviation.
_WIDER = 2.5
_MOST_A_SAMPLE = 6.0
PRIOR_LOG_ODDS = 25.0  # honest noise gets this far once in exp(25) samples, or more rarely
CERTAIN = 12.0
_DEAD_PU = 0.15
_LARGEST = 1e12  # beyond it a value is no measurement, and overflows features
_TESTS = 6  # of V, P, Q, the frequency, waves that come again, and echoes
_BUCKETS, _SLOTS_A_BUCKET = 512, 8
_REPEAT_MISFIT = 100.0
_PRINTS, _PRINT_STRIDE, _PRINT_LENGTH = 512, 16, 32
_REPLAY_HOLD = 4 * _PRINT_STRIDE
_ECHO_SAMPLES, _SIGN_BITS, _SHORTEST_ECHO, _LONG_ECHO = 8192, 12, 8, 48
_STEPS_A_DEVIATION, _VOID = 16, -128  # of a stored residual
_MOST_DEVIATIONS, _MOST_MEAN_SQUARE, _MEAN_SAMPLES = 5.0, 3.5, 16
_FAINT, _CLOSE = 0.6, 0.995  # an echo's correlation under as much fresh noise as old, and none
_CLOSE_GAIN = 2.0  # of a sample that is all but a copy
_ECHO_TRUST = 0.8  # since the residuals share the voltages' noise
_ECHO_LAGS = math.log(_ECHO_SAMPLES)  # the prior odds are spread over them
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)

RULES = np.dtype(
    [
        ("variance", "f8", CHANNEL_COUNT),  # of honest error; NaN where the column is not measured
        ("is_noisy", "u1", CHANNEL_COUNT),
        ("longest_hold", "i8", CHANNEL_COUNT),  # equal samples in a row that are still honest
        ("level", "f8", CHANNEL_COUNT),  # full scale
        ("noise_share", "f8"),  # of `variance`; zero if some of it may come again
        ("is_dc", "?"),
        ("never_repeats", "?"),  # whether noise makes each sample of the waves unique
        ("is_lossy", "?"),
        ("f_hz", "f8"),
        ("per_cycle", "f8"),
        ("cycle", "f8"),  # samples in a nominal cycle; zero if the phase cannot be followed
        ("turn", "c16"),  # of the nominal frame in one sample, backwards
    ],
    align=True,
)
MEMORY = np.dtype(
    [
        ("sums", "f8", _TESTS),
        ("waves", "u4", _BUCKETS * _SLOTS_A_BUCKET),
        ("newest", "f8", CHANNEL_COUNT),
        ("last", "f8", CHANNEL_COUNT),
        ("held", "i8", CHANNEL_COUNT),
        ("changes", "i8", CHANNEL_COUNT),
        ("replayed", "i8", CHANNEL_COUNT),  # samples for which a match still counts
        ("print", "u8", CHANNEL_COUNT),
        ("prints", "u8", (CHANNEL_COUNT, _PRINTS)),
        ("hints", "u1", (CHANNEL_COUNT, _PRINTS)),  # a byte of each, which stays in the cache
        ("residuals", "f8", 3),  # of the newest sample, in deviations
        ("means", "f8", 3),
        ("mean_square", "f8"),
        ("echoes", "i1", (_ECHO_SAMPLES, 3)),  # a ring of residuals
        ("signs", "i8"),  # of the newest ones
        ("signs_seen", "u2", 1 << _SIGN_BITS),  # where in the ring each pattern last was
        ("echo_lag", "i8"),
        ("echo_odds", "f8"),
        ("echo_age", "i8"),
        ("unbroken", "i8"),  # samples since the last gap in the voltages
        ("since_dead", "i8"),  # samples
        ("cycle_sum", "c16"),
        ("phasor", "c16"),
        ("rotor", "c16"),  # of the frame that turns at the nominal frequency; zero at first
    ],
    align=True,
)


@inlined
def derived(va: Any, vb: Any, vc: Any, ia: Any, ib: Any, ic: Any) -> tuple[Any, Any, Any]:
    """Return the line-to-line RMS voltage and the two powers at each instant."""
    ab, bc, ca = va - vb, vb - vc, vc - va
    q = (bc * ia + ca * ib + ab * ic) / np.sqrt(3)
    return np.sqrt((ab**2 + bc**2 + ca**2) / 3), va * ia + vb * ib + vc * ic, q


@inlined
def _weigh(memory: Any, test: int, residual: float, variance: float) -> float:
    """Add a residual to its test, and return its square in deviations."""
    if not (math.isfinite(residual) and variance > 0):
        return 0.0
    misfit = residual**2 / variance
    if test < len(memory.residuals):
        memory.residuals[test] = math.copysign(math.sqrt(misfit), residual)
    gain = 0.5 * misfit * (1 - _WIDER**-2) - math.log(_WIDER)
    total = memory.sums[test] + min(gain, _MOST_A_SAMPLE)
    memory.sums[test] = min(max(total, 0.0), PRIOR_LOG_ODDS + CERTAIN)
    return misfit


@inlined
def _cross_check(rules: Any, memory: Any, x: Any) -> float:
    var_v, var_i = rules.variance[VA], rules.variance[IA]
    if rules.is_dc:
        spread = var_v * x[IA] ** 2 + var_i * x[VA] ** 2
        return _weigh(memory, 1, x[P] - x[VA] * x[IA], rules.variance[P] + spread)
    v, p, q = derived(x[VA], x[VB], x[VC], x[IA], x[IB], x[IC])
    misfit = _weigh(memory, 0, x[V] - v, rules.variance[V] + var_v)
    spread = var_v * (x[IA] ** 2 + x[IB] ** 2 + x[IC] ** 2)
    spread += var_i * (x[VA] ** 2 + x[VB] ** 2 + x[VC] ** 2)
    misfit += _weigh(memory, 1, x[P] - p, rules.variance[P] + spread)
    return misfit + _weigh(memory, 2, x[Q] - q, rules.variance[Q] + spread)


@inlined
def _squared(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@inlined
def _check_phase(rules: Any, memory: Any, past: Any, x: Any, k: int) -> None:
    """Compare the reported frequency with the turning of the voltages over the last cycle."""
    v = complex((2 * x[VA] - x[VB] - x[VC]) / math.sqrt(6), (x[VB] - x[VC]) / math.sqrt(2))
    if not math.isfinite(v.real):
        memory.unbroken, memory.cycle_sum, past[:] = 0, 0, 0
        return
    rotor = memory.rotor * rules.turn if memory.rotor else 1 + 0j
    memory.rotor = rotor * (1.5 - 0.5 * _squared(rotor))
    v *= rotor
    older, newer = k % len(past), (k + 1) % len(past)
    leaving = past[newer] + (rules.cycle % 1) * (past[older] - past[newer])
    before, previous = memory.cycle_sum * (1 / rules.cycle), memory.phasor
    past[older], memory.phasor = v, v
    memory.cycle_sum += v - leaving
    memory.unbroken += 1
    turn = memory.cycle_sum * (1 / rules.cycle) * before.conjugate()
    if memory.unbroken <= len(past) + 1 or turn.real < (0.3 * rules.level[VA]) ** 2:
        memory.sums[3] *= 0.9
        return
    per_radian = rules.f_hz / math.tau
    deviation = math.atan2(turn.imag, turn.real) * rules.cycle * per_radian
    variance = rules.variance[F] + 2 * per_radian**2 * rules.variance[VA] / turn.real
    if abs(deviation) < 0.45 * rules.f_hz:  # beyond it a meter saturates
        _weigh(memory, 3, x[F] - rules.f_hz - deviation, variance)
    # A splice of half a cycle turns no phasor: it reverses a steady wave between two samples.
    size = math.sqrt(_squared(before))
    near = 0.03 * size + 4 * math.sqrt(rules.variance[VA])
    if _squared(v + before) < (near + 0.1 * size) ** 2 and _squared(previous - before) < near**2:
        memory.sums[3] = PRIOR_LOG_ODDS + CERTAIN


@inlined
def _mixed(bits: np.uint64) -> np.uint64:
    mixed = (bits ^ (bits >> np.uint64(31))) * _GOLDEN
    mixed = (mixed ^ (mixed >> np.uint64(29))) * _GOLDEN
    return mixed ^ (mixed >> np.uint64(32))


@inlined
def _check_repeat(memory: Any, x: Any, bits: Any) -> float:
    """Look up a hash of this one sample's waves among those seen before."""
    mark = np.uint64(0)
    for c in range(V):
        mark = _mixed(mark + bits[c])
    first, tag = np.int64(mark >> np.uint64(32)) % _BUCKETS * _SLOTS_A_BUCKET, np.uint32(mark)
    repeats, moving = 0.0, tag
    for slot in range(first, first + _SLOTS_A_BUCKET):  # the oldest drops out at the end
        moving, memory.waves[slot] = memory.waves[slot], moving
        if moving == tag:
            repeats = 1.0 if math.isfinite(x[VA]) else 0.0
            break
    return _weigh(memory, 4, repeats, 1 / _REPEAT_MISFIT)


@inlined
def _is_replayed(memory: Any, c: int, bits: np.uint64) -> bool:
    """Look up a hash of a column's last 32 values among those seen before."""
    mark = memory.print[c] = (memory.print[c] << np.uint64(2)) + _mixed(bits)
    memory.changes[c] += 1
    slot = (mark >> np.uint64(40)) % np.uint64(_PRINTS)
    hint = np.uint8(mark >> np.uint64(32))
    is_known: bool = memory.hints[c, slot] == hint and memory.prints[c, slot] == mark
    if memory.changes[c] >= _PRINT_LENGTH and memory.changes[c] % _PRINT_STRIDE == 0:
        memory.hints[c, slot], memory.prints[c, slot] = hint, mark
    return is_known


@inlined
def _store_residuals(rules: Any, memory: Any, at: int) -> bool:
    """Keep the residuals less their mean, and say whether they are still like the stated noise."""
    squares, count = 0.0, 0
    for n in range(3):
        x = memory.residuals[n] / math.sqrt(rules.noise_share) - memory.means[n]
        memory.residuals[n], memory.echoes[at, n] = np.nan, _VOID
        if math.isfinite(x):
            x = min(max(x, -_MOST_DEVIATIONS), _MOST_DEVIATIONS)
            memory.means[n] += x / _MEAN_SAMPLES
            squares, count = squares + x * x, count + 1
            memory.signs = (memory.signs << 1 | (x > 0)) & ((1 << _SIGN_BITS) - 1)
            if abs(x) < _MOST_DEVIATIONS:
                memory.echoes[at, n] = round(x * _STEPS_A_DEVIATION)
    if count:
        memory.mean_square += (squares / count - memory.mean_square) / (2 * _MEAN_SAMPLES)
    is_noise: bool = count > 0 and memory.mean_square < _MOST_MEAN_SQUARE
    return is_noise


@inlined
def _correlated_odds(count: int, squares: float, product: float, rho: float) -> float:
    """Return the log-odds that pairs of unit normal numbers have this correlation, and not none."""
    share = 1 - rho * rho
    return (rho * product - 0.5 * rho * rho * squares) / share - 0.5 * count * math.log(share)


@inlined
def _echo_gain(memory: Any, k: int, lag: int) -> float:
    count, squares, product = 0, 0.0, 0.0
    for n in range(3):
        now = float(memory.echoes[k % _ECHO_SAMPLES, n])
        then = float(memory.echoes[(k - lag) % _ECHO_SAMPLES, n])
        if now != _VOID and then != _VOID:
            count, squares, product = count + 1, squares + now**2 + then**2, product + now * then
    per_variance = 1 / (_STEPS_A_DEVIATION**2 * max(memory.mean_square, 1.0))
    squares, product = squares * per_variance, product * per_variance
    faint = _correlated_odds(count, squares, product, _FAINT) + math.log(0.9)
    close = _correlated_odds(count, squares, product, _CLOSE) + math.log(0.1)
    return _ECHO_TRUST * max(faint, close)


@inlined
def _check_echo(rules: Any, memory: Any, k: int) -> float:
    """Follow the likeliest lag with a CUSUM test, and return the sample's misfit.

    The lag to try is that at which the last few residuals' signs were last seen, which costs far
    less than to correlate at every lag.
    """
    at = k % _ECHO_SAMPLES
    is_noise, gain = _store_residuals(rules, memory, at), -1.0
    lag = int(at - np.int64(memory.signs_seen[memory.signs])) % _ECHO_SAMPLES
    memory.signs_seen[memory.signs] = at
    if is_noise and memory.echo_odds > 0:
        gain = _echo_gain(memory, k, memory.echo_lag)
    is_sure = memory.echo_odds > PRIOR_LOG_ODDS + _ECHO_LAGS
    memory.echo_odds = min(memory.echo_odds + gain, PRIOR_LOG_ODDS + _ECHO_LAGS + CERTAIN)
    if is_noise and _SHORTEST_ECHO <= lag <= k - _SHORTEST_ECHO and lag != memory.echo_lag:
        odds = 0.0
        for then in range(k - _SHORTEST_ECHO + 1, k + 1):
            if odds >= 0:  # most are chance, and fail at once
                odds += _echo_gain(memory, then, lag)
        if odds > memory.echo_odds or (odds > PRIOR_LOG_ODDS and gain < 0):
            memory.echo_lag, memory.echo_odds = lag, odds
    if memory.echo_odds <= 0:
        memory.echo_lag, memory.echo_odds = 0, 0.0
    # A false gain leaves residuals that repeat with each cycle, though the samples are fresh.
    is_lie = max(memory.sums[0], memory.sums[1], memory.sums[2]) > 0.5 * PRIOR_LOG_ODDS
    memory.echo_age = memory.echo_age + 1 if is_sure and not is_lie else 0
    memory.sums[5] = max(memory.echo_odds - _ECHO_LAGS, 0.0)
    return _REPEAT_MISFIT if is_sure and gain > _CLOSE_GAIN else 0.0


@inlined
def _is_held(rules: Any, memory: Any, x: Any) -> bool:
    changed = 0
    for c in range(CHANNEL_COUNT):
        changed += rules.level[c] > 0 and x[c] != memory.last[c]
    return changed == 0


@inlined
def _marks(rules: Any, memory: Any, x: Any, bits: Any) -> int:
    marks = 0
    for c in range(CHANNEL_COUNT):
        if not math.isfinite(x[c]):
            marks |= 1 << (MISSING + c)
        memory.held[c] = memory.held[c] + 1 if x[c] == memory.last[c] else 0
        memory.last[c] = x[c]
        if rules.is_noisy[c] and math.isfinite(x[c]):
            memory.replayed[c] -= 1
            if not memory.held[c] and _is_replayed(memory, c, bits[c]):
                memory.replayed[c] = _REPLAY_HOLD
            if memory.replayed[c] > 0 or memory.held[c] > rules.longest_hold[c]:
                marks |= 1 << c
    if not rules.is_dc:
        for a in (VA, IA):  # without noise, three phases still cannot stand still unless dead
            held = min(memory.held[a], memory.held[a + 1], memory.held[a + 2])
            size = abs(x[a] - x[a + 1]) + abs(x[a + 1] - x[a + 2])
            if held > rules.longest_hold[a] and size > 0.05 * rules.level[a]:
                marks |= 7 << a
        if x[F] == 0 and rules.variance[F] > 0:  # no meter reads this, even on a dead bus
            marks |= 1 << F
            for c in range(CHANNEL_COUNT):
                marks |= (x[c] == 0) << c
    return marks


@inlined
def _has_no_frequency(rules: Any, memory: Any, x: Any) -> bool:
    """Tell a dead bus, which honestly has none, from a lost value."""
    is_dead = abs(x[V]) < _DEAD_PU * rules.level[V]
    memory.since_dead = 0 if is_dead else memory.since_dead + 1
    is_absent: bool = rules.level[F] > 0 and math.isnan(x[F]) and math.isfinite(x[V])
    return is_absent and memory.since_dead <= rules.per_cycle + 1


@lean
def take_samples(
    all_rules: NDArray[Any],
    memories: NDArray[Any],
    past: NDArray[np.complex128],
    new: NDArray[np.float64],
    new_end: NDArray[np.int64],
    counts: NDArray[np.int64],
    goals: NDArray[np.int64],
    samples: NDArray[np.float32],
    marks: NDArray[np.int32],
    log_odds: NDArray[np.float32],
) -> None:
    """Check each lane's samples from `counts` up to `goals`, and file them in the rings.

    `new` is over (lane, sample, column), and ends just before sample `new_end`.
    """
    for lane in range(len(counts)):
        rules, memory = all_rules[lane], memories[lane]
        x, bits = memory.newest, memory.newest.view(np.uint64)
        for k in range(counts[lane], goals[lane]):
            at = k % marks.shape[1]
            for c in range(CHANNEL_COUNT):
                value = new[lane, new.shape[1] - new_end[lane] + k, c]
                x[c] = value if rules.level[c] > 0 and abs(value) < _LARGEST else np.nan
                samples[lane, c, at] = x[c]
            is_dead = _has_no_frequency(rules, memory, x)
            if is_dead:  # models are given the nominal one
                samples[lane, F, at] = rules.f_hz
            misfit = 0.0
            if not (rules.is_lossy and _is_held(rules, memory, x)):  # or its noise counts twice
                misfit = _cross_check(rules, memory, x)
            if rules.never_repeats:
                misfit += _check_repeat(memory, x, bits)
            if rules.noise_share:
                misfit += _check_echo(rules, memory, k)
            samples[lane, MISFIT, at] = min(misfit, _REPEAT_MISFIT)
            if rules.cycle:
                _check_phase(rules, memory, past[lane], x, k)
            marks[lane, at] = _marks(rules, memory, x, bits) & ~(int(is_dead) << (MISSING + F))
            marks[lane, at] |= ECHOED * (memory.echo_age > _LONG_ECHO)
            worst = 0.0
            for test in range(_TESTS):
                worst = max(worst, memory.sums[test])
            log_odds[lane, at] = worst - PRIOR_LOG_ODDS
        counts[lane] = max(counts[lane], goals[lane])
