"""DC buses and their devices, as the parameters that the kernel's one store model takes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..devices.dc_side import CONVERTER_TIME_S
from ..scenario.equipment import Inverter
from ..scenario.storage import (
    AnyDevice,
    Battery,
    Flywheel,
    HydrogenTank,
    HydrogenUnit,
    Pv,
    Supercapacitor,
)
from ..simd.memory import ROOT, Memory
from .inverters import Inverters

# From slow to fast, which is the order in which power is split.
_TIERS = {
    "pv": 0,
    "fuel_cell": 1,
    "electrolyser": 1,
    "battery": 2,
    "flywheel": 3,
    "supercapacitor": 4,
    "hydrogen_tank": 5,
}
BUS_ENERGY_S = 0.05
_RESTORING_S = {"battery": 600.0, "flywheel": 20.0, "supercapacitor": 10.0}
_FLYWHEEL_COASTING_S = 36_000.0  # for its speed to fall to 1/e
_HYDROGEN_J_PER_KG = 120e6  # the lower heating value, which is 1.25 V a cell
_BATTERY = {"emf_empty": 0.88, "emf_curve": (0.45, -0.6, 0.39), "r_rc": 0.015, "rc_s": 20.0}
_STACKS = {
    "fuel_cell": {"cell_v": 0.7, "emf_empty": 1.35, "r": 0.15, "r_rc": 0.2, "can_give": 1},
    "electrolyser": {"cell_v": 1.85, "emf_empty": 0.8, "r": 0.12, "r_rc": 0.08, "can_take": 1},
}
_STACK_RC_S = 1.0


def devices_in_order(units: Sequence[Inverter]) -> list[list[AnyDevice]]:
    """Return each DC bus's devices in the order of their rows."""
    return [sorted(u.dc.devices, key=lambda d: _TIERS[d.type]) for u in units if u.dc]


class DcSides:
    def __init__(self, lanes: Sequence[Sequence[Inverter]]) -> None:
        self._units = lanes
        self.inverter_rows = [k for k, unit in enumerate(lanes[0]) if unit.dc]
        buses = devices_in_order(lanes[0])
        self.bus_of_inverter = {lanes[0][k].name: row for row, k in enumerate(self.inverter_rows)}
        self.bus_of_device = {device.name: row for row, bus in enumerate(buses) for device in bus}
        self.device_rows = {name: row for row, name in enumerate(self.bus_of_device)}
        self._sizes = [len(bus) for bus in buses]
        self.counts = {"dc_buses": len(buses), "dc_devices": len(self.device_rows)}

    def load(self, memory: Memory, inverters: Inverters, step_s: float) -> None:
        if not (rows := self.inverter_rows):
            return
        volts, ends = 2 * inverters.half_dc_v[:, rows], np.cumsum(self._sizes)
        given = np.array([[u.dc.capacitor_f for u in lane if u.dc] for lane in self._units], float)
        default = 2 * BUS_ENERGY_S * inverters.rating_va[:, rows] / volts**2
        memory.fill("dc_buses", inverter=rows, first_device=ends - self._sizes, end_device=ends)
        memory.fill("dc_buses", v=volts, nominal_v=volts, filter_ohm=inverters.r_ohm[:, rows])
        memory.fill("dc_buses", farad=np.where(np.isnan(given), default, given))
        memory.fill(ROOT, is_fresh=1)
        lanes = [
            [
                _fields(device, bus, first, step_s)
                for bus, first in zip(devices_in_order(units), ends - self._sizes, strict=True)
                for device in bus
            ]
            for units in self._units
        ]
        for name in {name for fields in lanes[0] for name in fields}:
            zero = (0, 0, 0) if name == "emf_curve" else 0
            values = np.array([[fields.get(name, zero) for fields in lane] for lane in lanes])
            is_shared = name not in memory.lane_fields("dc_devices")
            memory.fill("dc_devices", **{name: values[0] if is_shared else values})


def _fields(device: AnyDevice, bus: list[AnyDevice], first: int, step_s: float) -> dict[str, Any]:
    names, tier = (
        [other.name for other in bus],
        [d for d in bus if _TIERS[d.type] == _TIERS[device.type]],
    )
    row = first + names.index(device.name)
    fields: dict[str, Any] = {"reservoir": row, "is_connected": 1, "reach_w": 1e30, "emf_empty": 1}
    fields["end_of_tier"] = row + len(tier) if device is tier[0] else 0
    if isinstance(device, HydrogenTank):
        return fields | {"level": device.soc_pu}
    fields |= {"rating_w": device.rating_w, "per_watt": 1 / device.rating_w, "loss": device.loss_pu}
    if isinstance(device, Pv):
        weather = {"irradiance_w_m2": device.irradiance_w_m2, "temperature_c": device.temperature_c}
        return fields | weather | {"is_pv": 1, "level": 0.8, "plan_rate": 1}
    alike_w = sum(getattr(other, "rating_w", 0) for other in tier if other.type == device.type)
    fields |= {"share": device.rating_w / alike_w, "plan_rate": min(step_s / device.split_s, 1)}
    if isinstance(device, HydrogenUnit):
        tank = next(other for other in bus if isinstance(other, HydrogenTank))
        return fields | _stack(device, tank, step_s) | {"reservoir": first + names.index(tank.name)}
    return fields | _store(device, step_s)


def _stack(device: HydrogenUnit, tank: HydrogenTank, step_s: float) -> dict[str, Any]:
    fields = dict(_STACKS[device.type])
    hydrogen_w = device.rating_w * 1.25 / fields.pop("cell_v")
    return fields | {
        "drain": hydrogen_w / (tank.capacity_kg * _HYDROGEN_J_PER_KG),
        "highest": 1,
        "rc_rate": step_s / _STACK_RC_S,
        "reach_w": device.ramp_pu_per_s * device.rating_w * CONVERTER_TIME_S,
    }


def _store(device: Battery | Flywheel | Supercapacitor, step_s: float) -> dict[str, Any]:
    energy_j, kind = 3600 * device.capacity_wh, device.type
    charges = {
        "level": device.soc_pu,
        "target": device.soc_pu if device.target_soc_pu is None else device.target_soc_pu,
        "lowest": device.min_soc_pu,
        "highest": device.max_soc_pu,
    }
    fields: dict[str, Any] = {"can_give": 1, "can_take": 1, "r": device.resistance_pu}
    fields["restoring_w"] = min(energy_j / _RESTORING_S[kind], 2 * device.rating_w)
    if isinstance(device, Battery):
        curve: dict[str, Any] = dict(_BATTERY)
        curve["rc_rate"] = step_s / curve.pop("rc_s")
        return fields | curve | charges | {"drain": device.rating_w / energy_j}
    # Its level is its voltage or speed, and its energy goes with the square of that.
    return (
        fields
        | {name: math.sqrt(charge) for name, charge in charges.items()}
        | {
            "is_quadratic": 1,
            "emf_empty": 0,
            "emf_curve": (1, 0, 0),
            "drain": device.rating_w / (2 * energy_j),
            "leak": (kind == "flywheel") / _FLYWHEEL_COASTING_S,
        }
    )
