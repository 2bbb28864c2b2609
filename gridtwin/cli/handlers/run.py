"""`gridtwin run`: simulate, write the files, and print what happened."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ...analysis.expectations import check_before_run
from ...analysis.summary import Tally, headline, signal_table, summarise, timeline
from ...simulating import simulate
from ...suite.cases import stored_paths
from ...twin.core.atomic import tidy_if_killed
from ...twin.core.errors import DivergenceError
from ...twin.core.file_kinds import PAGES, RECORDINGS
from ...twin.core.outputs import check_output
from ...twin.scenario.files import note_stored
from ...twin.simulation.recording.recording import Recording
from ...twin.simulation.recording.writers import table_writer
from ...twin.simulation.runs import simulate_in_parts
from ...twin.simulation.template import ScenarioTemplate
from ..terminal import aligned, overrides_of, paragraphs, progress_bar


def run_and_report(
    scenario: str,
    seed: int,
    settings: list[str],
    outputs: list[Path],
    is_streamed: bool,
    as_json: bool,
) -> bool:
    """Return whether the run reached its end and met its expectations."""
    for path in outputs:  # before the run, which may be long
        check_output(path, RECORDINGS if is_streamed else RECORDINGS | PAGES)
    template = ScenarioTemplate(scenario, overrides_of(settings))
    tally, failure = Tally(), None
    note_stored(template.document)
    check_before_run(template, template.draw(seed))
    pages = [path for path in outputs if path.suffix.lower() == ".html"]
    with ExitStack() as stack:
        progress = stack.enter_context(progress_bar())
        takers = [stack.enter_context(table_writer(path)) for path in outputs if path not in pages]

        def take(part: Recording) -> Recording:
            for taker in takers:
                taker(part)
            tally.add(part, progress)
            return part

        try:
            if is_streamed:
                stack.enter_context(tidy_if_killed())
                for part in simulate_in_parts(template, seed):
                    recording = take(part)
                    progress(part.duration_s / part.scenario.duration_s)
            else:
                recording = take(simulate(template, seed, progress=progress))
        except DivergenceError as error:
            recording = take(error.recording)
            failure = f"{error}; what was recorded until then is kept"
    summary = summarise(recording, tally, stored_paths(template, seed))
    summary |= {"error": failure, "files": list(map(str, outputs))}
    summary["passed"] &= failure is None
    text = _as_text(summary)
    for path in pages:
        from ...report import write_report

        write_report(recording, path, failure, summary, text)
    print(json.dumps(summary, indent=1) if as_json else text)
    if failure:
        print(f"error: {failure}", file=sys.stderr)
    return bool(summary["passed"])


def _as_text(summary: dict[str, Any]) -> str:
    header, *signals = signal_table(summary)
    parts = [
        [f"{summary['scenario']}: {headline(summary)}"],
        aligned(timeline(summary), numbers=False),
        aligned([header, *signals], numbers=True),
        [f"{'passed' if c['passed'] else 'FAILED'}: {c['text']}" for c in summary["expectations"]],
        summary["notes"],
        [f"Wrote {name}" for name in summary["files"]],
    ]
    return paragraphs(parts)
