"""Time gridtwin beside its peers, in one run: python benchmarks/speed.py [PART ...].

Every time is the best of several, wall clock, with set-up included and compilation excluded.
The peers come with `pip install ".[peers]"`; motulator needs Python 3.12.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import feeder
import peers

import gridtwin

RUNS = 256
LIBRARY = Path(__file__).parents[1] / "scenarios" / "library"


def best_s(function, repeats=5):
    function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def table(*header):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    return lambda *cells: print(f"| {' | '.join(map(str, cells))} |", flush=True)


def against_dpsim():
    row = table(
        "buses", "DPsim", "`simulate`", "ratio", "`simulate_many`, a run", "ratio", "two threads"
    )
    for buses in (15, 33, 120):
        peer = best_s(partial(peers.run_dpsim, peers.settled_volts(buses), 1.0), 2)
        one = best_s(partial(gridtwin.simulate, feeder.scenario(buses)), 10)
        batch = partial(gridtwin.simulate_many, feeder.scenario(buses, is_random=True), RUNS)
        many, threaded = (best_s(partial(batch, workers=n), 3) / RUNS for n in (1, 2))
        row(
            buses,
            f"{1e3 * peer:.0f} ms",
            f"{1e3 * one:.1f} ms",
            f"{peer / one:.0f}x",
            f"{1e3 * many:.2f} ms",
            f"{peer / many:.0f}x",
            f"{many / threaded:.2f}x",
        )


def against_motulator():
    peer = best_s(partial(peers.run_motulator, 1.0), 2)
    ours = best_s(partial(gridtwin.simulate, peers.pwm_scenario(1.0)))
    table("motulator", "`simulate`", "ratio")(
        f"{peer:.2f} s", f"{1e3 * ours:.1f} ms", f"{peer / ours:.0f}x"
    )


def scaling():
    row = table("call", "120 buses", "1,200 buses", "growth in time", "growth in memory")
    for name, call in (
        ("`simulate`", gridtwin.simulate),
        ("`simulate_many`, 16 runs", partial(gridtwin.simulate_many, n=16)),
    ):
        runs = [partial(call, feeder.scenario(buses, is_random=True)) for buses in (120, 1200)]
        (small, large), (less, more) = map(best_s, runs), map(peak_bytes, runs)
        row(
            name,
            f"{1e3 * small:.0f} ms, {less / 1e6:.1f} MB",
            f"{1e3 * large:.0f} ms, {more / 1e6:.1f} MB",
            f"{large / small:.1f}x",
            f"{more / less:.1f}x",
        )


def peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def testbeds():
    row = table("testbed", "`simulate`", "`simulate_many`, per core")
    for name in ("four_inverters", "hess_station", "three_ders", "pv_battery"):
        one = best_s(partial(gridtwin.simulate, name))
        many = best_s(partial(gridtwin.simulate_many, name, 64), 3) / 64
        row(f"`{name}`", f"{1 / one:.0f}x", f"{1 / many:.0f}x")


def streaming():
    import psutil

    row = table("simulated", "time", "file", "peak memory")
    for seconds in (360, 3600):
        with tempfile.TemporaryDirectory() as folder:
            path, start, peak = Path(folder, "run.parquet"), time.perf_counter(), 0
            command = [sys.executable, "-m", "gridtwin", "run", "pv_battery", "--stream"]
            command += ["--set", f"duration_s={seconds}", "--out", path]
            with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
                while process.poll() is None:
                    peak = max(peak, process.memory_info().rss)
                    time.sleep(0.02)
            size = f"{path.stat().st_size / 1e9:.1f} GB"
            row(
                f"{seconds} s", f"{time.perf_counter() - start:.0f} s", size, f"{peak / 1e6:.0f} MB"
            )


def attacks():
    row = table("attack, on every channel for the whole run", "added time")
    on_pcc = (
        {"type": "bias", "value_pu": 0.01},
        {"type": "noise", "std_pu": 0.01},
        {"type": "delay", "delay_s": 0.01},
    )
    base = {"extends": str(LIBRARY / "_watched.yaml"), "duration_s": 5}
    plain = best_s(partial(gridtwin.simulate, base), 9)
    stealthy = {"type": "stealthy", "errors": [{"bus": "site1", "v_pu": 0.01}], "ramp_s": 2}
    for attack in (*({"sensor": "cable1"} | attack for attack in on_pcc), stealthy):
        attacked = best_s(partial(gridtwin.simulate, base | {"attacks": [attack]}), 9)
        row(f"`{attack['type']}`", f"{attacked / plain - 1:.0%}")


def interfaces():
    row = table("on `four_inverters`", "time")
    twin = gridtwin.Twin("four_inverters")
    recording = gridtwin.simulate("four_inverters")
    calls = {
        "`simulate`, one second": (partial(gridtwin.simulate, "four_inverters"), 5),
        "`to_pandas` of that": (recording.to_pandas, 20),
        "`Twin`": (partial(gridtwin.Twin, "four_inverters"), 20),
        "`fork` at the start": (twin.fork, 100),
        "`advance` by 1 ms": (partial(twin.advance, 1e-3), 1000),
        "`read`": (partial(twin.read, "pcc.p_w"), 1000),
        "`apply` of a set-point": (
            partial(twin.apply, {"type": "setpoint", "inverter": "inv1", "p_w": 0}),
            100,
        ),
    }
    for name, (call, count) in calls.items():
        seconds = best_s(lambda call=call, count=count: [call() for _ in range(count)]) / count
        row(name, f"{1e6 * seconds:,.1f} µs")


def start_up():
    row = table("command", "time")
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache, "XDG_CACHE_HOME": cache}

        def run(arguments):
            command = [sys.executable, "-m", "gridtwin", *shlex.split(arguments)]
            subprocess.run(command, env=environment, check=True, capture_output=True)

        start = time.perf_counter()
        run("run cigre_lv_replay")
        row(
            "`gridtwin run cigre_lv_replay`, the first time", f"{time.perf_counter() - start:.1f} s"
        )
        for arguments in ("run cigre_lv_replay", "run four_inverters", "--help"):
            row(f"`gridtwin {arguments}`", f"{best_s(partial(run, arguments), 3):.2f} s")
        whole = partial(run, shlex.join(["test", str(LIBRARY.parent)]))
        row("`gridtwin test scenarios`", f"{best_s(whole, 2):.1f} s")


PARTS = {
    "dpsim": against_dpsim,
    "motulator": against_motulator,
    "scaling": scaling,
    "testbeds": testbeds,
    "streaming": streaming,
    "attacks": attacks,
    "interfaces": interfaces,
    "start-up": start_up,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
