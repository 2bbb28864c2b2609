"""Calling C from a kernel. Addresses are data, so one compiled kernel serves every library."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _pointer_maker(element: Any) -> Any:
    result = types.CPointer(element)

    def define(typing: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.inttoptr(values[0], context.get_value_type(result))

        return result(types.int64), emit

    return intrinsic(define)


# Each turns an address into something that a kernel can index.
words_at, doubles_at, singles_at = map(_pointer_maker, (types.int64, types.float64, types.float32))


def _call(typing: Any, address: Any, arguments: Any) -> Any:
    """call_c(address, arguments) calls a function that returns an int, on a tuple.

    Its parameters are doubles, and pointers or integers, which all travel as 64 bits.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = [builder.extract_value(values[1], k) for k in range(len(arguments))]
        shape = ir.FunctionType(ir.IntType(32), [value.type for value in given])
        return builder.call(builder.inttoptr(values[0], shape.as_pointer()), given)

    return types.int32(types.int64, arguments), emit


call_c: Any = intrinsic(_call)
