"""Commands: agent train and agent evaluate."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from . import AsJson, ClusterOption, CodeOption, ProcessesOption, Seed, show

app = typer.Typer()
agent = typer.Typer(
    help="Train and evaluate attackers, defenders and controllers.", no_args_is_help=True
)
app.add_typer(agent, name="agent")

_TASKS = "control, storage, diagnose, attack or defend"
ScenarioOption = Annotated[
    str | None, typer.Option(help="A YAML file or a built-in name, in place of the usual one.")
]
Opponents = Annotated[
    list[str] | None,
    typer.Option("--opponent", help="A script or a policy for the other agent; repeat for a pool."),
]
AgentSetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a setting of the training, the task or the scenario; may be repeated.",
    ),
]
Search = Annotated[
    int | None,
    typer.Option(
        min=0,
        help="In the duel, episodes of search for the strongest attack. [default: 24 x episodes]",
    ),
]


def names_policy(name: str) -> bool:
    """Tell a policy from a model, without the slow import of the environments."""
    spec = find_spec("gridtwin.envs")
    assert spec and spec.origin
    shipped = Path(spec.origin).parent / "policies"
    return name.lower().endswith(".policy") or name in (x.stem for x in shipped.glob("*.policy"))


@agent.command()
def train(
    task: Annotated[str, typer.Argument(help=f"{_TASKS}; duel; mask; or a task of your own.")],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="A .policy file. [default: TASK.policy]")
    ] = None,
    algorithm: Annotated[
        str | None, typer.Option("--algorithm", "-a", help="ppo or sac. [default: ppo]")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Steps to train for; by default the task's.")
    ] = None,
    scenario: ScenarioOption = None,
    opponents: Opponents = None,
    seed: Seed = 0,
    settings: AgentSetOption = None,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Train a policy with Stable-Baselines3, or both sides of the duel against each other.

    NAME.training, beside the policy, takes TensorBoard's logs and a checkpoint. Run the same
    command again to finish one that was interrupted, or with more steps to train on.

    The task duel writes NAME.attacker.policy and NAME.defender.policy, and reports how
    exploitable each is.

    \b
    Examples:
      gridtwin agent train duel --set rounds=8
      gridtwin agent train storage --algorithm sac
      gridtwin agent train defend --opponent attacker --opponent bias --out guard.policy
    """
    from ..handlers.agent import train_agent

    chosen = {key: x for key, x in (("algorithm", algorithm), ("steps", steps)) if x}
    result, text = train_agent(
        task, out, chosen, scenario, opponents, seed, settings or [], code or []
    )
    show(result, text, as_json)


@agent.command()
def evaluate(
    policy: Annotated[str, typer.Argument(help="A policy file, a shipped policy or a script.")],
    task: Annotated[str | None, typer.Option(help=f"For a script: {_TASKS}.")] = None,
    episodes: Annotated[int, typer.Option("--episodes", "-n", min=1, help="For each.")] = 128,
    scenario: ScenarioOption = None,
    opponents: Opponents = None,
    seed: Annotated[int, typer.Option(min=0, max=2**52, help="The first episode's seed.")] = 0,
    search: Search = None,
    settings: AgentSetOption = None,
    workers: ProcessesOption = 1,
    cluster: ClusterOption = None,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Play a policy on unseen episodes, beside the rule and doing nothing.

    By default it meets the scenario, settings and opponents of its training. In the duel, the
    strongest attack is also searched afresh, unless --opponent is given or --search is 0.

    \b
    Examples:
      gridtwin agent evaluate defender_v1
      gridtwin agent evaluate defender --opponent attacker --episodes 32
    """
    from ...twin.parallel.choosing import processes_for
    from ..handlers.agent import evaluate_agent

    with processes_for(cluster, workers) as pool:
        result, text = evaluate_agent(
            policy, task, episodes, scenario, opponents, seed, search, settings or [], pool
        )
    show(result, text, as_json)
