"""Commands: benchmark."""

from pathlib import Path
from typing import Annotated

import typer

from ...twin.core.errors import InputError
from . import AsJson, ClusterOption, CodeOption, ProcessesOption, Seed, SetOption, show
from .agent import Opponents, Search, names_policy

app = typer.Typer()


@app.command()
def benchmark(
    models: Annotated[
        list[str], typer.Argument(help="A model, or policies of one task: files or shipped names.")
    ],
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
    episodes: Annotated[int, typer.Option(min=1, help="For policies: episodes for each.")] = 128,
    search: Search = None,
    opponents: Opponents = None,
    attacks: Annotated[
        bool, typer.Option("--attacks", help="Also search for the strongest attack on its sensors.")
    ] = False,
    threat: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Search with this threat, such as share_pu=1."),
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

    Given policies, it ranks them beside scripts and the best constant. Those that differ only in
    their training seed share a row. --set changes the scenario's values.

    \b
    Examples:
      gridtwin benchmark defender_v1 --episodes 32
      gridtwin benchmark fomads --shift noise --shift charging --out report.html
    """
    if all(map(names_policy, models)):
        from ..handlers.ranking import rank_policies

        played = episodes, search, seed, settings or []
        show(*rank_policies(models, scenario, opponents, *played, out, workers, cluster), as_json)
        return
    if len(models) > 1:
        raise InputError("give one model, or any number of policies")
    from ..handlers.benchmark import benchmark_model

    asked = runs, shift or [], seed, settings or [], threat or ([] if attacks else None)
    show(*benchmark_model(models[0], scenario, sensor, *asked, out, workers, cluster), as_json)
