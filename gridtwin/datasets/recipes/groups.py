"""Finding the inverters that a scenario's sensors cannot tell apart."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...diagnosis.data.classes import GROUP_MARK
from ...twin.simulation.runs import run_alike
from ..recipe import Recipe

_SAME_SIGNATURE = 0.02  # of its own size
_PROBE_S = 0.06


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
    tree = recipe.template.drawn_tree(0)
    tree |= {"attacks": [], "duration_s": _PROBE_S}
    units = [unit for unit in recipe.plant.scenario.inverters if unit.name in names]
    dispatch = {k: float(np.mean([getattr(u, k) for u in units])) for k in ("p_w", "q_var")}
    tree["inverters"] = [x | dispatch if str(x["name"]) in names else x for x in tree["inverters"]]
    cases = [[{"type": "open_switch", "inverter": x, "switches": "a+"}] for x in names]
    cases.insert(0, [])
    runs = run_alike(
        recipe.template, [recipe.template.bound(tree | {"events": x}, 0) for x in cases]
    )
    healthy, *faulted = (
        np.concatenate([run.read(x, truth=True) / run.full_scale_of(x) for x in signals])
        for run in runs
    )
    return {name: x - healthy for name, x in zip(names, faulted, strict=True)}
