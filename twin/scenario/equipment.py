"""What a scenario adds to a network, or changes in it: inverters, sensors and grid strength."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ..core.errors import ScenarioError
from ..core.signals import Channel
from .fields import (
    AnyCase,
    AtElement,
    LinkSettings,
    Name,
    NonNegative,
    Number,
    Positive,
    Reference,
    Section,
    Share,
    described,
    folded,
)
from .storage import DcSide
from .supervision import DEFAULT_STAGES, Stage


def _transformer(value: Any) -> Any:
    return ({} if value else None) if isinstance(value, bool) else value


def _protection(value: Any) -> Any:
    return (DEFAULT_STAGES if value else []) if isinstance(value, bool) else value


def _filter(value: Any) -> Any:
    return {"type": value} if isinstance(value, str) else value


def _control(value: Any) -> Any:
    name = folded(value)
    return name.replace("-", "_") if isinstance(name, str) else name


class Filter(Section):
    """The filter between bridge and terminals. Defaults are per unit of the inverter's rating."""

    type: Annotated[Literal["lc", "l"], AnyCase] = described("With or without a capacitor.", "lc")
    l_h: Positive | None = described("Inductance; by default 0.1 pu.", None)
    r_ohm: NonNegative | None = described("Its resistance; by default 0.005 pu.", None)
    c_f: Positive | None = described("Capacitance, in floating star; by default 0.05 pu.", None)
    damping_ohm: Positive | None = described("In series with it; by default 0.5 pu.", None)

    @model_validator(mode="after")
    def _check_capacitor(self) -> Self:
        if self.type == "l" and (given := self.given("c_f", "damping_ohm")):
            raise ScenarioError((given[0],), "needs a filter of type lc")
        return self


class Transformer(Section):
    """Delta towards the inverter, earthed star towards the bus, at the inverter's rating."""

    voltage_v: Positive | None = described(
        "Line voltage on the inverter's side; by default the bus's, up to 690 V.", None
    )
    x_pu: Positive = described("Leakage reactance.", 0.05, le=1)
    r_pu: NonNegative = described("Winding resistance.", 0.01, le=1)


class Inverter(Section):
    """A two-level bridge with its filter and control."""

    name: Name = described("A name for events and sensors to use.")
    bus: Reference = described("The bus's index or name.")
    rating_va: Positive = described("Rated apparent power.", ge=1)
    control: Annotated[str, BeforeValidator(_control)] = described(
        "The control law: vsg, droop, grid_following or modulation.", "vsg"
    )
    bridge: Annotated[Literal["averaged", "switching", "blocked"], AnyCase] = described(
        "How the bridge is modelled.", "averaged"
    )
    p_w: Number = described("Active power into the grid, at the bus.", 0.0)
    q_var: Number = described("Reactive power into the grid, at the bus.", 0.0)
    v_pu: Positive | None = described(
        "Voltage at which q_var is delivered; by default the bus's at the start, 1 in an island.",
        None,
        le=2,
    )
    f_hz: Positive | None = described(
        "Frequency at which p_w is delivered; by default the network's.", None, le=100
    )
    inertia_s: Positive = described("The VSG's inertia constant H.", 1.0, ge=0.01)
    droop_pu: Positive = described("Frequency drop at rated power.", 0.01, ge=1e-4, le=1)
    damping_ratio: NonNegative = described(
        "The least damping of its power swing on a stiff grid; 0 leaves only the droop's.",
        0.5,
        le=2,
    )
    q_droop_pu: Positive = described("Voltage drop at rated reactive power.", 0.05, le=1)
    virtual_r_pu: Positive = described("Virtual resistance.", 0.15, le=2)
    virtual_x_pu: Positive = described("Virtual reactance.", 0.3, le=2)
    current_limit_pu: Positive = described("Limit on the bridge current's amplitude.", 1.2, le=10)
    modulation_pu: Share | None = described(
        "Amplitude of the open-loop reference; by default what delivers p_w and q_var.", None
    )
    angle_deg: Number = described("With modulation_pu: phase a's angle, as a cosine.", 0.0)
    dc_v: Positive | None = described("DC voltage; by default twice the line voltage.", None)
    carrier_hz: Positive = described("The switching bridge's carrier.", 10e3, ge=100, le=1e6)
    filter: Annotated[Filter, BeforeValidator(_filter)] = described(
        "lc, l, or a mapping of its values.", Filter()
    )
    transformer: Annotated[Transformer | None, BeforeValidator(_transformer)] = described(
        "true for an earthed transformer, or a mapping of its values.", None
    )
    dc: DcSide | None = described("Its DC bus and devices; by default, a stiff source.", None)
    protection: Annotated[list[Stage], BeforeValidator(_protection)] = described(
        "true for the default ride-through stages, or a list of stages.", []
    )

    @model_validator(mode="after")
    def _check_modulation(self) -> Self:
        if self.modulation_pu is not None and self.control != "modulation":
            raise ScenarioError(("modulation_pu",), "needs control: modulation")
        if self.angle_deg and self.modulation_pu is None:
            raise ScenarioError(("angle_deg",), "needs modulation_pu beside it")
        return self


class Sensor(LinkSettings, AtElement):
    """Measures a bus's voltage, and the current of the element named beside it."""

    name: Name = described("The first part of its signals' names.")
    bus: Reference | None = described("The bus; by default the element's first.", None)
    device: Name | None = described("A device on a DC bus, instead of an element.", None)
    rate_hz: Positive | None = described(
        "Samples a second; by default 2000, or one a step if that is fewer.", None, ge=1e-3
    )
    sampling: Annotated[Literal["filtered", "instant"], AnyCase] = described(
        "Whether a sample is the mean since the one before, or the value at its instant.",
        "filtered",
    )
    noise_pu: Share = described("Standard deviation of noise, as a share of full scale.", 0.0)
    bits: Annotated[int, Field(ge=2, le=32)] | None = described(
        "Resolution across plus and minus full scale.", None
    )
    full_scale: dict[Channel, Positive] = described("Full scale of any channel, by name.", {})
    side: Annotated[Literal["bus", "bridge", "dc"], AnyCase] = described(
        "On an inverter: at its bus, between bridge and filter, or on its DC bus.", "bus"
    )

    @model_validator(mode="after")
    def _check_place(self) -> Self:
        self.at_most_one("device", "bus")
        self.at_most_one("device", *self.KINDS)
        if self.bus is None and self.target is None and self.device is None:
            raise ScenarioError((), "needs a bus, or an element such as line or inverter")
        if self.side != "bus" and self.inverter is None:
            raise ScenarioError(("side",), f"{self.side} needs an inverter")
        return self


class CommandLink(LinkSettings):
    """The link that `Twin.command` and environments send set-points over."""

    rate_hz: Positive | None = described("Packets a second; a command waits for the next.", None)


class Grid(Section):
    """Changes the strength of an external grid, or plays a recorded voltage into it."""

    ext_grid: Reference | None = described("The external grid; by default, every one.", None)
    s_sc_va: Positive | None = described("Short-circuit power.", None)
    rx: NonNegative | None = described("Resistance over reactance.", None)
    impedance_scale: Positive = described("A factor on its impedance.", 1.0)
    recording: str | None = described(
        "A COMTRADE, CSV or Parquet file, beside the scenario, whose voltages it follows.", None
    )
    channels: str | None = described("Which those are, as in va_v=U1,vb_v=U2,vc_v=U3.", None)
    encoding: str = described("The recording's encoding, such as cp1252.", "utf-8")
    start_s: NonNegative = described("Where in the recording the run starts.", 0.0)
    nominal_v: Positive | None = described(
        "The recording's nominal line voltage, which is scaled to the bus's.", None
    )

    @model_validator(mode="after")
    def _check_recording(self) -> Self:
        given = self.given("channels", "nominal_v") + ["start_s"] * bool(self.start_s)
        if given and self.recording is None:
            raise ScenarioError((given[0],), "needs a recording beside it")
        return self
