"""The shadow's physics for one state of the breakers: h(x), and its Jacobian.

The state is each node's angle and voltage, each load's and source's P and Q, and each island's
frequency. Rows are the signals in shares of full scale, each inverter's P and Q law, each
node's balance of power, and each load's planned P and Q.
"""

import numpy as np

from ..core.arrays import Array
from ..core.signals import COLUMNS
from ..estimation.known_network import unit_buses
from ..estimation.model import MeasurementModel, Meter
from ..estimation.phase_estimator import PhaseEstimator
from ..estimation.topology import Topology
from ..network.consumers import FEEDING
from ..network.rows import Element
from ..scenario.fields import AtConsumer
from .equivalent import balanced_equivalent, unbalance_errors
from .known import Plans
from .rows import Rows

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
        self.islands = np.unique(known.islands, return_inverse=True)[1]
        self.voltages, self._speeds = slice(n, 2 * n), 2 * (n + m) + self.islands
        self.start = np.concatenate([model.flat, np.zeros(2 * m + len(known.references))])
        self.laws, size = slice(count, count + 2 * units), count + 2 * (units + n + m)
        self._terms: list[dict[int, float]] = [{} for _ in range(size)]
        self._metered: dict[int, tuple[int, float]] = {}
        self._constant = np.zeros(size)
        self.targets, self.sigma = np.zeros(size), np.full(size, _BALANCE_PU)
        self._add_signals(plans)
        self.judged_count = int(self.is_judged.sum())
        self._add_laws(plans, attached)
        self._add_loads(plans, attached)
        self._bound_state()
        self.rows = Rows(model, self._constant, self._terms, self._metered, len(self.start))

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
        model, n, m = self._model, self._nodes, len(self._columns)
        flows = {x.sensors[0][0]: k for k, x in enumerate(model.meters) if not x.is_injection}
        count = len(plans.signals)
        self.is_judged, self.voltage_nodes = np.zeros(count, bool), np.full(count, -1)
        for k, (row, channel) in enumerate(plans.places):
            (element, bus), scale, is_q = plans.spots[row], plans.scale[k], channel == "q_var"
            if (node := self._known.bus_nodes.get(bus)) is None:
                continue
            self.is_judged[k], terms = True, self._terms[k]
            if channel == "v_v":
                terms[n + node] = self._v_gains.get(row, 1) * model.nominal_v[node] / scale
                self.voltage_nodes[k] = node
            elif channel == "f_hz":
                terms[self._speeds[node]] = self._constant[k] = plans.network.f_hz / scale
            elif row in flows:
                meter = len(self._known.sensors) + flows[row] + is_q * len(model.meters)
                self._metered[k] = meter, 1 / scale
            elif element in self._columns:
                sign = 1 if element.kind in FEEDING else -1
                terms[self._columns[element] + is_q * m] = sign * self._base_va / scale
            else:  # it is disconnected, or part of the network
                self.is_judged[k] = element is not None and element.kind != "shunt"

    def _add_laws(self, plans: Plans, attached: dict[Element, int]) -> None:
        """Both laws of a present unit have an entry for each of its four `own` states."""
        inverters, n, m = plans.scenario.inverters, self._nodes, len(self._columns)
        units, first = len(inverters), self.laws.start
        self._own_columns, self._own_gains = np.zeros((4, units), int), np.zeros((4, units))
        self.is_present, self.unit_nodes = np.zeros(2 * units, bool), np.zeros(units, int)
        self.meters_of = np.zeros((2 * units, first), bool)  # over (law, signal)
        for k, unit in enumerate(inverters):
            if (node := attached.get(element := Element("inverter", unit.name))) is None:
                continue
            column, gain = self._columns[element], self._base_va / unit.rating_va
            own = column, column + m, self._speeds[node], n + node
            self._own_columns[:, k], self._own_gains[:, k] = own, (gain, gain, 1, 1)
            self.unit_nodes[k] = node
            for law, power, level in ((k, own[0], own[2]), (units + k, own[1], own[3])):
                terms = {power: gain, level: self.stiffness[law]}
                self._terms[first + law] = dict.fromkeys(own, 0.0) | terms
                self.is_present[law] = True
                self.meters_of[law] = [power in signal for signal in self._terms[:first]]
        self._constant[self.laws][units:] = -self.stiffness[units:]
        sources = [node for element, node in attached.items() if element.kind == "ext_grid"]
        is_fed = np.isin(self.islands, self.islands[sources])
        self.is_islanded = ~np.isin(self.unit_nodes, np.flatnonzero(is_fed))

    def _add_loads(self, plans: Plans, attached: dict[Element, int]) -> None:
        model, n, m = self._model, self._nodes, len(attached)
        self.loads = loads = slice(len(self._terms) - 2 * m, len(self._terms))
        for is_q in (0, 1):
            balances = self.laws.stop + is_q * n
            injections = len(self._known.sensors) + (is_q + 1) * len(model.meters) - n
            self._metered |= {balances + k: (injections + k, 1 / self._base_va) for k in range(n)}
            for k, node in enumerate(attached.values(), is_q * m):
                self._terms[balances + node][2 * n + k] = -1
                self._terms[loads.start + k][2 * n + k] = 1
        # Without this, absurd flows between unmetered loads would explain any voltage.
        planned = np.array([plans.planned_va(x) for x in attached], complex) / self._base_va
        self.targets[loads] = np.concatenate([planned.real, planned.imag])
        self.sigma[loads] = np.tile(np.where(planned, np.abs(planned), np.inf), 2)

    def _bound_state(self) -> None:
        voltages, speeds = self.voltages, self._speeds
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
        return float(self._model.nominal_v[self.voltage_nodes[signal]])

    def bounded(self, x: Array) -> Array:
        """Keep a state where the equations make sense, whatever was received."""
        return np.asarray(np.minimum(np.maximum(x, self._lowest), self._highest))

    def own(self, x: Array) -> Array:
        """Return the units' P, Q, frequency less one and voltage, in pu of their own ratings."""
        return np.asarray(self._own_gains * x.take(self._own_columns))

    def with_law_slopes(self, by_own: Array) -> Array:
        """Return the linear slopes, plus these of the laws, over (P or Q, unit, own state)."""
        slopes, (first, last) = self.rows.linear.copy(), (self.laws.start, self.laws.stop)
        added = (by_own * self._own_gains.T).reshape(-1, 4)[self.is_present]
        slopes[self.rows.starts[first] : self.rows.starts[last]] += added.ravel()
        return slopes


def _attached(plans: Plans, topology: Topology, nodes: dict[int, int]) -> dict[Element, int]:
    """Return the node of each load and source that is connected and alive."""
    network, states = plans.network, dict(topology)
    places = [(row.element, row.buses[0], row.in_service) for row in network.rows(*_KINDS)]
    places += [(element, bus, True) for element, bus in unit_buses(network, plans.scenario)]
    return {e: nodes[bus] for e, bus, is_on in places if states.get(e, is_on) and bus in nodes}
