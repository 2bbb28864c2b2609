"""What `gridtwin test` does."""

from pathlib import Path
from typing import Any

from ...suite import results
from ...suite.cases import cases_of, scenario_files
from ...suite.testing import check_stored, run_cases
from ...twin.core.file_kinds import JUNIT, PAGE
from ...twin.core.outputs import check_output
from ..terminal import progress_bar


def run_suite(
    paths: list[str],
    workers: int,
    cluster: str | None,
    junit: Path | None,
    html: Path | None,
    update: bool,
    code: list[Path],
) -> tuple[dict[str, Any], str]:
    cases = [case for path in scenario_files(paths) for case in cases_of(path, code)]
    if junit:
        check_output(junit, JUNIT, option="--junit")
    if html:
        check_output(html, PAGE, option="--html")
    if update:
        check_stored(cases)
    with progress_bar() as progress:
        run_cases(cases, workers, update, progress, cluster)
    data = results.as_data(cases)
    for path, write in (junit, results.write_junit), (html, results.write_html):
        if path:
            write(data, path)
    return data, results.as_text(data)
