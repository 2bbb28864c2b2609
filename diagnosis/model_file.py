"""A .model file: a zip of a JSON header, safetensors arrays, skops estimators and inner models."""

import io
from collections.abc import Mapping
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
import safetensors.numpy
from pydantic import Field

from ..twin.errors import InputError
from ..twin.scenario.fields import Positive, Section
from .formats import header_text, read_header
from .spec import Source, Spec

VERSION = 1
LARGEST_BYTES = 2**30
_HEADER, _ARRAYS = "model.json", "arrays.safetensors"
_TRUSTED = ["sklearn.tree._tree.Tree"]  # arrays of nodes; beyond what skops itself trusts


class Header(Section):
    method: str
    spec: Spec
    settings: dict[str, Any]
    source: Source | None = None
    temperature: Positive = 1.0
    values: dict[str, Any] = Field(default_factory=dict)  # the parts that are plain JSON


class Packed(NamedTuple):
    """A model inside another."""

    content: bytes


def pack(header: Header, parts: Mapping[str, Any]) -> bytes:
    members, arrays, values = {}, {}, {}
    for name, part in parts.items():
        if isinstance(part, np.ndarray):
            arrays[name] = np.array(part, order="C")
        elif isinstance(part, Packed):
            members[f"{name}.model"] = part.content
        elif hasattr(part, "get_params"):
            import skops.io

            members[f"{name}.skops"] = skops.io.dumps(part)
        else:
            values[name] = part
    text = header_text("model", VERSION, header.model_copy(update={"values": values}))
    members = {_HEADER: text.encode(), _ARRAYS: safetensors.numpy.save(arrays), **members}
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(ZipInfo(name), content, ZIP_DEFLATED)  # undated, so repeatable
    return buffer.getvalue()


def unpack(content: bytes) -> tuple[Header, dict[str, Any]]:
    try:
        archive = _opened(content)
        header = read_header(archive.read(_HEADER), "model", VERSION, Header)
        parts = header.values | safetensors.numpy.load(archive.read(_ARRAYS))
        for member in set(archive.namelist()) - {_HEADER, _ARRAYS}:
            name, _, suffix = member.rpartition(".")
            if suffix not in ("model", "skops"):
                raise InputError(f"holds {member!r:.60}, which is no part of a model")
            parts[name] = (Packed if suffix == "model" else _estimator)(archive.read(member))
    except InputError:
        raise
    except Exception:  # zip, safetensors and skops fail on a damaged file in many ways
        cause = "is not a gridtwin model, or is damaged; pickles and torch files are never loaded"
        raise InputError(cause) from None
    return header, parts


def _opened(content: bytes) -> ZipFile:
    archive = ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > LARGEST_BYTES:
        raise InputError(f"unpacks to more than {LARGEST_BYTES:,} bytes")
    return archive


def _estimator(content: bytes) -> Any:
    import skops.io

    _opened(content)
    if strange := set(skops.io.get_untrusted_types(data=content)) - set(_TRUSTED):
        raise InputError(f"holds a {min(strange):.100}, which could run code and is not loaded")
    return skops.io.loads(content, trusted=_TRUSTED)
