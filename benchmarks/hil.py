"""The table of docs/studies/hil.md, on loopback. It takes 4.5 minutes, on two idle cores."""

import argparse
import json
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, suppress
from tempfile import TemporaryDirectory

import support_path  # noqa: F401
from hil_cases import (
    PEERS,
    coupled_errors,
    external_vsg,
    live_accuracy,
    new_record,
    process,
    vsg_nrmse,
)
from timing.tables import duration, table, times

from gridtwin.dashboard import serving
from gridtwin.hil import HilRecord, open_hil
from gridtwin.twin.hil.pacing import Pacer, undisturbed

RATES_HZ = (20e3, 10e3, 5e3, 2e3, 1e3)
HELD_MISSED_PU = 0.01
SHORT_S = 2


def lockstep(folder, seconds):
    seconds = min(seconds, SHORT_S)
    run, speed = external_vsg(folder, seconds)
    return {
        "lockstep_nrmse": vsg_nrmse(HilRecord(run.journal.path), seconds),
        "lockstep_times_real_time": speed,
    }


def vsg(folder, seconds):
    """The example as it is shipped, in paced lock-step."""
    run, speed = external_vsg(folder, seconds, {"hil.wait_s": 60})
    figures = run.summary()["pacing"] | {"wall_s": seconds / speed, "run_s": seconds}
    figures["nrmse"] = vsg_nrmse(HilRecord(run.journal.path), seconds)
    return {f"vsg_{key}": value for key, value in figures.items()}


def meter(folder, seconds):
    scenario = {
        "extends": "four_inverters",
        "sensors": [{"name": "pcc", "rate_hz": 10e3, "noise_pu": 0}],
        "observers": [{"model": "switches"}],
        "hil": {"role": "monitor", "udp": {}, "on_silence": "stop", "watchdog_s": 2, "wait_s": 30},
    }
    with (
        open_hil(scenario, record=new_record(folder)) as run,
        process(PEERS, "meter", run.link.address, seconds),
    ):
        start_s = time.process_time()
        run.run(seconds)
    return {
        "monitor_samples": round(10e3 * seconds),
        "monitor_lost": round(10e3 * seconds) - run.health.received + run.audience.skipped,
        "monitor_cores": (time.process_time() - start_s) / seconds,
    }


def coupled(folder, seconds):
    return {
        "coupled_error_pu": coupled_errors(folder)[1],
        "coupled_paced_error_pu": coupled_errors(folder, lockstep=False)[1],
    }


def faults(folder, seconds):
    count = min(round(5 * seconds), 300)
    return {
        "faults": count,
        "faults_named_by_file": live_accuracy(folder, count, "rewrite"),
        "faults_named_by_udp": live_accuracy(folder, count, "udp", cycle_s=0.005),
    }


def monitor(folder, seconds):
    """Two monitors at once, since neither has deadlines."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as beside:
        named = beside.submit(faults, folder, seconds)
        return meter(folder, seconds) | named.result()


def empty_loop(seconds):
    pacer = Pacer(1e-3)
    with undisturbed():
        pacer.anchor(0)
        for k in range(round(1e3 * seconds)):
            pacer.wait((k + 1) * 1e-3)
    return pacer.figures()


def paced_plant(folder, seconds, rate_hz, is_watched):
    link = {"role": "plant", "udp": {}, "rate_hz": rate_hz, "receive": ["inv1.p_w"], "wait_s": 30}
    scenario = {"extends": "four_inverters", "hil": link}
    observers = "fomads" if is_watched else None
    with ExitStack() as stack:
        run = stack.enter_context(
            open_hil(scenario, record=new_record(folder), observers=observers)
        )
        stack.enter_context(process(PEERS, "dispatcher", run.link.address))
        if is_watched:
            url = stack.enter_context(serving(run))
            browser = stack.enter_context(process(PEERS, "browser", url, "pcc"))
            browser.stdout.readline()
        run.run(seconds)
        assert not is_watched or browser.poll() is None
    assert not run.failure and not run.audience.skipped, run.summary()
    return run.pacer.figures()


def paced(folder, seconds):
    empty, figures = empty_loop(seconds), paced_plant(folder, seconds, 1e3, is_watched=True)
    figures |= {
        f"empty_{key}": empty[key] for key in ("missed", "median_lateness_s", "p99_lateness_s")
    }
    trials = ((hz, paced_plant(folder, min(seconds, SHORT_S), hz, False)) for hz in RATES_HZ)
    held = (hz for hz, x in trials if x["missed"] <= HELD_MISSED_PU * x["ticks"])
    return figures | {"highest_rate_hz": next(held, 0)}


PARTS = {part.__name__: part for part in (lockstep, vsg, monitor, coupled, paced)}

# Each row of the table: its case, its figure, and its cell with keys of --json in braces.
ROWS = [
    ("VSG in lock-step", "error", "{lockstep_nrmse:.0e}"),
    ("", "speed against real time", "{lockstep_times_real_time}"),
    ("VSG in real time", "error", "{vsg_nrmse:.0e}"),
    ("", "wall time", "{vsg_wall_s} for {vsg_run_s}"),
    ("", "late answers waited for", "{vsg_awaited:,} of {vsg_ticks:,}"),
    ("", "waits given up", "{vsg_given_up}"),
    ("", "greatest lag", "{vsg_greatest_lag_s}"),
    ("", "lag of the last tick", "{vsg_drift_s}"),
    ("Meter", "samples lost", "{monitor_lost:,} of {monitor_samples:,}"),
    ("", "share of a core, without the observer's process", "{monitor_cores:.0%}"),
    ("Faults", "named through a rewritten file", "{faults_named_by_file:.1%} of {faults}"),
    ("", "named through UDP", "{faults_named_by_udp:.1%} of {faults}"),
    ("Coupled", "error in lock-step", "{coupled_error_pu:.1e} pu"),
    ("", "error, paced", "{coupled_paced_error_pu:.1e} pu"),
    ("Paced plant", "deadlines missed", "{missed:,} of {ticks:,}"),
    ("", "median lateness", "{median_lateness_s}"),
    ("", "99th percentile of lateness", "{p99_lateness_s}"),
    ("", "worst lateness", "{worst_lateness_s}"),
    ("", "lateness of the last tick", "{drift_s}"),
    ("Empty loop", "deadlines missed", "{empty_missed:,} of {ticks:,}"),
    ("", "median lateness", "{empty_median_lateness_s}"),
    ("", "99th percentile of lateness", "{empty_p99_lateness_s}"),
    ("Fastest plant", "rate", "{highest_rate_hz:,.0f} Hz"),
]


def print_table(figures):
    shown = figures | {key: duration(x) for key, x in figures.items() if key.endswith("_s")}
    shown |= {key: times(x) for key, x in figures.items() if key.endswith("_real_time")}
    row = table("case", "figure", "measured")
    for case, figure, cell in ROWS:
        with suppress(KeyError):  # of a part that was left out
            row(case, figure, cell.format_map(shown))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of the long runs")
    parser.add_argument("--quick", action="store_const", const=1, dest="seconds", help="one second")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--json", action="store_true")
    given, figures = parser.parse_args(), {}
    for name in given.only:
        print(f"{name} ...", file=sys.stderr)
        with TemporaryDirectory() as folder:
            figures |= PARTS[name](folder, given.seconds)
    if given.json:
        print(json.dumps(figures, indent=1))
    else:
        print_table(figures)
