"""What a scenario says about generators, and what is assumed where it says nothing."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np

from ...core.arrays import Array
from ...core.errors import Place, ScenarioError
from ...network.network import Network
from ...network.rows import Element
from ...scenario.fields import EmptyIfBlank, NonNegative, Positive, Reference, Section, described
from ...scenario.schema import BaseScenario
from ..base.assembly import Drawn


class Generator(Section):
    """Settings of a pandapower `gen`, in pu of its rating. The network gives `xdss_pu`."""

    gen: Reference | None = described("The generator; by default, every one.", None)

    inertia_s: Positive = described("Inertia constant H.", 4.0, ge=0.1)
    droop_pu: Positive = described("The governor's frequency drop at rated power.", 0.04, ge=0.005)
    governor_s: Positive = described("Time constant of governor and prime mover.", 0.3, ge=0.01)
    delay_s: NonNegative = described("The engine's dead time.", 0.02, le=0.5)
    isochronous: bool = described("Return to the nominal frequency, unlike a droop.", False)
    reset_s: Positive | None = described("Integral time of an isochronous governor.", None, ge=0.02)

    avr_gain: NonNegative = described(
        "Field voltage for each pu of voltage error; 0 holds the field voltage.", 20.0, le=200
    )
    avr_reset_s: Positive | None = described(
        "The voltage regulator's integral time.", None, ge=0.02
    )
    q_droop_pu: NonNegative = described("Voltage drop at 1 pu of reactive power.", 0.02, le=0.2)
    exciter_s: Positive = described("The exciter's time constant.", 0.05, ge=0.005)
    ceiling_pu: Positive | None = described(
        "The highest field voltage, over that which gives rated voltage at no load.", None, le=50
    )

    xd_pu: Positive | None = described("Synchronous reactance of the d axis.", None, le=10)
    xq_pu: Positive | None = described("Synchronous reactance of the q axis.", None, le=10)
    xd_transient_pu: Positive | None = described("Transient reactance of the d axis.", None)
    xq_transient_pu: Positive | None = described("Transient reactance of the q axis.", None)
    xq_subtransient_pu: Positive | None = described("Subtransient reactance of the q axis.", None)
    leakage_pu: Positive | None = described("The stator's leakage reactance.", None)
    td0_transient_s: Positive | None = described("Open-circuit time constant T'd0.", None)
    td0_subtransient_s: Positive = described("Open-circuit time constant T''d0.", 0.03)
    tq0_transient_s: Positive = described("Open-circuit time constant T'q0.", 1.0)
    tq0_subtransient_s: Positive | None = described("Open-circuit time constant T''q0.", None)
    damping_pu: NonNegative = described(
        "Damper power for each pu of slip against its bus. It sets T''q0, unless that is given.",
        40.0,
        le=500,
    )

    def element_in(self, network: Network, place: Place = ()) -> Element | None:
        return None if self.gen is None else network.find("gen", self.gen, (*place, "gen")).element


class WithGenerators(BaseScenario):
    """A scenario's settings of generators."""

    generators: Annotated[list[Generator], EmptyIfBlank] = described("Settings of gens.", [])


_DEFAULTS = {key: field.default for key, field in Generator.model_fields.items() if key != "gen"}
# What the run's notes name, a note for each part. None stands for the setting's fixed default.
_ASSUMED: tuple[dict[str, str | None], ...] = (
    {
        "xd_pu": "2 (less if it starts under-excited)",
        "xq_pu": "0.6 xd",
        "xd_transient_pu": "1.5 x''d",
        "xq_transient_pu": "xq",
        "xq_subtransient_pu": "x''d",
        "leakage_pu": "0.6 x''",
        "td0_transient_s": "from its rating",
        "td0_subtransient_s": None,
        "tq0_subtransient_s": "from damping_pu",
    },
    {"avr_gain": None, "q_droop_pu": None, "exciter_s": None, "ceiling_pu": "3 xd"},
    {"inertia_s": None, "droop_pu": None, "governor_s": None, "delay_s": None},
)


class Datasheet:
    """Each generator's settings, over (lane, generator). Later entries override earlier ones."""

    def __init__(self, instances: Sequence[Drawn], elements: Sequence[Element]) -> None:
        self._elements, shape = elements, (len(instances), len(elements))
        self._given = {key: np.full(shape, np.nan) for key in _DEFAULTS}
        self._entries = {key: np.full(shape, -1) for key in _DEFAULTS}
        for lane, instance in enumerate(instances):
            for k, entry in enumerate(instance.scenario.generators):
                named = entry.element_in(instance.network)
                rows = [row for row, element in enumerate(elements) if named in (None, element)]
                for key in entry.model_fields_set - {"gen"}:
                    self._given[key][lane, rows] = getattr(entry, key)
                    self._entries[key][lane, rows] = k

    def get(self, key: str, derived: Array | float | None = None) -> Array:
        """Return a setting. Where it is not given, it is `derived`, or else its fixed default."""
        given = self._given[key]
        return np.where(np.isnan(given), _DEFAULTS[key] if derived is None else derived, given)

    def require(self, holds: Array, keys: Sequence[str], rule: str, *values: Array) -> None:
        """Refuse a generator that breaks a rule, at the first of these keys that it was given."""
        for key in () if holds.all() else keys:
            for lane, row in np.argwhere(~holds & (self._entries[key] >= 0))[:1]:
                cause = rule.format(*(f"{value[lane, row]:.4g}" for value in values))
                place = "generators", int(self._entries[key][lane, row]), key
                raise ScenarioError(place, f"gen {self._elements[row].key} {cause}")

    def assumptions(self) -> Iterator[tuple[str, Element]]:
        for part in _ASSUMED:
            texts = [f"{key} = {text or format(_DEFAULTS[key], 'g')}" for key, text in part.items()]
            lacking = np.isnan([self._given[key][0] for key in part]).T.tolist()
            for element, flags in zip(self._elements, lacking, strict=True):
                if assumed := [text for text, flag in zip(texts, flags, strict=True) if flag]:
                    yield ", ".join(assumed), element
