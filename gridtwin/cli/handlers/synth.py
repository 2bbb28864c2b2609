"""`gridtwin synth`: fit a generator, write its rows, and judge them."""

from pathlib import Path
from typing import Any

import numpy as np

from ...diagnosis.synthesis import Synthesiser
from ...diagnosis.synthesis.assessment import assess, like
from ...diagnosis.synthesis.synthesiser import check_size
from ...report.synthesis import REPORT, tables, write_report
from ...twin.core.errors import InputError
from ...twin.core.file_kinds import TABLES
from ...twin.core.outputs import check_output
from ..terminal import aligned, progress_bar
from .synth_files import Original

_FEW_ROWS = 5


def synthesise(
    original: Original,
    synthesiser: Synthesiser,
    per_class: int | None,
    out: Path | None,
    report: Path | None,
    all_rows: bool,
    seed: int,
) -> dict[str, Any]:
    """Return what `gridtwin synth --json` prints."""
    data = original.data
    out, report = _outputs(original, out, report, all_rows)
    is_held = np.asarray(data.rows["split"] == "test") & (not all_rows)
    is_held &= np.isin(data.y, data.y[~is_held])  # every class must be learnt
    known, unseen = data[~is_held], data[is_held]
    per_class = per_class or int(np.bincount(data.y).max())
    try:
        check_size(per_class * len(np.unique(data.y)), len(data.spec.features))
        with progress_bar("Learning") as progress:
            synthesiser.fit(original.x[~is_held], known.y, seed, progress)
    except InputError as error:
        raise InputError(f"{original.path}: {error}") from None
    x, y = synthesiser.sample(per_class, seed)
    original.write_like(out, x, y)
    result: dict[str, Any] = {
        "method": synthesiser.method,
        "table": str(original.path),
        "out": str(out),
        "seed": seed,
        "rows": len(y),
        "per_class": per_class,
        "fitted_rows": len(known),
        "held_out_rows": len(unseen),
        "notes": _notes(original, np.bincount(known.y), len(unseen) > 1 or all_rows),
    }
    if len(unseen) > 1:
        matched = like(synthesiser, unseen, seed)
        with progress_bar("Judging") as progress:
            result |= assess((x, y), matched, known, unseen, seed, progress)
        result["report"] = str(report)
        write_report(report, result, matched, unseen, as_text(result))
    return result


def _outputs(
    original: Original, out: Path | None, report: Path | None, all_rows: bool
) -> tuple[Path, Path]:
    rows = out or Path(f"{original.path.stem}.synthetic.csv")
    page = report or (rows.parent / f"{rows.stem}.report.html")
    original.check_destination(rows, is_named=bool(out))
    if report or not all_rows:
        check_output(page, {".html": REPORT}, bool(report), "--report")
    if all_rows and rows.suffix.lower() not in TABLES:
        raise InputError("--all-rows leaves no rows for a dataset to test on; write a table")
    return rows, page


def _notes(original: Original, counts: np.ndarray, is_judged: bool) -> list[str]:
    names = [
        x for x, n in zip(original.data.spec.classes, counts, strict=False) if 0 < n < _FEW_ROWS
    ]
    notes = []
    if original.left_empty:
        columns = ", ".join(map(repr, original.left_empty))
        notes.append(f"Left empty, since they hold no measurement: {columns:.300}.")
    if names:
        cause = "the new rows only scatter about the real ones"
        notes.append(f"Under {_FEW_ROWS} rows to learn from, so {cause}: {', '.join(names):.300}.")
    if not is_judged:
        notes.append("Too few rows to hold any out, so the new ones are not judged.")
    return notes


def as_text(result: dict[str, Any]) -> str:
    parts = ["\n".join(aligned(rows, numbers=True)) for rows in tables(result)]
    wrote = (
        f"Wrote {result['rows']:,} rows to {result['out']}, from {result['method']} fitted on "
        f"{result['fitted_rows']:,}."
    )
    if "report" in result:
        wrote += f"\nJudged on {result['held_out_rows']:,} held-out rows: {result['report']}"
    return "\n\n".join([*parts, "\n".join([*result["notes"], wrote])])
