"""Field types and base classes shared by all parts of a scenario."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    model_validator,
)

from ..core.errors import ScenarioError, suggest
from ..core.signals import COLUMNS

LARGEST = 1e15


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"needs a number, not {str(value).lower()}")
    return value


def _not_huge(value: float) -> float:
    # As a bound on the type, this would override a field's own, tighter bound.
    if abs(value) > LARGEST:
        raise ValueError(f"is {value:g}; numbers are limited to {LARGEST:g} in size")
    return value


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return value


def folded(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _as_name(value: Any) -> Any:
    return str(value) if type(value) is int else value


AnyCase = BeforeValidator(folded)
OneOrMore = BeforeValidator(_as_list)
IsNumber = BeforeValidator(_not_boolean)
Number = Annotated[float, IsNumber, AfterValidator(_not_huge)]
Positive = Annotated[float, Field(gt=0), IsNumber, AfterValidator(_not_huge)]
NonNegative = Annotated[float, Field(ge=0), IsNumber, AfterValidator(_not_huge)]
Share = Annotated[float, Field(ge=0, le=1), IsNumber]
Name = Annotated[str, Field(pattern=r"^\w[\w -]*$", max_length=64), BeforeValidator(_as_name)]
Reference = StrictInt | str  # a pandapower index or name


def _known_channel(name: str) -> str:
    if name not in COLUMNS:
        raise ValueError(f"{name!r} is an unknown channel{suggest(name, COLUMNS)}")
    return name


ChannelName = Annotated[str, AnyCase, AfterValidator(_known_channel)]
EmptyIfBlank = BeforeValidator(lambda value: [] if value is None else value)


def described(text: str, default: Any = ..., **bounds: Any) -> Any:
    """Declare a setting, with the text that editors and the reference page show."""
    if isinstance(default, list | dict) and not default:  # pydantic would deep-copy it each time
        return Field(default_factory=type(default), description=text, **bounds)
    return Field(default, description=text, **bounds)


def phase_letters(allowed: str) -> AfterValidator:
    """Check a set of phases such as `bcg`."""

    def check(text: str) -> str:
        letters = text.strip().lower().replace("-", "")
        if not set(letters) & set("abc") or sorted(letters) != sorted(set(letters) & set(allowed)):
            raise ValueError(f"is {text!r}; write each of its phases once, from {allowed!r}")
        return letters

    return AfterValidator(check)


class Section(BaseModel):
    """A mapping in a scenario. Unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    def given(self, *keys: str) -> list[str]:
        fields = self.__dict__
        return [key for key in keys if fields[key] is not None]

    def at_most_one(self, *keys: str, required: bool = False) -> None:
        given = self.given(*keys)
        if len(given) > 1:
            raise ScenarioError((given[1],), f"cannot stand beside {given[0]}; give one of them")
        if required and not given:
            raise ScenarioError((), f"needs one of {', '.join(keys)}")


def one_of(*keys: str) -> Any:
    """Declare, in a section's body, that exactly one of these keys is given."""

    def check(section: Section) -> Section:
        section.at_most_one(*keys, required=True)
        return section

    return model_validator(mode="after")(check)


class Timed(Section):
    """Something that starts at a time, and may end."""

    at_s: NonNegative = described("When it starts.", 0.0)
    until_s: Positive | None = described("When it ends; by default it stays.", None)
    for_s: Positive | None = described("How long it lasts, instead of until_s.", None)

    @property
    def end_s(self) -> float | None:
        """When it ends, if it does."""
        return self.until_s if self.for_s is None else self.at_s + self.for_s

    def refuse_end(self) -> None:
        if self.end_s is not None:
            raise ScenarioError((), "cannot end; leave out until_s and for_s")

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        self.at_most_one("until_s", "for_s")
        if self.until_s is not None and self.until_s <= self.at_s:
            raise ScenarioError(
                ("until_s",), f"is {self.until_s:g}, not after at_s ({self.at_s:g})"
            )
        return self


class LinkSettings(Section):
    """The faults of a link that carries packets."""

    delay_s: NonNegative = described("The link's latency, rounded up to whole packets.", 0.0, le=60)
    jitter_s: NonNegative = described(
        "A further delay of each packet, uniform up to this.", 0.0, le=5
    )
    loss_pu: Share = described("The share of packets that is lost.", 0.0)


class AtConsumer(Section):
    """Names at most one element that draws or feeds a set power."""

    KINDS: ClassVar[tuple[str, ...]] = (
        "load", "sgen", "storage", "asymmetric_load", "asymmetric_sgen", "motor", "shunt", "ward",
    )  # fmt: skip

    load: Reference | None = described("A load's index or name.", None)
    sgen: Reference | None = described("A static generator's index or name.", None)
    storage: Reference | None = described("A storage unit's index or name.", None)
    asymmetric_load: Reference | None = described("An asymmetric load's index or name.", None)
    asymmetric_sgen: Reference | None = described("An asymmetric sgen's index or name.", None)
    motor: Reference | None = described("A motor's index or name.", None)
    shunt: Reference | None = described("A shunt's index or name.", None)
    ward: Reference | None = described("A ward's index or name.", None)

    @property
    def target(self) -> tuple[str, int | str] | None:
        """The kind of element that is named, and its index or name."""
        fields = self.__dict__
        return next(((k, fields[k]) for k in self.KINDS if fields[k] is not None), None)

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        self.at_most_one(*self.KINDS)
        return self


class AtElement(AtConsumer):
    """Names at most one element that carries current."""

    KINDS = (
        "line", "trafo", "trafo3w", "switch", "impedance", "ext_grid", "gen", "inverter",
        *AtConsumer.KINDS,
    )  # fmt: skip

    line: Reference | None = described("A line's index or name.", None)
    trafo: Reference | None = described("A two-winding transformer's index or name.", None)
    trafo3w: Reference | None = described("A three-winding transformer's index or name.", None)
    switch: Reference | None = described("A pandapower switch's index or name.", None)
    impedance: Reference | None = described("An impedance's index or name.", None)
    ext_grid: Reference | None = described("An external grid's index or name.", None)
    gen: Reference | None = described("A generator's index or name.", None)
    inverter: Name | None = described("An inverter's name.", None)
