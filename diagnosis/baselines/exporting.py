"""The classical methods as torch modules, for ONNX."""

import json
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..core.estimator_formulas import Formula, Tree, leaves, margins, neighbours_votes, standardised
from ..core.layers import Applied
from ..data.spec import Spec
from .summaries import statistics


def classical_module(spec: Spec, scores: Formula, seen: Any, never_seen: float) -> nn.Module:
    """Map x to the logits of all classes, given the scores of those that training held."""
    places = torch.tensor(np.eye(len(spec.classes), dtype=np.float32)[seen])
    unseen = never_seen * (1 - places.sum(dim=0))

    def logits(x: Tensor) -> Tensor:
        table = x if spec.features else statistics(x.double(), spec, torch).float()
        return scores(table).float() @ places + unseen

    return Applied(logits)


def scores_of(fitted: Any, least_probability: float) -> Formula:
    """Return what `Classical.scores` computes with one of the methods' own estimators."""
    if hasattr(fitted, "steps") and hasattr(fitted[1], "support_vectors_"):
        return lambda x: margins(fitted[1], standardised(fitted[0], x))
    proba = _probabilities(fitted)
    return lambda x: (proba(x) + least_probability).log()


def _probabilities(fitted: Any) -> Formula:
    if hasattr(fitted, "steps"):
        return lambda x: neighbours_votes(fitted[1], standardised(fitted[0], x))
    if hasattr(fitted, "get_booster"):
        return _boosted(fitted)
    trees = (x.tree_ for x in getattr(fitted, "estimators_", [fitted]))
    reached = leaves([Tree.of(tree, tree.value[:, 0]) for tree in trees])
    return lambda x: reached(x).mean(dim=1)


def _boosted(fitted: Any) -> Formula:
    learner = json.loads(fitted.get_booster().save_raw("json"))["learner"]
    trees = []
    for tree in learner["gradient_booster"]["model"]["trees"]:
        limits = np.array(tree["split_conditions"], np.float32)  # or a leaf's value
        links = (np.array(tree[x]) for x in ("left_children", "right_children", "split_indices"))
        # XGBoost goes right at the threshold too.
        trees.append(Tree(*links, np.nextafter(limits, -np.inf), limits[:, None]))  # type: ignore[call-arg]
    reached, zeros = leaves(trees), np.zeros((1, fitted.n_features_in_), np.float32)
    at_zero = torch.tensor(fitted.predict(zeros, output_margin=True)).reshape(1, -1)
    rounds, groups = len(trees) // at_zero.shape[1], at_zero.shape[1]

    def sums(x: Tensor) -> Tensor:
        return reached(x).reshape(-1, rounds, groups).sum(dim=1)

    start = at_zero - sums(torch.tensor(zeros))

    def proba(x: Tensor) -> Tensor:
        odds = sums(x) + start
        return (odds if groups > 1 else torch.cat([0 * odds, odds], dim=1)).softmax(dim=1)

    return proba
