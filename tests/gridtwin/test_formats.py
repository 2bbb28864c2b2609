"""Files that earlier releases wrote still open, and files of later ones are refused.

The fixtures are never written again. Each expected number is what the writing release gave.
A new version of a format adds a fixture and a row of FORMATS, and leaves the old ones.
"""

import re
import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from pyarrow import parquet
from pytest import approx

import gridtwin
from gridtwin.agents import load_policy, train
from gridtwin.hardening.ledger import Ledger
from gridtwin.hil import HilRecord
from gridtwin.twin.core.versions import check_version

FIXTURES = Path(__file__).parents[1] / "fixtures"


def open_scenario(path):
    run = gridtwin.simulate(path, seed=7, overrides={"sensors.pcc.sampling": "instant"})
    assert (run.events[0].phases, run.events[1].type) == ("bc", "open_switch")
    assert run.read("pcc.p_w")[[0, 15]] == approx([128_090, 845_020], rel=1e-3)


def open_episode(path):
    run = gridtwin.simulate(path, overrides={"sensors.pcc.sampling": "instant"})
    assert run.read("pcc.p_w", truth=True)[-1] == approx(90_850, rel=1e-3)


def open_recording(path):
    record = gridtwin.read_recording(path)
    assert record.to_pandas().shape == record.to_pandas(truth=True).shape == (41, 11)
    assert record.read("pcc.ib_a")[15] == approx(2498.025)


def open_dataset(path):
    data, plain = gridtwin.load_dataset(path), parquet.read_table(path / "shard-00000.parquet")
    assert data.x[:, 0].tolist() == plain["x"].to_pylist()
    assert data.labels.tolist() == plain["label"].to_pylist()


def open_model(path):
    steady = np.array([400, 100e3, 50e3])[:, None] * np.ones((1, 3, 400))
    proba = gridtwin.load_model(path).predict_proba(steady)
    assert proba[0, :3] == approx([0.04947, 0.04408, 0.03473], rel=1e-3)


def open_model_with_sets(path):
    model, data = gridtwin.load_model(path), gridtwin.load_dataset(path.with_suffix(".dataset"))
    assert (model.least_share, model.source.world) == (0.01, {"thd_pu": 0.03})
    assert model.predict_proba(data.x)[0, :3] == approx([0.09757, 0.10619, 0.08407], rel=1e-3)


def first_actions(path, observed):
    return load_policy(path).predict(np.linspace(-1, 1, observed))[0][:4]


def open_policy(path):
    assert first_actions(path, 120) == approx([-0.00783, -0.00019, -0.01, 0.01798], abs=1e-5)
    agents = {"attacker": str(path.with_name("version1.attacker.policy")), "defender": str(path)}
    short = {"duration_s": 0.1, "events": [], "agents": agents}
    assert gridtwin.simulate("island_links", overrides=short).times("pcc")[-1] == approx(0.1)


def open_checkpoint(path):
    done = []
    train("storage", 0, path, done.append, steps=64, lanes=2, rollout=8, layers=[4])
    assert done[0] == 48 / 64


def open_hil_record(path):
    record = HilRecord(path)
    assert record.to_pandas("received")["inv1.p_w"].tolist() == [50e3, 1e6]
    assert record.to_pandas("sent")["t_s"].tolist() == [0, 0.001, 0.002]
    assert record.notes[-1]["health"]["limited"] == 1


def open_hardening(path):
    assert Ledger(path, {"seed": 0}).once("model 0 against none", dict)["win_rate"] == 0.84
    assert first_actions(path / "rounds" / "attacker-0.policy", 75).tolist() == [2, 0, 2, 4]
    regression = gridtwin.simulate(path / "regressions" / "_open" / "01_unknown.yaml")
    assert regression.attacks[0].type == "replacement"


def newer(content):
    """Set the first version in this text to 9, which keeps its length."""
    changed, count = re.subn(rb'(version"?: )[12]\b', rb"\g<1>9", content, count=1)
    assert count
    return changed


def in_bytes(path):
    path.write_bytes(newer(path.read_bytes()))


def in_parquet(path):
    table = parquet.read_table(path)
    about = {b"gridtwin": newer(table.schema.metadata[b"gridtwin"])}
    parquet.write_table(table.replace_schema_metadata(about), path)


def in_zip(path):
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, newer(content) if name == "model.json" else content)


# The fixture: how it is opened, the file in it that holds its version, and how that is raised.
FORMATS = {
    "version1.yaml": (open_scenario, "", in_bytes),
    "version1.episode.yaml": (open_episode, "", in_bytes),
    "version1.parquet": (open_recording, "", in_parquet),
    "version1.dataset": (open_dataset, "dataset.json", in_bytes),
    "version1.hardening/hardened.model": (open_model, "", in_zip),
    "version2.dataset": (open_dataset, "dataset.json", in_bytes),
    "version2.model": (open_model_with_sets, "", in_zip),
    "version1.defender.policy": (open_policy, "", in_bytes),
    "version1.training": (open_checkpoint, "checkpoint.safetensors", in_bytes),
    "version1.hil": (open_hil_record, "", in_bytes),
    "version1.hardening": (open_hardening, "progress.json", in_bytes),
}


@pytest.fixture
def stored(tmp_path):
    """A copy, since some formats are written to when they are taken up."""
    return shutil.copytree(FIXTURES, tmp_path / "stored")


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_of_an_earlier_release_opens(name, stored):
    FORMATS[name][0](stored / name)


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_of_a_later_release_is_refused_and_left_alone(name, stored):
    open_it, inner, make_newer = FORMATS[name]
    make_newer(versioned := stored / name / inner)
    before = versioned.read_bytes()
    with pytest.raises(gridtwin.InputError, match=f"{name}.*has version 9.*upgrade gridtwin"):
        open_it(stored / name)
    assert versioned.read_bytes() == before


@pytest.mark.parametrize("found", [None, 0, -1, True, 1.0, "1", [1]])
def test_only_a_whole_number_is_a_version(found):
    with pytest.raises(gridtwin.InputError, match="not a whole number"):
        check_version("model", found, 1)


def test_older_versions_pass():
    assert [check_version("model", found, 2) for found in (1, 2)] == [1, 2]
