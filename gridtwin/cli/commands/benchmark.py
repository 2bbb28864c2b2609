"""Commands: benchmark."""

from pathlib import Path
from typing import Annotated

import typer

from . import AsJson, ClusterOption, CodeOption, ProcessesOption, Seed, SetOption, show

app = typer.Typer()


@app.command()
def benchmark(
    model: Annotated[str, typer.Argument(help="A model file, or a shipped model's name.")],
    scenario: Annotated[
        str | None, typer.Option(help="Observe this plant, not the one that the model names.")
    ] = None,
    sensor: Annotated[
        str | None, typer.Option(help="The sensor to read, if several would do.")
    ] = None,
    runs: Annotated[
        int, typer.Option("--runs", "-n", min=1, help="Runs in each shift; half are healthy.")
    ] = 480,
    shift: Annotated[
        list[str] | None, typer.Option(help="Only this shift, such as noise; may be repeated.")
    ] = None,
    seed: Seed = 0,
    settings: SetOption = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Write an .html report.")] = None,
    workers: ProcessesOption = 1,
    cluster: ClusterOption = None,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Test a model live on a plant that strays from its scenario, beside simple baselines.

    --set changes the scenario's values.

    \b
    Example:
      gridtwin benchmark fomads --shift noise --shift charging --out report.html
    """
    from ..handlers.benchmark import benchmark_model

    asked = runs, shift or [], seed, settings or []
    show(*benchmark_model(model, scenario, sensor, *asked, out, workers, cluster), as_json)
