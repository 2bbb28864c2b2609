"""External grids, generators and extended wards, each as an EMF behind an impedance."""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from ..scenario.changes import Grid
from .circuit import Circuit, SlackShare, Supply, Value, VoltageConstraint, per_lane
from .rows import Row
from .wiring import Wiring

_DEFAULT_FAULT_CURRENT_A = 20e3
_LEAST_DEFAULT_SCR = 10.0
_DEFAULT_RX = 0.1
_DEFAULT_SUBTRANSIENT_PU = 0.2
_GENERATOR_RX = 0.07
_SMALLEST_RATING_SHARE = 0.05  # of all generation, for a unit that only holds voltage


def add_supplies(wiring: Wiring, lanes: Sequence[Sequence[Grid]]) -> None:
    for row in wiring.present("ext_grid"):
        found = {
            grids: _grid_impedance(wiring, row, grids) for grids in dict.fromkeys(map(tuple, lanes))
        }
        z, z_zero = zip(*(found[tuple(grids)] for grids in lanes), strict=True)
        angle = math.radians(row.number("va_degree", 0)) * wiring.has_angles
        v_pu = cmath.rect(row.positive("vm_pu", 1), angle)
        supply = _add(wiring, row, 1 / per_lane(z), 1 / per_lane(z_zero), v_pu, None)
        if row.get("vm_is_emf"):
            _hold_emf(wiring.circuit, supply)
    generators = list(wiring.present("gen"))
    all_mw = max(_total_mw(wiring, "gen"), _total_mw(wiring, "load")) if generators else 0
    for row in generators:
        _add_generator(wiring, row, all_mw)
    for row in wiring.present("xward"):
        if not (z_ohm := complex(row.number("r_ohm"), row.number("x_ohm"))):
            raise row.error("needs r_ohm or x_ohm above zero")
        supply = _add(wiring, row, 1 / z_ohm, 1 / z_ohm, row.positive("vm_pu"), 0.0)
        _hold_emf(wiring.circuit, supply)
        wiring.circuit.holds[supply.hold].can_lead = False
    if wiring.network.options.distributed_slack:
        _distribute_slack(wiring)


def _hold_emf(circuit: Circuit, supply: Supply) -> None:
    """Have the power flow keep the voltage behind a supply's impedance, and not its bus's."""
    branch = circuit.branches[supply.branch]
    branch.in_flow, circuit.holds[supply.hold].node = True, branch.start


def earthing_supplies(wiring: Wiring) -> set[int]:
    """Return the nodes that grids and slack generators earth."""
    rows = (r for r in wiring.network.supplies() if r.element.kind != "gen" or r.get("slack"))
    nodes = wiring.circuit.bus_nodes
    return {nodes[bus] for row in rows if (bus := row.buses[0]) in nodes}


def _distribute_slack(wiring: Wiring) -> None:
    """As in `runpp`, the slack on the first bus keeps its angle, and the others only their size."""
    circuit, network = wiring.circuit, wiring.network
    place = {bus: k for k, bus in enumerate(network.tables["bus"])}
    has_reference = False
    for supply in sorted(circuit.supplies, key=lambda s: place[network[s.element].buses[0]]):
        row, hold, kind = network[supply.element], circuit.holds[supply.hold], supply.element.kind
        weight = row.number("slack_weight", float(kind == "ext_grid"))
        if weight < 0 or (weight and kind == "xward"):
            raise row.error(f"cannot be modelled: distributed_slack with a weight of {weight:g}")
        if kind == "xward":
            continue
        hold.slack = SlackShare(_planned_w(wiring, row) if kind == "gen" else 0.0, weight)
        if hold.p_w is None and row.in_service:
            hold.p_w, has_reference = hold.slack.p_w if has_reference else None, True


def _planned_w(wiring: Wiring, row: Row) -> float:
    return 1e6 * wiring.network.planned_mw(row) * row.number("scaling", 1)


def _add(
    wiring: Wiring, row: Row, y: Value, y_zero: Value, v_pu: complex, p_w: float | None
) -> Supply:
    circuit, bus = wiring.circuit, row.buses[0]
    node = wiring.terminal(row.element, bus, row.in_service)
    branch = circuit.add_source(row.element, "emf", str(row), node, y, y_zero)
    circuit.holds.append(
        VoltageConstraint(str(row), node, v_pu * wiring.bus_voltage(bus), p_w, abs(y))
    )
    circuit.supplies.append(Supply(row.element, branch, len(circuit.holds) - 1))
    return circuit.supplies[-1]


def _grid_impedance(wiring: Wiring, row: Row, changes: Sequence[Grid]) -> tuple[complex, complex]:
    volts, assumed = wiring.bus_voltage(row.buses[0]), wiring.circuit.assumptions
    s_sc_va, rx, scale = 1e6 * row.number("s_sc_max_mva", 0), row.get("rx_max"), 1.0
    for change in changes:
        if change.ext_grid is None or wiring.network.find("ext_grid", change.ext_grid) is row:
            s_sc_va, scale = change.s_sc_va or s_sc_va, scale * change.impedance_scale
            rx = rx if change.rx is None else change.rx
    if s_sc_va <= 0:
        s_sc_va = math.sqrt(3) * volts * _DEFAULT_FAULT_CURRENT_A
        s_sc_va = max(s_sc_va, _LEAST_DEFAULT_SCR * 1e6 * _total_mw(wiring, "load"))
        assumed[f"a short-circuit power of {s_sc_va / 1e6:.4g} MVA"].append(row.element)
    if not isinstance(rx, int | float):
        rx = row.number("rx_max", _DEFAULT_RX)
        assumed[f"R/X of {_DEFAULT_RX}"].append(row.element)
    if not row.number("x0x_max", 0):
        assumed["zero-sequence impedance equal to the positive"].append(row.element)
    x = scale * volts**2 / s_sc_va / math.hypot(1, rx)
    x_zero = (row.number("x0x_max", 0) or 1) * x
    return complex(rx * x, x), complex(row.number("r0x0_max", rx) * x_zero, x_zero)


def _add_generator(wiring: Wiring, row: Row, all_mw: float) -> None:
    circuit, is_slack = wiring.circuit, bool(row.get("slack"))
    rating_va = 1e6 * row.number("sn_mva", 0)
    if rating_va <= 0:
        least_mw = all_mw * (1 if is_slack else _SMALLEST_RATING_SHARE)
        rating_va = 1e6 * max(abs(row.number("p_mw", 0)), least_mw, 1e-3) / 0.8
        circuit.assumptions["a rating from its power"].append(row.element)
    if not row.number("xdss_pu", 0):
        circuit.assumptions[f"a reactance of {_DEFAULT_SUBTRANSIENT_PU} pu"].append(row.element)
    volts = 1e3 * row.number("vn_kv", 0) or wiring.bus_voltage(row.buses[0])
    x = (row.number("xdss_pu", 0) or _DEFAULT_SUBTRANSIENT_PU) * volts**2 / rating_va
    y = 1 / complex(row.number("rdss_ohm", 0) or _GENERATOR_RX * x, x)
    p_w = None if is_slack else _planned_w(wiring, row)
    # A slack generator stands in for a grid: it is earthed.
    supply = _add(wiring, row, y, y if is_slack else 0, row.positive("vm_pu", 1), p_w)
    supply.rating_va, supply.rated_v = rating_va, volts
    if (options := wiring.network.options).enforce_q_lims and not is_slack:
        low, high = wiring.network.limits_mvar(row)
        limits = 1e6 * (low - options.delta), 1e6 * (high + options.delta)
        circuit.holds[supply.hold].q_limits_var = limits


def _total_mw(wiring: Wiring, kind: str) -> float:
    if kind not in wiring.network.tables:
        return 0.0
    rows = wiring.network.tables[kind].rows()
    return float(np.abs(rows.where(rows.in_service).number("p_mw", 0)).sum())
