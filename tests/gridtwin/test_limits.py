"""Damaged models and oversized input are refused, and shortages end in a message."""

import errno
import shlex
import struct
import subprocess
import sys
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import gymnasium
import numpy as np
import pytest
import skops.io
from numba.core.caching import IndexDataCacheFile
from sklearn.ensemble import IsolationForest
from sklearn.svm import OneClassSVM

import gridtwin.envs
from gridtwin import InputError
from gridtwin.diagnosis.core.diagnoser import load_model, train
from gridtwin.diagnosis.core.estimators import load_estimator
from gridtwin.diagnosis.data.dataset import Dataset
from gridtwin.suite.cases import Case
from gridtwin.twin.simd.jit import compiled

X = np.random.default_rng(0).random((200, 3))
Y = np.array(list("abc"))[(3 * X[:, 0]).astype(int)]


def spoil(tree, field, value):
    state = tree.__getstate__()
    state["nodes"] = state["nodes"].copy()
    state["nodes"][field][0] = value
    tree.__setstate__(state)


@pytest.mark.parametrize(
    ("method", "damage"),
    [
        ("tree", lambda x: spoil(x.tree_, "left_child", 10**9)),
        ("tree", lambda x: spoil(x.tree_, "right_child", 0)),
        ("random_forest", lambda x: spoil(x.estimators_[5].tree_, "feature", 10**9)),
        ("svm", lambda x: setattr(x[-1], "_intercept_", np.zeros(1))),
        ("knn", lambda x: x[-1]._y.fill(10**9)),
    ],
)
def test_an_estimator_with_a_bad_index_is_refused(tmp_path, method, damage):
    model = train(Dataset.from_arrays(X, Y, features=list("xyz")), method)
    model.save(path := tmp_path / "a.model")
    load_model(path)
    damage(model.fitted)
    model.save(path)
    with pytest.raises(InputError, match="damaged"):
        load_model(path)


@pytest.mark.parametrize("kind", [IsolationForest, OneClassSVM])
def test_other_sound_estimators_load(kind):
    fitted = kind().fit(X)
    assert (load_estimator(skops.io.dumps(fitted)).predict(X) == fitted.predict(X)).all()


@pytest.mark.parametrize("labels", [Y, np.where(Y == "a", "a", "b")])
def test_boosted_trees_with_a_bad_child_are_refused(tmp_path, labels):
    model = train(Dataset.from_arrays(X, labels, features=list("xyz")), "xgboost")
    model.save(path := tmp_path / "a.model")
    load_model(path)
    state = model.state()
    content = bytearray(state["trees"])
    struct.pack_into(">i", content, content.index(b"left_children") + 26, 10**9)
    model.state = lambda: state | {"trees": np.frombuffer(content, np.uint8)}
    model.save(path)
    with pytest.raises(InputError, match="damaged"):
        load_model(path)


def test_a_model_that_unpacks_out_of_proportion_is_refused(tmp_path):
    with ZipFile(path := tmp_path / "a.model", "w", ZIP_DEFLATED) as archive:
        archive.writestr("model.json", bytes(60_000_000))
    with pytest.raises(InputError, match="unpacks to more"):
        load_model(path)


def test_a_matrix_and_its_seeds_are_limited_together(cli):
    Path("a.yaml").write_text(
        f"extends: islanding\nseeds: 100000\nmatrix: {{duration_s: {list(range(2, 50))}}}\n"
    )
    assert "4,800,000 runs" in cli("test", "a.yaml")[1]


def test_a_test_without_expectations_is_blamed_itself(cli):
    Path("a.yaml").write_text("extends: open_switch\n")
    assert "  a.yaml: expect" in cli("test", "a.yaml")[1]


def test_an_unknown_key_is_told_every_valid_one(cli):
    errors = cli("run", "islanding", "--set", "zzz=1")[2]
    assert all(key in errors for key in ("network", "sensors", "expect", "observers"))


def test_a_name_like_an_option_keeps_its_folder():
    assert Case(Path("./-a.yaml")).command(0) == "gridtwin run ./-a.yaml --seed 0"


def test_code_that_cannot_be_cached_still_runs(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_save_data", full)
    assert compiled(lambda x: x + 1)(1) == 2


def test_a_vector_cuts_episodes_short_and_answers_for_each_lane():
    assert gridtwin.envs.TASKS
    env = gymnasium.make_vec("gridtwin/Control-v0", 2, max_episode_steps=3)
    env.reset(seed=0)
    cuts = [env.step(np.array(env.call("scripted_action")))[3].all() for _ in range(7)]
    assert cuts == [False, False, True, False, False, False, True]
    env.set_attr("tag", ["a", "b"])
    assert env.get_attr("tag") == ("a", "b")
    assert env.get_attr("action_space") == (env.single_action_space,) * 2
    assert [run.seed for run in env.call("recording")] == env.core.seeds


def test_too_low_a_memory_limit_is_refused_at_once():
    command = f"ulimit -v 400000; exec {shlex.quote(sys.executable)} -m gridtwin run islanding"
    done = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "ulimit -v" in done.stderr) == (2, True)
