"""Carrying a run over to a rebuilt circuit, when an event strikes where none was foreseen."""

from collections.abc import Hashable, Iterable

import numpy as np

from ..simd.memory import ROOT, Memory
from ..solver.state import AFTER_JUMP
from .rig import CompiledModel

_UNCHANGED_TABLES = (
    ROOT, "inverters", "sensors", "channels", "past_phasors", "faults", "tamperings",
    "dc_buses", "dc_devices", "trip_meters", "guards", "relays", "centrals", "messages", "waves",
)  # fmt: skip


def carry_over(old: CompiledModel, new: CompiledModel) -> None:
    """Give a rig of one lane the state of another, whose circuit it refines."""
    new.tapes = old.tapes
    growable = {table: old.memory.counts[table] for table in ("faults", "tamperings", "waves")}
    new.memory = new.memory.resized(**growable)
    new.memory.fill("sensors", first_row=old.tapes.first_rows)
    for table in _UNCHANGED_TABLES:
        _copy(
            old.memory, new.memory, table, [(k, k) for k in range(old.memory.counts.get(table, 1))]
        )
    breakers = _matches(
        (b.key for b in old.circuit.breakers), (b.key for b in new.circuit.breakers)
    )
    _copy(old.memory, new.memory, "breakers", breakers, ("wanted", "closed", "last_current"))
    _carry_voltages(old, new)
    _carry_supplies(old, new)
    _carry_consumers(old, new)
    _carry_currents(old, new)
    damped_steps = max(old.memory.get(0, ROOT, 0, "damped_steps"), AFTER_JUMP)
    new.memory.fill(ROOT, is_stale=1, damped_steps=damped_steps)


def _matches(old: Iterable[Hashable], new: Iterable[Hashable]) -> list[tuple[int, int]]:
    rows = {key: row for row, key in enumerate(old)}
    return [(rows[key], row) for row, key in enumerate(new) if key in rows]


def _copy(
    old: Memory, new: Memory, table: str, rows: list[tuple[int, int]], fields: Iterable[str] = ()
) -> None:
    before, after = np.array(rows, int).reshape(-1, 2).T
    for name in fields or old.lane_fields(table):
        new.view(table, name)[:, :, after] = old.view(table, name)[:, :, before]


def _nominal_rotor(rig: CompiledModel) -> complex:
    cycles = rig.memory.get(0, ROOT, 0, "step") * rig.step_s * rig.circuit.f_hz
    return complex(np.exp(2j * np.pi * cycles))


def _carry_voltages(old: CompiledModel, new: CompiledModel) -> None:
    known = {node.key: k for k, node in enumerate(old.circuit.nodes)}
    source = {new.circuit.bus_nodes[bus]: node for bus, node in old.circuit.bus_nodes.items()}
    before, v = old.memory.view("nodes", "v")[0, 0], new.memory.view("nodes", "v")[0, 0]
    for k, node in enumerate(new.circuit.nodes):
        if (same := known.get(node.key, source.get(k))) is not None:
            v[new.node_rows[k]] = before[old.node_rows[same]]
        elif node.between:
            v[new.node_rows[k]] = sum(share * v[new.node_rows[n]] for n, share in node.between)
        else:
            v[new.node_rows[k]] = (new.start_v[0, k] * _nominal_rotor(old)).real
    branches = new.memory.view("drives", "branch")[0]
    new.memory.fill("drives", emf=v[new.memory.view("branches", "start")[0, branches]])


def _carry_supplies(old: CompiledModel, new: CompiledModel) -> None:
    new.memory.fill("sources", rotor=_nominal_rotor(old))
    before, after = ([supply.element for supply in rig.circuit.supplies] for rig in (old, new))
    _copy(old.memory, new.memory, "sources", _matches(before, after))


def _carry_consumers(old: CompiledModel, new: CompiledModel) -> None:
    before, after = ([c.element for c in rig.circuit.consumers] for rig in (old, new))
    followers = []
    for a, b in _matches(before, after):
        for name in ("power", "rated_power", "u", "v"):
            getattr(new.consumers, name)[:, b] = getattr(old.consumers, name)[:, a]
        if old.consumers.is_follower[a]:
            followers.append((old.consumers.follower_rows[a], new.consumers.follower_rows[b]))
    new.consumers.resize(new.memory, 0)
    # A follower that is new takes its phase from its bus.
    v = new.memory.get(0, "nodes", new.memory.view("followers", "node")[0], "v")
    new.memory.fill("followers", rotor=np.exp(1j * np.arctan2(v[:, 1], v[:, 0])))
    _copy(old.memory, new.memory, "followers", followers)


def _carry_currents(old: CompiledModel, new: CompiledModel) -> None:
    # Taking away each branch's conductance leaves its whole current in h.
    old.memory.fill("branches", g_wanted=np.zeros(3))
    old.memory.fill(ROOT, is_stale=1)
    old.stand_still()
    rows = _matches((b.key for b in old.circuit.branches), (b.key for b in new.circuit.branches))
    currents = new.memory.view("branches", "h")[0, 0]
    currents[:] = 0
    _copy(old.memory, new.memory, "branches", rows, ("h", "tail"))
    carried = {row for _, row in rows}
    for row, branch in enumerate(new.circuit.branches):
        if row not in carried and branch.continues is not None:
            currents[row] = currents[branch.continues]
