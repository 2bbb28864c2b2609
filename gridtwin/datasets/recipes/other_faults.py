"""Short circuits and sags that any plant may meet, whether or not its scenario lists them."""

from collections.abc import Sequence

from ...twin.scenario.distributions import mark_distributions
from ...twin.simulation.recording.recording import Recording
from ..recipe import Tree

PHASES = ("ag", "bg", "cg", "bc", "ca", "ab", "bcg", "cag", "abg", "abc")
_OHMS_PU = (0.002, 0.1)  # on the plant's power, so that a fault would draw ten times it or more


def short_circuits(plant: Recording, phases: Sequence[str], at_loads: bool = False) -> list[Tree]:
    """Return an event for each inverter's bus, and each load's if asked, with ranges to draw."""
    network, units = plant.network, plant.scenario.inverters
    loads = [row for row in network.rows("load") if row.in_service]
    buses = {network.find("bus", unit.bus).element.key for unit in units}
    buses |= {row.buses[0] for row in loads if at_loads}
    mva = max(
        sum(x.rating_va for x in units) / 1e6, sum(abs(x.number("p_mw")) for x in loads), 1e-3
    )
    events = []
    for row in (network.find("bus", bus) for bus in sorted(buses)):
        there, ohm = {*network.phases(row.element), "g"}, row.positive("vn_kv") ** 2 / mva
        if possible := [x for x in phases if set(x) <= there]:
            ranges = {
                "phases": {"choice": possible},
                "r_ohm": {"log_uniform": [x * ohm for x in _OHMS_PU]},
            }
            fault = {"type": "short_circuit", "bus": row.element.key}
            events.append(fault | mark_distributions(ranges))
    return events


def sags(plant: Recording) -> list[Tree]:
    scenario, grids = plant.scenario, plant.network.rows("ext_grid")
    if not any(row.in_service for row in grids) or any(x.recording for x in scenario.grids):
        return []
    phases = {"choice": ["a", "b", "c", "ab", "bc", "ca", "abc", "abc", "abc"]}
    return [
        mark_distributions({"type": "grid_sag", "v_pu": {"uniform": [0.2, 0.85]}, "phases": phases})
    ]
