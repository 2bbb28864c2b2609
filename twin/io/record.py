"""Signals read from a file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import InputError, suggest
from .channels import SIGNALS, FileChannel, own_name
from .readings.meter import WaveformMeter, averaging
from .readings.names import LINES, PHASES
from .tables import Values

if TYPE_CHECKING:
    import pandas as pd


# Of the files that gridtwin writes.
RECORDING_VERSION = 1
TRUTH_PREFIX = "truth."
_ROUNDED_STAMP = 0.1  # of a sample: times this near an even grid are taken to be on it


@dataclass(frozen=True, eq=False)
class Record:
    """Primary values in SI units, on one time axis that starts at zero. NaN is a missing sample.

    A channel that alone stands for one of gridtwin's signals has its name, such as `ia_a`.
    The others keep the file's.
    """

    path: Path
    t_s: Values = field(repr=False)
    channels: Sequence[FileChannel] = field(repr=False)
    truth: dict[str, Values] = field(repr=False, default_factory=dict)  # in gridtwin's own files
    listed: Sequence[FileChannel] = field(repr=False, default=())  # chosen, but not as any signal
    f_hz: float | None = None  # nominal, if the file says
    trigger_s: float | None = None
    notes: tuple[str, ...] = ()
    begins_at: str = ""  # the first sample's time in the file, unless that is zero

    @property
    def duration_s(self) -> float:
        """The time of the last sample."""
        return float(self.t_s[-1])

    @property
    def rate_hz(self) -> float:
        """The usual rate. Samples need not be evenly spaced."""
        return float(1 / np.median(np.diff(self.t_s)))

    @property
    def signals(self) -> list[str]:
        """The name of each channel, as `read` and `to_pandas` have it."""
        return list(self._by_name)

    @property
    def units(self) -> dict[str, str]:
        """Each signal's unit: SI where it was understood, and otherwise the file's."""
        return {name: channel.unit for name, channel in self._by_name.items()}

    @property
    def labels(self) -> dict[str, str]:
        """What the file calls each signal."""
        return {name: channel.label for name, channel in self._by_name.items()}

    def times(self, signal: str | None = None) -> Values:
        """Return the samples' times, which are the same for every signal."""
        return self.t_s

    def has(self, signal: str) -> bool:
        """Say whether any channel may be this signal; `read` refuses any that is in doubt."""
        is_unscaled = any(channel.unscaled == signal for channel in self.channels)
        return signal in self._by_name or signal in self._candidates or is_unscaled

    def read(self, signal: str, truth: bool = False) -> Values:
        """Return a channel by its name or label, or the only one that may be, say, `ia_a`."""
        channel = self._by_name.get(signal) or self._only(signal)
        if truth and channel.label not in self.truth:
            raise InputError(f"{self.path}: holds no true values of {signal}")
        return self.truth[channel.label] if truth else channel.values

    def read_all(self, signals: Sequence[str]) -> Values:
        """Return an array over (signal, sample). Unrecognised listed channels fill it in order."""
        if len(self.listed) == len(signals):
            return np.stack([channel.values for channel in self.listed])
        return np.stack([self.read(signal) for signal in signals])

    def labels_of(self, signals: Sequence[str]) -> list[str]:
        """Return what the file calls the channels that `read_all` takes for these signals."""
        if len(self.listed) == len(signals):
            return [channel.label for channel in self.listed]
        return [(self._by_name.get(signal) or self._only(signal)).label for signal in signals]

    def to_pandas(self, truth: bool = False) -> "pd.DataFrame":
        """Return a table with `t_s` and a column for each signal."""
        import pandas as pd

        columns = {"t_s": self.t_s} | {x: self.read(x, truth) for x in self.signals}
        if any(values.dtype != float for values in columns.values()):
            return pd.DataFrame(columns)
        block = np.array([*columns.values()]).T  # which pandas takes far sooner than many columns
        return pd.DataFrame(block, columns=list(columns), copy=False)

    def meter(
        self,
        sensor: str | None = None,
        truth: bool = False,
        f_hz: float | None = None,
        averaging_s: float = 0.0,
    ) -> WaveformMeter:
        """Return the readings of its waveforms, or of one sensor's in gridtwin's own files.

        `f_hz` is the nominal frequency, and `averaging_s` the time that a sample is the mean over.
        """
        f_hz, prefix = self.f_hz if f_hz is None else f_hz, f"{sensor}." if sensor else ""
        if not (f_hz and f_hz > 0):
            raise InputError(f"{self.path}: give its nominal frequency, as in meter(f_hz=50)")
        names = [x for x in (*PHASES["v"], *LINES, *PHASES["i"]) if self.has(prefix + x)]
        waves = {x: self.read(prefix + x, truth).astype(float) for x in names or PHASES["v"]}
        rate_hz = (len(self.t_s) - 1) / self.duration_s
        if abs(self.t_s * rate_hz - np.arange(len(self.t_s))).max() > _ROUNDED_STAMP:
            rate_hz = self.rate_hz
            t_s = np.arange(int(self.duration_s * rate_hz) + 1) / rate_hz
            waves = {name: np.interp(t_s, self.t_s, wave) for name, wave in waves.items()}
        if not 0 <= averaging_s * rate_hz < 1.001:
            raise InputError(f"{self.path}: averaging_s is from 0 to one sample, {1 / rate_hz:g} s")
        peaks = {name: float(np.fmax.reduce(abs(x), initial=0)) for name, x in waves.items()}
        full_scale = {x[0]: max(peaks[y] for y in peaks if y[0] == x[0]) for x in peaks}
        return WaveformMeter(
            str(self.path), waves, rate_hz, f_hz, averaging(averaging_s, f_hz), full_scale
        )

    def scale_request(self, channel: FileChannel, signal: str) -> InputError:
        return InputError(
            f"{self.path}: the unit of {channel.label!r} is not that of {signal}; give its scale "
            f"with channels, as {signal}=FACTOR*{channel.label}, where FACTOR multiplies the "
            "numbers in the file"
        )

    @cached_property
    def _candidates(self) -> dict[str, list[FileChannel]]:
        found: dict[str, list[FileChannel]] = {}
        for channel in sorted(self.channels, key=lambda channel: channel.rank):
            if channel.signal:
                best = found.setdefault(channel.signal, [])
                best += [channel] if not best or channel.rank == best[0].rank else []
        return found

    @cached_property
    def _by_name(self) -> dict[str, FileChannel]:
        sole = {id(x[0]): signal for signal, x in self._candidates.items() if len(x) == 1}
        names = []
        for channel in self.channels:
            name = own_name(channel) if channel.factor != 1 else channel.label
            is_a_sensors = "." in name and name.rpartition(".")[2] == channel.signal
            names.append(name if is_a_sensors else sole.get(id(channel), name))
        counts = Counter([*names, "t_s", ""])
        return {
            name if counts[name] == 1 or sole.get(id(x)) == name else f"{name} #{x.number}": x
            for name, x in zip(names, self.channels, strict=True)
        }

    def _only(self, signal: str) -> FileChannel:
        found = self._candidates.get(signal) or [x for x in self.channels if x.label == signal]
        if len(found) == 1:
            return found[0]
        if found:
            names = [x for x, channel in self._by_name.items() if any(channel is y for y in found)]
            cause = f"{signal} could be any of {', '.join(map(repr, names))}"
            raise InputError(f"{self.path}: {cause}; choose with channels, as {signal}={names[0]}")
        for channel in self.channels:
            if channel.unscaled == signal:
                raise self.scale_request(channel, signal)
        hint = suggest(None if signal in SIGNALS else signal, self.signals)
        how = f" with channels, as {signal}=NAME" if signal in SIGNALS else ""
        raise InputError(f"{self.path}: no channel is recognised as {signal}{hint}{how}")
