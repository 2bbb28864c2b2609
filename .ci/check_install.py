"""Install the built wheel, then from a git URL, and use each as someone who cannot write to it."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import ProxyHandler, build_opener
from zipfile import ZipFile

from websockets.sync.client import connect

ROOT = Path(__file__).resolve().parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())
COMPILING = "Compiling the solver"
BESIDE_THE_PACKAGE = {"CHANGELOG.md", "LICENSE", "MANIFEST.in", "README.md", "constraints.txt"}
BESIDE_THE_PACKAGE |= {"pyproject.toml", "PKG-INFO", "setup.cfg"}
# Root can write anywhere, so it becomes `nobody`. That keeps only the right to read, because
# Python itself may stand in root's home.
AS_NOBODY = "setpriv --reuid=nobody --regid=nogroup --clear-groups"
AS_NOBODY += " --inh-caps=+dac_read_search --ambient-caps=+dac_read_search"
DRAWING = """
import gymnasium
env = gymnasium.make("gridtwin.envs:gridtwin/Control-v0", render_mode="rgb_array")
env.reset(seed=0)
assert env.render().ndim == 3
"""
# One scenario with all three, because each new set of plug-ins compiles the solver again.
IN_LANES = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
import numpy as np
import gridtwin
gridtwin.load_code(["statcom.py", "virtual_oscillator.py", "smoothing.py"])
scenario = {
    "extends": "virtual_oscillator.yaml",
    "statcoms": [{"name": "statcom", "bus": "site4", "rating_va": 50e3}],
    "attacks": [{"type": "smoothing", "sensor": "inv1", "channels": ["v_v"], "time_s": 0.5}],
}
here = gridtwin.simulate_many(scenario, 8)[5]
assert 380 < here.read("inv1.v_v", truth=True)[-1] < here.read("inv1.v_v")[-1] < 420
with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
    sent = gridtwin.simulate_many(scenario, 8, cluster=pool)[5]
assert all(np.array_equal(sent.read(name), here.read(name)) for name in here.signals)
"""
ATTACKING = """
import gridtwin
gridtwin.attack_windows([[0.0]], [{"type": "bias", "value": 1}], ["v_v"], 1000)
"""


def run(*command, code=0, **options):
    """Return what a command printed, or stop with that if it exits with another code."""
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(command, timeout=600, **merged, **options)
    if done.returncode != code:
        sys.exit(f"{shlex.join(map(str, command))} exited with {done.returncode}:\n{done.stdout}")
    return done.stdout


def snapshot(scratch):
    """Return a repository with the working tree's files, less those that git ignores."""
    run("git", "init", "--bare", bare := scratch / "bare")
    git = ("git", f"--git-dir={bare}", f"--work-tree={ROOT}")
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "-c", "user.name=check", "-c", "user.email=", "commit", "-m", "Snapshot")
    run("git", "clone", bare, scratch / "source")
    return scratch / "source"


def same(found, wanted, what):
    assert found == wanted, f"{what} lacks {wanted - found} and has stray {found - wanted}"


def build(source):
    """Build the sdist, and the wheel from it. Return the wheel and the package's files in it."""
    folders = SETTINGS["tool"]["setuptools"]["package-dir"].values()
    tracked = set(run("git", "ls-files", *folders, cwd=source).splitlines())
    installed = {f"gridtwin/{name.removeprefix('gridtwin/')}" for name in tracked}
    run(sys.executable, "-m", "build", cwd=source)
    with tarfile.open(*source.glob("dist/*.tar.gz")) as sdist:
        names = {member.name.partition("/")[2] for member in sdist if member.isfile()}
    same({x for x in names if ".egg-info/" not in x}, tracked | BESIDE_THE_PACKAGE, "the sdist")
    (path,) = source.glob("dist/*.whl")
    with ZipFile(path) as wheel:
        same({x for x in wheel.namelist() if ".dist-info/" not in x}, installed, "the wheel")
    return path, installed


class Installation:
    """A new environment that only `change` can write to, and a user with an empty home."""

    def __init__(self, scratch):
        self.folder, self.home = scratch / "env", scratch / "home"
        self.python = self.folder / "bin" / "python"
        run(sys.executable, "-m", "venv", self.folder)
        (self.site,) = self.folder.glob("lib/*/site-packages")
        self.home.mkdir()
        self.home.chmod(0o777)
        self._prefix = AS_NOBODY.split() if os.geteuid() == 0 else []
        variables = {"HOME": str(self.home), "PATH": f"{self.folder}/bin:{os.defpath}"}
        self._options = {"cwd": self.home, "env": variables}

    def change(self, *pip_command):
        run("chmod", "-R", "u+w", self.folder)
        run(*pip_command, "--constraint", ROOT / "constraints.txt", cwd=self.home)
        run("chmod", "-R", "a-w", self.folder)

    def use(self, *command, code=0):
        return run(*self._prefix, *command, code=code, **self._options)

    def start(self, *command):
        piped = {"stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen([*self._prefix, *command], **piped, **self._options)

    def cached(self):
        return {x: x.stat().st_mtime_ns for x in (self.home / ".cache").rglob("*") if x.is_file()}


def readme_block(language):
    return re.search(rf"^```{language}\n(.*?)^```", README, re.DOTALL | re.MULTILINE)[1]


def follow_readme(user):
    """Run its first command, which diagnoses with a shipped model, and its first program."""
    command = shlex.split(readme_block("sh").rpartition(".venv/bin/")[2])
    output = user.use(*command)
    assert "passed: fomads says inv2 a+" in output, output
    scenario = readme_block("yaml")
    (user.home / scenario.splitlines()[0].removeprefix("# ")).write_text(scenario)
    return output + user.use("python", "-c", readme_block("python") + DRAWING)


def check_caches(user):
    user.use("touch", user.site / "gridtwin" / "twin" / "__pycache__" / "new", code=1)
    assert COMPILING in follow_readme(user)
    cached = user.cached()
    owners = {path.relative_to(user.home).parts[1] for path in cached}
    assert owners >= {"gridtwin", "matplotlib", "numba"}, owners
    assert COMPILING not in follow_readme(user)
    assert user.cached() == cached, "the second run wrote to the cache again"


def check_without_a_home(user):
    output = user.use("env", f"HOME={user.folder}", "python", "-c", ATTACKING)
    assert "NUMBA_CACHE_DIR" in output, output


def install_the_missing_extra(user):
    message = user.use("gridtwin", "watch", "hess_station", code=2)
    assert "gridtwin[watch]" in message, message
    user.change(*shlex.split(message.partition("install it with: ")[2]))


def check_dashboard(user):
    fetch = build_opener(ProxyHandler({})).open
    with user.start("gridtwin", "watch", "hess_station", "--port", "0", "--seconds", "120") as twin:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/?", twin.stdout.readline())[0]
            parts = re.findall(r'(?:src|href)="([\w./]+)"', fetch(url).read().decode())
            assert parts and all(fetch(urljoin(url, part)).read() for part in parts)
            with connect(urljoin(url, "live").replace("http", "ws"), proxy=None) as page:
                page.send(json.dumps({"sensor": "ac"}))
                assert "refusal" not in json.loads(page.recv(60))
        finally:
            twin.send_signal(signal.SIGINT)
            twin.communicate(timeout=60)
    assert twin.returncode == 0


def check_plug_ins(user):
    """Run copies of the examples outside the checkout: alone, in lanes, and on workers."""
    for path in (ROOT / "examples" / "plugins").glob("*.*"):
        (user.home / path.name).write_bytes(path.read_bytes())

    for name in ("statcom", "virtual_oscillator", "smoothing"):
        user.use("gridtwin", "test", f"{name}.yaml", "--code", f"{name}.py")
    user.use("python", "-c", IN_LANES)
    task = "voltagerestoration", "--code", "voltage_restoration.py", "--episodes", "2"
    user.use("gridtwin", "agent", "evaluate", "rule", "--task", *task, "--workers", "2")


def main(scratch):
    source = snapshot(scratch)
    wheel, files = build(source)
    user = Installation(scratch)
    pip = (user.python, "-m", "pip")

    user.change(*pip, "install", wheel)
    check_caches(user)
    check_without_a_home(user)
    user.use("gridtwin", "new", "create_cigre_network_lv")
    library = user.site / "gridtwin" / "scenarios" / "library"
    user.use("gridtwin", "test", library / "stored_recording.yaml")
    check_plug_ins(user)
    install_the_missing_extra(user)
    check_dashboard(user)
    print(f"{wheel.name} works from a read-only installation.")

    user.change(*pip, "install", "--force-reinstall", "--no-deps", f"git+{source.as_uri()}")
    found = (x for x in user.site.glob("gridtwin/**/*") if x.is_file() and x.suffix != ".pyc")
    same({x.relative_to(user.site).as_posix() for x in found}, files, "the install from git")
    user.use("gridtwin", "list")
    print("So does an install from a git URL.")


with tempfile.TemporaryDirectory() as folder:
    Path(folder).chmod(0o755)
    main(Path(folder))
