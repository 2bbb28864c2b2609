"""From a recipe to a dataset: balanced cases, run side by side, one shard at a time."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..diagnosis.data.classes import HEALTHY
from ..diagnosis.data.dataset import DEAL, Dataset, concatenate, refuse_past_memory
from ..diagnosis.data.spec import Source
from ..twin.components.scenario import Scenario
from ..twin.core.errors import InputError
from ..twin.core.progress import Progress, quiet
from ..twin.network.rows import Element
from ..twin.parallel.choosing import workers_for
from ..twin.parallel.pool import Cluster
from ..twin.scenario.distributions import stream_key
from ..twin.scenario.document import ScenarioSource, built_in_scenarios, load_document
from ..twin.scenario.settings import checked_settings
from ..twin.scenario.trees import is_pandapower_net, key_words
from ..twin.simulation.binding import ScenarioInstance, structure
from ..twin.simulation.recording.recording import Recording
from ..twin.simulation.template import whole_number
from .recipe import DatasetRow, Recipe, Rng
from .registry import RECIPES, recipe_named
from .world.settings import World
from .world.shifts import Shifts

CASES_A_SHARD = 256
MOST_CASES = 25_000_000
_LANES, _CASES_A_VARIANT = 64, 32

Case = tuple[ScenarioInstance, DatasetRow, Rng]


def plan(
    scenario: ScenarioSource,
    recipe: str | None = None,
    cases: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Source:
    """Settle what to simulate. A testbed gets its own recipe, and any other the general one."""
    where = located(scenario)
    own = where.removesuffix("_faults") if isinstance(where, str) else ""
    recipe = recipe or (own if own in (x.name for x in RECIPES.built_in()) else "general")
    world = recipe_named(recipe).world
    source = Source(
        scenario=where,
        recipe=recipe,
        settings=dict(recipe_named(recipe).planned),
        world=None if world is None else dict(world),
        overrides=dict(overrides or {}),
        seed=whole_number("seed", seed, least=0),
    )
    return sized(with_settings(source, settings or {}), cases)


def located(scenario: ScenarioSource) -> str | dict[str, Any]:
    """Return a scenario in a form that finds it again from any folder."""
    load_document(scenario)
    if isinstance(scenario, Mapping):
        tree = {"network": scenario} if is_pandapower_net(scenario) else scenario
        return {key: value for key, value in tree.items() if key != "observers"}
    is_built_in = scenario in built_in_scenarios() and not Path(scenario).is_file()
    return str(scenario if is_built_in else Path(scenario).resolve())


def with_settings(source: Source, changes: Mapping[str, Any]) -> Source:
    """Change the recipe's settings; keys such as `sensors.pcc.noise_pu` change the scenario."""
    recipe = recipe_named(source.recipe)
    own, world = recipe.Settings.model_fields, source.world
    settings, overrides = dict(source.settings), dict(source.overrides)
    for key, value in changes.items():
        if key not in own and key.partition(".")[0] == "world":
            world = _changed_world(dict(recipe.world or {}) | (world or {}), key, value)
            continue
        is_scenarios = key not in own and any(
            x in Scenario.model_fields for x in key_words(key)[:1]
        )
        (overrides if is_scenarios else settings)[key] = value
    return source.model_copy(update={"settings": settings, "overrides": overrides, "world": world})


def _changed_world(world: dict[str, Any], key: str, value: Any) -> dict[str, Any] | None:
    if inner := key.partition(".")[2]:
        value = {inner: value}
    if isinstance(value, bool):
        return world if value else None
    if not isinstance(value, Mapping):
        raise InputError(f"world is {value!r:.40}, but should be true, false or a mapping")
    checked_settings(World, world := world | dict(value), "the world")
    return world


def sized(source: Source, cases: int | None) -> Source:
    """Return the source with at least that many cases, in whole rounds of the classes."""
    recipe = recipe_for(source)
    cases = whole_number("cases", recipe.cases if cases is None else cases, least=1)
    if cases > MOST_CASES:
        raise InputError(f"cases is {cases:,}, but a dataset holds at most {MOST_CASES:,}")
    size = len(_round_of(recipe))
    return source.model_copy(update={"cases": -(-cases // size) * size, "method": recipe.method})


def recipe_for(source: Source) -> Recipe:
    return recipe_named(source.recipe)(source)


def shard_count(source: Source) -> int:
    return math.ceil(source.cases / CASES_A_SHARD)


def holds_a_net(source: Source) -> bool:
    """A source with a live network cannot be written down."""
    return isinstance(source.scenario, dict) and is_pandapower_net(source.scenario.get("network"))


def _round_of(recipe: Recipe) -> list[str]:
    shares = recipe.shares()
    return [name for name in recipe.spec.classes for _ in range(shares.get(name, 1))]


def drawn_cases(recipe: Recipe, first_seed: int, numbers: range, is_test: bool) -> list[Case]:
    """Draw and check these cases of a recipe. Each group of them has one variant of the network."""
    template, labels, cases = recipe.template.for_one_shard(), _round_of(recipe), []
    given = recipe.drawn_world()
    world = None if given is None else checked_settings(World, given, "the world")
    for _, group in groupby(numbers, lambda k: k // _CASES_A_VARIANT):
        network, shifts = None, world and Shifts(world, template)
        for n, k in enumerate(group):
            seed, (turn, place) = first_seed + k, divmod(k, len(labels))
            tree, rng, label = template.drawn_tree(seed), np.random.default_rng(seed), labels[place]
            if not n:
                network = recipe.varied(tree, np.random.default_rng([seed, 1]))
            tree |= {"network": network} if network else {}
            split = "test" if is_test else DEAL[turn % len(DEAL)]
            case: DatasetRow = {"seed": seed, "split": split, "label": label}
            case |= {"onset": np.nan, "attack": ""}
            case |= recipe.draw_case(label, tree, rng)
            if shifts:
                onset_s = case.get("onset_s", tree["duration_s"] / 2)
                shifts.apply(tree, seed, onset_s, case["label"] == HEALTHY)
            cases.append((template.bound(tree, seed), case, rng))
    return cases


def run_cases(recipe: Recipe, cases: list[Case]) -> Iterator[tuple[Recording, DatasetRow, Rng]]:
    # Cases that step different loads can run side by side, if each is built for all those steps.
    stepped, alike = defaultdict[object, frozenset[Element]](frozenset), defaultdict(list)
    for draw, _, _ in cases:
        stepped[draw.network] |= draw.needs.changed
    for draw, case, rng in cases:
        draw = draw._replace(needs=draw.needs._replace(changed=stepped[draw.network]))
        alike[structure(draw)].append((draw, case, rng))
    for group in alike.values():
        for start in range(0, len(group), _LANES):
            chunk = group[start : start + _LANES]
            recordings = recipe.run([draw for draw, _, _ in chunk], [x for _, x, _ in chunk])
            for recording, (_, case, rng) in zip(recordings, chunk, strict=True):
                yield recording, case, rng


def simulate_shard(recipe: Recipe, number: int, is_test: bool = False) -> Dataset:
    """A shard depends on its source and number alone. Test data has seeds of its own."""
    source = recipe.source
    first_seed = stream_key(source.seed, "evaluation" if is_test else "dataset")
    numbers = range(number * CASES_A_SHARD, min((number + 1) * CASES_A_SHARD, source.cases))
    rows = [
        case | row
        for recording, case, rng in run_cases(
            recipe, drawn_cases(recipe, first_seed, numbers, is_test)
        )
        for row in recipe.cut(recording, case, rng)
    ]
    rows.sort(key=lambda row: row["seed"])
    spec = recipe.spec
    x = np.array([row.pop("x") for row in rows], np.float32)
    y = np.array([spec.classes.index(row.pop("label")) for row in rows], np.int64)
    data = Dataset(x, y, pd.DataFrame(rows), spec, None if holds_a_net(source) else source)
    data = recipe.copies(data, np.random.default_rng([first_seed, number]))
    return data.changed(spec.tabulated(data.x)) if spec.table else data


def simulate_dataset(
    source: Source,
    is_test: bool = False,
    executor: Executor | None = None,
    progress: Progress = quiet,
    cluster: Cluster = None,
) -> Dataset:
    """Return a dataset in memory. An executor or a Dask cluster shares the shards out."""
    count, parts = shard_count(source), dict[int, Dataset]()
    task = partial(simulate_shard, recipe_for(source).prepared(), is_test=is_test)
    with workers_for(executor or cluster) as workers:
        for number, part in workers.results(task, range(count)):
            if not parts:
                refuse_past_memory(part.x.nbytes * count, "simulate fewer cases")
            parts[number] = part
            progress(len(parts) / count)
    return concatenate([parts[number] for number in range(count)])
