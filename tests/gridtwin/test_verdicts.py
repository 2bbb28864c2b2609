"""Verdicts through the commands: run, test and diagnose."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gridtwin
from gridtwin.diagnosis import Dataset, train

CHANNELS = ["v_v", "p_w", "q_var"]
FAULT = {"type": "open_switch", "at_s": 0.2, "inverter": "inv2", "switches": ["a+"]}
SCENARIO = """\
extends: four_inverters
duration_s: 0.6
events:
  - {type: load_step, at_s: 0.05, scale: 1.01}
  - {type: open_switch, at_s: 0.2, inverter: inv2, switches: [a+]}
attacks:
  - {type: replay, sensor: pcc, at_s: 0.4, delay_s: 0.35}
observers:
  - {model: tree.model, sensor: pcc}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a model that tells ripple from none, and a run that it observes."""
    folder, x, labels = tmp_path_factory.mktemp("plant"), [], []
    overrides = {"duration_s": 0.4, "events": [FAULT]}
    for run in gridtwin.simulate_many("four_inverters", 24, overrides=overrides):
        signals = np.array([run.read(f"pcc.{channel}") for channel in CHANNELS])
        for end in (*range(100, 400, 37), *range(430, 800, 23)):
            x.append(signals[:, end - 40 : end])
            labels.append("healthy" if end < 400 else "inv2 a+")
    classes = ["healthy", "inv2 a+", "inv1|inv3 b-"]
    takes = {"classes": classes, "channels": CHANNELS, "rate_hz": 2000, "window": 40}
    train(Dataset.from_arrays(x, labels, **takes), "tree").save(folder / "tree.model")
    (folder / "plant.yaml").write_text(SCENARIO)
    return folder


@pytest.fixture
def diagnose(cli, folder):
    def run(table, *more, model=folder / "tree.model"):
        if isinstance(table, pd.DataFrame):
            table.to_csv("table.csv", index=False)
            table = "table.csv"
        code, output, errors = cli("diagnose", table, "--model", model, "--json", *more)
        assert code == 0, errors
        return story(json.loads(output))

    return run


@pytest.fixture(scope="module")
def waves():
    """A relay's view of the fault: six waves, at another rate than the model's."""
    overrides = {"duration_s": 0.4, "events": [FAULT], "sensors.pcc.rate_hz": 4800}
    table = gridtwin.simulate("four_inverters", overrides=overrides).to_pandas()
    return table.rename(columns=lambda name: name.removeprefix("pcc.")).iloc[:, :7]


def story(result):
    return [(x["t_s"], x["state"], x["switches"], x["under_attack"]) for x in result["verdicts"]]


def test_a_run_finds_its_model_beside_the_scenario_and_reports_verdicts(cli, folder):
    code, output, _ = cli("run", folder / "plant.yaml", "--json", "--out", "report.html")
    healthy, fault, attacked = story(json.loads(output))
    assert code == 0
    assert healthy[1:] == ("healthy", [], False)
    assert 0.2 < fault[0] < 0.26
    assert (fault[1:], attacked[1:]) == (("fault", ["a+"], False), ("fault", ["a+"], True))
    assert re.search(r"tree: inv2 a\+ .*, data under attack", Path("report.html").read_text())
    assert "verdict  tree: inv2 a+" in cli("run", folder / "plant.yaml", "--stream")[1]


@pytest.mark.parametrize(
    ("expected", "failure"),
    [
        ("inv2 a+ within 60 ms", None),
        ("INV2 A+ within 0.06 s", None),
        ("inv2 a+ within 5 ms", "within 5 ms of 0.2 s: got inv2 a+"),
        ("inv3 b- within 60 ms", "got inv2 a+"),
        ("attack within 100 ms", None),
        ("{verdict: fault, from_s: 0.3, within_s: 0.1}", "already at 0.2"),
        ("{verdict: fault, from_s: 0.3, observer: tree}", None),
        ("{verdict: fault, until_s: 0.2, happens: false}", None),
        ("{verdict: attack, happens: false}", "never says attack over 0 to 0.6 s: got"),
        ("{verdict: healthy, until_s: 0.2}", None),
        ("{verdict: healthy}", "got inv2 a+"),
        ("{verdict: healthy, until_s: 0.01}", "no verdict in that window"),
        ("{verdict: unknown}", "got inv2 a+"),
    ],
)
def test_expectations_of_verdicts(cli, folder, expected, failure):
    Path("case.yaml").write_text(f"extends: {folder / 'plant.yaml'}\nexpect:\n  - {expected}\n")
    code, output, _ = cli("test", "case.yaml")
    assert code == bool(failure)
    assert (failure or "1 passed") in output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("observers: [{model: lost.model}]", "case.yaml:2: observers[0]: "),
        ("observers: [{model: fomads, sensor: pc}]", "no sensor is named 'pc'"),
        ("sensors: [{name: pcc, rate_hz: 50}]", "50 samples a second, too few for tree"),
        ("expect: [inv2 d+ within 60 ms]", "case.yaml:2: expect[0].verdict: no observer gives"),
        ("expect: [{verdict: fault, observer: oak}]", "none is named 'oak'"),
        ("observers: []\nexpect: [{verdict: fault}]", "needs an entry under observers"),
    ],
)
def test_observers_that_do_not_fit_are_refused_before_the_run(cli, folder, text, message):
    Path("case.yaml").write_text(f"extends: {folder / 'plant.yaml'}\n{text}\n")
    code, _, errors = cli("run", "case.yaml")
    assert code == 2
    assert message in errors


def test_a_replay_does_not_rename_the_shipped_models_fault():
    replay = {"type": "replay", "sensor": "pcc", "at_s": 0.3, "delay_s": {"uniform": [0.02, 0.1]}}
    overrides = {"duration_s": 0.6, "events": [FAULT], "attacks": [replay]}
    for run in gridtwin.simulate_many("four_inverters", 16, overrides=overrides):
        healthy, *named = gridtwin.observe(run, "fomads")
        assert healthy.state == "healthy" and named
        assert all("inv2" in x.places and x.switches == ["a+"] for x in named)


def test_a_run_without_observers_imports_no_learning_library():
    script = (
        "import sys; from gridtwin.cli.handlers.run import run_and_report as run;"
        "run('open_switch', 0, [], [], False, False);"
        "sys.exit(len({'torch', 'sklearn', 'gridtwin.diagnosis'} & set(sys.modules)))"
    )
    assert not subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[2]
    ).returncode


@pytest.mark.parametrize("name", ["run.parquet", "run.csv", "run.cfg"])
def test_a_runs_file_gives_the_runs_verdicts(cli, folder, diagnose, name):
    output = cli("run", folder / "plant.yaml", "--json", "--out", name)[1]
    assert diagnose(name) == story(json.loads(output))


def test_waves_at_another_rate_are_resampled_and_give_rms_and_power(diagnose, waves):
    healthy, fault = diagnose(waves, "--out", "report.html")
    assert (healthy[1], fault[1:]) == ("healthy", ("fault", ["a+"], False))
    assert 0.2 < fault[0] < 0.26
    assert "worked out from the waves" in Path("report.html").read_text()


def test_channels_choose_among_unnamed_columns(diagnose, waves):
    renamed = waves.set_axis(["t_s", *(f"CH{k}" for k in range(6))], axis=1)
    mapping = ",".join(f"{name}=CH{k}" for k, name in enumerate(waves.columns[1:]))
    assert diagnose(renamed, "--channels", mapping) == diagnose(waves)


@pytest.mark.parametrize("lost", [1, 100])
@pytest.mark.parametrize("as_rows", [True, False])
def test_missing_rows_or_values_are_unknown(diagnose, waves, lost, as_rows):
    table, hole = waves[:950].copy(), slice(480, 480 + lost)
    table.iloc[hole, 4] = np.nan
    states = diagnose(table.dropna() if as_rows else table)
    assert [verdict[1] for verdict in states] == ["healthy", "unknown", "healthy"]
    assert 0.1 <= states[1][0] <= 0.11


@pytest.mark.parametrize("scale", [0, 1e-3, 25, 1e20])
def test_a_record_of_another_plant_is_unknown(diagnose, waves, scale):
    assert {x[1] for x in diagnose(waves * ([1] + [scale] * 6))} == {"unknown"}


def test_a_record_too_short_to_judge_is_unknown(diagnose, waves):
    assert diagnose(waves[:20]) == [(0, "unknown", [], False)]


def test_diagnose_refuses_what_it_cannot_use(cli, folder, waves):
    model = folder / "tree.model"
    waves.iloc[:, :4].to_csv("volts.csv", index=False)
    waves.assign(t_s=waves.t_s + 1e6 * (waves.t_s > 0.1)).to_csv("paused.csv", index=False)
    for arguments, message in (
        (["volts.csv", "-m", model], "no channel is recognised as v_v"),
        (["paused.csv", "-m", model], "too long to bridge"),
        (["volts.csv", "-m", "oak"], "neither a file nor a shipped model"),
        (["volts.csv", "-m", model, "--out", "x.pdf"], "must end in .html"),
    ):
        code, _, errors = cli("diagnose", *arguments)
        assert code == 2
        assert message in errors
