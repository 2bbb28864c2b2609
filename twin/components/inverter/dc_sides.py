"""DC buses in the solver's memory, and what can happen to them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from ...core.arrays import Array
from ...core.errors import ScenarioError
from ...scenario.fields import NonNegative, described
from ...scenario.schema import BaseScenario
from ...simd.compiling import Kernel
from ...simd.layout import Struct
from ...simd.memory import Cell, Memory
from ...solver.state import SolverState
from ...solver.step import Stage
from ..base.actions import DeviceEvent
from ..base.assembly import Assembly, Build
from ..base.component import Component, Metering, register_component
from ..base.run import Change
from .component import Inverters
from .dc.device import DcDevice, DcSide
from .dc.energy_management import drive_dc_buses, settle_dc_buses
from .dc.state import DcBusState, DcDeviceState, DcTables
from .events import InverterEvent
from .settings import WithInverters
from .single_phase.state import SinglePhaseState
from .state import InverterState

BUS_ENERGY_S = 0.05
_LEAST_FAULT_OHM = 1e-6


class DcShort(InverterEvent):
    """A pole-to-pole fault on an inverter's DC bus."""

    type: Literal["dc_short"]
    r_ohm: NonNegative = described("Between the poles.", 0.001)

    def check(self, scenario: WithInverters) -> None:
        scenario.check_inverter(self.inverter, needs_dc=True)

    def apply(self, change: Change) -> None:
        change.set(self.inverter, g_short=1 / max(self.r_ohm, _LEAST_FAULT_OHM))


class Disconnect(DeviceEvent):
    """A device leaves its DC bus."""

    type: Literal["disconnect"]

    def check(self, scenario: BaseScenario) -> None:
        if not isinstance(scenario.device(self.device, ("device",)), DcDevice):
            raise ScenarioError(("device",), f"{self.device} is not on a DC bus")

    def apply(self, change: Change) -> None:
        change.set(self.device, is_connected=0)


@register_component
class DcSides(Component):
    """DC buses, whose sources and stores an energy management system (EMS) dispatches.

    A bus keeps d(C v² / 2)/dt = its devices' power - the bridge's power - v² / R of any short, in
    SI units. docs/models/storage.md gives the devices' equations and the split.
    """

    name, needs = "dc_sides", (Inverters,)
    structs = (DcTables, DcBusState, DcDeviceState)
    events = (DcShort, Disconnect)

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.START: settle_dc_buses, Stage.SUPPLY: drive_dc_buses}

    @classmethod
    def structure(cls, scenario: WithInverters) -> Hashable:
        return tuple(
            u.dc and tuple((x.name, x.type) for x in u.dc.devices) for u in scenario.inverters
        )

    def __init__(self, build: Build) -> None:
        self._inverters = inverters = build.model.part(Inverters)
        self._inverter_rows = [k for k, unit in enumerate(inverters.settings) if unit.dc]
        self._sides: list[list[DcSide]] = [
            [scenario.inverters[k].dc for k in self._inverter_rows] for scenario in build.scenarios
        ]
        self._buses = [[side.slow_to_fast for side in lane] for lane in self._sides]
        self.bus_rows = {
            inverters.settings[k].name: row for row, k in enumerate(self._inverter_rows)
        }
        self._bus_of = {x.name: row for row, bus in enumerate(self._buses[0]) for x in bus}
        self.units = {name: row for row, name in enumerate(self._bus_of)}
        # The part of each set-point that its DC side cannot meet.
        inverters.withheld_pu = build.offsets(self, len(inverters.settings))

    def rows(self) -> Mapping[type[Struct], int]:
        return {DcBusState: len(self.bus_rows), DcDeviceState: len(self.units)}

    def load(self, build: Build, memory: Memory) -> None:
        if not (rows := self._inverter_rows):
            return
        sizes, counts = self._inverters.sizes, [len(bus) for bus in self._buses[0]]
        volts, ends = 2 * sizes.half_dc_v[:, rows], np.cumsum(counts)
        given = np.array([[side.capacitor_f for side in lane] for lane in self._sides], float)
        default = 2 * BUS_ENERGY_S * sizes.rating_va[:, rows] / volts**2
        memory.fill(
            {
                DcBusState.inverter: rows,
                DcBusState.first_device: ends - counts,
                DcBusState.end_device: ends,
                DcBusState.v: volts,
                DcBusState.nominal_v: volts,
                DcBusState.filter_ohm: sizes.r_ohm[:, rows],
                DcBusState.farad: np.where(np.isnan(given), default, given),
                SolverState.is_fresh: 1,
            }
        )
        memory.fill(build.once(self._device_fields))

    def _device_fields(self, build: Build) -> dict[Any, Array]:
        lanes = [
            [self._fields(x, bus, build.step_s) for bus in lane for x in bus]
            for lane in self._buses
        ]
        table = {}
        for field in {field for fields in lanes[0] for field in fields}:
            zero = (0, 0, 0) if field == DcDeviceState.emf_curve else 0
            table[field] = np.array([[x.get(field, zero) for x in lane] for lane in lanes])
        return table

    def _fields(self, device: DcDevice, bus: list[DcDevice], step_s: float) -> dict[Any, Any]:
        own, tier = DcDeviceState, [other for other in bus if other.tier == device.tier]
        return {
            own.reservoir: self.units[device.reservoir(bus).name],
            own.end_of_tier: self.units[device.name] + len(tier) if device is tier[0] else 0,
            own.is_connected: 1,
            own.reach_w: 1e30,
            own.emf_empty: 1,
        } | device.parameters(bus, step_s)

    @property
    def moves_start(self) -> bool:
        return bool(self.units)

    def correction(self, build: Build, probe: Assembly) -> Array:
        limits = map(probe.memory.reals, (InverterState.p_floor, InverterState.p_ceiling))
        asked_pu = self._inverters.asked_pu
        # A grid code keeps within these limits by itself.
        is_own = [not unit.grid_code for unit in self._inverters.settings]
        return np.asarray((asked_pu - np.clip(asked_pu, *limits)) * is_own)

    def cell(self, unit: str, key: str) -> Cell | None:
        for struct, rows in ((DcDeviceState, self.units), (DcBusState, self.bus_rows)):
            if unit in rows and (field := struct.field(key)):
                return Cell(field, rows[unit])
        return None

    def set_point_cells(self, unit: str, changes: Mapping[str, float]) -> dict[Cell, Any]:
        values = dict(changes)
        if "p_w" in values:
            values["manual_w"], values["is_manual"] = values.pop("p_w"), 1.0
        if "automatic" in values:
            values["is_manual"] = float(not values.pop("automatic"))
        return super().set_point_cells(unit, values)

    def metering(self, unit: str, side: str) -> Metering | None:
        if (
            bus := self._bus_of.get(unit, self.bus_rows.get(unit) if side == "dc" else None)
        ) is None:
            return None
        sizes, k = self._inverters.sizes, self._inverter_rows[bus]
        volts, watts = 2 * sizes.half_dc_v[:, k], sizes.rating_va[:, k]
        cells = {"vdc_v": Cell(DcBusState.v, bus), "p_w": Cell(DcBusState.p_w, bus)}
        if k in self._inverters.limbs:
            row, own = self._inverters.law_row(k), SinglePhaseState
            cells = {"vdc_v": Cell(own.dc_v, row), "p_w": Cell(own.dc_w, row)}
        if unit in self.units:
            devices = [next(x for x in lane[bus] if x.name == unit) for lane in self._buses]
            watts = np.array([getattr(device, "rating_w", 1) for device in devices])
            reservoir = self.units[devices[0].reservoir(self._buses[0][bus]).name]
            cells["p_w"] = Cell(DcDeviceState.p_w, self.units[unit])
            cells["soc_pu"] = Cell(DcDeviceState.charge, reservoir)
        return Metering(
            {"vdc_v": volts, "soc_pu": 1, "p_w": watts, "idc_a": watts / volts}, cells=cells
        )
