"""A GPU thread's loads and stores: its own element of each field in a row."""

import operator
from typing import Any

from llvmlite import ir
from numba.cuda import cgutils, nvvmutils, types
from numba.cuda.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)
from numba.cuda.typing.templates import AbstractTemplate, AttributeTemplate, infer_global

from boxjump.lanes.single.values import MASK, Lane
from boxjump.lanes.target import LANES

_I32, _I64 = ir.IntType(32), ir.IntType(64)


class _Pointer(types.Type):  # type: ignore[misc]
    """A bare address. Nothing checks its bounds."""

    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"{type(self).__name__}({record})")

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return type(self).__name__, (self.record,)


class ThreadRow(_Pointer):
    pass


class ThreadTable(_Pointer):
    pass


@register_model(ThreadRow)
@register_model(ThreadTable)
class _PointerModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Pointer) -> None:
        super().__init__(manager, kind, cgutils.voidptr_t)


def _data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


def _advance(builder: Any, address: Any, rows: Any, record: Any) -> Any:
    return builder.gep(address, [builder.mul(rows, _I64(record.size))])


@intrinsic
def table(typing: Any, array: Any, first_row: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        address = builder.bitcast(_data(context, builder, array, values[0]), cgutils.voidptr_t)
        return _advance(builder, address, values[1], array.dtype)

    return ThreadTable(array.dtype)(array, types.int64), lower


@infer_global(operator.getitem)
class _RowTyping(AbstractTemplate):  # type: ignore[misc]
    def generic(self, operands: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        rows, index = operands
        if isinstance(rows, ThreadTable) and isinstance(index, types.Integer):
            return ThreadRow(rows.record)(rows, types.int64)
        return None


@lower_builtin(operator.getitem, ThreadTable, types.Integer)
def _lower_row(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    return _advance(builder, values[0], values[1], signature.args[0].record)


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


@infer_getattr
class _FieldTyping(AttributeTemplate):  # type: ignore[misc]
    key = ThreadRow

    def generic_resolve(self, row: ThreadRow, name: str) -> Any:
        return _field_type(row.record, name) if name in row.record.fields else None


@lower_getattr_generic(ThreadRow)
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


@lower_setattr_generic(ThreadRow)
def _assign(context: Any, builder: Any, signature: Any, values: list[Any], name: str) -> None:
    row, given = signature.args
    value = context.cast(builder, values[1], given, _field_type(row.record, name))
    _store(context, builder, row.record, values[0], name, value)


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
        address = builder.gep(_data(context, builder, array, values[0]), [values[1]])
        return context.unpack_value(builder, array.dtype, address)

    return Lane(array.dtype)(array, types.int64), lower


@intrinsic
def store_flat(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Set `array.flat[index]` to a lane's value, for a contiguous array."""

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        address = builder.gep(_data(context, builder, array, values[0]), [values[1]])
        context.pack_value(builder, array.dtype, values[2], address)

    return types.void(array, types.int64, Lane(array.dtype)), lower
