"""A test of the suite, and what it comes to."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .bench import Bench, BenchCase
from .criteria import Check
from .tested_unit import TestedUnit
from .traces import Traces


class Procedure(NamedTuple):
    """One test. `exemption` says why it does not apply to a device, or else is empty."""

    name: str
    summary: str
    cases: Callable[[Bench], Sequence[BenchCase]]
    exemption: Callable[[TestedUnit], str] = lambda device: ""


class CaseResult(NamedTuple):
    """One case's verdicts, with what they rest on."""

    name: str
    checks: list[Check]
    traces: Traces


class ProcedureResult(NamedTuple):
    """One test's cases, or why it does not apply."""

    name: str
    summary: str
    exemption: str
    cases: list[CaseResult]

    @property
    def status(self) -> str:
        if self.exemption:
            return "not applicable"
        return "passed" if all(x.passed for case in self.cases for x in case.checks) else "failed"


def judged(case: BenchCase, traces: Traces) -> CaseResult:
    if traces.failure:
        checks = [Check("The run", "reaches its end", traces.failure, False, "the simulation")]
    else:
        checks = [criterion(traces) for criterion in case.criteria]
    return CaseResult(case.name, checks, traces)
