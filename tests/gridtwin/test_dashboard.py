"""The dashboard's server, reached on loopback as a page would, and the page in Chromium."""

import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from base64 import b64decode
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import gridtwin
from gridtwin.cli.handlers.watch import template_to_watch
from gridtwin.dashboard import serving
from gridtwin.dashboard.history import History
from gridtwin.dashboard.menu import menu
from gridtwin.diagnosis.online.observer import Observer
from gridtwin.hil import listeners_for, open_hil
from gridtwin.twin.hil.run import TwinRun

ROOT = Path(__file__).parents[2]
MARKUP = "<img src=x onerror=window.hit=1></script>"
PLANT = {"extends": "four_inverters", "sensors": [{"name": "inv2", "inverter": "inv2"}]}


def lost_half_wave(x):
    is_lost = x[:, 0].max(axis=1) < -0.5 * x[:, 0].min(axis=1)
    return np.stack([~is_lost, is_lost], axis=1).astype(float)


@contextmanager
def running(run):
    with serving(run) as url:
        thread = Thread(target=run.run)
        thread.start()
        try:
            yield url
        finally:
            run.stop()
            thread.join()


def twin_run(scenario=PLANT):
    twin, classes = gridtwin.Twin(scenario), ["healthy", "inv2 a+"]
    observer = Observer(
        lost_half_wave, classes=classes, channels=["ia_a"], window=40, sensor="inv2"
    )
    return TwinRun(twin, listeners_for(twin, observer), 5e-3)


def page_of(url, **options):
    return connect(url.replace("http", "ws") + "live", proxy=None, **options)


def say(page, **message):
    page.send(json.dumps(message))
    return json.loads(page.recv(20))


def frame_when(page, holds, sensor="inv2"):
    deadline_s = time.monotonic() + 20
    while not holds(frame := say(page, sensor=sensor)):
        assert time.monotonic() < deadline_s, frame["rare"]["log"]
    return frame


def rows(text, width):
    return np.frombuffer(b64decode(text), "<f8").reshape(-1, width)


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
    with running(run) as url, page_of(url) as page:
        yield run, url, page


def test_an_injected_fault_comes_back_as_a_verdict_with_type_and_place(live):
    fault = {"type": "open_switch", "inverter": "inv2", "switches": "a+"}
    assert say(live[2], order="inject", value=fault) == {"refusal": None}
    rare = frame_when(live[2], lambda x: "'fault'" in str(x["rare"]["verdicts"]))["rare"]
    assert rare["verdicts"][0]["title"] == "Open switch a+ at inv2"
    assert 'class="alert"' in rare["diagram"] and "event" in [kind for _, kind, _ in rare["log"]]


def test_frames_hold_the_true_and_the_attacked_wave(live):
    attack = {"type": "bias", "sensor": "inv2", "channels": ["ia_a"], "value": 30}
    say(live[2], order="inject", value=attack)
    since_s = say(live[2], sensor="inv2")["time_s"]
    frame = frame_when(live[2], lambda x: x["time_s"] > since_s + 0.3)
    waves, expected = rows(frame["waves"], 13), gridtwin.simulate(PLANT, 0, {"duration_s": 25})
    truth = expected.read("inv2.ia_a")[np.rint(waves[:, 0] * 2000).astype(int)]
    assert np.allclose(waves[:, 4], truth) and np.allclose(waves[:, 10], truth + 30)
    assert frame["rare"]["attacked"] == ["inv2"]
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
    orders += [("inject", {"type": "open_switch", "inverter": "inv9", "switches": "a+"})]
    for text in texts + [json.dumps({"order": kind, "value": x}) for kind, x in orders]:
        page.send(text)
        assert json.loads(page.recv(20))["refusal"]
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
    with running(twin_run(named_with_markup)) as url, page_of(url) as page:
        for text in (fetch(url)[2], say(page, sensor="pcc")["rare"]["diagram"]):
            assert "onerror" in text and "<img" not in text


def test_a_monitor_shows_its_link_and_offers_only_attacks(tmp_path):
    hil = {"role": "monitor", "udp": {"listen": 0}, "receive": ["pcc.va_v"]}
    scenario = {"extends": "four_inverters", "hil": hil}
    with (
        open_hil(scenario, record=tmp_path / "run.hil") as run,
        running(run) as url,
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
        action, fork = {"type": entry["type"]}, twin.fork()
        for field in entry["fields"]:
            action |= (
                field["options"][0][1] if "options" in field else {field["key"]: field["value"]}
            )
        fork.apply(action)
        fork.advance(0.05)
        assert len(fork.recording().events + fork.recording().attacks) >= 1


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
    assert np.allclose(rows(history.frame(-1)["means"], 21)[:, 11:], expected)


def test_the_command_runs_and_names_what_stops_it(cli, monkeypatch):
    code, output, _ = cli("watch", "islanding", "--port", 0, "--seconds", 0.1, "--shadow")
    assert code == 0 and "http://127.0.0.1:" in output
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, _, errors = cli("watch", "islanding", "--port", taken.getsockname()[1])
    assert code == 2 and "--port" in errors
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    code, _, errors = cli("watch", "islanding")
    assert code == 2 and "gridtwin[watch]" in errors


@pytest.fixture
def tab():
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        tab, errors = browser.new_page(viewport={"width": 1440, "height": 900}), []
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
        browser.close()
    assert not errors


@pytest.mark.outside
def test_in_chromium_a_fault_shows_its_verdict_within_a_second(tab):
    command = [sys.executable, "-m", "gridtwin", "watch", "hess_station", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as server:
        try:
            url, requests = re.search(r"http\S+", server.stdout.readline())[0], []
            tab.on("request", lambda request: requests.append(request.url))
            tab.goto(url)
            tab.wait_for_selector(".verdict.healthy")
            seconds = tab.evaluate(
                """async () => {
                    const now = () => performance.now(), began = now();
                    document.querySelector("button.danger").click();
                    while (!document.querySelector("div.fault") && now() < began + 2e4) {
                        await new Promise(requestAnimationFrame);
                    }
                    return (now() - began) / 1000;
                }"""
            )
            print(f"verdict after {seconds:.2f} s")
            assert re.search("Open switch.* at converter", tab.inner_text("#verdicts"))
            tab.click("#pause")
            tab.wait_for_selector("#state.paused")
            assert seconds < 1 and all(request.startswith(url) for request in requests)
        finally:
            server.send_signal(signal.SIGINT)
        tab.wait_for_selector("#state.stopped")
        assert "deadlines" in server.communicate()[0]
    assert server.returncode == 0


@pytest.mark.outside
def test_in_chromium_names_stay_text_and_another_origin_is_shut_out(tab, named_with_markup):
    with running(twin_run(named_with_markup)) as url:
        tab.goto(url)
        tab.wait_for_selector("#diagram svg")
        tab.select_option("#action", label="Short circuit")
        assert MARKUP in tab.inner_text("header") and MARKUP in tab.inner_text("#fields")
        assert tab.locator("img").count() == 0
        tab.goto("about:blank")
        outcome = tab.evaluate(
            """(address) => new Promise((done) => Object.assign(new WebSocket(address), {
                onopen: () => done("open"), onerror: () => done("refused"),
            }))""",
            url.replace("http", "ws") + "live",
        )
        assert outcome == "refused"
