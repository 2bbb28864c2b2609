"""Storage: split the power that an inverter is told to give among the stores on its DC bus."""

from operator import attrgetter
from typing import ClassVar

import numpy as np

from ...twin.core.arrays import Floats, Integers
from ...twin.core.errors import ScenarioError
from ...twin.simulation.vector_plant import Described
from ..core.registry import register_task
from ..core.signal_table import DC_COLLAPSE
from ..core.task import AgentSpec, Entry, RewardTerm, Task

_CHANNELS = ("p_w", "vdc_v", "soc_pu")
_WEIGHTS = {"bus": -1.0, "tracking": -2.0, "losses": -10.0, "wear": -0.1, "charge": -0.5}
_BUS_UNIT_PU, _COLLAPSED_PU = 0.1, 0.5
_RULE_SPLIT_S = 0.5  # with which the rule hands over to a battery
_RULE_BATTERY_PU = 0.6  # beyond which it calls on hydrogen
_tier = attrgetter("tier")


@register_task
class StorageTask(Task):
    """The energy management system (EMS) of hybrid storage. See docs/studies/task_storage.md."""

    name, default_scenario, default_interval_s = "Storage-v0", "hess_dispatch", 0.1
    agent_name, roles = "manager", ("controller",)
    training: ClassVar = {"steps": 500_000}
    pictured = ("vdc_v", "p_w", "soc_pu")

    def lay_out(self) -> list[AgentSpec]:
        scenario, table = self.scenario, self.table
        buses = {
            unit.name: [x for x in unit.dc.slow_to_fast if x.set_points()]
            for unit in scenario.inverters
            if unit.dc and not all(x.is_source for x in unit.dc.devices)
        }
        if not buses:
            raise ScenarioError((), "needs a scenario with a store on an inverter's DC bus")
        stores = {name: [x for x in bus if not x.is_source] for name, bus in buses.items()}
        # The fastest of several stores holds the bus: no agent's interval is short enough for that.
        self._told = [x for bus in stores.values() for x in bus[:-1] or bus]
        every = [x for bus in stores.values() for x in bus]
        self._bus_of = np.array([[x in bus for x in self._told] for bus in stores.values()], float)
        self._wears = np.array([x.wears for x in every])
        self._is_fast = np.array([x.is_fast for x in every])
        self._is_told = np.array([x in self._told for x in every])
        self._inverter = {
            key: table.columns(f"state:{name}.{key}" for name in buses)
            for key in ("p_w", "keep", "p_offset", "per_va", "power_pu", "is_gated")
        }
        self._bus = [table.columns(f"state:{x}.{key}" for x in buses) for key in ("v", "nominal_v")]
        self._store = {
            key: table.columns(f"state:{x.name}.{key}" for x in every)
            for key in ("p_w", "rating_w", "loss", "r", "r_rc", "level", "target")
        }
        self._commands = table.columns(f"command:{x.name}.p_w" for x in self._told)
        self._firsts = table.columns(f"first:{x.name}.p_w" for x in self._told)
        self._terms = table.columns(f"term:{name}" for name in _WEIGHTS)
        metered = {sensor.device: sensor.name for sensor in scenario.sensors}
        arrays = [(k, x) for k, bus in enumerate(buses.values()) for x in bus if x.is_source]
        arrays = [(k, x) for k, x in arrays if x.name in metered]
        self._solar: Integers = table.columns(f"received:{metered[x.name]}.p_w" for _, x in arrays)
        self._solar_bus = np.eye(len(buses))[[k for k, _ in arrays]]
        # Hydrogen units ramp slowly, so the rule goes by what they do, where that is measured.
        self._doing = table.columns(
            f"received:{metered[x.name]}.p_w" if x.name in metered else f"command:{x.name}.p_w"
            for x in self._told
        )
        terms = [
            RewardTerm(f"reward_{x}", table.column(f"term:{x}"), w) for x, w in _WEIGHTS.items()
        ]
        terms.append(self.blackout_term)
        self.hidden = [Entry(f"{x}.target_w", f"state:{x}.p_w", True) for x in buses]
        actions = {f"{x.name}.p_w": f"command:{x.name}.p_w" for x in self._told}
        sensors = [sensor.name for sensor in scenario.sensors]
        return [AgentSpec(self.agent_name, actions, sensors, _CHANNELS, terms, self.hidden)]

    def begin(self, row: Floats, plant: Described) -> Floats:
        row[self._commands] = row[self._firsts] = row[self._store["p_w"][self._is_told]]
        ratings: Floats = row[self._store["rating_w"][self._is_told]]
        return ratings

    def _wanted_pu(self) -> Floats:
        values = self.table.values
        p_w, keep, offset, per_va = (
            values[:, self._inverter[key]] for key in ("p_w", "keep", "p_offset", "per_va")
        )
        wanted: Floats = keep * p_w * per_va + offset
        return wanted

    def judge(self) -> None:
        values = self.table.values
        store = {key: values[:, columns] for key, columns in self._store.items()}
        bus_pu = values[:, self._bus[0]] / values[:, self._bus[1]]
        squared = (store["p_w"] / store["rating_w"]) ** 2
        lost_w = (store["loss"] + store["r"] + store["r_rc"]) * squared * store["rating_w"]
        values[:, self._terms] = np.column_stack(
            [
                np.abs(bus_pu - 1).mean(axis=1) / _BUS_UNIT_PU,
                np.abs(values[:, self._inverter["power_pu"]] - self._wanted_pu()).mean(axis=1),
                lost_w.sum(axis=1) / (1 / values[:, self._inverter["per_va"]]).sum(axis=1),
                squared @ self._wears,
                np.abs(store["level"] ** 2 - store["target"] ** 2) @ self._is_fast,
            ]
        )
        is_down = (bus_pu < _COLLAPSED_PU) | (values[:, self._inverter["is_gated"]] == 0)
        if (lanes := is_down.all(axis=1)).any():
            self.terminate(lanes, DC_COLLAPSE)

    def script(self, name: str, units: Floats) -> Floats:
        """The rule hands the demand to batteries through a filter, its peaks to hydrogen, and
        what the filter delays to the faster stores."""
        values = self.table.values
        if name == "idle":
            return values[:, self._firsts] / units
        kinds = np.array([x.type for x in self._told])
        demand = self._wanted_pu() / values[:, self._inverter["per_va"]]
        demand -= values[:, self._solar] @ self._solar_bus
        last, power = values[:, self._commands], np.zeros_like(units)

        def shared(watts: Floats, kind: str) -> Floats:
            """Divide each bus's power among its stores of one kind, by rating."""
            ratings = units * (kinds == kind)
            totals = ratings @ self._bus_of.T
            parts: Floats = ratings * (watts / np.where(totals, totals, np.inf) @ self._bus_of)
            return parts

        easy_w = _RULE_BATTERY_PU * (units * (kinds == "battery")) @ self._bus_of.T
        hydrogen = shared((demand - easy_w).clip(min=0), "fuel_cell")
        hydrogen += shared((demand + easy_w).clip(max=0), "electrolyser")
        is_hydrogen = np.isin(kinds, ("fuel_cell", "electrolyser"))
        demand -= (values[:, self._doing] * is_hydrogen) @ self._bus_of.T
        is_alone = self._bus_of.sum(axis=1) @ self._bus_of == 1
        rate = np.where(is_alone, 1, min(self.interval_s / _RULE_SPLIT_S, 1))
        wanted = shared(demand, "battery")
        power += (last + rate * (wanted - last)) * (kinds == "battery")
        for kind in dict.fromkeys(x.type for x in sorted(self._told, key=_tier) if x.is_fast):
            power += shared(demand - power @ self._bus_of.T, kind)
        shares: Floats = (power + hydrogen) / units
        return shares
