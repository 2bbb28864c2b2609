"""The duel's two sides, trained in turn against each other's past versions."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...envs.policies.policy import Policy
from ...envs.tasks.duel.island import IslandDuel
from ...twin.core.errors import InputError, ScenarioError
from ...twin.core.progress import Progress
from ...twin.scenario.distributions import stream_key
from ...twin.scenario.validation import validate
from ...twin.simulation.template import whole_number
from ..evaluation.duel import Defence, report_of
from ..search.strongest import Attack, mean_and_error
from .hindsight import Lessons, LinkJudge
from .settings import SelfPlay
from .tasks import named

_FIRST_TEACHERS = ["rule", "rule", "vote", "idle"]  # who play while there is no defender yet
_VARIED_SHARE, _UNATTACKED_SHARE = 0.4, 0.05  # of a round's search, played besides
_STUDIED_SHARE = 0.25  # of a round's search, in which a defender studies the final attacker
_ATTACKS_A_SEED = 64
_STEPS_AN_EPISODE = 50  # about
_LAST_SEARCH = 2  # rounds' worth, against the finished defender


class Duellists(NamedTuple):
    """The two policies, and a report of plain data on how exploitable each is."""

    attacker: Policy
    defender: Policy
    report: dict[str, Any]

    def save(self, attacker: str | PathLike[str], defender: str | PathLike[str]) -> None:
        """Write both as `.policy` files. The attacker's names the defender's as its opponent."""
        self.defender.save(defender)
        about = self.attacker.header.about | {"opponent": str(Path(defender).resolve())}
        header = self.attacker.header.model_copy(update={"about": about})
        Policy(header, self.attacker.arrays).save(attacker)


def train_duel(seed: int = 0, progress: Progress | None = None, **options: Any) -> Duellists:
    """Train both sides of the duel with stakes.

    In each round the defender learns from all episodes so far, and the attacker searches against
    a pool of the past defenders, in which the newest plays most. `options` are the fields of
    `SelfPlay`, and the environment's.
    """
    own = {key: options.pop(key) for key in SelfPlay.model_fields if key in options}
    try:
        settings = validate(SelfPlay, own)
    except ScenarioError as error:
        raise InputError(str(error)) from None
    if settings.steps:
        searches = (1 + _VARIED_SHARE) * settings.rounds + _LAST_SEARCH + 1
        search = max(round(settings.steps / _STEPS_AN_EPISODE / searches), 8)
        settings = settings.model_copy(update={"search": search})
    league = _League(settings, whole_number("seed", seed, least=0), options)
    shares = np.linspace(0, 1, settings.rounds + _LAST_SEARCH + 1)

    def part(first: int, last: int) -> Progress | None:
        return progress and (lambda x: progress(shares[first] + x * (shares[last] - shares[first])))

    league.practise(league.defence(_FIRST_TEACHERS), 1.0)
    history = [league.play_round(k, part(k, k + 1)) for k in range(settings.rounds)]
    defender, test = league.next_defender(), np.arange(settings.episodes)
    # The last search's own episodes teach the attacker's best answer, but the unseen ones do not.
    found = league.defence(defender).strongest(
        test[:0], _LAST_SEARCH * settings.search, league.key("last"), part(settings.rounds, -1)
    )
    tested = Defence(league.task, defender, **league.options)
    harms = tested.harm(list(found.best.values()), test)
    found = found._replace(test=dict(zip(found.best, harms, strict=True)))
    attack, unattacked = found.best["policy"], tested.unattacked(test)
    report: dict[str, Any] = {"rounds": history} | report_of(found, unattacked)
    answered = Defence(league.task, league.best_answer(attack, defender), **league.options)
    report["exploitability"] = {
        "defender": mean_and_error(found.test[report["strongest"]] - unattacked),
        "attacker": mean_and_error(found.test["policy"] - answered.harm([attack], test)[0]),
    }
    return Duellists(tested.programs.policy(attack, league.header(0)), defender, report)


class _League:
    """All that the two sides have learnt so far."""

    def __init__(self, settings: SelfPlay, seed: int, options: Mapping[str, Any]) -> None:
        self._settings, self._seed, self.task = settings, seed, IslandDuel.sides[1]
        self.options = {key: x for key, x in options.items() if x is not None}
        if "opponent" in self.options:
            raise InputError("in the duel each side is the other's opponent, so give none")
        self._rng = np.random.default_rng(self.key("episodes"))
        self._lessons, self._judge = Lessons(self._rng), LinkJudge(self.key("network"))
        self._defenders: list[Policy] = []
        self._attacks: list[Attack] = []

    def key(self, name: str) -> int:
        return stream_key(self._seed, name) % 2**32

    def header(self, side: int) -> dict[str, Any]:
        given = dict(self.options)
        about = {
            "task": IslandDuel.sides[side],
            "scenario": named(given.pop("scenario", None)),
            "overrides": dict(given.pop("overrides", {})),
            "opponent": None,
            "settings": given,
        }
        training = self._settings.model_dump(mode="json")
        return {
            "training": training,
            "seed": self._seed,
            "steps": self._lessons.steps,
            "about": about,
        }

    def defence(self, defender: Any) -> Defence:
        witness = self._lessons.witness
        return Defence(self.task, defender, self._attacks, witness, **self.options)

    def practise(self, defence: Defence, share: float) -> None:
        """Play varied attacks and none, so that it learns more than the search's favourites."""
        count = max(round(share * self._settings.search), 1)
        attacks = defence.programs.varied(self._rng, count)
        for first in range(0, count, _ATTACKS_A_SEED):
            defence.harm(attacks[first : first + _ATTACKS_A_SEED], self._seeds(1))
        defence.unattacked(self._seeds(max(round(_UNATTACKED_SHARE * self._settings.search), 1)))

    def _seeds(self, count: int) -> Any:
        return self._rng.integers(2**32, 2**52, count)

    def next_defender(self) -> Policy:
        self._judge.learn(self._lessons, self._settings.batches)
        return self._judge.policy(self._lessons, self.header(1))

    def best_answer(self, attack: Attack, defender: Policy) -> Policy:
        """Return whichever does better against it: this defender, or one that has studied it."""
        count = max(round(_STUDIED_SHARE * self._settings.search), 1)
        self.defence(defender).harm([attack], self._seeds(count))
        answers, seeds = (defender, self.next_defender()), self._seeds(self._settings.episodes)
        return min(answers, key=lambda x: self.defence(x).harm([attack], seeds).mean())

    def play_round(self, number: int, progress: Progress | None) -> dict[str, Any]:
        self._defenders.append(newest := self.next_defender())
        defence = self.defence(self._defenders + [newest] * 2 * number)
        self.practise(defence, _VARIED_SHARE)
        budget, key = self._settings.search, self.key(f"round {number}")
        found = defence.strongest(np.arange(0), budget, key, progress)
        self._attacks.append(found.best["policy"]._replace(name=f"round {number + 1}'s"))
        return {kind: float(harm.mean()) for kind, harm in found.validation.items()}
