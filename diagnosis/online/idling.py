"""The inverters whose set-points leave too little current for an open switch to show."""

import math
from collections.abc import Collection
from typing import Any

from ...twin.simulation.recording.recording import Recording

CAN_SHOW_PU = 0.1


def _steps(run: Recording) -> list[Any]:
    steps: list[Any] = [x for x in run.events if x.type == "setpoint"]
    return sorted((x for x in steps if x.inverter and not x.cause), key=lambda step: step.at_s)


def changes_s(run: Recording, from_s: float) -> set[float]:
    """Return when set-points change, from a time to the recording's end."""
    times = (t for step in _steps(run) for t in (step.at_s, step.end_s) if t is not None)
    return {t for t in times if from_s <= t <= run.duration_s}


def idle_at(run: Recording, bridges: Collection[str], time_s: float) -> tuple[str, ...]:
    """In an island, a grid-forming inverter carries the load whatever it is told."""
    has_grid = any(row.in_service for row in run.network.rows("ext_grid"))
    units = {
        unit.name: unit
        for unit in run.scenario.inverters
        if unit.name in bridges and not unit.law.is_open_loop
        if has_grid or not unit.law.is_forming
    }
    told = {name: {"p_w": unit.p_w, "q_var": unit.q_var} for name, unit in units.items()}
    for step in _steps(run) if units else ():
        if step.inverter in told and step.at_s <= time_s < (step.end_s or math.inf):
            told[step.inverter] |= step.changes
    return tuple(
        name
        for name, own in told.items()
        if math.hypot(own["p_w"], own["q_var"]) < CAN_SHOW_PU * units[name].rating_va
    )
