"""A task of your own: restore an island's voltage with the inverters' reactive power.

    gridtwin agent train VoltageRestoration --code voltage_restoration.py --out mine.policy
    gridtwin agent evaluate mine.policy --code voltage_restoration.py

Droop control lets the voltage sag under load. The agent is the secondary controller that brings
it back. It pays for the true voltage error, and a little for the reactive power that it asks for.
"""

import numpy as np

from gridtwin.envs import AgentSpec, RewardTerm, Task, register_task

ERROR_UNIT_PU = 0.1
INTEGRAL_GAIN = 100.0  # of the rule: shares of the rating per second, for each pu of error


@register_task
class VoltageRestoration(Task):
    name = "VoltageRestoration-v0"
    default_scenario = "island_control"
    default_interval_s = 0.01
    agent_name = "regulator"
    roles = ("controller",)  # so that a scenario can say `agents: {controller: mine.policy}`
    training = {"steps": 50_000, "lanes": 16}  # noqa: RUF012

    def lay_out(self):
        """Name the table's columns. The plant reads `command:` ones, and fills in the signals."""
        table, inverters = self.table, self.scenario.inverters
        actions = {f"{x.name}.q_var": f"command:{x.name}.q_var" for x in inverters}
        self.commands = table.columns(actions.values())
        self.dispatch = table.columns(f"dispatch:{x.name}" for x in inverters)
        self.ratings = table.columns(f"rating:{x.name}" for x in inverters)
        self.true_v = self.signal_columns("truth_cycle", self.vital, "v_v")
        self.received_v = self.signal_columns("received_cycle", self.vital, "v_v")
        self.nominal_v = self.nominal_columns(self.vital)
        self.error, self.effort = table.columns(["term:error", "term:effort"])
        terms = [
            RewardTerm("reward_voltage", self.error, -1.0),
            RewardTerm("reward_effort", self.effort, -0.01),
            self.blackout_term,
        ]
        sensors = [sensor.name for sensor in self.vital]
        return [AgentSpec(self.agent_name, actions, sensors, ("v_v", "q_var"), terms)]

    def begin(self, row, plant):
        """Start an episode in one lane. An action of 1 asks for an inverter's whole rating."""
        inverters = plant.instance.scenario.inverters
        row[self.commands] = row[self.dispatch] = [x.q_var for x in inverters]
        row[self.ratings] = [x.rating_va for x in inverters]
        return row[self.ratings]

    def judge(self):
        """Fill in the reward terms of every lane."""
        values = self.table.values
        error_pu = values[:, self.true_v] / values[:, self.nominal_v] - 1
        shares = values[:, self.commands] / values[:, self.ratings]
        values[:, self.error] = np.abs(error_pu).mean(axis=1) / ERROR_UNIT_PU
        values[:, self.effort] = np.square(shares).mean(axis=1)

    def script(self, name, units):
        """`idle` keeps the dispatch, and `rule` integrates the received voltage error."""
        values = self.table.values
        if name == "idle":
            return values[:, self.dispatch] / units
        v_pu = (values[:, self.received_v] / values[:, self.nominal_v]).mean(axis=1, keepdims=True)
        return values[:, self.commands] / units + INTEGRAL_GAIN * self.interval_s * (1 - v_pu)
