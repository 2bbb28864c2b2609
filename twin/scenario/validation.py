"""Pydantic's findings, reworded as one error at one place."""

from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ..core.errors import Place, ScenarioError, suggest

Model = TypeVar("Model", bound=BaseModel)

_SHOWN_CHARACTERS = 60
_CAUSES = {
    "model_type": "should be a mapping of keys to values",
    "model_attributes_type": "should be a mapping of keys to values",
    "string_pattern_mismatch": "should hold only letters, digits, spaces, _ and -",
    "float_parsing": "should be a plain number in SI units, such as 1.5e3",
    "int_type": "should be a whole number or a name",
}


def validate(model: type[Model], tree: Any) -> Model:
    try:
        return model.model_validate(tree)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and is the better thing to report.
        finding = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        raise _reworded(model, tree, finding) from None


def _reworded(model: type[BaseModel], tree: Any, finding: ErrorDetails) -> ScenarioError:
    place, holder = _follow(model, tree, finding["loc"])
    kind, context, value = finding["type"], finding.get("ctx", {}), finding["input"]
    if isinstance(own := context.get("error"), ScenarioError):
        return ScenarioError(place + own.place, own.cause)
    if kind == "value_error":
        return ScenarioError(place, str(context["error"]))
    if kind == "missing":
        return ScenarioError(place, f"needs the key {finding['loc'][-1]}")
    if kind == "extra_forbidden":
        return ScenarioError(place, f"unknown key{suggest(place[-1], holder.model_fields)}")
    cause = _CAUSES.get(kind, finding["msg"].removeprefix("Input "))
    return ScenarioError(
        place, f"is {value!r:.{_SHOWN_CHARACTERS}}, but {cause[0].lower()}{cause[1:]}"
    )


def _follow(model: type[BaseModel], tree: Any, location: Place) -> tuple[Place, type[BaseModel]]:
    """Return the keys of `location` that exist in the input, and the model holding the last."""
    place: Place = ()
    candidates = [model]
    for key in location:
        if isinstance(tree, list) and isinstance(key, int):
            place, tree = (*place, key), tree[key]
        elif isinstance(tree, dict) and key in tree:
            place, tree, model = (*place, key), tree[key], candidates[0]
            field = model.model_fields.get(str(key))
            candidates = (field and _models_in(field.annotation)) or candidates
    return place, model


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _models_in(argument)]
