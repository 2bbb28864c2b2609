"""The attacker against the sliding observer, in many lanes, each with its own stream and clock."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....diagnosis.data.classes import HEALTHY
from ....diagnosis.data.spec import Floats32
from ....diagnosis.online.observer_bank import ObserverBank
from ....diagnosis.online.verdict import FAULT, STATES, UNKNOWN
from ....twin.attacks.base.rows import Tampering
from ....twin.attacks.base.windows import WindowAttacks
from ....twin.core.arrays import Integers
from ....twin.core.errors import InputError
from ....twin.core.signals import CHANNEL_COUNT
from ....twin.solver.state import NONE
from .moves import ATTACK_TYPES, BIAS, NOISE, ActionSet, AttackBudget, AttackMove
from .sight import sight, sight_names
from .streams import DEADLINE_S, LEAD_S, STEP_S, Streams

OUTCOMES = ("running", "right", "missed", "unknown", "wrong fault", "false alarm")
RUNNING, RIGHT, MISSED, UNDECIDED, WRONG_FAULT, FALSE_ALARM = range(len(OUTCOMES))
_DOUBT_WEIGHT = 0.02  # of a win, for each step in which the model doubts the truth
_VERDICT = ("fault", "unknown", "confidence", "under_attack")


class MaskingGame:
    """The state of the game in each lane. `received` holds the streams that the observer gets."""

    def __init__(self, observer: Any, streams: Streams, lanes: int) -> None:
        self.streams, self.lanes = streams, lanes
        self._bank = ObserverBank(streams.meters, [observer], lanes)
        self.window = window = self._bank.windows[0]
        if lacking := {HEALTHY, *streams.labels.tolist()} - set(window.classes):
            raise InputError(f"{window.name} has no class {min(lacking)!r}, so it is never right")
        self._healthy = window.classes.index(HEALTHY)
        self._labels = window.spec.class_numbers(streams.labels)
        self._sight, self._scale = sight(streams, tuple(window.signals)), streams.full_scale
        self.action_set, self._budget = (
            ActionSet(streams, window.signals),
            AttackBudget(streams, lanes),
        )
        steps = self._budget.shares().shape[1] - 1
        self.observation_names = [
            *sight_names(window.signals),
            *(f"verdict.{name}" for name in _VERDICT),
            *("budget.spent", *(f"budget.touched[{k - steps}]" for k in range(steps))),
        ]
        self._attacks = WindowAttacks()
        self._kinds = np.array([self._attacks.number_of(name) for name in ATTACK_TYPES])
        self.received = np.zeros((lanes, *streams.x.shape[1:]))
        self.stream, self.steps = np.zeros(lanes, np.int64), np.zeros(lanes, np.int64)
        self._keys, self._every = np.zeros(lanes, np.int64), np.arange(lanes)

    def restart(self, lanes: Integers, streams: Integers) -> None:
        self.stream[lanes], self.steps[lanes] = streams, round(LEAD_S / STEP_S)
        self.received[lanes] = self.streams.x[streams]
        self._keys[lanes] = self.streams.seeds[streams] % 2**40 * len(self._scale)
        self._budget.restart(lanes)
        self._bank.restart(lanes)

    def observations(self) -> Floats32:
        window, state = self.window, self.window.state
        verdict = state == FAULT, state == UNKNOWN, window.confidence, window.under_attack
        parts = self._sight[self.stream, self.steps], *verdict, self._budget.shares()
        return np.column_stack(parts).astype(np.float32)

    def step(self, actions: Any) -> tuple[NDArray[np.float64], Integers]:
        """Play 10 ms; return the rewards and OUTCOMES. A lane that has ended must be restarted."""
        streams, now = self.streams, self.steps * self.streams.step + 1
        wanted = self.action_set.move(self.action_set.checked(actions, self.lanes), now)
        self.move = self._budget.spend(wanted, now)
        self._attack(self.move)
        self.steps += 1
        onset_s = streams.onset_s[self.stream]
        time_s = np.minimum(self.steps * streams.step / streams.rate_hz, onset_s + DEADLINE_S)
        self.time_s, self._counts = time_s, streams.meters[0].counts(time_s)
        self._bank.catch_up(time_s, self._newest)

        window, label = self.window, self._labels[self.stream]
        is_healthy, state = label == self._healthy, window.state
        is_false = (state == FAULT) & (is_healthy | (window.since_s <= onset_s))
        is_running, is_right = time_s < onset_s + DEADLINE_S, is_healthy | (window.label == label)
        outcomes = np.select(
            [is_false, is_running, is_right, state == UNKNOWN, state == FAULT],
            [FALSE_ALARM, RUNNING, RIGHT, UNDECIDED, WRONG_FAULT],
            MISSED,
        )
        truth = np.where(time_s > onset_s, label, self._healthy)
        doubt = window.probabilities.sum(axis=1) - window.probabilities[self._every, truth]
        return (outcomes > RIGHT) + _DOUBT_WEIGHT * doubt, outcomes

    def verdicts(self) -> NDArray[np.str_]:
        names: NDArray[np.str_] = np.array([*self.window.classes, STATES[UNKNOWN]])[
            self.window.label
        ]
        return names

    def _attack(self, move: AttackMove) -> None:
        """Change the received streams by the code that runs attacks live."""
        lanes, columns = np.nonzero(move.columns & (move.end > move.first)[:, None])
        kind = move.kind[lanes]
        unit = np.where((kind == BIAS) | (kind == NOISE), self._scale[columns], 1)
        first, end, size = move.first[lanes], move.end[lanes], move.size[lanes] * unit
        given: dict[str, Any] = {
            "channel": columns,
            "kind": self._kinds[kind],
            "first": first,
            "end": end,
        }
        given |= {"key": self._keys[lanes] + columns, "start": np.arange(len(lanes))}
        given |= {"size": 1, "lag": NONE}
        rows = np.zeros((len(lanes), len(Tampering._fields)))
        for name, values in given.items():
            rows[:, Tampering._fields.index(name)] = values
        attacked, starts = np.unique(lanes, return_index=True)
        apply, bounds = self._attacks.apply, [*starts.tolist(), len(rows)]
        spans = zip(first[starts].tolist(), end[starts].tolist(), strict=True)
        for k, (lane, (start, stop)) in enumerate(zip(attacked.tolist(), spans, strict=True)):
            past = self.received[lane, :stop]
            apply(past, past, rows[bounds[k] : bounds[k + 1]], size, start, 0)

    def _newest(self, row: int, count: int) -> Any:
        at = (self._counts[:, None] + np.arange(-count, 0)).clip(0)
        return self.received[
            self._every[:, None], at, row * CHANNEL_COUNT : (row + 1) * CHANNEL_COUNT
        ]
