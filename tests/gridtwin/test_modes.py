"""Eigenvalues, against ring-downs, closed forms and a machine's own equations."""

import json
from pathlib import Path

import numpy as np
import pandapower as pp
import pandas as pd
import pytest
from helpers import empty_network, two_buses, with_inverter
from machine_equations import DIESEL, eigenvalue_near
from ring_downs import (
    CONTROLS,
    eigenvalues,
    errors_against_ring_down,
    grows,
    plant,
    poles,
    ring_down,
    weak_grid,
)

import gridtwin
from gridtwin import InputError


@pytest.mark.parametrize("is_islanded", [False, True])
@pytest.mark.parametrize("control", CONTROLS)
def test_a_mode_is_the_ring_down_of_each_control(control, is_islanded):
    _, in_frequency, in_decay = errors_against_ring_down(plant(control, is_islanded), from_s=0.5)
    assert in_frequency < 0.006 and in_decay < 0.005


@pytest.mark.parametrize("is_islanded", [False, True])
def test_an_unbalanced_plant_at_60_hz_rings_as_its_modes_say(is_islanded):
    scenario = plant("vsg", is_islanded, is_unbalanced=True, f_hz=60)
    _, in_frequency, in_decay = errors_against_ring_down(scenario, from_s=0.5)
    assert in_frequency < 0.006 and in_decay < 0.005


def test_a_generator_has_the_roots_of_its_linearised_equations():
    net, own = empty_network(), DIESEL | {"isochronous": True}
    pp.create_bus(net, 0.4)
    pp.create_gen(net, 0, 0, sn_mva=0.5, slack=True, xdss_pu=0.15, rdss_ohm=0.01 * 0.32)
    pp.create_load(net, 0, 0.2, 0.05)
    found = eigenvalues(gridtwin.modes({"network": net, "generators": [own]}))
    slow = found[np.abs(found) < 45]
    expected = [eigenvalue_near(s, own, 0.01, 0.15, 1 / (0.4 - 0.1j)) for s in slow]
    assert len(slow) >= 5 and (slow.imag > 0).any()
    np.testing.assert_allclose(slow, expected, rtol=0.01)


@pytest.mark.parametrize("f_hz", [50, 60])
def test_a_resonance_has_its_true_frequency(f_hz):
    net = empty_network(f_hz)
    pp.create_bus(net, 0.4)
    pp.create_ext_grid(net, 0, s_sc_max_mva=4, rx_max=0.1)
    pp.create_shunt(net, 0, q_mvar=-0.1)
    x_pu, omega = 0.1 / 4 / np.hypot(1, 0.1), 2 * np.pi * f_hz
    table = gridtwin.modes({"network": net})
    nearest = table.iloc[np.abs(table["f_hz"] - f_hz / np.sqrt(x_pu)).argmin()]
    assert nearest["f_hz"] == pytest.approx(f_hz / np.sqrt(x_pu), rel=2e-3)
    assert nearest["real_per_s"] == pytest.approx(-0.05 * omega, rel=0.01)
    assert nearest["frame"] == "abc"


@pytest.mark.parametrize(
    ("name", "at_s"),
    [("four_inverters", 0), ("islanding", 0.3), ("pv_battery", 0), ("hess_station", 0)],
)
def test_counters_charges_and_the_reference_angle_give_no_modes(name, at_s):
    table = gridtwin.modes(name, at_s=at_s)
    assert table["real_per_s"].is_monotonic_decreasing
    assert table["real_per_s"][0] < -1


def test_the_swing_is_that_of_the_rotor_and_its_speed():
    states = gridtwin.modes(plant("vsg")).query("f_hz > 0")["states"].iloc[0]
    assert states["inverter inv rotor"] + states["inverter inv speed"] > 0.6


def test_a_later_point_is_the_one_that_its_events_lead_to():
    opened = plant("vsg", f_hz=60) | {"start_open": [{"ext_grid": 0}]}
    event = {"type": "breaker", "at_s": 0.1, "ext_grid": 0}
    later = gridtwin.modes(plant("vsg", f_hz=60) | {"events": [event]}, at_s=0.1)
    np.testing.assert_allclose(
        eigenvalues(later)[:2], eigenvalues(gridtwin.modes(opened))[:2], 0.02
    )


def test_a_plant_that_is_about_to_switch_is_not_taken_as_settled():
    with pytest.raises(InputError, match="would trip or switch by"):
        gridtwin.modes({"extends": "three_ders", "events": [{"type": "island"}]})


def test_each_island_gives_its_own_modes():
    both = plant("grid_following")
    far = pp.create_bus(both["network"], 0.4)
    pp.create_load(both["network"], far, 0.04)
    both["inverters"].append({"name": "alone", "bus": far, "rating_va": 100e3})
    table = gridtwin.modes(both)
    assert {"inv", "alone"} <= {next(iter(states)).split()[1] for states in table["states"]}
    assert table["real_per_s"][0] < -1


def test_a_slow_link_makes_the_secondary_control_swing():
    scenario = {"extends": "island_links", "events": [], "controller": {"delay_s": 0.3}}
    scenario["sensors"] = [{"name": "pcc", "noise_pu": 0}]
    seen = poles(ring_down(scenario, 4, "pcc.v_v")[500::20], 50, 1e-4)[0]
    found = eigenvalues(gridtwin.modes(scenario))
    assert seen.imag > 0 and np.abs(found / seen - 1).min() < 0.01


def test_runs_begin_to_grow_at_the_limit():
    locus = gridtwin.root_locus(weak_grid(1e6), "grids.0.s_sc_va", [130e3, 400e3])
    (limit,) = locus.limits
    assert limit.is_stable_below is False and 80 < limit.f_hz < 110
    assert grows(weak_grid(0.99 * limit.value)) and not grows(weak_grid(1.01 * limit.value))


def test_a_sweep_says_where_the_steady_state_ends():
    locus = gridtwin.root_locus(plant("vsg"), "inverters.inv.p_w", [50e3, 200e3])
    (limit,) = locus.limits
    assert list(locus.unsettled) == [200e3] and 100e3 < limit.value < 130e3


def test_an_unstable_point_is_found_from_an_unbalanced_start():
    balanced, scenario = weak_grid(110e3), weak_grid(110e3)
    pp.create_asymmetric_load(scenario["network"], 1, p_a_mw=0.004)
    pp.create_load(balanced["network"], 1, p_mw=0.004)
    found, expected = (eigenvalues(gridtwin.modes(x))[0] for x in (scenario, balanced))
    assert found.real > 100 and found == pytest.approx(expected, rel=0.02)


def test_growth_too_fast_for_a_cycle_is_still_found():
    scenario = weak_grid(100e3, filter="l", pll_kp_per_s=4000, pll_ki_per_s2=4e6)
    assert gridtwin.modes(scenario)["real_per_s"][0] > 400


def test_a_unit_that_slips_poles_has_no_modes():
    scenario = with_inverter(two_buses(), [{"type": "frequency_ramp", "rate_hz_per_s": 100}])
    with pytest.raises(InputError, match="no steady state"):
        gridtwin.modes(scenario | {"step_s": 1e-4}, at_s=0.1)


WEAK = """
network: {network}
grids: [{{s_sc_va: 200e3}}]
inverters:
  - {{name: inv, bus: 1, rating_va: 100e3, control: grid_following, p_w: 80e3, pll_kp_per_s: 400}}
duration_s: 0.1
expect: [{expect}]
"""


@pytest.fixture
def weak(tmp_path):
    pp.to_json(two_buses(), tmp_path / "net.json")

    def write(expect=""):
        (tmp_path / "weak.yaml").write_text(WEAK.format(network="net.json", expect=expect))
        return str(tmp_path / "weak.yaml")

    return write


def test_a_scenario_can_expect_a_least_damping(cli, weak):
    least = gridtwin.modes(weak())["damping_pu"].min()
    assert cli("test", weak(f"{{least_damping_pu: {0.99 * least}}}"))[0] == 0
    code, printed, _ = cli("test", weak(f"{{least_damping_pu: {1.01 * least}}}"))
    assert code == 1 and f"got {least:.3g} in the mode of" in printed
    assert cli("run", weak("{least_damping_pu: 0.6, below_hz: 20}"))[0] == 0
    assert "does not apply" in cli("run", weak("{least_damping_pu: 0.1, until_s: 0.1}"))[2]


def test_the_command_writes_its_table_and_its_page(cli, weak):
    code, printed, _ = cli("modes", weak(), "--json", "-o", "modes.csv", "-o", "modes.html")
    result = json.loads(printed)
    assert code == 0 and result["is_stable"]
    assert pd.read_csv("modes.csv")["f_hz"].tolist() == pytest.approx(
        [x["f_hz"] for x in result["modes"]]
    )
    assert "Plotly.newPlot" in Path("modes.html").read_text(encoding="utf-8")


def test_the_command_draws_a_root_locus(cli, weak):
    _, printed, _ = cli("modes", weak(), "--vary", "grids.0.s_sc_va=120e3:400e3:3", "-o", "l.html")
    assert printed.startswith("Stable above grids.0.s_sc_va = ")
    assert printed.splitlines()[0] in Path("l.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--vary", "inverters.inv.inertia=1,2"], "did you mean 'inertia_s'"),
        (["--vary", "inverters.inv.inertia_s"], "give numbers"),
        (["--vary", "inverters.inv.inertia_s=1,nan"], "finite numbers"),
        (["--at-s", "5"], "duration_s"),
        (["--out", "modes.txt"], "must end in"),
    ],
)
def test_the_command_refuses_bad_input(cli, weak, words, message):
    code, _, errors = cli("modes", weak(), *words)
    assert code == 2 and message in errors
