"""Transducers' gain, phase and offset errors and their saturation, against closed forms."""

import numpy as np
import pytest
from helpers import two_buses
from lane_checks import lane_mismatch
from numpy.testing import assert_allclose, assert_array_equal

import gridtwin

POWER = 80e3 + 40e3j


def study(f_hz=50, **sensor):
    return {
        "network": two_buses(load_va=POWER, f_hz=f_hz),
        "duration_s": 0.2,
        "sensors": [{"name": "s", "load": 0} | sensor],
    }


def phasor(recording, channel, truth):
    angle = 2 * np.pi * recording.network.f_hz * recording.times("s")
    basis = np.stack([np.cos(angle), -np.sin(angle), np.ones_like(angle)], axis=1)
    real, imaginary, mean = np.linalg.lstsq(basis, recording.read(f"s.{channel}", truth=truth))[0]
    return real + 1j * imaginary, mean


@pytest.mark.parametrize(("f_hz", "rate_hz"), [(50, 2000), (60, 20e3), (60, 720), (50, 130)])
def test_each_phase_has_its_own_gain_phase_and_offset(f_hz, rate_hz):
    gains, angles, offsets = [0.02, -0.01, 0], [1.5, -30, 30], [0.01, 0, -0.03]
    errors = {"gain_error_pu": gains, "phase_error_deg": angles, "offset_pu": offsets}
    recording = gridtwin.simulate(study(f_hz, rate_hz=rate_hz, current=errors))
    for p, gain, angle, offset in zip("abc", gains, angles, offsets, strict=True):
        (true, _), (read, mean) = (phasor(recording, f"i{p}_a", truth) for truth in (True, False))
        assert read / true == pytest.approx((1 + gain) * np.exp(1j * np.radians(angle)), abs=1e-6)
        assert mean / recording.full_scale_of("s.ia_a") == pytest.approx(offset, abs=1e-6)
        assert_allclose(
            recording.read(f"s.v{p}_v"), recording.read(f"s.v{p}_v", truth=True), atol=1e-9
        )
    exact = gridtwin.simulate(study(f_hz, rate_hz=rate_hz))
    assert_allclose(recording.to_pandas(truth=True), exact.to_pandas(), atol=1e-7)


@pytest.mark.parametrize("sampling", ["filtered", "instant"])
@pytest.mark.parametrize("rate_hz", [10, 50, 400, 2000])
def test_powers_follow_from_the_first_sample(rate_hz, sampling):
    errors = {"voltage": {"gain_error_pu": 0.01, "phase_error_deg": -1}}
    errors["current"] = {"gain_error_pu": -0.03, "phase_error_deg": 2}
    scenario = study(rate_hz=rate_hz, sampling=sampling, delay_s=0.01, **errors)
    recording = gridtwin.simulate(scenario)
    expected = POWER * 1.01 * 0.97 * np.exp(-3j * np.pi / 180)
    assert_allclose(recording.read("s.p_w") + 1j * recording.read("s.q_var"), expected, rtol=1e-6)
    assert_allclose(recording.read("s.v_v"), 1.01 * recording.read("s.v_v", truth=True))
    assert gridtwin.Twin(scenario).read_cycle(["s.p_w"]) == pytest.approx(expected.real, rel=1e-6)


@pytest.mark.parametrize("rate_hz", [50, 20e3])
def test_a_saturated_current_loses_the_power_of_its_clipped_tops(rate_hz):
    recording = gridtwin.simulate(study(rate_hz=rate_hz, current={"saturation_pu": 0.5}))
    limit = 0.5 * recording.full_scale_of("s.ia_a")
    true, read = (recording.read("s.ib_a", truth=truth) for truth in (True, False))
    assert_array_equal(read, true.clip(-limit, limit))
    share = limit / (abs(POWER) * np.sqrt(2 / 3) / recording.read("s.v_v")[0])
    kept = 2 / np.pi * (np.arcsin(share) + share * np.sqrt(1 - share**2))
    assert recording.read("s.p_w")[1:].mean() == pytest.approx(kept * POWER.real, rel=3e-3)


def test_a_dc_sensor_has_errors_too():
    cells = {"type": "battery", "name": "cells", "rating_w": 100e3, "capacity_wh": 50e3}
    unit = {"name": "inv", "bus": 1, "rating_va": 100e3, "p_w": 50e3, "dc": {"devices": [cells]}}
    errors = {"voltage": {"gain_error_pu": 0.02}, "current": {"gain_error_pu": 0.05}}
    scenario = study() | {
        "inverters": [unit],
        "sensors": [{"name": "s", "device": "cells"} | errors],
    }
    recording = gridtwin.simulate(scenario)
    for channel, gain in (("vdc_v", 1.02), ("idc_a", 1.05), ("p_w", 1.02 * 1.05), ("soc_pu", 1)):
        true = recording.read(f"s.{channel}", truth=True)
        assert_allclose(recording.read(f"s.{channel}"), gain * true)
    scenario["sensors"][0]["current"] = {"phase_error_deg": 1}
    with pytest.raises(gridtwin.InputError, match=r"sensors\[0\].current.*no phases"):
        gridtwin.simulate(scenario)


def test_errors_can_be_drawn_for_each_lane_and_phase():
    drawn = {"phase_error_deg": [{"uniform": [-9, 9]}] * 3, "gain_error_pu": {"uniform": [0, 0.1]}}
    scenario = study(current=drawn, noise_pu=0.001)
    assert lane_mismatch(scenario, n=8) < 1e-9
    errors = gridtwin.simulate(scenario).scenario.sensors[0].current
    assert len(set(errors.phase_error_deg)) == 3
    assert len(set(errors.gain_error_pu)) == 1


@pytest.mark.parametrize(
    ("sensor", "cause"),
    [
        ({"current": {"offset_pu": [0, 0]}}, "offset_pu.*or three"),
        ({"voltage": {"phase_error_deg": 45}}, "phase_error_deg"),
        ({"load": None, "bus": 1, "current": {}}, "measures no current"),
    ],
)
def test_bad_errors_are_named(sensor, cause):
    with pytest.raises(gridtwin.InputError, match=cause):
        gridtwin.simulate(study(**sensor))
