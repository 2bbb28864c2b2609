"""The control laws, by the names that scenarios use: the `LAWS` of every file in this folder."""

from collections.abc import Callable
from importlib import import_module
from pkgutil import iter_modules

from ...simd.values import Triple, kernel
from ...solver.state import Inverter, State
from .law import Feedback, Law

LAWS: dict[str, Law] = {
    name: law
    for module in iter_modules(__path__)
    for name, law in getattr(import_module(f".{module.name}", __name__), "LAWS", {}).items()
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
