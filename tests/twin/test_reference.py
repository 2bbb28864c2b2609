"""Waveforms against ngspice."""

import subprocess
import sys
from pathlib import Path

import pytest

SOLVER = Path(__file__).parents[2] / "benchmarks" / "reference.py"


@pytest.mark.outside
def test_all_reference_cases_are_within_their_limits(outside_data):
    folder = outside_data / "reference"
    command = [sys.executable, folder / "check.py", folder / "cases", "--", sys.executable, SOLVER]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
