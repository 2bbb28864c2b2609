"""Impedances against closed forms and a plain run, and Nyquist's criterion against the modes."""

import json
from pathlib import Path

import numpy as np
import pandapower as pp
import pytest
from helpers import phasors, two_buses, with_inverter
from numpy.testing import assert_allclose
from ring_downs import grows, plant, weak_grid

import gridtwin
from gridtwin import InputError

F_HZ = np.array([*np.geomspace(5, 2000, 20), 50, 60, 250, 300])


def ohms(table, key=""):
    return table[f"r{key}_ohm"].to_numpy() + 1j * table[f"x{key}_ohm"].to_numpy()


def at(z_nominal, ratio):
    return z_nominal.real + 1j * z_nominal.imag * ratio


def resonant(f_hz):
    """Return a feeder with a capacitor bank, and the closed form of its far end."""
    net = two_buses(scr=20, rx=0.2, km=0.2, f_hz=f_hz)
    pp.create_shunt(net, 1, q_mvar=-0.03)
    series = 0.08 * (0.2 + 1j) / abs(0.2 + 1j) + 0.2 * (0.2 + 0.08j)
    return {"network": net}, lambda f: 1 / (1 / at(series, f / f_hz) + 0.03j / 0.16 * f / f_hz)


@pytest.mark.parametrize("f_hz", [50, 60])
def test_a_passive_network_has_its_closed_form(f_hz):
    scenario, expected = resonant(f_hz)
    table = gridtwin.scan(scenario, bus="far", f_hz=F_HZ)
    assert_allclose(ohms(table), expected(F_HZ), rtol=1e-3)
    assert_allclose(ohms(table, "_negative"), expected(F_HZ), rtol=1e-3)
    assert table["is_passive"].all()


def test_the_zero_sequence_is_that_of_the_earth_return():
    net = two_buses(scr=20, rx=0.2, km=0.2)
    net.ext_grid[["x0x_max", "r0x0_max"]] = 2.0, 0.3
    near, far = (gridtwin.scan({"network": net}, bus=bus, f_hz=F_HZ) for bus in (0, 1))
    assert_allclose(
        ohms(far, "_zero") - ohms(near, "_zero"), at(0.16 + 0.06j, F_HZ / 50), rtol=2e-3
    )


def test_a_single_phase_bus_shows_its_impedance_to_earth(tmp_path):
    (feeder := tmp_path / "spur.dss").write_text(
        """
        New Circuit.c basekv=4.16 bus1=head R1=0.1 X1=0.5 R0=0.1 X0=0.5
        New Line.l phases=1 bus1=head.2 bus2=end.2 rmatrix=[0.4] xmatrix=[0.6] cmatrix=[0] length=1
        New Capacitor.k phases=1 bus1=end.2 kvar=100 kv=2.4
        Set voltagebases=[4.16]
        CalcVoltageBases
        """
    )
    table = gridtwin.scan({"network": str(feeder)}, bus="end", f_hz=F_HZ)
    expected = 1 / (1 / at(0.5 + 1.1j, F_HZ / 60) + 1j * F_HZ / 60 * 100e3 / 2400**2)
    assert_allclose(ohms(table), expected, rtol=1e-3)


def test_the_dq_matrix_joins_the_two_side_bands():
    (scenario, expected), f_hz = resonant(50), np.array([2, 30, 50, 120])
    table = gridtwin.scan(scenario, bus="far", f_hz=f_hz, frame="dq")
    above, below = expected(f_hz + 50), expected(f_hz - 50 + 1e-9)
    for key, z in {"_dd": above + below, "_qd": (above - below) / 1j}.items():
        assert_allclose(ohms(table, key), z / 2, rtol=5e-3)
    assert_allclose(ohms(table, "_dq"), -ohms(table, "_qd"), rtol=1e-3)


@pytest.mark.parametrize("control", ["vsg", "grid_following"])
def test_an_inverter_draws_from_a_distorted_grid_what_its_impedance_says(control):
    scenario = with_inverter(two_buses(scr=1e4, km=1e-4), control=control, p_w=50e3, duration_s=0.4)
    scenario |= {"step_s": 2e-5, "grids": [{"harmonics": [{"order": 7, "v_pu": 0.002}]}]}
    run = gridtwin.simulate(scenario)
    v, i = (
        run.read(f"out.{x}")[-200:] @ np.exp(-0.07j * np.pi * np.arange(200))
        for x in ("va_v", "ia_a")
    )
    del scenario["grids"]
    assert_allclose(ohms(gridtwin.scan(scenario, inverter="inv", f_hz=[350])), -v / i, rtol=0.01)


def test_a_following_unit_is_a_negative_resistance_on_the_q_axis():
    table = gridtwin.scan(weak_grid(1e6), inverter="inv", f_hz=[0.05, 1500], frame="dq")
    v = abs(phasors(gridtwin.simulate(weak_grid(1e6)), "inv", "v", 0)[0]) * 1.5**0.5
    assert table["r_qq_ohm"][0] == pytest.approx(-v * v / 80e3, rel=0.005)
    assert table["is_passive"].tolist() == [False, True]


def test_a_units_impedance_does_not_depend_on_its_network():
    net = two_buses(scr=3, rx=0.3)
    net.line["length_km"] = 1e-6
    weak, stiff = (
        gridtwin.scan(with_inverter(x), inverter="inv", f_hz=F_HZ[:20])
        for x in (net, two_buses(1e3))
    )
    assert_allclose(ohms(weak), ohms(stiff), rtol=2e-3)
    assert_allclose(
        ohms(weak, "_network"), at(1.6 / 3 * (0.3 + 1j) / abs(0.3 + 1j), F_HZ[:20] / 50), 2e-3
    )


def test_nyquist_the_modes_and_a_run_agree_on_a_weakening_grid():
    (limit,) = gridtwin.root_locus(weak_grid(1e6), "grids.0.s_sc_va", [130e3, 400e3]).limits
    for share, encirclements in ((1.01, 0), (0.99, 2)):
        scenario = weak_grid(share * limit.value)
        loop = gridtwin.nyquist(scenario, "inv")
        assert loop.encirclements == encirclements and grows(scenario) == (share < 1)
        assert loop.gain_margin == pytest.approx(share, abs=0.003)
        assert loop.gain_margin_hz == pytest.approx(limit.f_hz, rel=0.01)


@pytest.mark.parametrize("control", ["vsg", "grid_following"])
def test_a_stable_island_encircles_nothing(control):
    assert gridtwin.nyquist(plant(control, is_islanded=True), "inv").is_stable


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "name one thing"),
        ({"bus": "fra"}, "far"),
        ({"inverter": "pv"}, "inv"),
        ({"bus": 1, "f_hz": [0]}, "above zero"),
        ({"bus": 1, "f_hz": [9000]}, "shorten step_s"),
        ({"bus": 1, "f_hz": ["high"]}, "finite numbers"),
        ({"bus": 1, "frame": "abc"}, "sequence or dq"),
    ],
)
def test_bad_input_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        gridtwin.scan(plant("vsg"), **keys)


def test_the_command_gives_margins_and_draws_its_plots(cli):
    words = "scan pv_battery --inverter solar --f-hz 5:500:6 --frame dq --json --out scan.html"
    code, printed, _ = cli(*words.split())
    result = json.loads(printed)
    assert code == 0 and result["nyquist"]["encirclements"] == 0 and result["is_stable"]
    assert len(result["impedance"]) == 6 and result["not_passive_hz"][0][0] == 5
    assert Path("scan.html").read_text(encoding="utf-8").count('Plotly.newPlot("figure') == 3
