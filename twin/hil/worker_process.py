"""A process beside a live run, for work that would hold up its deadlines.

A thread will not do, since it shares the interpreter's lock. Nor will `multiprocessing`, which
either forks a process with threads, or runs the user's script again.
"""

import io
import os
import pickle
import secrets
import subprocess
import sys
import traceback
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing.connection import Listener
from typing import Any

from ..core.errors import InputError
from ..core.pickling import Sender, receive

Worker = Callable[[Any], Iterable[Any]]  # takes an item, and gives any number of replies

_BATCH_BYTES = 100_000  # what a socket takes without waiting for its reader
_LAST_WORDS_S = 2.0
# Ctrl-C and `kill` may reach the whole group. The run then closes safe, and still needs this one.
_BOOT = """
import signal, sys
from multiprocessing.connection import Client
for number in signal.SIGINT, signal.SIGTERM:
    signal.signal(number, signal.SIG_IGN)
line = Client(sys.argv[1], authkey=sys.stdin.buffer.read())
sys.path[:] = line.recv()
line.recv()(line)
"""


class WorkerLost(RuntimeError):
    """The process has ended."""


class WorkerProcess:
    """A worker that `make` returns there. It is sent a batch only when it has answered the last.

    The run thus never waits for it, and what it has not yet been sent stays in `outbox`.
    It ends with `close`, or with this process.
    """

    def __init__(self, name: str, make: Callable[[], Worker]) -> None:
        Sender(recipe := io.BytesIO()).send(make)
        key = secrets.token_bytes()
        self._name, self._is_busy, self.outbox = name, True, deque[bytes]()
        with Listener(authkey=key) as door:
            command = [sys.executable, "-Pu", "-c", _BOOT, str(door.address)]
            self._process = process = subprocess.Popen(command, stdin=subprocess.PIPE)
            assert process.stdin
            with process.stdin:
                process.stdin.write(key)
            _keep_out_of_the_way(process.pid)
            self._line = line = door.accept()
        self.close = weakref.finalize(self, _end, line, process)
        try:
            with suppress(OSError):  # which waiting for its answer then explains
                for message in (sys.path, _serve, recipe.getvalue()):
                    line.send(message)
            self.finish()
        except BaseException:
            self.close()
            raise

    def post(self, item: Any) -> None:
        self.outbox.append(pickle.dumps(item, pickle.HIGHEST_PROTOCOL))

    def exchange(self, can_wait: bool = False) -> list[Any]:
        """Return the replies that have come, or raise what the worker raised; and send more."""
        replies: list[Any] | Exception = []
        try:
            if self._is_busy and (can_wait or self._line.poll()):
                replies, self._is_busy = self._line.recv(), False
            if self.outbox and not self._is_busy and not isinstance(replies, Exception):
                self._line.send(self._batch())
                self._is_busy = True
        except (EOFError, OSError):
            self.close()
            replies = WorkerLost(f"{self._name} ended with code {self._process.returncode}")
        if isinstance(replies, Exception):
            self._is_busy = False
            self.outbox.clear()
            raise replies
        return replies

    def finish(self) -> list[Any]:
        """Wait until all that was posted is answered."""
        replies = []
        while self._is_busy or self.outbox:
            replies += self.exchange(can_wait=True)
        return replies

    def _batch(self) -> list[bytes]:
        """At least two items, or a backlog of large ones would never shrink."""
        batch: list[bytes] = []
        size = 0
        while self.outbox and (size + len(self.outbox[0]) < _BATCH_BYTES or len(batch) < 2):
            batch.append(self.outbox.popleft())
            size += len(batch[-1])
        return batch


def _keep_out_of_the_way(pid: int) -> None:
    """Leave one core to the run, and do not take over another at the moment that it sends."""
    if sys.platform == "linux":
        with suppress(OSError):  # a container may forbid it
            cores = sorted(os.sched_getaffinity(0))
            os.sched_setaffinity(pid, cores[:-1] or cores)
            os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0))


def _end(line: Any, process: "subprocess.Popen[bytes]") -> None:
    line.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_LAST_WORDS_S)
    process.kill()
    process.wait()


def _serve(line: Any) -> None:
    worker: Worker | None = None
    with suppress(EOFError, OSError):
        while message := line.recv():
            replies: list[Any] | Exception = []
            try:
                if worker:
                    replies = [reply for item in message for reply in worker(pickle.loads(item))]
                else:
                    worker = receive(pickle.Unpickler(io.BytesIO(message)))[0]()
            except InputError as error:
                replies = error
            except Exception as error:  # whose class may be unknown to the run, or not pickle
                replies = RuntimeError(f"{type(error).__name__}: {error}")
                replies.add_note(traceback.format_exc())
            line.send(replies)
