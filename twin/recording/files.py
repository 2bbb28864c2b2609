"""Recordings as CSV and Parquet files."""

import json
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from ..atomic import replacing
from ..errors import InputError

if TYPE_CHECKING:
    from .recording import Recording

FORMAT_VERSION = 1
TABLE_SUFFIXES = (".csv", ".parquet")


def write_table(recording: "Recording", destination: str | PathLike[str]) -> None:
    import pyarrow as pa
    from pyarrow import csv, parquet

    path = Path(destination)
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"{path}: a recording is saved as {' or '.join(TABLE_SUFFIXES)}")
    truth = {
        f"truth.{name}": x for name, x in recording.columns(truth=True).items() if name != "t_s"
    }
    about = json.dumps({"version": FORMAT_VERSION} | recording.metadata())
    table = pa.table(recording.columns() | truth, metadata={"gridtwin": about})
    with replacing(path) as draft:
        if path.suffix.lower() == ".csv":
            csv.write_csv(table, draft, csv.WriteOptions(quoting_header="none"))
        else:
            parquet.write_table(table, draft, use_dictionary=False)
