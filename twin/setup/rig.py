"""Draws of one structure, built into lanes of the solver's memory and ready to step."""

import copy
from collections.abc import Hashable, Sequence

from ..grid.build import wire_network
from ..grid.consumers import power_terms
from ..study import Draw
from .consumers import Consumers
from .inverters import Inverters, structure_of
from .sensors import Sensors
from .settled import Settled
from .supplies import Supplies

_NAMED_IN_A_NOTE = 5


def structure(draw: Draw) -> Hashable:
    """Return what draws must agree on to run side by side. All else may differ by lane."""
    scenario = draw.scenario
    return (
        draw.network,
        draw.needs,
        draw.spots,
        scenario.duration_s,
        scenario.solver_step_s,
        tuple((line, len(cuts)) for line, cuts in draw.cuts.items()),
        tuple(map(structure_of, scenario.inverters)),
        tuple((sensor.name, sensor.rate_hz, sensor.side) for sensor in scenario.sensors),
    )


class Rig:
    """Only `memory`, `tapes` and `consumers.power` change during a run."""

    def __init__(self, draws: Sequence[Draw], width: int) -> None:
        first, scenarios = draws[0], [draw.scenario for draw in draws]
        self.step_s = step_s = first.scenario.solver_step_s
        wiring = wire_network(first.network, first.needs, scenarios, [draw.cuts for draw in draws])
        self.circuit = circuit = wiring.circuit
        inverters = Inverters(wiring, [scenario.inverters for scenario in scenarios], step_s)
        sensors = Sensors(draws, circuit, inverters)
        terms = power_terms(first.network, circuit, [scenario.loads for scenario in scenarios])

        settled = Settled(circuit, terms, step_s)
        supplies, self.consumers = Supplies(settled), Consumers(settled, terms)
        inverters.settle(settled)
        through, drawn = settled.currents()

        counts = {
            "sources": len(circuit.supplies),
            "followers": int(self.consumers.is_follower.sum()),
            "inverters": len(inverters.units),
            "faults": 0,
            "tamperings": 0,
        }
        self.memory = memory = settled.allocate(width, counts | sensors.counts)
        settled.load(memory, through)
        supplies.load(memory, settled, through)
        self.consumers.load(memory, settled)
        inverters.load(memory, settled)
        sensors.load(memory, settled, through, drawn)

        self.node_rows, self.node_order = settled.node_rows, settled.order
        self.supply_emf, self.full_scale, self.tapes = (
            supplies.emf,
            sensors.full_scale,
            sensors.tapes,
        )
        self.sensor_v, self.start_v = sensors.nominal_v, settled.mode_voltages()
        self.notes = first.network.notes + self._assumptions()

    def copied(self, step: int) -> "Rig":
        """Return a rig that shares only what never changes, with the tape up to `step`."""
        rig = copy.copy(self)
        rig.memory, rig.tapes = copy.copy(self.memory), self.tapes.copied(step)
        rig.memory.fill("sensors", first_row=rig.tapes.first_rows)
        rig.consumers = copy.copy(self.consumers)
        rig.consumers.power = self.consumers.power.copy()
        return rig

    def reserve(self, last_step: int) -> None:
        self.tapes.reserve(last_step)
        self.memory.fill("sensors", first_row=self.tapes.first_rows)

    def make_room(self, table: str, rows: int) -> None:
        if rows > self.memory.counts[table]:
            self.memory = self.memory.resized(**{table: 2 * rows})

    def _assumptions(self) -> list[str]:
        notes = []
        for assumption, elements in self.circuit.assumptions.items():
            unique = list(dict.fromkeys(elements))
            for kind in dict.fromkeys(element.kind for element in unique):
                keys = [str(element.key) for element in unique if element.kind == kind]
                few = len(keys) <= _NAMED_IN_A_NOTE
                whom = f"{kind} {', '.join(keys)}" if few else f"{len(keys)} {kind}s"
                notes.append(f"Assumed {assumption} for {whom}.")
        return notes
