"""Lines and impedances as coupled pi-sections."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise, repeat

import numpy as np

from ..core.arrays import Array
from .circuit import CLOSED_OHM_PER_V, EARTH, Branch, Circuit, Node, Value, summed
from .rows import Element, Row
from .tables import Rows
from .wiring import Wiring

# By owner and node: susceptance in positive and zero sequence, and conductance.
Charging = dict[tuple[Element | None, int], list[Value]]

_ZERO_SEQUENCE_FACTOR = 3.0
_ALPHA_PER_K = 4e-3  # as in pandapower


def add_lines(wiring: Wiring, cuts: Mapping[Element, Sequence[Value]]) -> None:
    """Add every line, as one section more for each of its cuts."""
    circuit = wiring.circuit
    for placed in wiring.select("line"):
        rows, ends = placed.rows, wiring.terminals(placed)
        lines, (z, shunts) = rows.elements(), _line_constants(wiring, rows)
        start_v, end_v = np.array([node.nominal_v for node in circuit.nodes])[ends]
        y, ratio = _series(z, start_v, end_v)
        first = len(circuit.branches)
        columns = *ends.tolist(), *y.tolist(), ratio.tolist(), ratio.tolist()
        circuit.branches += map(Branch, lines, repeat(0.0), *columns)
        # Unless a sensor needs one line's share, all charging on a node is a single branch.
        charging: Charging = defaultdict(lambda: [0.0, 0.0, 0.0])
        apart = [x.key for x in (*wiring.needs.measured, *cuts) if x.kind == "line"]
        for k in sorted({rows.keys.index(key) for key in apart if key in rows.keys}):
            _add_sections(
                wiring, first + k, cuts.get(lines[k], ()), z[:, k], shunts[:, k], charging
            )
            shunts[:, k] = 0
        halves = 0.5 * np.concatenate([shunts, shunts / ratio**2], axis=1)
        _add_charging(circuit, summed(halves, ends.ravel(), len(circuit.nodes)), charging)


def _add_sections(
    wiring: Wiring, whole: int, cuts: Sequence[Value], z: Array, shunts: Array, charging: Charging
) -> None:
    """Divide a line's branch at its cuts, and add up the charging of its sections."""
    circuit, branch = wiring.circuit, wiring.circuit.branches[whole]
    line, start, end = branch.owner, branch.start, branch.end
    assert line is not None
    circuit.cut_nodes[line] = [add_cut(wiring, wiring.network[line], start, end, p) for p in cuts]
    nodes, positions = [start, *circuit.cut_nodes[line], end], [0.0, *cuts, 1.0]
    owner, section = line if line in wiring.needs.measured else None, None
    for (a, b), (near, far) in zip(pairwise(nodes), pairwise(positions), strict=True):
        share = far - near
        branch = _section(wiring, line, cut_tag(near), a, b, np.multiply.outer(z, share))
        if section is None:
            circuit.branches[section := whole] = branch
        else:
            branch.continues, section = section, circuit.add_branch(branch)
        for node, referral in ((a, 1.0), (b, branch.ratio**-2)):
            for k, shunt in enumerate(shunts.tolist()):
                charging[owner, node][k] += shunt * (0.5 * share * referral)


def _add_charging(circuit: Circuit, of_whole_lines: Array, of_sections: Charging) -> None:
    """The first is over (the three kinds of shunt, node)."""
    for (owner, node), shunts in of_sections.items():
        if owner is None:
            shunts = [x + y for x, y in zip(shunts, of_whole_lines[:, node].tolist(), strict=True)]
            of_whole_lines[:, node] = 0
        (b, b_zero, g), key = shunts, circuit.nodes[node].key
        circuit.add_shunt(owner, ("charging", key), node, 1j * b, 1j * b_zero)
        circuit.add_shunt(owner, ("conductance", key), node, g, g)
    for part, y in (("charging", 1j * of_whole_lines[:2]), ("conductance", of_whole_lines[[2, 2]])):
        if nodes := np.flatnonzero(y.any(axis=0)).tolist():
            parts = [(part, circuit.nodes[node].key) for node in nodes]
            positive, zero = y[:, nodes].tolist()
            circuit.branches += map(
                Branch, repeat(None), parts, nodes, repeat(EARTH), positive, zero
            )


def add_impedances(wiring: Wiring) -> None:
    circuit = wiring.circuit
    for row in wiring.present("impedance"):
        element, rating_va = row.element, 1e6 * row.positive("sn_mva")
        z = complex(row.number("rft_pu"), row.number("xft_pu"))
        z_back = complex(row.number("rtf_pu", z.real), row.number("xtf_pu", z.imag))
        if abs(z_back - z) > 1e-9 * abs(z):
            cause = "cannot be modelled: it differs by direction, as no passive circuit does"
            raise row.error(cause)
        z_zero = complex(row.number("rft0_pu", 0), row.number("xft0_pu", 0))
        if not z_zero:
            z_zero = z
            circuit.assumptions["zero-sequence impedance equal to the positive"].append(element)
        nodes = [wiring.terminal(element, bus, row.in_service) for bus in row.buses]
        base_ohm = [wiring.bus_voltage(bus) ** 2 / rating_va for bus in row.buses]
        series = np.array([z, z_zero]) * base_ohm[0]
        circuit.add_branch(_section(wiring, element, 0.0, nodes[0], nodes[1], series))
        for side, node, base in zip("ft", nodes, base_ohm, strict=True):
            y = complex(row.number(f"g{side}_pu", 0), row.number(f"b{side}_pu", 0))
            y_zero = complex(row.number(f"g{side}0_pu", y.real), row.number(f"b{side}0_pu", y.imag))
            circuit.add_shunt(element, side, node, y / base, y_zero / base)


def cut_tag(position: Value) -> float:
    return float(position if isinstance(position, float) else position[0])


def add_cut(wiring: Wiring, row: Row, start: int, end: int, position: Value) -> int:
    key, nominal_v = (row.element, cut_tag(position)), wiring.circuit.nodes[start].nominal_v
    between = (
        (start, 1 - position),
        (end, position * nominal_v / wiring.circuit.nodes[end].nominal_v),
    )
    return wiring.circuit.add_node(Node(key, f"the fault on {row}", nominal_v, between))


def _line_constants(wiring: Wiring, rows: Rows) -> tuple[Array, Array]:
    """Return impedance in positive and zero sequence, and those susceptances with conductance."""
    length_km, parallel = rows.number("length_km"), rows.positive("parallel", 1)
    if length_km.min() < 0:
        row = rows[int(np.argmax(length_km < 0))]
        raise row.error(f"length_km is {row.number('length_km'):g}, but cannot be negative")
    ohms = np.array(
        [rows.number("r_ohm_per_km") * _warming(wiring, rows), rows.number("x_ohm_per_km")]
    )
    given = np.array([rows.number("r0_ohm_per_km", 0), rows.number("x0_ohm_per_km", 0)])
    zero_ohms = np.where(given, given, _ZERO_SEQUENCE_FACTOR * ohms)
    c_nf = rows.number("c_nf_per_km", 0)
    for assumption, is_assumed in (
        ("zero-sequence impedance 3 times the positive", (zero_ohms != given).any(axis=0)),
        (
            "zero-sequence capacitance equal to the positive",
            np.isnan(rows.given("c0_nf_per_km")) & (c_nf != 0),
        ),
    ):
        if is_assumed.any():
            wiring.circuit.assumptions[assumption] += rows.where(is_assumed).elements()
    per_nf, g = 1e-9 * math.tau * wiring.circuit.f_hz, 1e-6 * rows.number("g_us_per_km", 0)
    shunts = np.array([c_nf * per_nf, rows.number("c0_nf_per_km", c_nf) * per_nf, g])
    r, x = np.array([ohms, zero_ohms]).swapaxes(0, 1)
    return (r + 1j * x) * (length_km / parallel), shunts * (length_km * parallel)


def _warming(wiring: Wiring, rows: Rows) -> Value:
    """Return the factor on a line's resistance at 20 degrees Celsius."""
    if not wiring.network.options.consider_line_temperature:
        return 1.0
    alpha = rows.number("alpha", 0) if rows.table.has("alpha") else _ALPHA_PER_K
    return 1 + alpha * (rows.number("temperature_degree_celsius") - 20)


def _series(z: Array, start_v: Value, end_v: Value) -> tuple[Array, Value]:
    """Return admittance and ratio. Like pandapower, keep per-unit voltage between unlike buses."""
    # A line of no length is a closed contact.
    ratio, least_ohm = end_v / start_v, CLOSED_OHM_PER_V * start_v
    return 1 / ((z + least_ohm * (np.abs(z) < 0.01 * least_ohm)) * ratio**2), ratio


def _section(wiring: Wiring, owner: Element, tag: float, start: int, end: int, z: Array) -> Branch:
    """`z` is by sequence, and then by lane if they differ."""
    nodes = wiring.circuit.nodes
    y, ratio = _series(z, nodes[start].nominal_v, nodes[end].nominal_v)
    positive, zero = y.tolist() if y.ndim == 1 else y
    return Branch(owner, tag, start, end, positive, zero, ratio, ratio)
