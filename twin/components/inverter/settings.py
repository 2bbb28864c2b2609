"""An inverter as a scenario describes it."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, StrictBool, model_validator

from ...core.errors import Place, ScenarioError, at_place
from ...scenario.fields import (
    AnyCase,
    EmptyIfBlank,
    NonNegative,
    Number,
    Positive,
    Reference,
    Section,
    Share,
    described,
    folded,
    phase_letters,
)
from ...scenario.kinds import unknown_key
from ...scenario.schema import DEFAULT_STEP_S, BaseScenario
from ...scenario.units import Unit, refuse_repeated_names, row_named
from ...scenario.validation import validate
from ...solver.rotation import PLL_INTEGRAL, PLL_PROPORTIONAL
from .controls.law import LAWS, ControlLaw
from .dc.device import DcDevice, DcSide
from .grid_code_settings import GridCode, OnOrOff
from .trip_stages import DEFAULT_STAGES, TripStage

LONGEST_INVERTER_STEP_S = 250e-6
_STEPS_PER_CARRIER = 20
_LONGEST_DEAD_SHARE = 0.1  # of the carrier's period


def _protection(value: Any) -> Any:
    return (DEFAULT_STAGES if value else []) if isinstance(value, bool) else value


def _filter(value: Any) -> Any:
    return {"type": value} if isinstance(value, str) else value


def _control(value: Any) -> Any:
    name = folded(value)
    return name.replace("-", "_") if isinstance(name, str) else name


class Filter(Section):
    """The filter between bridge and terminals. Defaults are per unit of the inverter's rating."""

    type: Annotated[Literal["lc", "l", "lcl"], AnyCase] = described(
        "l is an inductor, lc adds a capacitor, and lcl a second inductor after that.", "lc"
    )
    l_h: Positive | None = described("Inductance at the bridge; by default 0.1 pu.", None)
    r_ohm: NonNegative | None = described("Its resistance; by default 0.005 pu.", None)
    c_f: Positive | None = described("Capacitance, in star; by default 0.05 pu.", None)
    damping_ohm: Positive | None = described("In series with it; by default 0.5 pu.", None)
    grid_l_h: Positive | None = described("Grid-side inductance; by default 0.05 pu.", None)
    grid_r_ohm: NonNegative | None = described("Its resistance; by default 0.0025 pu.", None)

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if self.type == "l" and (given := self.given("c_f", "damping_ohm")):
            raise ScenarioError((given[0],), "needs a filter of type lc or lcl")
        if self.type != "lcl" and (given := self.given("grid_l_h", "grid_r_ohm")):
            raise ScenarioError((given[0],), "needs a filter of type lcl")
        return self


class Transformer(Section):
    """Delta towards the inverter, earthed star towards the bus, at the inverter's rating."""

    voltage_v: Positive | None = described(
        "Line voltage on the inverter's side; by default the bus's, up to 690 V.", None
    )
    x_pu: Positive = described("Leakage reactance.", 0.05, le=1)
    r_pu: NonNegative = described("Winding resistance.", 0.01, le=1)


class Inverter(Unit):
    """A two-level bridge with its filter and control."""

    model_config = ConfigDict(extra="allow")  # for the keys that its law adds

    bus: Reference = described("The bus's index or name.")
    rating_va: Positive = described("Rated apparent power.", ge=1)
    control: Annotated[str, BeforeValidator(_control)] = described(
        "The control law: vsg, droop, grid_following, modulation, or a plug-in's name.", "vsg"
    )
    phases: Annotated[str, phase_letters("abc")] | None = described(
        "For a single-phase inverter: one phase, to earth, or two, between which it lies. "
        "By default it has all three, or what a single-phase or centre-tapped bus has.",
        None,
    )
    bridge: Annotated[Literal["averaged", "switching", "blocked"], AnyCase] = described(
        "How the bridge is modelled.", "averaged"
    )
    wires: Literal[3, 4] = described(
        "With 4, the midpoint of a split DC link is an earthed neutral.", 3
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
    current_bandwidth_per_s: Positive = described(
        "The current loop's bandwidth in rad/s: its proportional gain over the filter's L.", 4000.0
    )
    current_corner_per_s: NonNegative = described(
        "Its integral gain over its proportional gain.", 200.0, le=4000
    )
    pll_kp_per_s: Positive = described(
        "The grid-following PLL's proportional gain, in rad/s per pu.", PLL_PROPORTIONAL, le=4000
    )
    pll_ki_per_s2: NonNegative = described("Its integral gain.", PLL_INTEGRAL, le=4e6)
    modulation_pu: Share | None = described(
        "Amplitude of the open-loop reference; by default what delivers p_w and q_var.", None
    )
    angle_deg: Number = described("With modulation_pu: phase a's angle, as a cosine.", 0.0)
    dc_v: Positive | None = described("DC voltage; by default twice the line voltage.", None)
    carrier_hz: Positive = described("The switching frequency.", 10e3, ge=100, le=1e6)
    dead_time_s: NonNegative | StrictBool = described(
        "The delay of each transistor's turn-on; true derives it from dc_v.", 0.0
    )
    filter: Annotated[Filter, BeforeValidator(_filter)] = described(
        "lc, l, lcl, or a mapping of its values.", Filter()
    )
    transformer: Annotated[Transformer | None, OnOrOff] = described(
        "true for an earthed transformer, or a mapping of its values.", None
    )
    dc: DcSide | None = described("Its DC bus and devices; by default, a stiff source.", None)
    protection: Annotated[list[TripStage], BeforeValidator(_protection)] = described(
        "true for the default ride-through stages, or a list of stages.", []
    )
    grid_code: GridCode | None = described(
        "The functions of IEEE 1547-2018, for control: grid_following.", None
    )

    @property
    def law(self) -> type[ControlLaw]:
        return LAWS.find(self.control, ("control",))

    @property
    def law_settings(self) -> Section:
        return validate(self.law.Settings, self.model_extra or {})

    def set_points(self) -> tuple[str, ...]:
        return self.law.set_points

    @model_validator(mode="before")
    @classmethod
    def _check_added_keys(cls, tree: Any) -> Any:
        for key in sorted(tree.keys() - cls.__pydantic_fields__) if isinstance(tree, dict) else ():
            control = str(_control(tree.get("control", cls.model_fields["control"].default)))
            if key not in (added := LAWS.find(control, ("control",)).Settings.model_fields):
                raise unknown_key(key, [*cls.model_fields, *added])
        return tree

    @model_validator(mode="after")
    def _check_law(self) -> Self:
        if (law := self.law).Settings is not Section:
            _ = self.law_settings
        if self.modulation_pu is not None and not law.is_open_loop:
            raise ScenarioError(("modulation_pu",), "needs control: modulation")
        if self.grid_code and not law.takes_grid_code:
            cause = f"needs control: grid_following; to trip a {self.control} unit, use protection"
            raise ScenarioError(("grid_code",), cause)
        if self.angle_deg and self.modulation_pu is None:
            raise ScenarioError(("angle_deg",), "needs modulation_pu beside it")
        return self

    @model_validator(mode="after")
    def _check_bridge(self) -> Self:
        if self.wires == 4 and self.transformer:
            cause = "cannot be 4 behind a transformer, whose delta has no neutral; give one of them"
            raise ScenarioError(("wires",), cause)
        longest_s = _LONGEST_DEAD_SHARE / self.carrier_hz
        if self.dead_time_s is not True and self.dead_time_s > longest_s * (1 + 1e-9):
            cause = (
                f"is {self.dead_time_s:g}, over a tenth of the carrier's period; "
                f"use {longest_s:g} or less"
            )
            raise ScenarioError(("dead_time_s",), cause)
        return self


class WithInverters(BaseScenario):
    """A scenario's inverters."""

    inverters: Annotated[list[Inverter], EmptyIfBlank] = described("Inverters to add.", [])

    @property
    def solver_step_s(self) -> float:
        if self.step_s is not None:
            return self.step_s
        carrier_hz = max(
            (u.carrier_hz for u in self.inverters if u.bridge == "switching"), default=1
        )
        return DEFAULT_STEP_S / math.ceil(DEFAULT_STEP_S * _STEPS_PER_CARRIER * carrier_hz - 1e-9)

    @property
    def dc_devices(self) -> list[DcDevice]:
        return [device for unit in self.inverters if unit.dc for device in unit.dc.devices]

    @property
    def devices(self) -> Sequence[Unit]:
        return [*self.dc_devices, *self.bus_devices] if self.model_extra else self.dc_devices

    @property
    def units(self) -> Sequence[Unit]:
        return [*self.inverters, *self.devices]

    def inverter_row(self, name: str, place: Place = ()) -> int:
        return row_named("inverter", name, self.inverters, place)

    def check_inverter(
        self, name: str, needs_dc: bool = False, place: Place = ("inverter",)
    ) -> None:
        if not self.inverters[self.inverter_row(name, place)].dc and needs_dc:
            raise ScenarioError(place, f"{name} has a stiff DC source; give it a dc section")

    def check(self) -> None:
        super().check()
        names, step_s = set[str](), self.solver_step_s
        refuse_repeated_names("inverters", self.inverters, names)
        for row, unit in enumerate(self.inverters):
            longest_s = 0.25 / unit.carrier_hz if unit.bridge == "switching" else math.inf
            longest_s = min(longest_s, LONGEST_INVERTER_STEP_S, 1 / unit.current_bandwidth_per_s)
            if step_s > longest_s * 1.001:
                cause = f"is {step_s:g}, too long for {unit.name}; use {longest_s:g} or less"
                raise ScenarioError(("step_s",), cause)
            if unit.dc:
                with at_place("inverters", row, "dc"):
                    refuse_repeated_names("devices", unit.dc.devices, names)
