"""Calibration against records whose true parameters are known."""

import json
import re
from pathlib import Path

import numpy as np
import pandapower as pp
import pandas as pd
import pytest
from calibration_trials import PLANT, TRUE, WAVES, trial, write_record
from helpers import empty_network, two_buses
from hypothesis import given
from hypothesis import strategies as st
from pages import assert_holds, data_of, shown_text, stored

import gridtwin
from gridtwin.calibration import calibrate
from gridtwin.calibration.comparison import Trace

SHORT = PLANT | {"duration_s": 0.4, "events": [PLANT["events"][1] | {"at_s": 0.1}]}
INERTIA, LOAD = "inverters.inv1.inertia_s", "loads.0.scale"


def test_five_parameters_come_within_one_per_cent(tmp_path):
    result, errors, _ = trial(101, tmp_path)
    assert np.abs(errors).max() < 0.01
    assert result.is_explained and not result.undetermined
    assert all(abs(p.value - TRUE[p.key]) < 2 * p.uncertainty for p in result.parameters)


@given(st.floats(400, 20e3), st.floats(-3, 3), st.sampled_from([50, 60]))
def test_a_wave_at_any_rate_reduces_to_its_phasor(rate_hz, angle, f_hz):
    t_s = np.arange(int(0.1 * rate_hz)) / rate_hz
    wave = np.sqrt(2) * 230 * np.cos(2 * np.pi * f_hz * t_s + angle)
    assert np.allclose(Trace("a.va_v", t_s, wave, f_hz).measured, 230 * np.exp(1j * angle))


def test_an_unbalanced_fault_is_met_at_its_own_point_on_the_wave_and_time(tmp_path):
    fault = {"type": "short_circuit", "at_s": 0.1, "line": "cable2", "phases": "ag", "r_ohm": 0.2}
    plant = SHORT | {"events": [fault], "duration_s": 0.2}
    record = write_record(tmp_path / "r.csv", plant, {}, seed=4, rate_hz=1920)
    result = calibrate(plant, record, {"events.0.r_ohm": 0.26, "events.0.at_s": 0.108}, seed=4)
    assert result.values == pytest.approx({"events.0.r_ohm": 0.2, "events.0.at_s": 0.1}, rel=0.01)


def test_slow_power_readings_with_gaps_are_enough_for_a_load(tmp_path):
    path = write_record(tmp_path / "r.csv", SHORT, {LOAD: 0.8}, 0, 50, 0.002, ["pcc.p_w"])
    frame = pd.read_csv(path)
    frame.loc[[3, 11], "pcc.p_w"] = np.nan
    frame.to_csv(path, index=False)
    assert calibrate(SHORT, path, [LOAD]).values[LOAD] == pytest.approx(0.8, rel=0.01)


def test_what_the_record_cannot_determine_is_named_and_left_alone(tmp_path):
    quiet = SHORT | {"events": [], "duration_s": 0.2}
    record = write_record(tmp_path / "r.csv", quiet, {LOAD: 0.8, INERTIA: 3}, seed=0)
    result = calibrate(quiet, record, [INERTIA, LOAD, "loads.1.scale", "inverters.inv1.p_w"])
    inertia, load, twin_load, power = result.parameters
    assert (inertia.value, power.doubt) == (1, None) and "too little effect" in inertia.doubt
    assert "loads.1.scale" in load.doubt and LOAD in twin_load.doubt
    assert load.value * twin_load.value == pytest.approx(0.8, rel=0.01)


def test_a_wrong_disturbance_is_not_passed_off_as_a_fit(tmp_path):
    record = write_record(tmp_path / "r.csv", SHORT, {"events.0.angle_deg": -3}, seed=0)
    assert not calibrate(SHORT, record, [LOAD]).is_explained


def test_the_command_fits_a_cable_from_comtrade_and_its_scenario_replays_the_record(cli):
    Path("plant.yaml").write_text(json.dumps(SHORT))
    assert cli("run", "plant.yaml", "--seed", 5, "--out", "r.cfg")[0] == 0
    Path("out").mkdir()
    cable = "network.line.cable1.length_km"
    options = "--fit", f"{cable}=0.1,{INERTIA}=1.3", "--seed", 5, "--json"
    code, output, _ = cli("calibrate", "plant.yaml", "r.cfg", "--out", "out/f.yaml", *options)
    values = [parameter["value"] for parameter in json.loads(output)["parameters"]]
    assert code == 0 and values == pytest.approx([0.08, 1], rel=0.01)
    fitted, true = gridtwin.simulate("out/f.yaml", seed=77), gridtwin.simulate("plant.yaml", seed=5)
    assert np.abs(fitted.read("inv1.p_w") - true.read("inv1.p_w")).max() < 100
    assert_holds(
        "out/f.html", re.search(r'(?s)"printed">(.*)</pre', Path("out/f.html").read_text())[1]
    )
    assert "r.cfg" in shown_text("out/f.html") and "seed 5" in shown_text("out/f.html")
    tracks = data_of("out/f.html", "waveforms-data")["tracks"]
    for signal, errors in json.loads(output)["errors"].items():
        for when, error in errors.items():
            drawn = stored(tracks, f"{signal}: difference {when}")[1]
            assert np.sqrt(np.nanmean(drawn**2)) == pytest.approx(error, rel=1e-4)


def test_plain_channel_names_need_a_sensor_and_paths_follow_the_fitted_file(cli):
    network = Path(gridtwin.__file__).parents[1] / "scenarios" / "four_inverters.json"
    Path("grid.json").write_text(network.read_text())
    Path("plant.yaml").write_text(json.dumps(SHORT | {"network": "grid.json"}))
    write_record("r.csv", SHORT, {LOAD: 0.8}, 0, signals=[f"pcc.{wave}" for wave in WAVES])
    Path("r.csv").write_text(Path("r.csv").read_text().replace("pcc.", ""))
    Path("out").mkdir()
    arguments = "calibrate", "plant.yaml", "r.csv", "--fit", LOAD, "--out", "out/f.yaml"
    code, _, errors = cli(*arguments)
    assert code == 2 and "--sensor (pcc, inv1)" in errors
    assert cli(*arguments, "--sensor", "pcc")[0] == 0
    scenario = gridtwin.Twin("out/f.yaml").scenario
    assert scenario.network == "../grid.json"
    assert scenario.loads[0].scale == pytest.approx(0.8, rel=0.01)


def test_two_records_pin_what_neither_can_alone(cli):
    """Each sees only one of the loads, and the second is of another operating point."""
    keys, arguments = ["loads.0.scale", "loads.1.scale"], []
    for k, p_w in enumerate([40e3, 10e3]):
        plant = SHORT | {"duration_s": 0.1, "events": [], "start_open": [{"load": f"load{k + 1}"}]}
        plant["loads"] = [{"load": f"load{n}", "scale": 1.0} for n in (1, 2)]
        plant["inverters"] = [{"name": "inv1", "p_w": p_w}]
        Path(f"{k}.yaml").write_text(json.dumps(plant))
        write_record(f"{k}.csv", plant, dict(zip(keys, [0.8, 1.3], strict=True)), seed=0)
        arguments += [f"{k}.yaml", f"{k}.csv"]
    found = json.loads(cli("calibrate", *arguments, "--fit", ",".join(keys), "--json")[1])
    assert [x["value"] for x in found["parameters"]] == pytest.approx([0.8, 1.3], rel=0.02)
    assert "pcc.ia_a (record 2)" in found["errors"]


def test_a_generator_is_fitted_to_the_end_of_a_record_whose_voltages_are_played_in(tmp_path):
    net, path = two_buses(scr=100, load_va=200e3, km=0.05), tmp_path / "r.csv"
    pp.create_gen(net, 1, 0.3, 1.01, sn_mva=0.5, xdss_pu=0.15)
    plant = {"duration_s": 0.25, "generators": [{"inertia_s": 1.0}]}
    plant["sensors"] = [{"name": "g", "gen": 0, "rate_hz": 4000, "sampling": "instant"}]
    jump = {"type": "phase_jump", "at_s": 0.08, "angle_deg": 8}
    real = gridtwin.simulate(plant | {"network": net, "events": [jump]})
    real.save(path)

    bench, q_mvar = empty_network(), real.read("g.q_var")[0] / 1e6
    pp.create_ext_grid(bench, pp.create_bus(bench, 0.4))
    pp.create_gen(bench, 0, 0.3, sn_mva=0.5, xdss_pu=0.18, min_q_mvar=q_mvar, max_q_mvar=q_mvar)
    pp.set_user_pf_options(bench, enforce_q_lims=True)
    grids = [{"recording": str(path), "start_s": 0.043}]
    played = plant | {"network": bench, "grids": grids, "duration_s": 0.207}
    result = calibrate(played, path, {"generators.0.inertia_s": 1.4, "network.gen.0.xdss_pu": None})
    assert list(result.values.values()) == pytest.approx([1, 0.15], rel=0.02)
    again = gridtwin.simulate(result.save(tmp_path / "fitted.yaml")[0]).read("g.ia_a")
    assert np.abs(again - real.read("g.ia_a")[172:]).max() < 0.03 * np.abs(again).max()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["plant.yaml"], "has no partner"),
        (["--fit", "inverters.inv1.inertia"], "did you mean 'inertia_s'"),
        (["--fit", "inverters.inv9.inertia_s"], "no item 'inv9'"),
        (["--fit", "inverters.inv1.control"], "vary smoothly"),
        (["--fit", "inverters.inv1.filter.l_h"], "no value to start from"),
        (["--fit", "inverters.inv1.droop_pu=7"], "not between"),
        (["--fit", "inverters.inv1.droop_pu=high"], "should be a number"),
        (["--fit", "network.line.cable9.length_km"], "unknown line"),
        (["--sensor", "pc"], "did you mean 'pcc'"),
        (["--out", "plant.yaml"], "reads that file"),
        (["--plot", "plot.png"], ".html"),
        ([], "at least two cycles"),
    ],
)
def test_bad_input_names_its_cause(cli, arguments, cause):
    Path("plant.yaml").write_text(json.dumps(SHORT))
    Path("r.csv").write_text("t_s,pcc.p_w\n0,1\n0.001,2\n")
    code, _, errors = cli("calibrate", "plant.yaml", "r.csv", *arguments)
    assert code == 2 and cause in errors
