"""`gridtwin harden`, at a size that only shows that its parts fit."""

import json
import shutil
from pathlib import Path

import pytest
from pages import assert_holds

import gridtwin
from gridtwin.agents.search.masking import learned, play
from gridtwin.diagnosis import train
from gridtwin.diagnosis.core.diagnoser import shipped_models
from gridtwin.envs.policies.policy import load_policy
from gridtwin.hardening.regressions import write_regressions
from gridtwin.hardening.streams import StreamRecipe, simulate_streams

TINY = {"rounds": 1, "steps": 1, "epochs": 1, "cases": 72, "streams": 36, "episodes": 36}
OWN = """
from torch import nn
from gridtwin.diagnosis.neural import Standardise, TorchDiagnoser

class Mine(TorchDiagnoser):
    name = "mine"

    def build(self):
        return nn.Sequential(Standardise(3, 1), nn.Flatten(), nn.Linear(1200, 25))
"""


def test_a_users_own_model_is_hardened_and_an_interrupted_run_ends_the_same(cli, monkeypatch):
    Path("mine.py").write_text(OWN)
    exec(OWN, {})
    cli("dataset", "four_inverters", "--cases", 84, "--out", "data")
    train(gridtwin.load_dataset("data"), "mine", settings={"epochs": 1}).save("mine.model")
    options = [f"--set={key}={value}" for key, value in (TINY | {"regressions": 0}).items()]
    command = "harden", "mine.model", "--code", "mine.py", "--out", "run", "--json", *options
    code, output, _ = cli(*command)
    result = json.loads(output)
    assert code == 0
    assert set(result["attacker_win_rate"]) == {"scripted", "before", "after"}
    assert "Accuracy of each model against each attacker" in Path("run/report.html").read_text()
    assert_holds("run/report.html", cli(*(word for word in command if word != "--json"))[1])
    before, after = (gridtwin.load_model(x).state() for x in ("mine.model", "run/hardened.model"))
    assert (before["2.weight"] != after["2.weight"]).any()

    # As if it was killed while the model trained: what came before is not done again.
    for lost in ("hardened.model", "rounds/model-1.model", "rounds/attacker-1.policy"):
        Path("run", lost).unlink()
    monkeypatch.setattr("gridtwin.hardening.run.best_script", None)
    kept = Path("run/rounds/attacker-0.policy").stat().st_mtime_ns
    assert json.loads(cli(*command)[1]) == result
    assert Path("run/rounds/attacker-0.policy").stat().st_mtime_ns == kept
    assert (
        gridtwin.load_model("run/hardened.model").state()["2.weight"] == after["2.weight"]
    ).all()
    code, _, error = cli(*command, "--seed", 1)
    assert (code, "whose seed was 0, not 1" in error) == (2, True)


def test_regression_scenarios_pass_with_the_hardened_model_and_fail_with_the_old(cli):
    old, new = (Path(shutil.copy(shipped_models()[x], ".")) for x in ("fomads", "fomads_hardened"))
    model = gridtwin.load_model(old)
    streams = simulate_streams(model.source, 36, is_test=True)
    played = play(model, streams, learned(load_policy("masker")), keep_moves=True)
    paths = write_regressions(StreamRecipe(model.source), streams, played, old, new, Path("a"), 2)
    assert len(paths) == 2
    assert cli("test", "a")[0] == 0
    shutil.copy(old, new)
    assert [cli("test", path)[0] for path in paths] == [1, 1]


def test_the_agent_commands_train_and_evaluate_a_masking_attacker(cli):
    assert cli("agent", "train", "mask", "--opponent", "foldnet", "--steps", 100)[0] == 0
    result = json.loads(cli("agent", "evaluate", "mask.policy", "--episodes", 8, "--json")[1])
    assert result["opponent"] == "foldnet"
    assert [sum(x["outcomes"].values()) for x in result["scores"].values()] == [8, 8]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fomad", "--out", "run"], "neither a file nor a shipped model"),
        (["pv_battery", "--out", "run"], "gradients cannot harden it"),
        (["fomads", "--out", "run", "--set", "round=1"], "rounds"),
        (["fomads", "--out", "run", "--set", "rounds=0"], "rounds"),
        (["fomads", "--out", "run", "--code", "none.py"], "No such file"),
        (["fomads", "--out", "."], "holds other files"),
        (["fomads", "--out", "notes.txt"], "cannot be used"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(cli, arguments, cause):
    Path("notes.txt").write_text("mine")
    code, _, error = cli("harden", *arguments)
    assert (code, cause in error) == (2, True), error
    assert [path.name for path in Path().iterdir()] == ["notes.txt"]
