"""What runs on a worker. It imports little, because Dask calls most of it in its event loop."""

from collections.abc import Callable
from functools import cache
from hashlib import blake2b
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from threading import Condition, Lock
from typing import Any

_MOST_KEPT = 8  # a client that is killed cannot take its payload back
_LONGEST_WAIT_S = 10.0  # for a payload; the client looks for new workers every second
_SOURCES = ("twin", "diagnosis", "envs", "agents", "scenarios")

_payloads: dict[str, "_Received"] = {}
_arrival = Condition()


class _Received:
    """A task as it came. The first item opens it, and the worker's threads then share it."""

    def __init__(self, content: bytes) -> None:
        self._content, self._lock = content, Lock()
        self._reply: Callable[[Any], bytes] | None = None

    def reply(self, item: Any) -> bytes:
        from .payload import Opened

        with self._lock:
            if self._reply is None:
                self._reply, self._content = Opened(self._content).reply, b""
        return self._reply(item)


@cache
def release() -> str:
    """Return the version with a digest of the code, since commits between releases share one."""
    package = Path(str(import_module("gridtwin").__file__)).parent
    folders = [package, *(Path(__file__).parents[2] / name for name in _SOURCES)]
    paths = {path.resolve() for folder in folders for path in folder.rglob("*.py")}
    texts = sorted(path.read_bytes().replace(b"\r", b"") for path in paths)
    return f"{version('gridtwin')} (code {blake2b(b''.join(texts), digest_size=4).hexdigest()})"


def status(key: str) -> tuple[str, bool]:
    return release(), key in _payloads


def receive(key: str, content: bytes) -> None:
    with _arrival:
        _payloads.setdefault(key, _Received(content))
        _arrival.notify_all()
    for old in list(_payloads)[:-_MOST_KEPT]:
        forget(old)


def forget(key: str) -> None:
    _payloads.pop(key, None)


def perform(key: str, item: Any, content: bytes | None = None) -> bytes | None:
    """Return the reply for one item, or None if this worker has not been given the task."""
    if content:
        receive(key, content)
    # Giving up at once would start Dask's count of the workers that this item has killed anew.
    with _arrival:
        payload = _arrival.wait_for(lambda: _payloads.get(key), _LONGEST_WAIT_S)
    return payload.reply(item) if payload else None
