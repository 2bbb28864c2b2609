"""The shadow twin: it follows the signals that it trusts, and answers for the others."""

import copy
import math
from collections.abc import Mapping, Sequence

import numpy as np

from ..errors import InputError, suggest
from ..grid.circuit import Array
from ..live import Twin
from ..monitor.operator import Topology
from ..scenario.document import ScenarioSource
from ..scenario.events import Breaker
from ..scenario.schema import validate_action
from ..study import Study, resolve
from .blame import best_step, least_lie, without
from .equations import Equations
from .known import Orders, Plans
from .laws import Laws

_SMOOTHING_S = 0.04
_REVIEW_S = 0.045
_LAW_PU, _CALM_PU = 3e-3, 0.01
_ODD, _SUSPECT, _CLEARED = 3.0, 4.5, 3.0  # deviations
_WILDEST_PU = 3.0
_SMALL_STEP_PU, _MOST_STEPS = 0.02, 8
_NEAR_THE_LIMIT = 0.9
_ORDER_LAG_S = 0.02


class Shadow:
    """A phasor copy of the network and of each inverter's control. See docs/shadow.md.

    Parameters
    ----------
    scenario
        The plant's. Its events, attacks and drawn values are not looked at.
    error_pu, seed
        For studies: make each admittance and droop this much too high or too low.
    tolerance_pu
        How wrong the shadow assumes that its parameters are.
    confirm_s
        How long a signal must be suspect before it is flagged.

    Attributes
    ----------
    signals
        The `v_v`, `p_w`, `q_var` and `f_hz` of each sensor. The arrays below follow this order.
    values
        What each should read.
    scores
        Each one's smoothed disagreement with that, in deviations.
    is_suspect, is_flagged
        Whether it is left out now, and whether it has been for `confirm_s`.
    """

    def __init__(
        self,
        scenario: ScenarioSource | Study,
        error_pu: float = 0.0,
        seed: int = 0,
        tolerance_pu: float = 0.05,
        confirm_s: float = 0.15,
    ) -> None:
        self.plans = plans = Plans(scenario, error_pu, seed)
        self.signals, self.tolerance_pu, self.confirm_s = plans.signals, tolerance_pu, confirm_s
        self._noise_variance = np.square([plans.scenario.sensors[k].noise_pu for k in plans.rows])
        self._calm_pu = _CALM_PU + 5 * math.sqrt(self._noise_variance.max())
        self._least_variance = plans.operator.settings.least_noise_pu**2
        self._is_voltage = np.array([channel == "v_v" for _, channel in plans.places])
        self._laws, self._topology = Laws(plans), Topology()
        self._known: dict[tuple[Topology, bytes], Equations] = {}
        self._equations = self._equations_now()
        self.time_s, self._reviewed_s = -math.inf, -math.inf
        count = len(self.signals)
        self.received, self.values = np.full(count, np.nan), np.full(count, np.nan)
        self.scores, self._suspect_s = np.zeros(count), np.zeros(count)
        self.is_suspect, self.is_flagged = np.zeros(count, bool), np.zeros(count, bool)
        self._x, self._residuals = self._equations.start, np.zeros(0)
        self._slow = np.zeros(4 * len(plans.scenario.inverters))  # powers and aims, smoothed

    @property
    def flagged(self) -> list[str]:
        """The sensors with a flagged signal."""
        names = (self.signals[k].partition(".")[0] for k in np.flatnonzero(self.is_flagged))
        return list(dict.fromkeys(names))

    @property
    def repaired(self) -> Array:
        """The received signals, with the shadow's values in place of flagged and lost ones."""
        return np.where(self.is_flagged | np.isnan(self.received), self.values, self.received)

    def read(self, signal: str) -> float:
        """Return what one signal should read."""
        if signal not in self.signals:
            raise InputError(f"the shadow has no {signal!r}{suggest(signal, self.signals)}")
        return float(self.values[self.signals.index(signal)])

    def command(self, set_points: Mapping[str, float]) -> None:
        """Take note of set-points that were sent, named as for `Twin.command`."""
        self._laws.command(set_points, self.time_s)

    def switch(self, **breaker: int | str) -> None:
        """Take note of a breaker, as in `switch(line="cable1", state="open")`."""
        event = validate_action({"type": "breaker", **breaker}, 0, "shadow")
        assert isinstance(event, Breaker)
        element = resolve(self.plans.network, event)
        assert element is not None
        states = dict(self._topology) | {element: event.state == "closed"}
        self._topology = frozenset(states.items())

    def stand(self, topology: Topology) -> None:
        """Take note of every breaker at once, as in `Twin.topology`."""
        self._topology = self.plans.switchings(topology)

    def follow(
        self, twin: Twin, received: Array | None = None, distrusted: Array | None = None
    ) -> None:
        """Look at a twin's received signals, its controller's orders and its breakers."""
        self.stand(twin.topology)
        received = twin.read(self.signals) if received is None else received
        self.look(twin.time_s, received, twin.controller_orders, distrusted)

    def fork(self) -> "Shadow":
        """Return an independent shadow in the same state."""
        shadow = copy.copy(self)  # a look replaces its arrays, and changes none
        shadow._laws = self._laws.copied()
        return shadow

    def look(
        self,
        time_s: float,
        received: Sequence[float] | Array,
        orders: Orders | None = None,
        distrusted: Array | None = None,
    ) -> None:
        """Take the newest value of each signal. NaN is lost, and a `distrusted` one is left out."""
        received = np.array(received, float)
        if received.shape != self.scores.shape:
            raise InputError(f"the shadow takes {len(self.signals)} values, as in its signals")
        if not self.time_s < time_s < math.inf:
            raise InputError(f"a look at {time_s:g} s cannot follow one at {self.time_s:g} s")
        seconds = min(time_s - self.time_s, 1.0) if self.time_s > -math.inf else 0.0
        is_lost = ~np.isfinite(received)
        self.received = np.where(is_lost, np.nan, received)
        self._prepare(time_s, seconds, orders)
        self.time_s = time_s
        is_used = self._equations.is_judged & ~is_lost
        self._estimate(
            seconds, orders, is_used, is_used if distrusted is None else is_used & ~distrusted
        )
        self._suspect_s = (self._suspect_s + seconds) * self.is_suspect
        self.is_flagged = self.is_suspect & (self._suspect_s >= self.confirm_s - 1e-9)

    def _equations_now(self) -> Equations:
        if (key := (self._topology, self._laws.stiffness.tobytes())) not in self._known:
            self._known[key] = Equations(self.plans, self._topology, self._laws.stiffness)
        return self._known[key]

    def _prepare(self, time_s: float, seconds: float, orders: Orders | None) -> None:
        equations, scenario = self._equations_now(), self.plans.scenario
        if self.time_s == -math.inf:
            self._laws.begin(equations.is_islanded)
        if equations is not self._equations:
            self._x = equations.carried_over(self._equations, self._x)
            self._equations, self._residuals = equations, np.zeros(0)
            self._laws.expect_new_orders(time_s)
        if scenario.controller and not orders:
            v, f = (
                self.signals.index(f"{scenario.controller.sensor}.{c}") for c in ("v_v", "f_hz")
            )
            df_pu = self.received[f] / self.plans.network.f_hz - 1
            dv_pu = self.received[v] / equations.nominal_v(v) - 1
            self._laws.restore(df_pu, dv_pu, seconds)

    def _estimate(
        self, seconds: float, orders: Orders | None, is_used: Array, may_trust: Array
    ) -> None:
        equations, count, is_new = self._equations, len(self.signals), not self._residuals.size
        aims, holds = self._laws.aims(orders, equations.is_islanded)
        x = self._x
        targets = equations.targets.copy()
        targets[:count] = np.where(is_used, self.received, 0) / self.plans.scale
        targets[equations.laws] = aims
        expected, jacobian = equations.predict(x)
        errors = (targets - expected).clip(-_WILDEST_PU, _WILDEST_PU)
        if is_new:
            self._residuals = np.zeros_like(errors)
        fade = -math.expm1(-(seconds or math.inf) / _SMOOTHING_S)
        sigma, unrest = self._deviations(x, aims, holds, fade)
        noise = sigma[:count].copy()
        sigma[:count][~may_trust] = np.inf
        weights = sigma**-2.0
        weights[:count] *= ~self.is_suspect
        inertia = self._inertia(weights, seconds)
        step = best_step(jacobian, errors, weights, inertia)
        if not is_new:
            residuals = errors - jacobian @ step
            residuals[:count] *= is_used
            self._residuals = self._residuals + fade * (residuals - self._residuals)
        if self.time_s >= self._reviewed_s + _REVIEW_S and (
            self.is_suspect.any() or (self._residuals**2 * weights).max() > _ODD**2
        ):
            suspects, weights = self.is_suspect, self._review(jacobian, sigma, unrest)
            if (suspects != self.is_suspect).any():  # the state jumps, but the plant does not
                before, inertia = step, equations.inertia
                step = best_step(jacobian, errors, weights, inertia)
                self._slow = self._slow + np.append(equations.own_power @ (step - before), 0 * aims)
        for _ in range(_MOST_STEPS):
            if np.abs(step).max() < _SMALL_STEP_PU:
                break
            x = equations.bounded(x + step)
            expected, jacobian = equations.predict(x)
            errors = (targets - expected).clip(-_WILDEST_PU, _WILDEST_PU)
            step = best_step(jacobian, errors, weights, inertia)
        self._x, expected = equations.bounded(x + step), expected + jacobian @ step
        now = np.concatenate([equations.own_power @ self._x, aims])
        self._slow = self._slow + fade * (now - self._slow)
        values = expected[:count] * self.plans.scale
        self.values = np.where(equations.is_judged, values, self.received)
        self.scores = self._residuals[:count] / noise
        if not self.is_suspect.any():
            unrest[equations.meters_of @ ~may_trust] = np.inf
            self._laws.learn(expected[equations.laws] - aims, unrest, self.time_s, seconds)

    def _inertia(self, weights: Array, seconds: float) -> Array:
        """An inverter's power that no trusted signal shows follows its law, with its own lag."""
        equations, count = self._equations, len(self.signals)
        if not seconds or weights[:count].all():
            return np.asarray(equations.inertia)
        is_unseen = equations.meters_of @ weights[:count] == 0
        drag = is_unseen * weights[equations.laws] * self._laws.lag_s / seconds
        return np.asarray(equations.inertia + drag @ equations.own_power**2)

    def _deviations(self, x: Array, aims: Array, holds: Array, fade: float) -> tuple[Array, Array]:
        """Return each row's deviation, and the part of each law's that is due to its unit's moving.

        A law is the less sure, the faster its unit moves and the further it is along its droop.
        """
        equations, laws, tolerance_pu = self._equations, self._laws, self.tolerance_pu
        power, drops = equations.own_power @ x, tolerance_pu * equations.drops(x)
        moves = np.concatenate([power, aims]) - self._slow
        power, moves = power.reshape(2, -1), moves.reshape(4, -1) / _SMOOTHING_S
        unrest = 0.5 * laws.lag_s.reshape(2, -1) * np.hypot(moves[0], moves[1])
        variance = unrest**2 + (_ORDER_LAG_S * moves[2:]) ** 2 + _LAW_PU**2
        variance += (tolerance_pu * (aims.reshape(2, -1) - power)) ** 2
        variance[1] += (laws.stiffness.reshape(2, -1)[1] * drops[equations.unit_nodes]) ** 2
        limit = _NEAR_THE_LIMIT * laws.limit_pu * equations.voltages(x)[equations.unit_nodes]
        holds = holds.reshape(2, -1) & equations.is_present & (np.hypot(*power) < limit)
        noise = self._noise_variance * (fade / (2 - fade)) + self._least_variance
        sigma = equations.sigma.copy()
        sigma[equations.laws] = np.where(holds, np.sqrt(variance), np.inf).ravel()
        sigma[: len(noise)] = np.sqrt(noise + self._is_voltage * drops[equations.node_of] ** 2)
        return sigma, unrest.ravel()

    def _review(self, jacobian: Array, sigma: Array, unrest: Array) -> Array:
        """Choose the suspects anew, and return the weights without them."""
        count, inertia, smoothed = len(self.signals), self._equations.inertia, self._residuals
        own = sigma[:count]
        # While the laws are unsure, a lie would pass for true.
        is_held = self.is_flagged & (unrest.max(initial=0) > self._calm_pu)
        doubted = sigma.copy()
        doubted[:count][is_held] = np.inf
        is_left = np.abs(least_lie(jacobian, smoothed, doubted, count, inertia)[:count]) <= 2 * own
        weights = doubted**-2.0
        weights[:count] *= is_left
        residuals, variances = without(jacobian, smoothed, weights, inertia)
        sizes = np.abs(residuals[:count]) / np.sqrt(own**2 + variances[:count].clip(0))
        is_far = sizes > np.where(self.is_suspect, _CLEARED, _SUSPECT)
        self.is_suspect = is_held | (is_far & ~is_left)
        weights[:count] = ~self.is_suspect / own**2
        self._residuals = smoothed - jacobian @ best_step(jacobian, smoothed, weights, inertia)
        self._reviewed_s = self.time_s
        return weights
