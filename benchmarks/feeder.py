"""The feeder that both simulators are timed on: a binary tree of cables with four inverters."""

VOLTS, HERTZ, STEP_S = 400.0, 50.0, 50e-6
CABLE_KM, OHM_PER_KM, NF_PER_KM = 0.05, 0.208 + 0.08j, 261.0
LOAD_VA = 200e3 + 60e3j
INVERTERS, INVERTER_W = 4, 30e3


def parent(bus):
    return (bus - 1) // 2


def network(buses):
    import pandapower as pp

    net, fed = pp.create_empty_network(f_hz=HERTZ), range(1, buses)
    pp.create_buses(net, buses, VOLTS / 1e3)
    pp.create_ext_grid(net, 0, s_sc_max_mva=1000, rx_max=0.1)
    if not fed:
        return net
    pp.create_lines_from_parameters(
        net,
        list(map(parent, fed)),
        fed,
        CABLE_KM,
        OHM_PER_KM.real,
        OHM_PER_KM.imag,
        NF_PER_KM,
        0.27,
    )
    share = LOAD_VA / 1e6 / len(fed)
    pp.create_loads(net, fed, share.real, share.imag)
    return net


def scenario(buses, seconds=1.0, is_random=False, **inverter):
    """Four VSG inverters at the last buses, and one 2 kHz sensor."""
    p_w = {"uniform": [0.5 * INVERTER_W, 1.5 * INVERTER_W]} if is_random else INVERTER_W
    return {
        "network": network(buses),
        "duration_s": seconds,
        "inverters": [
            {"name": f"inv{k}", "bus": buses - 1 - k, "rating_va": 60e3, "p_w": p_w} | inverter
            for k in range(INVERTERS)
        ],
        "sensors": [{"name": "pcc", "bus": 0, "line": 0, "rate_hz": 2000}],
    }
