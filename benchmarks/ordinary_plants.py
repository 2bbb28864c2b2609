"""Try every property of tests/support/plant_properties.py on many plants, a second each."""

import argparse
import sys
import warnings

import support_path  # noqa: F401
from ordinary_plants import draw
from plant_properties import PROPERTIES
from timing.tables import table

import gridtwin


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("draws", nargs="?", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    errors = {name: {} for name in PROPERTIES}
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.draws):
        plant = draw(seed)
        for name, (measure, _) in PROPERTIES.items():
            try:
                error = measure(plant)
            except (gridtwin.InputError, gridtwin.DivergenceError) as failure:
                print(f"seed {seed}, {name}: {failure}", file=sys.stderr)
                error = float("inf")
            if error is not None:
                errors[name][seed] = error

    row = table("property", "plants", "limit", "worst error", "its seed", "failing seeds")
    has_failed = False
    for name, (_, limit) in PROPERTIES.items():
        found = errors[name]
        worst = max(found, key=found.get, default=None)
        failing = [str(seed) for seed, error in found.items() if not error <= limit]
        has_failed |= bool(failing)
        size = f"{found.get(worst, 0):.2g}"
        row(name, str(len(found)), f"{limit:g}", size, str(worst), ", ".join(failing) or "none")
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
