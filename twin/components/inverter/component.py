"""Inverters in the circuit and in the power flow, and their state at t = 0."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.errors import InputError, ScenarioError
from ...network.circuit import EARTH, Branch, Circuit, Injection, Node, Value, VoltageConstraint
from ...network.modes import PEAK_PER_RMS
from ...network.network import Network
from ...network.phasors import detuned
from ...network.references import live_bus
from ...network.rows import Element
from ...network.wiring import Wiring
from ...simd.compiling import Kernel
from ...simd.layout import FieldOf, Struct
from ...simd.memory import ALL, Cell, Memory
from ...solver.state import NONE
from ...solver.step import Stage
from ..base.assembly import Build, Wants
from ..base.component import Component, Metering, register_component
from ..base.run import Run
from .controls.current_loop import CurrentLoopState
from .controls.law import LAWS, ControlLaw, OperatingPoint
from .dead_time_start import equivalent_ohm
from .driving import inverter_driver
from .events import OpenSwitch, ResetTrip, SetPointStep, Trip
from .settings import Inverter, WithInverters
from .single_phase.connection import Limb, as_sequences, limb_of
from .single_phase.law import SinglePhaseFollowing
from .sizing import Sizes, assumptions
from .state import InverterState, InverterTables


@register_component
class Inverters(Component):
    """Two-level bridges, each behind an L, LC or LCL filter and perhaps a transformer.

    The bridge and its inductor are a voltage source behind R + L/dt. docs/models/inverters.md has
    the equations. The microgrid controller and the DC sides set `orders` and `withheld_pu` before
    `stamp`, so that the power flow starts from what they allow. `Legs` does so with `dead_ohm`.
    """

    name = "inverters"
    events = (OpenSwitch, Trip, ResetTrip, SetPointStep)

    @classmethod
    def kinds(cls, scenario: WithInverters) -> Sequence[type]:
        used = sorted({unit.control for unit in scenario.inverters})
        return list(dict.fromkeys([*LAWS.built_in(), *map(LAWS.find, used)]))

    @classmethod
    def structs_of(cls, kinds: Sequence[Any]) -> Sequence[type[Struct]]:
        states = [law.State for law in kinds]
        if len(set(states)) < len(states):
            raise InputError(
                "each control law needs a State class of its own; subclass the other's"
            )
        return InverterTables, InverterState, *states

    @classmethod
    def kernels(cls, kinds: Sequence[Any]) -> Mapping[Stage, Kernel]:
        return {Stage.DRIVE: inverter_driver(kinds)}

    @classmethod
    def want(cls, scenario: WithInverters, network: Network, wants: Wants) -> None:
        for k, unit in enumerate(scenario.inverters):
            live_bus(network, unit.bus, ("inverters", k, "bus"))

    @classmethod
    def structure(cls, scenario: WithInverters) -> Hashable:
        return tuple(
            (
                (unit.name, unit.bus, unit.control, unit.bridge, unit.filter.type, unit.wires),
                not unit.dead_time_s,
                not unit.transformer,
                None if unit.modulation_pu is None else unit.modulation_pu > 0,
            )
            for unit in scenario.inverters
        )

    def __init__(self, build: Build) -> None:
        lanes: list[list[Inverter]] = [scenario.inverters for scenario in build.scenarios]
        self.settings, wiring = lanes[0], build.wiring
        self.units = {unit.name: row for row, unit in enumerate(self.settings)}
        self.laws = [unit.law for unit in self.settings]
        self.buses = [int(wiring.network.find("bus", u.bus).element.key) for u in self.settings]
        bus_v = np.array([wiring.bus_voltage(bus) for bus in self.buses])
        self.limbs: dict[int, Limb] = {}  # of the single-phase ones, by row
        self._peak_per_rms = np.full(len(bus_v), PEAK_PER_RMS)  # of a leg's voltage
        for name, phases in wiring.network.single_phase_units:
            k = self.units[name]
            self.limbs[k] = limb_of(wiring.network, self.buses[k], phases, bus_v[k])
            self.laws[k] = SinglePhaseFollowing
            bus_v[k], self._peak_per_rms[k] = self.limbs[k].rated_v, math.sqrt(1 / 2)
        self.sizes = Sizes(lanes, bus_v, build.circuit.f_hz, build.step_s)
        self.works = np.array([unit.bridge != "blocked" for unit in self.settings], bool)
        self._law_rows: dict[type[ControlLaw], list[int]] = defaultdict(list)
        for row, law in enumerate(self.laws):
            self._law_rows[law].append(row)
        # Their steady state is not set by a power, but by the bridge's voltage or its absence.
        self.is_passive = ~self.works | ~np.isnan(self.sizes.given["modulation_pu"][0])
        self.orders: tuple[Array | float, ...] = 1.0, 0.0, 0.0  # keep, and offsets of P and Q
        self.withheld_pu: Array | float = 0.0
        self.has_dead_time = any(unit.dead_time_s for unit in self.settings)
        self.dead_ohm: Array | float = 0.0  # in series, it drops what the dead time loses

    def stamp(self, build: Build) -> None:
        sizes, (keep, p_offset, q_offset) = self.sizes, self.orders
        self.asked_pu = keep * sizes.given["p_w"] / sizes.rating_va + p_offset
        q_var = sizes.given["q_var"] + q_offset * sizes.rating_va
        self._start_va = (self.asked_pu - self.withheld_pu) * sizes.rating_va + 1j * q_var
        self._z_stepped_pu = sizes.stepped_impedance(0.0) / sizes.base_ohm
        self._injections: dict[int, int] = {}  # by row
        self._y_negative: list[Value] = []  # as each law draws it
        self._is_rippling = np.zeros(len(self.settings), bool)
        places = [self._attach(build.wiring, k) for k in range(len(self.settings))]
        self.terminals, self.nodes, self.bridges, self._capacitors = (
            np.array(places, int).reshape(-1, 4).T
        )

    def _attach(self, wiring: Wiring, k: int) -> tuple[int, int, int, int]:
        circuit, sizes, unit = wiring.circuit, self.sizes, self.settings[k]
        element, label = Element("inverter", unit.name), f"inverter {unit.name}"
        node = terminal = wiring.terminal(element, self.buses[k])
        in_flow, has_neutral = bool(self.is_passive[k]), unit.wires == 4
        for assumption in assumptions(unit):
            circuit.assumptions[assumption].append(element)
        if unit.transformer or unit.filter.type == "lcl":
            node = circuit.add_node(Node((element, "filter"), label, sizes.rated_v[:, k]))
            base_s = sizes.rating_va[:, k] / sizes.bus_v[k] ** 2
            y = base_s / sizes.z_to_bus[:, k]
            to_bus = Branch(
                element, "to bus", node, terminal, y, y if has_neutral else 0, in_flow=in_flow
            )
            circuit.add_branch(to_bus)
            if unit.transformer:
                to_bus.ratio = sizes.ratio[:, k]
                y_zero = base_s / sizes.z_transformer[:, k]
                circuit.add_shunt(element, "earthing", terminal, 0, y_zero)
        capacitor = NONE
        if unit.filter.type != "l":
            y = sizes.y_capacitor[:, k]
            y_zero = y if has_neutral else 0
            capacitor = circuit.add_branch(
                Branch(element, "capacitor", node, EARTH, y, y_zero, in_flow=in_flow)
            )
        g = 1 / (sizes.r_ohm[:, k] + sizes.l_per_step[:, k])
        bridge = circuit.add_source(element, "bridge", label, node, g, 0)
        circuit.branches[bridge].y_negative = 0
        if self.works[k]:
            self._enter_flow(circuit, k, label, terminal, circuit.branches[bridge])
        self._y_negative.append(circuit.branches[bridge].y_negative)
        if k in self.limbs:
            self.limbs[k].connect(wiring, self.buses[k], bridge, capacitor)
        return terminal, node, bridge, capacitor

    def _enter_flow(
        self, circuit: Circuit, k: int, label: str, terminal: int, bridge: Branch
    ) -> None:
        sizes, law, given = self.sizes, self.laws[k], self.sizes.given
        z_pu = law.negative_impedance_pu(sizes.z_virtual[:, k], self._z_stepped_pu[:, k])
        if z_pu is not None:
            bridge.y_negative = 1 / (z_pu * sizes.base_ohm[:, k])
        if self.is_passive[k]:
            bridge.in_flow, bridge.y_flow = True, 1 / (sizes.z_inductor + self.dead_ohm)[:, k]
            size = given["modulation_pu"][:, k] * sizes.half_dc_v[:, k] / PEAK_PER_RMS
            v = size * np.exp(1j * np.radians(given["angle_deg"][:, k]))
            circuit.holds.append(VoltageConstraint(label, bridge.start, v))
            return
        rating = sizes.rating_va[:, k] * law.is_forming
        stiffness, speed = rating / given["droop_pu"][:, k], sizes.f_hz[:, k] / circuit.f_hz - 1
        power = self._start_va[:, k] + stiffness * speed
        q_per_pu = rating / given["q_droop_pu"][:, k]
        self._injections[k] = len(circuit.injections)
        circuit.injections.append(
            Injection(
                label, terminal, power, stiffness, q_per_pu, given["v_pu"][:, k], law.is_forming
            )
        )
        if k in self.limbs:
            circuit.injections[-1].limb = self.limbs[k].wiring[0]

    def draw_negative_sequence(self, circuit: Circuit, k: int, y: Array, counted_s: Array) -> None:
        """Replace what a law is taken to draw, for one whose ripple `UnbalancedStart` adds."""
        circuit.branches[self.bridges[k]].y_negative = self._y_negative[k] = y
        circuit.injections[self._injections[k]].negative_s = counted_s
        self._is_rippling[k] = True

    def settle(self, build: Build) -> None:
        """Work back from the power at each bus to the bridge's voltage."""
        if not self.settings:
            return
        steady, sizes, active = build.steady, self.sizes, ~self.is_passive
        v, inner = steady.v, steady.net.start[self.bridges]
        bridges = [build.circuit.branches[bridge] for bridge in self.bridges]
        self._speed = steady.flow.speed[:, self.nodes] = steady.flow.speed[:, self.terminals]
        is_direct = [law.is_open_loop for law in self.laws]
        self._z_bridge = np.where(is_direct, sizes.z_inductor, sizes.stepped_impedance(self._speed))
        stretch = steady.stretch(self.terminals)
        self._z_to_bus = sizes.z_to_bus.real + 1j * sizes.z_to_bus.imag * stretch
        self._power = np.zeros_like(self._z_bridge)
        self._power[:, active] = steady.flow.injected_power[:, list(self._injections.values())]
        terminal_v = v[:, self.terminals, 0]
        filter_v, is_whole = v[:, self.nodes, 0], np.ones_like(active)
        for k, limb in self.limbs.items():
            terminal_v[:, k] = filter_v[:, k] = limb.voltage(v[:, self.terminals[k]])
            is_whole[k] = False
        i_bus = np.conj(self._power / np.where(active, terminal_v, 1))
        drop = self._z_to_bus * sizes.bus_v**2 / sizes.rating_va * i_bus
        self.v = np.where(active, (terminal_v + drop) / sizes.ratio, filter_v)
        charging = detuned(sizes.y_capacitor, stretch) * self.v
        self.i = active * (sizes.ratio.conj() * i_bus + charging)
        is_driving = np.array([bridge.in_flow for bridge in bridges], bool)
        self.i += is_driving * (v[:, inner, 0] - self.v) / (self._z_bridge + self.dead_ohm)
        y_negative = build.circuit.stacked(self._y_negative)
        if not build.circuit.is_balanced:
            y_negative = detuned(y_negative, stretch)
            for k, row in self._injections.items():  # from here on, the power as it is measured
                counted_s = build.circuit.injections[row].negative_s
                self._power[:, k] -= counted_s * np.abs(v[:, self.terminals[k], 1]) ** 2
        r_step = sizes.r_ohm + sizes.l_per_step
        v[:, self.nodes[active & is_whole], 0] = self.v[:, active & is_whole]
        v[:, inner, 0] = self.v + r_step * self.i
        v[:, inner, 1] = v[:, self.nodes, 1] * (1 - r_step * y_negative)
        for k in self.limbs:
            v[:, inner[k]] = as_sequences(v[:, inner[k], 0])
        self._i_negative = np.conj(-y_negative * v[:, self.nodes, 1])
        self._terminal_pu = np.abs(terminal_v) / sizes.bus_v
        emf = self.v + self._z_bridge * self.i
        if self.has_dead_time:
            self.found_dead_ohm = equivalent_ohm(sizes, emf, self.i, self.settings)
            self.dead_ohm = np.where(active, self.found_dead_ohm, self.dead_ohm)
            emf += self.dead_ohm * self.i
        self._modulation = emf * self._peak_per_rms / sizes.half_dc_v

    def refuse_start(self) -> None:
        sizes = self.sizes
        for k, unit in enumerate(self.settings):
            current_pu = np.abs(self.i[:, k]) * sizes.rated_v[:, k] / sizes.rating_va[:, k]
            is_over = (current_pu > sizes.given["current_limit_pu"][:, k]).any()
            if is_over and not self.laws[k].is_open_loop:
                cause = (
                    f"the power flow asks {current_pu.max():.3g} pu of current of {unit.name}, "
                    f"above its limit of {unit.current_limit_pu:g}; raise rating_va, or lower its "
                    "power or its island's load"
                )
                raise ScenarioError(("inverters", k), cause)
            if (depth := np.abs(self._modulation[:, k]).max()) > 1 + 1e-9:
                needed = 2 * depth * sizes.half_dc_v[0, k]
                cause = f"{unit.name} needs a dc_v of at least {needed:.0f} V to meet its bus"
                raise ScenarioError(("inverters", k, "dc_v"), cause)

    def rows(self) -> Mapping[type[Struct], int]:
        of_laws: dict[type[Struct], int] = {
            law.State: len(rows) for law, rows in self._law_rows.items()
        }
        return {InverterState: len(self.settings), **of_laws}

    def load(self, build: Build, memory: Memory) -> None:
        if not self.settings:
            return
        steady, sizes, given, unit = build.steady, self.sizes, self.sizes.given, InverterState
        is_floating = steady.flow.is_floating[self.terminals]
        x_step = sizes.l_per_step / sizes.base_ohm
        memory.fill(
            {
                unit.source: [steady.source_rows[bridge] for bridge in self.bridges],
                unit.node: steady.node_rows[self.nodes],
                unit.bridge: self.bridges,
                unit.capacitor: self._capacitors,
                unit.is_switching: [own.bridge == "switching" for own in self.settings],
                unit.rated_v: sizes.rated_v,
                unit.per_volt: 1 / sizes.rated_v,
                unit.per_amp: sizes.rated_v / sizes.rating_va,
                unit.per_va: 1 / sizes.rating_va,
                unit.p_w: given["p_w"],
                unit.q_var: given["q_var"],
                unit.v_pu: sizes.given_or("v_pu", np.where(is_floating, 1.0, self._terminal_pu)),
                unit.f_hz: sizes.f_hz,
                unit.droop_pu: given["droop_pu"],
                unit.q_droop_pu: given["q_droop_pu"],
                **dict(zip((unit.keep, unit.p_offset, unit.q_offset), self.orders, strict=True)),
                unit.p_floor: -np.inf,
                unit.p_ceiling: np.inf,
                unit.power_pu: self._power / sizes.rating_va,
                unit.limit_pu: given["current_limit_pu"],
                unit.is_gated: self.works,
                unit.z_transformer: self._z_to_bus,
                unit.z_filter: self._z_bridge / sizes.base_ohm,
                unit.x_step: x_step,
                unit.current_gain: build.step_s * given["current_bandwidth_per_s"] * x_step,
                unit.integral_share: build.step_s * given["current_corner_per_s"],
                unit.speed: self._speed,
                unit.half_dc_v: sizes.half_dc_v,
                unit.per_half_dc_v: 1 / sizes.half_dc_v,
                unit.l_per_step_ohm: sizes.l_per_step,
                unit.carrier_step: given["carrier_hz"] * build.step_s,
                unit.upper: self.works[:, None],
                unit.lower: self.works[:, None],
            }
        )
        self._start_laws(build, memory)

    def _point_of(self, build: Build, columns: Sequence[Array], rows: list[int]) -> OperatingPoint:
        values: list[Any] = [column[:, rows] for column in columns]
        values += [build.step_s, build.circuit.f_hz, partial(self.sizes.setting, rows)]
        return OperatingPoint(*values)

    def expected_point(self, build: Build, rows: list[int]) -> OperatingPoint:
        """Before the power flow: some inverters at their set-points, and at 1 pu."""
        sizes, power = self.sizes, self._start_va / self.sizes.rating_va
        one, i = np.ones_like(power), power.conj() + sizes.y_capacitor * sizes.base_ohm
        columns = one, i, 0 * one, power, 0 * one.real, one, sizes.z_to_bus, 0 * one
        return self._point_of(build, columns, rows)

    def point(self, build: Build, rows: list[int]) -> OperatingPoint:
        """Return the settled state of some inverters that have one law."""
        sizes, per_amp = self.sizes, self.sizes.rated_v / self.sizes.rating_va
        columns = (
            np.where(self.v == 0, 1e-9, self.v / sizes.rated_v),  # a dead bus needs an angle too
            self.i * per_amp,
            self._i_negative * per_amp * ~self._is_rippling,
            self._power / sizes.rating_va,
            self._speed,
            self._modulation,
            self._z_to_bus,
            self._z_stepped_pu * sizes.base_ohm / sizes.z_inductor - 1,
        )
        return self._point_of(build, columns, rows)

    def _start_laws(self, build: Build, memory: Memory) -> None:
        sizes = self.sizes
        for law, rows in self._law_rows.items():
            fields = dict(law.start(point := self.point(build, rows)))
            if (rotor := fields.get(InverterState.rotor)) is None:
                raise InputError(f"{law.__name__}.start must give InverterState.rotor")
            fields.setdefault(InverterState.v_slow, point.v / rotor)
            if self.has_dead_time and issubclass(law.State, CurrentLoopState):
                lost = (self.dead_ohm / sizes.base_ohm)[:, rows] * point.i
                fields.setdefault(law.State.integral, lost / rotor)
            memory.fill({law.State.inverter: rows})
            for field, value in fields.items():
                if field.struct is InverterState:
                    memory.fill({field: value}, rows)
                else:  # a field that it inherits may have been named by its base
                    memory.fill({law.State.field(field.name): value})

    def forming_nodes(self, run: Run) -> Iterable[int]:
        is_gated = run.get(InverterState.is_gated, ALL) > 0
        gated = compress(zip(self.terminals.tolist(), self.laws, strict=True), is_gated)
        return [node for node, law in gated if law.holds_voltage()]

    def law_row(self, row: int) -> int:
        """Return an inverter's row in its law's table."""
        return self._law_rows[self.laws[row]].index(row)

    def _cell(self, row: int, field: FieldOf) -> Cell:
        law = self.laws[row]
        if field.struct is InverterState:
            return Cell(field, row)
        return Cell(law.State.field(field.name), self.law_row(row))

    def cell(self, unit: str, key: str) -> Cell | None:
        if (row := self.units.get(unit)) is None:
            return None
        field = self.laws[row].State.field(key) or InverterState.field(key)
        return field and self._cell(row, field)

    def set_point_cells(self, unit: str, changes: Mapping[str, float]) -> dict[Cell, Any]:
        row = self.units[unit]
        fields = self.laws[row].set_point_fields(changes)
        return {self._cell(row, field): value for field, value in fields.items()}

    def metering(self, unit: str, side: str) -> Metering | None:
        if (row := self.units.get(unit)) is None or side == "dc":
            return None
        rating = {"p_w": self.sizes.rating_va[:, row]}
        return (
            Metering(rating, self.nodes[row], self.bridges[row])
            if side == "bridge"
            else Metering(rating)
        )
