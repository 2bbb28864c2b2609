"""Sensors: where they measure, how often, and how well."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.signals import CHANNEL_COUNT, COLUMNS, ON_STEP
from ..network.circuit import Circuit
from ..network.consumers import FEEDING
from ..network.network import Element, Row
from ..scenario.distributions import stream_key
from ..scenario.equipment import Sensor
from ..scenario.sampling import Sampling
from ..simd.memory import ROOT, Memory
from ..simulation.binding import ScenarioInstance, Spot
from ..solver.cycles import samples_in_cycle
from ..solver.modes import PEAK_PER_RMS
from ..solver.state import NONE
from ..solver.tape import Tapes
from .dc_sides import DcSides
from .inverters import Inverters
from .settled import SteadyState

_MOST_CYCLES_BEFORE = 50  # of steady state, for a slow sensor's first sample
_FREQUENCY_FULL_SCALE_HZ = 5.0
_LEAST_VA = 1e3
_AS_SAMPLED = ("is_filtered", "wave_ticks", "averages_levels", "wave_delay_s")
_HIGHEST_REAL_RATING_KA = 50.0  # converted cases mark "no limit" with a huge number


class _Term(NamedTuple):
    branch: int
    breaker: int
    is_at_start: bool
    sign: float


class Sensors:
    def __init__(
        self, draws: Sequence[ScenarioInstance], circuit: Circuit, inverters: Inverters, dc: DcSides
    ) -> None:
        first, self._dc = draws[0], dc
        self.specs, self.step_s = first.scenario.sensors, first.scenario.solver_step_s
        owned = _rows_by_owner(circuit)
        places = [
            _place(circuit, owned, inverters, spot, spec.side == "bridge")
            for spec, spot in zip(self.specs, first.spots, strict=True)
        ]
        self.nodes, self.terms = [node for node, _ in places], [terms for _, terms in places]

        rates = np.array([first.scenario.rate_of(spec) for spec in self.specs])
        samplings = [first.scenario.sampling_of(spec, circuit.f_hz) for spec in self.specs]
        self._sampling = dict(zip(Sampling._fields, np.array(samplings, float).T, strict=True))
        steps, self.ticks_per_sample = (
            self._sampling[name] for name in ("steps_per_sample", "ticks_per_sample")
        )
        self._per_cycle = rates / circuit.f_hz
        self._leads = np.array([samples_in_cycle(rate, circuit.f_hz) - 1 for rate in rates])
        self.steps_per_tick = steps / self.ticks_per_sample
        self.ticks_per_cycle = 1 / (self.steps_per_tick * self.step_s * circuit.f_hz)
        self.windows = self.ticks_per_cycle.astype(int) + 1

        lanes = [draw.scenario.sensors for draw in draws]
        self.delays = np.ceil(
            np.array([[s.delay_s for s in lane] for lane in lanes]) * rates - ON_STEP
        )
        self.nominal_v = circuit.stacked([circuit.nodes[n].nominal_v for n in self.nodes], float)
        self.full_scale = self._full_scale(first, circuit, inverters)
        self._scale_dc(draws, inverters)
        for lane, specs in enumerate(lanes):
            for row, spec in enumerate(specs):
                for channel, scale in spec.full_scale.items():
                    self.full_scale[lane, row, COLUMNS[channel]] = scale
        self._jitter = np.ceil(
            np.array([[s.jitter_s for s in lane] for lane in lanes]) * rates - ON_STEP
        )
        self._loss = [[s.loss_pu for s in lane] for lane in lanes]
        self._noise = np.array([[s.noise_pu for s in lane] for lane in lanes])
        self._quantum = np.array(
            [[2.0 ** (1 - s.bits) if s.bits else 0 for s in lane] for lane in lanes]
        )
        self._keys = [[stream_key(d.seed, f"noise/{s.name}") for s in self.specs] for d in draws]
        leads = self.delays.max(axis=0).astype(int) + self._leads
        self.tapes = Tapes(len(draws), steps.tolist(), leads.tolist())

    @property
    def counts(self) -> dict[str, int]:
        return {
            "sensors": len(self.specs),
            "terms": sum(map(len, self.terms)),
            "channels": len(self.specs) * CHANNEL_COUNT,
            "past_phasors": int(self.windows.sum()),
        }

    def _full_scale(self, draw: ScenarioInstance, circuit: Circuit, inverters: Inverters) -> Array:
        volts = self.nominal_v
        power = np.ones_like(volts)
        demands = {c.element: sum(abs(sum(limb)) for limb in c.power) for c in circuit.consumers}
        whole_va = np.maximum(
            max(sum(demands.values()), _LEAST_VA), inverters.rating_va.sum(axis=1)
        )
        for row, (element, _) in enumerate(draw.spots):
            if element and element.kind == "inverter":
                power[:, row] = inverters.rating_va[:, draw.scenario.inverter_row(str(element.key))]
            elif element:
                rating = _rating_va(draw.network[element], volts[0, row])
                power[:, row] = rating or demands.get(element) or whole_va
        peak_v, peak_a = PEAK_PER_RMS * volts, PEAK_PER_RMS * power / volts
        hertz = np.full_like(volts, _FREQUENCY_FULL_SCALE_HZ)
        return np.stack([*[peak_v] * 3, *[peak_a] * 3, volts, power, power, hertz], axis=-1)

    def _scale_dc(self, draws: Sequence[ScenarioInstance], inverters: Inverters) -> None:
        for row, (spec, (element, _)) in enumerate(zip(self.specs, draws[0].spots, strict=True)):
            if element and (spec.device or spec.side == "dc"):
                scale = self.full_scale[:, row].T
                if spec.device:
                    scale[COLUMNS["p_w"]] = [
                        getattr(d.scenario.device(spec.device), "rating_w", 1) for d in draws
                    ]
                volts = 2 * inverters.half_dc_v[:, draws[0].scenario.inverter_row(str(element.key))]
                self.nominal_v[:, row] = volts
                scale[COLUMNS["vdc_v"]], scale[COLUMNS["soc_pu"]] = volts, 1
                scale[COLUMNS["idc_a"]] = scale[COLUMNS["p_w"]] / volts

    def _dc_bus(self, spec: Sensor) -> int:
        if spec.device:
            return self._dc.bus_of_device[spec.device]
        return self._dc.bus_of_inverter[str(spec.inverter)] if spec.side == "dc" else NONE

    def _tick_area(self, step_angle: Array | float) -> Array:
        """Return the amplitude of a unit sinusoid's trapezoidal sum over one tick."""
        return np.asarray(np.sin(0.5 * step_angle * self.steps_per_tick) / np.tan(0.5 * step_angle))

    def load(self, memory: Memory, settled: SteadyState, through: Array, drawn: Array) -> None:
        circuit, v = settled.circuit, settled.mode_voltages()
        i = np.zeros((circuit.lanes, len(self.specs), 3), complex)
        for row, terms in enumerate(self.terms):
            for term in terms:
                if term.breaker == NONE:
                    i[:, row] += (
                        term.sign * (drawn if term.is_at_start else through)[:, term.branch]
                    )
                else:
                    breaker = circuit.breakers[term.breaker]
                    i[:, row] += term.sign * breaker.y * (v[:, breaker.start] - v[:, breaker.end])
        sizes = [len(terms) for terms in self.terms]
        first_sample, ticks = -self.delays - self._leads, self.ticks_per_sample
        tick = np.minimum(
            -self.delays * ticks - self.windows - 1,
            first_sample * ticks - np.minimum(ticks, _MOST_CYCLES_BEFORE * self.windows) + 1,
        )
        angle, sampling = math.tau / self.ticks_per_cycle, self._sampling
        start_angle = settled.step_angle * (1 + settled.flow.speed[:, self.nodes])
        dc_buses = np.array([self._dc_bus(spec) for spec in self.specs])
        tick_gain = 1 / np.where(
            dc_buses == NONE, self._tick_area(settled.step_angle), self.steps_per_tick
        )
        filtered = np.exp(-0.5j * start_angle * self.steps_per_tick) * self._tick_area(start_angle)
        response = np.where(sampling["is_filtered"], filtered * tick_gain, 1)[..., None]
        seen_v, i = v[:, self.nodes] * response, i * response
        memory.fill(
            "sensors",
            node=settled.node_rows[self.nodes],
            dc_bus=dc_buses,
            dc_device=[self._dc.device_rows.get(spec.device or "", NONE) for spec in self.specs],
            first_term=np.cumsum(sizes) - sizes,
            end_term=np.cumsum(sizes),
            first_phasor=np.cumsum(self.windows) - self.windows,
            ticks_per_sample=ticks,
            **{name: sampling[name] for name in _AS_SAMPLED},
            lead=self._leads,
            tick_gain=tick_gain,
            wave_gain=np.sin(angle / 2) / np.sin(angle / 2 * sampling["wave_ticks"]),
            samples_per_cycle=self._per_cycle,
            steps_per_tick=self.steps_per_tick,
            ticks_per_cycle=self.ticks_per_cycle,
            turn_cos=np.cos(angle),
            turn_sin=np.sin(angle),
            tick=tick,
            due=-1,
            samples=first_sample,
            delay=self.delays,
            jitter=self._jitter,
            loss=self._loss,
            newest=-self.delays - 1,
            key=self._keys,
            is_ideal=(self._noise == 0) & (self._quantum == 0),
            f_hz=circuit.f_hz,
            rotor=1,
            start_angle_step=start_angle,
            v_cosine=seen_v.real,
            v_sine=-seen_v.imag,
            i_cosine=i.real,
            i_sine=-i.imag,
        )
        memory.fill(ROOT, due=-1)
        memory.fill("channels", substitute=np.nan)
        columns = np.array([term for terms in self.terms for term in terms]).reshape(-1, 4).T
        memory.fill("terms", **dict(zip(_Term._fields, columns, strict=True)))
        if len(rows := np.flatnonzero(columns[1] != NONE)):
            breakers = [circuit.breakers[int(k)] for k in columns[1, rows]]
            start, end = settled.node_rows[np.array([(b.start, b.end) for b in breakers]).T]
            memory.fill("terms", rows, start=start, end=end)
        for name, share in (("noise", self._noise), ("quantum", self._quantum)):
            memory.fill(
                "channels",
                **{name: (self.full_scale * share[..., None]).reshape(circuit.lanes, -1)},
            )


def _rows_by_owner(circuit: Circuit) -> dict[Element | None, list[int]]:
    owned = defaultdict(list)
    for row, branch in enumerate(circuit.branches):
        owned[branch.owner].append(row)
    return owned


def _place(
    circuit: Circuit,
    owned: dict[Element | None, list[int]],
    inverters: Inverters,
    spot: Spot,
    is_inside: bool,
) -> tuple[int, list[_Term]]:
    """Return the node that a sensor measures, and the currents that it adds up."""
    element, node = spot.element, circuit.bus_nodes[spot.bus]
    if element is None:
        return node, []
    if is_inside:
        k = [unit.name for unit in inverters.units].index(str(element.key))
        return inverters.nodes[k], [_Term(inverters.bridges[k], NONE, False, 1.0)]
    sign = -1.0 if element.kind in FEEDING else 1.0
    if element.kind == "switch":
        rows = [row for row, breaker in enumerate(circuit.breakers) if breaker.owner == element]
        return node, [
            _Term(NONE, row, False, sign if circuit.breakers[row].part == spot.bus else -sign)
            for row in rows
        ]
    terminal = circuit.terminals.get((element, spot.bus))
    branches = [(row, circuit.branches[row]) for row in owned[element]]
    leaving = [_Term(row, NONE, True, sign) for row, branch in branches if branch.start == terminal]
    return node, leaving + [
        _Term(row, NONE, False, -sign) for row, branch in branches if branch.end == terminal
    ]


def _rating_va(row: Row, volts: float) -> float:
    if 0 < (rating_ka := row.limit("max_i_ka") or row.limit("in_ka")) < _HIGHEST_REAL_RATING_KA:
        return math.sqrt(3) * volts * 1e3 * rating_ka * row.number("parallel", 1)
    rating_mva = (row.limit("sn_mva") or row.limit("sn_hv_mva")) * row.number("parallel", 1)
    return max(1e6 * rating_mva, 0)
