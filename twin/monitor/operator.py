"""The operator's view of a run: the estimator for the breakers' present state, and the alarms."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..grid.circuit import Array
from ..grid.network import Element, Network
from ..scenario.events import AnyEvent, Breaker, LoadStep, Trip
from ..scenario.fields import COLUMNS
from ..scenario.monitoring import Monitor
from ..scenario.schema import Scenario
from ..study import bind, resolve
from .estimator import Estimator
from .model import Model

Topology = frozenset[tuple[Element, bool]]

_NOISE_MARGIN = 6.0  # deviations of a difference that are not yet a change


class Alarm(NamedTuple):
    at_s: float
    kind: str
    detail: str


class Operator:
    """Knows the network, the sensors' ratings and the breakers' states, but no true signal."""

    def __init__(self, scenario: Scenario, network: Network, full_scale: Array) -> None:
        self.scenario, self.network, self._full_scale = scenario, network, full_scale
        self.settings = scenario.monitor or Monitor()
        self._spots = bind(0, scenario, network).spots
        self._estimators: dict[Topology, Estimator] = {}

    def topology(self, events: Iterable[AnyEvent], time_s: float) -> Topology:
        states = {}
        for event in sorted((e for e in events if e.at_s < time_s), key=lambda event: event.at_s):
            is_in_force = time_s <= (event.end_s or np.inf) and isinstance(
                event, Breaker | Trip | LoadStep
            )
            if is_in_force and (element := resolve(self.network, event)):
                states[element] = (
                    isinstance(event, LoadStep) or getattr(event, "state", "") == "closed"
                )
        return frozenset(states.items())

    def estimator(self, topology: Topology) -> Estimator:
        if topology not in self._estimators:
            absent = frozenset(element for element, is_closed in topology if not is_closed)
            model = Model(self.network.switched(dict(topology)), self.scenario, self._spots, absent)
            self._estimators[topology] = Estimator(model, self.scenario, self._full_scale)
        return self._estimators[topology]

    def findings(self, estimator: Estimator, now: Array, before: Array) -> dict[str, str]:
        """Return each kind of alarm that one look raises. Samples are over (sensor, column)."""
        places = (self.scenario.signal_position(name) for name in estimator.signals)
        estimate = estimator.estimate(np.array([now[place] for place in places]))
        freedom = estimate.degrees_of_freedom
        details = {
            "chi_squared": f"{estimate.chi_squared:.4g} for {freedom} degrees of freedom",
            "residual": f"{estimate.largest_residual:.3g} at {estimate.suspect}",
            "unobservable": f"bus {', '.join(map(str, estimate.unobservable[:8]))}",
        }
        return {kind: details[kind] for kind in estimate.alarms} | self._plain(
            estimator.model, now, before
        )

    def _plain(self, model: Model, now: Array, before: Array) -> dict[str, str]:
        limits, rows, found = self.settings, model.sensors, {}
        names = [self.scenario.sensors[k].name for k in rows]
        noise = _NOISE_MARGIN * np.array([self.scenario.sensors[k].noise_pu for k in rows])
        volts = model.nominal_v[model.sensor_nodes]
        for channel, centre, band, slope in (
            ("v_v", volts, limits.v_band_pu * volts, limits.v_pu_per_s * volts),
            ("f_hz", self.network.f_hz, limits.f_band_hz, limits.f_hz_per_s),
        ):
            value, margin = (
                now[rows, COLUMNS[channel]],
                noise * self._full_scale[rows, COLUMNS[channel]],
            )
            change = np.abs(value - before[rows, COLUMNS[channel]])
            for kind, is_out in (
                ("range", np.abs(value - centre) > band),
                ("rate", change > slope / limits.rate_hz + margin),
            ):
                for k in np.flatnonzero(is_out)[:1]:
                    found[kind] = f"{names[k]}.{channel} is {value[k]:.6g}"
        islands = model.islands[model.sensor_nodes]
        apart = (value[:, None] - value - margin[:, None] - margin) * (islands[:, None] == islands)
        for high, low in np.argwhere(apart > limits.f_spread_hz)[:1]:
            found["frequency"] = (
                f"{names[high]} reads {value[high] - value[low]:.3g} Hz above {names[low]}"
            )
        return found

    def alarms(self, events: Iterable[AnyEvent], times: Array, samples: Array) -> list[Alarm]:
        """Return each alarm when it is confirmed. Samples are over (look, sensor, column)."""
        streaks: dict[str, int] = {}
        raised = []
        for k, time_s in enumerate(times.tolist()):
            found = self.findings(
                self.estimator(self.topology(events, time_s)), samples[k], samples[max(k - 1, 0)]
            )
            streaks = {kind: streaks.get(kind, 0) + 1 for kind in found}
            # A jump is over after one look, so it needs no confirming.
            needed = {kind: 1 if kind == "rate" else self.settings.confirm for kind in found}
            raised += [
                Alarm(time_s, kind, found[kind]) for kind in found if streaks[kind] == needed[kind]
            ]
        return raised
