"""A missing extra is named, with a command that installs it."""

import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from gridtwin import InputError
from gridtwin.twin.core.extras import EXTRAS, require_extra

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize(
    "extra", sorted(PROJECT["optional-dependencies"].keys() - {"test", "dev", "peers", "docs"})
)
def test_the_command_installs_what_the_package_declares(extra, monkeypatch):
    require_extra(extra, "this")
    for module in EXTRAS[extra]:
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"this needs the extra gridtwin\[{extra}\]") as error:
        require_extra(extra, "this")
    declared = map(Requirement, PROJECT["optional-dependencies"][extra])
    wanted = [(r.name, r.specifier) for r in declared if not r.marker or r.marker.evaluate()]
    command = shlex.split(str(error.value).partition("with: ")[2])
    assert command[:4] == [sys.executable, "-m", "pip", "install"]
    assert [(r.name, r.specifier) for r in map(Requirement, command[4:])] == wanted
