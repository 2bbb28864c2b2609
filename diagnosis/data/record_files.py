"""Which files are a user's labelled records, and the class that each one's place gives it."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...twin.core.errors import InputError
from ...twin.core.guard import reading
from ...twin.io.layout import words
from ...twin.io.tables import BINARY_SUFFIXES, DataTable
from .labelled import SPLIT_WORDS, label_column, own_splits

LIST_NAME = "labels.csv"
MOST_RECORDS = 100_000
_SUFFIXES = (".csv", ".tsv", ".cfg", ".cff", *BINARY_SUFFIXES)
_COMPANIONS = (".dat", ".hdr", ".inf", ".tdms_index")
_COUNTER = re.compile(r"[ _.-]*\(?\d+\)?$")


class RecordFile(NamedTuple):
    """A record, and what is known of it before it is opened."""

    path: Path
    label: str
    is_by_name: bool = False  # so that a column of classes in it counts for more
    split: str = ""
    start_s: float | None = None
    end_s: float | None = None


def find_records(paths: Sequence[Path], encoding: str) -> tuple[list[RecordFile], list[str]]:
    """Return the records in a folder, in a folder for each class, or in these files; and notes."""
    if not paths[0].is_dir():
        return _by_name([RecordFile(path, "") for path in paths]), []
    if len(paths) == 1 and (paths[0] / LIST_NAME).is_file():
        reading([paths[0] / LIST_NAME])
        return _listed(DataTable(paths[0] / LIST_NAME, encoding=encoding, is_text=True)), []
    found, skipped = list[RecordFile](), []
    for folder in paths:
        before = len(found)
        for path in _files(folder):
            if path.suffix.lower() in _SUFFIXES:
                parts = [folder.resolve().name] * (len(paths) > 1)
                found.append(_by_folders(path, [*parts, *path.relative_to(folder).parts[:-1]]))
            elif path.suffix.lower() not in _COMPANIONS:
                skipped.append(path.name)
        if len(found) == before:
            raise InputError(
                f"{folder}: holds neither the dataset.json that `gridtwin dataset` writes, nor "
                f"records, which end in {', '.join(_SUFFIXES)}"
            )
    notes = [f"Files of other kinds are left out: {', '.join(skipped):.200}."] * bool(skipped)
    if (loose := [x for x in found if not x.label]) and len(loose) < len(found):
        raise InputError(f"{loose[0].path}: is in no class's folder, unlike the other records")
    return _by_name(found) if loose else found, notes


def is_one_class(folder: Path) -> bool:
    """Say whether a folder may be a class, because nothing inside it deals out its records."""
    is_flat = all(path.parent == folder for path in _files(folder))
    return is_flat and not (folder / LIST_NAME).exists()


def _files(folder: Path) -> list[Path]:
    found, folders, seen = list[Path](), [folder], set[Path]()
    while folders:
        if (whole := (current := folders.pop()).resolve()) in seen:  # links may go in a circle
            continue
        seen.add(whole)
        try:
            for path in current.iterdir():
                if not path.name.startswith((".", "~$", "__MACOSX")):
                    (folders if path.is_dir() else found).append(path)
        except OSError as error:
            raise InputError(f"{current}: {error.strerror}") from None
        if len(found) + len(folders) + len(seen) > MOST_RECORDS:
            raise InputError(f"{folder}: holds more than {MOST_RECORDS:,} files")
    return sorted(found)


def _by_folders(path: Path, folders: list[str]) -> RecordFile:
    splits = [SPLIT_WORDS[x.lower()] for x in folders if x.lower() in SPLIT_WORDS]
    classes = [x for x in folders if x.lower() not in SPLIT_WORDS]
    return RecordFile(path, "".join(classes[:1]), split="".join(splits[:1]))


def _by_name(files: list[RecordFile]) -> list[RecordFile]:
    """Take `sag_1` and `sag_2` as one class, if the other classes are numbered so too."""
    stems = [x.path.stem for x in files]
    bare = [_COUNTER.sub("", stem) for stem in stems]
    counts = Counter(bare)
    are_numbered = "" not in counts and len(counts) > 1 and min(counts.values()) > 1
    names = bare if are_numbered else stems
    return [x._replace(label=name, is_by_name=True) for x, name in zip(files, names, strict=True)]


def _listed(table: DataTable) -> list[RecordFile]:
    if len(table) > MOST_RECORDS:
        raise table.error(f"lists more than {MOST_RECORDS:,} files")
    names, labels = table.cells(table.find("file")), table.cells(label_column(table, None))
    splits = own_splits(table) or [""] * len(table)
    spans = [
        table.checked_numbers(table.find(name), allow_missing=True).tolist()
        if words(name) in map(words, table.headings)
        else [math.nan] * len(table)
        for name in ("start_s", "end_s")
    ]
    found = []
    for row, (name, label, split, *span) in enumerate(
        zip(names, labels, splits, *spans, strict=True)
    ):
        if not (path := table.path.parent / name.replace("\\", "/")).is_file():
            raise table.error(f"there is no file {name!r}", row)
        if not label:
            raise table.error(f"{name} has no class", row)
        start_s, end_s = (None if math.isnan(x) else x for x in span)
        found.append(RecordFile(path, label, split=split, start_s=start_s, end_s=end_s))
    return found
