"""Harmonics of grids and loads, against the circuit's phasor solution at each order."""

import pickle

import numpy as np
import pandapower as pp
import pytest
from helpers import empty_network, mismatch, phases, two_buses
from lane_checks import lane_mismatch
from numpy.testing import assert_allclose

import gridtwin

LOAD_VA = 1e5 + 3e4j
GRID_OHM, LOAD_OHM = 400**2 / 4e6 * (0.2 + 1j) / np.hypot(0.2, 1), 400**2 / np.conj(LOAD_VA)
PEAK_V = 400 * np.sqrt(2 / 3)
PEAK_A = PEAK_V / LOAD_OHM
EMF = PEAK_V + GRID_OHM * PEAK_A
VOLTAGES = [{"order": 3, "v_pu": 0.02}, {"order": 5, "v_pu": 0.05, "angle_deg": 40}]
CURRENTS = [
    {"order": 3, "i_pu": 0.1},
    {"order": 5, "i_pu": 0.2, "angle_deg": 180},
    {"order": 7, "i_pu": 0.14, "angle_deg": -30},
]
GRID = {"grids": [{"harmonics": VOLTAGES, "unbalance_pu": 0.03, "unbalance_angle_deg": 70}]}
LOAD = {"loads": [{"harmonics": CURRENTS}]}


def one_bus(f_hz=50, **columns):
    net = empty_network(f_hz)
    pp.create_ext_grid(net, pp.create_bus(net, 0.4), s_sc_max_mva=4, rx_max=0.2)
    pp.create_load(net, 0, LOAD_VA.real / 1e6, LOAD_VA.imag / 1e6, **columns)
    return net


def study(net, duration_s, **keys):
    sensor = {"name": "m", "load": 0, "rate_hz": 10000, "sampling": "instant"}
    return {"network": net, "duration_s": duration_s, "step_s": 5e-5, "sensors": [sensor]} | keys


def run(net, duration_s, **keys):
    return gridtwin.simulate(study(net, duration_s, **keys))


def spectrum(recording, quantity, from_s, f_hz=50):
    """Return peak phasors over (order, phase), fitted to 0.1 s."""
    samples = round(from_s * 1e4) + np.arange(1000)
    angles = 2 * np.pi * f_hz * np.outer(samples / 1e4, np.arange(8))
    waves = phases(recording, "m", quantity)[:, samples].T
    fit = np.linalg.lstsq(np.hstack([np.cos(angles), np.sin(angles)]), waves)[0]
    return fit[:8] - 1j * fit[8:]


def at(z, order):
    return z.real + 1j * order * z.imag


def balanced(fundamental, order, size_pu, angle_deg, sequence=None):
    angle = order * np.angle(fundamental) + np.radians(angle_deg)
    shifts = (sequence or order) * 2 * np.pi / 3 * np.arange(3)
    return size_pu * abs(fundamental) * np.exp(1j * (angle - shifts))


def check_currents(recording, from_s, load_ohm=LOAD_OHM, f_hz=50, rtol=0.01):
    v, i = (spectrum(recording, quantity, from_s, f_hz) for quantity in "vi")
    for wave in CURRENTS:
        order = wave["order"]
        source = balanced(i[1, 0], order, wave["i_pu"], wave.get("angle_deg", 0))
        z_grid, z_load = (at(z, order * f_hz / 50) for z in (GRID_OHM, load_ohm))
        assert_allclose(i[order], source * z_load / (z_grid + z_load), rtol=rtol)
        assert_allclose(v[order], -z_grid * i[order], rtol=rtol)


@pytest.mark.parametrize("f_hz", [50, 60])
def test_a_grids_distortion_divides_between_grid_and_load_from_the_start(f_hz):
    v = spectrum(run(one_bus(f_hz), 0.14, **GRID), "v", 0, f_hz)
    waves = {3: (0.02, 0), 5: (0.05, 40), 1: (0.03, 70, -1)}
    v[1] -= balanced(PEAK_V, 1, 1, 0)
    for order, wave in waves.items():
        divider = at(LOAD_OHM, order) / at(LOAD_OHM + GRID_OHM, order)
        assert_allclose(v[order], balanced(EMF, order, *wave) * divider, rtol=1e-3)


def test_a_grids_harmonics_sag_with_their_phase_and_follow_its_frequency():
    events = [
        {"type": "frequency_ramp", "rate_hz_per_s": -50, "for_s": 0.02},
        {"type": "grid_sag", "at_s": 0.03, "until_s": 0.16, "v_pu": 0.4, "phases": "b"},
    ]
    recording = run(one_bus(), 0.3, events=events, **GRID)
    during, after = (np.abs(spectrum(recording, "v", t, 49)[5]) for t in (0.05, 0.19))
    assert_allclose(during / after, [1, 0.4, 1], rtol=1e-3)
    assert_allclose(after, 0.05 * abs(EMF * at(LOAD_OHM, 4.9) / at(LOAD_OHM + GRID_OHM, 4.9)), 1e-3)


def test_a_load_draws_its_spectrum_from_the_start_and_nothing_rings():
    recording = run(one_bus(), 0.14, **LOAD)
    check_currents(recording, 0)
    v = spectrum(recording, "v", 0.03)
    assert_allclose(v[1, 0], PEAK_V, rtol=1e-4)
    rebuilt = (np.exp(2j * np.pi * 50 * np.outer(np.arange(300, 1300) / 1e4, range(8))) @ v).real
    assert_allclose(phases(recording, "m")[:, 300:1300].T, rebuilt, atol=0.1)


@pytest.mark.parametrize("sampling", ["instant", "filtered"])
def test_a_resonant_network_behind_a_transformer_starts_settled(sampling):
    net = empty_network()
    pp.create_buses(net, 2, [20, 0.4])
    pp.create_ext_grid(net, 0, s_sc_max_mva=50)
    pp.create_transformer(net, 0, 1, "0.25 MVA 20/0.4 kV")
    pp.create_load(net, 1, 0.1, 0.05)
    pp.create_shunt(net, 1, -0.1)
    scenario = study(net, 0.5, **GRID, **LOAD)
    scenario["sensors"] = [
        {"name": "m", "trafo": 0, "bus": 1, "rate_hz": 1e4, "sampling": sampling}
    ]
    recording = gridtwin.simulate(scenario)
    for waves in (phases(recording, "m", quantity) for quantity in "vi"):
        assert_allclose(waves[:, :200], waves[:, -201:-1], atol=0.01 * waves.max())


def test_a_loads_spectrum_follows_its_power_and_the_frequency():
    events = [
        {"type": "frequency_ramp", "rate_hz_per_s": 20, "for_s": 0.05},
        {"type": "load_step", "at_s": 0.05, "scale": 0.4},
    ]
    check_currents(run(one_bus(), 0.61, events=events, **LOAD), 0.5, LOAD_OHM / 0.4, 51)


def test_a_load_draws_its_spectrum_in_an_unbalanced_network():
    net = one_bus()
    pp.create_asymmetric_load(net, 0, p_a_mw=1e-5)
    check_currents(run(net, 0.14, **LOAD), 0)


@pytest.mark.parametrize(
    ("columns", "keys"), [({"type": "delta"}, {}), ({}, {"constant_power": True})]
)
def test_a_load_without_a_neutral_draws_no_triplens(columns, keys):
    recording = run(one_bus(**columns), 0.14, loads=[{"load": 0, "harmonics": CURRENTS} | keys])
    i = spectrum(recording, "i", 0.03)
    assert np.abs(i[3]).max() < 1e-3 * abs(PEAK_A)
    assert_allclose(i[5], balanced(PEAK_A, 5, 0.2, 180), rtol=0.1)


@pytest.mark.parametrize("element", ["ext_grid", "load"])
def test_harmonics_stop_without_a_supply_and_return_with_it(element):
    events = [{"type": "breaker", element: 0, "at_s": 0.05, "until_s": 0.15}]
    recording = run(one_bus(), 0.71, events=events, **LOAD)
    dead = phases(recording, "m", "v" if element == "ext_grid" else "i")
    assert np.abs(dead[:, 800:1490]).max() < 1
    assert np.abs(phases(recording, "m")).max() < 1.3 * PEAK_V
    check_currents(recording, 0.6)


@pytest.mark.parametrize("keys", [{"s_sc_va": 1e6}, {"impedance_scale": 4}])
def test_a_step_of_grid_strength_follows_the_circuits_transient_and_ends(keys):
    step = {"type": "grid_strength", "at_s": 0.02, "until_s": 0.16} | keys
    recording = run(one_bus(), 0.3, events=[step])
    z, t = LOAD_OHM + 4 * GRID_OHM, np.arange(202, 600) / 1e4 - 0.02
    decay = np.exp(-100 * np.pi * t * z.real / z.imag)
    expected = (EMF / z * np.exp(100j * np.pi * t) + (PEAK_A - EMF / z) * decay).real
    assert_allclose(phases(recording, "m", "i")[0, 202:600], expected, atol=0.05)
    assert_allclose(spectrum(recording, "v", 0.05)[1, 0], EMF * LOAD_OHM / z, rtol=1e-5)
    assert_allclose(spectrum(recording, "v", 0.19)[1, 0], PEAK_V, rtol=1e-5)


def test_lanes_agree_with_single_runs():
    size, when = {"uniform": [0, 0.1]}, {"uniform": [0.01, 0.04]}
    scenario = study(
        one_bus(),
        0.08,
        grids=[{"harmonics": [{"order": 5, "v_pu": size}], "unbalance_pu": size}],
        loads=[{"harmonics": [{"order": 7, "i_pu": size, "angle_deg": {"uniform": [0, 90]}}]}],
        events=[
            {"type": "grid_sag", "at_s": when, "for_s": 0.02, "v_pu": 0.5, "phases": "a"},
            {"type": "grid_strength", "at_s": when, "impedance_scale": {"uniform": [0.5, 3]}},
        ],
    )
    assert lane_mismatch(scenario, n=8) < 1e-9


def test_harmonics_survive_a_fork_and_an_unforeseen_event():
    sag = {"type": "grid_sag", "at_s": 0.02, "until_s": 0.1, "v_pu": 0.7}
    events = [sag, {"type": "grid_strength", "at_s": 0.01, "until_s": 0.12, "impedance_scale": 5}]
    fault = {"type": "short_circuit", "line": 0, "for_s": 0.03, "r_ohm": 1}
    net = two_buses(load_va=LOAD_VA, km=0.05)
    twin = gridtwin.Twin(study(net, 0.15, events=events, **GRID, **LOAD))
    twin.advance(0.05)
    fork = twin.fork()
    fork.apply(fault)
    fork.advance(0.1)
    twin = pickle.loads(pickle.dumps(twin))
    twin.advance(0.1)
    assert mismatch(twin.recording(), run(net, 0.15, events=events, **GRID, **LOAD)) < 1e-12
    planned = run(net, 0.15, events=[*events, fault | {"at_s": 0.05}], **GRID, **LOAD)
    assert_allclose(phases(fork.recording(), "m", "i"), phases(planned, "m", "i"), atol=1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"grids": [{"harmonics": VOLTAGES * 2}]}, "repeats order 3"),
        ({"events": [{"type": "grid_strength"}]}, "needs one of s_sc_va"),
        ({"grids": [{"unbalance_angle_deg": 5}]}, "needs unbalance_pu"),
        ({"loads": [{"sgen": 0, "harmonics": CURRENTS}]}, "are for a load"),
        ({"loads": [{"harmonics": [{"order": 49, "i_pu": 0.1}]}], "step_s": 1e-4}, "5.1e-05"),
    ],
)
def test_an_impossible_setting_is_refused(keys, message):
    with pytest.raises(gridtwin.InputError, match=message):
        run(one_bus(), 0.1, **keys)
