"""A plant outside, streamed in over UDP or through a file."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hil_cases import EXAMPLES, live_accuracy, process
from numpy.testing import assert_allclose, assert_array_equal
from rigs import (
    half_wave_observer,
    opened,
    packet,
    run_until,
    scenario_with,
    udp_socket,
    verdicts_of,
)
from shadow_trials import ISLAND

import gridtwin
from gridtwin.diagnosis.online.observing import observe
from gridtwin.hil import open_hil, replay_hil
from gridtwin.twin.hil.journal import HilRecord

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
    assert (run.health.lost, run.health.gaps) == (36, 1)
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


def test_the_shadow_twin_names_a_lying_sensor_in_a_stream(tmp_path):
    island = ISLAND | {"duration_s": 1, "events": []}
    rows = gridtwin.simulate(island).to_pandas().values[:, 1:]
    lie = {"type": "bias", "sensor": "bess2", "channels": "v_v", "at_s": 0.3, "value": 30}
    scenario = island | {"attacks": [lie], "hil": {"role": "monitor", "udp": {}, "shadow": True}}
    with open_hil(scenario, record=tmp_path / "r.hil") as run, udp_socket(run.link) as link:
        for k in range(40):
            link.send(packet(k, k * 0.025, *rows[50 * k : 50 * k + 50].ravel()))
            run_until(run, lambda k=k: run.health.received > k)
    (finding,) = (x for x in run.findings if x["kind"] == "shadow")
    assert (finding["sensors"], 0.3 < finding["t_s"] < 0.7) == (["bess2"], True)


@pytest.mark.parametrize("mode", ["udp", "append"])
def test_the_classifier_of_synthetic_rows_names_fresh_faults_live(tmp_path, mode):
    assert live_accuracy(tmp_path, 6, mode, cycle_s=0.004) == 1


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
