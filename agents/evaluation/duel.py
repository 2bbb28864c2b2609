"""A defender in the duel, judged by the strongest attack that a search finds against it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...envs.core.building import core_for
from ...envs.core.env_core import EnvCore
from ...envs.core.registry import TaskSource, task_of
from ...envs.policies.policy import Policy
from ...envs.tasks.duel.links import LinkGame
from ...twin.core.arrays import Floats, Integers
from ...twin.core.errors import InputError
from ...twin.core.progress import Progress
from ...twin.simulation.template import template_of, whole_number
from ..search.duel import DuelPrograms, Population
from ..search.strongest import Attack, Game, Strongest, mean_and_error, strongest_attack
from .episodes import play
from .judging import as_trained, checked_episodes

_SEARCHED_FOR_EACH = 24  # episodes of search for each one that is reported, by default
_LANES, _SCRIPT_LANES, _MOST_VALIDATED = 32, 8, 64
_EPISODES_A_START, _FEWEST_STARTS = 8, 4
_FIRST_SEARCHED, _SEARCHED_SEEDS = 2**53, 2**16  # beyond any seed that is reported
Witness = Callable[[EnvCore, Integers], None]  # is shown the lanes that count, after each step


def duel_of(task: TaskSource) -> type[LinkGame]:
    """Return the defender's side of the duel that this task belongs to."""
    if not issubclass(kind := task_of(task), LinkGame):
        raise InputError(f"{kind.name} is no side of the duel, so it has no strongest attack")
    side = kind if kind.agent_name == "defender" else task_of(kind.sides[1])
    assert issubclass(side, LinkGame)
    return side


class Defence:
    """A defender on its plant, as the search's `Game`. The harm is the plant's true error.

    `starts` are programs to go on from, and `options` are the environment's.
    """

    def __init__(
        self,
        task: TaskSource,
        defender: Any,
        starts: Sequence[Attack] = (),
        witness: Witness | None = None,
        lanes: int = _LANES,
        **options: Any,
    ) -> None:
        self._kind, self._starts, self._witness = duel_of(task), list(starts), witness
        self._most_written = _FEWEST_STARTS
        scenario = options.pop("scenario", None) or self._kind.default_scenario
        template = template_of(scenario, options.pop("overrides", None))
        # The harm has the task's own weights, whatever a policy was trained with.
        options |= {"scenario": template, "agent": defender, "weights": {}}
        self._options = options
        self._population = Population(lanes)
        self._core = core = self._core_for(self._population, lanes)
        core.reset(range(lanes), [_FIRST_SEARCHED] * lanes, None)
        assert isinstance(core.task, LinkGame)
        self.programs = DuelPrograms(core.task, core.agent("attacker"), core.plants.describe(0))
        self.program_size = self.programs.program_size
        self.constant_size = self.programs.constant_size
        self.reaction_size = self.programs.reaction_size
        self._scripted: dict[str, EnvCore] = {}

    def _core_for(self, attacker: Any, lanes: int = _SCRIPT_LANES) -> EnvCore:
        return core_for(self._kind, lanes, **self._options | {"opponent": attacker})

    def candidates(self, rng: np.random.Generator) -> list[Attack]:
        scripts = [Attack("script", x, script=x) for x in self._kind.attack_scripts]
        starts = [x._replace(kind="program") for x in self._starts]
        return [*scripts, *starts, *self.programs.written(rng, self._most_written)]

    def harm(self, attacks: Sequence[Attack], episodes: Integers) -> Floats:
        harms, seeds = np.zeros((len(attacks), len(episodes))), np.asarray(episodes).tolist()
        if rows := [k for k, x in enumerate(attacks) if x.program is not None]:
            self._population.load(self.programs, [attacks[k] for k in rows])

            def seated(places: Integers) -> None:
                self._population.members = places // len(seeds)

            harms[rows] = self._errors(self._core, seeds * len(rows), seated).reshape(len(rows), -1)
        for k, attack in enumerate(attacks):
            if attack.program is None:
                if attack.name not in self._scripted:
                    self._scripted[attack.name] = self._core_for(attack.script)
                harms[k] = self._errors(self._scripted[attack.name], seeds)
        return harms

    def unattacked(self, episodes: Integers) -> Floats:
        nothing = Attack("constant", "nobody", np.zeros(self.program_size))
        return np.asarray(self.harm([nothing], episodes)[0])

    def _errors(self, core: EnvCore, seeds: list[int], seated: Any = None) -> Floats:
        agent, errors = core.agent("defender"), np.zeros(len(seeds))
        columns = [agent.terms.start + agent.term_names.index(x) for x in self._kind.harms]
        for lanes, episodes, _ in play(core, seeds, seated=seated):
            errors[episodes] -= core.scores[lanes][:, columns].sum(axis=1)
            if self._witness:
                self._witness(core, lanes)
        return errors

    def strongest(
        self, test: Integers, budget: int, seed: int = 0, progress: Progress | None = None
    ) -> Strongest:
        self._most_written = max(budget // _EPISODES_A_START, _FEWEST_STARTS)
        return searched(self, test, budget, seed, progress)


def searched(
    game: Game, test: Integers, budget: int, seed: int, progress: Progress | None = None
) -> Strongest:
    """Search on seeds of its own, which follow from `seed`, and report on those of `test`."""
    seeds = _FIRST_SEARCHED + (seed % 2**32) * _SEARCHED_SEEDS + np.arange(_SEARCHED_SEEDS)
    validation, train = np.split(seeds, [np.clip(budget // 64, 2, _MOST_VALIDATED)])
    return strongest_attack(game, train, validation, test, max(budget, 1), seed, progress)


def search_budget(episodes: int, search: int | None) -> int:
    usual = _SEARCHED_FOR_EACH * checked_episodes(episodes)
    return whole_number("search", usual if search is None else search, least=1)


def attack(
    defender: Any,
    task: TaskSource | None = None,
    episodes: int = 128,
    seed: int = 0,
    search: int | None = None,
    progress: Progress | None = None,
    rivals: dict[str, Any] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Search afresh for the strongest attack on a defender, and return the plant's errors.

    The search plays about `search` episodes. Each kind's best attack is then played on the seeds
    from `seed` on, which the search never met, and so are `rivals`, which are attackers by name.
    `options` are the environment's.
    """
    if isinstance(defender, Policy):
        task = task or defender.header.about.get("task")
        options = as_trained(defender, options | {"opponent": "idle"})
    if task is None:
        raise InputError("say which task this defender plays")
    budget = search_budget(episodes, search)
    test = whole_number("seed", seed, least=0) + np.arange(episodes)
    lanes = int(np.clip(budget // 128 * _SCRIPT_LANES, _SCRIPT_LANES, _LANES))
    defence = Defence(task, defender, lanes=lanes, **options)
    found = defence.strongest(test, budget, seed, progress)
    others = [Attack("script", f"rival {name}", script=x) for name, x in (rivals or {}).items()]
    harms = zip(rivals or (), defence.harm(others, test), strict=True)
    rivalled = {"rivals": {name: mean_and_error(x) for name, x in harms}}
    return report_of(found, defence.unattacked(test)) | rivalled


def report_of(found: Strongest, unattacked: Floats) -> dict[str, Any]:
    """Return the errors as plain data, with the kind that did worst to the test as the strongest.

    Much of the harm lies in rare episodes, so the choice on validation could flatter a defender.
    """
    kind = max(reversed(found.test), key=lambda x: found.test[x].mean())
    errors = {"unattacked": unattacked, "attacked": found.test[kind]}
    means = {key: mean_and_error(x) for key, x in errors.items()}
    return means | found.summary() | {"strongest": kind}
