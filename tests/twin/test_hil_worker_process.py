"""Observers and the page work in processes of their own, whatever they do there."""

import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest
from rigs import opened, run_until, verdicts_of

from gridtwin.dashboard import serving
from gridtwin.diagnosis.online.observer import Observer
from gridtwin.twin.hil.worker_process import WorkerProcess

PACED = {"role": "plant", "udp": {}}


def observer_that(act):
    """It says healthy, after `act` has seen how many looks there have been."""
    looks = []

    def judge(x):
        looks.append(len(x))
        act(len(looks))
        return np.tile([1.0, 0.0], (len(x), 1))

    return Observer(judge, classes=["healthy", "other"], channels=["ia_a"], window=40, sensor="pcc")


def test_a_stuck_observer_never_holds_up_the_run_and_what_it_missed_is_counted(
    tmp_path, monkeypatch
):
    def stick(looks):
        while looks == 3 and not (tmp_path / "go").exists():
            time.sleep(0.01)

    monkeypatch.setattr("gridtwin.twin.hil.subscribers._LONGEST_BACKLOG", 5)
    with opened(tmp_path, PACED, observer_that(stick)) as run:
        run.watch(lambda run: run.audience.skipped and (tmp_path / "go").touch(), every_s=0)
        run_until(run, lambda: run.audience.skipped and len(verdicts_of(run)) and run.elapsed_s > 1)
    assert verdicts_of(run)[-1][1] == "healthy"
    assert run.summary()["skipped_deliveries"] >= 5


def test_an_observer_that_cannot_be_copied_works_in_the_loop_and_the_run_says_so(tmp_path):
    lock = threading.Lock()
    with opened(tmp_path, PACED, observer_that(lambda _: lock.locked())) as run:
        run.run(0.1)
    assert "observers work in the run's loop" in run.findings[0]["text"]
    assert [name for _, name in verdicts_of(run)] == ["healthy"]


def test_an_observers_error_is_raised_in_the_run(tmp_path):
    with (
        pytest.raises(RuntimeError, match="ZeroDivisionError"),
        opened(tmp_path, PACED, observer_that(lambda looks: 1 / (looks - 3))) as run,
    ):
        run.run(60)


def test_the_run_outlives_its_page_but_stops_with_a_cause_without_its_observers(tmp_path):
    def started_by(opening):
        before = psutil.Process().children()
        entered = stack.enter_context(opening)
        (process,) = set(psutil.Process().children()) - set(before)
        return entered, process

    with ExitStack() as stack:
        run, observers = started_by(opened(tmp_path, PACED, observer_that(lambda _: None)))
        started_by(serving(run))[1].kill()
        run_until(run, lambda: any("dashboard's process ended" in x["text"] for x in run.findings))
        assert not run.failure
        observers.kill()
        run.run(60)
    assert "the observers' process ended" in run.failure


SCRIPT = """
import os
import numpy as np
import gridtwin
from gridtwin.hil import open_hil

def judge(x):
    print(os.getpid())
    return np.ones((len(x), 1))

mine = gridtwin.Observer(judge, classes=["healthy"], channels=["ia_a"], window=40)
print("begun", flush=True)
rig = {"extends": "four_inverters", "hil": {"role": "plant", "udp": {}}}
with open_hil(rig, observers=mine) as run:
    run.run(60)
"""


def test_a_script_needs_no_main_guard_and_a_kill_leaves_no_process(tmp_path):
    (tmp_path / "mine.py").write_text(SCRIPT)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}}
    with subprocess.Popen([sys.executable, "mine.py"], stdout=subprocess.PIPE, **options) as script:
        try:
            assert script.stdout.readline().strip() == b"begun"
            assert int(script.stdout.readline()) != script.pid
        finally:
            script.kill()
        assert b"begun" not in script.communicate(timeout=60)[0]  # which waits for both to end


def test_items_of_any_size_are_answered_once_and_in_order():
    aside = WorkerProcess("it", lambda: lambda item: [len(item)])
    sizes = [1, 10**6, 7, 0, *range(999)]
    for size in sizes:
        aside.post(bytes(size))
    assert aside.exchange() + aside.finish() == sizes
    aside.close()
