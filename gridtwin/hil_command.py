"""`gridtwin hil`: print the map, run or replay a role, and say what happened."""

import json
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from .hil import open_hil, replay_hil
from .run_command import progress_bar
from .twin.hil.health import DROPS
from .twin.hil.link import MapRow
from .twin.hil.linked import LinkedRun
from .twin.hil.roles import build_run
from .twin.hil.run import Run
from .twin.study import Study

_SAME_OUTPUT = 1e-6


def print_map(study: Study, seed: int, as_json: bool) -> None:
    run = build_run(study, seed)
    print(json.dumps(run.map_rows(), indent=1) if as_json else _map_text(run))


def run_and_report(
    study: Study, seed: int, seconds: float | None, arm: bool, record: Path | None, as_json: bool
) -> bool:
    """Return whether it ended as planned. Its course goes to stderr, its summary to stdout."""
    with open_hil(study, seed, arm=arm, record=record) as run, stopped_by_signals(run):
        assert run.journal
        seconds = seconds or run.feed.scenario.duration_s
        _tell(f"{_map_text(run)}\n\nRecording in {run.journal.path}")
        for end in run.ends:
            _tell(f"Ready: {end.label}" + f" on {end.address}" * bool(end.address))
        with progress_bar("Running") as progress:
            run.watch(_narrator(progress, seconds), every_s=0.1)
            run.run(seconds)
    return _report(run, {"record": str(run.journal.path)}, as_json)


def replay_and_report(study: Study, record: Path, out: Path | None, as_json: bool) -> bool:
    run = replay_hil(study, record, out=out)
    if run.replay_error > _SAME_OUTPUT:
        run.failure = (
            f"the twin's output differs from the record's by up to {run.replay_error:.3g}; "
            "the scenario or gridtwin has changed since"
        )
    for finding in run.findings:
        _tell(_line(finding))
    more = {"replay_error": run.replay_error, "files": [str(out)] * bool(out)}
    return _report(run, more, as_json)


@contextmanager
def stopped_by_signals(run: Run) -> Iterator[None]:
    """Let Ctrl-C and `kill` end a run between two ticks, so that it closes safe."""
    numbers = (signal.SIGINT, signal.SIGTERM)
    usual = [signal.signal(number, lambda *_: run.stop()) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, usual, strict=True):
            signal.signal(number, handler)


def _narrator(progress: Callable[[float], None], seconds: float) -> Callable[[Run], None]:
    told = 0

    def narrate(run: Run) -> None:
        nonlocal told
        news = list(islice(reversed(run.findings), run.finding_count - told))
        told = run.finding_count
        for finding in reversed(news):
            _tell(_line(finding))
        progress(run.elapsed_s / seconds)

    return narrate


def _tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _line(finding: dict[str, Any]) -> str:
    return f"{finding['t_s']:10.4f} s  {finding['text']}"


def _report(run: LinkedRun, more: dict[str, Any], as_json: bool) -> bool:
    summary = run.summary() | more
    print(
        json.dumps(summary | {"findings": list(run.findings)}, indent=1)
        if as_json
        else _text(summary)
    )
    if run.failure:
        _tell(f"error: {run.failure}")
    return not run.failure


def _text(summary: dict[str, Any]) -> str:
    health, pacing = summary["health"], summary["pacing"]
    lines = [
        f"{summary['role']}: {summary['elapsed_s']:g} s; {health['sent']} packets sent, "
        f"{health['received']} received, {health['lost']} lost"
    ]
    if dropped := ", ".join(f"{health[kind]} {kind}" for kind in DROPS if health[kind]):
        lines += [f"Dropped: {dropped}", *filter(None, [summary["last_drop"]])]
    counts = {
        "Packets with a command out of range": health["limited"],
        "Gaps after which observers started anew": health["gaps"],
        "Silences": health["silences"],
        "Stretches that observers were too slow for": summary["skipped_deliveries"],
    }
    lines += [f"{name}: {count}" for name, count in counts.items() if count]
    if pacing:
        lines.append(
            f"Missed {pacing['missed']} of {pacing['ticks']} deadlines. Lateness: "
            + ", ".join(
                f"{key} {1e6 * pacing[f'{key}_lateness_s']:.0f} us"
                for key in ("median", "p99", "worst")
            )
        )
    files = summary.get("files", [summary.get("record")])
    return "\n".join(lines + [f"Wrote {name}" for name in files])


def _map_text(run: LinkedRun) -> str:
    settings = run.settings
    clock = "paced" if run.pacer else "in lock-step" if settings.lockstep else "on the peer's clock"
    parts = [f"{settings.role} at {run.signals.rate_hz:g} Hz, {clock}"]
    titles = {"send": "Sent", "receive": "Received", "c37118": "Synchrophasors"}
    parts += [f"{titles[key]}:\n{_table(rows)}" for key, rows in run.map_rows().items() if rows]
    if run.signals.received:
        then = "stops" if settings.on_silence == "stop" or settings.role == "remote" else "goes on"
        silence = f"After {run.signals.watchdog_s:g} s of silence {run.safe_state}"
        parts.append(f"{silence}, and the run {then}.")
    return "\n\n".join(parts)


def _table(rows: list[MapRow]) -> str:
    keys = list(dict.fromkeys(key for row in reversed(rows) for key in row))
    cells = [keys, *([_cell(row.get(key, "")) for key in keys] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _cell(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
