"""The testbeds with their faults, streaming, and users' own control."""

import json
import tracemalloc
from pathlib import Path

import pandas as pd
import pytest
from helpers import mismatch
from testbed_checks import TESTBEDS, highest_voltage_pu

import gridtwin

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", TESTBEDS)
def test_a_testbed_starts_settled(name):
    for recording in gridtwin.simulate_many(name, n=8, overrides={"duration_s": 0.2}):
        frame = recording.to_pandas().filter(regex="p_w|q_var")
        assert (frame.max() - frame.min()).max() < 300


@pytest.mark.parametrize("name", TESTBEDS)
def test_random_faults_run_and_stay_physical(name):
    assert 1 < highest_voltage_pu(name, 100) < 2


@pytest.mark.parametrize(
    "name", [*(f"{name}_faults" for name in TESTBEDS), "three_ders_transition"]
)
def test_alarms_and_stores_are_the_same_alone_in_a_lane_and_in_slices(name):
    for lane in gridtwin.simulate_many(name, n=5 if "transition" in name else 24):
        twin = gridtwin.Twin(name, lane.seed)
        while twin.time_s < lane.duration_s - 1e-9:
            twin = twin.fork()
            twin.advance(min(0.0777, lane.duration_s - twin.time_s))
        assert mismatch(lane, twin.recording()) < 1e-9
        assert lane.events == twin.recording().events


def test_a_rebuilt_circuit_keeps_controller_and_stores():
    twin = gridtwin.Twin("three_ders_transition")
    opening = {"type": "breaker", "at_s": 2, "load": "local"}
    twin.advance(2)
    twin.apply(opening)
    twin.advance(7)
    scheduled = gridtwin.simulate("three_ders_transition", overrides={"events.2": opening})
    assert mismatch(twin.recording(), scheduled) < 1e-3


STREAMED = {
    "extends": "three_ders_transition",
    "duration_s": 25,
    "sensors": [
        {"name": "slow", "device": "battery1", "rate_hz": 0.07},
        {"name": "solar", "delay_s": 0.3, "rate_hz": 1700, "noise_pu": 0.01},
    ],
    "relays": [{"name": "r", "sensor": "bess1", "pickup_a": 1e4}],
    "attacks": [{"type": "replay", "sensor": "solar", "at_s": 12, "delay_s": 11}],
}


def test_a_streamed_file_equals_the_whole_recording(cli):
    Path("s.yaml").write_text(json.dumps(STREAMED))
    whole = json.loads(cli("run", "s.yaml", "-o", "whole.parquet", "--json")[1])
    parts = json.loads(cli("run", "s.yaml", "-o", "parts.parquet", "--json", "--stream")[1])
    assert len(list(gridtwin.simulate_in_parts(STREAMED))) > 2
    pd.testing.assert_frame_equal(
        pd.read_parquet("parts.parquet"), pd.read_parquet("whole.parquet"), check_exact=True
    )
    assert parts | {"files": []} == whole | {"files": []}


def test_memory_does_not_grow_with_a_streamed_run():
    peaks = []
    for duration_s in (15, 60):
        tracemalloc.start()
        for part in gridtwin.simulate_in_parts(
            "hess_station", overrides={"duration_s": duration_s}
        ):
            assert part.duration_s <= duration_s
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_a_callable_runs_at_its_interval():
    twin, times = gridtwin.Twin("four_inverters"), []

    def control(twin):
        times.append(twin.time_s)
        return {"inv1.p_w": twin.scenario.inverters[0].p_w + 20e3}

    before = twin.read("pcc.p_w", truth=True)
    twin.run(1.0, control, interval_s=0.3)
    assert (*times, twin.time_s) == pytest.approx((0, 0.3, 0.6, 0.9, 1.0))
    assert before - twin.read("pcc.p_w", truth=True) == pytest.approx(20e3, rel=0.03)
