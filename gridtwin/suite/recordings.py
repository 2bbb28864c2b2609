"""The folder of a sweep's recordings, which never holds those of two sweeps."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..twin.core.atomic import discard_abandoned_drafts, drafting
from ..twin.core.errors import InputError
from ..twin.core.file_kinds import RECORDING
from ..twin.core.outputs import check_replaceable
from .examining import CaseRun

_NAME = re.compile(r"point\d+-seed\d+\.parquet")


def recording_path(folder: Path, run: CaseRun) -> Path:
    return folder / f"point{run.point}-seed{run.seed}.parquet"


def earlier_recordings(folder: Path) -> list[Path]:
    """Check that the folder can take a sweep, and return what an earlier one left in it."""
    with drafting(folder / "point0-seed0.parquet") as draft:
        if folder.is_file():
            raise InputError(f"{folder}: is a file, but recordings need a folder")
        folder.mkdir(parents=True, exist_ok=True)
        discard_abandoned_drafts(folder)
        draft.write_bytes(b"\0")
        earlier = [path for path in folder.iterdir() if _NAME.fullmatch(path.name)]
    for path in earlier:
        check_replaceable(path, RECORDING)
    return earlier


def in_place_of(earlier: list[Path], runs: Iterator[CaseRun]) -> Iterator[CaseRun]:
    """Delete the earlier recordings once there is a new one, so that bad input costs none."""
    for run in runs:
        if earlier and not run.error and "recording" in run.values:
            for path in set(earlier) - {Path(run.values["recording"])}:
                path.unlink(missing_ok=True)
            earlier = []
        yield run
