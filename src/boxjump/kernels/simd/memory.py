"""Loads and stores: rows of a layout inside a kernel, and ordinary arrays indexed lane by lane."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from boxjump.kernels.simd.arithmetic import call_llvm, llvm_name
from boxjump.kernels.simd.rows import RowType, TableType, array_data, define_fields, define_tables
from boxjump.kernels.simd.target import CACHE_LINE, LANES
from boxjump.kernels.simd.values import CPU, I32, MASK, Lanes, as_vector, broadcast, shuffle

_I64 = ir.IntType(64)
_PACKED_BITS, _WIDE_BITS = ir.IntType(16), ir.VectorType(ir.IntType(16), LANES)  # the two forms of BITS


class BlockRow(RowType):
    pass


class BlockTable(TableType):
    pass


table = define_tables(CPU, BlockRow, BlockTable)


def _field_type(record: Any, name: str) -> Any:
    stored = record.typeof(name)
    if isinstance(stored, types.NestedArray):
        return MASK if stored.dtype in (types.uint8, types.int16) else Lanes(stored.dtype)
    return MASK if stored == types.uint16 else stored


def _stored_type(context: Any, record: Any, name: str) -> Any:
    stored = record.typeof(name)
    if isinstance(stored, types.NestedArray):
        return ir.VectorType(context.get_data_type(stored.dtype), LANES)
    return context.get_data_type(stored)


def _field_address(context: Any, builder: Any, record: Any, row: Any, name: str) -> Any:
    kind = _stored_type(context, record, name)
    return builder.bitcast(builder.gep(row, [_I64(record.offset(name))]), kind.as_pointer())


def _load(context: Any, builder: Any, kind: RowType, row: Any, name: str) -> Any:
    value = builder.load(_field_address(context, builder, kind.record, row, name), align=2)
    if _field_type(kind.record, name) not in (MASK, types.boolean):
        return value
    if value.type == _PACKED_BITS:
        return builder.bitcast(value, MASK.vector)
    return builder.icmp_signed("<" if value.type == _WIDE_BITS else "!=", value, ir.Constant(value.type, None))


def _store(context: Any, builder: Any, record: Any, row: Any, name: str, value: Any) -> None:
    address = _field_address(context, builder, record, row, name)
    if _field_type(record, name) == MASK:
        stored = _stored_type(context, record, name)
        convert = {_WIDE_BITS: builder.sext, _PACKED_BITS: builder.bitcast}.get(stored, builder.zext)
        value = convert(value, stored)
    builder.store(value, address, align=2)


define_fields(CPU, BlockRow, _field_type, _load, _store)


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
def prefetch_quarter(typing: Any, row: Any, quarter: Any) -> Any:
    """Start fetching a quarter of a row into the cache, counted on from `row`. It may lie beyond the table."""
    size = row.record.size // 4

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        for offset in range(0, size, CACHE_LINE):
            _prefetch(builder, values[0], builder.add(builder.mul(values[1], _I64(size)), _I64(offset)))

    return types.void(row, types.int64), lower


@intrinsic
def prefetch_span(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """The same for `array.flat[start : start + count]`."""

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        address = builder.gep(array_data(context, builder, array, values[0]), [values[1]])
        size = builder.mul(values[2], _I64(array.dtype.bitwidth // 8))
        with cgutils.for_range_slice(builder, _I64(0), size, _I64(CACHE_LINE)) as (offset, _):
            _prefetch(builder, address, offset)

    return types.void(array, types.int64, types.int64), lower


def _addresses(context: Any, builder: Any, kind: Any, array: Any, start: Any, offsets: Any) -> Any:
    """The address of `array.flat[start + offsets]`, lane by lane."""
    base = builder.gep(array_data(context, builder, kind, array), [start])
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
def scatter_records(typing: Any, array: Any, start: Any, offsets: Any, chosen: Any, fields: Any, count: Any) -> Any:
    """For each chosen lane, write the first `count` `fields` side by side at `start + offsets`.

    A transpose and one store per lane take a third of the time of a scatter per field.
    """
    kind = Lanes(array.dtype)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        base = builder.gep(array_data(context, builder, array, values[0]), [values[1]])
        vectors = cgutils.unpack_tuple(builder, values[4])
        vectors += [as_vector(context, builder, I32(0), types.int32, kind)] * (-len(vectors) % LANES)
        squares = {
            first: _transpose(builder, vectors[first : first + LANES]) for first in range(0, len(vectors), LANES)
        }
        # Through memory, because taking lanes out of a register competes with the transpose for the shuffle unit.
        spilled = builder.bitcast(cgutils.alloca_once_value(builder, values[2]), I32.as_pointer())
        bits = builder.bitcast(values[3], ir.IntType(LANES))
        for lane in range(LANES):
            with builder.if_then(cgutils.is_true(builder, builder.and_(bits, bits.type(1 << lane))), likely=True):
                offset = builder.load_atomic(builder.gep(spilled, [I32(lane)]), "monotonic", align=4)
                for first, records in squares.items():
                    columns = ir.Constant(ir.VectorType(I32, LANES), list(range(first, first + LANES)))
                    wanted = builder.icmp_signed("<", columns, broadcast(builder, values[5]))
                    address = builder.gep(base, [builder.add(offset, I32(first))])
                    _transfer(builder, "store", ir.VoidType(), kind.vector, records[lane], address, I32(1), wanted)

    return types.void(
        array, types.int64, Lanes(types.int32), MASK, types.UniTuple(kind, len(fields)), types.int32
    ), lower
