"""Ordinary plants drawn from a seed.

A plant is a grid, a transformer, and a feeder with loads and one inverter:

    HIGH ==transformer== LOW --line 0-- MIDDLE --line 1-- END (inverter) --switch 0-- FAULT
              |           |--line 2-- SPUR        line 3 joins LOW and END, and is never closed
           TERTIARY
"""

from typing import NamedTuple

import numpy as np
import pandapower as pp
from helpers import empty_network
from symmetrical_components import source_impedances, windings_of

HIGH, LOW, MIDDLE, END, FAULT, SPUR, TERTIARY = range(7)
CONTROLS = ["vsg", "droop", "grid_following", "modulation"]
TWO_WINDINGS = [
    high + low for high in ("D", "Y", "YN", "ZN") for low in ("d", "y", "yn", "zn")
] + ["Zd", "Dz", "Yz"]  # fmt: skip
THREE_WINDINGS = [
    high + middle + low
    for high in ("D", "Y", "YN")
    for middle in ("d", "y", "yn")
    for low in ("d", "y", "yn")
]
OUTAGES = ["none", "line", "switch", "bus", "load", "tertiary"]


class Plant(NamedTuple):
    net: pp.pandapowerNet
    scenario: dict  # holds `net`, the inverter `inv`, and the sensors `pcc` and `inv`
    rating_va: float  # the transformer's
    volts: float  # the feeder's

    @property
    def transformer(self):
        return (self.net.trafo3w if len(self.net.trafo3w) else self.net.trafo).iloc[0]

    @property
    def is_unbalanced(self):
        return len(self.net.asymmetric_load) > 0


def draw(seed, group=None, has_earthing_impedance=None):
    """Return a seed's plant. The other arguments fix what would otherwise be drawn."""
    rng = np.random.default_rng(seed)

    def pick(choices):
        return choices[rng.integers(len(choices))]

    kv, mva = pick([([20, 0.4, 0.69], 0.63), ([110, 20, 10], 25.0)])
    net = empty_network(pick([50, 60]))
    pp.create_buses(net, 7, [kv[0], *[kv[1]] * 5, kv[2]])
    pp.create_ext_grid(
        net, HIGH, rng.uniform(0.99, 1.04), rng.uniform(-30, 30),
        s_sc_max_mva=mva * log_uniform(rng, 2, 100), rx_max=rng.uniform(0.05, 0.5),
        x0x_max=rng.uniform(1, 3), r0x0_max=rng.uniform(0.1, 0.5),
    )  # fmt: skip
    is_unbalanced, outage = rng.random() < 0.5, pick(OUTAGES)
    group = group or pick(pick([["Dyn", "YNyn"], TWO_WINDINGS, TWO_WINDINGS, THREE_WINDINGS]))
    if has_earthing_impedance is None:
        has_earthing_impedance = rng.random() < 0.5
    base_ohm = kv[1] ** 2 / mva
    _add_transformer(net, rng, group, kv, mva, has_earthing_impedance, is_unbalanced)
    _add_feeder(net, rng, base_ohm, mva)
    _take_out(net, outage)

    rating_va = 1e6 * mva * rng.uniform(0.05, 0.3)
    inverter = {
        "name": "inv",
        "bus": END,
        "rating_va": rating_va,
        "p_w": rating_va * rng.uniform(-0.5, 0.8),
        "q_var": rating_va * rng.uniform(-0.2, 0.2),
        "control": pick(CONTROLS),
        "bridge": pick(["averaged", "switching"]),
        "carrier_hz": round(log_uniform(rng, 4e3, 20e3), -2),
        "transformer": kv[1] > 1 or rng.random() < 0.3,
    }
    sensors = [
        {"name": name, "rate_hz": round(log_uniform(rng, 10, 20e3))} | place
        for name, place in (("pcc", {"line": 0}), ("inv", {"inverter": "inv"}))
    ]
    scenario = {"network": net, "duration_s": 0.5, "inverters": [inverter], "sensors": sensors}
    plant = Plant(net, scenario, 1e6 * mva, 1e3 * kv[1])
    if is_unbalanced:
        _add_unbalance(plant, rng)
    return plant


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _add_transformer(net, rng, group, kv, mva, has_earthing_impedance, is_unbalanced):
    windings = windings_of(group)
    shifts = [
        rng.choice([0, 180] if (w[0] == "y") == (windings[0][0] == "y") else [30, 150, 330])
        for w in windings[1:]
    ]
    vk, vkr = rng.uniform(4, 12), rng.uniform(0.3, 1.2)
    if len(windings) == 2:
        pp.create_transformer_from_parameters(
            net, HIGH, LOW, mva, *kv[:2], vkr, vk, mva, rng.uniform(0.1, 0.5), shifts[0],
            tap_side="hv", tap_neutral=0, tap_pos=rng.integers(-2, 2), tap_step_percent=1.5,
            tap_changer_type="Ratio", vector_group=group, vk0_percent=vk * rng.uniform(0.8, 1),
            vkr0_percent=vkr, mag0_percent=log_uniform(rng, 100, 3000),
            mag0_rx=rng.uniform(0, 0.3), si0_hv_partial=rng.uniform(0.1, 0.9),
        )  # fmt: skip
        table = net.trafo
    else:
        # These ratios give some stars a negative leg, and every one a passive set of coils.
        between = vk * rng.permutation([1, 1, rng.uniform(0.7, 3.2)])
        # runpp_3ph takes two windings only, so its stand-in must need no third.
        has_tertiary_load = not is_unbalanced
        pp.create_transformer3w_from_parameters(
            net, HIGH, LOW, TERTIARY, *kv, mva, mva, mva, *between, vkr, vkr, vkr,
            mva * has_tertiary_load, rng.uniform(0, 0.5) * has_tertiary_load, *shifts,
        )  # fmt: skip
        table = net.trafo3w
        table["vector_group"] = group
        for side, value in zip(("hv", "mv", "lv"), between * rng.uniform(0.8, 1), strict=True):
            table[f"vk0_{side}_percent"], table[f"vkr0_{side}_percent"] = value, vkr
        if has_tertiary_load:
            pp.create_load(net, TERTIARY, 0.1 * mva, 0.02 * mva, type="delta")
    neutrals = [k for k, winding in enumerate(windings) if winding.endswith("n")]
    table["rn_ohm"] = table["xn_ohm"] = 0.0
    if has_earthing_impedance and neutrals:
        ohm = log_uniform(rng, 0.02, 3) * kv[neutrals[0]] ** 2 / mva
        table["rn_ohm"], table["xn_ohm"] = ohm * rng.permutation([1, rng.uniform(0.05, 0.2)])


def _add_feeder(net, rng, base_ohm, mva):
    is_cable = rng.random() < 0.5
    z, c_nf = (0.2 + 0.1j, 300) if is_cable else (0.3 + 0.35j, 10)
    for start, end in [(LOW, MIDDLE), (MIDDLE, END), (LOW, SPUR), (LOW, END)]:
        pp.create_line_from_parameters(
            net, start, end, rng.uniform(0.01, 0.08) * base_ohm / abs(z), z.real, z.imag, c_nf, 1,
            r0_ohm_per_km=4 * z.real, x0_ohm_per_km=3 * z.imag, c0_nf_per_km=0.6 * c_nf,
            in_service=(start, end) != (LOW, END),
        )  # fmt: skip
    pp.create_switch(net, END, FAULT, "b")
    p_mw = mva * rng.uniform(0.03, 0.15, 3)
    pp.create_loads(net, [MIDDLE, END, SPUR], p_mw, p_mw * rng.uniform(0, 0.4, 3))
    pp.create_sgen(net, MIDDLE, 0.05 * mva, type="wye", in_service=rng.random() < 0.5)


def _take_out(net, outage):
    if outage == "switch":
        pp.create_switch(net, SPUR, 2, "l", closed=False)
    elif outage != "none":
        table, index = {
            "line": (net.line, 2),
            "bus": (net.bus, SPUR),
            "load": (net.load, net.load.index[-2]),
            "tertiary": (net.bus, TERTIARY),
        }[outage]
        table.loc[index, "in_service"] = False


def _add_unbalance(plant, rng):
    """Load the phases unevenly: against earth only as far as the earthing can carry it."""
    z0_pu = abs(source_impedances(plant)[1]) * plant.rating_va / plant.volts**2
    is_wye = z0_pu < 1 and rng.random() < 0.7
    most_pu = min(0.08, 0.02 / z0_pu) if is_wye else 0.08
    p_mw = rng.permutation([1, *rng.uniform(0, 0.4, 2)]) * most_pu * plant.rating_va / 1e6
    connection = "wye" if is_wye else "delta"
    pp.create_asymmetric_load(plant.net, MIDDLE, *p_mw, *(0.3 * p_mw), type=connection)
