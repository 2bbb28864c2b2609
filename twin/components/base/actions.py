"""What can happen during a run: events change the plant, and attacks change its data."""

from typing import Any, ClassVar

from ...core.errors import Place, ScenarioError, suggest
from ...core.registry import Registry
from ...network.network import Network
from ...network.references import resolve
from ...network.rows import Element
from ...scenario.fields import Name, Timed, described
from ...scenario.schema import BaseScenario
from .assembly import Wants
from .run import Change, Run


class Action(Timed):
    """What events and attacks share."""

    can_be_ended: ClassVar[bool] = True  # by hand in a live run, although it was given no end

    type: str

    def check(self, scenario: Any) -> None:
        """Raise a `ScenarioError` if it names what the scenario lacks."""

    def apply(self, change: Change) -> None:
        """Take effect, or end. It is called at both times."""


class Event(Action):
    """Something that happens to the plant. A subclass declares its `type` and overrides `apply`."""

    can_switch: ClassVar[bool] = False  # whether it may change what is connected to what

    def want(self, network: Network, wants: Wants, place: Place) -> None:
        """Resolve what it names in the network, and say what the circuit needs for it."""
        resolve(network, self, place)

    def switching(self, network: Network) -> tuple[Element, bool] | None:
        """Return the element that the operator knows it to open or close, and whether it closes."""
        return None


class DeviceEvent(Event):
    """An event that acts on the device that it names."""

    device: Name = described("The device's name.")

    def check(self, scenario: BaseScenario) -> None:
        scenario.device(self.device, ("device",))


class Attack(Action):
    """Something that an attacker does on the links that carry measurements and commands."""

    needs_plant: ClassVar[bool] = False  # whether it works only on a simulated plant

    after: str | None = described(
        "A type of event; the attack's times then count from its first start.", None
    )

    @property
    def look_back_s(self) -> float:
        """How far back it reads a sensor's samples."""
        return 0.0

    @property
    def blocks_commands(self) -> bool:
        """Whether honest commands can be lost to it."""
        return False

    def touches(self, sensor: str) -> bool:
        """Say whether it can change this sensor's signals."""
        return False

    def forged_set_points(self) -> dict[str, float]:
        """Return the set-points that it sends in place of honest ones, named as `inv1.p_w`."""
        return {}

    def prepare(self, run: Run, place: Place) -> None:
        """Refuse it, if it is impossible, when it is scheduled."""

    def begin(self, run: Run, number: int) -> None:
        """Set it going as the run's `number`th attack, now that its times are known."""
        run.enter_timed(self)

    def cut_short(self, run: Run, number: int) -> bool:
        """Take the earlier end that this copy has, if `begin` put none on the agenda; say if so."""
        return False


EVENTS = Registry[type[Event]]("type of event", "gridtwin.twin.components")
ATTACKS = Registry[type[Attack]]("attack", "gridtwin.twin.attacks")


def check_event_type(name: str | None, place: Place) -> None:
    if name is not None and EVENTS.get(name) is None:
        raise ScenarioError(place, f"{name!r} is no type of event{suggest(name, EVENTS)}")
