"""Observers watching an environment's plants, and their verdicts as `info` and as observations."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...diagnosis.online.observer_bank import ObserverBank
from ...diagnosis.online.verdict import FAULT, STATES, UNKNOWN
from ...twin.core.arrays import Floats
from ...twin.simulation.template import ScenarioTemplate
from ...twin.simulation.twin import Twin
from ...twin.simulation.vector_plant import VectorPlant

_STATES = np.array(STATES, object)


class Verdicts:
    def __init__(self, template: ScenarioTemplate, lanes: int, observers: Any = None) -> None:
        first = Twin(template).recording()
        self._panel = ObserverBank.for_scenario(
            first.scenario, first.network.f_hz, first.full_scale, lanes, observers
        )
        # The label of an unknown state is -1.
        self._names = [np.array([*x.classes, "unknown"], object) for x in self._panel.windows]
        self.labels = [
            f"{watch.name}.{key}"
            for watch in self._panel.windows
            for key in ("fault", "unknown", "confidence", "under_attack", *watch.classes)
        ]

    def __deepcopy__(self, memo: Any) -> "Verdicts":
        verdicts = copy.copy(self)
        verdicts._panel = self._panel.copied()
        return verdicts

    def restart(self, plants: VectorPlant, lanes: Sequence[int]) -> None:
        self._panel.restart(list(lanes))
        for lane in lanes:
            draw, full_scale, _ = plants.describe(lane)
            self._panel.describe(lane, draw.scenario, full_scale)

    def update(self, plants: VectorPlant, times_s: Floats) -> None:
        self._panel.update(times_s, plants.newest)

    def numbers(self) -> Floats:
        """Return the entries that `labels` names, over (lane, entry)."""
        parts: list[Any] = []
        for watch in self._panel.windows:
            state, is_class = watch.state, watch.label[:, None] == np.arange(len(watch.classes))
            parts += [state == FAULT, state == UNKNOWN, watch.confidence]
            parts += [watch.under_attack, is_class]
        return np.column_stack(parts)

    def see_attack(self) -> Any:
        return np.any([watch.under_attack for watch in self._panel.windows], axis=0)

    def named_faults(self) -> Any:
        """Return each observer's class or `unknown`, over (observer, lane)."""
        return [names[x.label] for names, x in zip(self._names, self._panel.windows, strict=True)]

    def info(self) -> dict[str, dict[str, Any]]:
        """Return each observer's standing verdict, with arrays over lanes."""
        return {
            watch.name: {
                "state": _STATES[watch.state],
                "name": names,
                "confidence": watch.confidence.copy(),
                "under_attack": watch.under_attack.copy(),
                "attack_confidence": watch.attack_confidence.copy(),
                "since_s": watch.since_s.copy(),
            }
            for watch, names in zip(self._panel.windows, self.named_faults(), strict=True)
        }

    def info_of(self, lane: int) -> dict[str, dict[str, Any]]:
        return of_lane(self.info(), lane)


def of_lane(info: dict[str, Any], lane: int) -> dict[str, Any]:
    return {k: of_lane(x, lane) if isinstance(x, dict) else x.item(lane) for k, x in info.items()}
