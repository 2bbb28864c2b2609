"""The cases in a folder of scenarios: one for each file and each point of its matrix."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import product
from pathlib import Path
from typing import Any

from ..analysis.outcome import Outcome
from ..twin.core.errors import InputError, ScenarioError, at_place
from ..twin.scenario.document import Document, built_in_scenarios, load_document
from ..twin.scenario.monitoring import Seeds
from ..twin.scenario.validation import validate
from ..twin.simulation.template import ScenarioTemplate
from .command_line import command_line

SUFFIXES = (".yaml", ".yml")
MOST_RUNS = 1_000_000  # of one file, or one sweep
_MOST_CASES_A_FILE = 10_000
_MOST_LISTED_SEEDS = 20


@dataclass
class Case:
    """One test: a scenario file at one point of its matrix, and how its seeds fared."""

    path: Path
    document: Document | None = None  # unless it could not be read
    overrides: dict[str, Any] = field(default_factory=dict)
    seeds: Seeds = field(default_factory=Seeds)
    code: Sequence[Path] = ()  # the plug-in files that were loaded, for `command`
    error: str | None = None  # bad input or a crash, so that it could not be judged
    failures: dict[int, list[Outcome]] = field(default_factory=dict)  # by seed
    seconds: float = 0.0

    @property
    def settings(self) -> list[str]:
        return [
            f"{key}={json.dumps(value, ensure_ascii=False)}"
            for key, value in self.overrides.items()
        ]

    @property
    def name(self) -> str:
        return self.path.stem + (f"[{', '.join(self.settings)}]" if self.overrides else "")

    @property
    def status(self) -> str:
        if self.error:
            return "error"
        needed = math.ceil(self.seeds.pass_rate_pu * self.seeds.count - 1e-9)
        return "passed" if self.seeds.count - len(self.failures) >= needed else "failed"

    def command(self, seed: int) -> str:
        name = f"./{self.path}" if str(self.path).startswith("-") else str(self.path)
        options = (word for setting in self.settings for word in ("--set", setting))
        return command_line(["run", name, "--seed", str(seed), *options], self.code)

    def explanation(self) -> str:
        """Say what was expected, what came and when, and how to see it again."""
        if self.error or not self.failures:
            return self.error or ""
        seed, count, lines = min(self.failures), self.seeds.count, []
        if count > 1:
            rate = f"{100 * self.seeds.pass_rate_pu:g}% must"
            lines.append(
                f"{count - len(self.failures)} of {count} seeds passed, and {rate}. Seed {seed}:"
            )
        lines += [f"expected {outcome}" for outcome in self.failures[seed]]
        if others := sorted(self.failures)[1:]:
            more = ", ..." * (len(others) > _MOST_LISTED_SEEDS)
            lines.append(
                f"also failed: seed {', '.join(map(str, others[:_MOST_LISTED_SEEDS]))}{more}"
            )
        return "\n".join([*lines, f"reproduce: {self.command(seed)}"])


def stored_paths(template: ScenarioTemplate, seed: int) -> dict[int, Path]:
    """Return the file of each `matches`. Other seeds and overrides have files of their own."""
    settings = json.dumps(template.overrides, sort_keys=True, default=str).encode()
    tag = f"-{blake2b(settings, digest_size=4).hexdigest()}" if template.overrides else ""
    tag += f"-seed{seed}" if seed else ""
    paths = {}
    for row, expected in enumerate(template.draw(seed).scenario.expect):
        if expected.matches:
            path = template.document.origin_of(("expect", row, "matches")).folder / expected.matches
            paths[row] = path.with_stem(path.stem + tag)
    return paths


def scenario_files(paths: Sequence[str | Path]) -> list[Path]:
    """In a folder, names that start with _ or . are left out; they can be bases for `extends`."""
    files: list[Path] = []
    for path in map(Path, paths):
        found = [path] if path.is_file() else []
        if path.is_dir():
            inside = (p for p in sorted(path.rglob("*")) if p.suffix.lower() in SUFFIXES)
            found = [
                p for p in inside if not any(part[0] in "_." for part in p.relative_to(path).parts)
            ]
        elif not found and str(path) in built_in_scenarios():
            found = [built_in_scenarios()[str(path)]]
        if not found:
            raise InputError(
                f"{path}: holds no scenario" if path.exists() else f"{path}: does not exist"
            )
        files += found
    return list(dict.fromkeys(files))


def cases_of(path: Path, code: Sequence[Path] = ()) -> list[Case]:
    try:
        seeds = seeds_of(document := load_document(path))
        points = matrix_of(document)
        if (total := len(points) * seeds.count) > MOST_RUNS:
            cause = f"with its seeds makes {total:,} runs, and a file can have {MOST_RUNS:,}"
            with document.locating():
                raise ScenarioError(("matrix",), cause)
        return [Case(path, document, point, seeds, code) for point in points]
    except InputError as error:
        return [Case(path, error=str(error))]


def seeds_of(document: Document) -> Seeds:
    given = document.tree.get("seeds", {})
    with document.locating(), at_place("seeds"):
        return validate(Seeds, given if isinstance(given, dict) else {"count": given})


def matrix_of(document: Document) -> list[dict[str, Any]]:
    """A mapping of keys to lists gives every combination; a list gives its mappings one by one."""
    matrix = document.tree.get("matrix", [{}])
    if isinstance(matrix, list) and matrix and all(isinstance(point, dict) for point in matrix):
        return matrix
    with document.locating():
        if not isinstance(matrix, dict) or not all(type(x) is list and x for x in matrix.values()):
            cause = "should map keys to lists of values, or be a list of mappings"
            raise ScenarioError(("matrix",), cause)
        if math.prod(map(len, matrix.values())) > _MOST_CASES_A_FILE:
            raise ScenarioError(("matrix",), f"has more than {_MOST_CASES_A_FILE:,} points")
    return [dict(zip(matrix, values, strict=True)) for values in product(*matrix.values())]
