"""The generators, the measures of their rows, and `gridtwin synth`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pages import shown_text
from scipy.stats import norm

from gridtwin import InputError
from gridtwin.diagnosis import load_dataset
from gridtwin.diagnosis.synthesis import GENERATORS, Synthesiser, assessment
from gridtwin.diagnosis.synthesis.fidelity import fidelity

QUICK = ("--set", "steps=5", "--per-class", 40)


@pytest.fixture(autouse=True)
def _brief_network(monkeypatch):
    monkeypatch.setattr(assessment, "_NETWORK_STEPS", 40)


def arcs(counts, seed=0):
    """Each class is a thin arc of its own radius, which no single Gaussian fits."""
    rng, y = np.random.default_rng(seed), np.repeat(np.arange(len(counts)), counts)
    angle, radius = rng.uniform(0, 3, len(y)), 10 + 5 * y + rng.normal(0, 0.2, len(y))
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), y


def frame(rows=60):
    x, y = arcs([rows, rows // 2])
    columns = {"u_v": x[:, 0].round(3), "fault": np.array(["a+", "b-"])[y], "i_a": x[:, 1].round(3)}
    return pd.DataFrame(columns | {"taps": np.arange(len(y)) % 7 + y, "f_hz": 49.9})


@pytest.mark.parametrize("method", GENERATORS)
def test_rows_belong_to_their_class_however_rare_and_are_not_copies(method):
    x, y = arcs([400, 400, 20])
    rows, labels = Synthesiser(method, steps=60, width=32).fit(x, y).sample(400)
    is_own = np.round((np.hypot(*rows.T) - 10) / 5) == labels
    assert is_own[labels < 2].mean() > 0.99
    assert np.mean(np.hypot(*rows[labels == 2].T) > 12.5) > 0.8
    found = fidelity(rows[labels < 2], arcs([400, 400], seed=1)[0], x)
    assert found["fidelity"]["ks"] < 0.08 and 0.8 < found["copying"]["distance_ratio"] < 1.6


@pytest.mark.parametrize("method", ["f2gan", "tvae"])
def test_in_the_papers_scaling_the_network_itself_learns_the_classes(method):
    x = np.repeat([[0, 8], [8, 0]], 100, axis=0) + np.random.default_rng(0).normal(size=(200, 2))
    generator = Synthesiser(method, space="range", steps=300, width=32, batch=64, generator_rate=1)
    rows, labels = generator.fit(x, np.repeat(["p", "q"], 100)).sample(200)
    assert rows[labels == "p"].mean(0) == pytest.approx([0, 8], abs=0.7)
    assert rows[labels == "q"].std(0) == pytest.approx([1, 1], abs=0.6)


@settings(max_examples=15)
@given(
    st.lists(st.integers(1, 70), min_size=1, max_size=3),
    st.integers(1, 4),
    st.sampled_from([1e-9, 1, 1e12]),
    st.sampled_from(["f2gan", "mixture"]),
)
def test_any_table_keeps_its_bounds_whole_numbers_and_constants(counts, columns, scale, method):
    rng, y = np.random.default_rng(0), np.repeat(np.arange(len(counts) + 1), [2, *counts])
    x = np.column_stack(
        [scale * rng.lognormal(size=(len(y), columns)), rng.integers(3, size=len(y)), 0 * y + 0.1]
    )
    rows, labels = Synthesiser(method, steps=2, width=8).fit(x, y).sample(30)
    assert np.bincount(labels).tolist() == [30] * (len(counts) + 1)
    assert (x.min(0) <= rows).all() and (rows <= x.max(0)).all()
    assert set(rows[:, -2]) <= {0, 1, 2} and set(rows[:, -1]) == {0.1}


def test_a_seed_fixes_the_rows_and_classes_can_be_asked_for_by_name():
    x, y = arcs([50, 50])
    first, second = (Synthesiser(steps=5).fit(x, np.array(["p", "q"])[y], seed=3) for _ in "12")
    rows, labels = first.sample({"q": 7}, seed=1)
    assert labels.tolist() == ["q"] * 7
    assert (rows == second.sample({"q": 7}, seed=1)[0]).all()
    assert (rows != first.sample({"q": 7}, seed=2)[0]).any()
    with pytest.raises(InputError, match="no class is named 'r'"):
        first.sample({"r": 1})


def test_the_measures_match_closed_forms_and_expose_copies():
    training, unseen, fresh = np.random.default_rng(0).normal(size=(3, 4000, 2))
    shifted = fidelity(fresh + 1, unseen, training)["fidelity"]
    assert shifted["wasserstein"] == pytest.approx(1, abs=0.05)
    assert shifted["ks"] == pytest.approx(2 * norm.cdf(0.5) - 1, abs=0.03)
    assert shifted["mmd"] == pytest.approx(1 - np.exp(-0.25), abs=0.03)
    honest, copied = (fidelity(x, unseen, training)["copying"] for x in (fresh, training + 1e-4))
    assert honest["distance_ratio"] == pytest.approx(1, abs=0.1)
    assert honest["too_close"] == pytest.approx(0.05, abs=0.02)
    assert copied["distance_ratio"] < 0.01 and copied["too_close"] == 1


def test_synth_keeps_the_columns_and_reports_on_held_out_rows(cli):
    real = frame().replace("b-", '<b>, "b"-').assign(id=range(90))
    real.to_csv("t.csv", index=False)
    code, output, _ = cli("synth", "t.csv", "--label", "fault", *QUICK, "-o", "s.csv", "--json")
    result, made = json.loads(output), pd.read_csv("s.csv")
    assert code == 0 and (result["fitted_rows"], result["held_out_rows"]) == (72, 18)
    assert made.dtypes.drop("id").equals(real.dtypes.drop("id")) and list(made) == list(real)
    assert made["fault"].value_counts().to_dict() == {"a+": 40, '<b>, "b"-': 40}
    assert result["tstr"]["svm"]["accuracy"] > 0.8 and "'id'" in result["notes"][0]
    assert Path("s.report.html").read_text(encoding="utf-8").count("<figure>") == 4
    text = shown_text("s.report.html")
    assert all(x in text for x in (f"{result['fidelity']['ks']:.4f}", result["notes"][0], "seed 0"))


def test_held_out_rows_never_reach_the_generator(cli):
    real = frame().assign(seed=range(90), split=["train", "train", "test"] * 30)
    real.loc[real["split"] == "test", "u_v"] += 1000
    real.to_csv("t.csv", index=False)
    assert cli("synth", "t.csv", *QUICK, "-o", "s.parquet")[0] == 0
    assert pd.read_parquet("s.parquet")["u_v"].max() < 20


def test_a_table_as_a_spreadsheet_saves_it_gives_the_clean_result(cli):
    frame().to_csv("clean.csv", index=False)
    lines = frame().to_csv(index=False, sep=";", decimal=",").splitlines()
    Path("saved.csv").write_text("\r\n".join(["Bench 2", "", *lines[:9], ";;;;", *lines[9:], ""]))
    for name in ("clean", "saved"):
        assert cli("synth", f"{name}.csv", *QUICK, "--all-rows")[0] == 0
    assert Path("clean.synthetic.csv").read_text() == Path("saved.synthetic.csv").read_text()


def test_a_tiny_table_with_a_class_of_one_row_works_and_says_so(cli):
    Path("t.csv").write_text("x,y,class\n1.5,2.5,1\n1.7,2.1,1\n9.5,8.5,2\n")
    code, output, _ = cli("synth", "t.csv", *QUICK, "-o", "s.parquet")
    lone = pd.read_parquet("s.parquet").query("`class` == 2")
    assert code == 0 and "Under 5 rows" in output and "not judged" in output
    assert len(lone) == 40 and lone["x"].min() > 8.5 and lone["x"].nunique() > 1


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,k\n1.5,a\n2.5,b\n", [], "t.csv: every class has one row"),
        ("x,k\n1,a\n1,a\n1,b\n", [], "every column is constant"),
        ("x,y,k\n1,2,a\n3,,a\n5,7,b\n", [], "t.csv:3: y is ''"),
        ("x,y,k\n1,2 V,a\n3,4 V,a\n5,7 V,b\n", ["--label", "k"], "t.csv:2: y is '2 V'"),
        (None, ["--label", "falt"], "did you mean 'fault'"),
        (None, ["--method", "gann"], "no generator is named 'gann'"),
        (None, ["--set", "step=3"], "did you mean 'steps'"),
        (None, ["--set", "batch=1e12"], "batch: is 1000000000000.0, but should be less"),
        (None, ["--set", "method=3"], "no generator is named 3"),
        (None, ["--out", "t.csv"], "reads that file"),
        (None, ["--out", "s.xlsx"], "must end in .csv"),
        (None, ["--per-class", 10**9], "exceed 250,000,000 values"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(cli, text, options, message):
    Path("t.csv").write_text(text := text or frame().to_csv(index=False))
    code, _, errors = cli("synth", "t.csv", *options)
    assert code == 2 and message in errors
    assert [path.read_text() for path in Path().iterdir()] == [text]


def test_a_synthetic_dataset_trains_on_no_real_row_and_can_observe_signals(cli):
    assert cli("dataset", "pv_battery", "--set", "table=internal", "-n", 120, "-o", "real")[0] == 0
    assert cli("synth", "real", *QUICK, "-o", "made")[0] == 0
    real, made = load_dataset("real"), load_dataset("made")
    assert made.spec == real.spec and (made.split("test").x == real.split("test").x).all()
    learnt = made[made.rows["split"] != "test"]
    assert len(learnt) == 480 and not set(map(bytes, learnt.x)) & set(map(bytes, real.x))
    assert "new or empty folder" in cli("synth", "real", "-o", "made")[2]


@pytest.mark.outside
def test_the_measured_bacha_table_runs(cli, outside_data):
    table = outside_data / "data" / "faults" / "bacha_pmsm" / "raw_adc.csv"
    code, output, _ = cli("synth", table, "--set", "steps=100", "--per-class", 300, "--json")
    result = json.loads(output)
    assert code == 0 and result["fidelity"]["ks"] < 0.05
    assert result["tstr"]["tree"]["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("x", "labels", "message"),
    [
        ([[1, "b"], [2, "c"]], [0, 0], "array of numbers"),
        ([[1], [2], [3]], ["a", "a", None], "row 3 has no label"),
        ([[1], [2], [3]], pd.Series(["a", "a", 1]), "all text or all numbers"),
    ],
)
def test_arrays_that_are_no_labelled_table_are_refused(x, labels, message):
    with pytest.raises(InputError, match=message):
        Synthesiser("mixture").fit(x, labels)
