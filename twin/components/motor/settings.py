"""What a scenario adds to the ratings of its network's motors."""

from typing import Annotated, Literal

from ...core.errors import Place
from ...network.network import Network
from ...network.rows import Element
from ...scenario.fields import AnyCase, EmptyIfBlank, Positive, Reference, Section, described
from ...scenario.schema import BaseScenario
from ..base.entries import said_of


class Motor(Section):
    """Settings of a pandapower `motor`."""

    motor: Reference | None = described("The motor; by default, every one.", None)
    inertia_s: Positive = described(
        "Inertia constant H of motor and load, on the rated apparent power.", 0.5, ge=0.02
    )
    torque: Annotated[Literal["fan", "constant"], AnyCase] = described(
        "How the load's torque depends on speed.", "fan"
    )

    def element_in(self, network: Network, place: Place = ()) -> Element | None:
        if self.motor is None:
            return None
        return network.find("motor", self.motor, (*place, "motor")).element


class WithMotors(BaseScenario):
    """A scenario's settings of motors."""

    motors: Annotated[list[Motor], EmptyIfBlank] = described("Settings of induction motors.", [])

    def motor_settings(self, network: Network, element: Element) -> Motor:
        return Motor.model_construct(**said_of(element, self.motors, network))
