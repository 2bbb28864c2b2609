"""The snapshot features of both F2GAN papers, from a cycle and a half of three-phase waves."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...twin.core.arrays import Floats
from ...twin.core.phases import FORTESCUE
from ...twin.core.signals import PHASE_WAVES
from ..data.spec import Spec

RMS = ("va_rms_v", "vb_rms_v", "vc_rms_v", "ia_rms_a", "ib_rms_a", "ic_rms_a")
MEANS = ("ia_mean_a", "ib_mean_a", "ic_mean_a")
SEQUENCES = ("v_pos_v", "v_neg_v", "i_pos_a", "i_neg_a")
FEATURES = (*RMS, *MEANS, "f_mean_hz", "p_mean_w", "q_mean_var", *SEQUENCES)
# Beyond the paper's: the negative-sequence current in and across the phase of the voltage.
UNBALANCE = ("i_neg_d_a", "i_neg_q_a")
ALL_FEATURES = (*FEATURES, *UNBALANCE)
CYCLES = 1.5  # one for the features, and a half before it for the frequency

_TO_SEQUENCES = np.kron(np.eye(2), FORTESCUE[1:])
_LINE_TO_LINE = np.array([[0, 1, -1], [-1, 0, 1], [1, -1, 0]]) / np.sqrt(3)


def window_samples(rate_hz: float, f_hz: float) -> int:
    return round(CYCLES * rate_hz / f_hz)


@cache
def _weights(samples: int, per_cycle: float) -> tuple[Floats, NDArray[np.complex128]]:
    """Return weights for the last cycle's mean, and for the first and last cycles' RMS phasors."""
    last = np.clip(per_cycle - np.arange(samples)[::-1], 0, 1) / per_cycle
    turning = np.sqrt(2) * np.exp(-2j * np.pi * np.arange(samples) / per_cycle)
    return last, np.stack([last[::-1] * turning, last * turning], axis=1)


def snapshot(waves: NDArray[np.floating], rate_hz: float, f_hz: float) -> Floats:
    """Return `ALL_FEATURES` over the last nominal cycle of (..., `PHASE_WAVES`, samples)."""
    x = np.asarray(waves, float)
    samples, per_cycle = x.shape[-1], rate_hz / f_hz
    mean, phasor = _weights(samples, per_cycle)
    v, i = x[..., :3, :], x[..., 3:, :]
    sequences = _TO_SEQUENCES @ (x @ phasor)
    advance = np.angle(sequences[..., 0, 1] * sequences[..., 0, 0].conj())
    found = np.empty((*x.shape[:-2], len(ALL_FEATURES)))
    found[..., :6] = np.sqrt((x * x) @ mean)
    found[..., 6:9] = i @ mean
    found[..., 9] = f_hz + advance * rate_hz / (2 * np.pi * (samples - per_cycle))
    found[..., 10] = (v * i).sum(-2) @ mean
    found[..., 11] = ((_LINE_TO_LINE @ v) * i).sum(-2) @ mean
    found[..., 12:16] = np.abs(sequences[..., 1])
    unbalance = sequences[..., 3, 1] * np.exp(-1j * np.angle(sequences[..., 0, 1]))
    found[..., 16], found[..., 17] = unbalance.real, unbalance.imag
    return found


def tabulate(windows: NDArray[np.floating], spec: Spec) -> Floats:
    """Return a spec's features, such as `section2.ia_rms_a`, from windows of its sensors' waves."""
    assert spec.rate_hz is not None
    by_sensor = windows.reshape(len(windows), -1, len(PHASE_WAVES), spec.window)
    found = snapshot(by_sensor, spec.rate_hz, spec.f_hz).reshape(len(windows), -1)
    return found[:, _places(spec.channels, spec.features)]


@cache
def _places(channels: tuple[str, ...], features: tuple[str, ...]) -> list[int]:
    prefixes = [name.removesuffix(PHASE_WAVES[0]) for name in channels[:: len(PHASE_WAVES)]]
    known = [prefix + name for prefix in prefixes for name in ALL_FEATURES]
    return [known.index(name) for name in features]
