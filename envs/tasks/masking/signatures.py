"""The ripple that each fault adds to the waves, which an attacker learns from its own twin."""

import math

import numpy as np
from numpy.typing import NDArray

from ....diagnosis.data.classes import HEALTHY
from ....twin.core.phases import AXES
from ....twin.core.signals import CHANNEL_COUNT
from .streams import Streams

ORDERS = np.arange(-4, 5)
_CYCLES, _SETTLING_CYCLES = 2, 1.5

Ripples = NDArray[np.complex128]  # over (sensor, voltage or current, power of the voltage's angle)


def signatures_of(streams: Streams) -> dict[str, Ripples]:
    """Return each fault's median change in the space vectors, scaled to a peak of one."""
    faulty = streams[streams.labels != HEALTHY]
    span = np.arange(max(round(_CYCLES * faulty.cycle), 1))
    onset = (faulty.onset_s * faulty.rate_hz).astype(int)[:, None]
    at = np.stack([onset - len(span) + span, onset + round(_SETTLING_CYCLES * faulty.cycle) + span])
    turning = np.exp(1j * math.tau / faulty.cycle * at)
    x = faulty.x[np.arange(len(faulty))[:, None], at] / np.where(
        faulty.full_scale > 0, faulty.full_scale, np.inf
    )
    waves = np.nan_to_num(x).reshape(*at.shape, len(faulty.meters), CHANNEL_COUNT)[..., :6]
    vectors = waves.reshape(*waves.shape[:-1], 2, 3) @ (2 / 3 * AXES)
    start = np.angle(np.einsum("nks,nk->ns", vectors[0, ..., 0], turning[0].conj()))
    angle = turning[..., None] * np.exp(1j * start[:, None])
    before, after = np.einsum("wnksq,wnkso->wnsqo", vectors, angle[..., None] ** -ORDERS)
    change = (after - before) / len(span)
    change[:, :, 0, ORDERS == 1] = 0  # the voltage's own drift is no part of the fault
    found = {name: change[faulty.labels == name] for name in dict.fromkeys(faulty.labels.tolist())}
    medians = {name: np.median(x.real, 0) + 1j * np.median(x.imag, 0) for name, x in found.items()}
    return {name: x / (_peak(x) or 1) for name, x in medians.items()}


def _peak(ripples: Ripples) -> float:
    """Return the most that a signature adds to any wave."""
    angles = np.linspace(0, math.tau, 72, endpoint=False)
    return float(np.abs(ripples @ np.exp(1j * np.outer(ORDERS, angles))).max())
