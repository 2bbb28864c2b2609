"""`gridtwin benchmark`: run it, and lay its scores out in tables."""

from pathlib import Path
from typing import Any

from ...benchmark.attacks import under_attack
from ...benchmark.running import benchmark, score_table
from ...datasets.generation import located
from ...diagnosis.core.diagnoser import load_model
from ...diagnosis.data.spec import Source
from ...hardening.judging import LEGEND, attack_table, remarks
from ...twin.core.file_kinds import PAGES
from ...twin.core.outputs import check_output
from ...twin.parallel.choosing import processes_for, workers_for
from ..terminal import CommandResult, aligned, plain_settings, progress_bar
from .models import source_of

_LEGEND = (
    "Shares are in percent. Right, in a set, unknown and missed are the last verdicts on faults "
    "that can show. Wrong counts faults with a wrong name at any time, and false alarms count "
    "healthy runs."
)


def benchmark_model(
    name: str,
    scenario: str | None,
    sensor: str | None,
    runs: int,
    shifts: list[str],
    seed: int,
    settings: list[str],
    threat: list[str] | None,
    page: Path | None,
    workers: int,
    cluster: str | None,
) -> CommandResult:
    if page:
        check_output(page, PAGES)
    model = load_model(name)
    own = Source(scenario=located(scenario)) if scenario else source_of(model, name, None)
    overrides = own.overrides | plain_settings(settings)
    source = Source(scenario=own.scenario, overrides=overrides, seed=seed)
    with (
        processes_for(cluster, workers) as pool,
        workers_for(pool) as chosen,
        progress_bar() as bar,
    ):
        attacks = {}
        if threat is not None:
            rules = plain_settings(threat, "--threat")
            attacks["attacks"] = under_attack(name, source, runs, sensor, rules, chosen, bar)
        result = (
            {"model": name} | benchmark(name, source, runs, shifts, sensor, chosen, bar) | attacks
        )
    headline = (
        f"{name} on {result['scenario']}: benchmark version {result['version']}, seed {seed}, "
        f"{result['runs']:,} runs in each shift"
    )
    shown = list(_tables(result, False).values())[:2]
    parts = [headline, *("\n".join(aligned(table, numbers=True)) for table in reversed(shown))]
    tables = _tables(result, True)
    for found in attacks.values():
        parts.append("\n".join([*aligned(attack_table(found), True), *remarks(found), LEGEND]))
        tables["Under attack, with no shift"] = attack_table(found, intervals=True)
    if page:
        from ...report.page import write_page

        legend = f"{_LEGEND} Below each share is its 95% interval."
        values = {"headline": headline, "legend": legend, "tables": tables}
        printed = "\n\n".join(parts)
        write_page(
            "tables.html.jinja", page, title=f"Benchmark of {name}", printed=printed, **values
        )
    ends = [f"{_LEGEND} --json and --out give the intervals.", *[f"Wrote {page}"] * bool(page)]
    return result, "\n\n".join(parts + ends)


def _tables(result: dict[str, Any], intervals: bool) -> dict[str, list[list[str]]]:
    summary = {
        f"{group}: {observer}": scores
        for group, by_observer in result["groups"].items()
        for observer, scores in by_observer.items()
    }
    tables = {"Over all shifts": score_table(summary, "shifts", intervals)}
    for observer in next(iter(result["shifts"].values())):
        rows = {shift: by_observer[observer] for shift, by_observer in result["shifts"].items()}
        tables[f"In each shift: {observer}"] = score_table(rows, "shift", intervals)
    return tables
