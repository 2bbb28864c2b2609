"""CSV files whose text no spreadsheet runs as a formula."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .atomic import replacing

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = r"(?![+-][\d.]+([eE][+-]?\d+)?\Z)[=+\-@\t\r]"  # a signed number is none
_UNMARKED, _MARKED = re.compile(rf"^(?={_FORMULA})"), re.compile(rf"^'(?={_FORMULA})")


def inert(cell: Any) -> Any:
    """Start text with `'` if it could be taken for a formula."""
    return _UNMARKED.sub("'", cell) if isinstance(cell, str) else cell


def as_written(cell: str) -> str:
    """Undo `inert`."""
    return _MARKED.sub("", cell)


def write_frame(frame: "pd.DataFrame", path: Path) -> None:
    """Write a table as CSV or Parquet, by its suffix."""
    with replacing(path) as draft:
        if path.suffix.lower() == ".csv":
            texts = frame.select_dtypes(exclude=["number", "bool"])
            safe = frame.assign(**{str(name): texts[name].map(inert) for name in texts})
            safe.rename(columns=inert).to_csv(draft, index=False)
        else:
            frame.to_parquet(draft, index=False)
