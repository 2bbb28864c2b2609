"""What can happen to an inverter, and to the set-points of any unit."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, ConfigDict

from ...core.errors import Place, ScenarioError
from ...network.network import Network
from ...network.rows import Element
from ...scenario.fields import Name, OneOrMore, described, folded, one_of
from ...scenario.set_points import SetPointChange
from ..base.actions import Event
from ..base.assembly import Wants
from ..base.run import Change
from ..switchgear import operate_breakers
from .settings import WithInverters
from .state import InverterState

Switch = Literal["a+", "a-", "b+", "b-", "c+", "c-"]
SWITCHES: tuple[Switch, ...] = get_args(Switch)
_NUMBERED = dict(zip(("s1", "s4", "s3", "s6", "s5", "s2"), SWITCHES, strict=True))
# A lasting trip and its reset act as the two ends of a timed one, so a reset mends no other fault.
_LASTING_TRIP = -2


def switches_of(network: Network, inverter: str) -> tuple[Switch, ...]:
    """A single-phase inverter's H-bridge has the legs a and b, whatever phases it is on."""
    return SWITCHES if network.phases(Element("inverter", inverter)) == "abc" else SWITCHES[:4]


def _switch_name(value: Any) -> Any:
    return _NUMBERED.get(folded(value), folded(value)) if isinstance(value, str) else value


class InverterEvent(Event):
    """An event that acts on the inverter that it names."""

    inverter: Name = described("The inverter's name.")

    def check(self, scenario: WithInverters) -> None:
        scenario.check_inverter(self.inverter)

    def _open(self, change: Change, switches: Sequence[str]) -> None:
        run, unit = change.run, InverterState
        row = run.instance.scenario.inverter_row(self.inverter)
        works = {"+": run.get(unit.upper, row), "-": run.get(unit.lower, row)}
        for switch in dict.fromkeys(switches):
            side, leg = works[switch[1]], "abc".index(switch[0])
            side[leg] = change.layered((row, switch), side[leg], 0.0)
        is_gated = works["+"].any() or works["-"].any()
        run.put({unit.upper: works["+"], unit.lower: works["-"], unit.is_gated: is_gated}, row)


class OpenSwitch(InverterEvent):
    """Transistors of a bridge stop conducting; their diodes go on. All six block the bridge."""

    can_switch = True

    type: Literal["open_switch"]
    switches: Annotated[list[Annotated[Switch, BeforeValidator(_switch_name)]], OneOrMore] = (
        described("From a+ a- b+ b- c+ c-, also written S1 S4 S3 S6 S5 S2.", min_length=1)
    )

    def want(self, network: Network, wants: Wants, place: Place) -> None:
        if not set(self.switches) <= set(switches_of(network, self.inverter)):
            cause = f"{self.inverter} is a single-phase inverter, with only the legs a and b"
            raise ScenarioError((*place, "switches"), cause)

    def apply(self, change: Change) -> None:
        self._open(change, self.switches)


class Trip(InverterEvent):
    """The loss of an inverter: its bridge blocks and its breaker opens."""

    can_switch, can_be_ended = True, False

    type: Literal["trip"]
    cause: str | None = described("In a recording: the ride-through stage that ran out.", None)

    def element_in(self, network: Network, place: Place = ()) -> Element:
        return Element("inverter", self.inverter)

    def want(self, network: Network, wants: Wants, place: Place) -> None:
        wants.operated.add(self.element_in(network))

    def switching(self, network: Network) -> tuple[Element, bool]:
        return self.element_in(network), False

    def apply(self, change: Change) -> None:
        if change.is_lasting:
            change = change._replace(token=_LASTING_TRIP, is_lasting=False)
        self._open(change, SWITCHES)
        operate_breakers(change, Element("inverter", self.inverter), closes=False)


class ResetTrip(InverterEvent):
    """Ends an inverter's lasting trip: its breaker closes, and its bridge runs again."""

    can_switch, can_be_ended = True, False

    type: Literal["reset_trip"]

    def check(self, scenario: WithInverters) -> None:
        super().check(scenario)
        self.refuse_end()

    def switching(self, network: Network) -> tuple[Element, bool]:
        return Element("inverter", self.inverter), True

    def apply(self, change: Change) -> None:
        ended = Change(change.run, _LASTING_TRIP, starts=False, is_lasting=False)
        Trip(type="trip", inverter=self.inverter).apply(ended)


class SetPointStep(SetPointChange, Event):
    """Changes an inverter's or a device's set-points."""

    model_config = ConfigDict(extra="allow")
    can_be_ended = False  # commands may have changed its set-points since

    type: Literal["setpoint"]
    inverter: Name | None = described("The inverter's name.", None)
    device: Name | None = described("A device's name, instead.", None)
    cause: str | None = described("In a recording: the probing observer that sent it.", None)

    _check_owner = one_of("inverter", "device")

    def check(self, scenario: WithInverters) -> None:
        if self.inverter:
            scenario.check_inverter(self.inverter)
        else:
            scenario.device(str(self.device), ("device",))
        for key in self.changes:
            scenario.check_set_point(str(self.inverter or self.device), key, (key,))

    def apply(self, change: Change) -> None:
        name = str(self.inverter or self.device)
        change.hold(change.run.model.set_point_cells(name, self.changes))
