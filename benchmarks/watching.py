"""The table of docs/studies/dashboard.md: what a page costs a twin that is paced at 1 kHz."""

import argparse
import time
from contextlib import ExitStack

import psutil
import support_path  # noqa: F401
from hil_cases import PEERS, process
from timing.tables import duration, table

import gridtwin
from gridtwin.dashboard import serving
from gridtwin.twin.hil.run import TwinRun

PAGES = {"no server": None, "a page that reads": "", "a page that only asks": "stalled"}


def paced(page, seconds):
    """Return the pacer's figures, and the share of a core that the server took."""
    run, servers = TwinRun(gridtwin.Twin("three_ders"), interval_s=1e-3), []

    def used_s():
        return sum(sum(server.cpu_times()[:2]) for server in servers)

    with ExitStack() as stack:
        if page is not None:
            url, servers = stack.enter_context(serving(run)), psutil.Process().children()
            stack.enter_context(process(PEERS, "browser", url, "pcc", page)).stdout.readline()
        before_s, began_s = used_s(), time.perf_counter()
        run.run(seconds)
        return run.pacer.figures(), (used_s() - before_s) / (time.perf_counter() - began_s)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=6, help="of each run")
    parser.add_argument("--quick", action="store_const", const=1, dest="seconds", help="one second")
    seconds = parser.parse_args().seconds
    row = table("with", "deadlines missed", "median lateness", "99th percentile", "server's core")
    for name, page in PAGES.items():
        x, share = paced(page, seconds)
        lateness = (duration(x[f"{key}_lateness_s"]) for key in ("median", "p99"))
        row(name, f"{x['missed']:,} of {x['ticks']:,}", *lateness, f"{share:.0%}")
