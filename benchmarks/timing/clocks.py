"""Timing a call, and timing a `gridtwin` command as a process."""

import json
import re
import resource
import subprocess
import sys
import time
from typing import NamedTuple

RIVALS_S = 1.0  # for which gridtwin and a peer are each tried
# -X importtime's line for a module that no other module imported, with its microseconds.
_OUTER_IMPORT = re.compile(r"^import time: +\d+ \| +(\d+) \| \S", re.MULTILINE)


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    importing_pu: float  # of the wall time


def best_s(function, repeats=3, clock=time.perf_counter, least_s=0.1):
    """Return the shortest of `repeats` calls, and of more until they add up to `least_s`."""
    times, spent_s = [], 0.0
    while len(times) < repeats or spent_s < least_s:
        start = clock()
        function()
        times.append(clock() - start)
        spent_s += times[-1]
    return min(times)


def in_turns_s(calls, rounds):
    """Return each call's least CPU time. They take turns, so that a busy moment slows all alike."""
    times = [[best_s(call, 1, time.process_time, 0) for call in calls] for _ in range(rounds)]
    return list(map(min, zip(*times, strict=True)))


def repeated(function, count):
    """Return a function that makes `count` calls, for one that is quicker than the clock."""

    def calls():
        for _ in range(count):
            function()

    return calls


def command(*arguments, **options):
    """Run `gridtwin` with these arguments. `options` are `subprocess.run`'s, such as `cwd`.

    A small process stands between, since a child's peak memory starts at its parent's.
    """
    line = [sys.executable, "-X", "importtime", "-m", "gridtwin", *map(str, arguments)]
    done = subprocess.run([sys.executable, __file__, *line], capture_output=True, **options)
    errors = done.stderr.decode()
    if done.returncode:
        said = re.sub(r"import time:.*\n", "", errors)
        raise RuntimeError(f"gridtwin {' '.join(map(str, arguments))} failed:\n{said}")
    wall_s, cpu_s, peak_mb = json.loads(done.stdout)
    importing_s = 1e-6 * sum(map(int, _OUTER_IMPORT.findall(errors)))
    return Usage(wall_s, cpu_s, peak_mb, importing_s / wall_s)


if __name__ == "__main__":
    began = time.perf_counter()
    status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(json.dumps([time.perf_counter() - began, used.ru_utime + used.ru_stime, megabytes]))
    sys.exit(status)
