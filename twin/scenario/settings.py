"""Settings that come as keywords or `--set`, and so have no place in a file."""

from typing import Any

from ..core.errors import InputError, ScenarioError
from .validation import Model, validate


def checked_settings(model: type[Model], values: Any, owner: str) -> Model:
    """Return the settings, or refuse them as `settings of OWNER: key: cause`."""
    try:
        return validate(model, values)
    except ScenarioError as error:
        raise InputError(f"settings of {owner}: {error}") from None
