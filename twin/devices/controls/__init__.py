"""The control laws, by the names that scenarios use."""

from collections.abc import Callable

from ...lanes.values import Triple, kernel
from ...solver.state import Inverter, State
from .following import GRID_FOLLOWING
from .forming import DROOP, VSG
from .law import Feedback, Law
from .modulation import MODULATION

LAWS: dict[str, Law] = {
    "vsg": VSG,
    "droop": DROOP,
    "grid_following": GRID_FOLLOWING,
    "modulation": MODULATION,
}


def _chooser(laws: list[Law], number: int = 0) -> Callable[[State, Inverter, Feedback], Triple]:
    """Chain the laws into one kernel. All lanes of a unit share its law, so this is one branch."""
    step = laws[number].step
    if number == len(laws) - 1:
        return step
    others = _chooser(laws, number + 1)

    def choose(state: State, unit: Inverter, fed: Feedback) -> Triple:
        return step(state, unit, fed) if unit.law == number else others(state, unit, fed)

    return kernel(choose)


run_law = _chooser(list(LAWS.values()))
