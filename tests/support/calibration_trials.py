"""Noisy records of a plant whose parameters are known, and calibration against them."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

import gridtwin
from gridtwin.calibration import calibrate

PLANT = {
    "extends": "four_inverters",
    "duration_s": 1.0,
    "grids": [{"impedance_scale": 1.0}],
    "loads": [{"scale": 1.0}],
    "sensors": [{"name": "inv1", "inverter": "inv1"}],
    "events": [
        {"type": "grid_sag", "at_s": 0.2, "for_s": 0.2, "v_pu": 0.95},
        {"type": "phase_jump", "at_s": 0.6, "angle_deg": 3},
    ],
}
TRUE = {
    "inverters.inv1.inertia_s": 2.0,
    "inverters.inv1.droop_pu": 0.012,
    "inverters.inv1.virtual_x_pu": 0.3,
    "grids.0.impedance_scale": 1.2,
    "loads.0.scale": 0.9,
}
WAVES = ("va_v", "vb_v", "vc_v", "ia_a", "ib_a", "ic_a")
SIGNALS = [f"{sensor}.{wave}" for sensor in ("pcc", "inv1") for wave in WAVES]


def write_record(path, plant, true, seed, rate_hz=3200.0, noise_pu=0.005, signals=SIGNALS):
    """Write what a recorder keeps: noisy, at its own rate, from any point on the wave."""
    random = np.random.default_rng(seed)
    late = int(random.integers(rate_hz // 50))
    changes = {"duration_s": plant["duration_s"] + late / rate_hz}
    for k, event in enumerate(plant["events"]):
        changes[f"events.{k}.at_s"] = event["at_s"] + late / rate_hz
    changes |= {f"sensors.{signal.partition('.')[0]}.rate_hz": rate_hz for signal in signals}
    run = gridtwin.simulate(plant, seed, true | changes)
    columns = {"t_s": run.times(signals[0]) - late / rate_hz}
    for signal in signals:
        columns[signal] = random.normal(
            run.read(signal, True), noise_pu * run.full_scale_of(signal)
        )
    pd.DataFrame(columns)[late:].to_csv(path, index=False)
    return path


def trial(seed, folder):
    """Return the result, each parameter's error as a share of its true value, and the CPU time."""
    record = write_record(Path(folder, "record.csv"), PLANT, TRUE, seed)
    random = np.random.default_rng([seed, 1])
    offsets = random.uniform(0.1, 0.3, len(TRUE)) * random.choice([-1, 1], len(TRUE))
    starts = {key: x * (1 + offset) for (key, x), offset in zip(TRUE.items(), offsets, strict=True)}
    began = time.process_time()
    result = calibrate(PLANT, record, starts, seed=seed)
    errors = np.array([result.values[key] / value - 1 for key, value in TRUE.items()])
    return result, errors, time.process_time() - began
