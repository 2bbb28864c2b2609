"""`gridtwin diagnose`: run an observer over a file, and list its verdicts."""

from pathlib import Path
from typing import Any

from ...analysis.observed import described
from ...diagnosis.online.files import diagnose_record
from ...diagnosis.online.general import diagnose_generally, together
from ...diagnosis.online.observer import Observer
from ...diagnosis.online.plant import check_recorded_plant
from ...twin.core.file_kinds import PAGES
from ...twin.core.guard import reading
from ...twin.core.outputs import check_output
from ...twin.io.reading import read_recording
from ...twin.io.record import Record
from ...twin.scenario.files import record_files
from ..terminal import aligned, paragraphs, progress_bar


def diagnose_file(
    path: Path,
    model: str | None,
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
        if model:
            check_recorded_plant(observer := Observer(model), path)
            each = [diagnose_record(record, observer, bool(channels), progress)]
        else:
            each = diagnose_generally(record, bool(channels), progress)
    found = together(each)
    rate_hz = 1 / float(found.t_s[1])
    headline = f"{record.duration_s:.6g} s at {rate_hz:.6g} samples a second"
    result = {"file": str(path), "duration_s": record.duration_s, "rate_hz": rate_hz}
    result |= described(found.bank, found.changes) | {"notes": found.notes}
    result["observers"] = [x for one in each for x in described(one.bank, [])["observers"]]
    result |= {"channels": found.labels, "begins_at": record.begins_at or None}
    rows = [(f"{x.t_s:.6g} s", f"{x.observer}: " * (not model) + str(x)) for x in found.changes]
    verdicts = aligned(rows, numbers=False)
    notes = [*_what_was_read(record, found.labels), *found.notes]
    parts = [[f"{path}: {headline}"], verdicts, notes, [f"Wrote {page}"] if page else []]
    text = paragraphs(parts)
    if page:
        from ...report.diagnosis import write_diagnosis

        cycle_s = 1 / (record.f_hz or 50)
        write_diagnosis(result | {"notes": notes}, found, cycle_s, headline, text, page)
    return result, text


def _what_was_read(record: Record, labels: dict[str, str]) -> list[str]:
    pairs = (x if x == label else f"{label!r} as {x}" for x, label in labels.items())
    lines = [f"It read {', '.join(pairs)}."]
    if record.begins_at:
        lines.append(
            f"Times count from the first sample, which the file has at {record.begins_at}."
        )
    if record.trigger_s:
        lines.append(f"The recorder was triggered {record.trigger_s:g} s after that.")
    return lines
