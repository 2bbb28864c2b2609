"""Writing a dataset: as a folder that an interrupted run goes on with, or as one table."""

import json
import zlib
from concurrent.futures import Executor
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from ..diagnosis.data.dataset import Dataset
from ..diagnosis.data.spec import Source
from ..diagnosis.shards import (
    MANIFEST,
    Manifest,
    encoded_shard,
    read_manifest,
    shard_path,
    write_manifest,
)
from ..twin.components.scenario import kinds_in
from ..twin.core.atomic import replacing
from ..twin.core.errors import InputError
from ..twin.core.progress import Progress, quiet
from ..twin.core.registry import plug_in_sources
from ..twin.core.spreadsheets import write_frame
from ..twin.parallel.choosing import workers_for
from ..twin.parallel.pool import Cluster
from .generation import holds_a_net, recipe_for, shard_count, simulate_shard
from .recipe import Recipe


def write_dataset(
    source: Source,
    path: str | PathLike[str],
    executor: Executor | None = None,
    progress: Progress = quiet,
    cluster: Cluster = None,
) -> int:
    """Write the shards that a folder still lacks, and return how many that was.

    An executor or a Dask cluster simulates and encodes them. Only this process writes.
    """
    if holds_a_net(source):
        raise InputError("save the network with pandapower.to_json, and name that file instead")
    folder, recipe = Path(path), recipe_for(source)
    manifest = Manifest(
        spec=recipe.spec,
        units=recipe.spec.units,
        source=source,
        scenario=recipe.template.document.tree,
        inputs=_digest(recipe),
        shards=shard_count(source),
    )
    with workers_for(executor or cluster) as workers:
        _claim(folder, manifest)
        missing = [k for k in range(manifest.shards) if not shard_path(folder, k).exists()]
        shards = workers.results(partial(_encoded, recipe), missing)
        for done, (k, content) in enumerate(shards, manifest.shards - len(missing) + 1):
            with replacing(shard_path(folder, missing[k])) as draft:
                draft.write_bytes(content)
            progress(done / manifest.shards)
    for draft in folder.glob(".*.part"):  # of a run that was killed
        draft.unlink(missing_ok=True)
    return len(missing)


def _encoded(recipe: Recipe, number: int) -> bytes:
    return encoded_shard(simulate_shard(recipe, number))


def _digest(recipe: Recipe) -> str:
    """Sum up this release, the scenario, its files and its plug-ins, to notice when they change."""
    draw = recipe.template.draw(0)
    rows = [row.values for row in draw.network.rows(*draw.network.tables)]
    curves = [np.asarray(part).tolist() for curve in draw.curves for part in curve]
    code = plug_in_sources([type(recipe), *kinds_in(draw.scenario)])
    inputs = version("gridtwin"), recipe.template.document.tree, rows, curves, *code
    return f"{zlib.crc32(repr(inputs).encode()):08x}"


def _claim(folder: Path, manifest: Manifest) -> None:
    """Start a dataset in an empty folder, or check that the one there is the same."""
    if (folder / MANIFEST).exists() and any(folder.glob("*.parquet")):
        ours, theirs = (json.loads(m.model_dump_json()) for m in (manifest, read_manifest(folder)))
        for tree in (ours, theirs):
            tree |= tree.pop("source") | {"scenario": tree["scenario"]}
        if differing := [key for key in ours if ours[key] != theirs[key]]:
            cause = f"holds a dataset that differs in {', '.join(differing)}"
            if differing == ["inputs"]:
                cause += ": it is of another release of gridtwin, or a file has changed since"
            raise InputError(f"{folder}: {cause}; delete it, or choose another --out")
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        is_used = any(x.suffix != ".part" and x.name != MANIFEST for x in folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: cannot be a dataset's folder: {error.strerror}") from None
    if is_used:
        raise InputError(f"{folder}: holds other files; choose an empty or new folder for --out")
    if (folder / MANIFEST).exists():  # of a run that failed at once, unless it is someone else's
        read_manifest(folder)
    write_manifest(folder, manifest)


def write_table(data: Dataset, path: Path) -> pd.DataFrame:
    """Write features, `label`, `seed` and `split` as CSV or Parquet. Forged rows are left out."""
    frame = data[~data.is_attacked].to_pandas()[[*data.spec.features, "label", "seed", "split"]]
    write_frame(frame, path)
    return frame
