"""What the HTML pages hold, against the data behind them."""

import json
import re
from pathlib import Path

import numpy as np
import pandapower as pp
import pandas as pd
import pytest
from helpers import two_buses
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pages import assert_holds, data_of, numbers, shown_text, stored, times

import gridtwin
from gridtwin.agents.search.masking import MaskingResult
from gridtwin.analysis.names import Names
from gridtwin.envs.tasks.masking.game import FALSE_ALARM, MISSED
from gridtwin.hardening.pictures import caption
from gridtwin.report.conditions import conditions_of
from gridtwin.report.diagram import diagram_of
from gridtwin.report.synthesis import _densities
from gridtwin.report.tracks import Series, Track, pack
from gridtwin.twin.network.rows import Element

FAULT = {"type": "short_circuit", "at_s": 1.3, "for_s": 0.06, "bus": "site1", "r_ohm": 0.05}
BIAS = {"type": "bias", "sensor": "pcc", "at_s": 0.5, "for_s": 0.2, "value_pu": 0.1}
PLANT = {
    "extends": "four_inverters",
    "duration_s": 2,
    "sensors": [
        {"name": "far", "bus": "site4", "rate_hz": 5000},
        {"name": "slow", "bus": "pcc", "rate_hz": 100},
    ],
    "events": [FAULT],
    "attacks": [BIAS],
    "expect": [{"signal": "pcc.va_thd_pu", "max": 9}],
}


def same(drawn, data, scale):
    assert_allclose(drawn, data, rtol=2e-5, atol=2e-5 * scale)


@pytest.mark.parametrize("room", [3_000_000, 200_000])
def test_every_series_is_the_data_behind_it(tmp_path, monkeypatch, room):
    monkeypatch.setattr("gridtwin.report.MOST_VALUES", room)
    run = gridtwin.simulate(PLANT)
    gridtwin.write_report(run, page := tmp_path / "report.html")
    data = data_of(page)
    views = [*data["overviews"], *(view for sensor in data["sensors"] for view in sensor["views"])]
    drawn = {x["signal"] for view in views for panel in view["panels"] for x in panel["curves"]}
    assert {*run.signals, "far.v_zero_v", "pcc.ib_rms_a", "expected pcc.va_thd_pu"} <= drawn
    assert any(track["bin"] for track in data["tracks"]) == (room < 1e6)
    for name, truth in ((name, truth) for name in drawn for truth in (False, True)):
        signal, (track, samples, envelope) = name.split()[-1], stored(data["tracks"], name, truth)
        rows = np.searchsorted(run.times(signal), times(track) - 1e-9)
        values, is_kept = run.read(signal, truth)[rows], ~np.isnan(samples)
        same(samples[is_kept], values[is_kept], scale := np.ptp(values))
        for at_s in (0.5, 0.7, 1.3, 1.36):
            assert is_kept[(times(track) > at_s - 0.02) & (times(track) < at_s + 0.06)].all()
        if size := track["bin"]:
            bins = [
                values[min(k, len(values) - size) :][:size] for k in range(0, len(values), size)
            ]
            same(envelope, [np.min(bins, axis=1), np.max(bins, axis=1)], scale)
    spectra = data["sensors"][0]["views"][-1]["spectra"]
    assert spectra[0]["name"] == "during short circuit" and len(spectra) == 4
    for spectrum in spectra:
        for side, meter in (("received", run.meter("pcc")), ("truth", run.meter("pcc", True))):
            wanted = meter.spectrum("ib_a", spectrum["until_s"], spectrum["cycles"])["rms"]
            same(numbers(spectrum["signals"]["pcc.ib_a"][side]), wanted, 1e-6)


@given(st.integers(2, 30_000), st.integers(2000, 20_000), st.lists(st.floats(0, 16), max_size=60))
def test_signals_fit_their_room_and_keep_their_peaks(count, room, moments_s):
    values = np.random.default_rng(count).normal(size=count)
    (track,) = pack([Track(0, 2000, {"x": Series(values, values + 1)})], moments_s, 0.02, room)
    assert len(track["signals"]["x"]["received"]) / 4 <= room / 2 + 1
    _, samples, envelope = stored([track], "x")
    same(np.nanmax(np.append(samples, envelope)), values.max(), 1)


def test_a_coarser_meter_gives_the_same_values_less_often():
    meter = gridtwin.simulate(PLANT).meter("pcc")
    coarse = meter.coarser(4)
    assert coarse.renewed.step == 10 and meter.coarser(64) is meter
    same(coarse.read("ia_rms_a")[coarse.renewed], meter.read("ia_rms_a")[coarse.renewed], 1)


def test_a_report_holds_what_was_printed_with_its_command_and_seed(cli):
    Path("s.yaml").write_text(json.dumps(PLANT | {"expect": [{"signal": "pcc.v_v", "min": 399}]}))
    code, printed, _ = cli("run", "s.yaml", "--seed", 7, "--set", "duration_s=1.5", "-o", "r.html")
    assert code == 1
    assert_holds("r.html", printed)
    assert "run s.yaml --seed 7 --set duration_s=1.5" in shown_text("r.html")


def test_an_element_has_one_name_however_the_scenario_finds_it():
    net = two_buses(load_va=1e4)
    net.bus["name"] = ["Bus 1", "Bus 0"]
    pp.create_loads(net, [1, 1], 0.001, name=["same", "same"])
    fault = {"type": "short_circuit", "bus": 1, "r_ohm": 1}
    run = gridtwin.simulate({"network": net, "duration_s": 0.02, "events": [fault]})
    (condition,), items = conditions_of(run), {x["id"]: x["name"] for x in diagram_of(run)}
    assert items[condition.items[0]] == "Bus 0" and "Bus 0," in condition.text
    names = Names(run.network)
    assert [names.title(Element(*x)) for x in (("line", 0), ("load", 1))] == ["line 0", "load #1"]


def marked_at(run, time_s):
    held = (condition for condition in conditions_of(run) if condition.holds_at(time_s))
    return {item: condition.style for condition in held for item in condition.items}


def test_what_is_marked_is_what_is_in_force():
    events = [
        {"type": "grid_sag", "at_s": 0.01, "for_s": 0.01, "v_pu": 0.9},
        {"type": "disconnect", "at_s": 0.02, "device": "flywheel"},
        {"type": "trip", "at_s": 0.03, "inverter": "converter"},
        {"type": "reset_trip", "at_s": 0.04, "inverter": "converter"},
        {"type": "breaker", "at_s": 0.04, "line": "line"},
        {"type": "breaker", "at_s": 0.05, "line": "line", "state": "closed"},
    ]
    forged = {"type": "forged_command", "at_s": 0.05, "inverter": "converter", "p_w": 0}
    changes = {"events": events, "attacks": [forged], "duration_s": 0.06}
    run, lost = gridtwin.simulate("hess_station", 0, changes), {"device:flywheel": "fault"}
    assert [marked_at(run, 0.005 + 0.01 * k) for k in range(6)] == [
        {},
        {"ext_grid:0": "fault"},
        lost,
        lost | {"inverter:converter": "fault"},
        lost | {"line:0": "open"},
        lost | {"inverter:converter": "attack"},
    ]
    assert {"device:flywheel", "dc:converter"} <= {item["id"] for item in diagram_of(run)}


def test_a_stealthy_attack_marks_only_the_sensors_that_it_changes():
    cables = [{"name": f"cable{k}", "line": f"cable{k}"} for k in (1, 2, 3)]
    attack = {"type": "stealthy", "at_s": 0.05, "errors": [{"bus": "site2", "v_pu": 0.01}]}
    changes = {"sensors": cables, "attacks": [attack], "duration_s": 0.1}
    run = gridtwin.simulate({"extends": "three_ders"} | changes)
    apart = {x: abs(run.read(x) - run.read(x, True)).max() for x in run.signals}
    changed = {x.split(".")[0] for x in apart if apart[x] > 1e-6 * run.full_scale_of(x)}
    assert set() < changed < set(run.sensors)
    assert set(marked_at(run, 0.08)) == {f"sensor:{name}" for name in changed}


def test_a_store_has_one_colour_in_every_panel(tmp_path):
    gridtwin.write_report(
        gridtwin.simulate("hess_station", 0, {"duration_s": 0.05}), page := tmp_path / "r.html"
    )
    curves = [x for panel in data_of(page)["overviews"][0]["panels"] for x in panel["curves"]]
    pairs = {(curve["label"], curve["colour"]) for curve in curves}
    assert len(curves) > len(pairs) == len(dict(pairs)) == len({colour for _, colour in pairs})


def test_a_false_alarm_is_called_so_and_names_no_fault_that_is_still_to_come():
    streams = type("Streams", (), {"labels": ["inv1 a+"] * 2})
    played = MaskingResult(np.array([FALSE_ALARM, MISSED]), *[None] * 6, [["inv4 b-"], ["healthy"]])
    false, missed = (caption(streams, played, number) for number in (0, 1))
    assert "false alarm" in false and "inv4 b-" in false and "inv1" not in false
    assert missed.startswith("missed") and "inv1 a+" in missed


@pytest.mark.parametrize(("level", "spread"), [(50, 1e-4), (2e5, 0.01), (0, 1e-9), (-3e12, 1e6)])
def test_the_ticks_of_a_density_differ(level, spread):
    values = np.random.default_rng(0).normal(level, spread, 200)
    ticks = [float(x.replace(",", "")) for x in _densities(values, values)["ticks"]]
    assert ticks[0] < values.min() < ticks[1] < values.max() < ticks[2]


def test_a_suite_tells_near_numbers_apart_and_shows_the_seeds_that_failed(cli):
    short = {"extends": "four_inverters", "duration_s": 0.02}
    close = {"signal": "pcc.f_hz", "truth": True, "near": 50.00001, "within": 1e-6}
    Path("close.yaml").write_text(json.dumps(short | {"expect": [close], "duration_s": 0.01}))
    some = {"seeds": {"count": 2, "pass_rate_pu": 0.5}}
    powers = [gridtwin.simulate(short, seed).read("pcc.p_w", True).mean() for seed in (0, 1)]
    some["expect"] = [{"signal": "pcc.p_w", "truth": True, "stat": "mean", "max": np.mean(powers)}]
    Path("some.yaml").write_text(json.dumps(short | some))
    _, printed, _ = cli("test", ".", "--html", "r.html")
    assert_holds("r.html", printed)
    assert "[50.00001, 50.00001]" not in printed and "[50.000009, 50.000011]" in printed
    assert f"1 of 2 seeds passed, and 50% must. Seed {np.argmax(powers)}" in shown_text("r.html")


def test_a_diagnosis_says_which_channels_it_read_and_where_its_times_begin(cli):
    frame = gridtwin.simulate("switches").to_pandas()[["t_s", *(f"bench.i{p}_a" for p in "abc")]]
    frame.assign(t_s=frame.t_s + 12.5).set_axis(
        ["t_s", "IL1 (A)", "IL2 (A)", "IL3 (A)"], axis=1
    ).to_csv("r.csv", index=False)
    _, printed, _ = cli("diagnose", "r.csv", "-m", "switches", "--out", "r.html")
    assert_holds("r.html", printed)
    assert "'IL2 (A)' as ib_a" in shown_text("r.html") and "has at 12.5 s" in shown_text("r.html")
    same(stored(data_of("r.html", "waveforms-data")["tracks"], "ib_a")[1], frame["bench.ib_a"], 1)


@pytest.mark.parametrize("network", ["mv_oberrhein", "case33bw"])
def test_a_new_scenarios_attack_hides_its_fault(cli, network):
    cli("new", network, "--out", "s.yaml")
    run = gridtwin.simulate("s.yaml")
    frame, truth = (pd.DataFrame(run.columns(x)).query("0.22 < t_s < 0.3") for x in (False, True))
    waves = [f"pcc.{x}" for x in ("ia_a", "ib_a", "ic_a")]
    assert (frame[waves] - truth[waves]).abs().max(axis=None) > 0.05 * truth[waves].max(axis=None)


@pytest.mark.outside
def test_a_real_relays_record_is_diagnosed_and_calibrated_on(cli, outside_data):
    path = outside_data / "data" / "comtrade" / "real_1999_bin.cfg"
    record = gridtwin.read_recording(path)
    _, printed, _ = cli("diagnose", path, "-m", "switches", "--out", "d.html")
    assert_holds("d.html", printed)
    assert "'J1 -IA' as ia_a" in shown_text("d.html") and "triggered" in shown_text("d.html")
    pp.to_json(two_buses(load_va=1e4), "net.json")
    plant = {"network": "net.json", "duration_s": 1, "sensors": [{"name": "s", "line": 0}]}
    Path("s.yaml").write_text(json.dumps(plant | {"loads": [{"scale": 1}]}))
    code, printed, errors = cli("calibrate", "s.yaml", path, "--fit", "loads.0.scale")
    assert code == 0, errors
    assert_holds("s_fitted.html", printed)
    assert "more than noise" in shown_text("s_fitted.html")
    drawn = stored(data_of("s_fitted.html", "waveforms-data")["tracks"], "s.ia_a (RMS) record")[1]
    assert np.nanmean(drawn) == pytest.approx(record.read("ia_a").std(), rel=0.05)
    assert not re.search("nan|inf", printed)
