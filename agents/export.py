"""Policies as ONNX graphs, and episodes as Minari datasets, for other people's tools."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from ..diagnosis.core.onnx_format import model_bytes, node_bytes
from ..envs.core.building import core_for
from ..envs.core.env_core import EnvCore
from ..envs.core.registry import TaskSource
from ..envs.core.signal_table import OUT_OF_TIME
from ..envs.policies.policy import MOST_DEVIATIONS, Policy
from ..twin.core.errors import InputError
from ..twin.core.extras import require_extra
from ..twin.core.progress import Progress
from ..twin.scenario.portable import portable
from ..twin.simulation.template import whole_number
from .evaluation.episodes import lanes_for, play
from .evaluation.judging import checked_episodes, task_and_options

INPUT, OUTPUT = "observation", "action"
_EPISODES_A_WRITE = 64


def to_onnx(policy: Policy) -> bytes:
    """Return a graph from rows of observations to rows of actions, both float32."""
    header, nodes = policy.header, list[bytes]()
    arrays = {name: np.asarray(x, np.float32) for name, x in policy.arrays.items()}

    def node(operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add an operator, whose inputs are names or constants, and return its output's name."""
        names = [x if isinstance(x, str) else f"#{len(nodes)}.{k}" for k, x in enumerate(inputs)]
        pairs = zip(names, inputs, strict=True)
        arrays.update({name: np.asarray(x) for name, x in pairs if not isinstance(x, str)})
        nodes.append(node_bytes(operator, names, [output := f"{len(nodes)}"], attributes))
        return output

    one, is_sac = np.float32(1), header.algorithm == "sac"
    x = node("Div", node("Sub", INPUT, "mean"), "deviation")
    x = node("Clip", x, -MOST_DEVIATIONS * one, MOST_DEVIATIONS * one)
    for k in range(policy.depth):
        x = node("Relu" if is_sac else "Tanh", x) if k else x
        x = node("Gemm", x, f"weight{k}", f"bias{k}", transB=1)
    if header.choices:
        ends = np.cumsum(header.choices, dtype=np.int64)
        parts = [
            node("Slice", x, [end - n], [end], [1])
            for n, end in zip(header.choices, ends, strict=True)
        ]
        x = node("Cast", node("Concat", *(node("ArgMax", y, axis=1) for y in parts), axis=1), to=1)
    elif is_sac:
        half = (arrays["high"] - arrays["low"]) / 2
        x = node("Add", node("Mul", node("Tanh", x), half), arrays["low"] + half)
    else:
        x = node("Min", node("Max", x, "low"), "high")
    if "basis" in arrays:
        x = node("Clip", node("MatMul", x, "basis"), -one, one)
    nodes.append(node_bytes("Identity", [x], [OUTPUT], {}))
    about = header.model_dump(mode="json", include={"observation_names", "action_names", "choices"})
    about |= {"task": header.about.get("task")}
    unused = ("low", "high") if is_sac else ()
    used = {name: x for name, x in arrays.items() if name not in unused}
    metadata = {key: json.dumps(value) for key, value in about.items()}
    return model_bytes(nodes, used, (INPUT, arrays["mean"].shape), OUTPUT, metadata)


def to_minari(
    agent: Any,
    folder: Path,
    task: TaskSource | None = None,
    episodes: int = 128,
    seed: int = 0,
    progress: Progress | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Play seeds from `seed` on, and write them as a new Minari dataset, named as its folder is.

    The arguments are those of `evaluate`. It returns the dataset's id and size.
    """
    require_extra("minari", "a Minari dataset")
    import minari
    from minari.dataset.minari_storage import MinariStorage

    if not re.fullmatch(r"[\w-]+-v\d+", folder.name):
        raise InputError(f"{folder}: Minari needs a name with a version, such as duel-v0")
    if folder.exists() or not folder.parent.is_dir():
        raise InputError(f"{folder}: needs a new name in a folder that exists")
    kind, options = task_and_options(agent, task, options)
    first = whole_number("seed", seed, least=0)
    seeds = range(first, first + checked_episodes(episodes))
    core = core_for(kind, lanes_for(episodes), agent=agent, **options)
    own = core.agent(kind.agent_name)
    # Minari joins a relative path to itself.
    with tempfile.TemporaryDirectory(dir=folder.absolute().parent, prefix=".") as draft:
        (whole := Path(draft) / folder.name).mkdir()
        spaces = own.observation_space(), own.action_space()
        spec = _spec(kind.name, options, folder)
        storage = MinariStorage.new(whole / "data", *spaces, spec)
        about = {"observation_names": own.observation_names, "action_names": own.action_names}
        storage.update_metadata(
            {**about, "dataset_id": folder.name, "minari_version": minari.__version__}
        )
        for start in range(0, episodes, _EPISODES_A_WRITE):
            storage.update_episodes(
                _buffers(core, kind.agent_name, seeds[start:][:_EPISODES_A_WRITE])
            )
            if progress:
                progress(min((start + _EPISODES_A_WRITE) / episodes, 1))
        found = {"dataset": folder.name, "episodes": episodes, "steps": int(storage.total_steps)}
        whole.rename(folder)
    return found


def _spec(task: str, options: dict[str, Any], folder: Path) -> EnvSpec | None:
    """Return how to make the environment again, unless an argument is no plain data."""

    def without_folders(x: Any) -> Any:
        if isinstance(x, list):
            return list(map(without_folders, x))
        return portable(str(x), folder.parent) if isinstance(x, str | Path) else x

    given = {key: x for key, x in options.items() if x is not None}
    given |= {key: without_folders(given[key]) for key in given.keys() & {"scenario", "opponent"}}
    try:
        kwargs = json.loads(json.dumps(given | {"task": task}))
    except TypeError:
        return None
    return EnvSpec(f"gridtwin/{task}", "gridtwin.envs:TaskEnv", kwargs=kwargs)


def _buffers(core: EnvCore, name: str, seeds: range) -> list[Any]:
    from minari.data_collector import EpisodeBuffer

    agent, first = core.agent(name), {}
    steps: list[list[tuple[Any, ...]]] = [[] for _ in seeds]

    def seated(places: Any) -> None:
        first["seen"] = core.observations[:, agent.observations]

    for lanes, places, _ in play(core, seeds, seated=seated):
        seen, actions = core.observations[:, agent.observations], agent.as_action(core.actions)
        for lane, k in zip(lanes, places, strict=True):
            before = steps[k][-1][1] if steps[k] else first["seen"][lane]
            scores = core.scores[lane]
            steps[k].append((before, seen[lane], actions[lane], scores, core.endings[lane]))
    buffers = []
    for seed, own in zip(seeds, steps, strict=True):
        before, after, actions, scores, endings = map(np.array, zip(*own, strict=True))
        buffers.append(
            EpisodeBuffer(
                seed=seed,
                observations=np.vstack([before[:1], after]),
                actions=actions,
                rewards=scores[:, agent.reward],
                terminations=endings > OUT_OF_TIME,
                truncations=endings == OUT_OF_TIME,
                infos=dict(
                    zip(
                        agent.term_names,
                        np.pad(scores[:, agent.terms].T, [(0, 0), (1, 0)]),
                        strict=True,
                    )
                ),
            )
        )
    return buffers
