"""The JSON header that datasets and model files share."""

import json
from typing import Any

from ...twin.core.errors import InputError, ScenarioError
from ...twin.core.versions import check_version
from ...twin.scenario.validation import Model, validate


def header_text(kind: str, version: int, header: Any) -> str:
    about = {"format": f"gridtwin {kind}", "version": version}
    return json.dumps(about | header.model_dump(mode="json"), indent=1)


def read_header(text: bytes, kind: str, version: int, model: type[Model]) -> Model:
    try:
        tree = json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(f"the {kind}'s header is not JSON") from None
    if not isinstance(tree, dict) or tree.pop("format", None) != f"gridtwin {kind}":
        raise InputError(f"this is not a gridtwin {kind}")
    check_version(kind, tree.pop("version", None), version)
    try:
        return validate(model, tree)
    except ScenarioError as error:
        raise InputError(f"the {kind}'s header is damaged: {error}") from None
