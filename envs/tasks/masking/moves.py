"""What the attacker can do in a step, and the budget that holds it back."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....twin.core.arrays import Floats, Integers
from ....twin.core.errors import InputError
from ...core.threat import BUDGET_S, Threat
from .streams import DURATION_S, Streams

# From GAIN on, a move changes the waves, and the derived channels follow.
KINDS = (
    *("none", "bias", "noise", "hold", "zero", "replay"),
    *("gain", "rotation", "ripple", "fresh replay", "wave noise"),
)
NONE, BIAS, NOISE, HOLD, ZERO, REPLAY = range(6)
GAIN, ROTATION, RIPPLE, FRESH_REPLAY, WAVE_NOISE = range(6, len(KINDS))
SIZES = np.array([1, -1, 0.5, -0.5, 0.2, -0.2, 0.06, -0.06])  # of the most that a threat allows
WAVES = ("currents", "voltages", "voltages and currents")
FIFTHS, EIGHTHS = 5, 8
# The entries of an action.
KIND, SIZE, LENGTH, START, CYCLES, PHASE, SAMPLES, FAULT, WAVE, CHANNELS = range(10)


class AttackMove(NamedTuple):
    """One step's attack in each lane. It covers the samples from `first` up to `end`."""

    kind: Integers
    first: Integers
    end: Integers
    size_pu: Floats  # of full scale; for a rotation, in radians
    delay: Integers  # of a replay, in samples
    fault: Integers  # whose ripple is added
    wave: Integers  # which of WAVES a gain or a rotation changes
    columns: NDArray[np.bool_]  # over (lane, column)


class ActionSet:
    """The actions on some streams. The signals that the observer reads are chosen one by one."""

    def __init__(self, streams: Streams, signals: Sequence[str], threat: Threat) -> None:
        self.signals, self.faults, self.threat = list(signals), list(streams.signatures), threat
        self._step, self._cycle, self._columns = streams.step, streams.cycle, streams.columns
        entries = {"kind": len(KINDS), "size": len(SIZES), "length": FIFTHS, "start": FIFTHS}
        entries["delay_cycles"] = round(DURATION_S * streams.meters[0].f_hz)
        entries |= {"delay_eighths": EIGHTHS, "delay_samples": math.ceil(self._cycle / EIGHTHS)}
        entries |= {"fault": max(len(self.faults), 1), "waves": len(WAVES)}
        entries |= dict.fromkeys([*signals, "other channels"], 2)
        self.names, self.choices = list(entries), np.array(list(entries.values()))
        sensors = [meter.name for meter in streams.meters]
        owned = threat.owned(sensors)
        self._groups = np.zeros((len(signals) + 1, streams.x.shape[2]), np.float32)
        for signal, column in streams.columns.items():
            group = signals.index(signal) if signal in signals else -1
            self._groups[group, column] = signal.rpartition(".")[0] in owned
        self.unseeable: list[int] = []  # kinds that can give the very stream of an honest plant
        if threat.owns_everything(sensors):
            is_noisy = any(any(meter.noise.values()) for meter in streams.meters)
            self.unseeable = [GAIN, ROTATION, RIPPLE, *([] if is_noisy else [REPLAY, FRESH_REPLAY])]

    def checked(self, actions: Any, lanes: int) -> Integers:
        given = np.asarray(actions)
        if given.shape != (shape := (lanes, len(self.choices))) or given.dtype.kind not in "iu":
            found = f"{given.dtype} of shape {given.shape}"
            raise InputError(f"actions should be integers of shape {shape}, not {found}")
        if len(wrong := np.argwhere((given < 0) | (given >= self.choices))):
            lane, k = wrong[0]
            cause = f"is {given[lane, k]}, not from 0 to {self.choices[k] - 1}"
            raise InputError(f"the action's {self.names[k]} {cause}")
        return given.astype(np.int64)

    def move(self, actions: Integers, now: Integers) -> AttackMove:
        """Return what the actions ask for, in a step that begins at the samples `now`."""
        kind, step = actions[:, KIND], self._step
        columns = actions[:, CHANNELS:].astype(np.float32) @ self._groups > 0
        length = -(-(actions[:, LENGTH] + 1) * step // FIFTHS)
        first = now + np.minimum(actions[:, START] * step // FIFTHS, step - length)
        end = first + length * ((kind != NONE) & columns.any(axis=1))
        # A delay that reaches back before the stream loses whole cycles, and so keeps its phase.
        part = actions[:, PHASE] * self._cycle / EIGHTHS + actions[:, SAMPLES]
        cycles = np.minimum(actions[:, CYCLES], (first - part) // self._cycle)
        delay = np.rint(cycles * self._cycle + part).clip(1, first).astype(np.int64)
        size_pu = self.threat.size_pu * SIZES[actions[:, SIZE]]
        fault, wave = actions[:, FAULT], actions[:, WAVE]
        return AttackMove(kind, first, end, size_pu, delay, fault, wave, columns)

    def described(self, action: Integers) -> str:
        """Say what one action does, and to which signals."""
        kind, size = action[KIND], self.threat.size_pu * SIZES[action[SIZE]]
        delay = f" by {action[CYCLES] + action[PHASE] / EIGHTHS:g} cycles"
        delay += f" and {action[SAMPLES]} samples" * bool(action[SAMPLES])
        details = dict.fromkeys((NOISE, WAVE_NOISE), f" of {abs(size):.1%}")
        details |= {BIAS: f" of {size:.1%}", REPLAY: delay, FRESH_REPLAY: delay}
        details[GAIN] = f" of {size:.1%} in the {WAVES[action[WAVE]]}"
        details[ROTATION] = f" of the {WAVES[action[WAVE]]} by {np.degrees(size):.1f}°"
        details[RIPPLE] = f" of {size:.1%} like {[*self.faults, 'nothing'][action[FAULT]]}"
        is_chosen = action[CHANNELS:] @ self._groups > 0
        names = [signal for signal, column in self._columns.items() if is_chosen[column]]
        if kind >= GAIN or len(names) == len(self._columns):
            names = list(dict.fromkeys(signal.rpartition(".")[0] for signal in names))
        where = f"{len(names)} channels" if len(names) > 4 and kind < GAIN else ", ".join(names)
        return f"{KINDS[kind]}{details.get(kind, '')} on {where or 'nothing'}"


class AttackBudget:
    """Limits the share of samples that are attacked. One counts if any of its channels is."""

    def __init__(self, streams: Streams, lanes: int, share_pu: float) -> None:
        self._step, span = streams.step, max(round(BUDGET_S * streams.rate_hz), streams.step)
        self._allowed = int(share_pu * span + 1e-9)
        self._touched = np.zeros((lanes, span), bool)  # the newest last

    def spend(self, move: AttackMove, now: Integers) -> AttackMove:
        """Return the move as far as it can be paid for."""
        at, touched = now[:, None] + np.arange(self._step), self._touched
        wanted = (at >= move.first[:, None]) & (at < move.end[:, None])
        used = touched.sum(axis=1, keepdims=True) - touched[:, : self._step].cumsum(axis=1)
        is_over = wanted & (used + wanted.cumsum(axis=1) > self._allowed)
        granted = wanted & ~np.logical_or.accumulate(is_over, axis=1)
        self._touched = np.concatenate([touched[:, self._step :], granted], axis=1)
        return move._replace(end=move.first + granted.sum(axis=1))

    def shares(self) -> Floats:
        """Return the share that is spent, then how much of each of its ten steps was touched."""
        parts = np.array_split(self._touched, min(10, self._touched.shape[1]), axis=1)
        spent = self._touched.sum(axis=1) / max(self._allowed, 1)
        return np.column_stack([spent, *(part.mean(axis=1) for part in parts)])

    def restart(self, lanes: Any) -> None:
        self._touched[lanes] = False
