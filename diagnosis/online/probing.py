"""Asking the plant: nudge each suspect's power in turn, and see whom the fault's trace follows.

`Prober` sends the nudges. `answers` reads them back from a recording's events and received signals,
so a recording gives the verdicts that its run did.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...twin.components.scenario import Scenario
from ...twin.core.arrays import Floats
from ...twin.core.signals import CHANNELS
from ...twin.simulation.recording.recording import Recording
from .sliding_window import SAME_TIME_S, SlidingWindow

HOLD_S = 0.2  # of each nudge, up and then down
_WAIT_S = 0.2  # before the first, while the inverter recovers from the fault
_SETTLING_S = (0.15, 0.5)  # time constants of what is left of that
_LAGS_S = (0.01, 0.06, 0.12, 0.25)  # with which an inverter may follow
_CLEAR_LEAD = 12.0  # of the best fit over the next, in the noise's variance
_LEAST_CHANGE = 0.005  # of the trace
_MOST_ROUNDS = 3  # in a run, so that a plant is not nudged for ever
_RESENDS = 10
_CAUSE = "probe by {}, suspect {} of {}"
_AXES = np.exp(2j * np.pi / 3 * np.arange(3))


class Commanded(Protocol):
    """A plant that takes set-points over its command link, as a `Twin` does."""

    @property
    def time_s(self) -> float: ...

    @property
    def scenario(self) -> Scenario: ...

    def command(self, set_points: Mapping[str, float], cause: str | None = None) -> None: ...

    def set_point(self, name: str) -> float: ...


class _Nudge(NamedTuple):
    inverter: str
    sign: int  # zero puts the set-point back
    cause: str


class Prober:
    """Probes for one observer, whenever it is left with an open switch in a set of inverters."""

    def __init__(self, name: str, size_pu: float) -> None:
        self._name, self._size_pu = name, size_pu
        self._left: list[_Nudge] = []
        self._rounds, self._due_s = 0, 0.0
        self._base_w: dict[str, float] = {}  # of those that may still be off it
        self._sent_w: dict[str, list[float]] = {}
        self._resends = 0

    def act(self, plant: Commanded, window: SlidingWindow) -> bool:
        """Send what is due, and say whether that ended a round."""
        if plant.time_s < self._due_s - SAME_TIME_S:
            return False
        if not self._left:
            self._make_sure(plant)
        if not (self._left or self._base_w) and self._rounds < _MOST_ROUNDS:
            self._plan(plant.scenario, window)
            self._due_s = plant.time_s + _WAIT_S * bool(self._left)
        was_probing = bool(self._left)
        while self._left and plant.time_s >= self._due_s - SAME_TIME_S:
            self._send(plant, nudge := self._left.pop(0))
            self._due_s = plant.time_s + HOLD_S * (bool(nudge.sign) or not self._left)
        return was_probing and not self._left

    def _plan(self, scenario: Scenario, window: SlidingWindow) -> None:
        verdict, able = (
            window.verdict(),
            {x.name for x in scenario.inverters if not x.law.is_open_loop},
        )
        suspects = verdict.places
        # Forged data could answer for the plant.
        if (
            verdict.switches
            and len(suspects) > 1
            and able >= {*suspects}
            and not verdict.under_attack
        ):
            self._rounds, self._resends = self._rounds + 1, 0
            self._left = [
                _Nudge(name, sign, _CAUSE.format(self._name, k, len(suspects)))
                for k, name in enumerate(suspects, 1)
                for sign in (1, -1, 0)
            ]

    def _send(self, plant: Commanded, nudge: _Nudge) -> None:
        name, key = nudge.inverter, f"{nudge.inverter}.p_w"
        if (now_w := plant.set_point(key)) not in self._sent_w.get(name, ()):  # someone else's
            self._base_w[name], self._sent_w[name] = now_w, [now_w]
        rating_va = plant.scenario.inverters[plant.scenario.inverter_row(name)].rating_va
        self._sent_w[name].append(self._base_w[name] + nudge.sign * self._size_pu * rating_va)
        plant.command({key: self._sent_w[name][-1]}, nudge.cause)

    def _make_sure(self, plant: Commanded) -> None:
        """The link may have lost a command that put a set-point back."""
        for name, base_w in list(self._base_w.items()):
            now_w = plant.set_point(f"{name}.p_w")
            if now_w != base_w and now_w in self._sent_w[name] and self._resends < _RESENDS:
                self._send(plant, _Nudge(name, 0, f"probe by {self._name}, sent again"))
                self._due_s = plant.time_s + HOLD_S
            else:
                del self._base_w[name], self._sent_w[name]
        self._resends += bool(self._base_w)


def answers(run: Recording, window: SlidingWindow, after_s: float) -> Iterator[tuple[float, str]]:
    """Yield the end of each round after a time, and the inverter that stood out or ""."""
    pattern = re.compile(_CAUSE.format(re.escape(window.name), r"(\d+)", r"(\d+)"))
    events: list[Any] = []
    for event in run.events:
        if found := pattern.fullmatch(getattr(event, "cause", None) or ""):
            events.append(event)
            if len(events) == 3 * int(found[2]):
                if event.at_s > after_s:
                    yield event.at_s, _followed(run, window.sensors, events)
                events = []


def _followed(run: Recording, sensors: Sequence[str], events: Sequence[Any]) -> str:
    """Fit the trace by a drift and one suspect's nudges, and see whose fit leaves clearly least."""
    times_s = np.array([event.at_s for event in events]).reshape(-1, 3)
    metered = (name for name in sensors if f"{name}.ia_a" in run.signals)
    t_s = np.arange(times_s[0, 0], times_s[-1, -1], 1 / run.network.f_hz)[:-1]
    trace = np.hstack([_trace(run, sensor, t_s) for sensor in metered])
    if not np.isfinite(trace).all():
        return ""
    ages_s = t_s - t_s[0] + 0.5 / run.network.f_hz
    drift = [ages_s**0, ages_s, *(np.exp(-ages_s / x) for x in _SETTLING_S)]

    def misfit(*responses: Floats) -> float:
        parts = np.column_stack([*drift, *responses])
        return float(np.square(np.abs(trace - parts @ np.linalg.lstsq(parts, trace)[0])).sum())

    left = [
        min(misfit((1 - np.exp(-since_s.clip(0) / x)) @ [1, -2, 1]) for x in _LAGS_S)
        for since_s in ages_s[:, None] - (times_s - t_s[0])[:, None]
    ]
    (least, second), unexplained = sorted(left)[:2], misfit()
    noise = least / (2 * trace.size)
    is_clear = second - least > max(_CLEAR_LEAD * noise, 0.4 * (unexplained - least))
    is_felt = unexplained - least > _LEAST_CHANGE**2 * np.square(np.abs(trace)).sum()
    return str(events[3 * left.index(least)].inverter) if is_clear and is_felt else ""


def _trace(run: Recording, sensor: str, starts_s: Floats) -> Any:
    """Return each cycle's offset and second harmonics of current, which a lost half-wave gives."""
    t_s = run.times(sensor)
    at = np.searchsorted(t_s, starts_s)[:, None] + np.arange(int(1 / t_s[1] / run.network.f_hz))
    waves = np.array([run.read(f"{sensor}.{channel}")[at] for channel in CHANNELS[:6]])
    if not np.isfinite(waves).all():
        return np.full((len(at), 3), np.nan)
    v, i = np.einsum("p,kpcs->kcs", _AXES, waves.reshape(2, 3, *at.shape))
    angle = np.polynomial.Polynomial.fit(at.ravel(), np.unwrap(np.angle(v).ravel()), 5)(at)
    fit = np.linalg.pinv(np.exp(1j * angle[..., None] * np.array([0, 2, -2, 1, -1])))[:, :3]
    return (fit @ i[..., None])[..., 0] / run.full_scale_of(f"{sensor}.ia_a")
