"""What `gridtwin harden` does. It returns its result, and that as text."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...hardening.judging import LEGEND, attack_table, remarks
from ...hardening.outputs import finish, headline
from ...hardening.plan import QUICK
from ...hardening.run import HardeningRun
from ...twin.core.progress import Progress
from ..terminal import CommandResult, aligned, paragraphs, plain_settings, progress_bar

_LINES_A_STAGE = 4


def harden_model(
    model: str, out: Path, quick: bool, seed: int, settings: list[str]
) -> CommandResult:
    changes = (QUICK if quick else {}) | plain_settings(settings)
    stages = progress_bar if sys.stderr.isatty() else _in_lines
    result = finish(HardeningRun(model, out, seed, changes, stages), _as_text)
    return result, _as_text(result)


@contextmanager
def _in_lines(title: str) -> Iterator[Progress]:
    """A pipe or a log cannot redraw a bar, so it gets a line for each quarter of a stage."""
    told = set[int]()

    def show(share: float) -> None:
        if (part := int(share * _LINES_A_STAGE)) not in told:
            told.add(part)
            print(f"{title}: {part / _LINES_A_STAGE:.0%}", file=sys.stderr, flush=True)

    show(0.0)
    yield show


def _as_text(result: dict[str, Any]) -> str:
    rounds, folder = result["rounds"], Path(result["report"]).with_name("regressions")
    parts = [
        [title, *aligned(attack_table(judgement), numbers=True), *remarks(judgement)]
        for title, judgement in (("Before hardening", rounds[0]), ("After hardening", rounds[-1]))
    ]
    count = len(result["regressions"])
    wrote = f"Wrote {result['hardened']}, {result['report']} and {count} scenarios in {folder}"
    return paragraphs([*parts, [LEGEND], [*headline(result), wrote]])
