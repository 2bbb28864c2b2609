"""Dealing the runs of a suite or a sweep to workers, and writing the files that come back."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ..twin.core.atomic import replacing
from ..twin.core.errors import InputError
from ..twin.core.progress import Progress
from ..twin.parallel.choosing import workers_for
from ..twin.parallel.pool import Cluster
from ..twin.scenario.document import Document
from ..twin.simulation.template import whole_number
from .examining import CaseRun, Examiner, Piece, PieceRunner, described

_SMALL_PIECE, _LARGE_PIECE = 16, 64  # runs; small ones keep workers busy, large ones share set-up
_FEWEST_LARGE_PIECES = 8


class Point(NamedTuple):
    """A scenario with one set of overrides, and the seeds to run it with."""

    document: Document
    overrides: dict[str, Any]
    seeds: range


def run_points(
    points: Sequence[Point],
    examiner: Examiner,
    workers: int = 1,
    cluster: Cluster = None,
    progress: Progress | None = None,
) -> Generator[CaseRun, None, None]:
    """Yield every run once, in any order. If the cluster is lost midway, the rest have errors."""
    documents = {id(point.document): point.document for point in points}
    rows = {key: row for row, key in enumerate(documents)}
    places = [(rows[id(point.document)], point.overrides) for point in points]
    runner = PieceRunner(list(documents.values()), places, examiner)
    total = sum(len(point.seeds) for point in points)
    runs = _runs(runner, _pieces(points), whole_number("workers", workers, least=1), cluster)
    for done, run in enumerate(runs, 1):
        _write_files(run)
        yield run
        if progress:
            progress(done / total)


def _runs(
    runner: PieceRunner, pieces: Iterator[Piece], threads: int, cluster: Cluster
) -> Iterator[CaseRun]:
    begun: dict[int, Piece] = {}

    def noted() -> Iterator[Piece]:
        for k, piece in enumerate(pieces):
            begun[k] = piece
            yield piece

    has_results = False
    with workers_for(cluster, threads) as workers:
        try:
            for k, outcome in workers.outcomes(runner, noted()):
                piece, has_results = begun.pop(k), True
                yield from _spoilt(piece, outcome) if isinstance(outcome, Exception) else outcome
        except InputError as error:
            if not has_results:
                raise
            for piece in (*begun.values(), *pieces):
                yield from _spoilt(piece, error)


def _spoilt(piece: Piece, error: Exception) -> list[CaseRun]:
    return [CaseRun(point, seed, described(error)) for point, seed in piece]


def _pieces(points: Sequence[Point]) -> Iterator[Piece]:
    """Put runs together that may share lanes. No piece, nor result, depends on the workers."""
    alike = defaultdict[str, list[int]](list)
    for k, point in enumerate(points):
        tree = point.document.tree
        alike[repr((tree.get("network"), tree.get("duration_s")))].append(k)
    for own in alike.values():
        is_many = sum(len(points[k].seeds) for k in own) >= _FEWEST_LARGE_PIECES * _LARGE_PIECE
        runs = ((k, seed) for k in own for seed in points[k].seeds)
        while piece := list(islice(runs, _LARGE_PIECE if is_many else _SMALL_PIECE)):
            yield piece


def _write_files(run: CaseRun) -> None:
    try:
        for name, content in run.files.items():
            with replacing(path := Path(name)) as draft:
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(content)
    except (InputError, OSError) as error:
        run.error = str(error)
    run.files = {}
