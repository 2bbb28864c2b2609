"""Commands: export."""

from pathlib import Path
from typing import Annotated

import typer

from ...twin.core.errors import InputError
from . import AsJson, CodeOption, Seed, show
from .agent import AgentSetOption, Opponents, ScenarioOption, names_policy

app = typer.Typer()


@app.command()
def export(
    model: Annotated[str, typer.Argument(help="A model or a policy: a file, or a shipped name.")],
    out: Annotated[
        list[Path] | None,
        typer.Option(
            "--out",
            "-o",
            help="An .onnx file, or an .html report; may be repeated. [default: NAME.onnx]",
        ),
    ] = None,
    minari: Annotated[
        Path | None,
        typer.Option(help="Write a policy's or script's episodes here instead, as in runs-v0."),
    ] = None,
    task: Annotated[str | None, typer.Option(help="With --minari: a script's task.")] = None,
    episodes: Annotated[int, typer.Option("--episodes", "-n", min=1, help="With --minari.")] = 128,
    scenario: ScenarioOption = None,
    opponents: Opponents = None,
    seed: Seed = 0,
    settings: AgentSetOption = None,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Write a diagnoser and its features, or a policy, as ONNX, and check it in ONNX Runtime.

    With --minari, it writes a dataset of episodes for offline reinforcement learning.

    \b
    Examples:
      gridtwin export fomads --out fomads.onnx
      gridtwin export defender_v1 --minari defence-v0 --episodes 64
    """
    if out if minari else task or scenario or opponents or settings:
        raise InputError("--out is for ONNX, and the options of episodes are for --minari")
    if minari:
        from ..handlers.policy_export import export_episodes

        played = episodes, scenario, opponents, seed, settings or []
        show(*export_episodes(model, minari, task, *played), as_json)
    elif names_policy(model):
        from ..handlers.policy_export import export_policy

        show(*export_policy(model, out or []), as_json)
    else:
        from ..handlers.export import export_model

        show(*export_model(model, out or []), as_json)
