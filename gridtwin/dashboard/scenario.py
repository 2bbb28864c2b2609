"""The scenario to watch: the user's, with observers that fit it and a sensor on each store."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..diagnosis.core.diagnoser import shipped_models
from ..diagnosis.core.model_file import unpack
from ..diagnosis.data.spec import Spec
from ..diagnosis.online.observer import Observer
from ..twin.components.inverter.dc.device import Store
from ..twin.components.scenario import Scenario
from ..twin.hil.signals import SignalMap
from ..twin.scenario.document import Document, built_in_scenarios, load_document
from ..twin.simulation.template import ScenarioTemplate

_PLANT_KEYS = ("network", "inverters", "grids", "loads")


def template_to_watch(
    scenario: str, overrides: Mapping[str, Any], models: Sequence[str]
) -> ScenarioTemplate:
    """Add these observers, or a testbed's own model, and a sensor on each store that has none."""
    template = ScenarioTemplate(scenario, overrides)
    drawn = template.draw(0).scenario
    changes: dict[str, Any] = {}
    if models:
        changes["observers"] = [entry for model in models for entry in _entries(model, drawn)]
    elif not drawn.observers and (own := _model_of(template.document, drawn)):
        changes["observers"] = [{"model": own}]
    taken = {name for sensor in drawn.sensors for name in (sensor.name, sensor.device)}
    stores = [x.name for x in drawn.dc_devices if isinstance(x, Store) and x.name not in taken]
    if not drawn.hil:  # whose packets and record must stay as the rig expects them
        changes |= {
            f"sensors.{row}": {"name": name, "device": name, "rate_hz": 100}
            for row, name in enumerate(stores, len(drawn.sensors))
        }
    return ScenarioTemplate(scenario, dict(overrides) | changes) if changes else template


def _entries(model: str, scenario: Scenario) -> list[dict[str, str]]:
    """If several sensors would do, watch each of them: those on inverters, if there are any."""
    observer = Observer(model)
    channels = {name for name in observer.channels if "." not in name}
    able = [x for x in scenario.sensors if channels <= {*scenario.channels_of(x)}]
    if not channels or len(able) < 2 or observer.trained_sensor in [x.name for x in able]:
        return [{"model": model}]
    able = [sensor for sensor in able if sensor.inverter] or able
    name = re.sub(r"[^\w -]", "_", observer.name)
    return [{"model": model, "sensor": x.name, "name": f"{name} on {x.name}"[:64]} for x in able]


def _model_of(document: Document, scenario: Scenario) -> str | None:
    """Return a shipped model of this testbed: of its recipe's own method, if there is one."""
    headers = {name: unpack(path.read_bytes())[0] for name, path in shipped_models().items()}
    ranked = sorted(
        (header.method != source.method, name)
        for name, header in headers.items()
        if (source := header.source) and _is_testbed(document, source.scenario)
        if _are_received(scenario, header.spec)
    )
    return ranked[0][1] if ranked else None


def _is_testbed(document: Document, name: object) -> bool:
    """A file counts if it takes a testbed's plant as it is, as one that adds a link does."""
    if document.is_built_in:
        return document.name.removesuffix("_faults") == name
    if not isinstance(name, str) or name not in built_in_scenarios():
        return False
    testbed = load_document(built_in_scenarios()[name]).tree
    return all(document.tree.get(key) == testbed.get(key) for key in _PLANT_KEYS)


def _are_received(scenario: Scenario, spec: Spec) -> bool:
    """Say whether the scenario, or its outside plant, gives all that a model reads."""
    known = {f"{s.name}.{x}" for s in scenario.sensors for x in scenario.channels_of(s)}
    if scenario.hil and not scenario.hil.holds_plant:
        known = {wire.name for wire in SignalMap(scenario).received}
    prefixes = [f"{spec.sensor}."] if spec.sensor else [f"{s.name}." for s in scenario.sensors]
    return all(x in known or any(own + x in known for own in prefixes) for x in spec.channels)
