"""Two circuits that both Pulsim and gridtwin can run: a PWM bridge on a grid, and a passive feeder.

Pulsim runs each in the fastest of its modes. Its runs return the times and one waveform.
"""

import feeder
import numpy as np

DC_V, CARRIER_HZ, MODULATION_PU, ANGLE_DEG, L_H, R_OHM = 700.0, 4000.0, 0.94, 5.0, 6e-3, 0.2
OMEGA = 2 * np.pi * feeder.HERTZ
LAGS = 2 * np.pi / 3 * np.arange(3)


def _stiff(buses):
    net = feeder.network(buses)
    net.ext_grid["s_sc_max_mva"] = 1e5  # Pulsim's source is ideal
    return net


def bridge_scenario(step_s, **sensor):
    unit = {"name": "inv", "bus": 0, "rating_va": 12.5e3, "dc_v": DC_V, "carrier_hz": CARRIER_HZ}
    unit |= {"bridge": "switching", "filter": {"type": "l", "l_h": L_H, "r_ohm": R_OHM}}
    unit |= {"control": "modulation", "modulation_pu": MODULATION_PU, "angle_deg": ANGLE_DEG}
    sensors = [{"name": "meter", "inverter": "inv", "rate_hz": 2000} | sensor]
    run = {"duration_s": 1.0, "step_s": step_s}
    return run | {"network": _stiff(1), "inverters": [unit], "sensors": sensors}


def feeder_scenario(buses, **sensor):
    sensors = [{"name": "meter", "bus": buses - 1, "rate_hz": 2000} | sensor]
    run = {"duration_s": 1.0, "step_s": feeder.STEP_S}
    return run | {"network": _stiff(buses), "sensors": sensors}


def _add_source(circuit, phase, node, star):
    peak_v = feeder.VOLTS * np.sqrt(2 / 3)
    circuit.add_sine_voltage_source(
        f"grid{phase}", node, star, 0.0, peak_v, feeder.HERTZ, np.pi / 2 - LAGS[phase]
    )


def _add_series(circuit, name, start, end, ohm):
    circuit.add_resistor(f"r_{name}", start, f"in_{name}", ohm.real)
    circuit.add_inductor(f"l_{name}", f"in_{name}", end, ohm.imag / OMEGA)


def gate_pattern():
    """Return a cycle's gate signals. Each leg turns over once on each slope of the carrier."""
    import pulsim
    from scipy.optimize import newton

    slopes = np.arange(round(2 * CARRIER_HZ / feeder.HERTZ))[:, None]

    def above_carrier(t_s):
        reference = MODULATION_PU * np.cos(OMEGA * t_s + np.radians(ANGLE_DEG) - LAGS)
        return reference - (-1) ** slopes * (4 * CARRIER_HZ * t_s - 2 * slopes - 1)

    turns_s = newton(above_carrier, np.repeat(slopes + 0.5, 3, 1) / 2 / CARRIER_HZ, tol=1e-13)
    ends_s = np.append(np.sort(turns_s, None), 1 / feeder.HERTZ)
    masks = [pulsim.SwitchStateMask(6) for _ in ends_s]
    for mask, end_s in zip(masks, ends_s, strict=True):
        for leg, turns in enumerate((turns_s < end_s).sum(axis=0).tolist()):
            mask.set(2 * leg + turns % 2, True)
    return pulsim.NativeMultiMaskPwm(1 / feeder.HERTZ, list(ends_s * feeder.HERTZ), masks)


def run_bridge(gates):
    """Its exact engine goes from one switching instant to the next."""
    import pulsim

    circuit = pulsim.CircuitBuilder()
    circuit.add_voltage_source("link", "plus", "gnd", DC_V)
    for k in range(3):
        circuit.add_switch(f"upper{k}", "plus", f"leg{k}", 1e5, 1e-9)
        circuit.add_switch(f"lower{k}", f"leg{k}", "gnd", 1e5, 1e-9)
        _add_series(circuit, f"filter{k}", f"leg{k}", f"bus{k}", complex(R_OHM, OMEGA * L_H))
        _add_source(circuit, k, f"bus{k}", "star")
    mode = {"engine": "exact", "dt": 1e-3, "output_rtol": 0}
    result = pulsim.simulate(circuit, t_end=1.0, switch_fn=gates, **mode)
    return result.times, result.i("l_filter0")


def run_feeder(volts):
    """Each load is the impedance that draws its power at these settled voltages."""
    import pulsim

    circuit, buses = pulsim.CircuitBuilder(), len(volts)
    parents = feeder.parent(np.arange(buses))
    half_cables = 1 + np.bincount(parents[1:], minlength=buses)
    farads = half_cables * feeder.CABLE_KM / 2 * feeder.NF_PER_KM * 1e-9
    loads_ohm = np.abs(volts) ** 2 * (buses - 1) / np.conj(feeder.LOAD_VA)
    for k in range(3):
        _add_source(circuit, k, f"{k}_0", "gnd")
        for bus in range(1, buses):
            node, cable_ohm = f"{k}_{bus}", feeder.CABLE_KM * feeder.OHM_PER_KM
            _add_series(circuit, f"cable{node}", node, f"{k}_{parents[bus]}", cable_ohm)
            _add_series(circuit, f"load{node}", node, "gnd", loads_ohm[bus])
            circuit.add_capacitor(f"c_{node}", node, "gnd", farads[bus])
    result = pulsim.simulate(circuit, t_end=1.0, dt=feeder.STEP_S, store_every=10)
    return result.times, result.v(f"0_{buses - 1}")
