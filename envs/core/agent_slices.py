"""Each agent's spaces, and its columns in the arrays of all agents."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, Space

from ...twin.core.arrays import Floats
from ...twin.core.errors import InputError
from .signal_table import BOUND
from .task import AgentSpec, Entry


@dataclass(frozen=True)
class AgentSlice:
    """Where one agent's share lies in the core's actions, observations and scores."""

    name: str
    action_names: list[str]
    observation_names: list[str]
    term_names: list[str]
    choices: int  # of a discrete action, or zero
    actions: slice
    observations: slice
    terms: slice
    reward: int

    def __deepcopy__(self, memo: Any) -> "AgentSlice":
        return self

    @property
    def action_shape(self) -> tuple[int, ...]:
        return () if self.choices else (len(self.action_names),)

    def action_space(self) -> Space[Any]:
        if self.choices:
            return Discrete(self.choices)
        return Box(-1.0, 1.0, self.action_shape, np.float32)

    def observation_space(self) -> Space[Any]:
        return Box(-BOUND, BOUND, (len(self.observation_names),), np.float32)

    def as_action(self, numbers: Floats) -> Any:
        """Return rows of the core's actions as members of this agent's space."""
        own = numbers[:, self.actions]
        return own[:, 0].astype(int) if self.choices else own.clip(-1, 1).astype(np.float32)

    def refusal(self, action: Any, lanes: tuple[int, ...] = ()) -> InputError:
        wanted = f"{len(self.action_names)} finite numbers"
        if self.choices:
            wanted = f"a whole number from 0 to {self.choices - 1}"
        wanted += "".join(f", in each of {count} lanes" for count in lanes)
        return InputError(f"an action of {self.name} is {wanted}, not {action!r:.200}")


def slices_for(
    specs: Sequence[AgentSpec], observed: Sequence[Sequence[Entry]]
) -> dict[str, AgentSlice]:
    agents, starts = {}, [0, 0, 0]
    for k, (spec, entries) in enumerate(zip(specs, observed, strict=True)):
        ends = np.add(starts, [len(spec.actions), len(entries), len(spec.terms)]).tolist()
        actions, observations, terms = map(slice, starts, ends)
        agents[spec.name] = AgentSlice(
            spec.name,
            list(spec.choices or spec.actions),
            [entry.label for entry in entries],
            [term.name for term in spec.terms],
            len(spec.choices),
            actions,
            observations,
            terms,
            reward=sum(len(other.terms) for other in specs) + k,
        )
        starts = ends
    return agents
