"""`gridtwin test`, its expectations, and the pytest plugin."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import gridtwin.suite.examining

FEEDER = Path(__file__).parents[2] / "scenarios" / "library" / "_feeder.yaml"
# The load draws 40 kW, and 10 kW from 0.1 s on.
BASE = f"extends: {json.dumps(str(FEEDER))}\nevents: [{{type: grid_sag, at_s: 0.1, v_pu: 0.5}}]\n"


def write(name, expect, more=""):
    Path(name).write_text(f"{BASE}expect: [{expect}]\n{more}")


@pytest.mark.parametrize(
    ("holds", "fails", "told"),
    [
        (
            "signal: load.p_w, max: 40001",
            "signal: load.p_w, from_s: 0.2, min: 11e3",
            "got 10000 at 0.2",
        ),
        (
            "signal: load.p_w, stat: mean, near: 20e3, within: 200",
            "signal: load.p_w, stat: span, max: 5",
            "span of load.p_w",
        ),
        (
            "signal: load.p_w, within: 5, settles_by_s: 0.15",
            "signal: load.p_w, within: 5, settles_by_s: 0.09",
            "as late as at 0.10",
        ),
        ("event: grid_sag, from_s: 0.1", "event: grid_sag, until_s: 0.05", "got grid_sag at 0.1 s"),
        ("event: trip, happens: false", "event: trip", "got none"),
        ("alarm: range", "alarm: range, happens: false", "got range alarm, line.v_v is 200"),
        (
            "signal: load.p_w, min: 0",
            "signal: load.p_w, from_s: 0.2001, until_s: 0.2002, min: 0",
            "no sample",
        ),
    ],
)
def test_each_kind_of_expectation_can_pass_and_fail(cli, holds, fails, told):
    write("a.yaml", f"{{{holds}}}")
    assert cli("test", "a.yaml")[:2] == (0, "1 passed, 0 failed\n")
    write("a.yaml", f"{{{fails}}}")
    code, output, _ = cli("test", ".")
    assert code == 1
    assert told in output


def test_a_matrix_failure_gives_the_command_that_repeats_it(cli):
    write(
        "my case.yaml",
        "{signal: load.p_w, stat: last, min: 15e3}",
        "matrix: {events.0.v_pu: [0.5, 0.9], events.0.phases: [a, abc]}",
    )
    code, output, _ = cli("test", ".", "--junit", "r.xml", "--html", "r.html")
    assert (code, output.splitlines()[-1]) == (1, "3 passed, 1 failed")
    command = shlex.split(output.split("reproduce: ")[1].splitlines()[0])
    code, again, _ = cli(*command[1:])
    assert code == 1 and "got 10000" in again
    suite = ElementTree.parse("r.xml").getroot()[0]
    assert (suite.get("tests"), len(suite.findall("testcase/failure"))) == ("4", 1)
    assert "3 passed, 1 failed" in Path("r.html").read_text()


@pytest.mark.parametrize("matrix", ["{network: [own.json]}", "[{network: own.json}]"])
def test_a_matrix_finds_its_files_beside_the_scenario(cli, matrix):
    Path("suite").mkdir()
    Path("suite/own.json").write_bytes(FEEDER.with_suffix(".json").read_bytes())
    Path("own.json").write_text("not this one")
    write("suite/a.yaml", "{signal: load.p_w, max: 0}", f"matrix: {matrix}")
    code, output, _ = cli("test", "suite")
    command = shlex.split(output.split("reproduce: ")[1].splitlines()[0])
    assert (code, cli(*command[1:])[0]) == (1, 1)


@pytest.mark.parametrize(("rate", "code"), [(0.3, 0), (0.7, 1)])
def test_seeds_need_their_pass_rate(cli, rate, code):
    more = (
        f"loads: [{{scale: {{uniform: [0.5, 1.5]}}}}]\nseeds: {{count: 60, pass_rate_pu: {rate}}}"
    )
    write("a.yaml", "{signal: load.p_w, max: 40e3}", more)
    assert cli("test", "a.yaml")[0] == code


def test_stored_recordings_are_written_only_by_update(cli):
    write("a.yaml", "{matches: gold/a.parquet}", "seeds: 2\nmatrix: {events.0.at_s: [0.1, 0.2]}")
    assert "--update" in cli("test", ".")[1]
    assert cli("test", ".", "--update")[0] == cli("test", ".")[0] == 0
    assert len(list(Path("gold").iterdir())) == 4
    Path("a.yaml").write_text(Path("a.yaml").read_text().replace("0.5}", "0.501}"))
    code, output, _ = cli("test", ".")
    assert code == 1 and "0 passed, 2 failed" in output


def test_nothing_to_check_is_never_a_pass(cli):
    assert cli("test", ".")[0] == cli("test", "nowhere")[0] == 2
    Path("a.yaml").write_text(BASE)
    code, output, _ = cli("test", ".")
    assert code == 2 and "at least one expectation" in output
    Path("a.yaml").write_text("extends: three_ders")
    assert cli("test", ".")[0] == 2


def test_one_bad_scenario_does_not_stop_its_neighbours(cli, monkeypatch):
    def run_alike(template, draws):
        if any(draw.scenario.description == "crash" for draw in draws):
            raise ZeroDivisionError
        return real(template, draws)

    real = gridtwin.suite.examining.run_alike
    monkeypatch.setattr(gridtwin.suite.examining, "run_alike", run_alike)
    extras = {
        "a": "",
        "b": "description: crash",
        "c": "",
        "d": "loads: [{scale: 1e4}]",
        "e": "bus: [",
    }
    for name, more in extras.items():
        write(f"{name}.yaml", "{signal: load.p_w, min: 0}", more)
    code, output, _ = cli("test", ".", "--json")
    cases = json.loads(output)["cases"]
    assert code == 2
    assert [case["status"] for case in cases] == ["passed", "error", "passed", "error", "error"]
    assert "d.yaml" in cases[3]["message"] or "_feeder.yaml" in cases[3]["message"]


def test_pytest_collects_scenarios_and_leaves_other_yaml_alone(cli):
    write("good.yaml", "{signal: load.p_w, min: 0}", "matrix: {duration_s: [0.2, 0.3]}")
    write("bad.yaml", "{signal: load.p_w, max: 0}")
    Path("_base.yaml").write_text(BASE)
    Path("_open").mkdir()
    write("_open/known.yaml", "{signal: load.p_w, max: 0}")
    Path("compose.yaml").write_text("services: {}\nextends: other\n")
    result = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert "1 failed, 2 passed" in result.stdout
    assert "reproduce: gridtwin run" in result.stdout
