"""`gridtwin hil`: print the map, run or replay a role, and say what happened."""

import json
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...analysis.expectations import check_before_run
from ...hil import Judgement, judge_hil, open_hil
from ...twin.core.file_kinds import RECORDINGS
from ...twin.core.guard import reading
from ...twin.core.outputs import check_output
from ...twin.hil.health import DROPS
from ...twin.hil.roles.building import build_run
from ...twin.hil.roles.linked import LinkedRun
from ...twin.hil.run import LiveRun
from ...twin.hil.subscribers import Finding
from ...twin.hil.transports.link import MapRow
from ...twin.scenario.files import note_stored
from ...twin.simulation.template import ScenarioTemplate

_STATUS_WIDTH = 50


def print_map(template: ScenarioTemplate, seed: int, as_json: bool) -> None:
    run = build_run(template, seed)
    print(json.dumps(run.map_rows(), indent=1) if as_json else _map_text(run))


def run_and_report(
    template: ScenarioTemplate,
    seed: int,
    seconds: float | None,
    arm: bool,
    record: Path | None,
    as_json: bool,
) -> bool:
    """Return whether it ended as expected. Its course goes to stderr, its summary to stdout."""
    scenario = (draw := template.draw(seed)).scenario
    if any(expected.verdict for expected in scenario.expect):
        check_before_run(template, draw)
    seconds = seconds or scenario.duration_s
    with (
        ThreadPoolExecutor(1) as writer,
        open_hil(template, seed, arm=arm, record=record) as run,
        stopped_by_signals(run),
    ):
        assert run.journal
        _tell(f"{_map_text(run)}\n\nRecording in {run.journal.path}")
        announce(run)
        run.watch(_narrator(writer, seconds), every_s=0.1)
        run.run(seconds)
    judgement = None
    if scenario.expect:
        _show_status("Judging the record")
        judgement = judge_hil(template, run.journal.path)
    _show_status("")
    return _report(run, judgement, {"record": str(run.journal.path)}, as_json)


def replay_and_report(
    template: ScenarioTemplate, record: Path, out: Path | None, as_json: bool
) -> bool:
    reading([record])
    note_stored(template.document)
    if out:
        check_output(out, RECORDINGS)
    judgement = judge_hil(template, record, out=out)
    run = judgement.replay
    for finding in run.findings:
        _tell(_line(finding))
    more = {"replay_error": run.replay_error, "files": [str(out)] * bool(out)}
    return _report(run, judgement, more, as_json)


def announce(run: LinkedRun) -> None:
    for end in run.ends:
        _tell(f"Ready: {end.label}" + f" on {end.address}" * bool(end.address))


@contextmanager
def stopped_by_signals(run: LiveRun) -> Iterator[None]:
    """Let Ctrl-C and `kill` end a run between two ticks, so that it closes safe.

    A second Ctrl-C also gives up waiting for observers.
    """

    def stop(number: int, _: object) -> None:
        if run.is_stopped and number == signal.SIGINT:
            raise KeyboardInterrupt
        run.stop()

    numbers = (signal.SIGINT, signal.SIGTERM)
    usual = [signal.signal(number, stop) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, usual, strict=True):
            signal.signal(number, handler)


def _narrator(writer: Executor, seconds: float) -> Callable[[LiveRun], None]:
    """Another thread writes, or a terminal or pipe that stalls would stop the plant."""
    told, shown = 0, ""

    def narrate(run: LiveRun) -> None:
        nonlocal told, shown
        news, told = run.findings_after(told), run.finding_count
        status = f"{run.elapsed_s:.0f} of {seconds:g} s" if run.elapsed_s else "Waiting"
        for finding in news:
            writer.submit(_tell, _line(finding))
        if news or status != shown:
            writer.submit(_show_status, shown := status)

    return narrate


def _show_status(text: str) -> None:
    """No progress bar, since drawing one would make the run miss deadlines."""
    if sys.stderr.isatty():
        print(text.ljust(_STATUS_WIDTH), end="\r", file=sys.stderr, flush=True)


def _tell(text: str) -> None:
    _show_status("")
    print(text, file=sys.stderr, flush=True)


def _line(finding: Finding) -> str:
    return f"{finding['t_s']:10.4f} s  {finding['text']}"


def _report(
    run: LinkedRun, judgement: Judgement | None, more: dict[str, Any], as_json: bool
) -> bool:
    outcomes, left_out = (judgement.outcomes, judgement.left_out) if judgement else ([], [])
    summary = run.summary() | more
    summary |= {
        "expectations": [{"passed": bool(x.passed), "text": str(x)} for x in outcomes],
        "not_judged": left_out,
        "passed": not run.failure and (not judgement or judgement.passed),
    }
    summary["error"] = error = run.failure or (judgement and judgement.replay.failure)
    print(
        json.dumps(summary | {"findings": list(run.findings)}, indent=1)
        if as_json
        else _text(summary)
    )
    if error:
        _tell(f"error: {error}")
    return bool(summary["passed"])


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
    if pacing and (pacing["awaited"] or pacing["given_up"]):
        lines.append(
            f"Waited for {pacing['awaited']} late answers, and gave up {pacing['given_up']} times. "
            f"The greatest lag behind the clock was {1e3 * pacing['greatest_lag_s']:.3g} ms."
        )
    lines += [
        f"{'passed' if x['passed'] else 'FAILED'}: {x['text']}" for x in summary["expectations"]
    ]
    lines += [f"not judged: {text}" for text in summary["not_judged"]]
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
