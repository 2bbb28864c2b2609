"""A motor's ratings from its pandapower row, with defaults for those that it lacks."""

import math
from typing import NamedTuple

from ...network.rows import Row
from ...network.wiring import Wiring

_LRC_PU = 6.0
_LEAST_RX = 0.05  # without resistance a rotor has no torque
_MOST_VOLTAGE_RATIO = 1.25


class Ratings(NamedTuple):
    """What the equivalent circuit is derived from."""

    rating_va: float
    rated_v: float
    locked_pu: complex  # the locked-rotor impedance


def read_ratings(wiring: Wiring, row: Row) -> Ratings:
    def assume(assumption: str) -> None:
        wiring.circuit.assumptions[assumption].append(row.element)

    def given(column: str, default: float, assumption: str) -> float:
        if row.limit(column):
            return row.positive(column)
        assume(assumption)
        return default

    shaft_w, bus_v = 1e6 * row.positive("pn_mech_mw"), wiring.bus_voltage(row.buses[0])
    cos_phi = given("cos_phi_n", row.positive("cos_phi"), "cos_phi as the rated power factor")
    percent = row.positive("efficiency_percent", 100)
    percent = given("efficiency_n_percent", percent, "efficiency_percent as the rated efficiency")
    at_bus_voltage = "a rated voltage equal to the bus's"
    rated_v = 1e3 * given("vn_kv", bus_v / 1e3, at_bus_voltage)
    if max(rated_v / bus_v, bus_v / rated_v) > _MOST_VOLTAGE_RATIO:
        assume(at_bus_voltage)
        rated_v = bus_v
    lrc_pu = given("lrc_pu", _LRC_PU, f"a locked-rotor current of {_LRC_PU:g} pu")
    usual_rx = 0.42 if rated_v <= 1e3 else 0.15 if shaft_w < 1e6 else 0.1
    rx = given("rx", usual_rx, f"a locked-rotor R/X of {usual_rx:g}")
    if rx < _LEAST_RX:
        assume(f"a locked-rotor R/X of {_LEAST_RX:g}")
        rx = _LEAST_RX
    rating_va = shaft_w / (percent / 100 * min(cos_phi, 1))
    return Ratings(rating_va, rated_v, complex(rx, 1) / (math.hypot(rx, 1) * lrc_pu))
