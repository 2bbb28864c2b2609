"""The reports and the dashboard as a user meets them. They share one browser, and few runs."""

import json
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event, Thread

import numpy as np
import pandapower as pp
import pytest
from browsing import assert_legible, chromium, fill_in, find, inject, marked, plotted, tab_on
from helpers import two_buses
from numpy.testing import assert_allclose
from pages import served
from rigs import half_wave_observer, opened, packet, udp_socket
from websockets.sync.client import connect

import gridtwin
from gridtwin.analysis.summary import summarise
from gridtwin.twin.hil.run import TwinRun

pytestmark = pytest.mark.outside

IEEE_123 = "data/feeders/ieee/123Bus/IEEE123Master.dss"
MARKUP = "<img src=x onerror=window.hit=1></script>"
FAULT = {"type": "short_circuit", "at_s": 31.3, "for_s": 0.1, "bus": 39, "phases": "bc", "r_ohm": 2}


@pytest.fixture(scope="module")
def browser():
    with chromium() as own:
        yield own


@pytest.fixture(scope="module")
def long_report(tmp_path_factory):
    """60 s of mv_oberrhein, with 30 sensors and a noisy one at the fault."""
    buses = list(gridtwin.Twin({"network": "mv_oberrhein"}).recording().network.tables["bus"])
    sensors = [{"name": f"s{k}", "bus": bus} for k, bus in enumerate(buses[::6])]
    sensors.append({"name": "at_fault", "bus": "Bus 19", "noise_pu": 0.002})
    steps = [{"type": "load_step", "at_s": 10 + 0.1 * k, "load": k, "scale": 2} for k in range(3)]
    plant = {"network": "mv_oberrhein", "duration_s": 60, "step_s": 5e-4, "sensors": sensors}
    run = gridtwin.simulate(plant | {"events": [FAULT, *steps]})
    gridtwin.write_report(run, path := tmp_path_factory.mktemp("long") / "report.html")
    return run, path


def test_a_long_report_is_small_quick_and_draws_what_was_sampled(browser, long_report):
    run, path = long_report
    with tab_on(browser, path.as_uri()) as tab:
        # Its processor time, which a busy machine does not stretch.
        (tools := tab.context.new_cdp_session(tab)).send("Performance.enable")
        metrics = tools.send("Performance.getMetrics")["metrics"]
        ready_s = next(x["value"] for x in metrics if x["name"] == "ProcessTime")
        print(f"{path.stat().st_size / 1e6:.1f} MB, usable after {ready_s:.2f} s")
        assert path.stat().st_size < 15e6 and ready_s < 3
        assert_legible(tab, at_least=60)
        assert_legible(tab, ".lane button span", at_least=4)
        assert marked(tab) == {"bus:39", "load:0", "load:1", "load:2"}
        assert tab.locator("#sensor option").count() == 31
        tab.select_option("#sensor", "s0")
        find(tab, "bus 19")
        assert tab.input_value("#sensor") == "at_fault"
        assert tab.text_content(".labels .selected") == "Bus 19"
        assert_legible(tab)

        received, truth = (run.read("at_fault.va_v", x) for x in (False, True))
        _, _, _, high, low = plotted(tab, "waveforms")
        assert_allclose([high.max(), low.min()], [received.max(), received.min()], rtol=1e-4)
        assert high.min() > 0.9 * received[:40].max() and "envelopes" in tab.inner_text(
            ".viewer .note"
        )
        tab.press(".lane.events .fault", "Enter")
        t_s, *sides = plotted(tab, "waveforms")
        rows = np.rint(t_s * 2000).astype(int)
        assert t_s[0] < 31.3 and t_s[-1] > 31.4 and (np.diff(rows) == 1).all()
        assert_allclose(sides, [truth[rows]] * 2 + [received[rows]] * 2, atol=0.5)
        assert tab.inner_text(".viewer .note") == "Every sample is drawn."
        tab.evaluate("waveforms.viewer.zoom([45, 45.2])")
        tab.press(".plots", "ArrowRight")
        assert plotted(tab, "waveforms")[3].min() > 0 and "only where" in tab.inner_text(
            ".viewer .note"
        )

        tab.press(".plots", "0")
        tab.click("text=Sequence")
        negative = run.read("at_fault.v_negative_v")
        assert plotted(tab, "waveforms", 0, 2)[3].max() == pytest.approx(negative.max(), rel=0.05)
        tab.click("text=Spectrum")
        spectrum = run.meter("at_fault").spectrum("va_v", 31.4, 5)["rms"]
        assert tab.evaluate("waveforms.viewer.panels[0].plot.data[4][1]") == pytest.approx(
            spectrum[1], rel=1e-3
        )
        tab.fill("#time", "5")
        assert not marked(tab)


@pytest.mark.parametrize(("network", "bus"), [("case33bw", "17"), (IEEE_123, "114 (a)")])
def test_a_feeders_buses_can_be_read_and_found(browser, tmp_path, request, network, bus):
    if network == IEEE_123:
        network = str(request.getfixturevalue("outside_data") / network)
    gridtwin.write_report(
        gridtwin.simulate({"network": network, "duration_s": 0.05}), path := tmp_path / "r.html"
    )
    with tab_on(browser, path.as_uri()) as tab:
        assert_legible(tab, at_least=33)
        find(tab, bus.split()[0])
        assert tab.text_content(".labels .selected") == bus
        tab.press("#diagram svg", "-")
        assert_legible(tab)


def test_a_report_fits_a_phone_keeps_names_as_text_and_offers_no_upload(browser, tmp_path):
    net = two_buses(load_va=1e4)
    net.bus.loc[1, "name"] = MARKUP
    pp.to_json(net, tmp_path / "net.json")
    sensors = [{"name": "slow", "bus": 1, "rate_hz": 150}, {"name": "line", "line": 0}]
    plant = {"network": str(tmp_path / "net.json"), "description": MARKUP, "sensors": sensors}
    plant |= {"relays": [{"name": "r", "sensor": "line", "pickup_a": 100}], "duration_s": 0.2}
    run = gridtwin.simulate(plant | {"events": [{"type": "short_circuit", "at_s": 0.1, "bus": 1}]})
    said = [(0.0, None), (0.1, "inv1 a+"), (0.15, "inv2 b-")]
    verdicts = [
        {"observer": "m", "t_s": t_s, "state": "fault" if x else "healthy", "fault": x, "text": "."}
        | {"under_attack": False}
        for t_s, x in said
    ]
    gridtwin.write_report(
        run, path := tmp_path / "r.html", None, summarise(run) | {"verdicts": verdicts}
    )
    with tab_on(browser, path.as_uri(), width=390) as tab:
        tab.wait_for_selector(".modebar-btn", state="attached")
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390
        assert not re.search("(?i)share|cloud", tab.inner_html(".modebar"))
        assert MARKUP in tab.inner_text("#in-force") and tab.locator("img").count() == 0
        assert tab.locator(".lane.band .fault").all_inner_texts() == ["inv1 a+", "inv2 b-"]
        assert "too few to draw a wave" in tab.inner_text(".viewer .note")


def test_a_large_network_is_watched_by_name_and_keyboard_and_saved(browser, cli):
    plant = {"network": "mv_oberrhein", "step_s": 2e-4, "description": MARKUP}
    run = TwinRun(gridtwin.Twin(plant), interval_s=5e-3)
    with served(run, plant) as url, tab_on(browser, url) as tab, ExitStack() as others:
        tab.wait_for_selector("#state.running")
        assert_legible(tab, at_least=40)
        assert MARKUP in tab.inner_text("header") and tab.locator("img").count() == 0
        assert tab.locator("#sensors td").evaluate_all(
            "all => all.every((x) => x.scrollWidth <= x.clientWidth)"
        )
        find(tab, "Bus 19")
        tab.press("text=Short circuit…", "Enter")
        tab.fill("#fields input[type=number] >> nth=1", "")
        tab.dblclick("button.danger")
        tab.wait_for_selector("#in-force button")
        assert marked(tab) == {"bus:39"} and "Bus 19," in tab.inner_text("#log")
        tab.press("#in-force button", "Enter")
        tab.wait_for_selector("#log :text('ended: short circuit: Bus 19')")
        assert not marked(tab) and len(run.actions[0]) == 1
        inject(tab, "Load step", factor="")
        inject(tab, "Load step", factor="-1")
        assert tab.wait_for_selector("#refusal").inner_text().startswith("factor is -1")
        inject(tab, "Open breaker", of="line 5", duration="")
        tab.click("#in-force :text-is('Close')")
        tab.wait_for_selector("#log :text('state closed')")
        assert not marked(tab) and len(run.actions[0]) == 3
        tab.click("#save")

        address = url.replace("http", "ws") + "live"
        pages = [others.enter_context(connect(address, proxy=None)) for _ in range(7)]
        tab.focus("#speed")
        pages[0].send(json.dumps({"order": "speed", "value": 0.01}))
        tab.wait_for_selector("#speed option[value='0.01']:checked", state="attached")
        with tab_on(browser, url) as ninth:
            assert "limit" in ninth.wait_for_selector("#notice").inner_text()
        with tab_on(browser, "about:blank") as stranger:
            opening = """(address) => new Promise((done) => Object.assign(new WebSocket(address), {
                onopen: () => done("open"), onerror: () => done("refused"),
            }))"""
            assert stranger.evaluate(opening, address) == "refused"
        tab.wait_for_selector("#saved:has-text('Saved in')")
    (saved,) = Path().glob("*.yaml")
    assert "bus: Bus 19" in saved.read_text() and saved.with_suffix(".html").exists()


def test_a_testbed_is_diagnosed_marked_and_logged(browser, tmp_path):
    command = [sys.executable, "-m", "gridtwin", "watch", "hess_station", "--port", "0"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as server,
        ExitStack() as stack,
    ):
        stack.callback(server.send_signal, signal.SIGINT)
        tab = stack.enter_context(
            tab_on(browser, re.search(r"http\S+", server.stdout.readline())[0])
        )
        tab.wait_for_selector(".verdict.healthy")
        fill_in(tab, "Open switch", duration="0.5")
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
        tab.wait_for_selector("#log :text('ended: open switch')")
        assert re.search(r"a\+, for 0.5 s", tab.inner_text("#log"))
        inject(tab, "Grid sag", left="0.95", duration="")
        inject(tab, "Device lost", device="flywheel", duration="")
        fill_in(tab, "Denial of service", sensor="dc")
        assert "ia_a" not in tab.inner_text("#fields") and "vdc_v" in tab.inner_text("#fields")
        inject(tab, "Denial of service", sensor="ac", duration="")
        tab.wait_for_selector("#in-force .attack")
        assert marked(tab) == {"ext_grid:0", "device:flywheel", "sensor:ac"}
        ticks = "trend.panels.map(({plot}) => plot.axes[1]._splits.length)"
        assert min(tab.evaluate(ticks)) >= 2
        tab.evaluate("log.add(d3.range(500).map((k) => [999, 9 + k, 'verdict', 'flips']))")
        assert "500 times" in tab.inner_text("#log") and "open switch" in tab.inner_text("#log")
        server.send_signal(signal.SIGINT)
        tab.wait_for_selector("#state.stopped")
        assert "deadlines" in server.communicate()[0]
        assert all(map(tab.is_disabled, ("#pause", "button.danger", "#in-force button >> nth=0")))
        tab.click("#sensors tr >> nth=2")
        assert tab.inner_text("#chosen") == "ac" and np.ptp(plotted(tab, "recent")[1]) > 100
    assert server.returncode == 0 and seconds < 1


@contextmanager
def speaking(run, say):
    """Be a run's peer, for as long as the event that is yielded is set."""
    is_heard, is_done = Event(), Event()

    def talk(link):
        for k in range(10**9):
            if is_done.wait(0.01):
                return
            if is_heard.is_set():
                link.send(packet(k, *say(k)))

    with udp_socket(run.link) as link:
        (thread := Thread(target=talk, args=[link])).start()
        try:
            yield is_heard
        finally:
            is_done.set()
            thread.join()


WAVE = 100 * np.sin(np.pi * np.arange(40) / 20)
ROLES = {
    "plant": {"rate_hz": 100, "send": ["inv1.p_w"], "receive": ["inv1.p_w"], "late_s": 5},
    "coupled": {"rate_hz": 100, "late_s": 5},
    "monitor": {"receive": ["inv1.ia_a"]},
    "remote": {"send": ["inv1.p_w"], "receive": ["inv1.ia_a"]},
}


@pytest.mark.parametrize("role", ROLES)
def test_a_live_peer_is_shown_in_each_role_and_so_is_its_silence(browser, tmp_path, role):
    def say(k):
        own = {"plant": [50e3], "coupled": [400, 0, 0.002, 0.01]}.get(role)
        return [run.feed.time_s, *own] if own else [k / 100, *np.roll(WAVE, 20 * k)[:20]]

    hil = {"role": role, "udp": {}, "watchdog_s": 0.5, "wait_s": 60} | ROLES[role]
    more = {}
    if role == "coupled":
        more = {
            "extends": None,
            "network": two_buses(load_va=1e4),
            "boundary": {"line": 0, "bus": 1},
        }
        more["sensors"] = [{"name": "inv1", "load": 0}]
    observers = half_wave_observer() if role == "monitor" else None
    with (
        opened(tmp_path, hil, observers, arm=True, **more) as run,
        speaking(run, say) as is_heard,
        served(run) as url,
        tab_on(browser, url) as tab,
    ):
        tab.wait_for_selector("#state.peer-waiting")
        is_heard.set()
        tab.wait_for_selector("#state.running")
        assert ("Short circuit" in tab.inner_text("#action")) == (role in ("plant", "coupled"))
        inject(tab, "Bias", sensor="inv1", channels="ia_a", size="0.01")
        tab.wait_for_selector("#in-force .attack")
        tab.wait_for_function("() => recent.shown.from_s > rare.in_force[0].from_s")
        _, truth, _, received, _ = plotted(tab, "recent", 1)
        assert np.ptp(truth) > 10 and np.ptp(received - truth) < 0.01 < (received - truth).min()
        if observers:
            tab.wait_for_selector(".verdict.healthy")
        is_heard.clear()
        tab.wait_for_selector("#log :text('the peer was silent')")
        assert tab.inner_text("#state") == ("stopped" if role == "remote" else "peer silent")
        assert "silent" in tab.inner_text("#health .bad")
        assert ("no signal" in tab.inner_text("#verdicts")) == bool(observers)
