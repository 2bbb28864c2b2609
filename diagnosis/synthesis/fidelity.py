"""How like real rows synthetic ones are, and whether they are merely copies."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.stats import ks_2samp, wasserstein_distance
from sklearn.neighbors import NearestNeighbors

from ...twin.core.arrays import Floats
from ..data.spec import Floats32

_MOST_PAIRED_ROWS = 2000  # for the measures that compare every row with every other
_COPY_QUANTILE = 0.05


def fidelity(
    synthetic: Floats, unseen: Floats | Floats32, training: Floats | Floats32
) -> dict[str, dict[str, float]]:
    """Compare synthetic with unseen real rows, in standard deviations of the training columns.

    Wasserstein and KS are means over the columns. `distance_ratio` is the median distance to the
    nearest training row, of synthetic over unseen rows: 0 for copies, and 1 for fresh real rows.
    `too_close` is the share of synthetic rows that are nearer than the nearest 5% of unseen ones.
    """
    # Real rows may be in single precision, which must not set equal values apart.
    synthetic, unseen, training = (
        x.astype(np.float32).astype(float) for x in (synthetic, unseen, training)
    )
    varies = np.ptp(training, axis=0) > 0
    mean, deviation = training.mean(0), np.where(varies, training.std(0), 1)
    fake, real, known = (((x - mean) / deviation)[:, varies] for x in (synthetic, unseen, training))
    columns = list(zip(fake.T, real.T, strict=True))
    few_fake, few_real = thinned(fake, _MOST_PAIRED_ROWS), thinned(real, _MOST_PAIRED_ROWS)
    nearest = NearestNeighbors(n_neighbors=1).fit(known)
    to_fake, to_real = (nearest.kneighbors(x)[0] for x in (few_fake, few_real))
    likeness = {
        "wasserstein": float(np.mean([wasserstein_distance(*pair) for pair in columns])),
        "ks": float(np.mean([ks_2samp(*pair, method="asymp").statistic for pair in columns])),
        "mmd": _squared_mmd(few_fake, few_real),
        "correlation_error": float(np.abs(_correlation(fake) - _correlation(real)).mean()),
    }
    copying = {
        "synthetic_distance": float(np.median(to_fake)),
        "real_distance": float(np.median(to_real)),
        "distance_ratio": float((np.median(to_fake) + 1e-9) / (np.median(to_real) + 1e-9)),
        "too_close": float(np.mean(to_fake < np.quantile(to_real, _COPY_QUANTILE))),
    }
    return {"fidelity": likeness, "copying": copying}


def thinned(rows: NDArray[Any], most: int) -> NDArray[Any]:
    """Return at most so many rows, evenly spread, so that ordered classes keep their shares."""
    return rows.take(np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int), axis=0)


def _squared_mmd(a: Floats, b: Floats) -> float:
    """The kernel is Gaussian, and as wide as the mean squared distance between two real rows."""
    aa, bb, ab = (
        np.exp(-cdist(p, q, "sqeuclidean") / (2 * a.shape[1])).mean()
        for p, q in ((a, a), (b, b), (a, b))
    )
    return float(max(aa + bb - 2 * ab, 0))


def _correlation(rows: Floats) -> Floats:
    unit = (rows - rows.mean(0)) / np.maximum(rows.std(0), 1e-12)
    return np.asarray(unit.T @ unit / len(rows))
