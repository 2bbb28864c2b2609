"""What can happen to the plant during a run."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ..core.errors import ScenarioError
from .fields import (
    AnyCase,
    AtConsumer,
    AtElement,
    Name,
    NonNegative,
    Number,
    OneOrMore,
    Positive,
    Reference,
    Section,
    Share,
    Timed,
    described,
    folded,
    one_of,
)

Switch = Literal["a+", "a-", "b+", "b-", "c+", "c-"]
SWITCHES: tuple[Switch, ...] = get_args(Switch)
_NUMBERED = dict(zip(("s1", "s4", "s3", "s6", "s5", "s2"), SWITCHES, strict=True))


def _switch_name(value: Any) -> Any:
    return _NUMBERED.get(folded(value), folded(value)) if isinstance(value, str) else value


def _letters(allowed: str) -> AfterValidator:
    def check(text: str) -> str:
        letters = text.strip().lower().replace("-", "")
        if not set(letters) & set("abc") or sorted(letters) != sorted(set(letters) & set(allowed)):
            raise ValueError(f"is {text!r}; write each of its phases once, from {allowed!r}")
        return letters

    return AfterValidator(check)


class ShortCircuit(Timed):
    """A fault at a bus or along a line. When it ends, each phase clears at its current zero."""

    type: Literal["short_circuit"]
    bus: Reference | None = described("The faulted bus.", None)
    line: Reference | None = described("The faulted line, instead of a bus.", None)
    position_pu: Share = described("Where on the line, from its from-bus.", 0.5)
    phases: Annotated[str, _letters("abcg")] = described(
        "The faulted phases, and g for earth: ag, bc, bcg, abc and so on.", "abcg"
    )
    r_ohm: NonNegative = described("From each faulted phase to the common point.", 0.001)

    @model_validator(mode="after")
    def _check_place(self) -> Self:
        self.at_most_one("bus", "line", required=True)
        if self.line is None and "position_pu" in self.model_fields_set:
            raise ScenarioError(("position_pu",), "applies to a line, not to a bus")
        if len(self.phases) == 1:
            raise ScenarioError(("phases",), f"one phase needs earth: write {self.phases}g")
        return self


class OpenSwitch(Timed):
    """Transistors of a bridge stop conducting; their diodes go on. All six block the bridge."""

    type: Literal["open_switch"]
    inverter: Name = described("The inverter's name.")
    switches: Annotated[list[Annotated[Switch, BeforeValidator(_switch_name)]], OneOrMore] = (
        described("From a+ a- b+ b- c+ c-, also written S1 S4 S3 S6 S5 S2.", min_length=1)
    )


class OpenElement(AtElement):
    """Names one switch or other element of the network."""

    @model_validator(mode="after")
    def _check_element(self) -> Self:
        self.at_most_one(*self.KINDS, required=True)
        if self.inverter:
            raise ScenarioError(("inverter",), "cannot start open; give it bridge: blocked")
        return self


class Breaker(AtElement, Timed):
    """Operates a switch, or breakers at all ends of an element. Poles open at current zero."""

    type: Literal["breaker"]
    state: Annotated[Literal["open", "closed"], AnyCase] = described("The new state.", "open")
    cause: str | None = described(
        "In a recording: the relay or controller that did it, and why.", None
    )

    _check_element = one_of(*AtElement.KINDS)


class Demand(AtConsumer):
    """The power of one load, sgen or storage unit, signed as in pandapower."""

    p_w: Number | None = described("Active power.", None)
    q_var: Number | None = described("Reactive power.", None)
    scale: NonNegative | None = described("A factor on both powers.", None)

    @property
    def is_general(self) -> bool:
        """Whether it makes sense for every load at once."""
        return self.scale is not None

    @model_validator(mode="after")
    def _check_power(self) -> Self:
        self.at_most_one("p_w", "scale")
        self.at_most_one("q_var", "scale")
        if self.given("p_w", "q_var") or not self.is_general:
            self.at_most_one(*self.KINDS, required=True)
        return self


class LoadChange(Demand):
    """Changes an element before the run. With `scale` and no element, it acts on every load."""

    constant_power: bool = described(
        "Hold its power as the voltage moves, unlike an impedance.", False
    )

    @property
    def is_general(self) -> bool:
        return self.constant_power or self.scale is not None


class LoadStep(Demand, Timed):
    """Changes an element's power, or connects one that is out of service.

    With `scale` and no element, it acts on every load in service.
    """

    type: Literal["load_step"]


class SetPoints(Section):
    """What an inverter or a DC device can be told while it runs."""

    p_w: Number | None = described(
        "Active power into the grid, or from a device into its DC bus.", None
    )
    q_var: Number | None = described("Reactive power into the grid, at the bus.", None)
    v_pu: Positive | None = described("Voltage at which q_var is delivered.", None, le=2)
    f_hz: Positive | None = described("Frequency at which p_w is delivered.", None, le=100)
    inertia_s: Positive | None = described("The VSG's inertia constant H.", None, ge=0.01)
    droop_pu: Positive | None = described("Frequency drop at rated power.", None, ge=1e-4, le=1)
    modulation_pu: NonNegative | None = described("Amplitude of the open-loop reference.", None)
    angle_deg: Number | None = described("Angle of its phase a, as a cosine, at t = 0.", None)
    ma_pu: Number | None = described("Leg a's reference, -1 to 1; it replaces the sinusoid.", None)
    mb_pu: Number | None = described("Leg b's reference.", None)
    mc_pu: Number | None = described("Leg c's reference.", None)
    automatic: Share | None = described("1 hands a device back to the energy management.", None)
    irradiance_w_m2: NonNegative | None = described("On a PV device.", None, le=2000)
    temperature_c: Number | None = described("Of a PV device's cells.", None, ge=-50, le=100)


class SetPointChange(SetPoints):
    @property
    def changes(self) -> dict[str, float]:
        return {key: getattr(self, key) for key in self.given(*SetPoints.model_fields)}

    @model_validator(mode="after")
    def _check_changes(self) -> Self:
        if not self.changes:
            raise ScenarioError((), f"needs one of {', '.join(SetPoints.model_fields)}")
        return self


class SetPointStep(SetPointChange, Timed):
    """Changes an inverter's or a DC device's set-points."""

    type: Literal["setpoint"]
    inverter: Name | None = described("The inverter's name.", None)
    device: Name | None = described("A DC device's name, instead.", None)

    _check_owner = one_of("inverter", "device")


class Trip(Timed):
    """The loss of an inverter: its bridge blocks and its breaker opens."""

    type: Literal["trip"]
    inverter: Name = described("The inverter's name.")
    cause: str | None = described("In a recording: the ride-through stage that ran out.", None)


class DcShort(Timed):
    """A pole-to-pole fault on an inverter's DC bus."""

    type: Literal["dc_short"]
    inverter: Name = described("The inverter's name.")
    r_ohm: NonNegative = described("Between the poles.", 0.001)


class Disconnect(Timed):
    """A device leaves its DC bus."""

    type: Literal["disconnect"]
    device: Name = described("The device's name.")


class Request(Timed):
    """Asks the controller to leave the grid, or to rejoin it; when it ends, the opposite."""

    type: Literal["island", "reconnect"]


class GridEvent(Timed):
    ext_grid: Reference | None = described("The external grid; by default, every one.", None)


class GridSag(GridEvent):
    """Scales the voltage behind the grid's impedance."""

    type: Literal["grid_sag"]
    v_pu: NonNegative = described("The share that remains; above 1 is a swell.", le=2)
    phases: Annotated[str, _letters("abc")] = described("The phases that sag.", "abc")


class PhaseJump(GridEvent):
    """Turns the voltage behind the grid's impedance."""

    type: Literal["phase_jump"]
    angle_deg: Number = described("The jump; positive leads.")


class FrequencyRamp(GridEvent):
    """Ramps the grid's frequency, which then stays where the ramp left it."""

    type: Literal["frequency_ramp"]
    rate_hz_per_s: Number = described("The slope.", ge=-1000, le=1000)


AnyEvent = (
    ShortCircuit
    | OpenSwitch
    | Breaker
    | LoadStep
    | SetPointStep
    | GridSag
    | PhaseJump
    | FrequencyRamp
    | Trip
    | DcShort
    | Disconnect
    | Request
)
Event = Annotated[AnyEvent, Field(discriminator="type")]
EVENT_TYPES = [
    name for model in get_args(AnyEvent) for name in get_args(model.model_fields["type"].annotation)
]
