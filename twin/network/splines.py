"""Transformer impedances that follow the tap along a characteristic, as pandapower 2 saved them."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from .network import Network
from .rows import Row

_SUFFIX = "_characteristic"


def settle_splines(network: Network, characteristics: Mapping[int, Any]) -> None:
    """Give each such transformer the impedances of its tap. The curves are objects, or JSON."""
    for row in following_curves(network):
        settled: dict[str, Any] = {"tap_dependent_impedance": False}
        if row.has("tap_dependency_table"):
            note = "is ignored, as in runpp where tap_dependency_table is a column."
            network.notes.append(f"The tap_dependent_impedance of {row} {note}")
        elif columns := [x for x in row.values if x.endswith(f"percent{_SUFFIX}") and row.text(x)]:
            settled |= {x.removesuffix(_SUFFIX): _at_tap(row, x, characteristics) for x in columns}
        else:
            raise row.error("has tap_dependent_impedance, but no characteristic")
        network.add_row(row.element, row.values | settled)


def following_curves(network: Network) -> list[Row]:
    flag = "tap_dependent_impedance"
    kinds = [kind for kind, table in network.tables.items() if "trafo" in kind and table.has(flag)]
    return [row for row in network.rows(*kinds) if row.get(flag)]


def _at_tap(row: Row, column: str, characteristics: Mapping[int, Any]) -> float:
    from scipy.interpolate import PchipInterpolator, interp1d

    key, tap = int(row.number(column)), row.number("tap_pos")
    try:
        kind, saved = _described(characteristics[key])
        x, y = (np.array(_plain(saved[name]), float) for name in ("x_vals", "y_vals"))
        options = _plain(saved.get("kwargs", {}))
        if kind == "Characteristic":
            return float(np.interp(tap, x, y))
        if kind == "SplineCharacteristic" and saved.get("interpolator_kind") == "Pchip":
            return float(PchipInterpolator(x, y, **options)(tap))
        if kind == "SplineCharacteristic":
            usual = {"kind": saved.get("kind", "quadratic"), "bounds_error": False}
            usual["fill_value"] = _plain(saved.get("fill_value", "extrapolate"))
            return float(interp1d(x, y, **usual | options)(tap))
    except (LookupError, TypeError, ValueError, AttributeError, NotImplementedError):
        raise row.error(f"its {column}, {key}, is missing or damaged") from None
    raise row.error(f"cannot be modelled: its {column} is a {kind:.40}")


def _described(curve: Any) -> tuple[str, dict[str, Any]]:
    curve = json.loads(curve) if isinstance(curve, str) else curve
    if not isinstance(curve, dict):
        return type(curve).__name__, vars(curve)
    saved = curve["_object"]
    return str(curve["_class"]), json.loads(saved) if isinstance(saved, str) else saved


def _plain(value: Any) -> Any:
    """Unwrap the arrays, tuples and numbers that pandapower saved with their types."""
    if isinstance(value, list):
        return list(map(_plain, value))
    if not isinstance(value, dict):
        return value
    if "_object" not in value:
        return {key: _plain(inner) for key, inner in value.items()}
    inner = _plain(value["_object"])
    if value.get("_class") == "Series":
        return json.loads(inner)["data"]
    return tuple(inner) if value.get("_class") == "tuple" else inner
