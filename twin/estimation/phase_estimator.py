"""The estimator of an unbalanced network, from its waves' phasors and its sensors' levels.

Phasors are linear in the state, so one projection fits them. The levels `v_v`, `p_w` and `q_var`
then correct that fit, as in an iterated Kalman update, which ends at the weighted least squares
of both. Whatever the phasors leave open is held loosely to the loads' plans.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.signals import CHANNELS
from .estimator import Estimate, Estimator, Fit, Limits
from .fitting import CRITICAL_BELOW
from .phase_model import PhaseModel
from .phasors import (
    DC,
    DC_CURRENTS,
    DC_VOLTAGES,
    IMAGINARY,
    LEVELS,
    PHASOR_CHANNELS,
    REAL,
    WAVES,
    PhasorMeters,
)

_SEEN = 0.03  # deviations of the phasors, for a unit of the state
_LEAST_SPREAD = 0.2  # of a level's residual, or the test would judge the loads' plans
_MOST_ITERATIONS, _SETTLED = 20, 0.02
_WILDEST_PU = 1e3
_OPEN_PU, _NOISY_PU = 2e-3, 2e-2  # a voltage is unobservable if plans or noise move it by more
_MOST_COVERAGES = 8
_DRAWS_A_SENSOR = 20


class _Coverage(NamedTuple):
    """What follows from the measurements that are present.

    In its coordinates, the first `seen.shape[1]` have the phasors' noise as their unit.
    """

    weights: Array  # over (sensor, column)
    has_wave: Array  # over (sensor, wave)
    seen: Array  # an orthonormal basis of the weighted phasors that the network can have
    spreads: Array  # of those phasors' residuals
    to_state: Array
    to_sensors: Array
    covariance: Array  # of the sensors' phasors, over (sensor, wave, sensor, wave)
    level_noise: Array  # the covariance of the weighted levels, with what no slope explains
    is_hidden: Array  # over (size or angle, bus, 4)
    limits: Limits


class PhaseEstimator(Estimator):
    """Estimates every phase of one topology. All its values are over the last cycle."""

    def __init__(self, model: PhaseModel, meters: PhasorMeters, full_scale: Array) -> None:
        super().__init__(known := model.known)
        self.model, self.meters, rows = model, meters, known.sensors
        has_current = np.array([bool(known.spots[k].element) for k in rows], bool)[:, None]
        at_bus = model.patterns[[model.bus_rows[known.spots[k].bus] for k in rows]] != 0
        waves = np.hstack([at_bus, model.phases & has_current]) & meters.is_timed[rows, None]
        self._is_used = is_used = np.zeros((len(rows), DC.stop), bool)
        is_used[:, LEVELS] = has_current | [True, False, False]
        is_used[:, REAL.start :] = np.tile(waves, 3)
        sensors, columns = np.nonzero(is_used)
        self.places = [rows[k] for k in sensors], columns.tolist()
        names = [*CHANNELS, *PHASOR_CHANNELS]
        self.signals = [
            f"{known.scenario.sensors[k].name}.{names[c]}"
            for k, c in zip(*self.places, strict=True)
        ]
        least_pu, pairs = self._settings.least_noise_pu, zip(rows, model.phases, strict=True)
        shares = [meters.deviations(k, least_pu, all(phases)) for k, phases in pairs]
        scale = np.hstack([full_scale[rows], np.tile(full_scale[rows, :WAVES], 3)])
        self._sigma, self._wildest = np.reshape(shares, scale.shape) * scale, _WILDEST_PU * scale
        self.deviations = self._sigma[is_used]
        self.planned = model.response.sensors @ model.planned
        self.look_size = 40 * len(rows) ** 2 + len(model.planned)
        self.look_size += int(4 * meters.rates_hz.sum() / known.network.f_hz)
        self._coverages: dict[bytes, _Coverage] = {}

    @property
    def wave_deviations(self) -> Array:
        """Of each part of a phasor, over (sensor, wave)."""
        return np.asarray(self._sigma[:, REAL])

    def by_signal(self, levels: Array, phasors: Array) -> Array:
        """Return the values of `signals`, from arrays over (..., sensor, level or wave)."""
        table = np.zeros((*levels.shape[:-1], DC.stop))
        table[..., LEVELS], table[..., REAL] = levels, phasors.real
        table[..., IMAGINARY] = phasors.imag
        return np.asarray(table[..., self._is_used])

    def solve(self, values: Array) -> Fit:
        """Fit each row of values. All must lack the same measurements, if any."""
        own = self._coverage(~np.isfinite(values[0]))
        table = self._table(values)
        waves = table[..., REAL] + 1j * table[..., IMAGINARY] - self.planned
        waves = (waves * own.weights[:, REAL])[:, own.has_wave]
        c = waves @ own.seen.conj()
        misses = waves - c @ own.seen.T
        start = self.planned + np.tensordot(c, own.to_sensors[..., : c.shape[1]], (1, 2))
        with np.errstate(all="ignore"):  # absurd values end as a fit that has not converged
            converged, pulls, levels, squares = self._fit_levels(own, table[..., LEVELS], start)
        step = np.tensordot(pulls, own.to_sensors.conj(), 2)
        offsets = table[..., DC] * own.weights[:, DC]
        # An unearthed network can hold a charge, so only the phases' differences must be zero.
        common = _common_share(own.weights[:, DC_VOLTAGES] > 0)
        offsets[..., :3] -= common * offsets[..., :3].sum(axis=2, keepdims=True)
        parts = misses, step[:, : c.shape[1]], offsets[..., :3]
        chi_squared = squares + sum(
            np.square(np.abs(x)).reshape(len(c), -1).sum(axis=1) for x in parts
        )
        step[:, : c.shape[1]] += c
        offsets[..., :3] /= np.sqrt(1 - common)
        phasors = np.zeros_like(start)
        phasors[:, own.has_wave] = misses / own.spreads
        table[..., REAL], table[..., IMAGINARY] = phasors.real, phasors.imag
        table[..., LEVELS], table[..., DC] = levels, offsets
        normalised = np.abs(np.nan_to_num(table[:, self._is_used]))
        raised = own.limits.raised(converged, chi_squared, normalised)
        x = self.model.planned + step @ own.to_state.T
        return Fit(x, converged, chi_squared, normalised, raised)

    def _table(self, values: Array) -> Array:
        table = np.zeros((len(values), *self._is_used.shape))
        table[:, self._is_used] = np.nan_to_num(values)
        return np.asarray(table.clip(-self._wildest, self._wildest))

    def _fit_levels(self, own: _Coverage, z: Array, start: Array) -> tuple[Array, ...]:
        """Return convergence, the pull on each phasor, normalised residuals, and chi-squared."""
        weights, phasors = own.weights[:, LEVELS], start
        levels, gradients = self.model.levels(phasors)
        for _ in range(_MOST_ITERATIONS):
            slopes = gradients * weights[..., None]
            gaps = (z - levels) * weights + _along(slopes, phasors - start)
            inverse = np.linalg.inv(_predicted_covariance(slopes, own.covariance) + own.level_noise)
            shares = (inverse @ gaps.reshape(len(z), -1, 1)).reshape(z.shape)
            pulls = (shares[..., None] * slopes.conj()).sum(axis=2)
            phasors = start + np.tensordot(pulls, own.covariance, ((1, 2), (2, 3)))
            levels, gradients = self.model.levels(phasors)
            residuals = (z - levels) * weights
            expected = (shares.reshape(len(z), -1) @ own.level_noise).reshape(z.shape)
            error, size = (
                np.abs(x).max(axis=(1, 2), initial=0) for x in (residuals - expected, expected)
            )
            if (converged := error < _SETTLED * (1 + size)).all():
                break
        spreads = np.sqrt(np.einsum("...ii->...i", inverse)).reshape(z.shape)
        normalised = shares / np.maximum(spreads, _LEAST_SPREAD)
        return converged, pulls, normalised, (shares * expected).sum(axis=(1, 2))

    def raised(self, values: Array) -> Array:
        return self.solve(values).raised

    def unexplained(self, changes: Array) -> Array:
        own = self._coverage(np.zeros(len(self.signals), bool))
        slopes = self.model.levels(self.planned)[1] @ own.to_sensors
        jacobian = (
            np.vstack(
                [
                    self.by_signal(
                        np.moveaxis(turn * slopes, 2, 0).real,
                        turn * np.moveaxis(own.to_sensors, 2, 0),
                    )
                    for turn in (1, 1j)
                ]
            ).T
            / self.deviations[:, None]
        )
        is_planned = np.tile(np.arange(slopes.shape[2]) >= own.seen.shape[1], 2)
        gain = jacobian.T @ jacobian + np.diag(is_planned)
        moves = changes / self.deviations[:, None]
        return np.asarray(moves - jacobian @ np.linalg.solve(gain, jacobian.T @ moves))

    def estimate(self, values: Mapping[str, float] | Array) -> Estimate:
        values, model = self.ordered(values), self.model
        own = self._coverage(~np.isfinite(values))
        fit = self.solve(values[None])
        v = np.where(fit.converged[0], model.response.buses @ fit.x[0], np.nan)
        held = self.known.angles[self.known.islands[list(self.known.bus_nodes.values())]]
        v = v * np.exp(1j * (held - np.angle(v[model.reference_rows, 0])))[:, None]
        size, angle = np.where(own.is_hidden, np.nan, [np.abs(v), np.angle(v, deg=True)])
        size[:, 1:][model.patterns == 0] = angle[:, 1:][model.patterns == 0] = np.nan
        voltages = {"vm_pu": size[:, 0], "va_degree": angle[:, 0]}
        voltages |= {"phase_vm_pu": size[:, 1:], "phase_va_degree": angle[:, 1:]}
        return self._estimate(fit, own.limits, self.signals, **voltages)

    def _coverage(self, is_lost: Array) -> _Coverage:
        if (key := is_lost.tobytes()) not in self._coverages:
            if len(self._coverages) == _MOST_COVERAGES:
                self._coverages.popitem()
            self._coverages[key] = self._covering(is_lost)
        return self._coverages[key]

    def _covering(self, is_lost: Array) -> _Coverage:
        is_there = self._is_used.copy()
        is_there[self._is_used] = ~is_lost
        weights, has_wave = is_there / self._sigma, is_there[:, REAL] & is_there[:, IMAGINARY]
        weighted = (self.model.response.sensors * weights[:, REAL, None])[has_wave]
        u, sizes, turned = np.linalg.svd(weighted, len(weighted) < weighted.shape[1])
        rank, to_state = int(np.count_nonzero(sizes > _SEEN)), turned.conj().T
        to_state[:, :rank] /= sizes[:rank]
        to_sensors = self.model.response.sensors @ to_state
        variances = 1 - np.square(np.abs(u[:, :rank])).sum(axis=1)
        is_judged = variances > CRITICAL_BELOW
        spreads = np.sqrt(np.where(is_judged, variances, np.inf))
        # The levels' part in the tests and in what can be seen is judged at the planned state.
        slopes = self.model.levels(self.planned)[1] * weights[:, LEVELS, None] @ to_sensors
        slopes = slopes.reshape(3 * len(slopes), len(to_state))
        predicted, noise = (slopes @ slopes.conj().T).real, np.eye(len(slopes))
        inverse = np.linalg.inv(predicted + noise)
        is_hidden = self._hidden(to_state, rank, slopes, inverse)
        if (is_there[:, LEVELS].any(axis=1) & ~has_wave.any(axis=1)).any():
            noise += self._curvature(to_sensors, weights[:, LEVELS], slopes, inverse)
        spent = np.vdot(slopes[:, rank:], np.linalg.solve(predicted + noise, slopes[:, rank:])).real
        # Direct current is judged by the residual test alone, since its deviation is no noise.
        direct = int(is_there[:, DC_CURRENTS].sum())
        plain = int(is_there[:, LEVELS].sum() + is_there[:, DC_VOLTAGES].sum())
        plain -= round(_common_share(is_there[:, DC_VOLTAGES]).sum())
        limits = Limits.of(
            self._settings.false_alarm_pu,
            max(2 * (len(weighted) - rank) + plain - spent, 1.0) if plain or is_judged.any() else 0,
            plain + direct + 2 * int(is_judged.sum()),
            is_hidden[0, :, 0],
        )
        covariance = np.tensordot(to_sensors, to_sensors.conj(), (2, 2))
        return _Coverage(
            weights,
            has_wave,
            u[:, :rank],
            spreads,
            to_state,
            to_sensors,
            covariance,
            noise,
            is_hidden,
            limits,
        )

    def _curvature(self, to_sensors: Array, weights: Array, slopes: Array, inverse: Array) -> Array:
        """Return the covariance of what the open part of the state adds to the levels squared.

        Without phasors, the losses of an unknown unbalance are such a term, which no slope shows.
        """
        shape = _DRAWS_A_SENSOR * len(weights), slopes.shape[1], 2
        draws = np.random.default_rng(0).normal(size=shape) @ [1, 1j]
        draws -= (draws @ slopes.T).real @ inverse @ slopes.conj()
        changes, planned = np.tensordot(draws, to_sensors, (1, 2)), self.planned
        # An island's common angle is open too, but changes no level.
        islands = self.known.islands[self.known.sensor_nodes]
        same = islands[:, None] == islands
        turns = np.vecdot(planned[:, :3], changes[..., :3]).imag @ same
        turns /= (np.vecdot(planned[:, :3], planned[:, :3]).real @ same).clip(1)
        changes -= 1j * turns[..., None] * planned
        levels, gradients = self.model.levels(planned)
        rest = self.model.levels(planned + changes)[0] - levels - _along(gradients, changes)
        rest = (rest * weights).reshape(len(draws), -1)
        return np.asarray(rest.T @ rest / len(draws))

    def _hidden(self, to_state: Array, rank: int, slopes: Array, inverse: Array) -> Array:
        """Say which voltages the loads' plans or the noise would move too much."""
        model = self.model
        heading = np.exp(-1j * np.angle(model.response.buses @ model.planned))
        sizes = heading[..., None] * model.response.buses @ to_state
        rows = np.array([sizes, -1j * (sizes - sizes[model.reference_rows, :1])])
        gains = (rows @ slopes.conj().T).real @ inverse
        left = np.square(np.abs(rows - gains @ slopes))
        noise = left[..., :rank].sum(axis=-1) + np.square(gains).sum(axis=-1)
        return np.asarray((left[..., rank:].sum(axis=-1) > _OPEN_PU**2) | (noise > _NOISY_PU**2))


def _common_share(has: Array) -> Array:
    """Return each phase's weight in the mean of a sensor's phases, if it has several."""
    count = has.sum(axis=1, keepdims=True)
    return np.asarray(has * (count > 1) / count.clip(1))


def _along(gradients: Array, change: Array) -> Array:
    return np.asarray((gradients @ change[..., None])[..., 0].real)


def _predicted_covariance(slopes: Array, covariance: Array) -> Array:
    """Return the covariance of the weighted levels that the phasors' fit predicts."""
    looks, count = slopes.shape[:2]
    half = slopes @ covariance.reshape(count, WAVES, count * WAVES)
    half = half.reshape(looks, 3 * count, count, WAVES).swapaxes(1, 2)
    whole = (half @ slopes.conj().mT).real.swapaxes(1, 2)
    return np.asarray(whole.reshape(looks, 3 * count, 3 * count))
