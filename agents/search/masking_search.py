"""The strongest attack on a diagnoser: once to deceive its operator, and once to deny."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...envs.core.threat import Threat
from ...envs.policies.policy import Policy, PolicyHeader
from ...envs.tasks.masking.game import CUE_NAMES, MaskingGame, is_deceived, is_denied
from ...envs.tasks.masking.programs import Programs
from ...envs.tasks.masking.streams import Streams
from ...twin.core.arrays import Floats, Integers
from ...twin.core.progress import Progress, quiet, within
from .masking import Attacker, lanes_for, play
from .masking_scripts import constants, drawn_programs, scripts
from .strongest import Attack, Strongest, strongest_attack

AIMS = ("denied", "deceived")
_DOUBT = 0.002  # of a win for each step, which only ranks attacks that win equally often
_DRAWN = 64
_POPULATION = 16
_EPISODES_A_CANDIDATE = 4  # of the budget, or not all are tried
_VALIDATION_SHARE = 0.04  # of the budget, for each attack that is compared


class Defence:
    """An observer on some streams, as the search meets it. Its harm is one of AIMS."""

    def __init__(self, observer: Any, streams: Streams, threat: Threat) -> None:
        self.observer, self.streams, self.threat = observer, streams, threat
        self._game = MaskingGame(observer, streams, 1, threat)
        self.programs = programs = Programs(self._game.action_set)
        self.program_size, self.constant_size = programs.size, programs.constant_size
        self.reaction_size = programs.reaction_size
        self._aim, self._known, self._budget = AIMS[0], list[Floats](), 0

    def search(
        self,
        budget: int,
        seed: int,
        known: Sequence[Floats] = (),
        progress: Progress = quiet,
        aims: Sequence[str] = AIMS,
    ) -> dict[str, Strongest]:
        """Search about `budget` episodes for each aim, from written and `known` programs."""
        held_out = min(max(round(_VALIDATION_SHARE * budget), 8), len(self.streams) // 2)
        numbers = np.arange(len(self.streams))
        sets = numbers[held_out:], numbers[: max(held_out, 1)], numbers[:0]
        self._known, self._budget, found = list(known), budget, {}
        for k, self._aim in enumerate(aims):
            told = within(progress, k / len(aims), (k + 1) / len(aims))
            found[self._aim] = strongest_attack(self, *sets, budget, seed + k, told, _POPULATION)
            self._known += [
                x.program for x in found[self._aim].best.values() if x.program is not None
            ]
        return found

    def candidates(self, rng: np.random.Generator) -> list[Attack]:
        kinds = {"constant": constants(self.programs), "script": scripts(self.programs)}
        kinds["program"] = list(drawn_programs(self.programs, _DRAWN, rng))
        share = min(self._budget / _EPISODES_A_CANDIDATE / sum(map(len, kinds.values())), 1)
        kept = {
            kind: rng.permutation(own)[: math.ceil(share * len(own))] for kind, own in kinds.items()
        }
        attacks = [Attack(kind, kind, x) for kind, own in kept.items() for x in own]
        return attacks + [Attack("program", "known", x) for x in self._known]

    def harm(self, attacks: Sequence[Attack], episodes: Integers) -> Floats:
        found, step = [], max(lanes_for(self.streams) // len(episodes), 1)
        for some in (attacks[k : k + step] for k in range(0, len(attacks), step)):
            which = np.tile(episodes, len(some))
            played = play(self.observer, self.streams, self.attacker(some), which, self.threat)
            if self._aim == "deceived":
                found.append(is_deceived(played.outcomes) + _DOUBT * played.doubt[:, 0])
            else:
                found.append(is_denied(played.outcomes) + _DOUBT * played.doubt[:, 1])
        return np.concatenate(found).reshape(len(attacks), -1)

    def attacker(self, attacks: Sequence[Attack]) -> Attacker:
        """Return the player of these attacks, each in an equal block of lanes."""
        layer = self._layer(attacks)
        return lambda game: self.programs.actions(layer, game.cues())

    def policy(self, attack: Attack, seed: int, steps: int, about: dict[str, Any]) -> Policy:
        """Return an attack as a policy of `Mask-v0`, with how it was found."""
        ((weights,), (biases,)), names = self._layer([attack]), self._game.observation_names
        whole = np.zeros((len(biases), len(names)), np.float32)
        whole[:, -len(CUE_NAMES) :], action_set = weights.T, self._game.action_set
        spaces: dict[str, Any] = {"observation_names": names, "action_names": action_set.names}
        spaces |= {"choices": action_set.choices.tolist(), "action_shape": [len(action_set.names)]}
        unscaled = {"mean": np.zeros_like(whole[0]), "deviation": np.ones_like(whole[0])}
        arrays = unscaled | {"weight0": whole, "bias0": biases}
        return Policy(
            PolicyHeader(
                algorithm="cma",
                training={"steps": steps},
                seed=seed,
                steps=steps,
                about=about,
                **spaces,
            ),
            arrays,
        )

    def _layer(self, attacks: Sequence[Attack]) -> tuple[Any, Any]:
        calm = np.zeros(self.reaction_size)
        reactions = np.array([calm if x.reaction is None else x.reaction for x in attacks])
        return self.programs.layer(np.array([x.program for x in attacks]), reactions)
