"""Numbers in text, with either decimal mark and any grouping of thousands."""

from typing import TYPE_CHECKING

import numpy as np

from ..core.arrays import Floats
from .layout import DOUBTFUL, SHOWS_MARK

if TYPE_CHECKING:
    import pandas as pd

_GROUPED = r"[-+]?[1-9]\d{{0,2}}([{0}]\d{{2,3}})*[{0}]\d{{3}}([{1}]\d*)?"


def marks_shown(cells: "pd.Series[str]") -> set[str]:
    """Return the decimal marks that these cells leave in no doubt."""
    clear = cells[~cells.str.fullmatch(DOUBTFUL)]
    return {mark for mark, form in SHOWS_MARK.items() if clear.str.fullmatch(form).any()}


def parsed(cells: "pd.Series[str]", has_decimal_comma: bool) -> Floats:
    """Return NaN for a cell that is no number."""
    import pandas as pd

    grouping, decimal = ".," if has_decimal_comma else ",."
    is_grouped = cells.str.fullmatch(_GROUPED.format(grouping, decimal))
    cells = cells.mask(is_grouped, cells.str.replace(grouping, ""))
    return np.asarray(pd.to_numeric(cells.str.replace(decimal, "."), errors="coerce"), float)
