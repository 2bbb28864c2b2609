"""A scenario with its network, checked once, from which any seed can be drawn."""

import copy
import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..components.fmu.package import Package, open_package
from ..components.inverter.single_phase.connection import single_phase_units
from ..components.profiles.curves import Curve, Sheet, read_curve
from ..components.profiles.playback import Playbacks
from ..components.profiles.settings import Profile
from ..components.scenario import Scenario
from ..components.sensor.settings import Sensor
from ..core.errors import InputError, ScenarioError
from ..network.boundary import Outside
from ..network.network import Network
from ..network.reading import read_network
from ..network.references import resolve
from ..scenario.changes import OpenElement
from ..scenario.distributions import draw, drawn_values, extremes, is_random, mark_distributions
from ..scenario.document import Document, ScenarioSource, load_document
from ..scenario.fields import Section
from ..scenario.validation import validate
from .binding import ScenarioInstance, bind
from .inputs import Inputs, read_inputs

_MOST_KEPT_CURVES = 1000


class ScenarioTemplate:
    """A scenario whose random values are not yet drawn. `draw` gives the instance of a seed."""

    def __init__(
        self,
        source: ScenarioSource | Document,
        overrides: Mapping[str, Any] | None = None,
        like: "ScenarioTemplate | None" = None,
    ) -> None:
        """`like` has the same document but for its numbers, and lends the files it has read."""
        self.document = load_document(source, overrides)
        self.overrides = dict(overrides or {})
        self._networks: dict[object, Network] = like._networks if like else {}
        self._outsides: dict[object, Outside] = {}
        self._sheets: dict[object, Sheet] = like._sheets if like else {}
        self._curves: dict[object, Curve] = {}
        self._read_inputs: dict[object, Inputs] = {}
        self._packages: dict[object, Package] = {}
        self._playbacks: Playbacks = like._playbacks if like else Playbacks(self.document)
        with self.document.locating():
            self._tree = mark_distributions(
                {k: x for k, x in self.document.tree.items() if k not in ("matrix", "seeds")}
            )
            # A mistake in a range should show whatever the seed.
            instances = [self._bind(tree, 0) for tree in extremes(self._tree)]
            self._fixed = None if instances else self._bind(self._tree, 0)
        self._quick_tree = _with_sections(self._tree, instances[0].scenario) if instances else None

    def draw(self, seed: int) -> ScenarioInstance:
        seed = whole_number("seed", seed, least=0)
        if self._fixed:
            return self._fixed._replace(seed=seed)
        with self.document.locating(f" (seed {seed})"):
            return self._bind(draw(self._quick_tree, seed), seed)

    def drawn_values(self, seed: int) -> dict[str, Any]:
        return drawn_values(self._quick_tree, seed)

    def __deepcopy__(self, memo: Any) -> "ScenarioTemplate":
        return self

    @property
    def has_agents(self) -> bool:
        return any((self.document.tree.get("agents") or {}).values())

    @property
    def has_probes(self) -> bool:
        """Whether an observer acts on the plant, and so has to run in the loop."""
        observers = self.document.tree.get("observers")
        return isinstance(observers, list) and any(
            type(x) is dict and x.get("probe") for x in observers
        )

    def without_agents(self) -> "ScenarioTemplate":
        """Return the plant alone, for the layers above to add its `agents`."""
        if not self.has_agents:
            return self
        template = copy.copy(self)
        template.document = replace(self.document, tree=self.document.tree | {"agents": None})
        template._tree = self._tree | {"agents": None}
        template._quick_tree = self._quick_tree and self._quick_tree | {"agents": None}
        template._fixed = self._fixed and template._bind(template._tree, 0)
        return template

    @property
    def random_events(self) -> Any:
        """The events with their distributions still to be drawn."""
        return self._tree.get("events")

    @property
    def is_random(self) -> bool:
        return self._fixed is None

    def whole_network(self, seed: int) -> Network:
        """Return a seed's network as it was read."""
        return self._network(draw(self._tree["network"], seed))

    def _network(self, spec: Any) -> Network:
        key = repr(spec) if type(spec) in (str, dict) else id(spec)
        if key not in self._networks:
            self._networks[key] = read_network(spec, self.document.origin_of(("network",)).folder)
        return self._networks[key]

    def _bind(self, tree: Any, seed: int) -> ScenarioInstance:
        scenario = validate(Scenario, tree)
        spec, outside = scenario.network, None
        network = self._network(spec)
        if scenario.start_open:
            if (key := (network, tuple(scenario.start_open))) not in self._networks:
                self._networks[key] = _opened(network, scenario.start_open)
            network = self._networks[key]
        if scenario.boundary:
            if (network, scenario.boundary) not in self._outsides:
                self._outsides[network, scenario.boundary] = Outside(network, scenario.boundary)
            outside = self._outsides[network, scenario.boundary]
            network = outside.inside
        if (units := single_phase_units(scenario, network)) != network.single_phase_units:
            if (marked := (network, "with", units)) not in self._networks:
                self._networks[marked] = replace(network, single_phase_units=units)
            network = self._networks[marked]
        # The label stands in for a live network, which its owner may go on to change.
        changes: dict[str, Any] = {} if type(spec) in (str, dict) else {"network": network.label}
        if not scenario.sensors:
            changes["sensors"] = _default_sensors(scenario, network)
        if scenario.observers:
            changes["observers"] = [
                x.beside(self.document.origin_of(("observers", k, "model")).folder)
                for k, x in enumerate(scenario.observers)
            ]
        if changes:
            scenario = scenario.model_copy(update=changes)
        scenario.check()
        curves = tuple(
            self._curve(k, x, scenario.duration_s) for k, x in enumerate(scenario.profiles)
        )
        network, played = self._playbacks.bind(scenario, network)
        return bind(seed, scenario, network)._replace(
            curves=curves + played,
            outside=outside,
            inputs=self._inputs(scenario),
            fmus=tuple(self._package(k, fmu.file) for k, fmu in enumerate(scenario.fmus)),
        )

    def _package(self, row: int, name: str) -> Package:
        if (row, name) not in self._packages:
            path = self.document.origin_of(place := ("fmus", row, "file")).folder / name
            self._packages[row, name] = open_package(path, name, place)
        return self._packages[row, name]

    def _inputs(self, scenario: Scenario) -> Inputs | None:
        if scenario.episode is None:
            return None
        path = self.document.origin_of(("episode", "file")).folder / scenario.episode.file
        if path not in self._read_inputs:
            self._read_inputs[path] = read_inputs(path, scenario)
        return self._read_inputs[path]

    def _curve(self, row: int, profile: Profile, duration_s: float) -> Curve:
        path = self.document.origin_of(("profiles", row, "file")).folder / profile.file
        if (sheet := (row, path, profile.encoding, profile.table)) not in self._sheets:
            self._sheets[sheet] = Sheet(path, ("profiles", row), profile.encoding, profile.table)
        if (key := (row, profile, duration_s)) not in self._curves:
            if len(self._curves) > _MOST_KEPT_CURVES:
                self._curves = {}
            self._curves[key] = curve = read_curve(self._sheets[sheet], profile, duration_s)
            return curve
        return self._curves[key]


def _with_sections(tree: Any, checked: Any) -> Any:
    """Put checked sections in place of those with nothing random, so that no draw checks them."""
    if isinstance(checked, Section) and type(tree) is dict:
        if not is_random(tree):
            return checked
        return {key: _with_sections(x, getattr(checked, key, None)) for key, x in tree.items()}
    if type(tree) is list and type(checked) is list and len(tree) == len(checked):
        return list(map(_with_sections, tree, checked))
    return tree


def _opened(network: Network, items: Sequence[OpenElement]) -> Network:
    found = (resolve(network, item, ("start_open", k)) for k, item in enumerate(items))
    return network.switched(dict.fromkeys(filter(None, found), False))


def template_of(
    scenario: ScenarioSource | ScenarioTemplate, overrides: Mapping[str, Any] | None
) -> ScenarioTemplate:
    return (
        scenario
        if isinstance(scenario, ScenarioTemplate)
        else ScenarioTemplate(scenario, overrides)
    )


def whole_number(name: str, value: Any, least: int) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise InputError(f"{name} is {value!r}, but should be a whole number from {least}")
    return operator.index(value)


def _default_sensors(scenario: Scenario, network: Network) -> list[Sensor]:
    sensors = [Sensor(name=unit.name, inverter=unit.name) for unit in scenario.inverters]
    sensors += [Sensor(name=device.name, device=device.name) for device in scenario.devices]
    supplies = network.supplies()
    if supplies and all(sensor.name != "pcc" for sensor in sensors):
        kind, key = supplies[0].element
        sensors.insert(0, Sensor.model_validate({"name": "pcc", kind: key}))
    if not sensors:
        raise ScenarioError(("network",), f"{network.label} is an island with no source")
    return sensors
