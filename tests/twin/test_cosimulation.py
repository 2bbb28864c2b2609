"""Snapshots for pandapower, boundaries, profiles and constant power."""

from pathlib import Path

import numpy as np
import pandapower as pp
import pytest
from boundary_checks import boundary_errors, on_buses
from helpers import mismatch, two_buses
from numpy.testing import assert_allclose

import gridtwin


def snapshot_error(twin):
    """Return how far runpp on a snapshot is from the twin's sensors, in pu."""
    net = twin.to_pandapower()
    pp.runpp(net, numba=False, calculate_voltage_angles=True, init="dc")
    buses = [int(sensor.name[1:]) for sensor in twin.scenario.sensors if sensor.name[0] == "v"]
    ours = twin.read([f"v{bus}.v_v" for bus in buses]) / 1e3 / net.bus.vn_kv[buses]
    return np.abs(ours - net.res_bus.vm_pu[buses].fillna(0)).max()


@pytest.mark.parametrize(
    ("scenario", "buses"),
    [
        ({"extends": "islanding"}, range(5)),
        (
            {
                "extends": "three_ders",
                "events": [{"type": "island"}, {"type": "trip", "inverter": "solar"}],
            },
            range(5),
        ),
        (
            {
                "network": "example_multivoltage",
                "events": [
                    {"type": "load_step", "scale": 0.8},
                    {"type": "load_step", "shunt": 0, "scale": 3},
                    {"type": "load_step", "sgen": 1, "scale": 0.5},
                    {"type": "breaker", "line": 1},
                ],
            },
            range(57),
        ),
    ],
)
def test_a_snapshot_gives_the_present_voltages(scenario, buses):
    twin = gridtwin.Twin(scenario | {"sensors": on_buses(buses)})
    before = twin.read([f"v{bus}.v_v" for bus in buses])
    twin.advance(8)
    assert np.abs(twin.read([f"v{bus}.v_v" for bus in buses]) / before - 1).max() > 2e-3
    assert snapshot_error(twin) < 1e-4


@pytest.mark.outside
@pytest.mark.parametrize("name", ["grid2op_case14_storage_v2.8.0", "ufc_simple_v2.14.6"])
def test_a_snapshot_of_an_old_file_runs(name, outside_data):
    path = outside_data / "data" / "networks" / f"{name}.json"
    assert (
        snapshot_error(gridtwin.Twin({"network": str(path), "sensors": on_buses(range(3))})) < 1e-6
    )


def test_a_boundary_agrees_with_the_whole_network():
    step, at_start, settled = boundary_errors()
    assert step > 0.01
    assert at_start < 1e-5
    assert settled < 1e-3


def test_a_change_outside_reaches_the_inside_and_not_a_fork():
    scenario = {
        "network": "case33bw",
        "boundary": {"line": 11, "bus": 12},
        "sensors": on_buses([17]),
    }
    twin = gridtwin.Twin(scenario)
    fork, before = twin.fork(), twin.read("v17.v_v")
    twin.outside.ext_grid["vm_pu"] = 1.03
    for each in (twin, fork):
        each.advance(1)
    assert twin.read("v17.v_v") / before == pytest.approx(1.034, abs=0.003)
    assert fork.read("v17.v_v") == pytest.approx(before, rel=1e-6)
    with pytest.raises(gridtwin.InputError, match="lies outside the boundary"):
        twin.apply({"type": "short_circuit", "bus": 3})
    with pytest.raises(gridtwin.InputError, match="does not divide"):
        gridtwin.Twin({"network": "case9", "boundary": {"line": 1, "bus": 3}})


def test_a_load_can_hold_its_power():
    scenario = {"network": two_buses(load_va=40e3 + 10e3j), "sensors": [{"name": "s", "load": 0}]}
    scenario["events"] = [{"type": "grid_sag", "at_s": 0.1, "v_pu": 0.9}]
    assert gridtwin.simulate(scenario).read("s.p_w")[-1] == pytest.approx(0.81 * 40e3, rel=1e-4)
    holding = gridtwin.simulate(scenario | {"loads": [{"constant_power": True}]})
    assert holding.read("s.p_w")[-1] == pytest.approx(40e3, rel=1e-4)


def following(tmp_path, text, duration_s=2, **profile):
    path = Path(tmp_path, "profile.csv")
    path.write_text(text, encoding="utf-8", newline="")
    return {
        "network": two_buses(load_va=40e3 + 10e3j),
        "duration_s": duration_s,
        "sensors": [{"name": "s", "load": 0, "rate_hz": 4}],
        "profiles": [{"load": 0, "file": str(path)} | profile],
    }


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("t_s,p_kw\n0,0\n1,20.5\n2,10\n", {}),
        ("\ufeffMeter 7\r\n\r\nTime (s);Load [kW]\r\n0;0\r\n;\r\n1;20,5\r\n2;10\r\n", {}),
        ('t_s,P\ns,W\n0,0\n1,"20,500.0"\n2,"10,000.0"\nTotal,"30,500.0"\n', {"column": "p"}),
        ("t_s;P [W]\n0;0,0\n1;20.500\n2;10 000,0\n", {}),
        (
            "at,kW\n1 Jun 2026 10:00,0\n1 Jun 2026 11:00,20.5\n1 Jun 2026 12:00,10\n",
            {"speed": 3600},
        ),
        ("P (W)\n0\n20500\n\n10000\n", {"interval_s": 1}),
        ("Load kW\n0\n20,5\n10\n", {"interval_s": 1}),
        (
            "a\tb\n7\t0\n7\t41\n7\t20\n",
            {"interval_s": 1, "column": "B", "unit": "kW", "scale": 0.5},
        ),
        (",p_mw\n1/31/2019 23:00,0\n2/1/2019 0:00,0.0205\n2/1/2019 1:00,0.01\n", {"speed": 3600}),
        (
            "day,hour,kW\n1.2.2019,23:00,0\n2.2.2019,00:00,20.5\n2.2.2019,01:00,10\n",
            {"speed": 3600},
        ),
        (
            "at,kW\n2019-03-31T01:00+01:00,0\n2019-03-31T03:00+02:00,20.5\n2019-03-31T04:00+02:00,10\n",
            {"speed": 3600},
        ),
        ("t_s,kW\n0,n/a\n5,0\n6,20.5\n7,10\n8,\n", {"start_s": 5}),
    ],
)
def test_a_load_follows_a_profile_however_it_was_saved(tmp_path, text, options):
    recording = gridtwin.simulate(following(tmp_path, text, **options))
    expected = np.interp(
        recording.times("s") - recording.delay_of("s.p_w"), [0, 1, 2], [0, 20.5e3, 10e3]
    )
    assert_allclose(recording.read("s.p_w"), expected, atol=30)
    assert_allclose(recording.read("s.q_var"), expected / 4, atol=30)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "t_s,p_kw\n0,1\n9,1\n",
            {"column": "p_kv"},
            r"no single column 'p_kv'; did you mean 'p_kw'",
        ),
        ("t_s,a_kw,b_kw\n0,1,1\n9,1,1\n", {}, "choose from a_kw, b_kw"),
        ("t_s,p_kw\n0,1\n1,\n9,1\n", {}, r"profile.csv:3: a gap: p_kw is ''"),
        ("at,kW\n0:00:00,1\n0:00:01,1\n0:00:05,1\n0:00:06,1\n", {}, r"profile.csv:4: a gap of 4 s"),
        ("t_s,p_kw\n0,1\n1.5,1\n", {}, r"spans 1.5 s, but the run needs 2 s"),
        ("t_s,p_kw\n0,1\n3,1\n3,2\n", {}, r"profile.csv:4: the time '3' is not one after"),
        ("t_s,p\n0,1\n9,1\n", {}, "has no unit"),
        ("p_kw\n1\n2\n", {}, "give interval_s"),
        ('t_s,p_w\n0,"1,250"\n9,900\n', {}, "may group thousands"),
        ("", {}, "no rows of numbers"),
    ],
)
def test_a_bad_profile_is_named(tmp_path, text, options, message):
    with pytest.raises(gridtwin.InputError, match=message):
        gridtwin.simulate(following(tmp_path, text, **options))


def test_profiles_and_boundaries_are_the_same_in_a_lane(tmp_path):
    (tmp_path / "sun.csv").write_text("t_s,sun\n0,-3\n1,900\n3,200\n")
    window = {"file": str(tmp_path / "sun.csv"), "start_s": {"uniform": [0, 1]}, "speed": 3}
    scenario = {
        "extends": "pv_battery",
        "duration_s": 0.45,
        "boundary": {"trafo": 0, "bus": 1},
        "profiles": [window | {"device": "pv"}, window | {"load": 0, "unit": "W", "scale": 50}],
    }
    for lane in gridtwin.simulate_many(scenario, n=3):
        assert np.ptp(lane.read("section3.p_w")) > 10e3
        assert mismatch(lane, gridtwin.simulate(scenario, lane.seed)) < 1e-9


@pytest.mark.outside
def test_logged_profiles(outside_data):
    folder = outside_data / "data" / "profiles"
    sun = {
        "device": "pv",
        "file": str(folder / "irradiance_RMIS_NREL.csv"),
        "column": "irradiance_poa__7984",
    }
    school = {"load": 0, "file": str(folder / "doe_school_houston_load.csv"), "interval_s": 3600}
    sensors = [{"name": "pv", "device": "pv"}, {"name": "school", "load": 0}]
    scenario = {"extends": "pv_battery", "duration_s": 12, "loads": [], "sensors": sensors}
    profiles = [sun | {"speed": 7200}, school | {"speed": 7200}]
    recording = gridtwin.simulate(scenario | {"profiles": profiles})
    hourly_w = 1e3 * np.loadtxt(school["file"], skiprows=1)[:25]
    assert_allclose(recording.read("school.p_w")[::1000], hourly_w, rtol=0.01)
    assert recording.read("pv.p_w")[:6000].max() == 0
    assert recording.read("pv.p_w").max() > 90e3
    with pytest.raises(gridtwin.InputError, match=r"NREL.csv:315: a gap"):
        gridtwin.simulate(scenario | {"profiles": [sun | {"speed": 9000}]})
