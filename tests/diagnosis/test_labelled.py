"""Reading users' labelled tables: which columns are features, and which rows are tested on."""

import numpy as np
import pandas as pd
import pytest

from gridtwin import InputError
from gridtwin.diagnosis import train
from gridtwin.diagnosis.data.labelled import read_labelled

Y = np.arange(60) % 3


@pytest.fixture
def read(tmp_path):
    def read(**columns):
        x = np.random.default_rng(0).normal(10 * Y[:, None] * [1, -1], 1)
        frame = pd.DataFrame(x, columns=["ia", "ib"]).assign(fault=np.array([*"xyz"])[Y], **columns)
        frame.to_csv(tmp_path / "t.csv", index=False)
        return read_labelled(tmp_path / "t.csv")

    return read


def test_a_code_for_the_class_is_no_feature_but_a_measurement_of_the_fault_is(read):
    data = read(fault_code=Y, IsFault=np.sign(Y), fault_current=100 * Y + np.arange(60) % 7, taps=Y)
    assert data.spec.features == ("ia", "ib", "fault_current", "taps")


@pytest.mark.parametrize("more", [{}, {"Seed": np.arange(60) // 20}])
def test_a_users_own_split_is_kept_however_it_is_spelled(read, more):
    data = read(Split=np.repeat(["Train", "val", "TEST"], 20), **more)
    assert data.rows["split"].tolist() == np.repeat(["train", "validation", "test"], 20).tolist()
    assert data.rows["seed"].nunique() == (3 if more else 60)


def test_a_row_outside_the_users_splits_is_refused_by_its_line(read):
    with pytest.raises(InputError, match=r"t\.csv:61: split is 'tset'"):
        read(split=["train"] * 59 + ["tset"])


def test_a_model_takes_a_data_frames_columns_by_name(read):
    data = read()
    shuffled = data.to_pandas()[["ib", "label", "ia"]]
    assert train(data, "tree").predict(shuffled).tolist() == data.labels.tolist()


RANDOM = np.random.default_rng(1)
TIMES = 0.1 * np.arange(60)


@pytest.mark.parametrize("heading", ["1-Time", "x", "Zeit [ms]"])
@pytest.mark.parametrize(
    "values",
    [
        TIMES,
        -TIMES,
        TIMES + RANDOM.uniform(0, 0.02, 60),
        RANDOM.permutation(TIMES),
        RANDOM.exponential(size=60).cumsum(),
        RANDOM.exponential(size=60).cumsum() - 100 * Y,
        np.arange(60) // 5,
    ],
)
def test_a_clock_is_no_feature_whatever_its_heading(read, heading, values):
    assert read(**{heading: values}).spec.features == ("ia", "ib")


def test_measurements_that_resemble_a_clock_are_features(read):
    columns = {
        "rise_time": RANDOM.uniform(size=60),
        "Ic [A]": np.sort(RANDOM.normal(size=60)),
        "angle": np.arange(60) * 0.2 % 6.28,
        "count": RANDOM.integers(0, 20, 60),
    }
    assert read(**columns).spec.features == ("ia", "ib", *columns)
