"""Policies and checkpoints on disk: safetensors arrays, one of which is a JSON header."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from ...diagnosis.data.formats import header_text, read_header
from ...twin.core.atomic import replacing
from ...twin.core.errors import InputError
from ...twin.scenario.validation import Model

Arrays = dict[str, NDArray[Any]]
VERSION = 1


def write_arrays(path: Path, kind: str, header: Any, arrays: Mapping[str, Any]) -> None:
    text = np.frombuffer(header_text(kind, VERSION, header).encode(), np.uint8)
    parts = {name: np.array(array, order="C") for name, array in arrays.items()}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.numpy.save(parts | {"header": text}))


def read_arrays(path: Path, kind: str, model: type[Model]) -> tuple[Model, Arrays]:
    try:
        arrays = safetensors.numpy.load_file(path)
        return read_header(arrays.pop("header").tobytes(), kind, VERSION, model), arrays
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (safetensors.SafetensorError, KeyError, TypeError, OSError):
        cause = "or is damaged; pickles and Stable-Baselines3's zip files are never loaded"
        raise InputError(f"{path}: is not a gridtwin {kind}, {cause}") from None
