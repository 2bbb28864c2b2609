"""Links for measurements and commands, and the attacks that sit on them."""

import numpy as np
import pytest
from helpers import mismatch
from hypothesis import given
from hypothesis import strategies as st
from metered_line import run
from numpy.testing import assert_allclose, assert_array_equal

import gridtwin

RAMP = {"type": "frequency_ramp", "rate_hz_per_s": 0.5}
ATTACKS = [
    {"type": "bias", "value_pu": 0.1},
    {"type": "noise", "std_pu": 0.1},
    {"type": "scaling", "factor": {"uniform": [0.5, 0.9]}},
    {"type": "ramp", "pu_per_s": 2},
    {"type": "replacement"},
    {"type": "replacement", "value": 3},
    {"type": "replacement", "values": [1, 2, 5]},
    {"type": "replay", "delay_s": 0.033},
    {"type": "replay", "delay_s": 0.033, "align": True},
    {"type": "clipping", "half": "negative", "depth_pu": 0.7},
    {"type": "denial", "loss_pu": 0.6},
    {"type": "delay", "delay_s": 0.02},
]


def ages(**link):
    """Return how many samples old each received one is; on a ramp, frequency dates it."""
    recording = run(duration_s=10, events=[RAMP], **link)
    truth = recording.read("s.f_hz", truth=True)[100:]
    return (np.arange(len(truth)) - np.searchsorted(truth, recording.read("s.f_hz")[100:]))[200:]


def test_a_lossy_link_holds_the_last_sample():
    age = ages(loss_pu=0.3, delay_s=0.002)
    assert age.min() == 4
    assert np.mean(age > 4) == pytest.approx(0.3, abs=0.01)
    assert np.mean(age > 5) == pytest.approx(0.09, abs=0.01)


def test_jitter_is_bounded_and_never_turns_time_back():
    age = ages(jitter_s=0.002, delay_s=0.001)
    assert (age.min(), age.max()) == (2, 6)
    assert np.mean(age == 2) == pytest.approx(0.2, abs=0.01)
    assert np.diff(age).max() == 1


@given(
    attacks=st.lists(st.sampled_from(ATTACKS), min_size=1, max_size=3), at_s=st.floats(0.05, 0.3)
)
def test_stored_windows_get_what_a_live_run_gets_and_only_from_the_past(attacks, at_s):
    attacks = [attack | {"at_s": at_s, "for_s": 0.1} for attack in attacks]
    clean, live = run(noise_pu=0.01), run(attacks, noise_pu=0.01)
    names = [signal[2:] for signal in clean.signals]
    window = clean.to_pandas().to_numpy()[:, 1:]
    scales = {x: clean.full_scale_of(f"s.{x}") for x in names}
    stored = gridtwin.attack_windows(window, attacks, names, 2000, scales)
    assert_array_equal(stored, live.to_pandas().to_numpy()[:, 1:])
    assert not np.array_equal(stored, window)
    cut = int(2000 * at_s) + 50
    assert_array_equal(
        gridtwin.attack_windows(window[:cut], attacks, names, 2000, scales), stored[:cut]
    )


def test_each_window_draws_its_own_attack():
    attack = {"type": "scaling", "factor": {"uniform": [2, 3]}, "channels": ["p_w"]}
    result = gridtwin.attack_windows(np.ones((5, 4, 2)), [attack], ["v_v", "p_w"], 100)
    assert len(set(result[:, 0, 1])) == 5
    assert (result[..., 0] == 1).all()


def test_an_aligned_replay_joins_the_wave():
    recording = run([{"type": "replay", "at_s": 0.1, "delay_s": 0.047, "align": True}], events=())
    assert_allclose(recording.read("s.va_v"), recording.read("s.va_v", truth=True), atol=1e-6)


def test_a_trigger_starts_an_attack_after_a_trip():
    twin = gridtwin.Twin("pv_battery")
    twin.apply(
        {"type": "bias", "sensor": "bess", "after": "trip", "at_s": 0.1, "for_s": 0.1, "value": 7}
    )
    twin.apply({"type": "grid_sag", "at_s": 0.2, "v_pu": 0.1})
    twin.advance(1)
    recording = twin.recording()
    biased = recording.times("bess")[
        recording.read("bess.p_w") != recording.read("bess.p_w", truth=True)
    ]
    trip_s = next(event.at_s for event in recording.events if event.type == "trip")
    assert biased[[0, -1]] - trip_s == pytest.approx([0.1, 0.2], abs=1e-3)


def test_offsets_from_python_mislead_the_controller():
    twin = gridtwin.Twin("three_ders", overrides={"controller.p_w": 0})
    for k in range(300):
        twin.tamper({"pcc.p_w": min(k * 300.0, 30e3)})
        twin.advance(0.02)
    assert twin.read("pcc.p_w") == pytest.approx(0, abs=50)
    assert twin.read("pcc.p_w", truth=True) == pytest.approx(-30e3, abs=50)


def commanded(link, attacks=()):
    """Command a rising inverter power each millisecond; return the twin."""
    overrides = {
        "commands": link,
        "attacks": list(attacks),
        "sensors.1": {"name": "inv1", "inverter": "inv1"},
    }
    overrides |= {"inverters.inv1.p_w": 0, "inverters.inv1.control": "grid_following"}
    twin = gridtwin.Twin("four_inverters", overrides=overrides)
    twin.run(0.6, lambda twin: {"inv1.p_w": 100e3 * twin.time_s}, 1e-3)
    return twin


@pytest.mark.parametrize(
    ("link", "lag_s"),
    [
        ({"delay_s": 0.05}, 0.05),
        ({"rate_hz": 50}, 0.01),
        ({"loss_pu": 0.8}, 0.004),
        ({"jitter_s": 0.004, "delay_s": 0.02}, 0.022),
    ],
)
def test_commands_cross_their_link(link, lag_s):
    ideal, late = (commanded(x).recording().read("inv1.p_w")[-400:].mean() for x in (None, link))
    assert (ideal - late) / 100e3 == pytest.approx(lag_s, abs=0.002)


def test_commands_can_be_denied_or_forged():
    denial = {"type": "denial", "inverter": "inv1", "at_s": 0.2}
    assert commanded(None, [denial]).read("inv1.p_w") == pytest.approx(20e3, rel=0.01)
    forged = {
        "type": "forged_command",
        "inverter": "inv1",
        "at_s": 0.1,
        "until_s": 0.4,
        "p_w": -50e3,
    }
    power = commanded(None, [forged]).recording().read("inv1.p_w")
    assert power[800] == pytest.approx(-50e3, rel=0.01)
    assert power[-1] == pytest.approx(57.5e3, rel=0.02)


@pytest.mark.parametrize(
    "name", ["dispatch_over_lossy_links", "stealthy_undervoltage", "replay_hides_a_fault"]
)
def test_links_and_attacks_repeat_in_a_lane_and_after_a_fork(name, request):
    path = request.config.rootpath / "scenarios" / "library" / f"{name}.yaml"
    lane, twin = gridtwin.simulate_many(path, 3)[2], gridtwin.Twin(path, 2)
    for _ in range(7):
        twin = twin.fork()
        twin.advance(lane.duration_s / 7)
    assert mismatch(lane, twin.recording()) < 1e-9
