"""No command loses a file."""

import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import gridtwin
from gridtwin.suite import running

BASE = "extends: switches\nduration_s: 0.02\nevents: []\nobservers: []\n"
ROWS = "x,label\n" + "".join(
    f"{k * 37 % 11 + k % 2 * 20.5},{('=a', 'b')[k % 2]}\n" for k in range(60)
)


@pytest.fixture
def folder(cli, tmp_path):
    Path("base.yaml").write_text(BASE)
    Path("top.yaml").write_text("extends: base.yaml\n")
    Path("day.yaml").write_text(BASE + "profiles: [{file: day.csv}]\n")
    Path("replay.yaml").write_text(BASE + "grids: [{recording: relay.cfg}]\n")
    Path("relay.cfg").write_text("a,b,1999\n3,3A,0D\n")
    Path("day.csv").write_text("t_s,p_w\n0,1\n1,2\n")
    Path("rows.csv").write_text(ROWS)
    Path("link.csv").symlink_to("day.csv")
    Path("hard.csv").hardlink_to("day.csv")
    others = "notes.dat rows.model base.sweep.csv rows.synthetic.csv fit.html setup.cfg pom.xml"
    for name in [*others.split(), "control.policy", "gridtwin.schema.json"]:
        Path(name).write_text("mine\n")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("test --junit base.yaml top.yaml", "reads that file"),
        ("test --junit day.yaml base.yaml", "is no JUnit"),
        ("test --junit pom.xml base.yaml", "is no JUnit"),
        ("test --html day.yaml base.yaml", "is no web page"),
        ("test --html r --junit r base.yaml", "cannot be both"),
        ("run day.yaml --out day.csv", "reads that file"),
        ("run day.yaml --out link.csv", "reads that file"),
        ("run day.yaml --out hard.csv", "reads that file"),
        ("run replay.yaml --out relay.cfg", "reads that file"),
        ("run base.yaml --out notes.cfg", "notes.dat: exists"),
        ("run base.yaml --out setup.cfg", "is no COMTRADE"),
        ("sweep base.yaml --vary profiles.0.file=day.csv --out day.csv", "reads that file"),
        ("sweep base.yaml", "is no sweep table"),
        ("calibrate top.yaml day.csv --out base.yaml", "reads that file"),
        ("calibrate top.yaml day.csv --out fit.yaml", "fit.html: exists"),
        ("train rows.csv -o report.html", "rows.model: exists"),
        ("synth rows.csv", "rows.synthetic.csv: exists"),
        ("synth rows.csv --out rows.csv", "reads that file"),
        ("agent train control", "control.policy: exists"),
        ("new case9", "gridtwin.schema.json: exists"),
    ],
)
def test_a_command_that_would_lose_a_file_changes_nothing(cli, folder, command, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    code, _, errors = cli(*command.split())
    assert (code, cause in errors) == (2, True), errors
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    "command",
    [
        "run base.yaml -o a.cfg -o a.csv -o a.parquet -o a.html",
        "sweep base.yaml --recordings kept",
        "test open_switch --junit a.xml --html a.html",
        "train rows.csv --method tree -o a.html --sizes none",
        "synth rows.csv --method mixture",
        "new case9 --force",
    ],
)
def test_a_command_replaces_its_own_earlier_output(cli, command):
    Path("base.yaml").write_text(BASE)
    Path("rows.csv").write_text(ROWS)
    for _ in range(2):
        code, _, errors = cli(*command.split())
        assert code == 0, errors


def test_a_default_policy_replaces_an_earlier_policy(cli):
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "version1.policy", "control.policy")
    assert "--set nonsense" in cli("agent", "train", "control", "--set", "nonsense=1")[2]


def test_a_sweep_leaves_no_recording_of_an_earlier_one(cli, folder):
    for count in (3, 1):
        cli("sweep", "base.yaml", "-n", count, "--recordings", "kept", "-o", "a.csv")
    assert [path.name for path in Path("kept").iterdir()] == ["point0-seed0.parquet"]


def test_an_interrupted_sweep_keeps_its_rows(cli, folder, monkeypatch):
    def interrupt(run):
        if run.seed == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(running, "_write_files", interrupt)
    assert cli("sweep", "base.yaml", "-n", 5, "-o", "a.csv")[0] == 130
    assert pd.read_csv("a.csv")["seed"].tolist() == [0, 1]


@pytest.mark.parametrize("signal", ["terminate", "kill"])
def test_a_killed_stream_leaves_no_draft_for_good(cli, folder, signal):
    command = "-m gridtwin run base.yaml --set duration_s=3000 --stream -o a.parquet"
    with subprocess.Popen([sys.executable, *command.split()]) as process:
        while process.poll() is None and not any(
            x.exists() and x.stat().st_size > 1 for x in folder.glob(".*.part")
        ):
            time.sleep(0.1)
        getattr(process, signal)()
    if signal == "kill":
        assert list(folder.glob(".*.part"))
        cli("run", "base.yaml", "-o", "a.csv")
    assert not list(folder.glob(".*.part"))


def test_a_busy_port_leaves_no_record(cli, folder):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        rig = next((Path(__file__).parents[2] / "examples" / "hil").glob("*.yaml"))
        errors = cli("watch", rig, "--port", port, "--record", "a.hil")[2]
    assert "cannot serve on port" in errors
    assert not Path("a.hil").exists()


def test_a_label_is_no_formula_and_reads_back(cli):
    Path("rows.csv").write_text(ROWS)
    cli("synth", "rows.csv", "--method", "mixture", "--all-rows", "-o", "more.csv")
    assert set(pd.read_csv("more.csv")["label"]) == {"'=a", "b"}
    cli("train", "rows.csv", "more.csv", "--method", "tree")
    assert set(gridtwin.load_model("rows.model").spec.classes) == {"=a", "b"}
