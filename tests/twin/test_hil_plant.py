"""The twin as a plant and as half of a network, against peers that behave and peers that do not."""

import itertools
import json
import math
import random
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hil_cases import EXAMPLES, PATIENT, PEERS, coupled_errors, external_vsg, process, vsg_nrmse
from numpy.testing import assert_allclose
from rigs import (
    address_of,
    half_wave_observer,
    opened,
    packet,
    run_until,
    running,
    scenario_with,
    udp_socket,
    unpacked,
    verdicts_of,
    wait_until,
)

import gridtwin
from gridtwin.hil import open_hil, replay_hil
from gridtwin.twin.hil.journal import HilRecord
from gridtwin.twin.hil.run import TwinRun
from gridtwin.twin.hil.transports.link import Frame

LOCKSTEP = {"role": "plant", "udp": {}, "lockstep": True, "send": ["inv1.p_w"]}
DISPATCH = LOCKSTEP | {"receive": ["inv1.p_w"]}


def answer(run, link, ticks, *values):
    """Answer the next ticks in advance, and run them."""
    first = round(run.twin.time_s * 1e3)
    for k in range(first, first + ticks):
        link.send(packet(k, k * 1e-3, *values))
        run.run((k + 1) * 1e-3)


def test_an_external_vsg_equals_the_built_in_one(tmp_path):
    run, _ = external_vsg(tmp_path, 0.95)
    record = HilRecord(run.journal.path)
    assert np.ptp(record.to_pandas("sent")["bus.p_w"]) > 30e3
    assert vsg_nrmse(record, 0.95) < 1e-6


def test_a_divided_network_settles_where_the_whole_one_does(tmp_path):
    moved_pu, error_pu = coupled_errors(tmp_path)
    assert moved_pu > 5e-3
    assert error_pu < 1e-4


def test_commands_are_limited_delayed_and_attacked(tmp_path):
    receive = [{"name": "inv1.p_w", "max": 90e3, "max_per_s": 1e6}]
    more = {
        "inverters": [{"name": "inv1", "p_w": 50e3}],
        "attacks": [
            {"type": "bias", "sensor": "inv1", "channels": "p_w", "value": 7e3, "at_s": 0.5},
            {"type": "forged_command", "inverter": "inv1", "p_w": 20e3, "at_s": 0.5},
        ],
    }
    hil = LOCKSTEP | {"receive": receive, "delay_s": 0.002}
    with opened(tmp_path, hil, **more) as run, udp_socket(run.link) as link:
        answer(run, link, 490, 1e9)
        assert run.twin.read("inv1.p_w") == pytest.approx(90e3, rel=0.02)
        answer(run, link, 510, 1e9)
    record = HilRecord(run.journal.path)
    commands = record.to_pandas("commanded")
    assert commands.t_s[0] == pytest.approx(0.002)
    assert_allclose(commands["inv1.p_w"][:50], np.minimum(51e3 + 1e3 * np.arange(50), 90e3))
    assert record.to_pandas("sent")["inv1.p_w"].iloc[-1] == pytest.approx(27e3, rel=0.05)
    assert run.health.limited == 998


def test_bad_packets_are_counted_and_never_act(tmp_path):
    with (
        opened(tmp_path, DISPATCH | {"peers": ["127.0.0.1"]}) as run,
        udp_socket(run.link) as link,
        udp_socket(run.link, "127.0.0.2") as unnamed,
        udp_socket(run.link) as second,
    ):
        unnamed.send(packet(0, 0, -1))
        answer(run, link, 3, 50e3)
        second.send(packet(3, 3e-3, -1))
        for data in (
            packet(3, 3e-3, -1)[:-1],
            packet(3, 3e-3, math.nan),
            packet(3, 3e-3, math.inf),
            b"?" + packet(3, 3e-3, -1)[1:],
            packet(10**6, 3e-3, -1),
            packet(2, 3e-3, -1),
            packet(1, 3e-3, -1),
            packet(3, 2e-3, -1),
            packet(6, 3e-3, 60e3),
        ):
            link.send(data)
        run.run(4e-3)
        unnamed.setblocking(False)
        with pytest.raises(BlockingIOError):
            unnamed.recv(99)
    counts = {"strangers": 2, "short": 1, "invalid": 4, "repeated": 1, "reordered": 1, "late": 1}
    assert vars(run.health).items() >= (counts | {"lost": 2, "received": 4}).items()
    assert HilRecord(run.journal.path).to_pandas()["inv1.p_w"].tolist() == [50e3] * 3 + [60e3]


def test_a_relay_opens_a_breaker_and_reads_its_status(tmp_path):
    breaker = "line.cable1.closed"
    hil = LOCKSTEP | {"send": [breaker, "t_s", "cable.p_w"], "receive": [breaker]}
    sensors = [{"name": "cable", "line": "cable1"}]
    with opened(tmp_path, hil, sensors=sensors) as run, udp_socket(run.link) as link:
        answer(run, link, 10, 1)
        answer(run, link, 40, 0)
    sent = HilRecord(run.journal.path).to_pandas("sent")
    assert sent[breaker][:11].all()
    assert not sent[breaker][25:].any()
    assert abs(sent["cable.p_w"].iloc[-1]) < 1e-3 * abs(sent["cable.p_w"][0])


def test_silence_brings_the_safe_state_a_restarted_peer_resumes_and_the_replay_agrees(tmp_path):
    hil = LOCKSTEP | {"receive": [{"name": "inv1.p_w", "safe": 5e3}], "watchdog_s": 0.05}
    with opened(tmp_path, hil, observers=half_wave_observer()) as run:
        with udp_socket(run.link) as link:
            answer(run, link, 50, 80e3)
            run_until(run, lambda: run.health.state == "silent")
            assert run.twin.recording().events[-1].p_w == 5e3
            run.order(
                "inject", {"type": "open_switch", "inverter": "inv1", "switches": "a+", "at_s": 0.9}
            )
            with udp_socket(run.link) as restarted:
                for k in range(1200):
                    restarted.send(packet(k, (50 + k) * 1e-3, 70e3))
                    run.run((51 + k) * 1e-3)
        truth = run.twin.read("inv1.ia_a")
    assert (run.health.silences, run.failure) == (1, None)
    out = tmp_path / "run.parquet"
    again = replay_hil(
        scenario_with(hil), run.journal.path, out=out, observers=half_wave_observer()
    )
    assert again.replay_error == 0
    assert verdicts_of(again) == verdicts_of(run)
    assert verdicts_of(run)[-1][1] == "inv1 a+"
    table = pd.read_parquet(out)
    assert_allclose(table.t_s, np.arange(2501) / 2000)
    assert table["inv1.ia_a"].iloc[-1] == truth
    changed = replay_hil(scenario_with(hil), run.journal.path, {"inverters.inv1.inertia_s": 3})
    assert changed.replay_error > 100


def test_a_silent_modulator_trips_its_inverter_and_can_stop_the_run(tmp_path):
    overrides = {"hil.watchdog_s": 0.05, "hil.on_silence": "stop"}
    with (
        open_hil(EXAMPLES / "vsg.yaml", 0, overrides, record=tmp_path / "r.hil") as run,
        udp_socket(run.link) as link,
    ):
        link.send(packet(0, 0, 0.8, -0.4, -0.4))
        run.run()
    assert run.failure == "the peer was silent for 0.05 s"
    run.twin.advance(0.05)
    assert abs(run.twin.read("bus.p_w")) < 1


def test_a_bad_network_changes_nothing_in_lock_step(tmp_path):
    """Between twin and controller, 5% of packets are lost, and others swapped, doubled or noise."""
    chance, is_over = random.Random(1), threading.Event()

    def relay(source, send):
        held = b""
        while not is_over.is_set():
            try:
                data, sender = source.recvfrom(999)
            except (TimeoutError, ConnectionError):
                continue
            senders[source], luck = sender, chance.random()
            ahead = {0: [], 1: [data, data], 2: [chance.randbytes(len(data)), data[:9], data]}
            for each in ahead.get(int(luck * 20), [data, held] if luck > 0.9 else [data]):
                send(each)
            held = data

    senders = {}
    with (
        open_hil(EXAMPLES / "vsg.yaml", 0, PATIENT, record=tmp_path / "r.hil") as run,
        udp_socket(run.link) as near,
        udp_socket() as far,
        process(EXAMPLES / "vsg_controller.py", "{}:{}".format(*far.getsockname())),
    ):
        sends = {far: near.send, near: lambda data: far.sendto(data, senders[far])}
        threads = [threading.Thread(target=relay, args=pair) for pair in sends.items()]
        for link, thread in zip(sends, threads, strict=True):
            link.settimeout(0.05)
            thread.start()
        run.run(0.04)
        is_over.set()
        for thread in threads:
            thread.join()
    health = run.health
    assert min(health.short, health.invalid, health.repeated, health.reordered) > 0
    assert vsg_nrmse(HilRecord(run.journal.path), 0.04) < 1e-6


def test_a_paced_run_outlives_a_killed_controller(tmp_path):
    hil = DISPATCH | {"lockstep": False, "watchdog_s": 0.2, "late_s": 60}
    with opened(tmp_path, hil) as run:
        for _ in range(2):
            with process(PEERS, "dispatcher", run.link.address):
                run_until(run, lambda heard=run.health.received: run.health.received > heard + 20)
            run_until(run, lambda: run.health.state == "silent")
    record = HilRecord(run.journal.path)
    commands = record.to_pandas("commanded")["inv1.p_w"]
    assert (commands == 0).sum() == run.health.silences >= 2
    assert (commands.iloc[-1], run.failure) == (0, None)
    assert_allclose(record.to_pandas("sent").t_s.diff()[1:], 1e-3)
    assert replay_hil(scenario_with(hil), record.path).replay_error == 0


def test_a_killed_run_leaves_a_record_that_replays(cli):
    Path("rig.yaml").write_text(json.dumps(scenario_with(DISPATCH | {"watchdog_s": 600})))
    command = [sys.executable, "-m", "gridtwin", "hil", "rig.yaml", "--record", "run.hil"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as twin, udp_socket() as link:
        try:
            port = next(x[1] for line in twin.stderr if (x := re.search(r"0\.1:(\d+)", line)))
            link.connect(("127.0.0.1", int(port)))
            link.send(b"")
            while (sample := unpacked(link.recv(99)))[0] < 100:
                link.send(packet(*sample[:2], 30e3))
            wait_until(lambda: len(HilRecord("run.hil").to_pandas("sent")) == 101)
        finally:
            twin.kill()
    code, output, _ = cli("hil", "rig.yaml", "--replay", "run.hil", "--out", "run.csv", "--json")
    assert (code, json.loads(output)["replay_error"]) == (0, 0)
    assert pd.read_csv("run.csv")["inv1.p_w"].iloc[-1] == sample[2]
    assert cli("hil", "rig.yaml", "--replay", "run.hil", "--set", "step_s=1e-4")[0] == 1
    assert (
        "its rate_hz is"
        in cli("hil", "rig.yaml", "--replay", "run.hil", "--set", "hil.rate_hz=100")[2]
    )
    assert "File exists" in cli("hil", "rig.yaml", "--record", "run.hil")[2]


def test_a_paced_plant_reports_its_deadlines_and_a_missing_peer(cli):
    Path("rig.yaml").write_text(json.dumps(scenario_with({"role": "plant", "udp": {}})))
    code, output, _ = cli("hil", "rig.yaml", "--seconds", 0.05)
    assert code == 0
    assert re.search(r"Missed \d+ of 50 deadlines", output)
    assert len(list(Path().glob("rig-*.hil"))) == 1
    code, _, errors = cli(
        "hil", "rig.yaml", "--set", "hil.receive=inv1.p_w", "--set", "hil.wait_s=0.05"
    )
    assert (code, errors.splitlines()[-1]) == (1, "error: no peer was heard for 0.05 s")


def test_a_paced_plant_takes_orders_while_its_observer_works_aside(tmp_path):
    fault = {"type": "open_switch", "inverter": "inv1", "switches": "a+"}
    with udp_socket() as link:
        hil = {"role": "plant", "udp": {"peer": "{}:{}".format(*link.getsockname())}}
        with opened(tmp_path, hil, observers=half_wave_observer()) as run, running(run):
            assert unpacked(link.recv(999))[:2] == (0, 0)
            run.order("pause", True).result()
            paused_s = run.twin.time_s
            for kind, value in (("speed", 0), ("inject", {"type": "x"}), ("reset", 1)):
                assert isinstance(run.order(kind, value).exception(), gridtwin.InputError)
            run.order("inject", fault).result()
            assert run.twin.time_s == paused_s
            run.order("speed", 5)
            run.order("pause", False)
            wait_until(lambda: any(x.get("fault") for x in list(run.findings)))
    assert 0 < verdicts_of(run)[-1][0] - paused_s < 0.06


@pytest.mark.parametrize("interval_s", [0.01, 1.7])
def test_a_long_run_stays_in_its_memory_and_equals_a_plain_one(interval_s):
    sensors = [
        {"name": "odd", "bus": 0, "rate_hz": 777, "delay_s": 0.3, "jitter_s": 0.1},
        {"name": "slow", "inverter": "inv2", "rate_hz": 0.7},
    ]
    replay = {"type": "replay", "sensor": "pcc", "at_s": 6, "delay_s": 2.5}
    scenario = scenario_with(None, sensors=sensors, attacks=[replay], duration_s=17)
    run, whole = TwinRun(gridtwin.Twin(scenario), (), interval_s, None), gridtwin.simulate(scenario)
    parts, tape = [], run.feed.newest("pcc", 1).base
    run.takers.append(lambda part: parts.append(part.to_pandas()))
    run.run(17)
    assert run.feed.newest("pcc", 1).base is tape
    assert_allclose(pd.concat(parts), whole.to_pandas(), rtol=0)
    assert_allclose(run.feed.newest("odd", 1554)[:, 0], whole.read("odd.va_v")[-1554:], rtol=0)


@pytest.mark.parametrize("key", ["udp", "modbus_server", "c37118"])
def test_a_port_in_use_is_named(tmp_path, key):
    with opened(tmp_path, {"role": "plant", key: {}}) as run:
        taken = {"role": "plant", key: {"listen": address_of(run.ends[0])[1]}}
        with pytest.raises(gridtwin.InputError, match=rf"{key}\.listen: cannot listen"):
            opened(tmp_path, taken).__enter__()


@pytest.mark.parametrize("preset", ["gridtwin", "simulink"])
def test_a_peer_that_floods_holds_up_neither_the_run_nor_its_watchdog(tmp_path, preset):
    """The same answer without end: numbered it is repeated, and bare it answers twice."""
    frames = itertools.repeat(Frame([1e3], *(0.0, 0) * (preset == "gridtwin")), 10**6)
    hil = DISPATCH | {"udp": {"preset": preset}, "watchdog_s": 0.01, "on_silence": "stop"}
    with opened(tmp_path, hil) as run:
        run.link.receive = lambda wait_s: next(frames)
        run.run(0.005)
    assert run.health.silences == (preset == "gridtwin")


def test_a_watcher_goes_on_in_a_second_run():
    run, seen = TwinRun(gridtwin.Twin("four_inverters")), []
    run.watch(lambda run: seen.append(run.elapsed_s), every_s=1e-9)
    run.run(0.01)
    run.run(0.1)
    assert any(0.01 < time_s < 0.1 for time_s in seen)


def test_a_replay_too_long_for_comtrades_stamps_is_refused(tmp_path):
    hil, sensors = {"role": "plant", "udp": {}, "rate_hz": 1}, [{"name": "pcc", "rate_hz": 777}]
    more = {"sensors": [*sensors, {"name": "slow", "bus": 0, "rate_hz": 10}]}
    with opened(tmp_path, hil, **more) as run:
        run.pacer.speed = 1000
        run.run(5)
    scenario, out = scenario_with(hil, **more), tmp_path / "run.cfg"
    with pytest.raises(gridtwin.InputError, match="duration_s"):
        replay_hil(scenario, run.journal.path, out=out)
    replay_hil(scenario, run.journal.path, {"duration_s": 5}, out=out)
    assert gridtwin.read_recording(out).duration_s == pytest.approx(5)


def test_a_stalled_terminal_does_not_stop_the_plant(cli, monkeypatch):
    def stall(text):
        if "is heard" in text:
            wait_until(lambda: HilRecord("run.hil").notes[-1]["kind"] == "summary")

    monkeypatch.setattr("gridtwin.cli.handlers.hil._tell", stall)
    with udp_socket() as link:
        udp = {"peer": "{}:{}".format(*link.getsockname())}
        hil = DISPATCH | {"udp": udp, "lockstep": False, "on_silence": "stop", "watchdog_s": 0.3}
        Path("rig.yaml").write_text(json.dumps(scenario_with(hil)))
        peer = threading.Thread(target=lambda: link.sendto(packet(0, 0, 0), link.recvfrom(99)[1]))
        peer.start()
        assert cli("hil", "rig.yaml", "--record", "run.hil", "--seconds", "inf")[0] == 1
        peer.join()
