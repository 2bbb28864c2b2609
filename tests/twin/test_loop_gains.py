"""The gains of the PLL and the current loop, and the weak-grid oscillations that they can cause."""

import math

import numpy as np
import pytest
from helpers import RATING_VA, two_buses, with_inverter
from lane_checks import lane_mismatch

import gridtwin


def nudged(scr, **gains):
    jump = {"type": "phase_jump", "at_s": 0.05, "angle_deg": 1}
    return with_inverter(two_buses(scr), [jump], 0.6, control="grid_following", p_w=80e3, **gains)


def q_pu(scr, **gains):
    return gridtwin.simulate(nudged(scr, **gains)).read("out.q_var") / RATING_VA


@pytest.mark.parametrize("kp, ki", [(30, 4e4), (40, 1e4)])
def test_on_a_stiff_grid_the_pll_rings_as_its_second_order_equation_says(kp, ki):
    q = q_pu(1000, pll_kp_per_s=kp, pll_ki_per_s2=ki)[2000:]
    crossings = np.flatnonzero(np.diff(np.sign(q)))[:5]
    half_period_s = np.diff(crossings).mean() / 10e3
    assert math.pi / half_period_s == pytest.approx(math.sqrt(ki - kp * kp / 4), rel=0.03)


@pytest.mark.parametrize(
    "gains", [{"pll_kp_per_s": 420, "pll_ki_per_s2": 9e4}, {"current_bandwidth_per_s": 500}]
)
def test_a_fast_pll_or_a_slow_current_loop_oscillates_only_on_a_weak_grid(gains):
    assert np.ptp(q_pu(2, **gains)[-1000:]) > 0.3
    assert np.ptp(q_pu(20, **gains)[-1000:]) < 1e-4
    assert np.ptp(q_pu(2)[-1000:]) < 1e-4


def test_lanes_may_differ_in_their_gains():
    gains = {"pll_kp_per_s": {"uniform": [50, 200]}, "current_corner_per_s": {"uniform": [0, 300]}}
    assert lane_mismatch(nudged(5, **gains), n=8) < 1e-6


def test_a_current_loop_too_fast_for_the_step_is_refused():
    with pytest.raises(gridtwin.InputError, match="too long for inv"):
        q_pu(20, current_bandwidth_per_s=1e5)
