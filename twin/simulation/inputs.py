"""What agents did, step by step, and the Parquet file that holds it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..attacks.forgery import check_move
from ..components.scenario import Scenario
from ..components.sensor.state import LINK_KEYS
from ..components.watermark import defence_cell
from ..core.archives import read_parquet
from ..core.atomic import replacing
from ..core.errors import ScenarioError
from ..scenario.set_points import SetPoints
from ..scenario.validation import validate

DEFENCE_KINDS = ("watermark", "nudge")
WRITTEN_KINDS = ("command", "offset", "substitute", "forge", "link", *DEFENCE_KINDS)
_PLACE = ("episode", "file")


class Inputs(NamedTuple):
    """The values that agents wrote at each step of an episode."""

    names: tuple[str, ...]  # such as command:inv1.p_w or offset:pcc.v_v
    values: NDArray[np.float64]  # over (step, name)
    interval_s: float


def split_tap(name: str) -> tuple[str, str, str]:
    """Return the parts of `kind:owner.key`."""
    kind, _, rest = name.partition(":")
    owner, _, key = rest.partition(".")
    return kind, owner, key


def write_inputs(inputs: Inputs, path: Path) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    with replacing(path) as draft:
        parquet.write_table(pa.table(dict(zip(inputs.names, inputs.values.T, strict=True))), draft)


def read_inputs(path: Path, scenario: Scenario) -> Inputs:
    from pyarrow import ArrowException

    assert scenario.episode is not None
    try:
        table = read_parquet(path)
        values = np.stack([np.asarray(column, float) for column in table.columns], axis=1)
    except (OSError, ValueError, TypeError, ArrowException) as error:
        raise ScenarioError(_PLACE, f"{path} is not a Parquet table of numbers: {error}") from None
    if not len(values):
        raise ScenarioError(_PLACE, f"{path} has no rows")
    for name, column in zip(table.column_names, values.T, strict=True):
        try:
            _check_column(scenario, name, column)
        except ScenarioError as error:
            raise ScenarioError(_PLACE, f"{path}, column {name}: {error.cause}") from None
    return Inputs(tuple(table.column_names), values, scenario.episode.interval_s)


def _check_column(scenario: Scenario, name: str, column: NDArray[np.float64]) -> None:
    kind, owner, key = split_tap(name)
    if kind not in WRITTEN_KINDS:
        raise ScenarioError((), f"should start with one of {', '.join(WRITTEN_KINDS)}, and a colon")
    if not np.isfinite(column[~np.isnan(column)] if kind == "substitute" else column).all():
        raise ScenarioError((), "holds a value that is not a finite number")
    if kind == "forge":
        check_move(scenario, owner, key)
    elif kind == "link":
        scenario.sensor_row(owner)
        if key not in LINK_KEYS:
            raise ScenarioError((), f"should end in one of {', '.join(LINK_KEYS)}")
    elif kind in DEFENCE_KINDS:
        defence_cell(scenario, kind, owner, key)
    elif kind == "command":
        scenario.check_set_point(owner, key)
        for extreme in (column.min(), column.max()):
            validate(SetPoints, {key: float(extreme)})
    else:
        scenario.signal_position(f"{owner}.{key}")
