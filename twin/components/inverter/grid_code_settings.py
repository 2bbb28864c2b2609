"""An inverter's `grid_code`, and the standard's defaults for each category."""

import math
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ...core.caching import typed_cache
from ...core.errors import ScenarioError
from ...scenario.fields import IsNumber, NonNegative, Positive, Section, described, folded
from .trip_stages import TripStage

OnOrOff = BeforeValidator(lambda x: ({} if x else None) if isinstance(x, bool) else x)
_Signed = Annotated[float, Field(ge=-1, le=1), IsNumber]
_MOMENTARY_CESSATION_PU = 0.5, 1.1
_CEASES_AFTER_S = 0.15  # with the meter's lag, within the standard's 0.16 s


class Category(NamedTuple):
    """What differs between the categories."""

    stages: list[TripStage]
    energises_pu: tuple[float, float]  # outside, it ceases to energise
    volt_var_v_pu: list[float]
    volt_var_q_pu: list[float]
    volt_var_s: float


def _stages(*voltages: tuple[float, float]) -> list[TripStage]:
    """Return the stages with these limits and times of voltage, and those that all share."""
    frequencies = (-3.5, 0.16), (-1.5, 300), (1.2, 300), (2, 0.16)
    return [
        TripStage.model_validate({"of": of, "below" if x < normal else "above": x, "for_s": for_s})
        for of, normal, limits in (("v_pu", 1, (*voltages, (1.2, 0.16))), ("df_hz", 0, frequencies))
        for x, for_s in limits
    ]


_VOLT_VAR_A = [0.9, 1.0, 1.0, 1.1], [0.25, 0.0, 0.0, -0.25], 10.0
_VOLT_VAR_B = [0.92, 0.98, 1.02, 1.08], [0.44, 0.0, 0.0, -0.44], 5.0


@typed_cache
def _category(number: int) -> Category:
    return (
        Category(_stages((0.45, 0.16), (0.7, 2), (1.1, 2)), (0.5, 1.2), *_VOLT_VAR_A),
        Category(_stages((0.45, 0.16), (0.7, 10), (1.1, 2)), (0.3, 1.2), *_VOLT_VAR_B),
        Category(_stages((0.5, 2), (0.88, 21), (1.1, 13)), (-1.0, math.inf), *_VOLT_VAR_B),
    )[number - 1]


def _numeral(value: Any) -> Any:
    return {"i": 1, "ii": 2, "iii": 3}.get(folded(value), value) if type(value) is str else value


def _rising(corners: list[float]) -> list[float]:
    """Only the middle two of four corners may coincide."""
    steps = [high - low for low, high in pairwise(corners)]
    if min(steps) < 0 or 0 in (steps[0], steps[-1]):
        raise ValueError(f"is {corners}; list the voltages in rising order")
    return corners


def _falling(powers: list[float]) -> list[float]:
    if powers != sorted(powers, reverse=True):
        raise ValueError(f"is {powers}; the power must not rise with the voltage")
    return powers


_Corners = Annotated[list[Positive], Field(min_length=4, max_length=4), AfterValidator(_rising)]


class VoltVar(Section):
    """Reactive power as a function of the mean phase voltage. Defaults follow the category."""

    v_pu: _Corners | None = described("The voltages of the curve's four corners.", None)
    q_pu: (
        Annotated[list[_Signed], Field(min_length=4, max_length=4), AfterValidator(_falling)] | None
    ) = described("The reactive power into the grid at each corner.", None)
    response_s: Positive | None = described("The time to 90% of a step.", None, ge=0.1)


class VoltWatt(Section):
    """A limit on active power, which falls as the mean phase voltage rises."""

    from_v_pu: Positive = described("Up to this voltage, the limit is the rating.", 1.06)
    to_v_pu: Positive = described("From this voltage on, the limit is p_pu.", 1.1)
    p_pu: _Signed = described("The lowest limit.", 0.0)
    response_s: Positive = described("The time to 90% of a step.", 10.0, ge=0.1)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.to_v_pu <= self.from_v_pu:
            cause = f"is {self.to_v_pu:g}, not above from_v_pu ({self.from_v_pu:g})"
            raise ScenarioError(("to_v_pu",), cause)
        return self


class FrequencyDroop(Section):
    """Active power that opposes a deviation of frequency."""

    deadband_hz: NonNegative = described("On each side of the nominal frequency.", 0.036)
    droop_pu: Positive = described("The further deviation for rated power.", 0.05, ge=1e-3)
    response_s: Positive = described("The time to 90% of a step.", 5.0, ge=0.1)


class ReturnToService(Section):
    """How an inverter comes back after its grid code has tripped it."""

    delay_s: NonNegative = described("How long the grid must have been healthy.", 300.0)
    ramp_s: NonNegative = described("The time in which its power may rise to the rating.", 300.0)


class GridCode(Section):
    """The functions of IEEE 1547-2018. Each is true, false, or a mapping of its values."""

    category: Annotated[Literal[1, 2, 3], BeforeValidator(_numeral), IsNumber] = described(
        "The ride-through category: 1, 2 or 3, also written I, II or III."
    )
    volt_var: Annotated[VoltVar | None, OnOrOff] = described("Off by default.", None)
    volt_watt: Annotated[VoltWatt | None, OnOrOff] = described("Off by default.", None)
    frequency_droop: Annotated[FrequencyDroop | None, OnOrOff] = described(
        "On by default.", FrequencyDroop()
    )
    trips: list[TripStage] | None = described(
        "Stages in place of the category's; for_s is the clearing time.", None, min_length=1
    )
    momentary_cessation: bool | None = described(
        "No current below 0.5 pu or above 1.1 pu; by default only in category 3.", None
    )
    reactive_current_gain: NonNegative = described(
        "Reactive current in a fault, for each pu of voltage lost; 2 is usual.", 0.0, le=6
    )
    return_to_service: Annotated[ReturnToService | None, OnOrOff] = described(
        "On by default.", ReturnToService()
    )
    anti_islanding: bool = described("Whether it probes for an island, and trips in one.", True)

    @property
    def stages(self) -> list[TripStage]:
        return self.trips or _category(self.category).stages

    @property
    def cessation(self) -> tuple[float, float, float]:
        """The voltages between which it gives current, and how soon it ceases outside them."""
        if self.category == 3 if self.momentary_cessation is None else self.momentary_cessation:
            return *_MOMENTARY_CESSATION_PU, 0.0
        return *_category(self.category).energises_pu, _CEASES_AFTER_S

    @property
    def volt_var_curve(self) -> tuple[list[float], list[float], float]:
        """Its corners' voltages and powers, and its response time. It is flat if it is off."""
        usual, given = _category(self.category), self.volt_var or VoltVar(q_pu=[0.0] * 4)
        return (
            given.v_pu or usual.volt_var_v_pu,
            given.q_pu or usual.volt_var_q_pu,
            given.response_s or usual.volt_var_s,
        )
