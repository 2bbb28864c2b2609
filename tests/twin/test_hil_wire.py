"""Signal maps, packets, registers and records, against bytes written out by hand; and fuzzing."""

import json
import math
import struct
import sys
from binascii import crc_hqx
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rigs import scenario_with

from gridtwin import InputError
from gridtwin.twin.hil.journal import HilRecord
from gridtwin.twin.hil.pacing import Pacer
from gridtwin.twin.hil.roles.safety import Limit, Limiter
from gridtwin.twin.hil.signals import SignalMap
from gridtwin.twin.hil.transports import c37118
from gridtwin.twin.hil.transports.packets import PRESETS, Malformed, PacketLayout
from gridtwin.twin.hil.transports.registers import Registers
from gridtwin.twin.simulation.template import ScenarioTemplate

RECORD = Path(__file__).parents[1] / "fixtures" / "version1.hil"
TWO = ["pcc.v_v", "pcc.p_w"]


def wired(send, **udp):
    hil = {"role": "plant", "udp": udp, "send": send}
    signals = SignalMap(ScenarioTemplate(scenario_with(hil)).draw(0).scenario)
    return signals.settings.udp, signals.sent


@cache
def preset_layout(preset):
    return PacketLayout(*wired(TWO, preset=preset), takes_many=True)


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("gridtwin", b"GTW1" + struct.pack("<I3d", 7, 0.5, 400, -2.5)),
        ("opal_rt", struct.pack("<hih2d", 1, 7, 16, 400, -2.5)),
        ("gtnet", struct.pack(">2f", 400, -2.5)),
        ("typhoon", struct.pack("<2f", 400, -2.5)),
        ("simulink", struct.pack("<2d", 400, -2.5)),
        ("villas", struct.pack("<2f", 400, -2.5)),
    ],
)
def test_presets_have_their_peers_layouts(preset, expected):
    assert preset_layout(preset).pack(7, 0.5, [400, -2.5]) == expected
    assert preset_layout(preset).unpack(expected).values == (400, -2.5)


def test_villas_stamps_the_wall_clock_and_sequences_wrap():
    sequence, seconds, nanoseconds, *_ = struct.unpack(
        "<3I2f", preset_layout("villas_sequence").pack(2**32 + 3, 0.5, [1, 2])
    )
    assert (sequence, seconds > 1.7e9, nanoseconds < 1e9) == (3, True, True)


def test_each_signal_has_its_own_type_order_unit_and_alignment():
    send = [
        {"name": "pcc.p_w", "type": "int16", "unit": "KW", "scale": 0.1, "byte_order": "big"},
        {"name": "pcc.v_v", "type": "float32", "unit": "kV"},
        {"name": "pcc.q_var", "type": "uint8", "unit": "Mvar"},
    ]
    layout = PacketLayout(*wired(send, preset="simulink", alignment=4))
    expected = struct.pack(">h2x", -123) + struct.pack("<fB3x", 0.5, 255)
    assert layout.pack(0, 0, [-12_340, 500, 1e12]) == expected
    assert layout.unpack(expected).values == pytest.approx((-12_300, 500, 255e6))


@pytest.mark.parametrize(
    ("order", "words"),
    [
        ("abcd", [0x47F1, 0x2065, 0x0102, 0x0304, 0x0506, 0x0708]),
        ("cdab", [0x2065, 0x47F1, 0x0708, 0x0506, 0x0304, 0x0102]),
        ("badc", [0xF147, 0x6520, 0x0201, 0x0403, 0x0605, 0x0807]),
        ("dcba", [0x6520, 0xF147, 0x0807, 0x0605, 0x0403, 0x0201]),
    ],
)
def test_word_orders(order, words):
    send = [
        {"name": "pcc.f_hz", "type": "uint16", "address": 7},
        {"name": "pcc.v_v", "address": 0},
        {"name": "pcc.p_w", "type": "float64"},
    ]
    registers = Registers(wired(send)[1], order, "input")
    values = [50, 123456.7890625, *struct.unpack(">d", bytes(range(1, 9)))]
    assert registers.words(values) == [*words, 0, 50]
    assert registers.values([*words, 0, 50]) == values
    assert registers.runs == [(0, 6), (7, 8)]


@settings(max_examples=300)
@given(st.sampled_from(list(PRESETS)), st.data())
def test_any_packet_is_refused_or_gives_whole_finite_samples(preset, data):
    layout = preset_layout(preset)
    sound = layout.pack(1, 0.5, [1, 2])
    at, cut = data.draw(st.integers(0, len(sound))), data.draw(st.integers(0, 16))
    noise = st.binary(min_size=cut, max_size=cut) | st.binary(max_size=40) | st.just(b"\xff" * cut)
    with suppress(Malformed):
        values, time_s, _ = layout.unpack(sound[:at] + data.draw(noise) + sound[at + cut :])
        assert len(values) in range(2, 99, 2)
        assert all(map(math.isfinite, [*values, time_s or 0]))


@given(st.binary(max_size=60), st.binary(max_size=60), st.integers(0, 140))
def test_a_pmu_finds_its_commands_among_garbage_however_they_are_split(before, after, split):
    def command(id_code, number):
        body = struct.pack(">HHHIIH", 0xAA41, 18, id_code, 0, 0, number)
        return body + crc_hqx(body, 0xFFFF).to_bytes(2)

    spoilt = command(7, 1)[:-1] + b"?"
    data = before + command(7, 5) + spoilt + command(8, 1) + after + command(7, 2)
    first, rest = c37118.commands_in(data[:split], 7)
    assert len(rest) < 18
    assert first + c37118.commands_in(rest + data[split:], 7)[0] == [5, 2]


@settings(max_examples=150)
@given(st.data())
def test_a_cut_record_keeps_its_start_and_a_spoilt_one_is_refused(tmp_path, data):
    whole, path = RECORD.read_bytes(), tmp_path / "cut.hil"
    entries, start = list(map(str, HilRecord(RECORD))), 28 + int.from_bytes(whole[24:28], "little")
    path.write_bytes(whole[: data.draw(st.integers(start, len(whole)))])
    kept = list(map(str, HilRecord(path)))
    assert kept == entries[: len(kept)]
    at = data.draw(st.integers(0, 80) | st.integers(start, len(whole)))
    path.write_bytes(whole[:at] + data.draw(st.binary(min_size=1, max_size=3)) + whole[at + 1 :])
    with suppress(InputError):
        HilRecord(path).to_pandas()


@given(st.lists(st.floats(), min_size=1, max_size=30))
def test_no_command_leaves_its_range_or_its_rate(asked):
    limiter, before = Limiter([Limit(-1, 2, per_s=100, start=0.5)], 1e-3), 0.5
    for value in asked:
        limiter.ask([value])
        (command,) = limiter.step()
        if not math.isnan(command):
            assert -1 <= command <= 2
            assert abs(command - before) <= 0.1 + 1e-12
            before = command
        assert math.isfinite(command) or not math.isfinite(value)


def test_a_breaker_opens_at_once_and_rests_before_it_closes():
    limiter, commands = Limiter([Limit(0, 1, per_s=250, is_switch=True)], 1e-3), []
    for asked in (1, 0.2, 1, 1, 1, 0.7, 0):
        limiter.ask([asked])
        commands += limiter.step()
    assert commands == [1, 0, 0, 0, 0, 1, 0]


def test_the_pacer_catches_up_after_a_stall_and_counts_it():
    now_s = [100.0]

    def sleep(seconds):
        now_s[0] += seconds + 100e-6

    def clock():
        now_s[0] += 1e-6
        return now_s[0]

    pacer = Pacer(1e-3, speed=0.5, clock=clock, sleep=sleep)
    pacer.anchor(0)
    for k in range(1, 1001):
        pacer.wait(k * 1e-3)
        now_s[0] += 0.0251 if k == 500 else 0
    figures = pacer.figures()
    assert now_s[0] == pytest.approx(102, abs=1e-5)
    assert (figures["ticks"], figures["missed"]) == (1000, 11)
    assert figures["median_lateness_s"] < 2e-6
    assert figures["p99_lateness_s"] == pytest.approx(0.0031, rel=0.06)
    assert figures["worst_lateness_s"] == pytest.approx(0.0231, rel=0.01)


PLANT = {"role": "plant", "udp": {}}


@pytest.mark.parametrize(
    ("hil", "message"),
    [
        (None, "has no hil section"),
        ({"role": "plant"}, "needs one of udp"),
        (PLANT | {"udp": {"listen": "0.0.0.0:5000"}}, "hil.peers must name"),
        (PLANT | {"udp": {"listen": "rig:80"}}, "no IPv4 address"),
        (PLANT | {"udp": {"preset": "opal_rt"}, "send": ["pcc", "pcc.v_v"]}, "listed twice"),
        (PLANT | {"send": ["pcc.vv"]}, "send[0]: sensor pcc has no channel 'vv'"),
        (PLANT | {"send": [{"name": "pcc.v_v", "unit": "kW"}]}, "cannot be in 'kW'"),
        (PLANT | {"send": ["line.nowhere.closed"]}, "send[0]: "),
        (PLANT | {"receive": ["inv1.ma_pu"]}, "inv1 takes no ma_pu"),
        (PLANT | {"receive": [{"name": "inv1.p_w", "max": 1, "safe": 2}]}, "safe: is 2, outside"),
        (PLANT | {"receive": [{"name": "inv1.v_pu", "min": -1}]}, "receive[0].min: "),
        (PLANT | {"rate_hz": 3000}, "whole number of 5e-05 s steps"),
        (PLANT | {"lockstep": True}, "needs at least one signal"),
        ({"role": "coupled", "udp": {}}, "needs a boundary"),
        ({"role": "monitor", "udp": {}, "rate_hz": 500}, "has a rate_hz of 2000"),
        ({"role": "remote", "udp": {}, "send": ["line.0.closed"]}, "needs a safe value"),
        (
            {"role": "plant", "modbus_server": {}, "send": [*TWO, {"name": "t_s", "address": 1}]},
            "overlaps",
        ),
    ],
)
def test_a_wrong_section_is_named(cli, hil, message):
    Path("rig.yaml").write_text(json.dumps(scenario_with(hil)))
    code, _, errors = cli("hil", "rig.yaml", "--map")
    assert code == 2
    assert errors.startswith("error: rig.yaml:")
    assert message in errors


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymodbus", None)
    Path("rig.yaml").write_text(json.dumps(scenario_with({"role": "plant", "modbus_server": {}})))
    assert "gridtwin[hil]" in cli("hil", "rig.yaml")[2]


def test_the_map_gives_places_units_and_limits(cli):
    receive = [{"name": "inv1.p_w", "unit": "kW", "type": "int16", "min": 10e3}]
    hil = {"role": "plant", "udp": {"preset": "opal_rt"}, "send": TWO, "receive": receive}
    Path("rig.yaml").write_text(json.dumps(scenario_with(hil)))
    lines = [line.split() for line in cli("hil", "rig.yaml", "--map")[1].splitlines()]
    assert "16 float64 little pcc.p_w W 1" in map(" ".join, lines)
    assert "8 int16 little inv1.p_w kW 1 10000 120000 1.2e+07 10000" in map(" ".join, lines)
    assert not list(Path().glob("*.hil"))
