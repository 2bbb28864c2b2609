"""Synchronous generators, against DPsim, SciPy and closed forms."""

from pathlib import Path

import bench_generator as bench
import numpy as np
import pandapower as pp
import pytest
from helpers import empty_network, mismatch, phases, phasors, two_buses
from machine_equations import DIESEL, load_step
from numpy.testing import assert_allclose

import gridtwin

VA, AMPS = 500e3, 500e3 / 400 / np.sqrt(3)
TURN = np.exp(2j * np.pi / 3 * np.arange(3))
HELD = {"avr_gain": 0, "governor_s": 1e9}
# The 555 MVA machine of Kundur's Power System Stability and Control.
KUNDUR = {
    "xd_pu": 1.81, "xd_transient_pu": 0.3, "leakage_pu": 0.15, "inertia_s": 3.7,
    "xq_pu": 1.76, "xq_transient_pu": 0.65, "xq_subtransient_pu": 0.25,
    "td0_transient_s": 8, "td0_subtransient_s": 0.03,
    "tq0_transient_s": 1, "tq0_subtransient_s": 0.07,
}  # fmt: skip


def lone(load_va=0j, r_pu=0.01):
    net = empty_network()
    pp.create_bus(net, 0.4)
    pp.create_gen(net, 0, 0, sn_mva=VA / 1e6, slack=True, xdss_pu=0.15, rdss_ohm=r_pu * 400**2 / VA)
    if load_va:
        pp.create_load(net, 0, load_va.real / 1e6, load_va.imag / 1e6)
    return net


def beside_a_grid(p_mw=0.3, vm_pu=1.0):
    net = two_buses(scr=100, load_va=200e3 + 50e3j, km=0.05)
    pp.create_gen(net, 1, p_mw, vm_pu, sn_mva=VA / 1e6, xdss_pu=0.15)
    return net


def scenario(net, duration_s, events=(), rate_hz=1000, **settings):
    return {
        "network": net,
        "duration_s": duration_s,
        "generators": [settings],
        "sensors": [{"name": "g", "gen": 0, "rate_hz": rate_hz, "sampling": "instant"}],
        "events": list(events),
    }


def run(*arguments, **keys):
    return gridtwin.simulate(scenario(*arguments, **keys))


def fault(**keys):
    return {"type": "short_circuit", "at_s": 0.05, "bus": 0, "r_ohm": 1e-6} | keys


@pytest.mark.outside
@pytest.mark.parametrize(
    "name", ["diesel_beside_the_grid", "diesel_nadir", "generator_fault_decay"]
)
def test_outside_cases_pass(name, outside_data, cli):
    code, output, _ = cli("test", outside_data / "cases" / "machines" / f"{name}.yaml")
    assert code == 0, output


@pytest.mark.outside
def test_the_fitted_machine_predicts_a_real_generators_other_faults(outside_data):
    _, others = bench.records_in(outside_data / "data" / "faults" / "generator")
    assert np.mean([bench.error_pu(path, bench.HELD, bench.FITTED) for path in others]) < 0.15


@pytest.mark.outside
def test_calibrated_on_two_records_it_halves_the_error_of_a_constant_emf(outside_data):
    """Two records leave most parameters open, so the error itself varies with rounding."""
    known, others = bench.records_in(outside_data / "data" / "faults" / "generator")
    errors = []
    for settings, starts in ((bench.HELD, bench.MACHINE), (bench.FROZEN, bench.IMPEDANCE)):
        values = bench.fitted(known[1:3], settings, starts).values
        errors.append(np.median([bench.error_pu(x, settings, values) for x in others[::4]]))
    assert errors[0] < 0.5 * errors[1]


def test_a_terminal_fault_matches_dpsim():
    """The file is from DPsim's SynchronGeneratorDQTrapez at a step of 10 us, with a held field."""
    path = Path(__file__).parents[1] / "reference" / "dpsim_terminal_fault.csv"
    expected = -np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:4].T  # DPsim's flow inwards
    net = empty_network(60)
    pp.create_bus(net, 24)
    pp.create_gen(net, 0, 0, sn_mva=555, slack=True, xdss_pu=0.23, rdss_ohm=0.003 * 24**2 / 555)
    pp.create_load(net, 0, 55.5)
    recording = run(net, 0.6, [fault()], **KUNDUR, **HELD)
    found = phases(recording, "g", "i")[:, 1:600] / (555e6 / 24e3 * np.sqrt(2 / 3))
    assert np.abs(found - expected).max() < 0.01 * np.abs(expected).max()


@pytest.mark.parametrize("isochronous", [False, True])
def test_a_load_step_matches_the_equations(isochronous):
    before, after, own = 0.3 + 0.1j, 0.55 + 0.3j, DIESEL | {"isochronous": isochronous}
    step = {"type": "load_step", "at_s": 0.1, "load": 0}
    step |= {"p_w": after.real * VA, "q_var": after.imag * VA}
    recording = run(lone(before * VA), 2.1, [step], **own)
    t = recording.times("g")[101:]
    found = TURN @ phases(recording, "g")[:, 101:] * np.exp(-100j * np.pi * t) / (400 * 1.5**0.5)
    expected = load_step(own, 0.01, 0.15, 1 / np.conj(before), 1 / np.conj(after), t - 0.1)

    def f_hz(v):
        return np.angle(v[20:] / v[:-20]) / (0.02 * 2 * np.pi)

    for measure, least_swing in ((np.abs, 0.05), (f_hz, 0.5)):
        swing = np.ptp(measure(expected))
        assert swing > least_swing
        assert_allclose(measure(found), measure(expected), rtol=0, atol=0.02 * swing)


def test_those_equations_match_andes_when_simplified_alike():
    """The file is from tests/reference/run_andes.py."""
    path = Path(__file__).parents[1] / "reference" / "andes_load_step.csv"
    t, v_pu, angle = np.loadtxt(path, delimiter=",", skiprows=1).T
    own = DIESEL | {"xq_subtransient_pu": 0.15, "q_droop_pu": 0, "isochronous": False}
    v = load_step(own, 0.01, 0.15, 1 / 0.3 + 0.6j, 1 / 0.6 + 0.6j, t, is_phasor=True)
    for found, expected in (np.abs(v), v_pu), (np.diff(np.unwrap(np.angle(v))), np.diff(angle)):
        assert_allclose(found, expected, rtol=0, atol=0.02 * np.ptp(expected))


@pytest.mark.parametrize(("isochronous", "droop_pu"), [(False, 0.04), (True, 0)])
def test_frequency_and_voltage_end_on_their_droops(isochronous, droop_pu):
    step = {"type": "load_step", "at_s": 0.1, "load": 0, "p_w": 0.6 * VA, "q_var": 0.3 * VA}
    recording = run(lone(0.2 * VA, r_pu=1e-6), 12, [step], isochronous=isochronous)
    f, v, p, q = (recording.read(f"g.{x}")[-1] for x in ("f_hz", "v_v", "p_w", "q_var"))
    assert f == pytest.approx(50 * (1 - droop_pu * (p / VA - 0.2)), abs=2e-3)
    assert v == pytest.approx(400 * (1 - 0.02 * q / VA), abs=0.05)


@pytest.mark.parametrize(
    ("settings", "sustained_pu"),
    [({}, 3), ({"ceiling_pu": 4, "xd_pu": 2.5}, 1.6), ({"avr_gain": 0}, 0.5)],
)
def test_a_fault_current_decays_to_what_the_field_drives(settings, sustained_pu):
    recording = run(lone(), 2.5, [fault()], **settings)
    first, last = (np.abs(phasors(recording, "g", "i", t)).mean() for t in (0.05, 2.4))
    assert 1 / 0.225 < first / (AMPS * np.sqrt(2)) < 1 / 0.15
    assert last / (AMPS * np.sqrt(2)) == pytest.approx(sustained_pu, rel=0.01)


def test_a_salient_rotor_holds_a_load_by_its_two_reactances():
    step = {"type": "load_step", "at_s": 0.05, "load": 0, "p_w": VA, "q_var": 0}
    settings = {"xd_pu": 1.8, "xq_pu": 0.6, "inertia_s": 1e6} | HELD
    v_pu = run(lone(1.0, r_pu=1e-6), 8, [step], **settings).read("g.v_v")[-1] / 400
    assert v_pu == pytest.approx(np.hypot(1, 0.6) / (1 + 1.8 * 0.6), rel=1e-3)


@pytest.mark.parametrize("damping_pu", [10, 40])
def test_the_dampers_give_their_power_for_each_pu_of_slip(damping_pu):
    """An idle rotor that cannot move slips against a stiff grid, near its own q axis."""
    net = two_buses(scr=1e5, km=1e-4)
    pp.create_gen(net, 1, 0, sn_mva=VA / 1e6, xdss_pu=0.15, rdss_ohm=1e-6)
    jump = {"type": "phase_jump", "at_s": 0.1, "angle_deg": -1}
    settings = {"damping_pu": damping_pu, "inertia_s": 1e9} | HELD
    p_pu = run(net, 1, [jump], rate_hz=10e3, **settings).read("g.p_w") / VA
    # The slip's integral is the jump, so the dampers' energy is their power times that.
    p_pu = np.convolve(p_pu, np.ones(200) / 200, "valid")
    energy = p_pu.sum() / 10e3 - p_pu[-1] * (0.9 - 0.01)
    assert energy == pytest.approx(damping_pu * np.radians(1) / (100 * np.pi), rel=0.05)


@pytest.mark.parametrize("step_s", [50e-6, 200e-6])
@pytest.mark.parametrize("xq2", [0.1, 0.15, 0.24])
def test_an_unloaded_machine_damps_any_cable(xq2, step_s):
    """The resonances lie from the seventh harmonic to beyond what the step resolves."""
    net = empty_network()
    for bus, q_mvar in enumerate([0, *np.geomspace(1e-5, 0.06, 9)]):
        pp.create_bus(net, 0.4)
        pp.create_gen(net, bus, 0, sn_mva=0.5, slack=True, xdss_pu=0.15, rdss_ohm=1e-4)
        pp.create_shunt(net, bus, -q_mvar)
        pp.create_load(net, bus, 0.05, scaling=0)
    events = [
        {"type": "load_step", "at_s": 0.02, "for_s": 0.02, "load": k, "p_w": 50e3}
        for k in net.load.index
    ]
    sensors = [{"name": f"g{k}", "gen": k, "sampling": "instant"} for k in net.gen.index]
    unloaded = scenario(net, 4, events, xq_subtransient_pu=xq2)
    recording = gridtwin.simulate(unloaded | {"sensors": sensors, "step_s": step_s})
    for k in net.gen.index:
        v = np.abs(TURN @ phases(recording, f"g{k}")[:, -200:]) / 1.5**0.5
        assert_allclose(v, 400, rtol=2e-3)


@pytest.mark.parametrize("settings", [{}, DIESEL, DIESEL | {"isochronous": True, "delay_s": 0}])
@pytest.mark.parametrize("vm_pu", [0.97, 1.02])
def test_it_starts_settled(settings, vm_pu):
    recording = run(beside_a_grid(vm_pu=vm_pu), 1, **settings)
    assert_allclose(recording.read("g.p_w"), 0.3e6, rtol=1e-6)
    assert np.ptp(recording.read("g.q_var")) < 1e-6 * VA


def test_it_starts_settled_under_an_unbalanced_load():
    net = lone(100e3)
    pp.create_asymmetric_load(net, 0, 0.06, 0.01, 0, 0.02, 0, 0)
    recording = run(net, 1)
    for quantity in "vi":
        first, last = (np.abs(phasors(recording, "g", quantity, t)) for t in (0, 0.98))
        assert_allclose(first, last, rtol=1e-4)


def test_it_keeps_step_when_the_grid_swells():
    swell = {"type": "grid_sag", "at_s": 0.1, "v_pu": 1.08}
    recording = run(beside_a_grid(0.45), 10, [swell])
    assert_allclose(recording.read("g.p_w")[-3000:], 0.45e6, rtol=0.02)


def test_lanes_with_different_machines_match_single_runs():
    drawn = {
        "xd_pu": {"uniform": [1.5, 2.5]},
        "xq_subtransient_pu": {"uniform": [0.12, 0.2]},
        "delay_s": {"choice": [0, 0.05]},
        "isochronous": {"choice": [False, True]},
    }
    events = [
        fault(at_s={"uniform": [0.02, 0.05]}, for_s=0.04, phases="bc", r_ohm=0.01),
        {"type": "breaker", "at_s": 0.15, "ext_grid": 0},
    ]
    varied = scenario(beside_a_grid(), 0.3, events, **drawn)
    together = gridtwin.simulate_many(varied, 8)
    assert mismatch(together[0], together[1]) > 0.01
    for seed, recording in enumerate(together):
        assert mismatch(recording, gridtwin.simulate(varied, seed=seed)) < 1e-6


@pytest.mark.parametrize(
    "event",
    [{"type": "breaker", "ext_grid": 0}, {"type": "breaker", "gen": 1, "state": "closed"}],
)
def test_a_fork_that_is_rewired_in_a_swing_runs_as_if_foreseen(event):
    net = beside_a_grid()
    pp.create_gen(net, 0, 0, sn_mva=0.2, in_service=False)
    swing = [{"type": "phase_jump", "at_s": 0.02, "angle_deg": 10}]
    twin = gridtwin.Twin(scenario(net, 0.5, swing, **DIESEL))
    twin.advance(0.107)
    fork = twin.fork()
    fork.apply(event)
    for own, events, tolerance in ((fork, [event | {"at_s": 0.107}], 0.01), (twin, [], 1e-12)):
        own.advance(0.393)
        assert mismatch(own.recording(), run(net, 0.5, swing + events, **DIESEL)) < tolerance


def test_the_notes_list_only_what_was_not_given():
    notes = " ".join(run(lone(), 0.02, xd_pu=1.9, inertia_s=1).notes)
    assert all(text in notes for text in ("xq_pu = 0.6 xd", "delay_s = 0.02", "ceiling_pu = 3 xd"))
    assert "xd_pu =" not in notes
    assert "inertia_s" not in notes


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("xd_transient_pu", 0.1, "needs x''d <= x'd <= xd, but has 0.15, 0.1 and 2"),
        ("xd_pu", 0.1, "needs x''d <= x'd <= xd"),
        ("xq_pu", 0.1, "needs x''q <= x'q <= xq"),
        ("xq_subtransient_pu", 0.3, "factor of 1.6"),
        ("leakage_pu", 0.15, "below its subtransient reactance"),
        ("ceiling_pu", 0.9, "starts with a field voltage of 1"),
    ],
)
def test_an_impossible_datasheet_is_refused(key, value, cause):
    with pytest.raises(gridtwin.InputError, match=f"{key}.*gen 0 .*{cause}"):
        run(lone(), 0.02, **{key: value})


def test_settings_for_a_generator_that_the_network_lacks_are_refused():
    with pytest.raises(gridtwin.InputError, match="generators"):
        gridtwin.simulate({"network": two_buses(), "generators": [{"gen": 0}]})
