"""Unit phasors that turn by recurrence, because a sine would cost more than a whole device."""

from ..simd.values import Phasor, Real, Triple, clip, kernel, norm_squared, parts, phasor
from .state import SolverState

# A PLL may stray this far from nominal, in pu.
PLL_RANGE = 0.1
PLL_PROPORTIONAL = 70.0  # rad/s per pu; with the next, 8 Hz and a damping ratio of 0.7
PLL_INTEGRAL = 2500.0


@kernel
def nominal_turn(state: SolverState) -> Phasor:
    return phasor(state.turn_cos, state.turn_sin)


@kernel
def turned(state: SolverState, rotor: Phasor, speed: Real) -> Phasor:
    """Advance a rotor by one step, at `speed` pu above nominal."""
    extra = state.step_angle * speed
    square = extra * extra
    nudge = phasor(1.0 - 0.5 * square, extra * (1.0 - square * (1 / 6)))
    return rotor * (1.5 - 0.5 * norm_squared(rotor)) * nominal_turn(state) * nudge


@kernel
def waveform(cosine: Triple, sine: Triple, rotor: Phasor) -> Triple:
    real, imaginary = parts(rotor)
    return cosine * real + sine * imaginary


@kernel
def lock_phase_with(
    state: SolverState, integral: Real, v_q: Real, kp: Real, ki: Real
) -> tuple[Real, Real]:
    """Like `lock_phase`, with these proportional and integral gains."""
    per_omega = state.step_s / state.step_angle
    integral += state.step_s * ki * per_omega * v_q
    integral = clip(integral, -PLL_RANGE, PLL_RANGE)
    return integral, integral + kp * per_omega * v_q


@kernel
def lock_phase(state: SolverState, integral: Real, v_q: Real) -> tuple[Real, Real]:
    """Return a PLL's new integrator and its speed, both in pu above nominal."""
    return lock_phase_with(state, integral, v_q, PLL_PROPORTIONAL, PLL_INTEGRAL)
