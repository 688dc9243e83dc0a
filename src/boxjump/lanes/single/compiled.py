"""The one-lane primitives for a real GPU. Each means what its namesake in `boxjump.lanes` does."""

from collections.abc import Callable
from typing import Any

from numba import cuda
from numba.cuda import types
from numba.cuda.extending import overload

from boxjump.lanes.single import memory, values
from boxjump.lanes.single.memory import load_flat, store_flat
from boxjump.lanes.single.values import any_lane, ints, lane, plain

table, swap_rows, where, multiply_high = memory.table, memory.swap_rows, values.where, values.multiply_high
floats, doubles, words, mask = values.floats, values.doubles, values.words, values.mask
sqrt, floor = values.sqrt, values.floor

BUILTINS: dict[str, Any] = {}  # those that kernels need replaced


def kernel(function: Callable[..., Any], inline: bool = False) -> Any:
    dispatcher = cuda.jit(device=True, forceinline=inline)(function)
    template_for = dispatcher.get_call_template

    def widened(kinds: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return template_for(tuple(types.int64 if isinstance(k, types.Integer) else k for k in kinds), keywords)

    dispatcher.get_call_template = widened  # compiled once, whichever kinds of integer its callers pass
    return dispatcher


def inlined(function: Callable[..., Any]) -> Any:
    return kernel(function, inline=True)


def spliced(function: Callable[..., Any]) -> Any:
    return cuda.jit(device=True, inline="always")(function)


def variants(field: str, *, present: Callable[..., Any], absent: Callable[..., Any]) -> Callable[..., Any]:
    def chosen(*arguments: Any) -> Any:
        raise TypeError("this works on tables, inside a kernel")

    @overload(chosen, jit_options={"forceinline": True})
    def choose(*arguments: Any) -> Callable[..., Any]:
        variant = present if field in arguments[0].record.fields else absent

        def call(*arguments: Any) -> Any:
            return variant(*arguments)

        return call

    return chosen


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
def prefetch(row: Any) -> None:
    pass  # other threads hide a GPU's waits


@inlined
def prefetch_span(array: Any, start: int, count: int) -> None:
    pass
