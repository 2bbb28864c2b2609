"""A grid code's trip, and the return from it."""

from typing import Literal

from ...core.errors import Place, ScenarioError
from ...network.network import Network
from ...network.rows import Element
from ..base.assembly import Wants
from ..base.run import Change
from .events import InverterEvent, Trip
from .settings import WithInverters

# Both events act as the two ends of one timed trip, so that the return mends no other fault.
_TOKEN = -1


class GridCodeTrip(Trip):
    """A trip that lasts until the inverter returns to service."""

    def apply(self, change: Change) -> None:
        super().apply(Change(change.run, _TOKEN, starts=True, is_lasting=False))


class Return(InverterEvent):
    """An inverter that its grid code has tripped closes its breaker, and ramps its power up."""

    can_switch, can_be_ended = True, False

    type: Literal["return_to_service"]

    def check(self, scenario: WithInverters) -> None:
        super().check(scenario)
        if not scenario.inverters[scenario.inverter_row(self.inverter)].grid_code:
            raise ScenarioError(("inverter",), f"{self.inverter} has no grid_code")
        self.refuse_end()

    def element_in(self, network: Network, place: Place = ()) -> Element:
        return Element("inverter", self.inverter)

    def want(self, network: Network, wants: Wants, place: Place) -> None:
        """Its grid code has asked for the breaker already."""

    def switching(self, network: Network) -> tuple[Element, bool]:
        return self.element_in(network), True

    def apply(self, change: Change) -> None:
        ended = Change(change.run, _TOKEN, starts=False, is_lasting=False)
        Trip(type="trip", inverter=self.inverter).apply(ended)
