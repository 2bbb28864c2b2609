"""A suite of grid-code and grid-forming tests for one inverter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from ..report.page import write_page
from ..twin.core.code import Code, load_code
from ..twin.core.errors import InputError, suggest
from ..twin.core.progress import Progress
from ..twin.scenario.document import ScenarioSource
from ..twin.simulation.template import template_of
from . import forming as forming_tests
from . import ieee1547
from .bench import Bench
from .page import cases_figure
from .procedures import ProcedureResult, judged
from .tested_unit import TestedUnit, tested_unit_of

PROCEDURES = (*ieee1547.PROCEDURES, *forming_tests.PROCEDURES)
DISCLAIMER = (
    "This is no certificate. It tests a simulated model against a selection of criteria, and does "
    "not follow the procedures of IEEE 1547.1 or UL 1741."
)


@dataclass(frozen=True)
class Compliance:
    """The verdicts of `comply` on one inverter."""

    scenario: str
    device: TestedUnit
    tests: list[ProcedureResult]

    @property
    def statuses(self) -> dict[str, str]:
        """`passed`, `failed` or `not applicable`, by the test's name."""
        return {test.name: test.status for test in self.tests}

    @property
    def passed(self) -> bool:
        """Whether no test has failed."""
        return "failed" not in self.statuses.values()

    @property
    def headline(self) -> str:
        """The counts of tests."""
        found = list(self.statuses.values())
        return ", ".join(f"{found.count(x)} {x}" for x in ("passed", "failed", "not applicable"))

    @property
    def subject(self) -> str:
        """What was tested, and as what."""
        device, unit = self.device, self.device.unit
        files = [fmu["file"] for fmu in device.surroundings["fmus"]]
        control = " and ".join([unit.control, *(Path(file).name for file in files)])
        kind = "grid-forming" if device.is_forming else "grid-following"
        return (
            f"{unit.name} of {self.scenario}: {unit.rating_va / 1e3:g} kVA at {device.bus_v:g} V "
            f"and {device.f_hz:g} Hz, with control {control}. It is tested as {kind}, against "
            f"category {device.category} of IEEE 1547-2018."
        )

    def to_dict(self) -> dict[str, Any]:
        """Return every verdict as JSON values."""
        tests = [
            {
                "name": test.name,
                "status": test.status,
                "reason": test.exemption or None,
                "checks": [{"case": x.name} | c._asdict() for x in test.cases for c in x.checks],
            }
            for test in self.tests
        ]
        return {
            "scenario": self.scenario,
            "inverter": self.device.unit.name,
            "is_forming": self.device.is_forming,
            "category": self.device.category,
            "passed": self.passed,
            "disclaimer": DISCLAIMER,
            "tests": tests,
        }

    def write_report(self, path: str | PathLike[str], printed: str = "") -> None:
        """Write one HTML page with each criterion, its source, its verdict and a plot."""
        write_page(
            "compliance.html.jinja",
            path,
            title=f"Compliance of {self.device.unit.name}",
            result=self,
            printed=printed,
            disclaimer=DISCLAIMER,
            figures={test.name: cases_figure(test.cases) for test in self.tests if test.cases},
        )


def comply(
    scenario: ScenarioSource,
    inverter: str | None = None,
    category: int | None = None,
    forming: bool | None = None,
    only: Sequence[str] | str | None = None,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    code: Code = None,
    progress: Progress | None = None,
) -> Compliance:
    """Take a scenario's inverter, by default its first, through grid-code and grid-forming tests.

    `category` is that of IEEE 1547 which it claims, and `forming` whether it claims to be
    grid-forming. By default both follow from its settings. `only` names the tests to run.
    """
    load_code(code)
    known = [procedure.name for procedure in PROCEDURES]
    for name in (names := [only] if isinstance(only, str) else only or known):
        if name not in known:
            raise InputError(f"there is no test {name!r}{suggest(name, known)}")
    template = template_of(scenario, overrides)
    bench = Bench(device := tested_unit_of(template, seed, inverter, category, forming), seed)
    chosen = [(x, x.exemption(device)) for x in PROCEDURES if x.name in names]
    cases = [[] if exemption else x.cases(bench) for x, exemption in chosen]
    traces = iter(bench.run([case for own in cases for case in own], progress))
    tests = [
        ProcedureResult(x.name, x.summary, exemption, [judged(case, next(traces)) for case in own])
        for (x, exemption), own in zip(chosen, cases, strict=True)
    ]
    return Compliance(template.document.name, device, tests)
