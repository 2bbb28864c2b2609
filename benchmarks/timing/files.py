"""Readers and writers, beside the library that users would otherwise call."""

from functools import partial

import comtrade
import numpy as np
import pandas as pd

import gridtwin

from .tables import duration, table

RATE_HZ = 20_000


def readers(trial):
    sizes, cells = trial.sizes(2000, 20_000, 200_000), {}
    for rows in sizes:
        for name, path, peer, read in _files(trial.folder, rows):
            ours = trial.best_s(lambda path=path: gridtwin.read_recording(path).to_pandas())
            theirs = trial.best_s(partial(read, path))
            ratio = trial.lead(f"Reading {name}, {rows:,} rows", ours, peer, theirs)
            cells.setdefault((name, peer), []).append(f"{duration(ours)} ({ratio} as fast)")
    row = table("reading", "compared with", *(f"{rows:,} rows" for rows in sizes))
    for labels, found in cells.items():
        row(*labels, *found)


def _by_comtrade(path):
    options = {"use_double_precision": True, "ignore_warnings": True, "encoding": "latin-1"}
    return comtrade.load(str(path), use_numpy_arrays=True, **options).to_dataframe()


def _files(folder, rows):
    run = gridtwin.simulate({"extends": "switches", "duration_s": rows / RATE_HZ, "events": []})
    run.save(folder / "run.cfg")
    run.save(folder / "run.parquet")
    frame = run.to_pandas()[["t_s", "bench.ia_a", "bench.ib_a", "bench.ic_a"]].round(5)
    frame.to_csv(folder / "plain.csv", index=False)
    (folder / "saved.csv").write_text("Bench 2\n" + frame.to_csv(sep=";", decimal=",", index=False))
    _write_ascii_comtrade(frame, folder / "text.cfg")
    european = partial(pd.read_csv, sep=";", decimal=",", skiprows=1)
    return [
        ("CSV, 4 columns", folder / "plain.csv", "pandas", pd.read_csv),
        ("CSV with a title and decimal commas", folder / "saved.csv", "pandas", european),
        ("Parquet, 21 columns", folder / "run.parquet", "pandas", pd.read_parquet),
        ("binary COMTRADE, 20 channels", folder / "run.cfg", "comtrade", _by_comtrade),
        ("ASCII COMTRADE, 3 channels", folder / "text.cfg", "comtrade", _by_comtrade),
    ]


def _write_ascii_comtrade(frame, path):
    counts = np.c_[np.arange(len(frame)) + 1, frame * [1e6, 100, 100, 100]]
    np.savetxt(path.with_suffix(".dat"), counts, "%d", ",")
    channels = "".join(
        f"{k},I{p},{p},,A,0.01,0,0,-99998,99998,1,1,P\n" for k, p in enumerate("ABC", 1)
    )
    start = "01/01/2000,00:00:00.000000\n"
    path.write_text(
        f"a,b,1999\n3,3A,0D\n{channels}50\n1\n{RATE_HZ},{len(frame)}\n{start}{start}ASCII\n1\n"
    )


def writers(trial):
    runs = [gridtwin.simulate(plant.scenario()) for plant in trial.plants]
    frames = [pd.DataFrame(run.stored_columns()) for run in runs]
    row = table(
        "writing", "compared with", *("{:,} rows, {} columns".format(*x.shape) for x in frames)
    )
    for name, suffix, write, by_pandas in (
        ("CSV", ".csv", gridtwin.Recording.save, partial(pd.DataFrame.to_csv, index=False)),
        ("Parquet", ".parquet", gridtwin.Recording.save, pd.DataFrame.to_parquet),
        ("COMTRADE", ".cfg", gridtwin.Recording.save, None),
        ("an HTML report", ".html", gridtwin.write_report, None),
    ):
        path = trial.folder / f"written{suffix}"
        seconds = [trial.best_s(partial(write, run, path), 2) for run in runs]
        trial.growth(f"Writing {name}", seconds, [frame.size for frame in frames])
        cells = list(map(duration, seconds))
        for k, frame in enumerate(frames if by_pandas else ()):
            theirs = trial.best_s(partial(by_pandas, frame, path), 1 if k else 2)
            subject = f"Writing {name}, {len(frame):,} rows"
            cells[k] += f" ({trial.lead(subject, seconds[k], 'pandas', theirs)} as fast)"
        row(name, "pandas" if by_pandas else "", *cells)
