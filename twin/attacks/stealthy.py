"""Stealthy false data injection, which passes the state estimator's bad-data tests."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from ..components.base.actions import Attack
from ..components.base.assembly import Build
from ..components.base.component import Component, register_component
from ..components.base.run import Run
from ..components.scenario import Scenario
from ..components.sensor.component import Sensors, cycle_values
from ..components.sensor.measuring import levels
from ..components.sensor.state import SensorState, SensorTables
from ..core.arrays import Array, Floats
from ..core.errors import Place, ScenarioError
from ..core.signals import ON_STEP, RECEIVED, TRUTH, Tape
from ..estimation.balanced_stealth import BalancedStealth
from ..estimation.control_room import operator_of, phasor_values, topology_of
from ..estimation.phase_stealth import PhaseStealth, forged_waves
from ..estimation.phasors import LEVELS
from ..estimation.stealth import Stealth, StealthAims
from ..network.modes import space_vector, three_wire, to_modes, to_phases
from ..scenario.fields import NonNegative, Positive, described
from ..simd.compiling import Kernel
from ..simd.layout import Struct, Table
from ..simd.memory import ALL
from ..simd.values import (
    Phasor,
    Real,
    Triple,
    conjugate,
    kernel,
    norm_squared,
    parts,
    phasor,
    rare_kernel,
    triple,
)
from ..solver.rotation import waveform
from ..solver.step import Stage
from .base.registering import register_attack

_STALE_PU = 0.003  # of full scale: how far the plant may move before a forgery is worked out anew
_TIMING = {"at_s", "until_s", "for_s", "after"}


@register_attack
class StealthyInjection(StealthAims, Attack):
    """False data that moves the state estimate and leaves its residuals alone."""

    needs_plant = True

    type: Literal["stealthy"]
    ramp_s: NonNegative = described("The time over which the error grows.", 0.0)
    rate_hz: Positive = described("How often the attacker looks at the plant.", 25.0, le=2000)

    def touches(self, sensor: str) -> bool:
        return self.sensors is None or sensor in self.sensors

    def check(self, scenario: Scenario) -> None:
        for name in self.sensors or ():
            scenario.sensor_row(name, ("sensors",))

    def prepare(self, run: Run, place: Place) -> None:
        self.solver(run, self.at_s + run.model.step_s, place)

    def begin(self, run: Run, number: int) -> None:
        run.enter(run.model.step_at(self.at_s), _Look(self))

    def cut_short(self, run: Run, number: int) -> bool:
        run.enter(run.model.step_at(self.end_s or 0), _Look(self))
        return True

    def solver(self, run: Run, time_s: float, place: Place = ()) -> Stealth:
        """Return the attacker's solver for the breakers and taps as they stand at a time."""
        topology, known = topology_of(run, time_s), run.kept(_Worked).solvers
        if (key := (self.model_dump_json(exclude=_TIMING), topology)) not in known:
            known[key] = operator_of(run).stealth(topology, self, run.instance.seed, place)
        return known[key]


class _Look(NamedTuple):
    """The cue at which the attacker looks at the plant."""

    attack: StealthyInjection

    def recur(self, run: Run) -> "tuple[int, _Look] | None":
        _bring_up_to_date(run, (run.step + ON_STEP) * run.model.step_s)
        following = run.step + run.model.steps_in(1 / self.attack.rate_hz)
        if self.attack.end_s:
            following = min(following, run.model.step_at(self.attack.end_s))
        return (following, self) if following > run.step else None


class FalseState(NamedTuple):
    """A stealthy attack at full strength, worked out for one state of the plant.

    Any share of it is stealthy too, since currents are linear in voltages.
    """

    honest: Array  # the state's v_v, p_w and q_var, over (sensor, channel)
    gain: Array  # by sensor, what is added to voltage and current, over the voltage
    admittance: Array

    def fits(self, honest: Array, full_scale: Array) -> bool:
        return bool((np.abs(honest - self.honest) < _STALE_PU * full_scale[:, LEVELS]).all())


@dataclass
class _Worked:
    solvers: dict[Any, Stealth] = field(default_factory=dict)
    forgeries: dict[int, FalseState] = field(default_factory=dict)


def _work_out(stealth: BalancedStealth, scenario: Scenario, honest: Array) -> FalseState:
    def place(signal: str) -> tuple[int, int]:
        row, column = scenario.signal_position(signal)
        return row, column - LEVELS.start

    known, added, angles = stealth.estimator.known, np.zeros_like(honest), np.zeros(len(honest))
    changes, (angle, _) = stealth.changes(
        np.array([honest[place(x)] for x in stealth.estimator.signals])
    )
    for signal, change in changes.items():
        added[place(signal)] = change
    angles[known.sensors] = angle[known.sensor_nodes] * [k in stealth.held for k in known.sensors]
    (v, p, q), (dv, dp, dq) = honest.T, added.T
    v = np.where(v > 1, v, np.inf)  # a dead sensor has nothing to forge from
    turn = (1 + dv / v) * np.exp(1j * angles)
    admittance = (np.conj((p + dp + 1j * (q + dq)) / turn) - (p - 1j * q)) / v / v
    return FalseState(honest, turn - 1, admittance)


def _bring_up_to_date(run: Run, now_s: float) -> None:
    """Put the stealthy attacks that are in force on the links, for the plant as it now is."""
    forgeries = run.kept(_Worked).forgeries
    full_scale = run.model.part(Sensors).full_scale[run.lane]
    honest = cycle_values(run.model, run.lane, TRUTH)[:, LEVELS]
    gain, admittance = np.zeros((2, len(honest)), complex)
    by_phase: list[tuple[PhaseStealth, float]] = []
    for number, attack in enumerate(run.attacks):
        if isinstance(attack, StealthyInjection) and attack.at_s <= now_s < (
            attack.end_s or math.inf
        ):
            try:
                stealth = attack.solver(run, now_s)
            except ScenarioError as error:  # a breaker has changed what it would take
                run.note(f"A stealthy attack paused: {error.cause}.")
                continue
            strength = min((now_s - attack.at_s) / attack.ramp_s, 1) if attack.ramp_s else 1
            if isinstance(stealth, PhaseStealth):
                by_phase.append((stealth, strength))
                continue
            assert isinstance(stealth, BalancedStealth)
            if number not in forgeries or not forgeries[number].fits(honest, full_scale):
                forgeries[number] = _work_out(stealth, run.instance.scenario, honest)
            gain += forgeries[number].gain * strength
            admittance += forgeries[number].admittance * strength
    own, is_forged = InjectionState, (gain != 0) | (admittance != 0)
    run.put({own.is_forged: is_forged, own.gain: gain, own.admittance: admittance}, ALL)
    run.put({own.is_by_phase: 0}, ALL)
    run.put({InjectionTables.has_injections: is_forged.any() or bool(by_phase)})
    if by_phase:
        _put_waves(run, by_phase)


def _put_waves(run: Run, attacks: list[tuple[PhaseStealth, float]]) -> None:
    own, values = InjectionState, phasor_values(run, TRUTH)
    forged = forged_waves(attacks, values, run.time_s)
    fields = {
        own.is_by_phase: forged.waves.any(axis=1),
        own.follows_waves: forged.follows_waves,
        own.first_angle: forged.first_angle,
        own.sample_angle: forged.sample_angle,
        own.v_cosine: forged.waves[:, :3].real,
        own.v_sine: -forged.waves[:, :3].imag,
        own.i_cosine: forged.waves[:, 3:].real,
        own.i_sine: -forged.waves[:, 3:].imag,
        own.levels: forged.levels,
    }
    run.put(fields, attacks[0][0].estimator.known.sensors)


class InjectionState(Struct):
    """What is added to one sensor's voltage and current."""

    is_forged: Real  # on a balanced network, by the next two times its voltage
    gain: Phasor
    admittance: Phasor
    is_by_phase: Real  # on an unbalanced one, by the rest, as `ForgedWaves` has them
    follows_waves: Real
    first_angle: Real
    sample_angle: Real
    v_cosine: Triple
    v_sine: Triple
    i_cosine: Triple
    i_sine: Triple
    levels: Triple


class InjectionTables(SensorTables):
    """The solver's state, with the stealthy attacks."""

    has_injections: Real
    injections: Table[InjectionState]


@kernel
def _forge_row(own: InjectionState, row: Floats) -> None:
    """Make a row of samples show another voltage and current, in waves and derived values."""
    v = space_vector(to_modes(triple(row[0], row[1], row[2])))
    i = space_vector(to_modes(triple(row[3], row[4], row[5])))
    dv, di = v * own.gain, v * own.admittance
    dp, dq = parts((v + dv) * conjugate(i + di) - v * conjugate(i))
    (va, vb, vc), (ia, ib, ic) = parts(to_phases(three_wire(dv))), parts(to_phases(three_wire(di)))
    size = math.sqrt(norm_squared(v + dv)) - math.sqrt(norm_squared(v))
    for column, change in enumerate((va, vb, vc, ia, ib, ic, size, dp, dq)):
        row[column] += change


@rare_kernel
def _forge_phases(own: InjectionState, sensor: SensorState, tape: Tape, w: int) -> None:
    """Add sine waves, as they were when the sample that the link holds was taken."""
    angle, added = own.first_angle + own.sample_angle * sensor.newest, own.levels
    rotor = phasor(math.cos(angle), math.sin(angle))
    dv, di = waveform(own.v_cosine, own.v_sine, rotor), waveform(own.i_cosine, own.i_sine, rotor)
    if own.follows_waves:  # from the truth, or the levels would gain the waves' noise
        x = tape[w, TRUTH, sensor.first_row + int(sensor.newest)]
        v, i = triple(x[0], x[1], x[2]), triple(x[3], x[4], x[5])
        added += levels(to_modes(v + dv), to_modes(i + di)) - levels(to_modes(v), to_modes(i))
    for column, change in enumerate(parts(dv) + parts(di) + parts(added)):
        tape[w, RECEIVED, sensor.first_row + int(sensor.samples) - 1, column] += change


@kernel
def _forge(lane: InjectionTables, tape: Tape, w: int) -> None:
    for row in range(len(lane.injections) if lane.has_injections else 0):
        own, sensor = lane.injections[row], lane.sensors[row]
        if own.is_forged and sensor.is_fresh:
            _forge_row(own, tape[w, RECEIVED, sensor.first_row + int(sensor.samples) - 1])
        if own.is_by_phase and sensor.is_fresh:
            _forge_phases(own, sensor, tape, w)


@register_component
class StealthyInjections(Component):
    """The stealthy attacks' hold on the links, which changes waves and derived values alike."""

    name, needs = "stealthy_injections", (Sensors,)
    structs = (InjectionTables, InjectionState)

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.FORGE: _forge}

    def __init__(self, build: Build) -> None:
        self._count = len(build.first.scenario.sensors)

    def rows(self) -> Mapping[type[Struct], int]:
        return {InjectionState: self._count}
