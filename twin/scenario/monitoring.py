"""The operator's settings, and what a run is expected to show."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ..core.errors import ScenarioError
from .fields import AnyCase, Name, NonNegative, Number, Positive, Section, Share, described

AlarmKind = Literal["any", "chi_squared", "residual", "unobservable", "range", "rate", "frequency"]
Statistic = Literal["mean", "rms", "std", "lowest", "highest", "peak", "span", "last"]
_SENTENCE = re.compile(r"(.+?)\s+within\s+(\d+\.?\d*)\s*(m?s)", re.IGNORECASE)


class Monitor(Section):
    """State estimation and plain checks on the received signals."""

    rate_hz: Positive = described("Looks a second.", 50.0, le=2000)
    confirm: Annotated[int, Field(ge=1)] = described("Looks in a row before an alarm sounds.", 3)
    false_alarm_pu: Positive = described("Of each statistical test, in one look.", 0.01, lt=1)
    least_noise_pu: Positive = described("The least noise assumed of a sensor.", 0.001, le=1)
    v_band_pu: Positive = described("Allowed deviation of voltage.", 0.1)
    f_band_hz: Positive = described("Allowed deviation of frequency.", 0.5)
    v_pu_per_s: Positive = described("Allowed rate of change of voltage.", 2.0)
    f_hz_per_s: Positive = described("Allowed rate of change of frequency.", 10.0)
    f_spread_hz: Positive = described("Allowed difference between meters in one island.", 0.05)


class Expectation(Section):
    """What must hold of a `signal`, `event`, `alarm`, `verdict`, stored recording or the modes."""

    from_s: NonNegative = described("The window's start.", 0.0)
    until_s: NonNegative | None = described("The window's end; by default the run's.", None)
    signal: str | None = described("A signal or reading, such as pcc.v_v or pcc.ia_rms_a.", None)
    truth: bool = described("Check the physical value instead of the received one.", False)
    stat: Annotated[Statistic, AnyCase] | None = described(
        "Bound this instead of every sample: mean, rms, std, lowest, highest, peak, span or last.",
        None,
    )
    min: Number | None = described("The lowest value allowed.", None)
    max: Number | None = described("The highest value allowed.", None)
    near: Number | None = described("With `within`, instead of min and max.", None)
    within: NonNegative | None = described(
        "The distance allowed from `near`, or from the last value.", None
    )
    settles_by_s: NonNegative | None = described("From when it must stay within bounds.", None)
    event: str | None = described("A type of event, such as breaker or trip.", None)
    cause: str | None = described("Text that the event's cause must hold.", None)
    alarm: Annotated[AlarmKind, AnyCase] | None = described(
        "any, chi_squared, residual, unobservable, range, rate or frequency.", None
    )
    verdict: str | None = described(
        "healthy, fault, unknown, attack, or a fault's name such as inv2 a+.", None, min_length=1
    )
    within_s: Positive | None = described(
        "How soon the verdict must come: after from_s, or else the first event or attack.", None
    )
    observer: Name | None = described("Whose verdict; by default that of each.", None)
    happens: bool = described("Whether the event, alarm or verdict must happen, or must not.", True)
    matches: str | None = described(
        "A Parquet recording beside the scenario; all signals, or `signal`.", None
    )
    tolerance_pu: Share = described("For `matches`: of each stored signal's peak.", 1e-4)
    least_damping_pu: Share | None = described(
        "The damping ratio that every mode must have, in the steady state at from_s.", None
    )
    below_hz: Positive | None = described("With it: of decaying modes, judge only these.", None)

    @model_validator(mode="before")
    @classmethod
    def _from_sentence(cls, value: Any) -> Any:
        """Read `inv2 a+ within 60 ms`."""
        if isinstance(value, str) and (found := _SENTENCE.fullmatch(value.strip())):
            per_s = 1e3 if found[3].lower() == "ms" else 1
            return {"verdict": found[1], "within_s": float(found[2]) / per_s}
        return value

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        measured = "matches" if self.matches else "signal"
        kinds = ("event", "alarm", "verdict", measured, "least_damping_pu")
        self.at_most_one(*kinds, required=True)
        self.at_most_one("until_s", "within_s")
        kind = self.given(*kinds)[0]
        window = ("from_s",) if kind == "least_damping_pu" else ("from_s", "until_s")
        allowed = {*window, kind, *_KEYS[kind]}
        for key in sorted(self.model_fields_set - allowed):
            raise ScenarioError((key,), f"does not apply to an expectation with {kind}")
        if self.until_s is not None and self.until_s < self.from_s:
            raise ScenarioError(("until_s",), "is before from_s")
        if kind == "signal":
            self.at_most_one("stat", "settles_by_s")
            for bound in ("min", "max"):
                self.at_most_one(bound, "within")
            is_centred = self.given("near", "settles_by_s")
            if not (self.given("min", "max") or self.given("within")) or (
                self.given("within") and not is_centred
            ):
                raise ScenarioError((), "needs min or max, or near with within")
            if self.near is not None and self.within is None:
                raise ScenarioError(("near",), "needs within beside it")
        return self


_KEYS = {
    "signal": ("truth", "stat", "min", "max", "near", "within", "settles_by_s"),
    "event": ("cause", "happens"),
    "alarm": ("happens",),
    "verdict": ("within_s", "observer", "happens"),
    "matches": ("signal", "tolerance_pu"),
    "least_damping_pu": ("below_hz",),
}


class Seeds(Section):
    """Repeats a scenario in `gridtwin test`. A plain number is the count."""

    count: Annotated[int, Field(ge=1, le=100_000)] = described("Seeds 0 up to this.", 1)
    pass_rate_pu: Positive = described("The share of them that must pass.", 1.0, le=1)
