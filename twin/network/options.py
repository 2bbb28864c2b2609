"""The options that a network saves for `runpp`, as far as they change its answer."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ..core.errors import ScenarioError

_Side = Annotated[Literal["hv", "mv", "lv", "star"], BeforeValidator(lambda x: str(x).lower())]


class FlowOptions(BaseModel):
    """Options that are not named here only steer how `runpp` finds or reports its answer."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    calculate_voltage_angles: bool | Literal["auto"] = True  # saved, "auto" acts as true
    consider_line_temperature: bool = False
    distributed_slack: bool = False
    enforce_p_lims: bool = False
    enforce_q_lims: bool = False
    delta: float = Field(default=0.0, validation_alias=AliasChoices("delta", "delta_q"))  # in Mvar
    neglect_open_switch_branches: bool = False
    switch_rx_ratio: float = Field(default=2.0, ge=0)
    trafo_model: Literal["t", "pi"] = "t"
    trafo3w_losses: _Side = "hv"
    voltage_depend_loads: bool | None = None  # `runpp` takes that as true, `runpp_3ph` as false
    # Any other value of these asks for something that is not a circuit's steady state.
    ac: Literal[True] = True
    mode: Literal["pf", "pf_3ph"] = "pf"
    tdpf: Literal[False] = False

    @property
    def switch_angle(self) -> complex:
        return complex(self.switch_rx_ratio, 1) / math.hypot(self.switch_rx_ratio, 1)


DEFAULT_OPTIONS = FlowOptions()


def read_options(saved: Mapping[str, Any], label: str) -> FlowOptions:
    given = {key: value for key, value in saved.items() if value is not None}
    try:
        return FlowOptions.model_validate(given) if given else DEFAULT_OPTIONS
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        cause = f"user_pf_options has {key}={given[key]!r:.40}, which cannot be modelled; remove it"
        raise ScenarioError(("network",), f"{label}: {cause}") from None
