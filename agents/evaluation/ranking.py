"""Policies of one task ranked on fixed seeds, beside the simplest things that could be done."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from ...envs.core.building import core_for, single_agent_task
from ...envs.core.task import Task
from ...envs.policies.policy import Policy
from ...envs.tasks.duel.links import LinkGame
from ...twin.core.arrays import Floats, Integers
from ...twin.core.errors import InputError
from ...twin.core.progress import Progress
from ...twin.parallel.choosing import workers_for
from ...twin.parallel.pool import Cluster
from ..search.strongest import KINDS, Attack, mean_and_error
from .duel import attack, search_budget, searched
from .episodes import play
from .judging import as_trained, evaluate

_FIRST_SEED = 1_000_000
_OF_THE_PLANT = (
    "scenario", "overrides", "opponent", "interval_s", "links", "owned", "size_pu", "budget_pu",
    "sensor", "target_w", "inertia",
)  # fmt: skip
_LANES, _RANDOM_CONSTANTS = 32, 32
Scores = dict[str, dict[str, dict[str, float]]]  # by row and column: a mean and its error


def rank(
    policies: Mapping[str, Policy],
    episodes: int = 128,
    seed: int = 0,
    search: int | None = None,
    progress: Progress | None = None,
    cluster: Cluster = None,
    **options: Any,
) -> dict[str, Any]:
    """Rank policies by name, and the task's baselines, on the plant of the first policy.

    Policies that differ only in their training seed share a row, whose 95% interval is then over
    those seeds. A defender's score is the error under a strongest attack that is searched afresh
    for each. `options` are the environment's.
    """
    tasks = {str(x.header.about.get("task")) for x in policies.values()}
    if len(tasks) != 1:
        raise InputError(
            f"policies of one task can be ranked, not of {' and '.join(sorted(tasks))}"
        )
    kind, first = single_agent_task(tasks.pop()), next(iter(policies.values()))
    is_defended = issubclass(kind, LinkGame) and kind.agent_name == "defender"
    options = options | {"opponent": "idle"} if is_defended else options
    plant = {k: x for k, x in as_trained(first, options).items() if k in _OF_THE_PLANT} | {
        k: x for k, x in options.items() if x is not None and k != "overrides"
    }
    rows: dict[str, list[str]] = defaultdict(list)
    for name, policy in policies.items():
        header = policy.header.model_dump(include={"algorithm", "training", "about"})
        rows[json.dumps(header, sort_keys=True)].append(name)
    budget, jobs = search_budget(episodes, search), []
    for k in range(max(map(len, rows.values()))):
        played = kind, episodes, _FIRST_SEED + (seed + k) * episodes, budget
        entered = {", ".join(x): policies[x[k]] for x in rows.values() if k < len(x)}
        jobs += _jobs(played, entered, plant, is_defended)
    found: dict[str, list[dict[str, dict[str, float]]]] = defaultdict(list)
    with workers_for(cluster) as workers:
        for scores in workers.map(_done, jobs, progress):
            for row, columns in scores.items():
                found[row].append(columns)
    measure = "error" if issubclass(kind, LinkGame) else "return"
    table: list[dict[str, Any]] = [
        {"name": row, "seeds": len(x)} | {key: _interval([y[key] for y in x]) for key in x[0]}
        for row, x in found.items()
    ]
    table.sort(key=lambda row: row[measure]["mean"], reverse=not is_defended)
    about = {"task": kind.name, "episodes": episodes, "seed": seed, "search": budget}
    return about | {"measure": measure, "ranking": table}


def _done(job: Callable[[], Scores]) -> Scores:
    return job()


def _jobs(
    played: tuple[type[Task], int, int, int],
    entered: dict[str, Policy],
    plant: dict[str, Any],
    is_defended: bool,
) -> list[Callable[[], Scores]]:
    kind = played[0]
    if is_defended and issubclass(kind, LinkGame):
        own = {name: (x, x.header.about.get("settings", {})) for name, x in entered.items()}
        return [
            partial(_defender, name, x, *played, _merged(plant, needs))
            for name, (x, needs) in (own | dict(kind.defences)).items()
        ]
    if issubclass(kind, LinkGame):
        return [partial(_attackers, entered, *played, plant)]
    players = entered | {x: x for x in ("rule", "idle") if x in kind.scripts}
    jobs: list[Callable[[], Scores]] = [partial(_constant, *played, plant)]
    return jobs + [partial(_player, name, x, *played, plant) for name, x in players.items()]


def _merged(plant: dict[str, Any], needs: Mapping[str, Any]) -> dict[str, Any]:
    overrides = {**(plant.get("overrides") or {}), **needs.get("overrides", {})}
    return {**needs, **plant, "overrides": overrides}


def _defender(
    name: str, defender: Any, kind: Any, episodes: int, seed: int, budget: int, options: Any
) -> Scores:
    found = attack(defender, kind, episodes, seed, budget, **options)
    kinds = {x: found["attacks"][x] for x in KINDS}
    return {name: {"unattacked": found["unattacked"], **kinds, "error": found["attacked"]}}


def _attackers(
    entered: dict[str, Policy], kind: Any, episodes: int, seed: int, budget: int, options: Any
) -> Scores:
    defender = options.get("opponent") or kind.opponents["defender"]
    found = attack(defender, kind, episodes, seed, budget, rivals=entered, **options)
    rows = found["rivals"] | {f"the best {x}": found["attacks"][x] for x in KINDS[:3]}
    rows |= {"a policy searched afresh": found["attacks"]["policy"], "idle": found["unattacked"]}
    return {name: {"error": x} for name, x in rows.items()}


def _player(
    name: str, player: Any, kind: Any, episodes: int, seed: int, _: int, options: Any
) -> Scores:
    own = player.header.about.get("settings", {}) if isinstance(player, Policy) else {}
    own = {key: x for key, x in own.items() if key != "weights"}
    return {name: {"return": evaluate(player, kind, episodes, seed, **own | options)["return"]}}


def _constant(kind: Any, episodes: int, seed: int, budget: int, options: Any) -> Scores:
    found = searched(_Constants(kind, options), seed + np.arange(episodes), budget // 4, seed)
    return {"the best constant": {"return": mean_and_error(found.test[found.kind])}}


class _Constants:
    """The search's `Game` in which a program is one action, and its harm is the return."""

    constant_size = reaction_size = 0

    def __init__(self, kind: type[Task], options: dict[str, Any]) -> None:
        self._actions = np.zeros((_LANES, 0))
        self._core = core_for(kind, _LANES, agent=self, **options)
        self._agent = agent = self._core.agent(kind.agent_name)
        self.program_size = 1 if agent.choices else len(agent.action_names)

    def predict(self, observation: Any, deterministic: bool = True) -> tuple[Any, None]:
        if choices := self._agent.choices:
            return np.rint(0.5 * (self._actions[:, 0] + 1) * (choices - 1)), None
        return self._actions, None

    def candidates(self, rng: np.random.Generator) -> list[Attack]:
        actions = np.linspace(-1, 1, self._agent.choices or 5)[:, None] * np.ones(self.program_size)
        drawn = rng.uniform(
            -1, 1, (_RANDOM_CONSTANTS * (not self._agent.choices), self.program_size)
        )
        return [Attack("constant", "a constant", x) for x in (*actions, *drawn)]

    def harm(self, attacks: Sequence[Attack], episodes: Integers) -> Floats:
        actions = np.array([x.program for x in attacks])
        returns = np.zeros(len(attacks) * len(episodes))

        def seated(places: Integers) -> None:
            self._actions = actions[places // len(episodes)]

        for lanes, places, _ in play(self._core, episodes.tolist() * len(attacks), seated=seated):
            returns[places] += self._core.scores[lanes, self._agent.reward]
        return returns.reshape(len(attacks), -1)


def _interval(repeats: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    """Return a mean and its 95% interval: over the seeds, or with one over its episodes."""
    found = mean_and_error(np.array([x["mean"] for x in repeats]))
    reach = stats.norm.ppf(0.975) * repeats[0]["error"]
    if len(repeats) > 1:
        reach = stats.t.ppf(0.975, len(repeats) - 1) * found["error"]
    mean = found["mean"]
    return {
        "mean": mean,
        "interval": [float(mean - reach), float(mean + reach)],
        "each": [x["mean"] for x in repeats],
    }
