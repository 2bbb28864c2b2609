"""The masking game for a model or any other observer, on streams that are simulated for it."""

from typing import Any

from ..datasets.generation import plan
from ..diagnosis.data.spec import Source
from ..diagnosis.online.observer import Observer, observers_of
from ..envs.adapters.masking import MaskingEnv, MaskingVecEnv
from ..envs.core.threat import Threat
from ..envs.tasks.masking.streams import Streams
from ..twin.core.code import Code, load_code
from ..twin.core.errors import InputError
from ..twin.scenario.document import ScenarioSource
from ..twin.scenario.settings import checked_settings
from .streams import StreamRecipe


def masking_env(observer: Any = "fomads", streams: int = 256, **options: Any) -> MaskingEnv:
    """Return the masking game against an observer, on that many streams, for Gymnasium.

    An observer that names no scenario needs `scenario`, and may take a dataset's `recipe`.
    `stream_seed` picks the streams. With `is_test`, none of them is a training stream.
    `code` names plug-in files to run first. `sensors`, `share_pu` and `size_pu` set the threat.
    """
    return MaskingEnv(*_game(observer, streams, **options))


def masking_vec_env(
    observer: Any = "fomads", num_envs: int = 256, streams: int = 2000, **options: Any
) -> MaskingVecEnv:
    """Return `num_envs` games of `masking_env` as a Stable-Baselines3 `VecEnv`."""
    return MaskingVecEnv(*_game(observer, streams, **options), num_envs)


def opponents(
    observer: Any, scenario: ScenarioSource | None = None, recipe: str | None = None
) -> tuple[Observer, StreamRecipe]:
    """Return an observer, and streams' recipe for the scenario that its model names."""
    (found,) = observers_of([observer])
    source = plan(scenario, recipe) if scenario else source_of(found.model, found.name)
    return found, StreamRecipe.of(source)


def source_of(model: Any, name: str) -> Source:
    if not isinstance(source := getattr(model, "source", None), Source):
        raise InputError(f"{name} names no scenario, so there are no signals to attack")
    return source


def _game(
    observer: Any,
    streams: int,
    scenario: ScenarioSource | None = None,
    recipe: str | None = None,
    stream_seed: int = 0,
    is_test: bool = False,
    code: Code = None,
    **threat: Any,
) -> tuple[Observer, Streams, Threat]:
    load_code(code)
    checked = checked_settings(Threat, threat, "the game")
    found, cases = opponents(observer, scenario, recipe)
    return found, cases.streams(streams, stream_seed, is_test), checked
