"""Writing COMTRADE 2013, with primary values as 32-bit floats."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ...core.atomic import replacing
from ...core.errors import InputError
from ...core.file_kinds import DAT
from ...core.outputs import check_replaceable, data_file_of
from ...io.units import in_si
from .storable import Storable

_LARGEST_STAMP = 4e9
_START = "01/01/2000,00:00:00.000000"  # a simulation has no date


@contextmanager
def comtrade_writer(path: Path) -> Iterator[Callable[[Storable], None]]:
    """Yield a function that appends a recording. The `.dat` file appears beside `path`."""
    count, origin_s, tick_us = 0, 0.0, 1.0
    head: list[str] = []
    rate_hz: float | None = None

    def write(recording: Storable) -> None:
        nonlocal count, origin_s, tick_us, head, rate_hz
        columns = recording.stored_columns()
        t_s = columns.pop("t_s")
        if not head:
            head, rate_hz = _head(recording, list(columns)), _even_rate(recording)
            longest_us = 1e6 * max(recording.duration_s, recording.scenario.duration_s)
            tick_us = 10.0 ** math.ceil(math.log10(longest_us / _LARGEST_STAMP))
            origin_s, tick_us = t_s[0], max(tick_us, 1.0 if rate_hz else 1e-3)
        rows = np.empty(len(t_s), [("n", "<u4"), ("stamp", "<u4"), ("x", "<f4", len(columns))])
        rows["n"] = count + 1 + np.arange(len(t_s))
        stamps = np.round((t_s - origin_s) * 1e6 / tick_us)
        if stamps.max(initial=0) > _LARGEST_STAMP:
            cause = "the run is too long for time stamps that were sized for its duration_s"
            raise InputError(f"{path}: {cause}; raise that, or write .parquet")
        rows["stamp"] = stamps
        rows["x"] = np.stack(list(columns.values()), axis=1, dtype=np.float32)
        data.write(rows.tobytes())
        count += len(rows)

    check_replaceable(data_path := data_file_of(path), DAT)
    with replacing(path) as draft, replacing(data_path) as rest, rest.open("wb") as data:
        yield write
        rates = ["1", f"{rate_hz:.15g},{count}"] if rate_hz else ["0", f"0,{count}"]
        lines = [*head, *rates, _START, _START, "FLOAT32", f"{tick_us:g}", "0,0", "0,0", ""]
        draft.write_bytes("\r\n".join(lines).encode())


def _even_rate(recording: Storable) -> float | None:
    """Return the fastest sensor's rate, if every other's samples fall on its own."""
    rates = np.array([recording.scenario.rate_of(x) for x in recording.scenario.sensors])
    ratios = rates.max() / rates
    return float(rates.max()) if np.allclose(ratios, ratios.round(), rtol=1e-12) else None


def _head(recording: Storable, names: list[str]) -> list[str]:
    station = re.sub(r"[,\s]+", " ", recording.name)[:64]
    lines = [f"{station},gridtwin,2013", f"{len(names)},{len(names)}A,0D"]
    for k, name in enumerate(names, 1):
        sensor, _, channel = name.rpartition(".")
        stem, _, suffix = channel.partition("_")
        unit, _ = in_si(suffix) or (suffix, 1.0)
        phase = stem[1].upper() if re.fullmatch("[vi][abc]", stem) else ""
        lines.append(f"{k},{name},{phase},{sensor},{unit},1,0,0,-3.4028E38,3.4028E38,1,1,P")
    return [*lines, f"{recording.network.f_hz:g}"]
