"""Scores of a classifier, with intervals that count scenarios and not their copies."""

import math
from typing import Any

import numpy as np

from ...twin.core.arrays import Array

_Z_95 = 1.959964
_RESAMPLES = 400
_CONFIDENCE_BINS = 10


def best_temperature(logits: Array, y: Array) -> float:
    """Return the divisor of the logits that makes the labels likeliest."""
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    # As in Platt's scaling, n right answers are evidence for (n + 1) / (n + 2), not for certainty.
    doubt = 1 / (len(y) + 2)

    def loss(log_temperature: float) -> float:
        logs = log_softmax(logits.astype(float) / math.exp(log_temperature), axis=1)
        return -float((1 - doubt) * logs[np.arange(len(y)), y].mean() + doubt * logs.mean())

    return math.exp(minimize_scalar(loss, bounds=(-3, 4), method="bounded").x)


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    """Return the 95% interval of a share that was seen in `count` independent trials."""
    spread = _Z_95**2 / count
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = ((share + spread / 2 + sign * half) / (1 + spread) for sign in (-1, 1))
    return max(low, 0.0), min(high, 1.0)


def confusion_of(y: Array, predicted: Array, classes: int, weights: Array | None = None) -> Array:
    """Return counts over (true class, predicted class)."""
    return np.bincount(y * classes + predicted, weights, classes**2).reshape(classes, classes)


def scores_of(confusion: Array) -> dict[str, float]:
    """Macro averages are over the classes that occur or are predicted."""
    shares = confusion / confusion.sum()
    right, true, said = shares.diagonal(), shares.sum(axis=1), shares.sum(axis=0)
    seen, chance = true + said > 0, true @ said

    def ratio(top: Any, bottom: Any) -> Any:
        return top / np.where(bottom > 1e-12, bottom, np.inf)

    found = {
        "accuracy": confusion.trace() / confusion.sum(),
        "macro_f1": ratio(2 * right, true + said)[seen].mean(),
        "precision": ratio(right, said)[seen].mean(),
        "recall": ratio(right, true)[seen].mean(),
        "kappa": ratio(right.sum() - chance, 1 - chance),
        "mcc": ratio(right.sum() - chance, math.sqrt(abs((1 - true @ true) * (1 - said @ said)))),
    }
    return {name: float(value) for name, value in found.items()}


def score(y: Array, proba: Array, scenarios: Array | None = None) -> dict[str, Any]:
    """Return accuracy, macro F1, precision, recall, kappa and MCC, each with a 95% interval.

    Rows that share a value of `scenarios` are copies of one trial.
    """
    classes, predicted = proba.shape[1], proba.argmax(axis=1)
    trials = np.arange(len(y)) if scenarios is None else scenarios
    groups = np.unique(trials, return_inverse=True)[1]
    count, rng = int(groups.max()) + 1, np.random.default_rng(0)
    confusion = confusion_of(y, predicted, classes)
    found = scores_of(confusion)
    weights = (np.bincount(rng.integers(count, size=count), None, count) for _ in range(_RESAMPLES))
    resampled = [scores_of(confusion_of(y, predicted, classes, w[groups])) for w in weights]
    intervals = {k: np.quantile([r[k] for r in resampled], [0.025, 0.975]).tolist() for k in found}
    # Resampling finds no spread in a perfect score; Wilson's interval does.
    intervals["accuracy"] = list(wilson_interval(found["accuracy"], count))
    confidence = proba.max(axis=1)
    gaps = np.bincount((confidence * _CONFIDENCE_BINS).astype(int), confidence - (predicted == y))
    return found | {
        "interval": intervals,
        "calibration_error": float(np.abs(gaps).sum() / len(y)),
        "rows": len(y),
        "scenarios": count,
        "confusion": confusion.tolist(),
    }
