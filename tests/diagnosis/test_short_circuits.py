"""The shipped model `short_circuits`, on faults worked out from symmetrical components."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import gridtwin
from gridtwin.diagnosis.online.files import diagnose_record
from gridtwin.diagnosis.short_circuits.rows import CLASSES, period_of
from gridtwin.twin.core.signals import PHASE_WAVES

A = np.exp(2j * np.pi / 3)
TO_PHASES = np.array([[1, 1, 1], [1, A * A, A], [1, A, A * A]])


def by_phase(zero, other):
    return TO_PHASES @ np.diag([zero, other, other]) @ np.linalg.inv(TO_PHASES)


def phasors(phases="", r_pu=0.05, z_zero=0.1j):
    """Return V and I of a source behind j0.2 pu, with a load in delta and a fault at its bus."""

    source, hit = by_phase(1 / z_zero, 1 / (0.02 + 0.2j)), np.array([x in phases for x in "abc"])
    fault = np.diag(hit / r_pu)
    if hit.any() and "g" not in phases:
        fault -= np.outer(hit, hit) / hit.sum() / r_pu
    beyond = fault + by_phase(0, 0.6 - 0.2j)
    v = np.linalg.solve(source + beyond, source @ TO_PHASES[:, 1])
    return np.concatenate([v, beyond @ v])


def table(during, f_hz=50, rate_hz=1000, cycles=(4, 16, 22), scale=(1, 1), before=None):
    turns = np.arange(0, cycles[-1], f_hz / rate_hz)
    is_faulted = (cycles[0] <= turns) & (turns < cycles[1])
    before = phasors() if before is None else before
    waves = np.where(is_faulted[:, None], during, before) * np.exp(2j * np.pi * turns[:, None])
    noisy = waves.real + np.random.default_rng(0).normal(0, 0.003, waves.shape)
    return pd.DataFrame(noisy * np.repeat(scale, 3), columns=PHASE_WAVES).assign(t_s=turns / f_hz)


def story(frame, tmp_path, model="short_circuits"):
    frame.to_csv(tmp_path / "relay.csv", index=False)
    found = diagnose_record(
        gridtwin.read_recording(tmp_path / "relay.csv"), gridtwin.Observer(model)
    )
    return [verdict.name for verdict in found.changes]


@pytest.mark.parametrize("phases", CLASSES[1:-1])
def test_each_fault_is_named_while_it_lasts_and_then_cleared(phases, tmp_path):
    assert story(table(phasors(phases)), tmp_path) == ["healthy", phases, "healthy"]


@pytest.mark.parametrize(
    ("f_hz", "rate_hz", "scale"),
    [(60, 960, (180, -7)), (16.7, 5000, (9e4, 800)), (400, 4800, (0.1, 1e-3))],
)
def test_rate_level_polarity_and_phase_sequence_do_not_matter(f_hz, rate_hz, scale, tmp_path):
    frame = table(phasors("abg"), f_hz, rate_hz, scale=scale)
    assert period_of(frame.to_numpy().T[:3]) == pytest.approx(rate_hz / f_hz, rel=2e-3)
    assert story(frame, tmp_path)[1] == "abg"
    swapped = frame.rename(columns={"vb_v": "vc_v", "vc_v": "vb_v", "ib_a": "ic_a", "ic_a": "ib_a"})
    assert story(swapped, tmp_path)[1] == "cag"


def test_an_earth_fault_that_draws_almost_no_current_is_named(tmp_path):
    assert story(table(phasors("bg", z_zero=30)), tmp_path)[1] == "bg"


@pytest.mark.parametrize(("phases", "earth_pu"), [("c", 0.3), ("c", 3), ("ca", 0.5)])
def test_a_machines_fault_through_its_neutral_resistor_is_named(phases, earth_pu, tmp_path):
    """The voltages are to its star point, and a stiff, unearthed grid holds them up."""
    machine, grid = by_phase(1 / (0.02 + 0.08j), 1 / (0.02 + 0.18j)), by_phase(0, 1 / 0.04j)
    hit, emf = np.array([x in phases for x in "abc"]) * 1.0, TO_PHASES[:, 1]
    between = (np.diag(hit) - np.outer(hit, hit) / hit.sum()) / 0.05
    states = []
    for fault in (0, between + np.outer(hit, hit) / hit.sum() ** 2 / earth_pu):
        v = np.linalg.solve(machine + grid + fault, (machine * (1.05 + 0.13j) + grid) @ emf)
        states.append(np.concatenate([v, machine @ ((1.05 + 0.13j) * emf - v)]))
    found = story(table(states[1], 60, 960, before=states[0]), tmp_path)
    assert found == ["healthy", f"{phases}g", "healthy"]


def test_a_single_phase_load_on_a_stiff_supply_is_no_earth_fault(tmp_path):
    loaded = phasors() * [0.996, 1, 1, 1.6, 1, 1]
    assert story(table(loaded), tmp_path) == ["healthy"]


def test_a_bolted_fault_stays_named_although_it_leaves_no_voltage(tmp_path):
    assert story(table(phasors("abc", r_pu=1e-4)), tmp_path) == ["healthy", "abc", "healthy"]


def test_a_load_step_is_healthy_a_sag_is_a_sag_and_noise_is_unknown(tmp_path):
    assert story(table(phasors("abc", r_pu=4)), tmp_path) == ["healthy"]
    assert story(table(0.5 * phasors()), tmp_path) == ["healthy", "grid_sag", "healthy"]
    assert story(table(phasors(), scale=(0, 0)), tmp_path) == ["unknown"]


@pytest.mark.parametrize("r_pu", [0.02, 0.15])
def test_switches_blames_none_for_a_short_circuit_between_two_phases(r_pu, tmp_path):
    found = story(table(phasors("ab", r_pu)), tmp_path, "switches")
    assert found == ["healthy", "unknown", "healthy"]


def test_live_it_follows_the_grids_frequency_and_switches_blames_no_inverter():
    short = {"type": "short_circuit", "at_s": 0.1, "bus": "site2", "phases": "ca", "r_ohm": 0.03}
    overrides = {
        "duration_s": 0.5,
        "events": [short],
        "sensors.1": {"name": "own", "inverter": "inv2"},
    }
    run = gridtwin.simulate("four_inverters", overrides=overrides)
    for sensor in ("pcc", "own"):
        healthy, fault = gridtwin.observe(run, {"model": "short_circuits", "sensor": sensor})
        assert (healthy.state, fault.fault) == ("healthy", "ca")
        assert 0.1 < fault.t_s < 0.145
    assert not any(x.fault for x in gridtwin.observe(run, {"model": "switches", "sensor": "own"}))


def test_without_a_model_the_command_takes_those_that_the_channels_allow(cli):
    frame = table(phasors("bc"))
    for columns, models in (
        (PHASE_WAVES, ["short_circuits", "switches"]),
        (PHASE_WAVES[3:5], ["switches"]),
    ):
        frame[["t_s", *columns]].to_csv("relay.csv", index=False)
        result = json.loads(cli("diagnose", "relay.csv", "--json")[1])
        assert [x["name"] for x in result["observers"]] == models
        assert {x["fault"] for x in result["verdicts"]} - {None} == set(["bc"][: len(models) - 1])
    frame[["t_s", "va_v"]].to_csv("volts.csv", index=False)
    code, _, errors = cli("diagnose", "volts.csv")
    assert code == 2 and "needs the phase currents" in errors


@pytest.mark.outside
def test_a_real_generators_faults_are_named_by_their_phases_and_blame_no_switch(outside_data):
    names = ("2-VGERA", "3-VGERB", "4-VGERC", "9-IGERAT", "10-IGERBT", "11-IGERCT")
    pairs = zip(("t_s", *PHASE_WAVES), ("1-Time", *names), strict=True)
    channels = [f"{x}={name}" for x, name in pairs]
    paths = sorted((outside_data / "data" / "faults" / "generator").glob("*.csv"))
    assert paths
    for path in paths:
        record = gridtwin.read_recording(path, channels)
        shorts, switches = (
            {x.fault for x in diagnose_record(record, gridtwin.Observer(model), True).changes}
            - {None}
            for model in ("short_circuits", "switches")
        )
        phases = re.search("TYPE_([ABC]+)", path.name)[1].lower()
        assert {name.rstrip("g") for name in shorts} == {phases} and not switches
