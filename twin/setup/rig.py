"""Draws of one structure, built into lanes of the solver's memory and ready to step."""

import copy
import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.signals import ON_STEP
from ..network.build import wire_network
from ..network.circuit import is_nonzero
from ..network.consumers import apply_demands, power_terms, set_peak
from ..network.islands import links_of, reach
from ..network.network import Element
from ..scenario.distributions import stream_key
from ..simd.memory import ROOT
from ..simulation.binding import ScenarioInstance
from ..solver.compiled import kernel_for
from .consumers import Consumers
from .dc_sides import DcSides
from .inverters import Inverters, structure_of
from .sensors import Sensors
from .settled import SteadyState
from .start import Start
from .supervision import load_controller, load_guards, load_relays, supervision_counts
from .supplies import Supplies

_NAMED_IN_A_NOTE = 5


def structure(draw: ScenarioInstance) -> Hashable:
    """Return what draws must agree on to run side by side. All else may differ by lane."""
    scenario = draw.scenario
    return (
        draw.network,
        draw.needs,
        draw.spots,
        scenario.duration_s,
        scenario.solver_step_s,
        tuple((line, len(cuts)) for line, cuts in draw.cuts.items()),
        tuple(map(structure_of, scenario.inverters)),
        tuple((s.name, s.rate_hz, s.sampling, s.side, s.device) for s in scenario.sensors),
        tuple(relay.sensor for relay in scenario.relays),
        tuple((profile.target, profile.device) for profile in scenario.profiles),
        (c := scenario.controller)
        and (c.sensor, c.grid_sensor, c.rate_hz, c.delay_s, c.jitter_s, len(c.shed)),
    )


class CompiledModel:
    """Only `memory`, `tapes` and `consumers.power` change during a run; `adopt` starts another."""

    def __init__(self, draws: Sequence[ScenarioInstance], width: int, start: Start) -> None:
        first, scenarios = draws[0], [draw.scenario for draw in draws]
        self.step_s, self.start = first.scenario.solver_step_s, start
        self.structure = structure(first)
        self.memo: dict[Hashable, Any] = {}  # for what its users work out from the structure
        wiring = wire_network(first.network, first.needs, scenarios, [draw.cuts for draw in draws])
        self.circuit = circuit = wiring.circuit
        if first.outside:
            hold = circuit.holds[circuit.supplies[self.supply_row(first.outside.source)].hold]
            hold.v = hold.v * start.boundary_shift
        units = [scenario.inverters for scenario in scenarios]
        self._inverters = inverters = Inverters(
            wiring, units, self.step_s, start, bool(first.scenario.controller)
        )
        self.dc = DcSides(units)
        sensors = Sensors(draws, circuit, inverters, self.dc)
        terms, scale = self._demand(draws)

        settled = SteadyState(circuit, terms * scale[..., None, None], self.step_s)
        supplies, self.consumers = Supplies(settled), Consumers(settled, terms, scale)
        inverters.settle(settled)
        through, drawn = settled.currents()

        counts = {
            "sources": len(circuit.supplies),
            "followers": int(self.consumers.is_follower.sum()),
            "inverters": len(inverters.units),
            "faults": 0,
            "tamperings": 0,
            "waves": 0,
        }
        counts |= sensors.counts | self.dc.counts | supervision_counts(first.scenario)
        self.memory = memory = settled.allocate(width, counts)
        settled.load(memory, through)
        supplies.load(memory, settled, through, draws)
        self.consumers.load(memory, settled)
        inverters.load(memory, settled)
        self.dc.load(memory, inverters, self.step_s)
        sensors.load(memory, settled, through, drawn)
        load_guards(memory, scenarios, inverters, settled)
        load_relays(memory, scenarios, circuit.f_hz)
        load_controller(memory, scenarios, inverters, start, sensors.nominal_v[0].tolist())
        if first.scenario.controller:
            memory.fill("centrals", key=[[stream_key(draw.seed, "controller")] for draw in draws])
        for k, profile in enumerate(first.scenario.profiles):
            if profile.device:
                values = [[draw.curves[k].values[0]] for draw in draws]
                memory.fill(
                    "dc_devices", [self.dc.device_rows[profile.device]], irradiance_w_m2=values
                )

        self.node_rows, self.node_order = settled.node_rows, settled.order
        self.supply_emf, self.full_scale, self.tapes = (
            supplies.emf,
            sensors.full_scale,
            sensors.tapes,
        )
        self.sensor_v, self.start_v = sensors.nominal_v, settled.mode_voltages()
        self.supply_y = circuit.stacked([circuit.branches[s.branch].y for s in circuit.supplies])
        self.notes = first.network.notes + self._assumptions()
        # For `settling`.
        self.asked_pu, self.is_floating = (
            inverters.asked_pu,
            settled.flow.is_floating[sensors.nodes],
        )
        self.sensor_speed = settled.flow.speed[:, sensors.nodes]
        if first.outside:
            self.boundary_power = supplies.power[:, self.supply_row(first.outside.source)]

    def _demand(self, draws: Sequence[ScenarioInstance]) -> tuple[Array, Array]:
        """Return the consumers' power terms, and the share of them that each starts with.

        One that follows a profile is sized for the profile's peak.
        """
        network, circuit = draws[0].network, self.circuit
        terms, rows = power_terms(circuit), {c.element: k for k, c in enumerate(circuit.consumers)}
        scale = np.ones(terms.shape[:2])
        self.profiled: dict[int, int] = {}
        for k, profile in enumerate(draws[0].scenario.profiles):
            if profile.target:
                self.profiled[k] = row = rows[network.find(*profile.target).element]
                circuit.consumers[row].is_on = True
                for lane, draw in enumerate(draws):
                    peak_w = draw.curves[k].peak
                    set_peak(terms[lane, row], peak_w, profile.target[0])
                    scale[lane, row] = draw.curves[k].values[0] / (peak_w or 1)
        apply_demands(terms, network, circuit, [draw.scenario.loads for draw in draws])
        return terms, scale

    def refuse_overload(self) -> None:
        self._inverters.refuse_overload()

    def step_at(self, time_s: float) -> int:
        """Return the first step that is not before a time."""
        return math.ceil(time_s / self.step_s - ON_STEP)

    def steps_in(self, interval_s: float) -> int:
        return max(round(interval_s / self.step_s), 1)

    def orders(self, lane: int) -> tuple[float, float, float] | None:
        """Return the central controller's newest message: keep, and offsets of P and Q in pu."""
        memory = self.memory
        if not memory.counts["centrals"]:
            return None
        block, w = divmod(lane, memory.width)
        due = int(memory.view("centrals", "due").item(block, w, 0, 0))
        sent = due // memory.view("centrals", "period_steps").item(block, 0)
        place = block, w, (sent - 1) % memory.counts["messages"], 0
        keep, p, q = (
            memory.view("messages", x).item(place) for x in ("keep", "p_offset", "q_offset")
        )
        return keep, p, q

    def cycles(self, lanes: Any, side: int) -> Array:
        """Return each sensor's newest whole-cycle values, over (..., sensor, column)."""
        memory, lanes = self.memory, np.asarray(lanes)
        counts = memory.view("sensors", "samples")[*np.divmod(lanes, memory.width)][..., 0]
        newest = counts.astype(int) - 1 + self.tapes.first_rows
        per_cycle = memory.view("sensors", "samples_per_cycle")[0]
        return self.tapes.cycles(lanes[..., None], side, newest, per_cycle)

    def supply_row(self, element: Element) -> int:
        return [supply.element for supply in self.circuit.supplies].index(element)

    def copied(self, step: int) -> "CompiledModel":
        """Return a rig that shares only what never changes, with the tape up to `step`."""
        rig = copy.copy(self)
        rig.memory, rig.tapes = copy.copy(self.memory), self.tapes.copied(step)
        rig.memory.fill("sensors", first_row=rig.tapes.first_rows)
        rig.consumers = copy.copy(self.consumers)
        for owner, name in rig._lane_arrays():
            setattr(owner, name, getattr(owner, name).copy())
        return rig

    def _lane_arrays(self) -> list[tuple[object, str]]:
        """Name what events and attacks look up by lane."""
        own = ("supply_emf", "supply_y", "full_scale", "sensor_v")
        of_consumers = ("power", "rated_power", "u", "v", "stretch")
        return [(self, name) for name in own] + [(self.consumers, name) for name in of_consumers]

    def adopt(self, lane: int, other: "CompiledModel", source: int) -> None:
        """Put a lane at the start of a run that a rig of the same structure holds `ready`."""
        self.memory.adopt(lane, other.memory, source)
        for (owner, name), (giver, _) in zip(
            self._lane_arrays(), other._lane_arrays(), strict=True
        ):
            getattr(owner, name)[lane] = getattr(giver, name)[source]
        if self.tapes.lengthen_leads(other.tapes):
            self.reserve(self.tapes.last_step)

    def make_ready(self) -> None:
        """Settle the DC sides, which the kernel does for whole blocks only, but sample nothing."""
        self.reserve(0)
        self.memory.fill(ROOT, due=1)
        self.stand_still()
        self.memory.fill(ROOT, due=-1)

    def stand_still(self) -> None:
        """Let the kernel do all that is due now, and no step."""
        memory, steps = self.memory, np.zeros(self.memory.blocks, int)
        kernel_for(memory.width)(memory.data, self.tapes.array, steps, 0, memory.blocks)

    def is_connected(self, lane: int) -> bool:
        """Return whether any inverter reaches a grid, once the breakers have done as told."""
        circuit = self.circuit
        grids = (
            circuit.branches[s.branch].end for s in circuit.supplies if s.element.kind != "gen"
        )
        fed = self._reached(lane, tuple(grids))
        return any(circuit.bus_nodes[bus] in fed for bus in self._inverters.buses)

    def formed_nodes(self, lane: int) -> frozenset[int]:
        """Return the nodes that a grid, a machine or a working voltage-source bridge reaches."""
        circuit, units = self.circuit, self._inverters
        is_gated = self.memory.get(lane, "inverters", slice(None), "is_gated") > 0
        sources = [circuit.branches[supply.branch].end for supply in circuit.supplies]
        return self._reached(lane, (*sources, *units.terminals[is_gated & units.holds_voltage]))

    def _reached(self, lane: int, roots: tuple[int, ...]) -> frozenset[int]:
        circuit, wanted = self.circuit, self.memory.get(lane, "breakers", slice(None), "wanted")
        if (key := ("reached", roots, wanted.tobytes())) not in self.memo:
            closed = [b for b, poles in zip(circuit.breakers, wanted, strict=True) if poles.any()]
            links = links_of(circuit, [b for b in circuit.branches if is_nonzero(b.y)] + closed)
            self.memo[key] = frozenset(dict(reach(links, list(roots))))
        nodes: frozenset[int] = self.memo[key]
        return nodes

    def reserve(self, last_step: int, kept_from_step: int = 0) -> None:
        self.tapes.reserve(last_step, kept_from_step)
        self.memory.fill("sensors", first_row=self.tapes.first_rows)

    def make_room(self, table: str, rows: int) -> None:
        if rows > self.memory.counts[table]:
            self.memory = self.memory.resized(**{table: 2 * rows})

    def _assumptions(self) -> list[str]:
        notes = []
        for assumption, elements in self.circuit.assumptions.items():
            unique = list(dict.fromkeys(elements))
            for kind in dict.fromkeys(element.kind for element in unique):
                keys = [str(element.key) for element in unique if element.kind == kind]
                few = len(keys) <= _NAMED_IN_A_NOTE
                whom = f"{kind} {', '.join(keys)}" if few else f"{len(keys)} {kind}s"
                notes.append(f"Assumed {assumption} for {whom}.")
        return notes
