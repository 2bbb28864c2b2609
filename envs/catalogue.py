"""The environments by name."""

from collections.abc import Mapping
from typing import Any

from ..twin.core.errors import InputError, suggest
from ..twin.scenario.document import ScenarioSource
from ..twin.simulation.template import ScenarioTemplate, template_of
from .core.env_core import EnvCore
from .core.opponents import roles_in
from .core.task import Task
from .tasks.control import Control, Cooperative
from .tasks.diagnose import Diagnose
from .tasks.duel import Duel
from .tasks.storage import Storage

GAMES: dict[str, type[Task]] = {"duel": Duel, "cooperative": Cooperative}
# Each task, and for one side of a game, the other side and who plays it by default.
TASKS: dict[str, tuple[type[Task], dict[str, str]]] = {
    "Control-v0": (Control, {}),
    "Storage-v0": (Storage, {}),
    "Diagnose-v0": (Diagnose, {}),
    "Attack-v0": (Duel, {"defender": "idle"}),
    "Defend-v0": (Duel, {"attacker": "bias"}),
}
# The agent's seat in each task, and its role under a scenario's `agents`.
SEATS = {
    "Control-v0": ("controller", "controller"),
    "Storage-v0": ("manager", "controller"),
    "Diagnose-v0": ("diagnoser", "diagnoser"),
    "Attack-v0": ("attacker", "attacker"),
    "Defend-v0": ("defender", "defender"),
}


def task_named(task: str) -> str:
    """Return a task's own name, from any spelling such as `gridtwin/Control-v0` or `control`."""
    name = task.rpartition("/")[2]
    for known in (x for x in TASKS if name.lower() in (x.lower(), x.lower().removesuffix("-v0"))):
        return known
    raise InputError(f"no task is named {task!r}{suggest(name, TASKS)}")


def arena_for(
    task: str,
    lanes: int,
    opponent: Any = None,
    agent: Any = None,
    scenario: ScenarioSource | ScenarioTemplate | None = None,
    overrides: Mapping[str, Any] | None = None,
    **options: Any,
) -> EnvCore:
    """An `agent` takes the task's own seat too, so that the arena plays by itself."""
    kind, others = TASKS[name := task_named(task)]
    if opponent is not None and not others:
        raise InputError(f"{name} has no opponent")
    template = template_of(kind.default_scenario if scenario is None else scenario, overrides)
    if opponent is None:
        others = {role: x for role, x in others.items() if role not in roles_in(template)}
    else:
        others = dict.fromkeys(others, opponent)
    seat, role = SEATS[name]
    return EnvCore(kind, lanes, template, players={role: None, **others} | {seat: agent}, **options)
