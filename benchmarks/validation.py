"""The figures of docs/reference/validation.md, with the functions that the tests assert on."""

import itertools
import warnings

import numpy as np
import pandapower.networks as pn
import support_path  # noqa: F401
from boundary_checks import boundary_errors
from breaker_checks import OPENED, ringing_after_opening
from control_checks import CLOSED_LOOP, FORMING, GRIDS, droop_errors, ride_through, rocof_error
from helpers import errors_against_runpp
from lane_checks import BUSY, lane_mismatch
from steady_state_checks import NETWORKS, runpp_3ph_error
from storage_checks import DEVICES, WEATHER, device_error, energy_error, pv_error
from supervision_checks import (
    CURVES,
    FAULTS,
    TRANSITIONS,
    fault_current_error,
    relay_time_error,
    transition,
)
from testbed_checks import TESTBEDS, highest_voltage_pu
from timing.tables import table

import gridtwin

warnings.simplefilter("ignore")

row = table("network", "magnitude error (pu)", "angle error (degrees)")
for name, make in NETWORKS.items():
    row(f"`{name}`", *(f"{error:.0e}" for error in errors_against_runpp(make())))
row("IEEE European LV", f"{runpp_3ph_error(pn.ieee_european_lv_asymmetric()):.0e}", "")

row = table("check", "worst case")
row("error in the rate of change of frequency (RoCoF)", f"{max(map(rocof_error, (3, 8))):.2%}")
row(
    "error in the frequency and voltage droops", f"{np.max([droop_errors(c) for c in FORMING]):.4%}"
)
cases = itertools.product(CLOSED_LOOP, GRIDS, (-50e3, 90e3), ("abcg", "bc", "ag"))
peak, turns, error = np.max([ride_through(c, *grid, p, k) for c, grid, p, k in cases], axis=0)
row("overshoot of the bridge's current limit", f"{peak - 1:.1%}")
row("angle gained through a fault, in turns", f"{turns:.2f}")
row("power error after recovery", f"{error:.2%}")
row("numerical ringing after a breaker opens", f"{max(map(ringing_after_opening, OPENED)):.0e} pu")
row("difference between a run alone and in a lane", f"{lane_mismatch(BUSY, 64):.0e}")

row = table("check", "worst case")
row("energy imbalance over 60 s, as a share of the throughput", f"{energy_error():.4%}")
row("error in each store's state of charge", f"{max(map(device_error, DEVICES)):.3%}")
row("MPPT error in PV power", f"{max(pv_error(*w) for w in WEATHER):.4%}")
steps = gridtwin.simulate_many("hess_step", 8, overrides={"duration_s": 5})
row(
    "DC voltage deviation in `hess_step`",
    f"{max(np.abs(r.read('dc.vdc_v') / 1500 - 1).max() for r in steps):.3%}",
)
runs = itertools.product(TRANSITIONS, range(10))
hertz, volts, sharing, current = np.max([transition(*run) for run in runs], axis=0)
row("deviation in `three_ders` from 3 s after islanding", f"{hertz:.4f} Hz, {volts:.3%} of voltage")
row("error in its power sharing", f"{sharing:.3%}")
row("its current after reclosing", f"{current:.2f} pu")
relays = itertools.product(CURVES, (300, 700))
row("error in relay operating times", f"{max(relay_time_error(*relay) for relay in relays):.2%}")
errors = [fault_current_error(*fault) for fault in FAULTS]
row("error in fault currents against `calc_sc`", f"{max(errors):.2%}")
step, _, settled = boundary_errors()
row(f"co-simulation error after a voltage step of {step:.3f} pu", f"{settled:.0e} pu")
for name in TESTBEDS:
    highest = highest_voltage_pu(name, 1000)
    row(f"1,000 draws of `{name}_faults`", f"no failure; voltage at most {highest:.2f} pu")
