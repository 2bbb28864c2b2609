"""False data injection (FDI) of a constant offset."""

from collections.abc import Sequence
from typing import Literal

from ..core.arrays import Floats
from ..scenario.fields import Number, described, one_of
from .base.channel import ChannelAttack
from .base.registering import register_attack
from .base.sample import Sample, Target


@register_attack
class Bias(ChannelAttack):
    """Adds a constant."""

    has_memory = False

    type: Literal["bias"]
    value: Number | None = described("The offset, in the channel's unit.", None)
    value_pu: Number | None = described("The offset, as a share of full scale.", None)

    _check_size = one_of("value", "value_pu")

    def numbers(self, target: Target) -> Sequence[float]:
        return [target.size(self.value, self.value_pu)]

    @staticmethod
    def tamper(sample: Sample, numbers: Floats) -> float:
        return float(sample.value + numbers[0])
