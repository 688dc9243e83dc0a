"""The one-lane primitives for a GPU. Each means what its namesake in `boxjump.kernels.simd` does."""

from collections.abc import Callable
from typing import Any

from numba import cuda
from numba.cuda.extending import overload

from _boxcommon.jit import widen_integers
from boxjump.kernels.cuda import lanes
from boxjump.kernels.cuda.lanes import lane, load_flat, plain, store_flat
from boxjump.kernels.simd import arithmetic

table, swap_rows, where, multiply_high = lanes.table, lanes.swap_rows, lanes.where, lanes.multiply_high
floats, doubles, ints, words, mask = lanes.floats, lanes.doubles, lanes.ints, lanes.words, lanes.mask
row_offset, row_at = lanes.row_offset, lanes.row_at
any_lane, sqrt, floor = lanes.any_lane, arithmetic.sqrt, arithmetic.floor

BUILTINS: dict[str, Any] = {}  # replacements for Python's own, which only the tests' uncompiled primitives need


def kernel(function: Callable[..., Any], inline: bool = False) -> Any:
    return widen_integers(cuda.jit(device=True, forceinline=inline)(function))


def inlined(function: Callable[..., Any]) -> Any:
    return kernel(function, inline=True)


def external(function: Callable[..., Any]) -> Any:
    return kernel(function)


def ir_inlined(function: Callable[..., Any]) -> Any:
    return cuda.jit(device=True, inline="always")(function)


def select_by_field(field: str, *, present: Callable[..., Any], absent: Callable[..., Any]) -> Callable[..., Any]:
    def chosen(*arguments: Any) -> Any:
        raise TypeError("this works on tables, inside a kernel")

    @overload(chosen, jit_options={"forceinline": True})
    def choose(*arguments: Any) -> Callable[..., Any]:
        variant = present if field in arguments[0].record.fields else absent

        def call(*arguments: Any) -> Any:
            return variant(*arguments)

        return call

    return chosen


@ir_inlined  # before typing, as a device function cannot return a view
def slice_one(array: Any, index: int) -> Any:
    """A view of one entry along the first axis, which is kept. A thread makes its batch of one from these."""
    return array[index : index + 1]


@inlined
def lane_numbers() -> Any:
    return ints(0)


@inlined
def lane_bits(condition: Any) -> int:
    return 1 if any_lane(condition) else 0


@inlined
def roll(values: Any, up: bool) -> Any:
    return values


@inlined
def store_lanes(array: Any, start: int, value: Any) -> None:
    store_flat(array, start, value)


@inlined
def gather(array: Any, start: int, offset: Any, chosen: Any) -> Any:
    return load_flat(array, start + plain(offset)) if any_lane(chosen) else lane(array.dtype.type(0))


@inlined
def scatter(array: Any, start: int, offset: Any, chosen: Any, value: Any) -> None:
    if any_lane(chosen):
        store_flat(array, start + plain(offset), value)


@inlined
def scatter_records(array: Any, start: int, offset: Any, chosen: Any, fields: Any, count: int) -> None:
    for column in range(len(fields)):  # a fixed length, so that the loop unrolls and the fields stay in registers
        if any_lane(chosen) and column < count:
            store_flat(array, start + plain(offset) + column, fields[column])


@inlined
def flush_denormals() -> int:
    return 0  # a GPU takes no longer over them


@inlined
def restore_denormals(mode: int) -> None:
    pass


@inlined
def prefetch_row(row: Any) -> None:
    pass  # other threads hide a GPU's waits


@inlined
def prefetch_span(array: Any, start: int, count: int) -> None:
    pass
