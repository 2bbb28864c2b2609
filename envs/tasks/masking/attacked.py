"""The attacker's side of the game: streams in lanes, which its moves change step by step."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....diagnosis.data.spec import Floats32
from ....twin.attacks.base.forger import MOVES
from ....twin.attacks.base.rows import Tampering
from ....twin.attacks.base.streams import StreamForger
from ....twin.attacks.base.windows import WindowAttacks
from ....twin.core.arrays import Floats, Integers
from ....twin.solver import state
from ...core.threat import Threat
from .moves import (
    BIAS,
    FRESH_REPLAY,
    GAIN,
    HOLD,
    NOISE,
    REPLAY,
    RIPPLE,
    ROTATION,
    WAVE_NOISE,
    ZERO,
    ActionSet,
    AttackBudget,
    AttackMove,
)
from .sight import sight, sight_names
from .signatures import ORDERS
from .streams import LEAD_S, STEP_S, Streams

BEATS = 10  # steps, after which a clock comes round; the budget's span
# A clock starts once so many steps have passed, and a signal's `change` exceeds its level.
CLOCKS = {"start": (0, -np.inf), "small_change": (0, 1.5), "large_change": (0, 2.0)}
CLOCKS |= {"130_ms": (13, -np.inf), "230_ms": (23, -np.inf)}
CLOCK_NAMES = [f"since_{clock}[{beat}]" for clock in CLOCKS for beat in range(BEATS)]
_ATTACK_TYPES = {
    BIAS: "bias",
    NOISE: "noise",
    HOLD: "replay",
    ZERO: "replacement",
    REPLAY: "replay",
}
_COVER = 0.1  # of a move's size: the noise on a fresh replay, which should be like the sensor's
_RIPPLES = [MOVES.index(f"{w}_h{n}_{x}_pu") for w in "vi" for n in ORDERS for x in ("re", "im")]


class AttackedStreams:
    """`received` holds each lane's stream as the attacker has left it, after `steps` steps."""

    def __init__(
        self, streams: Streams, signals: Sequence[str], lanes: int, threat: Threat
    ) -> None:
        self.streams, self.action_set = streams, ActionSet(streams, signals, threat)
        self._budget = AttackBudget(streams, lanes, threat.share_pu)
        self._sight, seen = sight(streams, tuple(signals)), sight_names(signals)
        self._changes = np.array([k for k, x in enumerate(seen) if x.endswith("change[0]")])
        steps = self._budget.shares().shape[1] - 1
        self.names = [
            *seen,
            "budget.spent",
            *(f"budget.touched[{k - steps}]" for k in range(steps)),
        ]
        self._attacks, self._scale = WindowAttacks(), streams.full_scale
        self._numbers = np.zeros(GAIN, np.int64)
        self._numbers[list(_ATTACK_TYPES)] = list(
            map(self._attacks.number_of, _ATTACK_TYPES.values())
        )
        self._forgers = {
            k: StreamForger(
                streams.rate_hz,
                streams.meters[k].f_hz,
                self._scale[streams.columns_of(k)],
                lanes,
                x,
            )
            for k, x in streams.has_three_phases.items()
        }
        self._sent, self.received = np.zeros((2, lanes, *streams.x.shape[1:]))
        self.stream, self.steps, self._keys, self._offsets = np.zeros((4, lanes), np.int64)
        self._ages = np.zeros((lanes, len(CLOCKS)), np.int64)  # -1 until a clock starts

    def restart(self, lanes: Integers, streams: Integers, late: Any = 0) -> None:
        """Begin these streams, with the first step so many samples `late`."""
        skipped, self._offsets[lanes] = np.divmod(late, self.streams.step)
        self.stream[lanes], self.steps[lanes] = streams, round(LEAD_S / STEP_S) + skipped
        self.received[lanes] = self._sent[lanes] = self.streams.x[streams]
        self._keys[lanes] = self.streams.seeds[streams] % 2**40 * len(self._scale)
        self._budget.restart(lanes)
        for k, forger in self._forgers.items():
            forger.restart(lanes, (self._keys[lanes] + k).tolist())
        self._ages[lanes] = -1
        self._tick(lanes)

    def view(self) -> Floats:
        """Return the figures that `names` lists, over (lane, name)."""
        return np.column_stack([self._sight[self.stream, self.steps], self._budget.shares()])

    def clocks(self) -> Floats32:
        """Return which beat each clock is at, over (lane, CLOCK_NAMES)."""
        ages = self._ages[..., None]
        is_at = (ages >= 0) & (ages % BEATS == np.arange(BEATS))
        return np.asarray(is_at.reshape(len(ages), -1), np.float32)

    def step(self, actions: Integers, is_playing: Any = True) -> AttackMove:
        """Attack the next 10 ms of the lanes that are playing, and return what was done."""
        now = self.steps * self.streams.step + 1 + self._offsets
        move = self._budget.spend(self.action_set.move(actions, now), now)
        move = move._replace(end=np.where(is_playing, move.end, move.first))
        self._forge(move, now, now + self.streams.step * is_playing)
        self._tamper(move)
        self.steps += is_playing
        self._tick(np.arange(len(now)))
        return move

    def _tick(self, lanes: Integers) -> None:
        change = self._sight[self.stream[lanes, None], self.steps[lanes, None], self._changes]
        steps, levels = zip(*CLOCKS.values(), strict=True)
        is_due = (self.steps[lanes, None] >= steps) & (change.max(axis=1, keepdims=True) > levels)
        self._ages[lanes] += (self._ages[lanes] >= 0) | is_due

    def _forge(self, move: AttackMove, now: Integers, until: Integers) -> None:
        """The forgers see every sample, so that the frequency settles as a real meter's would."""
        honest = np.zeros((len(now), len(MOVES)))
        first, end = np.minimum(move.first, until), np.minimum(move.end, until)
        for k, forger in self._forgers.items():
            columns = self.streams.columns_of(k)
            tapes = self._sent[:, :, columns], self.received[:, :, columns]
            forger.forge(*tapes, now, first, honest)
            forger.forge(*tapes, first, end, forgeries(move, self.streams, k))
            forger.forge(*tapes, end, until, honest)

    def _tamper(self, move: AttackMove) -> None:
        """Change single channels by the code that runs attacks live."""
        is_active = (move.end > move.first) & (move.kind < GAIN)
        lanes, columns = np.nonzero(move.columns & is_active[:, None])
        kind, first, end = move.kind[lanes], move.first[lanes], move.end[lanes]
        size = move.size_pu[lanes] * self._scale[columns]
        store = np.choose(kind, [0, size, np.abs(size), 1, 0, move.delay[lanes]])
        fields: dict[str, Any] = {"sensor": 0, "channel": columns, "kind": self._numbers[kind]}
        fields |= {"first": first, "end": end, "key": self._keys[lanes] + columns}
        fields |= {"start": np.arange(len(lanes)), "size": 1, "lag": state.NONE}
        table = np.broadcast_arrays(*(fields[name] for name in Tampering._fields))
        rows, apply = np.stack(table, axis=1).astype(float), self._attacks.apply
        attacked, starts = np.unique(lanes, return_index=True)
        bounds = [*starts.tolist(), len(rows)]
        spans = zip(attacked.tolist(), first[starts].tolist(), end[starts].tolist(), strict=True)
        for k, (lane, start, stop) in enumerate(spans):
            past = self.received[lane, :stop]
            apply(past, past, rows[bounds[k] : bounds[k + 1]], store, start, 0)


def forgeries(move: AttackMove, streams: Streams, sensor: int) -> Floats:
    """Return what moves do to the waves of one sensor, over (lane, MOVES)."""
    kind = move.kind * move.columns[:, streams.columns_of(sensor)].any(axis=1)
    is_whole = streams.has_three_phases.get(sensor)
    kind *= (is_whole is not None) & np.isin(
        kind, () if is_whole else (ROTATION, RIPPLE), invert=True
    )
    size, found = move.size_pu, np.zeros((len(kind), len(MOVES)))
    values = {
        "replay_s": (kind == FRESH_REPLAY) * move.delay / streams.rate_hz,
        "noise_pu": np.abs(size) * ((kind == WAVE_NOISE) + _COVER * (kind == FRESH_REPLAY)),
    }
    for wave, is_chosen in (("i", move.wave != 1), ("v", move.wave != 0)):
        values[f"{wave}_gain_pu"] = (kind == GAIN) * is_chosen * size
        values[f"{wave}_turn_deg"] = (kind == ROTATION) * is_chosen * np.degrees(size)
    for name, value in values.items():
        found[:, MOVES.index(name)] = value
    if streams.signatures and len(lanes := np.flatnonzero(kind == RIPPLE)):
        ripples = np.array(list(streams.signatures.values()))[move.fault[lanes], sensor]
        ripples = ripples * size[lanes, None, None]
        found[lanes[:, None], _RIPPLES] = ripples.reshape(len(lanes), -1).view(float)
    return found
