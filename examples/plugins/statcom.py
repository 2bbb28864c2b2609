"""A device of your own: a static synchronous compensator (STATCOM).

Try it with `gridtwin test statcom.yaml --code statcom.py`.
"""

from typing import Literal

import gridtwin.plugins as gt


class StatcomSettings(gt.DeviceSettings):
    rating_va: gt.Positive = gt.described("Its rating.")
    v_pu: gt.Positive | None = gt.described("The voltage to hold; by default, the first.", None)
    slope_pu: gt.NonNegative = gt.described("The voltage drop at rated current.", 0.02)
    x_pu: gt.Positive = gt.described("The reactance of its coupling inductor.", 0.15)


class StatcomState(gt.DeviceState):
    v_pu: gt.Real
    iq_pu: gt.Real  # the reactive current that it aims at; above zero it raises the voltage
    limit_pu: gt.Real
    slope_pu: gt.Real
    nominal_v: gt.Real
    rated_a: gt.Real
    z_ohm: gt.Phasor
    rotor: gt.Phasor  # the angle of its phase-locked loop (PLL)
    pll_integral: gt.Real
    v_slow: gt.Phasor  # the filtered voltage, in the rotor's frame


class Derate(gt.DeviceEvent):
    """Lowers a STATCOM's current limit for as long as the event lasts."""

    type: Literal["derate"]
    limit_pu: gt.Share = gt.described("The limit that remains.")

    def apply(self, change):
        change.set(self.device, limit_pu=self.limit_pu)


@gt.register_component
class Statcom(gt.Device):
    """Holds its bus's voltage with reactive current: d iq/dt = 400/s (v_set - v - slope iq)."""

    name, Settings, State = "statcoms", StatcomSettings, StatcomState
    set_points, signals, events = ("v_pu",), ("iq_pu",), (Derate,)

    def impedance_ohm(self, settings, nominal_v):
        return (0.1 + 1j) * settings.x_pu * nominal_v**2 / settings.rating_va

    def start(self, settings, point):
        return {
            "v_pu": settings.v_pu or abs(point.v) / point.nominal_v,
            "limit_pu": 1,
            "slope_pu": settings.slope_pu,
            "nominal_v": point.nominal_v,
            "rated_a": settings.rating_va / point.nominal_v,
            "z_ohm": self.impedance_ohm(settings, point.nominal_v),
            "rotor": point.v / abs(point.v),
            "pll_integral": point.speed,
            "v_slow": abs(point.v),
        }

    @staticmethod
    def step(state, own, v, i):
        v, i = v * gt.conjugate(own.rotor), i * gt.conjugate(own.rotor)
        own.v_slow += state.step_s * 1000.0 * (v - own.v_slow)
        size_pu = gt.sqrt(gt.norm_squared(own.v_slow)) / own.nominal_v
        change = state.step_s * 400.0 * (own.v_pu - size_pu - own.slope_pu * own.iq_pu)
        own.iq_pu = gt.clip(own.iq_pu + change, -own.limit_pu, own.limit_pu)
        v_q = gt.parts(v)[1] / own.nominal_v
        own.pll_integral, speed = gt.lock_phase(state, own.pll_integral, v_q)
        own.rotor = gt.turned(state, own.rotor, speed)
        wanted = gt.phasor(0.0, -own.iq_pu * own.rated_a)
        push = 3.0 * gt.parts(own.z_ohm)[1] * (wanted - i)
        return own.rotor * (own.v_slow + own.z_ohm * wanted + push)
