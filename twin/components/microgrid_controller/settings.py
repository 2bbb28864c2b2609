"""The microgrid controller as a scenario describes it."""

import math

from ...core.signals import ON_STEP
from ...scenario.fields import (
    AtConsumer,
    LinkSettings,
    Name,
    NonNegative,
    Number,
    Positive,
    described,
    one_of,
)
from ..sensor.settings import WithSensors

_LEAST_RATE_HZ = 20.0


class Sheddable(AtConsumer):
    """A load that the controller may switch off."""

    _check_load = one_of(*AtConsumer.KINDS)


class Controller(LinkSettings):
    """The central controller of every grid-forming inverter and the connection's breaker."""

    sensor: Name = described(
        "A sensor on the connecting switch, line or trafo, at the microgrid's bus."
    )
    grid_sensor: Name = described("A sensor on the grid's side.")
    rate_hz: Positive = described("Commands a second.", 100.0, ge=20, le=1000)
    delay_s: NonNegative = described(
        "Delay of its commands, rounded up to whole periods.", 0.01, le=5
    )
    p_w: Number | None = described(
        "Export to hold while connected; by default, none is held.", None
    )
    q_var: Number | None = described("Reactive export to hold while connected.", None)
    shed: list[Sheddable] = described("Loads to shed in an overloaded island, in order.", [])

    def timing(self, step_s: float) -> tuple[int, int, int]:
        """Return its period in steps, and its commands' delay and jitter in periods."""
        period = max(round(1 / (self.rate_hz * step_s)), 1)
        delay = math.ceil(self.delay_s / (period * step_s) - ON_STEP)
        return period, delay, math.ceil(self.jitter_s * self.rate_hz - ON_STEP)


class WithController(WithSensors):
    """A scenario's microgrid controller."""

    controller: Controller | None = described("The central controller.", None)

    def check(self) -> None:
        super().check()
        if own := self.controller:
            self.check_input(f"{own.sensor}.ia_a", _LEAST_RATE_HZ, ("controller", "sensor"))
            self.check_input(
                f"{own.grid_sensor}.va_v", _LEAST_RATE_HZ, ("controller", "grid_sensor")
            )
