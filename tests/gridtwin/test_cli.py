"""The command line, and the files that it writes."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pandapower as pp
import pandas as pd
import pyarrow.parquet
import pytest
from diverging import unstable
from helpers import two_buses
from ruamel.yaml import YAML

import gridtwin


def test_tables_hold_received_and_true_signals_exactly(cli):
    code, output, _ = cli(
        "run", "cigre_lv_replay", "--seed", 3, "--out", "a.csv", "--out", "a.parquet"
    )
    recording = gridtwin.simulate("cigre_lv_replay", seed=3)
    truth = recording.to_pandas(truth=True).drop(columns="t_s").add_prefix("truth.")
    expected = recording.to_pandas().join(truth)
    pd.testing.assert_frame_equal(pd.read_parquet("a.parquet"), expected, check_exact=True)
    table = pd.read_csv("a.csv", float_precision="round_trip", dtype=float)
    pd.testing.assert_frame_equal(table, expected, check_exact=True)
    assert expected["truth.feeder.ia_a"].max() > 5 * expected["feeder.ia_a"].max()
    assert code == 0
    assert "Assumed vector group Dyn" in output


def test_a_parquet_file_says_how_to_make_it_again(cli):
    cli(
        "run",
        "cigre_lv_replay",
        "--seed",
        8,
        "--set",
        "inverters.battery.p_w={uniform: [0, 5e4]}",
        "-o",
        "a.parquet",
    )
    about = json.loads(pyarrow.parquet.read_metadata("a.parquet").metadata[b"gridtwin"])
    again = gridtwin.simulate(about["scenario"], about["seed"]).to_pandas()
    assert about["version"] == 1
    assert again.equals(pd.read_parquet("a.parquet")[again.columns])


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def fail(*arguments):
        raise OSError(28, "full")

    (tmp_path / "a.parquet").write_text("old")
    monkeypatch.setattr(pyarrow.parquet.ParquetWriter, "write_table", fail)
    with pytest.raises(gridtwin.InputError, match="No space left"):
        gridtwin.simulate("open_switch").save(tmp_path / "a.parquet")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_report_is_self_contained_and_names_stay_text(cli):
    net, name = two_buses(), "</script><img src=x onerror=alert(1)>"
    net.bus.loc[1, "name"] = name
    pp.to_json(net, "net.json")
    scenario = {
        "network": "net.json",
        "description": name,
        "events": [{"type": "short_circuit", "at_s": 0.1, "bus": name}],
        "attacks": [{"type": "replacement", "sensor": "pcc", "at_s": 0.05}],
    }
    Path("s.yaml").write_text(json.dumps(scenario))
    assert cli("run", "s.yaml", "--out", "r.html")[0] == 0
    page = Path("r.html").read_text(encoding="utf-8")
    body = page.partition("<body>")[2]
    assert "<img" not in body
    assert "<script src" not in page
    for part in (
        "&lt;img",
        '"style":"fault"',
        "pcc.ia_a",
        "replacement attack",
        "short circuit",
    ):
        assert part in body


def test_a_failed_expectation_exits_with_1_and_says_when(cli):
    code, output, _ = cli("run", "cigre_lv_replay", "--set", "expect.0.truth=true")
    assert code == 1
    assert "FAILED: true feeder.ia_a within [-1000, 1000]" in output


def test_a_diverging_run_exits_with_1_and_keeps_its_recording(cli):
    scenario = unstable()
    pp.to_json(scenario["network"], "net.json")
    Path("s.yaml").write_text(json.dumps(scenario | {"network": "net.json"}))
    code, _, errors = cli("run", "s.yaml", "--out", "a.csv", "--out", "a.html")
    assert code == 1
    assert "diverged at" in errors and "bus 0 (near)" in errors
    assert 0.05 < pd.read_csv("a.csv")["t_s"].iloc[-1] < 1


@pytest.mark.parametrize(
    "network", ["case33bw", "example_multivoltage", "my grid.json", "island.json"]
)
def test_new_writes_a_scenario_that_runs(cli, network):
    pp.to_json(two_buses(load_va=3e4 + 1e4j), "my grid.json")
    pp.to_json(two_buses(load_va=3e4 + 1e4j, has_grid=False), "island.json")
    Path("cases").mkdir()
    assert cli("new", network, "--out", "cases/s.yaml")[0] == 0
    schema = json.loads(Path("cases/gridtwin.schema.json").read_text())
    jsonschema.validate(YAML(typ="safe").load(Path("cases/s.yaml")), schema)
    code, output, _ = cli("run", "cases/s.yaml", "--json")
    voltage = json.loads(output)["signals"]["inv1.v_v"]["truth"]
    assert code == 0
    assert voltage["min"] < 0.99 * voltage["start"]
    assert schema == json.loads(cli("schema")[1])


def test_new_does_not_overwrite(cli):
    Path("case9.yaml").write_text("mine")
    assert cli("new", "case9")[0] == 2
    assert Path("case9.yaml").read_text() == "mine"


def loaded_by(code):
    command = [sys.executable, "-c", f"import sys\n{code}\nprint(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_help_and_simulating_import_only_what_they_need():
    assert not loaded_by("import gridtwin.cli") & {"numpy", "numba", "pydantic"}
    simulating = loaded_by("import gridtwin; gridtwin.simulate('open_switch')")
    assert not simulating & {"torch", "plotly", "matplotlib", "gymnasium", "pandapower"}
