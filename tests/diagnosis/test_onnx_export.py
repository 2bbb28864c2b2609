"""Exported models give the same probabilities in ONNX Runtime."""

import json
from pathlib import Path

import numpy as np
import pytest
from pages import assert_holds

from gridtwin import InputError, load_model
from gridtwin.datasets import plan, simulate_dataset
from gridtwin.diagnosis import Dataset, train
from gridtwin.diagnosis.core.graph import session_of
from gridtwin.diagnosis.export import to_onnx


def waves():
    rng, y = np.random.default_rng(0), np.arange(90) % 3
    angles = rng.uniform(0, 7, (90, 1, 1)) + np.arange(40) * np.pi / 10 + [[0], [1]]
    x = 325 * np.sin(angles) + 20 * y[:, None, None] * np.sin(2 * angles)
    takes = {"channels": ["va_v", "vb_v"], "rate_hz": 1000, "window": 40}
    return Dataset.from_arrays(x + rng.normal(0, 30, x.shape), y.astype(str), **takes)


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


def test_a_forest_is_exported_with_the_statistics_of_its_windows():
    data = waves()
    model = train(data, "random_forest", settings={"trees": 5, "depth": 3})
    (found,) = session_of(to_onnx(model)).run(None, {"x": data.x})
    assert found == pytest.approx(model.predict_proba(data.x), abs=1e-4)


def test_a_method_that_cannot_be_exported_is_refused():
    with pytest.raises(InputError, match="svm cannot be exported"):
        to_onnx(train(waves(), "svm"))
