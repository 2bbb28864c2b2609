"""A profile as a scenario describes it."""

from typing import Annotated, Literal

from ...scenario.fields import (
    AtConsumer,
    EmptyIfBlank,
    Name,
    NonNegative,
    Positive,
    described,
    one_of,
)
from ...scenario.schema import BaseScenario


class Profile(AtConsumer):
    """A load's or sgen's active power, or a PV device's irradiance, from a table in a file."""

    device: Name | None = described("A PV device, instead of an element.", None)
    file: str = described("The file, beside the scenario.")
    table: str | None = described("Its sheet, group or variables, if it has several.", None)
    column: str | None = described("The column's heading; needed if there are several.", None)
    encoding: str = described("The file's encoding, such as cp1252.", "utf-8")
    interval_s: Positive | None = described("Time between rows, if the file has no times.", None)
    start_s: NonNegative = described("Where in the file the run starts, from its first row.", 0.0)
    speed: Positive = described("Seconds of the file for each second of the run.", 1.0)
    unit: Literal["W", "kW", "MW"] | None = described(
        "Needed for a power whose heading has none.", None
    )
    scale: NonNegative = described("A factor on the values.", 1.0)

    _check_subject = one_of("device", *AtConsumer.KINDS)


class WithProfiles(BaseScenario):
    """A scenario's profiles."""

    profiles: Annotated[list[Profile], EmptyIfBlank] = described("Time series from files.", [])

    def check(self) -> None:
        super().check()
        for row, profile in enumerate(self.profiles):
            if profile.device:
                self.check_set_point(profile.device, "irradiance_w_m2", ("profiles", row, "device"))
