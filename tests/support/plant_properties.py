"""What must hold for every ordinary plant.

Each property takes a plant and returns its error, or None where it says nothing about that plant.
"""

import copy

import numpy as np
import pandapower as pp
from helpers import TURN, phasors
from ordinary_plants import END, FAULT, HIGH, LOW, MIDDLE, SPUR, TERTIARY, log_uniform
from symmetrical_components import has_solid_earth, source_impedances

import gridtwin
from gridtwin.twin.simulation.template import ScenarioTemplate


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
    if not has_solid_earth(plant):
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
    loop = 2 * _thevenin(net, z1, "", True) + _thevenin(net, z0, "0", has_solid_earth(plant))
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
        event["r_ohm"] = log_uniform(rng, 1e-3, 1) * plant.volts**2 / plant.rating_va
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
