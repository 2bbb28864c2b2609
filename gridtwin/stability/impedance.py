"""The impedance at a bus, or of one unit and of the network that it faces."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..twin.components.sensor.settings import Sensor
from ..twin.core.arrays import Array, Floats
from ..twin.core.errors import InputError, ScenarioError
from ..twin.core.phases import AXES
from ..twin.core.progress import Progress
from ..twin.network.references import live_bus
from ..twin.scenario.validation import validate
from ..twin.simulation.binding import ScenarioInstance, bind
from .cycle_map import PASSED
from .floquet import linearised
from .modal import Spectrum, least_stable_first, modes_of
from .point import point_of
from .response import Responder, Tones, probed_row

_TO_SEQUENCES = np.array([[1, 1j], [1, -1j]])  # from d and q
# A tone on a harmonic would meet the multiplier 1 of an island's angle, or of a conserved charge.
_OFF_HARMONIC = 2e-5  # of the fundamental


class Sequences(NamedTuple):
    """Impedances in ohms, over frequency. A three-wire unit has no zero sequence."""

    positive: Array
    negative: Array
    zero: Array | None
    network: Array | None  # the positive sequence of what a unit faces


class Split(NamedTuple):
    """A unit's admittance and the network's impedance, as matrices over frequency."""

    unit_s: Array
    network_ohm: Array


class Scanner:
    """A plant that is linearised at a `place`, which is a sensor's `bus`, `inverter` or `device`.

    Under unbalance a tone also comes back at other frequencies; only its mirror is kept.
    """

    def __init__(
        self,
        instance: ScenarioInstance,
        place: dict[str, Any],
        at_s: float,
        progress: Progress | None = None,
    ) -> None:
        ((kind, name),) = place.items()
        self.label, self.is_unit = f"{kind} {name}", kind != "bus"
        point = point_of(_with_sensor(instance, place), at_s, in_lanes=True)
        island = next((x for x in point.islands() if probed_row(point) in x.rows), None)
        if island is None:
            raise InputError(f"{self.label} has no voltage, so it has no operating point to scan")
        self._linear = linearised(point, island, progress)
        self._responder = responder = Responder(self._linear)
        self._step_s, self._nominal_hz = point.model.step_s, point.model.circuit.f_hz
        self.highest_hz = PASSED / self._step_s
        self.notes = list(self._linear.cycle_map.point.notes)
        self.is_three_phase = bool(responder.has_phase.all())
        self.fundamental_hz = responder.fundamental / (math.tau * self._step_s)
        ahead = np.exp(1j * np.angle(responder.voltages @ AXES))
        patterns = np.array([ahead / AXES, AXES / ahead, [1, 1, 1]]) * responder.has_phase
        self._patterns = patterns / np.linalg.norm(patterns, axis=1, keepdims=True)
        if not self.is_three_phase:
            self.notes.append(f"{self.label} lacks a phase, so each sequence is of those it has.")

    def spectrum(self) -> Spectrum:
        """Return the modes of the island that is scanned."""
        return Spectrum(least_stable_first(modes_of(self._linear)), self.notes)

    def sequences(self, f_hz: Floats, progress: Progress | None = None) -> Sequences:
        """A bus is driven by a current, and a unit by a voltage, each with no mirror."""
        turns = self._off_harmonics(self._warped(f_hz))
        if self.is_unit:
            shift = self._responder.fundamental
            v, i = self._coupled(np.concatenate([turns - shift, turns + shift]), progress)
            (positive, negative), (network, _) = (np.split(x, 2) for x in _split(v, i))
            return Sequences(1 / positive[:, 0, 0], 1 / negative[:, 1, 1], None, network[:, 0, 0])
        patterns, turns = np.repeat(self._patterns, len(turns), axis=0), np.tile(turns, 3)
        v = self._responder.respond(Tones(turns, patterns, turns[:, None]), progress)[:, 0, :3]
        positive, negative, zero = np.split((v * patterns.conj()).sum(axis=1), 3)
        return Sequences(positive, negative, zero, None)

    def dq(self, f_hz: Floats, progress: Progress | None = None) -> Array:
        """Return the impedance over (frequency, 2, 2), with the d axis on the bus's voltage."""
        v, i = self._in_dq(f_hz, progress)
        return np.asarray(-v @ np.linalg.inv(i)) if self.is_unit else v

    def split(self, f_hz: Floats) -> Split:
        return _split(*self._in_dq(f_hz, None))

    def _in_dq(self, f_hz: Floats, progress: Progress | None) -> Array:
        sides = self._warped(f_hz + self.fundamental_hz) + self._warped(f_hz - self.fundamental_hz)
        coupled = self._coupled(self._off_harmonics(sides / 2), progress)
        return np.asarray(np.linalg.inv(_TO_SEQUENCES) @ coupled @ _TO_SEQUENCES)

    def _coupled(self, turns: Floats, progress: Progress | None) -> Array:
        """Return the voltage and the unit's current, over (turn, sequence, injected sequence).

        A dq tone is a positive sequence at one side band, and a negative at the other.
        """
        sides = turns[:, None] + np.array([1, -1]) * self._responder.fundamental
        patterns = np.tile(self._patterns[:2], (len(turns), 1))
        found = self._responder.respond(
            Tones(sides.ravel(), patterns, sides.repeat(2, 0)), progress
        )
        return np.asarray(
            np.einsum("tjsqp,sp->qtsj", found.reshape(-1, 2, 2, 2, 3), self._patterns[:2].conj())
        )

    def _warped(self, f_hz: Floats) -> Floats:
        """Return the turn at which the trapezoid's reactances are those of each frequency."""
        nominal = math.tan(math.pi * self._nominal_hz * self._step_s)
        return np.asarray(2 * np.arctan(f_hz / self._nominal_hz * nominal))

    def _off_harmonics(self, turns: Floats) -> Floats:
        orders = turns / self._responder.fundamental
        is_on = np.abs(orders - orders.round()) < _OFF_HARMONIC
        return np.where(
            is_on, (orders.round() + _OFF_HARMONIC) * self._responder.fundamental, turns
        )


def _split(v: Array, i: Array) -> Split:
    """The network takes the injected current, which is the unit matrix, and the unit's."""
    return Split(-i @ np.linalg.inv(v), v @ np.linalg.inv(np.eye(2) + i))


def _with_sensor(instance: ScenarioInstance, place: dict[str, Any]) -> ScenarioInstance:
    scenario = instance.scenario
    keys = {"name": "scanned", "rate_hz": 1 / scenario.solver_step_s, "sampling": "instant"}
    try:
        sensor = validate(Sensor, keys | place)
        if sensor.inverter:
            scenario.inverter_row(sensor.inverter)
        elif sensor.bus is not None:
            live_bus(instance.network, sensor.bus, ())
        elif scenario.is_inside(sensor):
            raise ScenarioError((), f"{sensor.device} is on a DC bus; scan its inverter")
    except ScenarioError as error:
        raise InputError(f"{next(iter(place))}: {error.cause}") from None
    scenario = scenario.model_copy(update={"sensors": [*scenario.sensors, sensor]})
    bound = bind(instance.seed, scenario, instance.network)
    return instance._replace(scenario=scenario, spots=bound.spots, needs=bound.needs)
