"""The DC side: each device against its equations, the energy balance, and the split."""

import numpy as np
import pytest
from helpers import two_buses
from numpy.testing import assert_allclose
from storage_checks import (
    BACKING,
    DEVICES,
    WEATHER,
    device_error,
    energy_error,
    pv_error,
    station,
)

import gridtwin


@pytest.mark.parametrize("kind", DEVICES)
def test_each_store_follows_its_equations(kind):
    assert device_error(kind) < 1e-3


@pytest.mark.parametrize(("irradiance", "celsius"), WEATHER)
def test_pv_finds_its_maximum_power(irradiance, celsius):
    assert pv_error(irradiance, celsius) < 1e-3


def test_energy_balances_over_a_minute():
    assert energy_error() < 1e-4


def test_the_stores_take_over_in_order_and_the_fast_ones_recharge():
    recording = gridtwin.simulate("hess_step", overrides={"duration_s": 120})
    names = ["supercap", "flywheel", "battery", "fuel_cell"]
    peaks = [recording.read(f"{name}.p_w").round().argmax() for name in names]
    assert peaks[0] < peaks[1] < peaks[2] < peaks[3]
    assert np.abs(recording.read("dc.vdc_v") / 1500 - 1).max() < 0.01
    for name in names[:2]:
        charge = recording.read(f"{name}.soc_pu")
        assert charge.min() < charge[0] - 0.02
        assert charge[-1] == pytest.approx(charge[0], abs=0.003)


@pytest.mark.parametrize("control", ["vsg", "grid_following"])
@pytest.mark.parametrize(("p_w", "limit"), [(60e3, 0.1), (-60e3, 0.95)])
def test_an_empty_or_full_store_limits_the_ac_side(control, p_w, limit):
    battery = {"type": "battery", "name": "b", "rating_w": 100e3, "capacity_wh": 200}
    recording = gridtwin.simulate(station([battery], (), 20, p_w=p_w, control=control))
    assert recording.read("out.p_w")[1000] == pytest.approx(p_w, rel=1e-6)
    assert abs(recording.read("out.p_w")[-1]) < 300
    assert recording.read("b.soc_pu")[-1] == pytest.approx(limit, abs=2e-3)
    assert np.abs(recording.read("dc.vdc_v") / 800 - 1).max() < 0.2


def test_an_island_collapses_when_its_store_runs_out():
    battery = {"type": "battery", "name": "b", "rating_w": 100e3, "capacity_wh": 50}
    scenario = station([battery], (), 6, protection=True)
    recording = gridtwin.simulate(
        scenario | {"network": two_buses(load_va=50e3 + 0j, has_grid=False)}
    )
    assert recording.read("out.v_v")[[1000, -1]] == pytest.approx([400, 0], abs=1)
    assert [event.type for event in recording.events] == ["trip"]


def test_pv_alone_starts_at_what_it_can_give_and_is_curtailed_on_request():
    pv = {"type": "pv", "name": "pv", "rating_w": 100e3, "irradiance_w_m2": 500}
    twin = gridtwin.Twin(station([pv], control="grid_following", p_w=100e3))
    twin.advance(0.2)
    assert np.ptp(twin.recording().read("out.p_w")) < 1
    assert 45e3 < twin.read("out.p_w") < twin.read("pv.p_w") < 50e3
    twin.command({"inv.p_w": 20e3})
    twin.advance(0.5)
    assert twin.read(["pv.p_w", "dc.vdc_v"]) == pytest.approx([20e3, 800], rel=0.01)


def test_a_user_can_take_over_a_device_and_hand_it_back():
    twin = gridtwin.Twin("hess_step", overrides={"events": []})
    twin.command({"flywheel.p_w": -80e3, "fuel_cell.p_w": 1e9})
    twin.advance(2)
    assert twin.read(["flywheel.p_w", "ac.p_w"]) == pytest.approx([-80e3, 150e3], rel=1e-4)
    assert twin.read("fuel_cell.p_w") == pytest.approx(
        twin.recording().read("fuel_cell.p_w")[0] + 30e3 * (2 - 0.005), rel=1e-3
    )
    twin.command({"flywheel.automatic": 1})
    twin.advance(10)
    assert twin.read("flywheel.p_w") > -40e3


def test_a_disconnected_store_is_covered_by_the_rest():
    events = [{"type": "disconnect", "at_s": 0.1, "device": "battery"}]
    overrides = {"events": events, "duration_s": 0.5, "inverters.0.p_w": 400e3}
    frame = gridtwin.simulate("hess_step", overrides=overrides).to_pandas()
    assert frame["battery.p_w"].iloc[0] > 100e3
    assert frame["battery.p_w"].iloc[-1] == 0
    assert_allclose(frame["ac.p_w"], 400e3, rtol=1e-3)


def test_a_dc_short_discharges_the_bus_with_its_time_constant():
    events = [{"type": "trip", "inverter": "inv"}, {"type": "disconnect", "device": "backing"}]
    events.append({"type": "dc_short", "at_s": 0.05, "inverter": "inv", "r_ohm": 2})
    v = gridtwin.simulate(station([BACKING], events, 0.1)).read("dc.vdc_v")
    assert v[121] / v[101] == pytest.approx(np.exp(-0.01 / (2 * 0.1 * 100e3 / 800**2)), rel=5e-3)


def test_the_grid_feeds_a_bolted_dc_short_until_the_inverter_trips():
    short = {"type": "dc_short", "at_s": 0.05, "inverter": "inv", "r_ohm": 0}
    recording = gridtwin.simulate(station([BACKING], [short], 0.4, protection=True))
    current = np.abs(recording.read("out.ia_a"))
    assert current[200:300].max() > 5 * 204
    assert current[-20:].max() < 1e-3
    assert recording.events[-1].cause == "dc_pu below 0.6 for 0.1 s"
