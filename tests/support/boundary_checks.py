"""A network divided at a boundary, measured against the undivided one."""

import pandapower.networks as pn

import gridtwin


def on_buses(buses):
    return [{"name": f"v{bus}", "bus": bus, "rate_hz": 100} for bus in buses]


def oberrhein_feeder():
    """Return a scenario with a load step on the first feeder of bus 39, and its boundary."""
    net = pn.mv_oberrhein()
    line = net.line[(net.line.from_bus == 39) | (net.line.to_bus == 39)].iloc[0]
    boundary = {"line": int(line.name), "bus": int(line.from_bus + line.to_bus - 39)}
    inside = gridtwin.Twin({"network": net, "boundary": boundary}).to_pandapower()
    buses = inside.bus.index[inside.bus.in_service]
    load = inside.load.index[inside.load.in_service][-1]
    unit = {"name": "inv", "bus": buses[3], "rating_va": 1e6, "p_w": 5e5, "transformer": True}
    step = {"type": "load_step", "at_s": 0.33, "load": load, "p_w": 4e6, "q_var": 1.2e6}
    assert 10 < len(buses) < 70
    scenario = {"network": net, "duration_s": 3, "sensors": on_buses(buses), "inverters": [unit]}
    return scenario | {"events": [step]}, boundary


def boundary_errors():
    """Return the step's size, and the errors at the start and when settled, in pu."""
    scenario, boundary = oberrhein_feeder()
    whole, divided = (
        gridtwin.simulate(scenario | extra).to_pandas().filter(like=".v_v") / 20e3
        for extra in ({}, {"boundary": boundary})
    )
    assert divided.iloc[45:].diff().abs().max(axis=None) < 2e-4  # no exchange makes a jump
    error = (whole - divided).abs()
    return (
        (whole.iloc[0] - whole.iloc[-1]).max(),
        error.iloc[:30].max(axis=None),
        error.iloc[-1].max(),
    )
