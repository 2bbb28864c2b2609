"""A .model file: a zip of a JSON header, safetensors arrays, skops estimators and inner models."""

import io
from collections.abc import Mapping
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
import safetensors.numpy
from pydantic import Field

from ...twin.core.archives import Allowance, allowed_bytes
from ...twin.core.errors import InputError
from ...twin.scenario.fields import Positive, Section, Share
from ..data.formats import header_text, read_header
from ..data.spec import Source, Spec

VERSION = 2
LARGEST_BYTES = 2**30
_HEADER, _ARRAYS = "model.json", "arrays.safetensors"
_LARGEST_HEADER_BYTES = 2**24


class ModelHeader(Section):
    """The contents of `model.json`: all that a model file holds besides its learnt parts."""

    method: str
    spec: Spec
    settings: dict[str, Any]
    source: Source | None = None
    temperature: Positive = 1.0
    least_share: Share | None = None
    values: dict[str, Any] = Field(default_factory=dict)  # the parts that are plain JSON


class Packed(NamedTuple):
    """A model inside another."""

    content: bytes


def pack(header: ModelHeader, parts: Mapping[str, Any]) -> bytes:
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
    content = _zipped(members, ZIP_DEFLATED)
    is_in_proportion = 2 * sum(map(len, members.values())) < allowed_bytes(len(content))
    return content if is_in_proportion else _zipped(members, ZIP_STORED)


def _zipped(members: Mapping[str, bytes], method: int) -> bytes:
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(ZipInfo(name), content, method)  # undated, so repeatable
    return buffer.getvalue()


def allowance_for(content: bytes) -> Allowance:
    return Allowance(min(allowed_bytes(len(content)), LARGEST_BYTES))


def unpack(
    content: bytes, allowance: Allowance | None = None
) -> tuple[ModelHeader, dict[str, Any]]:
    """A model shares one allowance with those inside it."""
    try:
        members = (allowance or allowance_for(content)).members(content)
        if len(members[_HEADER]) > _LARGEST_HEADER_BYTES:
            raise InputError(f"its header has more than {_LARGEST_HEADER_BYTES:,} bytes")
        header = read_header(members.pop(_HEADER), "model", VERSION, ModelHeader)
        parts = header.values | safetensors.numpy.load(members.pop(_ARRAYS))
        for member, inner in members.items():
            name, _, suffix = member.rpartition(".")
            if suffix not in ("model", "skops"):
                raise InputError(f"holds {member!r:.60}, which is no part of a model")
            parts[name] = (Packed if suffix == "model" else _estimator)(inner)
    except InputError:
        raise
    except Exception:  # zip, safetensors and skops fail on a damaged file in many ways
        cause = "is not a gridtwin model, or is damaged; pickles and torch files are never loaded"
        raise InputError(cause) from None
    return header, parts


def _estimator(content: bytes) -> Any:
    from .estimators import load_estimator  # which imports scikit-learn

    return load_estimator(content)
