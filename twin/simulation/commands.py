"""Set-points on the command link, and whatever else agents write into a run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..attacks.forgery import SteeredForgeries
from ..components.base.assembly import Assembly
from ..components.base.run import Run
from ..components.scenario import Scenario
from ..components.sensor.component import channel_row
from ..components.sensor.state import ChannelState, SensorState
from ..components.watermark import defence_cell
from ..core.signals import ON_STEP
from ..scenario.distributions import KEY_BITS, stream_key
from ..simd.memory import Cell
from .inputs import DEFENCE_KINDS, Inputs, split_tap


@dataclass
class _Delivered:
    newest: dict[Cell, int] = field(default_factory=dict)  # the number of each cell's last command


class Command(NamedTuple):
    """Set-points on their way to one inverter or device."""

    number: int
    owner: str
    changes: dict[str, float]

    def recur(self, run: Run) -> None:
        """Take effect, unless the link is cut or a newer command has overtaken this one."""
        if (cut := run.model.cell(self.owner, "is_cut")) and run.get(*cut):
            return
        newest = run.kept(_Delivered).newest
        for cell, value in run.model.set_point_cells(self.owner, self.changes).items():
            if newest.get(cell, -1) < self.number:
                newest[cell] = self.number
                run.put({cell.field: value}, cell.row)


def send(run: Run, owner: str, changes: dict[str, float]) -> None:
    """Put set-points on the command link, at the run's present step."""
    run.issued += 1
    command = Command(run.issued, owner, changes)
    if (arrival := _arrival_step(run, command.number)) is not None:
        run.enter(arrival, command)


def _arrival_step(run: Run, number: int) -> int | None:
    """Return when a command arrives, or None if it is lost."""
    if (link := run.instance.scenario.commands) is None:
        return run.step
    lost, late = (
        stream_key(run.instance.seed, f"command/{number}/{x}") / 2**KEY_BITS for x in "ab"
    )
    sent_s = run.time_s
    if link.rate_hz:
        sent_s = math.ceil(sent_s * link.rate_hz - ON_STEP) / link.rate_hz
    arrival_s = sent_s + link.delay_s + late * link.jitter_s
    return None if lost < link.loss_pu else run.model.step_at(arrival_s)


def written_cells(
    model: Assembly, scenario: Scenario, name: str, value: float
) -> dict[Cell, float]:
    """Return what to write for a column of one of the `WRITTEN_KINDS`."""
    kind, owner, key = split_tap(name)
    if kind == "command":
        return model.set_point_cells(owner, {key: value})
    if kind == "forge":
        return model.part(SteeredForgeries).move_cells(owner, key, value)
    if kind == "link":
        return {Cell(SensorState.field(key), scenario.sensor_row(owner)): value}
    if kind in DEFENCE_KINDS:
        return {defence_cell(scenario, kind, owner, key): value}
    return {Cell(ChannelState.field(kind), channel_row(scenario, f"{owner}.{key}")): value}


def feed(run: Run, names: Sequence[str], values: Sequence[float]) -> None:
    """Do what agents do at one of their steps: tamper, defend and command."""
    commands: dict[str, dict[str, float]] = {}
    for name, value in zip(names, values, strict=True):
        kind, owner, key = split_tap(name)
        if kind == "command":
            commands.setdefault(owner, {})[key] = value
        else:
            for cell, x in written_cells(run.model, run.instance.scenario, name, value).items():
                run.put({cell.field: x}, cell.row)
    for owner, changes in commands.items():
        send(run, owner, changes)


class Replaying(NamedTuple):
    """The cue at which a run does what agents once did."""

    inputs: Inputs

    def recur(self, run: Run) -> "tuple[int, Replaying] | None":
        (names, values, interval_s), step = self.inputs, run.step
        steps = run.model.steps_in(interval_s)
        feed(run, names, values[step // steps].tolist())
        return (step + steps, self) if step // steps + 1 < len(values) else None
