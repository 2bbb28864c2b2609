"""Tap changers, and the characteristic tables that taps and shunts may follow."""

import cmath
import math

from .network import Network
from .rows import Row
from .wiring import Wiring

_OF_A_STEP = ("id_characteristic", "step")


def at_step(network: Network, row: Row, table: str, column: str) -> Row:
    """Return a row with the values that a characteristic table has for the step in `column`."""
    wanted = row.number("id_characteristic_table"), row.number(column)
    for entry in network.rows(table):
        if tuple(map(entry.get, _OF_A_STEP)) == wanted:
            given = {key: entry.get(key) for key in entry.values if entry.get(key) is not None}
            return Row(network.label, row.element, row.values | given)
    raise row.error(f"{table} has no step {wanted[1]:g} for id_characteristic {wanted[0]:g}")


def tapped(network: Network, row: Row) -> Row:
    """Return a transformer's row with the impedances of its tap."""
    if row.get("tap_dependency_table"):
        return at_step(network, row, "trafo_characteristic_table", "tap_pos")
    return row


def tap_factor(wiring: Wiring, row: Row, changer: str) -> complex:
    """Return what a tap changer multiplies its winding's voltage by."""
    if changer == "tap" and row.get("tap_dependency_table"):
        return cmath.rect(row.positive("voltage_ratio"), math.radians(row.number("angle_deg", 0)))
    steps = row.number(f"{changer}_pos", math.nan) - row.number(f"{changer}_neutral", math.nan)
    if not steps or math.isnan(steps):
        return 1.0
    size = row.number(f"{changer}_step_percent", 0) / 100
    angle = math.radians(row.number(f"{changer}_step_degree", 0))
    kind = _changer_type(wiring.network, row, changer)
    if kind not in ("Ideal", "Ratio", "Symmetrical"):
        lacking = f"{changer}_changer_type"
    elif row.get("tap_at_star_point") and row.get("tap_step_degree") is None:
        lacking = "tap_step_degree at a star point"
    elif kind != "Ideal":
        return 1 + cmath.rect(steps * size, angle)
    elif abs(steps * size) > 2:
        raise row.error(f"{changer}_pos is beyond what an ideal phase shifter can reach")
    else:
        return cmath.rect(1, steps * angle if angle else 2 * math.asin(steps * size / 2))
    assumption = f"that {changer}_pos is ignored, as in runpp without a {lacking},"
    wiring.circuit.assumptions[assumption].append(row.element)
    return 1.0


def _changer_type(network: Network, row: Row, changer: str) -> str:
    if row.has(column := f"{changer}_changer_type"):
        return row.text(column)
    # Files from pandapower 2 have a flag instead of the type, or nothing.
    if row.has(flag := f"{changer}_phase_shifter") or network.format_version.startswith("2."):
        return "Ideal" if row.get(flag) else "Ratio"
    return ""
