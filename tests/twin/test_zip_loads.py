"""Loads whose power follows the ZIP polynomial as their voltage moves."""

import pytest
from helpers import two_buses

import gridtwin

POWER_VA = 40e3 + 20e3j


def power_after_sag(net, loads=()):
    sag = {"type": "grid_sag", "at_s": 0.1, "v_pu": 0.9}
    scenario = {"network": net, "loads": list(loads), "events": [sag], "duration_s": 0.6}
    recording = gridtwin.simulate(scenario | {"sensors": [{"name": "s", "load": 0}]})
    v, p, q = (recording.read(f"s.{channel}")[[0, -1]] for channel in ("v_v", "p_w", "q_var"))
    return v / 400, p, q


def test_a_load_with_shares_in_its_table_follows_them_for_p_and_for_q():
    net = two_buses(load_va=POWER_VA)
    shares = {"const_z_p_percent": 20, "const_i_p_percent": 50, "const_z_q_percent": 90}
    net.load[list(shares)] = list(map(float, shares.values()))
    v, p, q = power_after_sag(net)
    assert p == pytest.approx(POWER_VA.real * (0.3 + 0.5 * v + 0.2 * v**2), rel=1e-4)
    assert q == pytest.approx(POWER_VA.imag * (0.1 + 0.9 * v**2), rel=1e-4)
    v, p, _ = power_after_sag(net, [{"zip": False}])
    assert p[1] / p[0] == pytest.approx((v[1] / v[0]) ** 2, rel=1e-4)


def test_a_scenario_gives_shares_to_a_load_that_has_none():
    loads = [{"load": 0, "zip": {"impedance_pu": 0.4, "current_pu": 0.1}}]
    v, p, _ = power_after_sag(two_buses(load_va=POWER_VA), loads)
    level = v[1] / v[0]
    assert p[1] == pytest.approx(POWER_VA.real * (0.5 + 0.1 * level + 0.4 * level**2), rel=1e-4)


def test_shares_above_one_are_refused():
    with pytest.raises(gridtwin.InputError, match=r"loads\[0\].zip.*more than 1"):
        power_after_sag(
            two_buses(load_va=POWER_VA), [{"zip": {"impedance_pu": 0.7, "current_pu": 0.4}}]
        )
