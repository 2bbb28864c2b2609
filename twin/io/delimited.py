"""The rows of a CSV file whose layout is known, as an Arrow table."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from .layout import CsvLayout

_NO_MARK = "\x01"  # as a decimal mark, it lets only whole numbers pass
_FOOTER = re.compile(r"(totals?|sum|mean|average)\b", re.IGNORECASE)


def read_regular(source: Any, layout: CsvLayout, encoding: str) -> Any:
    from pyarrow import csv as arrow_csv

    names = [str(k) for k in range(len(layout.headings))]  # headings may repeat
    table = arrow_csv.read_csv(
        source,
        arrow_csv.ReadOptions(
            use_threads=isinstance(source, Path),
            column_names=names,
            encoding=encoding.removesuffix("-sig"),  # Arrow skips the byte order mark itself
            skip_rows=layout.first_line - 1,
        ),
        arrow_csv.ParseOptions(delimiter=layout.separator),
        arrow_csv.ConvertOptions(
            column_types={x: "float64" if int(x) in layout.numeric else "string" for x in names},
            decimal_point=layout.decimal_mark or ("." if layout.separator == "," else _NO_MARK),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    if all(column.null_count for column in table.columns):
        is_filled = np.any([column.is_valid().to_numpy() for column in table.columns], axis=0)
        table = table.filter(is_filled)
    return table.rename_columns(layout.headings)


def without_footer(table: Any) -> Any:
    """Drop last rows such as Total, unless that word is also a label of an earlier row."""
    if (first := table.column(0)).type != "string":
        return table
    while len(first) and _FOOTER.match(str(first[-1])):
        if first.index(first[-1]).as_py() < len(first) - 1:
            break
        first = first[:-1]
    return table[: len(first)]
