"""The loop: train an attacker, teach the model its attacks, and judge it by a new attacker."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cache, cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..agents.search.masking import Attacker, idle, learned, play
from ..agents.search.scripts import (
    best_script,
    described,
    random_scripts,
    scripted,
    varied_scripts,
    written_scripts,
)
from ..agents.training.learning import learn
from ..agents.training.lessons import Lessons, hardened
from ..datasets.generation import recipe_for, simulate_dataset, sized, with_settings
from ..diagnosis.core.diagnoser import Diagnoser, Progress, load_model, quiet, shipped_models
from ..diagnosis.data.dataset import Dataset
from ..diagnosis.fomads.pgd import is_differentiable
from ..diagnosis.neural import TorchDiagnoser
from ..envs.adapters.masking import MaskingVecEnv
from ..envs.policies.policy import Policy, load_policy
from ..envs.tasks.masking.game import MaskingGame
from ..envs.tasks.masking.moves import ActionSet
from ..envs.tasks.masking.streams import DEADLINE_S, LEAD_S, ONSETS_S, STEP_S, Streams
from ..twin.core.arrays import Integers
from ..twin.core.errors import InputError
from ..twin.scenario.distributions import stream_key
from ..twin.scenario.settings import checked_settings
from .environment import source_of
from .ledger import Ledger
from .plan import ATTACKER, LANES, TASK, Plan
from .streams import StreamRecipe, simulate_streams

# Opens a stage by its title, and gives the function that is told the share that is done.
Stages = Callable[[str], AbstractContextManager[Progress]]

_STEPS_AN_EPISODE = (sum(ONSETS_S) / 2 + DEADLINE_S - LEAD_S) / STEP_S
_STRAYING = 0.2
_BEST_SCRIPT_EVERY = 7  # episodes, among varied ones; a prime, as the classes come in turns


def silently(title: str) -> AbstractContextManager[Progress]:
    return nullcontext(quiet)


class HardeningRun:
    """Model k has had k rounds, and attacker k is trained against it. Each is made when needed."""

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
        if not (isinstance(given, TorchDiagnoser) and _has_gradients(given)):
            cause = "is no differentiable model of signals, such as cnn or fomads"
            raise InputError(f"{self.name} {cause}, so gradients cannot harden it")
        self.given, self.source = given, source_of(given, self.name)
        self.recipe = StreamRecipe(self.source)
        given.spec.check_fit(recipe_for(self.source).spec)
        self.folder, self.seed, self.stages = folder, seed, stages
        self._ledger = Ledger(folder, {"model": _digest(given), "seed": seed, **dict(self.plan)})
        self.streams, self._lessons = cache(self._streams), cache(self._lessons_of)

    def model_path(self, number: int) -> Path:
        return self.folder / "rounds" / f"model-{number}.model"

    def model(self, number: int) -> TorchDiagnoser:
        if not (path := self.model_path(number)).exists():
            path.parent.mkdir(exist_ok=True)
            (self._trained(number) if number else self.given).save(path)
        model = load_model(path)
        assert isinstance(model, TorchDiagnoser)
        return model

    def attacker(self, number: int, effort: int = 1) -> Policy:
        """Return the policy that is trained from scratch against that model."""
        name = f"attacker-{number}" + f"-x{effort}" * (effort > 1)
        if not (path := self.folder / "rounds" / f"{name}.policy").exists():
            env = MaskingVecEnv(self.model(number), self.streams("attackers"), LANES)
            training = ATTACKER.model_copy(update={"steps": effort * self.plan.steps})
            opponent = self._given_as if number == 0 else self.model_path(number).name
            with self.stages(f"Training attacker {number}") as progress:
                logs, about = self.folder / "logs" / name, {"task": TASK, "opponent": opponent}
                learn(env, training, self._key(name), logs, progress, about).save(path)
        return load_policy(path)

    def script(self, is_random: bool = False, number: int = 0) -> Integers:
        """Return the best script against a model, found in as many episodes as an attacker has."""
        name = f"{'random' if is_random else 'written'} script {number}"

        def search() -> Any:
            rng, streams = np.random.default_rng(self._key(name)), self.streams("attackers")
            episodes = math.ceil(self.plan.steps / _STEPS_AN_EPISODE)
            scripts = written_scripts(self.action_set)
            scripts = random_scripts(self.action_set, len(scripts), rng) if is_random else scripts
            with self.stages("Tuning scripts") as progress:
                model = self.model(number)
                return best_script(model, streams, scripts, episodes, rng, progress).tolist()

        return np.array(self._ledger.once(name, search))

    def score(self, number: int, name: str, attacker: Attacker) -> dict[str, Any]:
        """Return how a model fares against an attacker on the unseen episodes."""
        found: dict[str, Any] = self._ledger.once(
            f"model {number} against {name}",
            lambda: play(self.model(number), self.streams("test"), attacker).score(),
        )
        return found

    def results(self) -> dict[str, Any]:
        rounds, last = range(self.plan.rounds + 1), self.plan.rounds
        attackers = {"none": idle, "script": scripted(self.script())}
        attackers |= {f"attacker {k}": learned(self.attacker(k)) for k in rounds}
        attackers["new script"] = scripted(self.script(number=last))
        models = []
        with self.stages("Judging") as progress:
            for k in rounds:
                against = {name: self.score(k, name, x) for name, x in attackers.items()}
                models.append({"clean_accuracy": self._clean_accuracy(k), "against": against})
                progress(len(models) / len(rounds))
        chosen = {
            "scripted": models[0]["against"]["script"],
            "before": models[0]["against"]["attacker 0"],
            "after": models[last]["against"][f"attacker {last}"],
        }
        return {
            "model": self.name,
            "seed": self.seed,
            "plan": dict(self.plan),
            "attacker_win_rate": {name: x["win_rate"] for name, x in chosen.items()},
            "interval": {name: x["interval"] for name, x in chosen.items()},
            # A new attacker can miss what an older one or the script still finds.
            "worst_win_rate_after": max(x["win_rate"] for x in models[last]["against"].values()),
            "clean_accuracy": {
                "before": models[0]["clean_accuracy"],
                "after": models[last]["clean_accuracy"],
            },
            "script": described(self.script(), self.action_set),
            "new_script": described(self.script(number=last), self.action_set),
            "rounds": models,
        }

    @cached_property
    def action_set(self) -> ActionSet:
        return MaskingGame(self.given, self.streams("test"), 1).action_set

    def _key(self, name: str) -> int:
        return stream_key(self.seed, name)

    def _streams(self, use: str) -> Streams:
        """The attackers never train on a stream that the model was taught."""
        count = self.plan.episodes if use == "test" else self.plan.streams
        with self.stages(f"Simulating streams for {use}") as progress:
            return simulate_streams(self.source, count, self._key(use), use == "test", progress)

    @cached_property
    def _data(self) -> Dataset:
        with self.stages("Simulating the model's dataset") as progress:
            return simulate_dataset(sized(self.source, self.plan.cases), progress=progress)

    @cached_property
    def _clean(self) -> Dataset:
        """The first of the test sets of `gridtwin evaluate`."""

        def fresh(**settings: Any) -> Dataset:
            source = with_settings(self.source.model_copy(update={"seed": self.seed}), settings)
            return simulate_dataset(sized(source, self.plan.episodes), True)

        return next(recipe_for(self.source).conditions(fresh, self.given))[1]

    def _clean_accuracy(self, number: int) -> Any:
        def measure() -> float:
            return float(np.mean(self.model(number).predict(self._clean.x) == self._clean.labels))

        return self._ledger.once(f"model {number} clean", measure)

    def _lessons_of(self, number: int | None) -> Lessons:
        """One attacker's episodes, varied a little; with None, those of the scripts."""
        use = "lessons of scripts" if number is None else f"lessons of attacker {number}"
        streams, key = self._streams(use), self._key(f"playing {use}")
        if number is None:
            rng = np.random.default_rng(key)
            scripts = varied_scripts(self.action_set, len(streams), rng)
            scripts[::_BEST_SCRIPT_EVERY] = self.script()
            attacker = scripted(scripts)
        else:
            attacker = learned(self.attacker(number), _STRAYING, key)
        played = play(self.model(number or 0), streams, attacker, keep_signals=True)
        return Lessons(self.given.spec, streams, played)

    def _trained(self, number: int) -> TorchDiagnoser:
        plan, model = self.plan, self.model(number - 1)
        lessons, data = [self._lessons(k) for k in (None, *range(number))], self._data
        own = self.given.settings
        settings = {"epochs": plan.epochs, "learning_rate": plan.learning_rate * own.learning_rate}
        settings["batch_size"] = math.ceil(own.batch_size / 2)  # the attacked rows come on top
        with self.stages(f"Hardening, round {number} of {plan.rounds}") as progress:
            key, share = self._key(f"model {number}"), plan.attacked_share
            return hardened(model, data, lessons, share, key, progress, **settings)


def _has_gradients(model: TorchDiagnoser) -> bool:
    spec = model.spec
    return not spec.features and is_differentiable(model.module, torch.ones(2, *spec.shape))


def _digest(model: TorchDiagnoser) -> str:
    """What an older file did not state is left out, so that its run can go on."""
    settings = dict(model.settings.model_dump())
    settings = {k: x for k, x in settings.items() if (k, x) not in model.unstated.items()}
    source = model.source and model.source.model_dump(
        exclude={"world"} if model.source.world is None else None
    )
    about = [model.name, settings, source]
    weights = b"".join(part.tobytes() for part in model.state().values())
    return hashlib.sha256(json.dumps(about, default=str).encode() + weights).hexdigest()[:16]
