"""One run under way, as events and components see it."""

import copy
import heapq
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from ...core.errors import InputError
from ...scenario.fields import Timed
from ...simd.memory import Cell, Fields
from ...solver.state import AFTER_JUMP, SolverState
from .assembly import Assembly, Drawn

Kept = TypeVar("Kept")


class Moment(NamedTuple):
    """When a cue starts or ends, on the batch's clock. At one step, ends are first."""

    step: int
    starts: bool
    lane: int
    token: int  # tells apart whatever is on the agenda
    cue: Any


@dataclass
class Run:
    """What Python keeps of one run, beside its lane of the solver's memory."""

    model: Assembly
    lane: int
    instance: Drawn
    agenda: list[Moment]  # a heap, which the lanes of a block share
    origin: int = 0  # the batch's step at which this run began
    step: int = 0  # of the run, when Python last acted on it
    issued: int = 0  # tokens
    events: list[Any] = field(default_factory=list)  # scheduled and applied
    attacks: list[Any] = field(default_factory=list)  # those that are no longer waiting
    notes: list[str] = field(default_factory=list)
    stacks: dict[Hashable, dict[int | None, Any]] = field(default_factory=dict)  # see `Change`
    keeps: dict[type, Any] = field(default_factory=dict)

    @property
    def time_s(self) -> float:
        return self.step * self.model.step_s

    def get(self, field: Any, row: Any = 0) -> Any:
        """Read a field of this lane."""
        return self.model.memory.get(self.lane, field, row)

    def put(self, fields: Fields, row: Any = 0) -> None:
        """Write fields of this lane."""
        self.model.memory.put(self.lane, fields, row)

    def kept(self, kind: type[Kept]) -> Kept:
        """Return this run's own object of a class. A fork copies it, with its lists and dicts."""
        if kind not in self.keeps:
            self.keeps[kind] = kind()
        own: Kept = self.keeps[kind]
        return own

    def note(self, text: str, once: str = "") -> None:
        """Tell the user something, unless an earlier note says the same or starts with `once`."""
        if not any(note.startswith(once or text) for note in self.notes):
            self.notes.append(text)

    def damp(self, steps: float = AFTER_JUMP) -> None:
        """Say that a source has jumped, so that the solver damps its next steps."""
        self.put({SolverState.damped_steps: max(self.get(SolverState.damped_steps), steps)})

    def enter(self, step: int, cue: Any, end_step: int | None = None) -> None:
        """Put an event, or a `Recurring` cue, on the agenda at a step of this run."""
        self.issued += 1
        heapq.heappush(self.agenda, Moment(self.origin + step, True, self.lane, self.issued, cue))
        if end_step is not None:
            end_step = self.origin + max(end_step, step + 1)
            heapq.heappush(self.agenda, Moment(end_step, False, self.lane, self.issued, cue))

    def enter_timed(self, action: Timed) -> None:
        end_step = None if action.end_s is None else self.model.step_at(action.end_s)
        self.enter(self.model.step_at(action.at_s), action, end_step)

    def copied(self, model: Assembly, agenda: list[Moment]) -> Self:
        run = _with_own_containers(self)
        run.model, run.agenda = model, agenda
        run.stacks = {key: dict(stack) for key, stack in self.stacks.items()}
        run.keeps = {kind: _with_own_containers(own) for kind, own in self.keeps.items()}
        run.attach()
        return run

    def attach(self) -> None:
        """Let what it keeps outside the solver's memory put its address in a new copy of that."""
        for own in self.keeps.values():
            if hasattr(own, "attach"):
                own.attach(self)


def _with_own_containers(owner: Kept) -> Kept:
    twin = copy.copy(owner)
    vars(twin).update({k: copy.copy(x) for k, x in vars(twin).items() if type(x) in (list, dict)})
    return twin


class Recurring(Protocol):
    """Something that a run does at a step, and perhaps again later."""

    def recur(self, run: Run) -> "tuple[int, Recurring] | None":
        """Do it now. Return the step at which it is next due, if ever, and in what form."""


class Change(NamedTuple):
    """The start or the end of an event in a run.

    Each quantity that events set has a stack of values, so overlapping events end in any order:
    the latest one still in force wins, and the last to end restores the original.
    """

    run: Run
    token: int
    starts: bool
    is_lasting: bool

    def layered(self, key: Hashable, present: Any, wanted: Any) -> Any:
        """Return what a quantity should now be, if this event wants it changed while it lasts."""
        stacks = self.run.stacks
        if self.is_lasting:
            stacks.pop(key, None)
            return wanted
        stack = stacks.setdefault(key, {None: present})
        if self.starts:
            stack[self.token] = wanted
        else:
            stack.pop(self.token, None)
        value = next(reversed(stack.values()))
        if len(stack) == 1:
            del stacks[key]
        return value

    def hold(self, cells: Mapping[Cell, Any]) -> None:
        """Give cells these values for as long as the event lasts."""
        for cell, wanted in cells.items():
            self.run.put({cell.field: self.layered(cell, self.run.get(*cell), wanted)}, cell.row)

    def set(self, unit: str, **values: float) -> None:
        """Give fields of an inverter or a device these values for as long as the event lasts."""
        cells = {key: self.run.model.cell(unit, key) for key in values}
        if lacking := [key for key, cell in cells.items() if cell is None]:
            raise InputError(f"{unit} has no field {lacking[0]!r}")
        self.hold({cell: values[key] for key, cell in cells.items() if cell})
