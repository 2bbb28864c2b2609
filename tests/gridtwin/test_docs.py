"""The docs' examples run, their links lead somewhere, and the generated pages are current."""

import re
import runpy
import shlex
import shutil
import sys
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
MAKER = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
# Learning takes a minute, so these run with less of it than they ask of a reader.
LESS_LEARNING = {
    "docs/tutorials/agents.md": {"rounds=2": "rounds=1", "search=400": "search=8", "16": "2"}
    | {"batches=800": "batches=20", "384": "4"}
}
EXAMPLE_ARGUMENTS = {"attack_and_defend.py": ["--steps", "64", "--episodes", "2"]}


def path_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", PAGES, ids=path_of)
def test_a_page_works_when_followed_from_the_top(page, cli, capsys):
    """`python` blocks run, and so do the lines of `sh` blocks that start with `gridtwin`.

    A block whose first line is `# name.yaml` or `# name.py` is saved under that name, and a
    scenario is run. Each line of an `output` block must have been printed by the block before it.
    """
    names, printed, shorter = {}, "", LESS_LEARNING.get(path_of(page), {})
    for language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "output":
            assert set(block.splitlines()) <= set(printed.splitlines()), printed
        elif language == "yaml" or (language == "python" and re.match(r"# \w+\.py\n", block)):
            name = block.splitlines()[0].removeprefix("# ")
            Path(name).write_text(block)
            assert language == "python" or cli("run", name)[0] == 0
        elif language == "python":
            exec(block, names)
            printed = capsys.readouterr().out
        elif language == "sh":
            for line in re.findall(r"^gridtwin (.*)", block, re.MULTILINE):
                words = [shorter.get(word, word) for word in shlex.split(line, comments=True)]
                code, printed, errors = cli(*words)
                assert code == int(line.endswith("# exits with 1")), f"{line}\n{printed}{errors}"


def prose_of(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def links_of(page):
    """Return the file and the anchor of each link into the project."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def anchors_of(page):
    """Return its headings as GitHub spells them in an address."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=path_of)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in links_of(page):
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), f"{target.name}#{anchor}"


def test_every_page_and_picture_can_be_reached_from_the_readme():
    reached = [PAGES[0]]
    for page in reached:
        if page.suffix == ".md":
            reached += {target for target, _ in links_of(page)} - set(reached)
    assert {*PAGES, *(ROOT / "docs").rglob("*.png")} - set(reached) == set()


@pytest.mark.parametrize("name", MAKER["PAGES"])
def test_a_generated_page_is_current(name):
    written = (ROOT / "docs" / "reference" / name).read_text(encoding="utf-8")
    assert written == MAKER["page"](name), "run python docs/make_reference.py"


@pytest.mark.parametrize("module", [f"gridtwin{name}" for name in MAKER["PUBLIC_MODULES"]])
def test_public_names_have_docstrings(module):
    module = import_module(module)
    assert [name for name in module.__all__ if not getattr(module, name).__doc__] == []


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_examples_run(script, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [script.name, *EXAMPLE_ARGUMENTS.get(script.name, [])])
    runpy.run_path(str(script), run_name="__main__")
    output = capsys.readouterr().out
    assert len(output.splitlines()) >= 2
    assert "nan" not in output


def test_the_example_suite_passes_and_its_island_can_be_attacked(cli):
    folder = shutil.copytree(ROOT / "examples" / "village", Path("village"))
    runpy.run_path(str(folder / "network.py"))
    code, output, _ = cli("test", folder)
    assert (code, output.splitlines()[-1]) == (0, "4 passed, 0 failed")

    from gridtwin.agents import evaluate

    idle, rule = (
        evaluate(script, "attack", 2, scenario=folder / "_island.yaml")["mean_error_hz"]["mean"]
        for script in ("idle", "rule")
    )
    assert rule > 10 * idle
