"""A GPU thread's loads and stores: its own element of each field in a row."""

from typing import Any

from llvmlite import ir
from numba.cuda import nvvmutils, types
from numba.cuda.extending import intrinsic

from boxjump.kernels.simd.rows import RowType, TableType, array_data, define_fields, define_tables
from boxjump.kernels.simd.single.values import GPU, MASK, Lane
from boxjump.kernels.simd.target import LANES

_I32, _I64 = ir.IntType(32), ir.IntType(64)


class ThreadRow(RowType):
    pass


class ThreadTable(TableType):
    pass


table = define_tables(GPU, ThreadRow, ThreadTable)


def _field_type(record: Any, name: str) -> Any:
    stored = record.typeof(name)
    if not isinstance(stored, types.NestedArray):
        return stored
    return {types.uint8: MASK, types.uint32: types.int32}.get(stored.dtype, Lane(stored.dtype))  # FLAGS, and INDEX


def _field_address(context: Any, builder: Any, record: Any, row: Any, name: str) -> Any:
    stored, start = record.typeof(name), builder.gep(row, [_I64(record.offset(name))])
    if not isinstance(stored, types.NestedArray):
        return builder.bitcast(start, context.get_data_type(stored).as_pointer())
    own = builder.urem(nvvmutils.call_sreg(builder, "tid.x"), _I32(LANES))
    return builder.gep(builder.bitcast(start, context.get_data_type(stored.dtype).as_pointer()), [own])


def _load(context: Any, builder: Any, kind: ThreadRow, row: Any, name: str) -> Any:
    value = builder.load(_field_address(context, builder, kind.record, row, name))
    is_truth = _field_type(kind.record, name) in (MASK, types.boolean)
    return builder.icmp_unsigned("!=", value, value.type(0)) if is_truth else value


def _store(context: Any, builder: Any, record: Any, row: Any, name: str, value: Any) -> None:
    if not isinstance(record.typeof(name), types.NestedArray):
        raise TypeError(f"threads share the field {name!r}, so none may write it")
    if _field_type(record, name) == MASK:
        value = builder.zext(value, ir.IntType(8))
    builder.store(value, _field_address(context, builder, record, row, name))


define_fields(GPU, ThreadRow, _field_type, _load, _store)


@intrinsic
def swap_rows(typing: Any, chosen: Any, first: Any, second: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        condition, *rows = values
        with builder.if_then(condition):
            for name in first.record.fields:
                fields = [_load(context, builder, first, row, name) for row in rows]
                for row, other in zip(rows, reversed(fields), strict=True):
                    _store(context, builder, first.record, row, name, other)

    return types.void(MASK, first, first), lower


@intrinsic
def load_flat(typing: Any, array: Any, index: Any) -> Any:
    """`array.flat[index]` as a lane, for a contiguous array."""

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        address = builder.gep(array_data(context, builder, array, values[0]), [values[1]])
        return context.unpack_value(builder, array.dtype, address)

    return Lane(array.dtype)(array, types.int64), lower


@intrinsic
def store_flat(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Set `array.flat[index]` to a lane's value, for a contiguous array."""

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        address = builder.gep(array_data(context, builder, array, values[0]), [values[1]])
        context.pack_value(builder, array.dtype, values[2], address)

    return types.void(array, types.int64, Lane(array.dtype)), lower
