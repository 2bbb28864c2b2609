"""Verdicts that name every place that a fault may be in."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import gridtwin
from gridtwin import InputError, Observer, observe
from gridtwin.diagnosis.core.places import MISS_RATE, kinds_of, least_share

CLASSES = ["healthy", "inv1 a+", "inv2 a+", "inv3 a+", "inv1 b+"]
TAKES = {"classes": CLASSES, "channels": ["ia_a", "ib_a", "ic_a"], "window": 40}
FAULT = {"type": "open_switch", "at_s": 0.1, "inverter": "inv3", "switches": ["b-"]}
EQUAL = {f"inverters.inv{k}.rating_va": 90e3 for k in range(1, 5)}


@pytest.fixture(scope="module")
def run():
    return gridtwin.simulate("four_inverters", overrides={"duration_s": 0.3})


def told(run, *rows):
    """Return the verdicts that these answers, one for each look, lead to."""

    class Script:
        least_share = 0.02

        def predict_proba(self, x):
            return np.array([*rows, *[rows[-1]] * len(x)], float)[: len(x)]

    return observe(run, Observer(Script(), **TAKES))


def test_classes_that_differ_only_in_place_are_one_kind():
    classes = ["healthy", "x a+", "y a+", "y a-", "a+", "x ag", "bus 4 ag", "grid_sag"]
    assert kinds_of(classes).tolist() == [0, 1, 1, 3, 4, 5, 5, 7]


def test_the_sets_miss_as_few_as_promised_though_the_model_is_overconfident():
    rng, places = np.random.default_rng(0), CLASSES[1:4]
    honest = rng.dirichlet([0.3] * 3, 40_000)
    y, proba = rng.multinomial(1, honest).argmax(axis=1), honest**3
    proba /= proba.sum(axis=1, keepdims=True)
    least = least_share(places, proba[:20_000], y[:20_000])
    missed = proba[np.arange(len(y)), y][20_000:] < least
    assert missed.mean() == pytest.approx(MISS_RATE, rel=0.4)


def test_a_sure_kind_is_named_with_its_places_which_narrow_and_widen_again(run):
    torn, sure, other = [0, 0.6, 0.01, 0.39, 0], [0, 1, 0, 0, 0], [0, 0.5, 0.5, 0, 0]
    found = told(run, torn, torn, sure, torn, sure, sure, other)
    assert [x.fault for x in found] == ["inv1|inv3 a+", "inv1 a+", "inv1|inv2 a+"]
    assert (found[0].place, found[0].places) == ("inv1|inv3", ["inv1", "inv3"])
    assert found[0].confidence == pytest.approx(0.99)


def test_a_fault_of_no_sure_kind_is_unknown(run):
    assert [x.name for x in told(run, [0, 0.5, 0, 0, 0.5])] == ["unknown"]


def test_a_stated_gain_tolerance_names_every_place_that_some_gain_would(run):
    size = np.abs(run.read("pcc.ia_a")).max()

    def by_size(x):
        place = 1 + np.digitize(np.abs(x).max(axis=(1, 2)) / size, [0.87, 1.5])
        return np.eye(len(CLASSES))[place]

    by_size.least_share = 0.02
    for tolerance, place in ((0, "inv2"), (0.2, "inv1|inv2")):
        (verdict,) = observe(run, Observer(by_size, gain_tolerance_pu=tolerance, **TAKES))
        assert verdict.place == place


def test_data_that_keeps_failing_does_not_flip_the_verdict():
    holds = [
        {"type": "replacement", "sensor": "pcc", "at_s": k / 4, "for_s": 0.02} for k in range(1, 8)
    ]
    run = gridtwin.simulate("four_inverters", overrides={"duration_s": 3.2, "attacks": holds})
    found = observe(run, Observer(lambda x: np.eye(5)[[0] * len(x)], **TAKES))
    assert [(x.state, x.under_attack) for x in found if 0.5 < x.t_s < 2.7] == [("unknown", True)]
    assert (found[-1].state, found[-1].under_attack) == ("healthy", False)


def test_health_names_the_idle_inverters_in_which_no_fault_could_show():
    stop = {"type": "setpoint", "at_s": 0.1, "for_s": 0.1, "inverter": "inv1", "p_w": 5e3}
    overrides = {"duration_s": 0.3, "inverters.inv3.p_w": 0, "events": [stop]}
    found = told(gridtwin.simulate("four_inverters", overrides=overrides), [1, 0, 0, 0, 0])
    assert [x.idle for x in found] == [("inv3",), ("inv1", "inv3"), ("inv3",)]
    assert str(found[0]).endswith("no open switch could show in the idle inv3")


def test_a_model_refuses_a_plant_that_lacks_its_places(cli):
    run = gridtwin.simulate("short_circuits")
    with pytest.raises(InputError, match=r"another plant: .* inv4, which this one lacks"):
        observe(run, Observer("fomads", sensor=run.sensors[0]))
    cli("run", "short_circuits", "--out", "other.parquet")
    code, _, errors = cli("diagnose", "other.parquet", "-m", "fomads")
    assert code == 2 and "another plant" in errors


def test_stored_files_hold_no_whole_path_and_move_with_their_folder(cli):
    Path("old").mkdir()
    Path("old/plant.yaml").write_text(
        "extends: switches\nstep_s: 100e-6\nsensors: [{name: bench, rate_hz: 1000}]"
    )
    assert (
        cli("dataset", "old/plant.yaml", "-n", 1, "--set", "world=false", "-o", "old/data")[0] == 0
    )
    assert cli("train", "old/data", "-m", "tree", "-o", "old/tree.model")[0] == 0
    shutil.move("old", "new")
    assert (
        json.loads(Path("new/data/dataset.json").read_text())["source"]["scenario"]
        == "../plant.yaml"
    )
    assert gridtwin.load_model("new/tree.model").source.scenario == str(
        Path("new/plant.yaml").resolve()
    )
    assert cli("evaluate", "new/tree.model", "-n", 1)[0] == 0
