"""The ngspice cases of tests/reference, and the error of an answer to one."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

CASES = Path(__file__).parents[1] / "reference" / "cases"
LIMITS = {
    ("network", "voltage"): 0.02,
    ("network", "current"): 0.005,
    ("averaged", "current"): 0.03,
    ("switching", "current"): 0.005,
}
QUANTITIES = {"va": "voltage", "ia": "current"}  # by how phase a's column starts


class Score(NamedTuple):
    model: str
    quantity: str
    nrmse: float  # of the worst probe
    limit: float


def case_folders():
    return sorted(path.parent for path in CASES.glob("*/case.json"))


def ngspice_waveforms(folder):
    return pd.read_csv(folder / "reference.csv")


def nrmse(ours, theirs):
    """Return the RMS error over the RMS value of `theirs`, with all phases taken together."""
    return np.linalg.norm(ours.to_numpy() - theirs.to_numpy()) / np.linalg.norm(theirs)


def scores(folder, answers):
    """Yield the score of each quantity in `answers`, which maps models to their waveforms."""
    theirs = ngspice_waveforms(folder)
    for model, ours in answers.items():
        np.testing.assert_allclose(ours["t_s"], theirs["t_s"], rtol=0, atol=1e-7)
        for start, quantity in QUANTITIES.items():
            probes = [
                [name[0] + phase + name[2:] for phase in "abc"]
                for name in theirs
                if name.startswith(start)
            ]
            if probes:
                worst = np.max([nrmse(ours[columns], theirs[columns]) for columns in probes])
                yield Score(model, quantity, float(worst), LIMITS[model, quantity])
