"""What the station's ten signals cannot show, and so what a verdict must not claim."""

import numpy as np
from numpy.typing import NDArray

from ..core.diagnoser import Scores
from ..data.classes import HEALTHY, parse_class
from ..data.spec import Floats32, Spec

# Any source on the DC bus leaves the same dip when it is lost.
LOST_SOURCE, ANY_LOST_SOURCE = "battery disconnect", "battery|flywheel|fuel_cell|pv disconnect"
REASON = "the converter carries no current, or a DC source was lost, which shows only for a moment"

_CURRENTS = slice(1, 4)
_NO_CURRENT_PU = 0.015
_SURE, _SURE_LOOKS = 0.8, 3


def are_blind(
    spec: Spec, x: Floats32, proba: Scores, lanes: NDArray[np.intp], losses: NDArray[np.int64]
) -> NDArray[np.bool_]:
    """Say which looks, in their order, lean on signals that could not show the truth.

    `losses` counts each lane's looks in a row at a lost source, and stays once they are enough.
    """
    kinds = np.array([parse_class(name).kind for name in spec.classes])[proba.argmax(axis=1)]
    sees_loss = (kinds == "disconnect") & (proba.max(axis=1) >= _SURE)
    was_lost = losses[lanes] >= _SURE_LOOKS
    for n in np.flatnonzero(np.isin(lanes, lanes[sees_loss | (losses[lanes] > 0)]) & ~was_lost):
        was_lost[n] = losses[lanes[n]] >= _SURE_LOOKS
        if not was_lost[n]:
            losses[lanes[n]] = (losses[lanes[n]] + 1) * sees_loss[n]
    needs_current = (kinds == HEALTHY) | (kinds == "open_switch")
    return np.asarray((needs_current & _is_dead(spec, x)) | ((kinds == HEALTHY) & was_lost))


def _is_dead(spec: Spec, x: Floats32) -> NDArray[np.bool_]:
    """Means over quarters of the newest cycle shed the sensors' noise."""
    quarter = round(spec.samples_per_cycle / 4)
    means = x[:, _CURRENTS, -4 * quarter :].reshape(len(x), 3, 4, quarter).mean(axis=3)
    least_a = _NO_CURRENT_PU * spec.full_scale.get(spec.channels[_CURRENTS.start], 0)
    return np.asarray(np.abs(means).max(axis=(1, 2)) < least_a)
