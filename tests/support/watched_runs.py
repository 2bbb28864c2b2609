"""A small run with an observer, as the dashboard watches it."""

import numpy as np

import gridtwin
from gridtwin.diagnosis.online.observer import Observer
from gridtwin.hil import listeners_for
from gridtwin.twin.hil.run import TwinRun

PLANT = {"extends": "four_inverters", "sensors": [{"name": "inv2", "inverter": "inv2"}]}


def lost_half_wave(x):
    is_lost = x[:, 0].max(axis=1) < -0.5 * x[:, 0].min(axis=1)
    return np.stack([~is_lost, is_lost], axis=1).astype(float)


def twin_run(scenario=PLANT):
    twin, classes = gridtwin.Twin(scenario), ["healthy", "inv2 a+"]
    observer = Observer(
        lost_half_wave, classes=classes, channels=["ia_a"], window=40, sensor="inv2"
    )
    return TwinRun(twin, listeners_for(twin, observer), 5e-3)
