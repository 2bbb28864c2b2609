"""Relays and fuses as a scenario describes them."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...core.arrays import Floats
from ...core.errors import ScenarioError
from ...scenario.fields import (
    AnyCase,
    AtElement,
    EmptyIfBlank,
    Name,
    NonNegative,
    Number,
    Positive,
    Reference,
    Section,
    described,
    one_of,
)
from ...scenario.units import refuse_repeated_names
from ..sensor.settings import WithSensors
from .curves import CURVES, CurveName

_LEAST_RATE_HZ = 600.0
_PICKUPS = ("pickup_a", "instantaneous_a", "earth_pickup_a")
_SPEED_RATIO_AT_S = 0.1


class RelayStage(Section):
    """A relay trips when a voltage, the frequency or its rate of change stays past a limit."""

    of: Annotated[Literal["v_pu", "df_hz", "rocof_hz_per_s"], AnyCase] = described(
        "The worst RMS voltage, the frequency above nominal, or its change over 0.1 s."
    )
    below: Number | None = described("The lower limit.", None)
    above: Number | None = described("The upper limit.", None)
    for_s: NonNegative = described("How long it must stay past the limit.")

    _check_limit = one_of("below", "above")

    @model_validator(mode="after")
    def _check_side(self) -> Self:
        normal = float(self.of == "v_pu")
        for key, sign in (("below", -1), ("above", 1)):
            if (limit := getattr(self, key)) is not None and sign * (limit - normal) <= 0:
                cause = f"is {limit:g}, which would trip at the nominal {self.of} of {normal:g}"
                raise ScenarioError((key,), cause)
        return self


class Reclosing(Section):
    """Makes a relay a recloser. After its last dead time, the next trip locks it out."""

    dead_s: list[Positive] = described(
        "How long it stays open after each trip.", min_length=1, max_length=20
    )
    reclaim_s: Positive = described("After this long closed, the sequence starts anew.", 10.0)
    fast_tms: Positive | None = described("The time multiplier of its first trips.", None)
    fast_trips: Annotated[int, Field(ge=1)] = described("How many trips use fast_tms.", 1)


class Relay(AtElement):
    """A protective relay. It opens the element named here, or else its sensor's."""

    name: Name = described("A name for its trips.")
    sensor: Name = described("The sensor whose received samples it acts on.")
    pickup_a: Positive | None = described("RMS phase current at which inverse time starts.", None)
    tms: Positive = described("Its time multiplier, or time dial.", 0.1)
    instantaneous_a: Positive | None = described("RMS phase current that trips at once.", None)
    earth_pickup_a: Positive | None = described("RMS residual current for inverse time.", None)
    earth_tms: Positive = described("Its time multiplier.", 0.1)
    curve: Annotated[CurveName, AnyCase] = described(
        "The inverse curve, of IEC 60255 or IEEE C37.112.", "standard"
    )
    timed_reset: bool = described("Whether an IEEE curve resets slowly, as a disc does.", False)
    direction: Annotated[Literal["both", "forward", "reverse"], AnyCase] = described(
        "Forward is the sensor's positive direction.", "both"
    )
    inrush_restraint_pu: Positive | None = described(
        "No overcurrent trip while the second harmonic is above this share, often 0.15.", None, lt=1
    )
    stages: Annotated[list[RelayStage], EmptyIfBlank] = described(
        "Voltage, frequency and RoCoF elements.", []
    )
    reclosing: Reclosing | None = described("Closes again after an overcurrent trip.", None)
    breaker_s: NonNegative = described("From the trip to the contacts' parting.", 0.0)

    @property
    def has_overcurrent(self) -> bool:
        return bool(self.given(*_PICKUPS))

    def multipliers(self, trips: int = 0) -> tuple[float, float]:
        """Return the phase and earth time multipliers after so many trips of a sequence."""
        if self.reclosing and self.reclosing.fast_tms and trips < self.reclosing.fast_trips:
            return self.reclosing.fast_tms, self.reclosing.fast_tms
        return self.tms, self.earth_tms

    @model_validator(mode="after")
    def _check_elements(self) -> Self:
        if not (self.has_overcurrent or self.stages):
            raise ScenarioError((), f"needs one of {', '.join(_PICKUPS)}, stages")
        if self.timed_reset and not CURVES[self.curve].reset_s:
            raise ScenarioError(("timed_reset",), f"needs an IEEE curve, not {self.curve}")
        if self.reclosing and self.stages:
            raise ScenarioError(("stages",), "cannot stand beside reclosing; use a second relay")
        if self.inrush_restraint_pu and not self.has_overcurrent:
            raise ScenarioError(("inrush_restraint_pu",), "needs an overcurrent element")
        return self


class Fuse(AtElement):
    """A fuse in each phase, at one end of an element."""

    name: Name = described("A name for its events.")
    bus: Reference | None = described("The end; by default the element's first.", None)
    rating_a: Positive = described("Its rated RMS current.")
    melting_pu: Positive = described("The least current that melts it, over its rating.", 2.0)
    speed_ratio: Number = described(
        "The current that melts it in 0.1 s, over that least one.", 7.0, ge=1.5, le=1000
    )

    _check_element = one_of(*AtElement.KINDS)

    @property
    def melting_a(self) -> float:
        return self.melting_pu * self.rating_a

    @property
    def thermal_s(self) -> float:
        return -_SPEED_RATIO_AT_S / math.log1p(-(self.speed_ratio**-2))

    def time_s(self, current_a: Floats) -> Floats:
        """Return how long a current takes to melt it from cold."""
        return -self.thermal_s * np.log1p(-((self.melting_a / current_a) ** 2))


class WithRelays(WithSensors):
    """A scenario's relays and fuses."""

    relays: Annotated[list[Relay], EmptyIfBlank] = described("Relays and reclosers.", [])
    fuses: Annotated[list[Fuse], EmptyIfBlank] = described("Fuses.", [])

    def check(self) -> None:
        super().check()
        devices: dict[str, list[Relay] | list[Fuse]] = {"relays": self.relays, "fuses": self.fuses}
        for key, listed in devices.items():
            refuse_repeated_names(key, listed, set())
            for row in range(len(listed)):
                if inverter := listed[row].inverter:
                    self.inverter_row(inverter, (key, row, "inverter"))
        for row, relay in enumerate(self.relays):
            wave = "ia_a" if relay.has_overcurrent else "va_v"
            self.check_input(f"{relay.sensor}.{wave}", _LEAST_RATE_HZ, ("relays", row, "sensor"))
            sensor = self.sensors[self.sensor_row(relay.sensor)]
            if not (relay.target or sensor.target or sensor.device):
                cause = f"needs an element to open, since sensor {sensor.name} is on none"
                raise ScenarioError(("relays", row), cause)
