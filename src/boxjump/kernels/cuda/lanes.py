"""The lane type on a GPU: one world's value in a thread, which loads and stores its own element of each field in a row.

It is a type of its own, because Numba's float32 would widen on meeting a plain number.
"""

from typing import Any

from llvmlite import ir
from numba.cuda import extending, nvvmutils, types
from numba.cuda.extending import intrinsic, models, register_model
from numba.cuda.typing import templates

from boxjump.kernels.simd.arithmetic import Dialect, define_operators, define_where, float_function
from boxjump.kernels.simd.rows import RowType, TableType, array_data, define_fields, define_offsets, define_tables
from boxjump.kernels.simd.target import LANES

_I32, _I64 = ir.IntType(32), ir.IntType(64)


class Lane(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"lane({element})")


MASK = Lane(types.boolean)


@register_model(Lane)
class _LaneModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Lane) -> None:
        super().__init__(manager, kind, manager.lookup(kind.element).get_value_type())


def _as_lane(context: Any, builder: Any, value: Any, given: Any, wanted: Lane) -> Any:
    """Convert a plain number. A lane must be of the wanted type already: different ones never mix silently."""
    if not isinstance(given, Lane):
        return context.cast(builder, value, given, wanted.element)
    if given != wanted:
        raise TypeError(f"{given} is used as {wanted}")
    return value


def _negate(builder: Any, element: Any, value: Any) -> Any:
    # NVVM's dialect of LLVM has no fneg.
    return builder.fsub(value.type(-0.0), value) if isinstance(element, types.Float) else builder.neg(value)


def _magnitude(builder: Any, element: Any, value: Any) -> Any:
    """Clear a float's sign bit, as NVVM refuses llvm.fabs."""
    if not isinstance(element, types.Float):
        raise TypeError(f"abs is not defined on a lane of {element}")
    bits = ir.IntType(element.bitwidth)
    return builder.bitcast(builder.and_(builder.bitcast(value, bits), bits((1 << bits.width - 1) - 1)), value.type)


GPU = Dialect(Lane, extending, templates, _as_lane, _negate, _magnitude, float_function("fma"))
define_operators(GPU)
where = define_where(GPU)


def _conversion(element: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        (given,), (value,) = signature.args, values
        return context.cast(builder, value, given.element if isinstance(given, Lane) else given, element)

    return intrinsic(lambda typing, value: (Lane(element)(value), lower))


floats = _conversion(types.float32)
doubles = _conversion(types.float64)
ints = _conversion(types.int32)
words = _conversion(types.uint64)
mask = _conversion(types.boolean)


@intrinsic
def plain(typing: Any, value: Any) -> Any:
    """The lane's value as an ordinary number."""
    return value.element(value), lambda _, __, ___, values: values[0]


@intrinsic
def lane(typing: Any, value: Any) -> Any:
    """An ordinary number as a lane of its own type."""
    return Lane(value)(value), lambda _, __, ___, values: values[0]


@intrinsic
def any_lane(typing: Any, condition: Any) -> Any:
    return types.boolean(MASK), lambda _, __, ___, values: values[0]


@intrinsic
def multiply_high(typing: Any, left: Any, right: Any) -> Any:
    kind, wide = Lane(types.uint64), ir.IntType(128)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        product = builder.mul(*(builder.zext(value, wide) for value in values))
        return builder.trunc(builder.lshr(product, wide(64)), values[0].type)

    return kind(kind, kind), lower


class ThreadRow(RowType):
    pass


class ThreadTable(TableType):
    pass


table = define_tables(GPU, ThreadRow, ThreadTable)
row_offset, row_at = define_offsets(GPU, ThreadRow)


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
