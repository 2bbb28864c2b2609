"""The diagnosers' interface, their files, the baselines and the scores."""

import io
import json
import pickle
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import skops.io
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.preprocessing import FunctionTransformer

from gridtwin import InputError
from gridtwin.datasets import plan, simulate_dataset
from gridtwin.datasets.evaluation import measure
from gridtwin.diagnosis import Dataset, Spec, load_model, train
from gridtwin.diagnosis.baselines import METHODS
from gridtwin.diagnosis.baselines.summaries import summary_names, summary_of
from gridtwin.diagnosis.core.metrics import (
    best_temperature,
    confusion_of,
    score,
    scores_of,
    wilson_interval,
)

FIXTURES = Path(__file__).parents[1] / "fixtures"
QUICK = {"random_forest": {"trees": 10}, "xgboost": {"trees": 10}}
QUICK |= {name: {"epochs": 8, "batch_size": 16} for name in ("neural_network", "cnn", "bilstm")}
QUICK["harmonic_network"] = QUICK["cnn"]


def waves(count=150):
    """Return 325 V at any phase: plain, with an offset, or with a second harmonic."""
    rng, y = np.random.default_rng(0), np.arange(count) % 3
    angles = rng.uniform(0, 7, (count, 1)) + np.arange(40) * np.pi / 10
    x = 325 * np.sin(angles) + 90 * (y == 1)[:, None] + 150 * (y == 2)[:, None] * np.sin(2 * angles)
    x += rng.normal(0, 3, x.shape)
    labels = np.array(["healthy", "offset", "harmonic"])[y]
    return Dataset.from_arrays(x[:, None], labels, channels=["va_v"], rate_hz=1000, window=40)


@pytest.fixture(scope="module")
def tree():
    return train(waves(), "tree")


@pytest.mark.parametrize("method", METHODS)
def test_a_baseline_learns_and_its_file_gives_the_same_answers(method, tmp_path):
    data = waves()
    model, test = train(data, method, settings=QUICK.get(method)), data.split("test")
    assert (model.predict(test.x) == test.labels).mean() > 0.9
    model.save(tmp_path / "a.model")
    loaded = load_model(tmp_path / "a.model")
    assert_allclose(proba := loaded.predict_proba(test.x), model.predict_proba(test.x), atol=2e-5)
    assert_allclose(proba.sum(axis=1), 1)
    assert_allclose(loaded.predict_proba(test.x[:1]), proba[:1], atol=1e-4)
    assert loaded.predict_proba(test.x[:0]).shape == (0, 3)


def test_shuffled_labels_give_chance():
    settings = {"sensors": "ac", "window_s": 0.02, "world": False, "other_faults": False}
    data = simulate_dataset(plan("hess_step", cases=400, settings=settings))
    data = data[data.y > 0]
    shuffled = replace(data, y=np.random.default_rng(0).permutation(data.y))
    real, chance = (
        measure(train(x, "random_forest", settings={"trees": 10}), x.split("test"))["accuracy"]
        for x in (data, shuffled)
    )
    assert real > 0.9
    assert abs(chance - 1 / 6) < 0.08


def test_a_seed_fixes_training_and_leaves_torchs_own_stream_alone():
    state, data = torch.get_rng_state(), waves(30)
    runs = [train(data, "cnn", seed, settings={"epochs": 1}).logits(data.x) for seed in (1, 1, 2)]
    assert_array_equal(runs[0], runs[1])
    assert not np.allclose(runs[0], runs[2])
    assert torch.equal(torch.get_rng_state(), state)


def test_nothing_is_learnt_from_the_test_split():
    data = waves(60)
    spoilt = data.changed(data.x + 1e3 * (data.rows["split"] == "test").to_numpy()[:, None, None])
    first, second = (train(x, settings={"epochs": 1}) for x in (data, spoilt))
    assert_array_equal(first.predict_proba(data.x), second.predict_proba(data.x))


@pytest.mark.parametrize("method", ["neural_network", "cnn", "bilstm"])
def test_gradients_reach_the_raw_signals(method):
    data = waves(30)
    model = train(data, method, settings={"epochs": 1, "optimiser": "muon"})
    x = torch.tensor(data.x[:2], requires_grad=True)
    model.module(x)[:, 0].sum().backward()
    assert x.grad.isfinite().all() and x.grad.abs().sum() > 0


def test_window_statistics_match_a_known_wave():
    spec = Spec(classes=["x"], channels=["va_v", "ia_a"], rate_hz=2000, window=80)
    angles = 1.0 + np.arange(80) * np.pi / 20
    x = np.array([[np.cos(angles), 5 * (np.arange(80) >= 40) + 3 * np.cos(2 * angles + 0.5)]])
    found = dict(zip(summary_names(spec), summary_of(x.astype("f4"), spec)[0], strict=True))
    names = "mean2-1.ia_a", "h22.ia_a", "h2sin2.ia_a", "h12.ia_a", "std1.va_v"
    assert_allclose([found[k] for k in names], [5, 3, 3 * np.sin(0.5), 0, 0.5**0.5], atol=1e-5)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((2, 1, 41)), r"has shape \(2, 1, 41\), but the model takes \(rows, 1, 40\)"),
        (np.zeros((1, 40)), "has shape"),
        (np.full((1, 1, 40), np.nan), "row 0 of the data has no finite value of va_v"),
        ("text", "array of numbers"),
    ],
)
def test_data_that_does_not_fit_is_refused(tree, x, message):
    with pytest.raises(InputError, match=message):
        tree.predict_proba(x)


@pytest.mark.parametrize("change", [{"rate_hz": 2000}, {"channels": ("vb_v",)}, {"f_hz": 60}])
def test_a_dataset_of_the_same_shape_but_other_signals_is_refused(tree, change):
    data = waves(9)
    with pytest.raises(InputError, match="but the model takes"):
        measure(tree, replace(data, spec=data.spec.model_copy(update=change)))


class Planted:
    def __reduce__(self):
        return Path.touch, (Path("planted"),)


def torch_file():
    torch.save(Planted(), buffer := io.BytesIO())
    return buffer.getvalue()


def changed_model(changes):
    with ZipFile(FIXTURES / "version1.model") as old, ZipFile(buffer := io.BytesIO(), "w") as new:
        parts = {name: old.read(name) for name in old.namelist()}
        header = json.loads(parts["model.json"]) | changes.pop("header", {})
        for name, content in (parts | {"model.json": json.dumps(header)} | changes).items():
            new.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps(Planted()), "pickles and torch files are never loaded"),
        (torch_file(), "pickles and torch files are never loaded"),
        (changed_model({"x.pkl": pickle.dumps(Planted())}), "no part of a model"),
        (changed_model({"x.skops": pickle.dumps(Planted())}), "never loaded"),
        (changed_model({"x.skops": skops.io.dumps(FunctionTransformer(print))}), "could run code"),
        (changed_model({"x.skops": changed_model({})}), "damaged"),
        (changed_model({"header": {"version": 3}}), "has version 3.*upgrade gridtwin"),
        (changed_model({"header": {"method": "os:system"}}), "no method is named"),
        (changed_model({"header": {"settings": {"width": 5}}}), "parts do not fit"),
        (changed_model({"header": {"temperature": 0}}), "header is damaged"),
        (changed_model({})[:-30], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_sound_model_is_refused(content, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bad.model").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.model: .*{message}"):
        load_model("bad.model")
    assert not Path("planted").exists()


def test_a_model_of_version_1_still_answers():
    data = waves(30)
    assert_array_equal(load_model(FIXTURES / "version1.model").predict(data.x), data.labels)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=30))
def test_scores_match_scikit_learn(pairs):
    y, said = np.array(pairs).T
    found = scores_of(confusion_of(y, said, 5))
    macro = metrics.precision_recall_fscore_support(y, said, average="macro", zero_division=0)[:3]
    kappa = metrics.cohen_kappa_score(y, said) if len({*y, *said}) > 1 else 0
    expected = [metrics.accuracy_score(y, said), *macro, kappa, metrics.matthews_corrcoef(y, said)]
    names = "accuracy", "precision", "recall", "macro_f1", "kappa", "mcc"
    assert_allclose([found[name] for name in names], expected, atol=1e-6)


@given(st.integers(0, 50))
def test_the_interval_is_wilsons(hits):
    assert_allclose(
        wilson_interval(hits / 50, 50),
        binomtest(hits, 50).proportion_ci(method="wilson"),
        atol=1e-6,
    )


def test_copies_of_a_scenario_do_not_narrow_the_intervals():
    y, said = np.random.default_rng(0).integers(2, size=(2, 60))
    once = score(y, np.eye(2)[said])["interval"]
    copied = score(y.repeat(9), np.eye(2)[said.repeat(9)], np.arange(60).repeat(9))["interval"]
    assert_allclose(list(copied.values()), list(once.values()))


def test_the_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (4000, 4))
    y = rng.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)
    assert best_temperature(3 * logits, y) == pytest.approx(3, rel=0.06)
