"""The table that rows are synthesised from, and new rows written in its form."""

import codecs
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv, parquet

from ...diagnosis.data.dataset import Dataset, concatenate
from ...diagnosis.data.labelled import label_column, labelled_rows
from ...diagnosis.shards import load_dataset, read_manifest, shard_path, write_manifest, write_shard
from ...twin.core.arrays import Floats
from ...twin.core.atomic import replacing
from ...twin.core.errors import InputError
from ...twin.core.file_kinds import CSV, TABLES, head
from ...twin.core.guard import reading
from ...twin.core.outputs import check_output
from ...twin.core.spreadsheets import inert
from ...twin.io.tables import BINARY_SUFFIXES, DataTable

_LARGEST_WHOLE = 2**53
_VALIDATION_SHARE = 0.1


class Original:
    """`data` has the classes and splits, and `x` the same rows in full precision."""

    def __init__(self, path: Path, label: str | None, ignore: Sequence[str], encoding: str) -> None:
        self.path, self.is_dataset = path, path.is_dir()
        # New rows keep a CSV file's encoding, so that `train` reads both with one --encoding.
        is_text = not self.is_dataset and path.suffix.lower() not in BINARY_SUFFIXES
        self._encoding = encoding if is_text else "utf-8"
        reading([path])
        if self.is_dataset:
            self.data, self.label = _honest_rows(path, ignore), label or "label"
            self.x = self.data.x.astype(float)
            self.headings = [*self.data.spec.features, self.label]
        else:
            table = DataTable(path, encoding=encoding)
            self.data, self.headings = labelled_rows(table, label, ignore), table.headings
            self.label = table.headings[label_column(table, label)]
            self.x = np.column_stack(
                [table.numbers(table.find(x)) for x in self.data.spec.features]
            )

    @property
    def left_empty(self) -> list[str]:
        """The columns that hold text, count or date the rows, or were to be ignored."""
        return [x for x in self.headings if x not in (self.label, *self.data.spec.features)]

    def check_destination(self, out: Path, is_named: bool) -> None:
        if not is_named:
            check_output(out, CSV._replace(name="synthetic table", is_own=self._is_like), False)
        elif out.suffix.lower() in TABLES or not self.is_dataset:
            check_output(out, TABLES)
        elif not out.parent.is_dir() or (out.exists() and (out.is_file() or any(out.iterdir()))):
            raise InputError(f"--out {out}: needs a new or empty folder, in one that exists")

    def _is_like(self, path: Path) -> bool:
        """A CSV file bears no mark, so an earlier output is known by its name and headings."""
        headings = [inert(name).replace('"', '""') for name in self.headings]
        lines = ",".join(headings), ",".join(f'"{name}"' for name in headings)
        return head(path).startswith(tuple(f"{line}\n".encode(self._encoding) for line in lines))

    def write_like(self, out: Path, x: Floats, y: NDArray[np.int64]) -> None:
        if out.suffix.lower() in TABLES:
            self._write_table(out, x, y)
        else:
            self._write_dataset(out, x, y)

    def _write_table(self, out: Path, x: Floats, y: NDArray[np.int64]) -> None:
        is_whole = ((self.x == self.x.round()) & (np.abs(self.x) < _LARGEST_WHOLE)).all(0)
        columns = {
            name: pa.array(values.astype(np.int64) if whole else values)
            for name, values, whole in zip(self.data.spec.features, x.T, is_whole, strict=True)
        }
        shown = inert if out.suffix.lower() == ".csv" else str
        columns[self.label] = _typed(list(map(shown, self.data.spec.classes))).take(y)
        empty = pa.nulls(len(y), pa.string())
        table = pa.table([columns.get(name, empty) for name in self.headings], self.headings)
        with replacing(out) as draft:
            if out.suffix.lower() == ".csv":
                texts = "".join([*self.headings, *self.data.spec.classes])
                # Arrow's "needed" quotes all text, which the original hardly did.
                style = "needed" if set(texts) & set(',"\r\n') else "none"
                options = csv.WriteOptions(quoting_style=style, quoting_header=style)
                with codecs.EncodedFile(draft.open("wb"), "utf-8", self._encoding) as file:
                    csv.write_csv(
                        table.rename_columns(list(map(inert, self.headings))), file, options
                    )
            else:
                parquet.write_table(table, draft, use_dictionary=[self.label])

    def _write_dataset(self, out: Path, x: Floats, y: NDArray[np.int64]) -> None:
        """Synthetic rows train and validate, and the real rows that were held out test."""
        is_validation = np.random.default_rng(0).random(len(y)) < _VALIDATION_SHARE
        rows = pd.DataFrame({"seed": -1 - np.arange(len(y)), "attack": ""})
        rows["split"] = np.where(is_validation, "validation", "train")
        synthetic = Dataset(x.astype(np.float32), y, rows, self.data.spec)
        changes = {"shards": 1, "inputs": "synthetic"}
        out.mkdir(exist_ok=True)
        write_shard(shard_path(out, 0), concatenate([synthetic, self.data.split("test")]))
        write_manifest(out, read_manifest(self.path).model_copy(update=changes))


def _honest_rows(folder: Path, ignore: Sequence[str]) -> Dataset:
    if ignore:
        raise InputError(f"{folder}: --ignore is for a table, not for a dataset's folder")
    if not read_manifest(folder).spec.features:
        raise InputError(f"{folder}: holds windows, but synthesis needs a table of features")
    data = load_dataset(folder)
    return data[~data.is_attacked]


def _typed(classes: Sequence[str]) -> pa.Array:
    """Labels that are whole numbers stay numbers."""
    is_whole = all(
        name.isdecimal() and len(name) < 16 and name == str(int(name)) for name in classes
    )
    return pa.array(list(map(int, classes)) if is_whole else classes)
