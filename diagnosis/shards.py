"""A dataset on disk: a folder of Parquet shards, and `dataset.json`, which describes them."""

import io
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from pydantic import Field

from ..twin.core.archives import read_parquet
from ..twin.core.atomic import replacing
from ..twin.core.errors import InputError
from ..twin.core.guard import reading
from ..twin.scenario.fields import Section
from ..twin.scenario.portable import located_from, portable
from .data.dataset import Dataset, concatenate, refuse_past_memory
from .data.formats import header_text, read_header
from .data.spec import Source, Spec

VERSION = 2
MANIFEST = "dataset.json"


class Manifest(Section):
    """The contents of `dataset.json`: what a dataset holds, and how it was simulated."""

    spec: Spec
    units: dict[str, str]
    source: Source
    scenario: dict[str, Any]  # as it stood, with what it extends
    inputs: str  # a digest of the network and profiles that it read
    shards: int = Field(ge=1, le=100_000)


def shard_path(folder: Path, number: int) -> Path:
    return folder / f"shard-{number:05}.parquet"


def write_manifest(folder: Path, manifest: Manifest) -> None:
    source = manifest.source.with_path(partial(portable, folder=folder))
    manifest = manifest.model_copy(update={"source": source})
    with replacing(folder / MANIFEST) as draft:
        draft.write_text(header_text("dataset", VERSION, manifest), encoding="utf-8")


def read_manifest(folder: Path) -> Manifest:
    try:
        manifest = read_header((folder / MANIFEST).read_bytes(), "dataset", VERSION, Manifest)
    except OSError:
        cause = f"a dataset is a folder with a {MANIFEST}, which `gridtwin dataset` writes"
        raise InputError(f"{folder}: {cause if folder.exists() else 'no such folder'}") from None
    except InputError as error:
        raise InputError(f"{folder / MANIFEST}: {error}") from None
    source = manifest.source.with_path(partial(located_from, folder=folder))
    return manifest.model_copy(update={"source": source})


def encoded_shard(data: Dataset) -> bytes:
    table = pa.Table.from_pandas(data.rows.assign(label=data.labels), preserve_index=False)
    x = pa.FixedSizeListArray.from_arrays(data.x.ravel(), math.prod(data.spec.shape))
    parquet.write_table(
        table.append_column("x", x).replace_schema_metadata(),
        content := io.BytesIO(),
        use_dictionary=False,
        compression="none",  # noisy signals do not shrink
        write_statistics=False,
        write_page_checksum=True,
    )
    return content.getvalue()


def write_shard(path: Path, data: Dataset) -> None:
    with replacing(path) as draft:
        draft.write_bytes(encoded_shard(data))


@contextmanager
def _reading(path: Path, columns: list[str] | None = None) -> Iterator[Any]:
    try:
        yield read_parquet(path, columns, page_checksum_verification=True)
    except (OSError, ValueError, KeyError, AttributeError, pa.ArrowException) as error:
        cause = "delete it, and run the same `gridtwin dataset` command to simulate it again"
        raise InputError(f"{path}: is damaged ({error!s:.100}); {cause}") from None


def _read_shard(path: Path, manifest: Manifest) -> Dataset:
    spec = manifest.spec
    with _reading(path) as table:
        x = table["x"].combine_chunks().flatten().to_numpy().reshape(len(table), *spec.shape)
        rows = table.drop_columns(["x", "label"]).to_pandas(ignore_metadata=True)
        y = spec.class_numbers(table["label"].to_pylist())
        if not {"seed", "split"} <= set(rows):
            raise ValueError("it lacks the columns seed and split")
    return Dataset(x.astype(np.float32), y, rows, spec, manifest.source)


def load_shards(path: str | PathLike[str]) -> Iterator[Dataset]:
    """Yield a dataset of any size one shard at a time."""
    manifest = read_manifest(folder := Path(path))
    paths = [shard_path(folder, number) for number in range(manifest.shards)]
    reading([folder / MANIFEST, *paths])
    if missing := sum(not shard.exists() for shard in paths):
        raise InputError(
            f"{folder}: {missing} of {len(paths)} shards are missing; "
            "run the same `gridtwin dataset` command again to finish it"
        )
    return (_read_shard(shard, manifest) for shard in paths)


def count_rows(folder: Path) -> Counter[tuple[str, str]]:
    """Return how many rows there are of each split and class, without reading the signals."""
    counts: Counter[tuple[str, str]] = Counter()
    for number in range(read_manifest(folder).shards):
        with _reading(shard_path(folder, number), ["split", "label"]) as table:
            counts.update(zip(*table.to_pydict().values(), strict=True))
    return counts


def load_dataset(path: str | PathLike[str]) -> Dataset:
    """Read the folder that `gridtwin dataset` wrote."""
    shards = load_shards(path)
    size_bytes = sum(shard.stat().st_size for shard in Path(path).glob("shard-*.parquet"))
    refuse_past_memory(size_bytes, "read it with load_shards, or simulate fewer cases")
    return concatenate(list(shards))
