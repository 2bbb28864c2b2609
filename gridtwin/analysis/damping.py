"""Whether a scenario's modes are damped as well as it expects."""

import math

from ..stability.modal import spectrum_of
from ..stability.point import UnsettledError, point_of
from ..twin.core.errors import DivergenceError
from ..twin.scenario.monitoring import Expectation
from ..twin.simulation.recording.recording import Recording
from .outcome import Outcome


def judge_damping(run: Recording, expected: Expectation) -> Outcome:
    assert run.instance is not None and expected.least_damping_pu is not None
    least, below_hz = expected.least_damping_pu, expected.below_hz or math.inf
    text = f"damping of at least {least:g} in every mode"
    text += f" below {below_hz:g} Hz" * bool(expected.below_hz) + f" at {expected.from_s:g} s"
    try:
        modes = spectrum_of(point_of(run.instance, expected.from_s)).modes
    except (UnsettledError, DivergenceError) as error:
        return Outcome(False, text, f"no modes, because {error}")
    if not (judged := [mode for mode in modes if mode.f_hz < below_hz or mode.is_growing]):
        return Outcome(True, text, "no mode that outlasts a cycle")
    worst = min(judged, key=lambda mode: mode.damping_pu)
    got = f"{worst.damping_pu:.3g} in the mode of {worst.leader} near {worst.f_hz:.3g} Hz"
    return Outcome(worst.damping_pu >= least, text, got)
