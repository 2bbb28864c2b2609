"""Diode rectifiers, against ngspice and closed forms."""

import numpy as np
import pandapower as pp
import pytest
from equipment_circuits import EVENT_FOR_S, EVENT_S, RATE_HZ, RECORD_S, SUPPLIES, stored
from helpers import PEAK_A, TURN, empty_network, phases, phasors, two_buses
from lane_checks import lane_mismatch
from numpy.testing import assert_allclose

import gridtwin

CYCLE = 200  # samples


def sensors(load=0, name=""):
    common = {"load": load, "rate_hz": RATE_HZ, "sampling": "instant"}
    return [{"name": f"ac{name}"} | common, {"name": f"dc{name}", "side": "dc"} | common]


def study(net=None, events=(), duration_s=0.2, **rectifier):
    return {
        "network": net or two_buses(20, load_va=100e3 + 0j),
        "duration_s": duration_s,
        "rectifiers": [{"load": 0} | rectifier],
        "sensors": sensors(),
        "events": list(events),
    }


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def fundamental(waves):
    """Return the positive sequence of the first cycle, with a line voltage's length."""
    each = np.fft.fft(waves[:, :CYCLE])[:, 1] / CYCLE
    return np.sqrt(2 / 3) * each @ TURN ** np.arange(3)


def like_ngspice(name):
    """Return the scenario whose power flow has ngspice's bus voltage and active powers."""
    supply, waves, net = SUPPLIES[name], stored(f"rectifier_{name}"), empty_network()
    v = fundamental(waves[:3])
    pp.create_bus(net, 0.4)
    strength = {"s_sc_max_mva": 0.1 * supply.scr, "rx_max": 0.1, "x0x_max": 1, "r0x0_max": 0.1}
    pp.create_ext_grid(net, 0, abs(v) / 400, np.angle(v, deg=True), **strength)
    scenario = {"network": net, "duration_s": RECORD_S, "rectifiers": [], "sensors": []}
    for n, bridge in enumerate(supply.bridges):
        pp.create_load(net, 0, (v * fundamental(waves[3 + 4 * n :][:3]).conj()).real / 1e6)
        settings = {key: x for key, x in bridge._asdict().items() if key != "loading"}
        scenario["rectifiers"].append({"load": n, "rating_w": 100e3} | settings)
        scenario["sensors"] += sensors(n, n)
    if supply.shunt_ohm:
        power = 0.4**2 / supply.shunt_ohm.conjugate()
        pp.create_shunt(net, 0, power.imag, power.real)
    sag = {"type": "grid_sag", "for_s": EVENT_FOR_S, "phases": supply.sag[0], "v_pu": supply.sag[1]}
    fault = {"type": "short_circuit", "bus": 0, "phases": supply.fault[0] + "g"}
    events = [sag] * bool(supply.sag[0]) + [fault | {"r_ohm": supply.fault[1]}] * bool(
        supply.fault[0]
    )
    return scenario | {"events": [event | {"at_s": EVENT_S} for event in events]}, waves


@pytest.mark.parametrize("name", SUPPLIES)
def test_currents_agree_with_ngspice_from_the_first_cycle(name):
    scenario, waves = like_ngspice(name)
    recording = gridtwin.simulate(scenario)
    for n in range(len(scenario["rectifiers"])):
        i, expected = phases(recording, f"ac{n}", "i")[:, :-1], waves[3 + 4 * n :]
        assert error(i[:, :CYCLE], expected[:3, :CYCLE]) < 0.03
        assert error(i, expected[:3]) < 0.03
        assert error(recording.read(f"dc{n}.vdc_v")[:-1], expected[3]) < 0.01
    assert error(phases(recording, "ac0")[:, :-1], waves[:3]) < 0.03


def test_overlap_and_dc_voltage_follow_the_closed_form():
    net = two_buses(1e5, load_va=100e3 + 0j, km=1e-5)
    recording = gridtwin.simulate(study(net, x_pu=0.1, r_pu=0, choke_pu=10, capacitor_s=0))
    x_ohm, i_dc = 0.16, recording.read("dc.idc_a").mean()
    v_dc = 3 / np.pi * (np.sqrt(2) * 400 - x_ohm * i_dc)
    assert recording.read("dc.vdc_v").mean() == pytest.approx(v_dc, rel=2e-3)
    assert v_dc * i_dc == pytest.approx(100e3, rel=5e-3)
    overlap = np.arccos(1 - np.sqrt(2) * x_ohm * i_dc / 400)
    v, i = (phasors(recording, "ac", quantity, 0)[0] for quantity in "vi")
    tangent = (2 * overlap - np.sin(2 * overlap)) / (1 - np.cos(2 * overlap))
    assert np.tan(np.angle(v / i)) == pytest.approx(tangent, rel=0.01)


@pytest.mark.parametrize("scale", [0.05, 0.4, 1.2])
@pytest.mark.parametrize("is_balanced", [True, False])
def test_it_starts_settled_behind_a_transformer(scale, is_balanced):
    net = empty_network()
    pp.create_buses(net, 2, [20, 0.4])
    pp.create_ext_grid(net, 0, s_sc_max_mva=50)
    pp.create_transformer(net, 0, 1, "0.25 MVA 20/0.4 kV")
    pp.create_loads(net, [1, 1], [0.1, 0.05], [0.5, 0.02], scaling=[scale, 1])
    if not is_balanced:
        pp.create_asymmetric_load(net, 1, p_a_mw=0.02)
    recording = gridtwin.simulate(study(net, duration_s=0.4))
    i = phases(recording, "ac", "i")[:, :-1]
    assert error(i[:, :CYCLE], i[:, -CYCLE:]) < 0.02
    power = (
        fundamental(phases(recording, "ac")[:, -CYCLE - 1 :]) * fundamental(i[:, -CYCLE:]).conj()
    )
    assert power.real == pytest.approx(scale * 100e3, rel=0.01)
    assert any("a rectifier with x_pu = 0.03" in note for note in recording.notes)


def test_a_sharp_resonance_rings_up_from_the_fundamental():
    net = two_buses(5, load_va=100e3 + 0j)
    pp.create_shunt(net, 1, -0.02)  # tuned to the fifth
    recording = gridtwin.simulate(study(net, duration_s=0.5))
    assert np.abs(phases(recording, "ac")).max() < 1.5 * 400 * np.sqrt(2 / 3)
    assert recording.read("ac.p_w")[-CYCLE:].mean() == pytest.approx(100e3, rel=0.15)


@pytest.mark.parametrize("cut", [{"load": 0}, {"line": 0}, {"ext_grid": 0}])
def test_without_a_supply_the_link_discharges_and_feeds_nothing_back(cut):
    recording = gridtwin.simulate(
        study(events=[{"type": "breaker", "at_s": 0.02, "for_s": 0.1} | cut], duration_s=0.5)
    )
    v_dc, i = recording.read("dc.vdc_v"), phases(recording, "ac", "i")
    rc_s = 2 * 0.01 * (v_dc[:CYCLE].mean() / (1.35 * 400)) ** 2
    assert v_dc[900] / v_dc[700] == pytest.approx(np.exp(-0.02 / rc_s), rel=0.02)
    assert np.abs(i[:, 500:1200]).max() < 1e-4 * PEAK_A
    if "load" not in cut:
        assert np.abs(phases(recording, "ac")[:, 500:1200]).max() < 1
    assert np.abs(i[:, 1200:1400]).max() > 3 * PEAK_A  # the empty capacitor's inrush
    assert error(i[:, -CYCLE:], i[:, 1 : CYCLE + 1]) < 0.02


def test_one_that_starts_dead_draws_its_power_once_it_is_supplied():
    scenario = study(
        two_buses(500, load_va=100e3 + 0j),
        [{"type": "breaker", "line": 0, "state": "closed", "at_s": 0.02}],
        0.4,
    )
    recording = gridtwin.simulate(scenario | {"start_open": [{"line": 0}]})
    assert recording.read("dc.vdc_v")[:200].max() < 1e-6
    assert recording.read("ac.p_w")[-CYCLE:].mean() == pytest.approx(100e3, rel=0.01)


@pytest.mark.parametrize("dc_load", ["resistance", "power"])
def test_a_load_step_changes_the_dc_load(dc_load):
    net = two_buses(200, load_va=100e3 + 0j)
    net.load["in_service"] = False
    step = {"type": "load_step", "load": 0, "at_s": 0.04, "p_w": 60e3}
    recording = gridtwin.simulate(study(net, [step], 0.3, dc_load=dc_load))
    assert np.abs(phases(recording, "ac", "i")[:, :400]).max() < 0.01 * PEAK_A
    assert recording.read("dc.vdc_v")[0] == pytest.approx(400 * np.sqrt(2), rel=2e-3)
    assert recording.read("ac.p_w")[-CYCLE:].mean() == pytest.approx(60e3, rel=0.03)


def test_an_inverter_feeds_one_in_an_island():
    unit = {"name": "inv", "bus": 0, "rating_va": 300e3, "control": "vsg"}
    scenario = study(two_buses(load_va=100e3 + 0j, has_grid=False), duration_s=1)
    recording = gridtwin.simulate(scenario | {"inverters": [unit]})
    assert_allclose(recording.read("dc.p_w")[:-1].reshape(-1, CYCLE).mean(axis=1), 100e3, rtol=0.03)


def test_an_unforeseen_event_finds_it_as_it_was():
    scenario, fault = study(), {"type": "short_circuit", "line": 0, "at_s": 0.053, "r_ohm": 1}
    twin = gridtwin.Twin(scenario)
    twin.advance(0.053)
    twin = twin.fork()
    twin.apply(fault)
    twin.advance(0.147)
    planned = gridtwin.simulate(scenario | {"events": [fault]})
    assert error(phases(twin.recording(), "ac", "i"), phases(planned, "ac", "i")) < 0.005


def test_lanes_agree_with_single_runs():
    net = two_buses(20, load_va=60e3 + 0j)
    pp.create_load(net, 0, 0.04)
    fault = {"type": "short_circuit", "bus": 1, "r_ohm": 0.1, "for_s": 0.02}
    fault |= {"at_s": {"uniform": [0, 0.05]}, "phases": {"choice": ["ag", "bc", "abc"]}}
    scenario = study(net, [fault], 0.1, x_pu={"uniform": [0.01, 0.05]})
    scenario["rectifiers"].append({"load": 1, "dc_load": {"choice": ["power", "resistance"]}})
    assert lane_mismatch(scenario, n=8) < 1e-6


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rectifiers": [{"load": 7}]}, r"rectifiers\[0\].load"),
        ({"rectifiers": [{"load": 0}, {"load": 0}]}, "is a rectifier already"),
        ({"rectifiers": [{"load": 0, "dc_load": "power", "capacitor_s": 0}]}, "capacitor_s"),
        ({"rectifiers": []}, "is not listed under rectifiers"),
        ({"step_s": 5e-4, "sensors": []}, "step_s"),
    ],
)
def test_bad_settings_are_named(change, cause):
    with pytest.raises(gridtwin.InputError, match=cause):
        gridtwin.simulate(study() | change)
