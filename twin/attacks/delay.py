"""The time-delay attack."""

from typing import Literal

from ..core.arrays import Floats
from ..scenario.fields import Positive, described
from .base.channel import ChannelAttack
from .base.registering import register_attack
from .base.sample import Sample, Target


@register_attack
class Delay(ChannelAttack):
    """Holds samples back. The stream stalls for `delay_s`, then runs that much late."""

    has_memory = False

    type: Literal["delay"]
    delay_s: Positive = described("The added delay.")

    def lag(self, target: Target) -> int:
        return round(self.delay_s * target.rate_hz)

    @staticmethod
    def tamper(sample: Sample, numbers: Floats) -> float:
        return sample.sent

    @property
    def look_back_s(self) -> float:
        return self.delay_s
