"""Denial of service (DoS)."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import model_validator

from ..components.base.run import Change, Run
from ..components.scenario import Scenario
from ..core.arrays import Floats
from ..scenario.fields import Name, Share, described
from ..simd.noise import uniform
from .base.channel import ChannelAttack
from .base.registering import register_attack
from .base.sample import Sample, Target, earlier


@register_attack
class Denial(ChannelAttack):
    """Denial of service. Packets are dropped, and their receiver holds the last value."""

    has_memory = False
    is_by_packet = True

    type: Literal["denial"]
    inverter: Name | None = described(
        "Instead of a sensor: the inverter whose commands are all dropped.", None
    )
    loss_pu: Share = described("The share of a sensor's packets that is dropped.", 1.0)

    @model_validator(mode="after")
    def _check_commands(self) -> Self:
        if self.inverter and (self.channels or self.loss_pu < 1):
            raise ValueError("channels and loss_pu apply to a sensor, not to an inverter")
        return self

    @model_validator(mode="after")
    def _check_link(self) -> Self:
        self.at_most_one("sensor", "inverter", required=True)
        return self

    def numbers(self, target: Target) -> Sequence[float]:
        return [self.loss_pu]

    @staticmethod
    def tamper(sample: Sample, numbers: Floats) -> float:
        return (
            earlier(sample, 1) if uniform(sample.key, sample.number) < numbers[0] else sample.value
        )

    @property
    def blocks_commands(self) -> bool:
        return self.inverter is not None

    def check(self, scenario: Scenario) -> None:
        if self.inverter:
            scenario.check_inverter(self.inverter)
        else:
            super().check(scenario)

    def begin(self, run: Run, number: int) -> None:
        if self.inverter:
            run.enter_timed(self)
        else:
            super().begin(run, number)

    def apply(self, change: Change) -> None:
        change.set(str(self.inverter), is_cut=1)
