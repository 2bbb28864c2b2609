"""The shadow's physics for one state of the breakers: h(x), and its Jacobian.

The state is each node's angle and voltage, each load's and source's P and Q, and each island's
frequency. Rows are the signals in shares of full scale, each inverter's P and Q law, each
node's balance of power, and each load's planned P and Q.
"""

import numpy as np

from ..core.arrays import Array
from ..core.signals import COLUMNS
from ..estimation.model import MeasurementModel, Meter
from ..estimation.phase_estimator import PhaseEstimator
from ..estimation.topology import Topology
from ..network.consumers import FEEDING
from ..network.network import Element
from ..scenario.fields import AtConsumer
from .equivalent import balanced_equivalent, unbalance_errors
from .known import Plans

_KINDS = ("ext_grid", "gen", "xward", *(kind for kind in AtConsumer.KINDS if kind != "shunt"))
# How far each may move between two looks. These only hold still what no trusted signal shows.
_STEP_PU, _FREE_STEP_PU = 0.1, 10.0
_BALANCE_PU = 3e-4


class Equations:
    """The measurements that a state of the plant gives, and their derivatives."""

    def __init__(self, plans: Plans, topology: Topology, stiffness: Array) -> None:
        """`stiffness` is each inverter's power for a pu of frequency, then for a pu of voltage."""
        self._base_va = max(plans.full_scale[plans.rows, COLUMNS["p_w"]].max(), 1.0)
        self._model = model = self._metered_everywhere(plans, topology)
        self._known = known = model.known
        self.stiffness, attached = stiffness, _attached(plans, topology, known.bus_nodes)
        self._nodes = n = len(model.nominal_v)
        m, units, count = len(attached), len(plans.scenario.inverters), len(plans.signals)
        self._columns = {element: 2 * n + k for k, element in enumerate(attached)}
        self._speeds = 2 * (n + m) + np.unique(known.islands, return_inverse=True)[1]
        self.start = np.concatenate([model.flat, np.zeros(2 * m + len(known.references))])
        self.laws, size = slice(count, count + 2 * units), count + 2 * (units + n + m)
        # h(x) is the first times x, plus the second times the model's meters, plus the third.
        self._linear = np.zeros((size, len(self.start)))
        self._by_meter, self._constant = np.zeros((size, model.size)), np.zeros(size)
        self.targets, self.sigma = np.zeros(size), np.full(size, _BALANCE_PU)
        same = known.islands[:, None] == known.islands
        self._drops = np.zeros((n, len(self.start)))  # each voltage, from its island's mean
        self._drops[:, n : 2 * n] = np.eye(n) - same / same.sum(axis=1, keepdims=True)
        self._add_signals(plans)
        self.judged_count = int(self.is_judged.sum())
        self._add_laws(plans, attached)
        self._add_loads(plans, attached)
        self._bound_state()

    def _metered_everywhere(self, plans: Plans, topology: Topology) -> MeasurementModel:
        """Return the operator's model with wrong admittances, and each node's injection metered."""
        estimator = plans.operator.estimator(topology)
        self._v_gains: dict[int, float] = {}
        self.model_error = np.zeros(len(plans.signals))  # of each signal, in full scales
        if isinstance(estimator, PhaseEstimator):
            model, self._v_gains = balanced_equivalent(estimator.model, plans, self._base_va)
            self.model_error = unbalance_errors(plans)
        else:
            model = MeasurementModel(estimator.known)
        flows = [meter for meter in model.meters if not meter.is_injection]
        model.set_meters(flows + [Meter(node, (), True) for node in range(len(model.nominal_v))])
        model.admittances = model.admittances_with(
            {element: plans.wrong_by(element, "admittance") for element in model.known.elements}
        )
        return model

    def _add_signals(self, plans: Plans) -> None:
        model, linear, n, m = self._model, self._linear, self._nodes, len(self._columns)
        flows = {x.sensors[0][0]: k for k, x in enumerate(model.meters) if not x.is_injection}
        count = len(plans.signals)
        self.is_judged, self._node_of = np.zeros(count, bool), np.zeros(count, int)
        self._signal_drops = np.zeros((count, len(self.start)))
        for k, (row, channel) in enumerate(plans.places):
            (element, bus), scale, is_q = plans.spots[row], plans.scale[k], channel == "q_var"
            if (node := self._known.bus_nodes.get(bus)) is None:
                continue
            self.is_judged[k], self._node_of[k] = True, node
            if channel == "v_v":
                linear[k, n + node] = self._v_gains.get(row, 1) * model.nominal_v[node] / scale
                self._signal_drops[k] = self._drops[node]
            elif channel == "f_hz":
                linear[k, self._speeds[node]] = self._constant[k] = plans.network.f_hz / scale
            elif row in flows:
                meter = len(self._known.sensors) + flows[row] + is_q * len(model.meters)
                self._by_meter[k, meter] = 1 / scale
            elif element in self._columns:
                sign = 1 if element.kind in FEEDING else -1
                linear[k, self._columns[element] + is_q * m] = sign * self._base_va / scale
            else:  # it is disconnected, or part of the network
                self.is_judged[k] = element is not None and element.kind != "shunt"

    def _add_laws(self, plans: Plans, attached: dict[Element, int]) -> None:
        """`own_power` and `own_levels` give each law's P or Q, and frequency or voltage, from x."""
        inverters, n, m = plans.scenario.inverters, self._nodes, len(self._columns)
        units, islands = len(inverters), self._known.islands
        self.own_power, self.own_levels = np.zeros((2, 2 * units, len(self.start)))
        self.is_present, nodes = np.zeros(2 * units, bool), np.zeros(units, int)
        for k, unit in enumerate(inverters):
            if (node := attached.get(element := Element("inverter", unit.name))) is not None:
                rows, column = [k, units + k], self._columns[element]
                self.is_present[rows], nodes[k] = True, node
                self.own_power[rows, [column, column + m]] = self._base_va / unit.rating_va
                self.own_levels[rows, [self._speeds[node], n + node]] = 1
        self._linear[self.laws] = self.own_power + self.stiffness[:, None] * self.own_levels
        self._constant[self.laws][units:] = -self.stiffness[units:]
        self.meters_of = self.own_power @ self._linear[: self.laws.start].T != 0  # (law, signal)
        voltages, drops = (
            np.tile(x, (2, 1)) for x in (self.own_levels[units:], self._drops[nodes])
        )
        self._own = np.array([self.own_power, 0 * drops, voltages, drops])
        sources = [node for element, node in attached.items() if element.kind == "ext_grid"]
        self.is_islanded = ~np.isin(islands[nodes], islands[sources])

    def _add_loads(self, plans: Plans, attached: dict[Element, int]) -> None:
        model, linear, n, m = self._model, self._linear, self._nodes, len(attached)
        for is_q in (0, 1):
            rows = self.laws.stop + is_q * n + np.arange(n)
            injections = (
                len(self._known.sensors) + (is_q + 1) * len(model.meters) + np.arange(-n, 0)
            )
            self._by_meter[rows, injections] = 1 / self._base_va
            linear[rows[list(attached.values())], 2 * n + is_q * m + np.arange(m)] = -1
        # Without this, absurd flows between unmetered loads would explain any voltage.
        planned = np.array([plans.planned_va(x) for x in attached], complex) / self._base_va
        self.loads = slice(len(linear) - 2 * m, len(linear))
        rows = np.arange(len(linear))[self.loads]
        linear[rows, 2 * n + np.arange(2 * m)] = 1
        self.targets[rows] = np.concatenate([planned.real, planned.imag])
        self.sigma[rows] = np.tile(np.where(planned, np.abs(planned), np.inf), 2)

    def _bound_state(self) -> None:
        voltages, speeds = slice(self._nodes, 2 * self._nodes), self._speeds
        steps = np.full(len(self.start), _FREE_STEP_PU)
        for element, column in self._columns.items():
            if element.kind not in ("ext_grid", "gen"):
                steps[[column, column + len(self._columns)]] = _STEP_PU
        steps[voltages], steps[speeds], steps[self._known.references] = 0.3, 0.1, 1e-6
        self.inertia = steps**-2.0
        self._lowest, self._highest = self.start - 10.0, self.start + 10.0
        for where, low, high in ((voltages, 0.05, 2), (speeds, -0.5, 0.5)):
            self._lowest[where], self._highest[where] = low, high

    def carried_over(self, old: "Equations", x: Array) -> Array:
        """Return a first state that has the powers which another's state had."""
        start = self.start.copy()
        for element in self._columns.keys() & old._columns.keys():
            here, there = self._columns[element], old._columns[element]
            start[[here, here + len(self._columns)]] = x[[there, there + len(old._columns)]]
        return start

    def nominal_v(self, signal: int) -> float:
        return float(self._model.nominal_v[self._node_of[signal]])

    def bounded(self, x: Array) -> Array:
        """Keep a state where the equations make sense, whatever was received."""
        return np.asarray(np.minimum(np.maximum(x, self._lowest), self._highest))

    def own_states(self, x: Array) -> tuple[Array, Array]:
        """Return the laws' states for `of_laws`, without their aims, and each signal's drop.

        A drop is how far a voltage is from its island's mean, in pu.
        """
        return self._own @ x, self._signal_drops @ x

    def predict(self, x: Array) -> tuple[Array, Array]:
        power, slopes = self._model.predict(x[: 2 * self._nodes])
        jacobian = self._linear.copy()
        jacobian[:, : 2 * self._nodes] += self._by_meter @ slopes
        return self._linear @ x + self._constant + self._by_meter @ power, jacobian


def _attached(plans: Plans, topology: Topology, nodes: dict[int, int]) -> dict[Element, int]:
    """Return the node of each load and source that is connected and alive."""
    network, states = plans.network, dict(topology)
    places = [(row.element, row.buses[0], row.in_service) for row in network.rows(*_KINDS)]
    places += [
        (Element("inverter", unit.name), int(network.find("bus", unit.bus).element.key), True)
        for unit in plans.scenario.inverters
    ]
    places += [
        (Element("device", x.name), int(network.find("bus", x.bus).element.key), True)
        for x in plans.scenario.bus_devices
    ]
    return {e: nodes[bus] for e, bus, is_on in places if states.get(e, is_on) and bus in nodes}
