"""Sensors in the solver's memory: where they measure, how often, and how well."""

import math
from collections.abc import Hashable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.errors import ScenarioError
from ...core.signals import CHANNEL_COUNT, COLUMNS, ON_STEP, PROBED_COLUMNS
from ...network.modes import CLARKE
from ...network.network import Network
from ...network.patterns import nominal_phasors
from ...scenario.distributions import stream_key
from ...simd.compiling import Kernel
from ...simd.layout import Struct
from ...simd.memory import Memory
from ...solver.cycles import samples_in_cycle
from ...solver.ripple import Ripple
from ...solver.state import NONE, SolverState
from ...solver.steady_state import SteadyState
from ...solver.step import Stage
from ...solver.tape import Tapes
from ..base.assembly import Assembly, Build, Wants
from ..base.component import Component, Metering, register_component
from ..inverter.component import Inverters
from ..inverter.dc_sides import DcSides
from .errors import WAVES
from .measuring import integrate_sensors
from .partial import pattern_fields, quarter_cycle
from .placing import full_scales, place_sensor, rows_by_owner
from .recording import publish, sample
from .sampling import LEAST_FOR_PRODUCTS, Sampling
from .settings import WithSensors, load_unit, phases_of, spots_of
from .state import (
    ChannelState,
    CurrentTerm,
    PartialState,
    PastPhasor,
    PastWaves,
    Probe,
    SensorState,
    SensorTables,
    TransducerState,
)
from .transducers import Transducers, coefficients, longest_lag

_EXACT = Transducers()
_MOST_CYCLES_BEFORE = 50  # of steady state, for a slow sensor's first sample


@register_component
class Sensors(Component):
    """Meters of three-phase voltage and current, or of a unit's own signals, each on a link.

    By default a sample is the mean since the one before, with a gain that keeps the fundamental
    exact. docs/models/signals.md gives each channel, and docs/models/cyber.md its link.
    """

    name, needs = "sensors", (Inverters, DcSides)
    structs = (SensorTables, SensorState, ChannelState, PastPhasor, PartialState, PastWaves)
    lane_arrays = ("full_scale", "nominal_v")

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.MEASURE: integrate_sensors, Stage.SAMPLE: sample, Stage.PUBLISH: publish}

    @classmethod
    def want(cls, scenario: WithSensors, network: Network, wants: Wants) -> None:
        wants.spots = spots_of(scenario, network)

    @classmethod
    def structure(cls, scenario: WithSensors) -> Hashable:
        return tuple(
            (s.name, s.rate_hz, s.sampling, s.side, s.device, s.has_errors)
            for s in scenario.sensors
        )

    def __init__(self, build: Build) -> None:
        scenario: WithSensors = build.first.scenario
        self._settings, f_hz = scenario.sensors, build.circuit.f_hz
        self._rates = np.array([scenario.rate_of(sensor) for sensor in self._settings])
        samplings = [scenario.sampling_of(sensor, f_hz) for sensor in self._settings]
        self._sampling = Sampling(*np.array(samplings, float).T)
        self._steps_per_tick = np.divide(
            self._sampling.steps_per_sample, self._sampling.ticks_per_sample
        )
        self._ticks_per_cycle = 1 / (self._steps_per_tick * build.step_s * f_hz)
        self._windows = self._ticks_per_cycle.astype(int) + 1
        self._leads = np.array([samples_in_cycle(rate, f_hz) - 1 for rate in self._rates])
        links = attrgetter("delay_s", "jitter_s", "loss_pu", "noise_pu", "bits")
        table = np.array([[links(sensor) for sensor in x.sensors] for x in build.scenarios], float)
        delay_s, jitter_s, self._loss, self._noise, bits = table.transpose(2, 0, 1)
        self._delays, self._jitter = np.ceil(np.array([delay_s, jitter_s]) * self._rates - ON_STEP)
        self._quantum = np.where(np.isnan(bits), 0, 2.0 ** (1 - bits))
        self._errs = np.array([sensor.has_errors for sensor in self._settings])
        self._find_partial(build)
        looked_back = longest_lag(self._rates / f_hz) + self._sample_lags
        self._history = self._leads + self._errs * looked_back
        leads = self._delays.max(axis=0).astype(int) + self._history
        steps = [sampling.steps_per_sample for sampling in samplings]
        build.model.tapes = Tapes(len(build.instances), list(map(float, steps)), leads.tolist())

    def _find_partial(self, build: Build) -> None:
        """Find the sensors on one or two phases, and how far back each looks."""
        first, per_cycle = build.first, self._rates / build.circuit.f_hz
        self._phases = ["abc"] * len(self._settings)
        self._partial: list[int] = []
        self._lags, self._sample_lags = np.zeros((2, len(self._settings)), int)
        for row, sensor in enumerate(self._settings if first.network.is_per_phase else ()):
            phases = phases_of(first.scenario, first.network, first.spots[row])
            if len(phases) < 3 and not first.scenario.is_inside(sensor):
                self._phases[row] = phases
                self._partial.append(row)
        if rows := self._partial:
            self._lags[rows] = quarter_cycle(self._ticks_per_cycle[rows])
            is_fast = per_cycle[rows] >= LEAST_FOR_PRODUCTS
            self._sample_lags[rows] = quarter_cycle(per_cycle[rows]) * is_fast

    def settle(self, build: Build) -> None:
        """Every unit is in the circuit by now."""
        circuit, owned = build.circuit, rows_by_owner(build.circuit, build.first.spots)
        self._meterings = [self._metering(build, row) for row in range(len(self._settings))]
        pairs = zip(build.first.spots, self._meterings, strict=True)
        places = [place_sensor(circuit, owned, spot, inside) for spot, inside in pairs]
        self.nodes, self._shares = [node for node, _ in places], [shares for _, shares in places]
        self._probed = [
            row for row, inside in enumerate(self._meterings) if inside and inside.cells
        ]
        self.nominal_v = circuit.stacked([circuit.nodes[n].nominal_v for n in self.nodes], float)
        self.full_scale = full_scales(build, self.nominal_v, self._meterings, self._phases)
        for row, inside in enumerate(self._meterings):
            if inside and "vdc_v" in inside.cells:
                self.nominal_v[:, row] = inside.full_scale["vdc_v"]

    def _metering(self, build: Build, row: int) -> Metering | None:
        sensor, element = self._settings[row], build.first.spots[row].element
        if element is None or not (sensor.inverter or sensor.device or sensor.side == "dc"):
            return None
        unit = sensor.inverter or sensor.device or load_unit(element)
        for part in build.model.parts.values():
            found: Metering | None = part.metering(unit, sensor.side)
            if found:
                return found
        cause = f"is dc, but {build.first.network[element]} is not listed under rectifiers"
        raise ScenarioError(("sensors", row, "side"), cause)

    def rows(self) -> Mapping[type[Struct], int]:
        return {
            SensorState: len(self._settings),
            CurrentTerm: sum(map(len, self._shares)),
            Probe: len(self._probed),
            ChannelState: len(self._settings) * CHANNEL_COUNT,
            TransducerState: WAVES * int(self._errs.sum()),
            PastPhasor: int(self._windows.sum()),
            PartialState: len(self._partial),
            PastWaves: int(self._lags.sum()),
        }

    def load(self, build: Build, memory: Memory) -> None:
        self._load_places(build, memory)
        self._load_sampling(build, memory)
        lanes, own = len(build.instances), SensorState
        memory.fill(
            {
                own.delay: self._delays,
                own.jitter: self._jitter,
                own.loss: self._loss,
                own.newest: -self._delays - 1,
                own.key: build.once(self._noise_keys),
                own.is_ideal: (self._noise == 0) & (self._quantum == 0) & ~self._errs,
                own.first_transducer: NONE,
                own.partial: NONE,
                ChannelState.substitute: np.nan,
                ChannelState.noise: (self.full_scale * self._noise[..., None]).reshape(lanes, -1),
                ChannelState.quantum: (self.full_scale * self._quantum[..., None]).reshape(
                    lanes, -1
                ),
            }
        )
        if len(rows := np.flatnonzero(self._errs)):
            self._load_transducers(build, memory, rows)
        if self._partial:
            self._load_partial(build, memory, self._partial)

    def _load_partial(self, build: Build, memory: Memory, rows: list[int]) -> None:
        first, steady, own, lags = build.first, build.steady, PartialState, self._lags[rows]
        patterns = [
            nominal_phasors(first.network, first.spots[k].bus, self._phases[k]) for k in rows
        ]
        speed = 1 + steady.flow.speed[:, [self.nodes[k] for k in rows]]
        memory.fill({SensorState.partial: np.arange(len(rows))}, np.array(rows))
        memory.fill(
            {
                own.first_wave: np.cumsum(lags) - lags,
                own.lag: lags,
                own.sample_lag: self._sample_lags[rows],
                own.tick_angle: steady.step_angle * speed * self._steps_per_tick[rows],
                **pattern_fields(patterns),
            }
        )

    def _load_transducers(self, build: Build, memory: Memory, rows: Array) -> None:
        sensors = [[scenario.sensors[row] for row in rows] for scenario in build.scenarios]
        lanes = [[x or _EXACT for s in lane for x in (s.voltage, s.current)] for lane in sensors]
        per_cycle = np.repeat(self._rates[rows] / build.circuit.f_hz, WAVES)
        full_scale = self.full_scale[:, rows, :WAVES].reshape(len(lanes), -1)
        own = TransducerState
        fields = own.lag, own.gain_now, own.gain_before, own.offset, own.limit
        memory.fill(dict(zip(fields, coefficients(lanes, per_cycle, full_scale), strict=True)))
        memory.fill({SensorState.first_transducer: WAVES * np.arange(len(rows))}, rows)

    def start_with(self, build: Build, memory: Memory, ripple: Ripple) -> None:
        """Add harmonics to the first sample, which a filter takes from before the run."""
        speed = 1 + build.steady.flow.speed[:, None, self.nodes]
        angle = build.steady.step_angle * ripple.orders[:, None] * speed
        response = (
            self._response(angle, build.steady.step_angle) * np.c_[self._sampling.is_filtered]
        )
        i = self._currents(build.steady, ripple.v, ripple.through, ripple.drawn)
        memory.add(SensorState.v_ripple, (ripple.v[:, :, self.nodes] * response).real.sum(axis=1))
        memory.add(SensorState.i_ripple, (i * response).real.sum(axis=1))

    def _noise_keys(self, build: Build) -> list[list[int]]:
        names = [f"noise/{sensor.name}" for sensor in self._settings]
        return [[stream_key(x.seed, name) for name in names] for x in build.instances]

    def _load_places(self, build: Build, memory: Memory) -> None:
        node_rows, sizes = build.steady.node_rows, [len(shares) for shares in self._shares]
        ends, own, term = np.cumsum(sizes), SensorState, CurrentTerm
        memory.fill(
            {own.node: node_rows[self.nodes], own.first_term: ends - sizes, own.end_term: ends}
        )
        columns = np.array([x for shares in self._shares for x in shares]).reshape(-1, 4).T
        fields = term.branch, term.breaker, term.is_at_start, term.sign
        memory.fill({own.probe: NONE, **dict(zip(fields, columns, strict=True))})
        if len(rows := np.flatnonzero(columns[1] != NONE)):
            breakers = [build.circuit.breakers[int(k)] for k in columns[1, rows]]
            start, end = node_rows[np.array([(b.start, b.end) for b in breakers]).T]
            memory.fill({term.start: start, term.end: end}, rows)
        slots = np.full((len(PROBED_COLUMNS), len(self._probed)), memory.slot(SolverState.zero))
        for k, row in enumerate(self._probed):
            inside = self._meterings[row]
            assert inside is not None
            for channel, cell in inside.cells.items():
                slots[PROBED_COLUMNS.index(COLUMNS[channel]), k] = memory.slot(*cell)
            memory.fill({own.probe: k, own.is_dc: "idc_a" in inside.full_scale}, row)
        if self._probed:
            probes = Probe.a, Probe.b, Probe.c, Probe.d, Probe.e, Probe.f
            memory.fill(dict(zip(probes, slots, strict=True)))

    def _load_sampling(self, build: Build, memory: Memory) -> None:
        steady, sampling, own, windows = build.steady, self._sampling, SensorState, self._windows
        first_sample, ticks = -self._delays - self._history, sampling.ticks_per_sample
        tick = np.minimum(
            -self._delays * ticks - windows - 1,
            first_sample * ticks - np.minimum(ticks, _MOST_CYCLES_BEFORE * windows) + 1,
        )
        angle = math.tau / self._ticks_per_cycle
        start_angle = steady.step_angle * (1 + steady.flow.speed[:, self.nodes])
        tick_gain = 1 / self._tick_area(steady.step_angle)
        tick_gain[self._probed] = 1 / self._steps_per_tick[self._probed]
        response = self._response(start_angle, steady.step_angle)
        v = steady.mode_voltages[:, self.nodes] * response
        i = self._currents(steady, steady.mode_voltages, *steady.currents) * response
        memory.fill(
            {
                own.first_phasor: np.cumsum(windows) - windows,
                own.is_filtered: sampling.is_filtered,
                own.ticks_per_sample: ticks,
                own.wave_ticks: sampling.wave_ticks,
                own.averages_levels: sampling.averages_levels,
                own.wave_delay_s: sampling.wave_delay_s,
                own.lead: self._leads,
                own.tick_gain: tick_gain,
                own.wave_gain: np.sin(angle / 2) / np.sin(angle / 2 * sampling.wave_ticks),
                own.samples_per_cycle: self._rates / build.circuit.f_hz,
                own.steps_per_tick: self._steps_per_tick,
                own.ticks_per_cycle: self._ticks_per_cycle,
                own.turn_cos: np.cos(angle),
                own.turn_sin: np.sin(angle),
                own.tick: tick - self._lags,
                own.due: -1,
                own.samples: first_sample,
                own.f_hz: build.circuit.f_hz,
                own.rotor: 1,
                own.start_angle_step: start_angle,
                own.v_cosine: v.real,
                own.v_sine: -v.imag,
                own.i_cosine: i.real,
                own.i_sine: -i.imag,
                SolverState.due: -1,
            }
        )

    def _response(self, angle: Array, nominal: float) -> Array:
        """Return what the filters make of waves that turn by this angle a step."""
        filtered = np.exp(-0.5j * angle * self._steps_per_tick) * self._tick_area(angle)
        gain = 1 / self._tick_area(nominal)
        return np.where(self._sampling.is_filtered, filtered * gain, 1)[..., None]

    def _tick_area(self, step_angle: Array | float) -> Array:
        """Return the amplitude of a unit sinusoid's trapezoidal sum over one tick."""
        return np.asarray(
            np.sin(0.5 * step_angle * self._steps_per_tick) / np.tan(0.5 * step_angle)
        )

    def _currents(self, steady: SteadyState, v: Array, through: Array, drawn: Array) -> Array:
        delivered = steady.delivered(through)
        i = np.zeros((*v.shape[:-2], len(self._settings), 3), complex)
        for row, shares in enumerate(self._shares):
            for share in shares:
                if share.breaker == NONE:
                    currents = drawn if share.is_at_start else delivered
                    i[..., row, :] += share.sign * currents[..., share.branch, :]
                else:
                    breaker = steady.circuit.breakers[share.breaker]
                    u = v[..., breaker.start, :] - v[..., breaker.end, :]
                    i[..., row, :] += (
                        share.sign * breaker.y * (u @ CLARKE * breaker.poles) @ CLARKE.T
                    )
        return i


def cycle_values(model: Assembly, lanes: Any, side: int) -> Array:
    """Return each sensor's newest whole-cycle values, over (..., sensor, column)."""
    memory, lanes = model.memory, np.asarray(lanes)
    counts = memory.view(SensorState.samples)[*np.divmod(lanes, memory.width)][..., 0]
    newest = counts.astype(int) - 1 + model.tapes.first_rows
    per_cycle = memory.view(SensorState.samples_per_cycle)[0]
    return model.tapes.cycles(lanes[..., None], side, newest, per_cycle)


def channel_row(scenario: WithSensors, signal: str) -> int:
    row, column = scenario.signal_position(signal)
    return row * CHANNEL_COUNT + column
