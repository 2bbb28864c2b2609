"""Running the benchmark, and counting what each observer said."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..datasets.generation import drawn_cases, run_cases
from ..datasets.recipe import DatasetRow
from ..diagnosis.core.metrics import wilson_interval
from ..diagnosis.data.classes import HEALTHY, holds, parse_class
from ..diagnosis.data.spec import Source
from ..diagnosis.online.observer import Observer
from ..diagnosis.online.observer_bank import ObserverBank
from ..diagnosis.online.verdict import Verdict
from ..twin.core.errors import InputError, suggest
from ..twin.core.progress import Progress, quiet
from ..twin.core.signals import RECEIVED
from ..twin.parallel.pool import Workers
from ..twin.scenario.distributions import stream_key
from ..twin.simulation.recording.recording import Recording
from .baselines import baselines
from .cases import DURATION_S, Cases, can_show, cases_for
from .shifts import SHIFTS, VERSION

MOST_RUNS = 1_000_000
SILENT = "always healthy"
_RUNS_A_PART = 96
_SOON_S = 0.06
_ENDS = ("right", "in_set", "unknown", "missed")


class Outcome(NamedTuple):
    """What one observer made of one run."""

    end: str  # one of _ENDS or wrong; for a healthy run, quiet or false_alarm
    can_show: bool = True
    places: int = 0  # in the last verdict, if that holds the truth
    delay_s: float = math.inf  # until a verdict first held it
    is_exact_soon: bool = False


def outcome_of(changes: Sequence[Verdict], case: DatasetRow, shows: bool, every: int) -> Outcome:
    """A run is wrong if any fault was ever named that was not there; else its end decides.

    `every` counts the places that a verdict leaves open by naming none.
    """
    truth, onset_s = case["label"], case["onset_s"]
    named = [(x.t_s - onset_s, x.fault) for x in changes if x.fault]
    if truth == HEALTHY:
        return Outcome("false_alarm" if named else "quiet")
    if any(age_s <= 0 or not holds(fault, truth) for age_s, fault in named):
        return Outcome("wrong", shows)
    sizes = [(age_s, len(parse_class(fault).places) or every) for age_s, fault in named]
    timing = min(sizes, default=(math.inf,))[0], any(t <= _SOON_S and n == 1 for t, n in sizes)
    if changes and changes[-1].fault:
        return Outcome("right" if sizes[-1][1] == 1 else "in_set", shows, sizes[-1][1], *timing)
    is_missed = changes and changes[-1].state == HEALTHY
    return Outcome("missed" if is_missed else "unknown", shows, 0, *timing)


def _observed(cases: Cases, runs: list[Recording], observer: Observer) -> list[list[Verdict]]:
    count, first = len(cases.plant.sensors), runs[0]
    scenario = first.scenario.model_copy(update={"sensors": first.scenario.sensors[:count]})
    plant = scenario, first.network, first.full_scale[:count]
    bank, changes = ObserverBank.for_scenario(*plant, len(runs), observer), defaultdict(list)
    for lane, run in enumerate(runs):
        own = scenario.model_copy(update={"sensors": run.scenario.sensors[:count]})
        bank.describe(lane, own, run.network, run.full_scale[:count])

    def newest(row: int, samples: int) -> Any:
        return np.array([run.samples[row][RECEIVED, :samples] for run in runs])

    for verdict in bank.catch_up(DURATION_S, newest):
        changes[verdict.lane].append(verdict)
    return [changes[lane] for lane in range(len(runs))]


def _part(
    source: Source, model: Any, sensor: str | None, part: tuple[str, range]
) -> dict[str, list[Outcome]]:
    shift = SHIFTS[part[0]]
    observer = Observer(model, sensor=sensor, gain_tolerance_pu=shift.stated_gain_pu, name="model")
    cases = cases_for(source, observer, part[0])
    first_seed = stream_key(source.seed, f"benchmark/{VERSION}")
    runs, rows, _ = zip(
        *run_cases(cases, drawn_cases(cases, first_seed, part[1], True)), strict=True
    )
    shows, found = list(map(can_show, runs, rows)), {}
    for one in [observer, *baselines(cases.plant, cases.sensors, list(cases.faults)), None]:
        quiet_run = [Verdict(0, SILENT, HEALTHY)]
        stories = _observed(cases, list(runs), one) if one else [quiet_run] * len(runs)
        found[one.name if one else SILENT] = [
            outcome_of(story, row, can, _open_places(cases, row["label"]))
            for story, row, can in zip(stories, rows, shows, strict=True)
        ]
    return found


def _open_places(cases: Cases, truth: str) -> int:
    fault = parse_class(truth)._replace(place="")
    return sum(parse_class(name)._replace(place="") == fault for name in cases.faults)


def benchmark(
    model: Any,
    source: Source,
    runs: int,
    shifts: Sequence[str] = (),
    sensor: str | None = None,
    workers: Workers | None = None,
    progress: Progress = quiet,
) -> dict[str, Any]:
    """Return the scores of a model and of the baselines, in each shift and over groups of them."""
    for name in (x for x in shifts if x not in SHIFTS):
        raise InputError(f"no shift is named {name!r}{suggest(name, SHIFTS)}")
    if runs > MOST_RUNS:
        raise InputError(f"runs is {runs:,}, but the limit is {MOST_RUNS:,}")
    cases = cases_for(source, Observer(model, sensor=sensor), "none")
    runs = -(-runs // (2 * len(cases.faults))) * 2 * len(cases.faults)
    parts = [
        (name, range(first, min(first + _RUNS_A_PART, runs)))
        for name in dict.fromkeys(shifts or SHIFTS)
        for first in range(0, runs, _RUNS_A_PART)
    ]
    found = (workers or Workers()).map(partial(_part, source, model, sensor), parts, progress)
    alone, groups = (defaultdict(lambda: defaultdict(list)) for _ in range(2))  # type: ignore[var-annotated]
    for (name, _), outcomes in zip(parts, found, strict=True):
        for observer, own in outcomes.items():
            alone[name][observer] += own
            groups["trained" if SHIFTS[name].is_trained else "untrained"][observer] += own
    about = {"version": VERSION, "scenario": cases.plant.name, "seed": source.seed, "runs": runs}
    return about | {
        key: {name: {x: scores(own) for x, own in by.items()} for name, by in table.items()}
        for key, table in (("shifts", alone), ("groups", groups))
    }


def scores(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Return shares as [value, low, high], with 95% intervals; None where nothing was counted."""

    def share(hits: Sequence[bool]) -> list[float] | None:
        mean = sum(hits) / max(len(hits), 1)
        return [mean, *wilson_interval(mean, len(hits))] if hits else None

    healthy = [x.end == "false_alarm" for x in outcomes if x.end in ("quiet", "false_alarm")]
    faults = [x for x in outcomes if x.end in (*_ENDS, "wrong")]
    shown = [x for x in faults if x.can_show]
    places, delays_s = [x.places for x in shown if x.places], [x.delay_s for x in shown]
    delay_s = float(np.quantile(delays_s or [math.inf], 0.5, method="lower"))
    return {
        "faults": len(faults),
        "can_show": len(shown),
        "healthy": len(healthy),
        **{end: share([x.end == end for x in shown]) for end in _ENDS},
        "wrong": share([x.end == "wrong" for x in faults]),
        "false_alarms": share(healthy),
        "right_within_60_ms": share([x.is_exact_soon for x in shown]),
        "mean_places": float(np.mean(places)) if places else None,
        "median_delay_s": delay_s if math.isfinite(delay_s) else None,
    }


def score_table(rows: dict[str, dict[str, Any]], title: str, intervals: bool) -> list[list[str]]:
    """Return a heading and a row of text for each entry, in percent."""

    def percent(share: list[float] | None) -> str:
        form = "{:.1f} ({:.1f} to {:.1f})" if intervals else "{:.1f}"
        return form.format(*(100 * x for x in share)) if share else ""

    keys = (*_ENDS, "wrong", "false_alarms")
    table = [
        [
            title,
            *(x.replace("_", " ").replace("in set", "in a set") for x in keys),
            "places",
            "delay",
        ]
    ]
    for name, own in rows.items():
        places, delay_s = own["mean_places"], own["median_delay_s"]
        more = f"{places:.2f}" if places else "", f"{1e3 * delay_s:.0f} ms" if delay_s else ""
        table.append([name, *(percent(own[key]) for key in keys), *more])
    return table
