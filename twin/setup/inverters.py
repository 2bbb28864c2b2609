"""Inverters: their filters and transformers in the circuit, and their controls at t = 0."""

import cmath
import math
from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from ..core.arrays import Array
from ..core.errors import ScenarioError
from ..devices.controls import LAWS
from ..devices.controls.law import OperatingPoint
from ..network.circuit import EARTH, Branch, Hold, Injection, Node
from ..network.network import Element
from ..network.phasors import detuned
from ..network.wiring import Wiring
from ..scenario.equipment import Inverter, Transformer
from ..simd.memory import Memory
from ..solver.modes import PEAK_PER_RMS
from ..solver.state import NONE
from .settled import SteadyState
from .start import Start

FILTER_PU = {"l_h": 0.1, "r_ohm": 0.005, "c_f": 0.05, "damping_ohm": 0.5}
_CREEP_S = 0.065
_HIGHEST_DEFAULT_V = 690.0
_TRANSFORMER_TURN = cmath.rect(1, math.radians(30))  # YNd1: the bus leads the inverter
_OWN = (
    "rating_va", "p_w", "q_var", "v_pu", "f_hz", "inertia_s", "droop_pu", "q_droop_pu",
    "virtual_r_pu", "virtual_x_pu", "current_limit_pu", "modulation_pu", "angle_deg", "dc_v",
    "damping_ratio", "carrier_hz", *(f"filter.{key}" for key in FILTER_PU),
)  # fmt: skip
_OF_TRANSFORMER = ("voltage_v", "x_pu", "r_pu")


def structure_of(unit: Inverter) -> tuple[object, ...]:
    """Return what lanes must agree on to share this inverter."""
    modulation = None if unit.modulation_pu is None else unit.modulation_pu > 0
    return (
        unit.name,
        unit.bus,
        unit.control,
        unit.bridge,
        unit.filter.type,
        not unit.transformer,
        modulation,
        unit.dc and tuple((device.name, device.type) for device in unit.dc.devices),
        tuple(stage.of for stage in unit.protection),
    )


class Inverters:
    """All inverters of all lanes, as arrays over (lane, inverter)."""

    def __init__(
        self,
        wiring: Wiring,
        lanes: Sequence[Sequence[Inverter]],
        step_s: float,
        start: Start,
        is_commanded: bool,
    ) -> None:
        self.units, self.circuit, self.step_s = lanes[0], wiring.circuit, step_s
        self.buses = [int(wiring.network.find("bus", unit.bus).element.key) for unit in self.units]
        own, of_transformer, none = attrgetter(*_OWN), attrgetter(*_OF_TRANSFORMER), Transformer()
        rows = [[own(u) + of_transformer(u.transformer or none) for u in lane] for lane in lanes]
        names = _OWN + _OF_TRANSFORMER
        table = np.array(rows, float).reshape(len(lanes), len(self.units), len(names))
        self._given = dict(zip(names, table.transpose(2, 0, 1), strict=True))
        self._derive(np.array([wiring.bus_voltage(bus) for bus in self.buses]))
        # Their steady state is not set by a power, but by the bridge's voltage or its absence.
        self.is_passive = [u.bridge == "blocked" or u.modulation_pu is not None for u in self.units]
        self.holds_voltage = np.array(
            [LAWS[u.control].is_forming or u.control == "modulation" for u in self.units], bool
        )
        self._take_orders(start, is_commanded)
        places = [self._attach(wiring, k) for k in range(len(self.units))]
        self.terminals, self.nodes, self.bridges, self.capacitors = (
            np.array(places, int).reshape(-1, 4).T
        )

    def _take_orders(self, start: Start, has_controller: bool) -> None:
        """Find the power that each starts with, after the central controller and its DC side."""
        given, forms = (
            self._given,
            [LAWS[u.control].is_forming and u.bridge != "blocked" for u in self.units],
        )
        self.is_commanded = np.array(forms, bool) & has_controller
        self.orders: dict[str, Array | float] = {"keep": 1.0, "p_offset": 0.0, "q_offset": 0.0}
        if has_controller:
            if not self.is_commanded.any():
                raise ScenarioError(("controller",), "needs an inverter with control vsg or droop")

            def together(values: Array) -> Array:
                return np.asarray((values * self.is_commanded).sum(axis=1, keepdims=True))

            total_va = together(self.rating_va)
            self.fleet = {"rating_va": total_va, "dispatch_pu": together(given["p_w"]) / total_va}
            self.fleet |= {
                k: total_va / together(self.rating_va / given[k])
                for k in ("droop_pu", "q_droop_pu")
            }
            shared = start.is_islanded[:, None] * self.fleet["dispatch_pu"]
            self.message = {
                "keep": 1.0 - start.is_islanded[:, None],
                "p_offset": start.p_extra[:, None] + shared,
                "q_offset": start.q_extra[:, None],
            }
            self.orders = {
                k: np.where(self.is_commanded, x, self.orders[k]) for k, x in self.message.items()
            }
        self.asked_pu = (
            self.orders["keep"] * given["p_w"] / self.rating_va + self.orders["p_offset"]
        )
        q_var = given["q_var"] + self.orders["q_offset"] * self.rating_va
        self._start_va = (self.asked_pu - start.withheld_pu) * self.rating_va + 1j * q_var

    def _or(self, name: str, default: Array | float) -> Array:
        return np.where(np.isnan(self._given[name]), default, self._given[name])

    def _derive(self, bus_v: Array) -> None:
        given, omega = self._given, math.tau * self.circuit.f_hz
        has_transformer = np.array([unit.transformer is not None for unit in self.units], bool)
        self.bus_v, self.rating_va = bus_v, given["rating_va"]
        self.rated_v = self._or(
            "voltage_v", np.where(has_transformer, bus_v.clip(max=_HIGHEST_DEFAULT_V), bus_v)
        )
        self.base_ohm = base = self.rated_v**2 / self.rating_va
        self.half_dc_v = 0.5 * self._or("dc_v", 2 * self.rated_v)
        self.f_hz = self._or("f_hz", self.circuit.f_hz)
        self.l_per_step = self._or("filter.l_h", FILTER_PU["l_h"] * base / omega) / self.step_s
        self.r_ohm = self._or("filter.r_ohm", FILTER_PU["r_ohm"] * base)
        c_f = self._or("filter.c_f", FILTER_PU["c_f"] / base / omega)
        damping_ohm = self._or("filter.damping_ohm", FILTER_PU["damping_ohm"] * base)
        has_capacitor = np.array([unit.filter.type == "lc" for unit in self.units], bool)
        self._z_inductor = self.r_ohm + 1j * omega * self.l_per_step * self.step_s
        self.y_capacitor = has_capacitor / (damping_ohm - 1j / (omega * c_f))
        self.ratio = np.where(has_transformer, _TRANSFORMER_TURN, 1) * bus_v / self.rated_v
        self.z_transformer = (given["r_pu"] + 1j * given["x_pu"]) * has_transformer
        self.z_virtual = given["virtual_r_pu"] + 1j * given["virtual_x_pu"]

    def _bridge_impedance(self, speed: Array | float) -> Array:
        """Return the impedance of the inductor's backward-Euler step."""
        angle = math.tau * self.circuit.f_hz * self.step_s * (1 + speed)
        return np.asarray(self.r_ohm + self.l_per_step * (1 - np.exp(-1j * angle)))

    def _attach(self, wiring: Wiring, k: int) -> tuple[int, int, int, int]:
        circuit, unit, is_passive = self.circuit, self.units[k], self.is_passive[k]
        element, label = Element("inverter", unit.name), f"inverter {unit.name}"
        node = terminal = wiring.terminal(element, self.buses[k])
        if unit.transformer:
            node = circuit.add_node(Node((element, "filter"), label, self.rated_v[:, k]))
            y = self.rating_va[:, k] / self.bus_v[k] ** 2 / self.z_transformer[:, k]
            ratio = self.ratio[:, k]
            circuit.add_branch(
                Branch(element, "transformer", node, terminal, y, 0, ratio, in_flow=is_passive)
            )
            circuit.add_shunt(element, "earthing", terminal, 0, y)
        capacitor = NONE
        if unit.filter.type == "lc":
            shunt = Branch(
                element, "capacitor", node, EARTH, self.y_capacitor[:, k], 0, in_flow=is_passive
            )
            capacitor = circuit.add_branch(shunt)
        g = 1 / (self.r_ohm[:, k] + self.l_per_step[:, k])
        bridge = circuit.add_drive(element, "bridge", label, node, g, 0)
        self._enter_flow(k, label, terminal, circuit.branches[bridge])
        return terminal, node, bridge, capacitor

    def _enter_flow(self, k: int, label: str, terminal: int, bridge: Branch) -> None:
        given, unit = {name: value[:, k] for name, value in self._given.items()}, self.units[k]
        is_forming, bridge.y_negative = LAWS[unit.control].is_forming, 0
        if unit.bridge == "blocked":
            return
        if unit.control == "modulation":
            bridge.y_negative = 1 / self._bridge_impedance(0.0)[:, k]
        elif is_forming:
            bridge.y_negative = 1 / (self.z_virtual[:, k] * self.base_ohm[:, k])
        if unit.modulation_pu is not None:
            bridge.in_flow, bridge.y_flow = True, 1 / self._z_inductor[:, k]
            size = given["modulation_pu"] * self.half_dc_v[:, k] / PEAK_PER_RMS
            self.circuit.holds.append(
                Hold(label, bridge.start, size * np.exp(1j * np.radians(given["angle_deg"])))
            )
            return
        rating = given["rating_va"] * is_forming
        stiffness, speed = rating / given["droop_pu"], self.f_hz[:, k] / self.circuit.f_hz - 1
        power = self._start_va[:, k] + stiffness * speed
        self.circuit.injections.append(
            Injection(
                label,
                terminal,
                power,
                stiffness,
                rating / given["q_droop_pu"],
                given["v_pu"],
                is_forming,
            )
        )

    def settle(self, settled: SteadyState) -> None:
        """Work back from the power at each bus to the bridge's voltage."""
        v, branches, active = settled.v, self.circuit.branches, ~np.array(self.is_passive, bool)
        inner = settled.net.start[self.bridges]
        self.speed = settled.flow.speed[:, self.nodes] = settled.flow.speed[:, self.terminals]
        is_direct = [unit.control == "modulation" for unit in self.units]
        self.z_bridge = np.where(is_direct, self._z_inductor, self._bridge_impedance(self.speed))
        stretch = settled.stretch(self.terminals)
        self.z_transformer = self.z_transformer.real + 1j * self.z_transformer.imag * stretch
        self.power = np.zeros_like(self.z_bridge)
        self.power[:, active] = settled.flow.injected_power
        terminal_v = v[:, self.terminals, 0]
        i_bus = np.conj(self.power / np.where(active, terminal_v, 1))
        drop = self.z_transformer * self.bus_v**2 / self.rating_va * i_bus
        self.v = np.where(active, (terminal_v + drop) / self.ratio, v[:, self.nodes, 0])
        self.i = active * (self.ratio.conj() * i_bus + detuned(self.y_capacitor, stretch) * self.v)
        is_driving = np.array([branches[bridge].in_flow for bridge in self.bridges], bool)
        self.i += is_driving * (v[:, inner, 0] - self.v) / self.z_bridge
        y_negative = self.circuit.stacked([branches[bridge].y_negative for bridge in self.bridges])
        r_step = self.r_ohm + self.l_per_step
        v[:, self.nodes[active], 0] = self.v[:, active]
        v[:, inner, 0] = self.v + r_step * self.i
        v[:, inner, 1] = v[:, self.nodes, 1] * (1 - r_step * y_negative)
        self._i_negative = np.conj(-y_negative * v[:, self.nodes, 1])
        self.terminal_pu = np.abs(terminal_v) / self.bus_v
        self.modulation = (self.v + self.z_bridge * self.i) * PEAK_PER_RMS / self.half_dc_v

    def refuse_overload(self) -> None:
        current_pu = np.abs(self.i) * self.rated_v / self.rating_va
        for k, unit in enumerate(self.units):
            worst, depth = current_pu[:, k].max(), np.abs(self.modulation[:, k]).max()
            if (
                unit.control != "modulation"
                and (current_pu[:, k] > self._given["current_limit_pu"][:, k]).any()
            ):
                cause = (
                    f"the power flow asks {worst:.3g} pu of current of {unit.name}, above its "
                    f"limit of {unit.current_limit_pu:g}; raise rating_va, or lower its power or "
                    "its island's load"
                )
                raise ScenarioError(("inverters", k), cause)
            if depth > 1 + 1e-9:
                needed = 2 * depth * self.half_dc_v[0, k]
                cause = f"{unit.name} needs a dc_v of at least {needed:.0f} V to meet its bus"
                raise ScenarioError(("inverters", k, "dc_v"), cause)

    def _damping(self) -> dict[str, Array]:
        """Size the damping for a stiff grid, where the swing is fastest.

        The Q-V droop lets the synchronising power creep from x/|z|² to 1/x, and that lag takes
        damping away.
        """
        z = self.z_virtual + self.z_transformer
        omega, ratio = math.tau * self.circuit.f_hz, self._given["damping_ratio"]
        stiffness = omega * z.imag / np.abs(z) ** 2
        return {
            "damping_gain": 2 * ratio * np.sqrt(stiffness),
            "damping_offset": (ratio > 0) * (omega / z.imag - stiffness) * _CREEP_S,
            "per_stiffness": 1 / stiffness,
        }

    def load(self, memory: Memory, settled: SteadyState) -> None:
        if not self.units:
            return
        given, per_amp = self._given, self.rated_v / self.rating_va
        works = np.array([unit.bridge != "blocked" for unit in self.units], float)
        gain = settled.step_angle / self.z_virtual.imag
        is_floating = settled.flow.is_floating[self.terminals]
        memory.fill(
            "inverters",
            law=[list(LAWS).index(unit.control) for unit in self.units],
            drive=[settled.drive_rows[bridge] for bridge in self.bridges],
            node=settled.node_rows[self.nodes],
            bridge=self.bridges,
            capacitor=self.capacitors,
            is_switching=[unit.bridge == "switching" for unit in self.units],
            is_commanded=self.is_commanded,
            p_floor=-np.inf,
            p_ceiling=np.inf,
            power_pu=self.power / self.rating_va,
            **self.orders,
            rated_v=self.rated_v,
            per_volt=1 / self.rated_v,
            per_amp=per_amp,
            per_va=1 / self.rating_va,
            v_pu=self._or("v_pu", np.where(is_floating, 1.0, self.terminal_pu)),
            f_hz=self.f_hz,
            limit_pu=given["current_limit_pu"],
            is_gated=works,
            z_transformer=self.z_transformer,
            z_filter=self.z_bridge / self.base_ohm,
            step_error=self._bridge_impedance(0.0) / self._z_inductor - 1,
            x_step=self.l_per_step / self.base_ohm,
            virtual_gain=gain,
            virtual_decay=1 / (1 + gain * self.z_virtual),
            speed=self.speed * [unit.control != "modulation" for unit in self.units],
            half_dc_v=self.half_dc_v,
            per_half_dc_v=1 / self.half_dc_v,
            soft=1,
            **self._damping(),
            l_per_step_ohm=self.l_per_step,
            carrier_step=given["carrier_hz"] * self.step_s,
            upper=works[:, None],
            lower=works[:, None],
            **{
                name: given[name]
                for name in ("p_w", "q_var", "inertia_s", "droop_pu", "q_droop_pu")
            },
        )
        v_pu = np.where(self.v == 0, 1e-9, self.v / self.rated_v)  # a dead bus still needs an angle
        point = OperatingPoint(
            v_pu,
            self.i * per_amp,
            self._i_negative * per_amp,
            self.power / self.rating_va,
            self.speed,
            self.z_virtual,
            self.modulation,
        )
        for name in {unit.control for unit in self.units}:
            rows = [k for k, unit in enumerate(self.units) if unit.control == name]
            memory.fill(
                "inverters", rows, **{k: x[:, rows] for k, x in LAWS[name].settle(point).items()}
            )
