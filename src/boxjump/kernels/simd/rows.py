"""Tables and rows inside a kernel, for either compiler. How a field is loaded and stored is each device's own."""

import hashlib
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from boxjump.kernels.simd.arithmetic import Dialect

OFFSET_BYTES = 4  # the unit of a row's offset, and of a link
MAX_TABLE_BYTES = OFFSET_BYTES << 31  # as each is kept in an int32
_ALIGNMENT = 4  # bytes that a record of constants has at the least


class _Pointer(types.Type):  # type: ignore[misc]
    """A bare address: unlike an array, it costs nothing to pass. Nothing checks its bounds."""

    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"{type(self).__name__}_{_short_name(record)}")


@cache
def _short_name(record: Any) -> str:
    """Numba's own is either a page long, which slows compiling, or a number that holds in one process only. With that,
    cached kernels for two layouts could share a name, and the linker would run one in place of the other.
    """
    return hashlib.sha256(str(record).encode()).hexdigest()[:16]


class RowType(_Pointer):
    pass


class TableType(_Pointer):
    pass


@cache
def holds_constants(record: Any) -> bool:
    return not any(isinstance(record.typeof(field), types.NestedArray) for field in record.fields)


def array_data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


def _advance(builder: Any, address: Any, count: Any, size: int) -> Any:
    return builder.gep(address, [builder.mul(count, ir.IntType(64)(size))])


def define_tables(dialect: Dialect, row_type: type[RowType], table_type: type[TableType]) -> Any:
    """Teach a compiler to index tables, and return its `table`."""
    extending, model, template = dialect.extending, dialect.extending.models, dialect.templates

    @extending.register_model(row_type)
    @extending.register_model(table_type)
    class Model(model.PrimitiveModel):  # type: ignore[misc, name-defined]
        def __init__(self, manager: Any, kind: _Pointer) -> None:
            super().__init__(manager, kind, cgutils.voidptr_t)

        def from_argument(self, builder: Any, value: Any) -> Any:
            if holds_constants(self.fe_type.record):  # so that LLVM may load them ahead of a loop
                value.attributes.dereferenceable, value.attributes.align = self.fe_type.record.size, _ALIGNMENT
            return value

    @template.infer_global(operator.getitem)
    class Typing(template.AbstractTemplate):  # type: ignore[misc, name-defined]
        def generic(self, operands: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            rows, index = operands
            if isinstance(rows, table_type) and isinstance(index, types.Integer):
                return row_type(rows.record)(rows, types.int64)
            return None

    @extending.lower_builtin(operator.getitem, table_type, types.Integer)
    def lower_row(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        return _advance(builder, values[0], values[1], signature.args[0].record.size)

    def table(typing: Any, array: Any, first_row: Any) -> Any:
        """The rows of a contiguous array of some layout, counted flat from `first_row`."""

        def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
            address = builder.bitcast(array_data(context, builder, array, values[0]), cgutils.voidptr_t)
            return _advance(builder, address, values[1], array.dtype.size)

        return table_type(array.dtype)(array, types.int64), lower

    return extending.intrinsic(table)


def define_offsets(dialect: Dialect, row_type: type[RowType]) -> tuple[Any, Any]:
    """A compiler's `row_offset` and `row_at`. An offset finds a row without the multiplication that an index needs."""

    def row_offset(typing: Any, rows: Any, index: Any) -> Any:
        units = ir.IntType(64)(rows.record.size // OFFSET_BYTES)
        return types.int64(rows, types.int64), lambda _, builder, __, values: builder.mul(values[1], units)

    def row_at(typing: Any, rows: Any, offset: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
            return _advance(builder, values[0], values[1], OFFSET_BYTES)

        return row_type(rows.record)(rows, types.int64), lower

    return dialect.extending.intrinsic(row_offset), dialect.extending.intrinsic(row_at)


def define_fields(
    dialect: Dialect,
    row_type: type[RowType],
    field_type: Callable[[Any, str], Any],
    load: Callable[..., Any],
    store: Callable[..., None],
) -> None:
    """Teach a compiler that a row's fields are its attributes."""

    @dialect.extending.infer_getattr
    class Typing(dialect.templates.AttributeTemplate):  # type: ignore[misc, name-defined]
        key = row_type

        def generic_resolve(self, row: RowType, name: str) -> Any:
            return field_type(row.record, name) if name in row.record.fields else None

    @dialect.extending.lower_setattr_generic(row_type)
    def assign(context: Any, builder: Any, signature: Any, values: list[Any], name: str) -> None:
        row, given = signature.args
        value = context.cast(builder, values[1], given, field_type(row.record, name))
        store(context, builder, row.record, values[0], name, value)

    dialect.extending.lower_getattr_generic(row_type)(load)
