"""False data that looks like an open switch."""

from collections.abc import Sequence
from typing import Annotated, Literal

from ..core.arrays import Floats
from ..scenario.fields import AnyCase, Share, described
from .base.channel import ChannelAttack
from .base.registering import register_attack
from .base.sample import Sample, Target


@register_attack
class Clipping(ChannelAttack):
    """Shrinks one half-wave, as an open switch would."""

    has_memory = False

    type: Literal["clipping"]
    half: Annotated[Literal["positive", "negative"], AnyCase] = described(
        "The half-wave.", "positive"
    )
    depth_pu: Share = described("The share of it that is removed.", 1.0)

    def numbers(self, target: Target) -> Sequence[float]:
        return [self.depth_pu * (1 if self.half == "positive" else -1)]

    @staticmethod
    def tamper(sample: Sample, numbers: Floats) -> float:
        depth = numbers[0]  # its sign picks the half-wave
        return float(sample.value * (1 - abs(depth) if sample.value * depth > 0 else 1.0))
