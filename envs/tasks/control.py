"""Control: hold an island's frequency and voltage and share its load, or track a power."""

from typing import ClassVar

import numpy as np

from ...twin.components.base.assembly import Spot
from ...twin.components.inverter.settings import Inverter
from ...twin.core.arrays import Floats, Integers
from ...twin.core.errors import ScenarioError
from ...twin.network.network import Network
from ...twin.scenario.distributions import KEY_BITS, stream_key
from ...twin.simd.jit import compiled
from ...twin.simulation.vector_plant import CONNECTED, Described
from ..core.registry import register_task
from ..core.signal_table import FREQUENCY_ERROR, NOMINAL_HZ, VOLTAGE_ERROR
from ..core.task import LEVELS, AgentSpec, Entry, RewardTerm, Task

_POWERS = ("p_w", "q_var")
_WEIGHTS = {"p": -1.0, "q": -0.2, "frequency": -1.0, "voltage": -1.0, "sharing": -1.0}
_TARGET_RANGE_PU = 0.25
# Each set-point's action, the factor that an action of 1 puts on it, and the set-point's range.
_TUNED = {"inertia_s": ("inertia", 4.0, 0.01, np.inf), "droop_pu": ("damping", 0.5, 1e-4, 1.0)}
_RESTORING_RATE, _TRACKING_RATE = 15.0, 6.0  # 1/s, of the rule's integrators


@compiled
def _judge(table: Floats, at: Integers, shares: Integers) -> None:
    """Each row of `shares` holds the columns of an inverter's power and of its rating."""
    connected, p, q, target_p, target_q, total, hertz, volts, first_term = at
    for k in range(len(table)):
        row = table[k]
        terms = row[first_term : first_term + 5]
        terms[:] = 0.0
        if row[connected]:
            terms[0] = abs(row[p] - row[target_p]) / row[total]
            terms[1] = abs(row[q] - row[target_q]) / row[total]
            continue
        terms[2], terms[3], power, rating = row[hertz], row[volts], 0.0, 0.0
        for j in range(len(shares)):
            power, rating = power + row[shares[j, 0]], rating + row[shares[j, 1]]
        for j in range(len(shares)):
            terms[4] += abs(row[shares[j, 0]] / row[shares[j, 1]] - power / rating) / len(shares)


@register_task
class ControlTask(Task):
    """Secondary control of the inverters' set-points. See docs/studies/task_control.md."""

    name, default_scenario, default_interval_s = "Control-v0", "island_control", 1e-3
    agent_name, is_default = "controller", True
    roles: ClassVar[tuple[str, ...]] = ("controller",)
    keys, policy_keys = ("sensor", "target_w", "inertia"), ("sensor", "inertia")
    training: ClassVar = {"steps": 1_500_000}

    def lay_out(self) -> list[AgentSpec]:
        scenario, table = self.scenario, self.table
        self._rows = [
            k for k, x in enumerate(scenario.inverters) if "p_w" in scenario.set_points_of(x.name)
        ]
        self.units = [scenario.inverters[k] for k in self._rows]
        if not self.units:
            raise ScenarioError((), "needs a scenario with an inverter that takes set-points")
        if scenario.controller:
            self.notes.append(
                "The scenario's central controller acts beside the agent. It adds its own orders, "
                "and in an island it fades the agent's p_w out. Set controller=null to act alone."
            )
        self.terms = [
            RewardTerm(f"reward_{x}", table.column(f"term:{x}"), w) for x, w in _WEIGHTS.items()
        ]
        self.terms.append(self.blackout_term)
        self.meter = self._meter()
        self._targets = table.columns(f"target:{key}" for key in _POWERS)
        self._metered = table.columns(f"received_cycle:{self.meter}.{key}" for key in _POWERS)
        self._ratings = table.columns(f"rating:{unit.name}" for unit in self.units)
        self._total, self._connected = table.columns(["total:", CONNECTED])
        true = table.columns(f"truth_cycle:{self.meter}.{key}" for key in _POWERS)
        errors = FREQUENCY_ERROR, VOLTAGE_ERROR, self.terms[0].column
        self._at = np.array([self._connected, *true, *self._targets, self._total, *errors])
        watching = {s.inverter: s.name for s in self.ac_sensors}
        shares = [
            table.columns([f"truth_cycle:{watching[x.name]}.p_w", f"rating:{x.name}"])
            for x in self.units
            if x.name in watching and x.law.holds_voltage()
        ]
        self._shares = np.array(shares, int).reshape(-1, 2)
        self._volts, self._hertz = (
            self.signal_columns("received_cycle", self.vital, x) for x in ("v_v", "f_hz")
        )
        self._nominal = self.nominal_columns(self.vital)
        self._lay_out_actions()
        # An island that no breaker can connect has no use for a target.
        has_target = bool(self.instance.needs.operated) or any(
            row.in_service for row in self.instance.network.rows("ext_grid")
        )
        self.extras = [Entry(f"target.{x}", f"target:{x}", True) for x in _POWERS] * has_target
        self.hidden = [*self.extras, Entry("connected", CONNECTED)]
        return self.specs_for_units()

    def specs_for_units(self) -> list[AgentSpec]:
        actions = {
            label: name for unit in self.units for label, name in self.actions_of(unit).items()
        }
        sensors = [sensor.name for sensor in self.scenario.sensors]
        return [AgentSpec(self.agent_name, actions, sensors, LEVELS, self.terms, self.extras)]

    def actions_of(self, unit: Inverter) -> dict[str, str]:
        actions = {f"{unit.name}.{key}": f"command:{unit.name}.{key}" for key in _POWERS}
        for key in self._tuned_keys(unit):
            actions[f"{unit.name}.{_TUNED[key][0]}"] = f"action:{unit.name}.{key}"
        return actions

    def _tuned_keys(self, unit: Inverter) -> list[str]:
        taken = self.scenario.set_points_of(unit.name) if self.settings.inertia else ()
        return [key for key in _TUNED if key in taken]

    def _lay_out_actions(self) -> None:
        table = self.table
        names = [name for unit in self.units for name in self.actions_of(unit).values()]
        powers = [[f"command:{unit.name}.{key}" for key in _POWERS] for unit in self.units]
        self._action_count = len(names)
        self._power_actions = np.array([[names.index(name) for name in x] for x in powers])
        self._commands = np.array([table.columns(x) for x in powers])
        self._dispatch = np.array([table.columns(f"first:{name}" for name in x) for x in powers])
        self._droops = table.columns(f"droop:{key}" for key in _POWERS)
        self._tuned = [
            (k, x.name, key)
            for k, x in zip(self._rows, self.units, strict=True)
            for key in self._tuned_keys(x)
        ]
        self._tuning = [
            table.columns(f"{kind}:{name}.{key}" for _, name, key in self._tuned)
            for kind in ("action", "first", "command")
        ]
        self._laws = np.array([_TUNED[key][1:] for *_, key in self._tuned]).reshape(-1, 3).T

    def _meter(self) -> str:
        """Return the sensor whose power is tracked, and note which way it counts."""
        scenario, spots = self.scenario, self.instance.spots
        measuring = [scenario.sensor_row(s.name) for s in self.ac_sensors if s.target]
        measuring.sort(key=lambda row: bool(scenario.sensors[row].inverter))
        if not (self.settings.sensor or measuring):
            raise ScenarioError((), "needs a sensor that measures a power on the AC side")
        name = self.settings.sensor or scenario.sensors[measuring[0]].name
        row, _ = scenario.signal_position(f"{name}.q_var", ("sensor",))
        self._direction = -1.0 if _counts_import(self.instance.network, spots[row]) else 1.0
        return name

    def total_va(self, plant: Described) -> float:
        return sum(plant.instance.scenario.inverters[k].rating_va for k in self._rows)

    def begin(self, row: Floats, plant: Described) -> Floats:
        inverters = plant.instance.scenario.inverters
        own = np.array(
            [(x.rating_va, x.p_w, x.q_var, x.droop_pu, x.q_droop_pu) for x in inverters]
        )[self._rows]
        row[self._ratings], row[self._total] = own[:, 0], (total_va := self.total_va(plant))
        row[self._commands] = row[self._dispatch] = own[:, 1:3]
        row[self._droops] = total_va / (own[:, 0] @ (1 / own[:, 3:]))
        row[self._tuning[1]] = [getattr(inverters[k], key) for k, _, key in self._tuned]
        p_w, q_var = row[self._metered]
        shift = 2 * stream_key(plant.instance.seed, "target") / 2**KEY_BITS - 1
        p_w += shift * _TARGET_RANGE_PU * total_va
        row[self._targets] = (
            p_w if self.settings.target_w is None else self.settings.target_w,
            q_var,
        )
        units = np.ones(self._action_count)
        units[self._power_actions] = own[:, :1]
        return units

    def act(self) -> None:
        if self._tuned:
            values, (actions, firsts, commands) = self.table.values, self._tuning
            factor, lowest, highest = self._laws
            values[:, commands] = (values[:, firsts] * factor ** values[:, actions]).clip(
                lowest, highest
            )

    def judge(self) -> None:
        _judge(self.table.values, self._at, self._shares)

    def script(self, name: str, units: Floats) -> Floats:
        """The rule gives every inverter the same shares, and integrates the errors into them."""
        values, actions = self.table.values, np.zeros_like(units)
        if name == "idle":
            actions[:, self._power_actions] = (
                values[:, self._dispatch] / values[:, self._ratings, None]
            )
            return actions
        total_va = values[:, [self._total]]
        off_f = np.nan_to_num(values[:, self._hertz] / values[:, [NOMINAL_HZ]] - 1).mean(axis=1)
        off_v = (values[:, self._volts] / values[:, self._nominal]).mean(axis=1) - 1
        restoring = -np.column_stack([off_f, off_v]) / values[:, self._droops]
        tracking = (
            self._direction * (values[:, self._targets] - values[:, self._metered]) / total_va
        )
        rates = np.minimum(self.interval_s * np.array([_TRACKING_RATE, _RESTORING_RATE]), 0.5)
        change = np.where(values[:, [self._connected]], rates[0] * tracking, rates[1] * restoring)
        shares = values[:, self._commands].sum(axis=1) / total_va + change
        actions[:, self._power_actions] = shares[:, None]
        return actions


@register_task
class CooperativeGame(ControlTask):
    """One agent for each inverter, with its own sensors, and one reward for all."""

    name, is_game, roles = "cooperative", True, ()

    def specs_for_units(self) -> list[AgentSpec]:
        specs = []
        for k, unit in enumerate(self.units):
            own = [sensor.name for sensor in self.scenario.sensors if sensor.inverter == unit.name]
            # Nobody can track a power, or act without any sensor, unless the meter is broadcast.
            sensors = list(dict.fromkeys([*own, self.meter])) if self.extras or not own else own
            actions = self.actions_of(unit)
            specs.append(
                AgentSpec(f"inverter_{k}", actions, sensors, LEVELS, self.terms, self.extras)
            )
        return specs


def _counts_import(network: Network, spot: Spot) -> bool:
    """Return whether a sensor's power is positive when it flows away from the grid."""
    if spot.element is None or spot.element.kind == "inverter":
        return False
    links = [row.buses for row in network.rows("line", "trafo", "trafo3w", "impedance", "switch")]
    reached = {row.buses[0] for row in network.supplies()[:1]}
    ends = set(network[spot.element].buses)
    while not reached & ends:
        if (grown := reached.union(*(x for x in links if reached & set(x)))) == reached:
            break
        reached = grown
    return spot.bus in reached
