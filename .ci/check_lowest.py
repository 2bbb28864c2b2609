"""Use gridtwin with the lowest stated versions of the dependencies that are quick to install."""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LIGHT = {"cloudpickle", "jinja2", "platformdirs", "rich", "ruamel.yaml", "skops", "typer"}
WANTED = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
USES = [
    "--help",
    "agent train --help",
    "run islanding --set duration_s=1.5 --out run.html",
    "train rows.csv --method tree",
    "evaluate rows.model --data rows.csv",
]

lowest = [re.sub(r">=([^,]+).*", r"==\1", x) for x in WANTED if x.partition(">")[0] in LIGHT]
with tempfile.TemporaryDirectory() as folder:
    site = Path(folder, "site")
    # An old typer meets the newest click, as it does for a user.
    more = ["click", "ruamel.yaml.clib"]
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile", "--target"]
    subprocess.run([*pip, site, *lowest, *more], check=True)
    rows = "".join(f"{k * 37 % 11 + 20.5 * (k % 2)},{'ab'[k % 2]}\n" for k in range(60))
    Path(folder, "rows.csv").write_text(f"current,label\n{rows}")
    for use in USES:
        subprocess.run(
            [sys.executable, "-m", "gridtwin", *use.split()],
            check=True,
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(site)},
            stdout=subprocess.DEVNULL,
        )
print(f"gridtwin works with {', '.join(lowest)}.")
