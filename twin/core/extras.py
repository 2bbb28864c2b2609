"""The optional packages, and the one error that says how to install them."""

import shlex
import sys
from importlib.util import find_spec

from .errors import InputError

# Each extra of pyproject.toml that the product uses, as {module: requirement}. The installed
# metadata cannot stand in for this table: in a clone it dates from the last `pip install`.
EXTRAS = {
    "cluster": {"dask": "dask>=2025.1", "distributed": "distributed>=2025.1"},
    "hil": {"pymodbus": "pymodbus>=3.17,<4"},
    "minari": {"minari": "minari>=0.6,<0.7"},
    "opendss": {"opendssdirect": "opendssdirect.py>=0.9.4,<0.10"},
    "watch": {
        "starlette": "starlette>=0.40",
        "uvicorn": "uvicorn>=0.30",
        "websockets": "websockets>=15",
    },
    "xgboost": {"xgboost": "xgboost>=2.1" if sys.platform == "darwin" else "xgboost-cpu>=2.1"},
}


def require_extra(extra: str, feature: str) -> None:
    """Raise `InputError`, with the install command, unless the packages of `extra` are there.

    The command names those packages and this interpreter, so it is right however gridtwin was
    installed, and it never asks an index for a package called gridtwin.
    """
    missing = [wanted for module, wanted in EXTRAS[extra].items() if find_spec(module) is None]
    if missing:
        command = shlex.join([sys.executable, "-m", "pip", "install", *missing])
        raise InputError(f"{feature} needs the extra gridtwin[{extra}]; install it with: {command}")
