"""Small laboratory benches, simulated apart from the twin, to test `switches` on what it never saw.

Gates switch with real dead time, machines are in SI units with saliency or a T circuit, and two of
the controls (hysteresis and V/f with a free rotor) have no counterpart in the training recipe.
"""

import math

import numpy as np
from numba import njit

SWITCHES = ("a+", "a-", "b+", "b-", "c+", "c-")
RL, PMSM, INDUCTION = range(3)
OPEN_LOOP, FIELD_ORIENTED, HYSTERESIS = range(3)
BENCHES = {
    "R-L load, open loop": (RL, OPEN_LOOP),
    "induction motor, V/f": (INDUCTION, OPEN_LOOP),
    "induction motor, field oriented": (INDUCTION, FIELD_ORIENTED),
    "PMSM, field oriented": (PMSM, FIELD_ORIENTED),
    "PMSM, hysteresis": (PMSM, HYSTERESIS),
}
STEP_S = 2e-6
SETTLING_S = 0.35
AXES = np.exp(2j * np.pi / 3 * np.arange(3))


@njit(cache=True)
def _run(plant, control, size, omegas, torques, change_s, ramp_s, carrier_hz, opens_s, end_s):
    """Return the currents at every tenth step. Speeds are electrical; `size` scales the plant."""
    dc_v, inertia = 560.0, 0.004 * size
    r, ld, lq, magnet = 2.5, 0.02 * size, 0.032 * size, 0.5
    rr, lm, leakage = 2.0, 0.3, 0.012 * size
    if plant == RL:
        r, lq, magnet = 20.0, ld, 0.0
    ls = lm + leakage
    flux, rotor_flux, i = complex(magnet), 0j, 0j
    speed, position, frame, speed_sum, current_sum = omegas[0], 0.0, 0.0, 0.0, 0j
    if plant == INDUCTION:
        flux = 0j
    references, gates, since = np.zeros(3), np.zeros(3), np.zeros(3)
    period, wanted = round(1 / (carrier_hz * STEP_S)), 0j
    out = np.zeros((int(end_s / STEP_S) // 10, 3))
    for n in range(10 * len(out)):
        t, tick = n * STEP_S, period * STEP_S
        share = min(max((t - change_s) / ramp_s, 0.0), 1.0)
        omega, load = omegas[0] + share * (omegas[1] - omegas[0]), torques[int(t > change_s)]
        if n % period == 0:
            if control == OPEN_LOOP:
                frame += omega * tick
                voltage = complex(load * 25 if plant == RL else 8 + 0.8 * abs(omega))
            else:
                error = omega - speed
                speed_sum = min(max(speed_sum + 0.6 * size * error * tick, -8), 8)
                iq = min(max(0.05 * size * error + speed_sum, -9), 9)
                wanted = complex(2.6 if plant == INDUCTION else 0, iq)
                slip = rr / ls * iq / 2.6
                frame = position if plant == PMSM else frame + (speed + slip) * tick
                miss = wanted - i * np.exp(-1j * frame)
                current_sum += 6000 * miss * tick
                current_sum *= min(1.0, 0.57 * dc_v / (abs(current_sum) + 1e-9))
                voltage = 30 * size * miss + current_sum
            turn = np.exp(1j * frame)
            wanted *= turn
            for k in range(3):
                references[k] = (voltage * turn / AXES[k]).real * 2 / dc_v
            references -= (references.max() + references.min()) / 2 * (plant != RL)
        carrier, v = 1 - 4 * abs(n % period / period - 0.5), 0j
        for k in range(3):
            phase_a, gate = (i * AXES[k].conjugate()).real, gates[k]
            off = (wanted * AXES[k].conjugate()).real - phase_a
            if control != HYSTERESIS:
                gate = 1.0 if references[k] > carrier else -1.0
            elif n % 25 == 0 and abs(off) > 0.15:
                gate = math.copysign(1.0, off)
            since[k], gates[k] = (since[k] + 1) * (gate == gates[k]), gate
            conducts = since[k] >= 1 and t < opens_s[2 * k + (gate < 0)]
            v += (gate if conducts else -math.copysign(1.0, phase_a)) * dc_v / 3 * AXES[k]
            if n % 10 == 0:
                out[n // 10, k] = phase_a
        flux += STEP_S * (v - r * i)
        if plant == INDUCTION:
            rotor_i = (rotor_flux - lm * i) / ls
            rotor_flux += STEP_S * (1j * speed * rotor_flux - rr * rotor_i)
            i = (ls * flux - lm * rotor_flux) / (ls * ls - lm * lm)
        else:
            turn = np.exp(1j * position)
            own = flux * turn.conjugate()
            i = complex((own.real - magnet) / ld, own.imag / lq) * turn
        if plant != RL:
            torque = 3 * (flux.conjugate() * i).imag
            speed += STEP_S * 2 * (torque - load * min(max(speed / 20, -1), 1)) / inertia
            position += STEP_S * speed
    return out


def bench_record(bench, switches, rng, cycles=14):
    """Return times, currents over (sample, phase), each switch's time of opening, and the period.

    Every record has a step of load, of speed, or of both.
    """
    period_s = 1 / rng.uniform(15, 50)
    omega = rng.choice([-1, 1]) * 2 * np.pi / period_s
    later = np.clip(abs(omega) * rng.uniform(0.6, 1.7), 80, 330) if rng.random() < 0.5 else omega
    torques = rng.uniform(1.5, 8, 2)
    opens = {x: period_s * rng.uniform(3, 8) for x in switches}
    if rng.random() < 0.5:
        opens = dict.fromkeys(opens, min(opens.values(), default=0))
    carrier_hz = rng.choice([2500, 5000, 10000])
    currents = _run(
        *BENCHES[bench],
        rng.uniform(0.7, 2),
        np.array([omega, math.copysign(later, omega)]),
        torques,
        SETTLING_S + period_s * rng.uniform(2, cycles - 4),
        rng.choice([1e-3, 0.1]),
        float(carrier_hz),
        np.array([SETTLING_S + opens.get(x, np.inf) for x in SWITCHES]),
        SETTLING_S + cycles * period_s,
    )[round(SETTLING_S / STEP_S / 10) :]
    stride = rng.choice([1, 5, 10, 23, 50])  # from 50 kHz down to 1 kHz
    currents, peak = currents[::stride], np.abs(currents).max()
    currents = currents * rng.uniform(0.97, 1.03, 3) + rng.uniform(-0.1, 0.1, 3)
    currents += rng.normal(0, 0.01 * peak * rng.random(), currents.shape)
    currents = np.round(currents / 0.05) * 0.05
    if rng.random() < 0.5:
        currents[:, 2] = -currents[:, 0] - currents[:, 1]
    return np.arange(len(currents)) * stride * 10 * STEP_S, currents, opens, period_s
