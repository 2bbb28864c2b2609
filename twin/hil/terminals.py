"""Where a live run is wired to a twin: its newest samples, its breakers and its boundary."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from ..components.base.actions import Attack, Event
from ..components.boundary import Exchange, boundary_row, exchange
from ..components.grid_source import GridState
from ..components.scenario import Scenario, validate_action
from ..components.switchgear import Breaker
from ..core.errors import ScenarioError
from ..core.signals import CHANNEL_COUNT, RECEIVED, TRUTH
from ..network.boundary import Outside
from ..network.references import resolve
from ..simulation.twin import Twin
from ..solver.state import BreakerState
from ..solver.tape import Tapes, samples_by
from .stream import KEPT_S, Samples

_PART_S = 1.0
_THEVENIN_ROUNDS = 4


class Thevenin(Outside):
    """Stands for the network beyond a boundary. With no EMF, the boundary's source holds."""

    def __init__(self, solved: Outside) -> None:
        self.source, self.start_v, self.emf, self.z = solved.source, solved.start_v, 0j, 0j

    def voltage(self, net: Any, drawn_va: complex) -> complex:
        v = self.emf
        for _ in range(_THEVENIN_ROUNDS):
            if not 0.5 * abs(self.emf) < abs(v) < 2 * abs(self.emf):
                raise ScenarioError(("boundary",), "the outside cannot carry this power")
            v = self.emf - self.z * (drawn_va / v).conjugate()
        return v


class _SlidingTapes(Tapes):
    def __init__(self, tapes: Tapes) -> None:
        vars(self).update(vars(tapes))

    def slide(self, row: int, kept_from_step: int, step: int) -> None:
        """Move a sensor's samples between these steps to the start of its stretch, in place."""
        steps = self.steps_per_sample[row]
        start = samples_by(kept_from_step, steps) - 1 - self._leads[row]
        shift, at = start - self._starts[row], self.first_rows[row] + self._starts[row]
        end = self.first_rows[row] + samples_by(step, steps)
        for plane in self.array[0].reshape(2, -1):
            kept = plane[(at + shift) * CHANNEL_COUNT : end * CHANNEL_COUNT]
            plane[at * CHANNEL_COUNT :][: len(kept)] = kept
        self.first_rows[row], self._starts[row] = self.first_rows[row] - shift, start


class Terminals:
    """A twin as a `Feed`, in bounded memory."""

    def __init__(self, twin: Twin, interval_s: float) -> None:
        self._twin, self._batch = twin, (batch := twin._batch)
        self._rows = {sensor.name: row for row, sensor in enumerate(twin.scenario.sensors)}
        model, self._unmoved = batch.model, list[int]()
        self._moves_a_tick = math.ceil(len(self._rows) * interval_s / (0.5 * _PART_S))
        self._part_steps = math.ceil(_PART_S / model.step_s)
        self._kept_steps = math.ceil(KEPT_S / model.step_s) + batch.look_back_steps
        self._kept_from_step = max(batch.step - self._kept_steps, 0)
        self._room_steps = self._kept_steps + math.ceil(
            (2 * _PART_S + 3 * interval_s) / model.step_s
        )
        self._tapes = model.tapes = _SlidingTapes(model.tapes)
        spare = math.ceil(max(model.tapes.steps_per_sample))  # for a sample that rounding adds
        batch.from_step, batch.lanes[0].is_live = batch.step, True
        model.reserve(self._kept_from_step + self._room_steps + spare, self._kept_from_step)
        model.tapes.array += 0  # so that the system hands over its pages now

    @property
    def scenario(self) -> Scenario:
        return self._twin.scenario

    @property
    def time_s(self) -> float:
        return self._twin.time_s

    def sample_count(self, sensor: str) -> int:
        steps = self._batch.model.tapes.steps_per_sample[self._rows[sensor]]
        return samples_by(self._batch.clock(0), steps)

    def newest(self, sensor: str, samples: int, truth: bool = False) -> Samples:
        tapes, row, end = self._batch.model.tapes, self._rows[sensor], self.sample_count(sensor)
        oldest = samples_by(self._kept_from_step, tapes.steps_per_sample[row]) - 1
        at, start = tapes.first_rows[row], max(end - samples, oldest)
        return tapes.array[0, TRUTH if truth else RECEIVED, at + start : at + end]

    @property
    def is_part_full(self) -> bool:
        return self._batch.step >= self._batch.from_step + self._part_steps

    def start_part(self) -> None:
        """Forget all but the last `KEPT_S`. The twin's recording then starts here."""
        self._batch.from_step = self._batch.step
        self._kept_from_step = max(self._batch.step - self._kept_steps, self._kept_from_step)
        self._unmoved = list(self._rows.values())

    def make_room(self) -> None:
        """Call this each tick. It moves a few sensors' samples, since all would take too long."""
        if self._unmoved:
            model = self._batch.model
            for row in self._unmoved[-self._moves_a_tick :]:
                self._tapes.slide(row, self._kept_from_step, self._batch.step)
            del self._unmoved[-self._moves_a_tick :]
            model.place_tapes()
            if not self._unmoved:
                model.tapes.last_step = self._kept_from_step + self._room_steps

    @property
    def events(self) -> list[Event]:
        return self._batch.lanes[0].events

    @property
    def attacks(self) -> list[Attack]:
        return self._batch.lanes[0].attacks

    @property
    def asked_events(self) -> list[Event]:
        """The scenario's events and those applied since, without those that the plant caused."""
        applied = (x for x in self._batch.lanes[0].applied if isinstance(x, Event))
        return [*self.events[: len(self.scenario.events)], *applied]

    def end(self, action: Event | Attack, until_s: float) -> None:
        self._batch.now(0).end(action, until_s)
        self._batch.advance(0)

    def status_of(self, element: Mapping[str, int | str]) -> Callable[[], float]:
        """Build an element's breakers in now, and return what reads 1 while they are closed."""
        batch, event = self._batch, validate_action({"type": "breaker", **element}, 0, "status")
        assert isinstance(event, Breaker)
        self.scenario.check_action(event, ())
        owner = resolve(batch.lanes[0].instance.network, event)
        self._twin._make_ready_for(event)
        memory, poles = None, []

        def status() -> float:
            nonlocal memory, poles
            if memory is not batch.model.memory:  # an injected event has rebuilt it
                memory, breakers = batch.model.memory, enumerate(batch.model.circuit.breakers)
                closed = memory.view(BreakerState.closed)[0, 0]
                poles = [closed[row] for row, breaker in breakers if breaker.owner == owner]
            return float(all(all(three.tolist()) for three in poles))

        return status

    @property
    def boundary_v(self) -> float:
        """The boundary's voltage at the start, with nothing drawn."""
        outside = self._batch.lanes[0].instance.outside
        return abs(outside.start_v) if outside else 0.0

    def take_over_boundary(self) -> Thevenin:
        """End pandapower's exchanges, and return what `drive_boundary` follows instead."""
        agenda, lane = self._batch.agendas[0], self._batch.lanes[0]
        agenda[:] = sorted(moment for moment in agenda if not isinstance(moment.cue, Exchange))
        assert lane.instance.outside
        lane.instance = lane.instance._replace(outside=(outside := Thevenin(lane.instance.outside)))
        return outside

    def boundary_power(self) -> complex:
        run = self._batch.lanes[0]
        return complex(run.get(GridState.power, boundary_row(run)))

    def drive_boundary(self, over_s: float) -> None:
        exchange(self._batch.lanes[0], None, over_s)
