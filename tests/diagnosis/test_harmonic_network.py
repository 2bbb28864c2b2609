"""The general recipe's method: its harmonics, and the faults that it learns from one window."""

import numpy as np
import pytest
import torch

import gridtwin
from gridtwin import InputError
from gridtwin.diagnosis import Spec
from gridtwin.diagnosis.baselines.harmonics import Harmonics
from gridtwin.diagnosis.baselines.symmetries import symmetries
from gridtwin.twin.core.signals import PHASE_WAVES

SWITCHES = ("a+", "a-", "b+", "b-", "c+", "c-")


def spec_of(classes=("healthy", *SWITCHES), **changes):
    usual = {"channels": PHASE_WAVES, "rate_hz": 2000, "window": 200}
    return Spec(classes=classes, **usual | changes)


@pytest.mark.parametrize(("nominal_hz", "f_hz"), [(50, 50), (50, 49.5), (60, 60.5)])
def test_an_offset_and_a_second_harmonic_are_found_at_any_phase_and_frequency(nominal_hz, f_hz):
    spec = spec_of(f_hz=nominal_hz, window=round(1e4 / nominal_hz))
    starts = np.linspace(0, 6, 5)[:, None, None] - np.arange(3)[:, None] * 2 * np.pi / 3
    angles = starts + 2 * np.pi * f_hz / 2000 * np.arange(spec.window)
    currents = 0.8 * np.cos(angles) + 0.02 + 0.05 * np.cos(2 * angles + 0.7)
    x = np.concatenate([np.cos(angles), currents], axis=1)
    found = Harmonics(spec)(torch.tensor(x, dtype=torch.float32))[:, 3, 4::5].numpy()
    offset, _, _, first, real, imaginary = found.T[:6]  # of phase a's current, in all five cycles
    assert offset == pytest.approx(0.02, abs=1e-3)
    assert first == pytest.approx(0.8, rel=0.01)
    assert real + 1j * imaginary == pytest.approx(0.05 * np.exp(0.7j), abs=3e-3)


def test_each_symmetry_gives_the_currents_that_the_twin_gives_for_its_switch():
    def offsets(switch):
        fault = {"type": "open_switch", "at_s": 0.02, "inverter": "inv1", "switches": [switch]}
        run = gridtwin.simulate("four_inverters", overrides={"duration_s": 0.2, "events": [fault]})
        return np.array([run.read(f"pcc.{x}", truth=True)[-80:].mean() for x in PHASE_WAVES])

    simulated, spec = {switch: offsets(switch) for switch in SWITCHES}, spec_of()
    made = {
        spec.classes[x.classes[1]]: simulated["a+"][x.sources] * x.signs for x in symmetries(spec)
    }
    for switch in SWITCHES:
        assert made[switch] == pytest.approx(simulated[switch], abs=0.1 * abs(made["a+"][3]))


@pytest.mark.parametrize(
    ("changes", "count"),
    [
        ({"classes": ("healthy", "line ag")}, 2),
        ({"channels": ("va_v", "ia_a")}, 2),
        ({"classes": ("healthy", "offset")}, 1),
        ({"align": "va_v"}, 1),
    ],
)
def test_only_symmetries_that_the_classes_and_channels_allow_are_used(changes, count):
    assert len(symmetries(spec_of(**changes))) == count


def test_windows_without_waves_are_refused():
    with pytest.raises(InputError, match="phase voltages or currents"):
        Harmonics(spec_of(channels=("p_w",)))
