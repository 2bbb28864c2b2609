"""Running cases as tests."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..twin.core.errors import InputError, ScenarioError
from ..twin.core.file_kinds import RECORDING
from ..twin.core.outputs import check_replaceable
from ..twin.core.progress import Progress
from ..twin.parallel.pool import Cluster
from ..twin.simulation.binding import ScenarioInstance
from ..twin.simulation.recording.recording import Recording
from ..twin.simulation.template import ScenarioTemplate
from .cases import Case, stored_paths
from .examining import CaseRun, Examiner, as_file, failures
from .running import Point, run_points


def run_cases(
    cases: Sequence[Case],
    workers: int = 1,
    update: bool = False,
    progress: Progress | None = None,
    cluster: Cluster = None,
) -> None:
    """Fill in each case's outcome. With `update`, stored recordings are written anew."""
    loaded = [(case, case.document) for case in cases if case.document]
    points = [Point(document, x.overrides, range(x.seeds.count)) for x, document in loaded]
    first_errors: dict[int, int] = {}  # runs come in any order, and the lowest seed's is told
    for run in run_points(points, _Tester(update), workers, cluster, progress):
        case = loaded[run.point][0]
        case.seconds += run.seconds
        if run.error and run.seed <= first_errors.get(run.point, run.seed):
            case.error, first_errors[run.point] = run.error, run.seed
        if run.failed:
            case.failures[run.seed] = run.failed


def check_stored(cases: Sequence[Case]) -> None:
    """Refuse an update that would replace anything but a recording which only `matches` reads."""
    for case in cases:
        if case.document and "matches" in repr((case.document.tree.get("expect"), case.overrides)):
            try:
                template = ScenarioTemplate(case.document, case.overrides)
                stored = [stored_paths(template, seed) for seed in range(case.seeds.count)]
            except InputError as error:
                case.document, case.error = None, str(error)
                continue
            for path in (path for paths in stored for path in paths.values()):
                check_replaceable(path, RECORDING)


@dataclass
class _Tester(Examiner):
    update: bool

    def prepare(self, run: CaseRun, template: ScenarioTemplate, draw: ScenarioInstance) -> None:
        if not draw.scenario.expect:
            cause = "a test needs at least one expectation, such as {signal: SENSOR.v_v, min: 380}"
            with template.document.locating():
                raise ScenarioError(("expect",), cause)

    def examine(self, run: CaseRun, template: ScenarioTemplate, recording: Recording) -> None:
        stored = stored_paths(template, run.seed)
        if self.update:  # a run then matches itself, so only the other expectations are judged
            run.files = {str(path): as_file(recording, path.suffix) for path in stored.values()}
        run.failed = failures(recording, {} if self.update else stored)
