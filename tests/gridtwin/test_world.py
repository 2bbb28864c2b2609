"""The shifts that recipes draw, measured on the runs that they give."""

import numpy as np
import pytest

from gridtwin import InputError, simulate
from gridtwin.datasets import plan
from gridtwin.datasets.generation import drawn_cases, recipe_for, run_cases
from gridtwin.datasets.world.own_equipment import switchable
from gridtwin.datasets.world.settings import World
from gridtwin.diagnosis import Spec


def healthy_runs(**sizes):
    recipe = recipe_for(
        plan("four_inverters", settings={"world": World.only(**sizes).model_dump()})
    )
    return [run for run, _, _ in run_cases(recipe, drawn_cases(recipe, 0, range(4), True))]


@pytest.mark.parametrize(
    ("sizes", "signal", "expected"),
    [
        ({"unbalance_pu": 0.02}, "v_unbalance_pu", 0.02),
        ({"thd_pu": 0.05}, "va_thd_pu", 0.05),
        ({"frequency_hz": 0.5}, "f_hz", 0.5),
    ],
)
def test_a_grids_shift_reaches_the_sensor(sizes, signal, expected):
    for run in healthy_runs(**sizes):
        found = np.mean(run.read(f"pcc.{signal}", truth=True)[-40:]) - 50 * (signal == "f_hz")
        assert abs(found) == pytest.approx(expected, rel=0.3)


def test_charging_inverters_and_a_single_phase_load_show_in_the_power():
    assert all(x.p_w < 0 for run in healthy_runs(charging_pu=0.8) for x in run.scenario.inverters)
    ripples = [
        max(part.std() for part in run.read("pcc.p_w", truth=True)[40:440].reshape(10, -1))
        for run in healthy_runs(single_phase_pu=0.05)
    ]
    assert min(ripples) > 0.6 * 18e3 / np.sqrt(2)


def test_a_gain_error_is_in_what_is_received_and_not_in_the_truth():
    for run in healthy_runs(gain_pu=0.03):
        received, true = (run.read("pcc.ib_a", truth) for truth in (False, True))
        assert abs(received @ true / (true @ true) - 1) == pytest.approx(0.03, abs=0.005)


def test_a_plants_own_motors_are_switched_and_the_transformers_that_feed_only_loads():
    run = simulate("campus", overrides={"duration_s": 0.01})
    network = run.network
    buses = [network.find("bus", unit.bus).element.key for unit in run.scenario.inverters]
    names = {network[element].get("name") for element in switchable(network, buses)}
    assert names == {"chiller", "pump", "wells", "works"}


def test_a_recipes_world_is_on_by_default_and_each_range_is_a_setting():
    assert plan("four_inverters").world == {}
    assert plan("four_inverters", settings={"world": False}).world is None
    assert plan("four_inverters", settings={"world.thd_pu": 0.1}).world == {"thd_pu": 0.1}
    assert plan("hess_step").settings == {"other_faults": True, "cycles": 5}
    with pytest.raises(InputError, match="thd: unknown key"):
        plan("four_inverters", settings={"world.thd": 0.1})


@pytest.mark.parametrize("f_hz", [49.4, 50.3, 58.9])
def test_a_long_window_stays_in_phase_off_the_nominal_frequency(f_hz):
    nominal = round(f_hz, -1)
    spec = Spec(
        classes=["x"], channels=["p_w"], rate_hz=2000, window=400, f_hz=nominal, align="va_v"
    )
    angles = np.linspace(0, 6, 9)[:, None] + 2 * np.pi * f_hz / 2000 * np.arange(spec.history)
    windows, _ = spec.newest_windows(angles[:, None], np.sin(angles))
    step = 2 * np.pi * nominal / 2000
    assert np.abs(np.angle(np.exp(1j * (windows[:, 0] - step * np.arange(400))))).max() < step
