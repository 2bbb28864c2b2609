"""Probes: they find a faulted inverter, clear a framed one, and show in no sensor."""

import numpy as np

import gridtwin
from gridtwin import observe
from gridtwin.diagnosis.online.probe_answer import Sent, answer
from gridtwin.diagnosis.online.probe_plan import STEP_S, STEPS, drawn_signs
from gridtwin.twin.core.signals import RECEIVED

FAULT = {"type": "open_switch", "at_s": 0.1, "inverter": "inv3", "switches": ["b-"]}
EQUAL = {f"inverters.inv{k}.rating_va": 100e3 for k in range(1, 5)}
PROBING = {"duration_s": 2.1, "observers": [{"model": "fomads", "probe": True}]}


def accuser(x):
    return np.tile([0.0, 1.0], (len(x), 1))


def test_a_probe_finds_one_of_four_equal_inverters_within_its_bounds():
    link = {"events": [FAULT], "commands": {"delay_s": 0.01}}
    run = gridtwin.simulate("four_inverters", 3, EQUAL | PROBING | link)
    *_, listened, probed = observe(run)
    assert (listened.fault, probed.fault) == ("inv1|inv2|inv3|inv4 b-", "inv3 b-")
    assert probed.t_s < 2.1 and not probed.under_attack
    for unit in run.scenario.inverters:
        sent = [x for x in run.events if x.type == "setpoint" and x.inverter == unit.name]
        sizes_va = [np.hypot(x.p_w - unit.p_w, x.q_var) for x in sent]
        assert 3000 < max(sizes_va) < 4501 and sizes_va[-1] == 0
        assert max(x.current_limit_pu for x in sent) == sent[-1].current_limit_pu == 1.2


def test_a_probe_is_off_by_default_and_learns_nothing_over_a_dead_link():
    listening = EQUAL | {"duration_s": 2.1, "events": [FAULT], "observers": ["fomads"]}
    assert len(gridtwin.simulate("four_inverters", 3, listening).events) == 1
    dead = listening | PROBING | {"commands": {"loss_pu": 1}}
    assert len(observe(gridtwin.simulate("four_inverters", 3, dead))[-1].places) == 4


def test_a_sound_inverter_is_cleared_by_a_probe_that_moves_it_but_not_the_sensor():
    """The ratings differ, so opposite signs alone would not cancel."""
    sensors = [{"name": f"inv{k}", "inverter": f"inv{k}"} for k in range(1, 5)]
    twin = gridtwin.Twin({"extends": "four_inverters", "sensors": sensors}, 1)
    takes = {"classes": ["healthy", "inv2 a+"], "channels": ["pcc.ia_a"], "window": 40}
    live = gridtwin.TwinObserver(twin, gridtwin.Observer(accuser, probe=True, **takes))
    while twin.time_s < 6 and not any(x.state == "unknown" for x in live.changes):
        twin.advance(0.02)
        live.update()
    named, *_, cleared = live.changes
    assert (named.fault, named.under_attack) == ("inv2 a+", False)
    assert (cleared.state, cleared.under_attack) == ("unknown", True)
    run = twin.recording()

    def moved_va(sensor):
        power = run.read(f"{sensor}.p_w", True) + 1j * run.read(f"{sensor}.q_var", True)
        return np.abs(power - power[0])

    for unit in run.scenario.inverters:
        assert 0.02 < moved_va(unit.name).max() / unit.rating_va < 0.05
        assert twin.set_point(f"{unit.name}.p_w") == unit.p_w
    assert moved_va("pcc").mean() < 0.05 * moved_va("inv1").mean()


def test_a_real_fault_does_not_answer_to_signs_that_were_not_sent():
    run = gridtwin.simulate("four_inverters", 3, EQUAL | PROBING | {"events": [FAULT]})
    stream = [(run.times("pcc"), run.samples[0][RECEIVED])]
    times_s = run.events[1].at_s + STEP_S * np.arange(STEPS + 1)
    guesses = drawn_signs(np.random.default_rng(1), 40, 4)
    found = [answer(Sent("abcd", x, times_s, np.full(4, 4500)), stream, 50) for x in guesses]
    assert sum(bool(x.place) for x in found) <= 2
    assert 0.3 < np.mean([x.chance for x in found]) < 0.7
