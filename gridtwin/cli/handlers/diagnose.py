"""`gridtwin diagnose`: run an observer over a file, and list its verdicts."""

from pathlib import Path
from typing import Any

from ...analysis.observed import described
from ...diagnosis.online.files import diagnose_record
from ...diagnosis.online.observer import Observer
from ...twin.core.file_kinds import PAGES
from ...twin.core.guard import reading
from ...twin.core.outputs import check_output
from ...twin.io.reading import read_recording
from ...twin.scenario.files import record_files
from ..terminal import aligned, progress_bar


def diagnose_file(
    path: Path,
    model: str,
    channels: list[str] | None,
    rate_hz: float | None,
    encoding: str,
    table: str | None,
    page: Path | None,
) -> tuple[dict[str, Any], str]:
    """Return the result, and that as text."""
    reading(record_files(path))
    if page:
        check_output(page, PAGES)
    record = read_recording(path, channels, rate_hz=rate_hz, encoding=encoding, table=table)
    with progress_bar("Diagnosing") as progress:
        found = diagnose_record(record, Observer(model), bool(channels), progress)
    rate_hz = 1 / float(found.t_s[1])
    headline = f"{record.duration_s:.6g} s at {rate_hz:.6g} samples a second"
    result = {"file": str(path), "duration_s": record.duration_s, "rate_hz": rate_hz}
    result |= described(found.bank, found.changes) | {"notes": found.notes}
    if page:
        from ...report import write_diagnosis

        write_diagnosis(result, headline, found.t_s, found.signals, page)
    verdicts = aligned([(f"{x.t_s:.6g} s", str(x)) for x in found.changes], numbers=False)
    parts = [[f"{path}: {headline}"], verdicts, found.notes, [f"Wrote {page}"] if page else []]
    return result, "\n\n".join("\n".join(part) for part in parts if part)
