"""What an inverter or another device can be told while it runs."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, Self, get_args

from pydantic import ConfigDict, create_model, model_validator

from ..core.errors import ScenarioError
from .fields import LARGEST, NonNegative, Number, Positive, Section, Share, described
from .kinds import unknown_key
from .validation import validate

# Those that plug-ins add, each as a model with that one key.
PLUG_IN_SET_POINTS: dict[str, type[Section]] = {}


def add_set_points(names: Iterable[str], settings: type[Section]) -> None:
    """Let events and commands set these keys, within the bounds of any settings of their name."""
    for name in names:
        if name not in SetPoints.model_fields:
            field = settings.model_fields.get(name)
            declared: Any = {name: (field.annotation, field) if field else (Number, ...)}
            PLUG_IN_SET_POINTS[name] = create_model("SetPoint", __base__=Section, **declared)


class SetPoints(Section):
    """The keys that an inverter or a device can be told."""

    model_config = ConfigDict(extra="allow")

    p_w: Number | None = described(
        "Active power into the grid, or from a device into its DC bus.", None
    )
    q_var: Number | None = described("Reactive power into the grid, at the bus.", None)
    v_pu: Positive | None = described("Voltage at which q_var is delivered.", None, le=2)
    f_hz: Positive | None = described("Frequency at which p_w is delivered.", None, le=100)
    inertia_s: Positive | None = described("The VSG's inertia constant H.", None, ge=0.01)
    droop_pu: Positive | None = described("Frequency drop at rated power.", None, ge=1e-4, le=1)
    current_limit_pu: Positive | None = described(
        "A grid-forming inverter's limit on its current.", None, le=10
    )
    modulation_pu: NonNegative | None = described("Amplitude of the open-loop reference.", None)
    angle_deg: Number | None = described("Angle of its phase a, as a cosine, at t = 0.", None)
    ma_pu: Number | None = described("Leg a's reference, -1 to 1; it replaces the sinusoid.", None)
    mb_pu: Number | None = described("Leg b's reference.", None)
    mc_pu: Number | None = described("Leg c's reference.", None)
    automatic: Share | None = described("1 hands a device back to the energy management.", None)
    irradiance_w_m2: NonNegative | None = described("On a PV device.", None, le=2000)
    temperature_c: Number | None = described("Of a PV device's cells.", None, ge=-50, le=100)

    @model_validator(mode="before")
    @classmethod
    def _check_added_keys(cls, tree: Any) -> Any:
        for key in tree.keys() - cls.__pydantic_fields__.keys() if isinstance(tree, dict) else ():
            if key not in PLUG_IN_SET_POINTS:
                raise unknown_key(key, [*cls.model_fields, *PLUG_IN_SET_POINTS])
            checked = validate(PLUG_IN_SET_POINTS[key], {key: tree[key]})
            tree = tree | {key: float(getattr(checked, key))}
        return tree


_KEYS = tuple(SetPoints.model_fields)


def bounds_of(key: str) -> tuple[float, float]:
    """Return the least and the greatest value of a set-point, for kernels to check."""
    low, high = -LARGEST, LARGEST
    for rule in _rules(PLUG_IN_SET_POINTS.get(key, SetPoints).model_fields[key]):
        above, below = getattr(rule, "gt", -math.inf), getattr(rule, "lt", math.inf)
        low = max(low, getattr(rule, "ge", low), math.nextafter(above, math.inf))
        high = min(high, getattr(rule, "le", high), math.nextafter(below, -math.inf))
    return low, high


def _rules(declared: Any) -> Iterator[Any]:
    """Yield the constraints of a field, and those inside its type."""
    yield from getattr(declared, "metadata", ())
    for part in get_args(getattr(declared, "annotation", declared)):
        yield from _rules(part)


class SetPointChange(SetPoints):
    """One or more set-points, and no other key."""

    @property
    def changes(self) -> dict[str, float]:
        values = self.__dict__
        given = {key: values[key] for key in _KEYS if values[key] is not None}
        return given | (self.model_extra or {})

    @model_validator(mode="after")
    def _check_changes(self) -> Self:
        if not self.changes:
            raise ScenarioError((), f"needs one of {', '.join(_KEYS)}")
        return self
