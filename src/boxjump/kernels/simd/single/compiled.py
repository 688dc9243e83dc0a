"""The one-lane primitives for a real GPU. Each means what its namesake in `boxjump.kernels.simd` does."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import cuda
from numba.cuda.extending import overload

from boxjump.kernels.simd import arithmetic
from boxjump.kernels.simd.compiling import choose_by_field, widen_integers
from boxjump.kernels.simd.single import memory, values
from boxjump.kernels.simd.single.memory import load_flat, store_flat
from boxjump.kernels.simd.single.values import lane, plain

table, swap_rows, where, multiply_high = memory.table, memory.swap_rows, values.where, values.multiply_high
floats, doubles, ints, words, mask = values.floats, values.doubles, values.ints, values.words, values.mask
any_lane, sqrt, floor = values.any_lane, arithmetic.sqrt, arithmetic.floor

BUILTINS: dict[str, Any] = {}  # those that kernels need replaced


def kernel(function: Callable[..., Any], inline: bool = False) -> Any:
    return widen_integers(cuda.jit(device=True, forceinline=inline)(function))


def inlined(function: Callable[..., Any]) -> Any:
    return kernel(function, inline=True)


def spliced(function: Callable[..., Any]) -> Any:
    return cuda.jit(device=True, inline="always")(function)


variants = partial(choose_by_field, partial(overload, jit_options={"forceinline": True}))


@spliced  # before typing, as a device function cannot return a view
def part(array: Any, index: int) -> Any:
    """A view of one entry along the first axis, which is kept. A thread makes its batch of one from these."""
    return array[index : index + 1]


@inlined
def lane_numbers() -> Any:
    return ints(0)


@inlined
def gather(array: Any, start: int, offset: Any, chosen: Any) -> Any:
    return load_flat(array, start + plain(offset)) if any_lane(chosen) else lane(array.dtype.type(0))


@inlined
def scatter(array: Any, start: int, offset: Any, chosen: Any, value: Any) -> None:
    if any_lane(chosen):
        store_flat(array, start + plain(offset), value)


@inlined
def scatter_records(array: Any, start: int, offset: Any, lanes: int, fields: Any, count: int) -> None:
    for column in range(len(fields)):  # a fixed length, so that the loop unrolls and the fields stay in registers
        if lanes > 0 and column < count:
            store_flat(array, start + plain(offset) + column, fields[column])


@inlined
def flush_denormals() -> int:
    return 0  # a GPU takes no longer over them


@inlined
def restore_denormals(mode: int) -> None:
    pass


@inlined
def prefetch_quarter(row: Any, quarter: int) -> None:
    pass  # other threads hide a GPU's waits


@inlined
def prefetch_span(array: Any, start: int, count: int) -> None:
    pass
