"""Writing a file so that a failure never leaves half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from .errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` only once it is whole."""
    draft = path.with_name(f".{uuid4().hex}.part")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"{path}: cannot be written: {reason}") from None
    finally:
        draft.unlink(missing_ok=True)
