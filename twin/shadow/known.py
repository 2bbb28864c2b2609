"""What an operator knows of a plant: its plans and nameplates, and nothing left to chance."""

from typing import Any

import numpy as np

from ..components.scenario import Scenario
from ..components.sensor.settings import spots_of
from ..core.arrays import Array
from ..core.errors import InputError
from ..core.signals import COLUMNS
from ..estimation.operator import Operator
from ..estimation.topology import Tap, Topology
from ..network.consumers import FEEDING, demanded
from ..network.references import resolve
from ..network.rows import Element
from ..scenario.distributions import QUANTILES, Random, mark_distributions, stream_key
from ..scenario.document import ScenarioSource
from ..scenario.fields import AtConsumer
from ..scenario.validation import validate
from ..simulation.template import ScenarioTemplate, template_of
from ..simulation.twin import Twin

READINGS = ("v_v", "p_w", "q_var", "f_hz")
_OWN_SEED = 2**62  # no run's
_UNTOLD = ("events", "attacks", "expect", "observers", "hil", "matrix", "seeds")


class Plans:
    """A random value stands at its median, and scripted events and attacks are left out."""

    def __init__(
        self, source: ScenarioSource | ScenarioTemplate, error_pu: float, seed: int
    ) -> None:
        if not 0 <= error_pu < 1:
            raise InputError(f"error_pu is {error_pu}, but should be from 0 to below 1")
        template = template_of(source, None).without_agents()
        self._error_pu, self._seed = error_pu, seed
        blank = Twin(template, _OWN_SEED).recording()  # for the network and the sensors' ratings
        tree = mark_distributions(
            {k: x for k, x in template.document.tree.items() if k not in _UNTOLD}
        )
        scenario = validate(Scenario, _median(tree))
        self.scenario = scenario = scenario.model_copy(
            update={"sensors": scenario.sensors or blank.scenario.sensors}
        )
        self.network, self.full_scale = blank.network, blank.full_scale
        self.spots = spots_of(scenario, self.network)
        self.operator = Operator(scenario, self.network, self.full_scale)
        units = tree.get("inverters") or []
        self.is_drawn = {
            key: np.array([_is_random(units, k, key) for k in range(len(scenario.inverters))], bool)
            for key in ("p_w", "q_var", "v_pu", "f_hz")
        }
        self.places = [
            (row, channel)
            for row, sensor in enumerate(scenario.sensors)
            if scenario.is_at_bus(sensor)
            for channel in READINGS
            if channel in scenario.channels_of(sensor)
        ]
        if not self.places:
            raise InputError("a shadow twin needs a sensor on a bus of the network")
        self.signals = [f"{scenario.sensors[row].name}.{c}" for row, c in self.places]
        self.rows = np.array([row for row, _ in self.places])
        self.columns = np.array([COLUMNS[channel] for _, channel in self.places])
        self.scale = self.full_scale[self.rows, self.columns]

    def switchings(self, topology: Topology) -> Topology:
        """Leave out a load that is on as planned: that it has stepped is not known."""
        return frozenset(
            (element, is_on)
            for element, is_on in topology
            if isinstance(element, Tap)
            or not (is_on and element.kind in AtConsumer.KINDS and self.network[element].in_service)
        )

    def planned_va(self, element: Element) -> complex:
        """Return what a load, sgen or storage unit is planned to feed in; zero if that is open."""
        scenario, network, kind = self.scenario, self.network, element.kind
        followers = (resolve(network, profile) for profile in scenario.profiles)
        if kind not in ("load", "sgen", "storage") or element in followers:
            return 0
        row = network[element]
        power = (
            1e6 * row.number("scaling", 1) * complex(row.number("p_mw"), row.number("q_mvar", 0))
        )
        for change in scenario.loads:
            if resolve(network, change) == element or (not change.target and kind == "load"):
                power *= 1 if change.scale is None else change.scale
                power = complex(demanded(np.array([power]), change, "load")[0])
        return power if kind in FEEDING else -power

    def believed(self, key: str) -> Array:
        """Return a parameter of each inverter, as wrong as `error_pu` makes it."""
        return np.asarray(self.errors_of(key) * [getattr(u, key) for u in self.scenario.inverters])

    def errors_of(self, key: str) -> Array:
        units = self.scenario.inverters
        return np.array([self.wrong_by(Element("inverter", unit.name), key) for unit in units])

    def wrong_by(self, owner: Element, name: str) -> float:
        """Return the factor on one parameter: too high or too low by `error_pu`, at random."""
        return 1 + self._error_pu * (-1, 1)[stream_key(self._seed, f"shadow/{owner}/{name}") % 2]


def _median(tree: Any) -> Any:
    if isinstance(tree, Random):
        return _median(QUANTILES[tree.kind](tree.arguments, 0.5))
    if type(tree) is dict:
        return {key: _median(value) for key, value in tree.items()}
    return [_median(item) for item in tree] if type(tree) is list else tree


def _is_random(tree: Any, *place: int | str) -> bool:
    for step in place:
        if not isinstance(tree, Random):
            tree = tree[step] if isinstance(step, int) else tree.get(step)
    return isinstance(tree, Random)
