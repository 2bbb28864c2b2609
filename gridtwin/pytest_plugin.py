"""Lets pytest collect scenario files. It loads in every pytest run, so it imports late."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .suite.cases import Case

_KEY = re.compile(rb"""^(?:\xef\xbb\xbf)?["']?(\w+)["']?:""", re.MULTILINE)
_OWN_KEYS = {b"expect", b"duration_s", b"inverters", b"sensors"}
_READ_BYTES = 1_000_000


def pytest_addoption(parser: pytest.Parser) -> None:
    """The names start with gridtwin, since they must not clash with any other plug-in's."""
    meaning = "Python files of gridtwin plug-ins, which are run before scenarios are collected."
    group = parser.getgroup("gridtwin")
    group.addoption("--gridtwin-code", action="append", default=[], metavar="FILE", help=meaning)
    parser.addini("gridtwin_code", meaning, type="paths")


def pytest_sessionstart(session: pytest.Session) -> None:
    if files := _code_files(session.config):
        from .twin.core.code import load_code
        from .twin.core.errors import InputError

        try:
            load_code(files)
        except InputError as error:
            raise pytest.UsageError(str(error)) from None


def _code_files(config: pytest.Config) -> list[Path]:
    given = (config.invocation_params.dir / name for name in config.getoption("gridtwin_code"))
    return [*config.getini("gridtwin_code"), *given]


def pytest_collect_file(parent: pytest.Collector, file_path: Path) -> pytest.File | None:
    """Other tools' YAML files are left alone, and so is what `gridtwin test` would leave out."""
    if file_path.suffix.lower() not in (".yaml", ".yml") or file_path.name[0] in "_.":
        return None
    unnamed = takewhile(lambda x: not parent.session.isinitpath(x), (file_path, *file_path.parents))
    if any(path.name.startswith("_") for path in unnamed):
        return None
    with file_path.open("rb") as file:
        keys = set(_KEY.findall(file.read(_READ_BYTES)))
    is_scenario = keys & {b"network", b"extends"} and keys & _OWN_KEYS
    return ScenarioFile.from_parent(parent, path=file_path) if is_scenario else None


class ScenarioFile(pytest.File):
    """A scenario file as pytest collects it, with one test for each point of its matrix."""

    def collect(self) -> Iterator[pytest.Item]:
        from .suite.cases import cases_of

        for case in cases_of(self.path, _code_files(self.config)):
            yield ScenarioItem.from_parent(self, name=case.name, case=case)


class ScenarioItem(pytest.Item):
    """The test of one case's expectations, over all of its seeds."""

    def __init__(self, *, case: "Case", **options: Any) -> None:
        super().__init__(**options)
        self._case = case

    def runtest(self) -> None:
        from .suite.testing import run_cases

        run_cases([self._case])
        if self._case.status != "passed":
            pytest.fail(self._case.explanation(), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
