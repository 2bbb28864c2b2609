"""Sending work to another process of ours, with the user's own code and plug-ins."""

import pickle
import sys
from pathlib import Path
from types import FunctionType, ModuleType
from typing import IO, Any
from weakref import WeakValueDictionary

import cloudpickle

from .errors import InputError
from .registry import registrations

_sent = WeakValueDictionary[int, type]()  # the classes that went by value, under their ids


class Sender(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles by value whatever the other process could not import."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._own_modules: list[ModuleType] = []
        self._classes: dict[int, type] = {}

    def send(self, work: Any) -> None:
        """Write what `receive` reads. Plug-ins go first, since opening the work may need them."""
        try:
            self.dump(registrations())
            self.dump(work)
            self.dump(dict(self._classes))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"the work cannot be sent to another process: {error}") from None
        finally:
            for module in self._own_modules:
                cloudpickle.unregister_pickle_by_value(module)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            module = sys.modules.get(value.__module__)
            is_known = value.__module__ in cloudpickle.list_registry_pickle_by_value()
            if module and not is_known and _is_users(module):
                cloudpickle.register_pickle_by_value(module)
                self._own_modules.append(module)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented:
            self._classes[id(value)] = _sent[id(value)] = value
        return reduced


def _is_users(module: ModuleType) -> bool:
    """Say whether a module is a Python file that is not installed, so that no worker has it."""
    path = Path(getattr(module, "__file__", None) or "")
    is_ours = module.__name__.partition(".")[0] in ("gridtwin", *sys.stdlib_module_names)
    is_installed = is_ours or {"site-packages", "dist-packages"} & set(path.parts)
    return path.suffix == ".py" and not is_installed


def receive(unpickler: pickle.Unpickler) -> tuple[Any, dict[type, int]]:
    """Register the sender's plug-ins. Return its work, and its numbers for the classes in it."""
    for register, kind in unpickler.load():
        register(kind)
    work = unpickler.load()
    return work, {kind: number for number, kind in unpickler.load().items()}


def sent_class(number: int) -> type:
    """Return the class that a reply names. By value, it would overwrite the original."""
    return _sent[number]
