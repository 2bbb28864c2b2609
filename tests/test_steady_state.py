"""With no event, every bus agrees with pandapower's power flow, first cycle and last."""

import copy

import numpy as np
import pandapower as pp
import pandapower.networks as pn
import pytest
from helpers import bus_voltages_pu, empty_network, errors_against_runpp, two_buses
from hypothesis import given
from hypothesis import strategies as st

from gridtwin.twin.grid.named import make_network_json

NETWORKS = {
    "cigre_lv": pn.create_cigre_network_lv,
    "cigre_mv_with_der": lambda: pn.create_cigre_network_mv(with_der="all"),
    "case33bw": pn.case33bw,
    "mv_oberrhein": pn.mv_oberrhein,
    "example_multivoltage": pn.example_multivoltage,
    "kerber": pn.create_kerber_vorstadtnetz_kabel_1,
    "case118": pn.case118,
}
SAVED = ["grid2op_case14_storage_v2.8.0", "pylovo_landnetz_v2.12.1", "ufc_simple_v2.14.6"]


def assert_matches_runpp(net, limit_pu=1e-6, **options):
    size, angle = errors_against_runpp(net, **options)
    assert size < limit_pu
    assert angle < 200 * limit_pu


@pytest.mark.parametrize("name", NETWORKS)
def test_named_networks(name):
    assert_matches_runpp(NETWORKS[name]())


@pytest.mark.parametrize("name", ["case30", "case39", "case118", "mv_oberrhein"])
def test_breakers_and_fault_places_leave_the_start_alone(name):
    net = getattr(pn, name)()
    events = [{"type": "breaker", "at_s": 0.1, "line": line} for line in net.line.index[1::2]]
    events += [{"type": "breaker", "at_s": 0.1, "gen": gen} for gen in net.gen.index[::2]]
    events += [{"type": "short_circuit", "at_s": 0.1, "line": net.line.index[3], "position_pu": 0}]
    assert_matches_runpp(net, 1e-4, duration_s=0.1, events=events)


@pytest.mark.outside
@pytest.mark.parametrize("name", SAVED)
def test_files_saved_by_pandapower_2(name, outside_data):
    path = outside_data / "data" / "networks" / f"{name}.json"
    net = pp.from_json(str(path))
    for line in net.line[net.line.length_km == 0].itertuples():  # runpp divides by its length
        pp.create_switch(net, line.from_bus, line.to_bus, "b")
        net.line = net.line.drop(line.Index)
    assert_matches_runpp(net, source=str(path), limit_pu=1e-5)


def runpp_3ph_error(net):
    voltages = bus_voltages_pu(net)
    pp.runpp_3ph(net, numba=False)
    size = net.res_bus_3ph[[f"vm_{p}_pu" for p in "abc"]].to_numpy()
    angle = net.res_bus_3ph[[f"va_{p}_degree" for p in "abc"]].to_numpy()
    assert np.ptp(size, axis=1).max() > 0.005
    return np.abs(np.array(voltages) - size * np.exp(1j * np.radians(angle))).max()


def test_european_feeder_matches_the_three_phase_flow():
    assert runpp_3ph_error(pn.ieee_european_lv_asymmetric()) < 1e-4


@pytest.mark.parametrize("connection", ["wye", "delta"])
def test_unbalanced_loads_and_generation(connection):
    net = two_buses(scr=1e4, km=0.3, load_va=20e3 + 5e3j)
    net.ext_grid[["x0x_max", "r0x0_max"]] = 1.0, 0.1
    pp.create_asymmetric_load(net, 1, 0.03, 0.005, 0, 0.004, -0.002, 0, type=connection)
    pp.create_asymmetric_sgen(net, 1, p_c_mw=0.008)
    pp.create_sgen(net, 1, 0.01, type="wye")
    assert runpp_3ph_error(net) < 1e-4


@given(
    side=st.sampled_from(["hv", "lv"]),
    kind=st.sampled_from(["Ratio", "Symmetrical", "Ideal"]),
    position=st.integers(-3, 3),
    degrees=st.sampled_from([0, 3, 90]),
    shift=st.sampled_from([0, 30, 150, 180, 330]),
    parallel=st.integers(1, 2),
)
def test_transformer_taps_and_shifts(side, kind, position, degrees, shift, parallel):
    net = empty_network()
    high, low = pp.create_bus(net, 20, index=7), pp.create_bus(net, 0.4, index=3)
    pp.create_ext_grid(net, high, vm_pu=1.02, va_degree=10)
    pp.create_load(net, low, 0.3, 0.1)
    is_by_angle = kind == "Ideal" and degrees == 3
    pp.create_transformer_from_parameters(
        net, high, low, 0.63, 21, 0.42, 1.1, 6, 1.2, 0.9, shift, tap_side=side, tap_neutral=0,
        tap_pos=position, tap_step_percent=0 if is_by_angle else 2.5, tap_changer_type=kind,
        tap_step_degree=degrees if is_by_angle or kind != "Ideal" else 0, parallel=parallel,
    )  # fmt: skip
    assert_matches_runpp(net, duration_s=0.06)


@pytest.mark.parametrize("side", ["hv", "mv", "lv"])
@pytest.mark.parametrize("at_star", [False, True])
@pytest.mark.parametrize(("vk_lv", "limit_pu"), [(10.4, 1e-6), (24.0, 1e-4)])
def test_three_winding_transformers(side, at_star, vk_lv, limit_pu):
    """The larger vk gives the star equivalent a negative leg."""
    net = empty_network()
    buses = [pp.create_bus(net, kv) for kv in (110, 20, 10)]
    pp.create_ext_grid(net, 0)
    pp.create_loads(net, [1, 2], [15, 8], [4, -2])
    pp.create_transformer3w_from_parameters(
        net, *buses, 110, 21, 10.5, 63, 38, 38, 10.4, 10.4, vk_lv, 0.28, 0.32, 0.35, 35, 0.2, 0,
        150,        tap_side=side, tap_step_percent=1.2, tap_step_degree=0, tap_pos=4,
        tap_neutral=0, tap_at_star_point=at_star, tap_changer_type="Ratio",
    )  # fmt: skip
    assert_matches_runpp(net, limit_pu)


def test_every_other_kind_of_element():
    net = empty_network(f_hz=60)
    pp.create_buses(net, 9, 20)
    pp.create_ext_grid(net, 0, vm_pu=1.01)
    pp.create_ext_grid(net, 4, va_degree=-0.3)
    for a, b in [(0, 1), (1, 2), (2, 3), (3, 4), (1, 3), (2, 7), (2, 8)]:
        pp.create_line_from_parameters(
            net, a, b, 2, 0.2, 0.15, 250, 0.3, parallel=1 + a % 2, g_us_per_km=2
        )
    net.bus.loc[7, "in_service"] = False
    pp.create_switch(net, 3, 4, "l", closed=False)
    pp.create_switch(net, 2, 6, "l", closed=False)
    pp.create_switch(net, 2, 5, "b", z_ohm=0.5)
    pp.create_impedance(net, 5, 6, 0.01, 0.03, 10, gf_pu=0.001, bf_pu=0.002)
    pp.create_load(net, 1, 2, 0.6, const_z_p_percent=30, const_i_p_percent=20, const_z_q_percent=70)
    pp.create_load(net, 2, 1, -0.3, scaling=0.8)
    pp.create_load(net, 2, 5, 1, scaling=0)
    pp.create_load(net, 3, -0.5, 0.1)
    pp.create_load(net, 3, 9, 1, in_service=False)
    pp.create_storage(net, 5, 0.4, 1, q_mvar=0.1)
    pp.create_storage(net, 6, -0.7, 1)
    pp.create_shunt(net, 6, -0.4, p_mw=0.01, vn_kv=21, step=2, max_step=3)
    pp.create_ward(net, 3, 0.3, 0.1, 0.2, 0.05)
    pp.create_motor(net, 5, 0.3, 0.85, efficiency_percent=93, loading_percent=80)
    assert_matches_runpp(net)


@pytest.mark.parametrize("control", ["vsg", "droop", "grid_following", "modulation"])
@pytest.mark.parametrize("extras", [{}, {"filter": "l"}, {"transformer": {"voltage_v": 690}}])
def test_an_inverter_is_its_set_points_at_the_bus(control, extras):
    net = two_buses(scr=10, km=0.3, load_va=30e3 + 10e3j)
    oracle = copy.deepcopy(net)
    pp.create_sgen(oracle, 1, 0.07, -0.02)
    unit = {"name": "inv", "bus": "far", "rating_va": 1e5, "p_w": 7e4, "q_var": -2e4}
    assert_matches_runpp(net, oracle=oracle, inverters=[unit | extras | {"control": control}])


def test_a_name_gives_the_network_that_pandapower_makes():
    source = {"name": "create_cigre_network_mv", "with_der": "all"}
    assert_matches_runpp(pn.create_cigre_network_mv(with_der="all"), source=source)


def test_a_name_always_means_the_same_network():
    assert make_network_json("create_kerber_dorfnetz") == make_network_json(
        "create_kerber_dorfnetz"
    )
