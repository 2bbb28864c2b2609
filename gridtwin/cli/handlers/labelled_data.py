"""What `train` and `evaluate` read: datasets' folders, labelled tables and labelled records."""

from pathlib import Path

from ...diagnosis.data.dataset import Dataset
from ...diagnosis.data.labelled import (
    label_columns,
    labelled_rows,
    labels_in,
    with_training_rows,
)
from ...diagnosis.data.record_files import is_one_class
from ...diagnosis.data.records import RecordOptions, read_records
from ...diagnosis.data.spec import Spec
from ...diagnosis.shards import MANIFEST, load_dataset
from ...twin.core.errors import InputError
from ...twin.io.reading import COMTRADE_SUFFIXES
from ...twin.io.tables import DataTable
from ..terminal import progress_bar


def read_for_training(paths: list[Path], options: RecordOptions) -> tuple[Dataset, list[str]]:
    """Return the first data, with the others as further training rows; and notes."""
    for path in paths:
        _require(path)
    first, notes = paths[0], list[str]()
    if is_dataset(first):
        data = load_dataset(first)
    elif first.is_dir():
        if len(paths) > 1 and all(map(_may_be_a_class, paths)):
            return _records(paths, options)
        data, notes = _records([first], options)
    else:
        is_comtrade = first.suffix.lower() in COMTRADE_SUFFIXES
        table = None if is_comtrade else _table(first, options)
        are_files = len(paths) > 1 and all(path.is_file() for path in paths)
        if table is None or (are_files and _is_of_one_class(table, options)):
            return _records(paths, options)
        if options.channels or options.rate_hz or options.window_s:  # which ask for windows
            return _records(paths, options)
        data, notes = labelled_rows(table, options.label, options.ignore), table.notes
    for path in paths[1:]:
        data = with_training_rows(data, fitted(path, options._replace(ignore=()), data.spec))
    return data, notes


def fitted(path: Path, options: RecordOptions, spec: Spec) -> Dataset:
    """Read data that has to have the columns of a spec."""
    _require(path)
    if is_dataset(path):
        data = load_dataset(path)
    elif path.is_file() and spec.features:
        return labelled_rows(_table(path, options), options.label, features=spec.features)
    elif path.is_file():
        data = labelled_rows(_table(path, options), options.label)
    else:
        plain = spec.model_copy(update={"channels": (), "window": 0}) if spec.features else spec
        if plain.channels and (spec.align or any("." in name for name in spec.channels)):
            raise InputError(
                f"{path}: this model's windows cannot be cut from records; diagnose each"
            )
        return _records([path], options, plain)[0]
    try:
        spec.check_fit(data.spec.model_copy(update={"classes": spec.classes}))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return data


def is_dataset(path: Path) -> bool:
    return (path / MANIFEST).exists() or any(path.glob("shard-*.parquet"))


def _require(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder; `gridtwin dataset` simulates data")


def _may_be_a_class(path: Path) -> bool:
    return path.is_dir() and not is_dataset(path) and is_one_class(path)


def _table(path: Path, options: RecordOptions) -> DataTable:
    return DataTable(path, encoding=options.encoding, table=options.table)


def _is_of_one_class(table: DataTable, options: RecordOptions) -> bool:
    columns = set(label_columns(table, options.label)) - set(map(table.find, options.ignore))
    return not columns or (len(columns) == 1 and len(set(labels_in(table, *columns))) == 1)


def _records(
    paths: list[Path], options: RecordOptions, spec: Spec | None = None
) -> tuple[Dataset, list[str]]:
    with progress_bar("Reading") as progress:
        return read_records(paths, options, spec, progress)
