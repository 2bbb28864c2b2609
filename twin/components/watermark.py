"""A secret dither on the inverters' set-points, and a defender's nudges beside it.

Each inverter makes its own from a key, so the dither is on no link and in no set-point.
"""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from ..core.errors import ScenarioError, suggest
from ..core.signals import Tape
from ..simd.compiling import Kernel
from ..simd.layout import Struct, Table
from ..simd.memory import Cell, Memory
from ..simd.noise import uniform
from ..simd.values import Phasor, Real, kernel, phasor, rare_kernel
from ..solver.step import Stage
from .base.assembly import Build
from .base.component import Component, register_component
from .inverter.component import Inverters
from .inverter.settings import WithInverters
from .inverter.state import InverterTables

_NUDGES = ("p_pu", "q_pu")


class NudgeState(Struct):
    """What a defender adds to one inverter's P and Q, in pu of its rating."""

    p_pu: Real
    q_pu: Real


class WatermarkTables(InverterTables):
    """The solver's state, with the watermark."""

    chip_steps: int
    chip_due: Real
    watermark_pu: Real
    p_key: Real
    q_key: Real
    chip: Phasor
    nudges: Table[NudgeState]


@kernel
def chip_sign(key: int, number: int) -> float:
    return 1.0 if uniform(key, number) < 0.5 else -1.0


def chip_signs(keys: tuple[int, int], number: int) -> tuple[float, float]:
    """Return a chip's signs for P and for Q, for a plant that is sent its dither."""
    with np.errstate(over="ignore"):  # a hash wraps around
        return chip_sign(keys[0], number), chip_sign(keys[1], number)


@rare_kernel
def _dither(lane: WatermarkTables) -> None:
    if lane.chip_due <= lane.step:
        number = int(lane.step) // lane.chip_steps
        lane.chip_due = (number + 1) * lane.chip_steps
        signs = phasor(chip_sign(int(lane.p_key), number), chip_sign(int(lane.q_key), number))
        lane.chip = signs * lane.watermark_pu
    for row in range(len(lane.nudges)):
        own, unit = lane.nudges[row], lane.inverters[row]
        unit.dither = lane.chip + phasor(own.p_pu, own.q_pu) * (1.0 - unit.is_cut)
    lane.due = min(lane.due, lane.chip_due)


@kernel
def _if_marked(lane: WatermarkTables, tape: Tape, w: int) -> None:
    if len(lane.nudges):
        _dither(lane)


@register_component
class Watermarks(Component):
    """Random signs on P and on Q, each held for a chip. docs/models/active_defence.md says why.

    All inverters have the same two, so that the dither adds up at the grid's connection, and moves
    the frequency and the voltage of an island.
    """

    name, needs = "watermarks", (Inverters,)
    structs = (WatermarkTables, NudgeState)

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.DECIDE: _if_marked}

    @classmethod
    def structure(cls, scenario: WithInverters) -> Hashable:
        return scenario.watermark and scenario.watermark.chip_s

    def __init__(self, build: Build) -> None:
        scenario = build.first.scenario
        self._count = len(scenario.inverters) if scenario.watermark else 0
        if scenario.watermark and all(unit.law.is_open_loop for unit in scenario.inverters):
            raise ScenarioError(("watermark",), "needs an inverter that follows a set-point")

    def rows(self) -> Mapping[type[Struct], int]:
        return {NudgeState: self._count}

    def load(self, build: Build, memory: Memory) -> None:
        if not self._count:
            return
        lanes = [(x.scenario.watermark, x.seed) for x in build.instances]
        keys = [own.keys(seed) for own, seed in lanes]
        memory.fill(
            {
                WatermarkTables.chip_steps: build.model.steps_in(lanes[0][0].chip_s),
                WatermarkTables.watermark_pu: [[own.size_pu] for own, _ in lanes],
                WatermarkTables.p_key: [[key] for key, _ in keys],
                WatermarkTables.q_key: [[key] for _, key in keys],
            }
        )


def defence_cell(scenario: WithInverters, kind: str, owner: str, key: str) -> Cell:
    """Locate `watermark:all.size_pu`, or a nudge such as `nudge:inv1.p_pu`."""
    if not scenario.watermark:
        raise ScenarioError((), "needs the key watermark in the scenario; its size_pu may be 0")
    if kind == "watermark":
        if (owner, key) != ("all", "size_pu"):
            raise ScenarioError((), "of the watermark, only all.size_pu can be set")
        return Cell(WatermarkTables.watermark_pu, 0)
    if key not in _NUDGES:
        raise ScenarioError((), f"{key!r} is no nudge{suggest(key, _NUDGES)}")
    return Cell(NudgeState.field(key), scenario.inverter_row(owner))
