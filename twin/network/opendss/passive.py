"""OpenDSS's sources, lines, capacitors, reactors and transformers as rows of a network."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ...core.arrays import Array
from ..conductors import TransformerData
from ..couplings import Port, Term, wirings
from ..modes import CLARKE
from ..phase_elements import transformer_parts
from .elements import Item

Columns = dict[str, Any]
Keys = Mapping[str, int]  # each bus's index

_KM = {
    "mi": 1.609344,
    "kft": 0.3048,
    "m": 1e-3,
    "ft": 3.048e-4,
    "in": 2.54e-5,
    "cm": 1e-5,
    "mm": 1e-6,
}
_ALIKE = 1e-5  # the engine adds about a millionth to keep its matrix regular
_SHORTED_NEUTRAL_OHM = 1e-6
_WATCHED_COIL = {"min": "lowest", "max": "highest"}


def grid_columns(item: Item, keys: Keys, bus_v: float, f_hz: float) -> Columns:
    if item.nodes != [[1, 2, 3], [0, 0, 0]] or item["sequence"].lower() != "positive":
        raise item.refusal("it is not a three-phase source between a bus and earth")
    modes = CLARKE @ np.linalg.inv(item.y[:3, :3]) @ CLARKE.T
    z, z_zero = modes[0, 0], modes[2, 2]
    if abs(modes[0, 1]) > _ALIKE * abs(z) or item["frequency"] != f_hz:
        raise item.refusal("its frequency is not the circuit's, or its Z2 is not its Z1")
    x, x_zero = (max(own.imag, 1e-6 * abs(own)) for own in (z, z_zero))
    return {
        "bus": keys[item.buses[0]],
        "vm_pu": 1e3 * item["pu"] * item["basekv"] / bus_v,
        "va_degree": item["angle"],
        "vm_is_emf": True,
        "s_sc_max_mva": 1e-6 * bus_v**2 / abs(z),
        "rx_max": max(z.real / x, 0.0),
        "x0x_max": x_zero / x,
        "r0x0_max": max(z_zero.real / x_zero, 0.0),
    }


def series_columns(item: Item, keys: Keys) -> Columns:
    size = len(item.nodes[0])
    try:
        z = np.linalg.inv(-item.y[:size, size:])
    except np.linalg.LinAlgError:
        raise item.refusal("it has no series impedance matrix") from None
    start, end = (item.buses[k] if any(item.nodes[k]) else item.buses[1 - k] for k in (0, 1))
    return {
        "from_bus": keys[start],
        "to_bus": keys[end],
        "from_nodes": item.nodes[0],
        "to_nodes": item.nodes[1],
        "r_matrix_ohm": z.real.tolist(),
        "x_matrix_ohm": z.imag.tolist(),
    }


def line_columns(item: Item, keys: Keys, f_hz: float) -> Columns:
    size = len(item.nodes[0])
    half = (item.y[:size, :size] + item.y[:size, size:]).imag
    return series_columns(item, keys) | {
        "c_matrix_nf": (1e9 * half / (math.pi * f_hz)).tolist(),
        "length_km": item["length"] * _KM.get(item["units"], 1.0),
        "max_i_ka": 1e-3 * (item["normamps"] or 0),
    }


def limbs_of(item: Item) -> list[list[int]]:
    """Return the pairs of conductors, by their position, of a wye or delta on one terminal."""
    phases, count = item["phases"], len(item.nodes[0])
    if item["conn"] == "delta":
        return [[k, (k + 1) % count] for k in range(phases)]
    return [[k, phases] for k in range(phases)]


def shunt_columns(item: Item, keys: Keys, bus_v: float) -> Columns | None:
    """Return a capacitor's or reactor's row, if it is equal limbs on a bus's phases."""
    nodes, size = [node for own in item.nodes for node in own], len(item.nodes[0])
    if item.properties.get("conn") == "delta":
        pairs = limbs_of(item)
    elif len(set(item.buses)) == 1 or not any(item.nodes[1]):
        pairs = [[k, size + k] for k in range(size)]
    else:
        return None
    across = np.zeros((len(pairs), len(nodes)))
    for row, pair in enumerate(pairs):
        across[row, pair] = 1, -1
    y = -item.y[*pairs[0]]
    limbs = [[nodes[k] for k in pair] for pair in pairs]
    is_plain = max(nodes) <= 3 and len({0 in limb for limb in limbs}) == 1
    if not is_plain or np.abs(y * across.T @ across - item.y).max() > _ALIKE * abs(y):
        return None
    limb_v = bus_v / math.sqrt(3) if 0 in limbs[0] else bus_v
    power = 1e-6 * len(limbs) * limb_v**2 * y.conjugate()
    columns = {"bus": keys[item.buses[0]], "limbs": limbs, "limb_v": limb_v}
    return columns | {"p_mw": max(power.real, 0.0), "q_mvar": power.imag}


def coil_v(item: Item, winding: int) -> float:
    is_star = item["conns"][winding] == "wye" and item["phases"] > 1
    return float(1e3 * item["kvs"][winding] / math.sqrt(3 if is_star else 1))


def transformer_columns(item: Item, keys: Keys, control: Item | None) -> Columns:
    buses = [keys[bus] for bus in dict.fromkeys(item.buses)]
    if len(buses) > 3:
        raise item.refusal("it joins more than three buses")
    sides = ("hv", "mv", "lv") if len(buses) == 3 else ("hv", "lv")
    columns: Columns = {f"{side}_bus": bus for side, bus in zip(sides, buses * 2, strict=False)} | {
        "sn_mva": 1e-3 * item["kvas"][0],
        "x_pu": [x / 100 for x in item["xscarray"]],
        "core_pu": [item["pctnoloadloss"] / 100, item["pctimag"] / 100],
    }
    # The way round that a delta's coils are joined is read off the engine's own admittances.
    for turn in (-1, 1):
        columns["windings"] = [_winding(item, keys, k, turn) for k in range(len(item.buses))]
        if _agrees(item, keys, TransformerData.model_validate(columns)):
            return columns | (_tap_changer(item, control, columns["windings"]) if control else {})
    raise item.refusal("its admittances do not follow from its windings")


def _winding(item: Item, keys: Keys, k: int, turn: int) -> Columns:
    nodes, phases, volts = item.nodes[k], item["phases"], coil_v(item, k)
    is_delta = item["conns"][k] == "delta" and phases > 1
    coils = [[nodes[j], nodes[(j + turn) % 3 if is_delta else phases]] for j in range(phases)]
    winding = {
        "bus": keys[item.buses[k]],
        "coils": coils,
        "coil_v": volts,
        "tap_pu": item["taps"][k],
        "r_pu": item["pctrs"][k] / 100,
        "earth_siemens": -0.5e-3 * item["ppm_antifloat"] * item["kvas"][0] / phases / volts**2,
    }
    if item["conns"][k] == "wye" and item["rneut"][k] >= 0:
        winding["neutral_ohm"] = [item["rneut"][k] or _SHORTED_NEUTRAL_OHM, item["xneut"][k]]
    return winding


def _agrees(item: Item, keys: Keys, data: TransformerData) -> bool:
    terms: list[Iterable[Term]] = [
        [(keys[bus], node, 1.0)]
        for bus, own in zip(item.buses, item.nodes, strict=True)
        for node in own
    ]
    ports = wirings(terms)

    def spread(matrices: Mapping[Port | None, Array | None], rows: int) -> Array:
        return np.hstack(
            [np.zeros((rows, 3)) if (m := matrices.get(port)) is None else m for port in ports]
        )

    whole = spread(dict(ports.items()), len(terms))
    expected = whole.T @ item.y @ whole
    missed = expected.copy()
    for start, end, wiring, end_wiring, y, _ in transformer_parts(data).couplings:
        limbs = spread({start: wiring}, 3) - spread({end: end_wiring}, 3)
        missed -= limbs.T * y @ limbs
    return bool(np.abs(missed).max() <= _ALIKE * np.abs(expected).max())


def _tap_changer(item: Item, control: Item, windings: list[Columns]) -> Columns:
    k = control["tapwinding"] - 1
    low, high = item["mintap"][k], item["maxtap"][k]
    step, tap, windings[k]["tap_pu"] = (high - low) / item["numtaps"][k], item["taps"][k], 1.0
    watched = str(control["ptphase"]).lower()
    return {
        "tap_winding": k,
        "tap_step_percent": 100 * step,
        **{
            f"tap_{key}": round((x - 1) / step, 9)
            for key, x in (("pos", tap), ("min", low), ("max", high))
        },
        "regulator": {
            "winding": control["winding"] - 1,
            "coil": _WATCHED_COIL.get(watched) or int(watched) - 1,
            "set_v": control["vreg"],
            "band_v": control["band"],
            "pt_ratio": control["ptratio"],
            "ct_primary_a": control["ctprim"],
            "r_v": control["r"],
            "x_v": control["x"],
            "delay_s": control["delay"],
            "tap_delay_s": control["tapdelay"],
        },
    }
