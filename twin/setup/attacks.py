"""Attacks on channels, as rows in the solver's memory."""

from collections.abc import Sequence

from ..core.signals import COLUMNS
from ..cyber.rows import Tampering, tamperings_of
from ..scenario.attacks import ChannelAttack
from ..simd.memory import ROOT
from ..simulation.binding import ScenarioInstance
from .rig import CompiledModel


def rows_of(
    rig: CompiledModel, lane: int, draw: ScenarioInstance, attack: ChannelAttack, number: int
) -> list[Tampering]:
    scenario = draw.scenario
    row = scenario.sensor_row(str(attack.sensor))
    columns = {str(name): COLUMNS[name] for name in scenario.channels_of(scenario.sensors[row])}
    full_scale = {name: rig.full_scale[lane, row, k] for name, k in columns.items()}
    rate_hz = scenario.rate_of(scenario.sensors[row])
    return tamperings_of(
        attack, row, columns, full_scale, rate_hz, rig.circuit.f_hz, draw.seed, number
    )


def load_tamperings(rig: CompiledModel, lane: int, rows: list[Tampering]) -> None:
    rig.make_room("tamperings", len(rows))
    columns = dict(zip(Tampering._fields, zip(*rows, strict=True), strict=False))
    rig.memory.put(lane, "tamperings", slice(len(rows)), **columns)
    rig.memory.put(lane, ROOT, 0, tampering_count=len(rows))


def load_wave(rig: CompiledModel, lane: int, start: int, values: Sequence[float]) -> None:
    rig.make_room("waves", start + len(values))
    rig.memory.put(lane, "waves", slice(start, start + len(values)), value=values)
