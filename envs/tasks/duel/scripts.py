"""The duel's scripted attackers and defenders."""

from collections.abc import Sequence

import numpy as np

from ....twin.core.arrays import Floats, Integers
from ....twin.scenario.distributions import stream_key
from ...core.signal_table import STEPS, STEPS_LEFT, VOLTAGE_UNIT_PU
from ...core.task import LEVELS, Task
from .rules import CHOICE, FIRST, FREQUENCY, LINK, NOMINAL, RECEIVED, VOLTAGE

NAMES = ("rule", "idle", "bias", "stealthy", "erratic", "hold", "replace")
_RAMP_S = 0.5
_STEALTHY_RAMPS_S = 0.05, 1.5
_UNATTACKED_SHARE = 0.25  # of the episodes of `bias`
_LEAST_SIZE = 0.03  # of the offsets of `erratic`
_ERRATIC_TIMES = ("onset", "ramp", "end", "period", "pause")
_APART = np.array([[0.1], [0.05]])  # from the other links: a voltage in its unit, and a frequency


class DuelScripts:
    """Plays the scripts on the tables of `rules`. `victims` are rows of `links`."""

    def __init__(
        self,
        task: Task,
        channels: Integers,
        signals: Integers,
        links: Integers,
        victims: Sequence[int],
        alarms: Integers,
        suspects: Integers | None,
    ) -> None:
        self._table, self._interval_s = task.table, task.interval_s
        self._budget_pu, self._alarms, self._suspects = task.settings.budget_pu, alarms, suspects
        self._signals, self._nominal = signals, links[:, NOMINAL]
        self._levels = links[:, [VOLTAGE, FREQUENCY]].T
        self._victims = self._levels[:, victims]
        self._plan = task.table.columns(f"plan:{k}" for k in range(len(signals)))
        self._together = task.table.columns(["plan:v_v", "plan:f_hz"])
        self._erratic = task.table.columns(f"erratic:{k}" for k in range(len(signals)))
        self._timing = task.table.columns(f"erratic:{x}" for x in _ERRATIC_TIMES)
        self._channels = channels
        self._onset, self._ramp = task.table.columns(["plan:onset", "plan:ramp"])

    def begin(self, row: Floats, seed: int) -> None:
        """Draw what the attackers will do in an episode."""
        rng = np.random.default_rng(stream_key(seed, "script"))
        chance, onset, size, sign, channel, link = rng.random(6)
        victim = self._victims[int(2 * channel), int(link * self._victims.shape[1])]
        if chance > _UNATTACKED_SHARE:
            row[self._plan[victim]] = np.copysign(0.4 + 0.6 * size, sign - 0.5)
        row[self._onset] = (0.1 + 0.4 * onset) * row[STEPS_LEFT] * self._interval_s
        row[self._together] = rng.uniform(-1, 1, 2) * self._budget_pu
        row[self._ramp] = rng.uniform(*_STEALTHY_RAMPS_S)
        self._draw_erratic(row, rng, victim)

    def _draw_erratic(self, row: Floats, rng: np.random.Generator, victim: int) -> None:
        """Any kinds of signal and any links, by any size, alike or not, and steady or not."""
        links, count = self._signals[:, LINK], len(self._nominal)
        kinds, sizes, signs = rng.random((3, len(LEVELS)))
        by_kind = (kinds <= max(0.4, kinds.min())) * np.copysign(_LEAST_SIZE**sizes, signs - 0.5)
        spread, is_alike, onset, ramp, lasts, period, pause = rng.random(7)
        chosen = rng.random(count)
        is_hit = chosen <= max(2 * spread - 0.4, chosen.min())
        is_hit[links[victim]] |= chosen[0] > 0.5
        own = 1 if is_alike < 0.6 else rng.uniform(-1, 1, len(links))
        row[self._erratic] = by_kind[self._channels] * is_hit[links] * own
        duration_s = row[STEPS_LEFT] * self._interval_s
        onset_s = max(0.6 * onset - 0.1, 0) * duration_s
        end_s, period_s = onset_s + (0.1 + 2 * lasts) * duration_s, 0.04 + 0.6 * period
        pause_s = max(2.5 * pause - 1.6, 0) * period_s
        row[self._timing] = onset_s, 0.02 + 2 * ramp**2, end_s, period_s, pause_s

    def actions(self, name: str) -> Floats:
        """Return the attacker's pushes, then the defender's choices, over (lane, action)."""
        values = self._table.values
        actions = np.zeros((len(values), 2, len(self._signals)))
        push, choice = actions[:, 0], actions[:, 1]
        if name == "bias":
            push[:] = values[:, self._plan] * self._ramped(values[:, self._onset], _RAMP_S)
        elif name == "stealthy":
            share = self._ramped(values[:, self._onset], values[:, self._ramp])
            push[:, self._levels] = (values[:, self._together] * share)[..., None]
        elif name == "erratic":
            onset_s, ramp_s, end_s, period_s, pause_s = values[:, self._timing].T
            share = self._ramped(onset_s, ramp_s) - self._ramped(end_s, ramp_s)
            share[values[:, STEPS] * self._interval_s % period_s < pause_s] = 0
            push[:] = values[:, self._erratic] * share
        elif name == "hold":
            choice[values[:, self._alarms].any(axis=1)] = -1
        elif name == "replace":
            choice[:, self._victims] = 1
        elif name == "rule":
            # The attacker moves all links together, so that they go on agreeing.
            push[:, self._levels.ravel()] = self._budget_pu * self._ramped(0.0, _RAMP_S)
            if self._suspects is None:
                choice[:, self._levels] = self._are_apart()
            else:
                choice[:] = values[:, self._suspects]
        return actions.reshape(len(values), -1)

    def _ramped(self, onset_s: Floats | float, ramp_s: Floats | float) -> Floats:
        shares = (self._table.values[:, STEPS] * self._interval_s - onset_s) / ramp_s
        return np.asarray(np.minimum(np.maximum(shares, 0), 1)[:, None])

    def _are_apart(self) -> Floats:
        """Return which voltages and frequencies have moved away from the links' median."""
        values, columns = self._table.values, self._signals[self._levels]
        moves = np.nan_to_num(values[:, columns[..., RECEIVED]] - values[:, columns[..., FIRST]])
        moves[:, VOLTAGE] /= VOLTAGE_UNIT_PU * values[:, self._nominal]
        apart = np.abs(moves - np.median(moves, axis=2, keepdims=True))
        # Once distrusted, a link has to come twice as close.
        return np.asarray(apart > _APART / (1 + (values[:, columns[..., CHOICE]] != 0)), float)
