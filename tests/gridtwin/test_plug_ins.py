"""A user's own recipe, and the ways to load a file of plug-ins."""

import json
import shlex
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest
import typer
from local_cluster import LocalDask
from numpy.testing import assert_array_equal

import gridtwin
from gridtwin import InputError
from gridtwin.cli import app
from gridtwin.datasets import Recipe, plan, simulate_dataset
from gridtwin.datasets.registry import RECIPES
from gridtwin.twin.core import registry

SAGS = """
from gridtwin.datasets import HEALTHY, Recipe, Section, register_recipe


@register_recipe
class Sags(Recipe):
    name, method, cases = "sags", "tree", 20

    class Settings(Section):
        v_pu: float = 0.5

    def describe(self):
        return self.window_spec([HEALTHY, "grid_sag"], ["pcc.v_v"], window=40)

    def draw_case(self, label, tree, rng):
        sag = {"type": "grid_sag", "at_s": 0.01, "v_pu": self.settings.v_pu}
        tree |= {"duration_s": 0.05, "events": [] if label == HEALTHY else [sag]}
        return {}

    def cut(self, recording, case, rng):
        yield self.window(recording, 0.05)
"""
DATASET = "dataset", "four_inverters", "--recipe", "sags", "--out", "data", "--code", "sags.py"
MARKS = "from pathlib import Path\nPath(__file__).with_suffix('.ran').touch()\n"
FAILS = "extends: four_inverters\nduration_s: 0.02\nexpect: [{signal: pcc.v_v, max: 1}]\n"


def forget_the_recipe():
    RECIPES._kinds.pop("sags", None)
    registry._registrations.pop(("recipe", "sags"), None)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"sags.py": SAGS, "my marks.py": MARKS, "fails.yaml": FAILS}.items():
        Path(name).write_text(text)
    yield
    forget_the_recipe()


def test_a_plug_in_recipe_is_simulated_trained_on_and_evaluated(cli):
    assert "gridtwin train data --code sags.py" in cli(*DATASET)[1]
    assert cli("train", "data")[0] == 0
    _, output, _ = cli("evaluate", "data.model", "-n", 8, "--code", "sags.py", "--json")
    assert json.loads(output)["accuracy"] == {"clean": 1}


def test_without_its_recipe_data_and_models_open_and_simulating_asks_for_the_code(cli):
    cli(*DATASET)
    forget_the_recipe()
    assert cli("train", "data")[0] == cli("evaluate", "data.model", "--data", "data")[0] == 0
    code, _, errors = cli("evaluate", "data.model")
    assert code == 2 and "'sags'" in errors and "--code" in errors


def test_a_dataset_is_resumed_unless_its_recipe_was_edited(cli):
    cli(*DATASET, "--cases", 258)
    last = max(Path("data").glob("*.parquet"))
    whole = last.read_bytes()
    last.unlink()
    assert cli(*DATASET, "--cases", 258)[0] == 0 and last.read_bytes() == whole
    Path("sags.py").write_text(SAGS.replace("0.01", "0.02"))
    code, _, errors = cli(*DATASET, "--cases", 258)
    assert code == 2 and "a file has changed" in errors


def test_another_process_simulates_the_same_rows():
    gridtwin.load_code("sags.py")
    source = plan("four_inverters", "sags", 4, settings={"v_pu": 0.7})
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        assert_array_equal(
            simulate_dataset(source, executor=executor).x, simulate_dataset(source).x
        )


def test_a_dask_worker_simulates_the_same_rows(tmp_path_factory):
    gridtwin.load_code("sags.py")
    source = plan("four_inverters", "sags", 4)
    with LocalDask(tmp_path_factory.mktemp("workers")) as dask:
        dask.add_workers()
        there = simulate_dataset(source, cluster=dask.client)
    assert_array_equal(there.x, simulate_dataset(source).x)


def test_an_incomplete_recipe_or_a_built_in_name_is_refused():
    general = RECIPES.get("general")
    for cause, recipe in {
        "subclass of Recipe": dict,
        "needs its own name": type("Mine", (general,), {}),
        "cut, describe, draw_case": type("Mine", (Recipe,), {"name": "mine"}),
        "built-in recipe": type("Mine", (general,), {"name": "general"}),
    }.items():
        with pytest.raises(InputError, match=cause):
            gridtwin.register_recipe(recipe)


def test_every_command_but_synth_takes_code():
    commands = typer.main.get_command(app).commands
    leaves = [y for x in commands.values() for y in getattr(x, "commands", {"": x}).values()]
    assert [x.name for x in leaves if not any("--code" in y.opts for y in x.params)] == ["synth"]


def test_the_command_that_reproduces_a_failure_loads_the_same_files(cli):
    code, output, _ = cli("test", "fails.yaml", "--code", "my marks.py", "--code", "sags.py")
    words = shlex.split(output.partition("reproduce: ")[2].splitlines()[0])
    assert words[-4:] == ["--code", "my marks.py", "--code", "sags.py"]
    assert code == cli(*words[1:])[0] == 1 and Path("my marks.ran").exists()


def test_a_file_that_fails_is_named_with_its_line(cli):
    Path("bad.py").write_text("\n1 / 0\n")
    code, _, errors = cli("list", "--code", "bad.py")
    assert code == 2 and "bad.py:2: ZeroDivisionError" in errors


def test_sweep_and_calibrate_run_code_first():
    gridtwin.sweep("fails.yaml", code="my marks.py")
    assert Path("my marks.ran").exists()
    with pytest.raises(InputError, match=r"none\.py"):
        gridtwin.calibrate("fails.yaml", "record.csv", code=["none.py"])


def test_pytest_takes_code_from_its_option_and_its_ini_key():
    Path("pytest.ini").write_text("[pytest]\ngridtwin_code = sags.py\n")
    command = [sys.executable, "-m", "pytest", "fails.yaml", "--gridtwin-code=my marks.py"]
    output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    words = shlex.split(output.partition("reproduce: ")[2].splitlines()[0])
    assert [Path(word).name for word in words[-3::2]] == ["sags.py", "my marks.py"]
    assert Path("my marks.ran").exists()
