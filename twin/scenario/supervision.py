"""Who is in charge: the central controller, relays, and generators' and inverters' own settings."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from .fields import (
    AnyCase,
    AtConsumer,
    AtElement,
    LinkSettings,
    Name,
    NonNegative,
    Number,
    Positive,
    Reference,
    Section,
    described,
    one_of,
)


class Stage(Section):
    """An inverter trips when a quantity stays past a limit."""

    of: Annotated[Literal["v_pu", "df_hz", "dc_pu"], AnyCase] = described(
        "The worst phase's voltage, measured frequency above nominal, or DC voltage."
    )
    below: Number | None = described("The lower limit.", None)
    above: Number | None = described("The upper limit.", None)
    for_s: NonNegative = described("How long it rides through.")

    _check_limit = one_of("below", "above")


DEFAULT_STAGES = [
    {"of": "v_pu", "below": 0.45, "for_s": 0.16},
    {"of": "v_pu", "below": 0.7, "for_s": 10},
    {"of": "v_pu", "above": 1.1, "for_s": 2},
    {"of": "v_pu", "above": 1.2, "for_s": 0.16},
    {"of": "df_hz", "below": -3.5, "for_s": 0.16},
    {"of": "df_hz", "above": 2, "for_s": 0.16},
    {"of": "dc_pu", "below": 0.6, "for_s": 0.1},
    {"of": "dc_pu", "above": 1.25, "for_s": 0.01},
]


class Relay(AtElement):
    """An overcurrent relay. It opens the element named here, or else its sensor's."""

    name: Name = described("A name for its trips.")
    sensor: Name = described("The sensor whose received samples it acts on.")
    pickup_a: Positive | None = described("RMS phase current at which inverse time starts.", None)
    tms: Positive = described("Its time multiplier.", 0.1)
    instantaneous_a: Positive | None = described("RMS phase current that trips at once.", None)
    earth_pickup_a: Positive | None = described("RMS residual current for inverse time.", None)
    earth_tms: Positive = described("Its time multiplier.", 0.1)
    curve: Annotated[Literal["standard", "very", "extremely", "long"], AnyCase] = described(
        "The IEC 60255 inverse curve.", "standard"
    )
    direction: Annotated[Literal["both", "forward", "reverse"], AnyCase] = described(
        "Forward is the sensor's positive direction.", "both"
    )
    breaker_s: NonNegative = described("From the trip to the contacts' parting.", 0.0)

    @model_validator(mode="after")
    def _check_elements(self) -> Self:
        if not self.given("pickup_a", "instantaneous_a", "earth_pickup_a"):
            self.at_most_one("pickup_a", "instantaneous_a", "earth_pickup_a", required=True)
        return self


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


class Generator(Section):
    """Settings of a pandapower `gen`."""

    gen: Reference | None = described("The generator; by default, every one.", None)
    inertia_s: Positive = described("Inertia constant H.", 4.0, ge=0.1)
    droop_pu: Positive = described("The governor's frequency drop at rated power.", 0.04, ge=0.005)
    governor_s: Positive = described("Time constant of governor and prime mover.", 0.3, ge=0.01)
    damping_pu: NonNegative = described(
        "Damper power for each pu of slip against its bus.", 40.0, le=500
    )
    avr_gain: NonNegative = described(
        "EMF for each pu of voltage error; 0 holds the EMF.", 20.0, le=200
    )


class Boundary(AtElement):
    """Where the time domain ends. pandapower solves the network beyond the element named here."""

    bus: Reference = described("The element's bus on the inside.")
    interval_s: Positive = described("Time between power flows.", 0.1, ge=0.02)

    _check_element = one_of("line", "trafo", "switch", "impedance")


class Profile(AtConsumer):
    """A load's or sgen's active power, or a PV device's irradiance, from a CSV file."""

    device: Name | None = described("A PV device, instead of an element.", None)
    file: str = described("The file, beside the scenario.")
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
