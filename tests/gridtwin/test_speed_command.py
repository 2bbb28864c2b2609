"""The benchmark command, on its quickest sections."""

import re
import subprocess
import sys

import pytest
import speed
from timing import clocks
from timing.tables import DOCS, publish
from timing.trial import MissingPeer, Trial


def test_a_smoke_run_prints_the_chosen_tables_and_then_the_gaps():
    line = [sys.executable, speed.__file__, "--quick", "readers", "built_in"]
    printed = subprocess.check_output(line, encoding="utf-8")
    assert re.findall(r"## (.*)", printed) == ["machine", "readers", "built_in", "gaps"]
    assert re.search(r"\| `--help` \| [\d.]+ m?s \| [\d.]+ m?s \| \d\d MB \|", printed)


def test_gaps_come_worst_first_and_leave_out_what_meets_its_aim(tmp_path, capsys):
    trial = Trial(tmp_path)
    trial.lead("even", 1.0, "a peer", 1.0)
    trial.lead("far ahead", 1.0, "a peer", 3.0)
    trial.growth("quadratic", [1, 100], [1, 10])
    trial.growth("linear", [1, 9], [1, 10])
    speed.print_gaps(trial.gaps)
    found = re.findall(r"\| (\w+) \|.*\| ([\d.]+)x \|", capsys.readouterr().out)
    assert found == [("quadratic", "10.0"), ("even", "2.00")]


def test_a_missing_peer_and_a_failed_command_give_no_figure(tmp_path):
    with pytest.raises(MissingPeer, match="no_such_peer"):
        Trial(tmp_path, interpreters=(sys.executable,)).peer_s("no_such_peer")
    with pytest.raises(RuntimeError, match="No such command"):
        clocks.command("nonsense")


def test_a_table_replaces_only_its_own_place(tmp_path):
    page, marked = tmp_path / "page.md", "<!-- speed: {} -->\n{}<!-- /speed -->\n".format
    page.write_text(marked("a", "old\n") + "Text.\n" + marked("b", "kept\n"))
    publish("a", r"\1 new", tmp_path)
    assert page.read_text() == marked("a", "\n\\1 new\n\n") + "Text.\n" + marked("b", "kept\n")


def test_every_section_has_one_place_in_the_docs():
    text = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("*.md"))
    places = re.findall(r"^<!-- speed: (\w+) -->", text, re.MULTILINE)
    assert sorted(places) == sorted([*speed.HOMES, *speed.SCRIPTS, "machine", "gaps"])
