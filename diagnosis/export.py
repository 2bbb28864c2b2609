"""A diagnoser as one ONNX graph, from the rows that `predict_proba` takes to its probabilities."""

import json
from typing import Any

import numpy as np

from .core.diagnoser import Diagnoser
from .core.graph import INPUT, LOGITS, Graph, Node, session_of
from .data.spec import Floats32

TOLERANCE = 1e-4
OUTPUT = "probabilities"


def to_onnx(model: Diagnoser) -> bytes:
    """Return the graph, with the model's spec and its least share of a set as metadata."""
    graph = model.as_graph()
    nodes = [
        *graph.nodes,
        Node(operator="Div", inputs=[LOGITS, "temperature"], outputs=["calibrated"]),
        Node(operator="Softmax", inputs=["calibrated"], outputs=[OUTPUT]),
    ]
    constants = {**graph.constants, "temperature": np.array(model.temperature, np.float32)}
    about = model.spec.model_dump(mode="json") | {"least_share": model.least_share}
    metadata = {key: json.dumps(value) for key, value in about.items()}
    return Graph(nodes, graph.shape, constants, graph.weights).onnx(OUTPUT, metadata)


def differences(model: Diagnoser, content: bytes, x: Floats32) -> Any:
    """Return how far ONNX Runtime's probabilities for each row lie from the model's own."""
    (found,) = session_of(content).run([OUTPUT], {INPUT: x})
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
