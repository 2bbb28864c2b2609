"""Attacks as rows that the sensors apply to each sample."""

import math
from typing import NamedTuple

from ..cyber import tampering
from ..cyber.sampling import ON_STEP
from ..lanes.memory import ROOT
from ..scenario.attacks import AnyAttack, Bias, Noise, Replay
from ..scenario.distributions import stream_key
from ..scenario.fields import COLUMNS
from ..study import Draw
from .rig import Rig


class Tampering(NamedTuple):
    sensor: int
    channel: int
    kind: int
    first: int
    end: float
    size: float
    key: int


def tamperings_of(
    rig: Rig, lane: int, draw: Draw, attack: AnyAttack, number: int
) -> list[Tampering]:
    """Return a row for each channel of the run's `number`th attack."""
    row = draw.scenario.sensor_row(attack.sensor)
    sensor = draw.scenario.sensors[row]
    rate_hz = draw.scenario.rate_of(sensor)
    first = math.ceil(attack.at_s * rate_hz - ON_STEP)
    end = math.inf if attack.end_s is None else math.ceil(attack.end_s * rate_hz - ON_STEP)
    rows = []
    for name in dict.fromkeys(attack.channels or draw.scenario.channels_of(sensor)):
        channel = COLUMNS[name]
        kind, size = _kind_and_size(attack, rig.full_scale[lane, row, channel], rate_hz)
        key = stream_key(draw.seed, f"attack/{number}/{name}")
        rows.append(Tampering(row, channel, kind, first, end, size, key))
    return rows


def load_tamperings(rig: Rig, lane: int, rows: list[Tampering]) -> None:
    rig.make_room("tamperings", len(rows))
    columns = dict(zip(Tampering._fields, zip(*rows, strict=True), strict=False))
    rig.memory.put(lane, "tamperings", slice(len(rows)), **columns)
    rig.memory.put(lane, ROOT, 0, tampering_count=len(rows))


def _kind_and_size(attack: AnyAttack, full_scale: float, rate_hz: float) -> tuple[int, float]:
    if isinstance(attack, Replay):
        return tampering.REPEAT, max(round(attack.delay_s * rate_hz), 1)
    if isinstance(attack, Noise):
        kind, size, share = tampering.ADD_NOISE, attack.std, attack.std_pu
    else:
        kind = tampering.ADD if isinstance(attack, Bias) else tampering.WRITE
        size, share = attack.value, attack.value_pu
    if share is not None:
        return kind, share * full_scale
    return (tampering.REPEAT, 1) if size is None else (kind, size)
