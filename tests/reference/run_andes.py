"""Write andes_load_step.csv: python tests/reference/run_andes.py, with ANDES installed.

A lone GENROU machine on 100 MVA feeds a line and a conductance, which steps at 1 s.
"""

from pathlib import Path

import andes
import numpy as np

MACHINE = {
    "xd": 2.4, "xd1": 0.24, "xd2": 0.15, "xl": 0.08, "xq": 1.3, "xq1": 0.9, "xq2": 0.15, "ra": 0.01,
    "Td10": 1.8, "Td20": 0.025, "Tq10": 0.6, "Tq20": 0.06, "M": 2.4, "D": 0, "S10": 0, "S12": 1,
}  # fmt: skip
GAIN, RESET_S, DELAY_S, LONG_S = 25, 0.6, 0.04, 1e4
# A lead-lag with a very long lag is a PI control.
EXCITER = {"K": GAIN * LONG_S / RESET_S, "TATB": RESET_S / LONG_S, "TB": LONG_S, "TE": 0.04}
# This lead-lag is the first-order Padé form of the delay.
GOVERNOR = {"R": 0.05, "T1": 0.2, "T2": -DELAY_S / 2, "T3": DELAY_S / 2, "VMIN": 0, "VMAX": 1.2}

if __name__ == "__main__":
    system = andes.System(default_config=True, no_output=True)
    for model, values in [
        ("Bus", {"idx": 1}),
        ("Bus", {"idx": 2}),
        ("Line", {"bus1": 1, "bus2": 2, "r": 0, "x": 0.6}),
        ("Slack", {"idx": "slack", "bus": 1, "v0": 1}),
        ("Shunt", {"bus": 2, "g": 0.3}),
        ("Shunt", {"idx": "step", "bus": 2, "g": 0.3, "u": 0}),
        ("GENROU", {"idx": "machine", "bus": 1, "gen": "slack", "fn": 50} | MACHINE),
        ("SEXS", {"syn": "machine", "EMIN": 0, "EMAX": 10} | EXCITER),
        ("TGOV1", {"syn": "machine"} | GOVERNOR),
        ("Toggle", {"model": "Shunt", "dev": "step", "t": 1}),
    ]:
        system.add(model, values)
    system.setup()
    config = system.TDS.config
    config.tf, config.tstep, config.no_tqdm, config.criteria, config.tol = 4, 0.002, 1, 0, 1e-8
    system.PFlow.config.tol = 1e-12
    assert system.PFlow.run() and system.TDS.run()
    series, t_s = system.dae.ts, np.arange(1, 150) * 0.02
    at_bus = [
        np.interp(1 + t_s, series.t, series.y[:, x.a[0]]) for x in (system.Bus.v, system.Bus.a)
    ]
    path, header = Path(__file__).with_name("andes_load_step.csv"), "t_s,v_pu,angle_rad"
    np.savetxt(path, np.column_stack([t_s, *at_bus]), "%.7g", ",", header=header, comments="")
