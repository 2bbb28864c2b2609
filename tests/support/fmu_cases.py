"""FMUs that the tests build, and the example VSG beside the built-in law."""

import platform
import runpy
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZipFile

import numpy as np

import gridtwin

EXAMPLE = Path(__file__).parents[2] / "examples" / "fmu"
BUILT_IN = {"inverters.inv1.control": "vsg", "fmus": None}
SAVES = 'canGetAndSetFMU{s}tate="true" canSerializeFMU{s}tate="true"'
# In the order of their value references: name, causality, type, and for FMI 3 any elements.
_VARIABLES = [
    ("u", "input", "Real"),
    ("y", "output", "Real"),
    *((name, "parameter", "Real") for name in ("gain", "lag_s", "fail_at")),
    ("how", "parameter", "Integer"),
    ("clock", "output", "Real"),
    ("first_u", "output", "Real"),
    ("is_doubled", "parameter", "Boolean"),
    ("single_u", "input", "Float32", 0),
    ("single_y", "output", "Float32", 0),
    ("array_u", "input", "Real", 3),
    ("array_y", "output", "Real", 2),
]


def _variable(version, number, name, causality, kind, size=None):
    keys = f'name="{name}" valueReference="{number}" causality="{causality}"'
    if version == 2:
        return f"<ScalarVariable {keys}><{kind}/></ScalarVariable>" * (size is None)
    kind = {"Real": "Float64", "Integer": "Int32"}.get(kind, kind)
    dimension = f'<Dimension start="{size}"/>' if size else ""
    return f"<{kind} {keys}>{dimension}</{kind}>"


def build_probe(path, version, flags=SAVES, *options):
    """Compile fmu/probe.c against the FMI headers that FMPy carries."""
    headers = Path(find_spec("fmpy").origin).with_name("c-code")
    source, library = Path(__file__).with_name("fmu") / "probe.c", path.with_suffix(".so")
    command = ["cc", "-shared", "-fPIC", f"-DFMI={version}", *options, f"-I{headers}"]
    subprocess.run([*command, source, "-o", library, "-lm"], check=True)
    variables = "".join(_variable(version, k, *x) for k, x in enumerate(_VARIABLES))
    token = "guid" if version == 2 else "instantiationToken"
    flags = flags.format(s="sS"[version - 2])
    folder = "linux64" if version == 2 else f"{platform.machine()}-linux"
    with ZipFile(path, "w") as fmu:
        fmu.write(library, f"binaries/{folder}/probe.so")
        fmu.writestr(
            "modelDescription.xml",
            f'<fmiModelDescription fmiVersion="{version}.0" modelName="probe" {token}="probe">'
            f'<CoSimulation modelIdentifier="probe" {flags}/>'
            f"<ModelVariables>{variables}</ModelVariables></fmiModelDescription>",
        )
    return path


def build_example(folder):
    """Return the example's scenario, beside its FMU, which may now be loaded."""
    gridtwin.load_code(runpy.run_path(str(EXAMPLE / "build.py"))["build"](folder))
    return Path(shutil.copy(EXAMPLE / "vsg.yaml", folder))


def example_error(scenario, overrides=None):
    """Return the worst signal's RMS difference from the built-in VSG, over its own RMS."""
    ours, wanted = (
        gridtwin.simulate(scenario, overrides=(overrides or {}) | more)
        .to_pandas()
        .filter(regex="^b")
        for more in ({}, BUILT_IN)
    )
    return float(np.sqrt(((ours - wanted) ** 2).mean() / (wanted**2).mean()).max())
