"""Numba types that hold one value for each lane in SIMD registers, and their LLVM code.

Auto-vectorisation of a lane loop fails silently when a kernel grows. These types cannot: an
operation on them is a vector instruction. `values` gives them their Python names.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

DOUBLE = ir.DoubleType()
REAL, PHASOR, TRIPLE = 1, 2, 3
# One lane's triple fills a four-wide register, so a single run is vectorised over its phases.
PADDED_TRIPLE = 4
# Contraction alone: the other fast-math flags assume away NaN and let lanes differ.
FLAGS = ("contract",)

Emitter = Callable[[Any, Any, Any, Any], Any]


class Pack(types.Type):  # type: ignore[misc]
    """A real, a phasor or a triple in each of `lanes` lanes."""

    def __init__(self, parts: int, lanes: int) -> None:
        self.parts, self.lanes = parts, lanes
        super().__init__(f"Pack{parts}x{lanes}")


class Mask(types.Type):  # type: ignore[misc]
    """The result of a comparison in each of `lanes` lanes."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Mask{lanes}")


def pack_type(parts: int, lanes: int) -> Any:
    """Return the numba type of a value; one lane's real is a plain float."""
    return types.float64 if parts == lanes == 1 else Pack(parts, lanes)


def parts_of(kind: Any) -> int:
    return int(getattr(kind, "parts", 1))


def lanes_of(*kinds: Any) -> int:
    return max(int(getattr(kind, "lanes", 1)) for kind in kinds)


def is_padded(kind: Any) -> bool:
    return parts_of(kind) == TRIPLE and lanes_of(kind) == 1


def register_type(lanes: int) -> Any:
    return DOUBLE if lanes == 1 else ir.VectorType(DOUBLE, lanes)


def machine_type(kind: Any) -> Any:
    if is_padded(kind):
        return ir.VectorType(DOUBLE, PADDED_TRIPLE)
    register = register_type(lanes_of(kind))
    return register if parts_of(kind) == REAL else ir.ArrayType(register, parts_of(kind))


@register_model(Pack)
class _PackModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Pack) -> None:
        super().__init__(manager, kind, machine_type(kind))


@register_model(Mask)
class _MaskModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Mask) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.IntType(1), kind.lanes))


def split(builder: Any, value: Any, kind: Any) -> list[Any]:
    """Return the parts of a value, each a real in every lane."""
    if is_padded(kind):
        return [builder.extract_element(value, cgutils.int32_t(k)) for k in range(TRIPLE)]
    return _registers(builder, value)


def join(builder: Any, parts: list[Any], kind: Any) -> Any:
    """Assemble a value from its parts; a part that is one number goes to every lane."""
    if is_padded(kind):
        return _vector(builder, parts, PADDED_TRIPLE)
    lanes = lanes_of(kind)
    spread = [
        _vector(builder, [part] * lanes, lanes) if lanes > 1 and part.type == DOUBLE else part
        for part in parts
    ]
    return _from_registers(builder, spread)


def convert(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    """Broadcast a number or a narrower pack to the type `wanted`."""
    if kind == wanted:
        return value
    if not isinstance(kind, Pack):
        value = context.cast(builder, value, kind, types.float64)
        if is_padded(wanted):
            return _vector(builder, [value] * PADDED_TRIPLE, PADDED_TRIPLE)
    parts = split(builder, value, kind)
    return join(builder, parts * (parts_of(wanted) // len(parts)), wanted)


def elementwise(
    context: Any, builder: Any, result: Any, kinds: Any, values: Any, emit: Callable[..., Any]
) -> Any:
    """Broadcast the operands to `result` and apply `emit` to their matching registers."""
    operands = [
        _registers(builder, convert(context, builder, value, kind, result))
        for value, kind in zip(values, kinds, strict=True)
    ]
    return _from_registers(builder, [emit(*same) for same in zip(*operands, strict=True)])


def common_type(*kinds: Any) -> Any:
    """Return the type that all operands broadcast to, or None if there is none."""
    shapes = {parts_of(kind) for kind in kinds} - {REAL}
    if len(shapes) > 1 or not all(isinstance(k, Pack | types.Float | types.Integer) for k in kinds):
        return None
    return pack_type(max(shapes, default=REAL), lanes_of(*kinds))


def _vector(builder: Any, numbers: list[Any], width: int) -> Any:
    vector = ir.Constant(ir.VectorType(DOUBLE, width), None)
    for place, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, cgutils.int32_t(place))
    return vector


def _registers(builder: Any, value: Any) -> list[Any]:
    if isinstance(value.type, ir.ArrayType):
        return [builder.extract_value(value, k) for k in range(value.type.count)]
    return [value]


def _from_registers(builder: Any, registers: list[Any]) -> Any:
    return registers[0] if len(registers) == 1 else cgutils.pack_array(builder, registers)


def _complex_product(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    result = signature.return_type
    (a, b), (c, d) = (
        split(builder, convert(context, builder, value, kind, result), result)
        for value, kind in zip(values, signature.args, strict=True)
    )
    ac, bd, ad, bc = (builder.fmul(x, y, flags=FLAGS) for x, y in ((a, c), (b, d), (a, d), (b, c)))
    parts = [builder.fsub(ac, bd, flags=FLAGS), builder.fadd(ad, bc, flags=FLAGS)]
    return join(builder, parts, result)


def _define_binary(function: Any, result_type: Callable[[Any, Any], Any], emit: Emitter) -> None:
    def typer(left, right):  # type: ignore[no-untyped-def]  # numba rejects annotations here
        has_pack = isinstance(left, Pack) or isinstance(right, Pack)
        return result_type(left, right) if has_pack else None

    type_callable(function)(lambda context: typer)
    for operands in ((Pack, Pack), (Pack, types.Number), (types.Number, Pack)):
        lower_builtin(function, *operands)(emit)


def _define_arithmetic(name: str, instruction: str) -> None:
    def result_type(left: Any, right: Any) -> Any:
        # Part by part, these would not be the complex operations that they look like.
        if name in ("add", "sub") and (parts_of(left) == PHASOR) != (parts_of(right) == PHASOR):
            return None
        return None if name == "truediv" and parts_of(right) == PHASOR else common_type(left, right)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if name == "mul" and all(parts_of(kind) == PHASOR for kind in signature.args):
            return _complex_product(context, builder, signature, values)
        build = getattr(builder, instruction)
        return elementwise(
            context,
            builder,
            signature.return_type,
            signature.args,
            values,
            lambda x, y: build(x, y, flags=FLAGS),
        )

    for function in (getattr(operator, name), getattr(operator, f"i{name}")):
        _define_binary(function, result_type, emit)


def _define_comparison(function: Any, symbol: str) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return Mask(lanes_of(left, right)) if parts_of(left) == parts_of(right) == REAL else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return elementwise(
            context,
            builder,
            common_type(*signature.args),
            signature.args,
            values,
            lambda x, y: builder.fcmp_ordered(symbol, x, y),
        )

    _define_binary(function, result_type, emit)


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define_arithmetic(_name, _instruction)
for _function, _symbol in ((operator.lt, "<"), (operator.gt, ">")):
    _define_comparison(_function, _symbol)


@type_callable(operator.neg)  # type: ignore[untyped-decorator]
def _type_negation(context: Any) -> Any:
    return lambda kind: kind if isinstance(kind, Pack) else None


@lower_builtin(operator.neg, Pack)  # type: ignore[untyped-decorator]
def _negate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return elementwise(
        context, builder, signature.return_type, signature.args, values, builder.fneg
    )
