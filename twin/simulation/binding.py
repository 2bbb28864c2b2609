"""A drawn scenario's references, resolved against its network."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..components.base.actions import Event
from ..components.base.assembly import Spot, Wants
from ..components.base.program import components_of
from ..components.fmu.package import Package
from ..components.profiles.curves import Curve
from ..components.scenario import Scenario
from ..core.registry import is_built_in
from ..network.boundary import Outside
from ..network.network import Network
from ..network.rows import Element
from ..network.wiring import Needs
from .inputs import Inputs


class ScenarioInstance(NamedTuple):
    """One seed's scenario, with its references resolved against its network."""

    seed: int
    scenario: Scenario
    network: Network
    spots: tuple[Spot, ...]
    needs: Needs
    cuts: dict[Element, list[float]]  # where faults divide each line, in order
    curves: tuple[Curve, ...] = ()  # of its profiles, then of its recorded grids
    outside: Outside | None = None  # with a boundary, `network` is only the inside
    inputs: Inputs | None = None
    fmus: tuple[Package, ...] = ()

    def __deepcopy__(self, memo: Any) -> "ScenarioInstance":
        return self  # it never changes, and lanes know their network by its identity


def bind(
    seed: int, scenario: Scenario, network: Network, applied: Sequence[Event] = ()
) -> ScenarioInstance:
    """Resolve every reference. `applied` holds events that were added during the run."""
    wants = Wants()
    # Plug-ins go first, so that a wrong bus is blamed on the device and not on its sensor.
    for component in sorted(components_of(scenario, network), key=is_built_in):
        component.want(scenario, network, wants)
    for k, event in enumerate(scenario.events):
        event.want(network, wants, ("events", k))
    for event in applied:
        event.want(network, wants, ())
    needs = Needs(
        frozenset(wants.operated),
        frozenset(spot.element for spot in wants.spots if spot.element),
        frozenset(wants.changed | wants.profiled),
        frozenset(wants.constant | wants.profiled),
    )
    cuts = {line: sorted(wants.cuts[line]) for line in sorted(wants.cuts)}
    return ScenarioInstance(seed, scenario, network, wants.spots, needs, cuts)


def structure(instance: ScenarioInstance) -> tuple[Any, ...]:
    """Return what instances must agree on to run side by side. All else may differ by lane."""
    scenario = instance.scenario
    return (
        (instance.network, instance.needs, instance.spots),
        (scenario.duration_s, scenario.solver_step_s),
        tuple((line, len(cuts)) for line, cuts in instance.cuts.items()),
        tuple(
            (part, part.structure(scenario)) for part in components_of(scenario, instance.network)
        ),
    )
