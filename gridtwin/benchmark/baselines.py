"""What a model has to beat: saying nothing, and two rules from a protection textbook."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..datasets.recipes.other_faults import PHASES
from ..diagnosis.data.classes import GROUP_MARK, HEALTHY, parse_class
from ..diagnosis.online.observer import Observer
from ..twin.components.inverter.events import SWITCHES
from ..twin.core.signals import PHASE_WAVES
from ..twin.simulation.recording.recording import Recording

_CYCLES = 3
_OFFSET_PU = 0.03  # of the smallest inverter's rated peak
_LOW_PU, _EARTH_PU = 0.88, 0.03
_CONFIRM = 6  # looks, which outlast the offset of a load step


class Rule:
    """A voltage that is low names a short circuit; failing that, a mean current names a switch.

    A sensor on an inverter blames that one. Any other is taken to face the inverters from
    the grid's side, and blames them all, as a set.
    """

    confirm = _CONFIRM

    def __init__(self, plant: Recording, sensors: Sequence[str], faults: Sequence[str]) -> None:
        scenario, known = plant.scenario, list(map(parse_class, faults))
        own = [
            x for x in scenario.sensors if x.name in sensors and f"{x.name}.ia_a" in plant.signals
        ]
        self.channels = [f"{x.name}.{channel}" for x in own for channel in PHASE_WAVES]
        self.classes, self._limits_a = [HEALTHY, *PHASES], []
        self._peaks_v = np.array([plant.full_scale_of(f"{x.name}.va_v") for x in own])
        for sensor, peak_v in zip(own, self._peaks_v, strict=True):
            units = [x for x in scenario.inverters if sensor.inverter in (None, x.name)]
            least_va = min((unit.rating_va for unit in units), default=math.inf)
            is_asked = any(fault.switches for fault in known)
            self._limits_a.append(_OFFSET_PU * least_va / (1.5 * peak_v) if is_asked else math.inf)
            self.classes += [f"{GROUP_MARK.join(x.name for x in units)} {x}" for x in SWITCHES]
        self._signs = np.array([[1 if sensor.inverter else -1] for sensor in own])
        self._names = self.classes
        self.classes = list(dict.fromkeys(self._names))
        self.rate_hz = scenario.rate_of(own[0]) if own else 1.0
        cycle = self.rate_hz / plant.network.f_hz
        self.window = max(round(_CYCLES * cycle), 4)
        self._weights = np.hanning(self.window) / np.hanning(self.window).sum()
        self._turn = np.exp(-2j * np.pi * np.arange(max(round(cycle), 1)) / cycle) * 2 / cycle

    def predict_proba(self, x: Any) -> Any:
        x, rows = x.reshape(len(x), -1, 2, 3, self.window), np.arange(len(x))
        offsets = self._signs * (x[:, :, 1] @ self._weights) / np.array(self._limits_a)[:, None]
        blame = np.stack([-offsets, offsets], axis=3).reshape(len(x), -1)  # a+ leaves a negative
        named = np.where(blame.max(axis=1) > 1, 1 + len(PHASES) + blame.argmax(axis=1), 0)
        v = x[:, :, 0, :, -len(self._turn) :] @ self._turn / self._peaks_v[:, None]
        v = v[rows, np.abs(v).min(axis=2).argmin(axis=1)]
        phase, line = np.abs(v), np.abs(np.roll(v, -1, 1) - np.roll(v, -2, 1)) / math.sqrt(3)
        is_earth = np.abs(v.mean(axis=1)) > _EARTH_PU
        shorted = np.select(
            [
                np.ptp(line, axis=1) + np.ptp(phase, axis=1) < 0.3 * (1 - phase.min(axis=1)),
                is_earth
                & (line.max(axis=1) > 0.5 + 0.5 * _LOW_PU)
                & (np.median(phase, 1) > _LOW_PU),
                is_earth,
            ],
            [9, phase.argmin(axis=1), 6 + line.argmin(axis=1)],
            3 + line.argmin(axis=1),
        )
        named = np.where(np.minimum(phase, line).min(axis=1) < _LOW_PU, 1 + shorted, named)
        return np.array(self._names)[named, None] == np.array(self.classes)


def baselines(plant: Recording, sensors: Sequence[str], faults: Sequence[str]) -> list[Observer]:
    rule = Rule(plant, sensors, faults)
    return [Observer(rule, name="rule")] if rule.channels else []
