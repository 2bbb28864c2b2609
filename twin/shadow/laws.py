"""What each inverter's control makes of its commands. Arrays hold the P laws, then the Q laws.

In pu of its rating, a unit settles where p + (f - f_set) / droop and q + (v - v_set) / q_droop are
what it was told. A grid-following unit has no droop terms.
"""

import copy
import math
from collections.abc import Mapping

import numpy as np

from ..components.inverter.controls.virtual_machine import VOLTAGE_RATE
from ..components.microgrid_controller.component import Orders
from ..components.microgrid_controller.deciding import INTEGRAL_RATE
from ..core.arrays import Array
from ..scenario.set_points import SetPoints
from ..scenario.validation import validate
from .known import Plans

_ONE_LOOK_PU, _SURE_PU, _DISTRUST = 0.02, 0.005, 5.0  # so a calm plant is learnt in 16 looks
_HANDOVER_S = 2.0  # for the controller to fade the units' own dispatch out
_DRIFT_S = 1.0
_KEYS = ("p_w", "q_var", "v_pu", "f_hz", "droop_pu", "q_droop_pu")


class Laws:
    """A set-point that nobody told is learnt from the first looks, which must be honest."""

    def __init__(self, plans: Plans) -> None:
        self._plans, units, f_hz = plans, plans.scenario.inverters, plans.network.f_hz
        defaults = {"v_pu": 1.0, "f_hz": f_hz}
        self._told = {
            key: np.array([getattr(u, key) or defaults.get(key, 0) for u in units], float)
            for key in _KEYS
        }
        self._rating_va = np.array([unit.rating_va for unit in units], float)
        self._forms = np.array([unit.law.is_forming for unit in units], bool)
        self._is_ordered = np.tile(self._forms & bool(plans.scenario.controller), 2)
        has_law = [
            not u.law.is_open_loop and u.bridge != "blocked" and not u.grid_code for u in units
        ]
        is_solar = [u.dc and all(d.is_source for d in u.dc.devices) for u in units]
        self._has_law = np.array(has_law + has_law, bool)
        self._has_law[: len(units)] &= ~np.array([bool(x) for x in is_solar], bool)
        self._bias, self._doubt = np.zeros((2, 2 * len(units)))  # and its variance
        self._is_unsure, self._wait_until_s = self._doubt > 0, -math.inf
        self._share = np.ones(2 * len(units))  # of its bias that each law shows
        self._integral = np.zeros(2 * len(units))
        self._is_guessing = False  # at the controller's orders
        self._dispatched: list[int] = []
        self.aims, self.holds = np.zeros(2 * len(units)), self._has_law
        self._derive()

    def copied(self) -> "Laws":
        laws = copy.copy(self)
        for name in ("_bias", "_doubt", "_integral"):
            setattr(laws, name, getattr(self, name).copy())
        return laws

    def _derive(self) -> None:
        plans, told, units = self._plans, self._told, self._plans.scenario.inverters
        droops = [told[key] * plans.errors_of(key) for key in ("droop_pu", "q_droop_pu")]
        self.stiffness = np.concatenate([self._forms / droop for droop in droops])
        away = np.concatenate([told["f_hz"] / plans.network.f_hz, told["v_pu"]]) - 1
        self._shift = self.stiffness * away
        self._dispatch = np.concatenate([told[key] / self._rating_va for key in ("p_w", "q_var")])
        z_pu = np.array([math.hypot(u.virtual_r_pu, u.virtual_x_pu) for u in units])
        rates = np.repeat([math.tau * plans.network.f_hz, VOLTAGE_RATE], len(units))
        inertia_s = np.array([2 * unit.inertia_s for unit in units]) * droops[0]
        lag_s = np.tile(z_pu, 2) * self.stiffness / rates + np.tile(
            [1 / u.law.power_bandwidth for u in units], 2
        )
        lag_s[: len(units)] += inertia_s * self._forms
        limit_pu = np.tile([unit.current_limit_pu for unit in units], 2)
        self.units = np.array([lag_s, self.stiffness, limit_pu])  # as `of_laws` takes them

    def begin(self, is_islanded: Array) -> None:
        is_drawn, units = self._plans.is_drawn, self._plans.scenario.inverters
        is_unset = np.array([unit.v_pu is None for unit in units], bool) & ~is_islanded
        p_unknown = is_drawn["p_w"] | is_drawn["f_hz"]
        q_unknown = is_drawn["q_var"] | is_drawn["v_pu"] | (is_unset & self._forms)
        p_unknown[self._dispatched] = False
        self._doubt[np.concatenate([p_unknown, q_unknown])] = 1

    def command(self, set_points: Mapping[str, float], time_s: float) -> None:
        scenario, told = self._plans.scenario, {k: x.copy() for k, x in self._told.items()}
        rows, dispatched = {unit.name: k for k, unit in enumerate(scenario.inverters)}, []
        for name, value in set_points.items():
            owner, _, key = name.partition(".")
            scenario.check_set_point(owner, key)
            validate(SetPoints, {key: float(value)})
            if owner in rows and key in told:
                told[key][rows[owner]] = value
                dispatched += [rows[owner]] * (key == "p_w")
        self._told = told
        self._derive()
        self._bias[dispatched] = self._doubt[dispatched] = 0
        self._dispatched = sorted({*self._dispatched, *dispatched})
        self.expect_new_orders(time_s)

    def expect_new_orders(self, time_s: float) -> None:
        if self._is_guessing:
            self._doubt[self._is_ordered], self._wait_until_s = 1, time_s + _HANDOVER_S

    def restore(self, df_pu: float, dv_pu: float, seconds: float) -> None:
        """Without the controller's orders, integrate what it received, as it does in an island."""
        if not self._is_guessing:
            self._is_guessing, self._doubt[self._is_ordered] = True, 1
        most = np.array([0.5 / self._plans.network.f_hz, 0.05])
        rating = self._rating_va * self._forms
        mean_stiffness = self.stiffness.reshape(2, -1) @ rating / rating.sum()
        errors = np.nan_to_num(np.clip([df_pu, dv_pu], -most, most))
        self._integral -= np.repeat(INTEGRAL_RATE * seconds * mean_stiffness * errors, len(rating))

    def follow(self, orders: Orders | None, is_islanded: Array) -> None:
        """Set `aims`, each law's right-hand side, and `holds`: whether it is known well enough."""
        holds, offsets = self._has_law, self._integral
        if orders:
            keep, p_offset, q_offset = orders
            shares, offsets = np.array([[keep, 1], [p_offset, q_offset]]).repeat(len(holds) // 2, 1)
            self._share = np.where(self._is_ordered, shares, 1)
        else:
            holds = holds & (~self._is_ordered | np.concatenate((is_islanded, is_islanded)))
        self._is_unsure = self._has_law & (self._share**2 * self._doubt > _SURE_PU**2)
        aims = self._share * (self._dispatch + self._bias) + self._is_ordered * offsets
        self.aims, self.holds = aims + self._shift, holds & ~self._is_unsure

    @property
    def is_learning(self) -> bool:
        return self._is_guessing or bool(self._is_unsure.any())

    def learn(self, shortfall: Array, unrest: Array, time_s: float, seconds: float) -> None:
        """Move the biases by what the plant does, less what its laws say. Calm looks count most."""
        if self._is_unsure.any():
            is_due = self._is_unsure & ~(self._is_ordered & (time_s < self._wait_until_s))
            spread = self._share**2 * self._doubt + _ONE_LOOK_PU**2 + (_DISTRUST * unrest) ** 2
            gain = is_due * self._share * self._doubt / spread
            self._bias += gain * shortfall
            self._doubt *= 1 - gain * self._share
        elif self._is_guessing:  # or two integrators would part for ever
            self._bias += self._is_ordered * shortfall * seconds / _DRIFT_S
