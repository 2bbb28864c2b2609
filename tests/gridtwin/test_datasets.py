"""Simulated datasets: their labels, balance and splits, and their folders."""

import json
import pickle
import shutil
import subprocess
import sys
import time
import tracemalloc
from collections import Counter
from pathlib import Path

import numpy as np
import pandapower.networks
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gridtwin import InputError
from gridtwin.datasets import generation, plan, simulate_dataset, write_dataset
from gridtwin.diagnosis import Spec, load_dataset
from gridtwin.diagnosis.data.classes import Fault, parse_class

ROOT = Path(__file__).parents[2]
FIXTURE = ROOT / "tests" / "fixtures" / "version1.dataset"
UNIT = {"name": "inv", "bus": "site1", "rating_va": 100e3, "p_w": 50e3}
NETWORK = str(ROOT / "scenarios" / "four_inverters.json")
ONE_INVERTER = {"network": NETWORK, "inverters": [UNIT]}
TIDY = {"world": False, "other_faults": False}


@pytest.fixture(scope="module")
def data():
    return simulate_dataset(plan(ONE_INVERTER, cases=80, settings=TIDY))


def test_each_window_shows_the_switch_that_its_label_names(data):
    """An open upper switch leaves its phase a negative mean current, and a lower one a positive."""
    old = data[(data.rows["onset"] < 0) | (data.y == 0)]
    means = old.x[:, [data.spec.channels.index(f"inv.i{p}_a") for p in "abc"]].mean(axis=2)
    for label, mean in zip(old.labels[old.y > 0], means[old.y > 0], strict=True):
        own = mean["abc".index(label[-2])] * (-1 if label[-1] == "+" else 1)
        assert own > 0.98 * np.abs(mean).max()  # one other phase may carry all of it back
    assert np.abs(means[old.y == 0]).max() < np.abs(means[old.y > 0]).max(axis=1).min()


def test_faults_are_balanced_and_a_scenario_stays_in_one_split(data):
    assert (data.rows.groupby("seed")["split"].nunique() == 1).all()
    for split, scenarios in (("train", 7), ("validation", 1), ("test", 2)):
        assert np.bincount(data.split(split).y).tolist() == [8 * scenarios] + [4 * scenarios] * 6


def test_faults_are_met_just_begun_and_long_present_but_never_unseen(data):
    ages_s = (data.spec.window - data.rows["onset"][data.y > 0]) / data.spec.rate_hz
    assert 0.01 < ages_s.min() < 0.02
    assert ages_s.max() > 0.3


def test_test_data_shares_no_scenario_with_the_dataset_of_the_same_seed(data):
    fresh = simulate_dataset(plan(ONE_INVERTER, cases=8), is_test=True)
    assert not set(fresh.rows["seed"]) & set(data.rows["seed"])


def test_a_share_keeps_whole_scenarios_of_every_class(data):
    less = data.share(0.2)
    assert np.bincount(less.y).tolist() == [16] + [8] * 6
    assert set(Counter(less.rows["seed"]).values()) == {4}


def test_pandas_and_torch_hold_the_same_values(data):
    frame, (x, y) = data.to_pandas(), data.to_torch()[5]
    assert frame["inv.ib_a[7]"][5] == x[data.spec.channels.index("inv.ib_a"), 7] != 0
    assert frame["label"][5] == data.spec.classes[y]


def test_each_choice_among_the_scenarios_faults_is_a_class():
    short = {"type": "short_circuit", "bus": {"choice": ["site1", "site2"]}, "r_ohm": 0.01}
    events = [
        {
            "choice": [
                short | {"phases": {"choice": ["bg", "ac"]}},
                {"type": "grid_sag", "v_pu": 0.5},
            ]
        },
        {"type": "load_step", "at_s": 0.1, "scale": 1.2},
    ]
    made = simulate_dataset(plan({"network": NETWORK, "events": events}, cases=1))
    assert made.spec.classes == (
        "healthy",
        "site1 bg",
        "site1 ca",
        "site2 bg",
        "site2 ca",
        "grid_sag",
    )
    amps = {name: made.x[made.labels == name][-1, 3:].std(axis=1) for name in made.spec.classes}
    assert amps["site2 bg"].argmax() == amps["site1 ca"].argmin() == 1


@pytest.mark.parametrize(
    ("sensors", "places"),
    [
        ([{"name": "pcc", "ext_grid": "grid"}], {"inv|twin", "small"}),
        (
            [{"name": "pcc", "ext_grid": "grid"}, {"name": "x", "inverter": "inv"}],
            {"inv", "twin", "small"},
        ),
    ],
)
def test_equal_inverters_are_one_place_unless_a_sensor_parts_them(sensors, places):
    units = [
        UNIT,
        UNIT | {"name": "twin", "p_w": 30e3},
        UNIT | {"name": "small", "rating_va": 60e3},
    ]
    source = plan({"network": NETWORK, "inverters": units, "sensors": sensors}, settings=TIDY)
    assert {parse_class(x).place for x in generation.recipe_for(source).spec.classes[1:]} == places


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("healthy", Fault("healthy")),
        ("a+ b-", Fault("open_switch", "", ("a+", "b-"))),
        ("north a c-", Fault("open_switch", "north a", ("c-",))),
        ("bus 4 cag", Fault("short_circuit", "bus 4", phases="cag")),
        ("converter dc_short", Fault("dc_short", "converter")),
    ],
)
def test_class_names_say_what_and_where(name, fault):
    assert parse_class(name) == fault


@given(st.floats(0, 7), st.sampled_from([50, 60]), st.floats(-0.5, 0.5))
def test_an_aligned_window_starts_where_the_fundamental_rises_through_zero(angle, f_hz, offset):
    spec = Spec(classes=["x"], channels=["p_w"], rate_hz=2000, window=50, f_hz=f_hz, align="va_v")
    step = 2 * np.pi * f_hz / 2000
    angles = angle + step * np.arange(spec.history)[None]
    windows, _ = spec.newest_windows(angles[None], np.sin(angles) + offset)
    assert abs(np.angle(np.exp(1j * windows[0, 0, 0]))) < 0.9 * step


def test_a_killed_run_resumes_to_the_same_files_with_any_workers(cli):
    Path("one.yaml").write_text(json.dumps(ONE_INVERTER))
    line = ["dataset", "one.yaml", "--cases", "768", "--set", "channels=p_w"]
    line += ["--set", "world=false", "--out"]
    assert cli(*line, "whole")[0] == 0
    victim = subprocess.Popen(
        [
            sys.executable,
            "-m",
            "gridtwin",
            *line[:1],
            Path.cwd() / line[1],
            *line[2:],
            Path.cwd() / "cut",
        ],
        cwd=ROOT,
    )
    while not list(Path().glob("cut/*.parquet")) and victim.poll() is None:
        time.sleep(0.005)
    victim.kill()
    victim.wait()
    with pytest.raises(InputError, match="shards are missing; run the same"):
        load_dataset("cut")
    kept = Path("cut/shard-00000.parquet").stat().st_mtime_ns
    assert cli(*line, "cut", "--workers", 2)[0] == 0
    assert Path("cut/shard-00000.parquet").stat().st_mtime_ns == kept
    whole, cut = ({x.name: x.read_bytes() for x in Path(k).iterdir()} for k in ("whole", "cut"))
    assert whole == cut


def test_memory_does_not_grow_with_the_number_of_cases(tmp_path, monkeypatch):
    monkeypatch.setattr(generation, "CASES_A_SHARD", 8)
    peaks = []
    for cases in (16, 160):
        source = plan(ONE_INVERTER, cases=cases, settings=TIDY)
        tracemalloc.start()
        write_dataset(source, tmp_path / str(cases))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < load_dataset(tmp_path / "160").x.nbytes / 2


def test_a_folder_of_other_data_is_left_alone(cli):
    shutil.copy(NETWORK, "net.json")
    Path("one.yaml").write_text(json.dumps(ONE_INVERTER | {"network": "net.json"}))
    line = ["dataset", "one.yaml", "--cases", 8]
    assert cli(*line)[0] == 0
    before = load_dataset("one.dataset")
    assert "differs in seed" in cli(*line, "--seed", 1)[2]
    assert "holds other files" in cli(*line, "--out", ".")[2]
    net = pandapower.from_json("net.json")
    net.line["length_km"] *= 2
    pandapower.to_json(net, "net.json")
    assert "differs in inputs" in cli(*line)[2]
    assert_array_equal(load_dataset("one.dataset").x, before.x)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--recipe", "generl"], "did you mean 'general'"),
        (["--set", "windw_s=1"], "did you mean 'window_s'"),
        (["--set", "sensors=nowhere"], "no sensor is named 'nowhere'"),
        (["--set", "channels=vdc_v"], "measure none of vdc_v"),
        (["--set", "inverters=[]"], "no fault to learn"),
        (["--out", "rows.csv"], "makes windows"),
        (["--cases", 10**9], "at most 25,000,000"),
    ],
)
def test_bad_arguments_are_refused(cli, arguments, message):
    code, _, errors = cli("dataset", "four_inverters", "--recipe", "general", *arguments)
    assert (code, message in errors) == (2, True)


def test_a_plant_near_collapse_is_told_to_vary_less_and_can_then_use_the_same_folder(cli):
    weak = {"network": "case33bw", "loads": [{"scale": 3.3, "constant_power": True}]}
    Path("weak.yaml").write_text(json.dumps(weak | {"inverters": [UNIT | {"bus": 17}]}))
    assert "a smaller --set vary_pu" in cli("dataset", "weak.yaml", "-n", 24)[2]
    assert (
        cli("dataset", "weak.yaml", "-n", 8, "--set", "vary_pu=0", "--set", "world=false")[0] == 0
    )


def test_a_live_network_gives_data_in_memory_only(tmp_path):
    net = pandapower.from_json(NETWORK)
    source = plan({"network": net, "inverters": [UNIT]}, cases=8, settings=TIDY)
    assert len(simulate_dataset(source)) == 32
    with pytest.raises(InputError, match="to_json"):
        write_dataset(source, tmp_path)


def test_a_dataset_of_version_1_opens():
    stored, plain = load_dataset(FIXTURE), pd.read_parquet(FIXTURE / "shard-00000.parquet")
    assert stored.x.shape == (32, 1, 8)
    assert stored.spec.units == {"p_w": "W"}
    assert_array_equal(stored.x[:, 0], np.stack(plain["x"]))
    assert_array_equal(stored.labels, plain["label"])


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("dataset.json", lambda x: x.replace(b'"version": 1', b'"version": 3'), "upgrade gridtwin"),
        ("dataset.json", lambda x: x.replace(b'"window": 8', b'"window": 9'), "is damaged"),
        (
            "dataset.json",
            lambda x: x.replace(b'"converter a+"', b'"inv x"'),
            "'converter a\\+' is unknown",
        ),
        ("dataset.json", lambda x: pickle.dumps({}), "not JSON"),
        ("shard-00000.parquet", lambda x: pickle.dumps(np.zeros(9)), "is damaged"),
        ("shard-00000.parquet", lambda x: x[:-20], "is damaged"),
        ("shard-00000.parquet", lambda x: x[:2000] + b"!" + x[2001:], "is damaged"),
    ],
)
def test_a_damaged_or_newer_dataset_is_refused(tmp_path, name, damage, message):
    folder = shutil.copytree(FIXTURE, tmp_path / "copy")
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(InputError, match=message):
        load_dataset(folder)
