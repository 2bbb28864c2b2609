"""A running twin's present state as a pandapower network."""

import cmath
import math
from typing import Any

import numpy as np

from ..components.generator.component import Generators
from ..components.generator.state import GeneratorState
from ..components.inverter.state import InverterState
from ..components.loads.component import Loads
from ..components.loads.following import GridFollowingSource
from ..network.export import as_pandapower
from ..network.network import SWITCHED_KINDS
from ..network.powers import GENERATING
from ..solver.state import BranchState, BreakerState, NodeState
from .binding import ScenarioInstance
from .model import CompiledModel


def snapshot(model: CompiledModel, instance: ScenarioInstance, time_s: float) -> Any:
    net = as_pandapower(instance.network)
    modes = model.memory.get(0, NodeState.v, model.node_rows[:-1])
    v = (modes[:, 0] + 1j * modes[:, 1]) * cmath.rect(1, -math.tau * model.circuit.f_hz * time_s)
    v_pu = v / model.circuit.nominal_v()[0]
    _write_consumers(net, model, v)
    _write_supplies(net, model, v_pu)
    inverters = _add_inverters(net, model, instance)
    _add_devices(net, model, instance, modes)
    _write_breakers(net, model, inverters)
    _lead_islands(net, model, instance, inverters, v_pu)
    return net


def _write_consumers(net: Any, model: CompiledModel, v: Any) -> None:
    import pandapower as pp

    state = model.part(Loads)
    for k, consumer in enumerate(model.circuit.consumers):
        (kind, key), set_va = consumer.element, state.power[0, k]
        factor = 1 if consumer.is_machine else abs(v[consumer.bus_node] / state.v[0, k, 0]) ** 2
        if consumer.is_follower:
            factor = model.memory.get(0, GridFollowingSource.scale, state.follower_rows[k])
        power = set_va * factor * (-1e-6 if kind in GENERATING else 1e-6)
        table = net[kind]
        if kind.startswith("asymmetric"):
            table.loc[key, [f"p_{x}_mw" for x in "abc"]] = power.real
            table.loc[key, [f"q_{x}_mvar" for x in "abc"]] = power.imag
        elif kind in ("load", "sgen", "storage"):
            table.loc[key, ["p_mw", "q_mvar"]] = power.sum().real, power.sum().imag
            table.loc[key, [column for column in table if column.startswith("const_")]] = 0.0
        else:  # these have no power to write, so a changed one becomes a load
            if kind == "xward" or not np.array_equal(set_va, state.rated_power[0, k]):
                table.loc[key, "in_service"] = False
                pp.create_load(
                    net, table.bus[key], power.sum().real, power.sum().imag, name=consumer.label
                )
            continue
        table.loc[key, ["scaling", "in_service"]] = 1.0, True


def _write_supplies(net: Any, model: CompiledModel, v_pu: Any) -> None:
    import pandapower as pp

    for supply in model.circuit.supplies:
        (kind, key), v = supply.element, v_pu[model.circuit.branches[supply.branch].end]
        if kind == "ext_grid":
            net.ext_grid.loc[key, ["vm_pu", "va_degree"]] = abs(v), math.degrees(cmath.phase(v))
        elif kind == "gen":
            row = model.part(Generators).elements.index(supply.element)
            p_mw = model.memory.get(0, GeneratorState.power, row).real / 1e6
            net.gen.loc[key, ["vm_pu", "p_mw", "scaling"]] = abs(v), p_mw, 1.0
        else:  # an xward's EMF now carries active power, which pandapower's cannot
            branch = model.circuit.branches[supply.branch]
            power = (
                v
                * np.conj(branch.y * (v_pu[branch.start] - v))
                * net.bus.vn_kv[net.xward.bus[key]] ** 2
            )
            net.xward.loc[key, "in_service"] = False
            pp.create_sgen(net, net.xward.bus[key], power.real, power.imag, name=f"xward {key}")


def _add_inverters(
    net: Any, model: CompiledModel, instance: ScenarioInstance
) -> dict[int | str, int]:
    import pandapower as pp

    rows: dict[int | str, int] = {}
    for row, unit in enumerate(instance.scenario.inverters):
        rating_mva, bus = unit.rating_va / 1e6, instance.network.find("bus", unit.bus).element.key
        power = model.memory.get(0, InverterState.power_pu, row) * rating_mva
        options = {"sn_mva": rating_mva, "name": unit.name, "k": unit.current_limit_pu}
        rows[unit.name] = pp.create_sgen(net, bus, power.real, power.imag, **options)
    return rows


def _add_devices(net: Any, model: CompiledModel, instance: ScenarioInstance, modes: Any) -> None:
    """Add each plug-in device as an sgen with the power of its branch."""
    import pandapower as pp

    buses = {
        x.name: instance.network.find("bus", x.bus).element.key
        for x in instance.scenario.bus_devices
    }
    for row, branch in enumerate(model.circuit.branches):
        if branch.owner and branch.owner.kind == "device":
            g, h = (model.memory.get(0, field, row) for field in (BranchState.g, BranchState.h))
            v, i = modes[branch.end], g * (modes[branch.start] - modes[branch.end]) + h
            power, name = complex(*v[:2]) * complex(*i[:2]).conjugate() / 1e6, str(branch.owner.key)
            pp.create_sgen(net, buses[name], power.real, power.imag, name=name)


def _write_breakers(net: Any, model: CompiledModel, inverters: dict[int | str, int]) -> None:
    closed: dict[Any, bool] = {}
    for row, breaker in enumerate(model.circuit.breakers):
        is_closed = bool(model.memory.get(0, BreakerState.closed, row).all())
        closed[breaker.owner] = closed.get(breaker.owner, True) and is_closed
    # An element's own breakers stand for its switches, unless those are named too.
    for (kind, key), is_closed in sorted(closed.items(), key=lambda item: item[0].kind == "switch"):
        if kind == "inverter":
            kind, key = "sgen", inverters[key]
        net[kind].loc[key, "closed" if kind == "switch" else "in_service"] = is_closed
        if is_closed:
            own = (net.switch.et.map(SWITCHED_KINDS) == kind) & (net.switch.element == key)
            net.switch.loc[own, "closed"] = True


def _lead_islands(
    net: Any,
    model: CompiledModel,
    instance: ScenarioInstance,
    inverters: dict[int | str, int],
    v_pu: Any,
) -> None:
    """Give each island a slack: a generator, or else its largest grid-forming inverter."""
    import pandapower as pp
    from pandapower.topology import unsupplied_buses

    for key in net.gen.index[net.gen.in_service]:
        if net.gen.bus[key] in unsupplied_buses(net):
            net.gen.loc[key, "slack"] = True
    for unit in sorted(instance.scenario.inverters, key=lambda unit: -unit.rating_va):
        sgen = net.sgen.loc[inverters[unit.name]]
        if unit.law.is_forming and sgen.in_service and sgen.bus in unsupplied_buses(net):
            net.sgen.loc[sgen.name, "in_service"] = False
            vm_pu = abs(v_pu[model.circuit.bus_nodes[sgen.bus]])
            pp.create_gen(net, sgen.bus, sgen.p_mw, vm_pu, sgen.sn_mva, unit.name, slack=True)
