"""The environments by name."""

from typing import Any

from ..twin.errors import InputError, suggest
from .arena import Arena
from .task import Task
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


def arena_for(task: str, lanes: int, opponent: Any = None, **options: Any) -> Arena:
    name = task.rpartition("/")[2]
    if name not in TASKS:
        raise InputError(f"no task is named {task!r}{suggest(name, TASKS)}")
    kind, others = TASKS[name]
    if opponent is not None and not others:
        raise InputError(f"{name} has no opponent")
    players = others if opponent is None else dict.fromkeys(others, opponent)
    return Arena(kind, lanes, players=players, **options)
