"""A network's tables as a circuit, for lanes that share one structure."""

from collections.abc import Mapping, Sequence

from ..scenario.fields import AtElement
from ..scenario.schema import BaseScenario
from .circuit import Circuit, per_lane
from .consumers import add_consumers
from .lines import add_impedances, add_lines
from .network import Network
from .per_phase import PerPhase
from .rows import Element
from .supplies import add_supplies, earthing_supplies
from .transformers import add_transformers
from .wiring import Needs, Wiring

_MODELLED = {"bus", "xward", *AtElement.KINDS} - {"inverter"}
_CONNECTIONS = ("bus", "from_bus", "hv_bus", "bus_dc", "from_bus_dc", "bus_dc_plus")


def wire_network(
    network: Network,
    needs: Needs,
    scenarios: Sequence[BaseScenario],
    cuts: Sequence[Mapping[Element, Sequence[float]]],
) -> Wiring:
    for row in network.rows(*(kind for kind in network.tables if kind not in _MODELLED)):
        if row.in_service and any(map(row.has, _CONNECTIONS)):
            raise row.error("cannot be modelled; set it out of service or remove it")
    circuit = Circuit(network, len(scenarios), network.f_hz, is_per_phase=network.is_per_phase)
    wiring = Wiring(network, needs, circuit)
    positions = {
        line: [per_lane(same) for same in zip(*(lane[line] for lane in cuts), strict=True)]
        for line in cuts[0]
    }
    add_transformers(wiring)
    add_impedances(wiring)
    add_lines(wiring, positions)
    per_phase = PerPhase(wiring)
    per_phase.add_elements(positions)
    wiring.earthed |= earthing_supplies(wiring)
    add_consumers(wiring)
    add_supplies(wiring, [scenario.grids for scenario in scenarios])
    if network.is_per_phase:
        per_phase.add_shunts()
    return wiring
