"""Break the physics in a copy, one way at a time, and count the library's cases that notice."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from timing.tables import table

ROOT = Path(__file__).parents[1]
MUTATIONS = {
    "a sign: the Q-V droop": (
        "components/inverter/controls/virtual_machine.py",
        "unit.v_pu - v_pu +",
        "v_pu - unit.v_pu +",
    ),
    "a gain: inertia halved": (
        "components/inverter/controls/vsg.py",
        "2.0 * own.inertia_s",
        "1.0 * own.inertia_s",
    ),
    "a limit: current 20% too high": (
        "components/inverter/component.py",
        'limit_pu: given["',
        'limit_pu: 1.2 * given["',
    ),
    "a term: lines lose their zero sequence": ("network/lines.py", "z_zero * series", "z * series"),
    "a unit: stores 10% too large": (
        "components/inverter/dc/device.py",
        "3600 * self",
        "3960 * self",
    ),
}

row = table("break", "cases that fail")
missed = 0
for name, (file, right, wrong) in MUTATIONS.items():
    with tempfile.TemporaryDirectory() as scratch:
        for folder in ("gridtwin", "twin", "scenarios"):
            shutil.copytree(ROOT / folder, Path(scratch, folder))
        path = Path(scratch, "twin", file)
        assert path.read_text().count(right) == 1, name
        path.write_text(path.read_text().replace(right, wrong))
        command = [sys.executable, "-m", "gridtwin", "test", "scenarios", "--json"]
        cases = json.loads(subprocess.run(command, cwd=scratch, capture_output=True).stdout)[
            "cases"
        ]
    # A stored recording notices any change at all, so it does not count.
    failed = [c for c in cases if c["status"] == "failed" and c["name"] != "stored_recording"]
    row(name, len(failed))
    missed += not failed
sys.exit(missed)
