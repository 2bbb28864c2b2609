"""A rig that starts settled although a controller, a DC side or a boundary moves its state."""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array
from ..core.errors import ScenarioError
from ..core.signals import COLUMNS, TRUTH
from ..simd.memory import Memory
from ..simulation.binding import ScenarioInstance
from .rig import CompiledModel
from .start import Start

_MOST_ROUNDS = 40
_SETTLED_PU = 1e-6


def settled_rig(draws: Sequence[ScenarioInstance], width: int) -> CompiledModel:
    first = draws[0]
    start = Start.plain(len(draws), len(first.scenario.inverters))
    is_plain = not (first.scenario.controller or first.outside or first.scenario.dc_devices)
    for _ in range(_MOST_ROUNDS):
        rig = CompiledModel(draws, width, start)
        if is_plain or (start := _improved(rig, draws, start)) is rig.start:
            rig.refuse_overload()
            return rig
    cause = (
        "finds no steady state to start from; its inverters may be too small for its load or target"
    )
    raise ScenarioError(("controller",) if first.scenario.controller else ("inverters",), cause)


def _field(memory: Memory, table: str, name: str) -> Array:
    values = memory.view(table, name)
    return values.reshape(memory.blocks * memory.width, *values.shape[2:])[..., 0]


def _improved(rig: CompiledModel, draws: Sequence[ScenarioInstance], start: Start) -> Start:
    """Look at t = 0 in a copy, and correct each lane that is not at rest."""
    probe = rig.copied(0)
    probe.stand_still()
    memory = probe.memory
    limits = (_field(memory, "inverters", name) for name in ("p_floor", "p_ceiling"))
    withheld = rig.asked_pu - np.clip(rig.asked_pu, *limits)
    is_islanded, p_step, q_step = _controller_errors(rig, probe, draws)
    shift = start.boundary_shift
    if outside := draws[0].outside:
        net = outside.new_net()
        shift = np.array([outside.voltage(net, s) for s in rig.boundary_power]) / outside.start_v
    changes = [p_step, q_step, shift - start.boundary_shift, *(withheld - start.withheld_pu).T]
    moves = (np.abs(changes).max(axis=0) > _SETTLED_PU) | (is_islanded != start.is_islanded)
    if not moves.any():
        return start
    return Start(
        is_islanded,
        start.p_extra + moves * p_step,
        start.q_extra + moves * q_step,
        np.where(moves[:, None], withheld, start.withheld_pu),
        np.where(moves, shift, start.boundary_shift),
    )


def _controller_errors(
    rig: CompiledModel, probe: CompiledModel, draws: Sequence[ScenarioInstance]
) -> tuple[Array, Array, Array]:
    """Return whether each lane is an island, and the steps that its integrators still want."""
    zeros, scenario = np.zeros(len(draws)), draws[0].scenario
    if not scenario.controller:
        return zeros > 0, zeros, zeros
    row = scenario.sensor_row(scenario.controller.sensor)
    truth = probe.cycles(range(len(draws)), TRUTH)[:, row]
    v_v, p_w, q_var = (truth[:, COLUMNS[name]] for name in ("v_v", "p_w", "q_var"))

    def own(name: str) -> Array:
        return _field(rig.memory, "centrals", name)[:, 0]

    if rig.is_floating[row]:
        q_step = (1 - v_v / rig.sensor_v[:, row]) / own("q_droop_pu")
        return zeros == 0, -rig.sensor_speed[:, row] / own("droop_pu"), q_step
    element = draws[0].spots[row].element
    if not all(breaker.y for breaker in rig.circuit.breakers if breaker.owner == element):
        return zeros == 0, zeros, zeros
    p_step = own("holds_p") * (own("p_w") - p_w) / own("rating_va")
    return zeros > 0, p_step, own("holds_q") * (own("q_var") - q_var) / own("rating_va")
