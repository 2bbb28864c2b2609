"""Scores of each stage on its own, on real and forged rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from ...twin.core.arrays import Floats
from ..core.metrics import wilson_interval
from ..data.classes import HEALTHY
from ..data.dataset import Dataset
from .stage import DetectorStage
from .two_stage import F2gan

_RESAMPLES = 100


def stage_figures(model: F2gan, real: Dataset, forged: Dataset) -> dict[str, Any]:
    """Each figure is [value, low end, high end] of its 95% interval. Rows are one a scenario."""
    healthy, faults = real[real.labels == HEALTHY], real[real.labels != HEALTHY]
    return {
        "gate_passes_healthy": _share(model.predict(healthy.x) == HEALTHY),
        **_stage_one(model.stages["stage1"], faults, forged),
        "stage2_accuracy": _share(model.classifier.predict(faults.x) == faults.labels),
    }


def _stage_one(stage: DetectorStage, faults: Dataset, forged: Dataset) -> dict[str, Any]:
    """Stage 1 sees every forged row, with no gate before it, and half as many real faults."""
    on_real = stage.margin(faults.x[: max(len(forged) // 2, 1)])
    on_forged, families = stage.margin(forged.x), forged.rows["attack"].to_numpy()
    found = {
        "stage1_accuracy": _share(np.concatenate([on_real > 0, on_forged <= 0])),
        "stage1_auc": _area(on_real, on_forged),
        "stage1_passes_faults": _share(on_real > 0),
    }
    for family in dict.fromkeys(families):
        found[f"stage1_rejects_{family}"] = _share(on_forged[families == family] <= 0)
    return found


def _share(is_right: NDArray[np.bool_]) -> list[float]:
    share = float(is_right.mean())
    return [round(x, 4) for x in (share, *wilson_interval(share, len(is_right)))]


def _area(real: Floats, forged: Floats) -> list[float]:
    is_real, rng = np.repeat([True, False], [len(real), len(forged)]), np.random.default_rng(0)
    resampled = [
        roc_auc_score(is_real, np.concatenate([rng.choice(x, len(x)) for x in (real, forged)]))
        for _ in range(_RESAMPLES)
    ]
    area = roc_auc_score(is_real, np.concatenate([real, forged]))
    return [round(float(x), 4) for x in (area, *np.quantile(resampled, [0.025, 0.975]))]
