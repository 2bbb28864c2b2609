"""The one name that an element has in summaries, reports and the dashboard."""

import re
from collections import Counter
from unicodedata import normalize

from ..twin.core.errors import ScenarioError
from ..twin.network.network import Network
from ..twin.network.rows import Element, Row


class Names:
    """An element goes by its name if no other of its kind shares it, and else by its index."""

    def __init__(self, network: Network) -> None:
        self._network, self._counts = network, dict[str, Counter[str]]()

    def reference(self, element: Element) -> int | str:
        """Return what a scenario should call it."""
        if element.kind not in self._network.tables:
            return element.key
        name = _name(self._network[element])
        return name if self._named(element.kind)[name] == 1 else element.key

    def label(self, element: Element) -> str:
        """Return `Bus 19`, `cable1` or `3`; but `#3` among others that have names."""
        reference = self.reference(element)
        is_doubtful = isinstance(reference, int) and bool(self._named(element.kind))
        return f"{'#' * is_doubtful}{reference}"

    def title(self, element: Element) -> str:
        """Return its label with its kind: `Bus 19`, `line cable1` or `line 3`."""
        label = self.label(element)
        has_kind = re.match(f"{element.kind}(?![a-z])", label, re.IGNORECASE)
        return label if has_kind else f"{element.kind} {label}"

    def title_at(self, key: str, value: object) -> str | None:
        """Return the title of what a setting such as `bus: 39` names, if it names an element."""
        if key not in self._network.tables or not isinstance(value, int | str):
            return None
        try:
            return self.title(self._network.find(key, value).element)
        except ScenarioError:  # a plug-in's key that is spelt like a table
            return None

    def _named(self, kind: str) -> Counter[str]:
        if kind not in self._counts:
            self._counts[kind] = Counter(filter(None, map(_name, self._network.rows(kind))))
        return self._counts[kind]


def _name(row: Row) -> str:
    return normalize("NFC", row.text("name"))
