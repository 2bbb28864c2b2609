"""Weighted least squares, with the chi-squared and largest-normalised-residual tests."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr
from scipy.special import chdtri, ndtri

from ..components.scenario import Scenario
from ..components.sensor.settings import Sensor
from ..core.arrays import Array
from ..core.errors import InputError
from ..core.signals import COLUMNS
from ..scenario.monitoring import Monitor
from .fitting import elimination_for, fit_rows
from .model import MeasurementModel

TESTS = ("chi_squared", "residual", "unobservable")
_RANK_TOLERANCE = 1e-10
_ZERO_INJECTION_SHARE = 0.1  # of the best power meter's deviation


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


class Fit(NamedTuple):
    """Arrays with a row for each set of measurements."""

    x: Array
    converged: Array
    chi_squared: Array
    normalised: Array  # residuals
    raised: Array  # by `TESTS`


class _Coverage(NamedTuple):
    """What follows from the set of measurements that are present."""

    weights: Array
    anchors: Array  # added to the gain matrix's diagonal, to hold still what cannot be seen
    is_hidden: Array
    hides_bus: Array
    freedom: int
    chi_squared_limit: float
    residual_limit: float


def _noise_pu(scenario: Scenario, sensor: Sensor, mean_hz: float) -> float:
    """A lost or overtaken packet repeats the one before, and so does not average its noise."""
    rate_hz, loss = scenario.rate_of(sensor), sensor.loss_pu
    fresh = rate_hz / mean_hz * (1 - loss) / (1 + loss) / math.sqrt(1 + sensor.jitter_s * rate_hz)
    return sensor.noise_pu / math.sqrt(max(fresh, 1))


class Estimator:
    """Estimates one topology of a network from its sensors' `v_v`, `p_w` and `q_var`."""

    def __init__(
        self, model: MeasurementModel, scenario: Scenario, full_scale: Array, mean_hz: float
    ) -> None:
        """Its values are means over 1 / `mean_hz` seconds, which lowers their noise."""
        self.model, self._settings = model, scenario.monitor or Monitor()
        names = [sensor.name for sensor in scenario.sensors]
        # Each measurement is a signed sum of signals.
        sums = [[(k, "v_v", 1.0)] for k in model.sensors]
        sums += [
            [(k, c, sign) for k, sign in m.sensors] for c in ("p_w", "q_var") for m in model.meters
        ]
        used = list(dict.fromkeys((k, channel) for terms in sums for k, channel, _ in terms))
        self.signals = [f"{names[k]}.{channel}" for k, channel in used]
        self.places = [k for k, _ in used], [COLUMNS[channel] for _, channel in used]
        self.combination = np.zeros((model.size, len(used)))
        for row, terms in enumerate(sums):
            for k, channel, sign in terms:
                self.combination[row, used.index((k, channel))] = sign
        self.labels = [
            " + ".join(f"{names[k]}.{c}" for k, c, _ in terms) or "a zero injection"
            for terms in sums
        ]
        shares = [
            max(_noise_pu(scenario, sensor, mean_hz), self._settings.least_noise_pu)
            for sensor in scenario.sensors
        ]
        self.deviations = np.array(
            [shares[k] * full_scale[k, COLUMNS[channel]] for k, channel in used]
        )
        sigma = np.sqrt(self.combination**2 @ self.deviations**2)
        powers = sigma[len(model.sensors) :]
        self.sigma = np.where(
            sigma > 0, sigma, _ZERO_INJECTION_SHARE * min(powers[powers > 0], default=10.0)
        )
        self.buses = list(model.bus_nodes)
        self._bus_nodes = np.array(list(model.bus_nodes.values()), int)
        self._order = elimination_for(model.layout)
        self._coverages: dict[bytes, _Coverage] = {}

    def measurements(self, values: Mapping[str, float] | Array) -> Array:
        """Return z from values by name, or in the order of `signals`. Absent or NaN is lost."""
        if not isinstance(values, np.ndarray):
            values = np.array([values.get(name, np.nan) for name in self.signals], float)
        if values.shape != (len(self.signals),):
            raise InputError(
                f"the estimator takes {len(self.signals)} values, in the order of its signals"
            )
        if (is_lost := ~np.isfinite(values)).any():
            z = self.combination @ np.where(is_lost, 0, values)
            return np.where(np.abs(self.combination) @ is_lost > 0, np.nan, z)
        return np.asarray(self.combination @ values)

    def solve(self, z: Array) -> Fit:
        """Fit each row of z. All must lack the same measurements, if any."""
        model, coverage = self.model, self._coverage(np.isnan(z[0]))
        x = model.flat[None].repeat(len(z), 0)
        converged, residuals, normalised = fit_rows(
            model.layout, self._order, model.admittances, coverage.weights, coverage.anchors, z, x
        )
        chi_squared = np.vecdot(residuals, residuals)
        raised = np.empty((len(z), len(TESTS)), bool)
        raised[:, 0] = ~converged | (chi_squared > coverage.chi_squared_limit)
        raised[:, 1] = converged & (normalised.max(axis=1, initial=0) > coverage.residual_limit)
        raised[:, 2] = coverage.hides_bus.any()
        return Fit(x, converged, chi_squared, normalised, raised)

    def estimate(self, values: Mapping[str, float] | Array) -> Estimate:
        z = self.measurements(values)
        coverage = self._coverage(np.isnan(z))
        x, converged, chi_squared, normalised, raised = (part[0] for part in self.solve(z[None]))
        state = np.where(coverage.is_hidden | ~converged, np.nan, x)
        angle, size = state.reshape(2, -1)[:, self._bus_nodes]
        largest = float(normalised.max(initial=0))
        return Estimate(
            buses=self.buses,
            vm_pu=size,
            va_degree=np.degrees(angle),
            unobservable=list(compress(self.buses, coverage.hides_bus)),
            converged=bool(converged),
            chi_squared=float(chi_squared),
            degrees_of_freedom=coverage.freedom,
            largest_residual=largest,
            suspect=self.labels[normalised.argmax()] if largest else None,
            alarms=tuple(compress(TESTS, raised)),
        )

    def _coverage(self, is_lost: Array) -> _Coverage:
        if (key := is_lost.tobytes()) not in self._coverages:
            model, rate = self.model, self._settings.false_alarm_pu
            whole = model.predict(model.flat)[1]
            jacobian = whole[~is_lost]
            jacobian /= np.abs(jacobian).max(axis=1, keepdims=True, initial=1e-300)
            references = np.eye(len(model.flat))[model.references]
            _, sizes, directions = np.linalg.svd(np.vstack([jacobian, references]))
            rank = int((sizes > _RANK_TOLERANCE * sizes.max(initial=0)).sum())
            unseen, anchors = directions[rank:], np.zeros(len(model.flat))
            freedom, count = len(jacobian) + len(references) - rank, max(len(jacobian), 1)
            weights = ~is_lost / self.sigma
            stiffness = np.mean(np.square(whole * weights[:, None]).sum(axis=0)) + 1
            # Hold one state for each unseen direction: those that pin them down best.
            pinned = qr(unseen, mode="r", pivoting=True)[1][: len(unseen)]
            anchors[pinned] = anchors[model.references] = stiffness
            is_hidden = np.abs(unseen).max(axis=0, initial=0) > 1e-6
            self._coverages[key] = _Coverage(
                weights=weights,
                anchors=anchors,
                is_hidden=is_hidden,
                hides_bus=np.logical_or(*is_hidden.reshape(2, -1))[self._bus_nodes],
                freedom=freedom,
                chi_squared_limit=float(chdtri(freedom, rate)) if freedom else np.inf,
                residual_limit=float(-ndtri(rate / 2 / count)),  # the same rate, over all of them
            )
        return self._coverages[key]
