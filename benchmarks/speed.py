"""Time every feature of gridtwin through every interface, with its peers in the same run.

The peers come with `pip install ".[peers]"`. Example: python benchmarks/speed.py dpsim readers
"""

import argparse
import compileall
import gc
import io
import os
import platform
import re
import shutil
import subprocess
import sys
import time
import traceback
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from timing.tables import publish, table, times
from timing.trial import MissingPeer, Trial

ROOT = Path(__file__).resolve().parents[1]
# Each module of timing/, and its sections.
MODULES = {
    "simulating": (
        "pulsim",
        "dpsim",
        "generator",
        "motulator",
        "networks",
        "growth",
        "testbeds",
        "attacks",
        "python",
    ),
    "equipment": ("equipment",),
    "studies": ("studies",),
    "formats": ("formats",),
    "environments": ("gym_electric_motor", "grid2op", "tasks", "observed", "lanes"),
    "diagnosing": ("models", "observer", "synthesis"),
    "monitoring": ("estimator", "shadow"),
    "files": ("readers", "writers"),
    "commands": ("commands", "built_in", "first_run", "streaming"),
}
HOMES = {section: module for module, sections in MODULES.items() for section in sections}
SCRIPTS = ("hil", "watching", "cluster")  # these stand beside this file, and print their own tables
MOST_GAPS = 12


class Tee(io.StringIO):
    """Keeps what is printed, and shows it too."""

    def write(self, text):
        print(text, end="", file=sys.__stdout__, flush=True)
        return super().write(text)


def run_section(name, trial):
    if name in SCRIPTS:
        line = [sys.executable, Path(__file__).with_name(f"{name}.py")]
        print(subprocess.check_output(line + ["--quick"] * trial.is_quick, text=True))
    elif name == "machine":
        print_machine(trial)
    elif name == "gaps":
        print_gaps(trial.gaps)
    else:
        getattr(import_module(f"timing.{HOMES[name]}"), name)(trial)


def print_machine(trial):
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    print(
        f"\n{os.cpu_count()} cores of {named[1] if named else platform.machine()}, "
        f"{platform.system()}, Python {platform.python_version()}. "
        f"Times are {'CPU' if trial.is_cpu_time else 'wall-clock'} times."
    )


def print_gaps(gaps):
    row = table("gap", "found", "short of its aim by")
    for gap in sorted((gap for gap in gaps if gap.shortfall > 1), reverse=True)[:MOST_GAPS]:
        row(gap.subject, gap.finding, times(gap.shortfall))


def interpreter(name):
    if not (path := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"{name} is no program")
    return str(Path(path).absolute())  # not resolved, which would leave its environment


def parse_arguments():
    names = [*HOMES, *SCRIPTS]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(names)}")
    add("--without", nargs="+", default=[], choices=names, metavar="SECTION", help="leave out")
    add("--peer-python", action="append", default=[], type=interpreter, help="may hold peers too")
    add(
        "--cpu", action="store_true", help="CPU time, for a busy machine; threads then gain nothing"
    )
    exclusive = parser.add_mutually_exclusive_group().add_argument
    exclusive("--quick", action="store_true", help="a smoke run: the smallest inputs")
    exclusive("--write", action="store_true", help="put the tables into docs/")
    given = parser.parse_args()
    if unknown := set(given.sections) - set(names):
        parser.error(f"no section is named {min(unknown)}; choose from {', '.join(names)}")
    given.sections = [name for name in given.sections or names if name not in given.without]
    return given


def set_conditions():
    """Take one core, and this checkout, with its bytecode made as an installation's is."""
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    sys.path.insert(1, str(ROOT))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.getenv("PYTHONPATH")]))
    for package in ROOT.glob("*/__init__.py"):
        compileall.compile_dir(package.parent, quiet=1)


def main():
    given, failed = parse_arguments(), []
    set_conditions()
    is_whole = set(HOMES) <= set(given.sections)
    with TemporaryDirectory() as folder:
        trial = Trial(Path(folder), given.quick, given.cpu, tuple(given.peer_python))
        for name in ("machine", *given.sections, "gaps"):
            print(f"\n## {name}", flush=True)
            gc.collect()
            gc.freeze()  # or searching what earlier sections keep would be timed in this one
            began = time.perf_counter()
            try:
                with redirect_stdout(Tee()) as printed:
                    run_section(name, trial)
            except MissingPeer as error:
                print(f"\nSkipped: {error} is not installed. See --peer-python.")
            except Exception:  # the other sections are still worth their time
                traceback.print_exc()
                failed.append(name)
            else:
                if given.write and (is_whole or name != "gaps"):
                    publish(name, printed.getvalue())
            print(f"({time.perf_counter() - began:.0f} s)", file=sys.stderr)
    return f"These sections failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
