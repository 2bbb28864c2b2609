"""Transformers' inrush, against ngspice and closed forms."""

import numpy as np
import pandapower as pp
import pytest
from equipment_circuits import INRUSHES, stored
from helpers import empty_network, mismatch, phases
from lane_checks import lane_mismatch
from numpy.testing import assert_allclose

import gridtwin

PEAK_A = 1e6 / 11e3 * np.sqrt(2 / 3)
LINEAR = {"transformers": [{"saturation": False}]}
SENSORS = [
    {"name": side, "trafo": "t", "bus": bus, "rate_hz": 20e3, "sampling": "instant"}
    for bus, side in enumerate(("hv", "lv"))
]


def substation(group="Dyn", shift=150, s_sc_mva=200, vm_pu=1.0, load_mw=0.0, **columns):
    net = empty_network()
    pp.create_buses(net, 2, [11, 0.4])
    pp.create_ext_grid(net, 0, vm_pu, s_sc_max_mva=s_sc_mva, rx_max=0.1)
    pp.create_transformer_from_parameters(
        net, 0, 1, 1, 11, 0.4, 1, 6, 0, 0, shift, name="t", vector_group=group, **columns
    )
    if load_mw:
        pp.create_load(net, 1, load_mw)
    return net


def study(net, duration_s=0.1, **keys):
    return {"network": net, "duration_s": duration_s, "sensors": SENSORS} | keys


def closing(at_s=0.005):
    event = {"type": "breaker", "trafo": "t", "state": "closed", "at_s": at_s}
    return {"start_open": [{"trafo": "t"}], "events": [event]}


@pytest.mark.parametrize("name", INRUSHES)
def test_inrush_agrees_with_ngspice(name):
    case, expected = INRUSHES[name], -stored(f"inrush_{name}")
    core = {"knee_pu": case.knee_pu, "saturated_x_pu": case.x_pu}
    core["residual_flux_pu"] = case.residual_pu
    net = substation(*(("Dyn", -30) if case.is_delta else ("YNd", 30)), case.s_sc_mva)
    recording = gridtwin.simulate(study(net, 0.25, transformers=[core], **closing(case.at_s)))
    found = phases(recording, "hv", "i")[:, round(case.at_s * 20e3) :][:, :4000:2] / PEAK_A
    assert np.abs(expected).max() > 1.5
    assert np.linalg.norm(found - expected) < 0.03 * np.linalg.norm(expected)
    assert np.abs(found - expected).max() < 0.03 * np.abs(expected).max()
    assert np.abs(phases(recording, "lv", "i")).max() < 0.01


@pytest.mark.parametrize("vm_pu", [1, 1.3])
@pytest.mark.parametrize(("group", "shift"), [("Dyn", 150), ("YNd", 30), ("YNyn", 0), ("Yzn", 150)])
def test_a_settled_run_is_as_with_a_linear_core(group, shift, vm_pu):
    scenario = study(substation(group, shift, vm_pu=vm_pu, load_mw=0.5), 0.5)
    recording = gridtwin.simulate(scenario)
    assert mismatch(recording, gridtwin.simulate(scenario | LINEAR)) == 0
    assert any("knee raised" in note for note in recording.notes) == (vm_pu > 1)


@pytest.mark.parametrize(("group", "shift"), [("YNd", 30), ("Yy", 0), ("Dyn", 150)])
def test_a_shifted_star_point_is_no_flux(group, shift):
    net = substation(group, shift, load_mw=0.1, rn_ohm=50.0 * (group == "Dyn"))
    fault = {"type": "short_circuit", "bus": 1, "phases": "ag", "at_s": 0.02}
    scenario = study(net, events=[fault])
    recording = gridtwin.simulate(scenario)
    assert np.abs(phases(recording, "lv")).max() > 1.6 * 400 * np.sqrt(2 / 3)
    assert mismatch(recording, gridtwin.simulate(scenario | LINEAR)) == 0


def test_a_core_keeps_its_flux_while_it_is_switched_off():
    """After whole cycles the flux is where the voltage expects it, and half a cycle on opposite."""

    def peak_pu(off_s):
        sag = {"type": "grid_sag", "at_s": 0.02, "for_s": off_s, "v_pu": 0}
        recording = gridtwin.simulate(study(substation(), 0.2, events=[sag]))
        return np.abs(phases(recording, "hv", "i")).max() / PEAK_A

    assert peak_pu(0.1) < 0.01
    assert peak_pu(0.11) > 8


@pytest.mark.parametrize(("keys", "has_inrush"), [({}, True), (LINEAR, False)])
def test_an_unforeseen_closing_has_an_inrush_unless_cores_are_linear(keys, has_inrush):
    sensors = [{"name": "grid", "ext_grid": 0}]
    twin = gridtwin.Twin(study(substation(in_service=False), sensors=sensors, **keys))
    twin.advance(0.005)
    twin.apply(closing()["events"][0])
    twin.advance(0.05)
    assert (np.abs(phases(twin.recording(), "grid", "i")).max() > 3 * PEAK_A) == has_inrush


@pytest.mark.parametrize(("at_s", "residual_pu"), [(0.005, 0), (0.0083, 0.7), (0.012, -0.7)])
def test_a_restrained_relay_holds_through_an_inrush_and_trips_on_a_fault(at_s, residual_pu):
    def trips_s(events=(), **relay):
        relay |= {"name": "r", "sensor": "hv", "instantaneous_a": PEAK_A / np.sqrt(2)}
        scenario = study(substation(load_mw=0.2), 0.5, relays=[relay], **closing(at_s))
        scenario["events"] += events
        recording = gridtwin.simulate(
            scenario | {"transformers": [{"residual_flux_pu": residual_pu}]}
        )
        return [event.at_s for event in recording.events if getattr(event, "cause", None)]

    assert trips_s()[0] < at_s + 0.03
    assert trips_s(inrush_restraint_pu=0.15) == []
    fault = {"type": "short_circuit", "bus": 1, "phases": "bc", "at_s": at_s}
    assert trips_s([fault], inrush_restraint_pu=0.15)[0] < at_s + 0.05


def test_an_inrush_dies_away():
    recording = gridtwin.simulate(study(substation(), 6, **closing()))
    assert np.abs(phases(recording, "hv", "i")[:, -2000:]).max() < 1e-4 * PEAK_A


def test_a_three_winding_transformer_has_an_inrush():
    net = empty_network()
    pp.create_buses(net, 3, [110, 20, 10])
    pp.create_ext_grid(net, 0)
    pp.create_transformer3w(net, 0, 1, 2, "63/25/38 MVA 110/20/10 kV")
    scenario = {"network": net, "duration_s": 0.1, "start_open": [{"trafo3w": 0}]}
    scenario["events"] = [{"type": "breaker", "trafo3w": 0, "state": "closed", "at_s": 0.005}]
    scenario["sensors"] = [{"name": "s", "ext_grid": 0}]
    peak_pu = np.abs(phases(gridtwin.simulate(scenario), "s", "i")).max() / (63e6 / 110e3 * 0.8165)
    assert 1 < peak_pu < 8


def test_an_inverter_energises_a_transformer_larger_than_itself():
    net = substation()
    net.ext_grid["in_service"] = False
    unit = {"name": "inv", "bus": 1, "rating_va": 3e5, "control": "vsg", "p_w": 0}
    recording = gridtwin.simulate(study(net, 3, inverters=[unit], **closing()))
    assert np.abs(phases(recording, "lv", "i")).max() > 500
    assert recording.read("lv.v_v")[-400:].mean() == pytest.approx(400, rel=0.02)


def test_lanes_agree_with_single_runs():
    core = {"residual_flux_pu": {"uniform": [-0.8, 0.8]}, "saturation": {"choice": [True, False]}}
    scenario = study(substation(load_mw=0.2), **closing({"uniform": [0, 0.05]}))
    assert lane_mismatch(scenario | {"transformers": [core]}, n=8) < 1e-9


def test_an_unforeseen_event_finds_the_flux_as_it_was():
    net = substation(in_service=False, load_mw=0.1)
    scenario = study(net, transformers=[{"residual_flux_pu": 0.7}])
    scenario["sensors"] = [{"name": "grid", "ext_grid": 0, "rate_hz": 20e3}]
    events = [closing()["events"][0], {"type": "breaker", "load": 0, "at_s": 0.034}]
    twin = gridtwin.Twin(scenario)
    for event in events:
        twin.advance(event["at_s"] - twin.time_s)
        twin = twin.fork()
        twin.apply(event)
    twin.advance(0.1 - twin.time_s)
    planned = phases(gridtwin.simulate(scenario | {"events": events}), "grid", "i")
    assert np.abs(planned[:, 680]).max() > PEAK_A
    assert_allclose(phases(twin.recording(), "grid", "i"), planned, atol=0.02 * PEAK_A)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [({"trafo": "x"}, r"transformers\[0\].trafo"), ({"residual_flux_pu": 2}, "residual_flux_pu")],
)
def test_bad_settings_are_named(entry, cause):
    with pytest.raises(gridtwin.InputError, match=cause):
        gridtwin.simulate(study(substation(), transformers=[entry]))


@pytest.mark.outside
def test_the_outside_case_passes(outside_data, cli):
    code, output, _ = cli("test", outside_data / "cases" / "machines" / "transformer_inrush.yaml")
    assert code == 0, output
