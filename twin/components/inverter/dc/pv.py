"""A photovoltaic (PV) array."""

from collections.abc import Sequence
from typing import Any, Literal

from ....core.signals import DC_CHANNELS
from ....scenario.fields import NonNegative, Number, described
from ....simd.values import Real, clip, kernel, larger
from ...base.component import register_component
from .device import Converted, DcDevice
from .state import DcDeviceState

_STANDARD_POWER = 0.807956  # of the curve below, at 1000 W/m² and 25 °C


@register_component
class Pv(Converted):
    """A PV array with maximum power point tracking (MPPT). `rating_w` is its standard power.

    With v in pu of its standard open-circuit voltage, G in kW/m² and its cells dT above 25 °C, its
    current is G (1 + 0.0005 dT) - exp((v - 1 + 0.003 dT) / (0.05 (1 + dT / 298.15))).
    """

    tier, is_source = 0, True

    type: Literal["pv"]
    irradiance_w_m2: NonNegative = described("Irradiance on the array.", 1000.0, le=2000)
    temperature_c: Number = described("Cell temperature.", 25.0, ge=-50, le=100)

    def set_points(self) -> tuple[str, ...]:
        return (*super().set_points(), "irradiance_w_m2", "temperature_c")

    def own_signals(self) -> tuple[str, ...]:
        return DC_CHANNELS

    def parameters(self, bus: Sequence[DcDevice], step_s: float) -> dict[Any, Any]:
        own = DcDeviceState
        weather = {own.irradiance_w_m2: self.irradiance_w_m2, own.temperature_c: self.temperature_c}
        return (
            super().parameters(bus, step_s)
            | weather
            | {own.is_pv: 1, own.level: 0.8, own.plan_rate: 1}
        )


@kernel
def _exp(x: Real) -> Real:
    y = x * (1 / 64)
    result = 1.0 + y * (1.0 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24))))
    for _ in range(6):
        result *= result
    return result


@kernel
def track_pv(device: DcDeviceState, tracking: float) -> Real:
    """Climb the array's power curve, and return its power in pu. Its level is its voltage."""
    warmth = device.temperature_c - 25.0
    slope = 0.05 * (1.0 + warmth * (1 / 298.15))
    diode = _exp((device.level - 1.0 + 0.003 * warmth) / slope)
    i = 1e-3 * device.irradiance_w_m2 * (1.0 + 0.0005 * warmth) - diode
    power = larger(device.level * i, 0.0) * (1 / _STANDARD_POWER)
    device.level = clip(device.level + tracking * (i - device.level * diode / slope), 0.2, 1.2)
    return power
