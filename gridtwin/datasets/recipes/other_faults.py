"""Short circuits and sags that any plant may meet, whether or not its scenario lists them."""

from collections.abc import Sequence

from ...diagnosis.data.classes import OTHER_FAULTS
from ...twin.scenario.distributions import draw, mark_distributions
from ...twin.simulation.recording.recording import Recording
from ..recipe import Rng, Tree

PHASES = ("ag", "bg", "cg", "bc", "ca", "ab", "bcg", "cag", "abg", "abc")
_OHMS_PU = (0.002, 0.1)  # on the plant's power, so that a fault would draw ten times it or more


def other_faults(plant: Recording) -> dict[str, list[Tree]]:
    """Return the events of the classes `short_circuit` and `grid_sag`, where the plant has any."""
    found = zip(OTHER_FAULTS, (short_circuits(plant, PHASES), _sags(plant)), strict=True)
    return {name: events for name, events in found if events}


def drawn_from(events: Sequence[Tree], rng: Rng) -> Tree:
    """Return one of a class's events, with its ranges drawn."""
    event: Tree = draw(events[int(rng.integers(len(events)))], int(rng.integers(2**52)))
    return event


def short_circuits(plant: Recording, phases: Sequence[str]) -> list[Tree]:
    """Return an event for the bus of each inverter and each load, with ranges to draw."""
    network, units = plant.network, plant.scenario.inverters
    loads = [row for row in network.rows("load") if row.in_service]
    buses = {network.find("bus", unit.bus).element.key for unit in units}
    buses |= {row.buses[0] for row in loads}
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


def _sags(plant: Recording) -> list[Tree]:
    scenario, grids = plant.scenario, plant.network.rows("ext_grid")
    if not any(row.in_service for row in grids) or any(x.recording for x in scenario.grids):
        return []
    phases = {"choice": ["a", "b", "c", "ab", "bc", "ca", "abc", "abc", "abc"]}
    return [
        mark_distributions({"type": "grid_sag", "v_pu": {"uniform": [0.2, 0.85]}, "phases": phases})
    ]
