"""What a page costs a twin that is paced at 1 kHz: python benchmarks/watching.py"""

import argparse
import subprocess
import sys
import time
from contextlib import ExitStack

import gridtwin
from gridtwin.dashboard import serving
from gridtwin.dashboard.tap import Tap
from gridtwin.twin.hil.run import TwinRun

PAGE = """
import sys
from websockets.sync.client import connect
with connect(sys.argv[1], proxy=None, max_queue=1) as page:
    print(flush=True)
    while True:
        page.send('{"sensor": "pcc"}')
        if sys.argv[2] == "reading":
            page.recv()
"""


def paced(page, seconds):
    """Return the pacer's figures, and the CPU time that the server's thread took each second."""
    run = TwinRun(gridtwin.Twin("three_ders"), interval_s=1e-3)
    with ExitStack() as stack:
        if page != "no":
            address = stack.enter_context(serving(run)).replace("http", "ws") + "live"
            command = [sys.executable, "-c", PAGE, address, page]
            client = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(client.kill)
            client.stdout.readline()
        aside_s = time.process_time() - time.thread_time()
        run.run(seconds)
        aside_s = time.process_time() - time.thread_time() - aside_s
    return run.pacer.figures(), aside_s / seconds


def tap_s():
    run = TwinRun(gridtwin.Twin("three_ders"), speed=None)
    tap, spent_s = Tap(run), 0.0
    for _ in range(200):
        run.twin.advance(0.025)
        began = time.thread_time()
        tap(run)
        spent_s += time.thread_time() - began
    return spent_s / 200


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    seconds = parser.parse_args().seconds
    print(f"copying for the page: {1e6 * tap_s():.0f} us of the run's thread, 40 times a second")
    for page in ("no", "reading", "stalled"):
        figures, share = paced(page, seconds)
        print(
            f"{page} page: median lateness {1e6 * figures['median_lateness_s']:.1f} us, "
            f"p99 {1e6 * figures['p99_lateness_s']:.0f} us, "
            f"missed {figures['missed']} of {figures['ticks']}; server {share:.1%} of a core"
        )
