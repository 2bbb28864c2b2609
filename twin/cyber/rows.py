"""An attack as one row of numbers for each channel that it changes."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from ..core.errors import InputError, suggest
from ..core.signals import ON_STEP
from ..scenario import attacks
from ..scenario.distributions import stream_key
from . import tampering


class Tampering(NamedTuple):
    sensor: int
    channel: int
    kind: int
    first: int
    end: float
    size: float
    key: int
    wave: int = 0  # where its given values start


def tamperings_of(
    attack: attacks.ChannelAttack,
    sensor: int,
    columns: Mapping[str, int],
    full_scale: Mapping[str, float],
    rate_hz: float,
    f_hz: float,
    seed: int,
    number: int,
) -> list[Tampering]:
    """Return the rows of a run's `number`th attack."""
    first = math.ceil(attack.at_s * rate_hz - ON_STEP)
    end = math.inf if attack.end_s is None else math.ceil(attack.end_s * rate_hz - ON_STEP)
    rows = []
    for name in dict.fromkeys(attack.channels or columns):
        if name not in columns:
            raise InputError(f"there is no channel {name!r}{suggest(name, columns)}")
        kind, size, share = _kind_and_size(attack, rate_hz, f_hz)
        if share is not None:
            if name not in full_scale:
                raise InputError(f"a size in pu needs the full scale of {name}")
            size = share * full_scale[name]
        # A dropped packet takes all its channels with it.
        key = stream_key(seed, f"attack/{number}/{'' if kind == tampering.DROP else name}")
        rows.append(Tampering(sensor, columns[name], kind, first, end, size or 0.0, key))
    return rows


def _kind_and_size(
    attack: attacks.ChannelAttack, rate_hz: float, f_hz: float
) -> tuple[int, float | None, float | None]:
    """Return the kind, and its size either outright or as a share of full scale."""
    match attack:
        case attacks.Bias():
            return tampering.ADD, attack.value, attack.value_pu
        case attacks.Noise():
            return tampering.ADD_NOISE, attack.std, attack.std_pu
        case attacks.Scaling():
            return tampering.SCALE, attack.factor, None
        case attacks.Ramp(per_s=slope, pu_per_s=share):
            return tampering.RAMP, slope and slope / rate_hz, share and share / rate_hz
        case attacks.Replacement() if attack.values:
            return tampering.PLAY, len(attack.values), None
        case attacks.Replacement() if attack.given("value", "value_pu"):
            return tampering.WRITE, attack.value, attack.value_pu
        case attacks.Replay():
            delay_s = (
                max(round(attack.delay_s * f_hz), 1) / f_hz if attack.align else attack.delay_s
            )
            return tampering.REPEAT, max(round(delay_s * rate_hz), 1), None
        case attacks.Clipping():
            return tampering.CLIP, attack.depth_pu * (1 if attack.half == "positive" else -1), None
        case attacks.Denial():
            return tampering.DROP, attack.loss_pu, None
        case attacks.Delay():
            return tampering.DELAY, round(attack.delay_s * rate_hz), None
    return tampering.REPEAT, 1, None  # a replacement with no value holds the last sample
