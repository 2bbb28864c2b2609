"""The operator's view of a run: the estimator for the breakers' present state, and the alarms."""

import math
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..components.base.actions import Event
from ..components.scenario import Scenario
from ..components.sensor.settings import spots_of
from ..core.arrays import Array
from ..core.signals import COLUMNS
from ..network.network import Element, Network
from ..scenario.monitoring import Monitor
from .estimator import TESTS, Estimator
from .model import MeasurementModel

Topology = frozenset[tuple[Element, bool]]

ALARM_KINDS = (*TESTS, "range", "rate", "frequency")
_CHECKED = ("v_v", "f_hz")
_CHECKED_COLUMNS = [[COLUMNS[channel]] for channel in _CHECKED]
_VALUES_AT_ONCE = 1_000_000
_NOISE_MARGIN = 6.0  # deviations of a difference that are not yet a change


class Alarm(NamedTuple):
    """One alarm in the control room."""

    at_s: float
    kind: str
    detail: str


class Operator:
    """Knows the network, the sensors' ratings and the breakers' states, but no true signal."""

    def __init__(self, scenario: Scenario, network: Network, full_scale: Array) -> None:
        self.scenario, self.network, self._full_scale = scenario, network, full_scale
        self.settings = scenario.monitor or Monitor()
        self._spots = spots_of(scenario, network)
        self._models: dict[Topology, MeasurementModel] = {}
        self._estimators: dict[tuple[Topology, bool], Estimator] = {}
        self._limits: dict[MeasurementModel, tuple[Array, ...]] = {}
        # Looks in a row for each kind. A jump is over after one, so it needs no confirming.
        self.needed = np.where(np.array(ALARM_KINDS) == "rate", 1, self.settings.confirm)

    def first_look(self, start_s: float = 0.0) -> int:
        """Return the number of the first look that has a whole cycle of samples behind it."""
        return math.ceil((start_s + 1 / self.network.f_hz) * self.settings.rate_hz - 1e-9)

    def topology(self, events: Iterable[Event], time_s: float) -> Topology:
        states = {}
        for event in sorted((e for e in events if e.at_s < time_s), key=lambda event: event.at_s):
            if time_s <= (event.end_s or np.inf) and (switching := event.switching(self.network)):
                states[switching[0]] = switching[1]
        return frozenset(states.items())

    def estimator(self, topology: Topology, is_averaged: bool = False) -> Estimator:
        """Return the estimator for single samples, or for their means over a cycle."""
        if topology not in self._models:
            absent = frozenset(element for element, is_closed in topology if not is_closed)
            network = self.network.switched(dict(topology))
            self._models[topology] = MeasurementModel(network, self.scenario, self._spots, absent)
        if (key := (topology, is_averaged)) not in self._estimators:
            f_hz = self.network.f_hz if is_averaged else math.inf
            model = self._models[topology]
            self._estimators[key] = Estimator(model, self.scenario, self._full_scale, f_hz)
        return self._estimators[key]

    def findings(self, estimator: Estimator, now: Array, before: Array) -> Array:
        """Return what is raised, over (look, kind). Samples are over (look, sensor, column)."""
        z = now[:, *estimator.places] @ estimator.combination.T
        plain = self._plain(estimator.model, now, before)
        found = [x.reshape(len(now), -1).any(axis=1) for x in plain]
        return np.column_stack([estimator.solve(z).raised, *found])

    def _plain(
        self, model: MeasurementModel, now: Array, before: Array
    ) -> tuple[Array, Array, Array]:
        """Return what is out of range and what jumps, over (look, channel, sensor), and which
        sensor reads a higher frequency than which other."""
        if model not in self._limits:
            self._limits[model] = self._plain_limits(model)
        centre, band, jump, spread = self._limits[model]
        value, old = (x[:, model.sensors, _CHECKED_COLUMNS] for x in (now, before))
        apart = value[:, 1, :, None] - value[:, 1, None, :]
        # A dead bus has no frequency, which is out of any range.
        return ~(np.abs(value - centre) <= band), np.abs(value - old) > jump, apart > spread

    def _plain_limits(self, model: MeasurementModel) -> tuple[Array, ...]:
        limits, rows = self.settings, model.sensors
        noise = _NOISE_MARGIN * np.array([self.scenario.sensors[k].noise_pu for k in rows])
        margin = noise * self._full_scale[rows, _CHECKED_COLUMNS]
        volts, islands = model.nominal_v[model.sensor_nodes], model.islands[model.sensor_nodes]
        unit = np.stack([volts, np.ones_like(volts)])
        slope = unit * [[limits.v_pu_per_s], [limits.f_hz_per_s]]
        spread = limits.f_spread_hz + margin[1, :, None] + margin[1]
        return (
            unit * [[1], [self.network.f_hz]],
            unit * [[limits.v_band_pu], [limits.f_band_hz]],
            slope / limits.rate_hz + margin,
            np.where(islands[:, None] == islands, spread, np.inf),
        )

    def _detail(self, kind: str, estimator: Estimator, now: Array, before: Array) -> str:
        if kind in TESTS:
            estimate = estimator.estimate(now[estimator.places])
            freedom = estimate.degrees_of_freedom
            return {
                "chi_squared": f"{estimate.chi_squared:.4g} for {freedom} degrees of freedom",
                "residual": f"{estimate.largest_residual:.3g} at {estimate.suspect}",
                "unobservable": f"bus {', '.join(map(str, estimate.unobservable[:8]))}",
            }[kind]
        rows, sensors = estimator.model.sensors, self.scenario.sensors
        found = self._plain(estimator.model, now[None], before[None])
        first, second = np.argwhere(found[ALARM_KINDS.index(kind) - len(TESTS)][0])[0]
        if kind == "frequency":
            high, low = rows[first], rows[second]
            apart = now[high, COLUMNS["f_hz"]] - now[low, COLUMNS["f_hz"]]
            return f"{sensors[high].name} reads {apart:.3g} Hz above {sensors[low].name}"
        row, channel = rows[second], _CHECKED[first]
        return f"{sensors[row].name}.{channel} is {now[row, COLUMNS[channel]]:.6g}"

    def alarms(self, events: Sequence[Event], times: Array, samples: Array) -> list[Alarm]:
        """Return each alarm when it is confirmed. Cycle means are over (look, sensor, column)."""
        earlier = np.concatenate([samples[:1], samples[:-1]])
        streaks, raised, first = np.zeros(len(ALARM_KINDS), int), [], 0
        while first < len(times):
            estimator = self.estimator(self.topology(events, times[first]), is_averaged=True)
            end = int(np.searchsorted(times, next_change_s(events, times[first]), "right"))
            looks = slice(first, first := min(end, first + looks_at_once(estimator)))
            found = self.findings(estimator, samples[looks], earlier[looks])
            for k, flags in enumerate(found, looks.start):
                streaks = (streaks + 1) * flags
                for kind in compress(ALARM_KINDS, streaks == self.needed):
                    detail = self._detail(kind, estimator, samples[k], earlier[k])
                    raised.append(Alarm(float(times[k]), kind, detail))
        return raised


def next_change_s(events: Iterable[Event], time_s: float) -> float:
    """Return the last time at which the topology is still as at `time_s`."""
    times = (t for event in events for t in (event.at_s, event.end_s))
    return min((t for t in times if t is not None and t >= time_s), default=np.inf)


def looks_at_once(estimator: Estimator) -> int:
    model = estimator.model  # each pair of sensors' frequencies is compared
    return 1 + _VALUES_AT_ONCE // (1 + len(model.sensors) ** 2 + len(model.flat))
