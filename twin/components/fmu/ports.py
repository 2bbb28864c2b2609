"""A scenario's names for an FMU's variables, checked against its description."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.errors import Place, ScenarioError, suggest
from ...io.units import in_si
from .description import Variable
from .package import Package
from .settings import Fmu

_SINGLE = "Float32"
_WIRED_TYPES = ("Real", "Float64", _SINGLE)
_INTEGERS = [f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)]
_NUMBER_TYPES = {name: name.lower() for name in ("Float32", "Float64", *_INTEGERS)}
_NUMBER_TYPES |= {"Real": "float64", "Integer": "int32"}


class Wire(NamedTuple):
    """One number that passes at each exchange."""

    variable: str
    name: str  # of the signal or set-point
    offset: int  # in bytes, in the instance's values
    is_single: bool
    scale: float


class Transfer(NamedTuple):
    """The variables that one call sets or gets, whose values lie side by side."""

    type: str
    references: list[int]
    offset: int
    size: int


class Ports(NamedTuple):
    """All that passes between a run and one FMU."""

    inputs: list[Wire]
    outputs: list[Wire]
    transfers: list[Transfer]  # doubles and singles in, then out
    settings: list[tuple[str, Variable, Array]]


def ports_of(fmu: Fmu, package: Package) -> Ports:
    """Raise a `ScenarioError`, placed within the FMU's entry, if a name does not fit."""
    transfers: list[Transfer] = []
    inputs, outputs = (_wires(fmu, package, key, transfers) for key in ("inputs", "outputs"))
    settings = []
    for name, value in fmu.parameters.items():
        place = "parameters", name
        variable = _variable(package, place, ("parameter", "input"), np.size(value))
        settings.append((name, variable, _typed(package, variable, np.ravel(value), place)))
    return Ports(inputs, outputs, transfers, settings)


def _variable(package: Package, place: Place, causalities: tuple[str, ...], size: int) -> Variable:
    name, variables = str(place[-1]), package.description.variables
    known = [key for key, x in variables.items() if x.causality in causalities]
    if name not in known:
        raise ScenarioError(
            place, f"{package.name} has no {causalities[0]} {name!r}{suggest(name, known)}"
        )
    if size != (needed := variables[name].size):
        raise ScenarioError(place, f"has {needed} element{'s' * (needed != 1)}, not {size}")
    return variables[name]


def _wires(fmu: Fmu, package: Package, key: str, transfers: list[Transfer]) -> list[Wire]:
    """Return the wires of one direction, and add its two transfers."""
    named: dict[str, list[str]] = getattr(fmu, key)
    variables = {x: _variable(package, (key, x), (key[:-1],), len(named[x])) for x in named}
    for name, variable in variables.items():
        if variable.type not in _WIRED_TYPES:
            cause = f"is of type {variable.type}; signals and set-points need a floating-point one"
            raise ScenarioError((key, name), cause)
    wires = []
    for is_single in (False, True):
        own = {x: v for x, v in variables.items() if (v.type == _SINGLE) == is_single}
        start, count = 8 * sum(transfer.size for transfer in transfers), 0
        for name, variable in own.items():
            scale = fmu.scales.get(name) or (in_si(variable.unit) or ("", 1.0))[1]
            for signal in named[name]:
                offset = start + count * (4 if is_single else 8)
                wires.append(Wire(name, signal, offset, is_single, scale))
                count += 1
        kind = next((variable.type for variable in own.values()), "")
        transfers.append(Transfer(kind, [x.reference for x in own.values()], start, count))
    return wires


def _typed(package: Package, variable: Variable, values: Array, place: Place) -> Array:
    if variable.type == "Boolean":
        if not np.isin(values, (0, 1)).all():
            raise ScenarioError(place, "should be true or false")
        return values.astype("int32" if package.description.version == 2 else "bool")
    if (kind := _NUMBER_TYPES.get(variable.type)) is None:
        raise ScenarioError(place, f"is of type {variable.type}; only numbers can be set")
    if "int" in kind:
        bounds = np.iinfo(kind)
        if (values % 1).any() or not bounds.min <= values.min() <= values.max() <= bounds.max:
            raise ScenarioError(place, f"should be a whole number that fits an {variable.type}")
    return values.astype(kind)
