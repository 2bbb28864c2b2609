"""Readings against closed forms, from files and from simulations."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import two_buses

import gridtwin
from gridtwin.analysis.expectations import Judge
from gridtwin.twin.core.errors import InputError

SHIFTS = np.exp(-2j * np.pi / 3 * np.arange(3))
POSITIVE, NEGATIVE, ZERO = 230 * np.exp(0.4j), 11.5 * np.exp(-1j), 7j
PHASORS = POSITIVE * SHIFTS + NEGATIVE * SHIFTS.conj() + ZERO
HARMONICS = {2: 3.0, 5: 14.0, 7: 9.0}


def waves(angle):
    turning = PHASORS[:, None] * np.exp(1j * angle)
    turning += sum(x * (SHIFTS[:, None] * np.exp(1j * angle)) ** h for h, x in HARMONICS.items())
    return np.sqrt(2) * turning.real - 2


def record_of(t_s, values, names=("va_v", "vb_v", "vc_v")):
    table = np.vstack([t_s, values]).T
    np.savetxt(
        path := Path("waves.csv"),
        table,
        "%.12g",
        ",",
        comments="",
        header=",".join(["t_s", *names]),
    )
    return gridtwin.read_recording(path)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("nominal_hz", "f_hz", "rate_hz"),
    [(50, 50, 2000), (60, 60, 2000), (50, 47.313, 1777), (60, 65.77, 1111), (50, 45.02, 12345)],
)
def test_steady_readings_are_exact_at_any_frequency_and_rate(nominal_hz, f_hz, rate_hz):
    t_s = np.arange(int(0.4 * rate_hz)) / rate_hz
    meter = record_of(t_s, waves(2 * np.pi * f_hz * t_s)).meter(f_hz=nominal_hz)
    distortion = np.linalg.norm([*HARMONICS.values()])
    volts = {
        "vb_rms_v": np.linalg.norm([PHASORS[1], distortion, 2]),
        "vab_h1_v": abs(PHASORS[0] - PHASORS[1]),
        "va_h0_v": -2,
        "vc_h5_v": 14,
        "vc_h3_v": 0,
        "v_positive_v": 230,
        "v_negative_v": 11.5,
        "v_zero_v": 7,
    }
    for name, value in volts.items():
        assert meter.read(name) == pytest.approx(value, abs=2e-4 * max(value, 230)), name
    assert meter.read("v_unbalance_pu") == pytest.approx(0.05, abs=1e-4)
    assert meter.read("va_thd_pu") == pytest.approx(distortion / abs(PHASORS[0]), abs=2e-4)
    assert meter.read("f_hz") == pytest.approx(f_hz, abs=1e-3)
    assert meter.read("rocof_hz_per_s") == pytest.approx(0, abs=0.01)
    spectrum = meter.spectrum("vb_v")
    assert spectrum.rms[[2, 4, 5, 7]].tolist() == pytest.approx([3, 0, 14, 9], abs=0.01)
    assert spectrum.f_hz[5] == pytest.approx(5 * f_hz, abs=0.01)
    renewed = np.diff(meter.phasor("va_v"), prepend=0) != 0
    wanted = PHASORS[0] * np.exp(2j * np.pi * (f_hz - nominal_hz) * t_s)
    assert abs(np.angle(meter.phasor("va_v") / wanted, deg=True)[renewed]).max() < 0.03


def test_rocof_is_the_slope_of_a_ramp():
    t_s = np.arange(2400) / 2400
    meter = record_of(t_s, waves(2 * np.pi * (50 * t_s - 0.75 * t_s**2))).meter(f_hz=50)
    assert meter.read("rocof_hz_per_s")[t_s > 0.3] == pytest.approx(-1.5, abs=0.03)


def test_a_sag_with_a_phase_jump_is_followed_within_one_cycle():
    t_s = np.arange(1000) / 2000
    size = np.where(t_s > 0.2, 50 * np.exp(0.7j), 100)
    wave = np.sqrt(2) * (size * np.exp(2j * np.pi * 50 * t_s)).real
    rms = record_of(t_s, wave, ["ia_a"]).meter(f_hz=50).read("ia_rms_a")
    assert rms[t_s <= 0.2] == pytest.approx(100, rel=1e-4)
    assert rms[t_s > 0.22] == pytest.approx(50, rel=1e-4)


def test_missing_samples_and_dead_stretches_spoil_only_their_own_cycles():
    t_s = np.arange(1200) / 2000
    values = waves(2 * np.pi * 50 * t_s) * (t_s < 0.4)
    values[0, 300] = np.nan
    meter = record_of(t_s, values).meter(f_hz=50)
    assert np.flatnonzero(np.isnan(meter.read("va_rms_v"))).tolist() == list(range(300, 340))
    assert meter.read("va_rms_v")[-1] == 0
    for name in ("va_thd_pu", "v_unbalance_pu", "va_angle_deg", "rocof_hz_per_s"):
        assert np.isnan(meter.read(name)[[700, -1]]).tolist() == [False, True]


def test_uneven_samples_are_put_on_an_even_grid():
    t_s = np.append(np.arange(2000) / 10000, 0.2 + np.arange(800) / 4000)
    meter = record_of(t_s, waves(2 * np.pi * 50 * t_s)).meter(f_hz=50)
    assert meter.read("v_positive_v") == pytest.approx(230, rel=1e-3)


def test_a_meter_says_what_it_lacks():
    t_s = np.arange(100) / 1000
    record = record_of(t_s, waves(2 * np.pi * 50 * t_s))
    meter = record.meter(f_hz=50)
    for call, cause in [
        (record.meter, "nominal frequency"),
        (lambda: meter.read("ia_rms_a"), "no waveform ia_a"),
        (lambda: meter.read("va_h11_v"), "needs 1150 samples a second"),
        (lambda: meter.read("va_rms"), "va_rms_v"),
        (lambda: meter.spectrum("va_v"), "no 10 cycles"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()


def plant(**keys):
    sag = {"type": "grid_sag", "at_s": 0.1, "v_pu": 0.4, "phases": "a"}
    sensors = [{"name": "s", "bus": 0}]
    return {"network": two_buses(), "sensors": sensors, "events": [sag], "duration_s": 0.3} | keys


def test_a_sensors_filter_is_taken_out_of_harmonics_and_angles():
    t_s = np.arange(12001) / 40000
    record_of(t_s, waves(2 * np.pi * 50 * t_s) + 2)
    sensors = [
        {"name": "slow", "bus": 0, "rate_hz": 1250},
        {"name": "exact", "bus": 0, "rate_hz": 10000, "sampling": "instant"},
    ]
    run = gridtwin.simulate(plant(sensors=sensors, events=[], grids=[{"recording": "waves.csv"}]))
    assert run.read("slow.va_h7_v")[-1] == pytest.approx(9, rel=0.01)
    for name in ("va_h7_v", "vb_rms_v", "vc_thd_pu", "va_angle_deg"):
        assert run.read(f"slow.{name}")[-1] == pytest.approx(run.read(f"exact.{name}")[-1], 1e-3)


def test_expectations_sweeps_and_reports_take_readings():
    expect = [
        {"signal": "s.v_unbalance_pu", "from_s": 0.13, "near": 0.25, "within": 1e-3},
        {"signal": "s.va_rms_v", "min": 200},
    ]
    run = gridtwin.simulate(plant(expect=expect))
    (judge := Judge()).add(run)
    assert [outcome.passed for outcome in judge.outcomes(run, {})] == [True, False]
    table = gridtwin.sweep(plant(), vary={"events.0.v_pu": [0.4, 0.7]}, measures="s.va_rms_v.last")
    assert table["s.va_rms_v.last"].tolist() == pytest.approx([92.38, 161.66], rel=1e-3)
    from gridtwin.report import write_report

    write_report(run, "report.html")
    assert "Unbalance (pu)" in Path("report.html").read_text(encoding="utf-8")


def test_a_run_in_parts_is_judged_as_the_whole_is():
    ramp = {"type": "frequency_ramp", "at_s": 0.1, "rate_hz_per_s": -1, "for_s": 2}
    expect = [
        {"signal": f"s.{x}", "stat": "mean", "max": 0} for x in ("rocof_hz_per_s", "va_thd_pu")
    ]
    run = gridtwin.simulate(plant(events=[ramp], expect=expect, duration_s=3))
    whole, parts = Judge(), Judge()
    whole.add(run)
    for first in range(0, 6000, 25):
        samples = [run.samples[0][:, first : first + 26]]
        times = {"start_s": first / 2000, "duration_s": (first + 25) / 2000}
        parts.add(replace(run, samples=samples, first_samples=[first], **times))
    assert list(map(str, parts.outcomes(run, {}))) == list(map(str, whole.outcomes(run, {})))
    assert run.read("s.rocof_hz_per_s")[1000:4000] == pytest.approx(-1, abs=0.01)


@pytest.mark.parametrize(
    ("signal", "cause"),
    [("s.ia_rms_a", "voltage only"), ("s.va_h25_v", "at least 2550"), ("s.va_rsm_v", "va_rms_v")],
)
def test_an_impossible_reading_is_refused_before_the_run(signal, cause):
    with pytest.raises(InputError, match=cause):
        gridtwin.simulate(plant(expect=[{"signal": signal, "max": 1}]))
