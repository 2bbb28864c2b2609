"""Compare the twin with ngspice, on the cases that tests/reference/README.md describes.

python benchmarks/reference.py            # print every case's errors
python benchmarks/reference.py CASE OUT   # solve one case, and write its waveforms into OUT
"""

import argparse
import sys
from pathlib import Path

import support_path  # noqa: F401
from reference_cases import case_folders, scores
from reference_solver import solve
from timing.tables import table


def print_scores():
    """Return whether every case is within its limits."""
    row, is_within = table("case", "model", "quantity", "NRMSE", "limit"), True
    for folder in case_folders():
        for x in scores(folder, solve(folder)):
            row(f"`{folder.name}`", x.model, x.quantity, f"{x.nrmse:.3%}", f"{x.limit:.1%}")
            is_within &= x.nrmse <= x.limit
    return is_within


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", type=Path, help="a folder that holds case.json")
    parser.add_argument("out", nargs="?", type=Path, help="a folder for the CSV files")
    asked = parser.parse_args()
    if asked.case is None:
        sys.exit(0 if print_scores() else 1)
    if asked.out is None:
        parser.error("give the folder OUT too")
    asked.out.mkdir(parents=True, exist_ok=True)
    for name, waveforms in solve(asked.case).items():
        waveforms.to_csv(asked.out / f"{name}.csv", index=False)
