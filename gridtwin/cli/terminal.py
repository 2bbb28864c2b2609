"""What commands share: reading `--set`, progress bars, and tables of text."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..twin.core.errors import InputError
from ..twin.scenario.trees import Origin, parse_yaml, plain

CommandResult = tuple[dict[str, Any], str]  # what --json prints, and the same as text

_MOST_LINES = 24


def parse_setting(setting: str, option: str = "--set") -> tuple[str, Any]:
    key, equals, value = setting.partition("=")
    if not equals:
        raise InputError(f"{option} {setting}: write it as key=value, such as duration_s=2")
    return key.strip(), parse_yaml(value.encode(errors="replace"), f"{option} {key}")


def overrides_of(settings: Sequence[str]) -> dict[str, Any]:
    return dict(map(parse_setting, settings))


def plain_settings(settings: Sequence[str], option: str = "--set") -> dict[str, Any]:
    """Return `--set` values as plain dicts, lists and scalars."""
    pairs = (parse_setting(setting, option) for setting in settings)
    return {key: plain(value, Origin(f"{option} {key}", Path()))[0] for key, value in pairs}


@contextmanager
def progress_bar(title: str = "Simulating") -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal, once a run proves long enough to need one."""
    bar = None

    def show(share: float) -> None:
        nonlocal bar
        if bar is None and share < 1 and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True)
            bar.add_task(title, total=1)
            bar.start()
        if bar is not None:
            bar.update(bar.task_ids[0], completed=share)

    try:
        yield show
    finally:
        if bar is not None:
            bar.stop()


def paragraphs(parts: Iterable[Sequence[str]]) -> str:
    """Join groups of lines, and leave out the empty ones."""
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def aligned(rows: list[Any], numbers: bool) -> list[str]:
    shown, hidden = rows[: _MOST_LINES + 1], len(rows) - _MOST_LINES - 1
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    lines = [
        "  ".join(
            cell.rjust(width) if k and numbers else cell.ljust(width)
            for k, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in shown
    ]
    return lines + [f"... and {hidden} more; --json lists all"] * (hidden > 0)
