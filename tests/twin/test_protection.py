"""Operating times of relays, reclosers and fuses against their closed forms."""

import numpy as np
import pytest
from helpers import two_buses

import gridtwin
from gridtwin.report.grading import grading_figure

FAULT = {"type": "short_circuit", "at_s": 0.1, "bus": 1, "r_ohm": 0.05}
IEEE = {
    "ieee_moderately": (0.0515, 0.114, 0.02),
    "ieee_very": (19.61, 0.491, 2),
    "ieee_extremely": (28.2, 0.1217, 2),
}


def feeder(events=(FAULT,), relay=None, fuse=None, duration_s=2, load_va=0j, f_hz=50, **keys):
    return {
        "network": two_buses(km=0.3, rx=0.5, load_va=load_va, f_hz=f_hz),
        "duration_s": duration_s,
        "sensors": [{"name": "s", "line": 0}],
        "relays": [{"name": "r", "sensor": "s"} | relay] if relay else [],
        "fuses": [{"name": "f", "line": 0} | fuse] if fuse else [],
        "events": list(events),
    } | keys


def operations(run):
    return [(x.at_s, x.cause.partition(", ")[2]) for x in run.events if getattr(x, "cause", None)]


def current_a(run, at_s, phase="a"):
    """The RMS over the 0.1 s before a time, which is whole cycles of 50 Hz and of 60 Hz."""
    end = round(at_s * 2000)
    return np.sqrt(np.mean(run.read(f"s.i{phase}_a")[end - 200 : end] ** 2))


def ieee_s(curve, multiple, dial):
    a, b, p = IEEE[curve]
    return dial * (a / (multiple**p - 1) + b)


@pytest.mark.parametrize("curve", IEEE)
@pytest.mark.parametrize(("pickup_a", "f_hz"), [(200, 50), (700, 60)])
def test_ieee_curves_are_followed(curve, pickup_a, f_hz):
    relay = {"curve": curve, "pickup_a": pickup_a, "tms": 0.6}
    run = gridtwin.simulate(feeder(relay=relay, f_hz=f_hz, duration_s=4))
    ((at_s, _),) = operations(run)
    assert at_s - 0.1 == pytest.approx(ieee_s(curve, current_a(run, 0.25) / pickup_a, 0.6), 0.02)


@pytest.mark.parametrize("timed_reset", [False, True])
def test_a_disc_remembers_an_earlier_fault(timed_reset):
    relay = {"curve": "ieee_moderately", "pickup_a": 600, "tms": 0.5, "timed_reset": timed_reset}
    run = gridtwin.simulate(
        feeder([FAULT | {"until_s": 0.8}, FAULT | {"at_s": 1.3}], relay, duration_s=3)
    )
    whole_s = ieee_s("ieee_moderately", current_a(run, 0.3) / 600, 0.5)
    left = 1 - timed_reset * (0.7 / whole_s - 0.5 / (0.5 * 4.85))
    assert operations(run)[0][0] - 1.3 == pytest.approx(left * whole_s, abs=0.015)


RECLOSER = {
    "curve": "ieee_very",
    "pickup_a": 300,
    "tms": 0.4,
    "breaker_s": 0.03,
    "reclosing": {"dead_s": [0.2, 0.5], "fast_tms": 0.15, "reclaim_s": 1},
}


def test_a_recloser_goes_fast_then_slow_to_lockout():
    run = gridtwin.simulate(feeder(relay=RECLOSER, duration_s=4))
    times, causes = zip(*operations(run), strict=True)
    assert causes == (*("inverse time", "reclosing") * 2, "inverse time, lockout")
    multiple = current_a(run, 0.23) / 300
    fast, slow = (ieee_s("ieee_very", multiple, dial) + 0.03 for dial in (0.15, 0.4))
    assert np.diff([0.1, *times]) == pytest.approx([fast, 0.2, slow, 0.5, slow], abs=0.006)
    assert current_a(run, 4) < 1e-3


def test_a_recloser_starts_anew_after_its_reclaim_time_and_lists_only_what_it_did():
    faults = [FAULT | {"for_s": 0.3}, FAULT | {"at_s": 2}]
    run = gridtwin.simulate(feeder(faults, RECLOSER, duration_s=2.3, load_va=20e3))
    (first_s, _), _, (second_s, cause) = operations(run)
    assert (second_s - 2, cause) == (pytest.approx(first_s - 0.1, abs=0.002), "inverse time")
    assert current_a(run, 1.9) == pytest.approx(current_a(run, 0.1), rel=1e-3)


@pytest.mark.parametrize(("rating_a", "ratio", "load_va"), [(250, 7, 0), (150, 12, 150e3)])
def test_a_fuse_melts_as_its_heat_says_in_the_faulted_phase_alone(rating_a, ratio, load_va):
    fuse = {"rating_a": rating_a, "speed_ratio": ratio}
    run = gridtwin.simulate(feeder([FAULT | {"phases": "bg"}], None, fuse, 4, load_va))
    assert [x.phases for x in run.events[1:]] == ["b"]
    before, during = ((current_a(run, t, "b") / (2 * rating_a)) ** 2 for t in (0.1, 0.25))
    melting_s = 0.1 * np.log((during - 1) / (during - before)) / np.log(1 - ratio**-2)
    assert run.events[1].at_s - 0.1 == pytest.approx(melting_s, rel=0.01)
    assert current_a(run, 4, "b") < 0.01
    assert current_a(run, 4) >= 0.7 * current_a(run, 0.1)


def test_a_blown_fuse_stays_open_when_its_breaker_recloses_and_in_a_rebuilt_circuit():
    events = [
        {"type": "blown_fuse", "at_s": 0.1, "fuse": "f", "phases": "a"},
        {"type": "breaker", "at_s": 0.2, "for_s": 0.1, "line": 0},
    ]
    twin = gridtwin.Twin(feeder(events, fuse={"rating_a": 100}, load_va=30e3))
    twin.advance(0.25)
    twin.apply(FAULT | {"at_s": 0.6, "bus": None, "line": 0, "phases": "abc"})
    twin.advance(1.5)
    run = twin.recording()
    assert current_a(run, 0.5) < 0.01 < 20 < current_a(run, 0.5, "b")
    assert [cause for _, cause in operations(run)][:1] == ["melted"]
    assert current_a(run, 1.75, "b") < 0.01


def test_a_new_link_conducts_only_once_its_breaker_is_closed_and_starts_cold():
    events = [
        FAULT | {"phases": "ag", "for_s": 0.2},
        {"type": "breaker", "at_s": 0.4, "until_s": 0.7, "line": 0},
        {"type": "replace_fuse", "at_s": 0.5, "fuse": "f"},
    ]
    run = gridtwin.simulate(feeder(events, None, {"rating_a": 100}, 1, 30e3))
    assert [cause for _, cause in operations(run)] == ["melted"]
    assert current_a(run, 0.4) < 0.01 and current_a(run, 0.69) < 0.01
    assert current_a(run, 1) == pytest.approx(current_a(run, 0.1), rel=1e-3)


@pytest.mark.parametrize("f_hz", [50, 60])
@pytest.mark.parametrize(
    ("stage", "event", "cause", "crossing_s", "cycles"),
    [
        ({"of": "v_pu", "below": 0.8}, {"v_pu": 0.5, "phases": "b"}, "undervoltage", 0, (0, 1)),
        ({"of": "v_pu", "above": 1.1}, {"v_pu": 1.103}, "overvoltage", 0, (0, 1.1)),
        ({"of": "df_hz", "below": -0.6}, {"rate_hz_per_s": -2}, "underfrequency", 0.3, (0.4, 0.6)),
        ({"of": "df_hz", "above": 0.2}, {"rate_hz_per_s": 1}, "overfrequency", 0.2, (0.4, 0.6)),
        ({"of": "rocof_hz_per_s", "below": -1}, {"rate_hz_per_s": -2}, "RoCoF", 0.05, (0.4, 0.6)),
    ],
)
def test_a_stage_trips_its_time_after_the_limit_is_passed(
    f_hz, stage, event, cause, crossing_s, cycles
):
    kind = "grid_sag" if "v_pu" in event else "frequency_ramp"
    events = [{"type": kind, "at_s": 0.1, "for_s": 0.7} | event]
    relay = {
        "line": 0,
        "stages": [{"of": "v_pu", "above": 1.5, "for_s": 0}, stage | {"for_s": 0.15}],
    }
    run = gridtwin.simulate(
        feeder(events, relay, None, 0.8, f_hz=f_hz, sensors=[{"name": "s", "bus": 0}])
    )
    ((at_s, why),) = operations(run)
    assert why == cause
    assert cycles[0] <= (at_s - 0.25 - crossing_s) * f_hz <= cycles[1]


def test_stages_ride_through_a_phase_jump_a_brief_fault_and_a_sag_just_inside_the_limit():
    stages = [{"of": "v_pu", "below": 0.8, "for_s": 0.1}]
    for of in ("df_hz", "rocof_hz_per_s"):
        stages += [
            {"of": of, "above": 0.5, "for_s": 0.05},
            {"of": of, "below": -0.5, "for_s": 0.05},
        ]
    events = [
        {"type": "phase_jump", "at_s": 0.1, "angle_deg": 20},
        FAULT | {"at_s": 0.4, "for_s": 0.06, "bus": 0, "r_ohm": 0.005},
        {"type": "grid_sag", "at_s": 0.8, "v_pu": 0.803},
    ]
    assert operations(gridtwin.simulate(feeder(events, {"stages": stages}, f_hz=60))) == []


@pytest.mark.parametrize(("second_pu", "trips"), [(0.13, True), (0.17, False)])
def test_restraint_holds_a_trip_back_above_its_share_of_second_harmonic(second_pu, trips, tmp_path):
    t_s = np.arange(4001) / 10000
    angles = 2 * np.pi * (50 * t_s - np.arange(3)[:, None] / 3)
    volts = 326 * (np.cos(angles) + second_pu * np.cos(2 * angles))
    table, header = np.vstack([t_s, volts]).T, "t_s,va_v,vb_v,vc_v"
    np.savetxt(path := tmp_path / "grid.csv", table, delimiter=",", header=header, comments="")
    relay = {"instantaneous_a": 50, "inrush_restraint_pu": 0.15}
    resistor = FAULT | {"r_ohm": 2}
    run = gridtwin.simulate(feeder([resistor], relay, None, 0.4, grids=[{"recording": str(path)}]))
    assert bool(operations(run)) == trips


def test_restraint_delays_a_trip_on_a_fault_by_little_more_than_a_cycle():
    relay = {"instantaneous_a": 500, "inrush_restraint_pu": 0.15}
    ((at_s, _),) = operations(gridtwin.simulate(feeder(relay=relay, duration_s=0.3)))
    assert 0.11 < at_s < 0.127


def test_lanes_operate_as_single_runs_do():
    relay = RECLOSER | {"inrush_restraint_pu": {"uniform": [0.1, 0.2]}}
    scenario = feeder(relay=relay, fuse={"rating_a": {"uniform": [150, 300]}})
    stage = {"of": "v_pu", "below": 0.95, "for_s": {"uniform": [1, 2]}}
    scenario["relays"].append({"name": "low", "sensor": "s", "stages": [stage]})
    for run in gridtwin.simulate_many(scenario, 8):
        times, causes = zip(*operations(gridtwin.simulate(scenario, run.seed)), strict=True)
        assert operations(run) == list(zip(map(pytest.approx, times), causes, strict=True))
        assert "melted" in causes


def test_the_report_puts_each_operation_on_its_curve():
    runs = [feeder(relay=RECLOSER, duration_s=4), feeder(fuse={"rating_a": 200})]
    for run, name in zip(map(gridtwin.simulate, runs), ("relay r", "fuse f"), strict=True):
        traces = {trace["name"]: trace for trace in grading_figure(run)["data"]}
        assert traces["abcg fault at 0.1 s"]["x"][0] == pytest.approx(current_a(run, 0.23), 0.01)
        dots, curve = traces[f"{name} operated"], traces[name]
        on_curve = np.interp(max(dots["x"]), curve["x"], curve["y"])
        assert max(dots["y"]) == pytest.approx(on_curve, rel=0.03)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"relay": {"tms": 1}}, "needs one of pickup_a"),
        ({"relay": {"pickup_a": 1, "timed_reset": True}}, "needs an IEEE curve"),
        ({"relay": {"stages": [{"of": "df_hz", "below": 49, "for_s": 0}]}}, "would trip"),
        ({"fuse": {"rating_a": 1, "line": None, "ext_grid": 0, "bus": 1}}, "does not touch"),
        ({"events": [{"type": "blown_fuse", "fuse": "x"}]}, "fuse"),
        (
            {
                "relay": {"stages": [{"of": "v_pu", "below": 0.5, "for_s": 0}]},
                "sensors": [{"name": "s", "bus": 0}],
            },
            "needs an element to open",
        ),
    ],
)
def test_impossible_settings_are_refused(keys, cause):
    with pytest.raises(gridtwin.InputError, match=cause):
        gridtwin.simulate(feeder(**keys))
