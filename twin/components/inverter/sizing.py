"""The values of inverters' parts, from their settings or by default from their ratings."""

import cmath
import math
from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np

from ...core.arrays import Array
from .settings import Inverter, Transformer

FILTER_PU = {"l_h": 0.1, "r_ohm": 0.005, "c_f": 0.05, "damping_ohm": 0.5}
_LCL_PU = FILTER_PU | {"grid_l_h": 0.05, "grid_r_ohm": 0.0025}
_DEAD_S_PER_DC_V = 2.5e-9  # transistors for higher voltages switch more slowly
_USUAL_DEAD_SHARE = 0.02  # of the carrier's period, at most
_HIGHEST_DEFAULT_V = 690.0
TRANSFORMER_TURN = cmath.rect(1, math.radians(30))  # YNd1: the bus leads the inverter
_OWN = (
    "rating_va", "p_w", "q_var", "v_pu", "f_hz", "inertia_s", "droop_pu", "q_droop_pu",
    "virtual_r_pu", "virtual_x_pu", "current_limit_pu", "modulation_pu", "angle_deg", "dc_v",
    "pll_kp_per_s", "pll_ki_per_s2", "current_bandwidth_per_s", "current_corner_per_s",
    "damping_ratio", "carrier_hz", "dead_time_s", *(f"filter.{key}" for key in _LCL_PU),
)  # fmt: skip
_OF_TRANSFORMER = ("voltage_v", "x_pu", "r_pu")


def assumptions(unit: Inverter) -> Iterator[str]:
    """Name the defaults that an LCL filter, dead time or a fourth wire relies on."""
    if unit.filter.type == "lcl":
        given = unit.filter.given(*_LCL_PU)
        if lacking := [f"{key} of {pu:g} pu" for key, pu in _LCL_PU.items() if key not in given]:
            yield f"an LCL filter with {', '.join(lacking)}"
    if unit.dead_time_s is True:
        yield (
            f"a dead time of {_DEAD_S_PER_DC_V * 1e9:g} ns for each volt of dc_v, up to "
            f"{_USUAL_DEAD_SHARE:.0%} of the carrier's period,"
        )
    if unit.dead_time_s and "carrier_hz" not in unit.model_fields_set:
        yield f"a carrier of {unit.carrier_hz:g} Hz"
    if unit.wires == 4:
        yield "a split DC link whose midpoint is stiff and solidly earthed"


class Sizes:
    """All inverters of all lanes, as arrays over (lane, inverter)."""

    def __init__(
        self, lanes: Sequence[Sequence[Inverter]], bus_v: Array, f_hz: float, step_s: float
    ) -> None:
        self._lanes, self._omega, self._step_s = lanes, math.tau * f_hz, step_s
        own, of_transformer, none = attrgetter(*_OWN), attrgetter(*_OF_TRANSFORMER), Transformer()
        rows = [[own(u) + of_transformer(u.transformer or none) for u in lane] for lane in lanes]
        names = _OWN + _OF_TRANSFORMER
        table = np.array(rows, float).reshape(len(lanes), len(lanes[0]), len(names))
        self.given = dict(zip(names, table.transpose(2, 0, 1), strict=True))
        self._derive(bus_v, f_hz)

    def given_or(self, name: str, default: Array | float) -> Array:
        return np.where(np.isnan(self.given[name]), default, self.given[name])

    def setting(self, rows: list[int], name: str) -> Array:
        """Return a setting of some inverters that have one law, or of that law."""
        if name in self.given:
            return self.given[name][:, rows]
        return np.array(
            [[getattr(lane[k].law_settings, name) for k in rows] for lane in self._lanes]
        )

    def _derive(self, bus_v: Array, f_hz: float) -> None:
        given, omega, units = self.given, self._omega, self._lanes[0]
        has_transformer = np.array([unit.transformer is not None for unit in units], bool)
        self.bus_v, self.rating_va = bus_v, given["rating_va"]
        self.rated_v = self.given_or(
            "voltage_v", np.where(has_transformer, bus_v.clip(max=_HIGHEST_DEFAULT_V), bus_v)
        )
        self.base_ohm = base = self.rated_v**2 / self.rating_va
        self.half_dc_v = 0.5 * self.given_or("dc_v", 2 * self.rated_v)
        self.f_hz = self.given_or("f_hz", f_hz)
        self.l_h = self.given_or("filter.l_h", FILTER_PU["l_h"] * base / omega)
        self.l_per_step = self.l_h / self._step_s
        self.r_ohm = self.given_or("filter.r_ohm", FILTER_PU["r_ohm"] * base)
        c_f = self.given_or("filter.c_f", FILTER_PU["c_f"] / base / omega)
        damping_ohm = self.given_or("filter.damping_ohm", FILTER_PU["damping_ohm"] * base)
        has_capacitor = np.array([unit.filter.type != "l" for unit in units], bool)
        self.z_inductor = self.r_ohm + 1j * omega * self.l_per_step * self._step_s
        self.y_capacitor = has_capacitor / (damping_ohm - 1j / (omega * c_f))
        self.ratio = np.where(has_transformer, TRANSFORMER_TURN, 1) * bus_v / self.rated_v
        self.z_transformer = (given["r_pu"] + 1j * given["x_pu"]) * has_transformer
        self.z_virtual = given["virtual_r_pu"] + 1j * given["virtual_x_pu"]
        self.z_to_bus = self.z_transformer  # in pu, from the filter's capacitor
        if any(is_lcl := [unit.filter.type == "lcl" for unit in units]):
            r_ohm = self.given_or("filter.grid_r_ohm", _LCL_PU["grid_r_ohm"] * base)
            l_h = self.given_or("filter.grid_l_h", _LCL_PU["grid_l_h"] * base / omega)
            self.z_to_bus = self.z_transformer + (r_ohm + 1j * omega * l_h) / base * is_lcl

    @property
    def dead_share(self) -> Array:
        """The dead time over the carrier's period."""
        carrier_hz = self.given["carrier_hz"]
        usual = (_DEAD_S_PER_DC_V * 2 * self.half_dc_v * carrier_hz).clip(max=_USUAL_DEAD_SHARE)
        is_usual = [[unit.dead_time_s is True for unit in lane] for lane in self._lanes]
        return np.asarray(np.where(is_usual, usual, self.given["dead_time_s"] * carrier_hz))

    @property
    def ripple_gain(self) -> Array:
        """The bridge's current at the carrier's frequency, over what its inductor alone passes."""
        order = math.tau * self.given["carrier_hz"] / self._omega
        has_capacitor, x_ohm = self.y_capacitor != 0, self.z_inductor.imag * order
        capacitor = (1 / np.where(has_capacitor, self.y_capacitor, 1)).imag / order
        beyond = np.where(has_capacitor, capacitor, self.z_to_bus.imag * self.base_ohm * order)
        return np.asarray(1 / (1 + beyond / x_ohm).clip(0.5))  # bounded near a resonance

    def stepped_impedance(self, speed: Array | float) -> Array:
        """Return the impedance of the inductor's backward-Euler step."""
        angle = self._omega * self._step_s * (1 + speed)
        return np.asarray(self.r_ohm + self.l_per_step * (1 - np.exp(-1j * angle)))
