"""A relay's voltage, frequency and RoCoF elements, each with a definite time."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from ...core.signals import COLUMNS, RECEIVED, Tape
from ...io.readings.names import ROCOF, ROCOF_WINDOW_S
from ...network.network import Network
from ...simd.compiling import Kernel
from ...simd.layout import Struct, Table
from ...simd.memory import Memory
from ...simd.values import Real, Triple, kernel, parts, rare_kernel, total, triple
from ...solver.state import NONE
from ...solver.step import Stage
from ..base.actions import Event
from ..base.assembly import Build
from ..base.component import Component, register_component
from ..base.run import Run
from ..sensor.recording import received_phases
from .overcurrent import Relays, trip_order
from .settings import RelayStage, WithRelays
from .state import RelayTables

_VOLTAGE, _FREQUENCY, _ROCOF = range(3)
_QUANTITIES = {"v_pu": _VOLTAGE, "df_hz": _FREQUENCY, ROCOF: _ROCOF}
_FREQUENCY_COLUMN = COLUMNS["f_hz"]
_BLOCKED_BELOW_PU = 0.5  # a fault's phase jump is no change of frequency


class RelayMeter(Struct):
    """What the stages of one relay act on."""

    sensor: int
    first_stage: int
    end_stage: int
    first_past: int
    past_count: int
    per_cycle: float  # samples
    rate_hz: float
    samples: Real
    alarm: Real  # the stage that has run out, from 1
    to_earth: Triple  # sums of squares over the cycle's whole samples
    between: Triple


class RelayStageState(Struct):
    """One stage of a relay."""

    quantity: int
    sign: Real
    limit: Real
    wait: Real  # samples, like the next
    waited: Real


class PastFrequency(Struct):
    """One place of the ring over which RoCoF is taken."""

    df_hz: Real


class RelayStageTables(RelayTables):
    """The solver's state, with the relays' stages."""

    relay_meters: Table[RelayMeter]
    relay_stages: Table[RelayStageState]
    past_frequencies: Table[PastFrequency]


@kernel
def _squares(
    lane: RelayStageTables, partial: int, tape: Tape, w: int, row: int
) -> tuple[Triple, Triple]:
    """Return each voltage's square, scaled so that its mean is that of the line voltage."""
    v = received_phases(tape, w, row, 0)
    if partial != NONE:  # what is absent counts as the mean, and so is never the worst
        own = lane.partials[partial]
        squares, line = own.has * v * v, total(own.line * v) ** 2
        absent = (1.0 - own.has) * (own.share * total(squares))
        return 3.0 * squares + absent, triple(line, line, line)
    a, b, c = parts(v)
    lines = triple(a - b, b - c, c - a)
    return 3.0 * v * v, lines * lines


@kernel
def _take(lane: RelayStageTables, meter: RelayMeter, tape: Tape, w: int, k: int) -> None:
    sensor, whole = lane.sensors[meter.sensor], int(meter.per_cycle)
    row = sensor.first_row + k
    to_earth, between = _squares(lane, sensor.partial, tape, w, row)
    meter.to_earth, meter.between = meter.to_earth + to_earth, meter.between + between
    df_hz = tape[w, RECEIVED, row, _FREQUENCY_COLUMN] - lane.f_hz
    for place in range(meter.past_count if k == 0 else 0):
        lane.past_frequencies[meter.first_past + place].df_hz = df_hz
    if k < whole:
        return
    to_earth, between = _squares(lane, sensor.partial, tape, w, row - whole)
    meter.to_earth, meter.between = meter.to_earth - to_earth, meter.between - between
    part = meter.per_cycle - whole
    sums = parts(meter.to_earth + part * to_earth) + parts(meter.between + part * between)
    to_pu = 1 / (meter.per_cycle * lane.nodes[sensor.node].nominal_v ** 2)
    lowest, highest = math.sqrt(max(min(sums), 0.0) * to_pu), math.sqrt(max(max(sums), 0.0) * to_pu)
    # The line voltages decide, since an earth fault leaves the frequency readable.
    if min(sums[3:]) * to_pu < _BLOCKED_BELOW_PU**2:
        df_hz = math.nan
    past = lane.past_frequencies[meter.first_past + k % meter.past_count]
    rocof, past.df_hz = (df_hz - past.df_hz) * meter.rate_hz / meter.past_count, df_hz
    for number in range(meter.first_stage, meter.end_stage):
        stage = lane.relay_stages[number]
        value = df_hz if stage.quantity == _FREQUENCY else rocof
        if stage.quantity == _VOLTAGE:
            value = highest if stage.sign > 0 else lowest
        stage.waited = stage.waited + 1.0 if stage.sign * (value - stage.limit) > 0 else 0.0
        if stage.waited == stage.wait + 1.0:
            meter.alarm, lane.is_alarmed = number - meter.first_stage + 1.0, 1.0


@rare_kernel
def _watch(lane: RelayStageTables, tape: Tape, w: int) -> None:
    for meter in lane.relay_meters:
        while meter.samples < lane.sensors[meter.sensor].samples:
            _take(lane, meter, tape, w, int(meter.samples))
            meter.samples += 1.0


@kernel
def _decide(lane: RelayStageTables, tape: Tape, w: int) -> None:
    if len(lane.relay_meters):
        _watch(lane, tape, w)


def _cause(stage: RelayStage) -> str:
    side = "under" if stage.above is None else "over"
    return {"v_pu": f"{side}voltage", "df_hz": f"{side}frequency", ROCOF: "RoCoF"}[stage.of]


@register_component
class RelayStages(Component):
    """Under- and overvoltage (27, 59), under- and overfrequency (81) and RoCoF (81R) elements."""

    name, needs, is_optional = "relay_stages", (Relays,), True
    structs = (RelayStageTables, RelayMeter, RelayStageState, PastFrequency)

    @classmethod
    def is_used(cls, scenario: WithRelays, network: Network) -> bool:
        return any(relay.stages for relay in scenario.relays)

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.DECIDE: _decide}

    @classmethod
    def structure(cls, scenario: WithRelays) -> Hashable:
        return tuple(tuple(stage.of for stage in relay.stages) for relay in scenario.relays)

    def __init__(self, build: Build) -> None:
        first: WithRelays = build.first.scenario
        self._relays = [row for row, relay in enumerate(first.relays) if relay.stages]
        self._sensors = [first.sensor_row(first.relays[row].sensor) for row in self._relays]
        self._counts = [len(first.relays[row].stages) for row in self._relays]
        self._rates = [first.rate_of(first.sensors[row]) for row in self._sensors]
        self._pasts = [round(ROCOF_WINDOW_S * rate) for rate in self._rates]

    def rows(self) -> Mapping[type[Struct], int]:
        return {
            RelayMeter: len(self._relays),
            RelayStageState: sum(self._counts),
            PastFrequency: sum(self._pasts),
        }

    def load(self, build: Build, memory: Memory) -> None:
        if not self._relays:
            return
        lanes = [[stage for r in x.relays for stage in r.stages] for x in build.scenarios]
        for_s = np.array([[stage.for_s for stage in lane] for lane in lanes])
        meter, own, ends = RelayMeter, RelayStageState, np.cumsum(self._counts)
        memory.fill(
            {
                meter.sensor: self._sensors,
                meter.first_stage: ends - self._counts,
                meter.end_stage: ends,
                meter.first_past: np.cumsum(self._pasts) - self._pasts,
                meter.past_count: self._pasts,
                meter.per_cycle: np.divide(self._rates, build.circuit.f_hz),
                meter.rate_hz: self._rates,
                own.quantity: [_QUANTITIES[stage.of] for stage in lanes[0]],
                own.sign: [[-1 if x.above is None else 1 for x in lane] for lane in lanes],
                own.limit: [[x.above or x.below or 0 for x in lane] for lane in lanes],
                own.wait: np.rint(for_s * np.repeat(self._rates, self._counts)),
            }
        )

    def alarms(self, run: Run) -> Iterable[Event]:
        for meter, row in enumerate(self._relays):
            if alarm := int(run.get(RelayMeter.alarm, meter)):
                run.put({RelayMeter.alarm: 0}, meter)
                stage = run.instance.scenario.relays[row].stages[alarm - 1]
                yield trip_order(run, row, _cause(stage))
