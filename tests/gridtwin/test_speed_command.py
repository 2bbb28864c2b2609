"""The benchmark command, on its quickest sections. Its parts run in a process of their own."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def python(*arguments):
    """Run Python among the benchmarks."""
    line = [sys.executable, *map(str, arguments)]
    return subprocess.run(line, cwd=ROOT / "benchmarks", capture_output=True, encoding="utf-8")


def test_a_smoke_run_prints_the_chosen_tables_and_then_the_gaps():
    done = python("speed.py", "--quick", "readers", "built_in")
    assert done.returncode == 0, done.stderr
    assert re.findall(r"## (.*)", done.stdout) == ["machine", "readers", "built_in", "gaps"]
    assert re.search(r"\| `--help` \| [\d.]+ m?s \| [\d.]+ m?s \| \d\d MB \|", done.stdout)


def test_gaps_come_worst_first_and_leave_out_what_meets_its_aim(tmp_path):
    script = """
import pathlib, sys, speed
trial = speed.Trial(pathlib.Path(sys.argv[1]))
trial.lead("even", 1.0, "a peer", 1.0)
trial.lead("far ahead", 1.0, "a peer", 3.0)
trial.growth("quadratic", [1, 100], [1, 10])
trial.growth("linear", [1, 9], [1, 10])
speed.print_gaps(trial.gaps)
"""
    found = re.findall(r"\| (\w+) \|.*\| ([\d.]+)x \|", python("-c", script, tmp_path).stdout)
    assert found == [("quadratic", "10.0"), ("even", "2.00")]


def test_a_missing_peer_and_a_failed_command_give_no_figure(tmp_path):
    script = """
import pathlib, sys, speed
speed.Trial(pathlib.Path(sys.argv[1]), interpreters=(sys.executable,)).peer_s("no_such_peer")
"""
    assert re.search("MissingPeer: .*no_such_peer", python("-c", script, tmp_path).stderr)
    failed = python("-c", "from timing import clocks; clocks.command('nonsense')")
    assert re.search("RuntimeError: .*No such command", failed.stderr, re.DOTALL)


def test_a_table_replaces_only_its_own_place(tmp_path):
    page, marked = tmp_path / "page.md", "<!-- speed: {} -->\n{}<!-- /speed -->\n".format
    page.write_text(marked("a", "old\n") + "Text.\n" + marked("b", "kept\n"))
    script = "import pathlib, sys, speed; speed.publish(*sys.argv[1:3], pathlib.Path(sys.argv[3]))"
    python("-c", script, "a", r"\1 new", tmp_path)
    assert page.read_text() == marked("a", "\n\\1 new\n\n") + "Text.\n" + marked("b", "kept\n")


def test_every_section_has_one_place_in_the_docs():
    text = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").rglob("*.md"))
    places = re.findall(r"^<!-- speed: (\w+) -->", text, re.MULTILINE)
    sections = python("-c", "import speed; print(*speed.HOMES, *speed.SCRIPTS)").stdout.split()
    assert sorted(places) == sorted([*sections, "machine", "gaps"])
