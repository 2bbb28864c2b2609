"""Small networks, and phasors from recordings."""

import copy
from functools import cache

import numpy as np
import pandapower as pp

import gridtwin

RATING_VA = 100e3
PEAK_A = RATING_VA / 400 * np.sqrt(2 / 3)
TURN = np.exp(2j * np.pi / 3)


@cache
def _empty(f_hz):
    return pp.create_empty_network(f_hz=f_hz)


def empty_network(f_hz=50):
    return copy.deepcopy(_empty(f_hz))


def two_buses(scr=50, rx=0.1, load_va=0j, has_grid=True, km=0.01, f_hz=50):
    """A grid at bus 0, an R-L line, and a load at bus 1."""
    net = empty_network(f_hz)
    pp.create_buses(net, 2, 0.4, name=["near", "far"])
    pp.create_line_from_parameters(
        net, 0, 1, km, 0.2, 0.08, 0, 0.4, r0_ohm_per_km=0.8, x0_ohm_per_km=0.3, c0_nf_per_km=0
    )
    if has_grid:
        pp.create_ext_grid(net, 0, s_sc_max_mva=scr * RATING_VA / 1e6, rx_max=rx)
    if load_va:
        pp.create_load(net, 1, load_va.real / 1e6, load_va.imag / 1e6)
    return net


def with_inverter(net, events=(), duration_s=1.0, **inverter):
    """One inverter at bus 1, with sensors `out` at its bus and `bridge` inside it."""
    return {
        "network": net,
        "duration_s": duration_s,
        "inverters": [{"name": "inv", "bus": 1, "rating_va": RATING_VA} | inverter],
        "sensors": [
            {"name": "out", "inverter": "inv", "rate_hz": 10e3},
            {"name": "bridge", "inverter": "inv", "side": "bridge", "rate_hz": 10e3},
        ],
        "events": list(events),
    }


def phases(recording, sensor, quantity="v"):
    """Return a sensor's true voltages or currents over (phase, sample)."""
    unit = {"v": "v", "i": "a"}[quantity]
    return np.array([recording.read(f"{sensor}.{quantity}{p}_{unit}", truth=True) for p in "abc"])


def phasors(recording, sensor, quantity, from_s):
    """Return each phase's peak phasor, fitted over the cycle that starts at `from_s`."""
    t, f_hz = recording.times(sensor), recording.network.f_hz
    cycle = (t >= from_s - 1e-9) & (t < from_s + 1 / f_hz - 1e-9)
    angle = 2 * np.pi * f_hz * (t[cycle] - recording.delay_of(f"{sensor}.va_v"))
    basis = np.stack([np.cos(angle), -np.sin(angle), np.ones_like(angle)], axis=1)
    real, imaginary, _ = np.linalg.lstsq(basis, phases(recording, sensor, quantity)[:, cycle].T)[0]
    return real + 1j * imaginary


def bus_voltages_pu(net, source=None, duration_s=1.0, **scenario):
    """Return every bus's phase phasors in the first and last cycle, over (cycle, bus, phase)."""
    live = net.bus[net.bus.in_service]
    sensors = [
        {"name": f"b{bus}", "bus": bus, "rate_hz": 400, "sampling": "instant"} for bus in live.index
    ]
    scenario |= {"network": source or net, "duration_s": duration_s, "sensors": sensors}
    recording = gridtwin.simulate(scenario)
    peak = live.vn_kv.to_numpy()[:, None] * 1e3 * np.sqrt(2 / 3)
    starts = (0, duration_s - 1 / net.f_hz)
    return [
        np.array([phasors(recording, s["name"], "v", t) for s in sensors]) / peak for t in starts
    ]


def errors_against_runpp(net, source=None, oracle=None, **scenario):
    """Return the worst error in magnitude (pu) and in angle (degrees) of any bus and phase."""
    v = np.array(bus_voltages_pu(net, source, **scenario)) * TURN ** np.arange(3)
    oracle = oracle or net
    pp.runpp(oracle, calculate_voltage_angles=True, numba=False, tolerance_mva=1e-7)
    result = oracle.res_bus[net.bus.in_service].fillna(0)
    size, angle = (result[column].to_numpy()[:, None] for column in ("vm_pu", "va_degree"))
    turn = np.angle(v * np.exp(-1j * np.radians(angle)), deg=True) * (size > 0)
    return np.abs(np.abs(v) - size).max(), np.abs(turn).max()


def mismatch(first, second):
    """Return the largest difference of any signal, over its peak or 1% of its full scale."""
    worst = 0.0
    for truth in (False, True):
        a, b = first.to_pandas(truth), second.to_pandas(truth)
        assert a.shape == b.shape
        floor = [1, *(0.01 * first.full_scale_of(signal) for signal in first.signals)]
        worst = max(worst, ((a - b).abs().max() / a.abs().max().clip(lower=floor)).max())
    return worst
