"""What a recording shows, in a few numbers: for the terminal, for JSON and for reports."""

import math
from typing import Any

import numpy as np

from .twin.recording.recording import Recording
from .twin.scenario.fields import Timed
from .twin.scenario.schema import Expectation

_HEADLINE_CHANNELS = ("v_v", "p_w", "q_var", "f_hz")
_TIMING = {"type", "at_s", "until_s", "for_s"}
_SAME_TIME_S = 1e-9


def summarise(recording: Recording) -> dict[str, Any]:
    checks = [_check(recording, expectation) for expectation in recording.scenario.expect]
    return {
        "scenario": recording.name,
        "seed": recording.seed,
        "network": recording.network.label,
        "buses": len(recording.network.tables["bus"]),
        "inverters": len(recording.scenario.inverters),
        "duration_s": round(recording.duration_s, 12),
        "step_s": recording.scenario.solver_step_s,
        "events": [_timed(event) for event in recording.events],
        "attacks": [_timed(attack) for attack in recording.attacks],
        "signals": {
            name: {
                side: _spread(recording.read(name, side == "truth"))
                for side in ("received", "truth")
            }
            for name in recording.signals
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
    """Return when, "event" or "attack", and what, in order of time."""
    items = [(kind, item) for kind in ("event", "attack") for item in summary[f"{kind}s"]]
    return [
        (_window(item["at_s"], item["until_s"]), kind, item["text"])
        for kind, item in sorted(items, key=lambda pair: pair[1]["at_s"])
    ]


def signal_table(summary: dict[str, Any]) -> list[list[str]]:
    """Return a header and a row for each slow signal."""
    rows = [["signal", "start", "end", "min", "max", "true min", "true max"]]
    for name, sides in summary["signals"].items():
        if name.endswith(_HEADLINE_CHANNELS):
            values = [sides["received"][key] for key in ("start", "end", "min", "max")]
            values += [sides["truth"][key] for key in ("min", "max")]
            digits = {"hz": 3, "v": 1}.get(name.rpartition("_")[2], 0)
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
    text = f"{fields['type'].replace('_', ' ')}: {details}{state}"
    return {"type": fields["type"], "at_s": action.at_s, "until_s": action.end_s, "text": text}


def _text(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(value)
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _spread(signal: Any) -> dict[str, float]:
    values = signal[0], signal[-1], signal.min(), signal.max()
    return dict(zip(("start", "end", "min", "max"), map(float, values), strict=True))


def _check(recording: Recording, expected: Expectation) -> dict[str, Any]:
    t_s, values = recording.times(expected.signal), recording.read(expected.signal, expected.truth)
    until_s = recording.scenario.duration_s if expected.until_s is None else expected.until_s
    inside = (t_s >= expected.from_s - _SAME_TIME_S) & (t_s <= until_s + _SAME_TIME_S)
    low = -math.inf if expected.min is None else expected.min
    high = math.inf if expected.max is None else expected.max
    text = f"{'true ' * expected.truth}{expected.signal} within [{low:g}, {high:g}]"
    text += f" over {_window(expected.from_s, until_s)}"
    if not inside.any():
        return {"passed": False, "text": f"{text}: no sample lies in that window"}
    excess = np.where(inside, np.maximum(low - values, values - high), -math.inf)
    if excess[worst := excess.argmax()] > 0:
        return {
            "passed": False,
            "text": f"{text}: it was {values[worst]:.6g} at {t_s[worst]:.6g} s",
        }
    return {"passed": True, "text": text}
