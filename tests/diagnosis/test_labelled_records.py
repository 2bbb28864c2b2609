"""Training on folders of labelled records."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from instrument_files import save_mat
from typer.testing import CliRunner

from gridtwin import InputError
from gridtwin.cli import app
from gridtwin.cli.handlers.labelled_data import read_for_training
from gridtwin.diagnosis.data.records import RecordOptions


def write(path, is_faulty=False, mark=0.0, rate_hz=1200, onset_s=0.0, **columns):
    """Save three currents at 60 Hz. `mark` is an offset on phase c, by which a test knows them."""
    t_s = np.arange(rate_hz // 2) / rate_hz
    x = 10 * np.cos(120 * np.pi * t_s[:, None] - np.arange(3) * 2 * np.pi / 3 + mark)
    x += np.random.default_rng(int(100 * mark) + is_faulty).normal(0, 0.05, x.shape)
    x[:, 0] = np.where(is_faulty & (t_s >= onset_s), x[:, 0].clip(max=0), x[:, 0])
    x[:, 2] = mark + x[:, 2] / 100
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".mat":
        return save_mat(path, {"tout": t_s, "Iabc": x})
    table = pd.DataFrame(x, columns=["Ia", "Ib", "Ic"]).assign(t_s=t_s, **columns)
    table.to_csv(path, index=False)
    return path


def read(*paths, **options):
    return read_for_training(list(paths), RecordOptions(**options))


def is_open(data):
    return data.x[:, 0, -20:].max(axis=1) < 1


@pytest.mark.parametrize("form", ["{}/run{}.csv", "{}_{:02}.mat"])
def test_no_record_is_in_two_splits(tmp_path, form):
    for k in range(10):
        path = write(tmp_path / form.format("a+" if k % 2 else "Healthy", k), k % 2, k)
        shutil.copy(path, path.with_stem(f"{path.stem}9"))
    (tmp_path / "README.md").write_text("Bench 2")
    data, notes = read(tmp_path)
    assert data.spec.classes == ("healthy", "a+")
    assert (data.spec.f_hz, data.spec.rate_hz, data.spec.window) == (60, 1200, 40)
    assert np.array_equal(is_open(data), data.y == 1)
    splits = data.rows["split"].groupby(data.x[:, 2, 0].round()).agg(set)
    assert list(map(len, splits)) == [1] * 10
    assert set(data.split("test").labels) == {"healthy", "a+"}
    assert "README.md" in " ".join(notes)


def test_a_classs_only_record_is_split_in_time(tmp_path):
    for name, sign in (("healthy", 1), ("fault_1", -1)):
        columns = {"t_s": np.arange(2000) / 1000, "Ia": sign * np.arange(2000), "Ib": sign}
        pd.DataFrame(columns).to_csv(tmp_path / f"{name}.csv", index=False)
    data, notes = read(*tmp_path.iterdir())
    assert data.spec.classes == ("healthy", "fault_1")
    assert data.spec.channels == ("ia_a",)
    assert abs(data.split("train").x).max() < 1400
    assert abs(data.split("test").x).min() >= 1600
    assert "last fifth" in notes[0]


def test_a_column_or_a_list_says_when_the_fault_starts(tmp_path):
    for k in range(3):
        labels = np.where(np.arange(600) < 300, "healthy", "a+")
        write(tmp_path / f"run{k}.csv", True, k, onset_s=0.25, label=labels)
    data = read(tmp_path)[0]
    assert np.array_equal(is_open(data), data.labels == "a+")
    rows = [f"run{k}.csv;healthy;;0,24\nrun{k}.csv;open;0,25;\n" for k in range(3)]
    (tmp_path / "labels.csv").write_text("File;Class;start_s;end_s\n" + "".join(rows))
    data = read(tmp_path)[0]
    assert np.array_equal(is_open(data), data.labels == "open")
    assert data.rows["split"].groupby(data.x[:, 2, 0].round()).nunique().max() == 1
    (tmp_path / "labels.csv").write_text("file,label\nrun0.csv,healthy\nrun7.csv,open\n")
    with pytest.raises(InputError, match=r"labels\.csv:3: there is no file 'run7\.csv'"):
        read(tmp_path)


def test_folders_may_name_the_splits_or_be_the_classes(tmp_path):
    for k, name in enumerate(["train/healthy", "train/a+", "test/healthy", "test/a+"]):
        write(tmp_path / name / "run.csv", k % 2, k, rate_hz=1200 * (1 + k))
    data = read(tmp_path)[0]
    assert set(data.split("test").x[:, 2].round().ravel()) == {2, 3}
    assert np.array_equal(is_open(data), data.labels == "a+")
    assert read(*(tmp_path / "test").iterdir())[0].spec.classes == ("healthy", "a+")


def test_files_without_times_are_rows_of_features(tmp_path):
    for k, name in enumerate(("healthy", "worn")):
        x = np.random.default_rng(k).normal(k, 1, (50, 2))
        table = pd.DataFrame(x, columns=["heat", "noise"]).assign(fault_code=k)
        table.to_csv(tmp_path / f"{name}.csv")
    data = read(tmp_path)[0]
    assert data.spec.features == ("heat", "noise")
    assert data.rows["split"].value_counts().to_dict() == {
        "train": 70,
        "test": 20,
        "validation": 10,
    }


def test_times_under_an_unknown_heading_are_asked_about(tmp_path):
    for k, name in enumerate(("healthy", "a+")):
        path = write(tmp_path / f"{name}.csv", k)
        path.write_text(path.read_text().replace("t_s", "4-Time"))
    with pytest.raises(InputError, match="--channels 't_s=4-Time'"):
        read(tmp_path)
    assert read(tmp_path, channels="t_s=4-Time")[0].spec.window == 40
    assert read(tmp_path, ignore=["4-Time"])[0].spec.features == ("Ia", "Ib", "Ic")


def test_a_model_of_records_diagnoses_a_new_one(tmp_path, monkeypatch):
    def run(*words):
        result = CliRunner().invoke(app, [*words, "--json"])
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    monkeypatch.chdir(tmp_path)
    for k in range(8):
        write(tmp_path / "records" / ("a+" if k % 2 else "healthy") / f"{k}.mat", k % 2, k / 100)
    assert run("train", "records", "--method", "knn")["accuracy"] == {"test": 1}
    write(tmp_path / "more" / "a+.csv", True, 0.03, rate_hz=2400)
    assert run("evaluate", "records.model", "--data", "more")["accuracy"] == {"test": 1}
    write(tmp_path / "new.mat", True, 0.03, onset_s=0.25)
    verdicts = run("diagnose", "new.mat", "--model", "records.model")["verdicts"]
    assert verdicts[0]["state"] == "healthy"
    assert verdicts[-1]["switches"] == ["a+"]
    assert 0.25 < verdicts[-1]["t_s"] < 0.32
