"""Single-phase inverters, against OpenDSS, pandapower and closed forms."""

import feeder_checks as dss
import ieee13
import numpy as np
import pandapower as pp
import pytest
from helpers import RATING_VA, mismatch, phases, phasors, two_buses, with_inverter
from numpy.testing import assert_allclose

import gridtwin
from gridtwin.diagnosis.data.faults import catalogue

MIXED = ieee13.STORED / "mixed.dss"
BUSES = ["source", "1", "2", "3", "4", "pole", "house", "shop", "mill"]
FOLLOWING = {"control": "grid_following"}
VA, WATTS = 0.1 * RATING_VA, 8e3
LIMB_V = {"b": 400 / np.sqrt(3), "ac": 400}
ARRAY = {"devices": [{"name": "array", "type": "pv", "rating_w": WATTS}]}


def rooftop(on="b", events=(), duration_s=0.4, net=None, **inverter):
    settings = FOLLOWING | {"phases": on, "rating_va": VA, "p_w": WATTS} | inverter
    return with_inverter(net or two_buses(), events, duration_s, **settings)


def current_pu(recording, on):
    """The bridge's current, over its rated peak."""
    return phases(recording, "bridge", "i")["abc".index(on[0])] * LIMB_V[on] / VA / np.sqrt(2)


def power(recording, from_s):
    v, i = (phasors(recording, "out", quantity, from_s) for quantity in "vi")
    return 0.5 * np.vdot(i, v)


def test_on_every_kind_of_limb_it_starts_and_stays_where_opendss_has_a_pv_system(tmp_path):
    (path := tmp_path / "f.dss").write_text(f'redirect "{MIXED}"\nset controlmode=off')
    places = [  # bus, phases, OpenDSS's nodes and kV, and the power in kVA
        ("pole", None, "2", 7.2, 150 + 40j),
        ("house", None, "1.2", 0.24, 8 - 2j),
        ("house", "b", "2", 0.12, 3 + 0j),
        ("4", "ca", "1.3", 12.47, 300 - 60j),
        ("mill", "a", "1", 0.277, 60 + 20j),
    ]
    units = [
        {"name": f"pv{k}", "bus": bus, "phases": on, "rating_va": 1200 * abs(kva)}
        | {"p_w": 1e3 * kva.real, "q_var": 1e3 * kva.imag, "protection": k % 2 == 1}
        | FOLLOWING
        for k, (bus, on, _, _, kva) in enumerate(places)
    ]
    commands = [
        f"new pvsystem.pv{k} phases=1 bus1={bus}.{nodes} kv={kv} kva={1.2 * abs(kva)}"
        f" pmpp={kva.real} kvar={kva.imag} vminpu=.5 vmaxpu=1.5"
        for k, (bus, _, nodes, kv, kva) in enumerate(places)
    ]
    recording = gridtwin.simulate(dss.watching(path, BUSES, 0.5, inverters=units))
    engine = dss.solved(path, *commands)
    assert dss.voltage_error_pu(recording, dss.solved(path), 0) > 3e-3
    for from_s in (0, 0.48):
        assert dss.voltage_error_pu(recording, engine, from_s) < 1e-5
    assert not recording.events


def test_it_unbalances_an_ordinary_network_as_pandapower_says():
    net = two_buses(load_va=20e3 + 5e3j, km=0.3)
    net.ext_grid["x0x_max"], net.ext_grid["r0x0_max"] = 1.0, 0.1
    recording = gridtwin.simulate(rooftop(net=net, duration_s=0.1, q_var=-2e3))
    pp.create_asymmetric_sgen(net, 1, p_b_mw=WATTS / 1e6, q_b_mvar=-2e-3)
    pp.runpp_3ph(net, numba=False)
    expected = [net.res_bus_3ph[f"vm_{phase}_pu"][1] for phase in "abc"]
    for from_s in (0, 0.08):
        v_pu = np.abs(phasors(recording, "out", "v", from_s)) / (400 * np.sqrt(2 / 3))
        assert_allclose(v_pu, expected, atol=1e-4)
    assert_allclose(recording.read("out.p_w"), WATTS, rtol=1e-4)
    assert_allclose(recording.read("out.q_var"), -2e3, rtol=1e-3)
    assert_allclose(recording.read("out.f_hz"), 50, atol=1e-3)


@pytest.mark.parametrize(
    ("on", "settings"),
    [("b", {}), ("ac", {"filter": "l"}), ("ac", {"bridge": "switching"})],
)
def test_it_follows_set_points_through_a_phase_jump_on_a_weak_grid(on, settings):
    step = {"type": "setpoint", "inverter": "inv", "at_s": 0.05, "p_w": -4e3, "q_var": 5e3}
    jump = {"type": "phase_jump", "at_s": 0.05, "angle_deg": 20}
    recording = gridtwin.simulate(rooftop(on, [step, jump], net=two_buses(scr=0.6), **settings))
    assert abs(power(recording, 0) - WATTS) < 0.005 * VA
    assert abs(power(recording, 0.38) - (-4e3 + 5e3j)) < 0.005 * VA


@pytest.mark.parametrize("on", LIMB_V)
@pytest.mark.parametrize("r_ohm", [0.001, 0.04])
def test_its_fault_current_keeps_to_its_limit_and_it_recovers(on, r_ohm):
    fault = {"type": "short_circuit", "bus": 1, "at_s": 0.055, "for_s": 0.2, "r_ohm": r_ohm}
    recording = gridtwin.simulate(rooftop(on, [fault], 0.7, current_limit_pu=1.1))
    size, t = np.abs(current_pu(recording, on)), recording.times("bridge")
    assert size.max() < 1.1 + 0.2
    assert size[(t > 0.057) & (t < 0.255)].max() < 1.1 * 1.01
    if r_ohm > 0.01:  # about 0.7 pu is left, at which its power needs more than the limit
        assert size[(t > 0.23) & (t < 0.255)].max() > 1.1 * 0.99
    assert abs(power(recording, 0.68) - WATTS) < 0.005 * VA


@pytest.mark.parametrize(("switch", "sign"), [("a+", 1), ("b-", 1), ("a-", -1), ("b+", -1)])
def test_an_open_switch_takes_one_half_wave(switch, sign):
    event = {"type": "open_switch", "inverter": "inv", "switches": switch, "at_s": 0.05}
    i = sign * current_pu(gridtwin.simulate(rooftop("b", [event], 0.2)), "b")[-400:]
    assert i.min() < -0.75
    assert i.max() < 0.3 * -i.min()


def test_a_pv_array_gives_its_power_and_its_capacitor_takes_the_pulsation():
    cloud = {"type": "setpoint", "device": "array", "irradiance_w_m2": 500, "at_s": 0.1}
    scenario = rooftop("ac", [cloud], 1.0, p_w=VA, dc=ARRAY | {"capacitor_f": 2e-3}, dc_v=700)
    scenario["sensors"] += [
        {"name": "dc", "inverter": "inv", "side": "dc", "rate_hz": 10e3},
        {"name": "array", "device": "array"},
    ]
    recording = gridtwin.simulate(scenario)
    v, p_w = recording.read("dc.vdc_v"), recording.read("out.p_w")
    assert np.ptp(p_w[:1000]) < 1e-4 * VA
    assert_allclose(p_w[0], 0.975 * WATTS, rtol=0.005)  # less the converter's and filter's losses
    assert_allclose(np.ptp(v[:100]), p_w[0] / (2 * np.pi * 50 * 2e-3 * 700), rtol=0.02)
    assert_allclose(v[1:100], v[901:1000], atol=0.01)  # the first sample is no mean
    assert_allclose(p_w[-1], recording.read("array.p_w")[-1], rtol=0.01)
    assert 0.45 < p_w[-1] / p_w[0] < 0.52


@pytest.mark.parametrize(("faulted", "trips"), [("bg", True), ("ag", False)])
def test_its_protection_watches_its_own_phase(faulted, trips):
    fault = {"type": "short_circuit", "bus": 1, "phases": faulted, "at_s": 0.05, "for_s": 0.25}
    recording = gridtwin.simulate(rooftop("b", [fault], protection=True))
    times = [event.at_s for event in recording.events if event.type == "trip"]
    assert_allclose(times, [0.215] * trips, atol=0.01)
    assert (np.abs(phases(recording, "out", "i")[:, -200:]).max() < 1e-3) == trips


def test_a_live_trip_leaves_the_others_running():
    unit = {"rating_va": 50e3, "p_w": 40e3} | FOLLOWING
    units = [{"name": "r1", "bus": 611} | unit, {"name": "r2", "bus": 646, "phases": "bc"} | unit]
    sensors = [{"name": x, "inverter": x} for x in ("r1", "r2")]
    twin = gridtwin.Twin({"extends": "ieee13_microgrid", "inverters": units, "sensors": sensors})
    twin.advance(0.05)
    twin.apply({"type": "trip", "inverter": "r2"})
    twin.command({"r1.p_w": 20e3})
    twin.advance(0.25)
    recording = twin.recording()
    for name, last_w in (("r1", 20e3), ("r2", 0)):
        assert_allclose(recording.read(f"{name}.p_w")[[0, -1]], [40e3, last_w], atol=100)
    faults = catalogue(None, recording.scenario, recording.network)
    assert [x for x in faults if "r1" in x] == ["r1 a+", "r1 a-", "r1 b+", "r1 b-"]


def test_lanes_match_single_runs():
    sag = {"type": "grid_sag", "at_s": 0.03, "v_pu": {"uniform": [0.2, 0.9]}}
    watts = {"uniform": [4e3, 9e3]}
    scenario = rooftop("ac", [sag], 0.1, p_w=watts, dc=ARRAY, protection=True)
    together = list(gridtwin.simulate_many(scenario, 8))
    assert mismatch(together[5], gridtwin.simulate(scenario, 5)) < 1e-6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"control": "vsg"}, "control: is vsg, but a single-phase inverter needs"),
        ({"filter": "lcl"}, "cannot have an LCL filter"),
        ({"wires": 4}, "cannot have four wires"),
        ({"transformer": True}, "cannot have a transformer"),
        ({"dead_time_s": True}, "cannot have dead time"),
        ({"grid_code": {"category": "III"}}, "cannot have a grid_code"),
        ({"phases": "a"}, "611 has no phase a, only c"),
        ({"bus": 645}, "give phases: b, c or bc"),
        ({"dc_v": 3000}, "needs a dc_v of at least 34"),
        ({"p_w": 15e3}, "above its limit"),
    ],
)
def test_what_it_cannot_do_is_named(settings, message):
    unit = {"name": "roof", "bus": 611, "rating_va": VA} | FOLLOWING | settings
    with pytest.raises(gridtwin.InputError, match=message):
        gridtwin.simulate({"extends": "ieee13_microgrid", "inverters": [unit]})


def test_it_has_no_third_leg():
    event = {"type": "open_switch", "inverter": "inv", "switches": "c+"}
    with pytest.raises(gridtwin.InputError, match="only the legs a and b"):
        gridtwin.simulate(rooftop("b", [event]))


def test_pandapower_is_not_handed_it_as_three_phases():
    with pytest.raises(gridtwin.InputError, match="inv is a single-phase inverter"):
        gridtwin.Twin(rooftop()).to_pandapower()
