"""False data that agrees with itself, as a scenario's attack and as an agent's moves."""

import cmath
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..components.base.assembly import Build
from ..components.base.component import Component, register_component
from ..components.base.run import Run
from ..components.scenario import Scenario
from ..components.sensor.component import Sensors
from ..components.sensor.state import SensorTables
from ..core.errors import InputError, Place, ScenarioError, suggest
from ..core.signals import CHANNEL_COUNT, CHANNELS, COLUMNS, RECEIVED, VOLTAGE_CHANNELS, Tape
from ..scenario.distributions import stream_key
from ..scenario.fields import NonNegative, Number, Section, Share, described
from ..simd.compiling import Kernel
from ..simd.layout import Struct, Table
from ..simd.memory import Cell, Memory
from ..simd.rows import as_array
from ..simd.values import Real, kernel, rare_kernel
from ..solver.state import NONE
from ..solver.step import Stage
from .base.channel import SensorAttack
from .base.forger import (
    HIGHEST_ORDER,
    KNOWN,
    MEMORY,
    MOVES,
    forger_size,
    known_numbers,
    move_number,
)
from .base.live import forge_newest
from .base.registering import register_attack
from .base.rows import Hold
from .base.sample import Target, has_three_phases

_Gain = Annotated[Number, Field(ge=-100, le=100)]
_V, _P, _Q, _F = (COLUMNS[name] for name in ("v_v", "p_w", "q_var", "f_hz"))
_PLAIN_MOVES = (
    "v_gain_pu", "i_gain_pu", "v_turn_deg", "i_turn_deg", "shift_hz", "p_pu", "q_pu", "noise_pu",
)  # fmt: skip


class AddedRipple(Section):
    """One harmonic that a forgery adds to the space vectors of voltage and current."""

    order: int = described(
        "0 is an offset, and a negative order turns backwards.", ge=-HIGHEST_ORDER, le=HIGHEST_ORDER
    )
    current_pu: Share = described("Its peak, as a share of the currents' full scale.", 0.0)
    voltage_pu: Share = described("The same, of the voltages.", 0.0)
    angle_deg: Number = described("Its angle when the voltage of phase a peaks.", 0.0)


@register_attack
class Forgery(SensorAttack):
    """Changes a sensor's waves, and makes its V, P, Q and f agree with them."""

    type: Literal["forgery"]
    v_gain_pu: _Gain = described("How much too high the voltages read.", 0.0)
    i_gain_pu: _Gain = described("How much too high the currents read.", 0.0)
    v_turn_deg: Number = described("How far the voltages are turned ahead.", 0.0)
    i_turn_deg: Number = described("How far the currents are turned ahead.", 0.0)
    shift_hz: _Gain = described("How much faster all waves turn.", 0.0)
    p_pu: _Gain = described("Active power of an added current, as a share of full scale.", 0.0)
    q_pu: _Gain = described("Its reactive power.", 0.0)
    replay_s: NonNegative = described(
        "The length of a stretch before the attack that is played in a loop.", 0.0, le=60
    )
    align: bool = described("Round that to whole cycles, so that the waves join smoothly.", False)
    noise_pu: Share = described("Fresh noise on the waves, as a share of full scale.", 0.0)
    ripple: list[AddedRipple] = described("Harmonics to add.", [])

    @model_validator(mode="after")
    def _check_moves(self) -> Self:
        if not (self.replay_s or any(self.moves.values())):
            raise ScenarioError((), f"needs replay_s, ripple or one of {', '.join(_PLAIN_MOVES)}")
        return self

    @property
    def moves(self) -> dict[str, float]:
        """All but the replay, by their names in `MOVES`."""
        moves = {name: value for name in _PLAIN_MOVES if (value := getattr(self, name))}
        for ripple in self.ripple:
            for wave, size in (("v", ripple.voltage_pu), ("i", ripple.current_pu)):
                added = cmath.rect(size, math.radians(ripple.angle_deg))
                for part, value in (("re", added.real), ("im", added.imag)):
                    name = f"{wave}_h{ripple.order}_{part}_pu"
                    moves[name] = moves.get(name, 0.0) + value
        return moves

    @property
    def look_back_s(self) -> float:
        return self.replay_s

    def check(self, scenario: Scenario) -> None:
        _check_forgeable(scenario, str(self.sensor), ("sensor",))
        self._check_recorded("replay_s")

    def prepare(self, run: Run, place: Place) -> None:
        scenario, network = run.instance.scenario, run.instance.network
        is_whole = has_three_phases(scenario, network, scenario.sensor_row(str(self.sensor)))
        try:
            for name in self.moves:
                move_number(name, is_whole)
        except InputError as error:
            raise ScenarioError((*place, "sensor"), str(error)) from None

    def holds(self, targets: Mapping[int, Target]) -> Iterator[Hold]:
        placed = {
            target.name for column, target in targets.items() if COLUMNS[target.name] == column
        }
        if placed not in ({*CHANNELS}, {*VOLTAGE_CHANNELS}) or len(placed) < len(targets):
            raise InputError(f"a forgery needs the channels {', '.join(CHANNELS)}, in this order")
        scales = [targets[c].full_scale if c in targets else 0.0 for c in range(CHANNEL_COUNT)]
        _, rate_hz, f_hz, _, is_whole = targets[0]
        replay_s = self.replay_s
        if replay_s and self.align:
            replay_s = targets[0].whole_cycles_s(replay_s)
        numbers = np.zeros(forger_size(rate_hz, f_hz) + round(replay_s * rate_hz) * CHANNEL_COUNT)
        for name, value in (self.moves | {"replay_s": replay_s}).items():
            numbers[move_number(name, is_whole)] = value
        numbers[KNOWN:MEMORY] = known_numbers(rate_hz, f_hz, scales, is_whole)
        yield Hold(NONE, "", numbers.tolist(), None)


def _check_forgeable(scenario: Scenario, name: str, place: Place) -> int:
    row = scenario.sensor_row(name, place)
    if scenario.is_inside(scenario.sensors[row]):
        raise ScenarioError(place, f"sensor {name} has no waves to forge; attack its channels")
    return row


class SteeredLink(Struct):
    """Where one sensor's forger lies."""

    start: int
    end: int
    is_steered: Real
    key: Real


class ForgerNumber(Struct):
    """One of the forgers' numbers."""

    value: Real


class SteeredTables(SensorTables):
    """The solver's state, with a forger for each sensor."""

    is_any_steered: Real
    steered_links: Table[SteeredLink]
    forger_numbers: Table[ForgerNumber]


@rare_kernel
def _forge_steered(lane: SteeredTables, tape: Tape, w: int) -> None:
    for row in range(len(lane.steered_links)):
        link = lane.steered_links[row]
        if link.is_steered and lane.sensors[row].is_fresh:
            own = as_array(lane.forger_numbers)[link.start : link.end]
            sensor = lane.sensors[row]
            at = tape[w, RECEIVED, sensor.first_row + int(sensor.samples) - 1]
            levels = at[_V], at[_P], at[_Q], at[_F]
            forge_newest(lane, row, tape, w, own, int(link.key))
            if sensor.keeps_levels:
                at[_V], at[_P], at[_Q], at[_F] = levels


@kernel
def _if_steered(lane: SteeredTables, tape: Tape, w: int) -> None:
    if lane.is_any_steered:
        _forge_steered(lane, tape, w)


@register_component
class SteeredForgeries(Component):
    """Forgers whose moves an agent or `Twin.forge` sets as the run goes."""

    name, needs = "steered_forgeries", (Sensors,)
    structs = (SteeredTables, SteeredLink, ForgerNumber)

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.FORGE: _if_steered}

    def __init__(self, build: Build) -> None:
        self._scenario = build.first.scenario
        self._rates = [self._scenario.rate_of(sensor) for sensor in self._scenario.sensors]
        sizes = (forger_size(rate_hz, build.circuit.f_hz) for rate_hz in self._rates)
        self._bounds = list(accumulate(sizes, initial=0))
        self._is_whole = [
            has_three_phases(self._scenario, build.first.network, row, build.first.spots)
            for row in range(len(self._rates))
        ]

    def rows(self) -> Mapping[type[Struct], int]:
        return {SteeredLink: len(self._rates), ForgerNumber: self._bounds[-1]}

    def load(self, build: Build, memory: Memory) -> None:
        own, scales = SteeredLink, build.model.part(Sensors).full_scale
        keys = build.once(self._keys)
        memory.fill({own.start: self._bounds[:-1], own.end: self._bounds[1:], own.key: keys})
        for row, (start, rate_hz) in enumerate(zip(self._bounds, self._rates, strict=False)):
            known = known_numbers(rate_hz, build.circuit.f_hz, scales[:, row], self._is_whole[row])
            memory.fill({ForgerNumber.value: known}, slice(start + KNOWN, start + MEMORY))

    def _keys(self, build: Build) -> Any:
        keys = [[stream_key(instance.seed, "forger")] for instance in build.instances]
        return keys + np.arange(len(self._rates))

    def move_cells(self, sensor: str, move: str, value: float) -> dict[Cell, float]:
        """Return what to write so that a sensor's forger makes a move."""
        row = check_move(self._scenario, sensor, move)
        at = self._bounds[row] + move_number(move, self._is_whole[row])
        return {
            Cell(ForgerNumber.value, at): value,
            Cell(SteeredLink.is_steered, row): 1.0,
            Cell(SteeredTables.is_any_steered, 0): 1.0,
        }


def check_move(scenario: Scenario, sensor: str, move: str) -> int:
    """Return the sensor's row, if it can be forged and there is such a move."""
    if move not in MOVES:
        raise ScenarioError((), f"{move!r} is no move of a forgery{suggest(move, MOVES)}")
    return _check_forgeable(scenario, sensor, ())
