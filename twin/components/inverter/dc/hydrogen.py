"""Fuel cells, electrolysers, and the tank that they share."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from ....core.errors import ScenarioError
from ....scenario.fields import Positive, Share, described
from ...base.component import register_component
from .device import DcDevice, Dispatched
from .state import CONVERTER_TIME_S, DcDeviceState

_HYDROGEN_J_PER_KG = 120e6  # the lower heating value
_HYDROGEN_V = 1.25  # the same, for each cell
_RC_S = 1.0
_NEEDS_ONE = "fuel cells and electrolysers need exactly one hydrogen_tank, and it needs them"


class _Stack(NamedTuple):
    cell_v: float  # at its rating
    emf: float
    r: float
    r_rc: float


_STACKS = {"fuel_cell": _Stack(0.7, 1.35, 0.15, 0.2), "electrolyser": _Stack(1.85, 0.8, 0.12, 0.08)}


@register_component
class HydrogenTank(DcDevice):
    """The tank that the bus's fuel cells and electrolysers share."""

    tier = 5

    type: Literal["hydrogen_tank"]
    capacity_kg: Positive = described("Hydrogen from full to empty.", ge=1e-6)
    soc_pu: Share = described("Its filling at the start.", 0.5)

    def check_bus(self, bus: Sequence[DcDevice]) -> None:
        if not any(isinstance(device, HydrogenUnit) for device in bus):
            raise ScenarioError(("devices",), _NEEDS_ONE)

    def parameters(self, bus: Sequence[DcDevice], step_s: float) -> dict[Any, Any]:
        return {DcDeviceState.level: self.soc_pu}


@register_component
class HydrogenUnit(Dispatched):
    """A fuel cell, which only gives power, or an electrolyser, which only takes it.

    In pu of its rating: (E - u - r i) i = p, and 1 s du/dt = r1 i - u. E, r and r1 are 1.35, 0.15
    and 0.2 for a fuel cell, and 0.8, 0.12 and 0.08 for an electrolyser.
    """

    tier = 1

    type: Literal["fuel_cell", "electrolyser"]
    split_s: Positive = described("Time constant with which it takes over from the stores.", 15.0)
    ramp_pu_per_s: Positive = described("The fastest change of its power.", 0.2)

    def check_bus(self, bus: Sequence[DcDevice]) -> None:
        if sum(isinstance(device, HydrogenTank) for device in bus) != 1:
            raise ScenarioError(("devices",), _NEEDS_ONE)

    def reservoir(self, bus: Sequence[DcDevice]) -> HydrogenTank:
        return next(device for device in bus if isinstance(device, HydrogenTank))

    def parameters(self, bus: Sequence[DcDevice], step_s: float) -> dict[Any, Any]:
        own, stack = DcDeviceState, _STACKS[self.type]
        hydrogen_w = self.rating_w * _HYDROGEN_V / stack.cell_v
        return super().parameters(bus, step_s) | {
            own.can_give if self.type == "fuel_cell" else own.can_take: 1,
            own.emf_empty: stack.emf,
            own.r: stack.r,
            own.r_rc: stack.r_rc,
            own.rc_rate: step_s / _RC_S,
            own.drain: hydrogen_w / (self.reservoir(bus).capacity_kg * _HYDROGEN_J_PER_KG),
            own.highest: 1,
            own.reach_w: self.ramp_pu_per_s * self.rating_w * CONVERTER_TIME_S,
        }
