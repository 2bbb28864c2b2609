"""Settled starts of runs. Setting up many at once costs a tenth as much for each."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ..core.errors import InputError
from .batch import padded, start_batch
from .binding import ScenarioInstance
from .model import CompiledModel, settled_model
from .runs import alike_instances, lanes_a_chunk
from .template import ScenarioTemplate


class Ready(NamedTuple):
    """The lane of a model that holds one instance's start."""

    instance: ScenarioInstance
    model: CompiledModel
    lane: int

    def __deepcopy__(self, memo: Any) -> "Ready":
        return self


class InitialStates:
    """A cache: what it returns depends on the seed alone, so forks share it."""

    def __init__(self, template: ScenarioTemplate, width: int) -> None:
        self.template, self.width = template, width
        self.at_once = lanes_a_chunk(template.draw(0))
        self._ready: dict[int, Ready] = {}

    def __deepcopy__(self, memo: Any) -> "InitialStates":
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_ready": {}}

    def take(self, seeds: Sequence[int], likely: Iterable[int]) -> list[Ready]:
        """Return these seeds' starts. If any has to be set up, so are the `likely` next ones."""
        ready = self._ready
        if any(seed not in ready for seed in seeds):
            wanted = dict.fromkeys([*seeds, *likely])
            ready = {seed: ready[seed] for seed in wanted if seed in ready}
            with suppress(InputError):  # a seed that has no start fails only when its turn comes
                self._prepare([seed for seed in wanted if seed not in ready], ready)
            for seed in (seed for seed in seeds if seed not in ready):
                start_batch(self.template, [self.template.draw(seed)], 1, is_bounded=False)
                self._prepare([seed], ready)
            self._ready = ready
        return [ready[seed] for seed in seeds]

    def _prepare(self, seeds: Sequence[int], ready: dict[int, Ready]) -> None:
        for instances in alike_instances(self.template, seeds):
            for first in range(0, len(instances), self.at_once):
                chunk = instances[first : first + self.at_once]
                model = settled_model(padded(chunk, self.width), self.width)
                model.make_ready()
                ready |= {
                    instance.seed: Ready(instance, model, k) for k, instance in enumerate(chunk)
                }
