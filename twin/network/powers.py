"""What each kind of consumer draws at nominal voltage, from its table.

A limb's power has three terms: a constant one, one proportional to v, and one to v squared.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.arrays import Array
from .network import Network
from .rows import Row
from .tables import Rows
from .taps import at_step

GENERATING = ("sgen", "asymmetric_sgen")  # in pandapower, their power is positive into the grid
ASYMMETRIC = ("asymmetric_load", "asymmetric_sgen")
_DEPENDENCE = [f"const_{term}{part}_percent" for term in "iz" for part in ("", "_p", "_q")]

Terms = tuple[complex, complex, complex]


def power_by_limb(network: Network, rows: Rows) -> Array:
    """Return the terms over (row, limb, term)."""
    power = np.zeros((len(rows), 3, 3), complex)
    factor = rows.number("scaling", 1) * (-1e6 if rows.kind in GENERATING else 1e6)
    ordinary: Array | slice = slice(None)
    if rows.kind in ASYMMETRIC:
        power[..., 0] = np.transpose([_power(rows, f"p_{x}_mw", f"q_{x}_mvar") for x in "abc"])
        return np.asarray(power * factor[:, None, None])
    if network.is_per_phase:
        ordinary = np.array([row.phase_data is None for row in rows], bool)
        for k in np.flatnonzero(~ordinary).tolist():
            power[k] = _limb_terms(rows[k], factor.item(k))
        rows = rows.where(ordinary)
    constant, impedance = _TERMS.get(rows.kind, _load_terms)(network, rows)
    power[ordinary, :, 0] = (constant * factor[ordinary] / 3)[:, None]
    power[ordinary, :, 2] = (impedance * factor[ordinary] / 3)[:, None]
    return power


def _limb_terms(row: Row, factor: float) -> list[Terms]:
    count = len(row.phase_data.limbs)
    power = factor * complex(row.number("p_mw", 0), row.number("q_mvar", 0)) / count
    shares = (0j, 1 + 1j) if row.element.kind == "shunt" else shares_of(row)
    return [dependent((power, 0j, 0j), *shares)] * count + [(0j, 0j, 0j)] * (3 - count)


def with_shares(rows: Rows) -> Rows:
    """Return the loads that have anything but zero in a column of voltage dependence."""
    given = [rows.given(column) for column in _DEPENDENCE if not rows.table.is_blank(column)]
    return rows.where(np.nansum(np.abs(given), axis=0) > 0) if given else rows.table.rows([])


def shares_of(row: Row) -> tuple[complex, complex]:
    """Return the shares of constant current and impedance, with those of Q as imaginary parts."""

    def share(term: str) -> complex:
        both = row.number(f"const_{term}_percent", 0)  # as pandapower 2 saved it
        return complex(*(row.number(f"const_{term}_{x}_percent", both) / 100 for x in "pq"))

    return share("i"), share("z")


def dependent(terms: Terms, *shares: complex) -> Terms:
    s = terms[0]
    current, impedance = (complex(s.real * share.real, s.imag * share.imag) for share in shares)
    return s - current - impedance, terms[1] + current, terms[2] + impedance


def _power(rows: Rows, p: str, q: str) -> Array:
    return np.asarray(rows.number(p) + 1j * rows.number(q, 0))


# Each of these returns the constant term and the impedance's, in MVA.
def _load_terms(network: Network, rows: Rows) -> tuple[Array, float]:
    return _power(rows, "p_mw", "q_mvar"), 0


def _sgen_terms(network: Network, rows: Rows) -> tuple[Array, float]:
    power = _power(rows, "p_mw", "q_mvar")
    if rows and (network.options.enforce_p_lims or network.options.enforce_q_lims):
        low, high = np.transpose([network.limits_mvar(row) for row in rows])
        power = [network.planned_mw(row) for row in rows] + 1j * power.imag.clip(low, high)
    return power, 0


def _motor_terms(network: Network, rows: Rows) -> tuple[Array, float]:
    loading = rows.number("loading_percent", 100) / rows.positive("efficiency_percent", 100)
    angle = np.arccos(rows.positive("cos_phi").clip(max=1))
    return rows.number("pn_mech_mw") * loading * (1 + 1j * np.tan(angle)), 0


def _shunt_terms(network: Network, rows: Rows) -> tuple[float, Array]:
    steps = rows.number("step", 1)
    power = (rows.number("p_mw", 0) + 1j * rows.number("q_mvar")) * steps
    for k in ((np.abs(rows.given("step_dependency_table")) > 0) & (steps != 0)).nonzero()[0]:
        row = at_step(network, rows[k], "shunt_characteristic_table", "step")
        power[k] = complex(row.number("p_mw", 0), row.number("q_mvar"))
    bus_kv = network.tables["bus"].rows(rows.number("bus").astype(int).tolist()).positive("vn_kv")
    return 0, power * (bus_kv / rows.positive("vn_kv", bus_kv)) ** 2


def _ward_terms(network: Network, rows: Rows) -> tuple[Array, Array]:
    return _power(rows, "ps_mw", "qs_mvar"), _power(rows, "pz_mw", "qz_mvar")


_TERMS: dict[str, Callable[[Network, Rows], tuple[Any, Any]]] = {
    "sgen": _sgen_terms,
    "motor": _motor_terms,
    "shunt": _shunt_terms,
    "ward": _ward_terms,
    "xward": _ward_terms,
}
