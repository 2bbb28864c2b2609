"""A task as bytes, with its scenarios' files and the user's own code, and its replies."""

import io
import pickle
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from ..core.errors import DivergenceError, InputError
from ..scenario.document import Document
from ..scenario.files import Copies, named_files
from ..simulation.template import ScenarioTemplate

LARGEST_BYTES = 1_000_000_000


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes each scenario that it meets, and leaves out what a study has read from files."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.documents: list[Document] = []
        self.own_modules: list[ModuleType] = []

    def persistent_id(self, value: Any) -> Any:
        if type(value) is not Document:
            return None
        self.documents.append(value)
        return vars(value)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ScenarioTemplate):
            return type(value), (value.document,), {"overrides": value.overrides}
        if isinstance(value, type | FunctionType):
            module = sys.modules.get(value.__module__)
            is_known = value.__module__ in cloudpickle.list_registry_pickle_by_value()
            if module and not is_known and _is_users(module):
                cloudpickle.register_pickle_by_value(module)
                self.own_modules.append(module)
        return super().reducer_override(value)


def _is_users(module: ModuleType) -> bool:
    """Say whether a module is a Python file that is not installed, so that no worker has it."""
    path = Path(getattr(module, "__file__", None) or "")
    is_installed = module.__name__.partition(".")[0] in ("gridtwin", *sys.stdlib_module_names) or {
        "site-packages",
        "dist-packages",
    } & set(path.parts)
    return path.suffix == ".py" and not is_installed


def pack(task: Callable[[Any], Any], with_files: bool) -> bytes:
    packer = _Packer(pickled := io.BytesIO())
    try:
        packer.dump(task)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"the work cannot be sent to another process: {error}") from None
    finally:
        for module in packer.own_modules:
            cloudpickle.unregister_pickle_by_value(module)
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
        try:
            self._task = Unpacker(io.BytesIO(pickled)).load()
        except InputError as error:
            self._task = error
        except ImportError as error:
            self._task = InputError(f"a worker lacks what the work needs: {error}")

    def reply(self, item: Any) -> bytes:
        try:
            outcome = self._task if isinstance(self._task, InputError) else self._task(item)
        except (InputError, DivergenceError) as error:
            outcome = error
        copies = self._copies

        class Replier(pickle.Pickler):
            def persistent_id(self, value: Any) -> str | None:
                if copies and type(value) is str and copies.root in value:
                    return copies.as_the_users(value)
                return None

        Replier(reply := io.BytesIO(), protocol=5).dump(outcome)
        return reply.getvalue()


def _moved(document: Document, copies: Copies) -> Document:
    origins = {p: x._replace(folder=copies.folder(x.folder)) for p, x in document.origins.items()}
    return replace(document, origins=origins, home=copies.folder(document.home))


class _ReplyReader(pickle.Unpickler):
    def persistent_load(self, text: str) -> str:
        return text


def opened_reply(reply: bytes) -> Any:
    """Return a task's result, or the error that it met."""
    return _ReplyReader(io.BytesIO(reply)).load()
