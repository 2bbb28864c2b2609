"""The recipe for any scenario: its inverters' open switches, seen as a live observer sees them."""

import math
from collections.abc import Iterator, Mapping
from typing import Annotated

from pydantic import Field

from ..diagnosis.classes import HEALTHY, parse_class
from ..diagnosis.spec import Spec
from ..twin.errors import InputError
from ..twin.recording.recording import Recording
from ..twin.scenario.events import SWITCHES
from ..twin.scenario.fields import OneOrMore, Positive, Section
from .recipe import Recipe, Rng, Row, Tree


class General(Recipe):
    class Settings(Section):
        sensors: Annotated[list[str], OneOrMore] | None = None
        window_s: Positive = Field(0.04, le=10)

    def describe(self) -> Spec:
        scenario = self.plant.scenario
        if not scenario.inverters:
            raise InputError("the scenario has no inverter")
        classes = [f"{unit.name} {switch}" for unit in scenario.inverters for switch in SWITCHES]
        sensors = self.settings.sensors or self.plant.sensors
        phases = ("va_v", "vb_v", "vc_v", "ia_a", "ib_a", "ic_a")
        signals = [f"{s}.{c}" for s in sensors for c in phases if f"{s}.{c}" in self.plant.signals]
        rate_hz = scenario.rate_of(scenario.sensors[scenario.sensor_row(sensors[0])])
        window = math.ceil(self.settings.window_s * rate_hz)
        return self.window_spec([HEALTHY, *classes], signals, window)

    def shares(self) -> Mapping[str, int]:
        return {HEALTHY: 4}

    def draw_case(self, label: str, tree: Tree, rng: Rng) -> Row:
        fault, window_s = parse_class(label), self.settings.window_s
        onset_s = window_s + rng.uniform(0, 0.02)
        event = {"at_s": onset_s, "inverter": fault.place, "switches": list(fault.switches)}
        events = [] if label == HEALTHY else [{"type": "open_switch", **event}]
        tree |= {"events": events, "attacks": [], "duration_s": window_s + 0.2}
        return {"onset_s": onset_s}

    def cut(self, recording: Recording, case: Row, rng: Rng) -> Iterator[Row]:
        for low_s, high_s in ((0.02, 0.05), (0.05, 0.17)):
            end_s = case["onset_s"] + rng.uniform(low_s, high_s)
            yield self.window(recording, end_s, case["onset_s"])


RECIPE = General
