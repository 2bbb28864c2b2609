"""Modes as a run shows them: the poles of a ring-down, and where runs begin to grow."""

import numpy as np
import pandapower as pp
from helpers import RATING_VA, two_buses

import gridtwin

CONTROLS = ["vsg", "droop", "grid_following", "modulation"]
_RATE_HZ, _PULSE_ENDS_S = 1000, 0.014


def plant(control, is_islanded=False, is_unbalanced=False, f_hz=50, **settings):
    """A unit `inv` beside a load. In an island a VSG stands where the grid would."""
    net = two_buses(scr=8, load_va=60e3 + 15e3j, has_grid=not is_islanded, km=0.3, f_hz=f_hz)
    if is_unbalanced:
        pp.create_asymmetric_load(net, 1, p_a_mw=0.01)
    unit = {"name": "inv", "bus": 1, "rating_va": RATING_VA, "p_w": 20e3, "control": control}
    partner = {
        "name": "partner",
        "bus": 0,
        "rating_va": RATING_VA,
        "inertia_s": 4,
        "droop_pu": 0.04,
    }
    unit |= {"inertia_s": 3, "droop_pu": 0.03}
    if control == "modulation" and is_islanded:
        unit |= {"modulation_pu": 0.82, "angle_deg": 0}
    sensor = {"name": "inv", "inverter": "inv", "rate_hz": _RATE_HZ, "sampling": "instant"}
    inverters = [unit | settings, *[partner | {"transformer": is_unbalanced}] * is_islanded]
    return {"network": net, "inverters": inverters, "sensors": [sensor]}


def ring_down(scenario, seconds, signal="inv.p_w", from_s=0.0):
    """Return a signal's answer to a small pulse of load: the odd part, which is the linear one."""
    runs = []
    for scale in (1.002, 0.998):
        pulse = {"type": "load_step", "at_s": from_s + 0.002, "for_s": 0.01, "scale": scale}
        events = [*scenario.get("events", []), pulse]
        changes = {"duration_s": from_s + seconds, "events": events}
        runs.append(gridtwin.simulate(scenario | changes))
    is_after = runs[0].times(signal) > from_s + _PULSE_ENDS_S + 0.04  # and its current has faded
    return (runs[0].read(signal, True) - runs[1].read(signal, True))[is_after]


def poles(wave, rate_hz=_RATE_HZ, least=1e-10):
    """Return a wave's exponents by the matrix pencil, with the one of most energy first."""
    rows = np.lib.stride_tricks.sliding_window_view(wave, min(len(wave) // 2, 300))
    _, sizes, basis = np.linalg.svd(rows, full_matrices=False)
    basis = basis[sizes > least * sizes[0]].T
    z = np.linalg.eigvals(np.linalg.lstsq(basis[:-1], basis[1:])[0]).astype(complex)
    terms = z ** np.arange(len(wave))[:, None]
    energy = np.linalg.norm(terms * np.linalg.lstsq(terms, wave)[0], axis=0)
    s = np.log(z[np.argsort(-energy)]) * rate_hz
    return s[(s.imag >= 0) & (np.abs(s) > 0.1)]


def eigenvalues(table):
    return table["real_per_s"].to_numpy() + 2j * np.pi * table["f_hz"].to_numpy()


def errors_against_ring_down(scenario, seconds=0.6, **ringing):
    """Return the strongest swing of a ring-down, and the nearest mode's two relative errors."""
    # An island stays shifted in time, which shows in a ripple as a swing that never ends.
    seen = next(s for s in poles(ring_down(scenario, seconds, **ringing)) if 0 < s.imag < 600)
    found = eigenvalues(gridtwin.modes(scenario))
    nearest = found[np.abs(found - seen).argmin()]
    return seen, abs(nearest.imag / seen.imag - 1), abs(nearest.real / seen.real - 1)


def weak_grid(s_sc_va, **settings):
    """A grid-following unit with a fast PLL."""
    unit = {"name": "inv", "bus": 1, "rating_va": RATING_VA, "control": "grid_following"}
    unit |= {"p_w": 80e3, "pll_kp_per_s": 400, "pll_ki_per_s2": 4e4}
    return {"network": two_buses(), "grids": [{"s_sc_va": s_sc_va}], "inverters": [unit | settings]}


def grows(scenario, seconds=1.0):
    """Say whether a run's swing after a tiny phase jump is larger at its end than early on."""
    jump = {"type": "phase_jump", "at_s": 0.01, "angle_deg": 0.01}
    run = gridtwin.simulate(scenario | {"duration_s": seconds, "events": [jump]})
    early, _, _, _, late = np.array_split(run.read("inv.p_w")[100:], 5)
    return np.ptp(late) > np.ptp(early)
