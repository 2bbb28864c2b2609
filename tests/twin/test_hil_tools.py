"""Modbus and C37.118, against pymodbus's client, mbpoll and tshark."""

import cmath
import math
import re
import socket
import struct
import subprocess
from binascii import crc_hqx

import numpy as np
import pytest
from pymodbus.client import ModbusTcpClient
from rigs import PATIENCE_S, address_of, opened, run_until, running, udp_socket, wait_until

import gridtwin
from gridtwin.twin.hil.journal import HilRecord

SERVER = {
    "role": "plant",
    "modbus_server": {},
    "send": ["inv1.v_v", {"name": "inv1.p_w", "type": "int16", "unit": "kW"}, "line.0.closed"],
    "receive": [{"name": "inv1.p_w", "unit": "kW"}, {"name": "inv2.p_w", "address": 4}],
}
STEADY = {"inverters": [{"name": "inv1", "p_w": 60e3, "q_var": 20e3}]}


def is_turned_away(end):
    with socket.create_connection(address_of(end), PATIENCE_S, ("127.0.0.2", 0)) as unnamed:
        return unnamed.recv(1) == b""


def client_of(run):
    host, port = address_of(run.link)
    return ModbusTcpClient(host, port=port, timeout=PATIENCE_S, retries=0)


def words(value):
    return list(struct.unpack(">2H", struct.pack(">f", value)))


def test_a_modbus_client_reads_and_commands_and_bad_writes_are_refused(tmp_path):
    hil = SERVER | {"peers": ["127.0.0.1"]}
    with opened(tmp_path, hil, **STEADY) as run, running(run), client_of(run) as client:
        wait_until(lambda: run.elapsed_s)
        *voltage, p_kw, is_closed = client.read_input_registers(0, count=4).registers
        assert struct.unpack(">f", struct.pack(">2H", *voltage))[0] == pytest.approx(400, abs=15)
        assert (p_kw, is_closed) == (60, 1)
        assert client.write_registers(0, words(math.nan)).exception_code == 3
        assert client.write_registers(1, words(5)).exception_code == 2
        assert client.write_register(0, 0x7F00).exception_code == 2
        assert client.read_input_registers(3, count=2).exception_code == 2
        assert is_turned_away(run.link)
        assert not client.write_registers(0, words(30)).isError()
        assert client.read_holding_registers(0, count=2).registers == words(30)
        run.order("speed", 10)
        wait_until(lambda: client.read_input_registers(2).registers == [30])
    assert vars(run.health).items() >= {"invalid": 1, "short": 2, "strangers": 1}.items()
    commanded = HilRecord(run.journal.path).to_pandas("commanded")
    assert commanded["inv1.p_w"].tolist() == [30e3]
    assert commanded["inv2.p_w"].isna().all()


@pytest.mark.parametrize("order", ["cdab", "dcba"])
def test_our_client_commands_a_device_and_leaves_it_safe(tmp_path, order):
    device = SERVER | {"modbus_server": {"word_order": order}, "send": ["inv1.p_w"]}
    with opened(tmp_path, device, **STEADY) as plant, running(plant):
        hil = {
            "role": "remote",
            "modbus_client": {"peer": plant.link.address, "word_order": order},
            "send": [SERVER["receive"][0] | {"safe": 55e3}],
            "receive": ["slow.p_w"],
        }
        sensors = [{"name": "slow", "inverter": "inv1", "rate_hz": 50}]
        with opened(tmp_path, hil, arm=True, sensors=sensors) as remote:
            remote.reset()
            remote.command({"inv1.p_w": 90e3})
            for _ in range(50 * PATIENCE_S):
                remote.advance(0.02)
                if remote.read("slow.p_w") > 80e3:
                    break
        wait_until(lambda: HilRecord(plant.journal.path).to_pandas().values[-1:, 1] == [55e3])
    assert 80e3 < remote.read("slow.p_w") < 110e3


def test_a_client_that_writes_needs_arming_and_a_dead_device_is_named(tmp_path):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        hil = {"modbus_client": {"peer": "{}:{}".format(*dead.getsockname())}, "wait_s": 0.3}
        with pytest.raises(gridtwin.InputError, match="--arm"):
            opened(tmp_path, hil | {"role": "plant"}).__enter__()
        with opened(tmp_path, hil | {"role": "monitor"}) as run:
            wait_until(lambda: run.link.complaint)
            run.run()
    assert "the device failed" in run.failure


@pytest.mark.outside
@pytest.mark.parametrize(("order", "flags"), [("abcd", ["-B"]), ("cdab", [])])
def test_mbpoll_reads_and_writes(tmp_path, order, flags):
    def mbpoll(table, register, *values):
        host, port = address_of(run.link)
        options = ["-1", "-0", "-o", "10", "-p", str(port), "-t", table, "-r", register, *flags]
        output = subprocess.check_output(["mbpoll", *options, host, *values], text=True)
        return [float(x) for x in re.findall(r"^\[\d+\]:\s+(\S+)", output, re.MULTILINE)]

    hil = SERVER | {"modbus_server": {"word_order": order}}
    with opened(tmp_path, hil, **STEADY) as run, running(run):
        wait_until(lambda: run.elapsed_s)
        assert mbpoll("3:float", "0") == [pytest.approx(run.twin.read("inv1.v_v"), rel=1e-4)]
        assert mbpoll("3", "2") == [60]
        mbpoll("4:float", "0", "42.5")
        assert mbpoll("4:float", "0") == [42.5]
        run.order("speed", 10)
        wait_until(lambda: abs(run.twin.read("inv1.p_w") - 42.5e3) < 50)


PMU = {"role": "plant", "c37118": {"sensors": ["inv1", "bus"], "id_code": 7}}
WITH_BUS = STEADY | {"sensors": [{"name": "inv1", "inverter": "inv1"}, {"name": "bus", "bus": 0}]}


def pmu_command(number):
    body = struct.pack(">HHHIIH", 0xAA42, 18, 7, 0, 0, number)
    return body + crc_hqx(body, 0xFFFF).to_bytes(2)


def test_a_pmu_serves_named_clients_and_follows_an_off_nominal_grid(tmp_path):
    def next_frame():
        head = file.read(4)
        frame = head + file.read(int.from_bytes(head[2:]) - 4)
        assert crc_hqx(frame, 0xFFFF) == 0
        return frame

    ramp = {"type": "frequency_ramp", "rate_hz_per_s": 1, "for_s": 0.1}
    hil = PMU | {"peers": ["127.0.0.1"]}
    with opened(tmp_path, hil, events=[ramp], **WITH_BUS) as run, running(run):
        run.order("speed", 10)
        assert is_turned_away(run.pmu)
        with socket.create_connection(address_of(run.pmu), PATIENCE_S) as client:
            file = client.makefile("rb")
            client.sendall(b"noise" + pmu_command(5))
            assert next_frame()[1] == 0x32
            wait_until(lambda: run.elapsed_s > 1.5)
            client.sendall(pmu_command(2))
            first, second = (struct.unpack_from(">6xII2x16f", next_frame()) for _ in "12")
    assert 1e6 * (second[0] - first[0]) + second[1] - first[1] == 20_000
    assert second[14] == pytest.approx(50.1, abs=1e-3)
    assert (second[3] - first[3]) % math.tau == pytest.approx(math.tau * 0.1 * 0.02, rel=0.02)
    power = 3 * cmath.rect(*second[2:4]) * cmath.rect(*second[8:10]).conjugate()
    assert power == pytest.approx(complex(*second[16:18]), rel=1e-3)


@pytest.mark.outside
def test_tshark_decodes_our_synchrophasors(tmp_path):
    with udp_socket() as link:
        hil = PMU | {"c37118": PMU["c37118"] | {"peer": "{}:{}".format(*link.getsockname())}}
        with opened(tmp_path, hil, **WITH_BUS) as run:
            run_until(run, lambda: run.elapsed_s > 0.1)
        frames = [link.recv(9999) for _ in range(4)]
    capture = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 228)  # raw IPv4
    for frame in frames:
        host = socket.inet_aton("127.0.0.1")
        data = struct.pack(">HHIBBH", 0x4500, 28 + len(frame), 0, 64, 17, 0) + host + host
        data += struct.pack(">4H", 4713, 4713, 8 + len(frame), 0) + frame
        capture += struct.pack("<4I", 0, 0, len(data), len(data)) + data
    (path := tmp_path / "pmu.pcap").write_bytes(capture)
    text = subprocess.check_output(["tshark", "-n", "-r", path, "-V", "-O", "synphasor"], text=True)
    assert text.count("Checksum Status: Good") == 4
    assert "Malformed" not in text
    assert all(x in text for x in ('"inv1 ', '"bus ', "50Hz", "50 frame(s) per second"))
    recording = run.twin.recording()
    turns = np.exp(-1j * math.tau * np.arange(40) / 40) * math.sqrt(2) / 40
    for name, signal in (("VA", "va_v"), ("VC", "vc_v"), ("IB", "ib_a")):
        size, angle = re.search(rf'"{name} *",\s*([\d.]+)[VA] ∠\s*(-?[\d.]+)°', text).groups()
        wanted = recording.read(f"inv1.{signal}")[:40] @ turns
        wanted *= cmath.rect(1, math.tau * 50 * recording.delay_of(f"inv1.{signal}"))
        assert cmath.rect(float(size), math.radians(float(angle))) == pytest.approx(wanted, 1e-4)
    assert re.search(r"Actual frequency value: 50\b", text)
    assert float(re.search(r'"P *", ([\d.]+)', text)[1]) == pytest.approx(60e3, rel=1e-4)
