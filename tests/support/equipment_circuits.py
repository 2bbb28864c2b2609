"""Rectifiers and transformers as ngspice circuits. Run this file to store their answers again."""

import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

STORED = Path(__file__).parents[1] / "reference" / "equipment"
OMEGA, RATE_HZ = 100 * np.pi, 10e3
RATING_W, VOLTS = 100e3, 400
BASE_OHM, DC_PER_AC = VOLTS**2 / RATING_W, 3 * np.sqrt(2) / np.pi
SETTLING_S, EVENT_S, EVENT_FOR_S, RECORD_S = 0.4, 0.04, 0.025, 0.1


class Bridge(NamedTuple):
    loading: float = 1.0  # the DC load's conductance, in pu
    x_pu: float = 0.03
    r_pu: float = 0.005
    choke_pu: float = 0.06
    capacitor_s: float = 0.01
    dc_load: str = "resistance"


class Supply(NamedTuple):
    """Bridges on a grid with R/X = 0.1, perhaps with an R-C branch, a sag or a fault."""

    bridges: tuple[Bridge, ...]
    scr: float
    sag: tuple[str, float] = ("", 1.0)
    fault: tuple[str, float] = ("", 1.0)  # earthed phases, each through this many ohms, to the end
    shunt_ohm: complex = 0j


SUPPLIES = {
    "default": Supply((Bridge(),), 20, sag=("abc", 0.6)),
    "capacitor_only": Supply((Bridge(0.3, 0.01, choke_pu=0),), 100, sag=("b", 0.8)),
    "choke_only": Supply((Bridge(1, 0.1, choke_pu=3, capacitor_s=0),), 5, fault=("abc", 0.002)),
    "drive": Supply((Bridge(0.8, dc_load="power"),), 15, fault=("a", 0.05)),
    "pair": Supply((Bridge(), Bridge(0.5, 0.01, choke_pu=0.2)), 10, sag=("bc", 0.7)),
    "resonant": Supply((Bridge(),), 15, shunt_ohm=0.1 - 8j),
}


def supply_netlist(supply):
    grid = BASE_OHM / supply.scr * (0.1 + 1j) / np.hypot(0.1, 1)
    start, end = SETTLING_S + EVENT_S + 25e-6, SETTLING_S + EVENT_S + EVENT_FOR_S + 25e-6
    lines = [".subckt diode a k", "Bd a k i=5e3 * max(v(a, k), 0) + 1e-5 * v(a, k)", ".ends"]
    for k, p in enumerate("abc"):
        left = supply.sag[1] if p in supply.sag[0] else 1
        wave = f"{VOLTS * np.sqrt(2 / 3)} * cos({OMEGA} * time - {k * 2 * np.pi / 3})"
        level = f"0 0 0.02 1 {start} 1 {start + 1e-6} {left} {end} {left} {end + 1e-6} 1"
        lines += [f"Vs{p} s{p} 0 pwl({level})", f"Be{p} e{p} 0 v=v(s{p}) * {wave}"]
        lines += [f"Rg{p} e{p} g{p} {grid.real}", f"Lg{p} g{p} {p} {grid.imag / OMEGA}"]
        lines += [f"Rl{p} {p} 0 1e3"]
        if p in supply.fault[0]:
            on = f"min(max((time - {SETTLING_S + EVENT_S}) * 1e6, 0), 1)"
            lines += [f"Bf{p} {p} 0 i=v({p}) * {on} / {supply.fault[1]}"]
        if z := supply.shunt_ohm:
            lines += [f"Rc{p} {p} k{p} {z.real}", f"Cc{p} k{p} 0 {-1 / (OMEGA * z.imag)}"]
    probes = ["v(a)", "v(b)", "v(c)"]
    for n, bridge in enumerate(supply.bridges):
        lines += _bridge(n, bridge)
        probes += [*(f"i(Vi{p}{n})" for p in "abc"), f"v(dc{n}, n{n})"]
    return [*lines, f".tran 1u {SETTLING_S + RECORD_S} 0 2u uic"], probes


def _bridge(n, own):
    rated_v, lines = DC_PER_AC * VOLTS, []
    for p in "abc":
        at, henry = f"{p}{n}", own.x_pu * BASE_OHM / OMEGA
        lines += [f"Vi{at} {p} i{at} 0", f"Ra{at} i{at} l{at} {own.r_pu * BASE_OHM}"]
        lines += [f"La{at} l{at} t{at} {henry}", f"Rd{at} l{at} t{at} 2e3"]
        lines += [f"Xp{at} t{at} p{n} diode", f"Xn{at} n{n} t{at} diode"]
    lines += [f"Ld{n} p{n} dc{n} {max(own.choke_pu, 1e-6) * BASE_OHM / OMEGA}"]
    lines += [f"Rp{n} p{n} 0 1e5", f"Rn{n} n{n} 0 1e5"]
    if own.capacitor_s:
        lines += [f"Cd{n} dc{n} n{n} {2 * own.capacitor_s * RATING_W / rated_v**2}"]
    v = f"v(dc{n}, n{n})"
    held = f"max({v}, {0.7 * rated_v})" if own.dc_load == "power" else rated_v
    return [*lines, f"Bl{n} dc{n} n{n} i={own.loading * RATING_W} * {v} / ({held} * {held})"]


class Inrush(NamedTuple):
    is_delta: bool
    s_sc_mva: float
    at_s: float
    knee_pu: float
    x_pu: float
    residual_pu: float


INRUSHES = {
    "delta_strong": Inrush(True, 200, 0.005, 1.2, 0.06, 0),
    "delta_weak": Inrush(True, 5, 0.013, 1.15, 0.2, 0.6),
    "star": Inrush(False, 50, 0.005, 1.25, 0.1, -0.7),
}


def inrush_netlist(case):
    """Three single-phase units of 1 MVA in all, in pu, with the high voltage in delta or star.

    Each unit's flux is the voltage of a capacitor that integrates its core's voltage.
    """
    grid = (0.1 + 1j) / np.hypot(0.1, 1) / case.s_sc_mva
    scale, lines = (3 if case.is_delta else 1), []
    for k, (p, following) in enumerate(zip("abc", "bca", strict=True)):
        end = f"t{following}" if case.is_delta else "0"
        flux = case.residual_pu * (1 if k == 0 else -0.5)
        excess = f"(max(v(f{p}) - {case.knee_pu}, 0) + min(v(f{p}) + {case.knee_pu}, 0))"
        lines += [
            f"V{p} e{p} 0 sin(0 1 50 0 0 {90 - 120 * k + 360 * 50 * case.at_s})",
            f"Rg{p} e{p} g{p} {grid.real}",
            f"Lg{p} g{p} t{p} {grid.imag / OMEGA}",
            f"Rt{p} t{p} 0 1e4",
            f"Rw{p} t{p} w{p} {0.01 * scale}",
            f"Lw{p} w{p} m{p} {np.sqrt(0.06**2 - 0.01**2) * scale / OMEGA}",
            f"Rm{p} m{p} {end} 1e4",
            f"Bm{p} m{p} {end} i={excess} / {case.x_pu * np.sqrt(scale)}",
            f"Bf{p} 0 f{p} i=v(m{p}, {end}) * {OMEGA / np.sqrt(scale)}",
            f"Cf{p} f{p} 0 1 ic={flux}",
        ]
    if not case.is_delta:  # a delta on the other side holds the sum of the cores' voltages at zero
        lines += [f"Bd{p} m{p} 0 i=1e3 * (v(ma) + v(mb) + v(mc))" for p in "abc"]
    return [*lines, ".tran 50u 0.2 0 10u uic"], ["i(Va)", "i(Vb)", "i(Vc)"]


def stored(name):
    """Return ngspice's waveforms over (probe, sample)."""
    return pd.read_csv(STORED / f"{name}.csv").to_numpy().T


def _store(name, lines, probes, from_s, for_s):
    saved = " ".join(probes).replace(", ", ",")
    control = [".control", "set numdgt=12", "run", f"wrdata out.txt {saved}", "quit", ".endc"]
    with TemporaryDirectory() as folder:
        text = "\n".join(
            [name, *lines, ".options method=gear abstol=1e-4 vntol=1e-4 itl4=200", *control, ".end"]
        )
        Path(folder, "run.cir").write_text(text)
        subprocess.run(["ngspice", "-b", "run.cir"], cwd=folder, check=True, capture_output=True)
        columns = np.loadtxt(Path(folder, "out.txt")).T
    t_s = from_s + np.arange(round(for_s * RATE_HZ)) / RATE_HZ
    assert columns[0, -1] >= t_s[-1], f"ngspice gave up on {name} at {columns[0, -1]} s"
    waves = {
        re.sub(r"\W+", "_", probe).strip("_"): np.interp(t_s, columns[0], wave).round(4) + 0.0
        for probe, wave in zip(probes, columns[1::2], strict=True)
    }
    pd.DataFrame(waves).to_csv(STORED / f"{name}.csv", index=False, float_format="%.5g")


if __name__ == "__main__":
    for name, supply in SUPPLIES.items():
        _store(f"rectifier_{name}", *supply_netlist(supply), SETTLING_S, RECORD_S)
    for name, case in INRUSHES.items():
        _store(f"inrush_{name}", *inrush_netlist(case), 0, 0.2)
