"""The far end of a HIL link, on loopback sockets that the system numbers."""

import socket
import struct
import threading
import time
from contextlib import contextmanager

import numpy as np
from hil_cases import new_record

from gridtwin.diagnosis.online.observer import Observer
from gridtwin.hil import open_hil

PATIENCE_S = 60


def scenario_with(hil, **more):
    """four_inverters, with a sensor on inv1 as well."""
    sensors = [{"name": "inv1", "inverter": "inv1"}]
    return {"extends": "four_inverters", "sensors": sensors, "hil": hil} | more


def opened(folder, hil, observers=None, arm=False, **more):
    scenario = scenario_with({"watchdog_s": PATIENCE_S} | hil, **more)
    return open_hil(scenario, record=new_record(folder), observers=observers, arm=arm)


def address_of(end):
    host, _, port = end.address.partition(":")
    return host, int(port)


@contextmanager
def udp_socket(end=None, host="127.0.0.1"):
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.bind((host, 0))
        link.settimeout(PATIENCE_S)
        if end:
            link.connect(address_of(end))
        yield link


def packet(sequence, time_s, *values):
    return struct.pack(f"<4sId{len(values)}d", b"GTW1", sequence, time_s, *values)


def unpacked(data):
    """Return the sequence, the time and the values."""
    return struct.unpack(f"<4xId{len(data) // 8 - 2}d", data)


def run_until(run, is_done):
    """Run in this thread until something holds."""
    deadline_s, is_waiting = time.monotonic() + PATIENCE_S, True

    def check(run):
        assert not is_waiting or time.monotonic() < deadline_s, run.summary()
        if is_waiting and is_done():
            run.stop()

    run.watch(check, every_s=0)
    run.run()
    is_waiting = run.is_stopped = False


def wait_until(is_done):
    deadline_s = time.monotonic() + PATIENCE_S
    while not is_done():
        assert time.monotonic() < deadline_s
        time.sleep(0.005)


@contextmanager
def running(run):
    """Run in a thread, for as long as the block lasts."""
    thread = threading.Thread(target=run.run)
    thread.start()
    try:
        yield run
    finally:
        run.stop()
        thread.join()


def half_wave_observer(**settings):
    """Names an open switch if phase a's current has no positive half-wave in a cycle."""

    def judge(x):
        is_open = x[:, 0].max(axis=1) < -0.3 * x[:, 0].min(axis=1)
        return np.column_stack([~is_open, is_open]).astype(float)

    shape = {"classes": ["healthy", "inv1 a+"], "channels": ["ia_a"], "window": 40}
    return Observer(judge, sensor="inv1", **shape, **settings)


def verdicts_of(run):
    return [(x["t_s"], x["fault"] or x["state"]) for x in run.findings if x["kind"] == "verdict"]
