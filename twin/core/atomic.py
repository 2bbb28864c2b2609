"""Writing a file so that a failure never leaves half of one."""

import os
import platform
import re
import signal
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from .errors import InputError
from .guard import refuse_if_read

# A draft is named for its machine and process, so that a later run can tell if it was abandoned.
_MACHINE = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
_DRAFT = re.compile(rf"\.{_MACHINE}-(\d{{1,9}})-[0-9a-f]{{32}}\.part")
_drafts: set[Path] = set()


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yield a path beside `path`, which is gone again afterwards."""
    _drafts.add(draft := path.parent / f".{_MACHINE}-{os.getpid()}-{uuid4().hex}.part")
    try:
        yield draft
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"{path}: cannot be written: {reason}") from None
    finally:
        _discard(draft)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` only once it is whole."""
    with drafting(path) as draft:
        yield draft
        refuse_if_read(path)
        draft.replace(path)


@contextmanager
def tidy_if_killed() -> Iterator[None]:
    """Let `kill` delete the drafts first. It then waits for native code, so use this sparingly."""

    def end(number: int, _: object) -> None:
        for draft in list(_drafts):
            _discard(draft)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    usual = signal.signal(signal.SIGTERM, end)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)


def discard_abandoned_drafts(folder: Path) -> None:
    """Delete what a process of this machine was writing when it was killed."""
    for draft in folder.glob(".*.part"):
        if found := _DRAFT.fullmatch(draft.name):
            import psutil

            if not psutil.pid_exists(int(found[1])):
                _discard(draft)


def _discard(draft: Path) -> None:
    with suppress(OSError):
        draft.unlink()
    _drafts.discard(draft)
