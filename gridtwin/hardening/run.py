"""The loop: search for attacks, teach them to the model, and judge it by a new search."""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from ..agents.search.masking import idle, play
from ..agents.search.masking_search import AIMS, Defence
from ..agents.training.hardening import hardened
from ..agents.training.lessons import Lessons
from ..datasets.generation import recipe_for
from ..diagnosis.core.diagnoser import Diagnoser, load_model, shipped_models
from ..diagnosis.hardened.diagnosers import Hardened
from ..diagnosis.neural import TorchDiagnoser
from ..envs.tasks.masking.streams import Streams
from ..twin.core.errors import InputError
from ..twin.core.progress import Progress, quiet, within
from ..twin.scenario.distributions import stream_key
from ..twin.scenario.settings import checked_settings
from .environment import source_of
from .judging import Judgement, episodes_in, judge, programs_of, strongest_of
from .ledger import Ledger
from .plan import TASK, Plan
from .streams import StreamRecipe

# Opens a stage by its title, and gives the function that is told the share that is done.
Stages = Callable[[str], AbstractContextManager[Progress]]

_FEWER_BETWEEN = 4  # times as many episodes judge the first and the last model
_MOST_FLAGGED, _RAISE, _MOST_RAISES = 0.005, 3.0, 5
_POLICY_NAMES = {"deceived": "attacker", "denied": "denier"}
# How many more episodes with no attack may go so. A small fault has to wait until it is no forgery.
_WITH_NO_ATTACK = (
    ("deceived", "is deceived", 0.01),
    ("denied", "is denied", 0.05),
    ("flagged", "raises its flag", 0.01),
)


def silently(title: str) -> AbstractContextManager[Progress]:
    return nullcontext(quiet)


class HardeningRun:
    """Model k has had k rounds, and judgement k is of it. Each is made when it is needed."""

    def __init__(
        self,
        model: Diagnoser | str | PathLike[str],
        folder: Path,
        seed: int,
        settings: Mapping[str, Any],
        stages: Stages = silently,
    ) -> None:
        self.plan = checked_settings(Plan, settings, "hardening")
        given = load_model(model) if isinstance(model, str | PathLike) else model
        self.name = Path(model).stem if isinstance(model, str | PathLike) else type(model).__name__
        self._given_as = model if model in shipped_models() else "model-0.model"
        usual, _ = _parts(given)
        if not isinstance(usual, TorchDiagnoser) or usual.spec.features or hasattr(usual, "cut"):
            cause = "is no neural network on windows of signals, such as cnn or fomads"
            raise InputError(f"{self.name} {cause}, so gradients cannot harden it")
        self.given, source = given, source_of(given, self.name)
        self.recipe = StreamRecipe.of(source)
        given.spec.check_fit(recipe_for(source).spec)
        self.plan.owned([meter.name for meter in self.recipe.meters])
        self.folder, self.seed, self.stages = folder, seed, stages
        self._ledger = Ledger(folder, {"model": _digest(given), "seed": seed, **dict(self.plan)})
        self._ledger.renew()

    def model_path(self, number: int) -> Path:
        return self.folder / "rounds" / f"model-{number}.model"

    def model(self, number: int) -> Diagnoser:
        if not (path := self.model_path(number)).exists():
            path.parent.mkdir(exist_ok=True)
            (self._trained(number) if number else self.given).save(path)
        return load_model(path)

    def judgement(self, number: int) -> Judgement:
        """Return how a model fares against attacks that are searched for it."""

        def search() -> Judgement:
            model, known, streams = self.model(number), self._known(number), self.streams
            budget, key = episodes_in(self.plan.steps), self._key(f"search {number}")
            if 0 < number < self.plan.rounds:  # only the first and the last are compared
                streams = streams[0], streams[1][::_FEWER_BETWEEN]
            with self.stages(f"Searching for attacks on model {number}") as progress:
                found = judge(model, streams, self.plan.threat, budget, key, known, progress)
            self._save_policies(number, found)
            return found

        found: Judgement = self._ledger.once(f"judgement {number}", search)
        return found

    def results(self) -> dict[str, Any]:
        rounds = [self.judgement(k) for k in range(self.plan.rounds + 1)]
        ends = {"before": rounds[0], "after": rounds[-1]}
        worse = _worse(*ends.values())
        wins = {when: _most_wins(judgement) for when, judgement in ends.items()}
        return {
            "model": self.name,
            "seed": self.seed,
            "plan": dict(self.plan),
            **{aim: {when: x[aim]["share"] for when, x in ends.items()} for aim in AIMS[::-1]},
            "worse": worse,
            "kept_given_model": bool(worse),
            "attacker_win_rate": {"scripted": _most_wins(rounds[0], ("script",)), **wins},
            "worst_win_rate_after": wins["after"],
            "rounds": rounds,
        }

    @cached_property
    def streams(self) -> tuple[Streams, Streams]:
        """Those that attacks are searched on, and the unseen ones. The model is taught neither."""
        plan, simulate = self.plan, self.recipe.streams
        with self.stages("Simulating streams to attack") as progress:
            seen = simulate(plan.streams, self._key("search"), False, within(progress, 0, 0.5))
            return seen, simulate(plan.episodes, self._key("test"), True, within(progress, 0.5, 1))

    @cached_property
    def _taught(self) -> Streams:
        """Half are of the model's world, or the guard would take every shift for an attack."""
        count, simulate = self.plan.cases // 2, self.recipe.streams
        with self.stages("Simulating streams to learn from") as progress:
            told = within(progress, 0, 0.7)
            shifted = simulate(count, self._key("world"), progress=told, in_world=True)
            return shifted + simulate(count, self._key("plant"), progress=within(progress, 0.7, 1))

    def _key(self, name: str) -> int:
        return stream_key(self.seed, name)

    def _known(self, number: int) -> list[Any]:
        return [x for k in range(number) for x in programs_of(self.judgement(k))]

    def _save_policies(self, number: int, judgement: Judgement) -> None:
        defence = Defence(self.model(number), self.streams[0], self.plan.threat)
        opponent = self._given_as if number == 0 else self.model_path(number).name
        about = {"task": TASK, "opponent": opponent, "threat": dict(self.plan.threat)}
        for aim, name in _POLICY_NAMES.items():
            attack = strongest_of(judgement, aim)
            policy = defence.policy(attack, self.seed, self.plan.steps, about)
            policy.save(self.folder / "rounds" / f"{name}-{number}.policy")

    def _trained(self, number: int) -> Hardened:
        plan, model = self.plan, self.model(number - 1)
        usual, _ = _parts(model)
        lessons = Lessons(usual.spec, self._taught, plan.threat, self._known(number))
        rate = plan.learning_rate * usual.settings.learning_rate
        sizes, key = (plan.cases, plan.attacked_share), self._key(f"model {number}")
        with self.stages(f"Hardening, round {number} of {plan.rounds}") as progress:
            settings: dict[str, Any] = {"epochs": plan.epochs, "learning_rate": rate}
            taught = hardened(model, lessons, *sizes, key, progress, **settings)
            return _calmed(taught, self.streams[0])


def _calmed(model: Hardened, streams: Streams) -> Hardened:
    """Raise the flag's thresholds until it stays down in whole honest episodes."""
    for _ in range(_MOST_RAISES):
        if play(model, streams, idle).score()["flagged"] <= _MOST_FLAGGED:
            break
        model.flag_odds, model.framing_odds = _RAISE * model.flag_odds, _RAISE * model.framing_odds
    return model


def _parts(model: Diagnoser) -> tuple[Any, Any]:
    """Return the model for honest windows, and the one that training goes on from."""
    return (model.usual, model.fallback) if isinstance(model, Hardened) else (model, model)


def _worse(before: Judgement, after: Judgement) -> list[str]:
    """Return each way in which hardening did harm, in words."""
    old, new = before["no_attack"], after["no_attack"]
    pairs = {f"is {aim} in": (before[aim]["share"], after[aim]["share"], 0.0) for aim in AIMS}
    for key, what, slack in _WITH_NO_ATTACK:
        pairs[f"{what} with no attack in"] = old[key], new[key], slack
    return [
        f"{what} {share:.1%} of episodes, up from {was:.1%}"
        for what, (was, share, slack) in pairs.items()
        if share > was + slack
    ]


def _most_wins(judgement: Judgement, kinds: tuple[str, ...] = ()) -> float:
    """Return the largest share of episodes that any attack of these kinds spoils in either way."""
    pairs = (pair for aim in AIMS for pair in judgement[aim]["attacks"].items())
    return float(max(x["win_rate"] for kind, x in pairs if kind in kinds or not kinds))


def _digest(model: Diagnoser) -> str:
    """The weights are sorted by name, since a file gives them in any order."""
    if isinstance(model, Hardened):
        return "+".join(map(_digest, _parts(model)))
    about = [model.name, model.settings.model_dump(), model.source and model.source.model_dump()]
    weights = b"".join(part.tobytes() for _, part in sorted(model.state().items()))
    return hashlib.sha256(json.dumps(about, default=str).encode() + weights).hexdigest()[:16]
