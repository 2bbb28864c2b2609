"""A diagnoser as one ONNX graph, from the rows that `predict_proba` takes to its probabilities."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..twin.core.errors import InputError
from ..twin.core.extras import require_extra
from .core.diagnoser import Diagnoser
from .data.spec import Floats32

TOLERANCE = 1e-4
INPUT, OUTPUT = "x", "probabilities"
_OPSET = 18


class _Calibrated(nn.Module):
    def __init__(self, logits: nn.Module, temperature: float) -> None:
        super().__init__()
        self.logits, self.temperature = logits, temperature

    def forward(self, x: Tensor) -> Tensor:
        return torch.softmax(self.logits(x) / self.temperature, dim=1)


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter remarks on libraries and operators that no diagnoser uses."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def to_onnx(model: Diagnoser) -> bytes:
    """Return the graph, with the model's spec and its least share of a set as metadata."""
    require_extra("onnx", "exporting a model")
    if (module := model.as_module()) is None:
        raise InputError(f"the method {model.name} cannot be exported to ONNX")
    example = torch.ones(3, *model.spec.shape)
    try:
        with _quietly():
            program = torch.onnx.export(
                _Calibrated(module, model.temperature).eval(),
                (example,),
                input_names=[INPUT],
                output_names=[OUTPUT],
                dynamic_shapes=({0: torch.export.Dim("rows")},),
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"the method {model.name} cannot be exported: {cause:.200}") from None
    assert program is not None
    graph = program.model_proto
    for part in (*graph.graph.node, *graph.graph.value_info, graph.graph):
        del part.metadata_props[:]  # which name the source files on this machine
    about = model.spec.model_dump(mode="json") | {"least_share": model.least_share}
    for key, value in about.items():
        graph.metadata_props.add(key=key, value=json.dumps(value))
    content: bytes = graph.SerializeToString()
    return content


def differences(model: Diagnoser, content: bytes, x: Floats32) -> Any:
    """Return how far ONNX Runtime's probabilities for each row lie from the model's own."""
    import onnxruntime

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (found,) = session.run([OUTPUT], {INPUT: x})
    return np.abs(found - model.predict_proba(x)).max(axis=1)


def made_up_rows(model: Diagnoser, count: int) -> Any:
    """Return noisy waves of the channels' full scales, for a model whose plant is not at hand."""
    spec, rng = model.spec, np.random.default_rng(0)
    x = rng.standard_normal((count, *spec.shape))
    if not spec.features:
        angle = np.arange(spec.window) * 2 * np.pi / spec.samples_per_cycle
        scales = np.array([[spec.full_scale.get(name, 1.0)] for name in spec.channels])
        x = scales * (0.05 * x + np.cos(angle + rng.uniform(0, 7, (*x.shape[:2], 1))))
    return x.astype(np.float32)
