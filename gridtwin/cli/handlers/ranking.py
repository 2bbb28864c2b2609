"""`gridtwin benchmark` for policies: rank them, and lay the ranking out in a table."""

from pathlib import Path
from typing import Any

from ...agents.evaluation.ranking import rank
from ...envs.policies.policy import load_policy
from ...twin.core.file_kinds import PAGES
from ...twin.core.outputs import check_output
from ...twin.parallel.choosing import processes_for
from ..terminal import CommandResult, aligned, progress_bar
from .agent import sorted_options

_INTERVALS = (
    "Brackets hold 95% intervals: over the seeds, or over the episodes where there is one seed."
)
_ATTACKS = (
    "Each figure is the plant's true error. Each defence meets the best constant, script, program "
    "and reacting policy of a search of its own, and the last column is the worst of them."
)


def rank_policies(
    names: list[str],
    scenario: str | None,
    opponents: list[str] | None,
    episodes: int,
    search: int | None,
    seed: int,
    settings: list[str],
    page: Path | None,
    workers: int,
    cluster: str | None,
) -> CommandResult:
    if page:
        check_output(page, PAGES)
    policies = {name: load_policy(name) for name in names}
    options = sorted_options(scenario, opponents, settings, [])
    with processes_for(cluster, workers) as pool, progress_bar("Playing") as progress:
        result = rank(policies, episodes, seed, search, progress, pool, **options)
    headline = f"{result['task']}: {episodes:,} episodes for each seed, best first"
    rows, measure = result["ranking"], result["measure"]
    keys = [key for key in rows[0] if key not in ("name", "seeds", measure)]
    table = [["", "seeds", *keys, measure]] + [
        [x["name"], str(x["seeds"]), *(f"{x[k]['mean']:.4g}" for k in keys), _shown(x[measure])]
        for x in rows
    ]
    legend = f"{_ATTACKS} {_INTERVALS}" if keys else _INTERVALS
    printed = "\n\n".join([headline, "\n".join(aligned(table, numbers=True))])
    if page:
        from ...report.page import write_page

        values = {"headline": headline, "legend": legend, "tables": {"Ranking": table}}
        write_page(
            "tables.html.jinja", page, title="Ranking of policies", printed=printed, **values
        )
    return result, "\n\n".join([printed, legend, *[f"Wrote {page}"] * bool(page)])


def _shown(score: dict[str, Any]) -> str:
    return "{:.4g} ({:.4g} to {:.4g})".format(score["mean"], *score["interval"])
