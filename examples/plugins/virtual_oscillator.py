"""A control law of your own: virtual oscillator control (VOC), of the Andronov-Hopf kind.

Try it with `gridtwin test virtual_oscillator.yaml --code virtual_oscillator.py`.
"""

import numpy as np

import gridtwin.plugins as gt


class OscillatorSettings(gt.Section):
    attraction_per_s: gt.Positive = gt.described("How fast its amplitude settles.", 15.0)


class OscillatorState(gt.CurrentLoopState):
    amplitude: gt.Real
    rest_squared: gt.Real  # the squared voltage on its limit cycle, with no error in Q
    attraction: gt.Real
    gain: gt.Real  # this and the next take one step of the virtual impedance
    decay: gt.Phasor


@gt.register_control_law
class VirtualOscillator(gt.ControlLaw):
    """An oscillator of amplitude e behind the virtual impedance, at a voltage v. In pu:

    speed = droop (p_set - p) / e², and de/dt = ξ (e (v0² - v²) + 2 q_droop (q_set - q) / e).
    """

    name, Settings, State = "virtual_oscillator", OscillatorSettings, OscillatorState
    is_forming = True

    @staticmethod
    def start(point):
        emf, own = point.v + point.z_virtual * point.i, OscillatorState
        e = np.abs(emf)
        gain = 2 * np.pi * point.f_hz * point.step_s / point.z_virtual.imag
        q_error = point.setting("q_var") / point.setting("rating_va") - point.power.imag
        q_pull = 2 * point.setting("q_droop_pu") * q_error
        return {
            gt.InverterState.rotor: emf / e,
            own.i_wanted: point.i * e / emf,
            own.amplitude: e,
            own.rest_squared: np.abs(point.v) ** 2 - q_pull / e**2,
            own.attraction: point.setting("attraction_per_s"),
            own.gain: gain,
            own.decay: 1 / (1 + gain * point.z_virtual),
        }

    @staticmethod
    def step(state, unit, own, fed):
        p_error, q_error = gt.parts(fed.wanted - fed.power)
        e, per_e = own.amplitude, 1.0 / own.amplitude
        unit.speed = unit.droop_pu * p_error * per_e * per_e
        pull = e * (own.rest_squared - gt.norm_squared(unit.v_slow))
        pull += 2.0 * unit.q_droop_pu * q_error * per_e
        own.amplitude = gt.larger(e + state.step_s * own.attraction * pull, 0.1)
        own.i_wanted = (own.i_wanted + own.gain * (gt.phasor(e, 0.0) - fed.v)) * own.decay
        wanted = gt.limited(own.i_wanted, unit.limit_pu * unit.is_gated)
        return gt.track_current(state, unit, own, fed, wanted, unit.speed)
