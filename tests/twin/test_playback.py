"""A recording as a grid's voltage."""

import numpy as np
import pandas as pd
import pytest
from helpers import mismatch, phasors, two_buses, with_inverter
from numpy.testing import assert_allclose

import gridtwin

PHASES = ["va_v", "vb_v", "vc_v"]


def disturbed(t_s, volts=400, f_hz=50, order=1):
    """A smooth dip of phase a and a fifth harmonic, from 60 ms on."""
    angle = 2 * np.pi * f_hz * t_s[:, None] + 0.7 - order * np.arange(3) * 2 * np.pi / 3
    depth = np.clip((t_s[:, None] - 0.06) / 0.01, 0, 1)
    wave = (1 - depth * [0.5, 0, 0]) * np.cos(angle) + 0.03 * depth * np.cos(5 * angle)
    return 1.02 * volts * np.sqrt(2 / 3) * wave


def played(tmp_path, rate_hz=3200, columns=PHASES, change=lambda x: x, wave=None, **grid):
    t_s = np.arange(round(0.2 * rate_hz) + 1) / rate_hz
    frame = pd.DataFrame(change(disturbed(t_s, **wave or {})), columns=columns)
    frame.assign(t_s=t_s).to_csv(tmp_path / "grid.csv", index=False)
    scenario = with_inverter(two_buses(load_va=40e3), duration_s=0.12, p_w=30e3)
    scenario["sensors"].append({"name": "grid", "bus": 0, "rate_hz": 10e3, "sampling": "instant"})
    return scenario | {"grids": [{"recording": str(tmp_path / "grid.csv")} | grid]}


def voltages(recording):
    return np.stack([recording.read(f"grid.{phase}") for phase in PHASES], axis=1)


@pytest.mark.parametrize("rate_hz", [3200, 48000])
def test_the_bus_follows_the_recording_from_a_settled_start(tmp_path, rate_hz):
    recording = gridtwin.simulate(played(tmp_path, rate_hz, start_s=0.0123))
    assert_allclose(voltages(recording), disturbed(recording.times("grid") + 0.0123), atol=1)
    assert_allclose(recording.read("out.p_w")[:400], 30e3, rtol=0.005)


def test_line_voltages_of_another_level_are_scaled(tmp_path):
    scenario = played(
        tmp_path,
        columns=["Uab [kV]", "Ubc [kV]", "Uca [kV]"],
        change=lambda x: (x - np.roll(x, -1, axis=1)) / 1e3,
        wave={"volts": 11e3},
        nominal_v=11e3,
    )
    recording = gridtwin.simulate(scenario)
    expected = disturbed(recording.times("grid"))
    assert_allclose(voltages(recording), expected - expected.mean(axis=1)[:, None], atol=1)


def test_a_recorded_grid_is_the_same_in_a_lane(tmp_path):
    scenario = played(tmp_path)
    scenario["inverters"][0]["p_w"] = {"uniform": [0, 50e3]}
    for lane in gridtwin.simulate_many(scenario, n=3):
        assert mismatch(lane, gridtwin.simulate(scenario, lane.seed)) < 1e-9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start_s": 0.1}, "spans 0.2 s, but the run needs 0.22 s"),
        ({"wave": {"volts": 11e3}}, "starts at 1.122e.04 V.*nominal_v"),
        ({"wave": {"f_hz": 60}}, "starts at 60 Hz"),
        ({"wave": {"order": -1}}, "order a-c-b"),
        ({"rate_hz": 150}, "fewer than 4 samples a cycle"),
        ({"columns": ["x", "y", "z"]}, "no channel is recognised as va_v"),
    ],
)
def test_a_recording_that_does_not_fit_is_refused(tmp_path, options, message):
    with pytest.raises(
        gridtwin.InputError, match=rf"grids\[0\].recording: .*grid.csv: .*{message}"
    ):
        gridtwin.simulate(played(tmp_path, **options))


def test_a_recorded_grid_takes_no_sag(tmp_path):
    with pytest.raises(gridtwin.InputError, match="follows a recording"):
        gridtwin.Twin(played(tmp_path)).apply({"type": "grid_sag", "v_pu": 0.5})


@pytest.mark.parametrize("is_one_entry", [True, False])
def test_a_recording_behind_an_impedance_keeps_the_networks_ratios(tmp_path, is_one_entry):
    fault = {"type": "short_circuit", "at_s": 0.005, "bus": 0, "phases": "ag", "r_ohm": 1e-4}
    scenario = played(tmp_path) | {"events": [fault], "inverters": [], "duration_s": 0.055}
    scenario["sensors"] = [{"name": "grid", "ext_grid": 0, "rate_hz": 20e3}]
    scenario["network"] = net = two_buses(rx=0.7)
    net.ext_grid[["x0x_max", "r0x0_max"]] = 3.0, 0.5
    (grid,), strength = scenario["grids"], {"s_sc_va": 2e6}
    scenario["grids"] = [grid | strength] if is_one_entry else [grid, strength]
    x = 400**2 / 2e6 / np.hypot(1, 0.7)
    expected = 3 * 1.02 * 400 * np.sqrt(2 / 3) / abs(2 * x * (0.7 + 1j) + 3 * x * (0.5 + 1j))
    current = phasors(gridtwin.simulate(scenario), "grid", "i", 0.035)[0]
    assert abs(current) == pytest.approx(expected, rel=0.005)
