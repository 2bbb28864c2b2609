"""A supercapacitor."""

from typing import Literal

from ....scenario.fields import Positive, described
from ...base.component import register_component
from .device import Store


@register_component
class Supercapacitor(Store):
    """A supercapacitor, whose level is its voltage. It covers what slower stores leave."""

    tier, restoring_s, is_fast = 4, 10.0, True

    type: Literal["supercapacitor"]
    split_s: Positive = described(
        "Time constant of its share; faster changes reach it anyway.", 0.01
    )
