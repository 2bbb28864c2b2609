"""Limits on what a compressed file may unpack to, checked before it is unpacked."""

import io
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from .errors import InputError

_FREE_BYTES, _LARGEST_RATIO = 2**25, 100
_FREE_TABLE_BYTES = 2**28  # a constant column shrinks to almost nothing


def allowed_bytes(packed_bytes: int) -> int:
    return _FREE_BYTES + _LARGEST_RATIO * packed_bytes


def allowed_table_bytes(packed_bytes: int) -> int:
    return _FREE_TABLE_BYTES + _LARGEST_RATIO * packed_bytes


class Allowance:
    """What a zip, with all the zips inside it, may still unpack to."""

    def __init__(self, most_bytes: int) -> None:
        self._most = self._left = most_bytes

    def members(self, content: bytes) -> dict[str, bytes]:
        archive, members = ZipFile(io.BytesIO(content)), {}
        self._left -= sum(member.file_size for member in archive.infolist())
        if self._left < 0:
            raise InputError(f"unpacks to more than {self._most:,} bytes")
        for member in archive.infolist():
            if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # others ignore a bound
                raise InputError("is compressed in a way that gridtwin never writes")
            with archive.open(member) as file:  # its stated size may be untrue
                members[member.filename] = file.read(member.file_size)
        return members


def read_parquet(path: Path, columns: list[str] | None = None, **options: Any) -> Any:
    """Return an Arrow table, or raise ValueError if it is out of proportion to its file."""
    from pyarrow import parquet

    with parquet.ParquetFile(path, **options) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        chunks = (group.column(k) for group in groups for k in range(group.num_columns))
        size = sum(max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)
        if size > (most := allowed_table_bytes(path.stat().st_size)):
            raise ValueError(f"it unpacks to more than {most:,} bytes")
        return file.read(columns)
