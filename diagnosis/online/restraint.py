"""Second-harmonic restraint, by which relays keep from taking an inrush for a short circuit."""

import numpy as np
from numpy.typing import NDArray

from ...twin.core.arrays import Integers
from ...twin.core.signals import PHASE_WAVES
from ..core.novelty import harmonic_sizes
from ..data.channels import sensor_of
from ..data.spec import Floats32, Spec

# Relays take 15% of a transformer's own current. A feeder's sensor sees loads and motors besides.
_SHARE, _LEAST_PU = 0.05, 0.01
_SAGGED_PU = 0.85  # below which a short circuit is never held back


class Restraint:
    """It judges the sensor that carries most power, which is the one that feeds the event."""

    def __init__(self, spec: Spec, waves: Integers) -> None:
        self._spec, self._waves, self._label = spec, waves, spec.classes.index("short_circuit")
        self._scales = np.array([spec.full_scale.get(name, 0.0) for name in spec.channels])[waves]

    @classmethod
    def of(cls, spec: Spec) -> "Restraint | None":
        """Return one for a model that names short circuits from phase voltages and currents."""
        if spec.table or "short_circuit" not in spec.classes:
            return None
        known = {name: k for k, name in enumerate(spec.channels) if spec.full_scale.get(name)}
        waves = [
            [known.get(f"{sensor}.{wave}".lstrip("."), -1) for wave in PHASE_WAVES]
            for sensor in dict.fromkeys(map(sensor_of, spec.channels))
        ]
        whole = [own for own in waves if min(own) >= 0]
        return cls(spec, np.array(whole)) if whole else None

    def holds(self, x: Floats32, labels: Integers) -> NDArray[np.bool_]:
        """Say which windows are taken for a short circuit, but look like an inrush."""
        is_held: NDArray[np.bool_] = labels == self._label
        if is_held.any():
            sizes = harmonic_sizes(self._spec, x[is_held])[:, :, self._waves]
            first, second = sizes[:, 0], sizes[:, 1]  # over (row, sensor, wave)
            feeding = (first[..., :3] * first[..., 3:]).sum(axis=2).argmax(axis=1)
            is_even = second > np.maximum(_SHARE * first, _LEAST_PU * self._scales)
            has_sagged = (first < _SAGGED_PU * self._scales)[..., :3].any(axis=(1, 2))
            is_held[is_held] = is_even[np.arange(len(sizes)), feeding, 3:].any(axis=1) & ~has_sagged
        return is_held
