"""How a sensor samples: its inner ticks, and the window and delay of its filter."""

import math
from typing import NamedTuple

from ...core.signals import PHASE_WAVES

_LEAST_TICKS_PER_CYCLE = 32
# Samples a cycle. Below the first, a mean over a whole sample would erase the fundamental. Below
# the second, products of filtered waves would alias.
LEAST_FOR_WAVES, LEAST_FOR_PRODUCTS = 3, 12


class Sampling(NamedTuple):
    """A slow sensor ticks between its samples, to follow the frequency and average its powers."""

    steps_per_sample: float
    ticks_per_sample: int
    is_filtered: bool
    wave_ticks: int  # that the waves are averaged over
    averages_levels: bool  # whether v_v, p_w, q_var and f_hz are means over its ticks
    wave_delay_s: float
    level_delay_s: float

    def delay_s(self, channel: str) -> float:
        """Return a channel's delay. That of the frequency leaves out its own mean over a cycle."""
        if channel == "f_hz" and not self.averages_levels:
            return self.wave_delay_s / self.wave_ticks
        return self.wave_delay_s if channel in PHASE_WAVES else self.level_delay_s

    @classmethod
    def of(
        cls, rate_hz: float, step_s: float, f_hz: float, is_instant: bool, is_inside: bool
    ) -> "Sampling":
        steps, per_cycle = 1 / (rate_hz * step_s), rate_hz / f_hz
        steps = round(steps) if abs(steps - round(steps)) < 1e-9 * steps else steps
        ticks = 1 if is_inside else min(math.ceil(_LEAST_TICKS_PER_CYCLE / per_cycle), int(steps))
        is_filtered = steps > 1 and not is_instant
        wave_ticks = ticks if is_filtered and per_cycle >= LEAST_FOR_WAVES else 1
        averages_levels = is_filtered and ticks > 1 and per_cycle < LEAST_FOR_PRODUCTS
        delay_s = 0.5 / rate_hz * is_filtered
        return cls(
            steps, ticks, is_filtered, wave_ticks, averages_levels, delay_s * wave_ticks / ticks,
            delay_s,
        )  # fmt: skip
