"""Writing a dataset: as a folder that an interrupted run goes on with, or as one table."""

import json
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path

import pandas as pd

from ..diagnosis.dataset import Dataset
from ..diagnosis.diagnoser import Progress, quiet
from ..diagnosis.shards import (
    MANIFEST,
    Manifest,
    read_manifest,
    shard_path,
    write_manifest,
    write_shard,
)
from ..diagnosis.spec import Source
from ..twin.atomic import replacing
from ..twin.errors import InputError
from .generation import digest, portable, recipe_for, shard_count, simulate_shards


def write_dataset(
    source: Source,
    path: str | PathLike[str],
    executor: Executor | None = None,
    progress: Progress = quiet,
) -> int:
    """Write the shards that a folder still lacks, and return how many that was."""
    folder, recipe = Path(path), recipe_for(source)
    manifest = Manifest(
        spec=recipe.spec,
        units=recipe.spec.units,
        source=portable(source),
        scenario=recipe.study.document.tree,
        inputs=digest(recipe),
        shards=shard_count(source),
    )
    _claim(folder, manifest)
    missing = [k for k in range(manifest.shards) if not shard_path(folder, k).exists()]
    for done, shard in enumerate(simulate_shards(recipe, missing, False, executor)):
        write_shard(shard_path(folder, missing[done]), shard)
        progress(1 - (len(missing) - done - 1) / manifest.shards)
    for draft in folder.glob(".*.part"):  # of a run that was killed
        draft.unlink(missing_ok=True)
    return len(missing)


def _claim(folder: Path, manifest: Manifest) -> None:
    """Start a dataset in an empty folder, or check that the one there is the same."""
    if (folder / MANIFEST).exists() and any(folder.glob("*.parquet")):
        ours, theirs = (json.loads(m.model_dump_json()) for m in (manifest, read_manifest(folder)))
        for tree in (ours, theirs):
            tree |= tree.pop("source") | {"scenario": tree["scenario"]}
        if differing := [key for key in ours if ours[key] != theirs[key]]:
            cause = f"holds a dataset that differs in {', '.join(differing)}"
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
    with replacing(path) as draft:
        (frame.to_csv if path.suffix.lower() == ".csv" else frame.to_parquet)(draft, index=False)
    return frame
