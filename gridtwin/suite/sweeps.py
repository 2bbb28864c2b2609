"""One scenario over seeds and values, as a table with a row for each run."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ..twin.core.code import Code, load_code
from ..twin.core.errors import InputError
from ..twin.core.progress import Progress
from ..twin.parallel.pool import Cluster
from ..twin.scenario.document import Document, ScenarioSource, load_document
from ..twin.scenario.files import note_inputs, note_stored
from ..twin.scenario.trees import Origin, plain
from ..twin.simulation.template import whole_number
from .cases import MOST_RUNS, matrix_of, seeds_of
from .examining import CaseRun
from .measuring import Measurer, Measures
from .recordings import earlier_recordings, in_place_of
from .running import Point, run_points

_ROWS_A_BLOCK = 10_000  # as dicts, rows take ten times the memory


class SweepInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped a sweep. `table` holds the runs that were done."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table


def sweep(
    scenario: ScenarioSource,
    vary: Mapping[str, Iterable[Any]] | Sequence[Mapping[str, Any]] | None = None,
    n: int | None = None,
    seed: int = 0,
    *,
    measures: Measures = (),
    overrides: Mapping[str, Any] | None = None,
    recordings: str | PathLike[str] | None = None,
    code: Code = None,
    workers: int = 1,
    cluster: Cluster = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Run `n` seeds at each combination of values, and return a row for each run.

    Parameters
    ----------
    vary
        Maps keys such as `events.0.r_ohm` to their values, or lists the points one by one.
        By default it is the scenario's `matrix`, and `n` its `seeds`.
    measures
        Names such as `pcc.f_hz.lowest`, or a mapping of columns to such names or to functions of
        a `Recording`. By default, the lowest, highest and last value of each slow signal.
    recordings
        A folder that takes each run's signals as a Parquet file, in place of an earlier sweep's.
    code
        One or more Python files of plug-ins, which are run first.
    workers, cluster
        Threads, or a Dask cluster. The table is the same either way.
    """
    load_code(code)
    fixed, first = dict(overrides or {}), whole_number("seed", seed, least=0)
    document = load_document(scenario, fixed)
    count = seeds_of(document).count if n is None else whole_number("n", n, least=1)
    varied = _varied(document, vary, fixed)
    if (total := count * len(varied)) > MOST_RUNS:
        raise InputError(f"this sweep has {total:,} runs, and can have at most {MOST_RUNS:,}")
    note_inputs(document)
    note_stored(document)
    earlier = [] if recordings is None else earlier_recordings(Path(recordings))
    points = [Point(document, fixed | point, range(first, first + count)) for point in varied]
    measurer = Measurer(measures, None if recordings is None else Path(recordings))
    with closing(run_points(points, measurer, workers, cluster, progress)) as runs:
        table = _table(in_place_of(earlier, runs), varied)
    if (table["status"] == "error").all():
        raise InputError(table["message"][0])
    return table


def _varied(document: Document, vary: Any, fixed: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the points. They become the document's matrix, so that their files travel with it."""
    if vary:
        if isinstance(vary, Mapping):
            vary = {key: _values(given) for key, given in vary.items()}
        document.tree["matrix"], origins = plain(vary, Origin("vary", Path()), ("matrix",))
        document.origins |= origins
    points = matrix_of(document)
    if vary and (both := [key for point in points for key in point if key in fixed]):
        raise InputError(f"{both[0]} is both varied and set; choose one")
    if not any(key in fixed for point in points for key in point):
        return points
    free = ({key: x for key, x in point.items() if key not in fixed} for point in points)
    return list({repr(point): point for point in free}.values())


def _values(given: Any) -> list[Any]:
    is_one = isinstance(given, str | Mapping) or not isinstance(given, Iterable)
    return [given] if is_one else list(given)


def _table(runs: Iterator[CaseRun], points: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Neither rows nor columns depend on the order in which the runs come."""
    blocks, rows, firsts = list[pd.DataFrame](), [], dict[str, tuple[int, int, int]]()
    try:
        for run in runs:
            for k, name in enumerate(run.values):
                here = run.point, run.seed, k
                firsts[name] = min(firsts.get(name, here), here)
            rows.append(_row(run, points[run.point]))
            if len(rows) == _ROWS_A_BLOCK:
                blocks, rows = [*blocks, pd.DataFrame(rows)], []
    except KeyboardInterrupt:
        if blocks or rows:
            raise SweepInterrupted(_joined(blocks, rows, firsts, points)) from None
        raise
    return _joined(blocks, rows, firsts, points)


def _joined(
    blocks: list[pd.DataFrame],
    rows: list[dict[str, Any]],
    firsts: Mapping[str, tuple[int, int, int]],
    points: Sequence[Mapping[str, Any]],
) -> pd.DataFrame:
    blocks = [*blocks, pd.DataFrame(rows)] if rows else blocks
    varied = dict.fromkeys(key for point in points for key in point)
    names = ["point", *varied, "seed", "status", *sorted(firsts, key=firsts.__getitem__), "message"]
    table = pd.concat(blocks).sort_values(["point", "seed"], ignore_index=True)
    table = table.reindex(columns=list(dict.fromkeys(names)))
    # A column such as a bus can hold both names and numbers, which Parquet cannot.
    mixed = [name for name in table if "mixed" in pd.api.types.infer_dtype(table[name])]
    return table.assign(**{str(x): table[x].map(str, na_action="ignore") for x in mixed})


def _row(run: CaseRun, point: Mapping[str, Any]) -> dict[str, Any]:
    told = {
        "point": run.point,
        "seed": run.seed,
        "status": "error" if run.error else "failed" if run.failed else "passed",
        "message": run.error or "; ".join(f"expected {outcome}" for outcome in run.failed),
    }
    return {key: _cell(x) for key, x in {**run.values, **point, **told}.items()}


def _cell(value: Any) -> Any:
    return json.dumps(value, default=str) if type(value) in (list, dict) else value
