"""Attack programs for the duel: what their numbers mean, and the policy that one becomes.

A program is a schedule of actions: a constant, plus a lie that ramps up, wobbles and ends, plus a
replay. A reaction adds actions in proportion to a few cues. docs/models/strongest_attack.md lists
the numbers.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import product
from typing import Any

import numpy as np

from ...envs.core.agent_slices import AgentSlice
from ...envs.policies.policy import Policy, PolicyHeader
from ...envs.tasks.duel.links import CLOCK, LinkGame
from ...twin.core.arrays import Floats, Integers
from ...twin.simulation.vector_plant import Described
from .strongest import Attack

_LEVELS = ("f_hz", "v_v", "p_w", "q_var")
_SHAPE = (
    *_LEVELS, "obeys", "onset", "ramp", "end", "wobble_f", "wobble_v", "period", "replay",
    "replay_onset", "replay_end",
)  # fmt: skip
_DEAD_ZONE = 0.15  # in which a size is zero, so that a search can leave a signal alone
_PERIODS_S = 0.2, 5.0
_REACTING = ("f_hz", "v_v", "replay")
_REACTION_GAIN = 0.5
_RANDOM_CONSTANTS, _STARTS_AT_ONCE = 16, 128
_STEEPNESS = 40.0  # at which tanh is 1 in single precision, half a step from its edge


def _size(x: Any) -> Any:
    """Small lies do the most harm unseen, so most of the range is given to them."""
    return np.sign(x) * ((np.abs(x) - _DEAD_ZONE).clip(0) / (1 - _DEAD_ZONE)) ** 3


def _entry(size: Any) -> Any:
    return np.sign(size) * (_DEAD_ZONE + (1 - _DEAD_ZONE) * np.abs(size) ** (1 / 3))


class DuelPrograms:
    """A program holds a weight for each link, a constant for each action, and then `_SHAPE`."""

    def __init__(self, game: LinkGame, agent: AgentSlice, plant: Described) -> None:
        self._game, self.action_names = game, agent.action_names
        self._names = names = [x.name for x in game.links]
        links, moves = np.array([x.split(".") for x in agent.action_names]).T
        self._link_of = np.array([names.index(x) for x in links])
        self._is = {move: moves == move for move in (*_LEVELS, "replay")}
        self._droops = np.zeros((len(links), len(links)))
        self._droops[: len(game.signals), : len(game.signals)] = game.droop_matrix(plant)
        self.per_clock = game.scenario.duration_s / game.interval_s
        self.steps = round(self.per_clock)
        seen = [x for x in agent.observation_names if not x.startswith("last.")]
        seen = [x for x in seen if any(fnmatchcase(x, cue) for cue in game.cues)]
        self.observation_names = [CLOCK.label, *seen]
        self.columns = [agent.observation_names.index(x) for x in self.observation_names]
        cues = np.array(
            [[fnmatchcase(x, cue) for x in self.observation_names] for cue in game.cues]
        )
        self.cues = cues * np.c_[list(game.cues.values())] / cues.sum(axis=1, keepdims=True).clip(1)
        self.constant_size = len(names) + len(links)
        self.program_size = self.constant_size + len(_SHAPE)
        self._reacting = [move for move in _REACTING if self._is[move].any()]
        self.reaction_size = len(cues) * len(self._reacting)

    def _parts(self, program: Floats) -> tuple[Floats, Floats, dict[str, float]]:
        """Return each action's weight, the constant action, and the shape."""
        weights, constant, shape = np.split(program, [len(self._names), self.constant_size])
        ranks = np.argsort(np.argsort(-np.abs(weights), kind="stable"))
        is_owned = (ranks < self._game.owned) & (np.abs(weights) > _DEAD_ZONE)
        weights = (is_owned * (2 * weights).clip(-1, 1))[self._link_of]
        return weights, _size(constant) * (weights != 0), dict(zip(_SHAPE, shape, strict=True))

    def _along(self, move: str, weights: Floats, shape: dict[str, float]) -> Floats:
        action = self._is[move] * (weights != 0 if move == "replay" else weights)
        return np.asarray(action + np.clip(2 * shape["obeys"], 0, 1) * action @ self._droops)

    def schedule(self, attack: Attack) -> Floats:
        """Return the action at each step, before any reaction."""
        assert attack.program is not None
        weights, constant, x = self._parts(attack.program)
        share = np.arange(self.steps)[:, None] / self.steps
        age = share - 0.25 * (x["onset"] + 1)
        ramp = (age / (0.125 * (x["ramp"] + 1) ** 2 + 1e-9)).clip(0, 1)
        lasts = age < 0.3 * (x["end"] + 1) ** 2 + 1 / self.steps
        period_s = _PERIODS_S[0] * (_PERIODS_S[1] / _PERIODS_S[0]) ** (0.5 * x["period"] + 0.5)
        wobble = np.sin(2 * np.pi * age * self.steps * self._game.interval_s / period_s)
        along = {move: self._along(move, weights, x) for move in self._is}
        lie = sum(_size(x[move]) * along[move] for move in _LEVELS)
        lie = lie + wobble * (
            _size(x["wobble_f"]) * along["f_hz"] + _size(x["wobble_v"]) * along["v_v"]
        )
        age = share - 0.25 * (x["replay_onset"] + 1)
        replays = (age > 0) & (age < 0.3 * (x["replay_end"] + 1) ** 2)
        replay = max(_size(x["replay"]), 0) * along["replay"]
        return np.asarray(constant + ramp * lasts * lie + replays * replay)

    def gains(self, attack: Attack) -> Floats:
        """Return the reaction over (cue, action)."""
        assert attack.program is not None
        if attack.reaction is None:
            return np.zeros((len(self.cues), len(self.action_names)))
        weights, _, shape = self._parts(attack.program)
        along = np.array([self._along(move, weights, shape) for move in self._reacting])
        return _REACTION_GAIN * attack.reaction.reshape(len(self.cues), -1) @ along

    def policy(self, attack: Attack, header: dict[str, Any]) -> Policy:
        """Return it as a network, with a hidden unit for each cue and each step of the schedule."""
        schedule, edges = self.schedule(attack), np.arange(1, self.steps) - 0.5
        clock = np.outer(
            np.full(len(edges), _STEEPNESS * self.per_clock), np.eye(self.cues.shape[1])[0]
        )
        changes, ones = 0.5 * np.diff(schedule, axis=0), np.ones(len(self.action_names))
        arrays = {
            "mean": np.zeros(self.cues.shape[1]),
            "deviation": np.ones(self.cues.shape[1]),
            "weight0": np.vstack([clock, self.cues]),
            "bias0": np.concatenate([-_STEEPNESS * edges, np.zeros(len(self.cues))]),
            "weight1": np.vstack([changes, self.gains(attack)]).T,
            "bias1": schedule[0] + changes.sum(axis=0),
            "low": -ones,
            "high": ones,
        }
        described = PolicyHeader(
            algorithm="cma",
            observation_names=self.observation_names,
            action_names=self.action_names,
            action_shape=[len(ones)],
            **header,
        )
        return Policy(described, arrays)

    def written(self, rng: np.random.Generator, count: int) -> list[Attack]:
        """Return about so many constants and programs to start from, on random links."""
        attacks = []
        for move, size, obeys in product(_LEVELS[:2], (-1, -0.3, -0.05, 0.05, 0.3, 1), (0, 1)):
            action = size * (self._is[move] + obeys * self._is[move] @ self._droops)
            name = f"{move} by {size:g}" + ", obeying the droops" * obeys
            attacks.append(self._constant(name, self._links(rng, 1.0), action.clip(-1, 1)))
        for _ in range(_RANDOM_CONSTANTS):
            sizes = _size(rng.uniform(-1, 1, len(self._is))) * (rng.random(len(self._is)) < 0.5)
            action = sizes @ np.array(list(self._is.values()))
            attacks.append(self._constant("a random constant", self._links(rng), action))
        kept = rng.permutation(len(attacks))[: max(count // 3, 1)]
        return [attacks[k] for k in kept] + [self.random(rng) for _ in range(count - len(kept))]

    def random(self, rng: np.random.Generator) -> Attack:
        """Return a program that makes a few kinds of move."""
        shape = dict(zip(_SHAPE, rng.uniform(-1, 1, len(_SHAPE)), strict=True))
        moves = ("f_hz", "v_v", "wobble_f", "wobble_v", "replay", "p_w", "q_var")
        chances = rng.random(len(moves)) / [1, 0.7, 0.7, 0.3, 0.8, 0.2, 0.2]
        for move, chance in zip(moves, chances, strict=True):
            shape[move] *= chance <= max(0.4, chances.min())
        shape["replay"], shape["obeys"] = abs(shape["replay"]), shape["obeys"] + 0.5
        shape["end"], shape["replay_end"] = np.maximum(rng.uniform(-1, 2, 2), -0.9)
        shape["ramp"] = rng.uniform(-2, 1)  # a third are steps, which a change of load can hide
        entries = self._links(rng), np.zeros(len(self.action_names)), list(shape.values())
        return Attack("program", "a random program", np.concatenate(entries).clip(-1, 1))

    def varied(self, rng: np.random.Generator, count: int) -> list[Attack]:
        """Return attacks to learn from: starts, some of them blurred as a search would."""
        attacks: list[Attack] = []
        while len(attacks) < count:
            attacks += self.written(rng, _STARTS_AT_ONCE)
        blurs = rng.choice([0, 0, 0.15, 0.4], (count, 1)) * rng.normal(
            size=(count, self.program_size)
        )
        chosen = (attacks[k] for k in rng.permutation(len(attacks))[:count])
        return [
            x._replace(program=(x.program + blur).clip(-1, 1))
            for x, blur in zip(chosen, blurs, strict=True)
        ]

    def _links(self, rng: np.random.Generator, share: float = 0.7) -> Floats:
        """The link that the controller reads comes first in the scenario, and is mostly chosen."""
        weights = rng.uniform(0.5, 0.9, len(self._names)) * (rng.random(len(self._names)) < share)
        weights[0] = 1.0 if rng.random() < share + 0.1 else weights[0]
        return np.asarray(weights)

    def _constant(self, name: str, weights: Floats, action: Floats) -> Attack:
        return Attack(
            "constant", name, np.concatenate([weights, _entry(action), [0] * len(_SHAPE)])
        )


class Population:
    """Plays another attack in each lane, as `DuelPrograms.policy` would play each."""

    observation_names = (CLOCK.label,)  # that it asks for, beside the usual ones

    def __init__(self, lanes: int) -> None:
        self.members: Integers = np.zeros(lanes, int)

    def load(self, programs: DuelPrograms, attacks: Sequence[Attack]) -> None:
        self._programs = programs
        self._schedules = np.array([programs.schedule(x) for x in attacks])
        self._gains = np.array([programs.gains(x) for x in attacks])

    def predict(self, observation: Any, deterministic: bool = True) -> tuple[Floats, None]:
        programs = self._programs
        seen = observation[:, programs.columns]
        now = np.rint(seen[:, 0] * programs.per_clock).astype(int).clip(0, programs.steps - 1)
        cues = np.tanh(seen @ programs.cues.T)
        reactions = np.einsum("lc,lca->la", cues, self._gains[self.members])
        return (self._schedules[self.members, now] + reactions).clip(-1, 1), None
