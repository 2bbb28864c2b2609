"""The docs' examples run, and the generated page is current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_works_when_followed_from_the_top(page, cli):
    """A YAML block whose first line is `# name.yaml` is saved under that name."""
    text, names = page.read_text(encoding="utf-8"), {}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(block, names)
        elif language == "yaml":
            name = block.splitlines()[0].removeprefix("# ")
            Path(name).write_text(block)
            assert cli("run", name)[0] == 0
        for line in block.splitlines() if language == "sh" else ():
            if line.startswith("gridtwin "):
                assert cli(*shlex.split(line, comments=True)[1:])[0] == 0, line
    for target in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_examples_run(script, capsys):
    runpy.run_path(str(script))
    output = capsys.readouterr().out
    assert len(output.splitlines()) >= 2
    assert "nan" not in output


def test_the_key_reference_is_current():
    maker = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["page"]()
