"""Observers as a listener of a live run."""

from typing import Any

import numpy as np

from ...twin.core.errors import InputError
from ...twin.hil.signals import SignalMap
from ...twin.hil.stream import Samples, Stream
from ...twin.hil.subscribers import Finding
from ...twin.simulation.recording.recording import Recording
from .observing import bank_for
from .sliding_window import SAME_TIME_S


class ObserverListener:
    """Its findings are the verdicts that change. `observers` is by default the scenario's."""

    def __init__(self, start: Recording, observers: Any = None) -> None:
        self.bank, self._sensors = bank_for(start, observers), start.sensors
        self._origin_s = self._lead_s = 0.0
        link = start.scenario.hil
        if link and not link.holds_plant:
            signals = SignalMap(start.scenario)
            self._check_channels({wire.name for wire in signals.received})
            if link.file and link.file.mode == "rewrite":
                # One cycle ends a sample short of the first look, so it is begun a sample early.
                self._lead_s = 1 / signals.rate_hz
        # A first look loads and compiles, which a live run has no time for.
        first = [tape[0, :1] for tape in start.samples]
        self.bank.catch_up(
            max(window.history_s + window.interval_s for window in self.bank.windows),
            lambda row, count: np.tile(first[row], (1, count, 1)),
        )

    @property
    def due_s(self) -> float:
        return self._origin_s + float(self.bank.due_s[0])

    def restart(self, time_s: float) -> None:
        self._origin_s = time_s - self._lead_s
        self.bank.restart(slice(None))

    def look(self, stream: Stream) -> list[Finding]:
        def newest(row: int, count: int) -> Samples:
            rows = stream.newest(self._sensors[row], count)
            # An early start repeats the cycle's last sample before it.
            return np.concatenate([rows[-1:].repeat(count - len(rows), axis=0), rows])[None]

        verdicts = self.bank.catch_up(float(self.bank.due_s[0]) + SAME_TIME_S, newest)
        return [
            {"kind": "verdict", "text": f"{verdict.observer}: {verdict}"}
            | verdict.as_data()
            | {"t_s": round(self._origin_s + verdict.t_s, 9)}
            for verdict in verdicts
        ]

    def _check_channels(self, received: set[str]) -> None:
        for window in self.bank.windows:
            for channel in window.observer.channels:
                if not received & {channel, *(f"{name}.{channel}" for name in window.sensors)}:
                    raise InputError(f"{window.name} reads {channel}, which hil.receive lacks")
