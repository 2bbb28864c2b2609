"""The dashboard's server, reached on loopback as a page would."""

import json
import socket
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pages import served, stored, times
from watched_runs import PLANT, twin_run
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import gridtwin
from gridtwin.dashboard.history import History
from gridtwin.dashboard.log import Log
from gridtwin.dashboard.menu import menu
from gridtwin.dashboard.scenario import template_to_watch
from gridtwin.dashboard.view import View
from gridtwin.hil import open_hil

ROOT = Path(__file__).parents[2]
MARKUP = "<img src=x onerror=window.hit=1></script>"


def page_of(url, **options):
    return connect(url.replace("http", "ws") + "live", proxy=None, **options)


def say(page, **message):
    page.send(json.dumps(message))
    return json.loads(page.recv(20))


def frame_when(page, holds, sensor="inv2"):
    deadline_s = time.monotonic() + 20
    while not holds(frame := say(page, sensor=sensor)):
        assert time.monotonic() < deadline_s, frame["entries"]
    return frame


def fetch(url, **headers):
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request("GET", urlsplit(url).path, headers=headers)
    with connection.getresponse() as response:
        answer = response.status, response.headers, response.read().decode()
    connection.close()
    return answer


@pytest.fixture
def live():
    run = twin_run()
    with served(run) as url, page_of(url) as page:
        yield run, url, page


def test_an_injected_fault_comes_back_as_a_verdict_with_type_and_place(live):
    fault = {"type": "open_switch", "inverter": "inv2", "switches": "a+"}
    assert say(live[2], order="inject", value=fault) == {"refusal": None}
    frame = frame_when(live[2], lambda x: "'fault'" in str(x["rare"]["verdicts"]))
    assert frame["rare"]["verdicts"][0]["title"] == "Open switch a+ at inv2"
    (held,) = frame["rare"]["in_force"]
    assert held["items"] == ["inverter:inv2"] and "event" in [x[2] for x in frame["entries"]]
    assert say(live[2], **held["remedy"]) == {"refusal": None}
    frame = frame_when(live[2], lambda x: x["rare"]["verdicts"][0]["state"] == "healthy")
    assert not frame["rare"]["in_force"] and "end" in [x[2] for x in frame["entries"]]


def test_frames_hold_the_true_and_the_attacked_wave(live):
    attack = {"type": "bias", "sensor": "inv2", "channels": ["ia_a"], "value": 30}
    say(live[2], order="inject", value=attack)
    since_s = say(live[2], sensor="inv2")["time_s"]
    frame = frame_when(live[2], lambda x: x["time_s"] > since_s + 0.3)
    expected = gridtwin.simulate(PLANT, 0, {"duration_s": frame["time_s"]})
    (track, received, _), (_, drawn, _) = (
        stored(frame["recent"]["tracks"], "inv2.ia_a", truth) for truth in (False, True)
    )
    truth = expected.read("inv2.ia_a")[np.rint(times(track) * 2000).astype(int)]
    assert np.allclose([drawn, received - 30], truth, atol=0.01)
    assert frame["rare"]["in_force"][0]["items"] == ["sensor:inv2"]
    frame = say(live[2], sensor="inv2", view="RMS")
    rms = stored(frame["recent"]["tracks"], "inv2.ia_rms_a")[1][-1]
    assert rms == pytest.approx(np.hypot(30, truth[-40:].std()), rel=1e-3)
    assert "rare" not in say(
        live[2], sensor="inv2", number=say(live[2], sensor="inv2")["rare"]["number"]
    )


def test_pause_stops_the_clock_and_speed_is_taken(live):
    run, _, page = live
    say(page, order="pause", value=True)
    paused_s = frame_when(page, lambda x: x["is_paused"])["time_s"]
    say(page, order="speed", value=0.5)
    assert frame_when(page, lambda x: x["speed"] == 0.5)["time_s"] == paused_s == run.twin.time_s
    say(page, order="pause", value=False)
    frame_when(page, lambda x: x["time_s"] > paused_s)


def test_other_web_pages_can_neither_connect_nor_read_nor_frame_it(live):
    _, url, _ = live
    for origin in ("http://example.invalid", "http://127.0.0.1:1", "null"):
        with pytest.raises(InvalidStatus), page_of(url, origin=origin):
            pass
    with page_of(url, origin=url.rstrip("/")) as own:
        assert "time_s" in say(own, sensor="pcc")
    assert fetch(url, Host="rebound.example.invalid")[0] == 400
    assert "frame-ancestors 'none'" in fetch(url)[1]["Content-Security-Policy"]


def test_bad_messages_are_refused_and_the_run_goes_on(live):
    run, _, page = live
    texts = ["", "[" * 9000, "7", '{"sensor": "none"}', '{"sensor": ["pcc"]}', b"\x00"]
    orders = [("stop", 1), ("speed", float("nan")), ("speed", "x"), ("inject", 5), ("inject", {})]
    orders += [("end", ["event", 0]), ("end", 3), ("save", None)]
    orders += [("inject", {"type": "open_switch", "inverter": "inv9", "switches": "a+"})]
    for text in texts + [json.dumps({"order": kind, "value": x}) for kind, x in orders]:
        page.send(text)
        assert json.loads(page.recv(20))["refusal"]
    refusal = say(page, order="inject", value={"type": "short_circuit", "bus": 1, "r_ohm": -1})
    assert refusal["refusal"].startswith("resistance (Ω) is -1, but")
    now_s = run.twin.time_s
    frame_when(page, lambda x: x["time_s"] > now_s)


def test_a_page_that_never_reads_holds_up_neither_the_twin_nor_another_page(live):
    run, url, page = live
    with page_of(url, max_queue=1, close_timeout=0) as stalled:
        for _ in range(500):
            stalled.send('{"sensor": "inv2"}')
        began_s, since_s = time.monotonic(), run.twin.time_s
        frame_when(page, lambda x: x["time_s"] > since_s + 1)
        assert time.monotonic() - began_s < 3


@pytest.fixture
def named_with_markup(tmp_path):
    network = (ROOT / "scenarios" / "four_inverters.json").read_text()
    (tmp_path / "grid.json").write_text(network.replace("cable1", MARKUP))
    return PLANT | {"network": str(tmp_path / "grid.json"), "description": MARKUP}


def test_names_from_files_stay_text(named_with_markup):
    page = View(gridtwin.Twin(named_with_markup).recording(), (), True, False).page()
    assert "onerror" in page and "<img" not in page


def test_a_monitor_shows_its_link_and_offers_only_attacks(tmp_path):
    hil = {"role": "monitor", "udp": {"listen": 0}, "receive": ["pcc.va_v"]}
    scenario = {"extends": "four_inverters", "hil": hil}
    with (
        open_hil(scenario, record=tmp_path / "run.hil") as run,
        served(run) as url,
        page_of(url) as page,
    ):
        assert say(page, sensor="pcc")["health"]["state"] == "waiting"
        assert "Attacks" in fetch(url)[2] and "Faults" not in fetch(url)[2]
        assert "no order" in say(page, order="pause", value=True)["refusal"]


@pytest.mark.parametrize("name", ["three_ders", "hess_station"])
def test_every_entry_of_the_menu_is_a_valid_action(name):
    twin = gridtwin.Twin(template_to_watch(name, {}, []))
    assert "soc_pu" in " ".join(twin.signals)
    twin.advance(0.25)
    for entry in menu(twin.recording(), has_plant=True):
        action, fork, option = dict(entry["keys"]), twin.fork(), ()
        for field in entry["fields"]:
            if "key" in field:
                action[field["key"]] = field["value"]
            else:
                option = (field.get("options") or field["variants"][option[3]])[0]
                action |= option[1]
        fork.apply(action)
        fork.advance(0.05)
        assert len(fork.recording().events + fork.recording().attacks) >= 1


def test_the_menu_offers_only_the_switches_phases_and_channels_that_are_there():
    roof = {"name": "roof", "bus": "652", "rating_va": 10e3, "control": "grid_following"}
    plant = {"extends": "ieee13_microgrid", "inverters": [roof]}
    plant["sensors"] = [{"name": "volts", "bus": "645"}]
    entries = {x["label"]: x["fields"] for x in menu(gridtwin.Twin(plant).recording(), True)}

    def offered(label, choice):
        first, second = entries[label][:2]
        variant = next(option[3] for option in first["options"] if option[0] == choice)
        return " ".join(option[0] for option in second["variants"][variant])

    assert offered("Open switch", "roof") == "a+ a- b+ b-"
    assert offered("Open switch", "bess") == "a+ a- b+ b- c+ c-"
    assert offered("Short circuit", "bus 611") == "cg"
    assert offered("Short circuit", "bus 645") == "bg cg bc bcg"
    assert offered("Bias", "volts") == "all voltages va_v vb_v vc_v v_v f_hz"


@pytest.mark.parametrize("name", ["four_inverters", "three_ders", "hess_station", "pv_battery"])
def test_each_testbed_is_watched_by_a_shipped_model(name):
    assert template_to_watch(name, {}, []).draw(0).scenario.observers


@given(st.lists(st.integers(1, 150), min_size=1, max_size=12))
def test_means_do_not_depend_on_how_samples_are_handed_in(sizes):
    samples, history = np.random.default_rng(0).normal(size=(2, sum(sizes), 10)), History(2000, 50)
    for end, size in zip(np.cumsum(sizes), sizes, strict=True):
        history.add(int(end - size), samples[:, end - size : end])
    cycles = sum(sizes) // 40
    expected = samples[1, : 40 * cycles].reshape(cycles, 40, 10).mean(axis=1)
    assert np.allclose(history.trend()[1][1, :cycles], expected)
    assert np.array_equal(history.recent(70)[1], samples[:, -70:])


def test_a_testbed_keeps_its_observer_with_a_link_that_carries_its_signals(tmp_path):
    def observers(**hil):
        path = tmp_path / "rig.yaml"
        path.write_text(json.dumps(PLANT | {"hil": {"udp": {}} | hil}))
        return template_to_watch(str(path), {}, []).draw(0).scenario.observers

    assert observers(role="plant", send=["pcc"]) and observers(role="monitor", receive=["pcc"])
    assert not observers(role="monitor", receive=["inv2"])


def test_a_model_that_fits_several_sensors_watches_those_on_inverters(cli):
    cli("new", "case33bw", "--out", "feeder.yaml")
    observers = template_to_watch("feeder.yaml", {}, ["switches"]).draw(0).scenario.observers
    assert [observer.sensor for observer in observers] == ["inv1"]


def test_the_log_folds_repeats_and_loses_nothing():
    log, verdict = Log(), {"kind": "verdict", "observer": "m", "fault": None, "under_attack": False}
    for k in range(1000):
        if k in (0, 2):
            log.add_action(k, "attack", "denial")
        log.add_finding(
            verdict | {"t_s": k, "state": ("healthy", "unknown")[k % 2], "text": str(k)}
        )
    assert len(log.entries) == 1002
    assert [entry.line for entry in log.entries[:8]] == [0, 1, 2, 3, 4, 5, 4, 5]


def test_the_command_runs_and_names_what_stops_it(cli, monkeypatch):
    command = "watch", "islanding", "--port", 0, "--seconds", 0.1, "--record", "run.csv"
    code, output, _ = cli(*command, "--shadow")
    assert code == 0 and "http://127.0.0.1:" in output
    assert gridtwin.read_recording("run.csv").duration_s == 0.1 and cli("test", "run.yaml")[0] == 0
    assert "run.yaml: exists" in cli(*command)[2]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, _, errors = cli("watch", "islanding", "--port", taken.getsockname()[1])
    assert code == 2 and "--port" in errors
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    code, _, errors = cli("watch", "islanding")
    assert code == 2 and "gridtwin[watch]" in errors
