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
from ...twin.simulation.vector import VectorSimulator
from ...twin.simulation.vector_plant import VectorPlant

_STATES = np.array(STATES, object)


class Verdicts:
    """Runs observers on every lane's received signals, and holds their standing verdicts."""

    def __init__(self, template: ScenarioTemplate, lanes: int, observers: Any = None) -> None:
        first = Twin(template).recording()
        self._bank = ObserverBank.for_scenario(
            first.scenario, first.network, first.full_scale, lanes, observers
        )
        # The label of an unknown state is -1.
        self._names = [np.array([*x.classes, "unknown"], object) for x in self._bank.windows]
        self.labels = [
            f"{window.name}.{key}"
            for window in self._bank.windows
            for key in ("fault", "unknown", "confidence", "under_attack", *window.classes)
        ]

    def __deepcopy__(self, memo: Any) -> "Verdicts":
        verdicts = copy.copy(self)
        verdicts._bank = self._bank.copied()
        return verdicts

    def restart(self, plants: VectorPlant, lanes: Sequence[int]) -> None:
        self._bank.restart(list(lanes))
        for lane in lanes:
            instance, full_scale, _ = plants.describe(lane)
            self._bank.describe(lane, instance.scenario, instance.network, full_scale)
            self._bank.check_watermark(lane, instance, full_scale)

    def update(self, plants: VectorPlant, times_s: Floats) -> None:
        if (check := self._bank.watermark) and isinstance(plants, VectorSimulator):
            for lane in range(len(times_s)):
                check.tell(lane, plants.lane(lane).events)
        self._bank.update(times_s, plants.newest)

    def numbers(self) -> Floats:
        """Return the entries that `labels` names, over (lane, entry)."""
        parts: list[Any] = []
        for window in self._bank.windows:
            state, is_class = window.state, window.label[:, None] == np.arange(len(window.classes))
            parts += [state == FAULT, state == UNKNOWN, window.confidence]
            parts += [window.under_attack, is_class]
        return np.column_stack(parts)

    def see_attack(self) -> Any:
        return np.any([window.under_attack for window in self._bank.windows], axis=0)

    def named_faults(self) -> Any:
        """Return each observer's class or `unknown`, over (observer, lane)."""
        return [names[x.label] for names, x in zip(self._names, self._bank.windows, strict=True)]

    def info(self) -> dict[str, dict[str, Any]]:
        """Return each observer's standing verdict, with arrays over lanes."""
        return {
            window.name: {
                "state": _STATES[window.state],
                "name": names,
                "confidence": window.confidence.copy(),
                "under_attack": window.under_attack.copy(),
                "attack_confidence": window.attack_confidence.copy(),
                "since_s": window.since_s.copy(),
            }
            for window, names in zip(self._bank.windows, self.named_faults(), strict=True)
        }

    def info_of(self, lane: int) -> dict[str, dict[str, Any]]:
        return of_lane(self.info(), lane)


def of_lane(info: dict[str, Any], lane: int) -> dict[str, Any]:
    return {k: of_lane(x, lane) if isinstance(x, dict) else x.item(lane) for k, x in info.items()}
