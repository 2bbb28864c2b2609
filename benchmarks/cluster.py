"""Work on a Dask cluster of this machine: equality, killed processes, scaling and memory.

python benchmarks/cluster.py [--quick]          # needs two idle cores, for under two minutes
python benchmarks/cluster.py memory [--quick]   # needs no idle cores; reads Linux's /proc
"""

import argparse
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import support_path  # noqa: F401
from local_cluster import ENVIRONMENT, ROOT, LocalDask, wait_until
from timing import clocks
from timing.tables import duration, table, times

import gridtwin
from gridtwin.cli.handlers.agent import evaluate_agent
from gridtwin.datasets import evaluation, plan, write_dataset
from gridtwin.suite.cases import cases_of, scenario_files
from gridtwin.suite.testing import run_cases
from gridtwin.twin.parallel.choosing import workers_for

SCENARIO = "four_inverters"  # one window for each case
command = partial(clocks.command, env=ENVIRONMENT)


def shards(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.parquet")}


def dataset(folder, cases, *options):
    return command("dataset", SCENARIO, "-n", cases, "-o", tempfile.mkdtemp(dir=folder), *options)


def suite(cluster):
    paths = scenario_files([ROOT / "scenarios" / "library"])[:16]
    cases = [case for path in paths for case in cases_of(path)]
    run_cases(cases, cluster=cluster)
    return [(case.name, case.status, case.explanation()) for case in cases]


def sweep(cluster):
    vary = {"inverters.inv1.inertia_s": [1, 4]}
    return gridtwin.sweep("open_switch", vary, 16, cluster=cluster).to_dict()


def recordings(cluster):
    runs = gridtwin.simulate_many("open_switch", 32, cluster=cluster)
    return [tape.tobytes() for run in runs for tape in run.samples]


def model_scores(cluster):
    model = gridtwin.load_model("fomads")
    tests = evaluation.fresh_tests(model, model.source, cases=280, cluster=cluster)
    return evaluation.results(model, tests, model.source)


def agent_scores(cluster):
    return gridtwin.agents.evaluate("rule", "control", 66, cluster=cluster)


def masker_scores(cluster):
    with workers_for(cluster) as workers:
        return evaluate_agent("masker", None, 28, None, None, 0, None, [], workers)


def equality(dask, folder, is_quick):
    row = table("on two Dask workers", "equals the local result to the last bit")
    works = {
        "simulate_many": recordings,
        "sweep": sweep,
        "suite": suite,
        "model evaluation": model_scores,
        "agent evaluation": agent_scores,
        "masking attacker's evaluation": masker_scores,
    }
    for name, work in list(works.items())[: 1 if is_quick else None]:
        row(name, "yes" if work(dask.address) == work(None) else "NO")
    source = plan(SCENARIO, cases=280 if is_quick else 1792)
    write_dataset(source, folder / "here")

    def check(name, path):
        row(name, "yes" if shards(path) == shards(folder / "here") else "NO")

    write_dataset(source, folder / "there", cluster=dask.address)
    check("dataset", folder / "there")
    if is_quick:
        return
    line = [
        "dataset",
        SCENARIO,
        "-n",
        source.cases,
        "-o",
        folder / "cut",
        "--cluster",
        dask.address,
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "gridtwin", *map(str, line)], env=ENVIRONMENT
    ) as x:
        wait_until(lambda: any((folder / "cut").glob("*.parquet")))
        x.kill()
    left = write_dataset(source, folder / "cut", cluster=dask.address)
    check(f"dataset, resumed with {left} of 7 shards to go after a killed client", folder / "cut")


def killed_worker(dask, folder):
    written = []

    def kill_once(share):
        written.append(share)
        if len(written) == 1:
            dask.kill_worker()

    source = gridtwin.load_dataset(folder / "here").source
    write_dataset(source, folder / "hurt", progress=kill_once, cluster=dask.address)
    here, hurt = shards(folder / "here"), shards(folder / "hurt")
    same = sum(hurt.get(name) == content for name, content in here.items())
    print(
        f"\nWith a worker killed after the first shard, {len(written)} shards were written, "
        f"and {same} of {len(here)} equal the local ones."
    )


def cpu_s(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def timed(dask, folder, cases):
    """Return the whole command's wall time, and the CPU time of client, scheduler and workers."""
    parts = [dask.scheduler], dask.workers
    before = list(map(cpu_s, parts))
    used = dataset(folder, cases, "--cluster", dask.address)
    return used.wall_s, used.cpu_s, *(cpu_s(x) - s for x, s in zip(parts, before, strict=True))


def comparison(dask, folder, is_quick):
    equality(dask, folder, is_quick)
    cases = 560 if is_quick else 56_000
    two = timed(dask, folder, cases)
    killed_worker(dask, folder)
    one = timed(dask, folder, cases)
    header = "wall time", "client's CPU", "scheduler's CPU", "workers' CPU", "speed"
    row = table(f"a dataset of {cases:,} windows", *header)
    for name, seconds in (("one worker", one), ("two workers", two)):
        row(name, *map(duration, seconds), times(one[0] / seconds[0]))


def peak_mb(process):
    return (
        int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1e3
    )


def memory(dask, folder, is_quick):
    """The same workers make both datasets, so the second peak covers the first."""
    sizes, peaks = (560, 1120) if is_quick else (10_000, 100_000), []
    for cases in sizes:
        before_s = cpu_s([dask.scheduler]), cpu_s(dask.workers)
        client = dataset(folder, cases, "--cluster", dask.address)
        others_s = cpu_s([dask.scheduler]) - before_s[0], cpu_s(dask.workers) - before_s[1]
        peaks.append(
            {
                "client": client.peak_mb,
                "larger of two workers": max(map(peak_mb, dask.workers)),
                "scheduler": peak_mb(dask.scheduler),
                "one local process": dataset(folder, cases, "--workers", 1).peak_mb,
            }
        )
    row = table("peak memory", *(f"{cases:,} windows" for cases in sizes), "growth")
    for name, small in peaks[0].items():
        large = peaks[1][name]
        row(name, f"{small:.0f} MB", f"{large:.0f} MB", f"{large / small - 1:.1%}")
    spent = ", ".join(map(duration, (client.cpu_s, *others_s)))
    print(f"\nFor {cases:,} windows, the CPU times of client, scheduler and workers were {spent}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["memory"])
    parser.add_argument(
        "--quick", action="store_true", help="a smoke run; its figures mean nothing"
    )
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        (elsewhere := Path(name, "workers")).mkdir()
        with LocalDask(elsewhere) as started:
            started.add_workers(2)
            (memory if given.part else comparison)(started, Path(name), given.quick)
