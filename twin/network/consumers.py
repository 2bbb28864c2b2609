"""Loads, sgens, storage, shunts and wards: everything with a set power."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..core.arrays import Array
from ..core.errors import Place, ScenarioError
from ..scenario.changes import Demand
from ..scenario.fields import AtConsumer
from .circuit import EARTH, Branch, Circuit, Consumer
from .conductors import LimbData
from .couplings import padded, wirings
from .earthing import loosely_earthed
from .limbs import DELTA, WYE
from .network import Element, Network, Row
from .taps import at_step
from .wiring import Wiring

GENERATING = ("sgen", "asymmetric_sgen")  # in pandapower, their power is positive into the grid
FEEDING = ("inverter", "device", "ext_grid", "gen", *GENERATING)  # and so is a sensor's
SCALED_TOGETHER = ("load", "asymmetric_load", "motor")
_ASYMMETRIC = ("asymmetric_load", "asymmetric_sgen")
_DEPENDENCE = [f"const_{term}{part}_percent" for term in "iz" for part in ("", "_p", "_q")]

Terms = tuple[complex, complex, complex]


def add_consumers(wiring: Wiring) -> None:
    circuit, needs = wiring.circuit, wiring.needs
    rows = list(wiring.present(*AtConsumer.KINDS, "xward", is_per_phase=None))
    is_asymmetric = any(row.element.kind in _ASYMMETRIC for row in rows)
    circuit.is_balanced = not (is_asymmetric or circuit.is_per_phase)
    unearthed = loosely_earthed(circuit, wiring.earthed, wiring.unearthed)
    dependence = _voltage_dependence(wiring, [x for x in rows if not _limb_data(wiring, x)])
    for row in rows:
        element, bus = row.element, row.buses[0]
        bus_node = circuit.bus_nodes[bus]
        power, own = _phase_terms(wiring.network, row), _limb_data(wiring, row)
        if not own and (shares := dependence.get(bus_node)):
            power = [_dependent(terms, *shares) for terms in power]
        if (
            element not in needs.changed
            and element not in needs.operated
            and not any(map(any, power))
            and not is_idling(row)
        ):
            continue
        node = wiring.terminal(element, bus, row.in_service)
        # "wye" is pandapower's default. It must not earth a network that is built to have no earth.
        is_delta = row.get("type") == "delta" or (bus_node in unearthed and len(set(power)) == 1)
        is_follower = _can_generate(element, power) or element in needs.constant
        is_machine = _is_motor(row) and not is_follower
        is_delta |= is_machine
        limbs, rated_pu = DELTA if is_delta else WYE, 1.0
        if own:
            is_delta = all(0 not in limb for limb in own.limbs)
            limbs, rated_pu = _own_limbs(row, own, wiring.bus_voltage(bus))
        if is_follower:
            branch = circuit.add_source(element, "follower", str(row), node, 0, 0)
            if not circuit.is_balanced:  # its EMF is then by limb
                circuit.branches[branch].wiring = np.eye(3)
                circuit.branches[branch].end_wiring = limbs
        else:
            turns = None if circuit.is_balanced else limbs
            load = Branch(element, "load", node, EARTH, 0, 0, wiring=turns, in_flow=False)
            branch = circuit.add_branch(load)
        is_on = row.in_service or element in needs.operated
        circuit.consumers.append(
            Consumer(
                element,
                str(row),
                node,
                bus_node,
                branch,
                power,
                is_delta,
                is_follower,
                is_on,
                _can_generate(element, power),
                is_machine,
                limbs,
                rated_pu,
                own.v_band_pu if own else None,
            )
        )


def _limb_data(wiring: Wiring, row: Row) -> LimbData | None:
    return row.phase_data if wiring.circuit.is_per_phase else None


def _own_limbs(row: Row, own: LimbData, bus_v: float) -> tuple[Array, float]:
    """Return the matrix of a per-phase consumer's limbs, and their rated voltage in pu."""
    if "limbs" not in row.derived:
        terms = [[(own.bus, start, 1.0), (own.bus, end, -1.0)] for start, end in own.limbs]
        if len({0 in limb for limb in own.limbs}) > 1:
            raise row.error("cannot be modelled: some of its limbs are earthed, and some are not")
        row.derived["limbs"] = padded(wirings(terms)[own.bus, 0])
    nominal_v = bus_v / math.sqrt(3) if 0 in own.limbs[0] else bus_v
    return row.derived["limbs"], (own.limb_v or nominal_v) / nominal_v


@lru_cache(maxsize=8)
def voltage_dependent_loads(network: Network) -> frozenset[Element]:
    """Return the ordinary loads whose columns give them a law other than an impedance's."""
    is_wanted = network.options.voltage_depend_loads
    if is_wanted is False or (is_wanted is None and any(network.rows(*_ASYMMETRIC))):
        return frozenset()
    given = (row for row in network.rows("load") if any(map(row.values.get, _DEPENDENCE)))
    laws = ((row.element, _shares(row)) for row in given if not row.phase_data)
    return frozenset(element for element, law in laws if any(law) and law != (0, 1 + 1j))


def _is_motor(row: Row) -> bool:
    return row.element.kind == "motor" and row.number("pn_mech_mw") > 0


def is_idling(row: Row) -> bool:
    """Say whether it is a motor that turns with no load, though the power flow gives it nothing."""
    return (
        _is_motor(row) and row.number("scaling", 1) > 0 and not row.number("loading_percent", 100)
    )


def check_demand(network: Network, row: Row, demand: Demand, place: Place) -> None:
    if (demand.p_w or 0) < 0 and not _can_generate(row.element, _phase_terms(network, row)):
        raise ScenarioError((*place, "p_w"), f"is negative, but {row} cannot generate; use an sgen")


def addressed(network: Network, circuit: Circuit, demand: Demand) -> list[int]:
    """Return the consumers that a demand acts on."""
    consumers = enumerate(circuit.consumers)
    if demand.target is None:
        return [k for k, c in consumers if c.is_on and c.element.kind in SCALED_TOGETHER]
    element = network.find(*demand.target).element
    return [k for k, consumer in consumers if consumer.element == element]


def demanded(power: Array, demand: Demand, kind: str, shares: Array | float = 1.0) -> Array:
    """Return `power`, over (..., limb), with the demand's p_w and q_var shared among the limbs."""
    share = (-1 if kind in GENERATING else 1) * shares
    p = power.real if demand.p_w is None else demand.p_w * share
    q = power.imag if demand.q_var is None else demand.q_var * share
    return np.broadcast_to(p + 1j * q, power.shape)


def power_terms(circuit: Circuit) -> Array:
    """Return what is drawn at nominal voltage, over (lane, consumer, power of v, limb).

    A balanced circuit has one limb, which stands for all three.
    """
    terms = np.array([c.power for c in circuit.consumers], complex).reshape(-1, 3, 3).swapaxes(1, 2)
    terms = terms.sum(axis=2, keepdims=True) if circuit.is_balanced else terms
    return np.repeat(terms[None], circuit.lanes, axis=0)


def set_peak(terms: Array, peak_w: float, kind: str, shares: Array) -> None:
    """Make one consumer's terms a constant power of this size, at the power factor it had."""
    power = terms.sum(axis=0)
    terms[:] = 0
    if p_w := power.sum().real:
        terms[0] = power * peak_w / abs(p_w) * np.sign(p_w) * (-1 if kind in GENERATING else 1)
    else:
        terms[0] = peak_w * (-1 if kind in GENERATING else 1) * shares


def apply_demands(
    result: Array,
    network: Network,
    circuit: Circuit,
    lanes: Sequence[Sequence[Demand]],
    shares: Array,
) -> None:
    rows_of: dict[object, list[int]] = {}
    for lane, demands in zip(result, lanes, strict=True):
        for demand in demands:
            if demand.target not in rows_of:
                rows_of[demand.target] = addressed(network, circuit, demand)
            rows = rows_of[demand.target]
            if demand.scale is not None:
                lane[rows] *= demand.scale
            elif demand.target and demand.given(
                "p_w", "q_var"
            ):  # what is given becomes a constant power
                constant = demanded(lane[rows, 0], demand, demand.target[0], shares[rows])
                unset = lane[rows]
                lane[rows] = unset.real * (demand.p_w is None) + 1j * unset.imag * (
                    demand.q_var is None
                )
                lane[rows, 0] = constant


def _can_generate(element: Element, power: Sequence[Terms]) -> bool:
    return element.kind in (*GENERATING, "storage") or any(sum(t).real < 0 for t in power)


def _phase_terms(network: Network, row: Row) -> list[Terms]:
    kind = row.element.kind
    factor = 1e6 * row.number("scaling", 1) * (-1 if kind in GENERATING else 1)
    if kind in _ASYMMETRIC:
        return [(factor * _power(row, f"p_{x}_mw", f"q_{x}_mvar"), 0j, 0j) for x in "abc"]
    if network.is_per_phase and row.phase_data:
        return _limb_terms(row, factor)
    constant, current, impedance = _TERMS.get(kind, _load_terms)(network, row)
    return [(constant * factor / 3, current * factor / 3, impedance * factor / 3)] * 3


def _limb_terms(row: Row, factor: float) -> list[Terms]:
    count = len(row.phase_data.limbs)
    power = factor * complex(row.number("p_mw", 0), row.number("q_mvar", 0)) / count
    shares = (0j, 1 + 1j) if row.element.kind == "shunt" else _shares(row)
    return [_dependent((power, 0j, 0j), *shares)] * count + [(0j, 0j, 0j)] * (3 - count)


def _power(row: Row, p: str, q: str) -> complex:
    return complex(row.number(p), row.number(q, 0))


def _voltage_dependence(wiring: Wiring, rows: list[Row]) -> dict[int, tuple[complex, complex]]:
    """Return the shares of constant current and impedance at each node, for P and for Q.

    `runpp` takes the mean of a bus's loads, and applies it to all constant power there.
    """
    circuit, is_wanted = wiring.circuit, wiring.network.options.voltage_depend_loads
    loads = [row for row in rows if row.element.kind == "load" and row.in_service]
    dependent = [
        row for row in loads if any(map(row.values.get, _DEPENDENCE)) and any(_shares(row))
    ]
    if not dependent or is_wanted is False:
        return {}
    if not (is_wanted or circuit.is_balanced or circuit.is_per_phase):
        circuit.assumptions["constant power, as in runpp_3ph,"] += [r.element for r in dependent]
        return {}
    at_node = defaultdict(list)
    for row in loads:
        at_node[circuit.bus_nodes[row.buses[0]]].append(_shares(row))
    means = {node: tuple(np.mean(shares, axis=0).tolist()) for node, shares in at_node.items()}
    for row in rows:
        mean = means.get(circuit.bus_nodes[row.buses[0]], (0j, 0j))
        if row.element.kind != "shunt" and not np.allclose(mean, _shares(row)):
            assumption = "the mean voltage dependence of the bus's loads, as in runpp,"
            circuit.assumptions[assumption].append(row.element)
    return means


def _shares(row: Row) -> tuple[complex, complex]:
    def share(term: str) -> complex:
        both = row.number(f"const_{term}_percent", 0)  # as pandapower 2 saved it
        return complex(*(row.number(f"const_{term}_{x}_percent", both) / 100 for x in "pq"))

    return share("i"), share("z")


def _dependent(terms: Terms, *shares: complex) -> Terms:
    s = terms[0]
    current, impedance = (complex(s.real * share.real, s.imag * share.imag) for share in shares)
    return s - current - impedance, terms[1] + current, terms[2] + impedance


def _load_terms(network: Network, row: Row) -> Terms:
    return _power(row, "p_mw", "q_mvar"), 0j, 0j


def _sgen_terms(network: Network, row: Row) -> Terms:
    low, high = network.limits_mvar(row)
    return complex(network.planned_mw(row), min(max(row.number("q_mvar", 0), low), high)), 0j, 0j


def _motor_terms(network: Network, row: Row) -> Terms:
    loading = row.number("loading_percent", 100) / row.positive("efficiency_percent", 100)
    p = row.number("pn_mech_mw") * loading
    return complex(p, p * math.tan(math.acos(min(row.positive("cos_phi"), 1)))), 0j, 0j


def _shunt_terms(network: Network, row: Row) -> Terms:
    steps = row.number("step", 1)
    if steps and row.get("step_dependency_table"):
        row, steps = at_step(network, row, "shunt_characteristic_table", "step"), 1
    bus_kv = network.tables["bus"][row.buses[0]].positive("vn_kv")
    referral = (bus_kv / row.positive("vn_kv", bus_kv)) ** 2
    return (
        0j,
        0j,
        complex(row.number("p_mw", 0), row.number("q_mvar")) * steps * referral,
    )


def _ward_terms(network: Network, row: Row) -> Terms:
    return _power(row, "ps_mw", "qs_mvar"), 0j, _power(row, "pz_mw", "qz_mvar")


_TERMS = {
    "sgen": _sgen_terms,
    "motor": _motor_terms,
    "shunt": _shunt_terms,
    "ward": _ward_terms,
    "xward": _ward_terms,
}
