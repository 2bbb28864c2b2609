"""The campus testbed: its random faults, and its use for datasets and control."""

import numpy as np
from campus_checks import WATCHED, failures

import gridtwin
from gridtwin.datasets.generation import plan, simulate_dataset
from gridtwin.envs import TaskEnv


def test_it_starts_settled_but_for_its_distortion():
    for run in gridtwin.simulate_many("campus", 8, overrides={"duration_s": 1}):
        assert not run.events
        for sensor in "diesel", "bess", "solar":
            p_w = run.read(f"{sensor}.p_w", truth=True)[1:].reshape(50, -1).mean(axis=1)
            assert np.ptp(p_w) < 10e3


def test_it_survives_random_faults_islanding_and_motor_starts():
    assert [failures(run) for run in gridtwin.simulate_many(WATCHED, 16)] == [[]] * 16


def test_an_island_is_lost_without_its_backup_relay():
    fault = {"type": "short_circuit", "at_s": 0.1, "bus": "tee", "r_ohm": 8}
    case = WATCHED | {"start_open": [{"switch": "pcc"}], "events": [fault | {"for_s": 10}]}
    assert not failures(gridtwin.simulate(case))
    slow = {"relays.backup.stages.0.for_s": 10}
    assert "voltage" in failures(gridtwin.simulate(case, overrides=slow))


def test_the_general_recipe_has_a_class_for_each_fault():
    data = simulate_dataset(plan("campus_faults", cases=1), True)
    assert {"healthy", "tee ag", "halls abc", "solar a+"} <= set(data.labels)
    assert np.isfinite(data.x).all()


def test_the_control_rule_brings_the_exchange_to_its_target():
    env = TaskEnv("Control-v0", scenario="campus", interval_s=0.02, target_w=0)
    env.reset(seed=1)
    costs = [-env.step(env.scripted_action("rule"))[4]["reward_p"] for _ in range(150)]
    assert costs[-1] < 0.03 * costs[0]
