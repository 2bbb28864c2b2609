"""Paced lock-step against peers that are late on purpose, and VILLASnode's binary packets."""

import runpy
import struct
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from hil_cases import EXAMPLES, new_record, vsg_nrmse
from rigs import opened, packet, run_until, udp_socket, unpacked

from gridtwin import InputError
from gridtwin.hil import HilRecord, open_hil, replay_hil
from gridtwin.twin.hil.pacing import Pacer

PLANT = {"role": "plant", "rate_hz": 200, "udp": {}, "send": ["t_s"], "receive": ["inv1.p_w"]}
VILLAS = {"preset": "villas.binary"}


@contextmanager
def peer(run, control):
    """Run `control(socket)` in a thread, which ends when the block does."""

    def serve():
        with suppress(OSError, struct.error):
            control(link)

    with udp_socket(run.link) as link:
        link.send(b"")
        (thread := threading.Thread(target=serve)).start()
        try:
            yield
        finally:
            run.link._socket.sendto(b"", link.getsockname())
            thread.join()


def echo(delay_s):
    """Answer sample k with k watts, after `delay_s(k)`, or not at all if that is None."""

    def control(link):
        newest = -1
        while True:
            k, time_s, _ = unpacked(link.recv(99))
            if k > newest and (wait_s := delay_s(newest := k)) is not None:
                time.sleep(wait_s)
                link.send(packet(k, time_s, k))

    return control


def answer_ages(run):
    """Return how many ticks after its sample each answer was heard."""
    heard = HilRecord(run.journal.path).to_pandas()
    return np.round(heard.t_s * 200 - heard["inv1.p_w"])


def test_the_example_vsg_is_exact_in_real_time_despite_late_and_lost_answers(tmp_path):
    class Unreliable:
        def __init__(self, link):
            self.link, self.count = link, 0

        def settimeout(self, seconds):
            pass

        def send(self, data):
            self.count += 1
            time.sleep(3e-3 * (self.count % 100 == 0))
            if self.count != 777:
                self.link.send(data)

        def recv(self, size):
            if not (data := self.link.recv(size)):
                raise ConnectionError
            return data

    def control(link):
        runpy.run_path(str(EXAMPLES / "vsg_controller.py"))["control"](Unreliable(link))

    scenario, overrides = EXAMPLES / "vsg.yaml", {"hil.grace_s": 30, "hil.watchdog_s": 30}
    overrides["hil.max_lag_s"] = 60
    with open_hil(scenario, 0, overrides, record=new_record(tmp_path)) as run, peer(run, control):
        run.run(0.25)
    pacing = run.summary()["pacing"]
    assert pacing["awaited"] >= 24 and pacing["given_up"] == 0
    assert pacing["greatest_lag_s"] > 0.019  # the lost answer's sample was sent again
    assert vsg_nrmse(HilRecord(run.journal.path), 0.25) < 1e-6
    assert replay_hil(scenario, run.journal.path).replay_error == 0


def test_it_waits_for_a_late_answer_and_then_catches_up(tmp_path):
    hil = PLANT | {"grace_s": 30, "max_lag_s": 60}
    with opened(tmp_path, hil) as run, peer(run, echo(lambda k: 0.15 * (k == 10))):
        run_until(run, lambda: run.elapsed_s > 0.1 and run.pacer.lateness_s < 1e-3)
    assert not answer_ages(run).any()
    assert run.summary()["pacing"]["greatest_lag_s"] > 0.14


def test_without_grace_a_late_answer_acts_late(tmp_path):
    hil = PLANT | {"grace_s": 0, "late_s": 60}
    with opened(tmp_path, hil) as run, peer(run, echo(lambda k: 0.15 * (k == 10))):
        run_until(run, lambda: run.health.received > 12)
    assert answer_ages(run).max() > 0 == run.summary()["pacing"]["awaited"]


@pytest.mark.parametrize(
    ("delay_s", "settings", "cause"),
    [
        (lambda k: None if k % 10 else 0, {"max_lag_s": 60}, "no answer for 0.1 s"),
        (lambda k: 0.02, {"grace_s": 30, "max_lag_s": 0.05}, "behind the clock"),
    ],
)
def test_a_peer_that_cannot_answer_each_sample_holds_the_clock_up_only_once(
    tmp_path, delay_s, settings, cause
):
    with opened(tmp_path, PLANT | settings) as run, peer(run, echo(delay_s)):
        run_until(run, lambda: run.elapsed_s > 0.6 and run.pacer.lateness_s < 1e-3)
    (notice,) = (x["text"] for x in run.findings if x["kind"] == "pace")
    assert cause in notice and run.summary()["pacing"]["given_up"] == 1


def test_a_peer_without_time_stamps_earns_the_wait(tmp_path):
    def control(link):
        while data := link.recv(99):
            k = round(200 * struct.unpack("<d", data)[0])
            time.sleep(0.1 * (k > 0 and run._answers.is_owed and not run._answers.awaited))
            link.send(struct.pack("<d", k))

    hil = PLANT | {"udp": {"preset": "simulink"}, "grace_s": 30, "max_lag_s": 60}
    with opened(tmp_path, hil) as run, peer(run, control):
        run_until(run, lambda: run.summary()["pacing"]["awaited"])
    assert run.elapsed_s >= 0.1 and answer_ages(run).iloc[-1] == 0


def test_an_eased_pacer_makes_up_its_lag_a_quarter_faster():
    now_s = [0.0]

    def clock():
        now_s[0] += 1e-6
        return now_s[0]

    pacer = Pacer(1e-3, clock=clock, sleep=lambda s: now_s.__setitem__(0, now_s[0] + s))
    pacer.anchor(0)
    now_s[0] = 0.01
    pacer.ease(0.01)
    times_s = [(pacer.wait(k * 1e-3), now_s[0])[1] for k in range(1, 61)]
    np.testing.assert_allclose(np.diff(times_s), [0.8e-3] * 49 + [1e-3] * 10, atol=5e-6)


def message(sequence, *values, first=0x20, count=None):
    head = first, 7, len(values) if count is None else count, sequence, 1_700_000_000, 5
    return struct.pack(f">BBHIII{len(values)}f", *head, *values)


def test_a_monitor_takes_villas_packets_of_many_samples(tmp_path):
    hil = {"role": "monitor", "udp": VILLAS, "receive": ["inv1.v_v", "inv1.p_w"]}
    with opened(tmp_path, hil) as run, udp_socket(run.link) as link:
        for data in (
            b"".join(message(k, 400 + k, -k) for k in range(3)),
            message(3, 1, 1) + message(4, 1, 1, first=0x10),
            message(3, 1, 1, count=3),
            message(3, 1, 1) + message(4, 1),
            b"".join(message(k, 400 + k, -k) for k in (4, 5)),
        ):
            link.send(data)
        run_until(run, lambda: run.health.received == 5)
    assert (run.health.invalid, run.health.short, run.health.lost) == (2, 1, 1)
    assert run.stream.newest("inv1", 6)[:, 6].tolist() == [400, 401, 402, 402, 404, 405]


def test_a_plant_sends_villas_packets_of_many_samples(tmp_path):
    with udp_socket() as link:
        udp = VILLAS | {"vectorize": 4, "peer": "{}:{}".format(*link.getsockname())}
        with opened(tmp_path, PLANT | {"udp": udp, "wait_s": 0}) as run:
            run.run(9 / 200)
        packets = [link.recv(999) for _ in range(3)]
    assert list(map(len, packets)) == [80, 80, 40]
    samples = np.array(list(struct.iter_unpack(">BBHIIIf", b"".join(packets))))
    assert samples[:, :4].tolist() == [[0x20, 0, 1, k] for k in range(10)]
    np.testing.assert_allclose(samples[:, 6], np.arange(10) / 200, atol=1e-7)
    assert abs(samples[0, 4] - time.time()) < 600


@pytest.mark.parametrize(
    ("hil", "cause"),
    [
        ({"udp": {"vectorize": 2}}, "needs preset: villas_binary"),
        ({"udp": VILLAS | {"vectorize": 2}, "lockstep": True}, "holds samples back"),
        ({"udp": VILLAS | {"vectorize": 4000}}, "at most 3275"),
    ],
)
def test_samples_that_cannot_share_a_packet_are_refused(tmp_path, hil, cause):
    with pytest.raises(InputError, match=cause), opened(tmp_path, PLANT | hil):
        pass
