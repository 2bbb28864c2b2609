"""Per-phase circuits, against published results, OpenDSS, ngspice and pandapower."""

import feeder_checks as dss
import ieee13
import numpy as np
import pandapower as pp
import pandas as pd
import pytest
from helpers import mismatch, phases, phasors, two_buses, with_inverter
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

import gridtwin
from gridtwin.twin.network.couplings import coupled, wirings

MIXED = ieee13.STORED / "mixed.dss"
MIXED_BUSES = ["source", "1", "tertiary", "2", "3", "4", "pole", "house", "shop", "mill"]
# OpenDSS's model 2 is what a load is in the time domain. Its PV and generator are left out.
PASSIVE = "batchedit load..* model=2\ndisable pvsystem.roof\ndisable generator.hydro\nsolve"


@pytest.fixture
def passive(tmp_path):
    (path := tmp_path / "passive.dss").write_text(
        f'redirect "{MIXED}"\n{PASSIVE}\nset controlmode=off'
    )
    return path


def test_ieee13_has_its_published_voltages():
    buses = [str(bus) for bus in ieee13.PUBLISHED_PU]
    changes = {"network": ieee13.network(), "grids": [{"impedance_scale": 1e-4}]}
    recording = gridtwin.simulate(dss.watching("", buses, 0.02) | changes)
    for bus, published in ieee13.PUBLISHED_PU.items():
        v = phasors(recording, str(bus), "v", 0) / np.sqrt(2 / 3) / (480 if bus == 634 else 4160)
        size, angle = np.transpose([published.get(phase, (0, 0)) for phase in "abc"])
        assert_allclose(v, size * np.exp(1j * np.radians(angle)), atol=5e-4)


@pytest.mark.parametrize("name", ieee13.FAULTS)
def test_a_fault_transient_on_ieee13_matches_ngspice(name):
    net, (bus, faulted, r_ohm) = ieee13.network(law="z"), ieee13.FAULTS[name]
    net.ext_grid["vm_is_emf"] = True
    sensors = [{"name": str(x), "bus": x} for x in ieee13.PROBED_BUSES]
    sensors += [{"name": "head", "line": "660-632"}]
    fault = {"type": "short_circuit", "bus": bus, "phases": faulted, "r_ohm": r_ohm}
    recording = gridtwin.simulate(
        {
            "network": net,
            "duration_s": ieee13.RECORD_S,
            "sensors": [x | {"rate_hz": ieee13.RATE_HZ, "sampling": "instant"} for x in sensors],
            "events": [fault | {"at_s": ieee13.FAULT_S}],
        }
    )
    expected = pd.read_csv(ieee13.STORED / f"ieee13_{name}.csv")
    for sensor in recording.sensors:
        own = expected.filter(like=f"{sensor}.")
        error = np.array([recording.read(signal)[: len(own)] for signal in own]).T - own
        assert np.linalg.norm(error) / np.linalg.norm(own) < (0.005 if sensor == "head" else 0.02)


def test_every_kind_of_element_starts_and_stays_where_opendss_has_it():
    assert dss.steady_error_pu(MIXED) < 1e-5


@pytest.mark.parametrize(
    ("bus", "faulted"),
    [("2", "ag"), ("4", "ac"), ("mill", "bcg"), ("house", "ab"), ("shop", "abcg")],
)
def test_fault_currents_match_opendss(passive, bus, faulted):
    assert dss.fault_error(passive, bus, faulted) < 1e-3


@pytest.mark.parametrize("is_live", [False, True])
@pytest.mark.parametrize(
    ("event", "commands"),
    [
        ({"type": "broken_conductor", "line": "branch", "phases": "b"}, "open line.branch 2 2"),
        ({"type": "breaker", "line": "Vee", "phases": "a"}, "open line.vee 1 2;open line.vee 2 2"),
        ({"type": "breaker", "line": "lateral"}, "open line.lateral 1"),
        ({"type": "breaker", "line": "tie", "state": "closed"}, "close line.tie 2"),
        (
            {"type": "breaker", "trafo": "mill", "phases": "c"},
            "open transformer.mill 1 3;open transformer.mill 2 3",
        ),
        ({"type": "load_step", "shunt": "off"}, "capacitor.off.states=[1]"),
        ({"type": "load_step", "load": "farm", "scale": 2}, "load.farm.kw=800"),
        (
            {"type": "short_circuit", "line": "lateral", "position_pu": 0.25, "r_ohm": 2},
            "line.lateral.length=.1 bus2=x.2;new fault.f bus1=x.2 r=2;"
            "new line.rest like=lateral bus1=x.2 bus2=pole.2 length=.3",
        ),
    ],
)
def test_an_event_ends_where_opendss_does(passive, event, commands, is_live):
    scenario = dss.watching(
        passive, MIXED_BUSES, 0.6, events=[event | {"at_s": 0.02}] * (not is_live)
    )
    scenario["sensors"] = [x | {"sampling": "filtered"} for x in scenario["sensors"]]
    twin = gridtwin.Twin(scenario)
    twin.advance(0.02)
    if is_live:
        twin.apply(event)
    twin.advance(0.58)
    assert (
        dss.voltage_error_pu(twin.recording(), dss.solved(passive, *commands.split(";")), 0.58)
        < 1e-3
    )


def test_sensors_on_per_phase_elements_read_opendss_currents():
    places = {
        "line.vee": ("line", 0),
        "transformer.service": ("trafo", 0),
        "load.oven": ("load", 0),
    }
    places |= {
        "pvsystem.roof": ("sgen", 0),
        "transformer.sub": ("trafo3w", 1),
        "line.main": ("line", 1),
    }
    engine, sensors, expected = dss.solved(MIXED), [], {}
    for element, (kind, terminal) in places.items():
        engine.Circuit.SetActiveElement(element)
        own, name = engine.CktElement, element.split(".")[1]
        conductors = slice(terminal * own.NumConductors(), (terminal + 1) * own.NumConductors())
        by_node = np.zeros(5, complex)
        by_node[own.NodeOrder()[conductors]] = np.asarray(own.Currents()).view(complex)[conductors]
        expected[name] = by_node[1:4] * np.sqrt(2) * (-1 if kind == "sgen" else 1)
        sensors.append({"name": name, kind: name, "bus": own.BusNames()[terminal].split(".")[0]})
    recording = gridtwin.simulate({"network": str(MIXED), "duration_s": 0.2, "sensors": sensors})
    for name, i in expected.items():
        for from_s in (0, 0.18):
            assert_allclose(phasors(recording, name, "i", from_s), i, atol=1e-4 * abs(i).max())


@pytest.mark.parametrize("is_live", [False, True])
def test_a_regulator_waits_and_then_steps_to_the_tap_that_opendss_finds(tmp_path, is_live):
    (path := tmp_path / "f.dss").write_text(
        f'redirect "{MIXED}"\n{PASSIVE}\nvsource.source.pu=1.02'
    )
    sag = {"type": "grid_sag", "v_pu": 0.97, "at_s": 0.1}
    twin = gridtwin.Twin(dss.watching(path, MIXED_BUSES, 4.0, events=[sag]))
    twin.advance(1.4)
    if is_live:  # this builds the circuit anew, between two steps of the taps
        twin.apply({"type": "breaker", "line": "vee", "state": "closed"})
    twin.advance(2.6)
    recording = twin.recording()
    times = [event.at_s for event in recording.events if event.type == "tap_change"]
    assert 1.1 < times[0] < 1.3
    assert_allclose(np.diff(times), 0.5, atol=1e-3)
    engine = dss.solved(path, f"vsource.source.pu={1.02 * 0.97} ", "regcontrol.sub.maxtapchange=1")
    assert dss.voltage_error_pu(recording, engine, 3.98) < 1e-4


def unsettled_pu(recording, sensor):
    """Return how far any wave ever is from the periodic state that it ends in."""
    t, last = recording.times(sensor), np.s_[-600:]
    scales = [recording.full_scale_of(f"{sensor}.{wave}") for wave in ("va_v", "ia_a")]
    x = np.vstack([phases(recording, sensor, q) / s for q, s in zip("vi", scales, strict=True)]).T

    def errors(f_hz):
        angles = 2 * np.pi * f_hz * np.outer(t, [1, 3, 5])
        basis = np.hstack([np.cos(angles), np.sin(angles)])
        return basis @ np.linalg.lstsq(basis[last], x[last])[0] - x

    near_hz = recording.read(f"{sensor}.f_hz")[last].mean()
    return np.abs(errors(least_squares(lambda f: errors(f)[last].ravel(), near_hz).x)).max()


@pytest.mark.parametrize(
    ("start_open", "changes", "most_pu"),
    [
        ([], {}, 5e-5),
        ([], {"bess.inertia_s": 8, "bess.droop_pu": 0.05}, 1e-4),
        ([], {"bess.control": "droop", "pv675.pll_kp_per_s": 300, "pv634.filter": "lcl"}, 3e-4),
        ([{"switch": "pcc"}], {}, 1.2e-3),
    ],
)
def test_inverters_start_settled_on_an_unbalanced_feeder_and_in_its_island(
    start_open, changes, most_pu
):
    overrides = {f"inverters.{key}": value for key, value in changes.items()}
    recording = gridtwin.simulate("ieee13_microgrid", 1, overrides | {"start_open": start_open})
    for sensor in ("bess", "pv675", "pv634"):
        assert unsettled_pu(recording, sensor) < most_pu
        assert np.ptp(recording.read(f"{sensor}.f_hz")) < (0.1 if start_open else 0.01)
    assert not recording.events


@pytest.mark.parametrize("control", ["vsg", "grid_following"])
def test_an_inverter_starts_settled_beside_an_unbalanced_load_in_pandapower(control):
    net = two_buses(scr=10)
    pp.create_asymmetric_load(net, 1, p_a_mw=0.02, q_a_mvar=0.005)
    scenario = with_inverter(net, duration_s=0.5, control=control, p_w=60e3, q_var=20e3)
    scenario["sensors"][0]["rate_hz"] = 2000
    assert unsettled_pu(gridtwin.simulate(scenario), "out") < 1e-4


def test_lanes_match_single_runs():
    fault = {"type": "short_circuit", "line": "684-611", "at_s": 0.05, "r_ohm": 2}
    changes = {"duration_s": 0.1, "events": [fault | {"position_pu": {"uniform": [0.1, 0.9]}}]}
    scenario = {"extends": "ieee13_microgrid"} | changes
    together = list(gridtwin.simulate_many(scenario, 8))
    assert mismatch(together[5], gridtwin.simulate(scenario, 5)) < 1e-6


def test_generators_and_ordinary_rows_flow_as_in_pandapower_beside_a_per_phase_line():
    net = two_buses(load_va=80e3 + 30e3j, km=0.2)
    pp.create_gen(net, 1, 0.03, 0.98, 0.1)
    pp.runpp(net, numba=False)
    expected = net.res_bus.vm_pu[1] * np.exp(1j * np.radians(net.res_bus.va_degree[1]))
    for column, value in {
        "from_nodes": [1, 2, 3],
        "to_nodes": [1, 2, 3],
        "r_matrix_ohm": (0.04 * np.eye(3) + 0.01).tolist(),
        "x_matrix_ohm": (0.016 * np.eye(3) + 0.01).tolist(),
    }.items():
        net.line[column] = [value]
    net.line["r_ohm_per_km"] = 5.0  # which its matrices replace
    recording = gridtwin.simulate({"network": net, "sensors": [{"name": "s", "bus": 1}]})
    assert_allclose(
        phasors(recording, "s", "v", 0.9)[0], expected * 400 * np.sqrt(2 / 3), rtol=1e-5
    )


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_couplings_add_up_to_the_elements_admittance_at_any_frequency(seed, size):
    random = np.random.default_rng(seed)
    r, x = (m @ m.T + 0.01 * np.eye(size) for m in random.normal(size=(2, size, size)))
    limbs = [
        [("p", k + 1, 1.0), ("q", random.integers(7), -random.uniform(0.5, 2))] for k in range(size)
    ]
    ports = wirings(limbs)
    whole, places = np.hstack(list(ports.values())), {port: 3 * k for k, port in enumerate(ports)}
    total = np.zeros((whole.shape[1],) * 2, complex)
    for start, end, wiring, end_wiring, y, _ in coupled(limbs, r + 1j * x):
        across = np.zeros((3, whole.shape[1]))
        across[:, places[start] : places[start] + 3] = wiring
        if end:
            across[:, places[end] : places[end] + 3] = -end_wiring
        z = 1 / np.array([own or 1 for own in y])
        total += across.T / (z.real + 7j * z.imag) @ across
    assert_allclose(total, whole.T @ np.linalg.inv(r + 7j * x) @ whole, atol=1e-8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"events": [{"type": "short_circuit", "bus": 611, "phases": "ag"}]},
            "611 has no phase a, only c",
        ),
        (
            {"events": [{"type": "breaker", "line": "632-645", "phases": "a"}]},
            "no phase a, only b and c",
        ),
        ({"inverters.0.bus": 645}, "645 has only b and c"),
        ({"events": [{"type": "tap_change", "trafo": "xfm1", "position": 1}]}, "is no regulator"),
        (
            {"loads": [{"load": "645", "harmonics": [{"order": 5, "i_pu": 0.1}]}]},
            "fewer than three",
        ),
        ({"rectifiers": [{"load": "646"}]}, "fewer than three"),
        ({"boundary": {"switch": "pcc", "bus": 692}}, "pandapower cannot solve"),
    ],
)
def test_what_a_place_lacks_is_named(change, message):
    with pytest.raises(gridtwin.InputError, match=message):
        gridtwin.simulate("ieee13_microgrid", overrides=change)


def test_a_matrix_of_the_wrong_size_is_named():
    net = ieee13.network()
    net.line.at[5, "x_matrix_ohm"] = [[1.0]]
    with pytest.raises(gridtwin.InputError, match=r"632-645.*x_matrix_ohm: does not fit the 2"):
        gridtwin.simulate({"network": net})


def test_absent_phases_read_zero_through_a_fault():
    fault = {"type": "short_circuit", "bus": 684, "at_s": 0.02, "for_s": 0.04}
    sensors = [{"name": "s", "line": "684-611", "bus": 611}]
    recording = gridtwin.simulate(
        {"network": ieee13.network(), "duration_s": 0.1, "sensors": sensors, "events": [fault]}
    )
    for quantity in "vi":
        assert np.abs(phases(recording, "s", quantity)[:2]).max() < 1e-6
