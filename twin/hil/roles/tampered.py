"""The scenario's attacks on samples that come from outside."""

from collections import defaultdict

import numpy as np

from ...attacks.base.channel import SensorAttack
from ...attacks.base.rows import Tampering, tamperings_of
from ...attacks.base.sample import targets_of
from ...attacks.base.windows import WindowAttacks
from ...attacks.forgery import Forgery
from ...components.base.actions import Action, Attack
from ...core.errors import Place, ScenarioError
from ...core.signals import RECEIVED, TRUTH
from ...simulation.recording.recording import Recording
from ..stream import KEPT_S, Samples, Stream

_LONGEST_LOOK_BACK_S = 60.0
_ENDING = ("key", "end")


class TamperedStream(Stream):
    """`start` is a recording of the scenario, which has its seed and full scales."""

    def __init__(self, start: Recording) -> None:
        scenario = start.scenario
        lag_s = max((attack.look_back_s for attack in scenario.attacks), default=0.0)
        self._kept_s = KEPT_S + min(lag_s, _LONGEST_LOOK_BACK_S)
        super().__init__(scenario, self._kept_s)
        self._start, self._store, self._compiled = start, np.zeros(0), WindowAttacks()
        self._rows: dict[str, Samples] = defaultdict(lambda: np.zeros((0, len(Tampering._fields))))
        self.attacks: list[Attack] = []
        for row, attack in enumerate(scenario.attacks):
            self.add_attack(attack, ("attacks", row))

    def add_attack(self, attack: Attack, place: Place = ()) -> None:
        if attack.after or attack.needs_plant:
            raise ScenarioError(place, "needs a simulated plant, and this one is outside")
        if attack.look_back_s > (most_s := self._kept_s - 0.5 * KEPT_S):
            key = "replay_s" if isinstance(attack, Forgery) else "delay_s"
            raise ScenarioError((*place, key), f"can be at most {most_s:g} on this link")
        if isinstance(attack, SensorAttack) and (name := attack.sensor):
            rows, numbers = self._rows_of(attack, len(self.attacks))
            self._rows[name] = np.vstack([self._rows[name], np.array(rows, float)])
            self._store, self._apply = np.append(self._store, numbers), self._compiled.apply
        self.attacks.append(attack)

    def end_attack(self, attack: Action, until_s: float) -> None:
        number = next(k for k, x in enumerate(self.attacks) if x is attack)
        ended = self.attacks[number].model_copy(update={"until_s": until_s, "for_s": None})
        self.attacks[number] = ended
        if isinstance(ended, SensorAttack):
            own, (key, end) = self._rows[str(ended.sensor)], map(Tampering._fields.index, _ENDING)
            for row in self._rows_of(ended, number)[0]:
                own[own[:, key] == row.key, end] = row.end

    def _rows_of(self, attack: SensorAttack, number: int) -> tuple[list[Tampering], list[float]]:
        start, row = self._start, self.scenario.sensor_row(str(attack.sensor))
        targets = targets_of(self.scenario, start.network, row, start.full_scale[row])
        kind = self._compiled.number_of(type(attack))
        return tamperings_of(attack, kind, 0, targets, start.seed, number, len(self._store))

    def append(self, sensor: str, first: int, rows: Samples) -> None:
        track = self.tracks[sensor]
        track.append(first, rows)
        if sensor in self._rows:
            tape = track.tape[:, : track.count - track.dropped]
            start, rows = first - track.dropped, self._rows[sensor]
            self._apply(tape[RECEIVED], tape[TRUTH], rows, self._store, start, track.dropped)
