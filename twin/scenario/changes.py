"""What a scenario changes in its network before the run: grids, loads and what is left out."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import BeforeValidator, model_validator

from ..core.errors import ScenarioError
from .fields import (
    AtConsumer,
    AtElement,
    EmptyIfBlank,
    IsNumber,
    NonNegative,
    Number,
    Positive,
    Reference,
    Section,
    Share,
    described,
    one_of,
)
from .validation import validate


class Harmonic(Section):
    """A balanced wave at a multiple of the fundamental frequency."""

    order: Annotated[int, IsNumber] = described("The multiple.", ge=2, le=50)
    angle_deg: Number = described("Its cosine's angle when phase a's fundamental peaks.", 0.0)


class VoltageHarmonic(Harmonic):
    """A harmonic in the voltage behind a grid's impedance."""

    v_pu: Share = described("Its size, as a share of the fundamental.")


class CurrentHarmonic(Harmonic):
    """A harmonic in the current that a load draws."""

    i_pu: Share = described("Its size, as a share of the fundamental.")


def _check_orders(harmonics: Sequence[Harmonic]) -> None:
    orders = [harmonic.order for harmonic in harmonics]
    for k, order in enumerate(orders):
        if order in orders[:k]:
            raise ScenarioError(("harmonics", k, "order"), f"repeats order {order}")


class Grid(Section):
    """Changes an external grid's strength, distorts its voltage, or plays a recording into it."""

    ext_grid: Reference | None = described("The external grid; by default, every one.", None)
    s_sc_va: Positive | None = described("Short-circuit power.", None)
    rx: NonNegative | None = described("Resistance over reactance.", None)
    impedance_scale: Positive = described("A factor on its impedance.", 1.0)
    harmonics: Annotated[tuple[VoltageHarmonic, ...], EmptyIfBlank] = described(
        "Background harmonics of its voltage.", ()
    )
    unbalance_pu: Share | None = described("Its negative over its positive sequence.", None)
    unbalance_angle_deg: Number = described("How far that negative sequence leads in phase a.", 0.0)
    recording: str | None = described(
        "A recording's file, beside the scenario, whose voltages it follows.", None
    )
    channels: str | None = described("Which those are, as in va_v=U1,vb_v=U2,vc_v=U3.", None)
    table: str | None = described("Its sheet, group or variables, if it has several.", None)
    encoding: str = described("The recording's encoding, such as cp1252.", "utf-8")
    start_s: NonNegative = described("Where in the recording the run starts.", 0.0)
    nominal_v: Positive | None = described(
        "The recording's nominal line voltage, which is scaled to the bus's.", None
    )

    @property
    def is_distorted(self) -> bool:
        return bool(self.harmonics) or self.unbalance_pu is not None

    @model_validator(mode="after")
    def _check_distortion(self) -> Self:
        _check_orders(self.harmonics)
        if self.unbalance_angle_deg and self.unbalance_pu is None:
            raise ScenarioError(("unbalance_angle_deg",), "needs unbalance_pu beside it")
        return self

    @model_validator(mode="after")
    def _check_recording(self) -> Self:
        given = self.given("channels", "table", "nominal_v") + ["start_s"] * bool(self.start_s)
        if given and self.recording is None:
            raise ScenarioError((given[0],), "needs a recording beside it")
        return self


class OpenElement(AtElement):
    """Names one switch or other element of the network."""

    @model_validator(mode="after")
    def _check_element(self) -> Self:
        self.at_most_one(*self.KINDS, required=True)
        if self.inverter:
            raise ScenarioError(("inverter",), "cannot start open; give it bridge: blocked")
        return self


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


class Zip(Section):
    """A ZIP load's shares at its starting voltage. The rest of it holds its power."""

    impedance_pu: Share = described("The share that is a constant impedance.", 0.0)
    current_pu: Share = described("The share that is a constant current.", 0.0)

    @model_validator(mode="after")
    def _check_sum(self) -> Self:
        if self.impedance_pu + self.current_pu > 1 + 1e-9:
            raise ValueError("has shares that add up to more than 1")
        return self


def _zip_or_flag(value: object) -> object:
    return value if value is None or isinstance(value, bool | Zip) else validate(Zip, value)


class LoadChange(Demand):
    """Changes an element before the run. With `scale` and no element, it acts on every load."""

    constant_power: bool = described(
        "Hold its power as the voltage moves, unlike an impedance.", False
    )
    zip: Annotated[Zip | bool | None, BeforeValidator(_zip_or_flag)] = described(
        "Its ZIP shares in the time domain; true for the network's, or false for an impedance.",
        None,
    )
    harmonics: Annotated[tuple[CurrentHarmonic, ...], EmptyIfBlank] = described(
        "Harmonic currents that a `load` draws.", ()
    )

    @property
    def is_general(self) -> bool:
        return self.constant_power or bool(self.given("scale", "zip") or self.harmonics)

    @model_validator(mode="after")
    def _check_harmonics(self) -> Self:
        _check_orders(self.harmonics)
        if self.constant_power and self.zip is not None:
            raise ScenarioError(("zip",), "cannot stand beside constant_power")
        if self.harmonics and self.target and self.load is None:
            raise ScenarioError(("harmonics",), f"are for a load, not for this {self.target[0]}")
        return self


class Boundary(AtElement):
    """Where the time domain ends. pandapower solves the network beyond the element named here."""

    bus: Reference = described("The element's bus on the inside.")
    interval_s: Positive = described("Time between power flows.", 0.1, ge=0.02)

    _check_element = one_of("line", "trafo", "switch", "impedance")
