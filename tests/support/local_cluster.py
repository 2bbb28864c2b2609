"""A Dask scheduler and workers as processes on loopback, for the tests and the benchmark."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
from distributed import Client

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_until(is_done, seconds=120):
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.02)


class LocalDask:
    """Every process runs in `folder`, which holds none of the client's files."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.file = folder, folder / "scheduler.json"
        self.workers: list[psutil.Popen] = []

    def __enter__(self):
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", self.file)
        wait_until(lambda: self.file.exists() and self.file.read_text().endswith("}"))
        self.address = json.loads(self.file.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)
        return self

    def __exit__(self, *_):
        self.client.close()
        for process in (*self.workers, self.scheduler):
            if process.poll() is None:
                process.kill()
            process.wait()

    def add_workers(self, count=1, path=ROOT):
        """`path` is where they import gridtwin from."""
        options = self.address, "--no-nanny", "--nthreads", "1"
        self.workers += [self._start("worker", *options, path=path) for _ in range(count)]
        wait_until(lambda: len(self.client.nthreads()) == len(self.workers))

    def kill_worker(self):
        (worker := self.workers.pop()).kill()
        worker.wait()
        wait_until(lambda: len(self.client.nthreads()) == len(self.workers))

    def _start(self, kind, *options, path=ROOT):
        return psutil.Popen(
            [sys.executable, "-m", f"distributed.cli.dask_{kind}", *options, *_LOOPBACK],
            cwd=self.folder,
            env=ENVIRONMENT | {"PYTHONPATH": str(path), "TMPDIR": str(self.folder)},
            stderr=subprocess.DEVNULL,
        )
