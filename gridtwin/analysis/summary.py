"""What a recording shows, in a few numbers: for the terminal, for JSON and for reports."""

from pathlib import Path
from typing import Any

import numpy as np

from ..twin.core.progress import Progress
from ..twin.core.signals import CHANNELS, DC_CHANNELS
from ..twin.scenario.fields import Timed
from ..twin.simulation.recording.recording import Recording
from .expectations import Judge
from .names import Names
from .outcome import window_text

HEADLINE_CHANNELS = (".v_v", ".p_w", ".q_var", ".f_hz", ".soc_pu")
_MOST_LISTED = 6
_TIMING = {"type", "at_s", "until_s", "for_s"}


class Tally:
    """Each signal's range and what its expectations need, over the parts of one run."""

    def __init__(self) -> None:
        self.signals: dict[str, dict[str, dict[str, float]]] = {}
        self.judge = Judge()

    def add(self, part: Recording, progress: Progress | None = None) -> None:
        for name in part.signals:
            sides = self.signals.setdefault(name, {})
            for side in ("received", "truth"):
                signal = part.read(name, side == "truth")
                start, end = float(signal[0]), float(signal[-1])
                old = sides.get(side) or {"start": start, "end": end, "min": start, "max": start}
                # These pass over a dead bus's frequency, which is NaN.
                low = float(np.fmin.reduce(signal, initial=old["min"]))
                high = float(np.fmax.reduce(signal, initial=old["max"]))
                sides[side] = old | {"end": end, "min": low, "max": high}
        self.judge.add(part, progress)


def summarise(
    recording: Recording, tally: Tally | None = None, stored: dict[int, Path] | None = None
) -> dict[str, Any]:
    """Summarise a whole run, or one whose last part this is, with the tally of all its parts."""
    if tally is None:
        (tally := Tally()).add(recording)
    outcomes = tally.judge.outcomes(recording, stored or {})
    checks = [{"passed": bool(outcome.passed), "text": str(outcome)} for outcome in outcomes]
    observed = tally.judge.observed
    names = Names(recording.network)
    is_monitored = recording.scenario.monitor and not recording.start_s
    return {
        "scenario": recording.name,
        "seed": recording.seed,
        "network": recording.network.label,
        "buses": sum(bus.in_service for bus in recording.network.rows("bus")),
        "inverters": len(recording.scenario.inverters),
        "duration_s": round(recording.duration_s, 12),
        "step_s": recording.scenario.solver_step_s,
        "events": [described_action(event, names) for event in recording.events],
        "attacks": [described_action(attack, names) for attack in recording.attacks],
        "alarms": [
            {"at_s": a.at_s, "until_s": None, "type": a.kind, "text": f"{a.kind}: {a.detail}"}
            for a in (recording.alarms() if is_monitored else ())
        ],
        **(observed.as_data() if observed else {"observers": [], "verdicts": []}),
        "signals": {
            name: {
                side: {k: None if np.isnan(x) else x for k, x in values.items()}
                for side, values in sides.items()
            }
            for name, sides in tally.signals.items()
        },
        "expectations": checks,
        "passed": all(check["passed"] for check in checks),
        "notes": list(recording.notes),
    }


def headline(summary: dict[str, Any]) -> str:
    count = summary["inverters"]
    return (
        f"{summary['duration_s']:g} s on {summary['network']} ({summary['buses']} buses, "
        f"{count} inverter{'s' * (count != 1)}), seed {summary['seed']}"
    )


def timeline(summary: dict[str, Any]) -> list[tuple[str, str, str]]:
    """Return when, "event", "attack", "alarm" or "verdict", and what, in order of time."""
    items = [(kind, item) for kind in ("event", "attack", "alarm") for item in summary[f"{kind}s"]]
    items += [
        ("verdict", {"at_s": x["t_s"], "until_s": None, "text": f"{x['observer']}: {x['text']}"})
        for x in summary["verdicts"]
    ]
    return [
        (window_text(item["at_s"], item["until_s"]), kind, item["text"])
        for kind, item in sorted(items, key=lambda pair: pair[1]["at_s"])
    ]


def signal_table(summary: dict[str, Any]) -> list[list[str]]:
    """Return a header and a row for each slow signal."""
    rows = [["signal", "start", "end", "min", "max", "true min", "true max"]]
    first_dc = next((name for name in summary["signals"] if name.endswith(".vdc_v")), None)
    for name, sides in summary["signals"].items():
        is_added = name.partition(".")[2] not in (*CHANNELS, *DC_CHANNELS)  # by a plug-in
        if name.endswith(HEADLINE_CHANNELS) or name == first_dc or is_added:
            values = [sides["received"][key] for key in ("start", "end", "min", "max")]
            values += [sides["truth"][key] for key in ("min", "max")]
            digits = {"hz": 3, "v": 1, "pu": 4}.get(name.rpartition("_")[2], 0)
            rows.append([name, *("none" if x is None else f"{x:z,.{digits}f}" for x in values)])
    return rows


def described_action(action: Timed, names: Names) -> dict[str, Any]:
    """Return an event or attack as JSON values, with a line of text."""
    fields = action.model_dump(exclude_unset=True, exclude_none=True)
    details = ", ".join(_pair(key, x, names) for key, x in fields.items() if key not in _TIMING)
    state = "" if fields["type"] != "breaker" or "state" in fields else ", state open"
    text = f"{fields['type'].replace('_', ' ')}: {details}{state}".removesuffix(": ")
    return {"type": fields["type"], "at_s": action.at_s, "until_s": action.end_s, "text": text}


def _pair(key: str, value: Any, names: Names) -> str:
    return names.title_at(key, value) or f"{key} {_text(value, names)}"


def _text(value: Any, names: Names) -> str:
    if isinstance(value, list):
        listed = (_text(item, names) for item in value[:_MOST_LISTED])
        return " ".join(listed) + " ..." * (len(value) > _MOST_LISTED)
    if isinstance(value, dict):
        return f"({' '.join(_pair(key, x, names) for key, x in value.items())})"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
