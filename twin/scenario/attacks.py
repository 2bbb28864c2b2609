"""What an attacker can do on the links that carry measurements and commands."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..core.signals import Channel
from .events import SetPointChange
from .fields import (
    AnyCase,
    Name,
    NonNegative,
    Number,
    OneOrMore,
    Positive,
    Reference,
    Section,
    Share,
    Timed,
    described,
    one_of,
)


class Intrusion(Timed):
    """When an attack starts and ends."""

    def touches(self, sensor: str) -> bool:
        in_hand = getattr(self, "sensors", [getattr(self, "sensor", None)])
        return in_hand is None or sensor in in_hand

    after: str | None = described(
        "A type of event; the attack's times then count from its first start.", None
    )


class ChannelAttack(Intrusion):
    sensor: Name | None = described("The sensor whose link it sits on.", None)
    channels: Annotated[list[Annotated[Channel, AnyCase]], OneOrMore] | None = described(
        "The channels that are changed; by default, all.", None, min_length=1
    )

    @model_validator(mode="after")
    def _check_link(self) -> Self:
        links = ("sensor", "inverter") if isinstance(self, Denial) else ("sensor",)
        self.at_most_one(*links, required=True)
        return self


class Bias(ChannelAttack):
    """Adds a constant."""

    type: Literal["bias"]
    value: Number | None = described("The offset, in the channel's unit.", None)
    value_pu: Number | None = described("The offset, as a share of full scale.", None)

    _check_size = one_of("value", "value_pu")


class Noise(ChannelAttack):
    """Adds white Gaussian noise."""

    type: Literal["noise"]
    std: NonNegative | None = described("Standard deviation, in the channel's unit.", None)
    std_pu: NonNegative | None = described("The same, as a share of full scale.", None)

    _check_size = one_of("std", "std_pu")


class Replacement(ChannelAttack):
    """Writes a constant or a given signal. With neither, it holds the last sample."""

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


class Replay(ChannelAttack):
    """Plays back the last `delay_s` before the attack, over and over."""

    type: Literal["replay"]
    delay_s: Positive = described("The length of the stretch that is played back.")
    align: bool = described("Round that to whole cycles, so that the waves join smoothly.", False)


class Scaling(ChannelAttack):
    """Multiplies by a factor."""

    type: Literal["scaling"]
    factor: Number = described("The factor.")


class Ramp(ChannelAttack):
    """Adds an offset that grows from zero."""

    type: Literal["ramp"]
    per_s: Number | None = described("Its growth, in the channel's unit a second.", None)
    pu_per_s: Number | None = described("The same, in shares of full scale.", None)

    _check_size = one_of("per_s", "pu_per_s")


class Clipping(ChannelAttack):
    """Shrinks one half-wave, as an open switch would."""

    type: Literal["clipping"]
    half: Annotated[Literal["positive", "negative"], AnyCase] = described(
        "The half-wave.", "positive"
    )
    depth_pu: Share = described("The share of it that is removed.", 1.0)


class Denial(ChannelAttack):
    """Denial of service. Packets are dropped, and their receiver holds the last value."""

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


class Delay(ChannelAttack):
    """Holds samples back. The stream stalls for `delay_s`, then runs that much late."""

    type: Literal["delay"]
    delay_s: Positive = described("The added delay.")


class ForgedCommand(SetPointChange, Intrusion):
    """Takes over an inverter's command link: these set-points hold, and honest ones are lost."""

    type: Literal["forged_command"]
    inverter: Name = described("The inverter's name.")


class StateError(Section):
    """What a stealthy attack makes the estimate gain at one bus. What is not given is free."""

    bus: Reference = described("The bus.")
    v_pu: Number | None = described("The error in voltage.", None, ge=-0.9, le=1)
    angle_deg: Number | None = described("The error in angle.", None, ge=-90, le=90)

    @model_validator(mode="after")
    def _check_aim(self) -> Self:
        if not self.given("v_pu", "angle_deg"):
            raise ValueError("needs v_pu or angle_deg")
        return self


class StealthyInjection(Intrusion):
    """False data that moves the state estimate and leaves its residuals alone."""

    type: Literal["stealthy"]
    errors: list[StateError] = described("The aims, as bus, v_pu and angle_deg.", min_length=1)
    sensors: Annotated[list[Name], OneOrMore] | None = described(
        "The sensors in hand; by default, all.", None, min_length=1
    )
    form: Annotated[Literal["exact", "linear"], AnyCase] = described(
        "h(x + c) - h(x), or Hc.", "exact"
    )
    model_error_pu: Share = described("Deviation of each admittance in the attacker's model.", 0.0)
    ramp_s: NonNegative = described("The time over which the error grows.", 0.0)
    rate_hz: Positive = described("How often the attacker looks at the plant.", 25.0, le=2000)


AnyAttack = (
    Bias
    | Noise
    | Replacement
    | Replay
    | Scaling
    | Ramp
    | Clipping
    | Denial
    | Delay
    | ForgedCommand
    | StealthyInjection
)
Attack = Annotated[AnyAttack, Field(discriminator="type")]
