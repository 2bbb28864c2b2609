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
from .network import Network
from .powers import ASYMMETRIC, GENERATING, dependent, power_by_limb, shares_of, with_shares
from .rows import Element, Row
from .tables import Rows
from .wiring import Placed, Wiring

FEEDING = ("inverter", "device", "ext_grid", "gen", *GENERATING)  # a sensor counts their output
SCALED_TOGETHER = ("load", "asymmetric_load", "motor")

# By node, the shares of constant current and impedance.
Dependence = dict[int, tuple[complex, complex]]


def add_consumers(wiring: Wiring) -> None:
    circuit = wiring.circuit
    tables = list(wiring.select(*AtConsumer.KINDS, "xward", is_per_phase=None))
    is_asymmetric = any(rows.kind in ASYMMETRIC for rows, _ in tables)
    circuit.is_balanced = not (is_asymmetric or circuit.is_per_phase)
    unearthed = loosely_earthed(circuit, wiring.earthed, wiring.unearthed)
    dependence = _voltage_dependence(wiring, [rows for rows, _ in tables])
    powers = [_add_table(wiring, placed, unearthed, dependence) for placed in tables]
    circuit.power = np.concatenate([circuit.power, *powers])


def _add_table(
    wiring: Wiring, placed: Placed, unearthed: set[int], dependence: Dependence
) -> Array:
    """Add one kind of consumer, and return the terms of those that are added."""
    circuit, needs, rows = wiring.circuit, wiring.needs, placed.rows
    power = power_by_limb(wiring.network, rows)
    for k, node in enumerate(wiring.bus_nodes[placed.buses[0]].tolist() if dependence else ()):
        if node in dependence and not _limb_data(wiring, rows[k]):
            power[k] = [dependent(terms, *dependence[node]) for terms in power[k].tolist()]
    if not (is_kept := np.asarray(power.any(axis=(1, 2)))).all():
        for k in np.flatnonzero(~is_kept).tolist():
            element = Element(rows.kind, rows.keys[k])
            is_wanted = element in needs.changed or element in needs.operated
            is_kept[k] = is_wanted or (rows.kind == "motor" and is_idling(rows[k]))
        placed, power = placed.where(is_kept), power[is_kept]
    rows, bus_nodes = placed.rows, wiring.bus_nodes[placed.buses[0]].tolist()
    is_even = (power == power[:, :1]).all(axis=(1, 2)).tolist()
    for element, node, bus_node, terms, kind, evenly, in_service, can_generate in zip(
        rows.elements(),
        wiring.terminals(placed)[0].tolist(),
        bus_nodes,
        power,
        rows.cells("type"),
        is_even,
        rows.in_service.tolist(),
        _can_generate(rows.kind, power).tolist(),
        strict=True,
    ):
        is_follower = can_generate or element in needs.constant
        is_machine = rows.kind == "motor" and _is_motor(rows.table[element.key]) and not is_follower
        # "wye" is pandapower's default. It must not earth a network that is built to have no earth.
        is_delta = kind == "delta" or is_machine or (evenly and bus_node in unearthed)
        is_on, limbs = in_service or element in needs.operated, DELTA if is_delta else WYE
        traits = is_delta, is_follower, is_on, can_generate, is_machine
        consumer = Consumer(element, rows.table, node, bus_node, 0, terms, *traits, limbs)
        if circuit.is_per_phase and (own := (row := rows.table[element.key]).phase_data):
            consumer.is_delta = all(0 not in limb for limb in own.limbs)
            consumer.limbs, consumer.rated_pu = _own_limbs(row, own, wiring.bus_voltage(own.bus))
            consumer.band_pu = own.v_band_pu
        _connect(circuit, consumer)
    return power


def _connect(circuit: Circuit, consumer: Consumer) -> None:
    element, node = consumer.element, consumer.node
    if consumer.is_follower:
        consumer.branch = circuit.add_source(element, "follower", consumer.label, node, 0, 0)
        if not circuit.is_balanced:  # its EMF is then by limb
            circuit.branches[consumer.branch].wiring = np.eye(3)
            circuit.branches[consumer.branch].end_wiring = consumer.limbs
    else:
        load = Branch(element, "load", node, EARTH, 0j, 0j)
        load.wiring, load.in_flow = None if circuit.is_balanced else consumer.limbs, False
        consumer.branch = circuit.add_branch(load)
    circuit.consumers.append(consumer)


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
    if is_wanted is False or (is_wanted is None and any(network.rows(*ASYMMETRIC))):
        return frozenset()
    if "load" not in network.tables:
        return frozenset()
    given = with_shares(network.tables["load"].rows())
    laws = ((row.element, shares_of(row)) for row in given if not row.phase_data)
    return frozenset(element for element, law in laws if any(law) and law != (0, 1 + 1j))


def _is_motor(row: Row) -> bool:
    return row.element.kind == "motor" and row.number("pn_mech_mw") > 0


def is_idling(row: Row) -> bool:
    """Say whether it is a motor that turns with no load, though the power flow gives it nothing."""
    return (
        _is_motor(row) and row.number("scaling", 1) > 0 and not row.number("loading_percent", 100)
    )


def check_demand(network: Network, row: Row, demand: Demand, place: Place) -> None:
    if (demand.p_w or 0) >= 0:
        return
    kind, key = row.element
    if not _can_generate(kind, power_by_limb(network, network.tables[kind].rows([key])))[0]:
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
    terms = circuit.power.swapaxes(1, 2)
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
            elif demand.target and demand.given("p_w", "q_var"):
                # What is given becomes a constant power.
                constant = demanded(lane[rows, 0], demand, demand.target[0], shares[rows])
                keeps_p, keeps_q = demand.p_w is None, demand.q_var is None
                lane[rows] = lane[rows].real * keeps_p + 1j * lane[rows].imag * keeps_q
                lane[rows, 0] = constant


def _can_generate(kind: str, power: Array) -> Array:
    return np.asarray((power.real.sum(axis=2) < 0).any(axis=1) | (kind in (*GENERATING, "storage")))


def _voltage_dependence(wiring: Wiring, tables: list[Rows]) -> Dependence:
    """Return the shares of constant current and impedance at each node, for P and for Q.

    `runpp` takes the mean of a bus's loads, and applies it to all constant power there.
    """
    circuit, is_wanted = wiring.circuit, wiring.network.options.voltage_depend_loads
    given = (row for rows in tables if rows.kind == "load" for row in with_shares(rows))
    following = [
        x for x in given if x.in_service and not _limb_data(wiring, x) and any(shares_of(x))
    ]
    if not following or is_wanted is False:
        return {}
    rows = [row for rows in tables for row in rows if not _limb_data(wiring, row)]
    loads = [row for row in rows if row.element.kind == "load" and row.in_service]
    if not (is_wanted or circuit.is_balanced or circuit.is_per_phase):
        circuit.assumptions["constant power, as in runpp_3ph,"] += [r.element for r in following]
        return {}
    at_node = defaultdict(list)
    for row in loads:
        at_node[circuit.bus_nodes[row.buses[0]]].append(shares_of(row))
    means = {node: tuple(np.mean(shares, axis=0).tolist()) for node, shares in at_node.items()}
    for row in rows:
        mean = means.get(circuit.bus_nodes[row.buses[0]], (0j, 0j))
        if row.element.kind != "shunt" and not np.allclose(mean, shares_of(row)):
            assumption = "the mean voltage dependence of the bus's loads, as in runpp,"
            circuit.assumptions[assumption].append(row.element)
    return means
