"""A single-cage induction machine, in the inverse-gamma form that docs/models/motors.md states.

Its locked-rotor impedance is a branch of the circuit, and the kernel gives the EMF behind it. A
flux is given as the voltage that it induces at the nominal frequency, and a torque as its power
at synchronous speed.
"""

from ...network.modes import space_vector, three_wire
from ...simd.layout import Struct, Table
from ...simd.values import (
    Phasor,
    Real,
    clip,
    conjugate,
    kernel,
    larger,
    norm_squared,
    parts,
    phasor,
)
from ...solver.network import current
from ...solver.rotation import turned
from ...solver.state import SolverState


class MotorState(Struct):
    """One machine, with space vectors in the stationary frame."""

    source: int
    flux: Phasor  # of the rotor
    last_rotor_i: Phasor  # the rotor's current a step ago, turned on with the rotor
    speed: Real  # in pu of synchronous speed
    rotor_ohm: Real
    magnetising_s: Real  # susceptance, below the knee
    knee_squared: Real
    saturation: Real  # further susceptance, for each squared volt of flux above the knee
    mobility: Real  # 1/(2 H S)
    constant_w: Real  # the load's torque is constant_w + fan_w * speed**2
    fan_w: Real


class MotorTables(SolverState):
    """The solver's state, with the motors."""

    motors: Table[MotorState]


@kernel
def _accelerate(state: SolverState, own: MotorState, i: Phasor) -> None:
    _, torque = parts(conjugate(own.flux) * i)
    per_w = state.step_s * own.mobility
    free = own.speed + per_w * torque
    # A load can stop the shaft, but never turns it backwards.
    braking = per_w * (own.constant_w + own.fan_w * own.speed * own.speed)
    own.speed = free - clip(free, -braking, braking)


@kernel
def drive_motors(state: MotorTables) -> None:
    for own in state.motors:
        source = state.sources[own.source]
        i = -space_vector(current(state, state.branches[source.branch]))
        _accelerate(state, own, i)
        excess = larger(norm_squared(own.flux) - own.knee_squared, 0.0)
        susceptance = own.magnetising_s + own.saturation * excess
        rotor_i = i - own.flux * susceptance
        # Adams-Bashforth in the rotor's frame, where a running motor's currents hardly change.
        gain = (rotor_i * 1.5 - own.last_rotor_i * 0.5) * (state.step_angle * own.rotor_ohm)
        turn = turned(state, phasor(1.0, 0.0), own.speed - 1.0)
        own.flux, own.last_rotor_i = (own.flux + gain) * turn, rotor_i * turn
        source.emf = three_wire(own.flux * phasor(-own.rotor_ohm * susceptance, own.speed))
