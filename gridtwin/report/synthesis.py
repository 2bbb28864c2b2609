"""The figures of a synthesis as tables, and as an HTML page with density plots."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..diagnosis.data.dataset import Dataset
from ..twin.core.arrays import Floats
from ..twin.core.file_kinds import PAGE, holds
from .page import write_page

REPORT = PAGE._replace(name="synthesis report", is_own=holds(b"<h2>Fidelity, copying, and"))
_MEASURES = {
    "ks": "KS statistic",
    "wasserstein": "Wasserstein distance",
    "mmd": "squared MMD",
    "correlation_error": "correlation error",
}
_DISTANCES = {
    "synthetic_distance": "median from a synthetic row",
    "real_distance": "median from a held-out row",
    "distance_ratio": "their ratio (0 for copies)",
    "too_close": "share too close (0.05 if real)",
}
_BINS, _SMOOTHING_BINS, _MARGIN = 160, 2.0, 0.05


def tables(result: dict[str, Any]) -> list[list[list[str]]]:
    """Return each table as a header and rows of text."""
    found = [
        [[title, ""], *([name, f"{result[part][key]:.4f}"] for key, name in names.items())]
        for part, title, names in (
            ("fidelity", "fidelity (0 is best)", _MEASURES),
            ("copying", "distance to a training row", _DISTANCES),
        )
        if part in result
    ]
    if "tstr" in result:
        keys = [(part, key) for key in ("accuracy", "macro_f1") for part in ("tstr", "real")]
        header = [
            "trained on",
            "synthetic: accuracy",
            "real: accuracy",
            "synthetic: F1",
            "real: F1",
        ]
        rows = [
            [name.replace("_", " "), *(f"{result[part][name][key]:.4f}" for part, key in keys)]
            for name in result["tstr"]
        ]
        found.append([header, *rows])
    return found


def write_report(
    path: Path, result: dict[str, Any], synthetic: Floats, unseen: Dataset, printed: str
) -> None:
    plots = {
        name: _densities(real, fake)
        for name, real, fake in zip(unseen.spec.features, unseen.x.T, synthetic.T, strict=True)
    }
    values = {"result": result, "tables": tables(result), "plots": plots, "bins": _BINS}
    write_page("synthesis.html.jinja", path, title=result["out"], printed=printed, **values)


def _densities(real: Floats, synthetic: Floats) -> dict[str, Any]:
    """Return both curves as SVG points, `_BINS` wide and 100 high, and the axis's labels."""
    low, high = np.quantile(np.concatenate([real, synthetic]), [0.001, 0.999])
    margin = _MARGIN * (high - low) or max(1.0, abs(low) * _MARGIN)
    ends = low - margin, high + margin
    curves = np.array(
        [
            gaussian_filter1d(
                np.histogram(x.astype(float), _BINS, ends)[0] / len(x), _SMOOTHING_BINS
            )
            for x in (real, synthetic)
        ]
    )
    heights = 100 - 96 * curves / curves.max()
    points = [" ".join(f"{k + 0.5},{h:.1f}" for k, h in enumerate(curve)) for curve in heights]
    step, largest = (ends[1] - ends[0]) / 2, max(map(abs, ends))
    digits = math.floor(math.log10(largest)) - math.floor(math.log10(step)) + 2
    digits = max(digits, len(f"{largest:.0f}") * (largest < 1e9))
    ticks = [f"{x:z,.{digits}g}" for x in np.linspace(*ends, 3, dtype=float)]
    return {"real": points[0], "synthetic": points[1], "ticks": ticks}
