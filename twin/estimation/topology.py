"""What the operator knows from events: how the breakers and the regulators' taps stand."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..components.base.actions import Event
from ..components.regulator.component import TapChange
from ..network.network import Network
from ..network.rows import Element


@dataclass(frozen=True)
class Tap:
    """The tap changer of a transformer, which is named as an `Element` is."""

    kind: str
    key: int | str


# Whether each element that an event has switched is closed, and each moved tap's position.
Topology = frozenset[tuple[Element | Tap, float]]


def topology_at(network: Network, events: Iterable[Event], time_s: float) -> Topology:
    states: dict[Element | Tap, float] = {}
    begun = sorted((e for e in events if e.at_s < time_s), key=lambda event: event.at_s)
    for event in (event for event in begun if time_s <= (event.end_s or np.inf)):
        if isinstance(event, TapChange):
            states[Tap(*event.element_in(network))] = event.position
        elif switching := event.switching(network):
            states[switching[0]] = switching[1]
    return frozenset(states.items())


def next_change_s(events: Iterable[Event], time_s: float) -> float:
    """Return the last time at which the topology is still as at `time_s`."""
    times = (t for event in events for t in (event.at_s, event.end_s))
    return min((t for t in times if t is not None and t >= time_s), default=np.inf)


def standing(network: Network, topology: Topology) -> tuple[Network, frozenset[Element]]:
    """Return the network in this topology, and the elements that have been opened."""
    switched = {x: bool(state) for x, state in topology if isinstance(x, Element)}
    taps = {Element(x.kind, x.key): {"tap_pos": at} for x, at in topology if isinstance(x, Tap)}
    network = network.switched(switched)
    opened = frozenset(element for element, is_closed in switched.items() if not is_closed)
    return network.changed(taps) if taps else network, opened
