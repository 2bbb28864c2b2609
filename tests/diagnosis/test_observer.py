"""The sliding observer, with models simple enough that their right answers are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known_observers import CURRENTS, FAULT, TAKES, Spy, offset, run, story

import gridtwin
from gridtwin import InputError
from gridtwin.diagnosis import Dataset, Spec, train
from gridtwin.diagnosis.online.observer import Observer
from gridtwin.diagnosis.online.observer_bank import ObserverBank
from gridtwin.diagnosis.online.observing import TwinObserver, bank_for, observe, take_part
from gridtwin.twin.core.signals import RECEIVED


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
    observer = Observer(offset, **TAKES)
    tape = attacked.samples[0][RECEIVED][None].repeat(2, 0)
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
