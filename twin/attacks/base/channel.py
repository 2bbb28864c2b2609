"""The interfaces of attacks that change a sensor's samples one by one."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, ClassVar, Self

from pydantic import model_validator

from ...components.base.actions import Attack
from ...components.base.run import Run
from ...components.scenario import Scenario
from ...core.arrays import Floats
from ...core.errors import InputError, ScenarioError, suggest
from ...scenario.fields import ChannelName, Name, OneOrMore, described
from .live import begin_tampering, cut_tampering
from .rows import Hold
from .sample import Sample, Target


class SensorAttack(Attack):
    """An attack on a sensor's link that needs nothing but the samples on it."""

    has_memory: ClassVar[bool] = True  # whether it may change its numbers

    sensor: Name | None = described("The sensor whose link it sits on.", None)

    def holds(self, targets: Mapping[int, Target]) -> Iterator[Hold]:
        """Yield what it needs, given each of the sensor's channels under its column."""
        raise NotImplementedError

    def touches(self, sensor: str) -> bool:
        return sensor == self.sensor

    def _check_recorded(self, key: str) -> None:
        """Refuse a replay, whose length is under this key, of what came before the run."""
        if not self.after and self.look_back_s > self.at_s + 1e-9:
            cause = f"is {self.look_back_s:g}, but only {self.at_s:g} s are recorded by at_s"
            raise ScenarioError((key,), cause)

    @model_validator(mode="after")
    def _check_link(self) -> Self:
        self.at_most_one("sensor", required=True)
        return self

    def begin(self, run: Run, number: int) -> None:
        begin_tampering(run, self, number)

    def cut_short(self, run: Run, number: int) -> bool:
        cut_tampering(run, self, number)
        return True


class ChannelAttack(SensorAttack):
    """An attack on a sensor's link. A subclass declares its `type`, `numbers` and `tamper`."""

    is_by_packet: ClassVar[bool] = False  # whether all channels draw the same random numbers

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

    def holds(self, targets: Mapping[int, Target]) -> Iterator[Hold]:
        columns = {target.name: column for column, target in targets.items()}
        for name in dict.fromkeys(self.channels or columns):
            if name not in columns:
                raise InputError(f"there is no channel {name!r}{suggest(name, columns)}")
            target, stream = targets[columns[name]], "" if self.is_by_packet else name
            yield Hold(columns[name], stream, list(self.numbers(target)), self.lag(target))

    def check(self, scenario: Scenario) -> None:
        scenario.sensor_row(str(self.sensor), ("sensor",))
        for channel in self.channels or ():
            scenario.signal_position(f"{self.sensor}.{channel}", ("channels",))
