"""The 18 features of each node and the 8 of the whole station, in per unit."""

import math

import torch
from torch import Tensor

from ..core.phasors import Phasor
from ..data.spec import Spec
from .nodes import DC, FREQUENCY, NODES, TYPE_OF_NODE, P, Q
from .station import TRANSIENT_CYCLES, StationFeatures

BASIC_FEATURES = ("steady_mean", "mean", "steady_std", "std", "peak", "rms")
VSG_FEATURES = (
    *("fluctuation", "range", "abnormal", "beyond_limits", "skewness", "kurtosis", "mean_step"),
    *("trend", "shift", "p_deviation", "q_deviation", "pq_correlation"),
)
GLOBAL_FEATURES = (
    *("frequency_deviation", "rocof", "swing_residual", "current_sum", "voltage_sum"),
    *("negative_sequence", "dc_deviation", "pq_correlation"),
)

# For DC, current, voltage, frequency and power nodes, in pu.
_ABNORMAL_CHANGE = (0.02, 0.0, 0.0, 0.004, 0.1)
_NORMAL_VALUE = (1.0, 0.0, 0.0, 1.0, 0.0)
_LIMIT = (0.1, 1.2, 1.1, 0.01, 1.0)
_RATED_SWING = (0.1, 1.0, 1.0, 0.01, 1.0)
# Ratios must not magnify what no sensor resolves, such as a simulator's rounding.
_FINEST_PU = 1e-4
_SMALLEST_MEAN_PU = 0.05


class PhysicalFeatures(StationFeatures):
    """Maps (n, 10, samples) to (n, 10, 26): each node's own features, then the global ones."""

    basis: Tensor
    thresholds: Tensor
    ac_type: Tensor  # over (node, current or voltage)
    is_ac: Tensor
    is_power: Tensor

    def __init__(self, spec: Spec, inertia_s: float, droop_pu: float) -> None:
        super().__init__(spec)
        self.inertia_s, self.droop_pu = inertia_s, droop_pu
        self.half_transient_s = TRANSIENT_CYCLES / spec.f_hz / 2
        samples = TRANSIENT_CYCLES * self.cycle_samples
        self.lengths = [spec.window - samples, samples]
        angle = torch.arange(samples) * (math.tau / self.cycle_samples)
        halves = (torch.arange(samples) - (samples - 1) / 2).sign()
        types = torch.tensor(TYPE_OF_NODE)
        ac_type = types[:, None] == torch.tensor([1, 2])
        thresholds = torch.tensor([_ABNORMAL_CHANGE, _NORMAL_VALUE, _LIMIT, _RATED_SWING])
        self.keep(
            basis=torch.stack([halves, angle.cos(), -angle.sin()], dim=1) * (2 / samples),
            thresholds=thresholds[:, types, None],
            ac_type=ac_type.float(),
            is_ac=ac_type.any(1, keepdim=True),
            is_power=(types == 4).float()[:, None],
        )

    def forward(self, x: Tensor) -> Tensor:
        steady, transient = torch.split(x * self.per_unit, self.lengths, dim=2)
        abnormal_change, normal_value, limit, rated_swing = self.thresholds.unbind()

        steady_mean, mean = steady.mean(2, keepdim=True), transient.mean(2, keepdim=True)
        centred = transient - mean
        squared = centred * centred
        steady_std, std = _rms(steady - steady_mean), _rms(centred)
        spread = std + _FINEST_PU
        low, high = transient.amin(2, keepdim=True), transient.amax(2, keepdim=True)
        half_change, real, imaginary = torch.split(centred @ self.basis, 1, dim=2)
        shift, level = mean - steady_mean, steady_mean.abs() + _SMALLEST_MEAN_PU

        phasors = Phasor(real, imaginary).each(lambda part: part[:, 1:7].reshape(-1, 2, 3))
        zero, positive, negative = abs(self.sequences(phasors)).unbind(2)
        unbalance = negative / (positive + _SMALLEST_MEAN_PU)
        abnormal = _share_above((transient - steady_mean).abs(), abnormal_change)

        correlation = (centred[:, P] * centred[:, Q]).mean(1, keepdim=True) / (
            spread[:, P] * spread[:, Q]
        )
        # No sensor gives the set-points, so the steady window's powers stand for them.
        powers = torch.cat([shift[:, P], shift[:, Q], correlation], dim=1)
        speed = mean[:, FREQUENCY] - 1
        acceleration = half_change[:, FREQUENCY] / self.half_transient_s
        swing = shift[:, P] + 2 * self.inertia_s * acceleration + speed / self.droop_pu
        overall = [
            *(speed, acceleration, swing, zero * 3),
            *(unbalance[:, :1], mean[:, DC] - 1, correlation),
        ]
        columns = [
            *(steady_mean, mean, steady_std, std, torch.maximum(high, -low), _rms(transient)),
            std / rated_swing,
            (high - low) / rated_swing,
            torch.where(self.is_ac, self.ac_type @ unbalance[..., None], abnormal),
            _share_above((transient - normal_value).abs(), limit),
            (squared * centred).mean(2, keepdim=True) / spread**3,
            (squared * squared).mean(2, keepdim=True) / (spread * spread) ** 2,
            (transient[..., 1:] - transient[..., :-1]).abs().mean(2, keepdim=True),
            half_change / level,
            shift / level,
            powers[:, None] * self.is_power,
            torch.cat(overall, dim=1)[:, None].expand(-1, NODES, -1),
        ]
        return torch.cat(columns, dim=2)


def _rms(x: Tensor) -> Tensor:
    rms: Tensor = torch.linalg.vector_norm(x, dim=2, keepdim=True) / math.sqrt(x.shape[2])
    return rms


def _share_above(x: Tensor, threshold: Tensor) -> Tensor:
    return (x > threshold).float().mean(2, keepdim=True)
