"""What a network saves for runpp holds here too, or is refused by name."""

import numpy as np
import pandapower as pp
import pandapower.networks as pn
import pytest
from helpers import empty_network, errors_against_runpp, mismatch

import gridtwin
from gridtwin.twin.network.export import as_pandapower
from gridtwin.twin.network.reading import read_network


def plant(**options):
    """A network on which every option changes the answer."""
    net = empty_network()
    pp.create_buses(net, 6, [110, 20, 20, 20, 20, 10])
    pp.create_ext_grid(net, 0, 1.02, 12)
    pp.create_transformer_from_parameters(net, 0, 1, 25, 110, 20, 0.4, 12, 90, 3, 150)
    pp.create_transformer3w_from_parameters(
        net, 0, 4, 5, 110, 20, 10, 40, 20, 20, 10, 10, 12, 0.3, 0.3, 0.3, 80, 2, 150, 150
    )
    for start, end in [(1, 2), (1, 3)]:
        pp.create_line_from_parameters(net, start, end, 8, 0.3, 0.3, 250, 0.4)
    net.line["temperature_degree_celsius"] = [70.0, -10.0]
    pp.create_switch(net, 3, 1, "l", closed=False)
    pp.create_switch(net, 2, 3, "b", z_ohm=0.8)
    pp.create_load(net, 3, 5, 2, const_z_p_percent=60, const_i_q_percent=50)
    pp.create_loads(net, [3, 5], [1, 6], 1)
    pp.create_sgen(net, 3, 2, 1, max_p_mw=1.2, max_q_mvar=0.3, scaling=0.9)
    pp.create_gen(net, 2, 2, 1.02, sn_mva=9, min_p_mw=3, max_q_mvar=0.5, slack_weight=0.7)
    pp.create_gen(net, 4, 1, 0.99, sn_mva=9, min_q_mvar=-0.4, slack_weight=0.2)
    pp.set_user_pf_options(net, **options)
    return net


def voltages(net):
    pp.runpp(net, numba=False)
    return (net.res_bus.vm_pu * np.exp(1j * np.radians(net.res_bus.va_degree))).to_numpy()


OPTIONS = [
    {"calculate_voltage_angles": False},
    {"consider_line_temperature": True},
    {"distributed_slack": True},
    {"distributed_slack": True, "enforce_q_lims": True},
    {"enforce_p_lims": True},
    {"enforce_q_lims": True},
    {"enforce_q_lims": True, "delta_q": 0.1},
    {"neglect_open_switch_branches": True},
    {"switch_rx_ratio": 0.3},
    {"trafo_model": "pi"},
    {"trafo3w_losses": "lv"},
    {"trafo3w_losses": "star"},
    {"voltage_depend_loads": False},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_saved_option_holds(options, tmp_path):
    net = plant(**options)
    pp.to_json(net, path := str(tmp_path / "net.json"))
    assert np.abs(voltages(net) - voltages(plant())).max() > 1e-5
    size, angle = errors_against_runpp(net, path, duration_s=0.2)
    assert size < 1e-6
    assert angle < 2e-4
    exported = as_pandapower(read_network(net, tmp_path))
    assert voltages(exported) == pytest.approx(voltages(net), abs=1e-9)


@pytest.mark.parametrize("name", ["case39", "case118"])
@pytest.mark.parametrize("is_distributed", [False, True])
def test_many_generators_reach_their_limits(name, is_distributed):
    net = getattr(pn, name)()
    net.gen["max_q_mvar"] *= 0.8
    net.gen["slack_weight"] = net.gen.p_mw / 500
    pp.set_user_pf_options(net, enforce_q_lims=True, distributed_slack=is_distributed)
    assert errors_against_runpp(net, duration_s=0.1)[0] < 1e-6
    assert np.isclose(net.res_gen.q_mvar, net.gen.max_q_mvar).any()


def test_a_second_grid_shares_a_distributed_slack():
    net = plant(distributed_slack=True)
    pp.create_ext_grid(net, 5, 1.0, -137, slack_weight=2)
    size, angle = errors_against_runpp(net, duration_s=0.1)
    assert size < 1e-6
    assert angle < 2e-4


def test_generators_on_one_bus_each_keep_their_own_limit():
    net = plant(enforce_q_lims=True)
    pp.create_gen(net, 2, 1, 1.02, sn_mva=2, max_q_mvar=30)
    sensors = [{"name": f"g{k}", "gen": k} for k in (0, 2)]
    events = [{"type": "breaker", "gen": 2, "at_s": 0.1}]
    scenario = {"network": net, "duration_s": 0.1, "sensors": sensors, "events": events}
    recording = gridtwin.simulate(scenario)
    first, second = (recording.read(f"g{k}.q_var")[100] / 1e6 for k in (0, 2))
    pp.runpp(net, numba=False)
    assert first == pytest.approx(0.5, rel=1e-3)
    assert first + second == pytest.approx(net.res_gen.q_mvar[[0, 2]].sum(), rel=1e-3)


def test_runs_side_by_side_reach_their_limits_apart():
    net = plant(enforce_q_lims=True)
    net.gen.loc[0, "max_q_mvar"] = 3
    scenario = {
        "network": net,
        "duration_s": 0.05,
        "loads": [{"scale": {"uniform": [0.2, 1.5]}}],
        "sensors": [{"name": "g", "gen": 0}],
    }
    together = gridtwin.simulate_many(scenario, 8)
    is_limited = [run.read("g.q_var")[0] == pytest.approx(3e6, rel=1e-3) for run in together]
    assert 0 < sum(is_limited) < 8
    for seed, run in enumerate(together):
        assert mismatch(run, gridtwin.simulate(scenario, seed=seed)) < 1e-6


@pytest.mark.parametrize(
    "options", [{"tdpf": True}, {"ac": False}, {"trafo_model": "gamma"}, {"enforce_q_lims": 2}]
)
def test_an_option_that_cannot_hold_is_refused_by_name(options):
    with pytest.raises(gridtwin.InputError, match=f"user_pf_options has {next(iter(options))}="):
        gridtwin.simulate({"network": plant(**options)})
