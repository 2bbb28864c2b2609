"""False data injection of noise."""

from collections.abc import Sequence
from typing import Literal

from ..core.arrays import Floats
from ..scenario.fields import NonNegative, described, one_of
from ..simd.noise import gaussian
from .base.channel import ChannelAttack
from .base.registering import register_attack
from .base.sample import Sample, Target


@register_attack
class Noise(ChannelAttack):
    """Adds white Gaussian noise."""

    has_memory = False

    type: Literal["noise"]
    std: NonNegative | None = described("Standard deviation, in the channel's unit.", None)
    std_pu: NonNegative | None = described("The same, as a share of full scale.", None)

    _check_size = one_of("std", "std_pu")

    def numbers(self, target: Target) -> Sequence[float]:
        return [target.size(self.std, self.std_pu)]

    @staticmethod
    def tamper(sample: Sample, numbers: Floats) -> float:
        return float(sample.value + numbers[0] * gaussian(sample.key, sample.number))
