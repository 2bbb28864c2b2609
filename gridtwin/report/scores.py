"""A model's evaluation as one HTML page: confusion, ROC, score violins, t-SNE and curves."""

from collections.abc import Mapping
from html import escape
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from plotly.colors import qualitative
from sklearn.manifold import TSNE
from sklearn.metrics import auc, roc_curve

from ..datasets.evaluation import score_table
from ..diagnosis.core.diagnoser import Diagnoser
from ..diagnosis.data.dataset import Dataset
from ..twin.core.arrays import Array
from .page import BLUE, FONT, RED, Figure, axis, write_page

_METRICS = ("accuracy", "macro_f1", "precision", "recall", "kappa", "mcc")
_COLOURS = qualitative.Dark24
_MOST_POINTS = 1000
_MOST_NUMBERED_CLASSES = 32


def write_evaluation(
    model: Diagnoser,
    tests: Mapping[str, Dataset],
    result: Mapping[str, Any],
    notes: list[str],
    path: Path,
    inputs: str,
    printed: str,
) -> None:
    classes = [escape(name) for name in model.spec.classes]  # Plotly reads tags in its text
    first, test = next(iter(tests.items()))
    proba = {name: model.predict_proba(data.x) for name, data in tests.items()}
    figures = {
        "Confusion": _confusion(classes, result["conditions"]),
        f"ROC of each class against the rest: {first}": _roc(
            {name: (test.y == k, proba[first][:, k]) for k, name in enumerate(classes)}
        ),
        "Confidence of right and wrong answers": _confidence(tests, proba),
        **_forgery(model, tests),
        f"t-SNE of the model's embedding: {first}": _tsne(model, classes, test),
        "Accuracy under added noise": _curve(
            result["curves"]["noise"], "snr_db", axis("Signal-to-noise ratio (dB)")
        ),
    }
    if sizes := result["curves"].get("size"):
        x = axis("Training scenarios", type="log", tickvals=[size["scenarios"] for size in sizes])
        figures[f"Accuracy with less training data: {first}"] = _curve(sizes, "scenarios", x)
    write_page(
        "evaluation.html.jinja",
        path,
        title=result.get("model", model.name),
        model=model,
        table=score_table(result, _METRICS),
        inputs=inputs,
        counts={name: len(data) for name, data in tests.items()},
        printed=printed,
        notes=notes,
        figures=figures,
    )


def _figure(traces: list[Figure], x: Figure, y: Figure, height: int = 420, **more: Any) -> Figure:
    axes = {"xaxis": x | {"automargin": True}, "yaxis": y | {"automargin": True}}
    layout = {"height": height, "margin": {"t": 40, "r": 20}, "font": FONT}
    return {"data": traces, "layout": layout | axes | more}


def _rounded(values: Array) -> list[float]:
    return list(np.round(values.astype(float), 4).tolist())


def _sample(count: int) -> Array:
    return np.random.default_rng(0).permutation(count)[:_MOST_POINTS]


def _confusion(classes: list[str], conditions: Mapping[str, Any]) -> Figure:
    traces, buttons = [], []
    for k, (name, scores) in enumerate(conditions.items()):
        counts = np.array(scores["confusion"])
        traces.append(
            {
                "type": "heatmap",
                "x": classes,
                "y": classes,
                "z": _rounded(counts / counts.sum(axis=1, keepdims=True).clip(min=1)),
                "text": np.where(counts, counts.astype(str), "").tolist(),
                "texttemplate": "%{text}" if len(classes) <= _MOST_NUMBERED_CLASSES else "",
                "hovertemplate": "%{y} taken for %{x}: %{z:.1%}<extra></extra>",
                "colorscale": [[0, "#ffffff"], [0.02, "#dcebfa"], [1, BLUE]],
                "colorbar": {"tickformat": ".0%", "thickness": 12},
                "zmin": 0,
                "zmax": 1,
                "visible": k == 0,
            }
        )
        shown = [name == other for other in conditions]
        buttons.append({"label": escape(name), "args": [{"visible": shown}]})
    menu = {"type": "buttons", "direction": "right", "x": 0, "xanchor": "left", "y": 1.01}
    return _figure(
        traces,
        axis("Named as", type="category", showgrid=False, tickangle=-45),
        axis("True class", type="category", showgrid=False, autorange="reversed"),
        min(320 + 20 * len(classes), 1200),
        updatemenus=[menu | {"yanchor": "bottom", "buttons": buttons}],
    )


def _roc(tasks: Mapping[str, tuple[Array, Array]]) -> Figure:
    traces = []
    for (name, (is_positive, scores)), colour in zip(tasks.items(), cycle(_COLOURS)):
        if 0 < is_positive.sum() < len(scores):
            false, true, _ = roc_curve(is_positive, scores)
            trace = {"x": _rounded(false), "y": _rounded(true), "line": {"color": colour}}
            traces.append(trace | {"mode": "lines", "name": f"{name}: AUC {auc(false, true):.4f}"})
    x, y = axis("False positive rate"), axis("True positive rate")
    return _figure(traces, x, y, 520, showlegend=True)


def _violin(name: str, values: Mapping[str, Array], colour: str, side: str) -> Figure:
    shown = {escape(key): part[_sample(len(part))] for key, part in values.items()}
    return {
        "type": "violin",
        "name": name,
        "x": [key for key, part in shown.items() for _ in part],
        "y": _rounded(np.concatenate(list(shown.values()))),
        "side": side,
        "line": {"color": colour, "width": 1},
        "bandwidth": 0.015,
        "spanmode": "manual",
        "span": [0, 1],
        "scalemode": "width",
        "width": 0.9,
        "points": False,
    }


def _confidence(tests: Mapping[str, Dataset], proba: Mapping[str, Array]) -> Figure:
    right, wrong = {}, {}
    for name, data in tests.items():
        confidence, is_right = proba[name].max(axis=1), proba[name].argmax(axis=1) == data.y
        right[name], wrong[name] = confidence[is_right], confidence[~is_right]
    traces = [_violin("right", right, BLUE, "negative"), _violin("wrong", wrong, RED, "positive")]
    return _figure(traces, axis(type="category"), axis("Confidence", range=[0, 1.02]))


def _forgery(model: Diagnoser, tests: Mapping[str, Dataset]) -> dict[str, Figure]:
    """Draw how a method that judges forgery itself scores honest and attacked rows."""
    parts: dict[str, list[Array]] = {}
    for data in tests.values():
        if "attack" in data.rows and (forged := model.forged_proba(data.x)) is not None:
            for attack, rows in data.rows.groupby("attack").indices.items():
                parts.setdefault(str(attack) or "honest", []).append(forged[rows])
    scores = {name: np.concatenate(found) for name, found in parts.items()}
    if "honest" not in scores or len(scores) < 2:
        return {}
    violins = [_violin("forged", scores, RED, "both")]
    honest = scores.pop("honest")
    tasks = {
        escape(name): (np.arange(len(honest) + len(part)) >= len(honest), np.r_[honest, part])
        for name, part in scores.items()
    }
    return {
        "Forgery scores": _figure(violins, axis(type="category"), axis("Probability of forgery")),
        "ROC of each attack against honest data": _roc(tasks),
    }


def _tsne(model: Diagnoser, classes: list[str], test: Dataset) -> Figure:
    shown, traces = test[_sample(len(test))], []
    vectors = model.embed(shown.x).reshape(len(shown), -1)
    if len(shown) > 3:
        tsne = TSNE(perplexity=min(30, (len(shown) - 1) / 3), init="random", random_state=0)
        points = tsne.fit_transform(vectors)
        for (k, name), colour in zip(enumerate(classes), cycle(_COLOURS)):
            x, y = _rounded(points[shown.y == k].T)
            marker = {"color": colour, "size": 6, "symbol": k // len(_COLOURS)}
            traces.append({"x": x, "y": y, "mode": "markers", "name": name, "marker": marker})
    hidden = {"visible": False}
    return _figure(traces, hidden, hidden, 560)


def _curve(points: list[dict[str, Any]], key: str, x: Figure) -> Figure:
    accuracy = np.array([point["accuracy"] for point in points])
    low, high = np.array([point["interval"] for point in points]).T
    bars = {"array": _rounded(high - accuracy), "arrayminus": _rounded(accuracy - low)}
    trace = {"x": [point[key] for point in points], "y": _rounded(accuracy), "error_y": bars}
    y = axis("Accuracy, with its 95% interval", tickformat=".1~%")
    return _figure([trace | {"mode": "lines+markers", "line": {"color": BLUE}}], x, y, 360)
