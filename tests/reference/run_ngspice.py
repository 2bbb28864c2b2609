"""Solve one case again with ngspice: python run_ngspice.py CASE OUT.csv"""

import json
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid


def transient(netlist):
    """Return ngspice's times, and the vectors of the netlist's `.save` line in their order."""
    saved = re.search(r"^\.save (.*)", netlist, re.MULTILINE)[1]
    control = f".control\nset numdgt=12\nrun\nwrdata waves.txt {saved}\nquit\n.endc\n.end"
    with TemporaryDirectory() as folder:
        Path(folder, "run.cir").write_text(netlist.rstrip().removesuffix(".end") + control)
        subprocess.run(["ngspice", "-b", "run.cir"], cwd=folder, check=True, capture_output=True)
        columns = np.loadtxt(Path(folder, "waves.txt")).T
    return columns[0], columns[1::2]


def waveforms(folder):
    case = json.loads((folder / "case.json").read_text())
    times, waves = transient((folder / "circuit.cir").read_text())
    times = times - case["solver"]["prerun_cycles"] / case["f_hz"]
    t_s = np.arange(round(case["duration_s"] * case["sample_rate_hz"]) + 1) / case["sample_rate_hz"]
    if case["type"] == "network":
        sampled = [np.interp(t_s, times, wave) for wave in waves]
    else:
        period_s = 1 / case["carrier_hz"]
        sampled = [
            (np.interp(t_s, times, charge) - np.interp(t_s - period_s, times, charge)) / period_s
            for charge in cumulative_trapezoid(waves, times, initial=0)
        ]
    return pd.DataFrame(dict(zip(case["columns"], [t_s, *sampled], strict=True)))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    waveforms(Path(sys.argv[1])).to_csv(sys.argv[2], index=False, float_format="%.6g")
