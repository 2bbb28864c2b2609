"""The sliding observer, with models simple enough that their right answers are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gridtwin
from gridtwin import InputError
from gridtwin.diagnosis import Dataset, Spec, train
from gridtwin.diagnosis.online.observer import Observer
from gridtwin.diagnosis.online.observer_bank import ObserverBank
from gridtwin.diagnosis.online.observing import TwinObserver, bank_for, observe, take_part
from gridtwin.twin.core.signals import RECEIVED

CURRENTS = ["ia_a", "ib_a", "ic_a"]
TAKES = {"classes": ["healthy", "inv2 a+"], "channels": CURRENTS, "window": 40}
FAULT = {"type": "open_switch", "at_s": 0.2, "inverter": "inv2", "switches": ["a+"]}


def offset(x):
    """An open switch leaves a mean in the currents."""
    has_mean = np.abs(x.mean(axis=2)).max(axis=1) > 15
    return np.stack([~has_mean, has_mean], axis=1).astype(float)


def run(events=(FAULT,), attacks=(), seed=1, **sensor):
    overrides = {"duration_s": 0.6, "events": list(events)}
    overrides["attacks"] = [{"sensor": "pcc", **attack} for attack in attacks]
    overrides |= {f"sensors.pcc.{key}": value for key, value in sensor.items()}
    return gridtwin.simulate("four_inverters", seed, overrides)


def story(verdicts):
    return [(verdict.t_s, verdict.name, verdict.under_attack) for verdict in verdicts]


class Spy:
    classes = ("healthy",)

    def __init__(self):
        self.windows = []

    def predict_proba(self, x):
        self.windows += list(x.copy())
        return np.ones((len(x), 1))


@pytest.fixture(scope="module")
def attacked():
    return run(attacks=[{"type": "replay", "at_s": 0.35, "until_s": 0.45, "delay_s": 0.33}])


def test_a_fault_is_named_with_its_place_and_time():
    healthy, fault = observe(run(), Observer(offset, **TAKES))
    assert (healthy.t_s, healthy.state) == (0.02, "healthy")
    assert (fault.state, fault.place, fault.switches) == ("fault", "inv2", ["a+"])
    assert 0.2 < fault.t_s <= 0.24
    assert not fault.under_attack


@given(st.lists(st.integers(1, 700), min_size=1, max_size=6), st.sampled_from([None, "va_v"]))
def test_lanes_on_their_own_clocks_agree_with_a_recording(attacked, strides, align):
    observer, lanes = Observer(offset, **TAKES, align=align), len(strides)
    bank = ObserverBank.for_scenario(
        attacked.scenario, attacked.network, attacked.full_scale, lanes, observer
    )
    tape, ends, changes = attacked.samples[0][RECEIVED], np.zeros(lanes, int), []

    def newest(row, count):
        return tape[(ends[:, None] - np.arange(count)[::-1]).clip(0)]

    while ends.min() < 1200:
        ends = np.minimum(ends + np.array(strides) * 3, 1200)
        changes += bank.update(ends / 2000, newest)
    for lane in range(lanes):
        assert story(x for x in changes if x.lane == lane) == story(observe(attacked, observer))


def test_a_restarted_lane_forgets_and_leaves_the_others_alone(attacked):
    observer, tape = (
        Observer(offset, **TAKES),
        attacked.samples[0][RECEIVED][None].repeat(2, 0),
    )
    bank = ObserverBank.for_scenario(
        attacked.scenario, attacked.network, attacked.full_scale, 2, observer
    )
    first = bank.update(0.6, lambda row, count: tape)
    bank.restart([1])
    assert bank.windows[0].has_verdict.tolist() == [True, False]
    again = bank.update(0.6, lambda row, count: tape)
    assert again == [verdict for verdict in first if verdict.lane == 1]
    with pytest.raises(InputError, match="clock went back"):
        bank.catch_up(0.1, lambda row, count: tape)


def test_a_twin_and_its_fork_are_observed_apart():
    twin = gridtwin.Twin("four_inverters", 1)
    live = TwinObserver(twin, Observer(offset, **TAKES))
    twin.advance(0.2)
    assert story(live.update()) == [(0.02, "healthy", False)]
    what_if = twin.fork()
    forked = live.fork(what_if)
    what_if.apply(FAULT)
    for _ in range(400):
        what_if.advance(1e-3)
        forked.update()
    twin.advance(0.4)
    assert forked.changes == observe(run(), Observer(offset, **TAKES))
    assert story(live.verdicts) == [(0.02, "healthy", False)]


def test_a_fork_keeps_its_guards_flag_to_itself():
    twin = gridtwin.Twin("four_inverters", 1)
    live = TwinObserver(twin, Observer("fomads_hardened", cross_check=False))
    twin.advance(0.3)
    live.update()
    forked = live.fork(what_if := twin.fork())
    what_if.apply({"type": "noise", "sensor": "pcc", "channels": "p_w", "std_pu": 0.05})
    what_if.advance(0.1)
    assert any(x.under_attack for x in forked.update())
    twin.advance(0.1)
    assert not live.update()


def test_a_transient_in_the_first_cycle_is_not_repeated_into_a_fault():
    """Its offset of 40 A is 8 A over a true window of five cycles, and so no fault's."""
    bias = {"type": "bias", "channels": "ia_a", "value": 40}
    observer = Observer(offset, cross_check=False, **TAKES | {"window": 200})
    brief = observe(run((), [bias | {"until_s": 0.02}]), observer)
    assert {x.name for x in brief} == {"healthy"}
    assert story(observe(run((), [bias]), observer)) == [(0.1, "inv2 a+", False)]


def test_a_run_in_parts_gives_the_whole_runs_verdicts(monkeypatch):
    monkeypatch.setattr("gridtwin.twin.simulation.runs._STEPS_A_PART", 1237)
    parts = gridtwin.simulate_in_parts("four_inverters", 1, {"duration_s": 0.6, "events": [FAULT]})
    observer, bank, changes = Observer(offset, **TAKES), None, []
    for part in parts:
        bank = bank or bank_for(part, observer)
        changes += take_part(bank, part)
    assert changes == observe(run(), observer)
    with pytest.raises(InputError, match="later part"):
        observe(part, observer)


@pytest.mark.parametrize("rate_hz", [2000, 5000, 1700])
def test_windows_hold_the_newest_signal_at_the_models_rate(rate_hz):
    """Before the start too, where the steady wave is known."""
    spy, recording = Spy(), run((), rate_hz=rate_hz, noise_pu=0)
    observe(recording, Observer(spy, channels=["va_v"], window=200, rate_hz=2000))
    t_s, va = recording.times("pcc"), recording.read("pcc.va_v")
    phasor = 2 * np.mean(va[:-1] * np.exp(-100j * np.pi * t_s[:-1]))
    # A faster stream is averaged over its whole samples in each of the model's.
    phasor *= np.mean(np.exp(-100j * np.pi * np.arange(max(rate_hz // 2000, 1)) / rate_hz))
    ends_s = np.arange(2, 61)[:, None] / 100
    expected = (phasor * np.exp(100j * np.pi * (ends_s - np.arange(200)[::-1] / 2000))).real
    assert np.abs(np.array(spy.windows)[:, 0] - expected).max() < 0.005 * abs(phasor)


def test_each_aligned_window_is_seen_once_and_starts_at_a_rising_zero():
    spy = Spy()
    observe(run(()), Observer(spy, channels=["va_v"], window=80, align="va_v"))
    assert len(spy.windows) in (29, 30)
    for (window,) in spy.windows:
        assert abs(window[0]) < 30 < 300 < window[10]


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


@given(
    st.integers(0, 1000),
    st.integers(1, 150),
    st.sampled_from([np.nan, np.inf, 1e300]),
    st.integers(3, 5),
)
def test_a_hole_in_the_window_is_never_healthy(attacked, start, length, value, column):
    bank = bank_for(attacked, Observer(Spy(), channels=CURRENTS, window=100))
    tape = attacked.samples[0][RECEIVED][None].copy()
    tape[0, start : start + length, column] = value
    for end in range(0, 1201, 20):
        bank.update(end / 2000, lambda row, count, end=end: tape[:, : end + 1])
        if start <= end < start + length + 99:
            assert bank.windows[0].verdict().state == "unknown"


def scripted(*rows, forged=None, **settings):
    """Return the story that these answers, one for each look, lead to."""

    class Script:
        def predict_proba(self, x):
            return np.array([*rows, *[rows[-1]] * len(x)], float)[: len(x)]

        def forged_proba(self, x):
            return None if forged is None else np.full(len(x), forged)

    takes = TAKES | {"classes": ["healthy", "a+", "b+"]}
    return story(observe(run(()), Observer(Script(), **takes, **settings)))


def test_one_odd_look_changes_nothing_and_lasting_doubt_is_unknown():
    healthy, a, b, unsure = [1, 0, 0], [0, 1, 0], [0, 0, 1], [0.3, 0.4, 0.3]
    start = (0.02, "healthy", False)
    assert scripted(healthy, a, healthy, unsure, healthy) == [start]
    assert scripted(healthy, a, b, b) == [start, (0.05, "b+", False)]
    assert scripted(healthy, a, confirm=1) == [start, (0.03, "a+", False)]
    assert scripted(a, a, healthy) == [(0.03, "a+", False), (0.08, "healthy", False)]
    assert scripted(healthy, [0.75, 0.25, 0]) == [start]
    assert scripted(healthy, [0.6, 0.4, 0]) == [start, (0.07, "unknown", False)]
    assert scripted(healthy, unsure) == [start, (0.07, "unknown", False)]
    assert scripted(healthy, *[a, b] * 30)[:2] == [start, (0.07, "unknown", False)]


def test_a_models_own_forged_score_raises_the_flag_and_names_no_fault():
    assert scripted([0, 1, 0], forged=0.95)[-1][1:] == ("unknown", True)
    assert scripted([0, 1, 0], forged=0.3) == [(0.03, "a+", False)]


def test_data_unlike_the_training_set_is_unknown():
    rng, wave = np.random.default_rng(0), np.sin(np.arange(40) * np.pi / 20)
    labels = np.repeat(["healthy", "ripple"], 100)
    x = rng.normal(400, 1, (200, 1, 40)) + (labels == "ripple")[:, None, None] * 5 * wave
    model = train(Dataset.from_arrays(x, labels, channels=["v_v"], rate_hz=2000, window=40), "tree")
    sag = {"type": "grid_sag", "at_s": 0.3, "v_pu": 0.6, "phases": "a"}
    *_, last = verdicts = observe(run([sag]), model)
    assert [verdict.state for verdict in verdicts] == ["healthy", "unknown"]
    assert last.reason == "unlike the training data"
    model.novelty = {}
    assert observe(run([sag]), model)[-1].state != "unknown"


def test_a_torch_module_observes_without_being_changed():
    import torch

    class Offset(torch.nn.Module):
        spec = Spec(**TAKES, rate_hz=2000)

        def __init__(self):
            super().__init__()
            self.dropout = torch.nn.Dropout(0.9)

        def forward(self, x):
            excess = self.dropout(x.mean(2).abs().amax(1)) - 15
            return 1e3 * torch.stack([-excess, excess], 1)

    module = Offset()
    assert story(observe(run(), module)) == story(observe(run(), Observer(offset, **TAKES)))
    assert module.dropout.training


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (offset, {"window": 40}, r"Observer\(model, classes=..., channels=...\)"),
        (3, TAKES, "needs predict_proba"),
        (lambda x: x[:, :2, 0], TAKES, "should return probabilities"),
        (lambda x: np.ones(len(x)), TAKES, r"not \(rows, classes\)"),
        (offset, TAKES | {"sensor": "pc"}, "sensor 'pc', which is not there"),
        (offset, TAKES | {"channels": ["vdc_v"]}, "reads vdc_v, which pcc lacks"),
        (offset, TAKES | {"confrim": 2}, "did you mean 'confirm'"),
        ("fomadz", {}, "neither a file nor a shipped model"),
    ],
)
def test_an_observer_that_cannot_work_says_why(attacked, model, settings, message):
    with pytest.raises(InputError, match=message):
        observe(attacked, Observer(model, **settings))
