"""The channels of a TDMS file, from LabVIEW or another program of NI's. npTDMS reads it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from .clock_names import unit_of_time
from .limits import Limit, read_as
from .series import Columns, Series, joined

_LOGS = ("reader", "scaling", "tdms_segment", "base_segment", "types")


def read_tdms(path: Path, table: str | None, largest_bytes: int) -> Columns:
    from nptdms import TdmsFile

    # Given a path, npTDMS would trust any index file beside it, which may be stale.
    with read_as("a TDMS file"), _complaints() as complaints, path.open("rb") as file:
        with TdmsFile.open(file) as outline:
            count = sum(len(x) for group in outline.groups() for x in group.channels())
        Limit(largest_bytes // 8, "values").count(count)
        file.seek(0)
        channels = [x for group in TdmsFile.read(file).groups() for x in group.channels() if len(x)]
        found = _series(channels)
    for complaint in complaints:
        if "scale" in complaint:  # the values would be raw counts
            raise InputError(f"cannot be scaled ({complaint}); log it with scaled values")
    notes = [f"The file may be cut short or damaged: {x:.100}." for x in dict.fromkeys(complaints)]
    try:
        columns = joined(found, table)
    except InputError as error:
        raise InputError(". ".join([str(error), *notes[:1]])) from None
    return columns._replace(notes=columns.notes + notes[:3])


@contextmanager
def _complaints() -> Iterator[list[str]]:
    """Collect what npTDMS would only print."""
    found: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        found.append(record.getMessage())
        return False

    logs = [logging.getLogger(f"nptdms.{name}") for name in _LOGS]
    for log in logs:
        log.addFilter(keep)
    try:
        yield found
    finally:
        for log in logs:
            log.removeFilter(keep)


def _series(channels: list[Any]) -> list[Series]:
    @cache
    def times(count: int, start_s: float, step_s: float) -> Series:
        return Series("t_s", start_s + step_s * np.arange(count))

    starts = [channel.properties.get("wf_start_time") for channel in channels]
    first = min((x for x in starts if isinstance(x, np.datetime64)), default=None)
    found = []
    for channel, start in zip(channels, starts, strict=True):
        about, values, clock = channel.properties, channel[:], None
        if values.dtype.kind not in "biufMO":
            continue
        step = float(about.get("wf_increment", 0))
        unit_s = unit_of_time(f"t [{about.get('wf_xunit_string') or 's'}]")
        if unit_s and 0 < step < np.inf:
            start_s = float(about.get("wf_start_offset", 0)) * unit_s
            if isinstance(start, np.datetime64) and first is not None:
                start_s += float((start - first) / np.timedelta64(1, "s"))
            clock = times(len(values), start_s, step * unit_s)
        unit = str(about.get("unit_string") or about.get("NI_UnitDescription") or "").strip()
        values = values.astype(np.uint8) if values.dtype == bool else values
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        found.append(Series(f"{channel.group_name}.{channel.name}", values, unit, clock))
    return found
