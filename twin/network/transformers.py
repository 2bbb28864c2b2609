"""Two- and three-winding transformers as pairs of windings, with pandapower's parameters."""

import cmath
import math
import re

from .circuit import Circuit, Core, Node
from .limbs import DELTA, WYE
from .rows import Row
from .taps import tap_factor, tapped
from .windings import Pair, Tee, add_pair
from .wiring import Wiring

_GROUP = re.compile(r"(yn|y|d|zn|z)0?(yn|y|d|zn|z|a)(\d*)(?:(yn|y|d|zn|z)(\d*))?")
_LOW_VOLTAGE_V = 1000.0
_CORE_RETURN_PERCENT = 1000.0  # zero-sequence magnetising over leakage, for a three-limb core
_SIDES = ("hv", "mv", "lv")
_DELTA_LIMBS, _FLOATING_LIMBS = DELTA * [1, 1, 0] / math.sqrt(3), WYE * [1, 1, 0]


def add_transformers(wiring: Wiring) -> None:
    for row in wiring.present("trafo", "trafo3w"):
        nodes = [wiring.terminal(row.element, bus, row.in_service) for bus in row.buses]
        pairs = _two_winding if row.element.kind == "trafo" else _three_winding
        for pair in pairs(wiring, tapped(wiring.network, row), nodes):
            pair.is_pi = wiring.network.options.trafo_model == "pi"
            add_pair(wiring.circuit, row, pair)


def _two_winding(wiring: Wiring, row: Row, nodes: list[int]) -> list[Pair]:
    circuit, shift = wiring.circuit, row.number("shift_degree", 0)
    volts = [_winding_volts(row, "hv", shift * wiring.has_angles), _winding_volts(row, "lv", 0)]
    for changer in ("tap", "tap2"):
        if (side := row.get(f"{changer}_side")) in ("hv", "lv"):
            volts[side == "lv"] *= tap_factor(wiring, row, changer)
    default = ["d", "yn"] if _clock(shift) % 2 or abs(volts[1]) <= _LOW_VOLTAGE_V else ["yn", "yn"]
    high, low = windings = _windings(circuit, row, default, [shift])
    z = _leakage(row, "vk_percent", "vkr_percent")
    z_high = complex(
        z.real * _share(row, "leakage_resistance_ratio_hv"),
        z.imag * _share(row, "leakage_reactance_ratio_hv"),
    )
    z_zero = _zero_leakage(circuit, row, z, "vk0_percent", "vkr0_percent")
    is_lone_star = windings.count("yn") == 1 and "d" not in windings
    core_percent = row.limit("mag0_percent") or (_CORE_RETURN_PERCENT if is_lone_star else math.inf)
    core_angle = cmath.rect(1, -math.atan2(1, row.number("mag0_rx", 0)))
    share = min(max(row.number("si0_hv_partial", 0.5), 1e-6), 1 - 1e-6)
    rating_va = 1e6 * row.positive("sn_mva")
    # Beside a neutral impedance, the core of a YNyn transformer is no solid earth.
    has_impedance = bool(row.number("rn_ohm", 0) or row.number("xn_ohm", 0))
    has_return = windings != ["yn", "yn"] or (core_percent < math.inf and not has_impedance)
    high_ohm, low_ohm = _neutrals(wiring, row, nodes, windings, has_return)
    pair = Pair(
        "",
        (nodes[0], nodes[1]),
        volts,
        rating_va * row.positive("parallel", 1),
        (high, low),
        Tee(z_high, z - z_high, _magnetising(row, rating_va)),
        Tee(z_zero * share, z_zero * (1 - share), core_angle * (100 / core_percent / abs(z_zero))),
        _clock(shift * wiring.has_angles),
        (high_ohm, low_ohm),
    )
    _add_core(circuit, row, pair, windings, abs(z))
    return [pair]


def _three_winding(wiring: Wiring, row: Row, nodes: list[int]) -> list[Pair]:
    circuit = wiring.circuit
    shifts = [0.0, row.number("shift_mv_degree", 0), row.number("shift_lv_degree", 0)]
    default = ["yn", *("d" if _clock(shift) % 2 else "yn" for shift in shifts[1:])]
    windings = _windings(circuit, row, default, shifts[1:])
    neutrals = _neutrals(wiring, row, nodes, windings, "d" in windings)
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
    star.leaks = False, False, not {"yn", "d"}.intersection(windings)
    star_node = circuit.add_node(star)
    pairs = []
    for k, side in enumerate(_SIDES):
        shift = shifts[k] * wiring.has_angles
        own, inner = _winding_volts(row, side, -shift), _winding_volts(row, "hv", 0)
        if row.get("tap_side") == side:
            factor = tap_factor(wiring, row, "tap")
            own, inner = (
                (own, inner / factor) if row.get("tap_at_star_point") else (own * factor, inner)
            )
        z, z_zero = legs[k], legs_zero[k]
        if windings[k] == "zn":  # it is no part of the star, whose other legs offset a negative one
            z_zero = complex(abs(z_zero.real), abs(z_zero.imag))
        ends = (nodes[k], own, windings[k], neutrals[k]), (star_node, inner, "yn", 0j)
        a, b = ends if k == 0 else ends[::-1]
        pairs.append(
            Pair(side, (a[0], b[0]), [a[1], b[1]], ratings[k], (a[2], b[2]), Tee(z / 2, z / 2),
                 Tee(z_zero / 2, z_zero / 2), _clock(shift), (a[3], b[3]))
        )  # fmt: skip
    _place_core(wiring, row, pairs, star_node)
    leakage_pu = abs(between[2]) * ratings[2] / min(ratings[0], ratings[2])
    _add_core(circuit, row, pairs[2], windings, leakage_pu)
    return pairs


def _add_core(circuit: Circuit, row: Row, pair: Pair, windings: list[str], z_pu: float) -> None:
    """Say how the limbs lie across the last winding's terminal, for a model of saturation."""
    if windings[-1] not in ("y", "yn"):
        limbs = _DELTA_LIMBS
    else:
        # Only a solid earth and a delta keep a shift of the star point from passing for flux.
        is_held = windings[-1] == "yn" and "d" in windings and not pair.neutrals_ohm[1]
        limbs = WYE if is_held else _FLOATING_LIMBS
    node, volts = pair.nodes[1], abs(pair.volts[1])
    rated_v = max(volts, circuit.nodes[node].nominal_v)
    circuit.cores.append(Core(row.element, node, limbs, rated_v, volts**2 / pair.rating_va, z_pu))


def _place_core(wiring: Wiring, row: Row, pairs: list[Pair], star_node: int) -> None:
    """Follow `runpp`, in which a column chooses a winding, but only an option the star point."""
    option = wiring.network.options.trafo3w_losses
    side = row.text("loss_side") if row.has("loss_side") else option
    if option == "star":
        y_core = _stable_core(row, pairs, 0) * pairs[0].rating_va
        y_core /= abs(_winding_volts(row, "hv", 0)) ** 2
        wiring.circuit.add_shunt(row.element, "core", star_node, y_core, 0)
    if side in _SIDES:
        if row.buses[k := _SIDES.index(side)] in wiring.circuit.bus_nodes:
            pairs[k].positive = pairs[k].positive._replace(core=_stable_core(row, pairs, k))
    elif option != "star":
        assumption = "no core losses, as in runpp when loss_side names no winding,"
        wiring.circuit.assumptions[assumption].append(row.element)


def _stable_core(row: Row, pairs: list[Pair], k: int) -> complex:
    """Return the core's admittance, with inductance enough to outweigh a negative leg's."""
    y_core = _magnetising(row, pairs[k].rating_va)
    x = [2 * pair.positive.high.imag * pairs[k].rating_va / pair.rating_va for pair in pairs]
    if not y_core or min(x) > 0:
        return y_core
    in_parallel = 1 / (sum(1 / leg for leg in x) or 1)
    return 1 / complex((z := 1 / y_core).real, max(z.imag, 2 * abs(in_parallel) - min(x)))


def _neutrals(
    wiring: Wiring, row: Row, nodes: list[int], windings: list[str], has_return: bool
) -> list[complex]:
    """Return each winding's earthing impedance. As in pandapower, the first neutral has it.

    A star earths its node only if its current `has_return`, through a delta or the core.
    """
    ohm = complex(row.number("rn_ohm", 0), row.number("xn_ohm", 0))
    if min(ohm.real, ohm.imag) < 0:
        raise row.error("rn_ohm and xn_ohm cannot be negative")
    first = next((k for k, winding in enumerate(windings) if winding.endswith("n")), None)
    neutrals = [ohm * (k == first) for k in range(len(windings))]
    for node, winding, own in zip(nodes, windings, neutrals, strict=True):
        is_solid = not own and (winding == "zn" or (winding == "yn" and has_return))
        (wiring.earthed if is_solid else wiring.unearthed).add(node)
    return neutrals


def _share(row: Row, column: str) -> float:
    if not 0 <= (share := row.number(column, 0.5)) <= 1:
        raise row.error(f"{column} is {share:g}, but must be from 0 to 1")
    return share


def _clock(shift_degree: float) -> int:
    return round(shift_degree / 30) % 12


def _winding_volts(row: Row, side: str, lead_degree: float) -> complex:
    return cmath.rect(1e3 * row.positive(f"vn_{side}_kv"), math.radians(lead_degree))


def _windings(circuit: Circuit, row: Row, default: list[str], shifts: list[float]) -> list[str]:
    if not (group := row.text("vector_group")):
        name = default[0].upper() + "".join(default[1:])
        circuit.assumptions[f"vector group {name}"].append(row.element)
        return default
    found = _GROUP.fullmatch(group.lower().replace(" ", ""))
    windings = [w for w in found.group(1, 2, 4) if w] if found else []
    if not found or len(windings) != len(default):
        raise row.error(f"cannot be modelled: its vector_group {group!r} is not known")
    clocks = zip(found.group(3, 5), shifts, strict=False)
    if any(digits and int(digits) != _clock(shift) for digits, shift in clocks):
        circuit.assumptions["the shift in degrees, not the vector group's clock"].append(
            row.element
        )
    if windings == ["z", "d"]:  # pandapower's name for an earthing transformer
        return ["zn", "d"]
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
