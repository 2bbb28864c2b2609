"""The faults that a scenario can have, by class name, and those that its sensors confuse."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import Any

import numpy as np

from ..diagnosis.classes import GROUP_MARK
from ..diagnosis.dataset import MOST_CLASSES
from ..twin.errors import InputError
from ..twin.runs import run_alike
from ..twin.scenario.distributions import Random, draw
from ..twin.scenario.events import SWITCHES, OpenSwitch, ShortCircuit
from ..twin.scenario.schema import validate_action
from ..twin.study import resolve
from .recipe import Recipe, Tree

# Every other event is normal operation.
FAULT_TYPES = (
    "open_switch", "short_circuit", "dc_short", "disconnect", "trip", "grid_sag", "phase_jump",
    "frequency_ramp",
)  # fmt: skip
_NAMING_KEYS = ("type", "inverter", "device", "bus", "line", "switches", "phases")
_PHASE_ORDER = {"ac": "ca", "acg": "cag"}
_SAME_SIGNATURE = 0.02  # of its own size
_PROBE_S = 0.06


def catalogue(recipe: Recipe, with_switches: bool = True) -> dict[str, list[Tree]]:
    """Return each class's events, with their ranges still to be drawn.

    They are the scenario's own fault events under every choice, and each inverter's open switches.
    """
    units = recipe.plant.scenario.inverters if with_switches else []
    events = [
        {"type": "open_switch", "inverter": unit.name, "switches": [switch]}
        for unit, switch in product(units, SWITCHES)
    ]
    events += islice(_faults_in(recipe.study.random_events), 10 * MOST_CLASSES)
    found = defaultdict(list)
    for event in events:
        found[_class_name(recipe, event)].append(event)
    if len(found) > MOST_CLASSES:
        raise InputError(f"the scenario's faults make more than {MOST_CLASSES} classes")
    return dict(found)


def _options(value: Any) -> Iterator[Any]:
    if isinstance(value, Random) and value.kind == "choice":
        for option in value.arguments:
            yield from _options(option)
    elif isinstance(value, Random) and value.kind == "integer":
        yield from range(value.arguments[0], value.arguments[1] + 1)[: MOST_CLASSES + 1]
    elif isinstance(value, list):
        yield from map(list, product(*map(_options, value)))
    else:
        yield value


def _faults_in(events: Any) -> Iterator[Tree]:
    if isinstance(events, dict):
        keys = [key for key in _NAMING_KEYS if key in events]
        lasting = {k: x for k, x in events.items() if k not in ("at_s", "until_s", "for_s")}
        for values in product(*(_options(events[key]) for key in keys)):
            if values[0] in FAULT_TYPES:
                yield lasting | dict(zip(keys, values, strict=True))
    else:
        for item in events.arguments if isinstance(events, Random) else events or ():
            yield from _faults_in(item)


def _class_name(recipe: Recipe, tree: Tree) -> str:
    event = validate_action(draw(tree, 0), 0, "")
    if isinstance(event, OpenSwitch):
        return " ".join([event.inverter, *sorted(set(event.switches))])
    if isinstance(event, ShortCircuit):
        network, phases = recipe.plant.network, "".join(sorted(event.phases))
        element = resolve(network, event)
        assert element is not None
        name = network[element].get("name")
        is_unique = sum(row.get("name") == name for row in network.rows("bus", "line")) == 1
        place = name if name and is_unique else f"{element.kind} {element.key}"
        # A balanced fault draws no earth current, so abcg is abc to any sensor.
        return f"{place} {_PHASE_ORDER.get(phases, phases[:3])}"
    return f"{getattr(event, 'inverter', getattr(event, 'device', ''))} {event.type}".strip()


def inverter_groups(recipe: Recipe, signals: Sequence[str]) -> dict[str, str]:
    """Return each inverter's place in class names: its own name, or a group such as `inv1|inv2`.

    Equal inverters form a group if, at one dispatch, an open switch in each looks the same.
    """
    units, alike = recipe.plant.scenario.inverters, defaultdict(list)
    for unit in units:
        unnamed = unit.model_dump_json(exclude={"name", "bus", "p_w", "q_var", "dc"})
        alike[unnamed].append(unit.name)
    places = {unit.name: unit.name for unit in units}
    for names in (names for names in alike.values() if len(names) > 1):
        left = _signatures(recipe, names, signals)
        while left:
            first = next(iter(left.values()))
            tolerance = _SAME_SIGNATURE * np.linalg.norm(first)
            group = [name for name, x in left.items() if np.linalg.norm(x - first) <= tolerance]
            places |= dict.fromkeys(group, GROUP_MARK.join(group))
            left = {name: x for name, x in left.items() if name not in group}
    return places


def _signatures(recipe: Recipe, names: list[str], signals: Sequence[str]) -> dict[str, Any]:
    """Return what an open a+ in each inverter changes in the true signals, per unit."""
    tree = recipe.study.drawn_tree(0) | {"attacks": [], "duration_s": _PROBE_S}
    units = [unit for unit in recipe.plant.scenario.inverters if unit.name in names]
    dispatch = {k: float(np.mean([getattr(u, k) for u in units])) for k in ("p_w", "q_var")}
    tree["inverters"] = [x | dispatch if str(x["name"]) in names else x for x in tree["inverters"]]
    cases = [[], *([{"type": "open_switch", "inverter": x, "switches": "a+"}] for x in names)]
    runs = run_alike(recipe.study, [recipe.study.bound(tree | {"events": x}, 0) for x in cases])
    healthy, *faulted = (
        np.concatenate([run.read(x, truth=True) / run.full_scale_of(x) for x in signals])
        for run in runs
    )
    return {name: x - healthy for name, x in zip(names, faulted, strict=True)}
