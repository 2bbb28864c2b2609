"""The two stages as one torch module, for ONNX."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sklearn.ensemble._iforest import _average_path_length
from torch import Tensor, nn

from ..core.estimator_formulas import Formula, Tree, kernels, leaves
from ..core.layers import Applied
from . import detectors
from .stage import DetectorStage


def staged_module(
    classifier: nn.Module, stages: Sequence[DetectorStage], stage_of: Any
) -> nn.Module:
    """Give the classifier's logits where a row passes its class's stage, and zeros elsewhere."""
    scores = [_scores(stage.detector) for stage in stages]

    def logits(x: Tensor) -> Tensor:
        found: Tensor = classifier(x)
        margins = [
            score((x.double() - torch.tensor(stage.mean)) / torch.tensor(stage.deviation))
            - torch.tensor([stage.threshold], dtype=torch.float64)
            for stage, score in zip(stages, scores, strict=True)
        ]
        routes = torch.tensor(stage_of)[found.argmax(dim=1, keepdim=True)]
        return found * (torch.stack(margins, dim=1).gather(1, routes) > 0).float()

    return Applied(logits, classifier)


def _scores(detector: detectors.Detector) -> Formula:
    """Return what the detector's `score` computes."""
    if isinstance(detector, detectors.Adversarial):
        return _adversarial(detector)
    if isinstance(detector, detectors.Mixture):
        return _mixture(detector)
    fitted = detector.parts["estimator"]
    if isinstance(detector, detectors.SupportVectors):
        return lambda x: (kernels(fitted, x) @ torch.tensor(fitted.dual_coef_.T))[:, 0]
    reached = leaves(
        [
            Tree.of(tree, (tree.compute_node_depths() - 1 + beyond)[:, None])
            for tree in (x.tree_ for x in fitted.estimators_)
            for beyond in [_average_path_length(tree.n_node_samples)]
        ]
    )
    rate = float(np.log(2) / _average_path_length([fitted.max_samples_])[0])
    return lambda x: -(-rate * reached(x).mean(dim=(1, 2))).exp()


def _adversarial(detector: detectors.Adversarial) -> Formula:
    centre, spread, middle, half = torch.tensor(detector.parts["range"], dtype=torch.float32)
    network = detector.network().requires_grad_(False)

    def score(x: Tensor) -> Tensor:
        rows = (((x.float() - centre) / spread).asinh() - middle) / half
        inside = rows.clamp(-1, 1)
        logit: Tensor = network(inside)[:, 0]
        beyond: Tensor = (rows - inside).abs().sum(dim=1)
        return (logit - detectors.BEYOND_RANGE * beyond).double()

    return score


def _mixture(detector: detectors.Mixture) -> Formula:
    centres, whiteners, peaks = (
        torch.tensor(detector.parts[name]) for name in ("centres", "whiteners", "peaks")
    )
    (count, width), degrees = centres.shape, detectors.TAIL_DEGREES

    def score(x: Tensor) -> Tensor:
        offsets = (x @ whiteners).reshape(-1, count, width) - centres
        squares = (offsets * offsets).sum(dim=2)
        if isinstance(detector, detectors.Mahalanobis):
            return -(1 + squares.amin(dim=1)).log()
        return (peaks - (degrees + width) / 2 * (1 + squares / degrees).log()).amax(dim=1)

    return score
