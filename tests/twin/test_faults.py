"""Short circuits and breakers, against symmetrical components and closed forms."""

import numpy as np
import pandapower as pp
import pytest
from breaker_checks import EMF, OPENED, ringing_after_opening, run
from helpers import TURN, empty_network, phases, phasors, two_buses
from numpy.testing import assert_allclose
from ordinary_plants import THREE_WINDINGS, TWO_WINDINGS, draw
from plant_properties import earth_fault_error

import gridtwin

Z_GRID = 400**2 / 5e6 * (0.5 + 1j) / abs(0.5 + 1j)
Z_LINE, Z0_LINE = 0.2 * (0.2 + 0.08j), 0.2 * (0.8 + 0.3j)
TO_PHASES = np.array([[1, 1, 1], [1, TURN**2, TURN], [1, TURN, TURN**2]])


def fault_currents(kind, z1, z0, r):
    z1, z0 = z1 + r, z0 + r
    if kind == "ag":
        return TO_PHASES @ np.full(3, EMF / (2 * z1 + z0))
    if kind == "abc":
        return TO_PHASES @ [0, EMF / z1, 0]
    share = z0 / (z0 + z1) if kind == "bcg" else 1
    positive = EMF / (z1 + z1 * share)
    return TO_PHASES @ [-positive * (1 - share), positive, -positive * share]


@pytest.mark.parametrize("kind", ["ag", "bc", "bcg", "abc"])
@pytest.mark.parametrize("position", [None, 0.0, 0.35, 1.0])
def test_fault_currents_follow_the_sequence_networks(kind, position):
    place = {"bus": "far"} if position is None else {"line": 0, "position_pu": position}
    recording = run(
        [{"type": "short_circuit", "at_s": 0.02, "phases": kind, "r_ohm": 0.01} | place]
    )
    share = 1 if position is None else position
    expected = fault_currents(kind, Z_GRID + share * Z_LINE, Z_GRID + share * Z0_LINE, 0.01)
    assert_allclose(
        phasors(recording, "s", "i", 0.18), expected, atol=1e-3 * np.abs(expected).max()
    )


def test_the_offset_decays_with_l_over_r():
    recording = run([{"type": "short_circuit", "at_s": 0.025, "bus": 1, "r_ohm": 0}])
    z, t = Z_GRID + Z_LINE, recording.times("s")
    steady = (EMF / z * np.exp(100j * np.pi * t)).real
    offset = steady[500] * np.exp(-(t - 0.025).clip(0) * 100 * np.pi * z.real / z.imag)
    assert_allclose(
        recording.read("s.ia_a"), (steady - offset) * (t > 0.025), atol=1e-3 * EMF / abs(z)
    )


@pytest.mark.parametrize(
    ("group", "shift", "z0_pu"),
    [
        ("Dyn5", 150, 0.04),
        ("YNyn0", 0, None),
        ("Yzn5", 150, 0.02),
        ("Yyn0", 0, 0.42),
        ("Yd5", 150, np.inf),
    ],
)
def test_the_vector_group_sets_the_earth_fault_current(group, shift, z0_pu):
    net = empty_network()
    pp.create_buses(net, 2, [20, 0.4])
    pp.create_ext_grid(net, 0, s_sc_max_mva=20, rx_max=0, x0x_max=3, r0x0_max=0)
    pp.create_transformer_from_parameters(net, 0, 1, 0.4, 20, 0.4, 0, 6, 0, 0, shift)
    net.trafo[["vector_group", "vk0_percent"]] = group, 4.0
    fault = {"type": "short_circuit", "at_s": 0.02, "bus": 1, "phases": "ag", "r_ohm": 0.02}
    sensor = {"name": "s", "trafo": 0, "bus": 1}
    recording = gridtwin.simulate({"network": net, "sensors": [sensor], "events": [fault]})
    x_pu = 2 * (0.06 + 0.02) + (z0_pu or 0.04 + 3 * 0.02)
    expected = 3 * EMF / np.hypot(3 * 0.02, 0.4 * x_pu)
    assert abs(phasors(recording, "s", "i", 0.98)[0]) == pytest.approx(expected, rel=1e-3, abs=0.01)


@pytest.mark.parametrize("group", TWO_WINDINGS + THREE_WINDINGS)
def test_every_vector_group_with_and_without_an_earthing_impedance(group):
    seed = (TWO_WINDINGS + THREE_WINDINGS).index(group)
    for has_impedance in {False, "n" in group.lower()}:
        assert earth_fault_error(draw(seed, group, has_impedance)) < 0.02


@pytest.mark.parametrize(("group", "side"), [("Dyn", 1), ("Zd", 0), ("ZNyn", 0)])
def test_a_neutral_resistor_sets_the_earth_fault_current_whatever_the_load(group, side):
    net = empty_network()
    pp.create_buses(net, 4, [20, 20, 20, 110])
    pp.create_transformer_from_parameters(net, 0, 1, 40, 20, 20, 0.3, 6, 0, 0, 150)
    net.trafo[["vector_group", "mag0_percent", "rn_ohm"]] = group, 100, 57.7
    pp.create_ext_grid(net, 3, s_sc_max_mva=5000)
    pp.create_transformer_from_parameters(net, 3, 0, 40, 110, 20, 0.3, 6, 0, 0, vector_group="Yd")
    pp.create_load(net, side, 10)
    pp.create_switch(net, side, 2, "b")
    fault = {"type": "short_circuit", "at_s": 0.02, "bus": 2, "phases": "ag", "r_ohm": 0.001}
    sensors = [{"name": "s", "switch": 0}]
    recording = gridtwin.simulate({"network": net, "sensors": sensors, "events": [fault]})
    amperes = abs(phasors(recording, "s", "i", 0.98)[0]) / np.sqrt(2)
    assert amperes == pytest.approx(200, rel=0.01)


def test_a_fault_clears_at_each_current_zero():
    fault = {"type": "short_circuit", "at_s": 0.02, "until_s": 0.1, "bus": 1, "r_ohm": 0.01}
    recording = run([fault])
    current = phases(recording, "s", "i")
    last = [np.flatnonzero(np.abs(i) > 1)[-1] for i in current]
    assert len(set(last)) == 3
    for i, k in zip(current, last, strict=True):
        assert 2000 <= k <= 2200
        assert abs(i[k]) < 0.02 * np.abs(i).max()


@pytest.mark.parametrize("kind", OPENED)
def test_no_ringing_follows_a_breaker_on_an_r_l_network(kind):
    assert ringing_after_opening(kind) < 1e-6


def test_a_breaker_recloses_to_the_old_steady_state():
    net = two_buses(km=0.2, load_va=60e3 + 20e3j)
    recording = run([{"type": "breaker", "at_s": 0.04, "for_s": 0.06, "line": 0}], net)
    assert np.abs(phasors(recording, "far", "v", 0.07)).max() < 1e-3
    assert_allclose(phasors(recording, "s", "i", 0.18), phasors(recording, "s", "i", 0), rtol=1e-6)


@pytest.mark.parametrize("how", ["line", "switch", "coupler"])
def test_closing_energises_a_dead_section(how):
    net = two_buses(km=0.2)
    far = pp.create_bus(net, 0.4) if how == "coupler" else 1
    pp.create_load(net, far, 0.04, 0.01)
    if how == "line":
        net.line["in_service"] = False
    else:
        pp.create_switch(net, 1, *((far, "b") if how == "coupler" else (0, "l")), closed=False)
    closing = {
        "type": "breaker",
        "at_s": 0.05,
        "state": "closed",
        "line" if how == "line" else "switch": 0,
    }
    recording = run([closing], net)
    expected = EMF / (400**2 / (40e3 - 10e3j) + Z_LINE + 400**2 / 5e6 * (0.1 + 1j) / abs(0.1 + 1j))
    assert np.abs(phasors(recording, "s", "i", 0.02)).max() < 1e-3
    assert phasors(recording, "s", "i", 0.18)[0] == pytest.approx(expected, rel=1e-4)


def test_generators_without_ratings_survive_a_line_reclosing():
    reclosing = {"type": "breaker", "at_s": 0.03, "for_s": 0.066, "line": 5}
    recording = gridtwin.simulate({"network": "case14", "duration_s": 4, "events": [reclosing]})
    assert_allclose(recording.read("pcc.p_w")[-200:], recording.read("pcc.p_w")[0], rtol=1e-3)
    assert any("rating raised" in note for note in recording.notes)


def test_a_generator_keeps_step_through_a_fault():
    fault = {"type": "short_circuit", "at_s": 0.1, "for_s": 0.08, "bus": 6, "r_ohm": 1}
    scenario = {
        "network": "case9",
        "duration_s": 10,
        "events": [fault],
        "sensors": [{"name": "g", "gen": 0}],
    }
    power = gridtwin.simulate(scenario).read("g.p_w")
    assert np.ptp(power[500:2000]) > 10e6
    assert power[[0, -1]] == pytest.approx(163e6, rel=1e-3)
