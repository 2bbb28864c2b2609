"""The dashboard's log. It keeps every entry, and folds those that repeat into one line."""

from collections.abc import Hashable
from typing import NamedTuple

from ..twin.hil.subscribers import Finding


class Entry(NamedTuple):
    """One thing that happened, and the number of the line that shows it."""

    line: int
    t_s: float
    kind: str
    text: str


class Log:
    """Findings fold only with those since the last event or attack, so the order stays clear."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._lines: dict[Hashable, int] = {}
        self._line_count = 0

    def add_action(self, t_s: float, kind: str, text: str) -> None:
        self._lines = {}
        self._add((), t_s, kind, text)

    def add_finding(self, finding: Finding) -> None:
        kind, text = finding.get("kind", ""), finding["text"]
        said = ("observer", "state", "fault", "under_attack")  # however sure, and for any reason
        key = tuple(finding[x] for x in said) if kind == "verdict" else (kind, text)
        self._add(key, finding["t_s"], kind, text)

    def _add(self, key: Hashable, t_s: float, kind: str, text: str) -> None:
        line = self._lines.setdefault(key, self._line_count)
        self._line_count += line == self._line_count
        self.entries.append(Entry(line, t_s, kind, text))
