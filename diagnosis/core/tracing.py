"""From a torch module to a `Graph`."""

import io
import warnings
from collections.abc import Sequence
from itertools import count
from typing import Any

import onnx
import torch
from onnx.numpy_helper import to_array
from torch import nn
from torch.onnx import register_custom_op_symbolic  # type: ignore[attr-defined]

from ...twin.core.errors import InputError, ScenarioError
from ...twin.scenario.validation import validate
from .graph import INPUT, LOGITS, Graph, Node
from .onnx_format import OPSET

register_custom_op_symbolic("aten::asinh", lambda g, x: g.op("Asinh", x), OPSET)


def traced(module: nn.Module, shape: Sequence[int]) -> Graph:
    """Return the graph of a module in eval mode, with its state dictionary as the weights."""
    weights = {name: tensor.numpy() for name, tensor in module.state_dict().items()}
    graph = _exported(module, shape)
    names = {name: name for name in ("", INPUT, LOGITS, *weights)}
    numbers, constants, known = count(), {}, dict[Any, str]()
    values = [(x.name, x) for x in graph.initializer if x.name not in weights]
    values += [(x.output[0], x.attribute[0].t) for x in graph.node if x.op_type == "Constant"]
    for name, tensor in values:  # most are the same few axes and sizes
        x = to_array(tensor)
        names[name] = known.setdefault((x.dtype, x.shape, x.tobytes()), f"#{next(numbers)}")
        constants[names[name]] = x
    nodes = []
    # Torch makes a weight that equals another from that one, though it is here already.
    for node in (x for x in graph.node if x.op_type != "Constant" and x.output[0] not in weights):
        outputs = [names.setdefault(name, f"#{next(numbers)}") for name in node.output]
        inputs = [names[name] for name in node.input]
        attributes = {x.name: onnx.helper.get_attribute_value(x) for x in node.attribute}
        attributes = {k: x.decode() if isinstance(x, bytes) else x for k, x in attributes.items()}
        operator = node.op_type
        if operator == "ConstantOfShape":  # the one whose attribute is a tensor
            constants[value := f"#{next(numbers)}"] = to_array(attributes.pop("value")).reshape(())
            operator, inputs = "Expand", [value, *inputs]
        parts = {"inputs": inputs, "outputs": outputs, "attributes": attributes}
        try:
            nodes.append(validate(Node, {"operator": operator} | parts))
        except ScenarioError:
            raise InputError(f"it uses {operator}, which a model's graph cannot hold") from None
    return Graph(nodes, shape, constants, weights)


def _exported(module: nn.Module, shape: Sequence[int]) -> Any:
    """Torch's newer exporter takes seconds where its tracer takes a tenth of one."""
    file: Any = io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                module,
                (torch.ones(3, *shape),),
                file,
                input_names=[INPUT],
                output_names=[LOGITS],
                dynamic_axes={INPUT: {0: "rows"}},
                opset_version=OPSET,
                dynamo=False,
                do_constant_folding=False,
            )
    except RuntimeError as error:
        raise InputError(f"torch cannot trace it: {error!s:.200}") from None
    return onnx.load_from_string(file.getvalue()).graph
