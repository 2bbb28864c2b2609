"""What is done by hand in a watched run, undone, and saved as a test that replays it."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import mismatch
from pages import data_of, stored
from rigs import opened, packet, run_until, scenario_with, udp_socket
from watched_runs import PLANT

import gridtwin
from gridtwin.dashboard.actions import WatchedRun, actions_of
from gridtwin.dashboard.menu import remedy_for
from gridtwin.dashboard.saving import Files, save_run
from gridtwin.report.conditions import conditions_of
from gridtwin.twin.hil.run import TwinRun
from gridtwin.twin.scenario.document import load_document

ROOT = Path(__file__).parents[2]


def act(run, seconds, kind=None, value=None):
    """Go on to a time, and then obey an order as it comes from a page."""
    run.run(seconds)
    if kind == "inject":
        is_attack = value["type"] in ("bias", "replay", "noise", "forged_command", "stealthy")
        value = {"at_s": run.twin.time_s + 50e-6 * is_attack} | value
    outcome = run.order(kind, value)
    run.run(seconds)
    outcome.result(0)


def undo(run, seconds):
    """Go on to a time, and press the button of everything that is in force."""
    run.run(seconds)
    for condition in conditions_of(run.twin.recording()):
        if condition.holds_at(seconds):
            remedy = remedy_for(condition)
            act(run, seconds, remedy["order"], remedy["value"])


@pytest.mark.parametrize("seed", [0, 3])
def test_what_was_done_by_hand_is_saved_as_a_test_that_replays_it(cli, seed):
    plant = PLANT | {"inverters": [{"name": "inv2", "protection": True}]}
    plant["events"] = [{"type": "load_step", "at_s": t_s, "scale": 1.2} for t_s in (0.05, 0.99)]
    Path("plant.yaml").write_text(json.dumps(plant))
    run = TwinRun(gridtwin.Twin("plant.yaml", seed), interval_s=5e-3, speed=None)
    run.keeps_all = True
    for action in (
        {"type": "open_switch", "inverter": "inv1", "switches": "a+"},
        {"type": "short_circuit", "bus": "site3", "phases": "ag", "r_ohm": 0.5, "for_s": 9},
        {"type": "grid_sag", "v_pu": 0.3},
        {"type": "replay", "sensor": "inv2", "delay_s": 0.033},
        {"type": "noise", "sensor": "pcc", "std_pu": 0.1},
        {"type": "forged_command", "inverter": "inv4", "p_w": 0},
    ):
        act(run, 0.1, "inject", action)
    undo(run, 0.35)
    run.run(0.9)
    live = run.twin.recording()
    assert [x.type for x in live.events[-2:]] == ["trip", "reset_trip"]
    assert not any(condition.holds_at(0.9) for condition in conditions_of(live))
    assert abs(live.read("inv2.ia_a")[-40:]).max() > 10
    files = Files.beside(Path("found.parquet"))
    save_run(WatchedRun(load_document("plant.yaml"), actions_of(run), run.twin.time_s), files)
    saved = gridtwin.read_recording("found.parquet")
    assert mismatch(live, gridtwin.simulate("found.yaml", seed)) < 1e-9
    assert np.allclose(saved.read("pcc.ia_a"), live.read("pcc.ia_a"))
    assert len(data_of("found.html")["conditions"]) == 9
    assert cli("test", "found.yaml")[0] == 0
    assert cli("run", "found.yaml", "--set", "events.1.switches=b+")[0] == 1


def test_a_breaker_that_a_relay_opened_can_be_closed():
    run = TwinRun(gridtwin.Twin(ROOT / "scenarios/library/relay_instantaneous.yaml"), speed=None)
    run.keeps_all = True
    undo(run, 0.3)
    run.run(0.5)
    volts = run.twin.recording().read("load.v_v")
    assert volts[590] < 10 and volts[-1] == pytest.approx(volts[0], rel=1e-3)


def test_a_fault_from_the_start_can_be_cleared_and_its_fuse_replaced(cli):
    plant = PLANT | {"inverters": [], "sensors": [{"name": "spur", "line": "cable2"}]}
    plant["fuses"] = [{"name": "spur", "line": "cable2", "rating_a": 200}]
    plant["events"] = [{"type": "short_circuit", "bus": "site2", "r_ohm": 0.01}]
    run = TwinRun(gridtwin.Twin(plant), interval_s=5e-3, speed=None)
    run.keeps_all = True
    undo(run, 0.2)
    run.run(0.4)
    live = run.twin.recording()
    assert not any(condition.holds_at(0.4) for condition in conditions_of(live))
    power, healthy = live.read("spur.p_w"), gridtwin.simulate(plant | {"events": []})
    assert abs(power[390]) < 1 and power[-1] == pytest.approx(healthy.read("spur.p_w")[-1], 1e-3)
    save_run(WatchedRun(load_document(plant), actions_of(run), 0.4), Files.beside(Path("found")))
    assert mismatch(live, gridtwin.simulate("found.yaml")) < 1e-9


def test_a_reset_mends_no_other_fault():
    events = [
        {"type": "trip", "at_s": 0.02},
        {"type": "open_switch", "at_s": 0.04, "switches": "a+"},
    ]
    events = [x | {"inverter": "inv2"} for x in (*events, {"type": "reset_trip", "at_s": 0.06})]
    current = gridtwin.simulate(PLANT | {"events": events, "duration_s": 0.3}).read("inv2.ia_a")
    assert abs(current[100:120]).max() < 1
    assert current[-40:].max() < -0.3 * current[-40:].min()


def test_a_plant_with_a_link_is_saved_with_what_was_ended(cli, tmp_path):
    hil = {"role": "plant", "udp": {}, "rate_hz": 200, "send": ["inv1.p_w"]}
    with opened(tmp_path, hil) as run:
        run.keeps_all = True
        act(run, 0.02, "inject", {"type": "short_circuit", "line": "cable2", "r_ohm": 0.1})
        undo(run, 0.06)
        run.run(0.12)
    save_run(
        WatchedRun(load_document(scenario_with(hil)), actions_of(run), 0), Files.beside(Path("rig"))
    )
    saved = gridtwin.read_recording("rig.parquet").read("inv1.ia_a")
    assert np.array_equal(saved, run.twin.recording().read("inv1.ia_a"))
    assert [x["until_s"] for x in data_of("rig.html")["conditions"]] == [0.06]
    assert cli("hil", "rig.yaml", "--replay", "rig.hil")[0] == 0


def test_a_circuit_that_was_refined_by_hand_replays_closely(cli):
    run = TwinRun(gridtwin.Twin(PLANT), interval_s=5e-3, speed=None)
    run.keeps_all = True
    act(run, 0.02, "inject", {"type": "short_circuit", "line": "cable2", "r_ohm": 0.1})
    act(run, 0.04, "inject", {"type": "breaker", "line": "cable3"})
    undo(run, 0.08)
    run.run(0.15)
    save_run(WatchedRun(load_document(PLANT), actions_of(run), 0.15), Files.beside(Path("found")))
    assert mismatch(run.twin.recording(), gridtwin.simulate("found.yaml")) < 1e-3


def test_an_attack_on_an_outside_plant_can_be_ended_and_the_run_saved(cli, tmp_path):
    hil = {"role": "monitor", "udp": {}, "receive": ["inv1.va_v"]}
    with opened(tmp_path, hil) as run, udp_socket(run.link) as link:
        bias = {"type": "bias", "sensor": "inv1", "channels": ["va_v"], "value": 5}
        for k, order in enumerate([("inject", bias), ("end", ["attack", 0]), ()]):
            link.send(packet(k, k / 100 + 1.0 * (k == 2), *[100.0] * 20))
            run_until(run, lambda k=k: run.health.received > k)
            assert run.stream.read("inv1.va_v") == 100 + 5 * (k == 1)
            outcome = order and run.order(*order)
            run_until(run, lambda outcome=outcome: not outcome or outcome.done())
    files = Files.beside(Path("rig.csv"))
    save_run(WatchedRun(load_document(scenario_with(hil)), actions_of(run), 0), files)
    samples = stored(data_of("rig.html")["tracks"], "inv1.va_v")[1]
    assert samples[[0, 30, -1]].tolist() == [100, 105, 100] and np.isnan(samples[40:-20]).all()
    assert cli("hil", "rig.yaml", "--replay", "rig.hil")[0] == 0
