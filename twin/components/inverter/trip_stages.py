"""The limits at which an inverter trips, as a scenario describes them."""

from typing import Annotated, Literal

from ...scenario.fields import AnyCase, NonNegative, Number, Section, described, one_of


class TripStage(Section):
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
