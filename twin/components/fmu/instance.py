"""One instance of an FMU: its creation, its saved state and its end, through FMI's C interface.

FMPy is not used for this, because it changes the whole process's folder to load a library, which
would disturb runs on other threads.
"""

import ctypes
import os
import weakref
from collections import deque
from ctypes import CFUNCTYPE, byref, c_char_p, c_double, c_int, c_size_t, c_void_p
from typing import Any

import numpy as np

from ...core.arrays import Array, Integers
from ...core.errors import ComponentFailure, InputError
from .package import Package
from .ports import Ports
from .state import (
    BAD_OUTPUT,
    BLOCK_WORDS,
    DETAIL,
    ENDED,
    EXIT_CALL,
    FATAL,
    FAULT,
    HANDLE,
    IN_GETTING,
    IN_SETTING,
    IN_STARTING,
    IN_STEPPING,
    IS_STARTED,
    SETTERS,
    STEP_CALL,
    VALUES,
    WARNING,
)

_CO_SIMULATION = 1
_STATUSES = {2: "discard", 3: "error", FATAL: "fatal", 5: "pending"}
_CALLS = {
    IN_SETTING: "setting its inputs",
    IN_STARTING: "its initialisation",
    IN_STEPPING: "its step",
    IN_GETTING: "getting its outputs",
}
_LOGGERS = {
    2: CFUNCTYPE(None, c_void_p, c_char_p, c_int, c_char_p, c_char_p),
    3: CFUNCTYPE(None, c_void_p, c_int, c_char_p, c_char_p),
}


def _address(function: Any) -> int:
    return ctypes.cast(function, c_void_p).value or 0


class Instance:
    """It is left in initialisation mode. The kernel does the rest through `block`."""

    def __init__(self, package: Package, ports: Ports) -> None:
        self.package, self.ports, self._version = package, ports, package.description.version
        self._library = package.library()
        self._messages = deque[bytes](maxlen=1)
        self._values = np.zeros(sum(transfer.size for transfer in ports.transfers))
        self._references = [np.array(x.references, np.uint32) for x in ports.transfers]
        self.block: Integers = np.zeros(BLOCK_WORDS, np.int64)
        self._fill_block()
        self._instantiate()
        self._set("parameter")
        if self._version == 2:
            self._call("SetupExperiment", 0, c_double(), c_double(), 0, c_double())
            self._call("EnterInitializationMode")
        else:
            self._call("EnterInitializationMode", 0, c_double(), c_double(), 0, c_double())
        self._set("input")

    def _function(self, name: str) -> Any:
        name = f"fmi{self._version}{name}"
        try:
            return getattr(self._library, name if self._version == 3 else _as_in_fmi2(name))
        except AttributeError:
            raise InputError(f"{self.package.name}: its library lacks {name}") from None

    def _call(self, name: str, *arguments: Any, about: str = "") -> None:
        status = self._function(name)(c_void_p(int(self.block[HANDLE])), *arguments)
        if not 0 <= status <= WARNING:
            self.block[[FAULT, DETAIL]] = IN_STARTING, status
            raise self.failure(f"fmi{self._version}{name}{about} returned {_status(status)}")

    def _fill_block(self) -> None:
        block, start = self.block, self._values.ctypes.data
        block[EXIT_CALL] = _address(self._function("ExitInitializationMode"))
        block[STEP_CALL], block[VALUES] = _address(self._function("DoStep")), start
        rows = block[SETTERS:].reshape(len(self._references), -1)
        for k, transfer in enumerate(self.ports.transfers):
            if transfer.size:
                call = _address(self._function(f"{'Set' if k < 2 else 'Get'}{transfer.type}"))
                references = self._references[k].ctypes.data, len(transfer.references)
                rows[k] = call, *references, start + transfer.offset, transfer.size

    def _instantiate(self) -> None:
        description, messages = self.package.description, self._messages

        def log(*arguments: Any) -> None:
            if arguments[-3] >= WARNING and arguments[-1]:
                messages.append(arguments[-1])

        logger, resources = _LOGGERS[self._version](log), self.package.resources
        name, token = description.identifier.encode(), description.token.encode()
        memory = ctypes.pythonapi.PyMem_RawCalloc, ctypes.pythonapi.PyMem_RawFree
        callbacks = (c_void_p * 5)(*map(_address, (logger, *memory)))
        if self._version == 2:
            create, place = self._function("Instantiate"), resources.as_uri().encode()
            arguments: Any = name, _CO_SIMULATION, token, place, callbacks, 0, 0
        else:
            create = self._function("InstantiateCoSimulation")
            place, none = os.fsencode(f"{resources}{os.sep}"), c_size_t(0)
            arguments = name, token, place, 0, 0, 0, 0, None, none, None, logger, None
        ending = self._function("Terminate"), self._function("FreeInstance")
        create.restype = c_void_p
        if not (handle := create(*arguments)):
            raise self.failure("it could not be instantiated")
        self.block[HANDLE] = handle
        # At exit another thread may still be inside the kernel.
        kept = logger, callbacks, self._library
        weakref.finalize(self, _release, self.block, *ending, kept).atexit = False

    def _set(self, causality: str) -> None:
        for name, variable, values in self.ports.settings:
            if variable.causality == causality:
                reference = byref(ctypes.c_uint32(variable.reference))
                arguments = reference, c_size_t(1), values.ctypes, c_size_t(len(values))
                self._call(f"Set{variable.type}", *arguments, about=f" for {name}")

    def failure(self, cause: str) -> ComponentFailure:
        said = "".join(f" ({text.decode(errors='replace').strip()})" for text in self._messages)
        return ComponentFailure(f"the FMU {self.package.name}", cause + said)

    def fault(self) -> ComponentFailure | None:
        """Return what the kernel has found wrong, if anything."""
        fault, detail = self.block[[FAULT, DETAIL]].tolist()
        if fault == BAD_OUTPUT:
            wire = self.ports.outputs[detail]
            kind = np.float32 if wire.is_single else np.float64
            value = wire.scale * float(np.frombuffer(self._values, kind, 1, wire.offset)[0])
            text = "NaN" if np.isnan(value) else f"{value:g}"
            return self.failure(
                f"its output {wire.variable} is {text}, which {wire.name} cannot take"
            )
        if fault == ENDED:
            return self.failure("it asked to end the simulation")
        if fault:
            return self.failure(f"{_CALLS[fault]} returned {_status(detail)}")
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy goes through the serialised state, since a plain one is its instance's own."""
        if not self.package.description.can_fork:
            raise InputError(
                f"this run cannot be forked or copied, because the FMU {self.package.name} cannot "
                "save its state; export it with canGetAndSetFMUState and canSerializeFMUState"
            )
        if self.block[FAULT]:
            raise InputError(f"this run cannot be forked: the FMU {self.package.name} has failed")
        state, size = c_void_p(), c_size_t()
        self._call("GetFMUState", byref(state))
        self._call("SerializedFMUStateSize", state, byref(size))
        self._call("SerializeFMUState", state, saved := (ctypes.c_char * size.value)(), size)
        self._call("FreeFMUState", byref(state))
        return Instance, (self.package, self.ports), (self._values.copy(), saved.raw)

    def __setstate__(self, kept: tuple[Array, bytes]) -> None:
        (self._values[:], saved), state = kept, c_void_p()
        rows = self.block[SETTERS:].reshape(len(self._references), -1).tolist()
        for transfer, (call, *words) in zip(self.ports.transfers[:2], rows, strict=False):
            if call:  # it may not be able to start from the inputs' default values
                self._call(f"Set{transfer.type}", *map(c_size_t, words))
        self._call("ExitInitializationMode")
        self.block[IS_STARTED] = 1
        self._call("DeserializeFMUState", saved, c_size_t(len(saved)), byref(state))
        self._call("SetFMUState", state)
        self._call("FreeFMUState", byref(state))


def _as_in_fmi2(name: str) -> str:
    return name.replace("FMUState", "FMUstate").replace("Deserialize", "DeSerialize")


def _status(number: int) -> str:
    return f"the status {_STATUSES.get(number, number)}"


def _release(block: Integers, terminate: Any, free: Any, kept: object) -> None:
    """FMI allows no termination after an error, and no call at all after a fatal one."""
    handle, has_erred = c_void_p(int(block[HANDLE])), block[FAULT] in _CALLS
    if block[IS_STARTED] and not has_erred:
        terminate(handle)
    if not (has_erred and block[DETAIL] == FATAL):
        free(handle)
