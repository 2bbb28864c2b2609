"""The scenario's attacks on samples that come from outside."""

from collections import defaultdict

import numpy as np

from ...attacks.windows import compiled_attacks
from ...core.errors import Place, ScenarioError
from ...core.signals import COLUMNS, RECEIVED, TRUTH
from ...cyber.rows import Tampering, tamperings_of
from ...scenario.attacks import AnyAttack, ChannelAttack, StealthyInjection
from ...simulation.recording.recording import Recording
from ..stream import KEPT_S, Samples, Stream

_LONGEST_LOOK_BACK_S = 60.0


class TamperedStream(Stream):
    """`start` is a recording of the scenario, which has its seed and full scales."""

    def __init__(self, start: Recording) -> None:
        scenario = start.scenario
        lag_s = max((getattr(attack, "delay_s", 0.0) for attack in scenario.attacks), default=0.0)
        self._kept_s = KEPT_S + min(lag_s, _LONGEST_LOOK_BACK_S)
        super().__init__(scenario, self._kept_s)
        self._start, self._waves = start, np.zeros(0)
        self._rows: dict[str, Samples] = defaultdict(lambda: np.zeros((0, len(Tampering._fields))))
        self.attacks: list[AnyAttack] = []
        for row, attack in enumerate(scenario.attacks):
            self.add_attack(attack, ("attacks", row))

    def add_attack(self, attack: AnyAttack, place: Place = ()) -> None:
        if attack.after or isinstance(attack, StealthyInjection):
            raise ScenarioError(place, "needs a simulated plant, and this one is outside")
        if getattr(attack, "delay_s", 0.0) > (most_s := self._kept_s - 0.5 * KEPT_S):
            raise ScenarioError((*place, "delay_s"), f"can be at most {most_s:g} on this link")
        if isinstance(attack, ChannelAttack) and (name := attack.sensor):
            start, row = self._start, self.scenario.sensor_row(name)
            columns = {
                str(c): COLUMNS[c] for c in self.scenario.channels_of(self.scenario.sensors[row])
            }
            scales = {c: start.full_scale_of(f"{name}.{c}") for c in columns}
            rates = self.tracks[name].rate_hz, start.network.f_hz
            rows = tamperings_of(attack, 0, columns, scales, *rates, start.seed, len(self.attacks))
            table = np.array([row._replace(wave=len(self._waves)) for row in rows], float)
            self._rows[name] = np.vstack([self._rows[name], table])
            self._waves = np.append(self._waves, getattr(attack, "values", None) or [])
            compiled_attacks()
        self.attacks.append(attack)

    def append(self, sensor: str, first: int, rows: Samples) -> None:
        track = self.tracks[sensor]
        track.append(first, rows)
        if sensor in self._rows:
            tape = track.tape[:, : track.count - track.dropped]
            start, rows = first - track.dropped, self._rows[sensor]
            compiled_attacks()(tape[RECEIVED], tape[TRUTH], rows, self._waves, start, track.dropped)
