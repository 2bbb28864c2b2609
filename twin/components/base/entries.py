"""A scenario's lists whose entries are each for one element of the network, or for all."""

from collections.abc import Iterable
from typing import Any

from ...network.network import Network
from ...network.rows import Element


def said_of(element: Element, entries: Iterable[Any], network: Network) -> dict[str, Any]:
    """Return the keys that the entries give for one element. Later ones win."""
    given: dict[str, Any] = {}
    for entry in entries:
        if entry.element_in(network) in (None, element):
            given |= entry.model_dump(exclude_unset=True)
    return given
