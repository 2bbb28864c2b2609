"""Induction motors, against pandapower's power flow and their equations in SciPy."""

import copy
import pickle

import numpy as np
import pandapower as pp
import pytest
from helpers import empty_network, errors_against_runpp, mismatch, phases, phasors, two_buses
from lane_checks import lane_mismatch
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.optimize import fsolve

import gridtwin

RATINGS = {"cos_phi_n": 0.85, "efficiency_n_percent": 95, "lrc_pu": 6.5, "rx": 0.3, "vn_kv": 0.4}
P_W = 1e5 / 0.95
Q_VAR = P_W * np.tan(np.arccos(0.85))
RATED_VA = P_W / 0.85
RATED_PEAK_A = RATED_VA / 400 * np.sqrt(2 / 3)
GRID_OHM = 400**2 / 2e6 * (0.1 + 1j) / np.hypot(0.1, 1)
START = {
    "start_open": [{"motor": "pump"}],
    "events": [{"type": "breaker", "motor": "pump", "state": "closed", "at_s": 0.02}],
}


def with_pump(net=None, f_hz=50, **columns):
    if net is None:
        net = empty_network(f_hz)
        pp.create_ext_grid(net, pp.create_bus(net, 0.4), s_sc_max_mva=2, rx_max=0.1)
    columns = {"cos_phi": 0.85, "efficiency_percent": 95} | RATINGS | columns
    pp.create_motor(net, net.bus.index[-1], 0.1, name="pump", **columns)
    return net


def study(net, duration_s, **keys):
    sensor = {"name": "m", "motor": "pump", "rate_hz": 2000, "sampling": "instant"}
    return {"network": net, "duration_s": duration_s, "sensors": [sensor]} | keys


def run(net, duration_s, **keys):
    return gridtwin.simulate(study(net, duration_s, **keys))


def power(recording):
    return recording.read("m.p_w") + 1j * recording.read("m.q_var")


def current_pu(recording):
    return np.sqrt(2 / 3 * (phases(recording, "m", "i") ** 2).sum(axis=0)) / RATED_PEAK_A


def reference(t, f_hz, rx, lrc_pu, inertia_s, torque, is_running, grid_pu=None, fault_ohm=None):
    """Return phase a's current from 20 ms on, with stator and rotor flux linkages as states."""
    omega, locked = 2 * np.pi * f_hz, 400**2 / RATED_VA / lrc_pu * (rx + 1j) / np.hypot(rx, 1)
    r, leakage = locked.real / 2, locked.imag / omega

    def surplus(x):
        z = r + 1j * omega * leakage + 1 / (x[0] / r + 1 / (1j * omega * x[1]))
        error = 400**2 / np.conj(z) - (P_W + 1j * Q_VAR)
        return error.real, error.imag

    slip, magnetising = fsolve(surplus, (0.02, 0.01))
    i_start = (P_W - 1j * Q_VAR) / 400
    load_w = P_W - r * abs(i_start) ** 2
    emf = 400 + GRID_OHM * i_start * is_running
    # Without a fault, the grid's impedance is part of the stator's.
    grid = 0j if fault_ohm else GRID_OHM
    series = leakage + grid.imag / omega

    def slopes(t, x):
        stator, rotor, grid_i, speed = *x[:3], x[3].real
        i, v = (stator - rotor) / series, emf * np.exp(1j * omega * t)
        v *= grid_pu(t) if grid_pu else 1
        grid_slope = 0
        if fault_ohm:
            v, behind = fault_ohm * (grid_i - i), v
            grid_slope = (behind - v - GRID_OHM.real * grid_i) * omega / GRID_OHM.imag
        shape = 1 if torque == "constant" else 0.05 + 0.95 * (speed / (1 - slip)) ** 2
        net_w = omega * (np.conj(rotor) * i).imag - load_w * shape * np.tanh(speed / 1e-3)
        rotor_slope = r * (i - rotor / magnetising) + 1j * omega * speed * rotor
        return v - (r + grid.real) * i, rotor_slope, grid_slope, net_w / (2 * inertia_s * RATED_VA)

    rotor = (400 - (r + 1j * omega * leakage) * i_start) / (1j * omega)
    turn = np.exp(1j * omega * 0.02)
    x = np.array([(rotor + series * i_start) * turn, rotor * turn, i_start * turn, 1 - slip])
    x = solve_ivp(slopes, (0.02, t[-1]), x * is_running, t_eval=t, rtol=1e-6, atol=1e-7).y
    return np.sqrt(2 / 3) * ((x[0] - x[1]) / series).real


def error_against_scipy(case, duration_s, keys, **disturbance):
    """Return the largest error of the current at any instant, as a share of its peak."""
    f_hz, rx, lrc_pu, inertia_s, torque = case
    net = with_pump(f_hz=f_hz, rx=rx, lrc_pu=lrc_pu)
    recording = run(net, duration_s, motors=[{"inertia_s": inertia_s, "torque": torque}], **keys)
    after = recording.times("m") > 0.02
    expected = reference(recording.times("m")[after], *case, keys is not START, **disturbance)
    error = np.abs(recording.read("m.ia_a")[after] - expected).max() / np.abs(expected).max()
    return error, recording


CASES = [(50, 0.3, 6.5, 0.2, "fan"), (60, 0.6, 7, 0.15, "constant")]


@pytest.mark.parametrize("case", CASES)
def test_a_start_follows_the_equations(case):
    error, recording = error_against_scipy(case, 1.0, START)
    assert error < 0.02
    assert power(recording)[-1].real == pytest.approx(P_W, rel=0.01)


@pytest.mark.parametrize("case", CASES)
def test_the_current_fed_to_a_fault_follows_the_equations(case):
    fault = {"type": "short_circuit", "bus": 0, "at_s": 0.02, "r_ohm": 0.002}
    error, recording = error_against_scipy(case, 0.25, {"events": [fault]}, fault_ohm=0.002)
    assert error < 0.02
    assert current_pu(recording).max() > 5
    assert current_pu(recording)[-1] < 0.3


@pytest.mark.parametrize(("torque", "stalls"), [("fan", False), ("constant", True)])
def test_a_sag_stalls_a_constant_torque_and_a_fan_reaccelerates(torque, stalls):
    sag = {"type": "grid_sag", "at_s": 0.02, "for_s": 0.3, "v_pu": 0.3}
    error, recording = error_against_scipy(
        (50, 0.2, 6, 0.15, torque),
        1.2,
        {"events": [sag]},
        grid_pu=lambda t: 0.3 if t < 0.32 else 1,
    )
    assert error < 0.02
    assert current_pu(recording)[-1] == pytest.approx(4.5 if stalls else 1, rel=0.1)


@pytest.mark.parametrize(
    "columns",
    [
        {},
        {"loading_percent": 3},
        {"loading_percent": 0},
        {"scaling": 0},
        {"scaling": 12},
        {"cos_phi": 1},
        {"cos_phi": 0.2},
        {"lrc_pu": 1.2, "rx": 0.01},
        {"vn_kv": 10},
        dict.fromkeys(RATINGS, np.nan),
    ],
    ids=str,
)
def test_any_motor_starts_settled_at_the_power_flow(columns):
    net = with_pump(two_buses(scr=200), **columns)
    drawn = power(run(net, 0.3))
    pp.runpp(net, numba=False)
    expected = 1e6 * complex(*net.res_motor.loc[0, ["p_mw", "q_mvar"]])
    assert_allclose(drawn, expected, rtol=2e-5, atol=20)


def test_motors_leave_the_voltages_at_the_power_flow():
    net = with_pump(two_buses(km=0.1, load_va=2e4 + 0j))
    pp.create_motor(net, 0, 0.03, 0.8, loading_percent=60)
    size_pu, angle = errors_against_runpp(net)
    assert size_pu < 1e-6
    assert angle < 1e-4


def test_a_motor_starts_settled_in_an_island_below_nominal_frequency():
    unit = {"name": "inv", "bus": 0, "rating_va": 3e5, "control": "vsg", "p_w": 0}
    recording = run(with_pump(two_buses(has_grid=False)), 0.5, inverters=[unit])
    assert recording.read("m.f_hz")[-1] < 49.9
    assert_allclose(power(recording), P_W + 1j * Q_VAR, rtol=1e-3)


def test_unbalance_meets_the_locked_rotor_impedance_from_the_start():
    net = with_pump(two_buses(scr=20))
    pp.create_asymmetric_load(net, 1, p_a_mw=0.04)
    recording = run(net, 0.5)
    v, first, last = (phasors(recording, "m", *x) for x in (("v", 0), ("i", 0), ("i", 0.48)))
    assert_allclose(first, last, rtol=1e-3)
    negative = np.exp(2j * np.pi / 3 * np.arange(3)).conj()
    assert abs(v @ negative / (first @ negative)) == pytest.approx(
        400**2 / RATED_VA / 6.5, rel=0.03
    )
    assert abs(first.sum()) < 1e-6


def test_what_is_assumed_is_listed_and_what_is_given_is_not():
    notes = " ".join(run(with_pump(**dict.fromkeys(RATINGS, np.nan)), 0.01).notes)
    for assumed in ("current of 6 pu", "R/X of 0.42", "inertia constant of 0.5 s", "fan's torque"):
        assert f"{assumed} for motor 0" in notes
    given = [{"inertia_s": 1}, {"motor": "pump", "torque": "constant"}]
    assert not [x for x in run(with_pump(), 0.01, motors=given).notes if "motor" in x]


@pytest.mark.parametrize(
    ("net", "motors", "cause"),
    [
        (with_pump, [{"motor": "pumb"}], r"motors\[0\].motor.*pump"),
        (two_buses, [{"motor": 0}], "unknown motor 0"),
        (with_pump, [{"torque": "cubic"}], "torque"),
        (lambda: with_pump(lrc_pu=-1), [], r"motor 0 \(pump\): lrc_pu is -1"),
    ],
)
def test_bad_settings_are_named(net, motors, cause):
    with pytest.raises(gridtwin.InputError, match=cause):
        gridtwin.simulate({"network": net(), "motors": motors})


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"scale": 0.5}, 0.5 * (P_W + 1j * Q_VAR)),
        ({"motor": "pump", "scale": 1.5}, 1.5 * (P_W + 1j * Q_VAR)),
        ({"motor": "pump", "p_w": 6e4}, 6e4 + 1j * Q_VAR),
        ({"scale": 0}, 0),
        ({"scale": 0, "for_s": 0.3}, P_W + 1j * Q_VAR),
    ],
)
def test_a_load_step_sets_the_power(step, expected):
    event = {"type": "load_step", "at_s": 0.02} | step
    recording = run(with_pump(two_buses(scr=1000, km=1e-3)), 1.5, events=[event])
    assert power(recording)[-1] == pytest.approx(expected, rel=0.005, abs=1)
    assert recording.read("m.v_v").max() < 410


@pytest.mark.parametrize("cos_phi", [0.85, 1])
def test_a_load_step_starts_a_motor_that_is_out_of_service(cos_phi):
    net = with_pump(two_buses(scr=1000, km=1e-3), in_service=False, cos_phi=cos_phi)
    recording = run(net, 2, events=[{"type": "load_step", "motor": 0, "at_s": 0.02}])
    assert not current_pu(recording)[:40].any()
    assert current_pu(recording)[300:500].mean() == pytest.approx(6.4, rel=0.05)
    assert power(recording)[-1] == pytest.approx(P_W + 1j * Q_VAR * (cos_phi < 1), rel=0.005)


def test_a_load_beyond_the_pull_out_torque_stalls_the_motor():
    step = {"type": "load_step", "at_s": 0.02, "scale": 5}
    recording = run(with_pump(), 1, motors=[{"torque": "constant"}], events=[step])
    locked_ohm = 400**2 / RATED_VA / 6.5 * (0.3 + 1j) / np.hypot(0.3, 1)
    emf = 400 + GRID_OHM * (P_W - 1j * Q_VAR) / 400
    locked_pu = abs(emf / (GRID_OHM + locked_ohm)) * 400 / RATED_VA
    assert current_pu(recording)[-40:].mean() == pytest.approx(locked_pu, rel=0.01)


def test_a_motor_that_holds_its_power_does_not_feed_a_fault():
    fault = {"type": "short_circuit", "bus": 0, "at_s": 0.02}
    recording = run(with_pump(), 0.1, loads=[{"motor": 0, "constant_power": True}], events=[fault])
    assert power(recording)[0] == pytest.approx(P_W + 1j * Q_VAR, rel=1e-4)
    assert current_pu(recording).max() < 2


def test_a_motor_that_is_cut_off_with_capacitors_excites_itself_within_bounds():
    net = with_pump(two_buses(), loading_percent=30)
    pp.create_shunt(net, 1, -0.1)
    opening = {"type": "breaker", "line": 0, "at_s": 0.02}
    v_pu = run(net, 1, motors=[{"inertia_s": 3}], events=[opening]).read("m.v_v") / 400
    assert 1.2 < v_pu.max() < 1.7


def test_lanes_agree_with_single_runs():
    net = with_pump(two_buses(km=0.05))
    pp.create_motor(net, 0, 0.03, 0.99)
    when = {"uniform": [0.01, 0.1]}
    scenario = study(net, 0.2, loads=[{"motor": 0, "scale": {"choice": [0, 0.05, 1, 3]}}])
    scenario["motors"] = [
        {"inertia_s": {"uniform": [0.1, 1]}, "torque": {"choice": ["fan", "constant"]}}
    ]
    scenario["events"] = [
        {"type": "short_circuit", "bus": 1, "at_s": when, "for_s": 0.03, "phases": "bc"},
        {"type": "load_step", "at_s": when, "for_s": 0.05, "scale": {"choice": [0, 0.5]}},
    ]
    assert lane_mismatch(scenario, n=8) < 1e-9


@pytest.mark.parametrize(
    "event",
    [
        {"type": "short_circuit", "line": 0, "for_s": 0.03, "r_ohm": 0.01},
        {"type": "breaker", "motor": "pump", "for_s": 0.05},
        {"type": "load_step", "motor": "spare"},
        {"type": "breaker", "motor": "spare", "state": "closed"},
    ],
)
def test_an_unforeseen_event_finds_the_motors_as_they_were(event):
    net = with_pump(two_buses(km=0.05), cos_phi=0.99)
    pp.create_motor(net, 1, 0.03, 0.8, name="spare", in_service=False)
    net.motor.index = [1, 0]
    net.motor = net.motor.sort_index()
    step = {"type": "load_step", "motor": "pump", "at_s": 0.01, "scale": 0.6, "until_s": 0.2}
    twin = gridtwin.Twin(study(net, 0.3, events=[step]))
    twin.advance(0.05)
    twin.apply(event)
    twin.advance(0.25)
    planned = run(net, 0.3, events=[step, event | {"at_s": 0.05}])
    assert_allclose(current_pu(twin.recording()), current_pu(planned), atol=0.02)


def test_a_fork_has_motors_of_its_own():
    scenario = study(with_pump(), 0.2, events=[{"type": "load_step", "at_s": 0.1, "scale": 0.5}])
    twin = gridtwin.Twin(copy.deepcopy(scenario))
    twin.advance(0.05)
    fork = twin.fork()
    fork.apply({"type": "load_step", "scale": 0.5})
    fork.advance(0.1)
    twin = pickle.loads(pickle.dumps(twin))
    twin.advance(0.15)
    assert mismatch(twin.recording(), gridtwin.simulate(scenario)) < 1e-12


@pytest.mark.outside
@pytest.mark.parametrize("name", ["motor_start", "motor_feeds_a_fault"])
def test_the_outside_cases_pass(name, outside_data, cli):
    code, output, _ = cli("test", outside_data / "cases" / "machines" / f"{name}.yaml")
    assert code == 0, output
