"""Inverters' own trips, and the anti-islanding of sgens and storage."""

import numpy as np
import pandapower as pp
import pandapower.networks as pn
import pytest
from helpers import two_buses, with_inverter

import gridtwin


def trips(events, control="grid_following", duration_s=0.6, f_hz=50, **unit):
    unit = {"control": control, "p_w": 50e3, "protection": True} | unit
    run = gridtwin.simulate(with_inverter(two_buses(f_hz=f_hz), events, duration_s, **unit))
    return [(event.at_s, event.cause) for event in run.events if event.type == "trip"]


@pytest.mark.parametrize("phases", ["a", "b", "ca", "abc"])
@pytest.mark.parametrize("f_hz", [50, 60])
@pytest.mark.parametrize("v_pu, cause", [(1.26, "above 1.2"), (0.38, "below 0.45")])
def test_the_worst_phase_decides(phases, f_hz, v_pu, cause):
    sag = {"type": "grid_sag", "at_s": 0.1, "phases": phases, "v_pu": v_pu}
    ((at_s, why),) = trips([sag], f_hz=f_hz)
    assert cause in why
    assert 0.26 < at_s < 0.29
    assert not trips([sag | {"v_pu": 1.17 if v_pu > 1 else 0.49}], f_hz=f_hz)


@pytest.mark.parametrize("control", ["vsg", "droop", "grid_following", "modulation"])
@pytest.mark.parametrize("slope, limit_hz", [(4, 2), (-4, -3.5)])
def test_frequency_is_measured_whatever_the_control(control, slope, limit_hz):
    ramp = {"type": "frequency_ramp", "at_s": 0.1, "rate_hz_per_s": slope}
    stage = {"of": "df_hz", "above" if slope > 0 else "below": limit_hz, "for_s": 0.16}
    ((at_s, _),) = trips([ramp], control, 1.5, protection=[stage], filter={"l_h": 5e-3})
    assert at_s == pytest.approx(0.1 + limit_hz / slope + 0.16, abs=0.05)


@pytest.mark.parametrize("load_va", [0j, 20e3 + 0j, 50e3 + 0j, 60e3 + 15e3j])
@pytest.mark.parametrize("kind", ["sgen", "storage"])
def test_a_follower_stops_in_an_island_and_returns_with_the_grid(load_va, kind):
    net = two_buses(load_va=load_va)
    pp.create_sgen(net, 1, 0.05) if kind == "sgen" else pp.create_storage(net, 1, -0.05, 1)
    run = gridtwin.simulate(
        {
            "network": net,
            "duration_s": 1.5,
            "sensors": [{"name": "s", kind: 0}],
            "events": [{"type": "breaker", "ext_grid": 0, "at_s": 0.1, "until_s": 0.6}],
        }
    )
    assert run.read("s.v_v")[700:1200].max() < 4
    assert abs(run.read("s.p_w")[-1]) == pytest.approx(50e3, rel=0.01)
    assert any("Anti-islanding" in note for note in run.notes)


def test_an_sgen_runs_while_an_inverter_forms_its_island_and_stops_when_that_trips():
    net = two_buses(load_va=60e3 + 0j)
    pp.create_sgen(net, 1, 0.05)
    events = [
        {"type": "breaker", "ext_grid": 0, "at_s": 0.1},
        {"type": "trip", "inverter": "inv", "at_s": 0.8},
    ]
    scenario = with_inverter(net, events, 1.2) | {"sensors": [{"name": "s", "sgen": 0}]}
    run = gridtwin.simulate(scenario)
    assert run.read("s.p_w")[1500] == pytest.approx(50e3, rel=0.01)
    assert run.read("s.v_v")[-1] < 4


def test_an_sgen_that_starts_outside_the_usual_band_keeps_running():
    net = pn.create_cigre_network_mv("pv_wind")
    net.ext_grid.vm_pu = 1.3
    run = gridtwin.simulate(
        {"network": net, "duration_s": 3, "sensors": [{"name": "s", "sgen": 8}]}
    )
    assert np.allclose(run.read("s.p_w"), 1.5e6, rtol=1e-4)
