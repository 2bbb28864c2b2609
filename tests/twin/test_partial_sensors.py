"""Sensors and relays on one or two phases, against OpenDSS's solution and closed forms."""

import feeder_checks as dss
import ieee13
import numpy as np
import pytest
from numpy.testing import assert_allclose

import gridtwin

MIXED = ieee13.STORED / "mixed.dss"
# Each sensor's element in OpenDSS, and its place in a scenario.
PLACES = {
    "one": ("line.lateral", {"line": "lateral"}),
    "two": ("line.vee", {"line": "vee"}),
    "legs": ("load.oven", {"load": "oven"}),
}


def expected_levels(element):
    engine = dss.solved(MIXED)
    engine.Circuit.SetActiveElement(element)
    own, count = engine.CktElement, engine.CktElement.NumConductors()
    v, i = (np.asarray(x).view(complex)[:count] for x in (own.Voltages(), own.Currents()))
    power = np.vdot(i, v)
    return np.sqrt(3 * np.mean(abs(v) ** 2)), power.real, power.imag, np.sqrt(2) * abs(i).max()


def watched(duration_s=0.05, events=(), **keys):
    sensors = [{"name": name} | place | keys for name, (_, place) in PLACES.items()]
    scenario = {"network": str(MIXED), "duration_s": duration_s, "sensors": sensors}
    return gridtwin.simulate(scenario | {"events": list(events)})


@pytest.mark.parametrize("keys", [{}, {"rate_hz": 1000, "delay_s": 0.01}, {"rate_hz": 50}])
def test_levels_are_true_and_steady_from_the_first_sample_with_and_without_errors(keys):
    errors = {"voltage": {"gain_error_pu": 0.02}, "current": {"phase_error_deg": 10}}
    run = watched(**keys, **errors)
    for name, (element, _) in PLACES.items():
        v, p, q, _ = expected_levels(element)
        read = 1.02 * complex(p, q) * np.exp(-1j * np.radians(10))
        for truth, (volts, power) in {True: (v, complex(p, q)), False: (1.02 * v, read)}.items():
            assert_allclose(run.read(f"{name}.v_v", truth), volts, rtol=2e-4)
            both = run.read(f"{name}.p_w", truth) + 1j * run.read(f"{name}.q_var", truth)
            assert_allclose(both, power, rtol=5e-4)
            assert_allclose(run.read(f"{name}.f_hz", truth), 60, atol=2e-3)


def test_off_the_nominal_frequency_nothing_ripples():
    ramp = {"type": "frequency_ramp", "for_s": 0.1, "rate_hz_per_s": -15}
    run = watched(0.6, [ramp])
    for name in PLACES:
        assert_allclose(run.read(f"{name}.f_hz")[-100:], 58.5, atol=5e-3)
        assert np.ptp(run.read(f"{name}.v_v")[-100:]) < 3e-4 * run.full_scale_of(f"{name}.v_v")


def test_full_scales_and_readings_ignore_absent_phases():
    sensors = [{"name": x, "bus": x} for x in ("pole", "4", "house")]
    sensors += [{"name": "farm", "load": "farm"}]
    run = gridtwin.simulate({"network": str(MIXED), "duration_s": 0.05, "sensors": sensors})
    assert run.full_scale_of("farm.ia_a") == pytest.approx(expected_levels("load.farm")[3], 0.1)
    for bus in ("pole", "4", "house"):
        assert_allclose(run.read(f"{bus}.v_positive_v") * 3**0.5, run.read(f"{bus}.v_v"), 2e-3)
        assert run.read(f"{bus}.v_unbalance_pu").max() < 0.03
    assert_allclose(3 * run.read("farm.i_zero_a"), run.read("farm.ia_h1_a"))
    assert np.isnan(run.read("pole.vab_rms_v")).all()


@pytest.mark.parametrize(
    ("place", "bus"),
    [({"line": "lateral"}, "pole"), ({"line": "vee"}, "4"), ({"load": "oven"}, "")],
)
def test_relays_ignore_absent_phases_and_know_the_direction_of_a_fault(place, bus):
    stages = [{"of": "v_pu", "below": 0.85}, {"of": "v_pu", "above": 1.1}]
    relays = {"stages": {"stages": [x | {"for_s": 0.08} for x in stages]}}
    event = {"type": "grid_sag", "v_pu": 0.7}
    if bus:
        earth = {"earth_pickup_a": 300, "earth_tms": 0.01}
        relays |= {way: earth | {"direction": way} for way in ("forward", "reverse")}
        event = {"type": "short_circuit", "bus": bus, "r_ohm": 0.5}
    run = gridtwin.simulate(
        {
            "network": str(MIXED),
            "duration_s": 0.25,
            "sensors": [{"name": "s"} | place],
            "relays": [{"name": x, "sensor": "s"} | keys for x, keys in relays.items()],
            "events": [event | {"at_s": 0.08}],
        }
    )
    trips = [x for x in run.events if x.type == "breaker"]
    assert min(x.at_s for x in trips) > 0.08
    names = [x.cause.split(",")[0].split()[1] for x in trips]
    assert names[0] == ("forward" if bus else "stages") and "reverse" not in names
