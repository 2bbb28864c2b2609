"""The sequence impedances of an ordinary plant, from its nameplates alone."""

import re

import numpy as np


def windings_of(group):
    return ["zn", "d"] if group == "Zd" else re.findall("[yz]n?|d", group.lower())


def _parallel(*impedances):
    y = sum(1 / z for z in impedances if np.isfinite(z))
    return 1 / y if y else np.inf


def _percent(total, resistive):
    return complex(resistive, np.sqrt(total**2 - resistive**2)) / 100


def _legs(t, zero=""):
    hm, ml, lh = (
        _percent(t[f"vk{zero}_{side}_percent"], t[f"vkr{zero}_{side}_percent"])
        for side in ("hv", "mv", "lv")
    )
    return (hm + lh - ml) / 2, (hm + ml - lh) / 2, (ml + lh - hm) / 2


def source_impedances(plant):
    """Return the positive- and zero-sequence ohms that the feeder sees behind the bus LOW."""
    t, grid, mva = plant.transformer, plant.net.ext_grid.iloc[0], plant.rating_va / 1e6
    windings = windings_of(t.vector_group)
    if len(windings) == 2:
        kv = [t.vn_hv_kv * (1 + t.tap_pos * t.tap_step_percent / 100), t.vn_lv_kv]
        z1, z0 = _percent(t.vk_percent, t.vkr_percent), _percent(t.vk0_percent, t.vkr0_percent)
        arms = [z0 * t.si0_hv_partial, z0 * (1 - t.si0_hv_partial)]
        inward = [abs(z0) * t.mag0_percent / 100 * (t.mag0_rx + 1j) / abs(t.mag0_rx + 1j)]
    else:
        kv = [t.vn_hv_kv, t.vn_mv_kv, t.vn_lv_kv]
        z1, arms, inward = sum(_legs(t)[:2]), list(_legs(t, "0")), []
    for k in [k for k, winding in enumerate(windings) if winding.endswith("n")][:1]:
        arms[k] += 3 * complex(t.rn_ohm, t.xn_ohm) * mva / kv[k] ** 2
    x_grid = t.vn_hv_kv**2 / grid.s_sc_max_mva / np.hypot(1, grid.rx_max) * mva / kv[0] ** 2
    inward += [arms[k] for k, winding in enumerate(windings) if winding == "d"]
    if windings[0] == "yn":
        z0_grid = x_grid * grid.x0x_max * (grid.r0x0_max + 1j)
        inward.append(arms[0] + z0_grid)
    z0 = {"yn": arms[1] + _parallel(*inward), "zn": arms[1]}.get(windings[1], np.inf)
    base_ohm = plant.volts**2 / plant.rating_va
    z0_ohm = z0 * base_ohm if np.isfinite(z0) else np.inf
    return (z1 + x_grid * (grid.rx_max + 1j)) * base_ohm, z0_ohm


def has_solid_earth(plant):
    """Without one, balanced loads have no neutral."""
    t, windings = plant.transformer, windings_of(plant.transformer.vector_group)
    if not np.isfinite(source_impedances(plant)[1]):
        return False
    if not (t.rn_ohm or t.xn_ohm):
        return True
    has_own_return = windings[1] == "zn" or "d" in windings or windings.count("yn") == 1
    return windings[0].endswith("n") and has_own_return
