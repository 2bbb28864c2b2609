"""An attack of your own, with a memory: it hides sudden changes behind a running average.

Try it with `gridtwin test smoothing.yaml --code smoothing.py`.
"""

import math
from typing import Literal

import gridtwin.plugins as gt

SHARE, AVERAGE = range(2)


@gt.register_attack
class Smoothing(gt.ChannelAttack):
    """Delivers the signal through a first-order lag, which starts from its first sample."""

    type: Literal["smoothing"]
    time_s: gt.Positive = gt.described("The time constant of the lag.")

    def numbers(self, target):
        return [-math.expm1(-1 / (self.time_s * target.rate_hz)), 0.0]

    @staticmethod
    def tamper(sample, numbers):
        share = numbers[SHARE] if sample.age else 1.0
        numbers[AVERAGE] += share * (sample.value - numbers[AVERAGE])
        return numbers[AVERAGE]
