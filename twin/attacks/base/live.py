"""Attacks on channels, in the solver's memory and its time loop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...components.base.component import Component, register_component
from ...components.base.run import Run
from ...components.sensor.component import Sensors
from ...components.sensor.recording import as_sent
from ...components.sensor.state import SensorTables
from ...core.arrays import Floats
from ...core.signals import CHANNEL_COUNT, RECEIVED, Tape
from ...simd.compiling import Kernel
from ...simd.layout import Struct, Table
from ...simd.rows import as_array
from ...simd.values import Real, kernel, rare_kernel
from ...solver.state import NONE
from ...solver.step import Stage
from .forger import forge, wanted_lag
from .rows import Tampering, built_in_kinds, chooser, has_kernel, lagged, tamperings_of
from .sample import Sample, targets_of


class TamperingState(Struct):
    """A `Tampering` in one lane."""

    grows = True

    sensor: Real
    channel: Real
    kind: Real
    first: Real
    end: Real
    key: Real
    start: Real
    size: Real
    lag: Real


class StoredNumber(Struct):
    """One of the attacks' parameters, or a cell of their memories."""

    grows = True

    value: Real


class TamperingTables(SensorTables):
    """The solver's state, with the attacks on channels."""

    tampering_count: Real
    tamperings: Table[TamperingState]
    attack_numbers: Table[StoredNumber]


@dataclass
class _InForce:
    rows: list[Tampering] = field(default_factory=list)
    stored: int = 0


def _rows_of(run: Run, attack: Any, number: int) -> tuple[list[Tampering], list[float]]:
    model, scenario = run.model, run.instance.scenario
    row = scenario.sensor_row(attack.sensor)
    full_scale, stored = model.part(Sensors).full_scale[run.lane, row], run.kept(_InForce).stored
    targets = targets_of(scenario, run.instance.network, row, full_scale)
    kind = model.include(Tamperings, type(attack)) if has_kernel(type(attack)) else NONE
    return tamperings_of(attack, kind, row, targets, run.instance.seed, number, stored)


def cut_tampering(run: Run, attack: Any, number: int) -> None:
    """Give the rows of an attack that has begun the end of this copy of it."""
    own = run.kept(_InForce)
    ends = {row.key: row.end for row in _rows_of(run, attack, number)[0]}
    own.rows = [row._replace(end=ends.get(row.key, row.end)) for row in own.rows]
    run.put({TamperingState.end: [row.end for row in own.rows]}, slice(len(own.rows)))


def begin_tampering(run: Run, attack: Any, number: int) -> None:
    """Add an attack's rows, and drop those of attacks that are over."""
    model, own = run.model, run.kept(_InForce)
    (rows, numbers), taken = _rows_of(run, attack, number), model.tapes.counts(run.step - 1)
    own.rows = [old for old in own.rows if old.end > taken[old.sensor]] + rows
    model.make_room(TamperingState, len(own.rows))
    model.make_room(StoredNumber, own.stored + len(numbers))
    fields = map(TamperingState.field, Tampering._fields)
    run.put(dict(zip(fields, zip(*own.rows, strict=True), strict=True)), slice(len(own.rows)))
    run.put({StoredNumber.value: numbers}, slice(own.stored, own.stored + len(numbers)))
    run.put({TamperingTables.tampering_count: len(own.rows)})
    own.stored += len(numbers)


@rare_kernel
def forge_newest(lane: SensorTables, row: int, tape: Tape, w: int, own: Floats, key: int) -> None:
    """Run a forger on the sample that a sensor has just delivered."""
    sensor = lane.sensors[row]
    k = int(sensor.samples) - 1
    received, at = tape[w, RECEIVED], sensor.first_row + k
    lag = wanted_lag(own, received, at, k)
    for c in range(CHANNEL_COUNT if lag else 0):
        received[at, c] = as_sent(lane, row, tape, w, k - lag - int(sensor.delay), c)
    forge(own, received[at], k, key)


@register_component
class Tamperings(Component):
    """The attacks that sit on sensors' links. They act on each new sample, in their order."""

    name, needs = "tamperings", (Sensors,)
    structs = (TamperingTables, TamperingState, StoredNumber)

    @classmethod
    def kinds(cls, scenario: Any) -> Sequence[type]:
        return built_in_kinds()

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        tamper = chooser(kinds)

        def attack_samples(lane: TamperingTables, tape: Tape, w: int) -> None:
            store = as_array(lane.attack_numbers)
            for n in range(int(lane.tampering_count)):
                own = lane.tamperings[n]
                row, c, first, sent = int(own.sensor), int(own.channel), int(own.first), 0.0
                sensor = lane.sensors[row]
                k = int(sensor.samples) - 1
                if not (sensor.is_fresh and first <= k < own.end):
                    continue
                numbers = store[int(own.start) : int(own.start + own.size)]
                if c == NONE:
                    forge_newest(lane, row, tape, w, numbers, int(own.key))
                    continue
                if own.lag != NONE:
                    then = lagged(k, first, int(own.lag)) - int(sensor.delay)
                    sent = as_sent(lane, row, tape, w, then, c)
                received, at = tape[w, RECEIVED, :, c], sensor.first_row + k
                sample = Sample(received[at], k, k - first, int(own.key), sent, received, at)
                received[at] = tamper(int(own.kind), sample, numbers)

        attack = rare_kernel(attack_samples)

        def if_any(lane: TamperingTables, tape: Tape, w: int) -> None:
            if lane.tampering_count:
                attack(lane, tape, w)

        return {Stage.TAMPER: kernel(if_any)}
