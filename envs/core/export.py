"""An episode as a scenario that replays it."""

from pathlib import Path

from ...twin.components.base.actions import Attack
from ...twin.core.file_kinds import ACTIONS
from ...twin.core.outputs import check_replaceable
from ...twin.simulation.inputs import write_inputs
from ...twin.simulation.template import ScenarioTemplate
from ...twin.simulation.vector import VectorSimulator
from ...twin.simulation.writing import Tree, write_scenario


def write_episode(
    template: ScenarioTemplate, simulator: VectorSimulator, lane: int, path: Path
) -> None:
    """What the agents did goes into a Parquet file beside it."""
    instance = simulator.lane(lane).instance
    applied = simulator.lane(lane).applied
    inputs = simulator.inputs(lane)
    actions = [*instance.scenario.events, *instance.scenario.attacks, *applied]
    # A scenario refuses what would start after its end.
    duration_s = max(inputs.interval_s * max(len(inputs.values), 1), *(x.at_s for x in actions), 0)
    episode = None
    if inputs.values.size:
        check_replaceable(table := path.with_suffix(".actions.parquet"), ACTIONS)
        write_inputs(inputs, table)
        episode = {"file": table.name, "interval_s": inputs.interval_s}

    def changes(tree: Tree) -> Tree:
        for action in applied:
            key = "attacks" if isinstance(action, Attack) else "events"
            tree[key] = [*(tree.get(key) or []), action.model_dump(mode="json", exclude_unset=True)]
        name = template.document.name
        return tree | {
            "description": f"An episode of {name}; run with --seed {instance.seed}",
            "duration_s": duration_s,
            "episode": episode,
            "expect": [],
        }

    write_scenario(
        template.document,
        instance.seed,
        template.whole_network(instance.seed),
        False,
        path,
        changes,
    )
