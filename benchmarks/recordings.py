"""Time `read_recording(path).to_pandas()` beside the library that users would otherwise call.

Arguments are further COMTRADE files to time.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import comtrade
import numpy as np
import pandas as pd

import gridtwin


def cpu_ms(function, *arguments):
    times = []
    while len(times) < 3 or sum(times) < 0.1:
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return 1e3 * min(times)


def by_comtrade(path):
    options = {"use_double_precision": True, "ignore_warnings": True, "encoding": "latin-1"}
    return comtrade.load(str(path), use_numpy_arrays=True, **options).to_dataframe()


def cases(folder, rows):
    scenario = {"extends": "switches", "duration_s": rows / 20e3, "events": []}
    run = gridtwin.simulate(scenario)
    run.save(folder / "run.cfg")
    run.save(folder / "run.parquet")
    frame = run.to_pandas()[["t_s", "bench.ia_a", "bench.ib_a", "bench.ic_a"]].round(5)
    frame.to_csv(folder / "plain.csv", index=False)
    (folder / "saved.csv").write_text("Bench 2\n" + frame.to_csv(sep=";", decimal=",", index=False))
    counts = np.c_[np.arange(len(frame)) + 1, frame * [1e6, 100, 100, 100]]
    np.savetxt(folder / "text.dat", counts, "%d", ",")
    channels = "".join(
        f"{k},I{p},{p},,A,0.01,0,0,-99998,99998,1,1,P\n" for k, p in enumerate("ABC", 1)
    )
    start = "01/01/2000,00:00:00.000000\n"
    (folder / "text.cfg").write_text(
        f"a,b,1999\n3,3A,0D\n{channels}50\n1\n20000,{len(frame)}\n{start}{start}ASCII\n1\n"
    )
    yield "CSV", folder / "plain.csv", pd.read_csv
    european = partial(pd.read_csv, sep=";", decimal=",", skiprows=1)
    yield "CSV with a title and decimal commas", folder / "saved.csv", european
    yield "Parquet", folder / "run.parquet", pd.read_parquet
    yield "COMTRADE, binary", folder / "run.cfg", by_comtrade
    yield "COMTRADE, ASCII", folder / "text.cfg", by_comtrade


def report(name, path, library):
    ours = cpu_ms(lambda: gridtwin.read_recording(path).to_pandas())
    theirs = cpu_ms(library, path)
    print(f"| {name} | {ours:.1f} ms | {theirs:.1f} ms | {ours / theirs:.2f} |")


if __name__ == "__main__":
    print("| file | gridtwin | library | ratio |\n|---|---|---|---|")
    for rows in (2000, 20_000, 200_000):
        with tempfile.TemporaryDirectory() as folder:
            for name, path, library in cases(Path(folder), rows):
                report(f"{name}, {rows:,} rows", path, library)
    for path in map(Path, sys.argv[1:]):
        report(path.name, path, by_comtrade)
