"""An observer's attack flag, and its mending of forged samples."""

import numpy as np
import pytest
from known_observers import CURRENTS, TAKES, Spy, offset, run, story

from gridtwin.diagnosis import Spec
from gridtwin.diagnosis.online.observer import Observer
from gridtwin.diagnosis.online.observing import observe


@pytest.mark.parametrize("noise_pu", [0.002, 0])
@pytest.mark.parametrize(
    "attack",
    [
        {"type": "noise", "std_pu": 0.02},
        {"type": "noise", "std_pu": 0.05, "channels": ["f_hz"]},
        {"type": "bias", "value_pu": 0.01, "channels": ["q_var"]},
        {"type": "scaling", "factor": 0.9, "channels": CURRENTS},
        {"type": "replacement"},
        {"type": "replacement", "value": 0},
        {"type": "replay", "delay_s": 0.047},
        {"type": "replay", "delay_s": 0.05},
    ],
    ids=str,
)
def test_an_attack_is_flagged_soon_and_cleared_after(attack, noise_pu):
    recording = run((), [attack | {"at_s": 0.2, "until_s": 0.3}], noise_pu=noise_pu)
    verdicts = observe(recording, Observer(Spy(), channels=["v_v"], window=40))
    assert 0.2 <= next(x.t_s for x in verdicts if x.under_attack) <= 0.23
    assert (verdicts[-1].state, verdicts[-1].under_attack) == ("healthy", False)


def test_a_forged_cycle_of_the_reference_does_not_turn_the_windows():
    spy, forgery = Spy(), {"type": "scaling", "factor": -1, "channels": ["va_v"]}
    takes = {"channels": ["vb_v"], "window": 400, "align": "va_v", "rate_hz": 2000}
    spy.spec = Spec(classes=spy.classes, full_scale={"va_v": 326.6}, **takes)
    observe(run((), [forgery | {"at_s": 0.2, "for_s": 0.02}]), spy)
    assert len(spy.windows) in (29, 30)
    assert all(-320 < window[0, 0] < -240 for window in spy.windows)  # at -120 degrees


def test_short_freezes_between_windows_do_not_hide_a_fault():
    observer = Observer(offset, **TAKES, interval_s=0.005, confirm=4)
    hold = {"type": "replacement", "channels": ["ic_a"], "for_s": 0.0055}
    verdicts = observe(run(attacks=[hold | {"at_s": k / 50} for k in range(9, 30)]), observer)
    assert story(verdicts)[-1][1:] == ("inv2 a+", True)


def seen_power(attacks, **settings):
    """Return the last ten cycles of P as a model sees them, less the honest ones."""
    spies = Spy(), Spy()
    for spy, own in zip(spies, (attacks, ()), strict=True):
        observe(run(attacks=own), Observer(spy, channels=["p_w"], window=400, **settings))
    return spies[0].windows[-1][0] - spies[1].windows[-1][0]


@pytest.mark.parametrize(
    "attack",
    [
        {"type": "bias", "value_pu": 0.05, "channels": ["p_w"]},
        {"type": "noise", "std_pu": 0.05},
        {"type": "replacement"},
        {"type": "replacement", "value": 0},
        {"type": "replay", "delay_s": 0.36},
    ],
    ids=str,
)
def test_short_forged_stretches_are_bridged_from_the_cycle_before(attack):
    attacks = [attack | {"at_s": at_s, "for_s": 0.011} for at_s in (0.44, 0.49, 0.535, 0.57)]
    mended = seen_power(attacks)
    assert np.abs(seen_power(attacks, cross_check=False)).max() > 15e3
    assert np.abs(mended).max() < 5e3  # the sensor's noise is 720 W
    assert np.count_nonzero(mended) < 100  # honest samples stay as they are


def test_a_stretch_too_short_to_raise_the_flag_is_bridged_too():
    spike = {"type": "bias", "value_pu": 0.05, "channels": ["p_w"], "at_s": 0.5, "for_s": 0.001}
    assert np.abs(seen_power([spike])).max() < 5e3


def test_lasting_noise_on_a_power_is_shed_by_the_waves_but_forged_waves_are_not_believed():
    noise = {"type": "noise", "std_pu": 0.02, "at_s": 0.1}
    assert seen_power([noise | {"channels": ["p_w"]}]).std() < 1200
    for attack in (noise, {"type": "replacement", "value": 0, "at_s": 0.1}):
        assert not seen_power([attack | {"channels": CURRENTS}]).any()


def test_a_replay_in_short_pieces_is_flagged():
    piece = {"type": "replay", "delay_s": 0.1, "for_s": 0.004}
    recording = run((), [piece | {"at_s": k / 100} for k in range(20, 30)])
    verdicts = observe(recording, Observer(Spy(), channels=["v_v"], window=40))
    assert 0.2 < next(x.t_s for x in verdicts if x.under_attack) <= 0.22


@pytest.mark.parametrize("std_pu", [1e-6, 1e-3, 2e-3])
def test_a_replay_under_fresh_noise_is_flagged_and_clears_no_fault(std_pu):
    replay = {"type": "replay", "at_s": 0.3, "delay_s": 0.28}
    recording = run(attacks=[replay, {"type": "noise", "at_s": 0.3, "std_pu": std_pu}])
    verdicts = observe(recording, Observer(offset, **TAKES))
    assert 0.3 < next(x.t_s for x in verdicts if x.under_attack) <= 0.45
    assert verdicts[-1].fault or verdicts[-1].state == "unknown"


@pytest.mark.parametrize(
    "attack", [{"type": "bias", "value_pu": 0.003}, {"type": "scaling", "factor": 1.02}]
)
def test_a_steady_lie_is_no_echo(attack):
    recording = run((), [attack | {"at_s": 0.1, "channels": ["va_v", "p_w"]}])
    assert {x.state for x in observe(recording, Observer(offset, **TAKES))} == {"healthy"}


def test_without_cross_checks_only_stale_data_is_flagged():
    observer = Observer(offset, **TAKES, cross_check=False)
    bias = {"type": "bias", "value_pu": 0.01, "channels": ["q_var"]}
    in_phase = {"type": "replay", "at_s": 0.3, "delay_s": 0.2}
    healthy, replayed = observe(run((), [bias, in_phase]), observer)
    assert not healthy.under_attack
    assert (replayed.state, replayed.under_attack) == ("unknown", True)
    assert 0.3 < replayed.t_s < 0.35


@pytest.mark.parametrize(
    "sensor",
    [
        {},
        {"noise_pu": 0},
        {"noise_pu": 0, "bits": 8},
        {"bits": 10, "loss_pu": 0.5, "jitter_s": 0.003},
    ],
    ids=str,
)
def test_real_disturbances_are_no_attack(sensor):
    events = [
        {"type": "short_circuit", "at_s": 0.05, "for_s": 0.05, "bus": "site1", "phases": "abc"},
        {"type": "phase_jump", "at_s": 0.2, "angle_deg": 60},
        {"type": "grid_sag", "at_s": 0.3, "for_s": 0.05, "v_pu": 0},
        {"type": "breaker", "at_s": 0.45, "ext_grid": "grid"},
    ]
    verdicts = observe(run(events, **sensor), Observer(Spy(), channels=["v_v"], window=40))
    assert story(verdicts) == [(0.02, "healthy", False)]


def test_a_replay_of_healthy_data_does_not_clear_a_fault():
    recording = run(attacks=[{"type": "replay", "at_s": 0.3, "delay_s": 0.28}])
    verdicts = story(observe(recording, Observer(offset, **TAKES)))
    assert [verdict[1:] for verdict in verdicts[1:]] == [("inv2 a+", False), ("inv2 a+", True)]
