"""What sensors measure, and how attacks change what is received."""

import json

import numpy as np
import pandapower as pp
import pandapower.networks as pn
import pytest
from helpers import RATING_VA, TURN, phasors, two_buses, with_inverter
from hypothesis import given
from hypothesis import strategies as st
from metered_line import NET, run
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gridtwin
from gridtwin.analysis.summary import summarise


def both(recording, signal):
    return recording.read(signal), recording.read(signal, truth=True)


def test_powers_match_pandapower_on_every_kind_of_element():
    net = pn.example_multivoltage()
    pp.runpp(net, calculate_voltage_angles=True, numba=False)
    to_bus, lv_bus = net.line.to_bus[2], net.trafo3w.lv_bus[0]
    places = [
        ({"line": 2}, "from"), ({"line": 2, "bus": to_bus}, "to"), ({"trafo": 1}, "hv"),
        ({"trafo3w": 0, "bus": lv_bus}, "lv"), ({"impedance": 0}, "from"), ({"ext_grid": 0}, ""),
        ({"gen": 0}, ""), ({"load": 3}, ""), ({"sgen": 0}, ""), ({"shunt": 0}, ""),
    ]  # fmt: skip
    sensors = [{"name": f"s{k}"} | place for k, (place, _) in enumerate(places)]
    frame = gridtwin.simulate({"network": net, "duration_s": 0.02, "sensors": sensors}).to_pandas()
    for k, (place, side) in enumerate(places):
        (kind, index), infix = next(iter(place.items())), side and f"_{side}"
        expected = net[f"res_{kind}"].loc[index]
        for ours, theirs in (("p_w", f"p{infix}_mw"), ("q_var", f"q{infix}_mvar")):
            assert_allclose(frame[f"s{k}.{ours}"] / 1e6, expected[theirs], rtol=1e-4, atol=1e-4)


def test_a_switch_carries_what_lies_behind_it():
    net = pn.create_cigre_network_lv()
    sensors = [{"name": "switch", "switch": 0}, {"name": "trafo", "trafo": 0}]
    sensors.append({"name": "back", "switch": 0, "bus": net.switch.element[0]})
    frame = gridtwin.simulate({"network": net, "duration_s": 0.02, "sensors": sensors}).to_pandas()
    assert_allclose(frame["switch.p_w"], frame["trafo.p_w"], rtol=1e-5)
    assert_allclose(frame["back.ia_a"], -frame["switch.ia_a"])


@given(
    rate_hz=st.one_of(st.floats(3, 20e3), st.sampled_from([7680, 19999, 20e3])),
    f_hz=st.sampled_from([50, 60]),
    sampling=st.sampled_from(["filtered", "instant"]),
)
def test_any_rate_keeps_the_fundamental_and_states_its_delay(rate_hz, f_hz, sampling):
    recording = run(events=(), net=two_buses(f_hz=f_hz), rate_hz=rate_hz, sampling=sampling)
    t, delay_s = recording.times("s"), recording.delay_of("s.va_v")
    assert len(t) == int(0.5 * rate_hz + 1e-9) + 1
    assert delay_s <= 0.5 / rate_hz * (sampling == "filtered")
    wave = 400 * np.sqrt(2 / 3) * np.cos(2 * np.pi * f_hz * (t - delay_s))
    assert_allclose(recording.read("s.va_v"), wave, atol=0.02)
    assert_allclose(recording.read("s.v_v"), 400, atol=0.02)
    assert_allclose(recording.read("s.f_hz"), f_hz, atol=1e-3)


@given(
    rate_hz=st.sampled_from([10, 50, 100, 333, 500, 1000, 2000, 2500, 4800, 10e3]),
    carrier_hz=st.sampled_from([2500, 5000, 8000, 10e3]),
)
def test_a_switching_bridge_does_not_alias_into_the_mean_power(rate_hz, carrier_hz):
    unit = {"p_w": 80e3, "bridge": "switching", "filter": "l", "carrier_hz": carrier_hz}
    scenario = with_inverter(two_buses(10), duration_s=0.4, **unit) | {"step_s": 5e-6}
    sensors = [{"name": "slow", "rate_hz": rate_hz}, {"name": "fast", "rate_hz": 200e3}]
    recording = gridtwin.simulate(
        scenario | {"sensors": [s | {"inverter": "inv"} for s in sensors]}
    )
    for channel in ("p_w", "q_var"):
        slow, fast = (
            recording.read(f"{name}.{channel}")[recording.times(name) > 0.2 + 1e-9].mean()
            for name in ("slow", "fast")
        )
        assert slow == pytest.approx(fast, abs=0.005 * RATING_VA)


@pytest.mark.parametrize("rate_hz", [20, 50, 100, 120, 200])
def test_a_slow_sensor_reads_the_mean_of_an_unbalanced_power(rate_hz):
    net = two_buses()
    pp.create_asymmetric_load(net, 1, 0.04, 0.01, 0.0)
    power = run(events=(), net=net, duration_s=1, rate_hz=rate_hz).read("s.p_w")
    assert power[1:].mean() == pytest.approx(50e3, rel=0.005)


def test_a_store_under_ripple_reads_its_mean():
    fault = {"type": "open_switch", "at_s": 0.1, "inverter": "converter", "switches": "a+"}
    fast = {"name": "fast", "device": "supercap", "rate_hz": 20e3}
    scenario = {"extends": "hess_station", "events": [fault], "sensors": [fast]}
    recording = gridtwin.simulate(scenario)
    slow, fast = recording.read("supercap.p_w")[51:], recording.read("fast.p_w")[10_001:]
    assert np.ptp(fast) > 100e3
    assert slow.mean() == pytest.approx(fast.mean(), abs=100)


def test_a_dead_bus_has_no_frequency_and_passes_no_check_of_it():
    checks = [{"max": 51}, {"min": 49}, {"stat": "mean", "max": 51}, {"stat": "span", "max": 9}]
    scenario = {
        "network": NET,
        "duration_s": 0.3,
        "sensors": [{"name": "s", "bus": 1}],
        "events": [{"type": "breaker", "line": 0, "at_s": 0.05, "until_s": 0.2}],
        "expect": [{"signal": "s.f_hz", "from_s": 0.1, "until_s": 0.2} | x for x in checks],
    }
    recording = gridtwin.simulate(scenario)
    assert np.isnan(recording.read("s.f_hz")[200:400]).all()
    assert recording.read("s.f_hz")[-1] == pytest.approx(50, abs=1e-3)
    summary = summarise(recording)
    assert not any(check["passed"] for check in summary["expectations"])
    json.dumps(summary, allow_nan=False)


def test_whole_cycle_values_are_the_positive_sequence_and_the_mean_power():
    net = two_buses(scr=3, f_hz=60)
    pp.create_asymmetric_load(net, 1, 0.04, 0.0, 0.005)
    twin = gridtwin.Twin({"network": net, "sensors": [{"name": "s", "line": 0}]})
    for _ in range(3):
        v_v, p_w = twin.read_cycle(["s.v_v", "s.p_w"])
        twin.advance(0.0213)
        v, i = (phasors(twin.recording(), "s", x, 0) for x in "vi")
        assert v_v == pytest.approx(abs(v @ TURN ** np.arange(3)) / np.sqrt(6), rel=3e-4)
        assert p_w == pytest.approx((v @ i.conj()).real / 2, rel=2e-3)
    assert np.ptp(twin.recording().read("s.v_v")) > 40


@pytest.mark.parametrize("f_hz", [50, 60])
def test_frequency_ignores_unbalance(f_hz):
    sag = {"type": "grid_sag", "at_s": 0.1, "v_pu": 0.7, "phases": "a"}
    recording = run(events=[sag], net=two_buses(f_hz=f_hz))
    assert_allclose(recording.read("s.f_hz")[300:], f_hz, atol=0.02)


def test_noise_is_gaussian_white_and_a_share_of_full_scale():
    recording = run(duration_s=5, rate_hz=20e3, noise_pu=0.01, full_scale={"p_w": 200e3})
    p, v = (np.subtract(*both(recording, signal)) for signal in ("s.p_w", "s.v_v"))
    assert stats.kstest(p / 2e3, "norm").pvalue > 0.01
    assert stats.kstest(v / 4, "norm").pvalue > 0.01
    assert np.mean(np.abs(p) > 3 * 2e3) == pytest.approx(0.0027, rel=0.2)
    assert abs(np.corrcoef(p, v)[0, 1]) < 0.01
    assert abs(np.corrcoef(p[1:], p[:-1])[0, 1]) < 0.01


def test_quantisation_rounds_to_the_nearest_level():
    received, truth = both(run(bits=8, full_scale={"va_v": 512}), "s.va_v")
    assert_array_equal(received, 4 * np.round(truth / 4))


def test_delay_shifts_whole_samples_and_starts_from_the_steady_state():
    received, truth = both(run(delay_s=0.0148), "s.ia_a")
    assert_array_equal(received[30:], truth[:-30])
    assert_allclose(received[:30], truth[10:40], atol=1e-6)


def test_a_bias_covers_its_window_and_channels_only():
    recording = run(
        [{"type": "bias", "at_s": 0.1, "until_s": 0.2, "value": 5, "channels": ["va_v", "p_w"]}]
    )
    error = recording.to_pandas() - recording.to_pandas(truth=True)
    expected = np.zeros(1001)
    expected[200:400] = 5
    assert_allclose(error.pop("s.va_v"), expected, atol=1e-9)
    assert_allclose(error.pop("s.p_w"), expected, atol=1e-9)
    assert not error.to_numpy().any()


def test_an_attack_changes_neither_the_truth_nor_the_sensors_noise():
    clean = run(noise_pu=0.01)
    attacked = run([{"type": "noise", "at_s": 0.1, "for_s": 0.3, "std_pu": 0.05}], noise_pu=0.01)
    assert attacked.to_pandas(truth=True).equals(clean.to_pandas(truth=True))
    added = attacked.read("s.v_v") - clean.read("s.v_v")
    assert not added[:200].any() and not added[800:].any()
    assert added[200:800].std() == pytest.approx(20, rel=0.1)


def test_replacement_writes_a_constant_or_holds():
    received, truth = both(run([{"type": "replacement", "at_s": 0.2, "until_s": 0.4}]), "s.ia_a")
    assert_array_equal(received[400:800], truth[399])
    assert_array_equal(received[800:], truth[800:])
    assert_array_equal(
        run([{"type": "replacement", "at_s": 0.2, "value": 0}]).read("s.p_w")[400:], 0
    )


def test_a_replay_loops_the_stretch_before_it_and_hides_what_follows():
    received, truth = both(
        run([{"type": "replay", "at_s": 0.2, "delay_s": 0.05}], noise_pu=0.01), "s.p_w"
    )
    assert_array_equal(received[400:1000], np.tile(received[300:400], 6))
    assert truth[-1] > 1.5 * received[-1]


def test_attacks_combine_in_order():
    attacks = [{"type": "replacement", "value": 3}, {"type": "bias", "value": 4}]
    assert_array_equal(run(attacks).read("s.q_var"), 7)


def test_sensors_of_different_rates_share_a_table_without_losing_samples():
    sensors = [{"name": "a", "bus": 0, "rate_hz": 300}, {"name": "b", "line": 0, "rate_hz": 1000}]
    recording = gridtwin.simulate({"network": NET, "duration_s": 0.1, "sensors": sensors})
    frame = recording.to_pandas()
    assert len(frame) == 31 + 101 - 11
    assert "a.p_w" not in frame
    for signal in ("a.va_v", "b.ia_a"):
        rows = np.searchsorted(frame["t_s"], recording.times(signal) - 1e-9)
        assert_array_equal(frame[signal][rows], recording.read(signal))
    assert len(recording.to_pandas(sensor="a")) == 31
