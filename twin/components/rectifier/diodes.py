"""One step of six ideal diodes and their DC link, in closed form.

Currents and the capacitor's voltage are those of half a step ahead, and the bridge's voltage is
its mean over the step around now. A diode then turns off within a step, and nothing rings.
"""

from ...simd.values import Real, Triple, clip, kernel, larger, parts, smaller

_TRICKLE_A = 1e-100  # keeps an empty link clear of subnormal numbers, which are slow


@kernel
def conduct(open_v: Triple, ohm: Real, link_v: Real, link_ohm: Real) -> tuple[Triple, Real]:
    """Return the phases' voltages and the DC current, between two Thevenin equivalents.

    `open_v` sums to zero. The DC current is the largest that any set of diodes would carry.
    """
    a, b, c = parts(open_v)
    high, low = larger(larger(a, b), c), smaller(smaller(a, b), c)
    through_two = (high - low - link_v) / (2.0 * ohm + link_ohm)
    overlapping = (1.5 * larger(high, -low) - link_v) / (1.5 * ohm + link_ohm)
    freewheeling = -link_v / link_ohm
    i = larger(larger(through_two, overlapping), larger(freewheeling, 0.0))
    drop = ohm * i
    plus = larger(larger(high - drop, -0.5 * (low + drop)), 0.0)
    minus = smaller(smaller(low + drop, -0.5 * (high - drop)), 0.0)
    return clip(open_v, minus, plus), i


@kernel
def link_equivalent(
    i: Real, v: Real, choke_ohm: Real, capacitor_s: Real, load_s: Real
) -> tuple[Real, Real, Real]:
    """Return the load's voltage if no more current came, its rise per ampere, and the link's EMF.

    `choke_ohm` is L/dt, and `capacitor_s` is 2C/dt.
    """
    per_ampere = 0.5 / (capacitor_s + load_s)
    unfed_v = (2.0 * capacitor_s * v + i + _TRICKLE_A) * per_ampere
    return unfed_v, per_ampere, unfed_v - choke_ohm * i
