"""An inverter's DC side: its bus, and the sources and stores on it."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..core.errors import ScenarioError
from .fields import Name, NonNegative, Number, Positive, Section, Share, described


class DcDevice(Section):
    name: Name = described("A name for events, sensors and commands to use.")


class Converted(DcDevice):
    rating_w: Positive = described("Its converter's rating, at the DC bus.", ge=1)
    loss_pu: NonNegative = described("The converter's loss at its rating.", 0.02, le=0.1)


class Pv(Converted):
    """A PV array with a maximum power tracker. `rating_w` is its power in standard conditions."""

    type: Literal["pv"]
    irradiance_w_m2: NonNegative = described("Irradiance on the array.", 1000.0, le=2000)
    temperature_c: Number = described("Cell temperature.", 25.0, ge=-50, le=100)


class Store(Converted):
    capacity_wh: Positive = described("Energy from full to empty.", ge=1e-3)
    soc_pu: Share = described("Charge at the start.", 0.6)
    target_soc_pu: Share | None = described(
        "Charge to restore; by default that at the start.", None
    )
    min_soc_pu: Share = described("It gives nothing below this.", 0.1)
    max_soc_pu: Share = described("It takes nothing above this.", 0.95)
    resistance_pu: NonNegative = described("Its own series resistance.", 0.02, le=0.05)

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.min_soc_pu >= self.max_soc_pu:
            raise ScenarioError(("min_soc_pu",), "must be below max_soc_pu")
        return self


class Battery(Store):
    """A lithium battery: open-circuit curve, resistance and one RC branch."""

    type: Literal["battery"]
    split_s: Positive = described("Time constant with which it takes over from faster stores.", 2.0)


class Flywheel(Store):
    """A flywheel with friction. Its power is limited by torque at low speed."""

    type: Literal["flywheel"]
    split_s: Positive = described("Time constant with which it takes over from faster stores.", 0.2)


class Supercapacitor(Store):
    """A supercapacitor. It takes whatever the slower stores have not yet taken."""

    type: Literal["supercapacitor"]
    split_s: Positive = described(
        "Time constant of its share; faster changes reach it anyway.", 0.01
    )


class HydrogenUnit(Converted):
    """A fuel cell, which only gives power, or an electrolyser, which only takes it."""

    type: Literal["fuel_cell", "electrolyser"]
    split_s: Positive = described("Time constant with which it takes over from the stores.", 15.0)
    ramp_pu_per_s: Positive = described("The fastest change of its power.", 0.2)


class HydrogenTank(DcDevice):
    """The tank that the bus's fuel cells and electrolysers share."""

    type: Literal["hydrogen_tank"]
    capacity_kg: Positive = described("Hydrogen from full to empty.", ge=1e-6)
    soc_pu: Share = described("Its filling at the start.", 0.5)


AnyDevice = Pv | Battery | Flywheel | Supercapacitor | HydrogenUnit | HydrogenTank


class DcSide(Section):
    """A DC bus at the inverter's `dc_v`, in place of a stiff source."""

    capacitor_f: Positive | None = described(
        "By default it holds 50 ms of the inverter's rating.", None
    )
    devices: list[Annotated[AnyDevice, Field(discriminator="type")]] = described(
        "Sources and stores.", min_length=1
    )

    @model_validator(mode="after")
    def _check_tank(self) -> Self:
        tanks = sum(isinstance(device, HydrogenTank) for device in self.devices)
        if tanks != any(isinstance(device, HydrogenUnit) for device in self.devices):
            cause = "fuel cells and electrolysers need exactly one hydrogen_tank, and it needs them"
            raise ScenarioError(("devices",), cause)
        return self
