"""The generalised Nyquist criterion for a unit against its network, with its margins."""

import math
from dataclasses import dataclass

import numpy as np

from ..twin.core.arrays import Array, Floats
from ..twin.core.errors import InputError
from ..twin.core.progress import Progress
from .impedance import Scanner

_LOWEST_HZ, _FIRST_POINTS = 0.02, 100
_HIGHEST_SHARE = 0.8  # of what can be scanned
_MOST_TURN = math.radians(20)  # about -1, from one point to the next
_MOST_ROUNDS = 10


@dataclass(frozen=True)
class Nyquist:
    """The two eigenvalues of the loop Z_network Y_unit in the dq frame, and their margins.

    A margin is None if no locus makes the crossing that defines it.
    """

    f_hz: Floats
    loci: Array  # over (frequency, 2)
    encirclements: int  # of -1, clockwise, with the mirror image at negative frequencies
    least_distance: float  # from -1
    least_distance_hz: float
    gain_margin: float | None  # the factor on the network's impedance at which a locus meets -1
    gain_margin_hz: float | None
    phase_margin_deg: float | None  # negative if -1 is encircled
    phase_margin_hz: float | None

    @property
    def is_stable(self) -> bool:
        """It holds if the unit is stable on an ideal source, and the network without the unit."""
        return self.encirclements == 0


def nyquist_of(scanner: Scanner, progress: Progress | None = None) -> Nyquist:
    if not scanner.is_unit:
        raise InputError("a Nyquist plot needs an inverter or a device, to set against its network")
    f_hz, loci = _traced(scanner, progress)
    distance = np.abs(1 + loci).min(axis=1)
    real, real_hz = _crossings(f_hz, loci, loci.imag)
    real_hz, gains = real_hz[real.real < 0], -1 / real.real[real.real < 0]
    circle, circle_hz = _crossings(f_hz, loci, np.abs(loci) - 1)
    phases = 180 - np.abs(np.angle(circle, deg=True))
    if encirclements := _encirclements(f_hz, loci):
        phases = -phases
    return Nyquist(
        f_hz,
        loci,
        encirclements,
        float(distance.min()),
        float(f_hz[distance.argmin()]),
        *_least(np.abs(np.log(gains)), gains, real_hz),
        *_least(np.abs(phases), phases, circle_hz),
    )


def _traced(scanner: Scanner, progress: Progress | None) -> tuple[Floats, Array]:
    """Add frequencies until both loci turn smoothly about -1."""
    f_hz, loci = np.empty(0), np.empty((0, 2), complex)
    new = np.geomspace(_LOWEST_HZ, _HIGHEST_SHARE * scanner.highest_hz, _FIRST_POINTS)
    for done in range(_MOST_ROUNDS):
        unit_s, network_ohm = scanner.split(new)
        order = np.argsort(f_hz := np.concatenate([f_hz, new]))
        f_hz, loci = f_hz[order], np.vstack([loci, np.linalg.eigvals(network_ohm @ unit_s)])[order]
        for k in range(1, len(loci)):
            if np.abs(loci[k, ::-1] - loci[k - 1]).sum() < np.abs(loci[k] - loci[k - 1]).sum():
                loci[k] = loci[k, ::-1]
        is_coarse = np.abs(np.angle((1 + loci[1:]) / (1 + loci[:-1]))).max(axis=1) > _MOST_TURN
        if not len(new := np.sqrt(f_hz[1:] * f_hz[:-1])[is_coarse]):
            break
        if progress:
            progress((done + 1) / _MOST_ROUNDS)
    return f_hz, loci


def _encirclements(f_hz: Floats, loci: Array) -> int:
    """Beyond the last frequency the loci are taken to close without passing left of -1."""
    determinant = (1 + loci).prod(axis=1)
    swept = np.angle(determinant[1:] / determinant[:-1]).sum() - np.angle(1 + loci[-1]).sum()
    # The contour passes to the right of an island's poles or zeros at the origin.
    order = round(math.log(abs(determinant[1] / determinant[0])) / math.log(f_hz[1] / f_hz[0]))
    return -round(float(swept / math.pi + order / 2))


def _crossings(f_hz: Floats, loci: Array, level: Floats) -> tuple[Array, Floats]:
    """Return the points at which a level along the loci passes zero, and their frequencies."""
    k, side = np.nonzero(level[:-1] * level[1:] < 0)
    share = level[k, side] / (level[k, side] - level[k + 1, side])
    points = loci[k, side] + share * (loci[k + 1, side] - loci[k, side])
    return points, f_hz[k] + share * (f_hz[k + 1] - f_hz[k])


def _least(costs: Floats, values: Floats, f_hz: Floats) -> tuple[float | None, float | None]:
    if not len(costs):
        return None, None
    return float(values[costs.argmin()]), float(f_hz[costs.argmin()])
