"""A plant outside: streamed in over UDP or through a file, and commanded as a remote plant."""

import json
import math
import struct
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gridtwin.diagnosis.observing import observe
from gridtwin.twin.hil.journal import HilRecord
from gridtwin.twin.hil.remote import PeerLost
from hil_cases import EXAMPLES, process
from numpy.testing import assert_allclose, assert_array_equal
from rigs import (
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
from gridtwin.hil import replay_hil

FAULT = {"type": "open_switch", "at_s": 0.1, "inverter": "inv1", "switches": "a+"}
MONITOR = {"role": "monitor", "udp": {}, "receive": ["inv1"]}


@cache
def faulty():
    return gridtwin.simulate(scenario_with(None, events=[FAULT], duration_s=0.2))


def table():
    return faulty().to_pandas(sensor="inv1")[:400]


def stream(run, link, samples=1, start_s=0.0, skipped=()):
    rows = table().to_numpy()[:, 1:]
    for k in range(400 // samples):
        if k not in skipped:
            values = rows[k * samples : (k + 1) * samples].ravel()
            link.send(packet(k, start_s + k * samples / 2000, *values))
        if k % 50 == 49 or k == 400 // samples - 1:  # before the socket's buffer fills
            run_until(run, lambda k=k: run.health.received + run.health.lost > k)


@pytest.mark.parametrize(("samples", "start_s"), [(1, 0), (8, 0), (100, 1.8e9)])
def test_live_verdicts_equal_offline_ones_on_the_senders_clock(tmp_path, samples, start_s):
    with opened(tmp_path, MONITOR, half_wave_observer()) as run, udp_socket(run.link) as link:
        stream(run, link, samples, start_s)
    offline = observe(faulty(), half_wave_observer())
    assert [x.name for x in offline] == ["healthy", "inv1 a+"]
    assert verdicts_of(run) == [(pytest.approx(start_s + x.t_s, abs=1e-5), x.name) for x in offline]
    out = tmp_path / "received.csv"
    again = replay_hil(
        scenario_with(MONITOR), run.journal.path, out=out, observers=half_wave_observer()
    )
    assert verdicts_of(again) == verdicts_of(run)
    assert_allclose(pd.read_csv(out) - np.eye(11)[0] * start_s, table(), atol=1e-6)


def test_a_lost_sample_is_held_and_a_long_gap_gives_no_false_verdict(tmp_path):
    with (
        opened(tmp_path, MONITOR, half_wave_observer(confirm=1)) as run,
        udp_socket(run.link) as link,
    ):
        stream(run, link, skipped={*range(55, 90), 390})
    assert run.health.lost == 36
    assert [name for t_s, name in verdicts_of(run) if t_s < 0.1] == ["healthy", "healthy"]
    assert_array_equal(run.feed.newest("inv1", 11)[:3, 3], table()["inv1.ia_a"][[389, 389, 391]])


def test_attacks_act_on_the_stream_as_in_a_simulation(tmp_path):
    attacks = [
        {"type": "noise", "sensor": "inv1", "at_s": 0.02, "for_s": 0.03, "std_pu": 0.1},
        {"type": "replay", "sensor": "inv1", "at_s": 0.09, "delay_s": 0.02},
        {"type": "delay", "sensor": "inv1", "at_s": 0.15, "channels": "va_v", "delay_s": 0.01},
    ]
    with opened(tmp_path, MONITOR, attacks=attacks) as run, udp_socket(run.link) as link:
        stream(run, link)
        assert isinstance(run.order("pause", True).exception(), gridtwin.InputError)
    wanted = gridtwin.simulate(scenario_with(None, events=[FAULT], attacks=attacks, duration_s=0.2))
    assert_array_equal(
        run.feed.newest("inv1", 999), wanted.to_pandas(sensor="inv1").values[:400, 1:]
    )
    assert_array_equal(run.feed.newest("inv1", 999, truth=True), table().values[:, 1:])


def test_a_sender_at_another_rate_stops_the_run(tmp_path):
    with opened(tmp_path, MONITOR) as run, udp_socket(run.link) as link:
        for k in range(100):
            link.send(packet(k, k / 1000, *range(10)))
        run.run(1)
    assert "does not show the sensors' 2000 Hz" in run.failure


def test_an_observer_needs_its_channels(tmp_path):
    with pytest.raises(gridtwin.InputError, match=r"reads ia_a, which hil\.receive lacks"):
        opened(tmp_path, MONITOR | {"receive": ["inv1.va_v"]}, half_wave_observer()).__enter__()


def watching(folder, mode, **more):
    file = {"path": str(folder / "live.csv"), "mode": mode}
    hil = {"role": "monitor", "file": file, "receive": ["inv1.ia_a", "inv1.va_v"]} | more
    return opened(folder, hil, half_wave_observer(confirm=1))


def test_a_half_written_file_never_gives_a_verdict(tmp_path):
    path, (old, new) = tmp_path / "live.csv", (table()[k : k + 40] for k in (0, 320))
    text = new.to_csv(index=False)
    halves = [text[:cut] for cut in (0, 9, text.index("\n") + 1, len(text) // 2, -3, -1)]
    halves += [new[:39].to_csv(index=False), pd.concat([new[:20], old[20:]]).to_csv(index=False)]
    with watching(tmp_path, "rewrite") as run:
        for count, half in enumerate(halves, 1):
            path.write_text(half)
            run_until(run, lambda count=count: run.health.short + run.health.invalid == count)
        assert not verdicts_of(run)
        path.write_text(text)
        run_until(run, lambda: run.health.received)
    assert verdicts_of(run) == [(pytest.approx(0.1795), "inv1 a+")]


def test_a_file_is_read_as_a_logger_saves_it(tmp_path):
    saved = pd.DataFrame({"Time [ms]": table().t_s * 1e3, "Ia (kA)": table()["inv1.ia_a"] / 1e3})
    saved["CH2"] = table()["inv1.va_v"] / 1e3
    text = "Rig 7\r\n\r\n" + saved.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    receive = ["inv1.ia_a", {"name": "inv1.va_v", "column": "ch2", "unit": "kV"}]
    with watching(tmp_path, "append", receive=receive) as run:
        for end in (5, 40, 90, 131, 900, 901, 7000, len(text)):
            with (tmp_path / "live.csv").open("ab") as file:
                file.write(text.encode()[file.tell() : end])
            rows = max(text[:end].count("\n") - 3, 0)
            run_until(run, lambda rows=rows: round(run.elapsed_s * 2000) == rows)
    received = HilRecord(run.journal.path).to_pandas()
    assert_allclose(received, table()[received.columns], atol=1e-9)
    assert [name for _, name in verdicts_of(run)] == ["healthy", "inv1 a+"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.assign(t_s=x.t_s / 1.2), "has 2400 rows a second"),
        (lambda x: x.drop(columns="inv1.va_v"), "no single column 'inv1.va_v'"),
    ],
)
def test_a_file_that_cannot_fit_is_refused(tmp_path, change, message):
    change(table()).to_csv(tmp_path / "live.csv", index=False)
    with pytest.raises(gridtwin.InputError, match=message), watching(tmp_path, "append") as run:
        run.run(0.1)


@pytest.mark.parametrize("mode", ["append", "rewrite"])
def test_the_stand_in_simulator_is_diagnosed(tmp_path, mode):
    table()[120:].to_csv(source := tmp_path / "fault.csv", index=False)
    arguments = [
        source,
        tmp_path / "live.csv",
        "--cycle-s=0.03",
        *["--append"] * (mode == "append"),
    ]
    with watching(tmp_path, mode) as run, process(EXAMPLES / "cycle_writer.py", *arguments):
        run_until(run, lambda: run.feed.time_s > 0.199)
    assert all((name == "healthy") == (t_s < 0.11) for t_s, name in verdicts_of(run))
    assert verdicts_of(run)[-1][1] == "inv1 a+"


REMOTE = {"role": "remote", "udp": {}, "send": ["inv1.p_w"], "receive": ["inv1"]}


def test_nothing_is_sent_unarmed(cli):
    with udp_socket() as link:
        peer = "{}:{}".format(*link.getsockname())
        Path("rig.yaml").write_text(json.dumps(scenario_with(REMOTE | {"udp": {"peer": peer}})))
        code, _, errors = cli("hil", "rig.yaml")
        assert (code, "--arm" in errors) == (2, True)
        link.setblocking(False)
        with pytest.raises(BlockingIOError):
            link.recv(99)
        assert cli("hil", "rig.yaml", "--arm", "--set", "hil.wait_s=0.05")[0] == 1
        assert unpacked(link.recv(99))[2:] == (0,)


def test_a_remote_plant_follows_commands_like_a_twin(tmp_path):
    far = {"role": "plant", "udp": {}, "lockstep": True, "rate_hz": 2000, "send": ["inv1"]}
    forged = {"type": "forged_command", "inverter": "inv1", "at_s": 0.5, "p_w": -1e9}
    with opened(tmp_path, far | {"receive": ["inv1.p_w"]}) as plant, running(plant):
        hil = REMOTE | {
            "udp": {"peer": plant.link.address},
            "send": [{"name": "inv1.p_w", "min": 0}],
        }
        with opened(tmp_path, hil, arm=True, attacks=[forged]) as remote:
            remote.reset()
            remote.command({"inv1.p_w": 70e3})
            remote.advance(0.5)
            assert remote.time_s == pytest.approx(0.5)
            assert (
                remote.read("inv1.p_w")
                == plant.twin.read("inv1.p_w")
                == pytest.approx(70e3, rel=0.03)
            )
            remote.advance(0.01)
            with pytest.raises(gridtwin.InputError, match="is nan"):
                remote.command({"inv1.p_w": math.nan})
    sent = HilRecord(remote.journal.path).to_pandas("sent")["inv1.p_w"]
    assert (sent.min(), sent.max(), sent.iloc[-1], sent.diff().max()) == (0, 70e3, 0, 6e3)
    assert sent[1002:1005].tolist() == [64e3, 58e3, 52e3]


def test_a_remote_plant_must_be_ready_and_is_left_safe(tmp_path):
    send = [{"name": "inv1.p_w", "safe": 1e3, "max_per_s": 1e12}, "reset"]
    with udp_socket() as link:
        udp = {"peer": "{}:{}".format(*link.getsockname()), "preset": "simulink"}
        hil = REMOTE | {"udp": udp, "send": send, "receive": ["inv1.p_w", "ready"], "watchdog_s": 1}

        def answer(p_w, ready):
            data, sender = link.recvfrom(99)
            link.sendto(struct.pack("<2d", p_w, ready), sender)
            return struct.unpack("<2d", data)

        with opened(tmp_path, hil, arm=True) as remote, ThreadPoolExecutor(1) as user:
            reset = user.submit(remote.reset)
            assert answer(1, ready=0) == answer(2, ready=0) == (1e3, 1)
            assert not reset.done()
            while answer(3, ready=1) != (1e3, 0):
                pass
            reset.result()
            assert remote.read("inv1.p_w") == 3
            remote.command({"inv1.p_w": 9e3})
            advance = user.submit(remote.advance, 1)
            while answer(4, ready=1) != (9e3, 0):
                pass
            assert isinstance(advance.exception(), PeerLost)
            while (data := struct.unpack("<2d", link.recv(99))) == (9e3, 0):
                pass
            assert data == (1e3, 0)


def test_a_policy_that_falls_silent_leaves_the_plant_safe(tmp_path):
    def received():
        return HilRecord(plant.journal.path).to_pandas()["inv1.p_w"].tolist()

    far = {"role": "plant", "udp": {}, "lockstep": True, "rate_hz": 2000, "send": ["inv1"]}
    with opened(tmp_path, far | {"receive": ["inv1.p_w"]}) as plant, running(plant):
        hil = REMOTE | {"udp": {"peer": plant.link.address}, "watchdog_s": 1}
        with opened(tmp_path, hil, arm=True) as remote:
            remote.reset()
            remote.command({"inv1.p_w": 70e3})
            remote.advance(0.01)
            wait_until(lambda: received()[-2:] == [70e3, 0])
            assert remote.findings[-1]["kind"] == "idle"
