"""Editing one drawn case, so that its grid, loads, inverters and sensors are a real plant's."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...twin.components.inverter.settings import Inverter
from ...twin.components.inverter.sizing import Sizes
from ...twin.components.scenario import Scenario
from ..recipe import CaseTemplate, Rng, Tree
from .fittings import Fittings
from .settings import World

_GRID_SPECTRUM = {3: 0.3, 5: 1.0, 7: 0.7, 11: 0.4, 13: 0.3}  # each order's usual weight
_SIX_PULSE = {5: 0.35, 7: 0.15, 11: 0.08, 13: 0.05}
_KIND_KEYS = ("name", "bus", "rating_va", "control", "transformer")
_ERRORS = {
    kind: {"gain_error_pu": gain, "phase_error_deg": "phase_deg", "offset_pu": "offset_pu"}
    for kind, gain in (("voltage", "voltage_gain_pu"), ("current", "gain_pu"))
}
_WAVES = {"voltage": "va_v", "current": "ia_a"}
_RAMP_S = 0.02
_LEAST_LOAD_PU = 0.08
_STEPS_A_HARMONIC = 8
_SEEN_BESIDE_A_FAULT = 0.8


class Shifts:
    """Applies a world to the cases that share one variant of the network."""

    def __init__(self, world: World, template: CaseTemplate) -> None:
        self._world, self._template = world, template
        self._plants: dict[str, tuple[Scenario, dict[str, Tree]]] = {}

    def _meet(self, tree: Tree, seed: int) -> None:
        """Learn what the case's plant is, which most cases share with the one before."""
        if not self._plants:
            self._fittings = Fittings(self._world, self._template.network_of(tree), tree, seed)
            self._f_hz = self._fittings.network.f_hz
        units = tree.get("inverters") or []
        kind = repr([[unit.get(key) for key in _KIND_KEYS] for unit in units])
        if kind not in self._plants:
            scenario = self._template.bound(tree, seed).scenario
            self._plants[kind] = scenario, {x.name: self._filter_of(x) for x in scenario.inverters}
        self._scenario, self._filters = self._plants[kind]

    def apply(self, tree: Tree, seed: int, onset_s: float, is_healthy: bool) -> None:
        """Edit a case. In a healthy one, any equipment is switched on at `onset_s`."""
        self._meet(tree, seed)
        self._tree, self._seed = tree, seed
        for key in ("events", "grids", "loads", "inverters"):
            tree[key] = [dict(item) for item in tree.get(key) or []]
        tree["network"] = self._fittings.network
        self._dispatch()
        self._inverters()
        self._sensors()
        self._single_phase_loads(onset_s, is_healthy)
        self._equipment(onset_s, is_healthy)
        is_played = any(grid.recording for grid in self._scenario.grids)
        if self._fittings.has_grid and not (is_played or self._scenario.boundary):
            self._distortion()
            self._frequency()

    def _drawn(self, name: str) -> tuple[float, Rng]:
        return self._world.drawn(name, self._seed)

    def _distortion(self) -> None:
        grid: Tree = {}
        if self._world.unbalance_pu:  # given even if zero, or the cases could not run together
            size, rng = self._drawn("unbalance_pu")
            grid |= {"unbalance_pu": size, "unbalance_angle_deg": rng.uniform(-180, 180)}
        if self._world.thd_pu and (orders := self._resolved(list(_GRID_SPECTRUM))):
            thd, rng = self._drawn("thd_pu")
            sizes = np.array([_GRID_SPECTRUM[order] * rng.random() for order in orders])
            grid["harmonics"] = [
                {"order": order, "v_pu": float(size), "angle_deg": rng.uniform(-180, 180)}
                for order, size in zip(orders, thd * sizes / np.linalg.norm(sizes), strict=True)
            ]
        # What the scenario itself says of its grid comes later, and so wins.
        self._tree["grids"][:0] = [grid] if grid else []

    def _resolved(self, orders: Sequence[int]) -> list[int]:
        steps = 1 / (self._f_hz * self._scenario.solver_step_s)
        return [order for order in orders if order * _STEPS_A_HARMONIC <= steps]

    def _frequency(self) -> None:
        """Half the plants are dispatched for the new frequency, and half follow their droop."""
        size, rng = self._drawn("frequency_hz")
        if not size:
            return
        df_hz = size * rng.choice([-1, 1])
        ramp = {"type": "frequency_ramp", "at_s": 0, "for_s": _RAMP_S}
        self._tree["events"].append(ramp | {"rate_hz_per_s": df_hz / _RAMP_S})
        for unit in self._scenario.inverters if rng.random() < 0.5 else ():
            if "f_hz" in unit.law.set_points:
                follows = {"inverter": unit.name, "f_hz": self._f_hz + df_hz}
                self._tree["events"].append({"type": "setpoint", "at_s": _RAMP_S / 2, **follows})

    def _dispatch(self) -> None:
        """An island's dispatch must meet its load, so only a grid's inverters are moved."""
        tree, world = self._tree, self._world
        (charging, rng), (reactive, other) = self._drawn("charging_pu"), self._drawn("reactive_pu")
        faulted = {x.get("inverter") for x in tree["events"] if x["type"] == "open_switch"}
        for unit, own in zip(tree["inverters"], self._scenario.inverters, strict=False):
            if not self._fittings.has_grid or own.law.is_open_loop:
                continue
            rating_va, can_charge = float(unit["rating_va"]), own.dc is None or _stores(own)
            load = rng.uniform(_LEAST_LOAD_PU, max(world.charging_pu, _LEAST_LOAD_PU))
            if charging and can_charge and rng.random() < 0.5 + 0.5 * world.least_pu:
                unit["p_w"] = -load * rating_va
            elif charging and not world.least_pu:
                unit["p_w"] = load * rating_va
            if reactive:
                unit["q_var"] = reactive * rating_va * other.uniform(-1, 1)
            if other.random() < world.idle_pu and unit["name"] not in faulted:
                unit |= {"p_w": 0.0, "q_var": 0.0}

    def _filter_of(self, unit: Inverter) -> Tree:
        bus_v = np.array([[1e3 * self._fittings.kv_at(unit.bus)]])
        z = Sizes([[unit]], bus_v, self._f_hz, 1.0).z_inductor.item()
        return {"l_h": z.imag / (math.tau * self._f_hz), "r_ohm": z.real}

    def _inverters(self) -> None:
        tolerance, rng = self._drawn("filter_pu")
        for unit in self._tree["inverters"]:
            if tolerance and unit["name"] in self._filters:
                given: Any = unit.get("filter") or {}
                given = {"type": given} if isinstance(given, str) else given
                unit["filter"] = given | {
                    key: float(given.get(key, usual)) * (1 + tolerance * rng.uniform(-1, 1))
                    for key, usual in self._filters[unit["name"]].items()
                }
            if self._fittings.has_other_bridge and not self._tree.get("step_s"):
                bridge = str(unit.get("bridge", "averaged")).lower()
                other = {"averaged": "switching", "switching": "averaged"}
                unit["bridge"] = other.get(bridge, bridge)

    def _sensors(self) -> None:
        usual = (x.model_dump(exclude_unset=True) for x in self._scenario.sensors)
        sensors = self._tree["sensors"] = [dict(x) for x in self._tree.get("sensors") or usual]
        noise_pu, _ = self._drawn("noise_pu")
        sizes = {name: self._drawn(name) for names in _ERRORS.values() for name in names.values()}
        errors = {
            kind: {key: sizes[name] for key, name in names.items()}
            for kind, names in _ERRORS.items()
            if any(getattr(self._world, name) for name in names.values())
        }
        for sensor, own in zip(sensors, self._scenario.sensors, strict=False):
            sensor["noise_pu"] = max(float(sensor.get("noise_pu", 0)), noise_pu)
            for kind, drawn in errors.items():
                if _WAVES[kind] in self._scenario.channels_of(own) and not sensor.get(kind):
                    sensor[kind] = {key: self._by_phase(*size) for key, size in drawn.items()}

    def _by_phase(self, size: float, rng: Rng) -> list[float]:
        """Half of the time the three phases err alike."""
        errors = size * rng.choice([-1, 1], 3) * rng.uniform(max(self._world.least_pu, 0.5), 1, 3)
        return [float(x) for x in (errors if rng.random() < 0.5 else errors[[0, 0, 0]])]

    def _single_phase_loads(self, onset_s: float, is_healthy: bool) -> None:
        if not (loads := self._fittings.single_phase):
            return
        size, rng = self._drawn("single_phase_pu")
        scales = rng.random(len(loads)) * (
            rng.random(len(loads)) < 0.3 * (1 - self._world.least_pu)
        )
        scales[rng.integers(len(loads))] = 1
        scales *= size / self._world.single_phase_pu
        tree = self._tree
        tree["loads"] += [
            {"asymmetric_load": key, "scale": float(scale)}
            for key, scale in zip(loads, scales, strict=True)
        ]
        if size and rng.random() < (0.6 if is_healthy else 0.2):  # the largest is switched
            step = {"type": "load_step", "asymmetric_load": loads[scales.argmax()]}
            at_s = onset_s if is_healthy else rng.uniform(0, tree["duration_s"])
            off = {"at_s": at_s} if rng.random() < 0.5 else {"at_s": 0, "until_s": at_s}
            if at_s > self._scenario.solver_step_s and (is_healthy or not self._world.least_pu):
                tree["events"].append(step | off | {"scale": 0})

    def _equipment(self, onset_s: float, is_healthy: bool) -> None:
        """Every case has the event, so that they run together; some have it too late to see."""
        if not (element := self._fittings.equipment):
            return
        tree, (_, rng) = self._tree, self._drawn("motor_pu")
        end_s, named = float(tree["duration_s"]), {element.kind: element.key}
        if is_healthy:
            at_s = onset_s
        else:
            is_seen = rng.random() < _SEEN_BESIDE_A_FAULT + self._world.least_pu
            at_s = rng.uniform(0, end_s) if is_seen else end_s - 1e-6
        if element.kind == "trafo":
            most = 1.0 if self._fittings.is_own else 0.6  # a run opens its own with all of it
            core = {"residual_flux_pu": rng.uniform(-most, most)}
            tree["transformers"] = [*(tree.get("transformers") or []), named | core]
        if self._fittings.is_own:
            state = "open" if self._fittings.network[element].in_service else "closed"
            tree["events"].append({"type": "breaker", "at_s": at_s, "state": state} | named)
            return
        if element.kind == "load":
            spectrum = [
                {"order": k, "i_pu": _SIX_PULSE[k] * rng.uniform(0.5, 1.5), "angle_deg": 180}
                for k in self._resolved(list(_SIX_PULSE))
            ]
            tree["loads"].append(named | {"harmonics": spectrum})
        elif element.kind == "motor":
            shaft = {"inertia_s": rng.uniform(0.1, 0.8)}
            tree["motors"] = [*(tree.get("motors") or []), named | shaft]
        event = {"type": "breaker", "state": "closed"} if element.kind == "trafo" else {}
        tree["events"].append({"type": "load_step", "at_s": at_s} | event | named)


def _stores(unit: Inverter) -> bool:
    devices = unit.dc.devices if unit.dc else []
    return any(getattr(device, "capacity_wh", None) for device in devices)
