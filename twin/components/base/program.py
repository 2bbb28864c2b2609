"""The memory layout and the time loop that follow from a set of components."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

from numba.core.errors import NumbaError

from ...core.caching import typed_cache
from ...core.errors import InputError
from ...core.registry import is_built_in
from ...network.network import Network
from ...scenario.schema import BaseScenario
from ...simd.compiling import gist
from ...simd.layout import Struct, root_of
from ...solver.compiled import TimeLoop, compile_time_loop
from ...solver.state import SolverState
from .component import COMPONENTS, Component

Kinds = tuple[tuple[type[Component], tuple[type, ...]], ...]


class Program:
    """The built-in components, and the plug-ins that one scenario uses.

    A kind that a scenario lacks has an empty table, so two compiled loops serve all that use no
    plug-in: one with all optional components, and one with none. `kinds` gives each component the
    classes whose kernels it runs.
    """

    def __init__(self, kinds: Kinds) -> None:
        self.kinds = dict(kinds)
        self.structs_of = {part: tuple(part.structs_of(own)) for part, own in kinds}
        self.structs: tuple[type[Struct], ...] = (
            SolverState,
            *chain.from_iterable(self.structs_of.values()),
        )
        self._loops: dict[int, TimeLoop] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _program, (tuple(self.kinds.items()),)

    def including(self, component: type[Component], kind: type) -> "Program":
        """Return the program in which a component also runs this kind, as its last."""
        kinds = self.kinds | {component: (*self.kinds[component], kind)}
        return _program(tuple(kinds.items()))

    def time_loop(self, width: int) -> TimeLoop:
        if width not in self._loops:
            stages = defaultdict(list)
            for component, own in self.kinds.items():
                for stage, step in component.kernels(own).items():
                    stages[stage].append(step)
            with self._blaming_plug_ins():
                self._loops[width] = compile_time_loop(root_of(self.structs), stages, width)
        return self._loops[width]

    @contextmanager
    def _blaming_plug_ins(self) -> Iterator[None]:
        kinds = chain(self.kinds, *self.kinds.values())
        plug_ins = ", ".join(kind.__name__ for kind in kinds if not is_built_in(kind))
        try:
            yield
        except (NumbaError, TypeError) as error:
            if not plug_ins:
                raise
            raise InputError(f"a kernel of {plug_ins} does not compile: {gist(error)}") from error


@typed_cache
def _program(kinds: Kinds) -> Program:
    return Program(kinds)


def components_of(scenario: BaseScenario, network: Network) -> tuple[type[Component], ...]:
    """Return a scenario's components, each after those that it needs."""
    is_full = any(component.is_used(scenario, network) for component in _optional())
    return _in_order(is_full, tuple(map(COMPONENTS.find, sorted(scenario.sections))))


@typed_cache
def _optional() -> list[type[Component]]:
    return [component for component in COMPONENTS.built_in() if component.is_optional]


@typed_cache
def _in_order(is_full: bool, plug_ins: tuple[type[Component], ...]) -> tuple[type[Component], ...]:
    ordered: dict[type[Component], None] = {}

    def add(component: type[Component]) -> None:
        for needed in component.needs:
            add(needed)
        ordered.setdefault(component)

    built_in = (part for part in COMPONENTS.built_in() if is_full or not part.is_optional)
    for component in (*built_in, *plug_ins):
        add(component)
    return tuple(ordered)


def program_of(scenario: BaseScenario, network: Network) -> Program:
    parts = components_of(scenario, network)
    return _program(tuple([(part, tuple(part.kinds(scenario))) for part in parts]))
