"""The replay attack."""

from collections.abc import Sequence
from typing import Literal

from ..components.scenario import Scenario
from ..core.arrays import Floats
from ..scenario.fields import Positive, described
from .base.channel import ChannelAttack
from .base.registering import register_attack
from .base.sample import Sample, Target, earlier


@register_attack
class Replay(ChannelAttack):
    """Plays back the last `delay_s` before the attack, over and over."""

    has_memory = False

    type: Literal["replay"]
    delay_s: Positive = described("The length of the stretch that is played back.")
    align: bool = described("Round that to whole cycles, so that the waves join smoothly.", False)

    def numbers(self, target: Target) -> Sequence[float]:
        delay_s = target.whole_cycles_s(self.delay_s) if self.align else self.delay_s
        return [max(round(delay_s * target.rate_hz), 1)]

    @staticmethod
    def tamper(sample: Sample, numbers: Floats) -> float:
        return earlier(sample, int(numbers[0]))

    @property
    def look_back_s(self) -> float:
        return self.delay_s

    def check(self, scenario: Scenario) -> None:
        super().check(scenario)
        self._check_recorded("delay_s")
