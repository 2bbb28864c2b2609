"""What every section is given: how to time, where to write, and the list of gaps."""

import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from . import clocks
from .plants import LARGE, SMALL
from .tables import duration, table, times

PEERS = Path(__file__).parents[1] / "peers.py"
LEAST_LEAD = 2  # over a peer
LONGEST_IMPORT_S = 1.0


class MissingPeer(Exception):
    """No interpreter has this package."""


class Gap(NamedTuple):
    shortfall: float  # above 1, the aim is missed by this factor
    subject: str
    finding: str


@dataclass
class Trial:
    folder: Path
    is_quick: bool = False
    is_cpu_time: bool = False
    interpreters: tuple[str, ...] = ()  # further ones, for peers
    gaps: list[Gap] = field(default_factory=list)

    def sizes(self, *sizes):
        """Return all of these, or in a smoke run the first."""
        return sizes[:1] if self.is_quick else sizes

    @property
    def plants(self):
        return self.sizes(SMALL, LARGE)

    def best_s(self, function, repeats=3, least_s=0.1):
        clock = time.process_time if self.is_cpu_time else time.perf_counter
        if self.is_quick:
            return clocks.best_s(function, min(repeats, 2), clock, least_s=0)
        return clocks.best_s(function, repeats, clock, least_s)

    def rival_s(self, function):
        """Time one side of a ratio. Both get as long, since a busy moment spoils several."""
        return self.best_s(function, least_s=clocks.RIVALS_S)

    def each_s(self, function, count, repeats=3):
        """Return the mean time of `count` calls, in the best of several rounds."""
        return self.best_s(clocks.repeated(function, count), repeats) / count

    def command(self, *arguments, **options):
        """Run a command in the folder, and return its time and its `Usage`."""
        used = clocks.command(*arguments, cwd=self.folder, **options)
        return used.cpu_s if self.is_cpu_time else used.wall_s, used

    def peer_s(self, package, *arguments):
        """Time a case of peers.py, under the first interpreter that has its package."""
        for python in (sys.executable, *self.interpreters):
            has_it = (
                f"import importlib.util as x; exit(not x.find_spec({package.partition('.')[0]!r}))"
            )
            if subprocess.call([python, "-c", has_it]) == 0:
                line = [python, PEERS, package, *map(str, arguments)]
                line += ["--cpu"] * self.is_cpu_time + ["--quick"] * self.is_quick
                return float(subprocess.check_output(line, cwd=self.folder).split()[-1])
        raise MissingPeer(package)

    def lead(self, subject, ours_s, peer, theirs_s):
        """Note and return how many times as fast as a peer something is."""
        ratio = theirs_s / ours_s
        self.gaps.append(Gap(LEAST_LEAD / ratio, subject, f"{times(ratio)} as fast as {peer}"))
        return times(ratio)

    def growth(self, subject, costs, jobs):
        """Note and return how a cost grows from the first job to the last."""
        cost, job = costs[-1] / costs[0], jobs[len(costs) - 1] / jobs[0]
        if len(costs) > 1:
            self.gaps.append(Gap(cost / job, subject, f"{times(cost)} for {times(job)} the job"))
        return times(cost)

    def growth_table(self, heading, *cases):
        """Print each case's time on a job, and on one ten times as large.

        A case is a name, a function that makes the call from a folder and a size, the smaller size,
        and its unit.
        """
        row = table(heading, "job", "time", *["ten times the job", "growth"] * (not self.is_quick))
        for name, make, size, unit in cases:
            sizes = self.sizes(size, 10 * size)
            seconds = [self.best_s(make(self.folder, own), 2) for own in sizes]
            growth = [self.growth(name, seconds, sizes)] * (not self.is_quick)
            row(name, f"{size:,} {unit}", *map(duration, seconds), *growth)

    def importing(self, subject, seconds):
        """Note and return the time that a command spends on imports."""
        finding = f"{duration(seconds)} of imports"
        self.gaps.append(Gap(seconds / LONGEST_IMPORT_S, subject, finding))
        return duration(seconds)
