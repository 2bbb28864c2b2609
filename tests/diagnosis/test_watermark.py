"""The watermark's check, against streams that no passive check can fault."""

from dataclasses import replace

import numpy as np
import pytest

import gridtwin
from gridtwin import Observer, observe

MARKED = {"duration_s": 1.1, "watermark": {"size_pu": 0.01}}
TAKES = {"classes": ["healthy", "fault"], "channels": ["p_w"], "window": 40}
CONTENT = Observer(lambda x: np.tile([1.0, 0.0], (len(x), 1)), sensor="pcc", **TAKES)


def flagged_s(run):
    return next((x.t_s for x in observe(run, CONTENT) if x.under_attack), np.inf)


@pytest.mark.parametrize("noise_pu", [0.01, 0.05, 0.5])
def test_a_replay_is_flagged_under_any_noise(noise_pu):
    replay = {"type": "forgery", "sensor": "pcc", "at_s": 0.6, "replay_s": 0.5}
    attacked = MARKED | {"attacks": [replay | {"noise_pu": noise_pu}]}
    assert 0.6 < flagged_s(gridtwin.simulate("four_inverters", 2, attacked)) <= 1.1


@pytest.mark.parametrize("plant", ["four_inverters", "three_ders"])
@pytest.mark.parametrize("copied", [{"size_pu": 0}, {"key": 7}])
def test_a_perfect_copy_of_the_plant_is_flagged_and_the_plant_is_not(plant, copied):
    run = gridtwin.simulate(plant, 2, MARKED)
    copy = gridtwin.simulate(plant, 2, MARKED | {"watermark": copied})
    assert flagged_s(run) == flagged_s(copy) == np.inf
    assert flagged_s(replace(run, samples=copy.samples)) < 0.5


def test_load_steps_a_short_circuit_and_islanding_raise_no_flag():
    events = [
        {"type": "load_step", "at_s": 0.3, "scale": 1.3},
        {"type": "short_circuit", "at_s": 0.8, "for_s": 0.08, "bus": "site2", "r_ohm": 0.5},
        {"type": "breaker", "at_s": 1.6, "switch": "pcc", "state": "open"},
    ]
    run = gridtwin.simulate("three_ders", 1, MARKED | {"duration_s": 3, "events": events})
    assert flagged_s(run) == np.inf


def test_a_forked_observer_follows_its_own_twin():
    twin = gridtwin.Twin("four_inverters", 2, MARKED)
    live = gridtwin.TwinObserver(twin, CONTENT)
    twin.advance(0.6)
    live.update()
    other = live.fork(fork := twin.fork())
    fork.apply({"type": "forgery", "sensor": "pcc", "replay_s": 0.5, "noise_pu": 0.01})
    for one in (twin, fork):
        one.advance(0.5)
    assert other.verdicts[0].under_attack and not live.verdicts[0].under_attack
