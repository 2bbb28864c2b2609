"""Two- and three-winding transformers, with ratio, shift, taps and zero-sequence paths.

Each is a T of leakage and magnetising impedance as in pandapower, turned into a pi.
"""

import cmath
import math
import re
from dataclasses import dataclass

from .circuit import Branch, Circuit, Node
from .network import Row
from .wiring import Wiring

_GROUP = re.compile(r"(yn|y|d|zn|z)0?(yn|y|d|zn|z|a)(\d*)(?:(yn|y|d|zn|z)(\d*))?")
_LOW_VOLTAGE_V = 1000.0
_CORE_RETURN_PERCENT = 1000.0  # zero-sequence magnetising over leakage, for a three-limb core
_SIDES = ("hv", "mv", "lv")


@dataclass
class _Pair:
    """Two windings. Impedances are per unit of `rating_va`."""

    part: str
    nodes: tuple[int, int]
    volts: list[complex]  # each winding's rated voltage, with its tap and shift as the angle
    rating_va: float
    z: complex
    z_zero: complex
    windings: tuple[str, str]
    y_core: complex = 0j
    y_core_zero: complex = 0j
    hv_share_zero: float = 0.5
    clock: int = 0


def add_transformers(wiring: Wiring) -> None:
    for row in wiring.present("trafo", "trafo3w"):
        if row.get("tap_dependency_table") or row.get("tap_dependent_impedance"):
            raise row.error("cannot be modelled: its taps follow a characteristic table")
        nodes = [wiring.terminal(row.element, bus, row.in_service) for bus in row.buses]
        pairs = _two_winding if row.element.kind == "trafo" else _three_winding
        for pair in pairs(wiring.circuit, row, nodes):
            _add_pair(wiring.circuit, row, pair)


def _two_winding(circuit: Circuit, row: Row, nodes: list[int]) -> list[_Pair]:
    shift, rating_va = row.number("shift_degree", 0), 1e6 * row.positive("sn_mva")
    volts = [_winding_volts(row, "hv", shift), _winding_volts(row, "lv", 0)]
    for changer in ("tap", "tap2"):
        if (side := row.get(f"{changer}_side")) in ("hv", "lv"):
            volts[side == "lv"] *= _tap_factor(row, changer)
    default = ["d", "yn"] if _clock(shift) % 2 or abs(volts[1]) <= _LOW_VOLTAGE_V else ["yn", "yn"]
    high, low = _windings(circuit, row, default, [shift])
    z = _leakage(row, "vk_percent", "vkr_percent")
    z_zero = _zero_leakage(circuit, row, z, "vk0_percent", "vkr0_percent")
    is_lone_star = {high, low} == {"y", "yn"}
    core_percent = row.limit("mag0_percent") or (_CORE_RETURN_PERCENT if is_lone_star else math.inf)
    core_angle = cmath.rect(1, -math.atan2(1, row.number("mag0_rx", 0)))
    y_core_zero = core_angle * (100 / core_percent / abs(z_zero))
    rating_va *= row.positive("parallel", 1)
    earthed_v = abs(volts[0 if high.endswith("n") else 1])
    z_zero += (
        3 * complex(row.number("rn_ohm", 0), row.number("xn_ohm", 0)) * rating_va / earthed_v**2
    )
    share = min(max(row.number("si0_hv_partial", 0.5), 1e-6), 1 - 1e-6)
    y_core = _magnetising(row, 1e6 * row.number("sn_mva"))
    return [
        _Pair("", (nodes[0], nodes[1]), volts, rating_va, z, z_zero, (high, low), y_core,
              y_core_zero, share, _clock(shift))
    ]  # fmt: skip


def _three_winding(circuit: Circuit, row: Row, nodes: list[int]) -> list[_Pair]:
    shifts = [0.0, row.number("shift_mv_degree", 0), row.number("shift_lv_degree", 0)]
    default = ["yn", *("d" if _clock(shift) % 2 else "yn" for shift in shifts[1:])]
    windings = _windings(circuit, row, default, shifts[1:])
    ratings = [1e6 * row.positive(f"sn_{side}_mva") for side in _SIDES]
    between = [_leakage(row, f"vk_{side}_percent", f"vkr_{side}_percent") for side in _SIDES]
    between_zero = [
        _zero_leakage(circuit, row, z, f"vk0_{side}_percent", f"vkr0_{side}_percent")
        for side, z in zip(_SIDES, between, strict=True)
    ]
    legs, legs_zero = _star_legs(between, ratings), _star_legs(between_zero, ratings)
    # With a negative leg, any conductance at the star point would be an unstable mode.
    star = Node(
        (row.element, "star"), f"the star point of {row}", circuit.nodes[nodes[0]].nominal_v
    )
    star.leaks = False
    star_node = circuit.add_node(star)
    pairs = []
    for k, side in enumerate(_SIDES):
        own, inner = _winding_volts(row, side, -shifts[k]), _winding_volts(row, "hv", 0)
        if row.get("tap_side") == side:
            factor = _tap_factor(row, "tap")
            own, inner = (
                (own, inner / factor) if row.get("tap_at_star_point") else (own * factor, inner)
            )
        z_zero = complex(abs(legs_zero[k].real), abs(legs_zero[k].imag))
        ends = [(nodes[k], own, windings[k]), (star_node, inner, "yn")][:: 1 if k == 0 else -1]
        (a, a_volts, a_winding), (b, b_volts, b_winding) = ends
        pair = _Pair(
            side, (a, b), [a_volts, b_volts], ratings[k], legs[k], z_zero, (a_winding, b_winding)
        )
        pair.clock = _clock(shifts[k])
        pairs.append(pair)
    _place_core(circuit, row, pairs, nodes)
    return pairs


def _place_core(circuit: Circuit, row: Row, pairs: list[_Pair], nodes: list[int]) -> None:
    side = row.get("loss_side", "hv")
    k = _SIDES.index(side) if side in _SIDES else 0
    y_core = _magnetising(row, pairs[k].rating_va)
    if min(pair.z.imag for pair in pairs) > 0:
        pairs[k].y_core = y_core
        return
    # Half of it belongs at the star point; the negative leg's terminal is the nearest safe place.
    for part, at in enumerate((k, min(range(3), key=lambda n: pairs[n].z.imag))):
        volts = abs(pairs[at].volts[at > 0])
        circuit.add_shunt(
            row.element, ("core", part), nodes[at], y_core * pairs[k].rating_va / volts**2 / 2, 0
        )


def _add_pair(circuit: Circuit, row: Row, pair: _Pair) -> None:
    ratio = pair.volts[1] / pair.volts[0]
    base_s = pair.rating_va / abs(pair.volts[1]) ** 2
    series, *shunts = _pi(2 / pair.z, 2 / pair.z, pair.y_core, ("yn", "yn"))
    if pair.z.real >= 0 and series.real < 0:  # the pi of a lossless winding with a lossy core
        series = 1j * series.imag
    halves = 1 / (pair.z_zero * pair.hv_share_zero), 1 / (pair.z_zero * (1 - pair.hv_share_zero))
    series_zero, *shunts_zero = _pi(halves[0], halves[1], pair.y_core_zero, pair.windings)
    zero_ratio = abs(ratio) * (-1 if pair.clock % 4 == 2 else 1)  # those groups reverse a winding
    circuit.add_branch(
        Branch(row.element, pair.part, *pair.nodes, series * base_s, series_zero * base_s, ratio,
               zero_ratio, is_inductive=row.element.kind == "trafo3w")
    )  # fmt: skip
    for k, scale in enumerate((base_s * abs(ratio) ** 2, base_s)):
        part = pair.part, k
        circuit.add_shunt(
            row.element, part, pair.nodes[k], shunts[k] * scale, shunts_zero[k] * scale
        )


def _pi(
    y_high: complex, y_low: complex, y_core: complex, windings: tuple[str, str]
) -> tuple[complex, complex, complex]:
    """Return the series admittance and both shunts of a T with these windings at its ends.

    An earthed star passes the current on, a delta short-circuits it, and an earthed zigzag
    returns it to earth without reaching the core.
    """
    arms = list(zip((y_high, y_low), windings, strict=True))
    through = [y if winding == "yn" else 0j for y, winding in arms]
    to_earth = y_core + sum(y for y, winding in arms if winding == "d")
    centre = (sum(through) + to_earth) or 1.0
    high, low = (
        y if winding == "zn" else passed * to_earth / centre
        for (y, winding), passed in zip(arms, through, strict=True)
    )
    return through[0] * through[1] / centre, high, low


def _clock(shift_degree: float) -> int:
    return round(shift_degree / 30) % 12


def _winding_volts(row: Row, side: str, lead_degree: float) -> complex:
    return cmath.rect(1e3 * row.positive(f"vn_{side}_kv"), math.radians(lead_degree))


def _windings(circuit: Circuit, row: Row, default: list[str], shifts: list[float]) -> list[str]:
    if not (group := row.get("vector_group")):
        name = default[0].upper() + "".join(default[1:])
        circuit.assumptions[f"vector group {name}"].append(row.element)
        return default
    found = _GROUP.fullmatch(str(group).lower().replace(" ", ""))
    windings = [w for w in found.group(1, 2, 4) if w] if found else []
    if not found or len(windings) != len(default):
        raise row.error(f"cannot be modelled: its vector_group {group!r} is not known")
    clocks = zip(found.group(3, 5), shifts, strict=False)
    if any(digits and int(digits) != _clock(shift) for digits, shift in clocks):
        circuit.assumptions["the shift in degrees, not the vector group's clock"].append(
            row.element
        )
    return [windings[0] if winding == "a" else winding for winding in windings]


def _leakage(row: Row, total: str, resistive: str) -> complex:
    z, r = row.number(total) / 100, row.number(resistive, 0) / 100
    if not z or abs(r) > abs(z):
        raise row.error(f"{total} must be above zero and at least {resistive}")
    return complex(r, math.copysign(math.sqrt(z * z - r * r), z))


def _zero_leakage(circuit: Circuit, row: Row, z: complex, total: str, resistive: str) -> complex:
    if row.number(total, 0):
        return _leakage(row, total, resistive)
    circuit.assumptions["zero-sequence impedance equal to the positive"].append(row.element)
    return z


def _magnetising(row: Row, rating_va: float) -> complex:
    g = 1e3 * row.number("pfe_kw", 0) / rating_va
    return complex(g, -math.sqrt(max((row.number("i0_percent", 0) / 100) ** 2 - g * g, 0)))


def _star_legs(between: list[complex], ratings: list[float]) -> list[complex]:
    """From hv-mv, mv-lv and lv-hv, each on its smaller rating, to each winding on its own."""
    z = [between[k] / min(ratings[k], ratings[(k + 1) % 3]) for k in range(3)]
    legs = [0.5 * ratings[k] * (z[k] + z[k - 1] - z[k - 2]) for k in range(3)]
    return [leg if abs(leg) > 1e-7 else 1e-7j for leg in legs]


def _tap_factor(row: Row, changer: str) -> complex:
    """Return what a tap changer multiplies its winding's voltage by."""
    # Files from pandapower 2 have a flag instead of the type.
    old_type = "Ideal" if row.get(f"{changer}_phase_shifter") else "Ratio"
    kind = row.get(f"{changer}_changer_type") if row.has(f"{changer}_changer_type") else old_type
    steps = row.number(f"{changer}_pos", math.nan) - row.number(f"{changer}_neutral", math.nan)
    size = row.number(f"{changer}_step_percent", 0) / 100
    angle = math.radians(row.number(f"{changer}_step_degree", 0))
    if not kind or math.isnan(steps):
        return 1.0
    if kind == "Ideal":
        return cmath.rect(1, steps * angle if angle else 2 * math.asin(steps * size / 2))
    if kind not in ("Ratio", "Symmetrical"):
        raise row.error(f"cannot be modelled: its tap changer is of type {kind!r}")
    return 1 + cmath.rect(steps * size, angle)
