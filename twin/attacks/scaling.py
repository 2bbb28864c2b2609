"""False data injection by a wrong gain."""

from collections.abc import Sequence
from typing import Literal

from ..core.arrays import Floats
from ..scenario.fields import Number, described
from .base.channel import ChannelAttack
from .base.registering import register_attack
from .base.sample import Sample, Target


@register_attack
class Scaling(ChannelAttack):
    """Multiplies by a factor."""

    has_memory = False

    type: Literal["scaling"]
    factor: Number = described("The factor.")

    def numbers(self, target: Target) -> Sequence[float]:
        return [self.factor]

    @staticmethod
    def tamper(sample: Sample, numbers: Floats) -> float:
        return float(sample.value * numbers[0])
