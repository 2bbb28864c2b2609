"""A lithium battery."""

from collections.abc import Sequence
from typing import Any, Literal

from ....scenario.fields import Positive, described
from ...base.component import register_component
from .device import DcDevice, Store
from .state import DcDeviceState

_RC_S = 20.0


@register_component
class Battery(Store):
    """A lithium battery: an open-circuit curve behind a resistance and one RC branch.

    With x its state of charge, in pu of its rating: E = 0.88 + 0.45 x - 0.6 x² + 0.39 x³,
    (E - u - r i) i = p, 20 s du/dt = 0.015 i - u, and dx/dt = -i rating / capacity.
    """

    tier, restoring_s, wears = 2, 600.0, True

    type: Literal["battery"]
    split_s: Positive = described("Time constant with which it takes over from faster stores.", 2.0)

    def level_at(self, charge: float) -> float:
        return charge

    def parameters(self, bus: Sequence[DcDevice], step_s: float) -> dict[Any, Any]:
        own = DcDeviceState
        return super().parameters(bus, step_s) | {
            own.is_quadratic: 0,
            own.emf_empty: 0.88,
            own.emf_curve: (0.45, -0.6, 0.39),
            own.r_rc: 0.015,
            own.rc_rate: step_s / _RC_S,
            own.drain: self.rating_w / self.energy_j,
        }
