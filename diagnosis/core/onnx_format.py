"""Writing the few messages of onnx.proto that a `Graph` needs. Numbers are that file's fields.

The package `onnx` would do this too, but importing it would add to every short study's time.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

OPSET = 18
_IR_VERSION = 8
_ELEMENT_TYPES = {"float32": 1, "int32": 6, "int64": 7, "bool": 9, "float64": 11}
# By Python type, the field that holds an attribute's value and the attribute's type.
_ATTRIBUTES: dict[type, tuple[int, int]] = {float: (2, 1), int: (3, 2), str: (4, 3), list: (8, 7)}


def _varint(number: int) -> bytes:
    number %= 2**64
    found = bytearray()
    while number > 127:
        found.append(number & 127 | 128)
        number >>= 7
    found.append(number)
    return bytes(found)


def _field(number: int, value: Any) -> bytes:
    """A mapping is a message, and a list is a repeated field."""
    if isinstance(value, list):
        return b"".join([_field(number, item) for item in value])
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, dict):
        value = _message(value)
    content: bytes = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _message(fields: Mapping[int, Any]) -> bytes:
    return b"".join([_field(number, value) for number, value in fields.items()])


def node_bytes(
    operator: str, inputs: list[str], outputs: list[str], attributes: Mapping[str, Any]
) -> bytes:
    typed = [
        {1: name, field: value, 20: kind}
        for name, value in attributes.items()
        for field, kind in [_ATTRIBUTES[type(value)]]
    ]
    return _message({1: inputs, 2: outputs, 4: operator, 5: typed})


def model_bytes(
    nodes: list[bytes],
    arrays: Mapping[str, NDArray[Any]],
    takes: tuple[str, Sequence[int]],
    output: str,
    metadata: Mapping[str, str],
) -> bytes:
    """Return a model from float32 rows, whose name and shape `takes` gives, to a float32 table."""

    def table(name: str, sizes: Sequence[int | str]) -> dict[int, Any]:
        dimensions = [{2 if isinstance(size, str) else 1: size} for size in ("rows", *sizes)]
        return {1: name, 2: {1: {1: _ELEMENT_TYPES["float32"], 2: {1: dimensions}}}}

    tensors = [
        {1: list(x.shape), 2: _ELEMENT_TYPES[x.dtype.name], 8: name, 9: x.tobytes()}
        for name, x in arrays.items()
    ]
    graph = {1: nodes, 2: "diagnoser", 5: tensors, 11: table(*takes)}
    graph[12] = table(output, ["classes"])
    about = [{1: key, 2: value} for key, value in metadata.items()]
    return _message({1: _IR_VERSION, 2: "gridtwin", 7: graph, 8: {2: OPSET}, 14: about})
