"""`gridtwin calibrate`: fit, write the files, and say what was found."""

from pathlib import Path
from typing import Any

from ...calibration import Calibration, calibrate
from ...calibration.outputs import PLOT, findings_of
from ...twin.core.errors import InputError
from ...twin.core.file_kinds import NETWORK, SCENARIOS
from ...twin.core.outputs import check_output, check_replaceable
from ...twin.io.record import Record
from ...twin.simulation.writing import network_file_of
from ..terminal import aligned, overrides_of, paragraphs, progress_bar


def paired(words: list[str]) -> list[tuple[str, Path]]:
    if len(words) % 2:
        raise InputError(f"{words[-1]} has no partner; give each record after its own scenario")
    return list(zip(words[::2], map(Path, words[1::2]), strict=True))


def output_paths(scenario: str, out: Path | None, plot: Path | None) -> tuple[Path, Path]:
    """Return where the fitted scenario and its page will go, checked before the long work."""
    if out is None:
        out = Path(f"{Path(scenario).stem}_fitted.yaml")
        if out.exists():
            raise InputError(f"{out} exists; name it with --out to replace it")
    page = plot or out.with_suffix(".html")
    check_output(out, SCENARIOS)
    check_output(page, {".html": PLOT}, bool(plot), "--plot")
    check_replaceable(network_file_of(out), NETWORK)
    return out, page


def fit_and_write(
    records: list[tuple[str, Record]],
    fit: list[str],
    sensor: str | None,
    seed: int,
    settings: list[str],
    out: Path,
    plot: Path,
) -> tuple[dict[str, Any], str]:
    """Return the result as JSON values, and as text."""
    with progress_bar("Fitting") as progress:
        result = calibrate(
            *records[0],
            dict(_key_and_start(item) for text in fit for item in text.split(",")),
            also=records[1:],
            sensor=sensor,
            seed=seed,
            overrides=overrides_of(settings),
            progress=progress,
        )
    files = [str(path) for path in (*result.save(out), plot)]
    result.plot(plot, text := _as_text(result, files))
    data = {
        "parameters": [parameter._asdict() for parameter in result.parameters],
        "undetermined": result.undetermined,
        "errors": {x: {"before": a, "after": b} for x, (a, b) in result.errors.items()},
        "is_explained": result.is_explained,
        "runs": result.runs,
        "files": files,
    }
    return data, text


def _key_and_start(text: str) -> tuple[str, float | None]:
    key, _, start = text.partition("=")
    try:
        return key.strip(), float(start) if start else None
    except ValueError:
        raise InputError(f"--fit {text}: the start should be a number") from None


def _as_text(result: Calibration, files: list[str]) -> str:
    found = findings_of(result.parameters, result.errors, result.is_explained)
    parts = [
        aligned(found.parameters, numbers=True),
        found.doubts,
        aligned(found.errors, numbers=True),
        found.misfit,
        [f"Wrote {name}" for name in files],
    ]
    return paragraphs(parts)
