"""A secret dither on the inverters' set-points, and a defender's nudges beside it.

Each inverter makes its own from a key, so the dither is on no link and in no set-point.
"""

from collections.abc import Hashable, Mapping, Sequence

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


class DitherState(Struct):
    """What is added to one inverter's P and Q, in pu of its rating."""

    p_key: Real
    q_key: Real
    chip: Phasor
    p_pu: Real  # a defender's nudges
    q_pu: Real


class WatermarkTables(InverterTables):
    """The solver's state, with the watermark."""

    chip_steps: int
    chip_due: Real
    watermark_pu: Real
    dithers: Table[DitherState]


@kernel
def chip_sign(key: int, number: int) -> float:
    return 1.0 if uniform(key, number) < 0.5 else -1.0


@rare_kernel
def _dither(lane: WatermarkTables) -> None:
    if lane.chip_due <= lane.step:
        number = int(lane.step) // lane.chip_steps
        lane.chip_due = (number + 1) * lane.chip_steps
        for own in lane.dithers:
            signs = phasor(chip_sign(int(own.p_key), number), chip_sign(int(own.q_key), number))
            own.chip = signs * lane.watermark_pu
    for row in range(len(lane.dithers)):
        own, unit = lane.dithers[row], lane.inverters[row]
        unit.dither = own.chip + phasor(own.p_pu, own.q_pu) * (1.0 - unit.is_cut)
    lane.due = min(lane.due, lane.chip_due)


@kernel
def _if_marked(lane: WatermarkTables, tape: Tape, w: int) -> None:
    if len(lane.dithers):
        _dither(lane)


@register_component
class Watermarks(Component):
    """Random signs on P and Q, each held for a chip. docs/models/active_defence.md says why."""

    name, needs = "watermarks", (Inverters,)
    structs = (WatermarkTables, DitherState)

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
        return {DitherState: self._count}

    def load(self, build: Build, memory: Memory) -> None:
        if not self._count:
            return
        lanes = [(x.scenario.watermark, x.seed) for x in build.instances]
        keys = [own.keys(seed, self._count) for own, seed in lanes]
        memory.fill(
            {
                WatermarkTables.chip_steps: build.model.steps_in(lanes[0][0].chip_s),
                WatermarkTables.watermark_pu: [[own.size_pu] for own, _ in lanes],
                DitherState.p_key: [[p for p, _ in lane] for lane in keys],
                DitherState.q_key: [[q for _, q in lane] for lane in keys],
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
    return Cell(DitherState.field(key), scenario.inverter_row(owner))
