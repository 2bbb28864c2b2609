"""Limits on commands, and the safe state."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...components.scenario import Scenario
from ...core.errors import ScenarioError
from ...scenario.set_points import SetPoints
from ...scenario.validation import validate
from ..signals import RESET, THEVENIN, Wire, breaker_of

_FULL_SWING_S = 0.02  # the default rate limit crosses the whole range in this time
_LEGS = ("ma_pu", "mb_pu", "mc_pu")


class Limit(NamedTuple):
    """The range, the fastest change and the safe value of one command."""

    least: float
    most: float
    per_s: float = math.inf
    safe: float | None = None  # none holds the last value
    start: float = math.nan  # where a ramp to the first command starts, if that is known
    trips: bool = False  # its inverter, since no fixed modulation is safe on a live grid
    is_switch: bool = False

    def safe_text(self) -> str:
        return "trip" if self.trips else "hold" if self.safe is None else f"{self.safe:g}"


def limit_of(wire: Wire, scenario: Scenario, f_hz: float, boundary_v: float = 0.0) -> Limit:
    """Return the usual limits of a command, with those that its entry in the map gives."""
    spec, usual = wire.spec, _usual(wire.name, scenario, f_hz, boundary_v)
    given: dict[str, Any] = {"least": spec.min, "most": spec.max, "per_s": spec.max_per_s}
    limit = usual._replace(**{key: value for key, value in given.items() if value is not None})
    for key in spec.given(*("min", "max") * usual.is_switch, *("safe",) * (wire.name in THEVENIN)):
        raise ScenarioError((*wire.place, key), f"does not apply to {wire.name}")
    if limit.least > limit.most:
        raise ScenarioError(wire.place, f"min ({limit.least:g}) is above max ({limit.most:g})")
    if (key := wire.name.partition(".")[2]) in SetPoints.model_fields:
        for bound, value in (("min", limit.least), ("max", limit.most)):
            try:
                validate(SetPoints, {key: value})
            except ScenarioError as error:
                raise ScenarioError((*wire.place, bound), error.cause) from None
    if spec.safe == "hold":
        return limit._replace(safe=None, trips=False)
    if spec.safe is not None:
        if not limit.least <= spec.safe <= limit.most or (limit.is_switch and spec.safe % 1):
            cause = f"is {spec.safe:g}, outside {limit.least:g} to {limit.most:g}"
            raise ScenarioError((*wire.place, "safe"), cause)
        return limit._replace(safe=spec.safe, trips=False)
    if limit.safe is None:
        return limit
    return limit._replace(safe=min(max(limit.safe, limit.least), limit.most))


def _usual(name: str, scenario: Scenario, f_hz: float, boundary_v: float) -> Limit:
    def ramped(least: float, most: float, safe: float | None, start: float | None = None) -> Limit:
        per_s = (most - least) / _FULL_SWING_S
        return Limit(least, most, per_s, safe, math.nan if start is None else start)

    owner, _, key = name.partition(".")
    if name == RESET or key == "automatic" or breaker_of(name):
        safe = {RESET: 0.0, "automatic": 1.0}.get(key or name)
        return Limit(0, 1, 1 / _FULL_SWING_S, safe, is_switch=True)
    if name in THEVENIN and boundary_v:
        usual = {"emf_v": ramped(0, 1.5 * boundary_v, None), "emf_deg": Limit(-1e15, 1e15)}
        return usual.get(key, Limit(0, 1e6))
    if key not in SetPoints.model_fields or owner in (x.name for x in scenario.bus_devices):
        return Limit(-1e15, 1e15)  # a plug-in's, whose range only its user knows
    if owner not in (unit.name for unit in scenario.inverters):
        rating_w = getattr(scenario.device(owner), "rating_w", 0.0)
        weather = {"irradiance_w_m2": (0, 2000), "temperature_c": (-50, 100)}
        return ramped(*weather[key], None) if key in weather else ramped(-rating_w, rating_w, 0.0)
    unit = scenario.inverters[scenario.inverter_row(owner)]
    own = getattr(unit, key, None)
    limits = {
        **dict.fromkeys(("p_w", "q_var"), ramped(-unit.rating_va, unit.rating_va, 0.0, own)),
        "v_pu": ramped(0.8, 1.2, own or 1.0, own),
        "f_hz": ramped(0.95 * f_hz, 1.05 * f_hz, own or f_hz, own or f_hz),
        "inertia_s": ramped(0.01, max(20, own or 0), own, own),
        "droop_pu": ramped(1e-4, max(0.2, own or 0), own, own),
        "current_limit_pu": ramped(0.1 * unit.current_limit_pu, unit.current_limit_pu, own, own),
        "modulation_pu": ramped(0, 1, None, own)._replace(trips=True),
        "angle_deg": Limit(-1e15, 1e15, trips=True),
        **dict.fromkeys(_LEGS, Limit(-1, 1, trips=True)),
    }
    return limits[key]


class Limiter:
    """Moves each command towards what was asked, within its range and at most at its rate.

    NaN stands for a command that has not been given. A switch opens at once, and rests for
    1 / per_s before it closes again.
    """

    def __init__(self, limits: Sequence[Limit], interval_s: float) -> None:
        self.limits = limits
        self.values = [limit.start for limit in limits]
        self._aims = [math.nan] * len(limits)
        self._strides = [limit.per_s * interval_s for limit in limits]
        self._rests = {k: 0.0 for k, limit in enumerate(limits) if limit.is_switch}
        self.is_moving = False

    def ask(self, values: Sequence[float]) -> bool:
        """Take new aims, and return whether any had to be cut."""
        is_cut, aims = False, self._aims
        for k, (value, limit) in enumerate(zip(values, self.limits, strict=True)):
            if limit.least <= value <= limit.most:
                aims[k] = float(value >= 0.5) if limit.is_switch else value
            elif math.isfinite(value):
                aims[k], is_cut = min(max(value, limit.least), limit.most), True
        self.is_moving = True
        return is_cut

    def step(self, intervals: float = 1) -> list[float]:
        """Let time pass, and return the commands."""
        values, commands, self.is_moving = self.values, self._aims.copy(), False
        for k, (aim, stride) in enumerate(zip(self._aims, self._strides, strict=True)):
            change, stride = aim - values[k], stride * intervals
            if k in self._rests:
                self._rests[k] = rest = 1.0 if change < 0 else self._rests[k] - stride
                if rest > 1e-9:
                    commands[k], self.is_moving = 0.0, True
            elif abs(change) > stride:
                commands[k], self.is_moving = values[k] + math.copysign(stride, change), True
            if aim == aim:
                values[k] = commands[k]
        return commands

    def go_safe(self) -> list[float]:
        """Forget the aims, and return the safe values, which hold at once."""
        self._aims, self.is_moving = [math.nan] * len(self.limits), False
        safe = [math.nan if limit.safe is None else limit.safe for limit in self.limits]
        self._rests = dict.fromkeys(self._rests, 0.0)
        self.values = [x if x == x else old for x, old in zip(safe, self.values, strict=True)]
        return safe
