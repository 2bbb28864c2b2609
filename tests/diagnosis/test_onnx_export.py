"""Exported models give the same probabilities in ONNX Runtime."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pages import assert_holds

from gridtwin import InputError, load_model
from gridtwin.datasets import plan, simulate_dataset
from gridtwin.diagnosis import Dataset, train
from gridtwin.diagnosis.core.diagnoser import shipped_models
from gridtwin.diagnosis.core.graph import session_of
from gridtwin.diagnosis.export import made_up_rows, to_onnx


def waves(classes, noise=30):
    rng, y = np.random.default_rng(0), np.arange(90) % classes
    angles = rng.uniform(0, 7, (90, 1, 1)) + np.arange(40) * np.pi / 10 + [[0], [1]]
    x = 325 * np.sin(angles) + 20 * y[:, None, None] * np.sin(2 * angles)
    takes = {"channels": ["va_v", "vb_v"], "rate_hz": 1000, "window": 40}
    return Dataset.from_arrays(x + rng.normal(0, noise, x.shape), y.astype(str), **takes)


def test_the_command_writes_fomads_with_its_features_for_any_number_of_rows(cli):
    code, printed, _ = cli("export", "fomads", "--out", "fomads.html")
    assert code == 0
    assert_holds("fomads.html", printed)
    session, model = session_of(Path("fomads.onnx").read_bytes()), load_model("fomads")
    x = simulate_dataset(plan("four_inverters", cases=28, settings={"world": False})).x
    for rows in (x, x[:1]):
        assert session.run(None, {"x": rows})[0] == pytest.approx(
            model.predict_proba(rows), abs=1e-4
        )
    about = session.get_modelmeta().custom_metadata_map
    assert json.loads(about["classes"]) == list(model.spec.classes)


def assert_faithful(model, x):
    (found,) = session_of(to_onnx(model)).run(None, {"x": x})
    assert found == pytest.approx(model.predict_proba(x), abs=1e-4)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("method", ["tree", "random_forest", "svm", "knn", "xgboost"])
def test_a_classical_method_is_exported_with_the_statistics_of_its_windows(method, classes):
    data = waves(classes)
    model = train(
        data, method, settings={"trees": 5} if method in ("random_forest", "xgboost") else {}
    )
    assert_faithful(model, data.x)


def test_a_forest_that_splits_on_the_rounding_of_steady_waves_is_exported_exactly():
    data = waves(3, noise=0)
    data = replace(data, y=np.random.default_rng(0).permutation(data.y))
    assert_faithful(train(data, "random_forest", settings={"trees": 10}), data.x)


@pytest.mark.parametrize("detector", ["f2gan", "mahalanobis", "isolation_forest", "one_class_svm"])
def test_both_stages_are_exported_and_stop_the_same_rows(detector):
    rng, y = np.random.default_rng(0), np.arange(240) % 3
    x = (5 * np.eye(3)[y] + rng.normal(0, 0.3, (240, 3))).astype(np.float32)
    data = Dataset.from_arrays(x, np.array(["healthy", "a+", "a-"])[y], features=("a", "b", "c"))
    settings = {"detector": detector, "classifier": "tree", "gan": {"steps": 20}}
    model, x = train(data, "f2gan", settings=settings), x + rng.normal(0, 0.5, x.shape).astype("f4")
    assert 0.05 < np.mean(model.predict(x)[y > 0] == "forged") < 0.95
    assert_faithful(model, x)


@pytest.mark.parametrize("name", shipped_models())
def test_every_shipped_model_is_exported(name):
    model = load_model(name)
    x = made_up_rows(model, 8)
    assert_faithful(model, model.novelty["centre"][0] if model.spec.features else x)


def test_a_method_without_a_module_is_refused(monkeypatch):
    model = train(waves(2), "tree")
    monkeypatch.setattr(model, "as_module", lambda: None)
    with pytest.raises(InputError, match="tree cannot be exported"):
        to_onnx(model)
