"""Work on Dask workers that are other processes, in another folder, without the client's files."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from local_cluster import ENVIRONMENT, LocalDask, wait_until

import gridtwin
from gridtwin import InputError
from gridtwin.datasets import plan, write_dataset
from gridtwin.envs.policies.policy import shipped_policies
from gridtwin.twin.parallel import cluster, remote
from gridtwin.twin.parallel.choosing import workers_for

LIBRARY = Path(__file__).parents[2] / "scenarios" / "library"
FIXTURES = Path(__file__).parents[1] / "fixtures"
HOLDS = "expect: [{signal: load.p_w, min: 0}]\n"


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with LocalDask(tmp_path_factory.mktemp("workers")) as started:
        started.add_workers(2)
        yield started


@pytest.fixture
def own(tmp_path, monkeypatch):
    """A user's folder, which is the working one."""
    (folder := tmp_path / "own").mkdir()
    monkeypatch.chdir(folder)
    Path("base").mkdir()
    for name in ("_feeder.yaml", "_feeder.json"):
        shutil.copy(LIBRARY / name, "base")
    Path("suite").mkdir()
    return folder


@pytest.fixture
def files_gone(own, monkeypatch):
    """Take every file of the user's away as soon as it is packed, and keep what was sent."""
    real, sent = cluster.pack, []

    def pack(task, with_files):
        sent.append(real(task, with_files))
        for path in [path for path in own.rglob("*") if path.is_file()]:
            path.unlink()
        return sent[-1]

    monkeypatch.setattr(cluster, "pack", pack)
    return sent


def write(name, text):
    Path("suite", name).write_text(f"extends: ../base/_feeder.yaml\n{text}")
    return f"suite/{name}"


def shards(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.parquet")}


def without_times(output):
    return [case | {"seconds": 0} for case in json.loads(output)["cases"]]


def test_a_suite_with_every_kind_of_file_ends_as_it_does_here(cli, own, dask, files_gone):
    Path("base/demand.csv").write_text("t_s,p_kw\n0,30\n1,10\n")
    Path("base/broken.csv").write_text("t_s,p_kw\n0,30\n0.01,10\n")
    gridtwin.simulate(write("plain.yaml", HOLDS)).save("base/bus.cfg")
    write("profile.yaml", f"profiles: [{{load: 0, file: {own}/base/demand.csv}}]\n{HOLDS}")
    write("short.yaml", f"profiles: [{{load: 0, file: ../base/broken.csv}}]\n{HOLDS}")
    write("played.yaml", f"grids: [{{recording: ../base/bus.cfg, channels: load}}]\n{HOLDS}")
    write("missing.yaml", f"network: nowhere.json\n{HOLDS}")
    write("matrix.yaml", f"matrix: {{network: [../base/_feeder.json]}}\n{HOLDS}")
    write("fails.yaml", "expect: [{signal: load.p_w, max: 0}]")
    assert cli("test", write("stored.yaml", "expect: [{matches: a.parquet}]\nseeds: 2"), "--update")
    write("unstored.yaml", "expect: [{matches: b.parquet}]")
    for path in FIXTURES.glob("version1.episode.*"):
        shutil.copy(path, "suite")
    Path("suite/version1.episode.yaml").rename("suite/_episode.yaml")
    calm = "expect: [{event: trip, happens: false}]\n"
    Path("suite/episode.yaml").write_text(f"extends: _episode.yaml\n{calm}")
    shutil.copy(shipped_policies()["attacker"], "base/mine.policy")
    agents = "agents: {attacker: ../base/mine.policy}\nduration_s: 0.2\nevents: []\n"
    Path("suite/agent.yaml").write_text(f"extends: island_links\n{agents}{calm}")

    shutil.copy(LIBRARY.parents[1] / "diagnosis/models/fomads.model", "base/named.model")
    watched = "observers: [{model: ../base/named.model, sensor: pcc}]\n"
    named = "expect: [inv2 a+ within 60 ms]\n"
    Path("suite/model.yaml").write_text(f"extends: diagnosed_under_attack\n{watched}{named}")

    here = without_times(cli("test", "suite", "--json")[1])
    code, output, _ = cli("test", "suite", "--json", "--cluster", dask.address)
    assert (code, without_times(output)) == (2, here)
    not_passed = {x["name"]: x["message"] for x in here if x["status"] != "passed"}
    assert not_passed.keys() == {"fails", "missing", "short", "unstored"}
    assert "suite/short.yaml:2" in not_passed["short"]
    assert "suite/../base/broken.csv" in not_passed["short"]
    assert len(files_gone) == 1 and not Path("base/demand.csv").exists()


def test_stored_recordings_are_written_by_the_client(cli, own, dask):
    path = write("a.yaml", "expect: [{matches: kept/a.parquet}]\nseeds: 2")
    assert cli("test", path, "--update", "--cluster", dask.file)[0] == 0
    assert sorted(shards("suite/kept")) == ["a-seed1.parquet", "a.parquet"]
    assert cli("test", path)[0] == 0


def test_recordings_are_the_local_ones_and_name_the_users_files(own, dask, files_gone):
    Path("base/mine.model").write_bytes(b"only named")
    random = "loads: [{scale: {uniform: [0.5, 1]}}]\nobservers: [../base/mine.model]"
    here = gridtwin.simulate_many(path := write("a.yaml", random), 32, seed=5)
    there = gridtwin.simulate_many(path, 32, seed=5, cluster=dask.client)
    for ours, theirs in zip(here, there, strict=True):
        assert ours.metadata() == theirs.metadata()
        assert ours.to_pandas().equals(theirs.to_pandas())
    assert not there[0].read("load.p_w").flags.writeable


def test_a_sweep_takes_the_users_own_function_along(own, dask, monkeypatch):
    Path("mine.py").write_text("SCALE = 2\ndef twice(run): return SCALE * run.read('load.p_w')[0]")
    monkeypatch.syspath_prepend(own)
    measures = {"twice": __import__("mine").twice, "once": "load.p_w.last"}
    asked = write("a.yaml", ""), {"loads.0.scale": [0.5, 1, -1]}, 12
    there = gridtwin.sweep(*asked, measures=measures, cluster=dask.address)
    pd.testing.assert_frame_equal(
        there, gridtwin.sweep(*asked, measures=measures), check_exact=True
    )
    assert there["twice"][[0, 12]].tolist() == pytest.approx([40e3, 80e3], rel=1e-3)
    assert list(there["status"]) == ["passed"] * 24 + ["error"] * 12


def test_a_workers_input_error_names_the_users_file(own, dask, files_gone):
    with pytest.raises(InputError, match=r"^(suite|base).*yaml:\d") as there:
        gridtwin.simulate_many(write("a.yaml", "loads: [{scale: 1e4}]"), 8, cluster=dask.client)
    assert str(dask.folder) not in str(there.value)


def test_both_evaluations_print_what_they_do_here(cli, own, dask):
    shutil.copy(shipped_policies()["attacker"], "mine.policy")
    path = write("a.yaml", "events: [{type: grid_sag, at_s: 0.1, v_pu: 0.5}]")
    assert cli("dataset", path, "-n", 40, "--set", "table=true", "--cluster", dask.address)[0] == 0
    assert cli("train", "a.dataset", "-m", "tree")[0] == 0
    brief = "--opponent", "mine.policy", "--set", "duration_s=0.1", "--set", "events=[]"
    for command in (
        ("evaluate", "a.model", "-n", 260),
        ("agent", "evaluate", "idle", "--task", "defend", "-n", 66, *brief),
    ):
        here = cli(*command, "--json")
        assert here[0] == 0
        assert cli(*command, "--json", "--cluster", dask.address)[:2] == here[:2]


def test_a_task_reaches_each_worker_once_and_is_taken_back(dask, monkeypatch):
    real, sent, payload = dask.client.run, [], os.urandom(100_000)

    def run(function, *arguments, **options):
        sent.extend(options["workers"] if function is remote.receive else [])
        return real(function, *arguments, **options)

    monkeypatch.setattr(dask.client, "run", run)
    with workers_for(dask.client) as workers:
        assert workers.map(lambda k: payload[k], range(50)) == list(payload[:50])
    assert sorted(sent) == sorted(dask.client.nthreads())
    assert not any(real(lambda: len(remote._payloads)).values())


def test_a_dataset_survives_a_killed_client_and_then_a_killed_worker(own, dask, tmp_path, request):
    path = write("a.yaml", "events: [{type: grid_sag, at_s: 0.1, v_pu: 0.5}]\nstep_s: 5e-4")
    source, there = plan(path, cases=7 * 256), tmp_path / "there"
    write_dataset(source, tmp_path / "here")
    command = "dataset", path, "-n", str(source.cases), "-o", there, "--cluster", dask.address
    with subprocess.Popen([sys.executable, "-m", "gridtwin", *command], env=ENVIRONMENT) as client:
        wait_until(lambda: any(there.glob("*.parquet")))
        client.kill()
    kept, shares = len(shards(there)), []

    def kill_once(share):
        shares.append(share)
        if len(shares) == 1:
            dask.kill_worker()

    request.getfixturevalue("files_gone")
    assert write_dataset(source, there, progress=kill_once, cluster=dask.client) == 7 - kept > 1
    assert len(shares) == 7 - kept
    assert shards(there) == shards(tmp_path / "here")
    data = gridtwin.load_dataset(there)
    assert np.array_equal(data.rows["seed"], gridtwin.load_dataset(tmp_path / "here").rows["seed"])
    assert len(set(data.rows["seed"])) == source.cases


def test_the_work_goes_on_when_all_workers_are_replaced(dask):
    with workers_for(dask.client) as workers:
        found = []
        for _, process in workers.results(lambda _: os.getpid(), range(40)):
            if not found:
                while dask.workers:
                    dask.kill_worker()
                dask.add_workers()
            found.append(process)
    assert len(found) == 40 and dask.workers[-1].pid in found


def test_a_cluster_that_cannot_work_says_why(cli, tmp_path, monkeypatch):
    def refusal(address):
        code, _, errors = cli("sweep", "islanding", "--cluster", address)
        assert code == 2 and "Traceback" not in errors
        return errors

    monkeypatch.setenv(cluster.WAIT_VARIABLE, "0.3")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        assert "no Dask scheduler answers" in refusal(f"127.0.0.1:{unheard.getsockname()[1]}")
    assert "No such file" in refusal("scheduler.json")
    with LocalDask(tmp_path) as dask:
        monkeypatch.setenv(cluster.WAIT_VARIABLE, "2")
        assert "has had no workers for 2 s" in refusal(dask.address)
        (package := tmp_path / "elsewhere" / "gridtwin").mkdir(parents=True)
        (package / "__init__.py").write_text(
            "raise ModuleNotFoundError(\"No module named 'gridtwin'\")"
        )
        dask.add_workers(path=package.parent)
        assert "has no gridtwin" in refusal(dask.address)
        (package / "__init__.py").write_text("raise ImportError('half installed')")
        assert "has an older or a broken gridtwin" in refusal(dask.address)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "gridtwin[cluster]" in refusal(dask.address)


def test_a_worker_with_other_code_is_refused(dask, monkeypatch):
    monkeypatch.setattr(remote, "release", lambda: "9.0")
    with pytest.raises(InputError, match=r"has gridtwin \d.*install this one, 9\.0"):
        gridtwin.simulate_many("islanding", 8, cluster=dask.client)
