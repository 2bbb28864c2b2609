"""HIL runs against separate processes, and what each should equal."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandapower.networks as pn
import pandas as pd

import gridtwin
from gridtwin.hil import HilRecord, open_hil, replay_hil

EXAMPLES = Path(__file__).parents[2] / "examples" / "hil"
PEERS = Path(__file__).with_name("hil_peers.py")
FRESH_SEED = 7_000_000
PATIENT = {"hil.watchdog_s": 30, "hil.wait_s": 60, "hil.lockstep": True}


@contextmanager
def process(script, *arguments):
    command = [sys.executable, "-I", str(script), *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        try:
            yield child
        finally:
            child.kill()


def new_record(folder):
    return Path(folder, f"{uuid4().hex}.hil")


def timed(run, seconds):
    """Run, and return the wall time from the peer's first packet on."""
    run.run(1e-6)
    start_s = time.perf_counter()
    run.run(seconds)
    return time.perf_counter() - start_s


def vsg_nrmse(record, seconds):
    """Return the worst signal's RMS difference from the built-in VSG, over its own RMS."""
    sent = record.to_pandas("sent")
    overrides = {"inverters.inv1.control": "vsg", "duration_s": max(seconds, 1)}
    built_in = gridtwin.simulate(EXAMPLES / "vsg.yaml", overrides=overrides).to_pandas()
    names = sent.columns[1:]
    ours, wanted = sent[names].to_numpy(), built_in[names].to_numpy()[: len(sent)]
    return float(np.sqrt(((ours - wanted) ** 2).mean(axis=0) / (wanted**2).mean(axis=0)).max())


def external_vsg(folder, seconds, overrides=PATIENT):
    """Return the finished run, and how many times faster than real time it was."""
    with (
        open_hil(EXAMPLES / "vsg.yaml", 0, overrides, record=new_record(folder)) as run,
        process(EXAMPLES / "vsg_controller.py", run.link.address),
    ):
        return run, seconds / timed(run, seconds)


def coupled_errors(folder, seconds=1.5, lockstep=True):
    """Divide case33bw, and step an inverter inside and a load outside.

    Return how far voltages move, and how far they end from the undivided network's, in pu.
    """
    net, edge, step = pn.case33bw(), 12, {"bus": 7, "scale": 4, "at_s": 0.4}
    net.ext_grid["s_sc_max_mva"] = 1e5
    inside, lines = range(edge, 18), net.line[net.line.in_service]
    case = {
        "v": 12.66e3,
        "edge": edge,
        "step": step,
        "lines": [
            (x.from_bus, x.to_bus, x.r_ohm_per_km * x.length_km, x.x_ohm_per_km * x.length_km)
            for x in lines.itertuples()
            if x.from_bus not in inside
        ],
        "loads": {x.bus: (1e6 * x.p_mw, 1e6 * x.q_mvar) for x in net.load.itertuples()},
    }
    (path := Path(folder, "outside.json")).write_text(json.dumps(case))
    scenario = {
        "network": net,
        "duration_s": seconds,
        "loads": [{"constant_power": True}],
        "inverters": [{"name": "inv", "bus": 16, "rating_va": 500e3, "transformer": True}],
        "sensors": [{"name": f"bus{bus}", "bus": bus, "rate_hz": 100} for bus in inside],
        "events": [{"type": "setpoint", "at_s": 0.1, "inverter": "inv", "p_w": 400e3}],
    }
    link = {"role": "coupled", "udp": {}, "lockstep": lockstep, "delay_s": 2e-3, "watchdog_s": 30}
    divided = scenario | {"boundary": {"line": 11, "bus": edge}, "hil": link}
    with (
        open_hil(divided, arm=True, record=new_record(folder)) as run,
        process(PEERS, "feeder", run.link.address, path),
    ):
        run.run(seconds)
    replay_hil(divided, run.journal.path, out=(out := Path(folder, "coupled.parquet")))
    load = int(net.load.index[net.load.bus == step["bus"]][0])
    outside = {"type": "load_step", "load": load, "scale": step["scale"], "at_s": step["at_s"]}
    whole = gridtwin.simulate(scenario | {"events": [*scenario["events"], outside]}).to_pandas()
    names = [f"bus{bus}.v_v" for bus in inside]
    ours, wanted = pd.read_parquet(out)[names] / case["v"], whole[names] / case["v"]
    moved = (wanted.iloc[-1] - wanted.iloc[0]).abs().max()
    return float(moved), float((ours.iloc[-1] - wanted.iloc[-1]).abs().max())


def _named(place, parts):
    return place, frozenset(parts)


def _truth(event):
    if event.type == "open_switch":
        return _named(event.inverter, event.switches)
    return _named(event.line, event.phases)


def _last_verdicts(run):
    """Return what stands at the end of each case; case n starts at n seconds."""
    last = {}
    for verdict in HilRecord(run.journal.path).notes:
        if verdict["kind"] == "verdict":
            parts = verdict["switches"] or (verdict["fault"] or "").partition(" ")[2]
            last[int(verdict["t_s"])] = _named(verdict["place"], parts)
    return last


def live_accuracy(folder, count, mode, cycle_s=0.02):
    """Return the share of fresh pv_battery faults whose type and place are named live.

    `mode` is udp, append or rewrite. Each case is seven cycles, four or five of them faulty.
    """
    cases = gridtwin.simulate_many("pv_battery_faults", count, FRESH_SEED, 1, {"duration_s": 0.2})
    scenario = EXAMPLES / "watched_file.yaml"
    waves = [x for x in cases[0].signals if x[-4:-2] in ("va", "vb", "vc", "ia", "ib", "ic")]
    tables = [case.to_pandas()[["t_s", *waves]][120:400] for case in cases]
    table = pd.concat(x.assign(t_s=x.t_s + n) for n, x in enumerate(tables))
    table.to_csv(source := Path(folder, "faults.csv"), index=False, float_format="%.8g")
    target = Path(folder, f"{mode}.csv")
    overrides = {"hil.receive": waves, "hil.on_silence": "stop", "hil.watchdog_s": 5}
    overrides["hil.file"] = None if mode == "udp" else {"path": str(target), "mode": mode}
    overrides["hil.udp"] = {} if mode == "udp" else None
    with open_hil(scenario, 0, overrides, record=new_record(folder)) as run:
        options = [f"--cycle-s={cycle_s}", *["--append"] * (mode == "append")]
        peer = (EXAMPLES / "cycle_writer.py", source, target, *options)
        if mode == "udp":
            peer = (PEERS, "player", run.link.address, source, 0.02 / cycle_s)
        with process(*peer):
            run.run(len(table) / 2000)
    last = _last_verdicts(run)
    return float(np.mean([last.get(n) == _truth(case.events[0]) for n, case in enumerate(cases)]))
