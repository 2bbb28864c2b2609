"""Measure the figures of docs/validation.md, with the functions that the tests assert on."""

import itertools
import sys
import warnings
from pathlib import Path

import numpy as np
import pandapower.networks as pn
from speed import table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import test_controls as controls
import test_faults as faults
import test_repeatability as repeatability
import test_steady_state as steady
from helpers import errors_against_runpp

warnings.simplefilter("ignore")

row = table("network", "magnitude (pu)", "angle (degrees)")
for name, make in steady.NETWORKS.items():
    row(f"`{name}`", *(f"{error:.0e}" for error in errors_against_runpp(make())))
row("IEEE European LV", f"{steady.runpp_3ph_error(pn.ieee_european_lv_asymmetric()):.0e}", "")

row = table("check", "worst case")
row("rate of change of frequency", f"{max(map(controls.rocof_error, (3, 8))):.2%}")
row("droops", f"{np.max([controls.droop_errors(c) for c in controls.FORMING]):.4%}")
cases = itertools.product(controls.CLOSED_LOOP, controls.GRIDS, (-50e3, 90e3), ("abcg", "bc", "ag"))
peak, turns, error = np.max(
    [controls.ride_through(c, *grid, p, k) for c, grid, p, k in cases], axis=0
)
row("bridge current over its limit", f"{peak - 1:.1%}")
row("angle gained, in turns", f"{turns:.2f}")
row("power error after recovery", f"{error:.2%}")
row("ringing after a breaker", f"{max(map(faults.ringing_after_opening, faults.OPENED)):.0e} pu")
row("alone against in a lane", f"{repeatability.lane_mismatch(repeatability.BUSY, 64):.0e}")
