"""The shadow twin as a listener of a live run, where it has only the received samples."""

import math
from collections.abc import Iterator

import numpy as np

from ..core.arrays import Array
from ..core.signals import COLUMNS, VOLTAGE_CHANNELS
from ..hil.stream import Stream
from ..hil.subscribers import Finding
from ..solver.cycles import newest_cycle, samples_in_cycle
from .shadow import Shadow

_USUAL_RATE_HZ = 100.0
_NO_FLOW_PU, _APART_PU, _LOOKS_TO_AGREE = 0.01, 0.015, 5
_POWERS = [COLUMNS["p_w"], COLUMNS["q_var"]]
_POTENTIALS = [COLUMNS[channel] for channel in VOLTAGE_CHANNELS]


class ShadowListener:
    """Reports each change in the set of flagged signals."""

    def __init__(self, shadow: Shadow) -> None:
        self._blank, self.shadow = shadow, shadow.fork()
        controller = shadow.plans.scenario.controller
        self._rate_hz = controller.rate_hz if controller else _USUAL_RATE_HZ  # to see what it sees
        self._looks = self._votes = 0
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
            rate_hz, f_hz = plans.scenario.rate_of(sensor), plans.network.f_hz
            if len(newest := stream.newest(sensor.name, samples_in_cycle(rate_hz, f_hz))):
                samples[row] = newest_cycle(newest, rate_hz / f_hz)
        self._watch_connection(samples)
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

    def _watch_connection(self, samples: Array) -> None:
        """No sample tells a breaker's state, but the controller's two sensors show its own."""
        plans = self.shadow.plans
        if not (controller := plans.scenario.controller):
            return
        near, far = map(plans.scenario.sensor_row, (controller.sensor, controller.grid_sensor))
        sensors = [plans.scenario.sensors[row] for row in (near, far)]
        noise_pu = 4 * max(sensor.noise_pu for sensor in sensors)
        flow, gap = np.abs([samples[near], samples[near] - samples[far]]) / plans.full_scale[near]
        is_flowing = (flow[_POWERS] > _NO_FLOW_PU + noise_pu).any()
        # Waves that were sampled differently are not of one instant.
        timings = {plans.scenario.sampling_of(s, plans.network.f_hz) for s in sensors}
        is_alike = len(timings) == 1 and sensors[0].delay_s == sensors[1].delay_s
        is_apart = (gap[_POTENTIALS if is_alike else _POTENTIALS[3:]] > _APART_PU + noise_pu).any()
        is_apart |= self.shadow.is_suspect[plans.rows == far].any() and not is_flowing
        vote = int(is_flowing) - int(is_apart)
        self._votes = self._votes + vote if vote * self._votes > 0 else vote
        if abs(self._votes) == _LOOKS_TO_AGREE and (element := plans.spots[near].element):
            self.shadow.switch(
                **{element.kind: element.key}, state="closed" if vote > 0 else "open"
            )
