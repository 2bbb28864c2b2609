"""What an attack is told of a channel, and of each of its samples."""

from collections.abc import Sequence
from typing import NamedTuple

from ...components.base.assembly import Spot
from ...components.sensor.settings import WithSensors, phases_of, spots_of
from ...core.arrays import Array, Floats
from ...core.errors import InputError
from ...core.signals import COLUMNS
from ...network.network import Network
from ...simd.values import kernel


class Sample(NamedTuple):
    """One sample of one channel, as an attack's kernel sees it. It cannot see the future."""

    value: float  # as the link and any earlier attack left it
    number: int  # in the run
    age: int  # samples since the attack began
    key: int  # for `uniform` and `gaussian`, with `number` as their counter
    sent: float  # as the sensor sent it `lag` samples ago, if the attack has a `lag`
    received: Floats  # the channel so far, for `earlier`
    at: int


@kernel
def earlier(sample: Sample, back: int) -> float:
    """Return what was received `back` samples ago, or the run's first sample."""
    value: float = sample.received[sample.at - min(back, sample.number)]
    return value


class Target(NamedTuple):
    """The channel that an attack acts on."""

    name: str
    rate_hz: float
    f_hz: float  # the network's
    known_scale: float | None
    has_three_phases: bool = True  # its sensor

    @property
    def full_scale(self) -> float:
        if self.known_scale is None:
            raise InputError(f"a size in pu needs the full scale of {self.name}")
        return self.known_scale

    def whole_cycles_s(self, seconds: float) -> float:
        return max(round(seconds * self.f_hz), 1) / self.f_hz

    def size(self, outright: float | None, share: float | None) -> float:
        """Return a size that is given in the channel's unit, or as a share of full scale."""
        return outright or 0.0 if share is None else share * self.full_scale


def has_three_phases(
    scenario: WithSensors, network: Network, row: int, spots: Sequence[Spot] = ()
) -> bool:
    if not network.is_per_phase:
        return True
    return phases_of(scenario, network, (spots or spots_of(scenario, network))[row]) == "abc"


def targets_of(
    scenario: WithSensors, network: Network, row: int, full_scale: Array
) -> dict[int, Target]:
    """Describe a sensor's channels by column. `full_scale` is its own, by column too."""
    sensor = scenario.sensors[row]
    columns = {COLUMNS[name]: name for name in scenario.channels_of(sensor)}
    rate_hz, is_whole = scenario.rate_of(sensor), has_three_phases(scenario, network, row)
    return {
        c: Target(name, rate_hz, network.f_hz, float(full_scale[c]), is_whole)
        for c, name in columns.items()
    }
