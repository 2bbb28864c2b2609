"""`gridtwin run`: simulate, write the files, and print what happened."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from .agents.playing import simulate
from .expectations import check_before_run
from .suite.cases import stored_paths
from .summary import Tally, headline, signal_table, summarise, timeline
from .twin.errors import DivergenceError, InputError
from .twin.recording.files import TABLE_SUFFIXES, table_writer
from .twin.recording.recording import Recording
from .twin.runs import simulate_in_parts
from .twin.scenario.trees import parse_yaml
from .twin.study import Study

_MOST_LINES = 24


def run_and_report(
    scenario: str,
    seed: int,
    settings: list[str],
    outputs: list[Path],
    is_streamed: bool,
    as_json: bool,
) -> bool:
    """Return whether the run reached its end and met its expectations."""
    suffixes = TABLE_SUFFIXES if is_streamed else (*TABLE_SUFFIXES, ".html")
    for path in outputs:  # before the run, which may be long
        check_output(path, suffixes)
    study, tally, failure = Study(scenario, dict(map(parse_setting, settings))), Tally(), None
    check_before_run(study, study.draw(seed))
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
                for part in simulate_in_parts(study, seed):
                    recording = take(part)
                    progress(part.duration_s / part.scenario.duration_s)
            else:
                recording = take(simulate(study, seed, progress=progress))
        except DivergenceError as error:
            recording, failure = (
                take(error.recording),
                f"{error}; what was recorded until then is kept",
            )
    summary = summarise(recording, tally, stored_paths(study, seed))
    for path in pages:
        from .report import write_report

        write_report(recording, path, failure, summary)
    summary |= {"error": failure, "files": list(map(str, outputs))}
    summary["passed"] &= failure is None
    print(json.dumps(summary, indent=1) if as_json else _as_text(summary))
    if failure:
        print(f"error: {failure}", file=sys.stderr)
    return bool(summary["passed"])


def check_output(path: Path, suffixes: Sequence[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"--out {path}: the name must end in {', '.join(suffixes)}")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"--out {path}: needs a file name in a folder that exists")


def parse_setting(setting: str) -> tuple[str, Any]:
    key, equals, value = setting.partition("=")
    if not equals:
        raise InputError(f"--set {setting}: write it as key=value, such as duration_s=2")
    return key.strip(), parse_yaml(value.encode(errors="replace"), f"--set {key}")


@contextmanager
def progress_bar(title: str = "Simulating") -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal, once a run proves long enough to need one."""
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True)
    task = bar.add_task(title, total=1)

    def show(share: float) -> None:
        bar.update(task, completed=share)
        if share < 1 and sys.stderr.isatty():
            bar.start()

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()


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
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def aligned(rows: list[Any], numbers: bool) -> list[str]:
    shown, hidden = rows[: _MOST_LINES + 1], len(rows) - _MOST_LINES - 1
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    lines = [
        "  ".join(
            cell.rjust(width) if k and numbers else cell.ljust(width)
            for k, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in shown
    ]
    return lines + [f"... and {hidden} more; --json lists all"] * (hidden > 0)
