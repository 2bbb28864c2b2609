"""The shadow's state, fitted at each look to its physics and to the signals that it trusts."""

import math

import numpy as np

from ..core.arrays import Array
from .blame import least_lie
from .deviations import of_drops, of_laws, of_signals
from .equations import Equations
from .known import Plans
from .laws import Laws
from .motion import Motion

_SMOOTHING_S = 0.04
_USUAL_S = 1.0  # over which a load's usual power is averaged, while every signal is trusted
_REVIEW_S, _RETRIAL_S = 0.045, 0.25
_CALM_PU = 0.01
_ODD, _SUSPECT, _CLEARED = 3.0, 4.5, 3.0  # deviations
_OLD_SUSPECT = 0.5  # what its lie counts for, so that blame does not flit between two
_WILDEST_PU = 3.0
_SMALL_STEP_PU, _MOST_STEPS = 0.02, 8
_QUICKEST_S = 0.025  # of a unit's answers; motion stiffens its law by this over the interval


class Tracker:
    """A look replaces its arrays and changes none, so a shallow copy is independent.

    Signals, `expected` and `residuals` are in shares of full scale.
    """

    def __init__(self, plans: Plans, equations: Equations) -> None:
        self._plans, self._count, units = plans, len(plans.signals), len(plans.scenario.inverters)
        self._noise_variance = np.square([plans.scenario.sensors[k].noise_pu for k in plans.rows])
        self._calm_pu = _CALM_PU + 5 * math.sqrt(self._noise_variance.max())
        self._least_variance = plans.operator.settings.least_noise_pu**2
        self.equations, self._x, self._is_new = equations, equations.start, True
        self._motion, self._memory = Motion(plans, equations, math.inf), np.zeros((3, units))
        self._slow = np.zeros((2, 2 * units))  # the laws' powers and aims, smoothed
        self._residuals = self.expected = np.zeros_like(equations.targets)
        self._usual, self._calm_s = equations.targets[equations.loads], 0.0
        self._unreviewed_s = self._untried_s = math.inf
        self.is_suspect, self.scores = np.zeros(self._count, bool), np.zeros(self._count)
        self.unrest = np.zeros(2 * units)

    def change_to(self, equations: Equations) -> None:
        self._x = equations.carried_over(self.equations, self._x)
        self.equations, self._is_new = equations, True
        self._usual, self._calm_s = equations.targets[equations.loads], 0.0

    def fit(
        self,
        seconds: float,
        signals: Array,
        may_trust: Array,
        is_flagged: Array,
        laws: Laws,
        tolerance_pu: float,
    ) -> None:
        """Follow one look. A signal that is NaN is lost. `seconds` is infinite at the first."""
        equations, count, x = self.equations, self._count, self._x
        moved_s = math.inf if self._is_new else round(seconds, 9)
        if self._motion.equations is not equations or self._motion.seconds != moved_s:
            self._motion = Motion(self._plans, equations, moved_s)
        is_used, targets = ~np.isnan(signals), equations.targets.copy()
        np.copyto(targets[:count], signals, where=is_used)
        targets[equations.laws] = laws.aims
        if np.count_nonzero(may_trust) < equations.judged_count:
            targets[equations.loads] = self._usual  # a better guess than the plan
        fade = -math.expm1(-seconds / _SMOOTHING_S)
        sigma = self._deviations(laws, tolerance_pu, fade)
        noise = sigma[:count].copy()
        sigma[:count][~(may_trust & is_used)] = np.inf
        weights = sigma**-2.0
        weights[:count] *= ~self.is_suspect

        recalled = self._motion.recalled(self._memory)
        expected, errors, slopes = self._misfit(x, recalled, targets)
        step, changes = self._step(slopes, errors, weights)
        residuals = errors - changes
        residuals[:count] *= is_used
        self._residuals = (
            0 * errors if self._is_new else self._residuals + fade * (residuals - self._residuals)
        )
        if self._review(seconds, slopes, sigma, weights, is_flagged):
            step, changes = self._step(slopes, errors, weights)
        for _ in range(_MOST_STEPS):
            if np.abs(step).max() < _SMALL_STEP_PU:
                break
            x = equations.bounded(x + step)
            expected, errors, slopes = self._misfit(x, recalled, targets)
            step, changes = self._step(slopes, errors, weights)

        self._x, self.expected = equations.bounded(x + step), expected + changes
        own = equations.own(self._x)
        self._memory = self._motion.remembered(own, self._memory)
        now = np.array([own[:2].ravel(), laws.aims])
        self._slow = self._slow + fade * (now - self._slow)
        self.scores, self._is_new = self._residuals[:count] / noise, False
        if np.count_nonzero(weights[:count]) == equations.judged_count:
            self._calm_s = min(self._calm_s + seconds, _USUAL_S) if self._calm_s else _SMOOTHING_S
            change = self.expected[equations.loads] - self._usual
            self._usual = self._usual + change * min(seconds / self._calm_s, 1)

    def _misfit(self, x: Array, recalled: Array, targets: Array) -> tuple[Array, Array, Array]:
        """Return what each row should read, its error, and the slopes, with the units' motion."""
        expected, slopes = self.equations.rows.predict(x, self._motion.linear)
        expected[self.equations.laws] += recalled
        errors = np.minimum(np.maximum(targets - expected, -_WILDEST_PU), _WILDEST_PU)
        return expected, errors, slopes

    def _step(self, slopes: Array, errors: Array, weights: Array) -> tuple[Array, Array]:
        weights = weights.copy()
        weights[self.equations.laws] /= 1 + _QUICKEST_S / self._motion.seconds
        return self.equations.rows.fit(slopes, errors, weights, self.equations.inertia)

    def _deviations(self, laws: Laws, tolerance_pu: float, fade: float) -> Array:
        equations, sigma = self.equations, self.equations.sigma.copy()
        drops = of_drops(self._x[equations.voltages], equations.islands, tolerance_pu)
        noise = self._noise_variance * (fade / (2 - fade)) + self._least_variance
        of_signals(noise + equations.model_error**2, equations.voltage_nodes, drops, sigma)
        own, holds = equations.own(self._x), laws.holds & equations.is_present
        rates = (np.array([own[:2].ravel(), laws.aims]) - self._slow) / _SMOOTHING_S
        known = drops[equations.unit_nodes], laws.units, holds, tolerance_pu
        self.unrest = of_laws(own, laws.aims, rates, *known, sigma[equations.laws])
        return sigma

    def _review(
        self, seconds: float, moving: Array, sigma: Array, weights: Array, is_flagged: Array
    ) -> bool:
        """When due, choose the suspects anew and set `weights`. Return whether they changed."""
        self._unreviewed_s += seconds
        self._untried_s += seconds
        if self._unreviewed_s < _REVIEW_S:
            return False
        is_odd = (self._residuals**2 * weights).max() > _ODD**2
        if not (is_odd or self.is_suspect.any()):
            return False
        count, equations, smoothed = self._count, self.equations, self._residuals
        rows = equations.rows
        inertia = equations.inertia
        own = sigma[:count]
        before = self.is_suspect
        slopes = moving - self._motion.linear + rows.linear  # a lie lasts longer than a motion
        # While the laws are unsure, a lie would pass for true.
        is_held = is_flagged & (self.unrest.max(initial=0) > self._calm_pu)
        is_left, doubted = ~before, sigma.copy()
        doubted[:count][is_held] = np.inf
        if is_odd or self._untried_s >= _RETRIAL_S:
            costs, self._untried_s = np.where(before, _OLD_SUSPECT, 1.0), 0.0
            is_left = np.abs(least_lie(equations, slopes, smoothed, doubted, costs)) <= 2 * own
        weights[:count] = is_left / doubted[:count] ** 2
        residuals, variances = rows.residuals(slopes, smoothed, weights, inertia)
        sizes = np.abs(residuals[:count]) / np.sqrt(own**2 + variances[:count].clip(0))
        self.is_suspect = is_held | (~is_left & (sizes > np.where(before, _CLEARED, _SUSPECT)))
        weights[:count] = ~self.is_suspect / own**2
        self._residuals = smoothed - rows.fit(slopes, smoothed, weights, inertia)[1]
        self._unreviewed_s = 0.0
        return bool((before != self.is_suspect).any())
