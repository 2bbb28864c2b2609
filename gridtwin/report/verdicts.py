"""Observers' verdicts as bands above the signals."""

from collections.abc import Callable, Sequence
from itertools import groupby

from .panels import span
from .tracks import Json

# The style and the label of a verdict, as `--json` gives it, in each row of bands.
_ROWS: dict[str, Callable[[Json], tuple[str, str]]] = {
    "Plant": lambda x: (x["state"], x["fault"] or x["state"]),
    "Data": lambda x: ("attack", "under attack") if x["under_attack"] else ("calm", "not flagged"),
}


def verdict_bands(verdicts: Sequence[Json]) -> list[Json]:
    """Return two rows for each observer: what it says of the plant, and of the data."""
    observers, rows = dict.fromkeys(verdict["observer"] for verdict in verdicts), []
    for observer in observers:
        own = [verdict for verdict in verdicts if verdict["observer"] == observer]
        for row, kind_of in _ROWS.items():
            firsts = [next(alike) for _, alike in groupby(own, kind_of)]
            ends = [*(verdict["t_s"] for verdict in firsts[1:]), None]
            spans = [
                span(x["t_s"], end_s, *kind_of(x), x["text"])
                for x, end_s in zip(firsts, ends, strict=True)
            ]
            rows.append({"name": row, "owner": observer * (len(observers) > 1), "spans": spans})
    return rows
