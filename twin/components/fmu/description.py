"""What an FMU's modelDescription.xml says, as far as running it needs."""

import math
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element


class Variable(NamedTuple):
    """A scalar, or in FMI 3 an array of `size` elements."""

    reference: int
    type: str  # as the names of its getter and its setter spell it
    causality: str
    size: int
    unit: str


class Description(NamedTuple):
    """An FMU's interface for co-simulation."""

    version: int
    identifier: str  # its library's name
    token: str
    variables: dict[str, Variable]
    step_s: float | None
    can_fork: bool
    is_single: bool  # a loaded library holds only one instance


def read_description(text: bytes) -> Description:
    """Raise `ValueError` with the cause if it is no co-simulation FMU of FMI 2 or 3."""
    try:
        return _described(ElementTree.fromstring(text))
    except (ElementTree.ParseError, KeyError, IndexError) as error:
        raise ValueError(f"its modelDescription.xml is damaged: {error!r}") from None


def _described(root: Element) -> Description:
    if (stated := root.attrib["fmiVersion"])[:2] not in ("2.", "3."):
        raise ValueError(f"it follows FMI {stated}; export it for FMI 2 or 3")
    if (interface := root.find("CoSimulation")) is None:
        raise ValueError("it has no interface for co-simulation; export it with one")
    version = int(stated[0])
    flags = {key.lower() for key, x in interface.attrib.items() if x.strip() in ("true", "1")}
    step_s = interface.get("fixedInternalStepSize")
    for experiment in root.iterfind("DefaultExperiment"):
        step_s = step_s or experiment.get("stepSize")
    return Description(
        version,
        interface.attrib["modelIdentifier"],
        root.attrib["guid" if version == 2 else "instantiationToken"],
        _variables(root, version),
        float(step_s) if step_s and 0 < float(step_s) < math.inf else None,
        {"cangetandsetfmustate", "canserializefmustate"} <= flags,
        "canbeinstantiatedonlyonceperprocess" in flags,
    )


def _variables(root: Element, version: int) -> dict[str, Variable]:
    """FMI 2 has the type as an element inside the variable; FMI 3 has it as the variable's own."""
    elements = root.findall("ModelVariables/*")
    starts = {x.get("valueReference"): x.get("start", "") for x in elements}
    units = {
        x.get("name"): (x[0] if version == 2 else x).get("unit", "")
        for x in root.iterfind("TypeDefinitions/*")
    }
    variables = {}
    for element in elements:
        typed = element[0] if version == 2 else element
        sizes = (
            int(x.get("start") or starts[x.attrib["valueReference"]])
            for x in element.iterfind("Dimension")
        )
        variable = Variable(
            int(element.attrib["valueReference"]),
            {"Enumeration": "Integer" if version == 2 else "Int64"}.get(typed.tag, typed.tag),
            element.get("causality", "local"),
            math.prod(sizes),
            typed.get("unit") or units.get(typed.get("declaredType"), ""),
        )
        for named in (element, *element.iterfind("Alias")):
            variables[named.attrib["name"]] = variable
    return variables
