"""What an attacker can do to a sensor's samples."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from .fields import (
    AnyCase,
    Channel,
    Name,
    NonNegative,
    Number,
    OneOrMore,
    Positive,
    Timed,
    described,
)


class SensorAttack(Timed):
    sensor: Name = described("The sensor's name.")
    channels: Annotated[list[Annotated[Channel, AnyCase]], OneOrMore] | None = described(
        "The channels that are changed; by default, all.", None, min_length=1
    )


class Bias(SensorAttack):
    """Adds a constant."""

    type: Literal["bias"]
    value: Number | None = described("The offset, in the channel's unit.", None)
    value_pu: Number | None = described("The offset, as a share of full scale.", None)

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        self.at_most_one("value", "value_pu", required=True)
        return self


class Noise(SensorAttack):
    """Adds white Gaussian noise."""

    type: Literal["noise"]
    std: NonNegative | None = described("Standard deviation, in the channel's unit.", None)
    std_pu: NonNegative | None = described("The same, as a share of full scale.", None)

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        self.at_most_one("std", "std_pu", required=True)
        return self


class Replacement(SensorAttack):
    """Writes a constant. With no value, it holds the last sample before the attack."""

    type: Literal["replacement"]
    value: Number | None = described("The constant, in the channel's unit.", None)
    value_pu: Number | None = described("The constant, as a share of full scale.", None)

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        self.at_most_one("value", "value_pu")
        return self


class Replay(SensorAttack):
    """Plays back the last `delay_s` before the attack, over and over."""

    type: Literal["replay"]
    delay_s: Positive = described("The length of the stretch that is played back.")


AnyAttack = Bias | Noise | Replacement | Replay
Attack = Annotated[AnyAttack, Field(discriminator="type")]
