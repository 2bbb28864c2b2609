"""The circuit's steady state at the fundamental frequency, in all lanes at once."""

import numpy as np

from ..core.arrays import Array
from ..core.errors import ScenarioError
from .circuit import Circuit
from .flow_problem import MOST_ITERATIONS, Flow, FlowProblem
from .sequence_flow import SequenceFlow


def solve_flow(circuit: Circuit, terms: Array, step_angle: float) -> Flow:
    kind: type[FlowProblem] = SequenceFlow
    if circuit.is_per_phase:  # it needs SciPy, whose import takes longer than most runs
        from .phase_flow import PhaseFlow

        kind = PhaseFlow
    problem = kind(circuit, terms, step_angle)
    is_active = np.ones(circuit.lanes, bool)
    with np.errstate(all="ignore"):
        problem.start()
        for _ in range(MOST_ITERATIONS):
            if not problem.converge(is_active):
                break
            is_active = problem.holds.adjust(problem.surplus, problem.nominal_v)
            if not is_active.any():
                return problem.result()
    cause = "the power flow does not converge; the network may be overloaded"
    if not circuit.is_balanced:
        cause += ", or an unbalanced load may lack an earthed source"
    raise ScenarioError(("network",), cause)
