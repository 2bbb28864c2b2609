"""The operator's view of a run: the estimator for the breakers' present state, and the alarms."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..components.base.actions import Event
from ..components.scenario import Scenario
from ..components.sensor.settings import spots_of
from ..core.arrays import Array
from ..core.errors import Place
from ..core.signals import COLUMNS
from ..network.network import Network
from ..network.rows import Element
from ..scenario.monitoring import Monitor
from .balanced_estimator import BalancedEstimator
from .balanced_stealth import BalancedStealth
from .estimator import TESTS, Estimator
from .known_network import KnownNetwork, is_unbalanced
from .model import MeasurementModel
from .phase_estimator import PhaseEstimator
from .phase_model import PhaseModel
from .phase_stealth import PhaseStealth
from .phasors import PhasorMeters, Windows
from .stealth import Stealth, StealthAims
from .topology import Topology, next_change_s, standing, topology_at

ALARM_KINDS = (*TESTS, "range", "rate", "frequency")
_CHECKED = ("v_v", "f_hz")
_CHECKED_COLUMNS = [[COLUMNS[channel]] for channel in _CHECKED]
_VALUES_AT_ONCE = 1_000_000
_MOST_TOPOLOGIES = 32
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
        self._estimators: dict[Topology, dict[bool, Estimator]] = {}
        self._limits: dict[KnownNetwork, tuple[Array, ...]] = {}
        # Looks in a row for each kind. A jump is over after one, so it needs no confirming.
        self.needed = np.where(np.array(ALARM_KINDS) == "rate", 1, self.settings.confirm)

    def first_look(self, start_s: float = 0.0) -> int:
        """Return the number of the first look that has a whole cycle of samples behind it."""
        return math.ceil((start_s + 1 / self.network.f_hz) * self.settings.rate_hz - 1e-9)

    def estimator(self, topology: Topology, is_averaged: bool = False) -> Estimator:
        """Return the estimator for single samples, or for their means over a cycle.

        An unbalanced network has only the second, since its single samples ripple.
        """
        if topology not in self._estimators:
            if len(self._estimators) == _MOST_TOPOLOGIES:  # regulators can make ever more
                oldest = self._estimators.pop(next(iter(self._estimators)))
                self._limits.pop(next(iter(oldest.values())).known, None)
            network, absent = standing(self.network, topology)
            known = KnownNetwork(network, self.scenario, self._spots, absent)
            self._estimators[topology] = self._new_estimators(known, is_averaged)
        if is_averaged not in (own := self._estimators[topology]):
            own |= self._new_estimators(own[not is_averaged].known, is_averaged)
        return own[is_averaged]

    def _new_estimators(self, known: KnownNetwork, is_averaged: bool) -> dict[bool, Estimator]:
        if is_unbalanced(known.network):
            estimator = PhaseEstimator(PhaseModel(known), self.meters, self._full_scale)
            return {False: estimator, True: estimator}
        f_hz = self.network.f_hz if is_averaged else math.inf
        return {is_averaged: BalancedEstimator(MeasurementModel(known), self._full_scale, f_hz)}

    def stealth(
        self, topology: Topology, attack: StealthAims, seed: int, place: Place = ()
    ) -> Stealth:
        """Return the solver of an attack on its estimator."""
        if isinstance(estimator := self.estimator(topology), PhaseEstimator):
            return PhaseStealth(estimator, attack, seed, place)
        assert isinstance(estimator, BalancedEstimator)
        return BalancedStealth(estimator, attack, seed, place)

    @cached_property
    def meters(self) -> PhasorMeters:
        return PhasorMeters(self.scenario, self.network.f_hz)

    def readings(
        self, estimator: Estimator, means: Array, windows: Windows, times_s: Array
    ) -> Array:
        """Return what an estimator reads of received cycle means over (look, sensor, column)."""
        is_by_phase = isinstance(estimator, PhaseEstimator)
        return self.meters.extended(means, windows, times_s) if is_by_phase else means

    def findings(self, estimator: Estimator, now: Array, before: Array) -> Array:
        """Return what is raised, over (look, kind). Samples are over (look, sensor, column)."""
        plain = self._plain(estimator.known, now, before)
        found = [x.reshape(len(now), -1).any(axis=1) for x in plain]
        return np.column_stack([estimator.raised(now[:, *estimator.places]), *found])

    def _plain(self, known: KnownNetwork, now: Array, before: Array) -> tuple[Array, Array, Array]:
        """Return what is out of range and what jumps, over (look, channel, sensor), and which
        sensor reads a higher frequency than which other."""
        if known not in self._limits:
            self._limits[known] = self._plain_limits(known)
        centre, band, jump, spread = self._limits[known]
        value, old = (x[:, known.sensors, _CHECKED_COLUMNS] for x in (now, before))
        apart = value[:, 1, :, None] - value[:, 1, None, :]
        # A dead bus has no frequency, which is out of any range.
        return ~(np.abs(value - centre) <= band), np.abs(value - old) > jump, apart > spread

    def _plain_limits(self, known: KnownNetwork) -> tuple[Array, ...]:
        limits, rows = self.settings, known.sensors
        noise = _NOISE_MARGIN * np.array([self.scenario.sensors[k].noise_pu for k in rows])
        margin = noise * self._full_scale[rows, _CHECKED_COLUMNS]
        volts, islands = known.nominal_v[known.sensor_nodes], known.islands[known.sensor_nodes]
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
            buses = [self.network.short_name(Element("bus", x)) for x in estimate.unobservable[:8]]
            return {
                "chi_squared": f"{estimate.chi_squared:.4g} for {freedom} degrees of freedom",
                "residual": f"{estimate.largest_residual:.3g} at {estimate.suspect}",
                "unobservable": f"bus {', '.join(buses)}",
            }[kind]
        rows, sensors = estimator.known.sensors, self.scenario.sensors
        found = self._plain(estimator.known, now[None], before[None])
        first, second = np.argwhere(found[ALARM_KINDS.index(kind) - len(TESTS)][0])[0]
        if kind == "frequency":
            high, low = rows[first], rows[second]
            apart = now[high, COLUMNS["f_hz"]] - now[low, COLUMNS["f_hz"]]
            return f"{sensors[high].name} reads {apart:.3g} Hz above {sensors[low].name}"
        row, channel = rows[second], _CHECKED[first]
        return f"{sensors[row].name}.{channel} is {now[row, COLUMNS[channel]]:.6g}"

    def alarms(
        self, events: Sequence[Event], times: Array, means: Array, windows: Windows
    ) -> list[Alarm]:
        """Return each alarm when it is confirmed. Cycle means are over (look, sensor, column)."""
        earlier = np.concatenate([means[:1], means[:-1]])
        streaks, raised, first = np.zeros(len(ALARM_KINDS), int), [], 0
        while first < len(times):
            estimator = self.estimator(topology_at(self.network, events, times[first]), True)
            end = int(np.searchsorted(times, next_change_s(events, times[first]), "right"))
            looks = slice(first, first := min(end, first + looks_at_once(estimator)))
            readings = self.readings(estimator, means[looks], windows, times[looks])
            found = self.findings(estimator, readings, earlier[looks])
            for k, (flags, now) in enumerate(zip(found, readings, strict=True), looks.start):
                streaks = (streaks + 1) * flags
                for kind in compress(ALARM_KINDS, streaks == self.needed):
                    detail = self._detail(kind, estimator, now, earlier[k])
                    raised.append(Alarm(float(times[k]), kind, detail))
        return raised


def looks_at_once(estimator: Estimator) -> int:
    pairs = len(estimator.known.sensors) ** 2  # whose frequencies are compared
    return 1 + _VALUES_AT_ONCE // (1 + pairs + estimator.look_size)
