"""A task's settings: the scenario's `task` section, under the constructor's arguments."""

from collections.abc import Mapping
from typing import Any

from ...twin.core.errors import InputError, ScenarioError
from ...twin.scenario.tasks import TaskSettings
from ...twin.scenario.validation import validate
from ...twin.simulation.template import ScenarioTemplate
from .task import Task

_COMMON_KEYS = ("interval_s", "observations", "history_s", "weights", "verdicts")


def task_with(
    kind: type[Task],
    template: ScenarioTemplate,
    arguments: Mapping[str, Any],
    needs: Mapping[str, Any],
) -> Task:
    """`needs` are those of the policies that play, and give way to both."""
    scenario = template.draw(0).scenario
    written = scenario.task.model_dump(exclude_unset=True) if scenario.task else {}
    given = {key: value for key, value in arguments.items() if value is not None}
    try:
        settings = validate(TaskSettings, {**needs, **written, **given})
        for key in given.keys() - {*_COMMON_KEYS, *kind.keys}:
            raise ScenarioError((key,), "belongs to another task")
        step_s = scenario.solver_step_s
        interval_s = settings.interval_s or min(kind.default_interval_s, scenario.duration_s)
        if not 0.999 * step_s <= interval_s <= scenario.duration_s:
            span = f"step_s ({step_s:g}) and duration_s ({scenario.duration_s:g})"
            raise ScenarioError(("interval_s",), f"is {interval_s:g}, but must lie between {span}")
        return kind(template, settings, float(f"{round(interval_s / step_s) * step_s:.12g}"))
    except ScenarioError as error:
        raise InputError(f"{kind.name}: {error}") from None
