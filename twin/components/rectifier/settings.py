"""What a scenario says about the loads that are rectifiers."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from ...core.errors import Place, ScenarioError
from ...network.network import Network
from ...network.references import on_live_buses
from ...network.rows import Element
from ...scenario.fields import (
    AnyCase,
    EmptyIfBlank,
    NonNegative,
    Positive,
    Reference,
    Section,
    described,
)
from ...scenario.schema import BaseScenario

_LONGEST_STEP_S = 200e-6
_LEAST_STORE_FOR_POWER_S = 1e-3


class Rectifier(Section):
    """Makes a pandapower `load` a six-pulse diode rectifier. Per unit is on its rating."""

    load: Reference = described("The load's index or name.")
    rating_w: Positive | None = described("Its rated power; by default the load's p_mw.", None)
    x_pu: Positive = described("The reactance in each AC line.", 0.03, ge=0.002, le=0.3)
    r_pu: NonNegative = described("The resistance in each AC line.", 0.005, le=0.1)
    choke_pu: NonNegative = described("The DC choke's reactance; 0 for none.", 0.06, le=100)
    capacitor_s: NonNegative = described(
        "The DC capacitor's energy over the rated power; 0 for none.", 0.01, le=10
    )
    dc_load: Annotated[Literal["resistance", "power"], AnyCase] = described(
        "Whether the DC load is a resistance, or holds its power as a drive does.", "resistance"
    )

    @model_validator(mode="after")
    def _check_store(self) -> Self:
        if self.dc_load == "power" and self.capacitor_s < _LEAST_STORE_FOR_POWER_S:
            cause = f"must be at least {_LEAST_STORE_FOR_POWER_S:g} for a load that holds its power"
            raise ScenarioError(("capacitor_s",), cause)
        return self

    def element_in(self, network: Network, place: Place = ()) -> Element:
        return on_live_buses(network, "load", self.load, place).element


class WithRectifiers(BaseScenario):
    """A scenario's rectifiers."""

    rectifiers: Annotated[list[Rectifier], EmptyIfBlank] = described(
        "Loads that are diode rectifiers.", []
    )

    def check(self) -> None:
        super().check()
        if self.rectifiers and self.solver_step_s > _LONGEST_STEP_S:
            raise ScenarioError(("step_s",), f"must be at most {_LONGEST_STEP_S:g} for a rectifier")
