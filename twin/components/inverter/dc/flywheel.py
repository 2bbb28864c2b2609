"""A flywheel."""

from collections.abc import Sequence
from typing import Any, Literal

from ....scenario.fields import Positive, described
from ...base.component import register_component
from .device import DcDevice, Store
from .state import DcDeviceState

_COASTING_S = 36_000.0  # for its speed to fall to 1/e


@register_component
class Flywheel(Store):
    """A flywheel with friction. Its power is limited by torque at low speed.

    Its level is its speed, which friction lowers with a time constant of ten hours.
    """

    tier, restoring_s, is_fast = 3, 20.0, True

    type: Literal["flywheel"]
    split_s: Positive = described("Time constant with which it takes over from faster stores.", 0.2)

    def parameters(self, bus: Sequence[DcDevice], step_s: float) -> dict[Any, Any]:
        return super().parameters(bus, step_s) | {DcDeviceState.leak: 1 / _COASTING_S}
