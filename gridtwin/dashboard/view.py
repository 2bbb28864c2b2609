"""The run as the page shows it, kept in the server's process."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..analysis.summary import described_action
from ..diagnosis.data.classes import parse_class
from ..report.diagram import lay_out
from ..report.page import templates
from ..twin.components.base.actions import Event
from ..twin.components.switchgear import Breaker
from ..twin.core.signals import COLUMNS
from ..twin.hil.subscribers import Finding
from ..twin.scenario.fields import Timed
from ..twin.simulation.recording.recording import Recording
from .history import TREND_S, WAVE_CYCLES, History
from .menu import menu
from .tap import Actions, Glance

_SPEEDS = (0.01, 0.1, 0.5, 1, 2, 5, 10)
_LOG_LINES = 40
_LONGEST_TEXT = 300
_SPEED_OVER_GLANCES = 40
_DRAWING = "{% from 'one_line.html.jinja' import drawing %}{{ drawing(diagram) }}"


class View:
    """What the dashboard's page shows of a run, kept up to date as its samples arrive."""

    def __init__(self, start: Recording, orders: Sequence[str], has_plant: bool) -> None:
        self._start, self._orders, self._has_plant = start, orders, has_plant
        scenario, f_hz = start.scenario, start.network.f_hz
        self.histories = {s.name: History(scenario.rate_of(s), f_hz) for s in scenario.sensors}
        self._drawing = templates.from_string(_DRAWING)
        self._clock: deque[tuple[float, float]] = deque(maxlen=_SPEED_OVER_GLANCES)
        self._findings: deque[Finding] = deque(maxlen=_LOG_LINES)
        self._verdicts: dict[str, dict[str, Any]] = {}
        self._seen: object = None
        self._marked: object = None
        self._actions: Actions = (), ()
        self._status: dict[str, Any] = {}
        # What seldom changes has a number, and is sent only to a page that lacks it.
        self._rare: dict[str, Any] = {"number": 0}

    def page(self) -> str:
        start, scenario = self._start, self._start.scenario
        sensors = {
            sensor.name: {
                channel: [COLUMNS[channel], start.full_scale_of(f"{sensor.name}.{channel}")]
                for channel in scenario.channels_of(sensor)
            }
            for sensor in scenario.sensors
        }
        about = {
            "sensors": list(sensors.items()),
            "stores": [name for name, channels in sensors.items() if "soc_pu" in channels],
            "wave_s": WAVE_CYCLES / start.network.f_hz,
            "cycle_s": 1 / start.network.f_hz,
            "trend_s": TREND_S,
            "orders": self._orders,
            "menu": menu(start, self._has_plant),
            "is_observed": bool(scenario.observers),
        }
        return templates.get_template("dashboard.html.jinja").render(
            name=start.name, description=scenario.description, speeds=_SPEEDS, about=about
        )

    def frame(self, sensor: str, after_s: float, number: object) -> dict[str, Any]:
        rare = {} if number == self._rare["number"] else {"rare": self._rare}
        newest = [history.newest for history in self.histories.values()]
        plots = self.histories[sensor].frame(after_s)
        return self._status | rare | plots | {"sensor": sensor, "newest": newest}

    def digest(self, glances: Sequence[Glance]) -> None:
        for glance in glances:
            self._status |= glance.state
            self._actions = glance.actions or self._actions
            self._clock.append((glance.wall_s, glance.time_s))
            for sensor, block in glance.blocks.items():
                self.histories[sensor].add(*block)
            for finding in glance.findings:
                self._hear(finding)
        if glances:
            (began_s, from_s), (wall_s, time_s) = self._clock[0], self._clock[-1]
            reached = (time_s - from_s) / max(wall_s - began_s, 1e-9)
            self._status |= {"time_s": time_s, "reached_speed": reached}
            self._update_rare(time_s)

    def _hear(self, finding: Finding) -> None:
        self._seen, kind = None, finding.get("kind")
        if kind != "injection":  # which is listed as the event that it became
            self._findings.append(finding)
        if kind == "verdict":
            self._verdicts[finding["observer"]] = _verdict_card(finding)
        elif kind == "shadow":
            names = ", ".join(finding["sensors"])
            self._verdicts["shadow twin"] = {
                "state": "attack" if names else "healthy",
                "title": f"Distrusts {names}" if names else "Trusts every signal",
                "detail": f"shadow twin, at {finding['t_s']:.2f} s",
            }
        elif kind == "silence" and not self._has_plant:
            self._verdicts = {
                name: {"state": "unknown", "title": "Unknown", "detail": f"{name}: no signal"}
                for name in self._verdicts
            }

    def _update_rare(self, now_s: float) -> None:
        events, attacks = (_in_force(actions, now_s) for actions in self._actions)
        begun = [
            (kind, action)
            for kind, actions in zip(("event", "attack"), self._actions, strict=True)
            for action in actions
            if action.at_s <= now_s
        ]
        if (seen := (len(begun), len(events), len(attacks))) == self._seen:
            return
        self._seen = seen
        log = [(x["t_s"], x.get("kind", ""), x["text"]) for x in self._findings]
        begun.sort(key=lambda item: item[1].at_s)
        log += [(x.at_s, kind, described_action(x)["text"]) for kind, x in begun[-_LOG_LINES:]]
        log.sort(key=lambda line: line[0])
        now = replace(self._start, events=_still_showing(events), attacks=tuple(attacks))
        if (marked := (now.events, now.attacks)) != self._marked:
            self._marked, self._diagram = marked, self._drawing.render(diagram=lay_out(now))
        self._rare = {
            "number": self._rare["number"] + 1,
            "log": [
                (t_s, kind, text[:_LONGEST_TEXT]) for t_s, kind, text in log[::-1][:_LOG_LINES]
            ],
            "verdicts": list(self._verdicts.values()),
            "attacked": sorted(now.attacked_sensors()),
            "diagram": self._diagram,
        }


def _in_force(actions: tuple[Timed, ...], now_s: float) -> list[Any]:
    return [x for x in actions if x.at_s <= now_s < (x.end_s or math.inf)]


def _still_showing(events: list[Event]) -> tuple[Event, ...]:
    """A breaker is marked only while it is open."""
    ordered = sorted(events, key=lambda event: event.at_s)
    last = {x.target: x for x in ordered if isinstance(x, Breaker)}
    others = (x for x in ordered if not isinstance(x, Breaker))
    return (*others, *(x for x in last.values() if x.state == "open"))


def _verdict_card(verdict: Finding) -> dict[str, Any]:
    title, where = verdict["state"].capitalize(), ""
    if verdict["fault"]:
        fault = parse_class(verdict["fault"])
        kind = fault.kind.replace("_", " ").capitalize().replace("Dc", "DC").replace("Pv", "PV")
        title = " ".join([kind, *fault.switches, fault.phases]).strip()
        where = " or ".join(fault.places)
    sure = verdict["reason"] or f"{min(verdict['confidence'], 0.99):.0%} sure"
    others = "".join(f", or {name}" for name in verdict["alternatives"])
    return {
        "state": verdict["state"],
        "title": title + f" at {where}" * bool(where),
        "detail": f"{verdict['observer']}, at {verdict['t_s']:.2f} s: {sure}{others}",
        "is_attacked": verdict["under_attack"],
    }
