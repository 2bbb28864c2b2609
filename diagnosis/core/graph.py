"""A network as a list of ONNX operators, which ONNX Runtime runs without torch.

A model file never holds ONNX itself, whose tensors can name other files and whose nodes can load
libraries or loop. It holds this list, which has no way to say such things, and the ONNX is written
from it here.
"""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...twin.core.errors import InputError
from ...twin.scenario.fields import Section
from ..data.spec import Floats32
from .onnx_format import model_bytes, node_bytes

INPUT, LOGITS, NODES = "x", "logits", "nodes"
_ROWS_AT_ONCE = 64  # more are no quicker, and take memory

Arrays = Mapping[str, NDArray[Any]]
Operator = Literal[
    "Abs", "Add", "And", "ArgMax", "Asinh", "AveragePool", "BatchNormalization", "Cast", "Clip",
    "Concat", "Conv", "Div", "Equal", "Erf", "Exp", "Expand", "Flatten",
    "Gather", "GatherElements", "Gemm", "Greater", "GreaterOrEqual", "Identity", "LSTM",
    "LayerNormalization", "LeakyRelu", "Less", "LessOrEqual", "Log", "LogSoftmax", "MatMul", "Max",
    "Min", "Mod", "Mul", "Neg", "Not", "Or", "Pad", "Pow", "Range", "Reciprocal", "ReduceL2",
    "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum", "Relu", "Reshape",
    "Resize", "Shape", "Sigmoid", "Slice", "Softmax", "Split", "Sqrt", "Squeeze", "Sub", "Tanh",
    "Tile", "TopK", "Transpose", "Unsqueeze", "Where",
    # No shipped method needs these, but a user's may.
    "Atan", "Cos", "CumSum", "Einsum", "Elu", "GlobalAveragePool", "GRU", "InstanceNormalization",
    "MaxPool", "PRelu", "Sign", "Sin", "Softplus",
]  # fmt: skip


class Node(Section):
    """One operator of the ONNX standard, which computes and does nothing else."""

    operator: Operator
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, int | float | str | list[int]] = {}  # noqa: RUF012 (pydantic copies it)


class Graph:
    """Maps rows of `shape` to logits. Nodes read `constants`, named #0 and so on, and `weights`."""

    def __init__(
        self, nodes: Sequence[Node], shape: Sequence[int], constants: Arrays, weights: Arrays
    ) -> None:
        self.nodes, self.shape, self.constants, self.weights = nodes, shape, constants, weights

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.nodes, self.shape, self.constants, self.weights)

    @classmethod
    def from_parts(
        cls, parts: Mapping[str, Any], weights: Arrays, shape: Sequence[int], width: int
    ) -> "Graph":
        """Return a stored graph, once it has been seen to give `width` logits for a row."""
        nodes = [Node.model_validate(node) for node in parts[NODES]]
        graph = cls(nodes, shape, {k: x for k, x in parts.items() if k.startswith("#")}, weights)
        if graph(np.ones((1, *shape), np.float32)).shape != (1, width):
            raise InputError("its graph does not give one logit for each class")
        return graph

    def parts(self) -> dict[str, Any]:
        """Return what a model file keeps of it, beside the weights."""
        return {NODES: [x.model_dump(exclude_defaults=True) for x in self.nodes], **self.constants}

    def onnx(self, output: str = LOGITS, metadata: Mapping[str, str] | None = None) -> bytes:
        read = {name for node in self.nodes for name in node.inputs}
        arrays = {k: x for k, x in {**self.weights, **self.constants}.items() if k in read}
        nodes = [node_bytes(x.operator, x.inputs, x.outputs, x.attributes) for x in self.nodes]
        return model_bytes(nodes, arrays, (INPUT, self.shape), output, metadata or {})

    @cached_property
    def _session(self) -> Any:
        return session_of(self.onnx())

    def __call__(self, x: Floats32) -> NDArray[Any]:
        try:
            run = self._session.run
            if len(x) <= _ROWS_AT_ONCE:
                return np.asarray(run([LOGITS], {INPUT: x})[0])
            parts = (x[k : k + _ROWS_AT_ONCE] for k in range(0, len(x), _ROWS_AT_ONCE))
            return np.concatenate([run([LOGITS], {INPUT: part})[0] for part in parts])
        except Exception as error:  # ONNX Runtime's errors have no other common base
            raise InputError(f"its graph does not run: {error!s:.200}") from None


def session_of(content: bytes) -> Any:
    """Return a session on one thread, which is quickest for small networks and safe to fork."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports its use to its maker
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(content, options, providers, enable_fallback=False)
