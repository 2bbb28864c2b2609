"""Public names load on first use, and editors are told of the same ones."""

import ast
from importlib import import_module
from pathlib import Path

import pytest


@pytest.mark.parametrize("package", ["gridtwin", "gridtwin.agents", "gridtwin.diagnosis"])
def test_lazy_names_are_those_declared_for_type_checkers(package):
    module = import_module(package)
    tree = ast.parse(Path(module.__file__).read_text(encoding="utf-8"))
    declared = {x.asname for x in ast.walk(tree) if isinstance(x, ast.alias) and x.asname}
    assert declared >= set(module.__all__)
    for name in declared:
        assert module.__getattr__(name).__name__.endswith(name)
    assert not hasattr(module, "no_such_name")
