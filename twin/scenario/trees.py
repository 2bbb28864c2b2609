"""YAML text and Python values as plain trees, with the line that each part came from."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean

from ..core.errors import InputError, Place, spell
from ..core.guard import reading

LARGEST_FILE_BYTES = 1_000_000
MOST_VALUES = 200_000
DEEPEST = 20


class Origin(NamedTuple):
    """Where a value was written, and the folder that a path in it starts from."""

    label: str
    folder: Path


Origins = dict[Place, Origin]


def key_words(key: str) -> list[str]:
    """Return the steps of a key such as `events[0].at_s`."""
    return re.findall(r"[^.\[\]]+", key)


def read_yaml(path: Path) -> tuple[Any, Origins]:
    reading([path])
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(content) > LARGEST_FILE_BYTES:
        raise InputError(f"{path}: a scenario can hold at most {LARGEST_FILE_BYTES:,} bytes")
    return plain(parse_yaml(content, str(path)), Origin(str(path), path.parent))


@lru_cache(maxsize=32)
def parse_yaml(content: bytes, label: str) -> Any:
    try:
        return YAML(typ="rt").load(content)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = str(error.problem).partition(" with value")[0]
        cause = cause.replace("found duplicate key", "repeated (duplicate) key")
        raise InputError(f"{label}:{mark.line + 1}: {cause}") from None
    except RecursionError:
        raise InputError(f"{label}: nested more than {DEEPEST} levels deep") from None
    except (YAMLError, ValueError, TypeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{label}: not YAML in UTF-8 or UTF-16: {cause}") from None


def plain(value: Any, origin: Origin, start: Place = ()) -> tuple[Any, Origins]:
    """Copy a value into dicts, lists and built-in scalars. Other objects stay as they are."""
    origins: Origins = {}

    def copy(value: Any, place: Place, here: Origin) -> Any:
        origins[place] = here
        if len(origins) > MOST_VALUES or len(place) > DEEPEST:
            cause = f"holds more than {MOST_VALUES:,} values or {DEEPEST} levels"
            raise InputError(f"{here.label}: {spell(place[:1])} {cause}")
        if type(value) in (str, float, int):
            return value
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if isinstance(value, Mapping) and not is_pandapower_net(value):
            items = {
                str(k): copy(v, (*place, str(k)), at(value, k, here)) for k, v in value.items()
            }
            if isinstance(items.get("type"), str):
                items["type"] = items["type"].strip().lower()
            return items
        if isinstance(value, list | tuple):
            return [copy(v, (*place, k), at(value, k, here)) for k, v in enumerate(value)]
        if isinstance(value, bool | ScalarBoolean):
            return bool(value)
        return next((kind(value) for kind in (int, float, str) if isinstance(value, kind)), value)

    def at(container: Any, key: Any, around: Origin) -> Origin:
        position = (container.lc.data or {}).get(key) if hasattr(container, "lc") else None
        if start or not position:
            return around
        return Origin(f"{origin.label}:{position[0] + 1}", origin.folder)

    return copy(value, start, origin), origins


def is_pandapower_net(value: Any) -> bool:
    # By name, because importing pandapower takes longer than most runs.
    return any(kind.__name__ == "pandapowerNet" for kind in type(value).__mro__)
