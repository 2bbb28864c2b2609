"""Stealthy false data on a balanced network."""

from collections.abc import Collection, Mapping

import numpy as np

from ..core.arrays import Array
from ..core.errors import Place, ScenarioError
from .balanced_estimator import BalancedEstimator
from .stealth import SEEN_SIGMA, UNCHANGED_PU, Stealth, StealthAims

_ITERATIONS = 8
_UNNOTICED_SIGMA = 1e-3
_RCOND = 1e-11


class BalancedStealth(Stealth):
    """Its state error is each node's angle and voltage."""

    def __init__(
        self, estimator: BalancedEstimator, attack: StealthAims, seed: int, place: Place
    ) -> None:
        super().__init__(known := estimator.known, attack, seed, place)
        self.estimator = estimator
        self._admittances = estimator.model.admittances_with(self._errors)
        self._aims = dict.fromkeys(known.references, 0.0)
        for k, (aim, bus) in enumerate(zip(attack.errors, self._buses, strict=True)):
            node = known.bus_nodes[int(bus.element.key)]
            if 0 < len(aim.phases or "") < 3:
                cause = "needs an unbalanced network, since a balanced one has one voltage a bus"
                raise ScenarioError((*place, "errors", k, "phases"), cause)
            if aim.angle_deg is not None:
                self._aims[node] = float(np.radians(aim.angle_deg))
            if aim.v_pu is not None:
                self._aims[len(known.nominal_v) + node] = aim.v_pu
        self._refuse_if_visible(place)

    def _is_fixed(self, held: Collection[int]) -> Array:
        model = self.estimator.model
        powers = [not any(k in held for k, _ in meter.sensors) for meter in model.meters]
        return np.array([k not in held for k in model.known.sensors] + powers + powers, bool)

    def _solve(self, x: Array, held: Collection[int], is_exact: bool) -> tuple[Array, Array]:
        """Return c and the change of each measurement, with the least error at other buses."""
        model, is_fixed, sigma = self.estimator.model, self._is_fixed(held), self.estimator.sigma
        c, is_free = np.zeros_like(x), np.ones(len(x), bool)
        c[list(self._aims)] = list(self._aims.values())
        is_free[list(self._aims)] = False
        h, slope = model.predict(x, self._admittances)
        for _ in range(_ITERATIONS):
            moved, jacobian = (
                model.predict(x + c, self._admittances) if is_exact else (h + slope @ c, slope)
            )
            leak = ((moved - h) / sigma)[is_fixed]
            if np.abs(leak).max(initial=0) < 1e-3 * _UNNOTICED_SIGMA:
                break
            c[is_free] -= np.linalg.lstsq(
                (jacobian / sigma[:, None])[is_fixed][:, is_free], leak, _RCOND
            )[0]
        return c, moved - h

    def _would_do(self, held: Collection[int]) -> bool:
        change = self._solve(self.estimator.model.flat, held, is_exact=False)[1]
        leak = np.abs(change / self.estimator.sigma)[self._is_fixed(held)]
        return bool(leak.max(initial=0) < SEEN_SIGMA)

    def offsets(self, values: Mapping[str, float] | Array) -> dict[str, float]:
        return self.changes(values)[0]

    def changed_sensors(self, values: Mapping[str, float], full_scale: Array) -> set[str]:
        known, (added, (angle, _)) = self.estimator.known, self.changes(values)
        turns = zip(known.sensors, angle[known.sensor_nodes], strict=True)
        changed = {self._names[k] for k, x in turns if k in self.held and abs(x) > UNCHANGED_PU}
        for signal, change in added.items():
            if abs(change) > UNCHANGED_PU * full_scale[known.scenario.signal_position(signal)]:
                changed.add(signal.partition(".")[0])
        return changed

    def changes(self, values: Mapping[str, float] | Array) -> tuple[dict[str, float], Array]:
        """Given honest values, return what to add to each signal in hand, and each node's c."""
        estimator, model = self.estimator, self.estimator.model
        x = estimator.solve(estimator.measurements(values)[None]).x[0]
        c, change = self._solve(x, self.held, self.is_exact)
        added = {
            f"{self._names[k]}.v_v": change[row]
            for row, k in enumerate(model.known.sensors)
            if k in self.held
        }
        p_w, q_var = change[len(model.known.sensors) :].reshape(2, -1)
        for row, meter in enumerate(model.meters):
            for k, sign in [term for term in meter.sensors if term[0] in self.held][:1]:
                added[f"{self._names[k]}.p_w"] = sign * p_w[row]
                added[f"{self._names[k]}.q_var"] = sign * q_var[row]
        return added, c.reshape(2, -1)
