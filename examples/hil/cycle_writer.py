"""A stand-in for a real-time simulator that saves each cycle to a file. It needs only Python.

    gridtwin run pv_battery_faults --seed 3 --out fault.csv
    gridtwin hil watched_file.yaml &
    python cycle_writer.py fault.csv cycle.csv

It plays any table of samples. Like a real logger it writes in place, so a reader may meet half a
file.
"""

import argparse
import time
from pathlib import Path


def play(source, target, rows, cycle_s, appends):
    heading, *lines = source.read_bytes().splitlines(keepends=True)
    starts = range(0, len(lines) - rows + 1, rows)
    for start in starts:
        is_new = start == 0 or not appends
        text = b"".join([heading] * is_new + lines[start : start + rows])
        with target.open("wb" if is_new else "ab", buffering=0) as file:
            file.write(text[: len(text) // 2])
            time.sleep(0.2 * cycle_s)
            file.write(text[len(text) // 2 :])
        time.sleep(0.8 * cycle_s)
    return len(starts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path, help="a CSV file with one line of headings")
    parser.add_argument("target", type=Path, help="the file that is watched")
    parser.add_argument("--rows", type=int, default=40, help="samples in a cycle")
    parser.add_argument("--cycle-s", type=float, default=0.1, help="wall time for each")
    parser.add_argument("--append", action="store_true", help="append, and do not rewrite")
    given = parser.parse_args()
    cycles = play(given.source, given.target, given.rows, given.cycle_s, given.append)
    print(f"Wrote {cycles} cycles.")
