"""The inverter under test, lifted out of its scenario with its FMUs and their sensors."""

from dataclasses import dataclass

from ..twin.components.inverter.settings import Inverter
from ..twin.components.scenario import Scenario
from ..twin.core.errors import InputError, ScenarioError
from ..twin.network.rows import Element
from ..twin.scenario.distributions import draw, mark_distributions
from ..twin.simulation.binding import ScenarioInstance
from ..twin.simulation.template import ScenarioTemplate
from ..twin.simulation.writing import Tree

USUAL_CATEGORY = 2
_SET_BY_THE_BENCH = ("p_w", "q_var", "v_pu", "f_hz", "modulation_pu", "angle_deg")


@dataclass(frozen=True)
class TestedUnit:
    """An inverter, and what it is to be tested as."""

    unit: Inverter
    settings: Tree  # the inverter's own, at bus 0
    surroundings: Tree  # the scenario's keys that it needs
    bus_v: float
    f_hz: float
    is_forming: bool
    category: int
    claims_category: bool  # so it must also trip, and leave an island

    @property
    def share(self) -> float:
        """How much of its rating its DC side and its current limit let it give."""
        unit, most = self.unit, min(0.98 * self.unit.current_limit_pu, 1.0)
        if not unit.dc:
            return most
        rating_w: float = sum(getattr(x, "rating_w", 0.0) for x in unit.dc.devices)
        return min(rating_w / unit.rating_va, most)

    @property
    def can_absorb(self) -> bool:
        return not self.unit.dc or not all(x.is_source for x in self.unit.dc.devices)


def tested_unit_of(
    template: ScenarioTemplate,
    seed: int,
    name: str | None,
    category: int | None,
    is_forming: bool | None,
) -> TestedUnit:
    if category not in (None, 1, 2, 3):
        raise InputError(f"category is {category!r}, but should be 1, 2 or 3")
    instance, document = template.draw(seed), template.document
    scenario = instance.scenario
    keys = ("inverters", "sensors", "fmus", "commands")
    tree = draw(mark_distributions({k: document.tree.get(k) for k in keys}), seed)
    with document.locating():
        if not scenario.inverters:
            raise ScenarioError((), "has no inverter to test")
        row = 0 if name is None else scenario.inverter_row(name, ("inverters",))
        unit = scenario.inverters[row]
        if unit.bridge == "blocked":
            raise ScenarioError(("inverters", row, "bridge"), "is blocked, so no test can run")
        if instance.network.phases(Element("inverter", unit.name)) != "abc":
            cause = f"{unit.name} has a single phase, and the test bench takes three"
            raise ScenarioError(("inverters", row), cause)
        fmus = {k: x for k in range(len(scenario.fmus)) if (x := _own_fmu(scenario, tree, k, unit))}
        for k, fmu in fmus.items():
            fmu["file"] = str(document.origin_of(("fmus", k, "file")).folder / fmu["file"])
        sensors = _sensors(instance, unit, list(fmus))
    bus = instance.network.find("bus", unit.bus)
    settings = {k: x for k, x in tree["inverters"][row].items() if k not in _SET_BY_THE_BENCH}
    surroundings = {"fmus": list(fmus.values()), "sensors": sensors, "commands": tree["commands"]}
    stated = category or (unit.grid_code and unit.grid_code.category)
    return TestedUnit(
        unit,
        settings | {"bus": 0},
        surroundings | {"step_s": scenario.step_s},
        1e3 * bus.number("vn_kv"),
        instance.network.f_hz,
        unit.law.holds_voltage() if is_forming is None else is_forming,
        stated or USUAL_CATEGORY,
        bool(stated),
    )


def _parts(unit: Inverter) -> set[str]:
    return {unit.name, *(device.name for device in (unit.dc.devices if unit.dc else ()))}


def _own_fmu(scenario: Scenario, tree: Tree, row: int, unit: Inverter) -> Tree | None:
    """Return an FMU's entry if it commands this inverter, without its outputs to others."""
    fmu = scenario.fmus[row]
    outputs = {
        variable: names
        for variable, names in fmu.outputs.items()
        if {name.partition(".")[0] for name in names} <= _parts(unit)
    }
    scales = {x: scale for x, scale in fmu.scales.items() if x in outputs or x in fmu.inputs}
    return dict(tree["fmus"][row], outputs=outputs, scales=scales) if outputs else None


def _sensors(instance: ScenarioInstance, unit: Inverter, fmus: list[int]) -> list[Tree]:
    """Return the sensors that these FMUs read, placed on the bench."""
    scenario, found = instance.scenario, {}
    own_bus = instance.network.find("bus", unit.bus).element.key
    for k in fmus:
        for variable, signal in scenario.fmus[k].wires("inputs"):
            sensor = scenario.sensors[row := scenario.signal_position(signal)[0]]
            found[row] = sensor.model_dump(exclude_unset=True, exclude={"bus"})
            if (sensor.inverter or sensor.device) in _parts(unit):
                continue
            if sensor.target or sensor.device or instance.spots[row].bus != own_bus:
                cause = f"{signal} is not measured at {unit.name}, so the test bench lacks it"
                raise ScenarioError(("fmus", k, "inputs", variable), cause)
            found[row]["bus"] = 0
    return list(found.values())
