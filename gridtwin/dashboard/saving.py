"""A watched run as three files: its recording, its report, and a scenario that replays it.

A live run keeps only its last seconds, so the rest is simulated again, or replayed from its link's
record. Both repeat it, noise included.
"""

import shutil
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..analysis.summary import Tally, summarise
from ..report import write_report
from ..twin.core.atomic import replacing
from ..twin.core.errors import DivergenceError, InputError
from ..twin.core.file_kinds import PAGES, RECORDINGS, SCENARIOS
from ..twin.core.progress import Progress, quiet
from ..twin.hil.journal import HilRecord
from ..twin.hil.roles.building import build_run
from ..twin.hil.roles.plant import PlantRun
from ..twin.scenario.document import Document
from ..twin.simulation.recording.recording import Recording
from ..twin.simulation.recording.writers import table_writer
from ..twin.simulation.runs import simulate_in_parts
from ..twin.simulation.template import ScenarioTemplate
from ..twin.simulation.writing import Tree, drawn_tree, write_scenario
from .actions import RunActions, WatchedRun
from .joining import Joiner

KINDS = RECORDINGS | SCENARIOS | PAGES

_SLACK_S = 0.01
_MOST_EXPECTED_EVENTS = 20
_NOTICES = ("link", "silence", "complaint", "shadow", "reset", "idle")


class Files(NamedTuple):
    """Where a run is saved."""

    recording: Path
    scenario: Path
    report: Path

    @classmethod
    def beside(cls, path: Path) -> Self:
        """Return `path` as the file that its suffix names, and the others under the same name."""
        suffix = path.suffix.lower()
        stem = path.stem if suffix in (*KINDS, ".hil") else path.name
        usual = ((RECORDINGS, ".parquet"), (SCENARIOS, ".yaml"), (PAGES, ".html"))
        return cls(*(path if suffix in own else path.parent / (stem + x) for own, x in usual))

    @classmethod
    def new(cls, name: str) -> Self:
        """Return names in the current folder that no file has."""
        stem = f"{name}-{datetime.now():%Y%m%d-%H%M%S}"
        named = (cls.beside(Path(f"{stem}{f'-{k}' * (k > 1)}.parquet")) for k in count(1))
        return next(x for x in named if not any(map(Path.exists, (*x, x.journal))))

    @property
    def journal(self) -> Path:
        """The record of a HIL run's link."""
        return self.scenario.with_suffix(".hil")

    def matched(self, seed: int) -> Path:
        """What a test compares with. It runs seed 0, whose noise is not another seed's."""
        is_same = seed == 0 and self.recording.suffix == ".parquet"
        return self.recording if is_same else self.scenario.with_suffix(".matches.parquet")


def save_run(run: WatchedRun, files: Files, progress: Progress = quiet) -> list[Path]:
    """Return the files that were written."""
    document, actions, until_s, has_failed = run
    if actions.journal:
        return _save_linked(document, actions.seed, actions.journal, files)
    until_s = round(until_s + _SLACK_S * has_failed, 12)  # a failed tick did not move the clock
    return _save_twin(document, actions, until_s, files, progress)


def _save_twin(
    document: Document, actions: RunActions, until_s: float, files: Files, progress: Progress
) -> list[Path]:
    if not until_s:
        raise InputError("the run has not begun, so there is nothing to save")
    seed, changes = actions.seed, Tree(duration_s=until_s, expect=[])
    for key, listed in (("events", actions.asked), ("attacks", actions.attacks)):
        begun = (action for action in listed if action.at_s <= until_s)
        changes[key] = [
            x.model_dump(mode="json", exclude_unset=True, exclude_none=True) for x in begun
        ]
    changes["description"] = f"{document.name} as it was watched, with --seed {seed}"
    template = ScenarioTemplate(drawn_tree(document, seed, Path()) | changes)
    template.document.name = files.scenario.stem
    recording, summary, failure = _simulated(template, seed, files.recording, progress)
    write_report(recording, files.report, failure, summary)
    if (matched := files.matched(seed)) != files.recording:
        recording, summary, _ = _simulated(template, 0, matched, progress)
    changes["expect"] = [*_expectations(recording, summary), {"matches": matched.name}]
    network = template.whole_network(seed)
    written = write_scenario(document, seed, network, False, files.scenario, lambda x: x | changes)
    return list(dict.fromkeys([*files, *written, matched]))


def _simulated(
    template: ScenarioTemplate, seed: int, path: Path, progress: Progress
) -> tuple[Recording, dict[str, Any], str | None]:
    """Write the recording; return what a report can take of it, its summary and any failure."""
    tally, joiner, failure = Tally(), Joiner(), None
    with table_writer(path) as write:

        def take(part: Recording) -> None:
            for taker in (write, tally.add, joiner.add):
                taker(part)

        try:
            for part in simulate_in_parts(template, seed):
                take(part)
                progress(part.duration_s / part.scenario.duration_s)
        except DivergenceError as error:
            take(error.recording)
            failure = str(error)
    recording = joiner.joined()
    return recording, summarise(recording, tally), failure


def _expectations(recording: Recording, summary: dict[str, Any]) -> list[Tree]:
    """Expect what protection did, and each observer's last verdict."""
    caused = [event for event in recording.events if getattr(event, "cause", None)]
    events = [
        {
            "event": event.type,
            "from_s": round(max(event.at_s - _SLACK_S, 0), 6),
            "until_s": round(event.at_s + _SLACK_S, 6),
        }
        for event in caused[:_MOST_EXPECTED_EVENTS]
        if event.at_s <= recording.duration_s
    ]
    last = {verdict["observer"]: verdict for verdict in summary["verdicts"]}
    return events + [
        {"verdict": x["fault"] or x["state"], "observer": name, "from_s": x["t_s"]}
        for name, x in last.items()
    ]


def _save_linked(document: Document, seed: int, journal: Path, files: Files) -> list[Path]:
    """The scenario replays it together with the link's record, as far as that has been written."""
    if journal != files.journal:
        with replacing(files.journal) as draft:
            shutil.copyfile(journal, draft)
    template, record, joiner = ScenarioTemplate(document), HilRecord(files.journal), Joiner()
    written = write_scenario(document, seed, template.whole_network(seed), False, files.scenario)
    run = build_run(template, seed, is_live=False)
    with ExitStack() as stack:
        run.takers.append(joiner.add)
        if isinstance(run, PlantRun):
            run.takers.append(stack.enter_context(table_writer(files.recording)))
        else:
            record.save_received(files.recording)
        run.replay(record)
    if not joiner.parts:
        return [files.recording, *written, files.journal]
    recording, notes = joiner.joined(), record.notes
    # The verdicts are those that were given live, and the link's notices go with the notes.
    scenario = recording.scenario.model_copy(update={"observers": [], "expect": []})
    notices = [f"{x['t_s']:.6g} s: {x['text']}" for x in notes if x.get("kind") in _NOTICES]
    recording = replace(recording, scenario=scenario, notes=(*recording.notes, *notices))
    verdicts = [
        note | {"text": note["text"].removeprefix(f"{note['observer']}: ")}
        for note in notes
        if note.get("kind") == "verdict"
    ]
    failure = run.failure or (notes and notes[-1].get("error")) or None
    write_report(recording, files.report, failure, summarise(recording) | {"verdicts": verdicts})
    return list(dict.fromkeys([*files, *written, files.journal]))
