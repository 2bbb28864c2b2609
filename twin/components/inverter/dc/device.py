"""What the devices on a DC bus share, and the registry of their kinds."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Self

from pydantic import model_validator

from ....core.errors import ScenarioError
from ....core.registry import Registry
from ....core.signals import DC_CHANNELS
from ....scenario.fields import NonNegative, Positive, Section, Share, described
from ....scenario.kinds import KindFrom, type_names
from ....scenario.units import Unit
from ...base.component import register_component
from .state import DcDeviceState


class DcDevice(Unit):
    """A device on a DC bus. All kinds run one kernel, to which each gives its `parameters`."""

    tier: ClassVar[float]  # power is split from the lowest and slowest tier to the highest
    is_source: ClassVar[bool] = False  # it gives what the weather allows, and stores nothing
    is_fast: ClassVar[bool] = False  # it is meant to cover only seconds
    wears: ClassVar[bool] = False  # it ages with the energy that passes through it

    type: str

    @classmethod
    def register(cls) -> None:
        for name in type_names(cls):
            DC_DEVICES.add(name, cls, register_component)

    def own_signals(self) -> tuple[str, ...]:
        return (*DC_CHANNELS, "soc_pu")

    def check_bus(self, bus: "Sequence[DcDevice]") -> None:
        """Raise a `ScenarioError` if it cannot work beside these devices."""

    def reservoir(self, bus: "Sequence[DcDevice]") -> "DcDevice":
        """Return the device that holds its energy."""
        return self

    def parameters(self, bus: "Sequence[DcDevice]", step_s: float) -> dict[Any, Any]:
        """Return its fields of `DcDeviceState`."""
        raise NotImplementedError


DC_DEVICES = Registry[type[DcDevice]]("DC device", "gridtwin.twin.components")


class Converted(DcDevice):
    """A device behind an averaged DC/DC converter, which loses `loss_pu` p² at a power p in pu."""

    rating_w: Positive = described("Its converter's rating, at the DC bus.", ge=1)
    loss_pu: NonNegative = described("The converter's loss at its rating.", 0.02, le=0.1)

    def set_points(self) -> tuple[str, ...]:
        return "p_w", "automatic"

    def parameters(self, bus: Sequence[DcDevice], step_s: float) -> dict[Any, Any]:
        own = DcDeviceState
        return {
            own.rating_w: self.rating_w,
            own.per_watt: 1 / self.rating_w,
            own.loss: self.loss_pu,
        }


class Dispatched(Converted):
    """A device that the energy management gives a share of the demand, through a lag."""

    split_s: Positive

    def parameters(self, bus: Sequence[DcDevice], step_s: float) -> dict[Any, Any]:
        alike_w = sum(x.rating_w for x in bus if isinstance(x, Converted) and x.type == self.type)
        return super().parameters(bus, step_s) | {
            DcDeviceState.share: self.rating_w / alike_w,
            DcDeviceState.plan_rate: min(step_s / self.split_s, 1),
        }


class Store(Dispatched):
    """A store whose level x is a voltage or a speed, so that its state of charge is x².

    In pu of its rating, with T its capacity over its rating in seconds: (x - r i) i = p, and
    dx/dt = -i / (2 T). A subclass gives `type`, `tier`, `split_s` and `restoring_s`.
    """

    restoring_s: ClassVar[float]  # in which it returns to its target charge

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

    @property
    def energy_j(self) -> float:
        return 3600 * self.capacity_wh

    def level_at(self, charge: float) -> float:
        return math.sqrt(charge)

    def parameters(self, bus: Sequence[DcDevice], step_s: float) -> dict[Any, Any]:
        own = DcDeviceState
        target = self.soc_pu if self.target_soc_pu is None else self.target_soc_pu
        return super().parameters(bus, step_s) | {
            own.can_give: 1,
            own.can_take: 1,
            own.r: self.resistance_pu,
            own.restoring_w: min(self.energy_j / self.restoring_s, 2 * self.rating_w),
            own.level: self.level_at(self.soc_pu),
            own.target: self.level_at(target),
            own.lowest: self.level_at(self.min_soc_pu),
            own.highest: self.level_at(self.max_soc_pu),
            own.is_quadratic: 1,
            own.emf_empty: 0,
            own.emf_curve: (1, 0, 0),
            own.drain: self.rating_w / (2 * self.energy_j),
        }


class DcSide(Section):
    """A DC bus at the inverter's `dc_v`, in place of a stiff source."""

    capacitor_f: Positive | None = described(
        "By default it holds 50 ms of the inverter's rating.", None
    )
    devices: list[Annotated[DcDevice, KindFrom(DC_DEVICES)]] = described(
        "Sources and stores.", min_length=1
    )

    @property
    def slow_to_fast(self) -> list[DcDevice]:
        """Its devices in the order in which power is split."""
        return sorted(self.devices, key=lambda device: device.tier)

    @model_validator(mode="after")
    def _check_devices(self) -> Self:
        for device in self.devices:
            device.check_bus(self.devices)
        return self
