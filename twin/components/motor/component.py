"""Induction motors, fitted to the power that the flow or a load step gives each."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...network.consumers import is_idling
from ...network.network import Network
from ...simd.compiling import Kernel
from ...simd.layout import Struct
from ...simd.memory import Memory
from ...solver.companion import companion
from ...solver.state import BranchState, NodeState
from ...solver.step import Stage
from ..base.actions import Event
from ..base.assembly import Assembly, Build, Wants
from ..base.component import Component, matched_rows, register_component
from ..base.run import Run
from ..loads.component import Loads, LoadStep
from .machine import MotorState, MotorTables, drive_motors
from .operating_point import (
    ROTOR_SHARE,
    SAFE_SHARE,
    MotorPoint,
    least_var,
    locked_share,
    operating_point,
)
from .ratings import read_ratings
from .settings import WithMotors

_MOST_LOADING_PU = 1.5
_FAN_FRICTION_SHARE = 0.05
# Without saturation, a motor that is cut off with capacitors would excite itself without bound.
_KNEE_PU = 1.2
_KNEE_MARGIN = 1.1  # over the starting flux
_SATURATION_PU = 3.0


@register_component
class Motors(Component):
    """Each pandapower `motor` as an induction machine, unless it is told to hold its power.

    `Loads` keeps the power that each is asked to draw, and the branch of its capacitor.
    """

    name, needs, is_optional = "motors", (Loads,), True
    structs = (MotorTables,)
    lane_arrays = ("z", "power", "capacitor_va", "frequency_pu", "constant_share")

    @classmethod
    def is_used(cls, scenario: WithMotors, network: Network) -> bool:
        return bool(network.tables.get("motor") or scenario.motors)

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.DRIVE: drive_motors}

    @classmethod
    def want(cls, scenario: WithMotors, network: Network, wants: Wants) -> None:
        for k, settings in enumerate(scenario.motors):
            settings.element_in(network, ("motors", k))

    def __init__(self, build: Build) -> None:
        circuit, network = build.circuit, build.first.network
        self.consumer_rows = np.flatnonzero(build.model.part(Loads).is_machine)
        self.consumers = [circuit.consumers[row] for row in self.consumer_rows]
        self.elements = [consumer.element for consumer in self.consumers]
        self.idles = np.array(
            [c.is_on and is_idling(network[c.element]) for c in self.consumers], bool
        )
        shape = circuit.lanes, len(self.elements)
        self.z, self.power, self.capacitor_va = np.zeros((3, *shape), complex)
        self.frequency_pu, self.constant_share, self._inertia_s = np.ones((3, *shape))
        for k, element in enumerate(self.elements):
            lanes = [scenario.motor_settings(network, element) for scenario in build.scenarios]
            self._inertia_s[:, k] = [own.inertia_s for own in lanes]
            self.constant_share[[own.torque == "fan" for own in lanes], k] = _FAN_FRICTION_SHARE
            if "inertia_s" not in lanes[0].model_fields_set:
                assumption = f"an inertia constant of {lanes[0].inertia_s:g} s"
                circuit.assumptions[assumption].append(element)
            if "torque" not in lanes[0].model_fields_set:
                circuit.assumptions["a fan's torque"].append(element)

    def stamp(self, build: Build) -> None:
        if not self.elements:
            return
        circuit, network = build.circuit, build.first.network
        ratings = [read_ratings(build.wiring, network[element]) for element in self.elements]
        rating_va, self._rated_v, locked_pu = map(np.array, zip(*ratings, strict=True))
        self._rating_va = np.tile(rating_va, (circuit.lanes, 1))
        self.z[:] = locked_pu * self._rated_v**2 / rating_va
        power = build.demand[:, self.consumer_rows].sum(axis=(2, 3))
        loading_pu = np.abs(power) / rating_va
        self._enlarge(build, np.where(loading_pu > _MOST_LOADING_PU, loading_pu, 1))
        is_connected = self._is_connected(power * [consumer.is_on for consumer in self.consumers])
        y, y_negative = is_connected / self.z, is_connected / _negative_sequence(self.z)
        self.branches = np.array(
            [
                circuit.add_source(c.element, "machine", c.label, c.node, y[:, k], 0)
                for k, c in enumerate(self.consumers)
            ]
        )
        for k, branch in enumerate(self.branches):
            circuit.branches[branch].y_negative = y_negative[:, k]

    def _enlarge(self, build: Build, growth: Array) -> None:
        self._rating_va *= growth
        self.z /= growth
        for element in compress(self.elements, growth.max(axis=0) > 1):
            build.circuit.assumptions["a rating raised to carry its load"].append(element)

    def _is_connected(self, power: Array) -> Array:
        return np.asarray((power != 0) | self.idles)

    def _detuned(self, loads: Loads, lanes: Any) -> Array:
        z = self.z[lanes]
        return np.asarray(z.real + 1j * z.imag * loads.stretch[lanes, self.consumer_rows, 0])

    def settle(self, build: Build) -> None:
        if not self.elements:
            return
        steady, loads, rows = build.steady, build.model.part(Loads), self.consumer_rows
        inner, nodes = steady.net.start[self.branches], steady.net.end[self.branches]
        rated = loads.rated_power[:, rows].sum(axis=-1)
        self.power = loads.power[:, rows].sum(axis=-1)
        is_connected = self._is_connected(self.power)
        self._is_live = is_connected & (steady.v[:, nodes, 0] != 0)
        v = np.where(self._is_live, steady.v[:, nodes, 0], loads.v[:, rows, 0])
        self.frequency_pu = 1 + steady.flow.speed[:, [c.bus_node for c in self.consumers]]
        self._enlarge(build, np.maximum(locked_share(rated, v, self.z) / SAFE_SHARE, 1))
        z = self._detuned(loads, slice(None))

        lacking_var = np.maximum(least_var(rated.real, v, z) - rated.imag, 0)
        self.capacitor_va = -1j * lacking_var * (self._is_live | (rated != 0))
        for element in compress(self.elements, self.capacitor_va.any(axis=0)):
            build.circuit.assumptions["a capacitor that corrects the power factor"].append(element)
        loads.settle_capacitors(steady, self.capacitor_va * is_connected)

        self._start = start = operating_point(rated - self.capacitor_va, v, z, self.frequency_pu)
        self._negative_i = steady.v[:, nodes, 1] / _negative_sequence(z)
        emf = v - z * start.i, steady.v[:, nodes, 1] - z * self._negative_i
        steady.v[:, inner, :2] = np.stack(emf, axis=-1) * self._is_live[..., None]
        steady.y[:, self.branches] = _admittances(self.z, is_connected)
        steady.flow.speed[:, inner] = steady.flow.speed[:, nodes]

    def rows(self) -> Mapping[type[Struct], int]:
        return {MotorState: len(self.elements)}

    def load(self, build: Build, memory: Memory) -> None:
        if not self.elements:
            return
        own, start, rotor_ohm = MotorState, self._start, ROTOR_SHARE * self.z.real
        negative_flux = rotor_ohm * self._negative_i / (1j * (self.frequency_pu + start.speed))
        flux = start.flux + negative_flux.conj()
        rotor_i = start.i + self._negative_i.conj() - start.magnetising_s * flux
        knee = np.maximum(_KNEE_PU * self._rated_v, _KNEE_MARGIN * np.abs(start.flux))
        memory.fill(
            {
                own.source: [build.steady.source_rows[branch] for branch in self.branches],
                own.flux: flux * self._is_live,
                own.last_rotor_i: rotor_i * self._is_live,
                own.speed: start.speed * self._is_live,
                own.rotor_ohm: rotor_ohm,
                own.knee_squared: knee**2,
                own.saturation: _SATURATION_PU * self._rating_va / (self._rated_v * knee) ** 2,
                own.mobility: 0.5 / (self._inertia_s * self._rating_va),
                **_holding(start, self.constant_share),
            }
        )

    def notice(self, run: Run, event: Event) -> None:
        """Fit each motor whose power a load step has changed. No power at all switches it off."""
        if not (self.elements and isinstance(event, LoadStep)):
            return
        loads, lane, rows = run.model.part(Loads), run.lane, self.consumer_rows
        power = loads.power[lane, rows].sum(axis=-1)
        is_connected, was_connected = map(self._is_connected, (power, self.power[lane]))
        is_refitted = is_connected & (power != self.power[lane])
        self.power[lane] = power
        v, z = loads.v[lane, rows, 0], self._detuned(loads, lane)
        point = operating_point(power - self.capacitor_va[lane], v, z, self.frequency_pu[lane])
        fields = _holding(point, self.constant_share[lane])
        run.put({field: x[is_refitted] for field, x in fields.items()}, is_refitted)
        if (is_connected != was_connected).any():
            _fade_currents(run, self.branches[was_connected & ~is_connected])
            self._connect(run.model, lane)
            loads.switch_capacitors(run, self.capacitor_va[lane] * is_connected)

    def _connect(self, model: Assembly, lane: int) -> None:
        y = _admittances(self.z[lane], self._is_connected(self.power[lane]))
        model.memory.put(lane, companion(y, model.part(Loads).step_angle), self.branches)

    def carry_over(self, old: Assembly, new: Assembly, structs: Sequence[type[Struct]]) -> None:
        if not self.elements:
            return
        before = old.part(Motors)
        pairs = matched_rows(before.elements, self.elements)
        for a, b in pairs:
            for name in self.lane_arrays:
                getattr(self, name)[:, b] = getattr(before, name)[:, a]
        new.memory.copy_rows(old.memory, old.memory.lane_fields(MotorState), pairs)
        self._connect(new, 0)


def _negative_sequence(z: Array) -> Array:
    """Return the impedance at a slip of 2, which halves the rotor's resistance."""
    return np.asarray(z - 0.5 * ROTOR_SHARE * z.real)


def _admittances(z: Array, is_connected: Array) -> Array:
    return np.asarray((is_connected / z)[..., None] * [1, 1, 0])


def _holding(point: MotorPoint, constant_share: Array) -> dict[Any, Array]:
    """Return the parameters with which a motor comes to rest at an operating point."""
    return {
        MotorState.magnetising_s: point.magnetising_s,
        MotorState.constant_w: point.torque_w * constant_share,
        MotorState.fan_w: point.torque_w * (1 - constant_share) / point.speed**2,
    }


def _fade_currents(run: Run, branches: Array) -> None:
    """Move these branches' currents to their tails, as a load that is shed does."""
    own = BranchState
    start, end = (
        run.get(NodeState.v, run.model.memory.view(side)[0, branches])
        for side in (own.start, own.end)
    )
    g, h, tail = (run.get(field, branches) for field in (own.g, own.h, own.tail))
    run.put({own.tail: tail + g * (start - end) + h, own.g: 0, own.h: 0}, branches)
