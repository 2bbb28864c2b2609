"""Replacement of a signal by another."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import model_validator

from ..core.arrays import Floats
from ..scenario.fields import Number, described
from .base.channel import ChannelAttack
from .base.registering import register_attack
from .base.sample import Sample, Target, earlier


@register_attack
class Replacement(ChannelAttack):
    """Writes a constant or a given signal. With neither, it holds the last sample."""

    has_memory = False

    type: Literal["replacement"]
    value: Number | None = described("The constant, in the channel's unit.", None)
    value_pu: Number | None = described("The constant, as a share of full scale.", None)
    values: list[Number] | None = described(
        "Samples to play in a loop, at the sensor's rate.", None, min_length=1
    )

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        self.at_most_one("value", "value_pu", "values")
        return self

    def numbers(self, target: Target) -> Sequence[float]:
        if self.given("value", "value_pu"):
            return [target.size(self.value, self.value_pu)]
        return self.values or []

    @staticmethod
    def tamper(sample: Sample, numbers: Floats) -> float:
        return float(numbers[sample.age % len(numbers)] if len(numbers) else earlier(sample, 1))
