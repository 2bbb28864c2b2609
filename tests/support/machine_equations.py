"""A lone generator on an R-L load, in SciPy.

It shares no form with the twin's model: the windings are an inductance matrix in the rotor's
frame, and the engine's dead time is a true delay. All is in pu.
"""

import numpy as np
from scipy.integrate import solve_ivp

OMEGA = 100 * np.pi
DIESEL = {
    "xd_pu": 2.4, "xd_transient_pu": 0.24, "leakage_pu": 0.08,
    "xq_pu": 1.3, "xq_transient_pu": 0.9, "xq_subtransient_pu": 0.21,
    "td0_transient_s": 1.8, "td0_subtransient_s": 0.025,
    "tq0_transient_s": 0.6, "tq0_subtransient_s": 0.06,
    "inertia_s": 1.2, "droop_pu": 0.05, "governor_s": 0.2, "delay_s": 0.04, "reset_s": 0.8,
    "avr_gain": 25, "avr_reset_s": 0.6, "q_droop_pu": 0.03, "exciter_s": 0.04,
}  # fmt: skip


def _axis(x, x1, x2, leakage, t1, t2):
    """Return the inductances of the stator and two rotor circuits, and the rotor's resistances."""
    mutual = x - leakage
    first = 1 / (1 / (x1 - leakage) - 1 / mutual)
    second = 1 / (1 / (x2 - leakage) - 1 / (x1 - leakage))
    r = np.array([(mutual + first) / t1, (second + x1 - leakage) / t2]) / OMEGA
    return mutual + np.diag([leakage, first, second]), r


def equations(own, r, xd2, before, after, is_phasor=False):
    """Return the slopes with load `after`, and the steady state and voltage with load `before`.

    `own` holds a scenario's settings, and the loads are impedances. Currents flow into the machine.
    With `is_phasor`, as in ANDES, stator and load settle at once, and see only the nominal speed.
    """
    (l_d, r_d), (l_q, r_q) = (
        _axis(
            own[f"x{a}_pu"], own[f"x{a}_transient_pu"], x2, own["leakage_pu"],
            own[f"t{a}0_transient_s"], own[f"t{a}0_subtransient_s"],
        )
        for a, x2 in (("d", xd2), ("q", own["xq_subtransient_pu"]))
    )  # fmt: skip
    with_load = np.diag([after.imag, 0, 0])
    inverse_d, inverse_q = np.linalg.inv(l_d + with_load), np.linalg.inv(l_q + with_load)
    q_axis = 1 + (r + 1j * own["xq_pu"]) / before
    v0 = 1j * abs(q_axis) / q_axis
    i0, mutual = -v0 / before, l_d[0, 1]
    field0 = (v0 - r * i0).imag - own["xd_pu"] * i0.real
    p0, q0 = (r + before.real) * abs(i0) ** 2, before.imag * abs(i0) ** 2
    reset = 1 / own["reset_s"] if own["isochronous"] else 0

    def slopes(time, y, past):
        d, q, (speed, _, pm, p_set, field, integral, q_slow) = y[:3], y[3:6], y[6:]
        i, flux = complex(d[0], q[0]), complex(l_d[0] @ d, l_q[0] @ q)
        seen, haste = (1, 1e3) if is_phasor else (speed, 1)
        stator = -(r + after.real) * i - 1j * seen * (flux + after.imag * i)
        rotor_d = [r_d[0] * (field / mutual - d[1]), -r_d[1] * d[2]]
        change_d = inverse_d @ [haste * stator.real, *rotor_d]
        change_q = inverse_q @ [haste * stator.imag, *(-r_q * q[1:])]
        change = complex(change_d[0], change_q[0]) / haste
        v = -after.real * i - after.imag * (change + 1j * seen * i)
        demand = (1 - past(time - own["delay_s"])[6]) / own["droop_pu"]
        push = own["avr_gain"] * (1 - abs(v) - own["q_droop_pu"] * (q_slow - q0))
        controls = [
            (pm / seen + (flux.conjugate() * i).imag) / (2 * own["inertia_s"]),
            OMEGA * (speed - 1),
            (p_set + demand - pm) / own["governor_s"],
            demand * reset,
            (integral + push - field) / own["exciter_s"],
            push / own["avr_reset_s"],
            (-(v * i.conjugate()).imag - q_slow) / 0.02,
        ]
        return [*OMEGA * change_d, *OMEGA * change_q, *controls], v

    start = [i0.real, field0 / mutual, 0, i0.imag, 0, 0, 1, 0, p0, p0, field0, field0, q0]
    return slopes, start, v0


def eigenvalue_near(s, own, r, xd2, load):
    """Return the linearised equations' root that is nearest to `s`, with the delay taken at `s`."""
    slopes, start, _ = equations(own, r, xd2, load, load)

    def change(now, then):
        return np.array(slopes(0, start + now, lambda time: start + then)[0])

    nudges = 1e-6 * np.eye(len(start))
    prompt = np.transpose([change(x, 0 * x) - change(-x, 0 * x) for x in nudges]) / 2e-6
    late = np.transpose([change(0 * x, x) - change(0 * x, -x) for x in nudges]) / 2e-6
    roots = np.linalg.eigvals(prompt + late * np.exp(-s * own["delay_s"]))
    return roots[np.abs(roots - s).argmin()]


def load_step(own, r, xd2, before, after, t, is_phasor=False):
    """Return the terminal voltage against a nominal rotor, after its load steps at t = 0."""
    slopes, start, v0 = equations(own, r, xd2, before, after, is_phasor)
    y, past, voltages, span = start, lambda time: start, [], own["delay_s"]
    for k in range(int(t[-1] / span) + 1):
        piece = solve_ivp(
            lambda *at: slopes(*at)[0], (k * span, (k + 1) * span), y, "LSODA",
            dense_output=True, args=(past,), rtol=1e-7, atol=1e-8,
        )  # fmt: skip
        for time in t[(t / span).astype(int) == k]:
            state = piece.sol(time)
            voltages.append(slopes(time, state, past)[1] * np.exp(1j * state[7]) / v0)
        y, past = piece.y[:, -1], piece.sol
    return np.array(voltages)
