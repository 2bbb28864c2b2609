"""Joining kernels into one function, and compiling that once for each state of its source."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from hashlib import blake2b
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ..core.registry import is_built_in
from .callbacks import call_python, raising
from .jit import cached_jit
from .values import OPTIONS, kernel

Kernel = Callable[..., Any]

_KERNEL_FOLDERS = ("core", "simd", "solver", "components", "attacks", "network")
_KNOWN_TO_NUMBA = ("gridtwin", "numba", "numpy", "math", "cmath", "builtins")


def _generated(parameters: str, lines: Sequence[str], kernels: Sequence[Kernel]) -> Kernel:
    """Write one flat function. Nested ones would be optimised again at every level."""
    names = ", ".join(f"k{n}" for n in range(len(kernels)))
    body = "".join(f"\n        {line}" for line in lines)
    source = f"def enclose({names}):\n    def joined({parameters}):{body}\n    return joined"
    scope: dict[str, Any] = {"__name__": __name__}
    exec(source, scope)
    joined: Kernel = scope["enclose"](*kernels)
    return kernel(joined)


def in_turn(kernels: Sequence[Kernel], parameters: str) -> Kernel:
    """Return a kernel that calls each of these with its own parameters."""
    if len(kernels) == 1:
        return kernels[0]
    calls = [f"k{n}({parameters})" for n in range(len(kernels))]
    return _generated(parameters, calls or ["pass"], kernels)


def by_number(kernels: Sequence[Kernel], parameters: str) -> Kernel:
    """Return a kernel whose first parameter says which of these to call with the others."""
    choices = [f"if number == {n}: return k{n}({parameters})" for n in range(len(kernels))]
    return _generated(f"number, {parameters}", [*choices, "return float('nan')"], kernels)


@cache
def source_digest() -> str:
    """Identify the built-in kernels' sources. Numba's own check misses edits in other files."""
    digest = blake2b(digest_size=8)
    for folder in _KERNEL_FOLDERS:
        for path in sorted((Path(__file__).parents[1] / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _traces(value: Any, names: Sequence[str], seen: set[int]) -> Iterator[Any]:
    """Yield all that a value adds to compiled code, and make each user's function a kernel.

    `source_digest` covers built-in functions, but not what they were joined with.
    """
    value = getattr(value, "py_func", value) if _is_dispatcher(value) else value
    if isinstance(value, np.ndarray):
        yield value.tobytes(), value.dtype.str, value.shape
    elif isinstance(value, tuple):
        yield getattr(value, "_fields", len(value))
        for item in value:
            yield from _traces(item, names, seen)
    elif isinstance(value, int | float | complex | str | np.generic | None):
        yield value
    elif isinstance(value, ModuleType):
        if value.__name__.partition(".")[0] not in _KNOWN_TO_NUMBA and id(value) not in seen:
            for name in names:
                yield from _traces(vars(value).get(name), names, seen | {id(value)})
        yield value.__name__
    elif not isinstance(value, FunctionType):
        yield call_python if value is call_python else getattr(value, "__name__", None)
        yield getattr(value, "_fields", None)
    elif id(value) not in seen:
        yield from _function_traces(value, seen | {id(value)})


def _is_dispatcher(value: Any) -> bool:
    return type(value).__module__.startswith("numba.") and hasattr(value, "py_func")


def _function_traces(function: FunctionType, seen: set[int]) -> Iterator[Any]:
    names: list[str] = []
    used = [cell.cell_contents for cell in function.__closure__ or ()]
    if function.__module__.partition(".")[0] in _KNOWN_TO_NUMBA:
        yield function.__module__, function.__qualname__
        used = used if is_built_in(function) else []
        used += [call_python] * ("call_python" in function.__code__.co_names)
    else:
        kernel(function)
        for code in _codes(function.__code__):
            names += code.co_names
            constants = [x for x in code.co_consts if not isinstance(x, CodeType)]
            yield code.co_code, code.co_names, code.co_varnames, constants
        used += [function.__defaults__, *map(function.__globals__.get, names)]
    for value in used:
        yield from _traces(value, names, seen)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _codes(inner)


def compile_cached(
    function: Any, name: str, signature: Any, names: dict[str, Any], **options: Any
) -> Any:
    """Compile a copy of a function that also sees `names`, or load it from the cache.

    The cache's key covers the code and constants of every plug-in that those names lead to.
    """
    traces = list(_traces(tuple(names.values()), (), set()))
    calls_python = any(trace is call_python for trace in traces)
    described = repr([trace for trace in traces if trace is not call_python])
    digest = blake2b((source_digest() + described).encode(), digest_size=8).hexdigest()
    entry = FunctionType(function.__code__, function.__globals__ | names)
    # Numba names the cache file and the symbols after this.
    entry.__qualname__ = f"{name}_{digest}"
    compiled = cached_jit(entry, signature, nogil=True, **OPTIONS | options).get_overload(signature)
    return raising(compiled) if calls_python else compiled


def gist(error: Exception) -> str:
    """Return the cause and the place of a failed compilation, from numba's many pages on it."""
    lines = [line.strip() for line in re.sub(r"\x1b\[[\d;]*m", "", str(error)).splitlines()]
    lines = [line for line in lines if line]
    start = max((k for k, line in enumerate(lines) if "Failed in nopython" in line), default=-1)
    places = [k for k in range(start + 1, len(lines)) if lines[k].startswith('File "')]
    end = places[0] if places else len(lines)
    return " ".join(lines[start + 1 : min(end, start + 4)] + [lines[k] for k in places[:1]])[:600]
