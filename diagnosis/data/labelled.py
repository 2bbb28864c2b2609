"""Users' labelled tables as datasets: numeric columns, and one column of classes."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import numpy as np
import pandas as pd

from ...twin.core.spreadsheets import as_written
from ...twin.io.channels import from_heading, identified
from ...twin.io.clock_names import unit_of_time
from ...twin.io.layout import words
from ...twin.io.tables import DataTable, Values
from .classes import MOST_CLASSES
from .dataset import SPLITS, Dataset, concatenate, row_keys
from .spec import Floats32, Spec

_LABEL_WORDS = {"label", "class", "fault", "target", "condition"}
# These number or date the rows. In a table sorted by class, they would give the class away.
_BOOKKEEPING = {"", "id", "index", "row", "seed", "split", "date", "time", "timestamp"}
SPLIT_WORDS = {name: name for name in SPLITS} | {
    "training": "train", "val": "validation", "valid": "validation", "testing": "test"
}  # fmt: skip
_LEAST_COUNTED_ROWS = 5
_LEAST_JUDGED_STEPS = 15  # fewer may run one way, or be evenly spaced, by chance
_WITH_A_UNIT = re.compile(r"[-+]?\d[\d.,]*\s?[^\d\s.,:/-]{1,4}")


def read_labelled(
    path: str | PathLike[str],
    label: str | None = None,
    ignore: Sequence[str] = (),
    features: Sequence[str] | None = None,
    encoding: str = "utf-8",
) -> Dataset:
    """Read a table, and deal its rows into splits, the same way every time.

    The features are those named, or else all numeric columns but counters, times, codes of the
    class and `ignore`. A column `split`, as `gridtwin dataset` writes it, is kept to.
    """
    return labelled_rows(DataTable(path, encoding=encoding), label, ignore, features)


def labelled_rows(
    table: DataTable,
    label: str | None = None,
    ignore: Sequence[str] = (),
    features: Sequence[str] | None = None,
) -> Dataset:
    """Do as `read_labelled`, on a table that is open already."""
    labelled = label_column(table, label)
    labels = labels_in(table, labelled)
    if features is None:
        features = feature_names(table, labels, {labelled, *map(table.find, ignore)})
    x = feature_rows(table, features)
    data = Dataset.from_arrays(x, labels, features=features)
    if not (splits := own_splits(table)):
        return data
    if any(seeds := _cells_under(table, "seed")):
        data = data.changed(seed=pd.factorize(np.array(seeds))[0])
    return data.changed(split=splits)


def feature_names(table: DataTable, labels: np.ndarray, left_out: set[int]) -> list[str]:
    names = [
        name
        for k, name in enumerate(table.headings)
        if k not in left_out
        and _is_feature(table, k)
        and not (_is_clock(labels, table, k) or _is_code_of(labels, table, k))
    ]
    if not names:
        raise table.error("has no numeric column beside its labels")
    return names


def feature_rows(table: DataTable, features: Sequence[str]) -> Floats32:
    with np.errstate(over="ignore"):
        x = np.array([table.checked_numbers(table.find(name)) for name in features], np.float32).T
    for row, column in np.argwhere(np.isinf(x))[:1]:
        raise table.error(f"{features[column]} is too large for single precision", row)
    return x


def with_classes(data: Dataset, spec: Spec) -> Dataset:
    """Return the rows under another spec, whose classes must include theirs in any letter case."""
    spelling = {folded(name): name for name in spec.classes}
    names = np.array([spelling.get(folded(name), name) for name in data.spec.classes])
    return replace(data, y=spec.class_numbers(names[data.y]), spec=spec)


def with_training_rows(data: Dataset, more: Dataset) -> Dataset:
    """Add rows, such as synthetic ones, to the training split. Copies of held-out rows stay out."""
    known = {folded(name) for name in data.spec.classes}
    new = tuple(name for name in more.spec.classes if folded(name) not in known)
    spec = data.spec.model_copy(update={"classes": data.spec.classes + new})
    more, is_held_out = with_classes(more, spec), (data.rows["split"] != "train").to_numpy()
    if data.source and more.source:  # two simulations of one seed share their operating point
        more = more[~more.rows["seed"].isin(data.rows["seed"][is_held_out])]
    else:
        more = more[~np.isin(row_keys(more.x), row_keys(data.x[is_held_out]))]
        more = more.changed(seed=more.rows["seed"] + data.rows["seed"].max() + 1)
    joined = concatenate([replace(data, spec=spec), more.changed(split="train")])
    return replace(joined, rows=joined.rows.fillna({"attack": ""}))


def label_columns(table: DataTable, label: str | None) -> list[int]:
    """Return the columns that may hold the classes."""
    if label:
        return [table.find(label)]
    columns = range(len(table.headings))
    texts = [k for k in columns if not (table.is_numeric(k) or _is_bookkeeping(table, k))]
    named = [k for k in columns if " ".join(words(table.headings[k])) in _LABEL_WORDS]
    return named or texts


def label_column(table: DataTable, label: str | None) -> int:
    if len(found := label_columns(table, label)) != 1:
        choices = ", ".join([table.headings[k] for k in found] or table.headings)
        raise table.error(f"name the column of classes with --label, from {choices:.300}")
    return found[0]


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _is_bookkeeping(table: DataTable, column: int) -> bool:
    heading = table.headings[column]
    is_named = " ".join(words(heading)) in _BOOKKEEPING or unit_of_time(heading) is not None
    return is_named or table.is_empty(column)


def _is_feature(table: DataTable, column: int) -> bool:
    if _is_bookkeeping(table, column):
        return False
    if not table.is_numeric(column):
        if _WITH_A_UNIT.fullmatch(cell := table.cell(column, 0)):
            cause = f"{table.headings[column]} is {cell!r}; remove its units, or --ignore it"
            raise table.error(cause, 0)
        return False
    return True


def _is_clock(labels: np.ndarray, table: DataTable, column: int) -> bool:
    """Say whether a column's values only time or count the rows, whatever its heading."""
    values = table.numbers(column)
    is_given = ~np.isnan(values)
    values, labels = values[is_given], labels[is_given]
    if len(values) < _LEAST_COUNTED_ROWS:
        return False
    steps = np.diff(values)
    if steps[0] and np.allclose(steps, steps[0], rtol=1e-6, atol=0):
        return True
    gaps = np.diff(np.sort(values))
    is_angle = _are_even(np.abs(steps)) and np.median(np.abs(steps)) > 1.5 * np.median(gaps)
    if len(gaps) >= _LEAST_JUDGED_STEPS and _are_even(gaps) and not is_angle:
        return True  # even if the rows were shuffled
    # Each class may have been recorded by itself, in any order.
    steps = np.asarray(pd.Series(values).groupby(labels).diff().dropna(), float)
    steps = steps[steps != 0]
    if len(steps) < _LEAST_JUDGED_STEPS:
        return False
    heading = table.headings[column]
    rising = np.mean(steps > 0)
    if rising > 0.8 and re.search("time|date|stamp", heading, re.IGNORECASE):
        return True
    # A table may also be sorted by a measurement, whose steps are then uneven.
    channel = identified([from_heading(heading, values)])[0]
    is_measured = bool(channel.unit or channel.signal)
    return rising in (0, 1) and (not is_measured or _are_even(np.abs(steps)))


def _are_even(steps: Values) -> bool:
    """Allow for a logger's jitter, and for pauses between runs."""
    usual = np.median(steps)
    return bool(np.mean(np.abs(steps - usual) < 0.4 * usual) >= 0.9)


def _is_code_of(labels: np.ndarray, table: DataTable, column: int) -> bool:
    """Say whether a column such as `fault_code` only repeats the class, and so gives it away."""
    if not any(word in folded(table.headings[column]) for word in _LABEL_WORDS):
        return False
    values = pd.Series(table.numbers(column))
    is_whole = (values % 1 == 0).all()
    is_telling = values.nunique() > 1 or (labels == labels[0]).all()  # a file may be of one class
    return bool(is_whole and values.groupby(labels).nunique().max() == 1 and is_telling)


def _cells_under(table: DataTable, heading: str) -> list[str]:
    found = (k for k, name in enumerate(table.headings) if folded(name) == heading)
    return next(map(table.cells, found), [])


def own_splits(table: DataTable) -> list[str]:
    """Return each row's split; or nothing, if no column `split` names any."""
    cells = _cells_under(table, "split")
    meanings = {cell: SPLIT_WORDS.get(folded(cell), "") for cell in set(cells)}
    splits = [meanings[cell] for cell in cells]
    if not any(splits):
        return []
    if not all(splits):
        row = splits.index("")
        raise table.error(f"split is {cells[row]!r}, not one of {', '.join(SPLITS)}", row)
    return splits


def labels_in(table: DataTable, column: int) -> np.ndarray:
    """Return each row's class. Names that differ only in letter case are one, spelled as first."""
    codes, names = pd.factorize(np.array(table.cells(column), object))
    names, heading = np.array(list(map(as_written, names)), object), table.headings[column]
    if "" in names.tolist():
        raise table.error(f"{heading} is empty", int(np.argmax(names[codes] == "")))
    if len(names) > MOST_CLASSES:
        cause = f"has {len(names):,} different values, but classes are limited to {MOST_CLASSES:,}"
        raise table.error(f"{heading} {cause}")
    spelling: dict[str, str] = {}
    return np.array([spelling.setdefault(folded(name), name) for name in names])[codes]
