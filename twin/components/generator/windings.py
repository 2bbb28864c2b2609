"""The rotor's circuits: a field and a damper on the d axis, and two dampers on the q axis.

The stator is the circuit's own branch, so its transients and the DC offset are solved there.
"""

from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array
from ...simd.values import Phasor, kernel, parts, phasor, triple
from .settings import Datasheet
from .state import GeneratorState

_SYNCHRONOUS_PU = 2.0
_QUADRATURE_SHARE = 0.6
_TRANSIENT_RATIO = 1.5
_LEAKAGE_SHARE = 0.6
_ABSORBING_SHARE = 0.6  # of v² / xd, at which an idle machine's field would be zero
_FIELD_S_AT_1_MVA = 2.0
_FIELD_RANGE_S = (0.5, 8.0)
_MOST_SALIENCY = 1.6  # with more, `borrowed` would take the branch's whole reactance
_FEWEST_STEPS = 10  # in a short-circuit time constant
_PASSIVITY_MARGIN = 1.1


@kernel
def magnetise(own: GeneratorState, i: Phasor) -> Phasor:
    """Advance the rotor's circuits, and return the stator's flux. Both are in the rotor's frame."""
    i_d, i_q = parts(i)
    axes = triple(i_d, i_q, 0.0)
    # First as if the stator were open. What the current takes from each flux comes last.
    induced = own.transient - own.damper
    excited = triple(own.field_v, 0.0, 0.0) - own.transient - own.coupling * induced
    transient = own.transient + own.transient_rate * excited
    damper = own.damper + own.damper_rate * induced
    own.transient = transient - own.transient_yield * axes
    own.damper = damper - own.damper_yield * axes
    open_flux = damper + own.transient_share * (transient - damper)
    flux_d, flux_q, _ = parts(open_flux - own.stator_yield * axes)
    return phasor(flux_d, flux_q)


class Windings(NamedTuple):
    """Reactances in pu and rates for one step, over (axis, lane, generator)."""

    synchronous: Array
    transient: Array
    subtransient: Array
    leakage: Array  # the same for both axes
    transient_rate: Array
    damper_rate: Array

    @property
    def least(self) -> Array:
        return np.asarray(self.subtransient.min(axis=0))

    @property
    def transient_share(self) -> Array:
        return np.asarray((self.subtransient - self.leakage) / (self.transient - self.leakage))

    @property
    def yielding(self) -> Array:
        """The flux that the rotor gives up in one step, for each pu of stator current."""
        field = (self.synchronous - self.transient) * self.transient_share**2 * self.transient_rate
        return np.asarray(field + (self.transient - self.subtransient) * self.damper_rate)

    @property
    def borrowed(self) -> Array:
        """The part of the stator's reactance that is stepped by backward Euler.

        The rotor answers the current a step late, which would feed a cable's resonance. This part
        damps more than that at every frequency. It is a resistance in the branch, whose last
        voltage the EMF gives back.
        """
        late = self.subtransient - self.least + self.yielding
        return np.asarray(_PASSIVITY_MARGIN * late.max(axis=0))

    def negative_sequence(self, step_angle: float) -> Array:
        """Return the impedance that the rotor adds to the stator's resistance."""
        return np.asarray((0.5 * self.yielding / step_angle + 1j * self.subtransient).mean(axis=0))

    def start(self, v: Array, i: Array, i_negative: Array, step_angle: float) -> dict[Any, Any]:
        """Return the steady fields. `v` is behind the resistance, and all are space vectors."""
        own, (x_d, x_q) = GeneratorState, self.synchronous
        rotor = -1j * np.exp(1j * np.angle(v + 1j * x_q * i))
        i, i_negative = i / rotor, i_negative / rotor
        field_v = (v / rotor).imag + x_d * i.real
        x_field, x_damper = self.synchronous - self.transient, self.transient - self.leakage
        share, salient = self.transient_share, self.subtransient - self.least
        # Negative sequence turns against the rotor, too fast for anything but its sum to matter.
        last_negative = i_negative * np.exp(2j * step_angle)
        swept = _axes(i_negative / np.expm1(-2j * step_angle))
        transient = _axes(field_v) - x_field * _axes(i)
        damper = transient - x_damper * (_axes(i) + self.damper_rate * swept)
        transient -= self.transient_rate * x_field * share * swept
        flux_d, flux_q = damper + share * (transient - damper) - salient * _axes(i + last_negative)
        by_axis = {
            own.transient: transient,
            own.damper: damper,
            own.transient_rate: self.transient_rate,
            own.damper_rate: self.damper_rate,
            own.transient_yield: self.transient_rate * x_field * share,
            own.damper_yield: self.damper_rate * x_damper,
            own.stator_yield: salient + self.yielding,
            own.coupling: x_field * (1 - share) / x_damper,
            own.transient_share: share,
        }
        fields: dict[Any, Any] = {
            field: np.stack([d, q, np.zeros_like(d)], axis=-1) for field, (d, q) in by_axis.items()
        }
        flux = (flux_d + 1j * flux_q) * rotor
        return fields | {own.rotor: rotor, own.flux: flux, own.field_v: field_v}


def _axes(vector: Array) -> Array:
    return np.array([vector.real, vector.imag])


def field_time_s(sheet: Datasheet, rating_va: Array) -> Array:
    typical = _FIELD_S_AT_1_MVA * (rating_va / 1e6) ** 0.2
    return sheet.get("td0_transient_s", typical.clip(*_FIELD_RANGE_S))


def windings_of(
    sheet: Datasheet, xd2: Array, rating_va: Array, absorbed: Array, step_s: float, omega: float
) -> Windings:
    """Complete a datasheet. `xd2` is x''d, and `absorbed` is -q / v² at the start."""
    synchronous, transient, subtransient, leakage = _reactances(sheet, xd2, absorbed)
    least, (_, xq1), (_, xq2) = subtransient.min(axis=0), transient, subtransient
    damping_s = sheet.get("damping_pu") * xq1**2 / (omega * np.maximum(xq1 - xq2, 1e-3 * xq1))
    transient_s = [field_time_s(sheet, rating_va), sheet.get("tq0_transient_s")]
    damper_s = [sheet.get("td0_subtransient_s"), sheet.get("tq0_subtransient_s", damping_s)]
    coupled = (synchronous - transient) * (transient - subtransient) / (transient - leakage) ** 2
    shortest_s = _FEWEST_STEPS * step_s
    transient_rate = step_s / np.maximum(transient_s, shortest_s * (synchronous / least + coupled))
    damper_rate = step_s / np.maximum(damper_s, shortest_s * transient / least)
    return Windings(synchronous, transient, subtransient, leakage, transient_rate, damper_rate)


def _reactances(sheet: Datasheet, xd2: Array, absorbed: Array) -> tuple[Array, Array, Array, Array]:
    """Keep each default in order with the values that are given, and refuse those that are not."""
    xd1 = sheet.get(
        "xd_transient_pu", _below(_TRANSIENT_RATIO * xd2, sheet.get("xd_pu", np.inf), xd2)
    )
    stable = _ABSORBING_SHARE / np.maximum(absorbed, _ABSORBING_SHARE / _SYNCHRONOUS_PU)
    xd = sheet.get("xd_pu", np.maximum(stable, _TRANSIENT_RATIO * xd1))
    xq2 = sheet.get("xq_subtransient_pu", xd2)
    least_xq = np.maximum(_TRANSIENT_RATIO * xq2, sheet.get("xq_transient_pu", 0))
    xq = sheet.get("xq_pu", np.maximum(_QUADRATURE_SHARE * xd, least_xq))
    xq1, least = sheet.get("xq_transient_pu", xq), np.minimum(xd2, xq2)
    leakage = sheet.get("leakage_pu", _LEAKAGE_SHARE * least)

    for axis, x2, x1, x in (("d", xd2, xd1, xd), ("q", xq2, xq1, xq)):
        rule = f"needs x''{axis} <= x'{axis} <= x{axis}, but has {{}}, {{}} and {{}}"
        keys = f"x{axis}_transient_pu", f"x{axis}_pu"
        sheet.require((x2 <= x1 * (1 + 1e-9)) & (x1 <= x * (1 + 1e-9)), keys, rule, x2, x1, x)
    rule = f"has x''d = {{}}, from which x''q may differ by a factor of {_MOST_SALIENCY} at most"
    is_near = np.maximum(xd2, xq2) <= _MOST_SALIENCY * least * (1 + 1e-9)
    sheet.require(is_near, ["xq_subtransient_pu"], rule, xd2)
    rule = "needs a leakage below its subtransient reactance of {}"
    sheet.require(leakage < least * (1 - 1e-9), ["leakage_pu"], rule, least)
    return np.array([xd, xq]), np.array([xd1, xq1]), np.array([xd2, xq2]), leakage


def _below(typical: Array, upper: Array, lower: Array) -> Array:
    """Return a typical value, but no more than halfway from `lower` to `upper`."""
    return np.asarray(np.minimum(typical, 0.5 * (lower + upper)))
