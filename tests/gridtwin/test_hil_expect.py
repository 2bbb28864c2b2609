"""A scenario's expectations, judged over a HIL run."""

import json
import socket
from pathlib import Path

import pytest
from hil_cases import PEERS, process
from rigs import half_wave_observer, opened, packet, run_until, scenario_with, udp_socket

import gridtwin
from gridtwin.hil import judge_hil

FAULT = {"type": "open_switch", "at_s": 1.2, "inverter": "inv1", "switches": "a+"}
OBSERVED = {"observers": ["fomads"]}  # which each test replaces with a quicker one


def test_the_exit_code_says_whether_the_controller_met_the_expectations(cli):
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*free.getsockname())
    hil = {"role": "plant", "udp": {"listen": address}, "lockstep": True, "watchdog_s": 60}
    expect = [{"signal": "inv1.p_w", "from_s": 0.5, "near": 66e3, "within": 5e3}]
    more = {"duration_s": 0.8, "expect": expect, "inverters": [{"name": "inv1", "p_w": 30e3}]}
    scenario = scenario_with(hil | {"receive": ["inv1.p_w"], "wait_s": 60}, **more)
    Path("rig.yaml").write_text(json.dumps(scenario))
    assert cli("run", "rig.yaml")[0] == 1
    with process(PEERS, "dispatcher", address):
        code, output, _ = cli("hil", "rig.yaml", "--record", "run.hil")
    assert (code, "passed: inv1.p_w within [61000, 71000] over 0.5 to 0.8 s" in output) == (0, True)
    code, output, _ = cli("hil", "rig.yaml", "--replay", "run.hil", "--set", "expect.0.within=1")
    assert (code, "FAILED: inv1.p_w" in output) == (1, True)
    unheard = "--set", "hil.lockstep=false", "--set", "hil.wait_s=0"
    code, output, _ = cli("hil", "rig.yaml", *unheard, "--seconds", 0.01, "--json")
    summary = json.loads(output)
    assert (code, summary["passed"], summary["error"]) == (1, False, None)
    assert "needs the run up to 0.5 s: got its end at 0.01 s" in summary["expectations"][0]["text"]


@pytest.mark.parametrize("is_whole", [False, True])
def test_a_plant_is_judged_as_a_plain_run_is(cli, tmp_path, is_whole):
    expect = [
        {"signal": "inv1.p_w", "stat": "mean", "max": 0},
        {"signal": "pcc.v_v", "truth": True, "until_s": 1.1, "near": 400, "within": 10},
        {"event": "open_switch", "from_s": 1},
        {"event": "open_switch", "happens": False},
        *[{"alarm": "range", "until_s": 1, "happens": False}, {"matches": "stored.parquet"}]
        * is_whole,
    ]
    hil = {"role": "plant", "udp": {}, "rate_hz": 100}
    more = {"duration_s": 4.5, "events": [FAULT], "expect": expect}
    Path("rig.yaml").write_text(json.dumps(scenario_with(hil, **more)))
    gridtwin.simulate("rig.yaml").save("stored.parquet")
    with opened(tmp_path, hil, **more) as run:
        run.pacer.speed = 1000
        run.run(4.5)
    judgement = judge_hil("rig.yaml", run.journal.path, {"hil.udp.listen": 1})
    plain = json.loads(cli("run", "rig.yaml", "--json")[1])["expectations"]
    assert [{"passed": x.passed, "text": str(x)} for x in judgement.outcomes] == plain
    assert [x["passed"] for x in plain] == [False, True, True, False, *[True, True] * is_whole]
    assert not judgement.passed


def test_an_outside_plant_is_judged_on_what_it_sent_and_on_verdicts(tmp_path):
    hil = {"role": "monitor", "udp": {}, "receive": ["inv1"]}
    fault = FAULT | {"at_s": 0.1}
    sent = gridtwin.simulate(scenario_with(None, events=[fault], duration_s=0.2))
    with opened(tmp_path, hil) as run, udp_socket(run.link) as link:
        for k, rows in enumerate(sent.to_pandas(sensor="inv1").values[:400, 1:].reshape(4, -1)):
            link.send(packet(k, k * 0.05, *rows))
        run_until(run, lambda: run.health.received == 4)
    lowest = sent.read("inv1.p_w")[:400].min()
    expect = [
        {"signal": "inv1.p_w", "stat": "lowest", "until_s": 0.2, "near": lowest, "within": 0},
        {"verdict": "inv1 a+", "from_s": 0.1, "within_s": 0.06},
        {"verdict": "healthy"},
        {"signal": "pcc.v_v", "min": 0},
        {"event": "trip", "happens": False},
    ]
    scenario = scenario_with(hil, expect=expect, **OBSERVED)
    judgement = judge_hil(scenario, run.journal.path, observers=half_wave_observer())
    assert [x.passed for x in judgement.outcomes] == [True, True, False]
    assert judgement.left_out == [
        "expect[3] needs pcc.v_v in hil.receive",
        "expect[4] needs a simulated plant, and this one is outside",
    ]


def test_a_run_that_never_began_meets_no_expectation(tmp_path):
    hil = {"role": "plant", "udp": {}, "receive": ["inv1.p_w"], "wait_s": 0.01}
    more = {"expect": [{"event": "trip", "happens": False}]}
    with opened(tmp_path, hil, **more) as run:
        run.run()
    assert not judge_hil(scenario_with(hil, **more), run.journal.path).passed
