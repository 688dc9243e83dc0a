"""Copies a row of a layout to and from an int32 array in which each lane's fields lie side by side.

The wide fields come first, as their low and high halves; then the others; then one word with a bit for each flag.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from boxjump.kernels.simd.memory import load_field, store_field, transpose
from boxjump.kernels.simd.rows import array_data
from boxjump.kernels.simd.target import LANES
from boxjump.kernels.simd.values import I32, MASK, select, shuffle, to_mask

_I64 = ir.IntType(64)
_WORDS, _PAIRS = ir.VectorType(I32, LANES), ir.VectorType(_I64, LANES)
_FLAG = 1  # bytes in a lane


def _lane_bytes(row: np.dtype[np.void]) -> dict[str, int]:
    return {name: row[name].itemsize // LANES for name in row.names or ()}


def word_offsets(row: np.dtype[np.void]) -> dict[str, int]:
    """The first word of each field. `layout` has put the widest first, so the flags all get the last."""
    offsets, offset = {}, 0
    for name, size in _lane_bytes(row).items():
        offsets[name], offset = offset, offset + size // 4
    return offsets


def packed_words(row: np.dtype[np.void]) -> int:
    """For one lane, padded to a width that vector stores have."""
    sizes = _lane_bytes(row).values()
    count = sum(size // 4 for size in sizes) + (_FLAG in sizes)
    return count + -count % 4


def _addresses(context: Any, builder: Any, kind: Any, array: Any, first: Any, column: Any) -> list[Any]:
    """Of `array[first + lane, column]`. Lanes past the array's end get its last row."""
    rows, width = (builder.extract_value(context.make_array(kind)(context, builder, array).shape, at) for at in (0, 1))
    base, last, addresses = (
        builder.gep(array_data(context, builder, kind, array), [column]),
        builder.sub(rows, _I64(1)),
        [],
    )
    for lane in range(LANES):
        row = builder.add(first, _I64(lane))
        addresses.append(
            builder.gep(base, [builder.mul(builder.select(builder.icmp_signed("<", row, last), row, last), width)])
        )
    return addresses


def _piece(builder: Any, address: Any, start: int, width: int) -> Any:
    return builder.bitcast(builder.gep(address, [I32(start)]), ir.VectorType(I32, width).as_pointer())


@intrinsic
def pack_row(typing: Any, row: Any, chosen: Any, array: Any, first: Any, column: Any) -> Any:
    """Write each lane to `array[first + lane, column:]`, if that row exists: its fields if chosen, or else zeros."""
    record = row.record.dtype
    offsets, count = word_offsets(record), packed_words(record)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        zeros = ir.Constant(_WORDS, None)
        words = [zeros] * count
        for index, (name, size) in enumerate(reversed(_lane_bytes(record).items())):
            value, at = load_field(context, builder, row, values[0], name), offsets[name]
            if size == _FLAG:
                words[at] = builder.or_(words[at], select(builder, value, ir.Constant(_WORDS, 1 << index), zeros))
            elif size == 4:
                words[at] = builder.bitcast(value, _WORDS)
            else:
                pair = builder.bitcast(value, _PAIRS)
                halves = pair, builder.lshr(pair, ir.Constant(_PAIRS, 32))
                words[at : at + 2] = (builder.trunc(half, _WORDS) for half in halves)
        addresses = _addresses(context, builder, array, *values[2:])
        for start in range(0, count, LANES):
            part = [select(builder, values[1], word, zeros) for word in words[start : start + LANES]]
            # Backwards, so that the array's last row ends with its own lane, and not with a spare one.
            for lane, address in reversed(list(zip(transpose(builder, part), addresses, strict=True))):
                piece = shuffle(builder, lane, lane, list(range(len(part))))
                builder.store(piece, _piece(builder, address, start, len(part)), align=1)

    return types.void(row, MASK, array, types.int64, types.int64), lower


@intrinsic
def unpack_row(typing: Any, row: Any, chosen: Any, array: Any, first: Any, column: Any) -> Any:
    """The reverse of `pack_row`. Lanes that are not chosen get zeros."""
    record = row.record.dtype
    offsets, count = word_offsets(record), packed_words(record)

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        zeros, addresses, words = ir.Constant(_WORDS, None), _addresses(context, builder, array, *values[2:]), []
        for start in range(0, count, LANES):
            width = min(LANES, count - start)
            pieces = [builder.load(_piece(builder, address, start, width), align=1) for address in addresses]
            lanes = [shuffle(builder, piece, piece, [at % width for at in range(LANES)]) for piece in pieces]
            words += [select(builder, values[1], word, zeros) for word in transpose(builder, lanes)[:width]]
        for index, (name, size) in enumerate(reversed(_lane_bytes(record).items())):
            value = words[offsets[name]]
            if size == _FLAG:
                bit = builder.and_(value, ir.Constant(_WORDS, 1 << index))
                value = to_mask(builder, builder.icmp_signed("!=", bit, zeros))
            else:
                if size == 8:
                    high = builder.shl(builder.zext(words[offsets[name] + 1], _PAIRS), ir.Constant(_PAIRS, 32))
                    value = builder.or_(builder.zext(value, _PAIRS), high)
                element = context.get_data_type(row.record.typeof(name).dtype)
                value = builder.bitcast(value, ir.VectorType(element, LANES))
            store_field(context, builder, row.record, values[0], name, value)

    return types.void(row, MASK, array, types.int64, types.int64), lower
