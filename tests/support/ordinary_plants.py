"""Ordinary plants drawn from a seed, and what must hold for every one of them.

A plant is a grid, a transformer, and a feeder with loads and one inverter:

    HIGH ==transformer== LOW --line 0-- MIDDLE --line 1-- END (inverter) --switch 0-- FAULT
              |           |--line 2-- SPUR        line 3 joins LOW and END, and is never closed
           TERTIARY

Each property takes a plant and returns its error, or None where it says nothing about that plant.
"""

import copy
import re
from typing import NamedTuple

import numpy as np
import pandapower as pp
from helpers import TURN, empty_network, phasors

import gridtwin
from gridtwin.twin.simulation.template import ScenarioTemplate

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
        s_sc_max_mva=mva * _log_uniform(rng, 2, 100), rx_max=rng.uniform(0.05, 0.5),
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
        "carrier_hz": round(_log_uniform(rng, 4e3, 20e3), -2),
        "transformer": kv[1] > 1 or rng.random() < 0.3,
    }
    sensors = [
        {"name": name, "rate_hz": round(_log_uniform(rng, 10, 20e3))} | place
        for name, place in (("pcc", {"line": 0}), ("inv", {"inverter": "inv"}))
    ]
    scenario = {"network": net, "duration_s": 0.5, "inverters": [inverter], "sensors": sensors}
    plant = Plant(net, scenario, 1e6 * mva, 1e3 * kv[1])
    if is_unbalanced:
        _add_unbalance(plant, rng)
    return plant


def _log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def windings_of(group):
    return ["zn", "d"] if group == "Zd" else re.findall("[yz]n?|d", group.lower())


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
            vkr0_percent=vkr, mag0_percent=_log_uniform(rng, 100, 3000),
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
        ohm = _log_uniform(rng, 0.02, 3) * kv[neutrals[0]] ** 2 / mva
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


# Symmetrical components, from the nameplates alone.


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


def _has_solid_earth(plant):
    """Without one, balanced loads have no neutral."""
    t, windings = plant.transformer, windings_of(plant.transformer.vector_group)
    if not np.isfinite(source_impedances(plant)[1]):
        return False
    if not (t.rn_ohm or t.xn_ohm):
        return True
    has_own_return = windings[1] == "zn" or "d" in windings or windings.count("yn") == 1
    return windings[0].endswith("n") and has_own_return


def _thevenin(net, z_source, zero, has_loads):
    """Return the impedance at END in one sequence, with loads at their solved voltage."""
    y = np.eye(7, dtype=complex) * 1e-12
    y[LOW, LOW] += 1 / z_source
    for index, line in net.line[net.line.in_service].iterrows():
        is_open = not net.bus.in_service[line.to_bus] or (index == 2 and len(net.switch) > 1)
        ends = [line.from_bus, TERTIARY if is_open else line.to_bus]  # any unused node will do
        z = complex(line[f"r{zero}_ohm_per_km"], line[f"x{zero}_ohm_per_km"]) * line.length_km
        charging = 1j * np.pi * net.f_hz * 1e-9 * line[f"c{zero}_nf_per_km"] * line.length_km
        y[np.ix_(ends, ends)] += np.array([[1, -1], [-1, 1]]) / z + charging * np.eye(2)
    for index, load in net.load.iterrows():
        if has_loads and load.bus != TERTIARY and (s := complex(*net.res_load.loc[index])):
            kv = net.res_bus.vm_pu[load.bus] * net.bus.vn_kv[load.bus]
            y[load.bus, load.bus] += s.conjugate() / kv**2
    return np.linalg.inv(y)[END, END]


# The properties.


def _at_the_solvers_rate(scenario, places):
    rate_hz = 1 / ScenarioTemplate(scenario).draw(0).scenario.solver_step_s
    sensors = [{"name": name, "rate_hz": rate_hz} | place for name, place in places.items()]
    return gridtwin.simulate(scenario | {"sensors": sensors})


def _for_runpp_3ph(plant):
    """Return a copy that runpp_3ph models rightly, and whether that is the same transformer.

    It knows Dyn and YNyn, takes a third of an earthing impedance, and raises a grid's by 10%.
    Any other transformer becomes the Dyn that shows the feeder the same impedances.
    """
    net, t = copy.deepcopy(plant.net), plant.transformer
    net.ext_grid["s_sc_max_mva"] *= 1.1
    if not net.bus.in_service[SPUR]:  # it returns only NaN if a line ends on such a bus
        net.bus.loc[SPUR, "in_service"] = True
        pp.create_switch(net, SPUR, 2, "l", closed=False)
    if not _has_solid_earth(plant):
        net.load["type"] = net.sgen["type"] = "delta"
    if t.vector_group in ("Dyn", "YNyn") and not t.rn_ohm:
        return net, True
    if len(net.trafo3w):
        net.trafo3w = net.trafo3w.iloc[:0]
        pp.create_transformer_from_parameters(
            net, HIGH, LOW, t.sn_hv_mva, t.vn_hv_kv, t.vn_mv_kv, t.vkr_hv_percent, t.vk_hv_percent,
            0, 0, t.shift_mv_degree,
        )  # fmt: skip
    z0 = source_impedances(plant)[1]
    z0 = 100 * z0 * plant.rating_va / plant.volts**2 if np.isfinite(z0) else 1 + 5j
    net.trafo = net.trafo.assign(
        vector_group="Dyn", vk0_percent=abs(z0), vkr0_percent=z0.real, mag0_percent=1e9,
        mag0_rx=0.0, si0_hv_partial=0.5, rn_ohm=0.0, xn_ohm=0.0,
    )  # fmt: skip
    return net, False


def start_error(plant):
    """Return the furthest that any phase of any bus starts from pandapower's answer, in pu."""
    net, unit = plant.net, plant.scenario["inverters"][0]
    buses = net.bus.index[net.bus.in_service].tolist()
    places = {f"b{bus}": {"bus": bus} for bus in buses} | {"inv": {"inverter": "inv"}}
    recording = _at_the_solvers_rate(plant.scenario | {"duration_s": 0.02}, places)
    peak_v = net.bus.vn_kv[buses].to_numpy()[:, None] * 1e3 * np.sqrt(2 / 3)
    v = np.array([phasors(recording, f"b{bus}", "v", 0) for bus in buses]) / peak_v
    asked_va = complex(unit["p_w"], unit["q_var"])
    try:
        if plant.is_unbalanced:
            oracle, is_same = _for_runpp_3ph(plant)
            # How an inverter shares its power among the phases is no part of a power flow.
            v_inv, i_inv = (phasors(recording, "inv", quantity, 0) for quantity in "vi")
            i_positive = (i_inv * TURN ** np.arange(3)).mean() * TURN ** -np.arange(3)
            v_positive = (v_inv * TURN ** np.arange(3)).mean() * TURN ** -np.arange(3)
            i_inv += np.conj(2 * asked_va / 3 / v_positive) - i_positive
            s_mva = v_inv * i_inv.conj() / 2e6
            pp.create_asymmetric_sgen(oracle, END, *s_mva.real, *s_mva.imag)
            pp.runpp_3ph(oracle, numba=False, max_iteration=100)
            result = oracle.res_bus_3ph.loc[buses]
            size, angle = (
                result[[x.format(p) for p in "abc"]] for x in ("vm_{}_pu", "va_{}_degree")
            )
        else:
            oracle, is_same = copy.deepcopy(net), True
            pp.create_sgen(oracle, END, asked_va.real / 1e6, asked_va.imag / 1e6)
            pp.runpp(oracle, numba=False)
            result = oracle.res_bus.loc[buses]
            size, angle = result[["vm_pu"]], result[["va_degree"]].to_numpy() - [0, 120, 240]
    except pp.LoadflowNotConverged:
        return None
    errors = v - np.nan_to_num(np.asarray(size) * np.exp(1j * np.radians(np.asarray(angle))))
    if not is_same:  # the stand-in has neither a tertiary, nor this zero sequence on its high side
        errors[HIGH] -= errors[HIGH].mean()
        errors = errors[np.array(buses) != TERTIARY]
    return float(np.abs(errors).max())


def earth_fault_error(plant):
    """Return the relative error of an earth fault's current, on the plant's linear part."""
    net = copy.deepcopy(plant.net)
    for table in (net.asymmetric_load, net.sgen):
        table["in_service"] = False
    net.load.loc[net.load.bus == TERTIARY, "in_service"] = False
    r_ohm = 0.02 * plant.volts**2 / plant.rating_va
    fault = {"type": "short_circuit", "at_s": 0.02, "bus": FAULT, "phases": "ag", "r_ohm": r_ohm}
    scenario = {"network": net, "duration_s": 0.5, "events": [fault]}
    recording = _at_the_solvers_rate(scenario, {"s": {"switch": 0}})
    pp.runpp(net, numba=False)
    z1, z0 = source_impedances(plant)
    loop = 2 * _thevenin(net, z1, "", True) + _thevenin(net, z0, "0", _has_solid_earth(plant))
    size, angle = net.res_bus.loc[END, ["vm_pu", "va_degree"]]
    expected = np.sqrt(6) * plant.volts * size * np.exp(1j * np.radians(angle)) / (loop + 3 * r_ohm)
    least_a = 1e-3 * plant.rating_va / plant.volts  # what insulation leaks is no fault current
    return abs(phasors(recording, "s", "i", 0.48)[0] - expected) / max(abs(expected), least_a)


def mean_reading_error(plant):
    """Return how far a default sensor's means are from a 200 kHz sensor's, over its rating.

    The fast sensor's `v_v` holds the switching ripple, so the voltage is judged by its waves.
    """
    rate_hz, unit = plant.scenario["sensors"][1]["rate_hz"], plant.scenario["inverters"][0]
    sensors = [{"name": "own", "rate_hz": rate_hz}, {"name": "fast", "rate_hz": 200e3}]
    sensors = [sensor | {"inverter": "inv"} for sensor in sensors]
    unit = unit | {"carrier_hz": min(unit["carrier_hz"], 10e3)}
    changes = {"step_s": 5e-6, "duration_s": 0.4, "sensors": sensors, "inverters": [unit]}
    recording = gridtwin.simulate(plant.scenario | changes)
    own_s, fast_s = recording.times("own"), recording.times("fast")
    first_s = own_s[own_s > 0.1][0]
    own, fast = own_s > first_s, (fast_s > first_s) & (fast_s <= own_s[-1])
    errors = [
        (recording.read(f"own.{x}")[own].mean() - recording.read(f"fast.{x}")[fast].mean())
        / unit["rating_va"]
        for x in ("p_w", "q_var")
    ]
    waves = (phasors(recording, "fast", "v", 0.3)[:, None] * TURN ** np.arange(0, 3, 0.01)).real
    v_v = np.sqrt(np.square(waves - np.roll(waves, 1, axis=0)).mean(axis=0)).mean()
    errors.append((recording.read("own.v_v")[own].mean() - v_v) / plant.volts)
    return float(np.abs(errors).max())


def recovery_error(plant):
    """Return how far from its start a plant ends after a fault or an overload, unless it trips.

    Half of the grid-forming units carry the feeder as an island, and half of all have a battery.
    """
    unit = dict(plant.scenario["inverters"][0])
    rng = np.random.default_rng(round(unit["rating_va"]))
    scenario = plant.scenario | {"duration_s": 5}
    load_va = 1e6 * plant.net.load.p_mw.sum() + 1e6 * plant.net.asymmetric_load.p_a_mw.sum() * 3
    if unit["control"] in ("vsg", "droop") and rng.random() < 0.5:
        unit |= {"rating_va": load_va * rng.uniform(1.3, 2), "transformer": True}
        scenario["network"] = net = copy.deepcopy(plant.net)
        net.trafo["in_service"] = net.trafo3w["in_service"] = False
    if unit["control"] != "modulation" and rng.random() < 0.5:
        pack = {"type": "battery", "name": "pack", "capacity_wh": 2 * unit["rating_va"]}
        unit["dc"] = {"devices": [pack | {"rating_w": unit["rating_va"]}]}
    unit["protection"] = bool(rng.random() < 0.3)
    event = {"type": "load_step", "scale": rng.uniform(1.5, 4), "for_s": rng.uniform(0.1, 0.5)}
    if rng.random() < 0.6:
        event = {"type": "short_circuit", "bus": int(rng.choice([LOW, MIDDLE, END]))}
        event["phases"] = str(rng.choice(["ag", "bc", "bcg", "abc"]))
        event["r_ohm"] = _log_uniform(rng, 1e-3, 1) * plant.volts**2 / plant.rating_va
        event["for_s"] = rng.uniform(0.05, 0.25)
    sensor = {"name": "inv", "inverter": "inv", "rate_hz": 10}
    scenario |= {"inverters": [unit], "sensors": [sensor], "events": [event | {"at_s": 0.5}]}
    recording = gridtwin.simulate(scenario)
    if any(event.type == "trip" for event in recording.events):
        return 0.0
    units = {"v_v": plant.volts, "p_w": unit["rating_va"], "q_var": unit["rating_va"], "f_hz": 5}
    signals = np.array([recording.read(f"inv.{name}") / size for name, size in units.items()])
    return float(np.abs(signals[:, -5:] - signals[:, 5:6]).max())


# Each property, with the error that it may not exceed.
PROPERTIES = {
    "starts on the power flow": (start_error, 1e-3),
    "earth fault current": (earth_fault_error, 0.02),
    "mean readings": (mean_reading_error, 0.01),
    "recovers or trips": (recovery_error, 0.02),
}
