"""Settings whose class is looked up in a registry, so that plug-ins leave the schema alone."""

from collections.abc import Iterable
from typing import Any, get_args

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import core_schema

from ..core.errors import InputError, ScenarioError, suggest
from ..core.registry import Registry, suggest_kind
from .fields import Section
from .validation import validate


def type_names(model: type[Section]) -> tuple[str, ...]:
    """Return the values that a model's `type` can have."""
    field = model.model_fields.get("type")
    if not (names := get_args(field.annotation) if field else ()):
        raise InputError(f'{model.__name__} needs a name, declared as type: Literal["its_name"]')
    return names


def checked_kind(tree: Any, *registries: Registry[Any]) -> Any:
    """Check a mapping against the model that its `type` names."""
    if isinstance(tree, Section):
        return tree
    if not isinstance(tree, dict):
        raise ScenarioError((), f"is {tree!r:.60}, but should be a mapping of keys to values")
    if "type" not in tree:
        raise ScenarioError((), "needs the key type")
    # Look among the built-in kinds of every registry first, as finding installed ones is slow.
    name = str(tree["type"])
    known = (registry.get(name) for registry in sorted(registries, key=lambda x: not x.has(name)))
    if (model := next(filter(None, known), None)) is None:
        names = [other for registry in registries for other in registry]
        raise ScenarioError(("type",), f"{tree['type']!r} is unknown{suggest_kind(name, names)}")
    return validate(model, tree)


class KindFrom:
    """Annotates a setting that can be any of a registry's models."""

    def __init__(self, registry: Registry[Any]) -> None:
        self._registry = registry

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        return core_schema.no_info_plain_validator_function(
            lambda tree: checked_kind(tree, self._registry),
            serialization=core_schema.plain_serializer_function_ser_schema(_dumped, info_arg=True),
        )

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        models = dict.fromkeys(model for _, model in self._registry.items())
        for model in models:
            model.model_rebuild()
        choices = [model.__pydantic_core_schema__ for model in models]
        return handler(core_schema.union_schema(choices))


def _dumped(section: Section, info: Any) -> Any:
    options = {"exclude_unset": info.exclude_unset, "exclude_none": info.exclude_none}
    return section.model_dump(mode=info.mode, **options)


def unknown_key(key: str, known: Iterable[str]) -> ScenarioError:
    return ScenarioError((key,), f"unknown key{suggest(key, known)}")
