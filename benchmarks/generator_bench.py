"""Predict a real generator's fault currents: python benchmarks/generator_bench.py FOLDER"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import support_path  # noqa: F401
from bench_generator import FROZEN, HELD, IMPEDANCE, MACHINE, error_pu, fitted, records_in
from timing.tables import table

KINDS = {"ABC": "three phases", "ABCG": "three phases", "AG": "one phase to earth"}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="It holds the files FAULT_GER_*.csv.")
    known, others = records_in(parser.parse_args().folder)
    models = [(HELD, fitted(known, HELD, MACHINE)), (FROZEN, fitted(known, FROZEN, IMPEDANCE))]
    row = table("parameter", "fitted", "95% interval")
    for parameter in models[0][1].parameters:
        margin = "undetermined" if parameter.doubt else f"± {parameter.uncertainty:.2g}"
        row(f"`{parameter.key}`", f"{parameter.value:.3g}", margin)

    errors, overall = defaultdict(list), []
    for path in others:
        overall.append([error_pu(path, settings, result.values) for settings, result in models])
        errors[KINDS.get(path.name.split("_")[5], "two phases")].append(overall[-1])
    row = table("fault", "records", "generator, mean", "worst", "baseline, mean", "worst")
    for kind, found in (errors | {"all": overall}).items():
        figures = [f"{pick(x):.1%}" for x in np.transpose(found) for pick in (np.mean, np.max)]
        row(kind, len(found), *figures)
