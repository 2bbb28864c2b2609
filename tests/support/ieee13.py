"""The IEEE 13 node feeder's published data, as a per-phase network and as an ngspice circuit.

Run this file to write the testbed's network and ngspice's answers again.
"""

import json
import subprocess
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandapower as pp
import pandas as pd

STORED = Path(__file__).parents[1] / "reference" / "feeders"
OMEGA, RATE_HZ, SETTLING_S, RECORD_S, FAULT_S = 120 * np.pi, 10e3, 0.25, 0.1, 0.02005
# By configuration: its phases, and the upper triangles of R and X in ohms and B in µS, a mile.
CONFIGURATIONS = {
    601: ("abc", [.3465, .1560, .1580, .3375, .1535, .3414],
          [1.0179, .5017, .4236, 1.0478, .3849, 1.0348],
          [6.2998, -1.9958, -1.2595, 5.9597, -.7417, 5.6386]),
    602: ("abc", [.7526, .1580, .1560, .7475, .1535, .7436],
          [1.1814, .4236, .5017, 1.1983, .3849, 1.2112],
          [5.6990, -1.0817, -1.6905, 5.1795, -.6588, 5.4246]),
    603: ("bc", [1.3294, .2066, 1.3238], [1.3471, .4591, 1.3569], [4.7097, -.8999, 4.6658]),
    604: ("ac", [1.3238, .2066, 1.3294], [1.3569, .4591, 1.3471], [4.6658, -.8999, 4.7097]),
    605: ("c", [1.3292], [1.3475], [4.5193]),
    606: ("abc", [.7982, .3192, .2849, .7891, .3192, .7982],
          [.4463, .0328, -.0143, .4041, .0328, .4463], [96.8897, 0, 0, 96.8897, 0, 96.8897]),
    607: ("a", [1.3425], [.5124], [88.9912]),
}  # fmt: skip
# Node 660 is the regulators' output. The load spread from 632 to 671 is at 670, halfway along,
# where it causes the same drop.
LINES = [  # from, to, feet, configuration
    (660, 632, 2000, 601), (632, 670, 1000, 601), (670, 671, 1000, 601), (671, 680, 1000, 601),
    (632, 633, 500, 602), (632, 645, 500, 603), (645, 646, 300, 603), (671, 684, 300, 604),
    (684, 611, 300, 605), (684, 652, 800, 607), (692, 675, 500, 606),
]  # fmt: skip
LOADS = {  # by name: its limbs, kW + j kvar, and its law
    "634a": ("a", 160 + 110j, "p"), "634b": ("b", 120 + 90j, "p"), "634c": ("c", 120 + 90j, "p"),
    "645": ("b", 170 + 125j, "p"), "646": ("bc", 230 + 132j, "z"), "652": ("a", 128 + 86j, "z"),
    "671": ("ab bc ca", 1155 + 660j, "p"), "675a": ("a", 485 + 190j, "p"),
    "675b": ("b", 68 + 60j, "p"), "675c": ("c", 290 + 212j, "p"), "692": ("ca", 170 + 151j, "i"),
    "611": ("c", 170 + 80j, "i"), "670a": ("a", 17 + 10j, "p"), "670b": ("b", 66 + 38j, "p"),
    "670c": ("c", 117 + 68j, "p"),
}  # fmt: skip
CAPACITORS = {"675": ("a b c", -600j), "611": ("c", -100j)}
TAPS = {"a": 10, "b": 8, "c": 11}
SUBSTATION_OHM = (0.01 + 0.08j) * 4160**2 / 5e6
PUBLISHED_PU = {
    632: {"a": (1.0210, -2.49), "b": (1.0420, -121.72), "c": (1.0174, 117.83)},
    634: {"a": (0.9940, -3.23), "b": (1.0218, -122.22), "c": (0.9960, 117.34)},
    646: {"b": (1.0311, -121.98), "c": (1.0134, 117.90)},
    675: {"a": (0.9835, -5.56), "b": (1.0553, -122.52), "c": (0.9758, 116.03)},
    611: {"c": (0.9738, 115.78)},
    652: {"a": (0.9825, -5.25)},
}
FAULTS = {"675_ag": (675, "ag", 0.05), "645_bc": (645, "bc", 0.05)}
PROBED_BUSES = (632, 634, 675)


def matrices(feet, configuration):
    phases, *triangles = CONFIGURATIONS[configuration]
    whole = np.zeros((3, len(phases), len(phases)))
    rows, columns = np.triu_indices(len(phases))
    whole[:, rows, columns] = whole[:, columns, rows] = np.array(triangles) * feet / 5280
    return phases, *whole


def _node(phase):
    return " abc".index(phase)


def _limbs(text):
    return [[_node(limb[0]), _node(limb[1:] or " ")] for limb in text.split()]


def _winding(bus, phases, volts, r_pu):
    return {"bus": bus, "coils": [[_node(x), 0] for x in phases], "coil_v": volts, "r_pu": r_pu}


def network(law=None):
    """Return the feeder, perhaps with one law for all loads."""
    net, phase_v = pp.create_empty_network("IEEE 13", 60, add_stdtypes=False), 4160 / 3**0.5
    for bus in sorted({650, 634, *(end for line in LINES for end in line[:2])}):
        pp.create_bus(net, 0.48 if bus == 634 else 4.16, str(bus), bus)
    pp.create_ext_grid(net, 650, name="substation", s_sc_max_mva=4.16**2 / abs(SUBSTATION_OHM))
    net.ext_grid[["rx_max", "x0x_max", "r0x0_max"]] = 0.125, 1.0, 0.125
    pp.create_switch(net, 671, 692, "b", name="pcc")
    lines = []
    for start, end, feet, configuration in LINES:
        phases, r, x, b = matrices(feet, configuration)
        nodes = list(map(_node, phases))
        lines.append(
            {"name": f"{start}-{end}", "from_bus": start, "to_bus": end, "from_nodes": nodes,
             "to_nodes": nodes, "r_matrix_ohm": r.tolist(), "x_matrix_ohm": x.tolist(),
             "c_matrix_nf": (1e3 * b / OMEGA).tolist(), "length_km": feet * 3.048e-4}
        )  # fmt: skip
    relay = {"winding": 1, "set_v": 122, "band_v": 2, "pt_ratio": 20, "ct_primary_a": 700}
    transformers = [
        {"name": f"regulator_{phase}", "hv_bus": 650, "lv_bus": 660, "sn_mva": 5 / 3,
         "windings": [_winding(bus, phase, phase_v, 5e-6) for bus in (650, 660)], "x_pu": [1e-5],
         "tap_winding": 1, "tap_pos": tap, "regulator": relay | {"r_v": 3, "x_v": 9}}
        for phase, tap in TAPS.items()
    ]  # fmt: skip
    windings = [_winding(633, "abc", phase_v, 0.0055), _winding(634, "abc", 480 / 3**0.5, 0.0055)]
    transformers.append(
        {"name": "xfm1", "hv_bus": 633, "lv_bus": 634, "sn_mva": 0.5, "windings": windings}
        | {"x_pu": [0.02]}
    )

    def consumer(name, limbs, kva, own_law="z"):
        shares = {
            f"const_{k}_{x}_percent": 100.0 * (k == (law or own_law)) for k in "iz" for x in "pq"
        }
        powers = {"p_mw": kva.real / 1e3, "q_mvar": kva.imag / 1e3}
        return {"name": name, "bus": int(name[:3]), "limbs": _limbs(limbs), **powers, **shares}

    loads, shunts = ([consumer(k, *x) for k, x in own.items()] for own in (LOADS, CAPACITORS))
    for kind, rows in {
        "line": lines,
        "trafo": transformers,
        "load": loads,
        "shunt": shunts,
    }.items():
        net[kind] = pd.DataFrame(rows).assign(in_service=True)
    return net


def _line_netlist(start, end, feet, configuration):
    phases, r, x, b = matrices(feet, configuration)
    name, start, lines = f"{start}_{end}", 671 if start == 692 else start, []
    for j, p in enumerate(phases):
        drop = " + ".join(f"{r[j, k]} * i(V{name}{q})" for k, q in enumerate(phases))
        lines += [
            f"V{name}{p} n{start}{p} s{name}{p} 0",
            f"B{name}{p} s{name}{p} m{name}{p} v={drop}",
        ]
        lines += [f"L{name}{p} m{name}{p} n{end}{p} {x[j, j] / OMEGA}"]
        lines += [f"C{name}_{at}{p} n{at}{p} 0 {b[j].sum() / 2e6 / OMEGA}" for at in (start, end)]
    for (j, p), (k, q) in combinations(enumerate(phases), 2):
        lines += [f"K{name}{p}{q} L{name}{p} L{name}{q} {x[j, k] / np.sqrt(x[j, j] * x[k, k])}"]
        for at in (start, end) if b[j, k] else ():
            lines += [f"C{name}_{at}{p}{q} n{at}{p} n{at}{q} {-b[j, k] / 2e6 / OMEGA}"]
    return lines


def _ratio_netlist(name, start, end, ratio, ohm):
    return [
        f"E{name} e{name} 0 {start} 0 {ratio}", f"V{name} e{name} r{name} 0",
        f"F{name} {start} 0 V{name} {ratio}", f"R{name} r{name} l{name} {ohm.real}",
        f"L{name} l{name} {end} {ohm.imag / OMEGA}",
    ]  # fmt: skip


def netlist(bus, phases, r_ohm):
    """Every load is its rated impedance, and the substation's EMF is 1 pu."""
    lines = [line for own in LINES for line in _line_netlist(*own)]
    for k, (p, tap) in enumerate(TAPS.items()):
        wave = f"{4160 * np.sqrt(2 / 3)} * cos({OMEGA} * time - {k * 2 * np.pi / 3})"
        lines += [f"Bs{p} s{p} 0 v=min(time / 0.05, 1) * {wave}"]
        # The substation's impedance is taken through the regulator, which is ideal.
        ratio = 1 + 0.00625 * tap
        lines += _ratio_netlist(f"g{p}", f"s{p}", f"n660{p}", ratio, SUBSTATION_OHM * ratio**2)
        ohm = (0.011 + 0.02j) * 480**2 / 5e5
        lines += _ratio_netlist(f"t{p}", f"n633{p}", f"n634{p}", 480 / 4160, ohm)
    for name, (limbs, kva, *_) in [*LOADS.items(), *((f"{k}k", x) for k, x in CAPACITORS.items())]:
        at = name[:3].replace("692", "671")
        for limb in limbs.split():
            volts = (480 if at == "634" else 4160) / np.sqrt(3 if len(limb) == 1 else 1)
            z, own = volts**2 * len(limbs.split()) / np.conj(1e3 * kva), f"d{name}{limb}"
            start, end = f"n{at}{limb[0]}", f"n{at}{limb[1]}" if limb[1:] else "0"
            if z.imag < 0:
                lines += [f"C{own} {start} {end} {-1 / (OMEGA * z.imag)}"]
            else:
                lines += [f"R{own} {start} {own} {z.real}", f"L{own} {own} {end} {z.imag / OMEGA}"]
    start, end = f"n{bus}{phases[0]}", "0" if "g" in phases else f"n{bus}{phases[1]}"
    on = f"min(max((time - {SETTLING_S + FAULT_S}) * 1e6, 0), 1)"
    return [*lines, f"Bf {start} {end} i=v({start}, {end}) * {on} / {r_ohm * (1 + (end != '0'))}"]


def ngspice_waves(fault):
    probes = {f"{bus}.v{p}_v": f"v(n{bus}{p})" for bus in PROBED_BUSES for p in "abc"}
    probes |= {f"head.i{p}_a": f"i(Vg{p})" for p in "abc"}
    with TemporaryDirectory() as folder:
        out, listed = Path(folder, "out"), " ".join(probes.values())
        run = [
            f"tran 2u {SETTLING_S + RECORD_S} {SETTLING_S - 1e-3} 2u uic",
            f"wrdata {out} {listed}",
        ]
        text = [
            "ieee13",
            *netlist(*fault),
            ".options method=gear",
            ".control",
            *run,
            ".endc",
            ".end",
        ]
        subprocess.run(["ngspice", "-b"], input="\n".join(text), text=True, capture_output=True)
        table = np.loadtxt(out)
    times = SETTLING_S + np.arange(round(RECORD_S * RATE_HZ)) / RATE_HZ
    waves = (np.interp(times, table[:, 0], wave) for wave in table[:, 1::2].T)
    return pd.DataFrame(dict(zip(probes, waves, strict=True)))


if __name__ == "__main__":
    saved = json.loads(pp.to_json(network()))
    tables = ("bus", "ext_grid", "switch", "line", "trafo", "load", "shunt", "f_hz", "name")
    saved["_object"] = {
        key: saved["_object"][key] for key in (*tables, "version", "format_version")
    }
    testbed = Path(__file__).parents[2] / "scenarios" / "ieee13_microgrid.json"
    testbed.write_text(json.dumps(saved, indent=1) + "\n")
    STORED.mkdir(exist_ok=True)
    for name, fault in FAULTS.items():
        ngspice_waves(fault).to_csv(STORED / f"ieee13_{name}.csv", index=False, float_format="%.5g")
