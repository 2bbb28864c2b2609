"""The tasks by name, built in or plugged in."""

import inspect
import re
import sys
from typing import TypeVar

import cloudpickle
import gymnasium

from ...twin.core.errors import InputError, suggest
from ...twin.core.registry import Registry, is_built_in
from ...twin.scenario.agents import Agents
from .task import Task

TaskSource = str | type[Task]
TaskClass = TypeVar("TaskClass", bound=type[Task])

TASKS: Registry[type[Task]] = Registry("task", "gridtwin.envs.tasks")
_OTHER_ENVIRONMENTS = ("mask", "remote")  # which have a Gymnasium id, but are no `Task`


def register_task(kind: TaskClass) -> TaskClass:
    """Make a subclass of `Task` known by its `name`, and return it. It serves as a decorator.

    Unless the task is a game, it also gets the Gymnasium id `gridtwin/NAME`.
    """
    name = _checked(kind).name
    if not is_built_in(kind):
        taken = [*_OTHER_ENVIRONMENTS, *(short_name(x.name) for x in TASKS.built_in())]
        if short_name(name) in taken:
            raise InputError(f"a built-in task is named {short_name(name)!r}; choose another name")
        module = sys.modules.get(kind.__module__)
        if module and not module.__spec__ and module.__name__ != "__main__":
            cloudpickle.register_pickle_by_value(module)  # a subprocess could not import it
    gymnasium.registry.pop(f"gridtwin/{name}", None)
    if not kind.is_game:
        gymnasium.register(
            f"gridtwin/{name}",
            entry_point="gridtwin.envs:TaskEnv",
            vector_entry_point="gridtwin.envs:TaskVectorEnv",
            # Gymnasium sends this to its subprocesses, which know only the built-in names.
            kwargs={"task": name if is_built_in(kind) else kind},
        )
    TASKS.add(name, kind, register_task)
    return kind


def short_name(name: str) -> str:
    """Return a task's name as the command line spells it, such as `control` for `Control-v0`."""
    return re.sub(r"-v\d+$", "", name).lower()


def task_of(task: TaskSource) -> type[Task]:
    """Return a task's class, given that or any spelling such as `gridtwin/Control-v0`."""
    if not isinstance(task, str):
        return _checked(task)
    name = task.rpartition("/")[2]
    if kind := TASKS.get(name):
        return kind
    alike = {x: kind for x, kind in TASKS.items() if name.lower() in (x.lower(), short_name(x))}
    if len(alike) > 1 and not all(map(is_built_in, alike.values())):
        raise InputError(f"the task {task!r} could be {' or '.join(alike)}; give its full name")
    if alike:  # a short name goes on meaning what it first meant
        return alike[min(alike)]
    advice = "a plug-in's file must be imported, or named by --code or code="
    raise InputError(f"no task is named {task!r} ({advice}){suggest(name, TASKS)}")


def _checked(kind: TaskClass) -> TaskClass:
    if not (inspect.isclass(kind) and issubclass(kind, Task)):
        raise InputError(f"a task is a name or a subclass of Task, not {kind!r:.200}")
    needed = ("name", "default_scenario", "default_interval_s")
    if lacking := [*(x for x in needed if not hasattr(kind, x)), *sorted(kind.__abstractmethods__)]:
        raise InputError(f"the task {kind.__name__} needs {', '.join(lacking)}")
    if not (isinstance(kind.name, str) and re.fullmatch(r"[\w.-]+", kind.name)):
        raise InputError(f"a task's name is a word such as Mine-v0, not {kind.name!r}")
    for role in (x for x in kind.roles if x not in Agents.model_fields):
        hint = suggest(role, Agents.model_fields)
        raise InputError(f"{kind.name}: a scenario's `agents` has no role {role!r}{hint}")
    return kind
