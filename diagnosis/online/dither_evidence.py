"""Whether the watermark's dither is in a sensor's samples, weighed block by block.

A block is a cycle's mean of V, P, Q and f. Each of these is followed by two Kalman filters of a
level and its slope: one with the predicted dither taken out, and one with it left in. Both mix
many sizes of disturbance, so a load step surprises them alike and is evidence for neither. The
evidence is how much likelier the second finds the block than the first.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import float64, from_dtype, int32, int64, void

from ...twin.components.watermark import chip_sign
from ...twin.core.signals import CHANNEL_COUNT
from ...twin.simd.compiling import compile_cached
from ...twin.simd.jit import inlined
from .dither_response import POINTS_A_BLOCK
from .integrity import IA, VA, F, V, derived

# Variances are in that of a block's noise. The mixture's numbers were fitted on simulated runs.
QUIETEST, LOUDER = 0.018, 5.0  # the least disturbance of the slope, and each size over the last
_SIZES = 10
_ADDED_NOISE = (12.0, 150.0, 2000.0)  # which only a forged stream has
_MODES = _SIZES + len(_ADDED_NOISE)
_DISTURBANCE = np.append(QUIETEST * LOUDER ** np.arange(_SIZES), [QUIETEST] * len(_ADDED_NOISE))
_NOISE = np.append(np.ones(_SIZES), _ADDED_NOISE)
_LEVEL_SHARE = 1.6  # the level's disturbance, over the slope's
_UP, _DOWN, _JUMP = 0.02, 0.73, 0.002  # chances of a change of size, in a block
_INTO_NOISE, _WITHIN_NOISE, _OUT_OF_NOISE = 0.07, 0.01, 0.03
_MOST_A_CHANNEL = 7.0  # of evidence in a block, either way
_MOST_A_BLOCK = 6.0  # against the dither, so that one load step cannot raise the flag
_DROWNED = 3.9  # sizes above the dither's own, at which a block says nothing
_NORMAL_V_PU = (0.85, 1.15)  # outside it, inverters may be at their current limits
_RECOVERY_S = 0.3
# A block's roughness is the voltage's mean change from a block before, which noise alone keeps up.
_SMOTHERING_PU, _SMOTHERED_S = 0.06, 0.3
_HZ_A_ROUGHNESS = 5.0  # how far such noise may move a block's frequency
_KEPT_SAMPLES = 64
_PATIENCE_S = 3.0  # with blocks that say nothing, or an attacker could drown the dither for ever
WINDOW_S = 0.46
_WINDOW_ALARM, _LASTING_ALARM, _MOST_LASTING = 10.0, 25.0, 30.0
_FORGOTTEN_CHIPS, _MOST_BLOCKS = 128, 32
_RECENT_CHIPS = 4
_STALE = (1 << CHANNEL_COUNT) - 1
_LEVEL, _SLOPE, _LEVEL_VARIANCE, _COVARIANCE, _SLOPE_VARIANCE = range(5)

DITHER_RULES = np.dtype(
    [
        ("deviation", "f8", 4),  # of a block's noise; zero if the dither does not show there
        ("waves_share", "f8", 4),  # of a level, that is worked out from the waves
        ("own_size", "f8", 4),  # of the disturbance that the dither amounts to
        ("owed", "f8"),  # evidence against a block that neither shows the dither nor lacks it
        ("nominal_v", "f8"),
        ("calm_hz", "f8", 2),  # between these, no droop drives an inverter to its limit
        ("rate_hz", "f8"),
        ("block_s", "f8"),
        ("chip_s", "f8"),
        ("origin_s", "f8"),  # the time of sample 0, on the dither's clock
        ("size_pu", "f8"),  # of the chips that start from now on
        ("usual_pu", "f8"),  # that the rest is for
        ("keys", "i8", 2),
    ],
    align=True,
)
DITHER_MEMORY = np.dtype(
    [
        ("count", "i8"),  # of samples
        ("blocks", "i8"),
        ("next_chip", "i8"),
        ("chips", "f8", (_FORGOTTEN_CHIPS, 2)),
        ("areas", "f8", 4),
        ("lacks_waves", "u1", 4),
        ("has_begun", "u1", 4),
        ("filters", "f8", (4, 2, 5)),  # by channel, with the dither taken out and left in
        ("shares", "f8", (4, 2, _MODES)),
        ("window", "f8", _MOST_BLOCKS),
        ("lasting", "f8"),  # the CUSUM test
        ("log_odds", "f8"),
        ("upset_until_s", "f8"),
        ("volts", "f8", _KEPT_SAMPLES),  # the first of the last block
        ("filled", "i8"),
        ("changes_v", "f8"),  # of those, summed
        ("smooth_s", "f8"),  # when a block last was
        ("is_flagged", "?"),
    ],
    align=True,
)


@inlined
def _expect_modes(shares: Any, modes: int) -> None:
    """Take the shares of the modes one block on."""
    in_noise, below = shares[_SIZES:].sum(), 0.0
    stays = 1 - _INTO_NOISE * (modes > _SIZES)
    for j in range(_SIZES):
        moved = _UP * below + (_DOWN * shares[j + 1] if j + 1 < _SIZES else 0.0)
        below, kept = shares[j], 1 - _UP - _JUMP - _DOWN * (j > 0)
        shares[j] = (kept * below + moved + _JUMP * (1 - in_noise) / _SIZES) * stays
        shares[j] += in_noise * _OUT_OF_NOISE / _SIZES
    for j in range(_SIZES, modes):
        shares[j] *= 1 - _OUT_OF_NOISE - len(_ADDED_NOISE) * _WITHIN_NOISE
        shares[j] += in_noise * _WITHIN_NOISE + (1 - in_noise) * _INTO_NOISE / len(_ADDED_NOISE)


@inlined
def _follow(own: Any, shares: Any, modes: int, x: float, noise: float) -> tuple[float, float]:
    """Take a block into a filter, and return its log-likelihood and the disturbance's size.

    Each mode's estimate is merged into one at once (first-order generalised pseudo-Bayes).
    """
    _expect_modes(shares, modes)
    slope_variance, covariance = own[_SLOPE_VARIANCE], own[_COVARIANCE] + own[_SLOPE_VARIANCE]
    level_variance = own[_LEVEL_VARIANCE] + own[_COVARIANCE] + covariance
    error = x - own[_LEVEL] - own[_SLOPE]
    total = size = level_gain = slope_gain = of_level = of_both = of_slope = 0.0
    for j in range(modes):
        level, both = level_variance + _LEVEL_SHARE * _DISTURBANCE[j], covariance + _DISTURBANCE[j]
        spread = level + noise * _NOISE[j]
        surprise = error * error / spread
        share = shares[j] = shares[j] * math.exp(-0.5 * min(surprise, 200.0)) / math.sqrt(spread)
        total, size = total + share, size + share * j * (j < _SIZES)
        level_gain += share * level / spread
        slope_gain += share * both / spread
        of_level += share * (level + level * level / spread * (surprise - 1))
        of_both += share * (both + level * both / spread * (surprise - 1))
        of_slope += share * (_DISTURBANCE[j] + both * both / spread * (surprise - 1))
    shares /= total
    level_step, slope_step = level_gain / total * error, slope_gain / total * error
    own[_LEVEL] += own[_SLOPE] + level_step
    own[_SLOPE] += slope_step
    own[_LEVEL_VARIANCE] = of_level / total - level_step * level_step
    own[_COVARIANCE] = of_both / total - level_step * slope_step
    own[_SLOPE_VARIANCE] = slope_variance + of_slope / total - slope_step * slope_step
    if surprise > 200.0 and error * error > 200.0 * _DISTURBANCE[_SIZES - 1]:  # past every size
        own[_LEVEL], own[_SLOPE] = x, 0.0
    return math.log(total), size / total


@inlined
def _predicted(rules: Any, memory: Any, response: Any, c: int, end_s: float) -> float:
    change = 0.0
    for chip in range(memory.next_chip - 1, max(memory.next_chip - 1 - _FORGOTTEN_CHIPS, -1), -1):
        age = round((end_s - chip * rules.chip_s) / rules.block_s * POINTS_A_BLOCK)
        if age >= len(response):
            break
        for sequence in range(2 if age > 0 else 0):
            change += memory.chips[chip % _FORGOTTEN_CHIPS, sequence] * response[age, sequence, c]
    return change


@inlined
def _evidence(rules: Any, memory: Any, response: Any, end_s: float) -> tuple[float, bool]:
    """Return the log-odds that a block lacks the dither, and whether a disturbance drowns it."""
    odds, is_drowned = rules.owed, False
    for c in range(4):
        if not rules.deviation[c]:
            continue
        x = memory.areas[c] / rules.deviation[c]
        if not math.isfinite(x):
            memory.has_begun[c], is_drowned = False, True
            continue
        calm = x - _predicted(rules, memory, response, c, end_s) / rules.deviation[c]
        filters, shares = memory.filters[c], memory.shares[c]
        if not memory.has_begun[c]:
            filters[:], shares[:], shares[:, :_SIZES] = 0.0, 0.0, 1 / _SIZES
            filters[0, _LEVEL], filters[1, _LEVEL], memory.has_begun[c] = calm, x, True
            filters[:, _LEVEL_VARIANCE], filters[:, _SLOPE_VARIANCE] = 10.0, 1.0
        noise = 1 / (1 - rules.waves_share[c] * memory.lacks_waves[c])
        honest, _ = _follow(filters[0], shares[0], _SIZES, calm, noise)
        forged, size = _follow(filters[1], shares[1], _MODES, x, noise)
        odds += min(max(forged - honest, -_MOST_A_CHANNEL), _MOST_A_CHANNEL)
        is_drowned |= size > rules.own_size[c] + _DROWNED
    return min(odds, _MOST_A_BLOCK), is_drowned


@inlined
def _strength(rules: Any, memory: Any) -> float:
    """Return how much of the usual dither the newest chips had, since a defender can change it."""
    squares = 0.0
    for chip in range(memory.next_chip - _RECENT_CHIPS, memory.next_chip):
        squares += memory.chips[chip % _FORGOTTEN_CHIPS, 0] ** 2
    strength: float = min(squares / (_RECENT_CHIPS * rules.usual_pu**2), 1.0)
    return strength


@inlined
def _judge_block(rules: Any, memory: Any, response: Any) -> None:
    memory.blocks += 1
    end_s = rules.origin_s + memory.blocks * rules.block_s
    odds, is_drowned = _evidence(rules, memory, response, end_s)
    v_pu, f_hz = memory.areas[0] / rules.nominal_v, memory.areas[F - V]
    roughness = memory.changes_v / max(min(memory.filled, _KEPT_SAMPLES), 1) / rules.nominal_v
    if not roughness > _SMOTHERING_PU or memory.blocks == 1:
        memory.smooth_s = end_s
    doubt_hz = _HZ_A_ROUGHNESS * roughness
    is_limited = f_hz < rules.calm_hz[0] - doubt_hz or f_hz > rules.calm_hz[1] + doubt_hz
    if is_limited or v_pu < _NORMAL_V_PU[0] or v_pu > _NORMAL_V_PU[1]:
        memory.upset_until_s = end_s + _RECOVERY_S
    weight, waited = _strength(rules, memory) * (rules.owed > 0) * (not is_limited), 0.0
    if is_drowned or end_s < memory.upset_until_s:
        odds, waited = 0.0, _LASTING_ALARM * rules.block_s / _PATIENCE_S
    memory.window[memory.blocks % round(WINDOW_S / rules.block_s)] = weight * odds
    memory.lasting = min(max(memory.lasting + weight * (odds + waited), 0.0), _MOST_LASTING)
    memory.log_odds = max(memory.window.sum() - _WINDOW_ALARM, memory.lasting - _LASTING_ALARM)
    if end_s > memory.smooth_s + _SMOTHERED_S and rules.owed > 0:
        memory.log_odds = _MOST_LASTING - _LASTING_ALARM
    if memory.log_odds > 0:
        memory.lasting = _MOST_LASTING
    # Only the dither's return takes the flag down.
    memory.is_flagged = memory.lasting > 0 and (memory.is_flagged or memory.log_odds > 0)


@inlined
def _draw_chips(rules: Any, memory: Any, time_s: float) -> None:
    newest = math.floor(time_s / rules.chip_s + 1e-6)
    for chip in range(max(memory.next_chip, newest + 1 - _FORGOTTEN_CHIPS), newest + 1):
        for sequence in range(2):
            sign = chip_sign(rules.keys[sequence], chip)
            memory.chips[chip % _FORGOTTEN_CHIPS, sequence] = rules.size_pu * sign
    memory.next_chip = newest + 1


@inlined
def _add_sample(rules: Any, memory: Any, x: Any, share: float) -> None:
    from_waves = derived(x[VA], x[VA + 1], x[VA + 2], x[IA], x[IA + 1], x[IA + 2])
    for c in range(4):
        level = x[V + c]
        if rules.waves_share[c] and math.isfinite(from_waves[c]):
            level += rules.waves_share[c] * (from_waves[c] - level)
        else:
            memory.lacks_waves[c] = True
        memory.areas[c] += share * level if share > 0 else 0.0


def _take(
    all_rules: Any, memories: Any, responses: Any, new: Any, new_end: Any, goals: Any, marks: Any
) -> None:
    """Weigh each lane's samples up to `goals`, and mark those under the flag as stale.

    `new` is over (lane, sample, column), and ends just before sample `new_end`.
    """
    for lane in range(len(goals)):
        rules, memory = all_rules[lane], memories[lane]
        length = rules.block_s * rules.rate_hz
        for k in range(max(memory.count, 1), goals[lane]):
            x = new[lane, new.shape[1] - new_end[lane] + k]
            _draw_chips(rules, memory, rules.origin_s + k / rules.rate_hz)
            beyond = k - (memory.blocks + 1) * length  # a sample may be shared by two blocks
            if memory.filled < _KEPT_SAMPLES:
                memory.changes_v += abs(x[V] - memory.volts[memory.filled])
                memory.volts[memory.filled] = x[V]
            memory.filled += 1
            _add_sample(rules, memory, x, (1 - max(beyond, 0.0)) / length)
            if beyond > -1e-6:
                _judge_block(rules, memory, responses[lane])
                memory.areas[:], memory.lacks_waves[:] = 0.0, False
                memory.filled, memory.changes_v = 0, 0.0
                _add_sample(rules, memory, x, beyond / length if beyond > 1e-6 else 0.0)
            marks[lane, k % marks.shape[1]] |= _STALE * memory.is_flagged
        memory.count = max(memory.count, goals[lane])


@cache
def sample_taker() -> Any:
    """Return `_take`, compiled. Its cache must follow the solver, whose random signs it draws."""
    records = from_dtype(DITHER_RULES)[:], from_dtype(DITHER_MEMORY)[:]
    arrays = float64[:, :, :, :], float64[:, :, :], int64[:], int64[:], int32[:, :]
    return compile_cached(_take, "dither", void(*records, *arrays), {}, _nrt=True)
