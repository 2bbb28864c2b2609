"""False data injection of a growing offset."""

from collections.abc import Sequence
from typing import Literal

from ..core.arrays import Floats
from ..scenario.fields import Number, described, one_of
from .base.channel import ChannelAttack
from .base.registering import register_attack
from .base.sample import Sample, Target


@register_attack
class Ramp(ChannelAttack):
    """Adds an offset that grows from zero."""

    has_memory = False

    type: Literal["ramp"]
    per_s: Number | None = described("Its growth, in the channel's unit a second.", None)
    pu_per_s: Number | None = described("The same, in shares of full scale.", None)

    _check_size = one_of("per_s", "pu_per_s")

    def numbers(self, target: Target) -> Sequence[float]:
        slope, share = (x and x / target.rate_hz for x in (self.per_s, self.pu_per_s))
        return [target.size(slope, share)]

    @staticmethod
    def tamper(sample: Sample, numbers: Floats) -> float:
        return float(sample.value + numbers[0] * sample.age)
