"""Other programs' networks and records, each at two sizes."""

import os
from functools import partial
from itertools import count

import feeder
import numpy as np
import pandapower as pp
import support_path  # noqa: F401
from instrument_files import save_mat, save_tdms, save_workbook

import gridtwin

from .plants import write_opendss

STEP_S = 5e-5
SENSORS = [{"name": "head", "bus": 1}]


def _started(path, change, **scenario):
    """Networks are kept by their files' contents, so `change` makes each try's file a new one."""
    tries = count(1)

    def start():
        change(next(tries))
        gridtwin.Twin({"sensors": SENSORS} | scenario | {"network": str(path)})

    return start


def _append(path, line, number):
    with path.open("a") as file:
        file.write(line.format(number))


def _opendss(folder, buses):
    scenario = write_opendss(path := folder / f"tree{buses}.dss", buses)
    return _started(path, lambda k: os.utime(path, (k, k)), sensors=scenario["sensors"][:1])


def _matpower(folder, buses):
    tables = {
        "bus": [
            f"{k + 1} {1 if k else 3} {5 / buses} {1 / buses} 0 0 1 1 0 20 1 1.1 0.9"
            for k in range(buses)
        ],
        "gen": ["1 0 0 99 -99 1 100 1 99 0"],
        "branch": [
            f"{feeder.parent(k) + 1} {k + 1} .02 .02 0 0 0 0 0 0 1" for k in range(1, buses)
        ],
    }
    text = "".join(f"mpc.{key} = [" + ";\n".join(rows) + "];\n" for key, rows in tables.items())
    (path := folder / f"tree{buses}.m").write_text("mpc.baseMVA = 100;\n" + text)
    return _started(path, partial(_append, path, "% {}\n"))


def _excel_network(folder, buses):
    pp.to_excel(feeder.network(buses), str(path := folder / f"tree{buses}.xlsx"))
    return _started(path, partial(_append, path, "{}"))  # a zip file ignores what follows its end


def _waves(rows):
    t_s = STEP_S * np.arange(rows)
    noise = np.random.default_rng(0).normal(0, 0.1, (3, rows))
    amperes = (10 * np.cos(100 * np.pi * t_s - np.c_[0:3] * 2 * np.pi / 3) + noise).round(3)
    return t_s, dict(zip(("Ia", "Ib", "Ic"), amperes, strict=True))


def _read(path):
    return lambda: gridtwin.read_recording(path).to_pandas()


def _mat(version, folder, rows):
    t_s, waves = _waves(rows)
    return _read(save_mat(folder / "record.mat", {"time": t_s} | waves, version))


def _tdms(folder, rows):
    channels = (("G", name, x, {"wf_increment": STEP_S}) for name, x in _waves(rows)[1].items())
    return _read(save_tdms(folder / "record.tdms", *channels))


def _excel_record(folder, rows):
    t_s, waves = _waves(rows)
    cells = [["time", *waves], *np.column_stack([t_s, *waves.values()]).tolist()]
    return _read(save_workbook(folder / "record.xlsx", record=cells))


def _rigol(folder, rows):
    head = f"X,CH1,CH2,CH3,Start,Increment\nSequence,Amp,Amp,Amp,0,{STEP_S}"
    cells = np.column_stack([np.arange(rows), *_waves(rows)[1].values()])
    np.savetxt(path := folder / "scope.csv", cells, "%d,%.3e,%.3e,%.3e,", header=head, comments="")
    return _read(path)


def formats(trial):
    trial.growth_table(
        "reading",
        ("`Twin` from OpenDSS", _opendss, 100, "buses"),
        ("`Twin` from MATPOWER", _matpower, 100, "buses"),
        ("`Twin` from Excel", _excel_network, 100, "buses"),
        ("a MATLAB 7 record", partial(_mat, "7"), 20_000, "rows"),
        ("a MATLAB 7.3 record", partial(_mat, "7.3"), 20_000, "rows"),
        ("a TDMS record", _tdms, 20_000, "rows"),
        ("an Excel record", _excel_record, 2000, "rows"),
        ("a Rigol CSV record", _rigol, 20_000, "rows"),
    )
