"""`gridtwin comply`: run the tests, write the report, and say what failed."""

from pathlib import Path

from ...compliance import DISCLAIMER, Compliance, comply
from ...twin.core.file_kinds import PAGES
from ...twin.core.outputs import check_output
from ..terminal import CommandResult, aligned, overrides_of, paragraphs, progress_bar


def judge_and_write(
    scenario: str,
    inverter: str | None,
    category: int | None,
    forming: bool | None,
    only: list[str] | None,
    out: Path | None,
    seed: int,
    settings: list[str],
) -> CommandResult:
    if out:
        check_output(out, PAGES)
    overrides = overrides_of(settings)
    with progress_bar("Testing") as progress:
        result = comply(
            scenario, inverter, category, forming, only, seed, overrides, progress=progress
        )
    if out:
        result.write_report(out, _text(result, []))
    files = [str(out)] * bool(out)
    return result.to_dict() | {"files": files}, _text(result, files)


def _text(result: Compliance, files: list[str]) -> str:
    rows = [(x.name, x.status.replace("failed", "FAILED"), x.exemption) for x in result.tests]
    failures = [
        f"{test.name}, {case.name}: {x.criterion}: {x.measured}, where it needs {x.limit}"
        for test in result.tests
        for case in test.cases
        for x in case.checks
        if not x.passed
    ]
    parts = [
        [result.subject],
        aligned(rows, numbers=False),
        failures,
        [result.headline, DISCLAIMER, *(f"Wrote {name}" for name in files)],
    ]
    return paragraphs(parts)
