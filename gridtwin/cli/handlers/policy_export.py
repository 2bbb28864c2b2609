"""`gridtwin export` for policies: write one as ONNX, or its episodes as a Minari dataset."""

from pathlib import Path

import numpy as np

from ...agents.evaluation.judging import is_script
from ...agents.export import INPUT, OUTPUT, to_minari, to_onnx
from ...diagnosis.core.graph import session_of
from ...envs.policies.policy import load_policy
from ...twin.core.errors import InputError
from ..terminal import CommandResult, progress_bar
from .agent import sorted_options
from .onnx_files import checked_outputs, write_outputs

_ROWS, _TOLERANCE = 256, 1e-3
_ON_AN_EDGE = 0.05  # of the rows, which rounding may send to another choice


def export_policy(name: str, outputs: list[Path]) -> CommandResult:
    outputs, policy = checked_outputs(name, outputs), load_policy(name)
    content, header, arrays = to_onnx(policy), policy.header, policy.arrays
    x = np.random.default_rng(0).normal(
        arrays["mean"], abs(arrays["deviation"]), (_ROWS, len(arrays["mean"]))
    )
    (found,) = session_of(content).run([OUTPUT], {INPUT: x.astype(np.float32)})
    errors = np.abs(found - policy.predict(x)[0].reshape(_ROWS, -1)).max(axis=1)
    if (~(errors <= _TOLERANCE)).mean() > _ON_AN_EDGE:
        cause = f"its actions in ONNX Runtime are off by {errors.max():.2g}"
        raise InputError(f"{name} cannot be exported faithfully: {cause}")
    facts = [
        [f"input {INPUT}", f"float32 (rows, {x.shape[1]})"],
        ["entries", ", ".join(header.observation_names)],
        [f"output {OUTPUT}", f"float32 (rows, {found.shape[1]})"],
        ["actions", ", ".join(header.action_names)],
        ["largest difference", f"{errors.max():.1e} in ONNX Runtime, over {_ROWS} made-up rows"],
    ]
    text = write_outputs(name, outputs, content, facts)
    result = {"policy": name, "files": list(map(str, outputs)), "input": INPUT, "output": OUTPUT}
    names = header.model_dump(include={"observation_names", "action_names"})
    return result | names | {"largest_difference": float(errors.max())}, text


def export_episodes(
    name: str,
    folder: Path,
    task: str | None,
    episodes: int,
    scenario: str | None,
    opponents: list[str] | None,
    seed: int,
    settings: list[str],
) -> CommandResult:
    if is_script(name) and not task:
        raise InputError(f"say which task {name} plays, as in --task defend")
    agent = name if is_script(name) else load_policy(name)
    options = sorted_options(scenario, opponents, settings, [])
    with progress_bar("Playing") as progress:
        found = to_minari(agent, folder, task, episodes, seed, progress, **options)
    lines = [
        f"Wrote {episodes:,} episodes, with {found['steps']:,} steps, to {folder}.",
        f"Read them with: minari.MinariDataset({str(folder / 'data')!r})",
    ]
    return found | {"folder": str(folder)}, "\n".join(lines)
