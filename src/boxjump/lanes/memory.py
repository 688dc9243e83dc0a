"""Loads and stores: rows of a layout inside a kernel, and ordinary arrays indexed lane by lane."""

import hashlib
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from boxjump.lanes.target import CACHE_LINE, LANES
from boxjump.lanes.values import I32, MASK, Lanes, as_vector, broadcast, call_llvm, llvm_name, shuffle

_I64 = ir.IntType(64)


class _Pointer(types.Type):  # type: ignore[misc]
    """A bare address: unlike an array, it costs nothing to pass. Nothing checks its bounds."""

    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"{type(self).__name__}({record})")

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        """Numba would name the layout by a number that holds in one process only. Cached kernels for two layouts
        could then share a name, and the linker would run one in place of the other.
        """
        return f"{type(self).__name__}_{hashlib.sha256(str(self.record).encode()).hexdigest()[:16]}", ()


class RowType(_Pointer):
    pass


class TableType(_Pointer):
    pass


@register_model(RowType)
@register_model(TableType)
class _PointerModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Pointer) -> None:
        super().__init__(manager, kind, cgutils.voidptr_t)


def _data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


def _advance(builder: Any, address: Any, rows: Any, record: Any) -> Any:
    return builder.gep(address, [builder.mul(rows, _I64(record.size))])


@intrinsic
def table(typing: Any, array: Any, first_row: Any) -> Any:
    """The rows of a contiguous array of some layout, counted flat from `first_row`."""

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        address = builder.bitcast(_data(context, builder, array, values[0]), cgutils.voidptr_t)
        return _advance(builder, address, values[1], array.dtype)

    return TableType(array.dtype)(array, types.int64), lower


@infer_global(operator.getitem)
class _RowTyping(AbstractTemplate):  # type: ignore[misc]
    def generic(self, operands: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        rows, index = operands
        if isinstance(rows, TableType) and isinstance(index, types.Integer):
            return RowType(rows.record)(rows, types.int64)
        return None


@lower_builtin(operator.getitem, TableType, types.Integer)
def _lower_row(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    return _advance(builder, values[0], values[1], signature.args[0].record)


def _field_type(record: Any, name: str) -> Any:
    stored = record.typeof(name)
    if isinstance(stored, types.NestedArray):
        return MASK if stored.dtype == types.uint8 else Lanes(stored.dtype)
    return MASK if stored == types.uint16 else stored


def _field_address(context: Any, builder: Any, record: Any, row: Any, name: str) -> Any:
    stored = record.typeof(name)
    if isinstance(stored, types.NestedArray):
        kind = ir.VectorType(context.get_data_type(stored.dtype), LANES)
    else:
        kind = ir.IntType(LANES) if stored == types.uint16 else context.get_data_type(stored)
    return builder.bitcast(builder.gep(row, [_I64(record.offset(name))]), kind.as_pointer())


@infer_getattr
class _FieldTyping(AttributeTemplate):  # type: ignore[misc]
    key = RowType

    def generic_resolve(self, row: RowType, name: str) -> Any:
        return _field_type(row.record, name) if name in row.record.fields else None


@lower_getattr_generic(RowType)
def _load(context: Any, builder: Any, kind: RowType, row: Any, name: str) -> Any:
    value = builder.load(_field_address(context, builder, kind.record, row, name), align=2)
    if _field_type(kind.record, name) not in (MASK, types.boolean):
        return value
    if kind.record.typeof(name) != types.uint16:
        return builder.icmp_unsigned("!=", value, ir.Constant(value.type, None))
    return builder.bitcast(value, MASK.vector)


def _store(context: Any, builder: Any, record: Any, row: Any, name: str, value: Any) -> None:
    if _field_type(record, name) == MASK:
        packed = record.typeof(name) == types.uint16
        bytes_ = ir.VectorType(ir.IntType(8), LANES)
        value = builder.bitcast(value, ir.IntType(LANES)) if packed else builder.zext(value, bytes_)
    builder.store(value, _field_address(context, builder, record, row, name), align=2)


@lower_setattr_generic(RowType)
def _assign(context: Any, builder: Any, signature: Any, values: list[Any], name: str) -> None:
    row, given = signature.args
    value = context.cast(builder, values[1], given, _field_type(row.record, name))
    _store(context, builder, row.record, values[0], name, value)


@intrinsic
def swap_rows(typing: Any, chosen: Any, first: Any, second: Any) -> Any:
    """Exchange every field of two rows, in the chosen lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        condition, *rows = values
        for name in first.record.fields:
            fields = [_load(context, builder, first, row, name) for row in rows]
            for row, own, other in zip(rows, fields, reversed(fields), strict=True):
                _store(context, builder, first.record, row, name, builder.select(condition, other, own))

    return types.void(MASK, first, first), lower


def _prefetch(builder: Any, address: Any, offset: Any) -> None:
    line = builder.gep(builder.bitcast(address, cgutils.voidptr_t), [offset])
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), line, I32(0), I32(2), I32(1))  # data, into the second level


@intrinsic
def prefetch(typing: Any, row: Any) -> Any:
    """Start fetching a row into the cache. It is only a hint, so the row may lie beyond its table."""

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        for offset in range(0, row.record.size, CACHE_LINE):
            _prefetch(builder, values[0], _I64(offset))

    return types.void(row), lower


@intrinsic
def prefetch_span(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """The same for `array.flat[start : start + count]`."""

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        address = builder.gep(_data(context, builder, array, values[0]), [values[1]])
        size = builder.mul(values[2], _I64(array.dtype.bitwidth // 8))
        with cgutils.for_range_slice(builder, _I64(0), size, _I64(CACHE_LINE)) as (offset, _):
            _prefetch(builder, address, offset)

    return types.void(array, types.int64, types.int64), lower


def _addresses(context: Any, builder: Any, kind: Any, array: Any, start: Any, offsets: Any) -> Any:
    """The address of `array.flat[start + offsets]`, lane by lane."""
    base = builder.gep(_data(context, builder, kind, array), [start])
    addresses = builder.gep(base, [I32(0)])  # llvmlite refuses a vector of indices, though LLVM takes one
    addresses.indices, addresses.type = [offsets], ir.VectorType(base.type, LANES)
    return addresses


def _transfer(builder: Any, name: str, result: Any, vector: Any, *arguments: Any) -> Any:
    """Call a masked load or store. LLVM upgrades this form, with its alignment argument, where it has a newer one."""
    pointer = "p0" if name == "store" else f"v{LANES}p0"
    return call_llvm(builder, f"llvm.masked.{name}.{llvm_name(vector)}.{pointer}", result, *arguments)


@intrinsic
def gather(typing: Any, array: Any, start: Any, offsets: Any, chosen: Any) -> Any:
    """`array.flat[start + offsets]` in the chosen lanes, and 0 in the others."""
    kind = Lanes(array.dtype)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        addresses = _addresses(context, builder, array, *values[:3])
        zeros = ir.Constant(kind.vector, None)
        return _transfer(builder, "gather", kind.vector, kind.vector, addresses, I32(1), values[3], zeros)

    return kind(array, types.int64, Lanes(types.int32), MASK), lower


@intrinsic
def scatter(typing: Any, array: Any, start: Any, offsets: Any, chosen: Any, value: Any) -> Any:
    """Set `array.flat[start + offsets] = value` in the chosen lanes."""
    kind = Lanes(array.dtype)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        addresses = _addresses(context, builder, array, *values[:3])
        vector = values[4]
        if kind == MASK:
            vector = builder.zext(vector, ir.VectorType(ir.IntType(8), LANES))
        _transfer(builder, "scatter", ir.VoidType(), vector.type, vector, addresses, I32(1), values[3])

    return types.void(array, types.int64, Lanes(types.int32), MASK, kind), lower


def _transpose(builder: Any, vectors: list[Any]) -> list[Any]:
    """Transpose a square of vectors by exchanging ever smaller off-diagonal tiles."""
    vectors, tile = list(vectors), LANES // 2
    while tile:
        low = [column + (LANES - tile if column & tile else 0) for column in range(LANES)]
        high = [pick + tile for pick in low]
        for row in range(LANES):
            if not row & tile:
                pair = vectors[row], vectors[row + tile]
                vectors[row], vectors[row + tile] = shuffle(builder, *pair, low), shuffle(builder, *pair, high)
        tile //= 2
    return vectors


@intrinsic
def scatter_records(typing: Any, array: Any, start: Any, offsets: Any, lanes: Any, fields: Any, count: Any) -> Any:
    """For each of the first `lanes` lanes, write the first `count` `fields` side by side at `start + offsets`.

    A transpose and one store per lane take a third of the time of a scatter per field.
    """
    kind = Lanes(array.dtype)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        base = builder.gep(_data(context, builder, array, values[0]), [values[1]])
        vectors = cgutils.unpack_tuple(builder, values[4])
        vectors += [as_vector(context, builder, I32(0), types.int32, kind)] * (-len(vectors) % LANES)
        squares = {
            first: _transpose(builder, vectors[first : first + LANES]) for first in range(0, len(vectors), LANES)
        }
        # Through memory, because taking lanes out of a register competes with the transpose for the shuffle unit.
        spilled = builder.bitcast(cgutils.alloca_once_value(builder, values[2]), I32.as_pointer())
        for lane in range(LANES):
            with builder.if_then(builder.icmp_signed("<", I32(lane), values[3]), likely=True):
                offset = builder.load_atomic(builder.gep(spilled, [I32(lane)]), "monotonic", align=4)
                for first, records in squares.items():
                    columns = ir.Constant(ir.VectorType(I32, LANES), list(range(first, first + LANES)))
                    wanted = builder.icmp_signed("<", columns, broadcast(builder, values[5]))
                    address = builder.gep(base, [builder.add(offset, I32(first))])
                    _transfer(builder, "store", ir.VoidType(), kind.vector, records[lane], address, I32(1), wanted)

    return types.void(
        array, types.int64, Lanes(types.int32), types.int32, types.UniTuple(kind, len(fields)), types.int32
    ), lower
