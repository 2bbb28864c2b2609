"""`train` and `evaluate`, on simulated datasets and on users' tables."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pages import shown_text

from gridtwin.diagnosis import load_model
from gridtwin.diagnosis.data.labelled import read_labelled, with_training_rows

NAMES = ["healthy", "<b>F1</b>", "F2"]


def rows(count=90, seed=0):
    y = np.arange(count) * 3 // count
    values = np.random.default_rng(seed).normal(10 * y[:, None], 1, (count, 2)).round(3)
    return pd.DataFrame(values, columns=["ia", "ib"]).assign(still=1.0, kind=np.array(NAMES)[y])


def result_of(cli, *arguments):
    code, output, errors = cli(*arguments, "--json")
    assert code == 0, errors
    return json.loads(output)


def test_a_model_is_evaluated_on_fresh_runs_of_its_own_scenario(cli):
    attack = "{type: bias, sensor: ac, value_pu: 1.5}"
    Path("own.yaml").write_text(f"extends: hess_step\nattacks: [{attack}]")
    tidy = "--set", "world=false", "--set", "other_faults=false"
    made = result_of(cli, "dataset", "own.yaml", "-n", 150, "--set", "table=true", *tidy)
    assert (made["cases"], made["rows"], sum(made["splits"].values())) == (152, 608, 608)
    result_of(cli, "train", "own.dataset", "-m", "tree")
    found = result_of(cli, "evaluate", "own.model", "-n", 40, "-o", "a.html", "--sizes", "0.1")
    assert found["accuracy"]["clean"] > 0.85 > 0.8 > found["accuracy"]["attacked"]
    assert found["conditions"]["clean"]["scenarios"] == 40
    assert [point["scenarios"] for point in found["curves"]["size"]] == [9, 104]
    for heading in ("Confusion", "ROC", "Confidence", "t-SNE", "added noise", "less training data"):
        assert heading in Path("a.html").read_text(encoding="utf-8").partition("<body>")[2]
    text = shown_text("a.html")
    assert f"{found['accuracy']['clean']:.2%}" in text and "seed 0. Rows tested: 160 clean" in text
    assert "but the model takes" in cli("evaluate", "own.model", "--scenario", "four_inverters")[2]
    Path("own.yaml").rename("moved.yaml")
    assert "give --scenario" in cli("evaluate", "own.model")[2]


def test_a_table_trains_a_model_and_its_report_keeps_names_as_text(cli):
    rows().to_csv("real.csv", index=False)
    rows(30, 1)[["kind", "still", "ib", "ia"]].to_parquet("other.parquet")
    assert result_of(cli, "train", "real.csv", "-o", "a.html", "--sizes", "none")["accuracy"] == {
        "test": 1
    }
    assert "b\\u003eF1" not in (page := Path("a.html").read_text(encoding="utf-8"))
    assert "lt;b\\u0026gt;F1" in page
    found = result_of(cli, "evaluate", "real.model", "--data", "other.parquet")
    assert (found["accuracy"]["test"], found["conditions"]["test"]["rows"]) == (1, 30)
    assert "give --data" in cli("evaluate", "real.model")[2]


def test_further_tables_are_only_trained_on_and_bring_no_held_out_row(tmp_path):
    rows().to_csv(tmp_path / "real.csv", index=False)
    pd.concat([rows(), rows(300, 1)]).to_csv(tmp_path / "both.csv", index=False)
    real = read_labelled(tmp_path / "real.csv")
    joined = with_training_rows(real, read_labelled(tmp_path / "both.csv"))
    assert_array_equal(joined.split("test").x, real.split("test").x)
    assert len(joined.split("train")) == 2 * 63 + 300


def test_a_table_as_people_save_it_gives_the_clean_one(tmp_path):
    rows().to_csv(tmp_path / "clean.csv", index=False)
    messy = rows().assign(**{"Time (s)": np.arange(90) / 7, "No": np.arange(90) + 1})
    messy.loc[5, "kind"] = " Healthy"
    (tmp_path / "messy.csv").write_text("Bench 3\n\n" + messy.to_csv(sep=";", decimal=",") + "\n")
    clean, read = read_labelled(tmp_path / "clean.csv"), read_labelled(tmp_path / "messy.csv")
    assert read.spec == clean.spec
    pd.testing.assert_frame_equal(read.to_pandas(), clean.to_pandas())


def test_equal_rows_and_named_recordings_stay_in_one_split(tmp_path):
    pd.concat([rows()] * 3).to_csv(tmp_path / "thrice.csv", index=False)
    frame = read_labelled(tmp_path / "thrice.csv").to_pandas()
    assert (frame.groupby(["ia", "ib"])["split"].nunique() == 1).all()
    splits = ["train", "test"] * 45
    rows().assign(seed=[3, 4] * 45, split=splits).to_csv(tmp_path / "own.csv", index=False)
    assert read_labelled(tmp_path / "own.csv").rows["split"].tolist() == splits


@pytest.mark.parametrize("method", ["random_forest", "knn", "svm", "neural_network"])
def test_one_row_a_class_is_enough_to_train_on(cli, method):
    rows(3).to_csv("few.csv", index=False)
    assert "Too few rows" in cli("train", "few.csv", "-m", method)[1]
    assert load_model("few.model").predict(rows(3).iloc[:, :3]).tolist() == NAMES


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (rows().assign(ib=[1.5] * 89 + [None]), [], "t.csv:91: ib is '', not a number"),
        (rows().assign(kind=["a"] * 89 + [None]), [], "t.csv:91: kind is empty"),
        (rows().assign(ib=1e60), [], "t.csv:2: ib is too large"),
        (rows().assign(kind="a"), [], "one class"),
        (rows().assign(kind="a"), ["-m", "neural_network"], "one class"),
        (rows().assign(note="x"), [], "--label, from kind, note"),
        (rows(), ["--label", "knd"], "did you mean 'kind'"),
        (rows(3000), ["--label", "ia"], "classes are limited to 1,000"),
        (rows(), ["-m", "cnn"], "needs windows"),
        (rows(), ["-m", "forest"], "choose from random_forest"),
        (rows(), ["--set", "tres=3"], "did you mean 'trees'"),
        (rows(), ["-m", "neural_network", "--set", "device=abacus"], "cannot be used"),
        (rows(), ["-o", "t.csv"], "must end in .model, .html"),
        (rows(), ["--sizes", "2"], "between 0 and 1"),
        (rows(), ["absent.csv"], "absent.csv: no such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_and_writes_nothing(cli, table, arguments, message):
    table.to_csv("t.csv", index=False)
    code, _, errors = cli("train", "t.csv", *arguments)
    assert (code, message in errors) == (2, True), errors
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_tables_in_another_encoding_are_synthesised_trained_on_and_tested_on(cli, encoding):
    x = np.random.default_rng(0).normal(size=60) + np.tile([0, 20], 30)
    table = pd.DataFrame({"température": x, "label": ["sain", "défaut"] * 30})
    table.to_csv("real.csv", index=False, encoding=encoding)
    option = "--encoding", encoding
    assert (
        cli("synth", "real.csv", "-m", "mixture", "--all-rows", "-o", "more.csv", *option)[0] == 0
    )
    assert set(pd.read_csv("more.csv", encoding=encoding)["label"]) == {"sain", "défaut"}
    assert cli("train", "real.csv", "more.csv", "-m", "tree", *option)[0] == 0
    _, output, _ = cli("evaluate", "real.model", "--data", "real.csv", "--json", *option)
    result = json.loads(output)
    assert set(result["classes"]) == {"sain", "défaut"} and result["accuracy"] == {"test": 1}
