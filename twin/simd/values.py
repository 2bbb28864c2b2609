"""The values that kernels compute with: `Real`, `Phasor` and `Triple`, one in every lane.

Lanes cannot branch apart, so a kernel chooses with `where` and skips work with `any_lane`.
These names exist only inside functions marked `@kernel`.
"""

from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any, Protocol, TypeVar
from weakref import WeakSet

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from ..core.registry import is_built_in
from . import packs

Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")

OPTIONS = {"error_model": "numpy", "fastmath": set(packs.FLAGS), "_nrt": False}


class Triple(Protocol):
    """Three reals, with arithmetic part by part: phases a, b, c or modes alpha, beta, zero."""

    def __add__(self, other: "Triple | float", /) -> "Triple": ...
    def __sub__(self, other: "Triple | float", /) -> "Triple": ...
    def __mul__(self, other: "Triple | float", /) -> "Triple": ...
    def __truediv__(self, other: "Triple | float", /) -> "Triple": ...
    def __radd__(self, other: float, /) -> "Triple": ...
    def __rsub__(self, other: float, /) -> "Triple": ...
    def __rmul__(self, other: float, /) -> "Triple": ...
    def __neg__(self) -> "Triple": ...


if TYPE_CHECKING:
    Real = float
    Phasor = complex
else:

    class Real:
        """A number in every lane."""

    class Phasor:
        """A complex number in every lane."""


_kernels = WeakSet[Callable[..., Any]]()


def _jitable(function: Function, **options: Any) -> Function:
    if function not in _kernels:
        _kernels.add(function)
        source = function if is_built_in(function) else _as_ours(function)
        overload(function, jit_options=options | OPTIONS, strict=False)(lambda *_, **__: source)
    return function


def _as_ours(function: Any) -> Any:
    """Loading cached code imports its functions' modules, and a worker has no plug-in's."""
    made_of = function.__globals__, function.__name__, function.__defaults__, function.__closure__
    copy = FunctionType(function.__code__, *made_of)
    copy.__module__, copy.__qualname__ = __name__, function.__qualname__
    return copy


def kernel(function: Function) -> Function:
    """Let other kernels call this function; it is compiled into them."""
    return _jitable(function, forceinline=True)


def rare_kernel(function: Function) -> Function:
    """Like `kernel`, for work outside the time step, where inlining only slows compilation."""
    return _jitable(function, forceinline=False)


def _assembled(*kinds: Any) -> Any:
    result = packs.pack_type(len(kinds), packs.lanes_of(*kinds))
    real = packs.pack_type(packs.REAL, result.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, kinds, strict=True)
        return packs.join(
            builder, [packs.convert(context, builder, *p, real) for p in pairs], result
        )

    return result(*kinds), emit


def _triple(typing: Any, first: Any, second: Any, third: Any) -> Any:
    """triple(a, b, c) joins three reals."""
    return _assembled(first, second, third)


def _phasor(typing: Any, real: Any, imaginary: Any) -> Any:
    """phasor(real, imaginary) joins two reals."""
    return _assembled(real, imaginary)


def _parts(typing: Any, kind: Any) -> Any:
    """parts(value) returns the reals of a phasor or a triple."""
    result = types.UniTuple(packs.pack_type(packs.REAL, kind.lanes), kind.parts)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_tuple(builder, result, packs.split(builder, values[0], kind))

    return result(kind), emit


def _where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """where(condition, chosen, otherwise) chooses lane by lane."""
    shape = packs.parts_of(packs.common_type(chosen, otherwise))
    result = packs.pack_type(shape, packs.lanes_of(mask, chosen, otherwise))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def select(x: Any, y: Any) -> Any:
            return builder.select(values[0], x, y)

        return packs.elementwise(context, builder, result, (chosen, otherwise), values[1:], select)

    return result(mask, chosen, otherwise), emit


def _extreme(symbol: str, name: str) -> Any:
    def define(typing: Any, left: Any, right: Any) -> Any:
        result = packs.common_type(left, right)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def choose(x: Any, y: Any) -> Any:
                return builder.select(builder.fcmp_ordered(symbol, y, x), y, x)

            return packs.elementwise(context, builder, result, (left, right), values, choose)

        return result(left, right), emit

    define.__doc__ = f"{name}(value, bound) returns the {name} of the two, part by part."
    return intrinsic(define)


def _zero_like(typing: Any, kind: Any) -> Any:
    return kind(kind), lambda context, builder, signature, values: values[0].type(None)


def _sqrt(typing: Any, kind: Any) -> Any:
    """sqrt(value) returns a real's square root."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, register = packs.lanes_of(kind), values[0].type
        name = "llvm.sqrt.f64" if lanes == 1 else f"llvm.sqrt.v{lanes}f64"
        shape = ir.FunctionType(register, [register])
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)

    return kind(kind), emit


def _any_lane(typing: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(packs.lanes_of(mask)))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(mask), emit


def _seldom(typing: Any, condition: Any) -> Any:
    """Keep rare work behind a branch; the compiler would do it always, and then select."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bit = cgutils.bool_t
        shape = ir.FunctionType(bit, [bit, bit])
        expect = cgutils.get_or_insert_function(builder.module, shape, "llvm.expect.i1")
        return builder.call(expect, [values[0], cgutils.false_bit])

    return types.boolean(types.boolean), emit


def _prefetch(typing: Any, kind: Any, offset: Any) -> Any:
    """prefetch(array, offset) readies an element for writing. It may lie past the array's end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = context.make_array(kind)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(start, [values[1]]), cgutils.voidptr_t)
        hints = [cgutils.int32_t(x) for x in (1, 3, 1)]  # for writing, into the nearest data cache
        shape = ir.FunctionType(ir.VoidType(), [address.type, *(hint.type for hint in hints)])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape),
            [address, *hints],
        )
        return context.get_dummy_value()

    return types.none(kind, types.int64), emit


if TYPE_CHECKING:

    def prefetch(array: Any, offset: int) -> None: ...
    def triple(first: Real, second: Real, third: Real) -> Triple: ...
    def phasor(real: Real, imaginary: Real) -> Phasor: ...
    def parts(value: Triple | Phasor) -> tuple[Real, ...]: ...
    def where(mask: bool, chosen: Value, otherwise: Value) -> Value: ...
    def smaller(value: Value, bound: Value | Real) -> Value: ...
    def larger(value: Value, bound: Value | Real) -> Value: ...
    def zero_like(value: Value) -> Value: ...
    def sqrt(value: Real) -> Real: ...
    def any_lane(mask: bool) -> bool: ...
    def seldom(condition: bool) -> bool: ...

else:
    triple, phasor, parts = intrinsic(_triple), intrinsic(_phasor), intrinsic(_parts)
    where, sqrt, any_lane = intrinsic(_where), intrinsic(_sqrt), intrinsic(_any_lane)
    smaller, larger = _extreme("<", "smaller"), _extreme(">", "larger")
    seldom, zero_like = intrinsic(_seldom), intrinsic(_zero_like)
    prefetch = intrinsic(_prefetch)


@kernel
def clip(value: Value, low: Value | Real, high: Value | Real) -> Value:
    """Limit a value part by part; NaN passes, so that a failure stays visible."""
    return smaller(larger(value, low), high)


@kernel
def total(value: Triple) -> Real:
    first, second, third = parts(value)
    return first + second + third


@kernel
def conjugate(value: Phasor) -> Phasor:
    """Return a phasor's complex conjugate."""
    real, imaginary = parts(value)
    return phasor(real, -imaginary)


@kernel
def norm_squared(value: Phasor) -> Real:
    """Return the square of a phasor's length."""
    real, imaginary = parts(value)
    return real * real + imaginary * imaginary
