"""Solve a case of tests/reference through the public API."""

import json
import math

import numpy as np
import pandas as pd

import gridtwin

SWITCHING_STEP_S = 2e-6
STIFF_GRID_MVA = 1e6


def solve_network(case, folder):
    event = case["event"]
    # ngspice's samples are instantaneous, and the default filter would delay ours.
    sampling = {"rate_hz": case["sample_rate_hz"], "sampling": "instant"}
    if event["type"] == "load_step":
        action = {"type": "load_step", "load": event["load"]}
    else:
        action = {"type": "short_circuit", "phases": event["kind"], "r_ohm": event["r_ohm"]}
        action |= {key: event[key] for key in ("bus", "line", "position_pu") if key in event}
    sensors, columns = [], {"t_s": "t_s"}
    for k, probe in enumerate(case["probes"]):
        sensors.append({"name": f"v{k}", "bus": probe["bus"]} | sampling)
        sensors.append({"name": f"i{k}", "line": probe["line"]} | sampling)
        columns |= {f"v{p}_{probe['bus']}_v": f"v{k}.v{p}_v" for p in "abc"}
        columns |= {f"i{p}_{probe['line']}_a": f"i{k}.i{p}_a" for p in "abc"}
    scenario = {
        "network": str(folder / "net.json"),
        "duration_s": case["duration_s"],
        "sensors": sensors,
        "events": [action | {"at_s": event["time_s"]}],
    }
    frame = gridtwin.simulate(scenario).to_pandas()
    return pd.DataFrame({name: frame[signal] for name, signal in columns.items()})


def bridge_scenario(case, bridge, step_s, lead_s):
    """The series R-L is the filter. Its far end is a stiff grid, or a short circuit."""
    import pandapower as pp

    grid, lcl = case.get("grid"), case.get("lcl", {})
    net = pp.create_empty_network(f_hz=case["f_hz"])
    volts = grid["emf_ll_rms_v"] if grid else case["vdc_v"] / 2
    bus = pp.create_bus(net, volts / 1e3)
    if grid:
        angle = math.degrees(grid["angle_rad"])
        pp.create_ext_grid(net, bus, va_degree=angle, s_sc_max_mva=STIFF_GRID_MVA)
    else:
        pp.create_shunt(net, bus, p_mw=STIFF_GRID_MVA, q_mvar=0)
    unit = {
        "name": "bridge",
        "bus": bus,
        "rating_va": 20e3,
        "control": "modulation",
        "bridge": bridge,
        "modulation_pu": case["m_pu"],
        "angle_deg": math.degrees(case["m_angle_rad"]),
        "dc_v": case["vdc_v"],
        "carrier_hz": case["carrier_hz"],
        "filter": {"type": "lcl" if lcl else "l", "l_h": case["l_h"], "r_ohm": case["r_ohm"]} | lcl,
    } | {key: case[key] for key in ("dead_time_s", "wires") if key in case}
    sensor = {"inverter": "bridge", "rate_hz": 1 / step_s}
    inside = [sensor | {"name": "inside", "side": "bridge"}] if lcl else []
    opening = {"type": "open_switch", "inverter": "bridge"}
    return {
        "network": net,
        "step_s": step_s,
        "duration_s": lead_s + case["duration_s"] + step_s,
        "inverters": [unit],
        "sensors": [sensor | {"name": "s"}, *inside],
        "events": [
            opening | {"switches": [item["switch"]], "at_s": lead_s + item["time_s"]}
            for item in case["open_switches"]
        ],
    }


def solve_bridge(case, bridge, step_s):
    """Return the currents, each as its mean over the carrier period before the sample."""
    # The first mean reaches back before t = 0, so start a common period of both waves early.
    lead_s = 1 / math.gcd(round(case["f_hz"]), round(case["carrier_hz"]))
    frame = gridtwin.simulate(bridge_scenario(case, bridge, step_s, lead_s)).to_pandas()
    t_s = np.arange(round(case["duration_s"] * case["sample_rate_hz"]) + 1) / case["sample_rate_hz"]
    window = np.linspace(-1, 0, 129)[1:] - 0.5 / 128
    instants = lead_s + t_s[:, None] + window / case["carrier_hz"]
    signals = {f"i{p}_a": f"s.i{p}_a" for p in "abc"}
    signals |= {f"i{p}_bridge_a": f"inside.i{p}_a" for p in "abc" if "lcl" in case}
    means = {
        column: np.interp(instants, frame["t_s"], frame[signal]).mean(axis=1)
        for column, signal in signals.items()
    }
    return pd.DataFrame({"t_s": t_s} | means)


def solve(folder):
    """Return each answer by the name of its file."""
    case = json.loads((folder / "case.json").read_text())
    if case["type"] == "network":
        return {"network": solve_network(case, folder)[case["columns"]]}
    steps = {"averaged": 50e-6, "switching": SWITCHING_STEP_S}
    return {bridge: solve_bridge(case, bridge, step_s) for bridge, step_s in steps.items()}
