"""The numbers to fit: where each lies in a scenario or its network, its start and its bounds."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel

from ..twin.core.errors import InputError, ScenarioError, suggest
from ..twin.network.rows import Element
from ..twin.simulation.binding import ScenarioInstance

Wanted = Sequence[str] | Mapping[str, float | None]

MOST_PARAMETERS = 40
_INSTANTS = ("at_s", "until_s", "for_s")
_INSTANT_SCALE_S = 0.1
_FACTORS = ("scale", "impedance_scale")
_SIGNED_COLUMNS = ("q_mvar", "va_degree", "shift_degree")


class Parameter(NamedTuple):
    """A value to fit: its key in the scenario, its start, its scale and its bounds."""

    key: str
    start: float
    scale: float  # what steps and uncertainties are shares of
    low: float = -math.inf
    high: float = math.inf
    cell: tuple[Element, str] | None = None  # in the network, instead of the scenario
    is_time: bool = False  # of an event


def usual_keys(draw: ScenarioInstance) -> list[str]:
    """Each machine's inertia and droop, the grid's impedance, and the size of the load."""
    scenario = draw.scenario
    keys = [
        f"inverters.{unit.name}.{key}"
        for unit in scenario.inverters
        for key in ("inertia_s", "droop_pu")
        if key in scenario.set_points_of(unit.name)
    ]
    if any(row.in_service for row in draw.network.rows("ext_grid")):
        keys.append(f"grids.{max(len(scenario.grids) - 1, 0)}.impedance_scale")
    general = (k for k, load in enumerate(scenario.loads) if not load.target and load.scale)
    return [*keys, f"loads.{next(general, len(scenario.loads))}.scale"]


def parameters_of(draw: ScenarioInstance, wanted: Wanted) -> list[Parameter]:
    starts = wanted if isinstance(wanted, Mapping) else dict.fromkeys(wanted)
    if len(starts) > MOST_PARAMETERS:
        raise InputError(f"at most {MOST_PARAMETERS} parameters can be fitted, not {len(starts)}")
    found = []
    for key, start in starts.items():
        words = re.findall(r"[^.\[\]]+", key) or [""]
        try:
            find = _in_network if words[0] == "network" else _in_scenario
            found.append(_parameter(draw, key, words[-1], start, *find(draw, words)))
        except ScenarioError as error:
            raise InputError(f"cannot fit {key}: {error.cause}") from None
    return found


_Found = tuple[Any, float, float, tuple[Element, str] | None]


def _in_network(draw: ScenarioInstance, words: list[str]) -> _Found:
    if len(words) < 4:
        raise ScenarioError((), "write a network's value as network.line.cable1.length_km")
    if words[1] not in (tables := draw.network.tables):
        raise ScenarioError((), f"there is no table {words[1]!r}{suggest(words[1], tables)}")
    if draw.outside:
        raise ScenarioError((), "a network with a boundary cannot be changed")
    row, column = draw.network.find(words[1], ".".join(words[2:-1])), words[-1]
    if not row.has(column):
        raise ScenarioError((), f"{row} has no {column!r}{suggest(column, row.values)}")
    value = row.get(column)
    is_signed = column in _SIGNED_COLUMNS or (isinstance(value, float) and value < 0)
    return value, -math.inf if is_signed else 0, math.inf, (row.element, column)


def _in_scenario(draw: ScenarioInstance, words: list[str]) -> _Found:
    value: Any = draw.scenario
    limits: list[Any] = []
    for word in words:
        if isinstance(value, list):
            items = {str(k): item for k, item in enumerate(value)}
            items |= {item.name: item for item in value if hasattr(item, "name")}
            if word == str(len(value)) and words[-1] in _FACTORS:  # a new item, as with --set
                return 1.0, 0, math.inf, None
            if word not in items:
                raise ScenarioError((), f"the list has no item {word!r}{suggest(word, items)}")
            value = items[word]
        elif isinstance(value, BaseModel) and word in type(value).model_fields:
            limits, value = type(value).model_fields[word].metadata, getattr(value, word)
        else:
            known = type(value).model_fields if isinstance(value, BaseModel) else ()
            raise ScenarioError((), f"there is no key {word!r}{suggest(word, known)}")
    lows = [getattr(x, name) for x in limits for name in ("ge", "gt") if hasattr(x, name)]
    is_signed = words[-1].endswith(("_w", "_var", "_deg", "_per_s"))
    low = max(lows, default=-math.inf if is_signed else 0)
    return value, low, min((x.le for x in limits if hasattr(x, "le")), default=math.inf), None


def _parameter(
    draw: ScenarioInstance,
    key: str,
    name: str,
    start: float | None,
    value: Any,
    low: float,
    high: float,
    cell: tuple[Element, str] | None,
) -> Parameter:
    if not isinstance(value, float | None):
        raise ScenarioError((), "it is not a quantity that can vary smoothly")
    if (start := value if start is None else start) is None:
        raise ScenarioError((), f"it has no value to start from; give one, as in {key}=1e-3")
    if not (math.isfinite(start) and low <= start <= high):
        raise ScenarioError((), f"its start, {start:g}, is not between {low:g} and {high:g}")
    scale = _INSTANT_SCALE_S if (is_time := name in _INSTANTS) else abs(start)
    if name in ("p_w", "q_var"):
        scale = max(scale, 0.1 * min((u.rating_va for u in draw.scenario.inverters), default=0))
    if not scale:
        raise ScenarioError((), f"zero tells nothing of its size; give a start, as in {key}=0.1")
    return Parameter(key, start, scale, low, high, cell, is_time)
