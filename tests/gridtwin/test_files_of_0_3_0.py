"""A file of each format, as the commands of release 0.3.0 wrote it, and what that release read.

`plant.yaml` made the recording and the HIL record, with seed 3.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import gridtwin
from gridtwin.agents import load_policy
from gridtwin.hardening.ledger import Ledger
from gridtwin.hil import HilRecord

INSTANT = {"sensors.pcc.sampling": "instant", "sensors.inv1.sampling": "instant"}


@pytest.fixture(autouse=True)
def _in_a_copy(cli):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "0.3.0", ".", dirs_exist_ok=True)


def test_the_recording_opens_and_its_scenario_still_gives_it():
    record = gridtwin.read_recording("run.parquet")
    assert record.to_pandas().shape == (41, 21)
    assert record.read("pcc.ia_a")[20] == approx(-2166.634746)
    assert record.read("pcc.ia_a", truth=True)[20] == approx(-2166.969597)
    run = gridtwin.simulate("plant.yaml", 3, INSTANT)
    assert run.read("pcc.ia_a") == approx(record.read("pcc.ia_a"), abs=25)  # of 2,200 A


def test_the_hil_record_opens_and_replays(cli):
    record = HilRecord("link.hil")
    assert record.to_pandas("received")["inv1.p_w"].tolist() == [50e3] * 10
    assert record.to_pandas("sent")["pcc.p_w"].iloc[[0, -1]].tolist() == approx(
        [-2654.18, 488037.85]
    )
    replay = "hil", "plant.yaml", "--replay", "link.hil", "--out", "again.csv"
    assert cli(*replay, "--set", "sensors.pcc.sampling=instant")[0] == 0
    assert gridtwin.read_recording("again.csv").duration_s == approx(0.02)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_the_dataset_opens_and_trains(cli):
    data = gridtwin.load_dataset("data.dataset")
    assert data.x.shape == (28, 3, 400) and data.x.sum(dtype=float) == approx(363_673_066.789)
    assert data.labels[[3, 4, -1]].tolist() == ["healthy", "inv1 a+", "inv4 c-"]
    assert cli("train", "data.dataset", "--method", "tree", "--out", "new.model")[0] == 0


@pytest.mark.parametrize(
    ("name", "proba"),
    [
        ("tree.model", [0.346571, 0.027226, 0.027226]),
        ("fomads.model", [0.039588, 0.039960, 0.039961]),
        ("hardening/hardened.model", [0.034352, 0.039392, 0.039413]),
    ],
)
def test_a_model_answers_as_it_did(name, proba):
    x = gridtwin.load_dataset("data.dataset").x
    assert gridtwin.load_model(name).predict_proba(x)[0, :3] == approx(proba, abs=1e-5)


def test_the_policy_acts_as_it_did_and_plays(cli):
    actions = load_policy("control.policy").predict(np.linspace(-1, 1, 18))[0]
    assert actions[:4] == approx([-0.010517, -0.013412, -0.005726, -0.018077], abs=1e-5)
    assert cli("agent", "evaluate", "control.policy", "--episodes", 1)[0] == 0


def test_the_training_goes_on_from_its_checkpoint(cli):
    settings = ("--set=lanes=2", "--set=rollout=8", "--set=layers=[4]")
    before = load_policy("control.policy").predict(np.ones(18))[0]
    assert cli("agent", "train", "control", "--steps", 48, *settings)[0] == 0
    assert load_policy("control.policy").predict(np.ones(18))[0] == approx(before)
    assert cli("agent", "train", "control", "--steps", 96, *settings)[0] == 0
    assert load_policy("control.policy").predict(np.ones(18))[0] != approx(before)


def test_the_hardening_run_keeps_its_scores_and_its_attacker():
    scores = Ledger(Path("hardening"), {"seed": 0}).once("model 0 against none", dict)
    assert scores["outcomes"]["unknown"] == 28
    attacker = load_policy("hardening/rounds/attacker-0.policy")
    assert attacker.predict(np.linspace(-1, 1, 75))[0][:4].tolist() == [2, 0, 2, 4]
