"""With no event, every bus agrees with pandapower's power flow, first cycle and last."""

import copy
import json

import pandapower as pp
import pandapower.networks as pn
import pandas as pd
import pytest
from helpers import empty_network, errors_against_runpp, two_buses
from hypothesis import given
from hypothesis import strategies as st
from steady_state_checks import NETWORKS, runpp_3ph_error

import gridtwin
from gridtwin.twin.network.named import make_network_json, named_network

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
@pytest.mark.parametrize("vk_lv", [10.4, 24.0])
def test_three_winding_transformers(side, at_star, vk_lv):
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
    assert_matches_runpp(net)


def three_windings(vk_lv=10.4, i0_percent=0.9, **columns):
    net = empty_network()
    pp.create_buses(net, 3, [110, 20, 10])
    pp.create_ext_grid(net, 0)
    pp.create_loads(net, [1, 2], [15, 8], [4, -2])
    pp.create_transformer3w_from_parameters(
        net, 0, 1, 2, 110, 21, 10.5, 63, 38, 38, 10.4, 10.4, vk_lv, 0.28, 0.32, 0.35, 35, i0_percent
    )
    net.trafo3w = net.trafo3w.assign(**columns)
    return net


def two_windings(**columns):
    net = empty_network()
    pp.create_buses(net, 2, [20, 0.4])
    pp.create_ext_grid(net, 0)
    pp.create_load(net, 1, 0.3, 0.1)
    pp.create_transformer_from_parameters(net, 0, 1, 0.63, 20, 0.4, 2, 6, 1.2, 3, 150)
    net.trafo = net.trafo.assign(**columns)
    return net


@pytest.mark.parametrize("side", ["hv", "mv", "lv", "star"])
@pytest.mark.parametrize(("vk_lv", "i0_percent"), [(10.4, 0.9), (35, 0.9), (35, 0)])
def test_core_losses_lie_where_runpp_puts_them(side, vk_lv, i0_percent):
    assert_matches_runpp(three_windings(vk_lv, i0_percent, loss_side=side))
    net = three_windings(vk_lv, i0_percent)
    pp.set_user_pf_options(net, trafo3w_losses=side)
    assert_matches_runpp(net, duration_s=3)


@pytest.mark.parametrize("dead", range(3))
def test_two_windings_work_on_without_the_third(dead):
    net = three_windings()
    net.bus.loc[dead, "in_service"] = False
    if dead == 0:
        pp.create_ext_grid(net, 1)
    assert_matches_runpp(net)


@pytest.mark.parametrize(("r_share", "x_share"), [(0.2, 0.2), (0.1, 0.9), (0.9, 0.1), (0, 1)])
def test_leakage_is_shared_between_the_windings(r_share, x_share):
    shares = {"leakage_resistance_ratio_hv": r_share, "leakage_reactance_ratio_hv": x_share}
    assert_matches_runpp(two_windings(**{k: float(x) for k, x in shares.items()}), duration_s=3)


def tap(changer="tap", **more):
    values = {"side": "hv", "pos": 2.0, "neutral": 0.0, "step_percent": 2.5} | more
    return {f"{changer}_{key}": value for key, value in values.items()}


@pytest.mark.parametrize(
    ("build", "columns", "is_ignored"),
    [
        (two_windings, tap(), True),
        (two_windings, tap(changer_type="Tabular"), True),
        (two_windings, tap("tap2", step_degree=0.0), True),
        (two_windings, tap("tap2", step_degree=0.0, changer_type="Ratio"), False),
        (three_windings, tap(), True),
        (three_windings, tap(changer_type="Ratio", at_star_point=True), True),
    ],
)
def test_a_tap_that_runpp_ignores_is_ignored_with_a_note(build, columns, is_ignored):
    net = build(**columns)
    notes = gridtwin.simulate({"network": net, "duration_s": 0.01}).notes
    assert any("_pos is ignored" in note for note in notes) == is_ignored
    assert_matches_runpp(net, duration_s=0.1)


@pytest.mark.parametrize("side", ["hv", "lv"])
def test_taps_and_shunts_follow_their_tables(side):
    tables = {"tap_dependency_table": True, "id_characteristic_table": 4}
    net = two_windings(**tap(side=side, changer_type="Tabular"), **tables)
    steps = {"id_characteristic": 4, "step": [1, 2]}
    net["trafo_characteristic_table"] = pd.DataFrame(
        steps | {"voltage_ratio": [1.01, 1.03], "angle_deg": [1.0, 2.0]}
    ).assign(vk_percent=[6.2, 6.6], vkr_percent=[2.1, 2.3])
    net["shunt_characteristic_table"] = pd.DataFrame(steps).assign(q_mvar=[-0.02, -0.07], p_mw=1e-3)
    pp.create_shunt(net, 1, -0.01, step=2, max_step=2, step_dependency_table=True)
    net.shunt["id_characteristic_table"] = 4
    assert_matches_runpp(net, duration_s=0.1)


@pytest.mark.parametrize("outage", ["line", "switch"])
def test_a_part_that_an_outage_cut_off_is_dead(outage):
    net = two_buses(load_va=30e3 + 10e3j)
    pp.create_load(net, 0, 0.02)
    pp.create_sgen(net, 1, 0.01)
    pp.create_xward(net, 1, 0.01, 0, 0, 0, 0.1, 0.5, 1)
    if outage == "line":
        net.line["in_service"] = False
    else:
        pp.create_switch(net, 0, 0, "l", closed=False)
    assert any("a dead bus" in note for note in gridtwin.simulate({"network": net}).notes)
    assert_matches_runpp(net)


@pytest.mark.parametrize(
    "create", [lambda net: pp.create_gen(net, 2, 0.04), lambda net: pp.create_ext_grid(net, 2)]
)
def test_sources_that_a_breaker_joins_hold_their_voltage_together(create):
    net = two_buses(load_va=60e3 + 30e3j)
    pp.create_switch(net, 0, pp.create_bus(net, 0.4), "b")
    create(net)
    opening = {"type": "breaker", "switch": 0, "at_s": 0.2}
    assert_matches_runpp(net, duration_s=0.2, events=[opening])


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


def test_a_truncated_cache_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    call = '{"name": "simple_four_bus_system"}'
    whole = named_network(call, json.loads)
    (path,) = tmp_path.rglob("*.json")
    path.write_bytes(path.read_bytes()[:999])
    assert named_network(call, json.loads) == whole == json.loads(path.read_bytes())


def test_a_feeder_of_absurd_length_is_refused():
    with pytest.raises(gridtwin.InputError, match="at most 1,000 lines"):
        gridtwin.simulate({"network": {"name": "kb_extrem_landnetz_kabel", "n_branch_1": 10**8}})


def test_a_divergence_names_negative_resistances():
    net = two_buses(load_va=1e4 + 0j)
    pp.create_line_from_parameters(net, 0, 1, 0.01, -0.3, 0.08, 0, 0.4)
    with pytest.raises(gridtwin.DivergenceError, match=r"negative resistance .* in line 1$"):
        gridtwin.simulate({"network": net})
