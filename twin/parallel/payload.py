"""A task as bytes, with its scenarios' files and the user's own code, and its replies."""

import io
import pickle
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..core.errors import DivergenceError, InputError
from ..core.pickling import Sender, receive, sent_class
from ..scenario.document import Document
from ..scenario.files import Copies, named_files
from ..simulation.template import ScenarioTemplate

LARGEST_BYTES = 1_000_000_000


class _Packer(Sender):
    """Notes each scenario that it meets, and leaves out what a template has read from files."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.documents: list[Document] = []

    def persistent_id(self, value: Any) -> Any:
        if type(value) is not Document:
            return None
        self.documents.append(value)
        return vars(value)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ScenarioTemplate):
            return type(value), (value.document,), {"overrides": value.overrides}
        return super().reducer_override(value)


def pack(task: Callable[[Any], Any], with_files: bool) -> bytes:
    packer = _Packer(pickled := io.BytesIO())
    packer.send(task)
    if not with_files:
        return pickle.dumps((pickled.getvalue(), None))
    paths = {path for document in packer.documents for path in named_files(document)}
    if (size := sum(path.stat().st_size for path in paths)) > LARGEST_BYTES:
        raise InputError(
            f"the scenarios name {size:,} bytes of files, and {LARGEST_BYTES:,} can be sent"
        )
    files = [(path, path.resolve(), path.read_bytes()) for path in paths]
    return pickle.dumps((pickled.getvalue(), files))


class Opened:
    """A task on a worker. Its scenarios read copies, and its replies name the user's own files."""

    def __init__(self, content: bytes) -> None:
        pickled, files = pickle.loads(content)
        self._copies = copies = None if files is None else Copies(files)

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, fields: dict[str, Any]) -> Document:
                return _moved(Document(**fields), copies) if copies else Document(**fields)

        self._task: Callable[[Any], Any] | InputError
        self._classes: dict[type, int] = {}
        try:
            self._task, self._classes = receive(Unpacker(io.BytesIO(pickled)))
        except InputError as error:
            self._task = error
        except ImportError as error:
            self._task = InputError(f"a worker lacks what the work needs: {error}")

    def reply(self, item: Any) -> bytes:
        try:
            outcome = self._task if isinstance(self._task, InputError) else self._task(item)
        except (InputError, DivergenceError) as error:
            outcome = error
        copies, classes = self._copies, self._classes

        class Replier(pickle.Pickler):
            def persistent_id(self, value: Any) -> str | int | None:
                if copies and type(value) is str and copies.root in value:
                    return copies.as_the_users(value)
                return classes.get(value) if isinstance(value, type) else None

        Replier(reply := io.BytesIO(), protocol=5).dump(outcome)
        return reply.getvalue()


def _moved(document: Document, copies: Copies) -> Document:
    origins = {p: x._replace(folder=copies.folder(x.folder)) for p, x in document.origins.items()}
    return replace(document, origins=origins, home=copies.folder(document.home))


class _ReplyReader(pickle.Unpickler):
    def persistent_load(self, name: str | int) -> str | type:
        return name if isinstance(name, str) else sent_class(name)


def opened_reply(reply: bytes) -> Any:
    """Return a task's result, or the error that it met."""
    return _ReplyReader(io.BytesIO(reply)).load()
