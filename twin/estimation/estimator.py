"""What every state estimator gives: an estimate, and the chi-squared and residual tests."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..components.scenario import Scenario
from ..components.sensor.settings import Sensor
from ..core.arrays import Array
from ..core.errors import InputError
from ..scenario.monitoring import Monitor
from .known_network import KnownNetwork

TESTS = ("chi_squared", "residual", "unobservable")


@dataclass(frozen=True)
class Estimate:
    """`vm_pu` and `va_degree` follow `buses`, and are NaN where a bus cannot be observed."""

    buses: list[int]
    vm_pu: Array
    va_degree: Array
    unobservable: list[int]
    converged: bool
    chi_squared: float
    degrees_of_freedom: int
    largest_residual: float  # normalised
    suspect: str | None  # the measurement with that residual
    alarms: tuple[str, ...]  # of chi_squared, residual and unobservable
    phase_vm_pu: Array | None = None  # like the next, over (bus, phase) on an unbalanced network
    phase_va_degree: Array | None = None


class Limits(NamedTuple):
    """Where the tests sound, for one set of measurements that are present."""

    freedom: int
    chi_squared: float
    residual: float
    hides_bus: Array

    @classmethod
    def of(cls, rate: float, freedom: float, count: int, hides_bus: Array) -> "Limits":
        """The largest of `count` residuals has the same false-alarm rate as the chi-squared sum."""
        from scipy.special import chdtri, ndtri  # which a run without alarms need not wait for

        limit = float(chdtri(freedom, rate)) if freedom else np.inf
        return cls(round(freedom), limit, float(-ndtri(rate / 2 / max(count, 1))), hides_bus)

    def raised(self, converged: Array, chi_squared: Array, normalised: Array) -> Array:
        """Return which of `TESTS` fail in each look."""
        raised = np.empty((len(converged), len(TESTS)), bool)
        raised[:, 0] = ~converged | (chi_squared > self.chi_squared)
        raised[:, 1] = converged & (normalised.max(axis=1, initial=0) > self.residual)
        raised[:, 2] = self.hides_bus.any()
        return raised


def fresh_samples(scenario: Scenario, sensor: Sensor, mean_hz: float) -> float:
    """Return how many independent samples a mean over 1 / `mean_hz` seconds is worth.

    A lost or overtaken packet repeats the one before, and so does not average its noise.
    """
    rate_hz, loss = scenario.rate_of(sensor), sensor.loss_pu
    fresh = rate_hz / mean_hz * (1 - loss) / (1 + loss) / math.sqrt(1 + sensor.jitter_s * rate_hz)
    return max(fresh, 1)


class Fit(NamedTuple):
    """Arrays with a row for each set of measurements."""

    x: Array
    converged: Array
    chi_squared: Array
    normalised: Array  # residuals
    raised: Array  # by `TESTS`


class Estimator(ABC):
    """Weighted least squares on one topology of a network.

    Attributes
    ----------
    signals, deviations
        What it takes, and the standard deviation that it assumes of each.
    """

    signals: list[str]
    places: tuple[list[int], list[int]]  # of each signal: its sensor's row, and its column
    deviations: Array
    look_size: int  # about how many numbers one look takes to work out

    def __init__(self, known: KnownNetwork) -> None:
        self.known, self.buses = known, list(known.bus_nodes)
        self._settings = known.scenario.monitor or Monitor()

    def ordered(self, values: Mapping[str, float] | Array) -> Array:
        """Return values, given by name or not, in the order of `signals`. Absent or NaN is lost."""
        if not isinstance(values, np.ndarray):
            values = np.array([values.get(name, np.nan) for name in self.signals], float)
        if values.shape != (len(self.signals),):
            raise InputError(
                f"the estimator takes {len(self.signals)} values, in the order of its signals"
            )
        return values

    def _estimate(
        self, fit: Fit, limits: Limits, labels: Sequence[str], **voltages: Array
    ) -> Estimate:
        """Return a fit's first look, whose residuals have these labels."""
        largest = float(fit.normalised[0].max(initial=0))
        return Estimate(
            buses=self.buses,
            unobservable=list(compress(self.buses, limits.hides_bus)),
            converged=bool(fit.converged[0]),
            chi_squared=float(fit.chi_squared[0]),
            degrees_of_freedom=limits.freedom,
            largest_residual=largest,
            suspect=labels[fit.normalised[0].argmax()] if largest else None,
            alarms=tuple(compress(TESTS, fit.raised[0])),
            **voltages,
        )

    @abstractmethod
    def estimate(self, values: Mapping[str, float] | Array) -> Estimate:
        """Estimate the state from values by name, or in the order of `signals`."""

    @abstractmethod
    def raised(self, values: Array) -> Array:
        """Return which of `TESTS` fail, for values over (look, signal)."""

    @abstractmethod
    def unexplained(self, changes: Array) -> Array:
        """Return the residuals, in deviations, that small changes over (signal, case) leave."""
