"""The run as the page shows it, kept in the server's process."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..report.conditions import Condition, conditions_of
from ..report.diagram import diagram_of
from ..report.page import templates
from ..report.tracks import Json
from ..twin.core.signals import COLUMNS
from ..twin.simulation.recording.recording import Recording
from .actions import RunActions
from .cards import Cards
from .history import TREND_S, History
from .log import Log
from .menu import menu, remedy_for
from .plots import recent_plots, trend_plots
from .publisher import Update

_SPEEDS = (0.01, 0.1, 0.5, 1, 2, 5, 10)
_SPEED_OVER_UPDATES = 40
_MOST_ENTRIES_A_FRAME = 1000
_LISTED_AS_ACTIONS = ("injection", "ending")


class View:
    """What the dashboard's page shows of a run, kept up to date as its samples arrive."""

    def __init__(
        self, start: Recording, orders: Sequence[str], has_plant: bool, can_save: bool
    ) -> None:
        self._run, self._orders = start, [*orders, *["save"] * can_save]
        scenario, f_hz = start.scenario, start.network.f_hz
        self.histories = {s.name: History(scenario.rate_of(s), f_hz) for s in scenario.sensors}
        self.menu, self.status = menu(start, has_plant), dict[str, Any]()
        self.actions = RunActions(start.seed, (), (), (), None)
        self._clock: deque[tuple[float, float]] = deque(maxlen=_SPEED_OVER_UPDATES)
        self._log, self._cards, self._conditions = Log(), Cards(has_plant), list[Condition]()
        self._told: set[tuple[str, int, bool]] = set()  # the starts and ends that are in the log
        self._changes_s = -math.inf  # when something next starts or ends
        # What seldom changes has a number, and is sent only to a page that lacks it.
        self._rare: Json = {"number": 0}

    def page(self) -> str:
        run, scenario = self._run, self._run.scenario
        about = {
            "sensors": [
                (sensor.name, {x: COLUMNS[x] for x in scenario.channels_of(sensor)})
                for sensor in scenario.sensors
            ],
            "items": diagram_of(run),
            "orders": self._orders,
            "menu": self.menu,
            "is_observed": bool(scenario.observers),
        }
        return templates.get_template("dashboard.html.jinja").render(
            name=run.name, description=scenario.description, speeds=_SPEEDS, about=about
        )

    def frame(self, sensor: str, asked: Mapping[str, Any]) -> Json:
        """A page names its `view`, and the `number` and the count of `entries` that it has."""
        history, known = self.histories[sensor], asked.get("entries")
        known = known if isinstance(known, int) else 0
        return {
            **self.status,
            **({} if asked.get("number") == self._rare["number"] else {"rare": self._rare}),
            "sensor": sensor,
            "newest": [own.newest for own in self.histories.values()],
            "entries": self._log.entries[known : known + _MOST_ENTRIES_A_FRAME],
            "recent": recent_plots(self._run, sensor, history, asked.get("view")),
            "trend": trend_plots(self._run, sensor, history, self.status["time_s"]),
        }

    def digest(self, updates: Sequence[Update]) -> None:
        for update in updates:
            self.status |= update.state | {"time_s": update.time_s}
            self._clock.append((update.wall_s, update.time_s))
            for sensor, block in update.blocks.items():
                self.histories[sensor].add(*block)
            if actions := update.actions:
                self.actions, self._changes_s = actions, -math.inf
                self._run = replace(self._run, events=actions.events, attacks=actions.attacks)
                self._conditions = conditions_of(self._run)
            findings = [x for x in update.findings if x.get("kind") not in _LISTED_AS_ACTIONS]
            # What is ordered in a pause begins with the next step, and should show at once.
            now_s = update.time_s + 1.5 * self._run.scenario.solver_step_s
            if findings or now_s >= self._changes_s:
                for finding in findings:
                    self._log_actions(finding["t_s"])
                    self._log.add_finding(finding)
                    self._cards.hear(finding)
                self._log_actions(now_s)
                self._update_rare(now_s)
        if updates:
            (began_s, from_s), (wall_s, time_s) = self._clock[0], self._clock[-1]
            self.status["reached_speed"] = (time_s - from_s) / max(wall_s - began_s, 1e-9)

    def _log_actions(self, now_s: float) -> None:
        due = [
            (t_s, is_start, condition)
            for condition in self._conditions
            for t_s, is_start in ((condition.action.at_s, True), (condition.action.end_s, False))
            if t_s is not None and t_s <= now_s
            if (condition.kind, condition.number, is_start) not in self._told
        ]
        for t_s, is_start, condition in sorted(due, key=lambda item: item[:2]):
            self._told.add((condition.kind, condition.number, is_start))
            end_s, text = condition.action.end_s, condition.text
            if is_start:
                lasts = "" if end_s is None else f", for {end_s - t_s:.6g} s"
                self._log.add_action(t_s, condition.kind, text + lasts)
            else:
                self._log.add_action(t_s, "end", f"ended: {text}")

    def _update_rare(self, now_s: float) -> None:
        times_s = (t for x in self._conditions for t in (x.action.at_s, x.until_s or 0))
        self._changes_s = min((t_s for t_s in times_s if t_s > now_s), default=math.inf)
        begun = [condition for condition in self._conditions if condition.action.at_s <= now_s]
        self._rare = {
            "number": self._rare["number"] + 1,
            "verdicts": list(self._cards.by_name.values()),
            "spans": [x.as_data() for x in begun if (x.until_s or now_s) > now_s - TREND_S],
            "in_force": [
                condition.as_data() | {"remedy": remedy_for(condition)}
                for condition in begun
                if condition.holds_at(now_s)
            ],
        }
