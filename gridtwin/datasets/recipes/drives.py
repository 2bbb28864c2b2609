"""Motor drives and R-L benches on the twin's bridge.

The inverter's L filter is the winding. Behind it stands the twin's induction motor, or else a stiff
grid as the back EMF of a magnet. A controller outside the solver sets the legs, and a dynamometer
the speed. All is in pu of peak phase values, and time is in radians of the nominal frequency.
"""

import cmath
import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from ...twin.components.grid_source import GridState
from ...twin.components.inverter.controls.law import LAWS
from ...twin.components.inverter.state import InverterState
from ...twin.components.motor.machine import MotorState
from ...twin.core.arrays import Array
from ...twin.core.signals import COLUMNS, TRUTH
from ...twin.network.modes import PEAK_PER_RMS
from ...twin.scenario.document import BUILT_IN_FOLDER
from ...twin.simd.jit import compiled
from ...twin.simd.memory import Memory
from ...twin.simulation.batch import start_batch
from ...twin.simulation.binding import ScenarioInstance
from ...twin.simulation.recording.recording import Recording
from ...twin.simulation.template import ScenarioTemplate
from ...twin.solver.compiled import BATCH_WIDTH
from ..recipe import Rng, Tree

VOLTS, RATING_VA, OMEGA = 400.0, 100e3, 2 * math.pi * 50
OHMS = VOLTS**2 / RATING_VA
_PEAK_A = RATING_VA / VOLTS * PEAK_PER_RMS
_STEPS_A_TICK = 2
_IA = COLUMNS["ia_a"]
_TURN = cmath.rect(1.0, 2 * math.pi / 3)
_CORNERS = 6
# The bridge's diodes need a stiff node, so this motor keeps little of the winding for itself.
_MOTOR_NETWORK, _MOTOR_Z = BUILT_IN_FOLDER / "library" / "_drive.json", complex(0.001, 0.01)

_REALS = (
    "r x flux rotor_r magnetising half_dc dead_time injection feed_forward kp ki windup start_s "
    "speed_bandwidth stiffness angle push slow_push"
)
DRIVE = np.dtype(
    [(name, float) for name in _REALS.split()]
    + [("times_s", float, _CORNERS), ("speeds", float, _CORNERS), ("wanted", complex, _CORNERS)]
    + [("rotor_flux", complex), ("integral", complex)]
)
Rotor = tuple[Array, Array]  # in the solver: a motor's flux or a magnet's EMF, and the speed


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def draw_drive(rng: Rng, duration_s: float) -> Any:
    """Return an R-L load, or a synchronous or induction machine, with its control and duty."""
    drive = np.zeros((), DRIVE).view(np.recarray)
    kind = rng.choice(["load", "synchronous", "induction"])
    speed, is_closed = log_uniform(rng, 0.45, 1.5), rng.random() < (0.3 if kind == "load" else 0.65)
    if kind == "load":
        angle = math.radians(rng.uniform(5, 87))
        drive.r, drive.x = 0.6 * math.cos(angle), 0.6 * math.sin(angle) / speed
    else:
        drive.x, drive.flux = log_uniform(rng, 0.1, 0.7), rng.uniform(0.1, 0.9) / speed
        drive.r = drive.x * speed * log_uniform(rng, 0.03, 3 if is_closed else 1.2)
    if kind == "induction":
        drive.magnetising = rng.uniform(0.25, 0.7)
        drive.rotor_r = drive.flux * speed * log_uniform(rng, 0.015, 0.15)
    _draw_duty(drive, kind, speed, duration_s, rng)
    impedance = np.abs(drive.r + 1j * np.abs(drive.speeds).clip(min=0.4) * drive.x)
    needed = np.max(impedance * np.abs(drive.wanted) + np.abs(drive.speeds) * drive.flux)
    drive.half_dc = needed * log_uniform(rng, 1.0, 5.0 if rng.random() < 0.4 else 1.5)
    drive.injection, drive.feed_forward = rng.random() < 0.6, 1.0
    if is_closed:
        bandwidth = min(speed * log_uniform(rng, 1.5, 40), 25)
        drive.kp, drive.feed_forward = bandwidth * drive.x, rng.random() < 0.5
        drive.ki = drive.kp * bandwidth * log_uniform(rng, 0.03, 0.3)
        drive.windup = drive.half_dc * (log_uniform(rng, 0.02, 2) if drive.feed_forward else 1.5)
    if kind != "load" and (is_closed or kind == "induction") and rng.random() < 0.7:
        drive.speed_bandwidth = speed * log_uniform(rng, 0.02, 0.4)
        drive.stiffness = log_uniform(rng, 3 if is_closed else 1, 60) / speed
    if rng.random() < 0.7:
        drop = np.min(impedance * np.abs(drive.wanted))
        drive.dead_time = rng.random() ** 2 * (0.06 * drive.half_dc if is_closed else 0.5 * drop)
    drive.rotor_flux = drive.flux
    return drive


def _draw_duty(drive: Any, kind: str, speed: float, duration_s: float, rng: Rng) -> None:
    """Draw two changes of speed, current or both, each from a step to a long ramp."""

    def current() -> complex:
        size = log_uniform(rng, 0.12, 1.1)
        torque = size if rng.random() < 0.8 else -size
        if kind == "induction":
            return complex(drive.magnetising, torque * rng.random() ** 0.3)
        return 1j * torque * cmath.rect(1.0, rng.normal(0, 0.5 if rng.random() < 0.4 else 0.05))

    first_s, second_s = np.sort(rng.uniform(0.04, duration_s, 2))
    rises_s = [rng.choice([log_uniform(rng, 2e-4, 0.02), rng.uniform(0.02, 0.2)]) for _ in range(2)]
    drive.times_s = np.maximum.accumulate(
        [0, first_s, first_s + rises_s[0], second_s, second_s + rises_s[1], np.inf]
    ).clip(max=10)
    speeds, wanted = [speed], [current()]
    for rise_s in rises_s:
        factor = log_uniform(rng, 0.45, 2.2) if rng.random() < 0.4 else 1
        size = min(max(abs(speeds[-1]) * factor, 0.4), 1.8)
        if rise_s > 0.02:  # it may also reverse, or come to rest
            size *= rng.choice([1, -1, rng.uniform(0.01, 0.2)], p=[0.68, 0.22, 0.1])
        speeds.append(size * np.sign(speeds[-1]))
        wanted.append(current() if rng.random() < 0.6 else wanted[-1])
    if rng.random() < 0.05:  # it starts from rest
        speeds[0] = 0.01
    drive.speeds, drive.wanted = np.repeat(speeds, 2), np.repeat(wanted, 2)


def connect(drive: Any, tree: Tree) -> None:
    """Put a drawn scenario's first inverter on this drive's machine or load."""
    unit, winding = tree["inverters"][0], complex(drive.r + drive.rotor_r, drive.x)
    unit |= {"control": "modulation", "bus": 0, "p_w": 0}
    if drive.rotor_r:
        tree["network"], unit["modulation_pu"] = str(_MOTOR_NETWORK), 0
        winding -= _MOTOR_Z
    else:
        tree["grids"] = [{"s_sc_va": 1e4 * RATING_VA}]
    unit["filter"] = {"type": "l", "l_h": winding.imag * OHMS / OMEGA, "r_ohm": winding.real * OHMS}


@compiled
def _control(drive: Any, t_s: float, dt: float, i: complex) -> tuple[complex, float]:
    """Advance the controller and the dynamometer. Return the voltage to apply and the speed."""
    k = np.searchsorted(drive.times_s, t_s, side="right")
    share = (t_s - drive.times_s[k - 1]) / (drive.times_s[k] - drive.times_s[k - 1])
    speed = drive.speeds[k - 1] + share * (drive.speeds[k] - drive.speeds[k - 1])
    wanted = drive.wanted[k - 1] + share * (drive.wanted[k] - drive.wanted[k - 1])
    rotor_speed, is_running = speed, t_s >= drive.start_s
    if drive.speed_bandwidth and is_running:  # `push` is what the speed error asks of the current
        torque = (i * drive.rotor_flux.conjugate()).imag / drive.flux
        change = dt * drive.speed_bandwidth * (wanted.imag - torque)
        limit = (0.3 if drive.kp else 1.0) * drive.stiffness * abs(speed)  # V/f may stall
        drive.push = min(max(drive.push + change, -limit), limit)
        drive.slow_push += dt * 0.2 * drive.speed_bandwidth * drive.push
        drive.slow_push = min(max(drive.slow_push, -1.0), 1.0)
        rotor_speed -= drive.push / drive.stiffness
        if drive.kp:
            asked = wanted.imag + drive.push + drive.slow_push
            wanted, speed = complex(wanted.real, min(max(asked, -1.5), 1.5)), rotor_speed
    speed += drive.rotor_r * wanted.imag / (drive.flux or 1.0)  # the slip that orients the field
    error = (wanted - i * cmath.rect(1.0, -drive.angle)) * is_running
    drive.integral += dt * drive.ki * error
    drive.integral *= min(drive.windup / (abs(drive.integral) + 1e-12), 1.0)
    steady = complex(drive.r, speed * drive.x) * wanted + 1j * speed * drive.flux
    drive.angle += dt * speed
    voltage = drive.feed_forward * steady + drive.kp * error + drive.integral
    return voltage * cmath.rect(1.0, drive.angle), rotor_speed


@compiled
def _tick(
    drives: Array, t_s: float, dt: float, samples: Array, legs: tuple[Array, ...], rotor: Rotor
) -> None:
    vector, speed = rotor
    for lane, drive in enumerate(drives):
        block, w = divmod(lane, vector.shape[1])
        i, own = samples[lane, _IA : _IA + 3] / _PEAK_A, vector[block, w, 0]
        if drive.rotor_r:
            drive.rotor_flux = complex(own[0], own[1]) / VOLTS
        voltage, turning = _control(drive, t_s, dt, (i[0] + i[1] * _TURN + i[2] / _TURN) / 1.5)
        if drive.rotor_r:
            speed[block, w, 0, 0] = turning
        else:
            drive.rotor_flux *= cmath.rect(1.0, dt * turning)
            back = 1j * turning * drive.rotor_flux
            own[0], own[1] = back.real, back.imag
        phases = (voltage.real, (voltage / _TURN).real, (voltage * _TURN).real)
        common = 0.5 * drive.injection * (max(phases) + min(phases))
        for k in range(3):
            lost = drive.dead_time * min(max(i[k] / 0.02, -1.0), 1.0)
            legs[k][block, w, 0, 0] = (phases[k] - common - lost) / drive.half_dc


def _motors(memory: Memory, drives: Array) -> Rotor:
    """Give each lane its own linear, magnetised rotor. The dynamometer holds its shaft."""
    own, flux = MotorState, drives["flux"]
    memory.fill(
        {
            own.flux: flux * VOLTS,
            own.rotor_ohm: drives["rotor_r"] * OHMS,
            own.magnetising_s: drives["magnetising"] / (flux * OHMS),
            own.saturation: 0,
            own.mobility: 0,
        }
    )
    return memory.view(own.flux), memory.view(own.speed)


def _magnets(memory: Memory) -> Rotor:
    """A speed of -1 stills the source's own rotor, so that its gain is the EMF's space vector."""
    own = GridState
    memory.fill({own.speed: -1, own.rotor: 1, own.cosine: [VOLTS, 0, 0], own.sine: [0, VOLTS, 0]})
    return memory.view(own.gain), memory.view(own.speed)


def run_drives(
    template: ScenarioTemplate, draws: Sequence[ScenarioInstance], drives: Sequence[Any]
) -> list[Recording]:
    batch = start_batch(template, draws, BATCH_WIDTH)
    model, state = batch.model, np.array(drives, DRIVE)
    memory, tick_s = model.memory, _STEPS_A_TICK * model.step_s
    law = cast(Any, LAWS.find("modulation").State)
    # Spare lanes have the last draw's winding, on which another's rotor could be unstable.
    lanes = state.take(range(len(batch.lanes)), mode="clip")[:, None]
    rotor = _motors(memory, lanes) if state[0]["rotor_r"] else _magnets(memory)
    half_dc_v = lanes["half_dc"] * VOLTS * PEAK_PER_RMS
    memory.fill({law.modulation_pu: 0, InverterState.half_dc_v: half_dc_v})
    legs = tuple(map(memory.view, (law.ma_pu, law.mb_pu, law.mc_pu)))
    samples = model.tapes.array[:, TRUTH]
    while batch.step + _STEPS_A_TICK <= batch.final_step:
        newest = samples[:, model.tapes.first_rows[0] + batch.step]
        _tick(state, batch.step * model.step_s, OMEGA * tick_s, newest, legs, rotor)
        batch.advance(_STEPS_A_TICK)
    return [batch.recording(k) for k in range(len(draws))]
