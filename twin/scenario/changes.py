"""What a scenario changes in its network before the run: grids, loads and what is left out."""

from typing import Self

from pydantic import model_validator

from ..core.errors import ScenarioError
from .fields import (
    AtConsumer,
    AtElement,
    NonNegative,
    Number,
    Positive,
    Reference,
    Section,
    described,
    one_of,
)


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


class LoadChange(Demand):
    """Changes an element before the run. With `scale` and no element, it acts on every load."""

    constant_power: bool = described(
        "Hold its power as the voltage moves, unlike an impedance.", False
    )

    @property
    def is_general(self) -> bool:
        return self.constant_power or self.scale is not None


class Boundary(AtElement):
    """Where the time domain ends. pandapower solves the network beyond the element named here."""

    bus: Reference = described("The element's bus on the inside.")
    interval_s: Positive = described("Time between power flows.", 0.1, ge=0.02)

    _check_element = one_of("line", "trafo", "switch", "impedance")
