"""Structs and tables as kernels see them: typed pointers into a block's memory.

Reading a field gives its value in all lanes. After `lane(row, w)` it gives lane w's alone, and
reals are plain floats, on which a kernel may branch.
"""

import operator
from typing import TYPE_CHECKING, Any, TypeVar

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

from ..core.arrays import Floats
from . import packs
from .layout import SHARED, SLOT_BYTES, Placement, Struct, layout_of, shape_name, table_name

Row = TypeVar("Row")


class RowType(types.Type):  # type: ignore[misc]
    """A struct stored `width` lanes wide, of which all or one (`lanes`) are in view."""

    def __init__(self, struct: type[Struct], width: int, lanes: int) -> None:
        self.struct, self.width, self.lanes = struct, width, lanes
        # The name goes into symbol names, which keeps cached kernels of two widths apart.
        super().__init__(f"{shape_name(struct)}_{lanes}of{width}")

    def field_type(self, field: Placement) -> Any:
        if field.rows:
            return TableType(RowType(field.rows, self.width, self.lanes))
        if field.parts == SHARED:
            return types.int64 if field.is_integer else types.float64
        return packs.pack_type(field.parts, self.lanes)


class CursorType(types.SimpleIteratorType):  # type: ignore[misc]
    """The position of a `for` loop in a table."""

    def __init__(self, row: RowType) -> None:
        self.row = row
        super().__init__(f"Cursor_{row}", row)


class TableType(types.SimpleIterableType):  # type: ignore[misc]
    """The rows of one struct."""

    def __init__(self, row: RowType) -> None:
        self.row = row
        super().__init__(f"Table_{row}", CursorType(row))


def _define_struct(kind: type, **extra: Any) -> None:
    members = [("start", types.CPointer(types.float64)), ("lane", types.int64), *extra.items()]
    register_model(kind)(lambda manager, instance: models.StructModel(manager, instance, members))


_define_struct(RowType)
_define_struct(TableType, count=types.int64)
_define_struct(CursorType, count=types.int64, position=types.EphemeralPointer(types.int64))


def _make(context: Any, builder: Any, kind: Any, **members: Any) -> Any:
    struct = context.make_helper(builder, kind)
    for name, value in members.items():
        setattr(struct, name, value)
    return struct._getvalue()


def _slot(builder: Any, start: Any, offset: Any, content: Any = packs.DOUBLE) -> Any:
    offset = cgutils.intp_t(offset) if isinstance(offset, int) else offset
    return builder.bitcast(builder.gep(start, [offset], inbounds=True), content.as_pointer())


def _pointers(context: Any, builder: Any, kind: RowType, value: Any, field: Placement) -> list[Any]:
    """Return one pointer to the whole field, or one to each of its parts."""
    row, content = context.make_helper(builder, kind, value), kind.field_type(field)
    if field.parts == SHARED or kind.width == 1:
        return [_slot(builder, row.start, field.offset, context.get_value_type(content))]
    start = row.start if kind.lanes > 1 else _slot(builder, row.start, row.lane)
    register = packs.register_type(kind.lanes)
    offsets = (field.offset + part * kind.width for part in range(field.parts))
    return [_slot(builder, start, offset, register) for offset in offsets]


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = RowType

    def generic_resolve(self, kind: RowType, name: str) -> Any:
        field = layout_of(kind.struct, kind.width).fields.get(name)
        return field and kind.field_type(field)


def _load(builder: Any, pointer: Any, is_constant: bool) -> Any:
    loaded = builder.load(pointer, align=SLOT_BYTES)
    if is_constant:  # so that it need not be read again after each store
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))
    return loaded


def _read(context: Any, builder: Any, kind: RowType, value: Any, name: str) -> Any:
    field = layout_of(kind.struct, kind.width).fields[name]
    content = kind.field_type(field)
    if field.rows:
        row = context.make_helper(builder, kind, value)
        offset, count = (
            _load(builder, _slot(builder, row.start, field.offset + k, cgutils.intp_t), True)
            for k in (0, 1)
        )
        start = _slot(builder, row.start, offset)
        return _make(context, builder, content, start=start, lane=row.lane, count=count)
    pointers = _pointers(context, builder, kind, value, field)
    loaded = [_load(builder, pointer, field.is_constant) for pointer in pointers]
    return loaded[0] if len(loaded) == 1 else packs.join(builder, loaded, content)


def _write(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    kind, given = signature.args
    field = layout_of(kind.struct, kind.width).fields[name]
    if field.is_constant:
        raise TypeError(f"a kernel cannot change {kind.struct.__name__}.{name}")
    content = kind.field_type(field)
    value = context.cast(builder, values[1], given, content)
    pointers = _pointers(context, builder, kind, values[0], field)
    pieces = [value] if len(pointers) == 1 else packs.split(builder, value, content)
    for piece, pointer in zip(pieces, pointers, strict=True):
        builder.store(piece, pointer, align=SLOT_BYTES)


def _row_at(context: Any, builder: Any, kind: RowType, table: Any, index: Any) -> Any:
    offset = builder.mul(index, cgutils.intp_t(layout_of(kind.struct, kind.width).size))
    return _make(context, builder, kind, start=_slot(builder, table.start, offset), lane=table.lane)


def _get_row(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    table = context.make_helper(builder, signature.args[0], values[0])
    index = context.cast(builder, values[1], signature.args[1], types.int64)
    return _row_at(context, builder, signature.return_type, table, index)


def _count_rows(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.make_helper(builder, signature.args[0], values[0]).count


def _open_cursor(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    table = context.make_helper(builder, signature.args[0], values[0])
    members = {name: getattr(table, name) for name in ("start", "lane", "count")}
    position = cgutils.alloca_once_value(builder, cgutils.intp_t(0))
    return _make(context, builder, signature.return_type, position=position, **members)


def _next_row(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    cursor = context.make_helper(builder, signature.args[0], values[0])
    position = builder.load(cursor.position)
    result.set_valid(builder.icmp_signed("<", position, cursor.count))
    result.yield_(_row_at(context, builder, signature.args[0].row, cursor, position))
    builder.store(builder.add(position, cgutils.intp_t(1)), cursor.position)


lower_getattr_generic(RowType)(_read)
lower_setattr_generic(RowType)(_write)
type_callable(operator.getitem)(
    lambda context: lambda table, index: table.row if isinstance(table, TableType) else None
)
type_callable(len)(
    lambda context: lambda table: types.int64 if isinstance(table, TableType) else None
)
lower_builtin(operator.getitem, TableType, types.Integer)(_get_row)
lower_builtin(len, TableType)(_count_rows)
lower_builtin("getiter", TableType)(_open_cursor)
lower_builtin("iternext", CursorType)(iternext_impl(RefType.UNTRACKED)(_next_row))


def _lane(typing: Any, kind: RowType, index: Any) -> Any:
    result = RowType(kind.struct, kind.width, 1)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = context.make_helper(builder, kind, values[0]).start
        return _make(context, builder, result, start=start, lane=values[1])

    return result(kind, types.int64), emit


def _lane_count(typing: Any, kind: RowType) -> Any:
    return types.int64(kind), lambda context, builder, signature, values: cgutils.intp_t(kind.lanes)


def _real_at(typing: Any, kind: RowType, slot: Any) -> Any:
    """Read the `Real` that `Memory.slot` has located."""
    result = packs.pack_type(packs.REAL, kind.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        root = context.make_helper(builder, kind, values[0])
        offset = builder.add(values[1], root.lane)
        pointer = _slot(builder, root.start, offset, packs.register_type(kind.lanes))
        return _load(builder, pointer, False)

    return result(kind, types.int64), emit


def _put_real_at(typing: Any, kind: RowType, slot: Any, value: Any) -> Any:
    """Write that `Real`, in one lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        root = context.make_helper(builder, kind, values[0])
        builder.store(values[2], _slot(builder, root.start, builder.add(values[1], root.lane)))
        return context.get_dummy_value()

    return types.none(kind, types.int64, types.float64), emit


def _as_array(typing: Any, kind: TableType) -> Any:
    """View one lane of a table whose only field is a `Real`."""
    result = types.Array(types.float64, 1, "A")
    stride = layout_of(kind.row.struct, kind.row.width).size * SLOT_BYTES

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table = context.make_helper(builder, kind, values[0])
        array = context.make_array(result)(context, builder)
        start = _slot(builder, table.start, table.lane)
        context.populate_array(
            array,
            data=start,
            shape=[table.count],
            strides=[cgutils.intp_t(stride)],
            itemsize=cgutils.intp_t(SLOT_BYTES),
            meminfo=None,
        )
        return array._getvalue()

    return result(kind), emit


if TYPE_CHECKING:

    def lane(row: Row, index: int) -> Row: ...
    def lane_count(row: object) -> int: ...
    def real_at(root: object, slot: int) -> float: ...
    def put_real_at(root: object, slot: int, value: float) -> None: ...
    def as_array(table: object) -> Floats: ...

else:
    lane, lane_count = intrinsic(_lane), intrinsic(_lane_count)
    real_at, as_array = intrinsic(_real_at), intrinsic(_as_array)
    put_real_at = intrinsic(_put_real_at)


def root_reader(struct: type[Struct], width: int) -> Any:
    """Return a kernel function that views a block's memory as its root struct."""
    result = RowType(struct, width, width)

    def define(typing: Any, memory: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            start = context.make_array(memory)(context, builder, values[0]).data
            return _make(context, builder, result, start=start, lane=cgutils.intp_t(0))

        return result(memory), emit

    return intrinsic(define)


def table_reader(struct: type[Struct]) -> Any:
    """Return a kernel function that finds a struct's table in a root that does not name it."""
    name = table_name(struct)

    def define(typing: Any, kind: RowType) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _read(context, builder, kind, values[0], name)

        return kind.field_type(layout_of(kind.struct, kind.width).fields[name])(kind), emit

    return intrinsic(define)
