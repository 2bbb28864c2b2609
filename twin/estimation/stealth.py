"""False data that moves a state estimate and leaves its residuals as they were."""

from collections.abc import Collection, Mapping
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import model_validator

from ..components.scenario import Scenario
from ..core.arrays import Array
from ..core.errors import Place, ScenarioError
from ..core.signals import COLUMNS
from ..network.network import Element, Network
from ..scenario.distributions import stream_key
from ..scenario.fields import AnyCase, Name, Number, OneOrMore, Reference, Section, Share, described
from .estimator import Estimator

_ITERATIONS = 8
_UNNOTICED_SIGMA = 1e-3
_RCOND = 1e-11
_UNCHANGED_PU = 1e-7


class StateError(Section):
    """What a stealthy attack makes the estimate gain at one bus. What is not given is free."""

    bus: Reference = described("The bus.")
    v_pu: Number | None = described("The error in voltage.", None, ge=-0.9, le=1)
    angle_deg: Number | None = described("The error in angle.", None, ge=-90, le=90)

    @model_validator(mode="after")
    def _check_aim(self) -> Self:
        if not self.given("v_pu", "angle_deg"):
            raise ValueError("needs v_pu or angle_deg")
        return self


class StealthAims(Section):
    """What a stealthy attacker wants of the estimate, and what it has to work with."""

    errors: list[StateError] = described("The aims, as bus, v_pu and angle_deg.", min_length=1)
    sensors: Annotated[list[Name], OneOrMore] | None = described(
        "The sensors in hand; by default, all.", None, min_length=1
    )
    form: Annotated[Literal["exact", "linear"], AnyCase] = described(
        "h(x + c) - h(x), or Hc.", "exact"
    )
    model_error_pu: Share = described("Deviation of each admittance in the attacker's model.", 0.0)


class Stealth:
    """Finds a state error c that meets the aims, and changes only what the attacker holds."""

    def __init__(
        self,
        estimator: Estimator,
        network: Network,
        scenario: Scenario,
        attack: StealthAims,
        seed: int,
        place: Place = (),
    ) -> None:
        self.estimator, self._is_exact, model = estimator, attack.form == "exact", estimator.model
        self._names = [sensor.name for sensor in scenario.sensors]
        noise = np.random.default_rng(stream_key(seed, "model error"))
        errors: dict[Element | None, float] = {
            e: float(np.exp(attack.model_error_pu * noise.normal())) for e in model.elements
        }
        self._admittances = model.admittances_with(errors)
        self._aims: dict[int, float] = {}
        for k, aim in enumerate(attack.errors):
            bus = network.find("bus", aim.bus, (*place, "errors", k, "bus"))
            if (node := model.bus_nodes.get(int(bus.element.key))) is None:
                raise ScenarioError((*place, "errors", k), f"{bus} is not energised")
            if aim.angle_deg is not None:
                self._aims[node] = float(np.radians(aim.angle_deg))
            if aim.v_pu is not None:
                self._aims[len(model.nominal_v) + node] = aim.v_pu
        for node in model.references:
            if self._aims.setdefault(node, 0.0):
                raise ScenarioError((*place, "errors"), "aims at the angle of the reference bus")
        self.held = {
            scenario.sensor_row(name, (*place, "sensors")) for name in attack.sensors or self._names
        }
        self._refuse_if_visible(place)

    def _is_fixed(self, held: Collection[int]) -> Array:
        model = self.estimator.model
        powers = [not any(k in held for k, _ in meter.sensors) for meter in model.meters]
        return np.array([k not in held for k in model.sensors] + powers + powers, bool)

    def _solve(self, x: Array, held: Collection[int], is_exact: bool) -> tuple[Array, Array]:
        """Return c and the change of each measurement, with the least error at other buses."""
        model, is_fixed, sigma = self.estimator.model, self._is_fixed(held), self.estimator.sigma
        c, is_free = np.zeros_like(x), np.ones(len(x), bool)
        c[list(self._aims)], is_free[list(self._aims)] = (
            list(self._aims.values()),
            False,
        )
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
        # Line charging and shunts always leak a little, so the test is whether it would be seen.
        change = self._solve(self.estimator.model.flat, held, is_exact=False)[1]
        return bool(
            np.abs(change / self.estimator.sigma)[self._is_fixed(held)].max(initial=0) < 0.1
        )

    def _refuse_if_visible(self, place: Place) -> None:
        if self._would_do(self.held):
            return
        needed = set(range(len(self._names)))
        if not self._would_do(needed):
            cause = (
                "no stealthy vector exists on any sensors: the aims break a bus's zero injection"
            )
            raise ScenarioError((*place, "errors"), cause)
        for k in sorted(needed - self.held):
            needed -= {k} if self._would_do(needed - {k}) else set()
        names = ", ".join(self._names[k] for k in sorted(needed))
        raise ScenarioError(
            (*place, "sensors"),
            f"no stealthy vector exists on these sensors; these would do: {names}",
        )

    def changed_sensors(self, values: Mapping[str, float], full_scale: Array) -> set[str]:
        """Return the sensors whose signals it changes, given honest values."""
        model, (added, (angle, _)) = self.estimator.model, self.changes(values)
        turns = zip(model.sensors, angle[model.sensor_nodes], strict=True)
        changed = {self._names[k] for k, x in turns if k in self.held and abs(x) > _UNCHANGED_PU}
        for signal, change in added.items():
            sensor, _, channel = signal.partition(".")
            if (
                abs(change)
                > _UNCHANGED_PU * full_scale[self._names.index(sensor), COLUMNS[channel]]
            ):
                changed.add(sensor)
        return changed

    def changes(self, values: Mapping[str, float] | Array) -> tuple[dict[str, float], Array]:
        """Given honest values, return what to add to each signal in hand, and each node's c."""
        estimator, model = self.estimator, self.estimator.model
        x = estimator.solve(estimator.measurements(values)[None]).x[0]
        c, change = self._solve(x, self.held, self._is_exact)
        added = {
            f"{self._names[k]}.v_v": change[row]
            for row, k in enumerate(model.sensors)
            if k in self.held
        }
        p_w, q_var = change[len(model.sensors) :].reshape(2, -1)
        for row, meter in enumerate(model.meters):
            for k, sign in [term for term in meter.sensors if term[0] in self.held][:1]:
                added[f"{self._names[k]}.p_w"], added[f"{self._names[k]}.q_var"] = (
                    sign * p_w[row],
                    sign * q_var[row],
                )
        return added, c.reshape(2, -1)
