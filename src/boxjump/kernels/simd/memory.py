"""Loads and stores: rows of a layout inside a kernel, and ordinary arrays indexed lane by lane."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from boxjump.kernels.cpus import IS_X86
from boxjump.kernels.simd.arithmetic import call_llvm, llvm_name
from boxjump.kernels.simd.rows import (
    RowType,
    TableType,
    array_data,
    define_fields,
    define_offsets,
    define_tables,
    holds_constants,
)
from boxjump.kernels.simd.target import (
    CACHE_LINE,
    HAS_FAST_SCATTER,
    HAS_SLOW_MASKED_STORES,
    INSTRUCTION_SET,
    LANES,
)
from boxjump.kernels.simd.values import CPU, I32, MASK, Lanes, broadcast, fence, select, shuffle, to_mask, to_truths

_I64, _FLAGS = ir.IntType(64), ir.VectorType(ir.IntType(8), LANES)
_F32, _F64 = ir.FloatType(), ir.DoubleType()


class BlockRow(RowType):
    pass


class BlockTable(TableType):
    pass


table = define_tables(CPU, BlockRow, BlockTable)
row_offset, row_at = define_offsets(CPU, BlockRow)


def _field_type(record: Any, name: str) -> Any:
    stored = record.typeof(name)
    if isinstance(stored, types.NestedArray):
        return MASK if stored.dtype in (types.uint8, types.uint32) else Lanes(stored.dtype)
    return MASK if stored == types.uint16 else stored


def _stored_type(context: Any, record: Any, name: str) -> Any:
    stored = record.typeof(name)
    if isinstance(stored, types.NestedArray):
        return ir.VectorType(context.get_data_type(stored.dtype), LANES)
    return context.get_data_type(stored)


def _field_address(context: Any, builder: Any, record: Any, row: Any, name: str) -> Any:
    kind = _stored_type(context, record, name)
    return builder.bitcast(builder.gep(row, [_I64(record.offset(name))]), kind.as_pointer())


def _describe_access(builder: Any, access: Any, record: Any, name: str) -> None:
    """Tell LLVM that constants never change, and that fields with different names never overlap."""
    if holds_constants(record):
        access.set_metadata("invariant.load", builder.module.add_metadata([]))
    access.set_metadata("tbaa", _alias_tag(builder.module, name))


@lru_cache
def _alias_tag(module: Any, name: str) -> Any:
    field = module.add_metadata([name, module.add_metadata(["fields"]), _I64(0)])
    return module.add_metadata([field, field, _I64(0)])


def load_field(context: Any, builder: Any, kind: RowType, row: Any, name: str) -> Any:
    value = builder.load(_field_address(context, builder, kind.record, row, name), align=2)
    _describe_access(builder, value, kind.record, name)
    wanted = _field_type(kind.record, name)
    if wanted == types.boolean:
        return builder.icmp_unsigned("!=", value, value.type(0))
    if value.type == _FLAGS:
        return to_mask(builder, builder.icmp_signed(">", value, _FLAGS(None)))
    return builder.bitcast(value, MASK.vector) if wanted == MASK else value


def _to_flags(builder: Any, chosen: Any) -> Any:
    return builder.zext(to_truths(builder, chosen), _FLAGS)


def store_field(context: Any, builder: Any, record: Any, row: Any, name: str, value: Any) -> None:
    stored = _stored_type(context, record, name)
    if stored == _FLAGS:
        value = _to_flags(builder, value)
    elif _field_type(record, name) == MASK:
        value = builder.bitcast(value, stored)
    elif HAS_SLOW_MASKED_STORES and isinstance(stored, ir.VectorType):  # or a `where` would be folded into the store
        value = fence(builder, value)
    store = builder.store(value, _field_address(context, builder, record, row, name), align=2)
    _describe_access(builder, store, record, name)


define_fields(CPU, BlockRow, _field_type, load_field, store_field)


@intrinsic
def swap_rows(typing: Any, chosen: Any, first: Any, second: Any) -> Any:
    """Exchange every field of two rows, in the chosen lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        condition, *rows = values
        for name in first.record.fields:
            fields = [load_field(context, builder, first, row, name) for row in rows]
            for row, own, other in zip(rows, fields, reversed(fields), strict=True):
                store_field(context, builder, first.record, row, name, select(builder, condition, other, own))

    return types.void(MASK, first, first), lower


def _prefetch(builder: Any, address: Any, offset: Any, to_write: bool = False) -> None:
    line = builder.gep(builder.bitcast(address, cgutils.voidptr_t), [offset])
    second_level, data = I32(2), I32(1)
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), line, I32(int(to_write)), second_level, data)


@intrinsic
def prefetch_row(typing: Any, row: Any) -> Any:
    """Start fetching a row into the cache. It may lie beyond its table."""

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        for offset in range(0, row.record.size, CACHE_LINE):
            _prefetch(builder, values[0], _I64(offset))

    return types.void(row), lower


@intrinsic
def prefetch_span(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """The same for `array.flat[start : start + count]`, as if to write it: Python's thread may have it in its cache."""

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        address = builder.gep(array_data(context, builder, array, values[0]), [values[1]])
        size = builder.mul(values[2], _I64(_size(address.type.pointee)))
        with cgutils.for_range_slice(builder, _I64(0), size, _I64(CACHE_LINE)) as (offset, _):
            _prefetch(builder, address, offset, to_write=True)

    return types.void(array, types.int64, types.int64), lower


def _opaque(builder: Any, pointer: Any) -> Any:
    """The same address, which LLVM cannot relate to any other: so it keeps the loads and stores as they are."""
    return builder.asm(ir.FunctionType(pointer.type, [pointer.type]), "", "=r,0", [pointer], side_effect=True)


def spill(builder: Any, vector: Any) -> Callable[[int], Any]:
    """Gives each lane's value through the stack, as a load is faster than taking a lane out of a register.

    Each is loaded where it is asked for, or they would not all fit in the registers.
    """
    slot = builder.bitcast(_stack_slot(builder, vector.type), vector.type.element.as_pointer())
    width = min(LANES, 32 // _size(vector.type.element))  # Intel's CPUs forward only the lower half of a 64-byte store
    for first in range(0, LANES, width):
        piece = shuffle(builder, vector, vector, list(range(first, first + width)))
        builder.store(
            piece, builder.bitcast(builder.gep(_opaque(builder, slot), [I32(first)]), piece.type.as_pointer()), align=1
        )
    hidden = _opaque(builder, slot)
    return lambda lane: builder.load(builder.gep(hidden, [I32(lane)]))


def _stack_slot(builder: Any, kind: Any) -> Any:
    """Numba's `alloca_once` would fill it with zeros at each use."""
    with builder.goto_entry_block():
        return builder.alloca(kind)


def _size(element: Any) -> int:
    return int({_F32: 4, _F64: 8}.get(element) or element.width // 8)


def _base(context: Any, builder: Any, kind: Any, values: list[Any]) -> Any:
    """The address of `array.flat[start]`, which are an intrinsic's first two arguments."""
    return builder.gep(array_data(context, builder, kind, values[0]), [values[1]])


def _addresses(builder: Any, base: Any, offsets: Any, chosen: Any, size: int) -> Callable[[int], Any]:
    """For each lane, `base + offsets` if it is chosen, or else a spare `size` elements. Stores there need no branch."""
    spare, wide = _stack_slot(builder, ir.ArrayType(base.type.pointee, size)), ir.VectorType(_I64, LANES)
    first, unused = (broadcast(builder, builder.ptrtoint(pointer, _I64)) for pointer in (base, spare))
    distances = builder.mul(builder.sext(offsets, wide), ir.Constant(wide, _size(base.type.pointee)))
    address = spill(builder, select(builder, chosen, builder.add(first, distances), unused))
    return lambda lane: builder.inttoptr(address(lane), base.type)


@intrinsic
def gather(typing: Any, array: Any, start: Any, offsets: Any, chosen: Any) -> Any:
    """`array.flat[start + offsets]` in the chosen lanes, and 0 in the others. `array.flat[start]` must exist.

    With plain loads, as the instruction is slow on AMD's CPUs and on Intel's with the fix for Downfall.
    """
    kind = Lanes(array.dtype)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        base, zeros = _base(context, builder, array, values), ir.Constant(kind.vector, None)
        result, safe = zeros, select(builder, values[3], values[2], ir.Constant(values[2].type, None))
        for lane, offset in enumerate(map(spill(builder, safe), range(LANES))):
            result = builder.insert_element(result, builder.load(builder.gep(base, [offset])), I32(lane))
        return select(builder, values[3], result, zeros)

    return kind(array, types.int64, Lanes(types.int32), MASK), lower


@intrinsic
def scatter(typing: Any, array: Any, start: Any, offsets: Any, chosen: Any, value: Any) -> Any:
    """Set `array.flat[start + offsets] = value` in the chosen lanes."""
    kind = Lanes(array.dtype)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        base, vector = _base(context, builder, array, values), values[4]
        if kind == MASK:
            vector = _to_flags(builder, vector)
        elif HAS_FAST_SCATTER:
            pointers = builder.gep(base, [I32(0)])  # llvmlite refuses a vector of indices, though LLVM takes one
            pointers.indices, pointers.type = [values[2]], ir.VectorType(base.type, LANES)
            _call_masked(builder, f"scatter.{llvm_name(vector.type)}.v{LANES}p0", vector, pointers, values[3])
            return
        element, address = spill(builder, vector), _addresses(builder, base, values[2], values[3], 1)
        for lane in range(LANES):
            builder.store(element(lane), address(lane))

    return types.void(array, types.int64, Lanes(types.int32), MASK, kind), lower


@intrinsic
def store_lanes(typing: Any, array: Any, start: Any, value: Any) -> Any:
    """Write the lanes side by side from `array[start]`, as far as that flat array goes."""
    kind = Lanes(array.dtype)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        base = _base(context, builder, array, values)
        vector = _to_flags(builder, values[2]) if kind == MASK else values[2]
        room = builder.sub(context.make_array(array)(context, builder, values[0]).nitems, values[1])
        with builder.if_else(builder.icmp_signed(">=", room, _I64(LANES)), likely=True) as (whole, part):
            with whole:
                builder.store(vector, builder.bitcast(base, vector.type.as_pointer()), align=1)
            with part:
                stored = cgutils.alloca_once_value(builder, vector)
                cgutils.raw_memcpy(builder, base, stored, room, _size(base.type.pointee))

    return types.void(array, types.int64, kind), lower


def _call_masked(builder: Any, name: str, vector: Any, address: Any, chosen: Any) -> None:
    """LLVM upgrades this form, with its alignment argument, where it has a newer one."""
    call_llvm(builder, f"llvm.masked.{name}", ir.VoidType(), vector, address, I32(1), chosen)


def _mix_fours(builder: Any, first: Any, second: Any, pattern: list[int]) -> Any:
    """The same shuffle in each four lanes, where 4 to 7 stand for the second vector's. These are the cheapest."""
    picks = [group + pick % 4 + pick // 4 * LANES for group in range(0, LANES, 4) for pick in pattern]
    return shuffle(builder, first, second, picks)


def transpose_fours(builder: Any, values: list[Any]) -> list[Any]:
    """Transpose each four lanes of four vectors. Given only one or three, the rest are arbitrary."""
    if len(values) == 1:
        return [values[0], *(_mix_fours(builder, values[0], values[0], [k] * 4) for k in range(1, 4))]
    halves = [0, 4, 1, 5], [2, 6, 3, 7]
    front = [_mix_fours(builder, values[0], values[1], half) for half in halves]
    if len(values) == 3 and IS_X86:  # ARM has no one instruction for this
        return [
            _mix_fours(builder, front[k // 2], values[2], [k % 2 * 2, k % 2 * 2 + 1, 4 + k, 4 + k]) for k in range(4)
        ]
    back = [_mix_fours(builder, values[2], values[3 % len(values)], half) for half in halves]
    return [_mix_fours(builder, front[k], back[k], pairs) for k in range(2) for pairs in ([0, 1, 4, 5], [2, 3, 6, 7])]


def transpose(builder: Any, vectors: list[Any]) -> list[Any]:
    """Transpose up to `LANES` vectors, by exchanging ever smaller off-diagonal tiles."""
    vectors, tile = vectors + [ir.Constant(vectors[0].type, None)] * (LANES - len(vectors)), LANES // 2
    while tile >= 4:
        low = [column + (LANES - tile if column & tile else 0) for column in range(LANES)]
        high = [pick + tile for pick in low]
        for row in range(LANES):
            if not row & tile:
                pair = vectors[row], vectors[row + tile]
                vectors[row], vectors[row + tile] = shuffle(builder, *pair, low), shuffle(builder, *pair, high)
        tile //= 2
    return [row for first in range(0, LANES, 4) for row in transpose_fours(builder, vectors[first : first + 4])]


def _store_under_mask(builder: Any, fields: list[Any], count: Any, address_of: Callable[[int], Any]) -> None:
    for first in range(0, len(fields), LANES):
        columns = ir.Constant(ir.VectorType(I32, LANES), list(range(first, first + LANES)))
        wanted = builder.icmp_signed("<", columns, broadcast(builder, count))
        for lane, record in enumerate(transpose(builder, fields[first : first + LANES])):
            address = address_of(lane)
            _call_masked(
                builder, f"store.{llvm_name(record.type)}.p0", record, builder.gep(address, [I32(first)]), wanted
            )


def _store_overlapping(builder: Any, fields: list[Any], count: Any, address_of: Callable[[int], Any]) -> None:
    """With plain stores of one width. One that would pass the record's end starts earlier instead."""
    width = min(LANES, 1 << len(fields).bit_length() - 1)
    stored = cgutils.alloca_once_value(builder, cgutils.pack_array(builder, fields))
    last = builder.sub(count, I32(width))
    for first in map(I32, range(0, len(fields), width)):
        start = builder.select(builder.icmp_signed("<", last, first), last, first) if first.constant else first
        part = [builder.load(builder.gep(stored, [I32(0), builder.add(start, I32(at))])) for at in range(width)]
        for lane, record in enumerate(transpose(builder, part)):
            address = address_of(lane)
            piece = shuffle(builder, record, record, list(range(width)))
            builder.store(piece, builder.bitcast(builder.gep(address, [start]), piece.type.as_pointer()), align=1)


@intrinsic
def scatter_records(typing: Any, array: Any, start: Any, offsets: Any, chosen: Any, fields: Any, count: Any) -> Any:
    """For each chosen lane, write the first `count` `fields` side by side at `start + offsets`, and nothing else.

    `count` must be 8 or more, or else all the fields. A transpose and a store or two per lane take a third of the time
    of a scatter per field.
    """
    kind = Lanes(array.dtype)
    store = _store_under_mask if INSTRUCTION_SET == "AVX-512" else _store_overlapping

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        addresses = _addresses(builder, _base(context, builder, array, values), values[2], values[3], len(fields))
        store(builder, cgutils.unpack_tuple(builder, values[4]), values[5], addresses)

    return types.void(
        array, types.int64, Lanes(types.int32), MASK, types.UniTuple(kind, len(fields)), types.int32
    ), lower
