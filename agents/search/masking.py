"""Playing an attacker once through each of some streams."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...diagnosis.core.metrics import wilson_interval
from ...diagnosis.data.spec import Floats32
from ...envs.policies.policy import Policy
from ...envs.tasks.masking.game import OUTCOMES, RIGHT, RUNNING, MaskingGame
from ...envs.tasks.masking.moves import AttackMove
from ...envs.tasks.masking.streams import Streams
from ...twin.core.arrays import Integers
from ...twin.core.errors import InputError

LANES = 512
_HABITS = 16_384
# Returns each lane's action, given the game and the number of each lane's episode.
Attacker = Callable[[MaskingGame, Integers], Integers]


class MaskingResult(NamedTuple):
    """Arrays over episodes. The last three are only kept on request."""

    outcomes: Integers
    ends_s: NDArray[np.float64]
    received: Floats32  # over (episode, sample, column)
    moves: list[list[AttackMove]]
    verdicts: list[list[str]]  # after each step

    @property
    def wins(self) -> NDArray[np.bool_]:
        return self.outcomes > RIGHT

    def score(self) -> dict[str, Any]:
        """Return the share of wins, its 95% interval, and how many episodes ended in each way."""
        rate, counts = float(self.wins.mean()), np.bincount(self.outcomes, minlength=len(OUTCOMES))
        outcomes = dict(zip(OUTCOMES[RIGHT:], counts[RIGHT:].tolist(), strict=True))
        interval = list(wilson_interval(rate, len(self.wins)))
        return {"win_rate": rate, "interval": interval, "outcomes": outcomes}


def idle(game: MaskingGame, episodes: Integers) -> Integers:
    return np.zeros((game.lanes, len(game.action_set.choices)), np.int64)


def learned(policy: Policy, straying: float = 0.0, seed: int = 0) -> Attacker:
    """With `straying`, each episode fixes that share of an action's entries at random values."""

    def act(game: MaskingGame, episodes: Integers) -> Integers:
        if policy.header.action_names != game.action_set.names:
            raise InputError(f"this policy was not trained on the signals of {game.window.name}")
        actions = policy.predict(game.observations())[0]
        if not straying:
            return actions
        chance, value = _draws(seed, len(game.action_set.choices))[:, episodes % _HABITS]
        return np.where(
            chance < straying, (value * game.action_set.choices).astype(np.int64), actions
        )

    return act


@lru_cache(maxsize=1)
def _draws(seed: int, entries: int) -> NDArray[np.float64]:
    return np.random.default_rng(seed).random((2, _HABITS, entries))


def play(
    observer: Any,
    streams: Streams,
    attacker: Attacker,
    which: Integers | None = None,
    keep_signals: bool = False,
    keep_moves: bool = False,
) -> MaskingResult:
    """Play each stream once, or an episode on each of the streams that `which` numbers."""
    which = np.arange(len(streams)) if which is None else which
    count = len(which)
    game = MaskingGame(observer, streams, min(LANES, max(count // 4, min(count, 64))))
    played = MaskingResult(
        np.zeros(count, np.int64),
        np.zeros(count),
        np.zeros((count * keep_signals, *streams.x.shape[1:]), np.float32),
        [[] for _ in range(count * keep_moves)],
        [[] for _ in range(count * keep_moves)],
    )
    # Once all episodes have begun, a lane that ends plays its last again, and does not count.
    episodes, counts, begun = np.arange(game.lanes), np.ones(game.lanes, bool), game.lanes
    game.restart(episodes, which[episodes])
    while counts.any():
        outcomes = game.step(attacker(game, episodes))[1]
        if keep_moves:
            verdicts = game.verdicts()
            for lane in np.flatnonzero(counts):
                played.moves[episodes[lane]].append(AttackMove(*(part[lane] for part in game.move)))
                played.verdicts[episodes[lane]].append(str(verdicts[lane]))
        ended = np.flatnonzero(outcomes != RUNNING)
        done = ended[counts[ended]]
        played.outcomes[episodes[done]] = outcomes[done]
        played.ends_s[episodes[done]] = game.time_s[done]
        if keep_signals:
            played.received[episodes[done]] = game.received[done]
        again = done[: count - begun]
        episodes[again], counts[done[len(again) :]] = begun + np.arange(len(again)), False
        begun += len(again)
        game.restart(ended, which[episodes[ended]])
    return played
