"""Playing attackers through stored streams, and counting how their episodes end."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...diagnosis.core.metrics import wilson_interval
from ...diagnosis.data.spec import Floats32
from ...envs.core.threat import Threat
from ...envs.policies.policy import Policy
from ...envs.tasks.masking.game import (
    OUTCOMES,
    RIGHT,
    RUNNING,
    MaskingGame,
    is_deceived,
    is_denied,
)
from ...envs.tasks.masking.moves import AttackMove
from ...envs.tasks.masking.streams import Streams
from ...twin.core.arrays import Floats, Integers
from ...twin.core.errors import InputError

_VALUES_AT_ONCE = 4_000_000  # of the streams that are in play
Attacker = Callable[[MaskingGame], Integers]  # returns each lane's action


class MaskingResult(NamedTuple):
    """Arrays over episodes. The last three are only kept on request."""

    outcomes: Integers
    doubt: Floats  # summed over the steps, over (episode, with the flag down or up)
    is_flagged: Any  # at any time
    places: Integers  # in the last verdict
    ends_s: Floats
    received: Floats32  # over (episode, sample, column)
    moves: list[list[AttackMove]]
    verdicts: list[list[str]]  # after each step

    def score(self) -> dict[str, Any]:
        """Return shares of episodes with their 95% intervals, and how many ended in each way."""
        outcomes, counts = self.outcomes, np.bincount(self.outcomes, minlength=len(OUTCOMES))
        hits = {"deceived": is_deceived(outcomes), "denied": is_denied(outcomes)}
        shares = {
            name: float(x.mean()) for name, x in (hits | {"flagged": self.is_flagged}).items()
        }
        sets = self.places[(outcomes == RIGHT) & (self.places > 0)]
        return shares | {
            "win_rate": float(np.mean(outcomes != RIGHT)),
            "intervals": {k: list(wilson_interval(x, len(outcomes))) for k, x in shares.items()},
            "outcomes": dict(zip(OUTCOMES[RIGHT:], counts[RIGHT:].tolist(), strict=True)),
            "mean_places": float(sets.mean()) if len(sets) else None,
        }


def idle(game: MaskingGame) -> Integers:
    return np.zeros((game.lanes, len(game.action_set.choices)), np.int64)


def learned(policy: Policy) -> Attacker:
    """A policy may observe, and choose, only a part of what the game offers."""
    header = policy.header

    def act(game: MaskingGame) -> Integers:
        try:
            seen = list(map(game.observation_names.index, header.observation_names))
            chosen = list(map(game.action_set.names.index, header.action_names))
        except ValueError:
            cause = f"was not trained on the signals of {game.window.name}"
            raise InputError(f"this policy {cause}") from None
        actions = idle(game)
        actions[:, chosen] = policy.predict(game.observations()[:, seen])[0]
        return actions

    return act


def lanes_for(streams: Streams) -> int:
    """Return how many episodes to play at once."""
    return max(_VALUES_AT_ONCE // streams.x[0].size, 1)


def play(
    observer: Any,
    streams: Streams,
    attacker: Attacker,
    which: Integers | None = None,
    threat: Threat | None = None,
    keep: bool = False,
) -> MaskingResult:
    """Play each stream once, or those that `which` numbers. `keep` also keeps what happened."""
    which, lanes = np.arange(len(streams)) if which is None else which, lanes_for(streams)
    parts = [
        _play_at_once(MaskingGame(observer, streams, len(part), threat), attacker, part, keep)
        for part in np.array_split(which, -(-len(which) // lanes))
    ]
    fields: list[Any] = [
        [item for x in field for item in x] if isinstance(field[0], list) else np.concatenate(field)
        for field in zip(*parts, strict=True)
    ]
    return MaskingResult(*fields)


def _play_at_once(
    game: MaskingGame, attacker: Attacker, which: Integers, keep: bool
) -> MaskingResult:
    every, window = np.arange(game.lanes), game.window
    doubt, is_flagged = np.zeros((game.lanes, 2)), np.zeros(game.lanes, bool)
    moves: list[list[AttackMove]] = [[] for _ in range(game.lanes * keep)]
    verdicts: list[list[str]] = [[] for _ in moves]
    game.restart(every, which)
    while len(playing := np.flatnonzero(game.outcomes == RUNNING)):
        game.step(attacker(game))
        doubt[every, window.under_attack.astype(int)] += game.doubt
        is_flagged |= window.under_attack
        for lane in playing.tolist() if keep else ():
            moves[lane].append(AttackMove(*(part[lane] for part in game.move)))
            verdicts[lane].append(window.verdict(lane).name)
    places = window.named.sum(axis=1)
    received = game.attacked.received[: game.lanes * keep].astype(np.float32)
    ends = game.outcomes, doubt, is_flagged, places, game.time_s
    return MaskingResult(*ends, received, moves, verdicts)
