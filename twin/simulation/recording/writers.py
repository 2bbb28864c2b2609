"""Recordings as CSV, Parquet and COMTRADE files."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.atomic import replacing
from ...core.errors import InputError
from ...core.spreadsheets import inert
from ...io.record import RECORDING_VERSION
from .comtrade import comtrade_writer
from .storable import Storable

TABLE_SUFFIXES = (".csv", ".parquet", ".cfg")


Writer = Callable[[Storable], None]


def table_writer(destination: str | PathLike[str]) -> AbstractContextManager[Writer]:
    """Yield a function that appends a recording. The file appears once all are written."""
    path = Path(destination)
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"{path}: a recording is saved as {' or '.join(TABLE_SUFFIXES)}")
    return comtrade_writer(path) if path.suffix.lower() == ".cfg" else _arrow_writer(path)


@contextmanager
def _arrow_writer(path: Path) -> Iterator[Writer]:
    import pyarrow as pa
    from pyarrow import csv, parquet

    is_csv, writer, about = path.suffix.lower() == ".csv", None, {}

    def column(values: NDArray[np.float64]) -> Any:
        """Arrow's own conversion would import pandas."""
        data = pa.py_buffer(np.ascontiguousarray(values, float))
        return pa.Array.from_buffers(pa.float64(), len(values), [None, data])

    def write(recording: Storable) -> None:
        nonlocal writer, about
        table = pa.table({name: column(x) for name, x in recording.stored_columns().items()})
        if is_csv:
            table = table.rename_columns(list(map(inert, table.column_names)))
        if writer is None and is_csv:
            options = csv.WriteOptions(quoting_header="none")
            writer = closing.enter_context(
                csv.CSVWriter(draft, table.schema, write_options=options)
            )
        elif writer is None:
            writer = closing.enter_context(
                parquet.ParquetWriter(draft, table.schema, use_dictionary=False, store_schema=False)
            )
        writer.write_table(table)
        about = {"version": RECORDING_VERSION} | recording.metadata()

    with replacing(path) as draft, ExitStack() as closing:
        yield write
        if writer is not None and not is_csv:
            writer.add_key_value_metadata({"gridtwin": json.dumps(about)})
