"""A plant outside, commanded from code or as an environment."""

import json
import math
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from numpy.testing import assert_allclose
from rigs import (
    half_wave_observer,
    opened,
    running,
    scenario_with,
    udp_socket,
    unpacked,
    wait_until,
)

import gridtwin
from gridtwin.envs import ControlEnv
from gridtwin.envs.remote import RemoteEnv
from gridtwin.hil import HilRecord, replay_hil
from gridtwin.twin.hil.roles.remote import PeerLost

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
    again = replay_hil(scenario_with(hil, attacks=[forged]), remote.journal.path)
    assert (again.time_s, again.read("inv1.ia_a")) == (remote.time_s, remote.read("inv1.ia_a"))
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
            wait_until(lambda: 70e3 in received() and received()[-1] == 0)
            assert remote.findings[-1]["kind"] == "idle"


def test_samples_do_not_pile_up_while_the_policy_is_away(tmp_path):
    far = {"role": "plant", "udp": {}, "rate_hz": 2000, "send": ["inv1"], "receive": ["inv1.p_w"]}
    with opened(tmp_path, far) as plant, running(plant):
        hil = REMOTE | {"udp": {"peer": plant.link.address}, "watchdog_s": 0.1}
        with opened(tmp_path, hil, arm=True) as remote:
            remote.reset()
            remote.end_episode()
            wait_until(lambda: remote.elapsed_s > 1)
            assert remote.time_s > 0.5  # which moves as samples are filed


POWERS = [f"inv{k}.{key}" for k in (1, 2, 3, 4) for key in ("p_w", "q_var")]
UNLIMITED = [{"name": name, "max_per_s": 1e12} for name in POWERS]
FAR = {"role": "plant", "udp": {}, "rate_hz": 2000, "receive": UNLIMITED}


def remote_env(folder, plant, hil, duration_s=0.1, **options):
    link = {"role": "remote", "udp": {"peer": plant.link.address}, "watchdog_s": 60} | dict(hil)
    scenario = scenario_with(link, duration_s=duration_s)
    return RemoteEnv(scenario, arm=True, record=folder / "env.hil", **options)


def test_a_policy_runs_unchanged_on_a_remote_plant(tmp_path):
    """The safe state is the dispatch, so both start alike."""

    def episode(env):
        steps = [(env.reset(seed=0)[0], 0, False)]
        while not steps[-1][2]:
            observation, reward, _, is_over, info = env.step(np.full(8, 0.3) - steps[-1][0][1])
            steps.append((observation, reward, is_over))
        assert (info["reason"], info["verdicts"]["judge"]["state"]) == ("time is up", "healthy")
        return [np.array(column) for column in zip(*steps, strict=True)]

    quiet = [{"name": "pcc", "noise_pu": 0}, {"name": "inv1", "inverter": "inv1"}]
    options = {"observers": half_wave_observer(), "history_s": 0.002}
    options["observations"] = ["pcc.v_v", "pcc.p_w", "inv1.q_var"]
    wanted = episode(ControlEnv(scenario_with(None, duration_s=0.1, sensors=quiet), **options))
    units = gridtwin.Twin("four_inverters").scenario.inverters
    dispatch = [getattr(unit, key) for unit in units for key in ("p_w", "q_var")]
    send = [entry | {"safe": x} for entry, x in zip(UNLIMITED, dispatch, strict=True)]
    with (
        opened(tmp_path, FAR | {"lockstep": True}, sensors=quiet) as plant,
        running(plant),
        remote_env(tmp_path, plant, {"send": send}, **options) as env,
    ):
        found = episode(env)
        with pytest.raises(ResetNeeded):
            env.step(np.zeros(8))
        assert len(episode(env)[0]) == 101
    assert np.ptp(wanted[0], axis=0).max() > 0.1
    assert_allclose(found[0], wanted[0], atol=1e-4)
    assert_allclose(found[1], wanted[1], atol=1e-4)
    assert HilRecord(tmp_path / "env.hil").to_pandas("sent").values[-1, 1:].tolist() == dispatch


def test_an_episode_ends_when_a_paced_plant_falls_silent_and_another_follows(tmp_path):
    with (
        opened(tmp_path, FAR) as plant,
        running(plant),
        remote_env(tmp_path, plant, {"watchdog_s": 1}, duration_s=1e3) as env,
    ):
        env.reset(seed=1)
        plant.order("pause", True).result()
        while not (outcome := env.step(np.ones(8)))[3]:
            pass
        assert "the peer was silent for 1 s" in outcome[4]["reason"]
        plant.order("pause", False)
        assert env.observation_space.contains(env.reset()[0])
        with pytest.raises(gridtwin.InputError):
            env.step(np.full(8, np.nan))
    assert not HilRecord(tmp_path / "env.hil").to_pandas("sent").values[-1, 1:].any()


@pytest.mark.parametrize(
    ("hil", "arm", "message"),
    [
        ({}, False, "arm=True"),
        ({"send": POWERS[:7]}, True, r"needs inv4\.q_var in hil\.send"),
        ({"receive": ["pcc"]}, True, r"needs inv1\.\w+ in hil\.receive"),
        ({"role": "monitor"}, True, r"needs hil\.role: remote"),
    ],
)
def test_an_environment_that_cannot_work_is_refused(hil, arm, message):
    with pytest.raises(gridtwin.InputError, match=message):
        RemoteEnv(scenario_with({"role": "remote", "udp": {}} | hil), arm=arm)
