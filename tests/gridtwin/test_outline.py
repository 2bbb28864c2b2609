"""Expectations on a streamed run, which forgets most samples."""

import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gridtwin
from gridtwin.analysis import outline
from gridtwin.analysis.expectations import Judge
from gridtwin.analysis.outline import STATISTICS, Outline

SAMPLES = st.lists(st.sampled_from([*range(-9, 10), *range(-9, 10), np.nan]), max_size=8)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(SAMPLES, min_size=4, max_size=12).filter(any), st.integers(0, 9))
def test_an_outline_gives_what_all_the_samples_would(parts, band):
    values, kept, first = np.concatenate(parts, dtype=float), Outline(), 0
    with patch.object(outline, "_MOST_UNTHINNED", 2):
        for part in parts:
            kept.add(np.arange(first, first := first + len(part)), np.array(part, float))
    for name, statistic in STATISTICS.items():
        assert kept.statistic(name) == pytest.approx(statistic(values), abs=1e-9, nan_ok=True)
    times, few = kept.samples()
    assert times[abs(few).argmax()] == abs(values).argmax()
    last_outside = np.flatnonzero(~(abs(values) <= band)).max(initial=-1)
    assert times[~(abs(few) <= band)].max(initial=-1) == last_outside


def test_its_memory_does_not_grow_with_the_run():
    kept, rng = Outline(), np.random.default_rng(0)
    tracemalloc.start()
    for k in range(200):
        kept.add(np.arange(20_000.0) + 20_000 * k, rng.normal(size=20_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.15 * 16 * 200 * 20_000


def test_a_stored_recording_with_a_hole_hides_no_difference(tmp_path):
    expected = {"matches": "a.parquet", "signal": "pcc.p_w", "from_s": 0.05}
    run = gridtwin.simulate({"extends": "four_inverters", "duration_s": 0.1, "expect": [expected]})
    run.save(path := tmp_path / "a.parquet")
    frame = run.to_pandas().assign(**run.stored_columns())
    frame.loc[0, "pcc.p_w"], frame.loc[150, "pcc.p_w"] = np.nan, 1e6
    frame.to_parquet(path)
    outcome = Judge().outcomes(run, {0: path})[-1]
    assert (outcome.passed, outcome.at_s) == (False, 0.075)
