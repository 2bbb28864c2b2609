"""Build vsg.fmu with the C compiler that CC names, or `cc`, on Linux or macOS.

python build.py [FOLDER]
gridtwin run vsg.yaml --code vsg.fmu
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

HERE = Path(__file__).parent
BINARY = "darwin64/vsg.dylib" if sys.platform == "darwin" else "linux64/vsg.so"


def build(folder=HERE):
    compiler, target = shlex.split(os.environ.get("CC", "cc")), Path(folder, "vsg.fmu")
    with TemporaryDirectory() as temporary:
        library, sources = Path(temporary, "library"), [HERE / "vsg.c", HERE / "fmi2.c"]
        options = ["-O2", "-shared", "-fPIC", "-o", library]
        subprocess.run([*compiler, *options, *sources, "-lm"], check=True)
        with ZipFile(target, "w", ZIP_DEFLATED) as fmu:
            fmu.write(HERE / "modelDescription.xml", "modelDescription.xml")
            fmu.write(library, f"binaries/{BINARY}")
    return target


if __name__ == "__main__":
    print(f"Wrote {build(*sys.argv[1:])}")
