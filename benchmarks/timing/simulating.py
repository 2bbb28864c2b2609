"""Simulating from Python: `simulate`, `simulate_many` and `Twin`."""

import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import feeder
import numpy as np
import peers
import pulsim_cases

import gridtwin

from .tables import duration, table, times

RUNS = 256
WATCHED = Path(__file__).parents[2] / "scenarios" / "library" / "_watched.yaml"
NETWORKS = ("case5", "case39", "mv_oberrhein", "ieee_european_lv_asymmetric", "case1354pegase")


def pulsim(trial):
    row = table("circuit", "gridtwin's step", "Pulsim", "`simulate`", "ratio", "waveforms differ")
    bridge, passive = pulsim_cases.bridge_scenario, pulsim_cases.feeder_scenario
    for name, case, channel, *peers_case in trial.sizes(
        ("PWM bridge", partial(bridge, 5e-6), "ia_a", "pulsim.bridge"),
        *((f"{n} buses", partial(passive, n), "va_v", "pulsim.feeder", n) for n in (15, 120)),
    ):
        peer, scenario = trial.peer_s(*peers_case, "--keep", "theirs.npy"), case()
        ours = trial.rival_s(partial(gridtwin.simulate, scenario))
        step_s = scenario["step_s"]
        frame = gridtwin.simulate(case(sampling="instant", rate_hz=1 / step_s)).to_pandas()
        t_s, theirs = np.load(trial.folder / "theirs.npy")
        apart = _apart((t_s, theirs), (frame["t_s"], frame[f"meter.{channel}"]))
        lead = trial.lead(f"`simulate`, {name}", ours, "Pulsim", peer)
        row(name, duration(step_s), duration(peer), duration(ours), lead, f"{100 * apart:.2g}%")


def _apart(*waves):
    """Return two waves' greatest difference in the last 0.1 s, as a share of the peak.

    It is taken at the samples of the coarser one.
    """
    (t_s, coarse), fine = sorted(waves, key=lambda wave: len(wave[0]))
    is_late = t_s > t_s.max() - 0.1
    return np.abs(np.interp(t_s, *fine) - coarse)[is_late].max() / np.abs(coarse[is_late]).max()


def dpsim(trial):
    row = table(
        "buses", "DPsim", "`simulate`", "ratio", "`simulate_many`, per run", "ratio", "two threads"
    )
    for buses in trial.sizes(15, 33, 120):
        peer = trial.peer_s("dpsimpy", buses)
        one = trial.rival_s(partial(gridtwin.simulate, feeder.scenario(buses)))
        batch = partial(gridtwin.simulate_many, feeder.scenario(buses, is_random=True), RUNS)
        many, threaded = (trial.best_s(partial(batch, workers=n)) / RUNS for n in (1, 2))
        row(
            buses,
            duration(peer),
            duration(one),
            trial.lead(f"`simulate`, {buses} buses", one, "DPsim", peer),
            duration(many),
            trial.lead(f"`simulate_many`, {buses} buses", many, "DPsim", peer),
            times(many / threaded),
        )


def generator(trial):
    row = table("simulated", "DPsim", "`simulate`", "ratio", "`simulate_many`, per run", "ratio")
    for seconds in trial.sizes(1, 10, 60):
        peer, case = trial.peer_s("dpsimpy.generator", seconds), peers.generator_scenario(seconds)
        one = trial.best_s(partial(gridtwin.simulate, case), 10)
        many = trial.best_s(partial(gridtwin.simulate_many, case, 32, workers=1)) / 32
        lead = trial.lead(f"A generator for {seconds} s", one, "DPsim", peer)
        row(f"{seconds} s", duration(peer), duration(one), lead, duration(many), times(peer / many))


def motulator(trial):
    peer = trial.peer_s("motulator")
    ours = trial.best_s(partial(gridtwin.simulate, peers.pwm_scenario(1.0)))
    ratio = trial.lead("A switching bridge", ours, "motulator", peer)
    table("motulator", "`simulate`", "ratio")(duration(peer), duration(ours), ratio)


def networks(trial):
    import pandapower as pp
    import pandapower.networks

    row = table("network", "buses", "`runpp`", "`Twin`", "ratio", "`advance` by 20 ms")
    for name in trial.sizes(*NETWORKS):
        with warnings.catch_warnings(action="ignore"):
            net = getattr(pandapower.networks, name)()
            peer = trial.rival_s(partial(pp.runpp, net))
        start = partial(gridtwin.Twin, {"network": net, "sensors": [{"name": "a", "line": 0}]})
        ours = trial.rival_s(start)
        row(
            f"`{name}`",
            f"{len(net.bus):,}",
            duration(peer),
            duration(ours),
            trial.lead(f"`Twin` on `{name}`", ours, "`runpp`", peer),
            duration(trial.best_s(partial(start().advance, 0.02))),
        )


def growth(trial):
    sizes = trial.sizes(120, 1200)
    row = table("call", *(f"{n:,} buses" for n in sizes), "growth in time", "growth in memory")
    for name, call in (
        ("`simulate`", gridtwin.simulate),
        ("`simulate_many`, 16 runs", partial(gridtwin.simulate_many, n=16)),
    ):
        runs = [partial(call, feeder.scenario(buses, is_random=True)) for buses in sizes]
        seconds, peaks = [trial.best_s(run, 2) for run in runs], list(map(_peak_bytes, runs))
        row(
            name,
            *(f"{duration(s)} ({b / 1e6:.1f} MB)" for s, b in zip(seconds, peaks, strict=True)),
            trial.growth(f"{name}: time", seconds, sizes),
            trial.growth(f"{name}: memory", peaks, sizes),
        )


def _peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def testbeds(trial):
    row = table("testbed", "`simulate`", "`simulate_many`, per core")
    for name in trial.sizes("four_inverters", "hess_station", "three_ders", "pv_battery"):
        one = trial.best_s(partial(gridtwin.simulate, name))
        many = trial.best_s(partial(gridtwin.simulate_many, name, 64)) / 64
        row(f"`{name}`", times(1 / one), times(1 / many))


def attacks(trial):
    row = table("attack, on every channel for the whole run", "added time")
    on_cable = (
        {"type": "bias", "value_pu": 0.01},
        {"type": "noise", "std_pu": 0.01},
        {"type": "delay", "delay_s": 0.01},
    )
    base = {"extends": str(WATCHED), "duration_s": 5}
    plain = trial.best_s(partial(gridtwin.simulate, base), 9)
    stealthy = {"type": "stealthy", "errors": [{"bus": "site1", "v_pu": 0.01}], "ramp_s": 2}
    for attack in (*({"sensor": "cable1"} | attack for attack in on_cable), stealthy):
        attacked = trial.best_s(partial(gridtwin.simulate, base | {"attacks": [attack]}), 9)
        row(f"`{attack['type']}`", f"{attacked / plain - 1:.0%}")


def python(trial):
    columns = [_calls_s(trial, plant.scenario()) for plant in trial.plants]
    row = table("call", *(plant.name for plant in trial.plants))
    for name in columns[0]:
        seconds = [column[name] for column in columns]
        trial.growth(name, seconds, [plant.work for plant in trial.plants])
        row(name, *map(duration, seconds))


def _calls_s(trial, scenario):
    recording, twin = gridtwin.simulate(scenario), gridtwin.Twin(scenario)
    set_point = {"type": "setpoint", "inverter": "inv1", "p_w": 10e3}
    fault = {"type": "short_circuit", "bus": 4, "phases": "ag", "r_ohm": 0.1}
    best_s, each_s = trial.best_s, trial.each_s
    return {
        "`simulate`": best_s(partial(gridtwin.simulate, scenario)),
        "`simulate_many`, each of 8 runs": best_s(partial(gridtwin.simulate_many, scenario, 8)) / 8,
        "`to_pandas`": best_s(recording.to_pandas),
        "`Twin`": best_s(partial(gridtwin.Twin, scenario)),
        "`fork` at the start": best_s(twin.fork),
        "`fork`, and `apply` of an unforeseen fault": best_s(lambda: twin.fork().apply(fault)),
        "`to_pandapower`": best_s(twin.to_pandapower),
        "`advance` by 1 ms": each_s(partial(twin.advance, 1e-3), 100),
        "`read`": each_s(partial(twin.read, "pcc.p_w"), 1000),
        "`command`": each_s(partial(twin.command, {"inv1.p_w": 10e3}), 100),
        "`apply` of a set-point": each_s(partial(twin.apply, set_point), 100),
    }
