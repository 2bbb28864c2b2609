"""A pair of windings as branches: a T of leakage and core in each sequence, turned into a pi."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from .circuit import EARTH, Branch, Circuit, Node
from .rows import Row

_ROUNDING = 1e-12


class Tee(NamedTuple):
    """Per unit: each winding's impedance, and the core's admittance between them."""

    high: complex
    low: complex
    core: complex = 0j


class _Pi(NamedTuple):
    series: complex = 0j
    high: complex = 0j
    low: complex = 0j


@dataclass
class Pair:
    """Two windings of a transformer, and the impedances between them."""

    part: str
    nodes: tuple[int, int]
    volts: list[complex]  # each winding's rated voltage, with its tap and shift as the angle
    rating_va: float
    windings: tuple[str, str]
    positive: Tee
    zero: Tee
    clock: int = 0
    neutrals_ohm: tuple[complex, complex] = (0j, 0j)
    is_pi: bool = False  # half of the core is then at each terminal


def add_pair(circuit: Circuit, row: Row, pair: Pair) -> None:
    ratio = pair.volts[1] / pair.volts[0]
    zero_ratio = abs(ratio) * (-1 if pair.clock % 4 == 2 else 1)  # those groups reverse a winding
    # A leg of a three-winding star may be a negative inductance.
    is_leg = row.element.kind == "trafo3w"
    between = Branch(
        row.element, pair.part, *pair.nodes, 0, 0, ratio, zero_ratio, is_inductive=is_leg
    )
    between.passes_earthing = any(pair.neutrals_ohm)

    tee = pair.positive
    positive = _Pi(1 / (tee.high + tee.low), tee.core / 2, tee.core / 2) if pair.is_pi else _pi(tee)
    if _is_active(positive, tee):
        positive = _add_tee(circuit, row, pair, between, tee, is_zero=False)
    elif (tee.high + tee.low).real >= 0 > positive.series.real:  # lossless, with a lossy core
        positive = positive._replace(series=1j * positive.series.imag)
    tee = _with_neutrals(pair)
    if _is_active(zero := _zero_pi(tee, pair.windings), tee):
        zero = _add_tee(circuit, row, pair, between, tee, is_zero=True)

    high_s, low_s = (pair.rating_va / abs(volts) ** 2 for volts in pair.volts)
    between.y, between.y_zero = positive.series * low_s, zero.series * low_s
    circuit.add_branch(between)
    shunts = (positive.high * high_s, zero.high * high_s), (positive.low * low_s, zero.low * low_s)
    for k, (y, y_zero) in enumerate(shunts):
        if is_leg and y_zero:
            leg = Branch(row.element, (pair.part, k, "zero"), pair.nodes[k], EARTH, 0, y_zero)
            circuit.add_branch(replace(leg, is_inductive=True))
        circuit.add_shunt(row.element, (pair.part, k), pair.nodes[k], y, 0 if is_leg else y_zero)


def _with_neutrals(pair: Pair) -> Tee:
    """A neutral carries the zero sequence of all three phases, before any reaches the core."""
    high, low = (
        3 * ohm * pair.rating_va / abs(volts) ** 2
        for ohm, volts in zip(pair.neutrals_ohm, pair.volts, strict=True)
    )
    return Tee(pair.zero.high + high, pair.zero.low + low, pair.zero.core)


def _pi(tee: Tee) -> _Pi:
    series = 1 / (tee.high + tee.low + tee.high * tee.low * tee.core)
    return _Pi(series, series * tee.low * tee.core, series * tee.high * tee.core)


def _zero_pi(tee: Tee, windings: tuple[str, str]) -> _Pi:
    """Return the pi of a T with these windings at its ends.

    An earthed star passes the current on, a delta short-circuits it, and an earthed zigzag
    returns it to earth without reaching the core.
    """
    if windings == ("yn", "yn"):
        return _pi(tee)
    arms = list(zip(tee[:2], windings, strict=True))
    inner = tee.core + sum(1 / z for z, winding in arms if winding == "d")
    high, low = (
        1 / z if winding == "zn" else inner / (1 + z * inner) if winding == "yn" else 0j
        for z, winding in arms
    )
    return _Pi(0j, high, low)


def _is_active(pi: _Pi, tee: Tee) -> bool:
    """Unlike arms can give the pi of a passive T a negative conductance, which is unstable."""
    is_negative = any(y.real < -_ROUNDING * abs(y) for y in (pi.high, pi.low))
    return is_negative and all(part.real >= 0 for part in tee)


def _add_tee(
    circuit: Circuit, row: Row, pair: Pair, between: Branch, tee: Tee, is_zero: bool
) -> _Pi:
    """Add one sequence's T around a node of its own, and return the pi that is left: none."""
    part, low_v = (pair.part, "zero" if is_zero else "positive"), abs(pair.volts[1])
    nominal_v = circuit.nodes[between.end].nominal_v
    core = circuit.add_node(Node((row.element, part), f"the core of {row}", nominal_v))
    arms = (
        replace(between, end=core),
        replace(between, start=core, ratio=1.0, zero_ratio=1.0),
        Branch(row.element, part, core, EARTH, 0, 0),
    )
    for k, (arm, y_pu) in enumerate(zip(arms, (1 / tee.high, 1 / tee.low, tee.core), strict=True)):
        y = y_pu * pair.rating_va / low_v**2
        arm.part, arm.in_flow = (part, k), not is_zero
        arm.y, arm.y_zero = (0, y) if is_zero else (y, 0)
        circuit.add_branch(arm)
    return _Pi()
