"""Inverse-time curves of IEC 60255-151 and IEEE C37.112."""

from typing import Literal, NamedTuple

import numpy as np

from ...core.arrays import Floats

HIGHEST_MULTIPLE = 20.0  # the curves are flat above this

CurveName = Literal[
    "standard", "very", "extremely", "long", "ieee_moderately", "ieee_very", "ieee_extremely"
]


class InverseCurve(NamedTuple):
    """At M times the pickup, t = TMS (k / (M^a - 1) + c). A reset takes TMS r / (1 - M²)."""

    k_s: float
    exponent: float
    c_s: float = 0.0
    reset_s: float = 0.0

    def time_s(self, multiple: Floats, tms: float) -> Floats:
        excess = np.minimum(multiple, HIGHEST_MULTIPLE) ** self.exponent - 1
        return tms * (self.k_s / excess + self.c_s)


CURVES: dict[CurveName, InverseCurve] = {
    "standard": InverseCurve(0.14, 0.02),
    "very": InverseCurve(13.5, 1.0),
    "extremely": InverseCurve(80.0, 2.0),
    "long": InverseCurve(120.0, 1.0),
    "ieee_moderately": InverseCurve(0.0515, 0.02, 0.114, 4.85),
    "ieee_very": InverseCurve(19.61, 2.0, 0.491, 21.6),
    "ieee_extremely": InverseCurve(28.2, 2.0, 0.1217, 29.1),
}
