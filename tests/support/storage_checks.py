"""Stores and PV measured against energy balances and SciPy's solutions."""

import numpy as np
from helpers import two_buses, with_inverter
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.optimize import brentq, minimize_scalar

import gridtwin

RATING_W = 50e3
BACKING = {"type": "battery", "name": "backing", "rating_w": 200e3, "capacity_wh": 1e6}
TANK = {"type": "hydrogen_tank", "name": "tank", "capacity_kg": 0.1}
HYDROGEN_J = 0.1 * 120e6
# The device, its capacity in seconds at its rating, and its two powers in pu.
DEVICES = {
    "battery": ({"capacity_wh": RATING_W / 60}, 60, (0.8, -0.6)),
    "supercapacitor": ({"capacity_wh": RATING_W / 120}, 30, (0.6, -0.6)),
    "flywheel": ({"capacity_wh": RATING_W / 120}, 30, (-0.6, 0.6)),
    "fuel_cell": ({"ramp_pu_per_s": 1e3}, None, (0.9, 0.3)),
    "electrolyser": ({"ramp_pu_per_s": 1e3}, None, (-0.9, -0.3)),
}


def station(devices, events=(), duration_s=1.0, **inverter):
    scenario = with_inverter(two_buses(), events, duration_s, dc={"devices": devices}, **inverter)
    scenario["sensors"] = [
        {"name": "out", "inverter": "inv"},
        {"name": "dc", "inverter": "inv", "side": "dc"},
        *({"name": d["name"], "device": d["name"], "rate_hz": 100} for d in devices),
    ]
    return scenario


def equations(kind, seconds):
    """Return d(level, v_rc)/dt at a bus power in pu, as docs/models/storage.md states them."""
    emf, r, r_rc, rc_s, drain, leak = {
        "battery": (lambda x: 0.88 + 0.45 * x - 0.6 * x**2 + 0.39 * x**3, 0.02, 0.015, 20, 1, 0),
        "supercapacitor": (lambda x: x, 0.02, 0, 1, 0.5, 0),
        "flywheel": (lambda x: x, 0.02, 0, 1, 0.5, 1 / 36000),
        "fuel_cell": (lambda x: 1.35, 0.15, 0.2, 1, 1.25 / 0.7, 0),
        "electrolyser": (lambda x: 0.8, 0.12, 0.08, 1, 1.25 / 1.85, 0),
    }[kind]

    def slope(state, p):
        i = brentq(lambda i: (emf(state[0]) - state[1] - r * i) * i - p - 0.02 * p * p, -3, 3)
        return [
            -drain * i / (seconds or HYDROGEN_J / RATING_W) - leak * state[0],
            (r_rc * i - state[1]) / rc_s,
        ]

    return slope


def device_error(kind):
    """Return the error of the charge, over its whole swing, through two steps of power."""
    settings, seconds, powers = DEVICES[kind]
    device = {"type": kind, "name": "x", "rating_w": RATING_W} | settings
    events = [
        {"type": "setpoint", "device": "x", "at_s": at_s, "p_w": p * RATING_W}
        for at_s, p in zip((0, 1, 11), (0, *powers), strict=True)
    ]
    # With no export and no filter capacitor, every device starts at rest.
    scenario = station([device, BACKING, *[TANK] * (seconds is None)], events, 21, filter="l")
    recording = gridtwin.simulate(scenario)
    t, charge = recording.times("x"), recording.read("x.soc_pu")
    exponent, slope = 2 if kind in ("supercapacitor", "flywheel") else 1, equations(kind, seconds)
    solution = solve_ivp(
        lambda t, state: slope(state, 0 if t < 1 else powers[int(t >= 11)]),
        (0, 21), [charge[0] ** (1 / exponent), 0], t_eval=t, max_step=0.05, rtol=1e-8, atol=1e-11,
    )  # fmt: skip
    assert_allclose(recording.read("x.p_w")[[500, 1500]], np.multiply(powers, RATING_W), rtol=1e-6)
    return np.abs(charge - solution.y[0] ** exponent).max() / np.ptp(charge)


def pv_error(irradiance, celsius):
    def best(sun, warmth):
        def power(v):
            diode = np.exp((v - 1 + 0.003 * warmth) / (0.05 * (1 + warmth / 298.15)))
            return v * (sun * (1 + 0.0005 * warmth) - diode)

        return -minimize_scalar(lambda v: -power(v), bounds=(0.2, 1.2), method="bounded").fun

    change = {
        "type": "setpoint",
        "at_s": 0.1,
        "device": "x",
        "irradiance_w_m2": irradiance,
        "temperature_c": celsius,
    }
    pv = {"type": "pv", "name": "x", "rating_w": RATING_W}
    p = gridtwin.simulate(station([pv, BACKING], [change], 2)).read("x.p_w")[[0, -1]] / RATING_W
    expected = np.array([1, best(irradiance / 1000, celsius - 25) / best(1, 0)])
    return np.abs((p + 0.02 * p * p) / expected - 1).max()


WEATHER = [(150, 5), (800, 60)]


def energy_error():
    """Return what the stores gave, less losses and the AC bus's energy, over the throughput."""
    stores = [
        {"type": "battery", "name": "b", "rating_w": 60e3, "capacity_wh": 5e3},
        {"type": "flywheel", "name": "f", "rating_w": 60e3, "capacity_wh": 500},
        {"type": "supercapacitor", "name": "s", "rating_w": 60e3, "capacity_wh": 200},
    ]
    steps = [(5, 80e3, 0), (20, -50e3, 30e3), (35, 30e3, -20e3), (50, 70e3, 0)]
    events = [
        {"type": "setpoint", "inverter": "inv", "at_s": t, "p_w": p, "q_var": q}
        for t, p, q in steps
    ]
    scenario = station(stores, events, 60, p_w=20e3)
    scenario["sensors"].append({"name": "bridge", "inverter": "inv", "side": "bridge"})
    for sensor in scenario["sensors"]:
        sensor |= {"rate_hz": 2000, "sampling": "instant"}
    frame = gridtwin.simulate(scenario).to_pandas()

    def integral(power):
        return np.trapezoid(power, frame["t_s"])

    given = 0.0
    for store in stores:
        charge, p = (
            frame[f"{store['name']}.{channel}"].to_numpy() for channel in ("soc_pu", "p_w")
        )
        joules, watts = 3600 * store["capacity_wh"], store["rating_w"]
        if store["type"] == "battery":
            i = -np.gradient(charge, frame["t_s"]) * joules / watts
            stored = np.polyval([0.39 / 4, -0.2, 0.225, 0.88, 0], charge)
            v_rc = solve_ivp(lambda t, v: (0.015 * np.interp(t, frame["t_s"], i) - v) / 20,  # noqa: B023
                             (0, 60), [0.015 * i[0]], t_eval=frame["t_s"],
                             max_step=0.1).y[0]  # fmt: skip
            inner = 0.02 * i * i + v_rc * i
        else:
            leak = (store["type"] == "flywheel") / 36000
            i = (
                (-np.gradient(charge, frame["t_s"]) - 2 * leak * charge)
                * joules
                / watts
                / np.sqrt(charge)
            )
            stored, inner = charge, 0.02 * i * i + 2 * leak * charge * joules / watts
        given += joules * (stored[0] - stored[-1]) - integral(watts * inner + 0.02 * p * p / watts)
    bridge, out = (
        frame[[f"{name}.i{x}_a" for x in "abc"]].to_numpy() for name in ("bridge", "out")
    )
    filter_w = 1.6 * (0.005 * bridge**2 + 0.5 * (bridge - out) ** 2).sum(axis=1)
    capacitor_j = 0.05 * 100e3 * ((frame["dc.vdc_v"].iloc[-1] / 800) ** 2 - 1)
    return abs(given - capacitor_j - integral(frame["out.p_w"] + filter_w)) / integral(
        frame["out.p_w"].abs()
    )
