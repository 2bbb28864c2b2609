"""Where each field of a struct lies in the solver's memory."""

from collections.abc import Iterator
from hashlib import blake2b
from inspect import get_annotations
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar, get_args, get_origin

from ..core.caching import typed_cache
from . import packs
from .values import Phasor, Real, Triple

Row = TypeVar("Row", covariant=True)

SHARED = 0
SLOT_BYTES = 8
_PARTS: dict[Any, int] = {Real: packs.REAL, Phasor: packs.PHASOR, Triple: packs.TRIPLE}


class Table(Protocol[Row]):
    """Rows of one struct."""

    def __getitem__(self, index: int, /) -> Row: ...
    def __iter__(self) -> Iterator[Row]: ...
    def __len__(self) -> int: ...


class FieldOf(NamedTuple):
    """What `SomeState.field` is outside a kernel: the field's address, which mypy can check."""

    struct: type["Struct"]
    name: str


def fields_of(struct: type) -> dict[str, Any]:
    """Return each field's type, inherited ones first."""
    found: dict[str, Any] = {}
    for base in reversed(struct.__mro__):
        found |= get_annotations(base, eval_str=True)
    return {name: kind for name, kind in found.items() if get_origin(kind) is not ClassVar}


class Struct:
    """A row of numbers in the solver's memory, declared as a class with annotated fields.

    `Real`, `Phasor` and `Triple` fields hold a value for each lane. `int`, `float` and `bool`
    fields are shared by all lanes of a block, and kernels may write only the last kind.
    Each struct has one table, so a second table of the same shape needs a subclass.
    """

    grows: ClassVar[bool] = False  # whether its table can get longer during a run

    def __init_subclass__(cls) -> None:
        for name in fields_of(cls):
            setattr(cls, name, FieldOf(cls, name))

    @classmethod
    def field(cls, name: str) -> FieldOf | None:
        """Return the field that a user has named, if there is one."""
        found = getattr(cls, name, None)
        return found if isinstance(found, FieldOf) else None


class Root(Struct):
    """A part of the one struct that a kernel is handed. Only it has `Table` fields."""


def table_name(struct: type) -> str:
    """Name the table of a struct that no `Root` has a field for."""
    return f"{struct.__module__}.{struct.__qualname__}"


@typed_cache
def root_of(structs: tuple[type[Struct], ...]) -> type[Struct]:
    """Join the roots among these structs into one, and give it a table of each other struct."""
    fields: dict[str, Any] = {}
    for root in (struct for struct in structs if issubclass(struct, Root)):
        for name, kind in fields_of(root).items():
            if fields.setdefault(name, kind) != kind:
                raise TypeError(f"{root.__name__} declares {name}, which another component has")
    for struct in structs:
        table: Any = Table[struct]  # type: ignore[valid-type]
        if not issubclass(struct, Root) and table not in fields.values():
            fields[table_name(struct)] = table
    return type("State", (Root,), {"__annotations__": fields})


class Placement(NamedTuple):
    """Where one field lies."""

    offset: int  # in slots from the start of the row
    parts: int
    is_integer: bool
    is_constant: bool  # while a kernel runs
    rows: type[Struct] | None  # a table's; its two slots hold the first row's offset and the count


class Layout(NamedTuple):
    """Where all fields of a struct lie."""

    fields: dict[str, Placement]
    size: int


def aligned(slots: int, boundary: int) -> int:
    return -(-slots // boundary) * boundary


@typed_cache
def layout_of(struct: type[Struct], width: int) -> Layout:
    """Lay out a struct for blocks of `width` lanes, in order but with shared fields first."""
    annotations = fields_of(struct)
    fields, offset = {}, 0
    for name in sorted(annotations, key=lambda name: annotations[name] in _PARTS):
        kind = annotations[name]
        parts = _PARTS.get(kind, SHARED)
        rows = get_args(kind)[0] if get_origin(kind) is Table else None
        if parts == SHARED and not rows and kind not in (int, float, bool):
            known = "Real, Phasor, Triple, int, float or bool"
            raise TypeError(f"{struct.__name__}.{name} must be {known}, not {kind}")
        if parts == SHARED:
            slots, boundary = (2 if rows else 1), 1
        elif parts == packs.TRIPLE and width == 1:
            slots = boundary = packs.PADDED_TRIPLE
        else:
            slots, boundary = parts * width, width
        offset = aligned(offset, boundary)
        fields[name] = Placement(offset, parts, kind in (int, bool), kind in (int, float), rows)
        offset += slots
    return Layout(fields, aligned(offset, max(width, packs.PADDED_TRIPLE)))


@typed_cache
def shape_name(struct: type[Struct]) -> str:
    """Name a struct's layout. Structs with the same name share their compiled kernels."""
    fields = fields_of(struct)
    oldest = next(base for base in reversed(struct.__mro__) if fields_of(base) == fields)
    shape = [
        (name, *at[:4], at.rows and shape_name(at.rows))
        for name, at in layout_of(struct, 1).fields.items()
    ]
    return f"{oldest.__name__}_{blake2b(repr(shape).encode(), digest_size=4).hexdigest()}"
