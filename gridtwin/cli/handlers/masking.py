"""`gridtwin agent train mask`, and `gridtwin agent evaluate` on its policy."""

import time
from pathlib import Path
from typing import Any

from ...envs.policies.policy import Policy
from ...hardening.agent import evaluate_masker, train_masker
from ...hardening.judging import LEGEND, attack_table, remarks
from ...hardening.plan import TASK
from ...suite.command_line import command_line
from ...twin.parallel.pool import Workers
from ..terminal import CommandResult, aligned, paragraphs, plain_settings, progress_bar


def train_mask(
    out: Path, seed: int, settings: list[str], code: list[Path], **options: Any
) -> CommandResult:
    started = time.perf_counter()
    with progress_bar("Searching") as progress:
        policy = train_masker(seed, progress, **options | plain_settings(settings))
    policy.save(out)
    header, seconds = policy.header, time.perf_counter() - started
    result = {"policy": str(out), "steps": header.steps, "seconds": seconds, "seed": seed}
    lines = [
        f"Searched about {header.steps:,} steps of {TASK} in {seconds:.0f} s.",
        f"Wrote {out}; test it with: {command_line(['agent', 'evaluate', str(out)], code)}",
    ]
    return result | header.about, "\n".join(lines)


def evaluate_mask(
    name: str,
    policy: Policy,
    episodes: int,
    seed: int,
    settings: list[str],
    pool: Workers,
    **options: Any,
) -> CommandResult:
    with progress_bar("Searching") as progress:
        options |= plain_settings(settings)
        result = evaluate_masker(policy, episodes, seed, pool, progress, **options)
    title = f"{TASK} against {result['opponent']}, over {result['episodes']:,} unseen episodes"
    table = aligned(attack_table(result, more={name: result["policy"]}), numbers=True)
    return result, paragraphs([[title], table, remarks(result), [LEGEND]])
