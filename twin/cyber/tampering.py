"""What each attack does to one sample. It sees only the channel's past, as it was received."""

import numpy as np
from numpy.typing import NDArray

from ..lanes.values import rare_kernel
from .noise import gaussian

ADD, ADD_NOISE, WRITE, REPEAT = range(4)


@rare_kernel
def tamper(signal: NDArray[np.float64], k: int, kind: int, size: float, key: int) -> None:
    """Change the last sample, which is the run's kth. For REPEAT, `size` is the lag in samples."""
    if kind == ADD:
        signal[-1] += size
    elif kind == ADD_NOISE:
        signal[-1] += size * gaussian(key, k)
    elif kind == WRITE:
        signal[-1] = size
    else:
        signal[-1] = signal[-1 - min(int(size), k)]
