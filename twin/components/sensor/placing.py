"""Which node and currents each sensor measures, and its full scale."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.signals import COLUMNS
from ...network.circuit import Circuit
from ...network.consumers import FEEDING
from ...network.modes import PEAK_PER_RMS
from ...network.rows import Element, Row
from ...solver.state import NONE
from ..base.assembly import Build, Spot
from ..base.component import Metering
from ..inverter.component import Inverters

_FREQUENCY_FULL_SCALE_HZ = 5.0
_LEAST_VA = 1e3
_HIGHEST_REAL_RATING_KA = 50.0  # converted cases mark "no limit" with a huge number


class CurrentShare(NamedTuple):
    """One branch's or breaker's share in a sensor's current."""

    branch: int
    breaker: int
    is_at_start: bool
    sign: float


def rows_by_owner(circuit: Circuit, spots: Sequence[Spot]) -> dict[Element | None, list[int]]:
    owned: dict[Element | None, list[int]] = {x.element: [] for x in spots if x.element}
    for row, branch in enumerate(circuit.branches if owned else ()):
        if branch.owner in owned:
            owned[branch.owner].append(row)
    return owned


def place_sensor(
    circuit: Circuit, owned: dict[Element | None, list[int]], spot: Spot, inside: Metering | None
) -> tuple[int, list[CurrentShare]]:
    """Return the node that a sensor measures, and the currents that it adds up."""
    element, node = spot.element, circuit.bus_nodes[spot.bus]
    if element is None or (inside and inside.cells):
        return node, []
    if inside and inside.node is not None:
        return inside.node, [CurrentShare(inside.branch, NONE, False, 1.0)]
    sign = -1.0 if element.kind in FEEDING else 1.0
    if element.kind == "switch":
        rows = [row for row, breaker in enumerate(circuit.breakers) if breaker.owner == element]
        return node, [
            CurrentShare(
                NONE, row, False, sign if circuit.breakers[row].part == spot.bus else -sign
            )
            for row in rows
        ]
    terminal = circuit.terminals.get((element, spot.bus))
    branches = [(row, circuit.branches[row]) for row in owned[element]]
    leaving = [
        CurrentShare(row, NONE, True, sign) for row, branch in branches if branch.start == terminal
    ]
    return node, leaving + [
        CurrentShare(row, NONE, False, -sign) for row, branch in branches if branch.end == terminal
    ]


def full_scales(
    build: Build, nominal_v: Array, meterings: Sequence[Metering | None], phases: Sequence[str]
) -> Array:
    """Return each signal's full scale over (lane, sensor, column)."""
    volts, power, inverters = nominal_v, np.ones_like(nominal_v), build.model.part(Inverters)
    shares = np.array([len(own) / 3 for own in phases])
    demand_va = np.abs(build.circuit.power.sum(axis=2)).sum(axis=1)
    demands = dict(
        zip([c.element for c in build.circuit.consumers], demand_va.tolist(), strict=True)
    )
    whole_va = np.maximum(max(demand_va.sum(), _LEAST_VA), inverters.sizes.rating_va.sum(axis=1))
    for row, ((element, _), inside) in enumerate(zip(build.first.spots, meterings, strict=True)):
        if inside:
            rating = np.asarray(inside.full_scale.get("p_w", math.nan), float)
            power[:, row] = np.where(np.isnan(rating), whole_va, rating)
        elif element:
            rating_va = _rating_va(build.first.network[element], volts[0, row] * shares[row])
            power[:, row] = rating_va or demands.get(element) or whole_va
    peak_v, peak_a = PEAK_PER_RMS * volts, PEAK_PER_RMS * power / (volts * shares)
    hertz = np.full_like(volts, _FREQUENCY_FULL_SCALE_HZ)
    scales = np.stack([*[peak_v] * 3, *[peak_a] * 3, volts, power, power, hertz], axis=-1)
    for row, inside in enumerate(meterings):
        for channel, scale in inside.full_scale.items() if inside and inside.cells else ():
            scales[:, row, COLUMNS[channel]] = scale
    for lane, scenario in enumerate(build.scenarios):
        for row, sensor in enumerate(scenario.sensors):
            for channel, scale in sensor.full_scale.items():
                scales[lane, row, COLUMNS[channel]] = scale
    return scales


def _rating_va(row: Row, volts: float) -> float:
    if 0 < (rating_ka := row.limit("max_i_ka") or row.limit("in_ka")) < _HIGHEST_REAL_RATING_KA:
        return math.sqrt(3) * volts * 1e3 * rating_ka * row.number("parallel", 1)
    rating_mva = (row.limit("sn_mva") or row.limit("sn_hv_mva")) * row.number("parallel", 1)
    return max(1e6 * rating_mva, 0)
