"""Those who play an agent and do not learn: scripts, policies, functions, and pools of them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ...twin.core.errors import InputError, ScenarioError, suggest
from ...twin.scenario.distributions import stream_key
from ...twin.simulation.template import ScenarioTemplate
from ..policies.policy import Policy, load_policy, shipped_policies
from .agent_slices import AgentSlice
from .registry import TASKS
from .signal_table import Vector
from .task import Task

# The settings of any task that a policy depends on, to observe and act as it did in training.
_POLICY_KEYS = ("interval_s", "history_s", "verdicts")
Scripted = Callable[[AgentSlice, str], Any]  # returns a script's action in each lane


class Player:
    """A pool of scripts, policies or functions. An episode's seed picks the member that plays."""

    def __init__(self, members: Sequence[Any], pick: Callable[[int], int] | None = None) -> None:
        if not members:
            raise InputError("a pool needs at least one player")
        self.members, self._pick = list(members), pick or partial(_any_of, len(members))
        self._picked: dict[int, tuple[int | None, int]] = {}  # by lane: the seed, and the member
        self._columns: dict[int, list[int]] = {}

    @classmethod
    def of(cls, player: Any, scripts: Sequence[str]) -> "Player":
        if isinstance(player, Player):
            return cls(player.members, player._pick)
        pool = player if isinstance(player, list | tuple) else [player]
        return cls([_member(x, scripts, Path()) for x in pool])

    @classmethod
    def named_in(cls, template: ScenarioTemplate, role: str, scripts: Sequence[str]) -> "Player":
        """Return the scenario's own agent, which may be a choice among several."""
        place, written = ("agents", role), template.document.tree["agents"][role]
        names = list(written["choice"]) if isinstance(written, Mapping) else [written]
        folder = template.document.origin_of(place).folder
        with template.document.locating():
            try:
                members = [_member(name or "idle", scripts, folder) for name in names]
            except InputError as error:
                raise ScenarioError(place, str(error)) from None
        return cls(members, partial(_drawn, template, role, names))

    def __deepcopy__(self, memo: Any) -> "Player":
        return self  # what it keeps follows from the seeds

    @property
    def policies(self) -> list[Policy]:
        return [x for x in self.members if isinstance(x, Policy)]

    @property
    def observation_names(self) -> list[str]:
        """The entries that its members ask for by name."""
        return [name for x in self.members for name in getattr(x, "observation_names", ())]

    def needs(self, kind: type[Task]) -> dict[str, Any]:
        """Return the task's settings that its policies were trained under, and depend on."""
        needs: dict[str, Any] = {}
        for about in (policy.header.about for policy in self.policies):
            # The command line gives observers as one of the scenario's values.
            settings = {"observers": about.get("overrides", {}).get("observers")}
            settings |= about.get("settings", {})
            keys = _POLICY_KEYS + (TASKS.get(about.get("task", kind.name)) or kind).policy_keys
            keys += ("observers",) * bool(settings.get("verdicts"))
            needs |= {key: settings[key] for key in keys if key in settings}
        return needs

    def bind(self, agent: AgentSlice) -> None:
        """Find each policy's observations by name, and refuse one that is for another agent."""
        known = {name: k for k, name in enumerate(agent.observation_names)}
        for k, member in enumerate(self.members):
            if not isinstance(member, Policy) or not (names := member.header.observation_names):
                continue
            misfit = f"a policy of {member.header.about.get('task', 'another task')} cannot play"
            if member.header.action_names != agent.action_names:
                wanted = ", ".join(member.header.action_names)
                raise InputError(f"{misfit} {agent.name} here: it acts on {wanted:.120}")
            for name in (name for name in names if name not in known):
                raise InputError(f"{misfit} {agent.name} here: it needs to observe {name}")
            self._columns[k] = [known[name] for name in names]

    def act(
        self, agent: AgentSlice, observations: Vector, seeds: list[int | None], scripted: Scripted
    ) -> Any:
        """Return an action for each lane, given all agents' observations and each lane's seed."""
        if len(self.members) == 1:
            return self._action(0, agent, observations, scripted)
        for lane, seed in enumerate(seeds):
            if self._picked.get(lane, (None,))[0] != seed:
                self._picked[lane] = seed, self._pick(seed or 0)
        picks = np.array([self._picked[lane][1] for lane in range(len(seeds))])
        actions = np.zeros((len(seeds), *agent.action_shape))
        for k in np.unique(picks).tolist():
            action = self._action(k, agent, observations, scripted)
            actions[picks == k] = np.asarray(action)[picks == k]
        return actions

    def _action(self, k: int, agent: AgentSlice, observations: Vector, scripted: Scripted) -> Any:
        if isinstance(member := self.members[k], str):
            return scripted(agent, member)
        seen = observations[:, agent.observations][:, self._columns.get(k, slice(None))]
        if hasattr(member, "predict"):
            return member.predict(seen, deterministic=True)[0]
        return [member(observation) for observation in seen]


def _any_of(count: int, seed: int) -> int:
    return stream_key(seed, "player") % count


def _drawn(template: ScenarioTemplate, role: str, names: list[str], seed: int) -> int:
    return names.index(getattr(template.draw(seed).scenario.agents, role))


def _member(player: Any, scripts: Sequence[str], folder: Path) -> Any:
    if not isinstance(player, str | PathLike):
        if not callable(getattr(player, "predict", player)):
            raise InputError(f"a player is a name, a file, a function or a model, not {player!r}")
        return player
    known = [*scripts, *shipped_policies()]
    if player not in known and not Path(player).suffix and not (folder / player).is_file():
        raise InputError(f"no script or policy is named {str(player)!r}{suggest(player, known)}")
    return player if player in scripts else load_policy(player, folder)


def players_for(
    kind: type[Task], template: ScenarioTemplate, given: Mapping[str, Any]
) -> dict[str, Player]:
    """Return the players that are given, and the scenario's for the other agents.

    An agent that is given None stays free. A role that the task does not have is refused.
    """
    players, taken = dict(given), [name.removesuffix("_0") for name in given]
    for role in (role for role in roles_in(template) if role not in taken):
        if role not in kind.roles:
            with template.document.locating():
                raise ScenarioError(("agents", role), f"has no role in {kind.name}")
        if (name := kind.agent_in(role)) not in taken:
            players[name] = Player.named_in(template, role, kind.scripts)
    return {name: Player.of(x, kind.scripts) for name, x in players.items() if x is not None}


def roles_in(template: ScenarioTemplate) -> list[str]:
    return [role for role, name in (template.document.tree.get("agents") or {}).items() if name]
