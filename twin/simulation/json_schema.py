"""The scenario format as a JSON Schema, for editors."""

import inspect
from typing import Any

from ..components.inverter.controls.law import LAWS
from ..components.scenario import Scenario
from ..scenario.distributions import QUANTILES
from ..scenario.fields import Section
from ..scenario.monitoring import Seeds
from ..scenario.set_points import PLUG_IN_SET_POINTS
from ..scenario.units import SECTIONS

_RANDOM = {"$ref": "#/$defs/Distribution"}
_PAIR = {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}
# Short forms that validators expand.
_ALSO = {
    "filter": {"enum": ["lc", "l", "lcl"]},
    "transformer": {"type": "boolean"},
    "protection": {"type": "boolean"},
    "volt_var": {"type": "boolean"},
    "volt_watt": {"type": "boolean"},
    "frequency_droop": {"type": "boolean"},
    "return_to_service": {"type": "boolean"},
    "switches": {"type": "string"},
    "channels": {"type": "string"},
    "links": {"type": "string"},
    "observations": {"type": "string"},
}
# Pydantic leaves these untranslated on a field that may be null.
_BOUNDS = {"le": "maximum", "ge": "minimum", "lt": "exclusiveMaximum", "gt": "exclusiveMinimum"}


def json_schema() -> dict[str, Any]:
    schema = _with_plug_ins(Scenario.model_json_schema())
    for model in (schema, *schema["$defs"].values()):
        model["properties"] = {key: _widened(key, x) for key, x in model["properties"].items()}
    # A file that extends another may leave out anything that the other gives.
    schema["properties"]["extends"] = {
        "description": "A scenario file or built-in name to start from.",
        "type": "string",
    }
    schema["properties"]["matrix"] = {
        "description": "Values to sweep in `gridtwin test`.",
        "type": ["object", "array"],
    }
    schema["properties"]["seeds"] = {
        "anyOf": [{"type": "integer", "minimum": 1}, Seeds.model_json_schema()]
    }
    schema["anyOf"] = [{"required": schema.pop("required")}, {"required": ["extends"]}]
    for model in schema["$defs"].values():
        if "name" in model.get("required", ()):
            model["required"] = ["name"]
    for key in ("expect", "observers"):
        schema["properties"][key]["anyOf"][0]["items"]["anyOf"].append({"type": "string"})
    schema["$defs"]["Controller"].pop("required")
    schema["$defs"]["Inverter"]["properties"]["control"]["anyOf"][0]["enum"] = list(LAWS)
    options = {"type": "array", "minItems": 1}
    schema["$defs"]["Distribution"] = {
        "description": "A value that each seed draws anew.",
        "type": "object",
        "properties": {kind: options if kind == "choice" else _PAIR for kind in QUANTILES},
        "additionalProperties": False,
        "minProperties": 1,
        "maxProperties": 1,
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema


def _with_plug_ins(schema: dict[str, Any]) -> dict[str, Any]:
    """Name the keys that plug-ins add, where the models leave room for them."""
    definitions = schema["$defs"]

    def keys_of(model: type[Section]) -> dict[str, Any]:
        own = model.model_json_schema()
        definitions.update(own.pop("$defs", {}))
        return own

    for key, component in SECTIONS.items():
        definitions[key] = keys_of(component.Settings)
        items = {"type": "array", "items": {"$ref": f"#/$defs/{key}"}}
        schema["properties"][key] = items | {"description": inspect.getdoc(component) or ""}
    for _, law in LAWS.items():
        definitions["Inverter"]["properties"] |= keys_of(law.Settings)["properties"]
    for model in (schema, *definitions.values()):
        if model.get("additionalProperties") and "automatic" in model["properties"]:
            for added in PLUG_IN_SET_POINTS.values():
                model["properties"] |= keys_of(added)["properties"]
        model["additionalProperties"] = False
    return schema


def _widened(key: str, field: dict[str, Any]) -> dict[str, Any]:
    """Let a distribution stand wherever a value can."""
    if "const" in field:
        return field
    about = {name: field.pop(name) for name in ("description", "default", "title") if name in field}
    about.pop("title", None)
    for option in (field, *field.get("anyOf", ())):
        option.pop("discriminator", None)
        option |= {_BOUNDS[name]: option.pop(name) for name in _BOUNDS.keys() & option}
        if "oneOf" in option:  # a partial device may fit several kinds
            option["anyOf"] = option.pop("oneOf")
        for inner in ("items", "additionalProperties"):
            if isinstance(option.get(inner), dict):
                option[inner] = _widened("", option[inner])
    return about | {"anyOf": [field, _RANDOM, *([_ALSO[key]] if key in _ALSO else [])]}
