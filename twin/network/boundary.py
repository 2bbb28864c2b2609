"""A network divided in two: the inside for the time domain, the outside for pandapower."""

import cmath
import copy
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from ..core.errors import ScenarioError
from ..scenario.changes import Boundary
from .export import as_pandapower
from .network import Network
from .rows import Element, Row

BOUNDARY_NAME = "boundary"
_PROBE_AMPERES = 5.0
_STIFFEST_AMPERES = 1e6
_TOLERANCE_MVA = 1e-7


class Outside:
    """The network beyond a boundary, with a load where the inside was."""

    def __init__(self, network: Network, boundary: Boundary) -> None:
        import pandapower as pp

        assert boundary.target is not None
        if network.options.distributed_slack:
            cause = "cannot divide a network whose user_pf_options has distributed_slack"
            raise ScenarioError(("boundary",), cause)
        cut = network.find(*boundary.target, ("boundary", boundary.target[0]))
        bus = network.find("bus", boundary.bus, ("boundary", "bus"))
        self.bus, self._volts = int(bus.element.key), 1e3 * bus.positive("vn_kv")
        inside, conducting = _inside(network, cut, self.bus)
        rows = [r for r in network.rows(*network.tables) if r.element.kind != "bus" and r.has_buses]
        own = {r.element for r in rows if r is not cut and inside.intersection(conducting(r))}

        self._net = net = as_pandapower(network)
        net.bus.loc[list(inside - {self.bus}), "in_service"] = False
        for kind, key in own:
            if kind != "switch":
                net[kind].loc[key, "in_service"] = False
            elif net.switch.et[key] == "b":
                net.switch.loc[key, "closed"] = False
        self._load = pp.create_load(net, self.bus, 0.0, name=BOUNDARY_NAME)
        self.start_v = self.voltage(net, 0j)
        probe_va = 1j * _PROBE_AMPERES * self._volts
        probed_v = self.voltage(net, probe_va)
        z = (self.start_v - probed_v) / (probe_va / probed_v).conjugate()
        z = complex(max(z.real, 0), max(z.imag, self._volts / _STIFFEST_AMPERES))

        others = {r.element for r in rows} - own
        others |= {r.element for r in network.rows("bus") if r.element.key not in inside}
        self.inside = network.without(others)
        self.source = Element("ext_grid", 1 + max(map(int, network.tables.get("ext_grid", [-1]))))
        values = {
            "name": BOUNDARY_NAME,
            "bus": self.bus,
            "vm_pu": abs(self.start_v) / self._volts,
            "va_degree": math.degrees(cmath.phase(self.start_v)),
            "s_sc_max_mva": self._volts**2 / abs(z) / 1e6,
            "rx_max": z.real / z.imag,
            "slack_weight": 1.0,
            "in_service": True,
        }
        self.inside.add_row(self.source, values)

    def new_net(self) -> Any:
        return copy.deepcopy(self._net)

    def voltage(self, net: Any, drawn_va: complex) -> complex:
        """Return the boundary's voltage while the inside draws this power."""
        import pandapower as pp

        net.load.loc[self._load, ["p_mw", "q_mvar"]] = drawn_va.real / 1e6, drawn_va.imag / 1e6
        try:
            pp.runpp(net, calculate_voltage_angles=True, numba=False, tolerance_mva=_TOLERANCE_MVA)
        except (pp.LoadflowNotConverged, UserWarning, FloatingPointError) as error:
            raise ScenarioError(
                ("boundary",), f"the power flow outside it fails: {error}"
            ) from None
        size, angle = net.res_bus.loc[self.bus, ["vm_pu", "va_degree"]]
        if math.isnan(size):
            raise ScenarioError(("boundary",), "the network outside it has no source")
        return cmath.rect(size * self._volts, math.radians(angle))


def _inside(network: Network, cut: Row, bus: int) -> tuple[set[int], Callable[[Row], list[int]]]:
    """Return the buses that `bus` reaches without `cut`, and a function for a row's closed ends."""
    opened = network.open_ends()

    def conducting(row: Row) -> list[int]:
        return [end for end in row.buses if (row.element, end) not in opened]

    if len(cut.buses) < 2 or bus not in cut.buses:
        raise ScenarioError(("boundary", "bus"), f"{cut} does not join bus {bus} to another bus")
    around: dict[int, list[int]] = defaultdict(list)
    for row in network.rows("line", "trafo", "trafo3w", "impedance", "switch"):
        if row is not cut and row.in_service and row.get("closed", True):
            for end in conducting(row):
                around[end] += conducting(row)
    inside, waiting = set(), [bus]
    while waiting:
        if (reached := waiting.pop()) not in inside:
            inside.add(reached)
            waiting += around[reached]
    if inside.issuperset(cut.buses):
        raise ScenarioError(
            ("boundary",), f"{cut} does not divide the network; another path joins its ends"
        )
    return inside, conducting
