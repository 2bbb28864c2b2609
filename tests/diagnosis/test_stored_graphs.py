"""Stored networks run without torch, agree with it, and can say nothing but arithmetic."""

import copy
import json
import pickle
import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import onnx
import pytest

from gridtwin import InputError, load_model
from gridtwin.diagnosis.core.diagnoser import shipped_models
from gridtwin.diagnosis.export import made_up_rows, to_onnx

WITHOUT_TORCH = """
import sys, gridtwin
from gridtwin.diagnosis.core.diagnoser import shipped_models
from gridtwin.diagnosis.export import made_up_rows
for name in shipped_models():
    model = gridtwin.load_model(name)
    model.predict_proba(made_up_rows(model, 2))
print(gridtwin.observe(gridtwin.simulate("diagnosed_under_attack"))[-1].fault)
print(*(name for name in ("torch", "onnx", "sklearn") if name in sys.modules))
"""


def test_shipped_models_load_and_observe_without_torch():
    done = subprocess.run([sys.executable, "-c", WITHOUT_TORCH], capture_output=True, text=True)
    assert done.stdout.strip() == "inv2 a+", done.stderr


@pytest.mark.parametrize("name", ["fomads", "htgnn", "phasor_net", "short_circuits", "switches"])
def test_a_shipped_graph_is_the_network_of_todays_source(name):
    model = load_model(name)
    x = made_up_rows(model, 70)
    by_graph = np.vstack([model.predict_proba(x[:1]), model.predict_proba(x[1:])])
    assert not model.module.training
    assert by_graph == pytest.approx(model.predict_proba(x), abs=1e-4)


def test_a_change_to_the_module_counts_at_once_and_is_saved(tmp_path):
    model = load_model("pv_battery")
    x, copies = made_up_rows(model, 2), [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    before = model.logits(x)
    model.module.network[-1].bias.data += 100
    model.save(tmp_path / "changed.model")
    for changed in (model, load_model(tmp_path / "changed.model")):
        assert changed.logits(x) == pytest.approx(before + 100, rel=1e-4, abs=0.1)
    assert all((unchanged.logits(x) == before).all() for unchanged in copies)


def test_what_is_written_is_valid_to_the_standards_own_checker():
    onnx.checker.check_model(onnx.load_from_string(to_onnx(load_model("fomads"))), full_check=True)


@pytest.mark.parametrize(
    "change",
    [
        {"operator": "Loop"},
        {"operator": "EPContext"},
        {"domain": "com.microsoft"},
        {"attributes": {"value": {"external_data": "secret.bin"}}},
        {"inputs": ["secret.bin", "secret.bin"]},
        {"outputs": ["x"]},
    ],
    ids=str,
)
def test_a_graph_that_is_more_than_arithmetic_on_the_files_arrays_is_refused(change, tmp_path):
    path = tmp_path / "bad.model"
    with ZipFile(shipped_models()["pv_battery"]) as old, ZipFile(path, "w") as new:
        header = json.loads(old.read("model.json"))
        header["values"]["graph/nodes"][0] |= change
        new.writestr("model.json", json.dumps(header))
        new.writestr("arrays.safetensors", old.read("arrays.safetensors"))
    with pytest.raises(InputError, match=r"bad\.model: its (parts do not fit|graph does not run)"):
        load_model(path)
