"""The one-lane primitives for Numba's CUDA simulator, which runs kernels as plain Python.

A lane is a NumPy scalar, and a plain number is Python's, which NumPy treats as weak.
"""

import operator
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.simd.target import LANES

floats, doubles, ints, words, mask = np.float32, np.float64, np.int32, np.uint64, np.bool_
sqrt, floor, any_lane = np.sqrt, np.floor, bool


def _memory(array: Any) -> NDArray[Any]:
    return getattr(getattr(array, "_item", array), "_ary", array)


class _Row:
    def __init__(self, columns: dict[str, NDArray[Any]], index: int) -> None:
        vars(self).update(columns=columns, index=index)

    def __getattr__(self, name: str) -> Any:
        column = self.columns[name]
        if column.ndim == 1:  # a constant
            return column[self.index].item()
        value = column[self.index, _own_element()]
        return mask(value) if column.dtype == np.uint8 else int(value) if column.dtype == np.uint32 else value

    def __setattr__(self, name: str, value: Any) -> None:
        column = self.columns[name]
        wanted = {np.uint8: mask, np.uint32: int}.get(column.dtype.type, column.dtype.type)
        if type(value) is not wanted:
            raise TypeError(f"{name} holds {wanted.__name__}, not {type(value).__name__}")
        column[self.index, _own_element()] = value


class _Table:
    def __init__(self, rows: NDArray[np.void]) -> None:
        self._columns = {name: rows[name] for name in rows.dtype.names or ()}

    def __getitem__(self, index: int) -> _Row:
        return _Row(self._columns, index)


def _own_element() -> int:
    thread: Any = threading.current_thread()
    return int(thread.threadIdx.x % LANES)


def table(array: Any, first_row: int) -> _Table:
    return _Table(np.asarray(_memory(array)).reshape(-1)[first_row:])


def row_offset(rows: _Table, index: int) -> int:
    return 3 * index  # any unit but 1, so that an offset cannot pass for an index


def row_at(rows: _Table, offset: int) -> _Row:
    return rows[offset / 3 if offset % 3 else offset // 3]  # a fraction fails only if the row is used


def slice_one(array: Any, index: int) -> Any:
    view = _memory(array)[index : index + 1]
    return view.view(np.recarray) if view.dtype.names else view


def kernel(function: Callable[..., Any], inline: bool = False) -> Any:
    return np.errstate(all="ignore")(function)  # words wrap, and a division by zero gives infinity


external = kernel


def inlined(function: Callable[..., Any]) -> Any:
    return function


def ir_inlined(function: Callable[..., Any]) -> Any:
    return function


def select_by_field(field: str, *, present: Callable[..., Any], absent: Callable[..., Any]) -> Callable[..., Any]:
    return lambda row, *others: (present if field in row.columns else absent)(row, *others)


def where(condition: Any, yes: Any, no: Any) -> Any:
    kinds = {type(value) for value in (yes, no) if isinstance(value, np.generic)}
    (kind,) = kinds or {floats if float in (type(yes), type(no)) else ints}
    return kind(yes if condition else no)


def _extreme(better: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def extreme(a: Any, b: Any) -> Any:
        has_lane = isinstance(a, np.generic) or isinstance(b, np.generic)
        return where(better(a, b), a, b) if has_lane else a if better(a, b) else b

    return extreme


BUILTINS = {"min": _extreme(operator.lt), "max": _extreme(operator.gt)}  # Python's could return the plain number


def lane_numbers() -> Any:
    return ints(0)


def multiply_high(left: Any, right: Any) -> Any:
    return words(int(left) * int(right) >> 64)


def swap_rows(chosen: Any, first: _Row, second: _Row) -> None:
    for name in first.columns if chosen else ():
        own, other = getattr(first, name), getattr(second, name)
        setattr(first, name, other)
        setattr(second, name, own)


def lane_bits(condition: Any) -> int:
    return int(condition)


def roll(values: Any, up: bool) -> Any:
    return values


def store_lanes(array: Any, start: int, value: Any) -> None:
    array.flat[start] = value


def gather(array: Any, start: int, offset: Any, chosen: Any) -> Any:
    return array.flat[start + offset] if chosen else array.dtype.type(0)


def scatter(array: Any, start: int, offset: Any, chosen: Any, value: Any) -> None:
    if chosen:
        array.flat[start + offset] = value


def scatter_records(array: Any, start: int, offset: Any, chosen: Any, fields: Any, count: int) -> None:
    if chosen:
        array.flat[start + offset : start + offset + count] = fields[:count]


def flush_denormals() -> int:
    return 0


def restore_denormals(mode: int) -> None:
    pass


def prefetch_row(row: Any) -> None:
    pass


def prefetch_span(array: Any, start: int, count: int) -> None:
    pass
