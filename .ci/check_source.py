"""Run mypy and import-linter on a copy laid out as installed; neither can follow package-dir."""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
settings = ROOT / "pyproject.toml"
folders = tomllib.loads(settings.read_text())["tool"]["setuptools"]["package-dir"]
with tempfile.TemporaryDirectory() as scratch:
    for package, folder in folders.items():
        target = Path(scratch, *package.split("."))
        shutil.copytree(ROOT / folder, target, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(settings, scratch)
    tools = Path(sys.executable).parent
    commands = [
        [tools / "mypy", "--cache-dir", ROOT / ".mypy_cache", "gridtwin"],
        [tools / "lint-imports"],
    ]
    sys.exit(max(subprocess.run(command, cwd=scratch).returncode for command in commands))
