"""Which inverters have one phase, and what lies across their two terminals."""

import math
from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.errors import ScenarioError, at_place
from ....network.circuit import EARTH, Branch
from ....network.couplings import padded
from ....network.limbs import WYE
from ....network.modes import SEQUENCES, TO_SEQUENCES
from ....network.network import Network
from ....network.patterns import is_centre_tapped, nominal_phasors
from ....network.per_phase import TIE_S
from ....network.references import live_bus
from ....network.rows import Element, Row
from ....network.wiring import Wiring
from ....solver.state import NONE
from ...switchgear import check_phases
from ..settings import Inverter, WithInverters


class Limb(NamedTuple):
    """From a phase to earth, or from one phase to another."""

    wiring: Array  # from a node's modes to its voltage, which is the first of a branch's three
    rated_v: float  # RMS

    def voltage(self, sequences: Array) -> Array:
        """Return its RMS phasor."""
        return np.asarray(sequences @ (self.wiring[0] @ SEQUENCES) / math.sqrt(2))

    def connect(self, wiring: Wiring, bus: int, bridge: int, capacitor: int) -> None:
        """Put an inverter's branches across it. Behind a breaker, other phases are tied down."""
        circuit, source = wiring.circuit, wiring.circuit.branches[bridge]
        source.wiring, source.end_wiring, source.y_negative = np.eye(3), self.wiring, None
        if capacitor != NONE:
            circuit.branches[capacitor].wiring = self.wiring
        if source.end != circuit.bus_nodes[bus]:
            others = WYE * [[x not in wiring.terminal_phases[source.end]] for x in "abc"]
            ties = Branch(None, (source.owner, "ties"), source.end, EARTH, TIE_S, TIE_S)
            ties.wiring, ties.y_second = others, TIE_S
            circuit.add_branch(ties)


def as_sequences(emf: Array) -> Array:
    """Return an RMS phasor as the sequences of an EMF that drives a branch's first limb."""
    return np.asarray(math.sqrt(2) * emf[:, None] * TO_SEQUENCES[:, 0])


def limb_of(network: Network, bus: int, phases: str, bus_v: float) -> Limb:
    signs = np.zeros(3)
    signs[list(map("abc".index, phases))] = (1, -1)[: len(phases)]
    size = float(np.abs(signs @ nominal_phasors(network, bus)))
    return Limb(padded(signs[None] @ WYE), size * bus_v / math.sqrt(3))


def single_phase_units(scenario: WithInverters, network: Network) -> tuple[tuple[str, str], ...]:
    """Return the name and the phases of each inverter that has fewer than three."""
    found = []
    for k, unit in enumerate(scenario.inverters):
        if unit.phases or network.has_phase_data:
            with at_place("inverters", k):
                phases = _phases_of(unit, network, live_bus(network, unit.bus, ("bus",)))
                if phases != "abc":
                    _refuse_three_phase_parts(unit)
                    found.append((unit.name, phases))
    return tuple(found)


def _phases_of(unit: Inverter, network: Network, bus: Row) -> str:
    there = network.phases(Element("bus", key := int(bus.element.key)))
    if unit.phases:
        check_phases(unit.phases, there, bus, ())
        return "".join(sorted(unit.phases))
    if len(there) == 2 and not is_centre_tapped(network, key):
        cause = (
            f"{bus} has only {' and '.join(there)}; give phases: {there[0]}, {there[1]} or {there} "
            "for a single-phase inverter"
        )
        raise ScenarioError(("bus",), cause)
    return there or "abc"


def _refuse_three_phase_parts(unit: Inverter) -> None:
    if not vars(unit.law).get("is_plain_following"):
        cause = f"is {unit.control}, but a single-phase inverter needs control: grid_following"
        raise ScenarioError(("control",), cause)
    asked = {
        "filter": unit.filter.type == "lcl" and "an LCL filter",
        "wires": unit.wires == 4 and "four wires",
        "transformer": unit.transformer and "a transformer of its own",
        "dead_time_s": unit.dead_time_s and "dead time",
        "grid_code": unit.grid_code and "a grid_code; to trip it, use protection",
    }
    for key, what in asked.items():
        if what:
            raise ScenarioError((key,), f"a single-phase inverter cannot have {what}")
