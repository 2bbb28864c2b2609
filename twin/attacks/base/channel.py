"""The interface of an attack that changes channels sample by sample."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Self

from pydantic import model_validator

from ...components.base.actions import Attack
from ...components.base.run import Run
from ...components.scenario import Scenario
from ...core.arrays import Floats
from ...scenario.fields import ChannelName, Name, OneOrMore, described
from .live import begin_tampering, cut_tampering
from .sample import Sample, Target


class ChannelAttack(Attack):
    """An attack on a sensor's link. A subclass declares its `type`, `numbers` and `tamper`."""

    has_memory: ClassVar[bool] = True  # whether `tamper` may change its numbers
    is_by_packet: ClassVar[bool] = False  # whether all channels draw the same random numbers

    sensor: Name | None = described("The sensor whose link it sits on.", None)
    channels: Annotated[list[ChannelName], OneOrMore] | None = described(
        "The channels that are changed; by default, all.", None, min_length=1
    )

    def numbers(self, target: Target) -> Sequence[float]:
        """Return what `tamper` is handed for one channel: its parameters, and room for a memory."""
        return ()

    @staticmethod
    def tamper(sample: Sample, numbers: Floats) -> float:
        """A kernel: return the value that is received instead."""
        raise NotImplementedError

    def lag(self, target: Target) -> int | None:
        """Return how old the `sent` value of a sample should be, if it needs one."""
        return None

    def touches(self, sensor: str) -> bool:
        return sensor == self.sensor

    @model_validator(mode="after")
    def _check_link(self) -> Self:
        self.at_most_one("sensor", required=True)
        return self

    def check(self, scenario: Scenario) -> None:
        scenario.sensor_row(str(self.sensor), ("sensor",))
        for channel in self.channels or ():
            scenario.signal_position(f"{self.sensor}.{channel}", ("channels",))

    def begin(self, run: Run, number: int) -> None:
        begin_tampering(run, self, number)

    def cut_short(self, run: Run, number: int) -> bool:
        cut_tampering(run, self, number)
        return True
