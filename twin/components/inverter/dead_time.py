"""What dead time takes from a leg's voltage in one step.

Each turn-on is late, and meanwhile the current picks a diode. Voltages are shares of half the DC
voltage, and `gap` is the most that a leg loses: twice the dead time over the carrier's period.
"""

from ...simd.values import Real, Triple, clip, kernel, parts, smaller, total, where, zero_like
from .bridge import pulses
from .state import InverterState

_SWEEPS = 3


@kernel
def _while_switching(gap: Real, reference: Triple) -> Triple:
    """A leg that stays at one rail has no edges, and loses nothing."""
    return gap * smaller((1.0 - reference * reference) * 1e9, 1.0)


@kernel
def delayed_pulses(unit: InverterState, reference: Triple, gap: Real) -> tuple[Triple, Triple]:
    """Return a switching leg's voltage for current that flows out, and for current that flows in.

    A pulse that starts late is narrower by the dead time, and its middle is half of that later.
    """
    start = unit.carrier - unit.carrier_step - 0.25 * gap  # the carrier is already at the end
    start += where(start < 0.0, 1.0, 0.0)
    lost = _while_switching(gap, reference)
    low, high = clip(reference - lost, -1.0, 1.0), clip(reference + lost, -1.0, 1.0)
    return pulses(unit, low, start), pulses(unit, high, start)


@kernel
def after_gap(unit: InverterState, low: Triple, high: Triple, v: Triple, floating: Real) -> Triple:
    """Return what each current gains between its leg's dead time and the step's end, times L/dt.

    The diode is picked by the current in the dead time, which a step's ripple can reverse.
    """
    middle = unit.carrier - 0.5 * unit.carrier_step
    is_falling = middle * (0.5 - middle) > 0.0
    rail, rest = where(is_falling, -1.0, 1.0), where(is_falling, 1.0 - high, 1.0 + low)
    legs = 0.5 * (low + high)
    star = floating * (1 / 3) * (total(legs) - legs + rail)
    return 0.5 * rest * (rail - star - v) * unit.upper * unit.lower


@kernel
def ripple(reference: Triple, floating: Real) -> Triple:
    """Return each current's distance from its mean at its leg's edges, times L / (T V_dc / 2)."""
    on = 0.25 * reference + 0.25
    a, b, c = parts(on)
    star = (smaller(on, a) + smaller(on, b) + smaller(on, c) - 2.0 * total(on) * on) * (2 / 3)
    return 2.0 * on - 4.0 * on * on - floating * star


@kernel
def averaged_legs(
    unit: InverterState, reference: Triple, idle: Triple, swing: Triple, gap: Real, floating: Real
) -> Triple:
    """Return the legs' mean voltages. `floating` is 1 for three wires, and 0 for four.

    A current smaller than its ripple, `swing`, reverses between a leg's two edges, so neither is
    late. The loss sets in once the reversed current is small enough to die out within the dead
    time. It is taken implicitly.
    """
    most, steepness = _while_switching(gap, reference), 2.0 + floating
    slope, onset = steepness * unit.carrier_step, steepness * swing - gap
    implicit = 1.0 / (1.0 + slope)
    lost = zero_like(reference)
    for _ in range(_SWEEPS):  # the star point moves with the losses
        current = slope * (reference - idle - floating * (1 / 3) * total(reference - lost))
        lost = clip((current - onset) * implicit, 0.0, most)
        lost -= clip((-current - onset) * implicit, 0.0, most)
    return clip(reference - lost, -1.0, 1.0)
