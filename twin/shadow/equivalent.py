"""An unbalanced network as a balanced one, with one voltage for each bus.

Each node's phases keep the proportions that they have under the planned loads. Powers and
voltages are then exact at the plan, and err as the unbalance strays from it.
"""

from collections import defaultdict

import numpy as np

from ..components.sensor.settings import phases_of
from ..core.arrays import Array
from ..estimation.model import MeasurementModel, Stamp
from ..estimation.phase_model import PhaseModel
from ..network.rows import Element
from .known import Plans

_STIFFEST_PU = 1e4  # of the largest meter's rating, or the shadow's equations lose their digits
_DEAD_PU = 1e-3
# Of a sensor on three phases, and of one on fewer.
_ERRORS_PU = {"v_v": (1e-3, 1e-2), "p_w": (2e-3, 2e-3), "q_var": (5e-3, 5e-3), "f_hz": (0.0, 0.0)}


def balanced_equivalent(
    model: PhaseModel, plans: Plans, base_va: float
) -> tuple[MeasurementModel, dict[int, float]]:
    """Return the model, and each sensor's `v_v` over its bus's voltage."""
    known, index = model.known, model.known.index
    response = model.response_with(_load_scales(plans))
    v = response.modes @ model.planned
    size_pu = np.ones(len(index))
    size_pu[list(known.bus_nodes.values())] = np.abs(response.buses[:, 0] @ model.planned)
    volts = size_pu.clip(_DEAD_PU) * known.nominal_v
    # A neutral goes with its bus.
    keys = [known.circuit.nodes[node].key for node in index]
    homes = {
        node: known.circuit.bus_nodes[key[0]] if _is_neutral(key) else node  # type: ignore[index]
        for node, key in zip(index, keys, strict=True)
    }
    # Peak phasors of three modes carry twice the power of the one voltage that stands for them.
    shapes = {node: v[row] / volts[index[homes[node]]] / np.sqrt(2) for node, row in index.items()}
    sums: dict[Element | None, dict[tuple[int, int], complex]] = defaultdict(
        lambda: defaultdict(complex)
    )
    for owner, node, other, y in model.blocks:
        sums[owner][homes[node], homes[other]] += np.vdot(shapes[node], y @ shapes[other])
    stamps: list[Stamp] = []
    for owner, own in sums.items():
        stiffest = max(abs(y) * volts[index[a]] * volts[index[b]] for (a, b), y in own.items())
        share = min(_STIFFEST_PU * base_va / max(stiffest, base_va), 1)
        stamps += [(owner, a, b, share * y) for (a, b), y in own.items()]
    # Nothing else holds the state of a neutral's own node.
    stamps += [
        (None, node, other, sign * base_va / known.nominal_v[index[node]] ** 2)
        for node, home in homes.items()
        if home != node
        for other, sign in ((node, 1), (home, -1))
    ]
    balanced = MeasurementModel(known, stamps)
    balanced.flat = np.concatenate([np.zeros(len(index)), size_pu])
    read: Array = model.levels(response.sensors @ model.planned)[0][:, 0]
    return balanced, dict(zip(known.sensors, read / volts[known.sensor_nodes], strict=True))


def unbalance_errors(plans: Plans) -> Array:
    """Return how far the equivalent may be from each signal, in shares of full scale."""
    counts = [len(phases_of(plans.scenario, plans.network, spot)) for spot in plans.spots]
    return np.array([_ERRORS_PU[channel][counts[row] < 3] for row, channel in plans.places])


def _is_neutral(key: object) -> bool:
    return type(key) is tuple and all(type(part) is int for part in key)


def _load_scales(plans: Plans) -> dict[Element | None, float]:
    """Return each load's planned power, over what the network gives it."""
    scales: dict[Element | None, float] = {}
    for row in plans.network.rows("load"):
        if given := row.number("scaling", 1) * complex(row.number("p_mw"), row.number("q_mvar", 0)):
            scales[row.element] = abs(plans.planned_va(row.element) / given) / 1e6 or 1.0
    return scales
