"""Feeders solved by OpenDSS itself and by the twin, for tests and benchmarks to compare."""

import numpy as np
import opendssdirect
from helpers import phasors

import gridtwin

FAULT_OHM = 1e-3


def solved(path, *commands):
    engine = opendssdirect.NewContext()
    engine.Basic.AllowChangeDir(False)
    engine.Commands([f'redirect "{path}"', "set tolerance=1e-9 maxiterations=500", "solve"])
    if commands:
        engine.Commands([*commands, "solve"])
    return engine


def bus_voltages(engine):
    """Return each bus's peak phasors of the phases a to c, which are zero where it has none."""
    found = {bus: np.zeros(3, complex) for bus in engine.Circuit.AllBusNames()}
    volts = np.asarray(engine.Circuit.AllBusVolts()).view(complex)
    for name, v in zip(engine.Circuit.AllNodeNames(), volts, strict=True):
        bus, node = name.split(".")
        if int(node) <= 3:
            found[bus][int(node) - 1] = np.sqrt(2) * v
    return found


def watching(path, buses, duration_s, **scenario):
    sensors = [{"name": x, "bus": x, "sampling": "instant", "rate_hz": 1000} for x in buses]
    return {"network": str(path), "duration_s": duration_s, "sensors": sensors} | scenario


def voltage_error_pu(recording, engine, from_s):
    expected = bus_voltages(engine)
    return max(
        np.abs(phasors(recording, bus, "v", from_s) - expected[bus]).max()
        / (1e3 * np.sqrt(2 / 3) * recording.network.find("bus", bus).number("vn_kv"))
        for bus in recording.sensors
    )


def steady_error_pu(path, duration_s=1.0, most_buses=300):
    """Return the worst error of a node's phasor, in the first cycle or the last."""
    engine = solved(path)
    buses = engine.Circuit.AllBusNames()
    recording = gridtwin.simulate(
        watching(path, buses[:: 1 + len(buses) // most_buses], duration_s)
    )
    return max(voltage_error_pu(recording, engine, t) for t in (0, duration_s - 0.02))


def frozen(path):
    """Return the solved feeder with every load replaced by the impedances that it then is."""
    engine = solved(path)
    commands = ["set controlmode=off loadmult=1"]
    for load in engine.Loads:
        element, count = engine.CktElement, load.Phases()
        bus, nodes = element.BusNames()[0].split(".")[0], element.NodeOrder()
        v, i = (np.asarray(x).view(complex) for x in (element.Voltages(), element.Currents()))
        is_ring = load.IsDelta() and count == 3
        ends = [(k, (k + 1) % 3 if is_ring else count) for k in range(count)]
        u = np.array([v[a] - v[b] for a, b in ends])
        powers = u * i[:count].conj()
        if is_ring:  # line currents do not show what circulates
            weights = np.abs(u) ** {2: 2, 5: 1}.get(load.Model(), 0)
            powers = np.vdot(i, v) * weights / weights.sum()
        commands.append(f"disable load.{load.Name()}")
        commands += [
            f"new load.{load.Name()}_{a} phases=1 bus1={bus}.{nodes[a]}.{nodes[b]} model=2"
            f" kv={abs(volts) / 1e3} kw={va.real / 1e3} kvar={va.imag / 1e3}"
            for (a, b), volts, va in zip(ends, u, powers, strict=True)
        ]
    engine.Commands([*commands, "solve"])
    return engine


def fault_error(path, bus, phases, **scenario):
    """Return the relative error of the current in a fault's first phase, once it has settled."""
    engine, nodes = frozen(path), [str("abc".index(x) + 1) for x in phases if x != "g"]
    near, far = (nodes, ["0"] * len(nodes)) if "g" in phases else (nodes[:1], nodes[1:])
    ends = f"bus1={bus}.{'.'.join(near)} bus2={bus}.{'.'.join(far)}"
    ohm = FAULT_OHM if "g" in phases else 2 * FAULT_OHM
    engine.Commands([f"new fault.f phases={len(near)} {ends} r={ohm}", "solve"])
    engine.Circuit.SetActiveElement("fault.f")
    expected = np.sqrt(2) * complex(*engine.CktElement.Currents()[:2])
    fault = {
        "type": "short_circuit",
        "at_s": 0.01,
        "bus": bus,
        "phases": phases,
        "r_ohm": FAULT_OHM,
    }
    sensors = [{"name": "s", "bus": bus}]
    scenario |= {"network": str(path), "duration_s": 0.5, "sensors": sensors, "events": [fault]}
    v = phasors(gridtwin.simulate(scenario), "s", "v", 0.48)
    u = v[int(nodes[0]) - 1] - (0 if "g" in phases else v[int(nodes[1]) - 1])
    return abs(u / ohm / expected - 1)
