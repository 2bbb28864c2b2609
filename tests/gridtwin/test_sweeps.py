"""Sweeps, and the workers that they share with suites, datasets and evaluations."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gridtwin
from gridtwin import InputError
from gridtwin.twin.parallel.choosing import processes_for
from gridtwin.twin.parallel.pool import Workers

# Its load draws 40 kW, as an impedance.
FEEDER = Path(__file__).parents[2] / "scenarios" / "library" / "_feeder.yaml"
SAG = {"type": "grid_sag", "at_s": 0.1, "v_pu": {"uniform": [0.4, 0.9]}}
SAGGING = {"extends": str(FEEDER), "events": [SAG]}


def test_each_row_holds_its_values_its_draw_and_its_measures():
    vary = {"duration_s": np.array([0.2, 0.3]), "events.0.phases": "abc"}
    table = gridtwin.sweep(SAGGING, vary, n=20, seed=3, workers=2)
    assert table["duration_s"].tolist() == [0.2] * 20 + [0.3] * 20
    assert table["seed"].tolist() == [*range(3, 23)] * 2
    expected_w = 40e3 * table["drawn.events.0.v_pu"] ** 2
    assert table["load.p_w.last"].tolist() == pytest.approx(expected_w.tolist(), rel=1e-3)
    assert table.equals(gridtwin.sweep(SAGGING, vary, n=20, seed=3))


def test_the_command_keeps_the_good_runs_beside_the_bad(cli):
    scenario = SAGGING | {"expect": [{"signal": "load.p_w", "min": 20e3}]}
    Path("a.yaml").write_text(json.dumps(scenario))
    line = "sweep", "a.yaml", "--measure", "truth.load.p_w.lowest", "--recordings", "runs"
    code, output, _ = cli(*line, "--vary", "events.0.v_pu=0.9,0.5,=1+1", "--json")
    assert code == 2
    assert [run["status"] for run in json.loads(output)["runs"]] == ["passed", "failed", "error"]
    table = pd.read_csv("a.sweep.csv")
    assert table["events.0.v_pu"][2] == "'=1+1"
    kept = gridtwin.read_recording(table["recording"][1]).to_pandas()
    assert kept["load.p_w"].min() == pytest.approx(table["truth.load.p_w.lowest"][1])
    assert cli(*line, "--vary", "events.0.v_pu=[0.9,0.5]", "-o", "a.parquet")[0] == 1
    assert cli(*line, "--vary", "events.0.v_pu=0.9,0.8")[0] == 0


def test_by_default_a_scenarios_own_matrix_and_seeds_are_swept():
    scenario = SAGGING | {"seeds": 2, "matrix": {"duration_s": [0.2, 0.3], "loads.0.scale": [1, 2]}}
    assert len(gridtwin.sweep(scenario)) == 8
    table = gridtwin.sweep(scenario, overrides={"duration_s": 0.15})
    assert table["loads.0.scale"].tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ("--vary duration_s", "with its values"),
        ("--vary duration_s=1,2 --vary duration_s=3", "each key once"),
        ("--vary duration_s=1,[", "--vary duration_s"),
        ("--vary durations=1,2", "did you mean 'duration_s'"),
        ("--vary duration_s=1,2 --set duration_s=3", "both varied and set"),
        ("--measure load.p_w.least", "pcc.f_hz.lowest"),
        ("--measure lode.p_w", "did you mean 'load'"),
        ("-n 1000001", "at most 1,000,000"),
        ("--out a.xlsx", "must end in"),
    ],
)
def test_a_bad_sweep_is_refused(cli, options, told):
    code, _, errors = cli("sweep", FEEDER, *options.split())
    assert code == 2 and told in errors
    assert not list(Path().iterdir())


def test_work_in_flight_is_bounded():
    taken = []
    with ThreadPoolExecutor(2) as executor:
        items = (taken.append(k) or k for k in range(100))
        for done, _ in enumerate(Workers(executor, 2).results(abs, items)):
            assert len(taken) <= done + 4
    assert len(taken) == 100


def test_an_error_starts_no_more_but_loses_nothing_under_way():
    kept = []

    def task(k):
        if k == 0:
            raise InputError("the first")
        time.sleep(0.2)

    with ThreadPoolExecutor(2) as executor, pytest.raises(InputError, match="the first"):
        kept.extend(k for k, _ in Workers(executor, 2).results(task, range(100)))
    assert sorted(kept) == [1, 2, 3]


def test_a_local_process_that_dies_is_reported():
    with processes_for(None, 2) as workers, pytest.raises(InputError, match="process died"):
        workers.map(os._exit, [1])
