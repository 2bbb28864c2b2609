"""Grid-forming units off their nominal point: damping, limits, black starts and a weak DC side."""

import itertools

import numpy as np
import pytest
from helpers import RATING_VA, phases, two_buses, with_inverter

import gridtwin

FORMING = ["vsg", "droop"]


def swing_damping(scr, **unit):
    """Return the damping ratio of the power's slowest swing after a phase jump; 1 if it has none.

    Its modes are found by the matrix pencil method.
    """
    jump = {"type": "phase_jump", "at_s": 0.01, "angle_deg": 0.2}
    scenario = with_inverter(two_buses(scr), [jump], 3.06, p_w=50e3, **unit)
    power = gridtwin.simulate(scenario).read("out.p_w")[600::100] - 50e3
    rows = np.lib.stride_tricks.sliding_window_view(power, 100)
    _, sizes, right = np.linalg.svd(rows, full_matrices=False)
    basis = right[: (sizes > 1e-3 * sizes[0]).sum()].T
    poles = np.log(np.linalg.eigvals(np.linalg.pinv(basis[:-1]) @ basis[1:]) + 0j) / 0.01
    swings = poles[(poles.imag > 1) & (poles.imag < 60)]
    return min(-swings.real / np.abs(swings), default=1.0)


def follows_the_grid(control, scr, to_hz, p_w, **unit):
    """Return the rotor's slip in turns, and the power's span and mean, over the last 2 s of 8."""
    ramp = {"type": "frequency_ramp", "at_s": 0.1, "for_s": abs(to_hz - 50)}
    ramp["rate_hz_per_s"] = np.sign(to_hz - 50)
    twin = gridtwin.Twin(with_inverter(two_buses(scr), [ramp], control=control, p_w=p_w, **unit))
    twin.advance(6)
    turns = 0.0
    for _ in range(200):
        twin.advance(0.01)
        turns += 0.01 * (twin.rotor_hz("inv") - to_hz)
    power = twin.recording().read("out.p_w")[-20_000:] / RATING_VA
    return turns, np.ptp(power), power.mean()


@pytest.mark.parametrize("inertia_s", [0.5, 2, 4, 10])
@pytest.mark.parametrize("droop_pu", [0.01, 0.025, 0.05])
def test_the_power_swing_is_damped_whatever_the_inertia_and_droop(inertia_s, droop_pu):
    for scr in (1.5, 5, 50):
        ratio = swing_damping(scr, inertia_s=inertia_s, droop_pu=droop_pu)
        # A stiff droop on a light rotor damps more than that by itself.
        by_droop = 1 / droop_pu / (2 * np.sqrt(2 * inertia_s * 100 * np.pi / (0.3 + 1 / scr)))
        assert 0.1 < ratio < 0.8 or (ratio > 0.8 and by_droop > 0.7)


@pytest.mark.parametrize("asked", [0.2, 0.4, 0.6])
def test_damping_is_what_its_setting_asks_on_a_stiff_grid(asked):
    ratio = swing_damping(50, inertia_s=8, droop_pu=0.05, damping_ratio=asked)
    assert ratio == pytest.approx(asked, abs=0.08)


@pytest.mark.parametrize("control", FORMING)
@pytest.mark.parametrize("to_hz", [47.5, 49, 52])
def test_a_unit_stays_in_step_at_its_limit(control, to_hz):
    for scr, p_w in itertools.product([1.5, 3, 50], [-50e3, 50e3]):
        turns, span, mean = follows_the_grid(control, scr, to_hz, p_w)
        assert abs(turns) < 0.01
        assert span < 0.01
        assert 0.7 < mean * np.sign(50 - to_hz) < 1.25


@pytest.mark.parametrize("soc_pu, p_pu", [(0.6, 0.7), (0.1, 0.0)])
def test_the_droop_asks_no_more_than_the_battery_can_give(soc_pu, p_pu):
    pack = {"type": "battery", "name": "pack", "rating_w": 70e3, "capacity_wh": 200e3}
    dc = {"devices": [pack | {"soc_pu": soc_pu}]}
    turns, span, mean = follows_the_grid("vsg", 20, 49, 0, dc=dc)
    assert abs(turns) < 0.01
    assert span < 0.01
    assert mean == pytest.approx(p_pu, abs=0.03)


@pytest.mark.parametrize("control", FORMING)
@pytest.mark.parametrize("load_va", [0j, 5e3 + 0j, 80e3 + 30e3j])
@pytest.mark.parametrize("extras", [{}, {"filter": "l"}, {"transformer": True}])
def test_a_black_start_has_no_overvoltage(control, load_va, extras):
    trip = {"type": "trip", "inverter": "inv", "at_s": 0.013, "until_s": 0.3}
    net = two_buses(load_va=load_va, has_grid=False)
    run = gridtwin.simulate(with_inverter(net, [trip], 1.5, control=control, **extras))
    v = run.read("out.v_v")
    assert v[3000:].max() < 440  # the filter keeps its charge, and gives it to the bus at first
    assert v[3100:].max() < 1.05 * v[0]
    assert v[-1] == pytest.approx(v[0], abs=0.5)
    assert np.abs(phases(run, "bridge", "i")[:, 3000:]).max() < 1.1 * 204


@pytest.mark.parametrize("control", FORMING)
def test_a_tripped_unit_rejoins_a_live_grid(control):
    trip = {"type": "trip", "inverter": "inv", "at_s": 0.1, "until_s": 0.63}
    run = gridtwin.simulate(with_inverter(two_buses(10), [trip], 4, control=control, p_w=60e3))
    assert run.read("out.p_w")[-5000:] == pytest.approx(60e3, abs=500)


@pytest.mark.parametrize("dc_v", [700, 800, 1200])
@pytest.mark.parametrize("constant_power", [False, True])
def test_a_dc_bus_recovers_from_an_overload(dc_v, constant_power):
    pack = {"type": "battery", "name": "pack", "rating_w": 100e3, "capacity_wh": 200e3}
    step = {"type": "load_step", "at_s": 0.1, "for_s": 0.6, "load": 0, "scale": 1.3}
    net = two_buses(load_va=93e3 + 0j, has_grid=False)
    scenario = with_inverter(net, [step], 4, dc_v=dc_v, dc={"devices": [pack]})
    scenario["sensors"].append({"name": "dc", "inverter": "inv", "side": "dc"})
    run = gridtwin.simulate(scenario | {"loads": [{"load": 0, "constant_power": constant_power}]})
    assert run.read("dc.vdc_v").min() < 0.96 * dc_v
    assert run.read("dc.vdc_v")[-1] == pytest.approx(dc_v, rel=0.01)
    assert run.read("out.f_hz")[-1] == pytest.approx(run.read("out.f_hz")[0], abs=0.01)
    assert run.read("out.v_v")[-1] == pytest.approx(400, abs=1)
