"""Waveforms against ngspice, on the cases of tests/reference."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference_cases import CASES, case_folders, ngspice_waveforms, scores
from reference_solver import solve

COMMAND = Path(__file__).parents[2] / "benchmarks" / "reference.py"


def are_within(found):
    return [score.nrmse <= score.limit for score in found]


@pytest.mark.parametrize("folder", case_folders(), ids=lambda folder: folder.name)
def test_waveforms_agree_with_ngspice(folder):
    found = list(scores(folder, solve(folder)))
    assert are_within(found) == [True, True], found


def test_no_case_is_missing():
    assert len(case_folders()) >= 18


def test_the_score_is_the_relative_error_of_the_worst_probe_and_a_gap_fails():
    waves = ngspice_waveforms(folder := CASES / "mesh_ag")
    waves[waves.columns[-3:]] *= 1.01
    found = list(scores(folder, {"network": waves}))
    assert [score.nrmse for score in found] == pytest.approx([0, 0.01])
    waves.iloc[5, 2] = np.nan
    assert are_within(scores(folder, {"network": waves})) == [False, False]


def test_the_command_solves_a_case_without_seeing_its_answer(tmp_path):
    folder, hidden = CASES / "lv_ag", shutil.ignore_patterns("*.csv", "*.cir")
    case = shutil.copytree(folder, tmp_path / "case", ignore=hidden)
    subprocess.run([sys.executable, COMMAND, case, tmp_path], check=True)
    written = {"network": pd.read_csv(tmp_path / "network.csv")}
    assert are_within(scores(folder, written)) == [True, True]
