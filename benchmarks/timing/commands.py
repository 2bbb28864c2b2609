"""Every command, as a process."""

import json
import os
import shlex
from pathlib import Path

import gridtwin

from .plants import SMALL
from .tables import duration, table

SCENARIOS = Path(__file__).parents[2] / "scenarios"
# In the order in which they use each other's files. X is the plant's name.
COMMANDS = (
    "new NETWORK --out X_new.yaml",
    "run X.yaml",
    "run X.yaml --out X.parquet",
    "run X.yaml --out X.html",
    "test X.yaml",
    "sweep X.yaml -n 4 --vary inverters.inv1.inertia_s=1,4 --measure inv1.f_hz --workers 1",
    "dataset X.yaml --cases 160 --workers 1 --set sensors=inv1,inv2 --set switches=false",
    "train X.dataset --out X.model --set epochs=10",
    "evaluate X.model --cases 48",
    "benchmark X.model --shift noise --runs 24",
    "export X.model",
    "modes X.yaml",
    "scan X.yaml --inverter inv1 --f-hz 5:500:10",
    "comply X.yaml",
    "diagnose X.parquet --model switches --channels inv1",
    "synth X_table.csv --method mixture --per-class 1000 --out X_more.csv",
    "calibrate X_known.yaml X_known.parquet --fit inverters.inv1.inertia_s=3 --out X_fitted.yaml",
    "agent train control --scenario X.yaml --steps 4096 --out X.policy",
    "agent evaluate X.policy --episodes 4",
    "hil X_rig.yaml --seconds 0.2 --record X.hil",
    "hil X_rig.yaml --replay X.hil",
    "watch X.yaml --port 0 --seconds 0.01",
)
ON_BUILT_INS = (
    "--help",
    "list",
    "run four_inverters",
    "run diagnosed_under_attack --out report.html",
    "dataset four_inverters --cases 5600 --workers 1",
)
LEAST_HARDENING = {"rounds": 1, "steps": 1, "epochs": 1, "cases": 72, "streams": 36, "episodes": 36}


def commands(trial):
    gridtwin.simulate_many(SMALL.scenario(), 8)  # so that no command has to compile the solver
    for plant in trial.plants:
        _write_inputs(trial.folder, plant)
    row = table("`gridtwin`", *(plant.name for plant in trial.plants), "imports, on the small")
    for line in COMMANDS:
        typed = [line.replace("X", x.name).replace("NETWORK", x.network) for x in trial.plants]
        seconds, used = zip(*(trial.command(*x.split()) for x in typed), strict=True)
        subject = f"`gridtwin {' '.join(line.split()[: 1 + line.startswith('agent')])}`"
        trial.growth(subject, seconds, [plant.work for plant in trial.plants])
        importing = trial.importing(subject, seconds[0] * used[0].importing_pu)
        row(f"`{line}`", *map(duration, seconds), importing)


def _write_inputs(folder, plant):
    """Write JSON, which is YAML too."""
    scenario = plant.scenario()
    jump = {"type": "phase_jump", "at_s": 0.1, "angle_deg": 3}
    known = plant.scenario(SMALL.duration_s, p_w=10e3) | {"events": [jump]}
    link = {"role": "plant", "udp": {}, "rate_hz": 800, "receive": ["inv1.p_w"], "wait_s": 0}
    for suffix, content in {
        "": scenario | {"expect": [{"signal": "pcc.v_v", "near": 400, "within": 60}]},
        "_known": known,
        "_rig": scenario | {"hil": link},
    }.items():
        (folder / f"{plant.name}{suffix}.yaml").write_text(json.dumps(content))
    gridtwin.simulate(known).save(folder / f"{plant.name}_known.parquet")
    frame = gridtwin.simulate(scenario).to_pandas(sensor="inv1")
    is_open = frame.pop("t_s") > scenario["events"][-1]["at_s"]
    frame["label"] = is_open.map({False: "healthy", True: "open"})
    frame.to_csv(folder / f"{plant.name}_table.csv", index=False)


def built_in(trial):
    least = " ".join(f"--set {key}={value}" for key, value in LEAST_HARDENING.items())
    lines = {f"`{line}`": line for line in ON_BUILT_INS}
    lines["`test scenarios`"] = f"test {shlex.quote(str(SCENARIOS))}"
    lines["`harden fomads`, with the least of everything"] = f"harden fomads --out hard {least}"
    row = table("`gridtwin`", "time", "imports", "peak memory")
    for label, line in trial.sizes(*lines.items()):
        seconds, used = trial.command(*shlex.split(line))
        subject = label.replace("`", "`gridtwin ", 1)
        importing = trial.importing(subject, seconds * used.importing_pu)
        row(label, duration(seconds), importing, f"{used.peak_mb:.0f} MB")


def first_run(trial):
    cache = str(trial.folder / "empty cache")
    environment = os.environ | {"NUMBA_CACHE_DIR": cache, "XDG_CACHE_HOME": cache}
    row = table("`gridtwin run cigre_lv_replay`", "time")
    for label in ("the first time, which compiles", "the second time"):
        row(label, duration(trial.command("run", "cigre_lv_replay", env=environment)[0]))


def streaming(trial):
    row, path = table("simulated", "time", "file", "peak memory"), trial.folder / "long.parquet"
    lengths, costs = trial.sizes(120, 1200), []
    for length_s in lengths:
        line = "run", "pv_battery", "--stream", "--set", f"duration_s={length_s}", "--out", path
        seconds, used = trial.command(*line)
        size = f"{path.stat().st_size / 1e6:.0f} MB"
        row(f"{length_s:,} s", duration(seconds), size, f"{used.peak_mb:.0f} MB")
        costs.append(seconds)
    trial.growth("`gridtwin run --stream`", costs, lengths)
