"""The strongest attack on a defence, in any game: the best of four kinds, each built on the last.

A defence is only as good as the best attack that was tried on it, so several kinds are tried, as
AutoAttack does for images. docs/models/strongest_attack.md describes the search.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...twin.core.arrays import Floats, Integers
from ...twin.core.progress import Progress

KINDS = ("constant", "script", "program", "policy")
# Shares of the budget.
_HEATS, _CONSTANT, _PROGRAM, _REACTION = 0.3, 0.1, 0.4, 0.2
_KEPT = 4  # one attack in so many goes on to the next heat
_STARTS = 2  # of the search over programs
_FEWEST_GENERATIONS, _USUAL_GENERATIONS = 2, 12
_PROGRAM_SPREAD, _REACTION_SPREAD = 0.25, 0.1
_FULL_COVARIANCE_UP_TO = 30  # entries; a few generations cannot learn a larger matrix


class Attack(NamedTuple):
    """One attacker. Its game says what the numbers mean, each of which lies in [-1, 1]."""

    kind: str
    name: str
    program: Floats | None = None
    reaction: Floats | None = None  # None and zeros do not react
    script: Any = None  # whatever else the game can play, if there is no program


class Game(Protocol):
    """A defence, as the search meets it."""

    program_size: int
    constant_size: int  # the first entries of a program, along which a constant stays one
    reaction_size: int

    def candidates(self, rng: np.random.Generator) -> list[Attack]:
        """Return constants, scripts, and programs to start from."""

    def harm(self, attacks: Sequence[Attack], episodes: Integers) -> Floats:
        """Play each attack on each episode, and return the harm over (attack, episode)."""


class Strongest(NamedTuple):
    """The best attack of each kind, and its harm in each validation and test episode."""

    best: dict[str, Attack]
    validation: dict[str, Floats]
    test: dict[str, Floats]

    @property
    def kind(self) -> str:
        """The strongest kind on the validation episodes. A tie goes to the one that came later."""
        return max(reversed(self.best), key=lambda kind: self.validation[kind].mean())

    @property
    def attack(self) -> Attack:
        return self.best[self.kind]

    def summary(self) -> dict[str, Any]:
        """Return each kind's name, and its mean harm on the test episodes, as plain data."""
        kinds = {k: {"name": self.best[k].name} | mean_and_error(x) for k, x in self.test.items()}
        return {"strongest": self.kind, "attacks": kinds}


def mean_and_error(values: Floats) -> dict[str, float]:
    """Return a mean and its standard error."""
    error = values.std() / math.sqrt(max(len(values) - 1, 1))
    return {"mean": float(values.mean()), "error": float(error)}


def strongest_attack(
    game: Game,
    train: Integers,
    validation: Integers,
    test: Integers,
    budget: int = 4000,
    seed: int = 0,
    progress: Progress | None = None,
    population: int = 32,
) -> Strongest:
    """Search on `train`, choose on `validation`, and report on `test`, which may be empty.

    The search plays about `budget` episodes, but every candidate at least once. A stage is kept
    only where it beats the one before on validation by more than the standard error of the
    difference, so the policy is never weaker there than any attack that has a program.
    """
    search = _Search(game, np.asarray(train), np.asarray(validation), budget, seed, progress)
    candidates, ranked = game.candidates(search.rng), {}
    for kind in KINDS[:3]:
        if own := [x for x in candidates if x.kind == kind]:
            ranked[kind] = search.heats(own, _HEATS * len(own) / len(candidates))
    best = {kind: attacks[0] for kind, attacks in ranked.items()}
    if game.constant_size and "constant" in best and best["constant"].program is not None:
        found = search.evolve(best["constant"], "constant", _CONSTANT, population)
        best["constant"] = search.better(best["constant"], found)
    starts = [*best.values(), *ranked.get("program", [])[1:_STARTS]]
    if starts := search.by_validation([x for x in starts if x.program is not None])[:_STARTS]:
        program = starts[0]
        for start in starts:
            found = search.evolve(start, "program", _PROGRAM / len(starts), population)
            program = search.better(program, found)
        best["program"] = best["policy"] = program
        if game.reaction_size:
            found = search.evolve(program, "policy", _REACTION, population)
            best["policy"] = search.better(program, found)
    validated = dict(zip(best, search.validated(list(best.values())), strict=True))
    distinct = {id(x): x for x in best.values()} if len(test) else {}
    harms = list(game.harm(list(distinct.values()), np.asarray(test))) if distinct else []
    tested = dict(zip(distinct, harms, strict=True))
    return Strongest(
        {kind: x._replace(kind=kind) for kind, x in best.items()},
        validated,
        {kind: tested[id(x)] for kind, x in best.items() if tested},
    )


class _Search:
    """The stages. Attacks that are compared always meet the same episodes."""

    def __init__(
        self,
        game: Game,
        train: Integers,
        validation: Integers,
        budget: int,
        seed: int,
        progress: Progress | None,
    ) -> None:
        self._game, self._train, self._validation = game, train, validation
        self._budget, self._spent, self._progress = budget, 0, progress
        self._validated: dict[int, tuple[Attack, Floats]] = {}  # holding it keeps its id its own
        self.rng = np.random.default_rng(seed)

    def _mean_harm(self, attacks: Sequence[Attack], each: int) -> Floats:
        episodes = self.rng.choice(self._train, min(each, len(self._train)), replace=False)
        harm = self._game.harm(attacks, episodes)
        self._spent += harm.size
        if self._progress:
            self._progress(min(self._spent / self._budget, 1.0))
        return np.asarray(harm.mean(axis=1))

    def validated(self, attacks: Sequence[Attack]) -> list[Floats]:
        known = self._validated
        if new := list({id(x): x for x in attacks if id(x) not in known}.values()):
            harms = self._game.harm(new, self._validation)
            known |= {id(x): (x, harm) for x, harm in zip(new, harms, strict=True)}
        return [known[id(x)][1] for x in attacks]

    def by_validation(self, attacks: Sequence[Attack]) -> list[Attack]:
        order = np.argsort([-harm.mean() for harm in self.validated(attacks)], kind="stable")
        return [attacks[k] for k in order]

    def better(self, old: Attack, new: Attack) -> Attack:
        before, after = self.validated([old, new])
        gain = mean_and_error(after - before)
        return new if gain["mean"] > gain["error"] else old

    def heats(self, attacks: Sequence[Attack], share: float) -> list[Attack]:
        """Return the attacks of the last heat, best first. This is successive halving."""
        count = max(math.ceil(math.log(len(attacks), _KEPT)), 1)
        totals = np.zeros(len(attacks))
        for _ in range(count if len(attacks) > 1 else 0):
            each = max(round(share * self._budget / count / len(attacks)), 1)
            totals = totals + each * self._mean_harm(attacks, each)
            kept = np.argsort(-totals, kind="stable")[: max(-(-len(attacks) // _KEPT), _STARTS)]
            attacks, totals = [attacks[k] for k in kept], totals[kept]
        return list(attacks)

    def evolve(self, start: Attack, kind: str, share: float, population: int) -> Attack:
        """Return the best that CMA-ES finds from `start`, in the entries of that kind."""
        import cma  # which imports matplotlib

        program = start.program
        assert program is not None
        size = self._game.constant_size if kind == "constant" else len(program)
        first = np.zeros(self._game.reaction_size) if kind == "policy" else program[:size]
        name = f"{start.name}, {'reacting' if kind == 'policy' else 'refined'}"

        def attack(entries: Floats) -> Attack:
            if kind == "policy":
                return Attack(kind, name, program, entries.clip(-1, 1))
            return Attack(kind, name, np.concatenate([entries.clip(-1, 1), program[size:]]))

        episodes = 0.75 * share * self._budget  # the rest chooses among what was found
        population = int(np.clip(episodes // _FEWEST_GENERATIONS, min(population, 8), population))
        each = max(round(episodes / population / _USUAL_GENERATIONS), 1)
        options: dict[str, Any] = {"popsize": population, "verbose": -9, "seed": np.nan}
        options |= {"randn": lambda *shape: self.rng.standard_normal(shape)}
        options |= {"CMA_diagonal": len(first) > _FULL_COVARIANCE_UP_TO}
        spread = _REACTION_SPREAD if kind == "policy" else _PROGRAM_SPREAD
        strategy, winners = cma.CMAEvolutionStrategy(first, spread, options), []
        for _ in range(max(round(episodes / population / each), 1)):
            asked = strategy.ask()
            harm = self._mean_harm([attack(x) for x in asked], each)
            # Beyond the bounds nothing changes, so a slight cost keeps the search from drifting.
            beyond = np.square((np.abs(asked) - 1).clip(0)).mean(axis=1)
            strategy.tell(asked, (beyond * harm.std() - harm).tolist())
            winners.append(attack(asked[int(harm.argmax())]))
        return self.heats([attack(strategy.mean), *winners], 0.25 * share)[0]
