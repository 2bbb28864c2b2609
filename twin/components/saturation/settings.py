"""What a scenario says about the cores of its network's transformers."""

from typing import Annotated, Self

from pydantic import model_validator

from ...core.errors import Place
from ...network.network import Network
from ...network.rows import Element
from ...scenario.fields import EmptyIfBlank, Number, Positive, Reference, Section, described
from ...scenario.schema import BaseScenario
from ..base.entries import said_of


class CoreSettings(Section):
    """Settings of a transformer's core. An entry that names none applies to every one."""

    trafo: Reference | None = described("A two-winding transformer.", None)
    trafo3w: Reference | None = described("A three-winding transformer.", None)
    saturation: bool = described("Whether the core saturates.", True)
    knee_pu: Positive = described("The flux at which it does.", 1.2, ge=1, le=10)
    saturated_x_pu: Positive | None = described(
        "The core's reactance above the knee; by default, the short-circuit voltage.", None, ge=1e-3
    )
    residual_flux_pu: Number = described(
        "In the first limb, if it starts de-energised. The others hold minus half of it.",
        0.0,
        ge=-1,
        le=1,
    )

    @model_validator(mode="after")
    def _check_element(self) -> Self:
        self.at_most_one("trafo", "trafo3w")
        return self

    def element_in(self, network: Network, place: Place = ()) -> Element | None:
        for kind, reference in (("trafo", self.trafo), ("trafo3w", self.trafo3w)):
            if reference is not None:
                return network.find(kind, reference, (*place, kind)).element
        return None


_DEFAULT = CoreSettings()


class WithTransformers(BaseScenario):
    """A scenario's settings of transformers."""

    transformers: Annotated[list[CoreSettings], EmptyIfBlank] = described(
        "Settings of transformers' cores.", []
    )

    def core_settings(self, network: Network, element: Element) -> CoreSettings:
        given = said_of(element, self.transformers, network)
        return CoreSettings.model_construct(**given) if given else _DEFAULT
