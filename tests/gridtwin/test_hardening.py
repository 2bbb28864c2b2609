"""`gridtwin harden` at a size that only shows that its parts fit, and the model that it ships."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from pages import assert_holds

import gridtwin
from gridtwin.agents.search.masking import idle, learned, play
from gridtwin.diagnosis import train
from gridtwin.diagnosis.core.diagnoser import shipped_models
from gridtwin.diagnosis.export import TOLERANCE, differences, to_onnx
from gridtwin.envs.policies.policy import load_policy
from gridtwin.hardening import harden
from gridtwin.hardening.regressions import write_regressions
from gridtwin.hardening.run import _calmed, _digest, _worse
from gridtwin.hardening.streams import StreamRecipe

TINY = {"rounds": 1, "steps": 1, "epochs": 1, "cases": 72, "streams": 12, "episodes": 12}
OWN = """
from torch import nn
from gridtwin.diagnosis.neural import Standardise, TorchDiagnoser

class Mine(TorchDiagnoser):
    name = "mine"

    def build(self):
        return nn.Sequential(Standardise(3, 1), nn.Flatten(), nn.Linear(1200, 25))
"""
OLD_RUN = Path(__file__).parents[1] / "fixtures" / "version1.hardening"


@pytest.fixture(scope="module")
def recipe():
    return StreamRecipe.of(gridtwin.load_model("fomads").source)


@pytest.fixture(scope="module")
def streams(recipe):
    return recipe.streams(72, is_test=True)


def test_a_users_own_model_is_hardened_and_an_interrupted_run_ends_the_same(cli, monkeypatch):
    Path("mine.py").write_text(OWN)
    exec(OWN, {})
    cli("dataset", "four_inverters", "--cases", 84, "--out", "data")
    train(gridtwin.load_dataset("data"), "mine", settings={"epochs": 1}).save("mine.model")
    options = [f"--set={key}={value}" for key, value in (TINY | {"regressions": 0}).items()]
    command = "harden", "mine.model", "--code", "mine.py", "--out", "run", "--json", *options
    code, output, progress = cli(*command)
    result = json.loads(output)
    assert code == 0
    assert "Hardening, round 1 of 1: 0%" in progress
    assert set(result["attacker_win_rate"]) == {"scripted", "before", "after"}
    given, made = (gridtwin.load_model(x) for x in ("mine.model", "run/rounds/model-1.model"))
    weights = [x.state()["2.weight"] for x in (given, made.usual, made.fallback)]
    assert (weights[0] == weights[1]).all()
    assert (weights[0] != weights[2]).any()

    # As if it was killed while the model trained: what came before is not done again.
    Path("run/rounds/model-1.model").unlink()
    monkeypatch.setattr("gridtwin.hardening.run.judge", None)
    monkeypatch.setattr("gridtwin.hardening.run._worse", lambda *judgements: [])
    assert_holds("run/report.html", cli(*(word for word in command if word != "--json"))[1])
    again = gridtwin.load_model("run/hardened.model")
    assert (again.fallback.state()["2.weight"] == weights[2]).all()

    monkeypatch.setattr("gridtwin.hardening.run._worse", lambda *judgements: ["is denied more"])
    assert "worse: it is denied more" in cli(*(word for word in command if word != "--json"))[1]
    assert gridtwin.load_model("run/hardened.model").name == "mine"
    code, _, error = cli(*command, "--seed", 1)
    assert (code, "whose seed was 0, not 1" in error) == (2, True)


def test_a_stored_model_is_the_same_each_time_it_is_loaded_so_that_its_run_resumes():
    assert len({_digest(gridtwin.load_model("fomads")) for _ in range(3)}) == 1


def test_a_flag_that_rises_in_honest_episodes_gets_higher_thresholds():
    model = gridtwin.load_model("fomads_hardened")
    streams = StreamRecipe.of(model.source).streams(48, 0)
    model.flag_odds = model.framing_odds = 0.05
    before = play(model, streams, idle).score()["flagged"]
    assert before > 0.1 and play(_calmed(model, streams), streams, idle).score()["flagged"] == 0


def test_a_model_that_is_worse_in_either_way_or_with_no_attack_is_called_so():
    def judged(deceived=0.5, denied=0.5, **honest):
        honest = {"deceived": 0.0, "denied": 0.0, "flagged": 0.0} | honest
        return {"deceived": {"share": deceived}, "denied": {"share": denied}, "no_attack": honest}

    assert _worse(judged(), judged(0.1, 0.5, flagged=0.005)) == []
    assert _worse(judged(), judged(0.1, 0.51)) == ["is denied in 51.0% of episodes, up from 50.0%"]
    assert "is deceived in 51.0%" in _worse(judged(), judged(0.51, 0.1))[0]
    assert "raises its flag with no attack" in _worse(judged(), judged(0, 0, flagged=1))[0]


def test_a_run_of_the_last_release_is_set_aside_whole_and_judged_anew(tmp_path):
    folder = shutil.copytree(OLD_RUN, tmp_path / "run")
    result = harden(OLD_RUN / "hardened.model", folder, **TINY, regressions=0)
    assert len(result["rounds"]) == 2
    for path in (x for x in OLD_RUN.rglob("*") if x.is_file()):
        assert (folder / "version1" / path.relative_to(OLD_RUN)).read_bytes() == path.read_bytes()


def test_a_policy_of_the_last_release_still_plays(streams):
    attacker = learned(load_policy(OLD_RUN / "rounds" / "attacker-0.policy"))
    assert play("fomads", streams[:8], attacker).is_flagged.any()


def test_the_shipped_attacker_deceives_fomads_but_not_the_hardened_model(streams):
    attacker = learned(load_policy("masker"))
    before, after = (play(x, streams, attacker).score() for x in ("fomads", "fomads_hardened"))
    assert before["deceived"] > 0.95
    assert after["deceived"] < 0.03
    assert after["denied"] < 0.15
    honest = play("fomads_hardened", streams, idle).score()
    assert (honest["deceived"], honest["flagged"]) == (0, 0)
    assert honest["denied"] < 0.05


def test_the_hardened_model_names_a_fault_only_once_it_has_outlasted_a_burst():
    fault = {"type": "open_switch", "at_s": 0.2, "inverter": "inv1", "switches": ["a+"]}
    run = gridtwin.simulate("four_inverters", overrides={"events": [fault], "duration_s": 0.32})
    model = gridtwin.load_model("fomads_hardened")
    plain, guarded = (
        next(x for x in gridtwin.observe(run, each) if x.fault) for each in (model.usual, model)
    )
    assert plain.t_s < 0.255 < guarded.t_s < 0.3
    assert ("inv1" in guarded.places, guarded.under_attack) == (True, False)


@pytest.mark.parametrize(("for_s", "state"), [(0.04, "healthy"), (0.2, "unknown")])
def test_the_hardened_model_does_without_stale_samples_only_while_most_are_fresh(for_s, state):
    attack = {"type": "replay", "sensor": "pcc", "at_s": 0.3, "for_s": for_s, "delay_s": 0.1}
    changes = {"attacks": [attack], "duration_s": 0.3 + for_s}
    last = gridtwin.observe(
        gridtwin.simulate("four_inverters", overrides=changes), "fomads_hardened"
    )[-1]
    assert (last.state, last.under_attack) == (state, True)


def test_the_hardened_model_is_exported_with_its_guard(streams):
    model, rng = gridtwin.load_model("fomads_hardened"), np.random.default_rng(0)
    x = streams.x[:, 200:600, 6:9].transpose(0, 2, 1).copy()
    x[::2, 1, 100:140] += rng.uniform(0, 2e4, (len(x[::2]), 1))
    assert set(model.examine(x).alarm > 1) == {False, True}
    assert differences(model, to_onnx(model), x).max() < TOLERANCE


def test_regression_scenarios_pass_with_the_hardened_model_and_fail_with_the_old(
    cli, recipe, streams
):
    old, new = (Path(shutil.copy(shipped_models()[x], ".")) for x in ("fomads", "fomads_hardened"))
    played = play(old, streams[:16], learned(load_policy("masker")), keep=True)
    paths = write_regressions(recipe, streams, played, old, new, Path("a"), 2)
    assert len(paths) == 2
    assert cli("test", "a")[0] == 0
    shutil.copy(old, new)
    assert [cli("test", path)[0] for path in paths] == [1, 1]


def test_the_agent_commands_and_the_benchmark_search_for_attacks(cli):
    assert cli("agent", "train", "mask", "--opponent", "foldnet", "--steps", 100)[0] == 0
    evaluation = "agent", "evaluate", "mask.policy", "--episodes", 8, "--set", "share_pu=1"
    result = json.loads(cli(*evaluation, "--json")[1])
    assert (result["opponent"], sum(result["policy"]["outcomes"].values())) == ("foldnet", 8)
    assert result["unseeable"] == ["gain", "rotation", "ripple"]
    assert list(result["denied"]["attacks"]) == ["constant", "script", "program", "policy"]
    _, output, _ = cli("benchmark", "switches", "--shift", "none", "--runs", 8, "--attacks")
    assert "best policy to deceive" in output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fomad", "--out", "run"], "neither a file nor a shipped model"),
        (["pv_battery", "--out", "run"], "gradients cannot harden it"),
        (["fomads", "--out", "run", "--set", "round=1"], "rounds"),
        (["fomads", "--out", "run", "--set", "rounds=0"], "rounds"),
        (["fomads", "--out", "run", "--set", "share_pu=2"], "share_pu"),
        (["fomads", "--out", "run", "--set", "sensors=far"], "reads no sensor 'far'"),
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
