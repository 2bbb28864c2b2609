"""Each shipped model on one window and as an observer, and the synthesiser."""

from functools import partial
from itertools import cycle

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import gridtwin
from gridtwin.diagnosis.core.diagnoser import shipped_models
from gridtwin.diagnosis.synthesis import Synthesiser

from .tables import duration, table, times

POLL_S = 1e-3


def models(trial):
    row = table(
        "model",
        "loading",
        "one window",
        "per window in a batch of 64",
        "`observe`",
        "`TwinObserver`",
    )
    for name in trial.sizes(*shipped_models()):
        model = gridtwin.load_model(name)
        windows = _faulty_windows(model)
        one, many = (_predicting_s(trial, model, np.split(windows, n)) for n in (len(windows), 2))
        shares = _watching_s(trial, {"extends": model.source.scenario}, model, 1.0)
        loading = trial.best_s(partial(gridtwin.load_model, name))
        row(f"`{name}`", *map(duration, (loading, one, many)), *map(_real_times, shares))


def _faulty_windows(model):
    """Return 128 windows of the model's own testbed, with an open switch, or else a sag."""
    spec, name = model.spec, model.source.scenario
    scenario = gridtwin.Twin(name).scenario
    units = [unit.name for unit in scenario.inverters]
    fault = {"type": "grid_sag", "at_s": 0.02, "v_pu": 0.5, "phases": "a"}
    if units:
        unit = spec.sensor if spec.sensor in units else units[0]
        fault = {"type": "open_switch", "at_s": 0.02, "inverter": unit, "switches": ["a+"]}
    frame = gridtwin.simulate({"extends": name, "duration_s": 0.3, "events": [fault]}).to_pandas()
    sensor = spec.sensor or scenario.sensors[0].name
    signals = frame[[x if "." in x else f"{sensor}.{x}" for x in spec.channels]]
    return sliding_window_view(signals.to_numpy(np.float32), spec.window, axis=0)[-128:].copy()


def _predicting_s(trial, model, batches):
    """Return the time for a window. The batches take turns, since a model may remember its last."""
    turns = cycle(batches)
    return trial.each_s(lambda: model.predict_proba(next(turns)), 2) / len(batches[0])


def observer(trial):
    row = table("model", "plant", "sensors", "simulated", "`observe`", "`TwinObserver`")
    for name in trial.sizes("switches", "fomads"):
        model, costs = gridtwin.load_model(name), []
        for plant in trial.plants:
            scenario, label = plant.scenario(), plant.name
            observers = [gridtwin.Observer(model, sensor="inv1")]
            if name == "fomads":  # it knows one plant
                label, observers = "`four_inverters`", model
                sensors = [{"name": "pcc", "rate_hz": plant.rate_hz}]
                scenario = {"extends": "four_inverters", "sensors": sensors}
            shares = _watching_s(trial, scenario, observers, plant.duration_s)
            cells = f"{plant.rate_hz:,} Hz", f"{plant.duration_s:g} s", *map(_real_times, shares)
            row(f"`{name}`", label, *cells)
            costs.append(shares[0] * plant.duration_s)
        samples = [plant.rate_hz * plant.duration_s for plant in trial.plants]
        trial.growth(f"`observe` with `{name}`", costs, samples)


def _watching_s(trial, scenario, observers, seconds):
    """Return the cost of a simulated second, on a recording and live, without the simulation."""
    scenario = scenario | {"duration_s": seconds}

    def live(is_watched):
        twin = gridtwin.Twin(scenario)
        watcher = is_watched and gridtwin.TwinObserver(twin, observers)
        for _ in range(round(seconds / POLL_S)):
            twin.advance(POLL_S)
            if watcher:
                watcher.update()

    recorded = trial.best_s(partial(gridtwin.observe, gridtwin.simulate(scenario), observers), 2)
    watched, alone = (trial.best_s(partial(live, x), 2) for x in (True, False))
    return recorded / seconds, (watched - alone) / seconds


def _real_times(share):
    return times(1 / share)


def synthesis(trial):
    rng = np.random.default_rng(0)
    row = table("method, on 6,000 rows of 18 features", "`fit`", "a million new rows")
    labels = rng.integers(10, size=6000)
    rows = np.tanh(rng.normal(size=(6000, 4)) @ rng.normal(size=(4, 18))) + np.eye(18)[labels]
    for method in trial.sizes("mixture", "f2gan"):
        generator = Synthesiser(method)
        fitting = trial.best_s(partial(generator.fit, rows, labels.astype(str)), 1)
        drawing = trial.best_s(partial(generator.sample, 100_000), 1)
        row(f"`{method}`", duration(fitting), duration(drawing))
