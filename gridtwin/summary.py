"""What a recording shows, in a few numbers: for the terminal, for JSON and for reports."""

import math
from typing import Any

import numpy as np

from .twin.recording.recording import Recording
from .twin.scenario.fields import Timed
from .twin.scenario.schema import Expectation

_HEADLINE_CHANNELS = (".v_v", ".p_w", ".q_var", ".f_hz", ".soc_pu")
_TIMING = {"type", "at_s", "until_s", "for_s"}
_SAME_TIME_S = 1e-9


class Tally:
    """Each signal's range and each expectation's worst sample, over the parts of one run."""

    def __init__(self) -> None:
        self.signals: dict[str, dict[str, dict[str, float]]] = {}
        self.worst: dict[int, tuple[float, float, float]] = {}  # excess, value and time

    def add(self, part: Recording) -> None:
        for name in part.signals:
            sides = self.signals.setdefault(name, {})
            for side in ("received", "truth"):
                signal = part.read(name, side == "truth")
                old = sides.get(side) or dict.fromkeys(
                    ("start", "end", "min", "max"), float(signal[0])
                )
                low, high = (
                    min(old["min"], float(signal.min())),
                    max(old["max"], float(signal.max())),
                )
                sides[side] = old | {"end": float(signal[-1]), "min": low, "max": high}
        for row, expected in enumerate(part.scenario.expect):
            found = _worst_sample(part, expected)
            self.worst[row] = max(self.worst.get(row, found), found)


def summarise(recording: Recording, tally: Tally | None = None) -> dict[str, Any]:
    """Summarise a whole run, or one whose last part this is, with the tally of all its parts."""
    if tally is None:
        (tally := Tally()).add(recording)
    checks = [
        _check(recording, x, *tally.worst[k]) for k, x in enumerate(recording.scenario.expect)
    ]
    return {
        "scenario": recording.name,
        "seed": recording.seed,
        "network": recording.network.label,
        "buses": sum(bus.in_service for bus in recording.network.rows("bus")),
        "inverters": len(recording.scenario.inverters),
        "duration_s": round(recording.duration_s, 12),
        "step_s": recording.scenario.solver_step_s,
        "events": [_timed(event) for event in recording.events],
        "attacks": [_timed(attack) for attack in recording.attacks],
        "signals": tally.signals,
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
    """Return when, "event" or "attack", and what, in order of time."""
    items = [(kind, item) for kind in ("event", "attack") for item in summary[f"{kind}s"]]
    return [
        (_window(item["at_s"], item["until_s"]), kind, item["text"])
        for kind, item in sorted(items, key=lambda pair: pair[1]["at_s"])
    ]


def signal_table(summary: dict[str, Any]) -> list[list[str]]:
    """Return a header and a row for each slow signal."""
    rows = [["signal", "start", "end", "min", "max", "true min", "true max"]]
    first_dc = next((name for name in summary["signals"] if name.endswith(".vdc_v")), None)
    for name, sides in summary["signals"].items():
        if name.endswith(_HEADLINE_CHANNELS) or name == first_dc:
            values = [sides["received"][key] for key in ("start", "end", "min", "max")]
            values += [sides["truth"][key] for key in ("min", "max")]
            digits = {"hz": 3, "v": 1, "pu": 4}.get(name.rpartition("_")[2], 0)
            rows.append([name, *(f"{value:z,.{digits}f}" for value in values)])
    return rows


def _window(at_s: float, until_s: float | None) -> str:
    return f"{at_s:.6g} s" if until_s is None else f"{at_s:.6g} to {until_s:.6g} s"


def _timed(action: Timed) -> dict[str, Any]:
    fields = action.model_dump(exclude_unset=True, exclude_none=True)
    details = ", ".join(
        f"{key} {_text(value)}" for key, value in fields.items() if key not in _TIMING
    )
    state = "" if fields["type"] != "breaker" or "state" in fields else ", state open"
    text = f"{fields['type'].replace('_', ' ')}: {details}{state}".removesuffix(": ")
    return {"type": fields["type"], "at_s": action.at_s, "until_s": action.end_s, "text": text}


def _text(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(value)
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _bounds(recording: Recording, expected: Expectation) -> tuple[float, float, float]:
    until_s = recording.scenario.duration_s if expected.until_s is None else expected.until_s
    low = -math.inf if expected.min is None else expected.min
    return low, math.inf if expected.max is None else expected.max, until_s


def _worst_sample(recording: Recording, expected: Expectation) -> tuple[float, float, float]:
    t_s, values = recording.times(expected.signal), recording.read(expected.signal, expected.truth)
    low, high, until_s = _bounds(recording, expected)
    inside = (t_s >= expected.from_s - _SAME_TIME_S) & (t_s <= until_s + _SAME_TIME_S)
    excess = np.where(inside, np.maximum(low - values, values - high), -math.inf)
    worst = excess.argmax()
    return float(excess[worst]), float(values[worst]), float(t_s[worst])


def _check(
    recording: Recording, expected: Expectation, excess: float, value: float, t_s: float
) -> dict[str, Any]:
    low, high, until_s = _bounds(recording, expected)
    text = f"{'true ' * expected.truth}{expected.signal} within [{low:g}, {high:g}]"
    text += f" over {_window(expected.from_s, until_s)}"
    if excess == -math.inf:
        return {"passed": False, "text": f"{text}: no sample lies in that window"}
    if excess > 0:
        return {"passed": False, "text": f"{text}: it was {value:.6g} at {t_s:.6g} s"}
    return {"passed": True, "text": text}
