"""The tables of a workbook that `pandapower.to_excel` wrote, as plain values."""

import math
import re
from pathlib import Path
from typing import Any, NamedTuple

from ..core.errors import InputError
from ..io.workbook import Cells, read_sheets

_WORDS = {"inf": math.inf, "-inf": -math.inf}
_FLAGS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}
_FLAG_COLUMNS = {
    "in_service", "closed", "slack", "tap_at_star_point", "tap_dependency_table",
    "step_dependency_table", "tap_dependent_impedance", "tap_phase_shifter",
    "reactive_capability_curve",
}  # fmt: skip
_WHOLE = re.compile(r"\d{1,15}(\.0+)?")
_STATES = ("in_service", "closed")
_NEEDED = {"bus", "parameters"}


class Table(NamedTuple):
    """A sheet's rows, without their first column, which is the index."""

    keys: list[Any]
    columns: list[str]
    rows: Cells

    def first(self) -> dict[str, Any]:
        return dict(zip(self.columns, self.rows[0], strict=True)) if self.rows else {}


def read_excel(path: Path, largest_bytes: int) -> dict[str, Table]:
    def choose(names: list[str]) -> list[str]:
        for name in sorted(_NEEDED - set(names)):
            raise InputError(f"has no sheet {name!r}, so it is not as pandapower.to_excel writes")
        return [x for x in names if not x.startswith("res_") and not x.endswith("_std_types")]

    sheets = read_sheets(path, choose, largest_bytes)
    saved = sheets.pop("dtypes", [])[1:]
    elements = {row[1] for row in saved} | _NEEDED | {"user_pf_options"}
    return {
        name: _table(name, rows)
        for name, rows in sheets.items()
        if rows and (name in elements or _is_indexed(rows))
    }


def _is_indexed(rows: Cells) -> bool:
    """Tell a table that was added by hand from a sheet of remarks."""
    return bool({"bus", "from_bus", "hv_bus", "id_characteristic"}.intersection(rows[0]))


def _table(name: str, rows: Cells) -> Table:
    filled = [(k + 1, row) for k, row in enumerate(rows) if any(x is not None for x in row)]
    if not filled:
        return Table([], [], [])
    (line, headings), body = filled[0], filled[1:]
    columns = ["_".join(str(x or "").lower().split()) for x in headings[1:]]
    if not any(columns) or headings[0] in ("name", "bus", "from_bus", "hv_bus"):
        raise InputError(f"sheet {name}, row {line}: should head an index and then the columns")
    for column in filter(None, columns):
        if columns.count(column) > 1:
            raise InputError(f"sheet {name}, row {line}: {column} heads two columns")
    table = Table([], columns, [])
    for line, (key, *cells) in body:
        key = int(float(key)) if _WHOLE.fullmatch(str(key)) else key
        try:
            if "bus" in " ".join([name, *columns]) and type(key) is not int:
                raise InputError(f"the first column is {key!r}, not a whole number as an index")
            table.rows.append(list(map(_value, columns, cells)))
        except InputError as error:
            raise InputError(f"sheet {name}, row {line}: {error}") from None
        table.keys.append(key)
    return table


def _value(column: str, cell: Any) -> Any:
    cell = (cell.strip() or None) if isinstance(cell, str) else cell
    if column in _FLAG_COLUMNS and (cell is not None or column in _STATES):
        if (flag := _FLAGS.get(str(cell).lower())) is None:  # any text would count as true
            raise InputError(f"{column} is {cell or ''!r}, not TRUE or FALSE")
        return flag
    return _WORDS.get(cell, cell) if column != "name" else cell
