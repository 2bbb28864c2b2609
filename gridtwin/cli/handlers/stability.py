"""`gridtwin modes` and `gridtwin scan`: study a plant, write the files, and say what was found."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...report import stability as pages
from ...stability import wording
from ...stability.nyquist import nyquist_of
from ...stability.studies import (
    MOST_FREQUENCIES,
    USUAL_COUNT,
    impedance_table,
    modes,
    root_locus,
    scanner_of,
)
from ...twin.core.errors import InputError
from ...twin.core.file_kinds import PAGES, TABLES
from ...twin.core.outputs import check_output
from ...twin.core.spreadsheets import write_frame
from ...twin.simulation.template import ScenarioTemplate
from ..terminal import CommandResult, aligned, overrides_of, paragraphs, progress_bar

_LOCUS_COUNT = 21
_ROWS_OF_A_SCAN = 24


def find_modes(
    scenario: str, seed: int, settings: list[str], at_s: float, outputs: list[Path]
) -> CommandResult:
    template = _template(scenario, settings, outputs)
    with progress_bar("Linearising") as progress:
        table = modes(template, seed, at_s=at_s, progress=progress)
    name = template.document.name
    result = {"is_stable": wording.is_stable(table), "modes": table.to_dict("records")}
    parts = [[f"{name}: {wording.verdict(table)}"], _columns(wording.mode_rows(table))]
    page = partial(pages.write_modes, f"{name}, seed {seed}", table)
    return _concluded(result, parts, table.attrs["notes"], outputs, _flat(table), page)


def trace_locus(
    scenario: str, vary: str, seed: int, settings: list[str], at_s: float, outputs: list[Path]
) -> CommandResult:
    template, (key, _, text) = _template(scenario, settings, outputs), vary.partition("=")
    values, name = _values(text, _LOCUS_COUNT, f"--vary {vary}"), template.document.name
    with progress_bar("Sweeping") as progress:
        locus = root_locus(template, key.strip(), values, seed, at_s=at_s, progress=progress)
    result = {
        "key": locus.key,
        "limits": [limit._asdict() for limit in locus.limits],
        "unsettled": [{"value": value, "cause": why} for value, why in locus.unsettled.items()],
        "modes": locus.modes.to_dict("records"),
    }
    parts = [wording.limit_lines(locus), _columns(wording.locus_rows(locus))]
    page = partial(pages.write_locus, f"{name}, seed {seed}", locus)
    return _concluded(result, parts, locus.modes.attrs["notes"], outputs, _flat(locus.modes), page)


def scan_impedance(
    scenario: str,
    place: tuple[str | None, str | None, str | None],
    f_hz: str | None,
    frame: str,
    seed: int,
    settings: list[str],
    at_s: float,
    outputs: list[Path],
) -> CommandResult:
    template, (bus, inverter, device) = _template(scenario, settings, outputs), place
    asked = None if f_hz is None else _values(f_hz, USUAL_COUNT, f"--f-hz {f_hz}")
    reference = int(bus) if bus and bus.isdecimal() else bus
    with progress_bar("Scanning") as progress:
        scanner = scanner_of(template, seed, at_s, reference, inverter, device, progress)
        table = impedance_table(scanner, asked, frame, progress)
        loop = nyquist_of(scanner, progress) if scanner.is_unit else None
    spectrum, title = scanner.spectrum(), f"{template.document.name}, {scanner.label}"
    lines = wording.scan_lines(spectrum, loop)

    def write_page(printed: str, path: Path) -> None:
        sequence, dq = (
            table if own == frame else impedance_table(scanner, asked, own)
            for own in ("sequence", "dq")
        )
        pages.write_scan(f"{title}, seed {seed}", sequence, dq, loop, lines, printed, path)

    result = {
        "is_stable": spectrum.is_stable,
        "nyquist": loop and {k: x for k, x in vars(loop).items() if not isinstance(x, np.ndarray)},
        "not_passive_hz": wording.active_bands(table),
        "impedance": table.to_dict("records"),
    }
    shown = table.iloc[:: -(-len(table) // _ROWS_OF_A_SCAN)].drop(columns="is_passive")
    rows = [list(shown.columns), *([f"{x:.4g}" for x in row] for row in shown.to_numpy())]
    hidden = [f"{len(shown)} of {len(table)} rows; --out and --json give all"]
    parts = [
        [f"{title}:", *lines, wording.passivity(table, frame)],
        aligned(rows, numbers=True) + hidden * (len(shown) < len(table)),
    ]
    return _concluded(result, parts, scanner.notes, outputs, table, write_page)


def _template(scenario: str, settings: list[str], outputs: list[Path]) -> ScenarioTemplate:
    for path in outputs:
        check_output(path, PAGES | TABLES)
    return ScenarioTemplate(scenario, overrides_of(settings))


def _values(text: str, usual_count: int, option: str) -> list[float]:
    """Read a list or a range. A range of positive numbers has equal ratios."""
    try:
        if ":" not in text:
            return [float(word) for word in text.split(",")]
        low, high, count = [*text.split(":"), str(usual_count)][:3]
        if text.count(":") <= 2 and 2 <= int(count) <= MOST_FREQUENCIES:
            spaced = np.geomspace if min(float(low), float(high)) > 0 else np.linspace
            return [float(f"{x:.6g}") for x in spaced(float(low), float(high), int(count))]
    except ValueError:
        pass
    counts = f"a count from 2 to {MOST_FREQUENCIES:,}"
    raise InputError(f"{option}: give numbers as 1,2,5 or as a range 1:5, or 1:5:9 with {counts}")


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(states=[wording.state_list(states) for states in table["states"]])


def _columns(rows: list[list[str]]) -> list[str]:
    """Align numbers to the right, and leave the last column's words as they are."""
    numbers = aligned([row[:-1] for row in rows], numbers=True) if len(rows) > 1 else []
    words = (f"  {row[-1]}" for row in rows)
    return [line + next(words) * (not line.startswith("...")) for line in numbers]


def _concluded(
    result: dict[str, Any],
    parts: list[list[str]],
    notes: Sequence[str],
    outputs: list[Path],
    table: pd.DataFrame,
    write_page: Callable[[str, Path], None],
) -> CommandResult:
    """Write the outputs, and return the result with its text."""
    text = paragraphs([*parts, notes])
    for path in outputs:
        if path.suffix.lower() in PAGES:
            write_page(text, path)
        else:
            write_frame(table, path)
    wrote = "".join(f"\nWrote {path}" for path in outputs)
    result |= {"notes": list(notes), "files": list(map(str, outputs))}
    return result, f"{text}\n{wrote}" if wrote else text
