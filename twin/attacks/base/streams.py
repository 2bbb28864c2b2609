"""Forgeries on stored streams, with other moves in each lane and at each call."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import from_dtype, int64, void
from numba.core.types import Array as ArrayType
from numpy.typing import ArrayLike

from ...core.arrays import Floats, Integers
from ...core.errors import InputError
from ...core.signals import CHANNEL_COUNT
from ...scenario.distributions import stream_key
from ...simd.compiling import compile_cached
from .forger import KNOWN, MEMORY, forge, forger_size, known_numbers, wanted_lag


def _forge_lanes(
    sent: Any, received: Any, first: Integers, end: Integers, keys: Integers, forgers: Floats
) -> None:
    for lane in range(len(forgers)):
        for k in range(first[lane], end[lane]):
            lag = wanted_lag(forgers[lane], received[lane], k, k)
            for c in range(CHANNEL_COUNT if lag else 0):
                received[lane, k, c] = sent[lane, k - lag, c]
            forge(forgers[lane], received[lane, k], k, keys[lane])


@cache
def _compiled(dtype: np.dtype[Any]) -> Any:
    sent = ArrayType(from_dtype(dtype), 3, "A", readonly=True)
    forgers = from_dtype(np.dtype(float))[:, :]
    signature = void(sent, sent.copy(readonly=False), int64[:], int64[:], int64[:], forgers)
    return compile_cached(_forge_lanes, f"streams_{dtype}", signature, {}, _nrt=True)


class StreamForger:
    """One sensor's forger in each lane. `full_scale` is by column, or over (lane, column)."""

    def __init__(
        self,
        rate_hz: float,
        f_hz: float,
        full_scale: ArrayLike,
        lanes: int,
        has_three_phases: bool = True,
    ) -> None:
        self._forgers = np.zeros((lanes, forger_size(rate_hz, f_hz)))
        self._forgers[:, KNOWN:MEMORY] = known_numbers(rate_hz, f_hz, full_scale, has_three_phases)
        self._keys = np.zeros(lanes, np.int64)
        self.restart(slice(None), range(lanes))

    def restart(self, lanes: Any, seeds: Sequence[int]) -> None:
        """Begin new streams in these lanes, with the fresh noise of these seeds."""
        self._forgers[lanes, MEMORY:] = 0
        self._keys[lanes] = [stream_key(int(seed), "forger") for seed in seeds]

    def forge(
        self, sent: Any, received: Any, first: Integers, end: Integers, moves: Floats
    ) -> None:
        """Change each lane's received samples from `first` up to `end`, in place.

        Samples are over (lane, sample, column), and `moves` over (lane, move), as in `MOVES`.
        """
        shape = len(self._keys), sent.shape[1], CHANNEL_COUNT
        if not (sent.shape == received.shape == shape and first.shape == end.shape == shape[:1]):
            raise InputError(f"streams should have the shape {shape}, and their spans one a lane")
        if first.min() < 0 or end.max() > shape[1]:
            raise InputError(f"a forgery should lie within the streams' {shape[1]} samples")
        self._forgers[:, :KNOWN] = moves
        _compiled(received.dtype)(sent, received, first, end, self._keys, self._forgers)
