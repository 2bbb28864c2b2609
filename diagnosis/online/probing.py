"""Probing a running twin over its command link.

`Prober` sends the nudges. `answers` reads them back from a recording's events and received signals,
so a recording gives the verdicts that its run did.
"""

import copy
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol, Self

import numpy as np

from ...twin.components.scenario import Scenario
from ...twin.core.signals import RECEIVED
from ...twin.simulation.binding import ScenarioInstance
from ...twin.simulation.recording.recording import Recording
from ..data.channels import sensor_of
from .looks import SAME_TIME_S
from .probe_answer import Answer, Sent, answer
from .probe_plan import STEP_S, STEPS, WAIT_S, Planner, Round
from .sliding_window import SlidingWindow

_RESENDS = 10
_SIGNS = {"up": 1.0, "down": -1.0}
_STEP, _END, _UNHEARD, _AGAIN = "step {} {}", "end", "end, unheard", "sent again"


class Commanded(Protocol):
    """A plant that takes set-points over its command link, as a `Twin` does."""

    @property
    def time_s(self) -> float: ...

    @property
    def instance(self) -> ScenarioInstance: ...

    def recording(self) -> Recording: ...

    def command(self, set_points: Mapping[str, float], cause: str | None = None) -> None: ...

    def set_point(self, name: str) -> float: ...


def planner_for(instance: ScenarioInstance, window: SlidingWindow) -> Planner:
    rows = metered_rows(instance.scenario, window)
    return Planner(instance, window.name, rows, window.observer.settings.probe_pu)


def metered_rows(scenario: Scenario, window: SlidingWindow) -> list[int]:
    """Return those of an observer's sensors that give the currents."""
    return [k for k in window.sensor_rows if "ia_a" in scenario.channels_of(scenario.sensors[k])]


def as_sent(
    scenario: Scenario, window: SlidingWindow, inverters: Sequence[str], signs: Any, times_s: Any
) -> Sent:
    ratings_va = np.array(
        [scenario.inverters[scenario.inverter_row(x)].rating_va for x in inverters]
    )
    sizes_va = window.observer.settings.probe_pu * ratings_va
    return Sent(inverters, np.asarray(signs), np.asarray(times_s), sizes_va)


class Prober:
    """Probes for one observer, whenever it names an open switch that no probe has borne out."""

    def __init__(self, plant: Commanded, window: SlidingWindow) -> None:
        self._planner = planner_for(plant.instance, window)
        self._cause = f"probe by {window.name}, "
        self._round: Round | None = None
        self._step, self._due_s, self._resends, self._is_heard = 0, 0.0, 0, False
        self._sent: dict[str, list[float]] = {}  # each set-point's own value, and those since

    @property
    def is_busy(self) -> bool:
        return bool(self._round or self._sent)

    def copied(self) -> Self:
        prober = copy.copy(self)
        prober._planner, prober._sent = copy.copy(self._planner), copy.deepcopy(self._sent)
        return prober

    def act(self, plant: Commanded, window: SlidingWindow) -> bool:
        """Send what is due, and say whether that ended a round."""
        if plant.time_s < self._due_s - SAME_TIME_S:
            return False
        if self._round:
            return self._take_step(plant, self._round)
        self._make_sure(plant)
        if not self._sent and (suspects := window.suspects()):
            self._round = self._planner.plan(suspects, plant.recording())
            self._step, self._resends, self._is_heard = 0, 0, False
            self._due_s = plant.time_s + WAIT_S
        return False

    def _take_step(self, plant: Commanded, own: Round) -> bool:
        step, wanted = self._step, defaultdict[str, dict[str, float]](dict)
        for name, offsets in own.offsets.items():
            if (now := plant.set_point(name)) not in self._sent.get(name, ()):  # someone else's
                self._sent[name] = [now]
            self._is_heard |= now != self._sent[name][0]
            self._sent[name].append(self._sent[name][0] + (offsets[step] if step < STEPS else 0))
            wanted[sensor_of(name)][name] = float(self._sent[name][-1])
        for k, inverter in enumerate(own.inverters):
            if step < STEPS:
                what = _STEP.format(step + 1, "up" if own.signs[step, k] > 0 else "down")
            else:
                what = _END if self._is_heard else _UNHEARD
            plant.command(wanted[inverter], self._cause + what)
        self._step, self._due_s = step + 1, max(self._due_s, plant.time_s - STEP_S / 2) + STEP_S
        self._round = own if step < STEPS else None
        return not self._round

    def _make_sure(self, plant: Commanded) -> None:
        """The link may have lost a command that put a set-point back."""
        for name, (own, *since) in list(self._sent.items()):
            now = plant.set_point(name)
            if now != own and now in since and self._resends < _RESENDS:
                plant.command({name: own}, self._cause + _AGAIN)
                self._due_s = plant.time_s + 2 * STEP_S
            else:
                del self._sent[name]
        self._resends += bool(self._sent)


def rounds_in(run: Recording, window: SlidingWindow) -> Iterator[tuple[float, Sent]]:
    """Yield the end of each round that reached the plant, and what was sent in it."""
    cause = f"probe by {window.name}, "
    pattern = re.compile(re.escape(cause) + _STEP.format(r"(\d+)", "(up|down)"))
    signs: dict[str, dict[int, float]] = defaultdict(dict)
    times_s: dict[int, float] = {}
    events: Sequence[Any] = run.events
    for event in (x for x in events if getattr(x, "cause", None)):
        if found := pattern.fullmatch(event.cause):
            signs[event.inverter][int(found[1])] = _SIGNS[found[2]]
            times_s[int(found[1])] = event.at_s
        elif event.cause == cause + _END and len(times_s) == STEPS:
            delay_s = run.scenario.commands.delay_s if run.scenario.commands else 0.0
            table = np.transpose([list(x.values()) for x in signs.values()])
            reached_s = np.array([*times_s.values(), event.at_s - delay_s]) + delay_s
            yield event.at_s, as_sent(run.scenario, window, list(signs), table, reached_s)
        if event.cause.startswith(cause + _END):
            signs.clear()
            times_s.clear()


def answers(run: Recording, window: SlidingWindow) -> Iterator[tuple[float, Answer]]:
    """Yield the end and the answer of each round that an observer has yet to hear of."""
    for end_s, sent in rounds_in(run, window):
        if end_s > window.probed_until_s:
            rows = metered_rows(run.scenario, window)
            streams = [(run.times(run.sensors[k]), run.samples[k][RECEIVED]) for k in rows]
            yield end_s, answer(sent, streams, run.network.f_hz)
