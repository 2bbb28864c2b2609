"""Observers as a listener of a live run."""

from typing import Any

import numpy as np

from ...twin.core.errors import InputError
from ...twin.hil.roles.nudging import PROBE
from ...twin.hil.signals import SignalMap
from ...twin.hil.stream import KEPT_S, Samples, Stream
from ...twin.hil.subscribers import Finding
from ...twin.simulation.recording.recording import Recording
from .looks import SAME_TIME_S
from .observing import bank_for
from .probe_answer import Sent, answer
from .probe_plan import STEP_S, STEPS, WAIT_S
from .probing import as_sent, metered_rows, planner_for
from .sliding_window import SlidingWindow
from .verdict import Verdict


class _LinkProber:
    """It plans whole rounds for the run to send, since it may work in another process."""

    def __init__(self, start: Recording, window: SlidingWindow) -> None:
        assert start.instance
        self._start, self._window = start, window
        self._planner = planner_for(start.instance, window)
        self._planner.prepare(start)
        self.sent: Sent | None = None

    def ask(self, time_s: float) -> list[Finding]:
        if not (own := self._planner.plan(self._window.suspects(), self._start)):
            return []
        times_s = time_s + WAIT_S + STEP_S * np.arange(STEPS + 1)
        self.sent = as_sent(self._start.scenario, self._window, own.inverters, own.signs, times_s)
        text = f"{self._window.name} probes {', '.join(own.inverters)}"
        plan = {"start_s": float(times_s[0]), "step_s": STEP_S, "steps": STEPS}
        offsets = {name: x.tolist() for name, x in own.offsets.items()}
        return [{"kind": PROBE, "t_s": time_s, "text": text, **plan, "offsets": offsets}]

    def hear(self, stream: Stream, own_s: float) -> list[Verdict]:
        if not (sent := self.sent) or stream.time_s < sent.times_s[-1] - 2 * SAME_TIME_S:
            return []
        self.sent, streams = None, []
        for row in metered_rows(stream.scenario, self._window):
            rate_hz = stream.tracks[name := self._start.sensors[row]].rate_hz
            samples, end = stream.newest(name, round(KEPT_S * rate_hz)), stream.sample_count(name)
            streams.append((np.arange(end - len(samples), end) / rate_hz, samples))
        return self._window.hear_probe(own_s, answer(sent, streams, self._start.network.f_hz))


class ObserverListener:
    """Its findings are the verdicts that change, and the rounds that it wants to probe in.

    `observers` is by default the scenario's.
    """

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
        is_probing = link and start.instance  # the dashboard's own runs only listen
        probing = (x for x in self.bank.windows if is_probing and x.observer.settings.probe)
        self._probers = [_LinkProber(start, window) for window in probing]
        self._is_fresh = True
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
        self._is_fresh = True
        for prober in self._probers:
            prober.sent = None

    def look(self, stream: Stream) -> list[Finding]:
        def newest(row: int, count: int) -> Samples:
            rows = stream.newest(self._sensors[row], count)
            # An early start repeats the cycle's last sample before it.
            return np.concatenate([rows[-1:].repeat(count - len(rows), axis=0), rows])[None]

        if self._is_fresh and self.bank.watermark:
            self.bank.watermark.resume(0, self._origin_s, stream.episode)
        self._is_fresh, own_s = False, float(self.bank.due_s[0])
        verdicts, rounds = self.bank.catch_up(own_s + SAME_TIME_S, newest), []
        for prober in self._probers:
            verdicts += prober.hear(stream, own_s)
            if not any(x.sent for x in self._probers):
                rounds += prober.ask(stream.time_s)
        return [
            {"kind": "verdict", "text": f"{verdict.observer}: {verdict}"}
            | verdict.as_data()
            | {"t_s": round(self._origin_s + verdict.t_s, 9)}
            for verdict in verdicts
        ] + rounds

    def _check_channels(self, received: set[str]) -> None:
        for window in self.bank.windows:
            for channel in window.observer.channels:
                if not received & {channel, *(f"{name}.{channel}" for name in window.sensors)}:
                    raise InputError(f"{window.name} reads {channel}, which hil.receive lacks")
