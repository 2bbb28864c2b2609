"""An FMU as a scenario describes it."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from ...core.errors import ScenarioError, suggest
from ...scenario.fields import EmptyIfBlank, Number, Positive, Section, described
from ..sensor.settings import WithSensors

# An array variable takes a list, with one name for each of its elements.
_Names = Annotated[
    list[str],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1),
]
_Values = StrictBool | Number | list[StrictBool | Number]


class Fmu(Section):
    """An FMI 2 or 3 co-simulation FMU that reads signals and gives set-points."""

    file: str = described("The .fmu file, beside the scenario. `--code` must name it too.")
    interval_s: Positive | None = described(
        "Its communication step; by default the FMU's own, or else the solver's step.", None
    )
    inputs: dict[str, _Names] = described(
        "The signal that each input receives, as `v: raw.v_v`.", {}
    )
    outputs: dict[str, _Names] = described(
        "The set-point that each output gives, as `q: pv.q_var`.", min_length=1
    )
    parameters: dict[str, _Values] = described(
        "Values for its parameters, and for inputs that receive no signal.", {}
    )
    scales: dict[str, Number] = described(
        "What 1 of an input or output is worth in SI units; by default its unit's prefix, or 1.", {}
    )

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        wired = [*self.inputs, *self.outputs]
        for name, scale in self.scales.items():
            if name not in wired:
                cause = f"is not among its inputs and outputs{suggest(name, wired)}"
                raise ScenarioError(("scales", name), cause)
            if abs(scale) < 1e-15:
                raise ScenarioError(("scales", name), "cannot be zero")
        for name in self.parameters.keys() & self.inputs.keys():
            raise ScenarioError(("parameters", name), "also stands under inputs; give one of them")
        return self

    def wires(self, key: str) -> Iterator[tuple[str, str]]:
        """Yield each variable of `inputs` or `outputs` with each of its signals or set-points."""
        names: dict[str, Any] = getattr(self, key)
        return ((variable, name) for variable in names for name in names[variable])


class WithFmus(WithSensors):
    """A scenario's FMUs."""

    fmus: Annotated[list[Fmu], EmptyIfBlank] = described("Controllers that are FMUs.", [])

    def check(self) -> None:
        super().check()
        given = set()
        for row, fmu in enumerate(self.fmus):
            for variable, signal in fmu.wires("inputs"):
                self.signal_position(signal, ("fmus", row, "inputs", variable))
            for variable, name in fmu.wires("outputs"):
                (owner, _, key), place = name.partition("."), ("fmus", row, "outputs", variable)
                self.check_set_point(owner, key, place)
                if name in given:
                    raise ScenarioError(place, f"{name} is given by another output already")
                given.add(name)
