"""Setting a task up for one agent, or for the agents that a scenario names."""

from collections.abc import Mapping
from typing import Any

from ...twin.core.code import Code, load_code
from ...twin.core.errors import InputError, ScenarioError
from ...twin.core.registry import is_built_in
from ...twin.scenario.document import ScenarioSource
from ...twin.simulation.template import ScenarioTemplate, template_of
from .env_core import EnvCore
from .players import Player, roles_in
from .registry import TASKS, TaskSource, task_of
from .task import Task


def single_agent_task(task: TaskSource, code: Code = None) -> type[Task]:
    """Run the plug-in files, and return the class of a task that is not a game."""
    load_code(code)
    if (kind := task_of(task)).is_game:
        raise InputError(f"{kind.name} is a game of several agents; make it with parallel_env")
    return kind


def core_for(
    task: TaskSource,
    lanes: int,
    opponent: Any = None,
    agent: Any = None,
    scenario: ScenarioSource | ScenarioTemplate | None = None,
    overrides: Mapping[str, Any] | None = None,
    code: Code = None,
    **options: Any,
) -> EnvCore:
    """Set a task up with its opponents. If `agent` is given, it plays the learner's part too."""
    kind = single_agent_task(task, code)
    if opponent is not None and not kind.opponents:
        raise InputError(f"{kind.name} has no opponent")
    template = template_of(kind.default_scenario if scenario is None else scenario, overrides)
    if opponent is None:
        others = {name: x for name, x in kind.opponents.items() if name not in roles_in(template)}
    else:
        others = dict.fromkeys(kind.opponents, opponent)
    return EnvCore(kind, lanes, template, players=others | {kind.agent_name: agent}, **options)


def core_of_scenario(template: ScenarioTemplate, lanes: int, workers: int) -> EnvCore:
    """Set up the task that a scenario's `agents` play. A role that it does not name is idle."""
    kind = _task_played_in(template)
    named = [kind.agent_in(role) for role in roles_in(template)]
    idle = {name: "idle" for name in map(kind.agent_in, kind.roles) if name not in named}
    return EnvCore(kind, lanes, template, players=idle, workers=workers)


def _task_played_in(template: ScenarioTemplate) -> type[Task]:
    """Return the task of its policies, or else the first that has its scripts and `task` keys."""
    roles = roles_in(template)
    able = {name: kind for name, kind in TASKS.items() if set(roles) <= set(kind.roles)}
    if not able:
        with template.document.locating():
            raise ScenarioError(("agents",), f"no task has the roles {' and '.join(roles)}")
    scripts = list(dict.fromkeys(script for kind in able.values() for script in kind.scripts))
    trained, used = [], set[str]()
    for role in roles:
        player = Player.named_in(template, role, scripts)
        used.update(x for x in player.members if isinstance(x, str))
        for name in filter(None, (policy.header.about.get("task") for policy in player.policies)):
            if name not in able:
                wanted = " or ".join(x for x, kind in able.items() if not kind.is_game)
                advice = "" if TASKS.get(name) else "; name a plug-in's file with --code or code="
                with template.document.locating():
                    cause = f"needs a policy of {wanted}, not of {name}{advice}"
                    raise ScenarioError(("agents", role), cause)
            trained.append(able[name])
    if trained:
        return min(trained, key=is_built_in)  # a plug-in may extend the task of the other policy
    keys = set(template.document.tree.get("task") or {})
    return max(
        able.values(),
        key=lambda x: (
            used <= set(x.scripts),
            is_built_in(x),
            len(keys & set(x.keys)),
            x.is_default,
        ),
    )
