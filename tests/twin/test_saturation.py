"""Transformers' inrush, against ngspice and closed forms."""

import shutil
import subprocess

import numpy as np
import pandapower as pp
import pytest
from helpers import empty_network, mismatch, phases
from lane_checks import lane_mismatch
from numpy.testing import assert_allclose

import gridtwin

PEAK_A = 1e6 / 11e3 * np.sqrt(2 / 3)
SATURABLE = {"transformers": [{"saturation": True}]}
LINEAR = {"transformers": [{"saturation": False}]}
SENSORS = [
    {"name": side, "trafo": "t", "bus": bus, "rate_hz": 20e3, "sampling": "instant"}
    for bus, side in enumerate(("hv", "lv"))
]


def substation(group="Dyn", shift=150, s_sc_mva=200, vm_pu=1.0, load_mw=0.0, **columns):
    net = empty_network()
    pp.create_buses(net, 2, [11, 0.4])
    pp.create_ext_grid(net, 0, vm_pu, s_sc_max_mva=s_sc_mva, rx_max=0.1)
    pp.create_transformer_from_parameters(
        net, 0, 1, 1, 11, 0.4, 1, 6, 0, 0, shift, name="t", vector_group=group, **columns
    )
    if load_mw:
        pp.create_load(net, 1, load_mw)
    return net


def study(net, duration_s=0.1, **keys):
    return {"network": net, "duration_s": duration_s, "sensors": SENSORS} | SATURABLE | keys


def closing(at_s=0.005):
    event = {"type": "breaker", "trafo": "t", "state": "closed", "at_s": at_s}
    return {"start_open": [{"trafo": "t"}], "events": [event]}


def ngspice_inrush(folder, is_delta, s_sc_mva, at_s, knee_pu, x_pu, residual_pu):
    """Return the line currents in pu, from three single-phase units with the HV in delta or star.

    Each unit's flux is the voltage of a capacitor that integrates its core's voltage.
    """
    omega, grid = 100 * np.pi, (0.1 + 1j) / np.hypot(0.1, 1) / s_sc_mva
    scale, lines = (3 if is_delta else 1), ["inrush"]
    for k, (p, following) in enumerate(zip("abc", "bca", strict=True)):
        end = f"t{following}" if is_delta else "0"
        flux = residual_pu * (1 if k == 0 else -0.5)
        excess = f"(max(v(f{p}) - {knee_pu}, 0) + min(v(f{p}) + {knee_pu}, 0))"
        lines += [
            f"V{p} e{p} 0 sin(0 1 50 0 0 {90 - 120 * k + 360 * 50 * at_s})",
            f"Rg{p} e{p} g{p} {grid.real}",
            f"Lg{p} g{p} t{p} {grid.imag / omega}",
            f"Rt{p} t{p} 0 1e4",
            f"Rw{p} t{p} w{p} {0.01 * scale}",
            f"Lw{p} w{p} m{p} {np.sqrt(0.06**2 - 0.01**2) * scale / omega}",
            f"Rm{p} m{p} {end} 1e4",
            f"Bm{p} m{p} {end} i={excess} / {x_pu * np.sqrt(scale)}",
            f"Bf{p} 0 f{p} i=v(m{p}, {end}) * {omega / np.sqrt(scale)}",
            f"Cf{p} f{p} 0 1 ic={flux}",
        ]
    if not is_delta:  # a delta on the other side holds the sum of the cores' voltages at zero
        lines += [f"Bd{p} m{p} 0 i=1e3 * (v(ma) + v(mb) + v(mc))" for p in "abc"]
    lines += [".options method=gear", ".control", "tran 50u 0.2 0 10u uic", "linearize"]
    lines += ["wrdata out.txt i(Va) i(Vb) i(Vc)", "quit", ".endc", ".end"]
    (folder / "inrush.cir").write_text("\n".join(lines))
    subprocess.run(["ngspice", "-b", "inrush.cir"], cwd=folder, check=True, capture_output=True)
    return -np.loadtxt(folder / "out.txt")[:4000, 1::2].T


@pytest.mark.skipif(not shutil.which("ngspice"), reason="needs ngspice")
@pytest.mark.parametrize(
    ("group", "shift", "case"),
    [
        ("Dyn", -30, (200, 0.005, 1.2, 0.06, 0)),
        ("Dyn", -30, (5, 0.013, 1.15, 0.2, 0.6)),
        ("YNd", 30, (50, 0.005, 1.25, 0.1, -0.7)),
    ],
)
def test_inrush_agrees_with_ngspice(group, shift, case, tmp_path):
    s_sc_mva, at_s, knee_pu, x_pu, residual_pu = case
    core = {"knee_pu": knee_pu, "saturated_x_pu": x_pu, "residual_flux_pu": residual_pu}
    net = substation(group, shift, s_sc_mva)
    recording = gridtwin.simulate(study(net, 0.25, transformers=[core], **closing(at_s)))
    found = phases(recording, "hv", "i")[:, round(at_s * 20e3) :][:, :4000] / PEAK_A
    expected = ngspice_inrush(tmp_path, group == "Dyn", *case)
    assert np.abs(expected).max() > 1.5
    assert np.linalg.norm(found - expected) < 0.03 * np.linalg.norm(expected)
    assert np.abs(found - expected).max() < 0.03 * np.abs(expected).max()
    assert np.abs(phases(recording, "lv", "i")).max() < 0.01


@pytest.mark.parametrize("vm_pu", [1, 1.3])
@pytest.mark.parametrize(("group", "shift"), [("Dyn", 150), ("YNd", 30), ("YNyn", 0), ("Yzn", 150)])
def test_a_settled_run_is_as_with_a_linear_core(group, shift, vm_pu):
    scenario = study(substation(group, shift, vm_pu=vm_pu, load_mw=0.5), 0.5)
    recording = gridtwin.simulate(scenario)
    assert mismatch(recording, gridtwin.simulate(scenario | LINEAR)) == 0
    assert any("knee raised" in note for note in recording.notes) == (vm_pu > 1)


@pytest.mark.parametrize(("group", "shift"), [("YNd", 30), ("Yy", 0), ("Dyn", 150)])
def test_a_shifted_star_point_is_no_flux(group, shift):
    net = substation(group, shift, load_mw=0.1, rn_ohm=50.0 * (group == "Dyn"))
    fault = {"type": "short_circuit", "bus": 1, "phases": "ag", "at_s": 0.02}
    scenario = study(net, events=[fault])
    recording = gridtwin.simulate(scenario)
    assert np.abs(phases(recording, "lv")).max() > 1.6 * 400 * np.sqrt(2 / 3)
    assert mismatch(recording, gridtwin.simulate(scenario | LINEAR)) == 0


def test_a_core_keeps_its_flux_while_it_is_switched_off():
    """After whole cycles the flux is where the voltage expects it, and half a cycle on opposite."""

    def peak_pu(off_s):
        sag = {"type": "grid_sag", "at_s": 0.02, "for_s": off_s, "v_pu": 0}
        recording = gridtwin.simulate(study(substation(), 0.2, events=[sag]))
        return np.abs(phases(recording, "hv", "i")).max() / PEAK_A

    assert peak_pu(0.1) < 0.01
    assert peak_pu(0.11) > 8


def test_an_inrush_dies_away():
    recording = gridtwin.simulate(study(substation(), 6, **closing()))
    assert np.abs(phases(recording, "hv", "i")[:, -2000:]).max() < 1e-4 * PEAK_A


def test_a_three_winding_transformer_has_an_inrush():
    net = empty_network()
    pp.create_buses(net, 3, [110, 20, 10])
    pp.create_ext_grid(net, 0)
    pp.create_transformer3w(net, 0, 1, 2, "63/25/38 MVA 110/20/10 kV")
    scenario = {"network": net, "duration_s": 0.1, "start_open": [{"trafo3w": 0}]}
    scenario["events"] = [{"type": "breaker", "trafo3w": 0, "state": "closed", "at_s": 0.005}]
    scenario["sensors"] = [{"name": "s", "ext_grid": 0}]
    peak_pu = np.abs(phases(gridtwin.simulate(scenario), "s", "i")).max() / (63e6 / 110e3 * 0.8165)
    assert 1 < peak_pu < 8


def test_an_inverter_energises_a_transformer_larger_than_itself():
    net = substation()
    net.ext_grid["in_service"] = False
    unit = {"name": "inv", "bus": 1, "rating_va": 3e5, "control": "vsg", "p_w": 0}
    recording = gridtwin.simulate(study(net, 3, inverters=[unit], **closing()))
    assert np.abs(phases(recording, "lv", "i")).max() > 500
    assert recording.read("lv.v_v")[-400:].mean() == pytest.approx(400, rel=0.02)


def test_lanes_agree_with_single_runs():
    core = {"residual_flux_pu": {"uniform": [-0.8, 0.8]}, "saturation": {"choice": [True, False]}}
    scenario = study(substation(load_mw=0.2), **closing({"uniform": [0, 0.05]}))
    assert lane_mismatch(scenario | {"transformers": [core]}, n=8) < 1e-9


def test_an_unforeseen_event_finds_the_flux_as_it_was():
    net = substation(in_service=False, load_mw=0.1)
    scenario = study(net, transformers=[{"residual_flux_pu": 0.7}])
    scenario["sensors"] = [{"name": "grid", "ext_grid": 0, "rate_hz": 20e3}]
    events = [closing()["events"][0], {"type": "breaker", "load": 0, "at_s": 0.034}]
    twin = gridtwin.Twin(scenario)
    for event in events:
        twin.advance(event["at_s"] - twin.time_s)
        twin = twin.fork()
        twin.apply(event)
    twin.advance(0.1 - twin.time_s)
    planned = phases(gridtwin.simulate(scenario | {"events": events}), "grid", "i")
    assert np.abs(planned[:, 680]).max() > PEAK_A
    assert_allclose(phases(twin.recording(), "grid", "i"), planned, atol=0.02 * PEAK_A)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [({"trafo": "x"}, r"transformers\[0\].trafo"), ({"residual_flux_pu": 2}, "residual_flux_pu")],
)
def test_bad_settings_are_named(entry, cause):
    with pytest.raises(gridtwin.InputError, match=cause):
        gridtwin.simulate(study(substation(), transformers=[entry]))


@pytest.mark.outside
def test_the_outside_case_passes(outside_data, cli):
    code, output, _ = cli("test", outside_data / "cases" / "machines" / "transformer_inrush.yaml")
    assert code == 0, output
