"""Lines and impedances as coupled pi-sections."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from .circuit import Branch, Node, Value
from .network import Element, Row
from .wiring import Wiring

_ZERO_SEQUENCE_FACTOR = 3.0
_ALPHA_PER_K = 4e-3  # as in pandapower


def add_lines(wiring: Wiring, cuts: Mapping[Element, Sequence[Value]]) -> None:
    """Add every line, as one section more for each of its cuts."""
    circuit = wiring.circuit
    # Unless a sensor needs one line's share, all charging on a node is a single branch.
    charging: dict[tuple[Element | None, int], list[Value]] = defaultdict(lambda: [0.0, 0.0, 0.0])
    for row in wiring.present("line"):
        line = row.element
        start, end = (wiring.terminal(line, bus, row.in_service) for bus in row.buses)
        positions = [0.0, *cuts.get(line, ()), 1.0]
        circuit.cut_nodes[line] = [add_cut(wiring, row, start, end, p) for p in positions[1:-1]]
        nodes = [start, *circuit.cut_nodes[line], end]
        z, z_zero, *shunts = _line_constants(wiring, row)
        owner = line if line in wiring.needs.measured else None
        section = None
        for (a, b), (near, far) in zip(pairwise(nodes), pairwise(positions), strict=True):
            share = far - near
            branch = _series(wiring, line, cut_tag(near), a, b, z * share, z_zero * share)
            branch.continues, section = section, circuit.add_branch(branch)
            for node, referral in ((a, 1.0), (b, branch.ratio**-2)):
                for k, shunt in enumerate(shunts):
                    charging[owner, node][k] += shunt * (0.5 * share * referral)
    for (owner, node), (b, b_zero, g) in charging.items():
        key = circuit.nodes[node].key
        circuit.add_shunt(owner, ("charging", key), node, 1j * b, 1j * b_zero)
        circuit.add_shunt(owner, ("conductance", key), node, g, g)


def add_impedances(wiring: Wiring) -> None:
    circuit = wiring.circuit
    for row in wiring.present("impedance"):
        element, rating_va = row.element, 1e6 * row.positive("sn_mva")
        z = complex(row.number("rft_pu"), row.number("xft_pu"))
        if abs(
            complex(row.number("rtf_pu", z.real), row.number("xtf_pu", z.imag)) - z
        ) > 1e-9 * abs(z):
            raise row.error(
                "cannot be modelled: it differs by direction, as no passive circuit does"
            )
        z_zero = complex(row.number("rft0_pu", 0), row.number("xft0_pu", 0))
        if not z_zero:
            z_zero = z
            circuit.assumptions["zero-sequence impedance equal to the positive"].append(element)
        nodes = [wiring.terminal(element, bus, row.in_service) for bus in row.buses]
        base_ohm = [wiring.bus_voltage(bus) ** 2 / rating_va for bus in row.buses]
        series = _series(
            wiring, element, 0.0, nodes[0], nodes[1], z * base_ohm[0], z_zero * base_ohm[0]
        )
        circuit.add_branch(series)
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


def _line_constants(wiring: Wiring, row: Row) -> tuple[complex, complex, float, float, float]:
    """Return series impedance and susceptance in positive and zero sequence, and conductance."""
    length_km, parallel = row.number("length_km"), row.positive("parallel", 1)
    if length_km < 0:
        raise row.error(f"length_km is {length_km:g}, but cannot be negative")
    z = complex(row.number("r_ohm_per_km") * _warming(wiring, row), row.number("x_ohm_per_km"))
    r_zero, x_zero = row.number("r0_ohm_per_km", 0), row.number("x0_ohm_per_km", 0)
    assumed = _ZERO_SEQUENCE_FACTOR * z
    z_zero = complex(r_zero or assumed.real, x_zero or assumed.imag)
    c_nf = row.number("c_nf_per_km", 0)
    if z_zero != complex(r_zero, x_zero):
        wiring.circuit.assumptions["zero-sequence impedance 3 times the positive"].append(
            row.element
        )
    if c_nf and row.get("c0_nf_per_km") is None:
        wiring.circuit.assumptions["zero-sequence capacitance equal to the positive"].append(
            row.element
        )
    series, shunt = length_km / parallel, length_km * parallel
    per_nf = 1e-9 * math.tau * wiring.circuit.f_hz * shunt
    g = 1e-6 * row.number("g_us_per_km", 0) * shunt
    return z * series, z_zero * series, c_nf * per_nf, row.number("c0_nf_per_km", c_nf) * per_nf, g


def _warming(wiring: Wiring, row: Row) -> float:
    """Return the factor on a line's resistance at 20 degrees Celsius."""
    if not wiring.network.options.consider_line_temperature:
        return 1.0
    alpha = row.number("alpha", 0) if row.has("alpha") else _ALPHA_PER_K
    return 1 + alpha * (row.number("temperature_degree_celsius") - 20)


def _series(
    wiring: Wiring, owner: Element, tag: float, start: int, end: int, z: Value, z_zero: Value
) -> Branch:
    """Return a series branch. Like pandapower, keep per-unit voltage between unlike buses."""
    circuit = wiring.circuit
    ratio = circuit.nodes[end].nominal_v / circuit.nodes[start].nominal_v
    # A line of no length is a closed contact.
    least_ohm = 1 / circuit.closed_conductance(start)
    y, y_zero = (
        1 / ((x + least_ohm * (abs(x) < 0.01 * least_ohm)) * ratio**2) for x in (z, z_zero)
    )
    return Branch(owner, tag, start, end, y, y_zero, ratio, ratio)
