"""Measure the figures of docs/validation.md, with the functions that the tests assert on."""

import itertools
import sys
import warnings
from pathlib import Path

import numpy as np
import pandapower.networks as pn
from timing.tables import table

import gridtwin

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
import test_controls as controls
import test_cosimulation as cosimulation
import test_faults as faults
import test_repeatability as repeatability
import test_steady_state as steady
import test_storage as storage
import test_supervision as supervision
import test_testbeds as testbeds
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

row = table("check", "worst case")
row("energy imbalance over 60 s, of the throughput", f"{storage.energy_error():.4%}")
row("each store's charge against SciPy", f"{max(map(storage.device_error, storage.DEVICES)):.3%}")
row("PV power against its maximum", f"{max(storage.pv_error(*w) for w in storage.WEATHER):.4%}")
steps = gridtwin.simulate_many("hess_step", 8, overrides={"duration_s": 5})
row(
    "DC bus in `hess_step`",
    f"{max(np.abs(r.read('dc.vdc_v') / 1500 - 1).max() for r in steps):.3%}",
)
runs = itertools.product(supervision.TRANSITIONS, range(10))
hertz, volts, sharing, current = np.max([supervision.transition(*run) for run in runs], axis=0)
row("`three_ders` from 3 s after islanding", f"{hertz:.4f} Hz, {volts:.3%} of voltage")
row("its sharing by rating", f"{sharing:.3%}")
row("its current after reclosing", f"{current:.2f} pu")
relays = itertools.product(supervision.CURVES, (300, 700))
row("relay times", f"{max(supervision.relay_time_error(*relay) for relay in relays):.2%}")
errors = [supervision.fault_current_error(*fault) for fault in supervision.FAULTS]
row("fault currents against `calc_sc`", f"{max(errors):.2%}")
step, _, settled = cosimulation.boundary_errors()
row(f"a boundary, after a step of {step:.3f} pu", f"{settled:.0e} pu")
for name in testbeds.TESTBEDS:
    highest = testbeds.highest_voltage_pu(name, 1000)
    row(f"1,000 draws of `{name}_faults`", f"no failure; voltage at most {highest:.2f} pu")
