"""The estimator of a balanced network, which has one voltage for each node."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth, qr

from ..core.arrays import Array
from ..core.signals import COLUMNS
from .estimator import Estimate, Estimator, Fit, Limits, fresh_samples
from .fitting import elimination_for, fit_rows
from .model import MeasurementModel

_RANK_TOLERANCE = 1e-10
_MOST_COVERAGES = 256
_ZERO_INJECTION_SHARE = 0.1  # of the best power meter's deviation


class _Coverage(NamedTuple):
    """What follows from the set of measurements that are present."""

    weights: Array
    anchors: Array  # added to the gain matrix's diagonal, to hold still what cannot be seen
    is_hidden: Array
    limits: Limits


class BalancedEstimator(Estimator):
    """Estimates one topology of a network from its sensors' `v_v`, `p_w` and `q_var`."""

    def __init__(self, model: MeasurementModel, full_scale: Array, mean_hz: float) -> None:
        """Its values are means over 1 / `mean_hz` seconds, which lowers their noise."""
        super().__init__(known := model.known)
        self.model, self.look_size, scenario = model, len(model.flat), known.scenario
        names = [sensor.name for sensor in scenario.sensors]
        # Each measurement is a signed sum of signals.
        sums = [[(k, "v_v", 1.0)] for k in known.sensors]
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
        noise = [
            s.noise_pu / math.sqrt(fresh_samples(scenario, s, mean_hz)) for s in scenario.sensors
        ]
        shares = np.maximum(noise, self._settings.least_noise_pu)
        self.deviations = shares[self.places[0]] * full_scale[self.places]
        sigma = np.sqrt(self.combination**2 @ self.deviations**2)
        powers = sigma[len(known.sensors) :]
        self.sigma = np.where(
            sigma > 0, sigma, _ZERO_INJECTION_SHARE * min(powers[powers > 0], default=10.0)
        )
        self._bus_nodes = np.array(list(known.bus_nodes.values()), int)
        self._order = elimination_for(model.layout, len(model.flat))
        self._coverages: dict[bytes, _Coverage] = {}

    def measurements(self, values: Mapping[str, float] | Array) -> Array:
        """Return z from values by name, or in the order of `signals`. Absent or NaN is lost."""
        values = self.ordered(values)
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
        raised = coverage.limits.raised(converged, chi_squared, normalised)
        return Fit(x, converged, chi_squared, normalised, raised)

    def raised(self, values: Array) -> Array:
        return self.solve(values @ self.combination.T).raised

    def unexplained(self, changes: Array) -> Array:
        moves = self.combination @ changes / self.sigma[:, None]
        explained = orth(self.model.predict(self.model.flat)[1] / self.sigma[:, None])
        return np.asarray(moves - explained @ (explained.T @ moves))

    def estimate(self, values: Mapping[str, float] | Array) -> Estimate:
        z = self.measurements(values)
        coverage = self._coverage(np.isnan(z))
        fit = self.solve(z[None])
        state = np.where(coverage.is_hidden | ~fit.converged[0], np.nan, fit.x[0])
        angle, size = state.reshape(2, -1)[:, self._bus_nodes]
        voltages = {"vm_pu": size, "va_degree": np.degrees(angle)}
        return self._estimate(fit, coverage.limits, self.labels, **voltages)

    def _coverage(self, is_lost: Array) -> _Coverage:
        if (key := is_lost.tobytes()) not in self._coverages:
            if len(self._coverages) == _MOST_COVERAGES:  # random losses can make ever more
                self._coverages.popitem()
            model, rate = self.model, self._settings.false_alarm_pu
            whole = model.predict(model.flat)[1]
            jacobian = whole[~is_lost]
            jacobian /= np.abs(jacobian).max(axis=1, keepdims=True, initial=1e-300)
            references = np.eye(len(model.flat))[self.known.references]
            _, sizes, directions = np.linalg.svd(np.vstack([jacobian, references]))
            rank = int((sizes > _RANK_TOLERANCE * sizes.max(initial=0)).sum())
            unseen, anchors = directions[rank:], np.zeros(len(model.flat))
            weights = ~is_lost / self.sigma
            stiffness = np.mean(np.square(whole * weights[:, None]).sum(axis=0)) + 1
            # Hold one state for each unseen direction: those that pin them down best.
            pinned = qr(unseen, mode="r", pivoting=True)[1][: len(unseen)]
            anchors[pinned] = anchors[self.known.references] = stiffness
            is_hidden = np.abs(unseen).max(axis=0, initial=0) > 1e-6
            hides_bus = np.logical_or(*is_hidden.reshape(2, -1))[self._bus_nodes]
            limits = Limits.of(
                rate, len(jacobian) + len(references) - rank, len(jacobian), hides_bus
            )
            self._coverages[key] = _Coverage(weights, anchors, is_hidden, limits)
        return self._coverages[key]
