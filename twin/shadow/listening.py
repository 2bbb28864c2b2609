"""The shadow twin as a listener of a live run, where it has only the received samples."""

import math
from collections.abc import Iterator

import numpy as np

from ..hil.audience import Finding
from ..hil.stream import Stream
from .shadow import Shadow

_USUAL_RATE_HZ = 100.0


class ShadowListener:
    """Reports each change in the set of flagged signals."""

    def __init__(self, shadow: Shadow) -> None:
        self._blank, self.shadow = shadow, shadow.fork()
        controller = shadow.plans.scenario.controller
        self._rate_hz = controller.rate_hz if controller else _USUAL_RATE_HZ  # to see what it sees
        self._looks = 0
        self._flagged: list[str] = []

    @property
    def due_s(self) -> float:
        return self._looks / self._rate_hz

    def restart(self, time_s: float) -> None:
        self.shadow, self._looks = self._blank.fork(), math.ceil(time_s * self._rate_hz)

    def look(self, stream: Stream) -> Iterator[Finding]:
        shadow, plans = self.shadow, self.shadow.plans
        samples = np.full(plans.full_scale.shape, np.nan)
        for row, sensor in enumerate(plans.scenario.sensors):
            if len(newest := stream.newest(sensor.name, 1)):
                samples[row] = newest[0]
        shadow.look(self.due_s, samples[plans.rows, plans.columns])
        self._looks += 1
        flagged = [shadow.signals[k] for k in np.flatnonzero(shadow.is_flagged)]
        if flagged != self._flagged:
            self._flagged = flagged
            text = f"distrusts {', '.join(flagged)}" if flagged else "trusts every signal again"
            yield {
                "kind": "shadow",
                "t_s": shadow.time_s,
                "text": f"The shadow twin {text}",
                "sensors": shadow.flagged,
                "values": {signal: shadow.read(signal) for signal in flagged},
            }
