"""What `gridtwin sweep` does."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd

from ...suite.measuring import DRAWN_PREFIX
from ...suite.sweeps import SweepInterrupted, sweep
from ...twin.core.errors import InputError
from ...twin.core.file_kinds import CSV, TABLES, begins
from ...twin.core.outputs import check_output
from ...twin.core.spreadsheets import write_frame
from ..terminal import aligned, plain_settings, progress_bar

_MEASURES_SHOWN = 3
_USUAL_TABLE = CSV._replace(name="sweep table", is_own=begins(rb"point,.*,message\r?\n"))


def run_sweep(
    scenario: str,
    varied: list[str],
    n: int | None,
    seed: int,
    settings: list[str],
    out: Path | None,
    as_json: bool,
    **options: Any,
) -> tuple[dict[str, Any], str]:
    """`options` are `sweep`'s. The result holds the rows only if they are to be printed."""
    is_named, out = bool(out), out or Path(f"{Path(scenario).stem}.sweep.csv")
    check_output(out, TABLES if is_named else _USUAL_TABLE, is_named)
    vary, overrides = _vary(varied), plain_settings(settings)
    try:
        with progress_bar() as progress:
            options |= {"overrides": overrides, "progress": progress}
            table = sweep(scenario, vary, n, seed, **options)
    except SweepInterrupted as stop:
        write_frame(stop.table, out)
        print(f"Stopped. Wrote the {len(stop.table):,} finished runs to {out}", file=sys.stderr)
        raise
    write_frame(table, out)
    counts = table["status"].value_counts()
    passed, failed, errors = (int(counts.get(x, 0)) for x in ("passed", "failed", "error"))
    result = {"table": str(out), "passed": passed, "failed": failed, "errors": errors}
    if as_json:
        result["runs"] = table.astype(object).where(table.notna(), None).to_dict("records")
    lines = [*aligned(_by_point(table), numbers=True), ""]
    for _, run in table[table["status"] != "passed"].groupby("status").head(1).iterrows():
        where = f"point {run['point']}, seed {run['seed']}"
        lines.append(f"First {run['status']}, at {where}: {run['message']}")
    in_error = f", {errors:,} in error" * bool(errors)
    return result, "\n".join(
        [*lines, f"{passed:,} passed, {failed:,} failed{in_error}. Wrote {out}"]
    )


def _vary(varied: list[str]) -> dict[str, list[Any]]:
    vary = {}
    for option in varied:
        key, _, text = (part.strip() for part in option.partition("="))
        values = plain_settings([f"{key}=[{text}]"], "--vary")[key]
        if not values or key in vary:
            cause = "name each key once, with its values, as in duration_s=0.2,0.5"
            raise InputError(f"--vary {option}: {cause}")
        is_one_list = len(values) == 1 and isinstance(values[0], list)
        vary[key] = values[0] if is_one_list else values
    return vary


def _by_point(table: pd.DataFrame) -> list[list[str]]:
    """Return a heading, and for each point its values and its first measures over the seeds."""
    names = list(table.columns)
    varied = names[: names.index("seed")]
    numbers = table[names[names.index("status") :]].select_dtypes("number")
    shown = [name for name in numbers.columns if not name.startswith(DRAWN_PREFIX)]
    rows = [[*varied, "passed", *shown[:_MEASURES_SHOWN]]]
    for _, runs in table.groupby("point"):
        rows.append(
            [
                *(str(runs[name].iloc[0]) for name in varied),
                f"{(runs['status'] == 'passed').sum():,} of {len(runs):,}",
                *(_spread(runs[name].dropna()) for name in shown[:_MEASURES_SHOWN]),
            ]
        )
    return rows


def _spread(values: "pd.Series[float]") -> str:
    if len(values) < 2:
        return "".join(f"{value:.6g}" for value in values)
    return f"{values.mean():.6g} ± {values.std():.2g}"
